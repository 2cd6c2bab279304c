//! What generated code reads a sample from.

use super::body::Body;
use super::interpolate::Interpolate;
use super::parts::BodyPart;
use crate::base::condition::Condition;
use crate::model::declare::Field;
use crate::model::layout::Layout;
use crate::model::row::{Flag, Row};
use crate::model::value::{Restore, Vocabulary};

/// One version of a copy.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) layout: &'a Layout,
    pub(crate) vocabulary: &'a Vocabulary,
    /// Whether this client has put in it the values that it writes.
    pub(crate) is_own: bool,
}

#[doc(hidden)]
impl Version<'_> {
    fn permits(&self, index: usize) -> bool {
        let place = self.layout.properties[index].conditional;
        place.is_none_or(|place| self.row.has(Flag::Permitted(place)))
            || self.is_own && self.layout.client_written.contains(index)
    }

    /// Whether it is one that the server sends to the object's writer.
    pub(crate) fn is_writers(&self) -> bool {
        let first = self.layout.client_written.iter().next();
        first.is_some_and(|index| self.row.has(Flag::Owned) && !self.permits(index))
    }

    /// Whether a path can lead through a value. One that a condition withholds is not the object's
    /// of that tick, but a writer keeps the last that it had of what it is no longer sent.
    fn has(&self, index: usize) -> bool {
        let is_public = self.layout.properties[index].condition == Condition::None;
        self.permits(index) || is_public && self.row.has(Flag::Owned)
    }

    #[inline]
    fn read<V>(&self, index: usize, field: &Field<V>) -> V {
        field.load(&mut Restore::new(self.row.property(index), self.vocabulary))
    }

    /// Puts property `index` in its place in `body`, unless it is withheld.
    #[inline]
    pub fn part<Role, V: BodyPart<Role>>(
        &self,
        index: usize,
        field: &Field<V>,
        body: &mut Body,
    ) -> Option<()> {
        self.permits(index).then(|| self.read(index, field).put(body))
    }
}

/// A moment between two versions of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Between<'a> {
    pub from: Version<'a>,
    /// The next version and how much of the way to it has gone, unless the values hold still.
    pub to: Option<(Version<'a>, f32)>,
}

/// What a copy shows in one frame.
#[doc(hidden)]
pub struct Sampling<'a> {
    pub(crate) ticked: Between<'a>,
    /// The same moment on the writer's time, for the properties that clients write.
    pub(crate) written: Option<Between<'a>>,
    /// The corrected forecast, if the copy has one.
    pub(crate) body: Option<Body>,
    /// What this client writes, and how much of the way to it a sample has come.
    pub(crate) own: Option<(Version<'a>, f32)>,
}

#[doc(hidden)]
impl<'a> Sampling<'a> {
    pub(crate) fn of(from: Version<'a>, body: Option<Body>) -> Self {
        Self { ticked: Between { from, to: None }, written: None, body, own: None }
    }

    #[inline]
    fn between(&self, index: usize) -> &Between<'a> {
        let is_written = |_: &_| self.ticked.from.layout.client_written.contains(index);
        self.written.as_ref().filter(is_written).unwrap_or(&self.ticked)
    }

    /// The versions for the fields that are not smoothed: the server's, and those that clients write.
    pub(crate) fn stepped(&self) -> [Row<'a>; 2] {
        let received = [self.ticked, self.written.unwrap_or(self.ticked)];
        received.map(|between| self.own.map_or(between.from, |own| own.0).row)
    }

    #[inline]
    pub fn blend<V>(&self, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        self.fade(self.received(index, field, blend), index, field, blend)
    }

    #[inline]
    fn received<V>(&self, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        let Between { from, to } = self.between(index);
        let value = from.read(index, field);
        match to {
            Some((to, share)) if from.has(index) => blend(&value, &to.read(index, field), *share),
            _ => value,
        }
    }

    #[inline]
    fn fade<V>(&self, value: V, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        match &self.own {
            None => value,
            Some((own, share)) if self.between(index).from.has(index) => {
                blend(&value, &own.read(index, field), *share)
            }
            Some((own, _)) => own.read(index, field),
        }
    }

    #[inline]
    pub fn part<Role, V: BodyPart<Role>>(&self, index: usize, field: &Field<V>) -> V {
        let blend = |from: &V, to: &V, share| {
            let mut ends = [Body::default(); 2];
            from.put(&mut ends[0]);
            to.put(&mut ends[1]);
            V::take(&ends[0].interpolate(&ends[1], share))
        };
        let Some(body) = &self.body else {
            return self.blend(index, field, blend);
        };
        // A value need not survive the trip through a body, so one that has stayed is spared it.
        let (value, mut with_value) = (self.between(index).from.read(index, field), *body);
        value.put(&mut with_value);
        self.fade(if with_value == *body { value } else { V::take(body) }, index, field, blend)
    }
}
