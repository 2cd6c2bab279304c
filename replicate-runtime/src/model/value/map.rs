//! Maps and sets. A set is a map whose values are `()`.
//!
//! The wire form is a length and then each key with its value. The entries are sorted by their
//! words, so equal maps have equal wire forms whatever order they iterate in.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};

use super::Wire;
use super::capture::{Restore, Sink};
use crate::model::callback::Collection;
use crate::model::declare::{Shape, Spec};

pub(crate) fn load_key<K: Wire>(spec: &Spec, input: &mut Restore<'_>) -> K {
    K::load(&spec.of_keys(), input)
}

macro_rules! maps {
    ($($map:ident<K, V $(, $hasher:ident)?>, $set:ident, $keys:ty, K: [$($bound:tt)+];)*) => {$(
        impl<K: Wire + $($bound)+, V: Wire $(, $hasher: BuildHasher + Default + 'static)?> Wire
            for $map<K, V $(, $hasher)?>
        {
            const SHAPE: Shape = Shape::Map(&K::SHAPE, &V::SHAPE);

            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                out.buffer().map(spec, self.iter());
            }

            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                (0..input.word()).map(|_| (load_key(spec, input), V::load(spec, input))).collect()
            }

            fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
                let len = input.word();
                let update_entry = |_| {
                    let (mut entry, key) = (input.clone(), load_key::<K>(spec, input));
                    match self.get_mut(&key) {
                        Some(value) => value.update(spec, input),
                        None => _ = self.insert(load_key(spec, &mut entry), V::load(spec, input)),
                    }
                    key
                };
                let kept: $keys = (0..len).map(update_entry).collect();
                if kept.len() < self.len() {
                    self.retain(|key, _| kept.contains(key));
                }
            }
        }

        #[diagnostic::do_not_recommend]
        impl<K: Wire + $($bound)+, V: Wire $(, $hasher: BuildHasher)?> Collection
            for $map<K, V $(, $hasher)?>
        {
            type Key = K;

            fn has(&self, key: &K) -> bool {
                self.contains_key(key)
            }

            fn put_back(&mut self, key: K, spec: &Spec, value: &mut Restore<'_>) {
                self.insert(key, V::load(spec, value));
            }

            fn take_out(&mut self, key: &K) {
                self.remove(key);
            }
        }

        impl<K: Wire + $($bound)+ $(, $hasher: BuildHasher + Default + 'static)?> Wire
            for $set<K $(, $hasher)?>
        {
            const SHAPE: Shape = Shape::Map(&K::SHAPE, &<()>::SHAPE);

            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                out.buffer().map(spec, self.iter().map(|key| (key, &())));
            }

            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                (0..input.word()).map(|_| load_key(spec, input)).collect()
            }

            fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
                let kept: $keys = (0..input.word()).map(|_| load_key::<K>(spec, input)).collect();
                self.retain(|key| kept.contains(key));
                kept.into_iter().for_each(|key| _ = self.insert(key));
            }
        }

        #[diagnostic::do_not_recommend]
        impl<K: Wire + $($bound)+ $(, $hasher: BuildHasher)?> Collection for $set<K $(, $hasher)?> {
            type Key = K;

            fn has(&self, key: &K) -> bool {
                self.contains(key)
            }

            fn put_back(&mut self, key: K, _: &Spec, _: &mut Restore<'_>) {
                self.insert(key);
            }

            fn take_out(&mut self, key: &K) {
                self.remove(key);
            }
        }
    )*};
}

maps! {
    HashMap<K, V, S>, HashSet, foldhash::HashSet<K>, K: [Hash + Eq];
    BTreeMap<K, V>, BTreeSet, BTreeSet<K>, K: [Ord];
}
