//! The types of the properties: how each is rewritten at random, and its digest.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use replicate_runtime::prelude::*;
use replicate_runtime::{Name, Value};

use crate::generator::Generator;

/// The type of a property.
pub trait Field {
    /// Changes the value at random.
    fn rewrite(&mut self, random: &mut Generator);

    /// A number that stands for the value in the model.
    fn digest(&self) -> u64;

    /// Turns the value into a decoy, and with the same `salt` back again.
    fn toggle_decoy(&mut self, _salt: u32) {}
}

pub fn mix(digest: u64, word: u64) -> u64 {
    (digest.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn digest_of(text: &str) -> u64 {
    text.bytes().fold(0, |digest, byte| mix(digest, byte.into()))
}

/// Bytes that say what they were written for, and can be found in a packet: `MAGIC`, a serial
/// number, its complement, the length, and filling.
#[derive(Replicated, Clone, Default, PartialEq)]
pub struct Marker(#[rep(max_len = 6000)] Vec<u8>);

impl Marker {
    pub const MAGIC: [u8; 4] = [0x9d, 0x6b, 0xe2, 0x57];
    const HEAD: usize = 16;

    fn new(serial: u32, len: usize) -> Self {
        let head = [serial, !serial, len as u32].map(u32::to_le_bytes);
        let mut bytes = [&Self::MAGIC, head.as_flattened()].concat();
        while bytes.len() < len {
            let run = [(serial as usize + bytes.len() / 100) as u8; 100];
            bytes.extend_from_slice(&run[..run.len().min(len - bytes.len())]);
        }
        Self(bytes)
    }
}

impl Field for Marker {
    fn rewrite(&mut self, random: &mut Generator) {
        let (serial, filling) = random.next_marker();
        *self = Self::new(serial, Self::HEAD + filling);
    }

    /// Its serial number, or 0 for the default.
    fn digest(&self) -> u64 {
        let Some(&[_, serial, ..]) = self.0.as_chunks::<4>().0.get(..2) else {
            assert!(self.0.is_empty(), "whole values: a marker is cut to {:?}", self.0);
            return 0;
        };
        let serial = u32::from_le_bytes(serial);
        assert!(
            *self == Self::new(serial, self.0.len()),
            "whole values: marker {serial} is damaged"
        );
        serial.into()
    }
}

impl Field for u32 {
    fn rewrite(&mut self, random: &mut Generator) {
        // A value often returns to an earlier one, and so equals an old baseline.
        *self = match random.rng.u32(..8) {
            0..3 => *self ^ 1,
            3 | 4 => self.wrapping_add(random.rng.u32(..20)),
            5 => 0,
            _ => random.rng.u32(..) >> random.rng.u32(..32),
        };
    }

    fn toggle_decoy(&mut self, salt: u32) {
        *self ^= salt;
    }

    fn digest(&self) -> u64 {
        (*self).into()
    }
}

impl Field for i64 {
    fn rewrite(&mut self, random: &mut Generator) {
        *self = match random.rng.u32(..4) {
            0 => i64::MAX - random.rng.i64(0..5000),
            1 => self.wrapping_add(1000),
            _ => random.rng.i64(..) >> random.rng.u32(..64),
        };
    }

    fn toggle_decoy(&mut self, salt: u32) {
        *self ^= i64::from(salt);
    }

    fn digest(&self) -> u64 {
        self.cast_unsigned()
    }
}

impl Field for bool {
    fn rewrite(&mut self, random: &mut Generator) {
        *self = random.rng.bool();
    }

    fn digest(&self) -> u64 {
        (*self).into()
    }
}

/// Floats without a precision, of which every bit travels.
impl Field for [f32; 2] {
    fn rewrite(&mut self, random: &mut Generator) {
        *self = [1.0, random.any(&[1e3, 1e30])].map(|scale| (random.rng.f32() - 0.5) * scale);
    }

    fn digest(&self) -> u64 {
        mix(self[0].to_bits().into(), self[1].to_bits().into())
    }
}

#[derive(Replicated, Clone, Default)]
pub struct Cell {
    #[rep(precision = 0.25)]
    at: Place,
    #[rep(range = -50..=50)]
    height: i16,
}

/// An enum with a nested struct, a list and an option in its variants.
#[derive(Replicated, Clone, Default)]
pub enum Stance {
    #[default]
    Idle,
    Walking(Cell),
    Carrying {
        load: Vec<u32>,
        label: Option<Name>,
    },
}

impl Field for Stance {
    fn rewrite(&mut self, random: &mut Generator) {
        match (random.rng.u32(..6), &mut *self) {
            (0..3, Self::Walking(cell)) => cell.at.rewrite(random),
            (0..3, Self::Carrying { load, .. }) => {
                load.resize(random.rng.usize(..8), random.new_value())
            }
            (0 | 3, _) => {
                *self =
                    Self::Walking(Cell { at: random.new_value(), height: random.rng.i16(-50..=50) })
            }
            (1 | 4, _) => {
                let label = random.rng.bool().then(|| random.new_value());
                *self = Self::Carrying { load: vec![random.new_value()], label };
            }
            _ => *self = Self::Idle,
        }
    }

    fn digest(&self) -> u64 {
        match self {
            Self::Idle => 0,
            Self::Walking(cell) => mix(cell.at.digest(), cell.height as u64),
            Self::Carrying { load, label } => {
                mix(load.digest(), label.as_ref().map_or(1, Name::digest))
            }
        }
    }
}

/// Only clients write it, and only what the server must not take.
impl Field for f32 {
    fn rewrite(&mut self, _: &mut Generator) {}

    fn digest(&self) -> u64 {
        0
    }
}

/// On a grid of quarters, so that it travels exactly.
pub type Place = [f32; 3];

const PLACE_OFFSET: f32 = 100_000.0;

/// The place whose digest this is.
pub fn place_of(digest: u64) -> Place {
    [0, 20, 40].map(|shift| (digest >> shift & 0xf_ffff) as f32 / 4.0 - PLACE_OFFSET)
}

impl Field for Place {
    fn rewrite(&mut self, random: &mut Generator) {
        match *self == [0.0; 3] || random.one_in(4) {
            true => {
                *self = [
                    random.quarters(-320..=320),
                    random.quarters(-320..=320),
                    random.quarters(-80..=80),
                ]
            }
            false => self[random.rng.usize(..2)] += random.quarters(-40..=40),
        }
    }

    fn digest(&self) -> u64 {
        let steps = |axis: usize| ((self[axis] + PLACE_OFFSET) * 4.0) as u64;
        steps(0) | steps(1) << 20 | steps(2) << 40
    }
}

impl Field for Name {
    fn rewrite(&mut self, random: &mut Generator) {
        let number = if random.one_in(2) { random.rng.u32(..4) } else { random.rng.u32(..) };
        // Past 128 bytes a text goes with each use.
        let width = random.length(1, 120..=140);
        *self = format!("{number:width$}").into();
    }

    fn toggle_decoy(&mut self, _: u32) {
        let text = self.as_str();
        *self = text.strip_prefix('~').map_or_else(|| format!("~{text}"), str::to_owned).into();
    }

    fn digest(&self) -> u64 {
        digest_of(self.as_str())
    }
}

impl Field for String {
    fn rewrite(&mut self, random: &mut Generator) {
        *self = (0..random.length(12, 250..=400)).map(|_| random.rng.char(..)).collect();
    }

    fn digest(&self) -> u64 {
        digest_of(self)
    }
}

impl Field for ObjectId {
    fn rewrite(&mut self, random: &mut Generator) {
        *self = random.targets[random.rng.usize(..random.targets.len())];
    }

    fn digest(&self) -> u64 {
        self.to_bits()
    }
}

/// A few long lists of names bring enough new ones for each peer to forget the unused ones.
impl<T: Field + Default> Field for Vec<T> {
    fn rewrite(&mut self, random: &mut Generator) {
        let at = random.rng.usize(..self.len().max(1));
        match random.rng.u32(..8) {
            0..3 if !self.is_empty() => self[at].rewrite(random),
            3 if !self.is_empty() => _ = self.remove(at),
            4 => self.insert(at, random.new_value()),
            5 => *self = (0..random.length(4, 300..=600)).map(|_| random.new_value()).collect(),
            _ => self.resize_with(random.length(9, 50..=200), || random.new_value()),
        }
    }

    fn toggle_decoy(&mut self, salt: u32) {
        self.iter_mut().for_each(|item| item.toggle_decoy(salt));
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, item| mix(digest, item.digest()))
    }
}

impl<T: Field + Default> Field for VecDeque<T> {
    fn rewrite(&mut self, random: &mut Generator) {
        let at = random.rng.usize(..=self.len());
        match random.rng.u32(..8) {
            0 if at < self.len() => self[at].rewrite(random),
            1 => self.push_front(random.new_value()),
            2 => self.truncate(at),
            _ => {
                self.drain(..at / 2);
                self.extend((0..random.length(3, 40..=80)).map(|_| random.new_value()));
            }
        }
    }

    fn toggle_decoy(&mut self, salt: u32) {
        self.iter_mut().for_each(|item| item.toggle_decoy(salt));
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, item| mix(digest, item.digest()))
    }
}

/// Nothing here depends on the order of iteration, so a seed repeats its run.
macro_rules! maps {
    ($($map:ident<$key:ty>),*) => {$(
        impl<T: Field + Default> Field for $map<$key, T> {
            fn rewrite(&mut self, random: &mut Generator) {
                for _ in 0..random.any(&[1, 1, 2, 3, 12]) {
                    let key = <$key>::from(format!("{} {}", stringify!($map), random.rng.u32(..10)));
                    match (random.rng.u32(..20), self.get_mut(&key)) {
                        (0, _) => *self = [(key, random.new_value())].into_iter().collect(),
                        (1..7, _) => _ = self.remove(&key),
                        (_, Some(value)) => value.rewrite(random),
                        (_, None) => _ = self.insert(key, random.new_value()),
                    }
                }
            }

            fn toggle_decoy(&mut self, salt: u32) {
                self.iter_mut().for_each(|(_, value)| value.toggle_decoy(salt));
            }

            fn digest(&self) -> u64 {
                self.iter().fold(0, |all, (key, value)| all ^ mix(key.digest(), value.digest()))
            }
        }
    )*};
}

maps!(HashMap<Name>, BTreeMap<String>, FastMap<String>);

/// It can be written without a mutable borrow.
#[derive(Default)]
pub struct Gauge(pub AtomicU32);

impl Value for Gauge {
    type Wire = u32;

    fn to_wire(&self) -> u32 {
        self.0.load(Relaxed)
    }

    fn from_wire(level: u32) -> Self {
        Self(level.into())
    }
}

impl Clone for Gauge {
    fn clone(&self) -> Self {
        Self::from_wire(self.to_wire())
    }
}

impl Field for Gauge {
    fn rewrite(&mut self, random: &mut Generator) {
        self.0.get_mut().rewrite(random);
    }

    fn digest(&self) -> u64 {
        self.to_wire().into()
    }
}

/// Counts the edits of an object's writers. Nothing else changes it.
#[derive(Replicated, Clone, Default)]
pub struct Odometer(pub u32);

impl Field for Odometer {
    fn rewrite(&mut self, _: &mut Generator) {}

    fn digest(&self) -> u64 {
        self.0.into()
    }
}

#[derive(Replicated, Clone, Default)]
pub struct Item {
    pub count: u32,
    label: Name,
    marker: Marker,
    stance: Stance,
}

impl Field for Item {
    fn rewrite(&mut self, random: &mut Generator) {
        match random.rng.u32(..5) {
            0 => self.label.rewrite(random),
            1 => self.marker.rewrite(random),
            2 => self.stance.rewrite(random),
            _ => self.count.rewrite(random),
        }
    }

    fn toggle_decoy(&mut self, salt: u32) {
        self.count.toggle_decoy(salt);
    }

    fn digest(&self) -> u64 {
        [self.count.digest(), self.label.digest(), self.marker.digest(), self.stance.digest()]
            .into_iter()
            .fold(0, mix)
    }
}

pub fn digest_of_id(id: ItemId) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(id)
}

impl<T: Field + Default> Field for FastArray<T> {
    fn rewrite(&mut self, random: &mut Generator) {
        // Many edits at once overflow the log of changes that the server keeps.
        for _ in 0..random.any(&[1, 1, 1, 2, 2, 3, 3, 30]) {
            let len = self.len();
            let [here, there] = [(); 2].map(|()| random.rng.usize(..len.max(1)));
            match random.rng.u32(..40) {
                0 => *self = (0..random.rng.u32(..3)).map(|_| random.new_value()).collect(),
                _ if len == 0 => _ = self.push(random.new_value()),
                1..12 if len < 24 => _ = self.insert(here, random.new_value()),
                12..18 => _ = self.remove_at(here),
                18..21 => self.move_item(here, there),
                21 => self.swap(here, there),
                22 => self.sort_by(|a, b| a.digest().cmp(&b.digest())),
                23 => self.retain(|_, _| !random.one_in(4)),
                _ => self[here].rewrite(random),
            }
        }
    }

    fn toggle_decoy(&mut self, salt: u32) {
        self.iter_mut().for_each(|(_, item)| item.toggle_decoy(salt));
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, (id, item)| mix(mix(digest, digest_of_id(id)), item.digest()))
    }
}
