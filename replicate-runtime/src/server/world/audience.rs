//! What a connection is to an object, as far as conditions ask.

use crate::base::mask::assign;

/// How close a connection is to an object. A later variant gets what is meant for the earlier ones,
/// except what conditions keep from an owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Relation {
    #[default]
    Stranger,
    /// It is in the group that is the object's team, or spectates a connection that is.
    Teammate,
    /// It spectates the object's owner.
    Spectator,
    Owner,
}

impl Relation {
    pub const ALL: [Self; 4] = [Self::Stranger, Self::Teammate, Self::Spectator, Self::Owner];
}

/// The facts about a connection that conditions depend on, apart from first sight. Connections of
/// one audience may see the same properties of an object, and so share its encoding.
///
/// An object has one team, so an audience need not say which: all teams share [`Relation::Teammate`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Audience {
    pub relation: Relation,
    pub replay: bool,
}

impl Audience {
    pub const COUNT: usize = 2 * Relation::ALL.len();

    #[inline]
    pub fn index(self) -> usize {
        self.relation as usize | usize::from(self.replay) << 2
    }

    #[inline]
    pub fn all() -> [Self; Self::COUNT] {
        std::array::from_fn(|index| Self { relation: Relation::ALL[index % 4], replay: index >= 4 })
    }

    /// Whether it has the owner's role and rights, which a spectator does not.
    #[inline]
    pub fn is_owner(self) -> bool {
        self.relation == Relation::Owner
    }

    #[inline]
    pub fn sees_as_owner(self) -> bool {
        self.relation >= Relation::Spectator
    }
}

/// One connection's relation to each object of a block, as a mask for each bit of a [`Relation`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Relations {
    low: u64,
    high: u64,
}

impl Relations {
    #[inline]
    pub fn get(self, slot: usize) -> Relation {
        Relation::ALL[(self.low >> slot & 1 | (self.high >> slot & 1) << 1) as usize]
    }

    #[inline]
    pub fn set(&mut self, objects: u64, relation: Relation) {
        assign(&mut self.low, objects, relation as u8 & 1 != 0);
        assign(&mut self.high, objects, relation as u8 & 2 != 0);
    }

    /// Takes the relations of `objects` from `other`.
    #[inline]
    pub fn copy_from(&mut self, other: Self, objects: u64) {
        self.low = self.low & !objects | other.low & objects;
        self.high = self.high & !objects | other.high & objects;
    }

    /// The objects that have a relation.
    #[inline]
    pub fn with(self, relation: Relation) -> u64 {
        let Self { low, high } = self;
        match relation {
            Relation::Stranger => !(low | high),
            Relation::Teammate => low & !high,
            Relation::Spectator => !low & high,
            Relation::Owner => low & high,
        }
    }

    /// The objects whose relations differ between the two.
    pub fn differences(self, other: Self) -> u64 {
        self.low ^ other.low | self.high ^ other.high
    }

    /// The most distant relation among some objects, and those of them that have it.
    #[inline]
    pub fn first_among(self, objects: u64) -> (Relation, u64) {
        let mut parts = Relation::ALL.into_iter().map(|each| (each, objects & self.with(each)));
        parts.find(|&(_, objects)| objects != 0).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_audience_has_its_place_in_the_list_as_its_index() {
        assert!(Audience::all().map(Audience::index).into_iter().eq(0..Audience::COUNT));
    }

    #[test]
    fn objects_are_taken_apart_by_relation() {
        let mut relations = Relations::default();
        relations.set(u64::MAX, Relation::Owner);
        for (slot, relation) in Relation::ALL.into_iter().enumerate() {
            relations.set(1 << slot, relation);
            assert_eq!(relations.get(slot), relation);
        }
        assert_eq!(Relation::ALL.map(|each| relations.with(each) & 31), [1, 2, 4, 24]);
        assert_eq!(relations.first_among(0b11100), (Relation::Spectator, 4));
        assert_eq!(relations.differences(Relations::default()), !1);
    }
}
