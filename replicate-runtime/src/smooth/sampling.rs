//! What generated code reads a sample from.

use super::parts::BodyPart;
use super::{Body, Interpolate};
use crate::declare::Field;
use crate::schema::Layout;
use crate::state::{Flag, Row};
use crate::value::{Restore, Vocabulary};

/// One version of a copy.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub(crate) row: Row<'a>,
    pub(crate) layout: &'a Layout,
    pub(crate) vocabulary: &'a Vocabulary,
}

#[doc(hidden)]
impl Version<'_> {
    fn permits(&self, index: usize) -> bool {
        let place = self.layout.properties[index].conditional;
        place.is_none_or(|place| self.row.has(Flag::Permitted(place)))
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
#[doc(hidden)]
pub struct Sampling<'a> {
    pub(crate) from: Version<'a>,
    /// The next version and how much of the way to it has gone, unless the values hold still.
    pub(crate) to: Option<(Version<'a>, f32)>,
    /// The corrected forecast, if the copy has one.
    pub(crate) body: Option<Body>,
}

#[doc(hidden)]
impl Sampling<'_> {
    #[inline]
    pub fn blend<V>(&self, index: usize, field: &Field<V>, blend: fn(&V, &V, f32) -> V) -> V {
        let from = self.from.read(index, field);
        match &self.to {
            // A withheld value is not the object's of that tick, so no path starts from it.
            Some((to, share)) if self.from.permits(index) => {
                blend(&from, &to.read(index, field), *share)
            }
            _ => from,
        }
    }

    #[inline]
    pub fn part<Role, V: BodyPart<Role>>(&self, index: usize, field: &Field<V>) -> V {
        match &self.body {
            Some(body) => V::take(body),
            None => self.blend(index, field, |from, to, share| {
                let mut ends = [Body::default(); 2];
                from.put(&mut ends[0]);
                to.put(&mut ends[1]);
                V::take(&ends[0].interpolate(&ends[1], share))
            }),
        }
    }
}
