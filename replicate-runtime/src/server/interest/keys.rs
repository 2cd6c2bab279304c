//! Interest keys, and the spatial hash that derives them from positions.
//!
//! A connection gets an object only if it subscribes to the object's key. Every connection has
//! key 0, which objects start with.

use std::collections::BTreeSet;
use std::ops::Bound;

use super::connections::ConnectionInterest;
use super::objects::Objects;
use super::set_member;
use super::space::Axes;
use crate::base::error::Error;
use crate::base::hash::stable_hash;
use crate::base::id::ObjectId;
use crate::base::pairs::paired_with;
use crate::server::world::Point;

/// Divides the world into cells that each have an interest key.
///
/// Give it to [`Server::set_spatial_hash`](crate::Server::set_spatial_hash). Its keys have their
/// top bit set, so a game's own keys below 2^63 never collide with them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct SpatialHash {
    cell_size: f64,
    radius: u32,
    axes: Axes,
}

impl SpatialHash {
    /// The largest radius, in cells.
    pub const MAX_RADIUS: u32 = 8;
    /// The key of an object whose position is missing or not finite. No viewer is near it.
    pub const NOWHERE: u64 = 1 << 63;

    /// Cells of this width. A viewer subscribes to its own cell, and to `radius` more each way.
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

    /// The key of the cell that holds a position.
    pub fn key(&self, position: [impl Into<f64>; 3]) -> u64 {
        self.cell(position.map(Into::into)).map_or(Self::NOWHERE, Self::key_of)
    }

    /// The keys that a viewer at this position subscribes to.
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

/// Finds the objects that have a key, so that a change of subscriptions concerns only those.
#[derive(Default)]
pub(super) struct Keys {
    /// Each key other than 0, with each object that has it.
    objects: BTreeSet<(u64, ObjectId)>,
    pub spatial_hash: Option<SpatialHash>,
    /// The objects with a spatial key and no position. They take their owners' positions, and no
    /// event says when those change, so each tick updates their keys.
    without_position: BTreeSet<ObjectId>,
    /// A buffer for a connection's cell keys.
    cell_keys: Vec<u64>,
}

impl Keys {
    pub fn set(&mut self, objects: &mut Objects, id: ObjectId, key: u64) {
        let old = objects[id].key;
        if old != key {
            objects.set(id, |object| &mut object.key, key);
            let was_listed = self.objects.remove(&(old, id));
            debug_assert_eq!(was_listed, old != 0, "every key but 0 is indexed");
            self.objects.extend((key != 0).then_some((key, id)));
        }
    }

    pub fn remove(&mut self, objects: &mut Objects, id: ObjectId) {
        if objects[id].has_spatial_key {
            self.without_position.remove(&id);
        }
        self.set(objects, id, 0);
    }

    /// Returns true if the subscription has changed. The key's objects are then judged again.
    pub fn subscribe(&self, connection: &mut ConnectionInterest, key: u64, on: bool) -> bool {
        let has_changed = set_member(&mut connection.keys, key, on);
        if has_changed {
            paired_with(&self.objects, key).for_each(|id| connection.reconsider(id));
        }
        has_changed
    }

    /// Switches an object's spatial key on or off. Either change resets the key to 0.
    pub fn set_spatial(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        on: bool,
    ) -> Result<(), Error> {
        if on && self.spatial_hash.is_none() {
            return Err(Error::NoSpatialHash);
        }
        if objects[id].has_spatial_key != on {
            self.remove(objects, id);
            objects.set(id, |object| &mut object.has_spatial_key, on);
        }
        Ok(())
    }

    /// Gives an object the key of the cell at `position`, which is its own or its owner's.
    pub fn follow_position(
        &mut self,
        objects: &mut Objects,
        id: ObjectId,
        position: Option<Point>,
    ) {
        debug_assert!(objects[id].has_spatial_key && self.spatial_hash.is_some());
        set_member(&mut self.without_position, id, objects[id].position.is_none());
        let key = position.zip(self.spatial_hash).map(|(position, hash)| hash.key(position));
        self.set(objects, id, key.unwrap_or(SpatialHash::NOWHERE));
    }

    /// The next object, in order of id, that has a spatial key and no position.
    pub fn next_without_position(&self, after: Option<ObjectId>) -> Option<ObjectId> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.without_position.range((start, Bound::Unbounded)).next().copied()
    }

