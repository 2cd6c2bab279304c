//! The versions from which generated code computes a copy's smoothed fields for one frame.

use super::body::{Body, BodyPart, blend_part};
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
    /// Whether this client has filled in the row with the values that it writes.
    pub(crate) is_own: bool,
}

#[doc(hidden)]
impl Version<'_> {
    /// Returns true if the row holds this version's value of the property, and not a withheld one.
    fn permits(&self, index: usize) -> bool {
        self.row.permits(index) || self.is_own && self.layout.client_written.contains(index)
    }

    /// Returns true if a blend may start from this version's value of the property. A value that a
    /// condition withholds is stale, so it may not. A value that is withheld only because this
    /// client writes it is the last that the client had, so it may.
    fn can_blend_from(&self, index: usize) -> bool {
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
    /// The next version, and the share of the way to it. It is `None` if the values hold still.
    pub to: Option<(Version<'a>, f32)>,
}

/// What a copy shows in one frame.
#[doc(hidden)]
pub struct Sampling<'a> {
    /// The moment that is shown, on the server's clock.
    pub(crate) ticked: Between<'a>,
    /// The same moment on the writer's clock, for the properties that clients write.
    pub(crate) written: Option<Between<'a>>,
    /// The corrected forecast, if the copy has one.
    pub(crate) body: Option<Body>,
    /// The values that this client writes, and how far the sample has faded towards them.
    pub(crate) own: Option<(Version<'a>, f32)>,
}

#[doc(hidden)]
impl<'a> Sampling<'a> {
    /// A sampling that shows one version as it is.
    pub(crate) fn of(from: Version<'a>, body: Option<Body>) -> Self {
        Self { ticked: Between { from, to: None }, written: None, body, own: None }
    }

    #[inline]
    fn between(&self, index: usize) -> &Between<'a> {
        let is_written = |_: &_| self.ticked.from.layout.client_written.contains(index);
        self.written.as_ref().filter(is_written).unwrap_or(&self.ticked)
    }

    /// The rows for the fields that are not smoothed: first for those that the server writes, then
    /// for those that clients write.
    pub(crate) fn stepped(&self) -> [Row<'a>; 2] {
        let received = [self.ticked, self.written.unwrap_or(self.ticked)];
        received.map(|between| self.own.map_or(between.from, |own| own.0).row)
    }

    /// The value of an `interpolate` field.
    #[inline]
    pub fn blend<V>(&self, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        self.fade(self.received(index, field, blend), index, field, blend)
    }

    /// Blends the two received versions.
    #[inline]
    fn received<V>(&self, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        let Between { from, to } = self.between(index);
        let value = from.read(index, field);
        match to {
            Some((to, share)) if from.can_blend_from(index) => {
                blend(&value, &to.read(index, field), *share)
            }
            _ => value,
        }
    }

    /// Blends `value` towards this client's own, if the client writes the object.
    #[inline]
    fn fade<V>(&self, value: V, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        match &self.own {
            None => value,
            Some((own, share)) if self.between(index).from.can_blend_from(index) => {
                blend(&value, &own.read(index, field), *share)
            }
            Some((own, _)) => own.read(index, field),
        }
    }

    /// Overwrites a field that holds `interpolate` fields. Those are blended, and the rest are stepped.
    #[inline]
    pub fn nested<V>(&self, index: usize, field: &Field<V>, value: &mut V) {
        let Between { from, to } = self.between(index);
        let can_blend = from.can_blend_from(index);
        let blend_received = |value: &mut V| {
            if let Some((to, share)) = to.filter(|_| can_blend) {
                field.blend(value, &to.read(index, field), share);
            }
        };
        let shown = self.own.as_ref().map_or(from, |own| &own.0);
        field.update(value, &mut Restore::new(shown.row.property(index), shown.vocabulary));
        match self.own {
            None => blend_received(value),
            Some((_, share)) if can_blend && share < 1.0 => {
                let mut received = from.read(index, field);
                blend_received(&mut received);
                field.blend(value, &received, 1.0 - share);
            }
            Some(_) => {}
        }
    }

    /// The value of a `body` field: from the forecast if there is one, and otherwise interpolated.
    #[inline]
    pub fn part<Role, V: BodyPart<Role>>(&self, index: usize, field: &Field<V>) -> V {
        let blend = blend_part::<Role, V>;
        let Some(body) = &self.body else {
            return self.blend(index, field, blend);
        };
        // Converting to a body and back can lose precision, so a value that the forecast has not
        // changed is used as it is.
        let (value, mut with_value) = (self.between(index).from.read(index, field), *body);
        value.put(&mut with_value);
        self.fade(if with_value == *body { value } else { V::take(body) }, index, field, blend)
    }
}
