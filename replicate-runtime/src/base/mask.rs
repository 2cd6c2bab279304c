//! Bit sets: a block's objects in a `u64`, and a type's properties in a [`PropertySet`].

/// The positions of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// A mask of the lowest `end` bits. `end` is at most 64.
#[inline]
pub(crate) fn below(end: u32) -> u64 {
    debug_assert!(end <= 64);
    u64::MAX.checked_shr(64 - end).unwrap_or(0)
}

/// A set of property indices, in groups of 64. It allocates only for indices past the first group.
#[derive(Clone, Debug, Default)]
pub(crate) struct PropertySet {
    first: u64,
    /// The groups after the first. They are boxed, so that the common set is small and quick to
    /// copy and drop. If the box exists, it has at least one bit set.
    rest: Option<Box<LaterGroups>>,
}

#[derive(Clone, Debug, Default)]
struct LaterGroups(Vec<u64>);

impl PropertySet {
    /// The members among properties `64 * group..64 * (group + 1)`, as a mask.
    #[inline]
    pub fn group(&self, group: usize) -> u64 {
        match group {
            0 => self.first,
            _ => self.later().get(group - 1).copied().unwrap_or(0),
        }
    }

    #[inline]
    fn later(&self) -> &[u64] {
        self.rest.as_ref().map_or(&[], |rest| &rest.0)
    }

    #[inline]
    pub fn add_group(&mut self, group: usize, members: u64) {
        match group {
            0 => self.first |= members,
            _ => self.add_later_group(group, members),
        }
    }

    #[cold]
    fn add_later_group(&mut self, group: usize, members: u64) {
        if members != 0 {
            let rest = &mut self.rest.get_or_insert_default().0;
            rest.resize(rest.len().max(group), 0);
            rest[group - 1] |= members;
        }
    }

    #[inline]
    pub fn insert(&mut self, index: usize) {
        self.add_group(index / 64, 1 << (index % 64));
    }

    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        self.group(index / 64) >> (index % 64) & 1 == 1
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == 0 && self.rest.is_none()
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        let later = || self.later().iter().zip(other.later()).any(|(a, b)| a & b != 0);
        self.first & other.first != 0 || self.rest.is_some() && later()
    }

    #[inline]
    pub fn add_all(&mut self, other: &Self) {
        self.first |= other.first;
        for (group, &members) in (1..).zip(other.later()) {
            self.add_later_group(group, members);
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut all = self.clone();
        all.add_all(other);
        all
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (mut members, mut group) = (self.first, 0);
        std::iter::from_fn(move || {
            while members == 0 {
                members = *self.later().get(group)?;
                group += 1;
            }
            let index = group * 64 + members.trailing_zeros() as usize;
            members &= members - 1;
            Some(index)
        })
    }
}

impl FromIterator<usize> for PropertySet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        let mut set = Self::default();
        set.extend(indices);
        set
    }
}

impl Extend<usize> for PropertySet {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, indices: I) {
        indices.into_iter().for_each(|index| self.insert(index));
    }
}

/// Adds `objects` to `set` if `on`, and otherwise removes them.
#[inline]
pub(crate) fn assign(set: &mut u64, objects: u64, on: bool) {
    *set = if on { *set | objects } else { *set & !objects };
}

/// The members of `mask` whose positions pass `test`.
#[inline]
pub(crate) fn select(mask: u64, mut test: impl FnMut(usize) -> bool) -> u64 {
    ones(mask).fold(0, |set, position| set | u64::from(test(position)) << position)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_reach_both_ends_of_a_word() {
        assert_eq!([0, 1, 63, 64].map(below), [0, 1, u64::MAX >> 1, u64::MAX]);
        assert!(ones(1 | 1 << 5 | 1 << 63).eq([0, 5, 63]));
        assert_eq!(ones(0).next(), None);
    }

    #[test]
    fn an_empty_later_group_leaves_a_set_empty() {
        let mut set = PropertySet::default();
        set.add_group(3, 0);
        assert!(set.is_empty());
        set.insert(200);
        assert!(!set.is_empty());
    }

    #[test]
    fn property_sets_agree_with_ordered_sets() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let [a, b]: [std::collections::BTreeSet<usize>; 2] = [(); 2].map(|()| {
                let end = rng.usize(1..300);
                (0..rng.usize(..12)).map(|_| rng.usize(..end)).collect()
            });
            let [set_a, set_b] = [&a, &b].map(|set| PropertySet::from_iter(set.iter().copied()));
            assert!((0..320).all(|index| set_a.contains(index) == a.contains(&index)));
            assert_eq!(set_a.intersects(&set_b), !a.is_disjoint(&b));
            assert!(set_a.union(&set_b).iter().eq(a.union(&b).copied()));
        }
    }
}
