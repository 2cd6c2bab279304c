//! Sets of small numbers: a block's objects in a `u64`, and a type's properties.

/// The positions of the set bits, lowest first.
#[inline]
pub(crate) fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}

/// The bits below `end`, which is at most 64.
#[inline]
pub(crate) fn below(end: u32) -> u64 {
    u64::MAX.checked_shr(64 - end).unwrap_or(0)
}

/// A set of property indices. It allocates only for indices past 63.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct PropertySet {
    first: u64,
    /// Never ends in a zero.
    rest: Vec<u64>,
}

impl PropertySet {
    #[inline]
    pub fn insert(&mut self, index: usize) {
        match index / 64 {
            0 => self.first |= 1 << index,
            word => {
                self.rest.resize(self.rest.len().max(word), 0);
                self.rest[word - 1] |= 1 << (index % 64);
            }
        }
    }

    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        let word = match index / 64 {
            0 => self.first,
            word => self.rest.get(word - 1).copied().unwrap_or(0),
        };
        word >> (index % 64) & 1 == 1
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first == 0 && self.rest.is_empty()
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        let mut rest = self.rest.iter().zip(&other.rest);
        self.first & other.first != 0 || rest.any(|(a, b)| a & b != 0)
    }

    #[inline]
    pub fn add_all(&mut self, other: &Self) {
        self.first |= other.first;
        if self.rest.len() < other.rest.len() {
            self.rest.resize(other.rest.len(), 0);
        }
        for (word, more) in self.rest.iter_mut().zip(&other.rest) {
            *word |= more;
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut all = self.clone();
        all.add_all(other);
        all
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (mut word, mut next) = (self.first, 0);
        std::iter::from_fn(move || {
            while word == 0 {
                word = *self.rest.get(next)?;
                next += 1;
            }
            let index = next * 64 + word.trailing_zeros() as usize;
            word &= word - 1;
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
