//! Interest keys, and the spatial hash that sets them by place.

use std::collections::BTreeSet;

use super::Relevancy;
use super::connection::Outlook;
use super::space::Axes;
use crate::base::error::Error;
use crate::base::hash::stable_hash;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::{Owner, Point, World};

/// Divides the world into cells that each have an interest key.
///
/// Give it to [`Server::set_spatial_hash`](crate::Server::set_spatial_hash). Its keys have their
/// top bit set, so a game's own keys below 2^63 never meet them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct SpatialHash {
    cell_size: f64,
    radius: u32,
    axes: Axes,
}

impl SpatialHash {
    /// The most cells that a viewer's subscription can reach each way.
    pub const MAX_RADIUS: u32 = 8;
    /// The key of the objects whose place is not finite, or that have none. No viewer is near it.
    pub const NOWHERE: u64 = 1 << 63;

    /// Cells of this width. A viewer subscribes to its own, and to `radius` more each way.
    pub fn new(cell_size: f32, radius: u32) -> Result<Self, Error> {
        let (min, max) = (f32::MIN_POSITIVE.into(), f32::MAX.into());
        Error::check_range("the cell size", cell_size.into(), min, max)?;
        Error::check_range("the radius in cells", radius.into(), 0.0, Self::MAX_RADIUS.into())?;
        Ok(Self { cell_size: cell_size.into(), radius, axes: Axes::default() })
    }

    /// The axes along which it divides: all three unless set.
    pub fn axes(self, axes: Axes) -> Self {
        Self { axes, ..self }
    }

    /// The key of the cell that holds a place.
    pub fn key(&self, position: [impl Into<f64>; 3]) -> u64 {
        self.cell(position.map(Into::into)).map_or(Self::NOWHERE, Self::key_of)
    }

    /// The keys that a viewer at this place subscribes to.
    pub fn keys_around<C: Into<f64>>(
        &self,
        position: [C; 3],
    ) -> impl Iterator<Item = u64> + use<C> {
        let reach = self.axes.used().map(|used| i64::from(self.radius) * i64::from(used));
        let widths = reach.map(|reach| 2 * reach + 1);
        self.cell(position.map(Into::into)).into_iter().flat_map(move |centre| {
            (0..widths.iter().product()).map(move |mut number: i64| {
                Self::key_of(std::array::from_fn(|axis| {
                    let offset = number % widths[axis] - reach[axis];
                    number /= widths[axis];
                    centre[axis].saturating_add(offset)
                }))
            })
        })
    }

    fn cell(&self, position: Point) -> Option<[i64; 3]> {
        Some(self.axes.project(position)?.map(|value| (value / self.cell_size).floor() as i64))
    }

    fn key_of(cell: [i64; 3]) -> u64 {
        stable_hash(cell.map(i64::to_le_bytes).as_flattened()).max(1) | Self::NOWHERE
    }
}

#[derive(Default)]
pub(super) struct Keys {
    /// Each key but 0 with each object that has it.
    objects: BTreeSet<(u64, ObjectId)>,
    pub spatial_hash: Option<SpatialHash>,
    /// The objects with a spatial key and no position, whose owners can move at any time.
    pub carried: BTreeSet<ObjectId>,
    spare: Vec<u64>,
}

impl Keys {
    /// Has the objects with a key judged again for a connection.
    fn reconsider(&self, key: u64, outlook: &mut Outlook) {
        paired_with(&self.objects, key).for_each(|id| outlook.reconsider(id));
    }

    /// Subscribes a connection to the cells around its viewpoints, and to no others.
    pub fn follow_viewpoints(&mut self, outlook: &mut Outlook) {
        let Some(hash) = self.spatial_hash else {
            return;
        };
        let mut keys = std::mem::take(&mut self.spare);
        keys.clear();
        keys.extend(outlook.viewpoints.iter().flat_map(|viewer| hash.keys_around(viewer.position)));
        keys.sort_unstable();
        let old = std::mem::take(&mut outlook.cell_keys);
        if keys != old {
            for (these, those) in [(&keys, &old), (&old, &keys)] {
                let changed = these.iter().filter(|key| those.binary_search(key).is_err());
                changed.for_each(|&key| self.reconsider(key, outlook));
            }
        }
        (outlook.cell_keys, self.spare) = (keys, old);
    }
}

impl Relevancy {
    pub fn set_key(&mut self, id: ObjectId, key: u64) {
        let old = self.sites[id].key;
        if old != key {
            self.edit(id).key = key;
            self.keys.objects.remove(&(old, id));
            self.keys.objects.extend((key != 0).then_some((key, id)));
        }
    }

    pub fn subscribe(&mut self, connection: usize, key: u64, on: bool) {
        let outlook = &mut self.outlooks[connection];
        if if on { outlook.keys.insert(key) } else { outlook.keys.remove(&key) } {
            self.keys.reconsider(key, outlook);
            self.stirred = true;
        }
    }

    pub fn set_spatial_hash(&mut self, world: &World, hash: SpatialHash) {
        self.keys.spatial_hash = Some(hash);
        self.moved_outlooks.extend(0..self.outlooks.len());
        for id in world.live_objects().filter(|&id| self.sites[id].spatial_key).collect::<Vec<_>>()
        {
            self.edit(id);
        }
    }

    pub fn set_spatial_key(&mut self, id: ObjectId, on: bool) -> Result<(), Error> {
        if on && self.keys.spatial_hash.is_none() {
            return Err(Error::NoSpatialHash);
        }
        if self.sites[id].spatial_key != on {
            self.edit(id).spatial_key = on;
            self.keys.carried.remove(&id);
            self.set_key(id, 0);
        }
        Ok(())
    }

    /// Gives an object that has a spatial key the key of its place.
    pub(super) fn follow_place(&mut self, world: &World, id: ObjectId) {
        match self.sites[id].position {
            Some(_) => self.keys.carried.remove(&id),
            None => self.keys.carried.insert(id),
        };
        let place = self.place_or_owners(world, id).zip(self.keys.spatial_hash);
        self.set_key(id, place.map_or(SpatialHash::NOWHERE, |(place, hash)| hash.key(place)));
    }

    /// An object's position, or else its owner's. A connection's is its first viewpoint's.
    pub(super) fn place_or_owners(&self, world: &World, mut id: ObjectId) -> Option<Point> {
        loop {
            match (self.sites.position(world, id), world.details(id).ok()?.owner) {
                (Some(position), _) => return Some(position),
                (None, Owner::Object(owner)) => id = owner,
                (None, Owner::Connection(owner)) => {
                    return Some(self.outlooks[owner.index()].viewpoints.first()?.position);
                }
                (None, Owner::None) => return None,
            }
        }
    }
}