    /// Subscribes a connection to the cells around its viewpoints, and to no other cells.
    pub fn follow_viewpoints(&mut self, connection: &mut ConnectionInterest) {
        let Some(hash) = self.spatial_hash else {
            return;
        };
        let viewpoints = connection.viewpoints.iter();
        self.cell_keys.clear();
        self.cell_keys.extend(viewpoints.flat_map(|it| hash.keys_around(it.position())));
        self.cell_keys.sort_unstable();
        connection.swap_cell_keys(&mut self.cell_keys, |key| paired_with(&self.objects, key));
    }
}

#[cfg(test)]
mod tests {
    use super::super::connections::Connections;
    use super::super::objects::ObjectInterest;
    use super::super::space::Viewpoint;
    use super::*;
    use crate::base::id::ConnectionId;
    use crate::model::declare::Placement;

    fn objects<const N: usize>() -> (Objects, [ObjectId; N]) {
        let mut objects = Objects::default();
        let ids = std::array::from_fn(|slot| ObjectId::new(0, slot, 1));
        for id in ids {
            objects.insert(id, ObjectInterest::new(&Placement::DEFAULT, 1));
        }
        (objects, ids)
    }

    fn one_joined_connection() -> Connections {
        let mut connections = Connections::default();
        connections.add(ConnectionId::new(1, 0));
        connections[0].join(std::iter::empty());
        connections
    }

    #[test]
    fn a_viewer_subscribes_to_exactly_the_cells_within_the_radius() {
        let hash = SpatialHash::new(10.0, 1).unwrap().axes(Axes::Xz);
        let around = BTreeSet::from_iter(hash.keys_around([5.0, 0.0, 5.0]));
        assert_eq!(around.len(), 9);
        let has = |x| around.contains(&hash.key([x, 999.0, -10.0]));
        assert_eq!([-10.1, -10.0, 19.9, 20.0].map(has), [false, true, true, false]);
        assert!(around.iter().all(|&key| key > SpatialHash::NOWHERE));
    }

    #[test]
    fn a_position_that_is_not_finite_is_nowhere() {
        let hash = SpatialHash::new(10.0, 1).unwrap();
        assert_eq!(hash.key([f64::NAN, 0.0, 0.0]), SpatialHash::NOWHERE);
        assert_eq!(hash.keys_around([f64::INFINITY, 0.0, 0.0]).count(), 0);
    }

    #[test]
    fn a_new_subscription_concerns_only_the_objects_that_have_the_key_now() {
        let (mut keys, mut connections) = (Keys::default(), one_joined_connection());
        let (mut objects, ids @ [kept, rekeyed, removed]) = objects();
        ids.into_iter().for_each(|id| keys.set(&mut objects, id, 7));
        keys.set(&mut objects, rekeyed, 8);
        keys.remove(&mut objects, removed);

        let connection = &mut connections[0];
        assert!(keys.subscribe(connection, 7, true));
        assert!(!keys.subscribe(connection, 7, true));
        assert_eq!(connection.candidates, [kept]);
        assert_eq!([0, 7, 8].map(|key| connection.has_key(key)), [true, true, false]);
    }

    #[test]
    fn a_move_concerns_only_the_cells_that_come_or_go() {
        let (mut keys, mut connections) = (Keys::default(), one_joined_connection());
        let (mut objects, ids @ [left, _kept, entered, _far]) = objects();
        keys.spatial_hash = Some(SpatialHash::new(10.0, 1).unwrap());
        connections.set_viewpoints(0, &[Viewpoint::at([0.0; 3])]);
        keys.follow_viewpoints(&mut connections[0]);
        for (id, x) in ids.into_iter().zip([-5.0, 5.0, 25.0, 35.0]) {
            keys.set_spatial(&mut objects, id, true).unwrap();
            keys.follow_position(&mut objects, id, Some([x, 0.0, 0.0]));
        }

        connections.set_viewpoints(0, &[Viewpoint::at([10.0, 0.0, 0.0])]);
        keys.follow_viewpoints(&mut connections[0]);
        assert_eq!(connections[0].candidates, [entered, left]);
    }

    #[test]
    fn an_object_without_a_position_is_polled_until_its_spatial_key_is_off() {
        let (mut keys, (mut objects, [id])) = (Keys::default(), objects());
        assert!(keys.set_spatial(&mut objects, id, true).is_err());
        keys.spatial_hash = Some(SpatialHash::new(10.0, 1).unwrap());
        keys.set_spatial(&mut objects, id, true).unwrap();
        keys.follow_position(&mut objects, id, None);
        assert_eq!(objects[id].key, SpatialHash::NOWHERE);
        assert_eq!([None, Some(id)].map(|it| keys.next_without_position(it)), [Some(id), None]);

        keys.set_spatial(&mut objects, id, false).unwrap();
        assert_eq!((objects[id].key, keys.next_without_position(None)), (0, None));
    }
}
