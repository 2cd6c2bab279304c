//! Fast arrays as plain lists. Keys stand in for ids, which only the library can give out.

use replicate_runtime::{FastArray, Replicated};

use crate::values::{Cell, Source, Stance};

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Ware {
    key: u64,
    count: u16,
    cell: Cell,
    stance: Stance,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wares(Vec<Ware>);

impl From<FastArray<Ware>> for Wares {
    fn from(array: FastArray<Ware>) -> Self {
        Self(array.values().cloned().collect())
    }
}

/// Writes a model's value to a live field.
pub trait Store<Field> {
    fn store(self, field: &mut Field);
}

impl<T> Store<T> for T {
    fn store(self, field: &mut T) {
        *field = self;
    }
}

impl Store<FastArray<Ware>> for Wares {
    /// Edits the array in place, or replaces it if the two have nothing in common.
    fn store(self, array: &mut FastArray<Ware>) {
        let wanted = |ware: &Ware| self.0.iter().position(|each| each.key == ware.key);
        if self.0.len() > 1 && array.values().all(|ware| wanted(ware).is_none()) {
            *array = self.0.into_iter().collect();
            return;
        }
        array.retain(|_, ware| wanted(ware).is_some());
        if self.0.len().is_multiple_of(5) {
            array.sort_by(|a, b| wanted(a).cmp(&wanted(b)));
        }
        for (index, ware) in self.0.into_iter().enumerate() {
            match (index..array.len()).find(|&at| array[at].key == ware.key) {
                None => _ = array.insert(index, ware.clone()),
                Some(at) if at != index => array.move_item(at, index),
                Some(_) => {}
            }
            if array[index] != ware {
                array[index] = ware;
            }
        }
    }
}

impl Wares {
    /// The value a tick later.
    pub fn drifted(&self) -> Self {
        let mut wares = self.clone();
        if let Some(first) = wares.0.first_mut() {
            first.count = first.count.wrapping_add(1);
        }
        wares
    }
}

impl Source<'_> {
    fn ware(&mut self, key: u64) -> Ware {
        Ware { key, count: self.rng.u16(..), cell: self.cell(), stance: self.stance() }
    }

    fn new_ware(&mut self, among: &[Ware]) -> Ware {
        let key = self.rng.u64(..1000);
        let key = (key..).find(|&key| among.iter().all(|ware| ware.key != key));
        self.ware(key.unwrap())
    }

    pub fn wares(&mut self) -> Wares {
        let mut wares = Vec::new();
        for _ in 0..self.len(self.blob_len / 60 + 4) {
            wares.push(self.new_ware(&wares));
        }
        Wares(wares)
    }

    /// Other contents for the same items. Ids are part of an array's value, so a run that added
    /// other items in secret would rightly show other ids later.
    pub fn refill(&mut self, wares: &Wares) -> Wares {
        Wares(wares.0.iter().map(|ware| self.ware(ware.key)).collect())
    }

    pub fn nudge_wares(&mut self, Wares(wares): &mut Wares) {
        for _ in 0..=self.len(40) {
            let [at, to] = [(); 2].map(|()| self.rng.usize(..wares.len().max(1)));
            match self.rng.u8(..8) {
                _ if wares.is_empty() => wares.push(self.new_ware(wares)),
                0 => wares.push(self.new_ware(wares)),
                1 => wares.insert(at, self.new_ware(wares)),
                2 | 3 => drop(wares.remove(at)),
                4 => wares.swap(at, to),
                5 => wares[at].count ^= 1,
                6 => wares[at].cell = self.cell(),
                _ => wares[at].stance = self.stance(),
            }
        }
    }
}
