//! The types of the properties: how each is rewritten at random, and its digest.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use replicate_runtime::prelude::*;
use replicate_runtime::{Name, Value};

/// What a mark was written for.
#[derive(Clone, Copy, Debug)]
pub enum Origin {
    Property { object: usize, property: usize, tick: u64 },
    Call(usize),
}

/// Makes up values.
pub struct Pen {
    pub random: fastrand::Rng,
    /// By the serial number of a mark, from 1.
    origins: Vec<Origin>,
    /// That of the marks which are being written.
    pub origin: Origin,
    /// What references can name, live or not.
    pub targets: Vec<ObjectId>,
    /// The chance that a mark is larger than a packet.
    bulk: f64,
}

impl Pen {
    pub fn new(seed: u64, bulk: f64) -> Self {
        let (random, targets) = (fastrand::Rng::with_seed(seed), vec![ObjectId::default()]);
        Self { random, origins: Vec::new(), origin: Origin::Call(0), targets, bulk }
    }

    pub fn origin_of(&self, serial: u64) -> Option<Origin> {
        self.origins.get(usize::try_from(serial).ok()?.checked_sub(1)?).copied()
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn any<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())]
    }

    pub fn new_value<F: Field + Default>(&mut self) -> F {
        let mut value = F::default();
        value.rewrite(self);
        value
    }

    /// A length below `short`, or by the chance of a bulky mark one within `long`.
    fn length(&mut self, short: usize, long: RangeInclusive<usize>) -> usize {
        if self.random.f64() < self.bulk {
            self.random.usize(long)
        } else {
            self.random.usize(..short)
        }
    }

    fn quarters(&mut self, range: RangeInclusive<i32>) -> f32 {
        self.random.i32(range) as f32 / 4.0
    }
}

pub trait Field {
    fn rewrite(&mut self, pen: &mut Pen);
    fn digest(&self) -> u64;
}

pub fn mix(digest: u64, word: u64) -> u64 {
    (digest.rotate_left(23) ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn digest_of(text: &str) -> u64 {
    text.bytes().fold(0, |digest, byte| mix(digest, byte.into()))
}

/// Bytes that say what they were written for, and can be found in a packet: `MAGIC`, a serial
/// number, its complement, the length, and filling.
#[derive(Replicated, Clone, Default, PartialEq)]
pub struct Mark(#[rep(max_len = 6000)] Vec<u8>);

impl Mark {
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

impl Field for Mark {
    fn rewrite(&mut self, pen: &mut Pen) {
        pen.origins.push(pen.origin);
        let filling = if pen.random.f64() < pen.bulk { 1200..4000 } else { 0..8 };
        *self = Self::new(pen.origins.len() as u32, Self::HEAD + pen.random.usize(filling));
    }

    /// Its serial number, or 0 for the default.
    fn digest(&self) -> u64 {
        let Some(&[_, serial, ..]) = self.0.as_chunks::<4>().0.get(..2) else {
            check!("whole values", self.0.is_empty(), "a mark is cut to {:?}", self.0);
            return 0;
        };
        let serial = u32::from_le_bytes(serial);
        check!(
            "whole values",
            *self == Self::new(serial, self.0.len()),
            "mark {serial} is damaged"
        );
        serial.into()
    }
}

impl Field for u32 {
    fn rewrite(&mut self, pen: &mut Pen) {
        // A value that comes back is one that a delta against an older base does not carry.
        *self = match pen.random.u32(..4) {
            0 => *self ^ 1,
            1 => self.wrapping_add(pen.random.u32(1..20)),
            _ => pen.random.u32(..),
        };
    }

    fn digest(&self) -> u64 {
        (*self).into()
    }
}

/// Only clients write it, and only what the server must not take.
impl Field for f32 {
    fn rewrite(&mut self, _: &mut Pen) {}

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
    fn rewrite(&mut self, pen: &mut Pen) {
        match *self == [0.0; 3] || pen.one_in(4) {
            true => *self = [pen.quarters(-320..=320), pen.quarters(-320..=320), 1.0],
            false => self[pen.random.usize(..2)] += pen.quarters(-40..=40),
        }
    }

    fn digest(&self) -> u64 {
        let steps = |axis: usize| ((self[axis] + PLACE_OFFSET) * 4.0) as u64;
        steps(0) | steps(1) << 20 | steps(2) << 40
    }
}

impl Field for Name {
    fn rewrite(&mut self, pen: &mut Pen) {
        let number = if pen.one_in(2) { pen.random.u32(..4) } else { pen.random.u32(..) };
        // Past 128 bytes a text goes with each use.
        let width = pen.length(1, 120..=140);
        *self = format!("{number:width$}").into();
    }

    fn digest(&self) -> u64 {
        digest_of(self.as_str())
    }
}

impl Field for String {
    fn rewrite(&mut self, pen: &mut Pen) {
        *self = (0..pen.length(12, 1000..=1500)).map(|_| pen.random.alphabetic()).collect();
    }

    fn digest(&self) -> u64 {
        digest_of(self)
    }
}

impl Field for ObjectId {
    fn rewrite(&mut self, pen: &mut Pen) {
        *self = pen.targets[pen.random.usize(..pen.targets.len())];
    }

    fn digest(&self) -> u64 {
        self.to_bits()
    }
}

impl Field for Vec<u32> {
    fn rewrite(&mut self, pen: &mut Pen) {
        match self.len() {
            len @ 1.. if pen.one_in(2) => self[pen.random.usize(..len)].rewrite(pen),
            _ => self.resize(pen.length(9, 50..=200), pen.new_value()),
        }
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, item| mix(digest, item.digest()))
    }
}

/// A few rewrites bring enough new names for each peer to forget the unused ones.
impl Field for Vec<Name> {
    fn rewrite(&mut self, pen: &mut Pen) {
        *self =
            (0..pen.length(4, 300..=600)).map(|_| pen.random.u32(..).to_string().into()).collect();
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, item| mix(digest, item.digest()))
    }
}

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
    fn rewrite(&mut self, pen: &mut Pen) {
        self.0.get_mut().rewrite(pen);
    }

    fn digest(&self) -> u64 {
        self.to_wire().into()
    }
}

/// Counts the edits of an object's writers. Nothing else changes it.
#[derive(Replicated, Clone, Default)]
pub struct Odometer(pub u32);

impl Field for Odometer {
    fn rewrite(&mut self, _: &mut Pen) {}

    fn digest(&self) -> u64 {
        self.0.into()
    }
}

#[derive(Replicated, Clone, Default)]
pub struct Item {
    count: u32,
    label: Name,
    mark: Mark,
}

impl Field for Item {
    fn rewrite(&mut self, pen: &mut Pen) {
        match pen.random.u32(..4) {
            0 => self.label.rewrite(pen),
            1 => self.mark.rewrite(pen),
            _ => self.count.rewrite(pen),
        }
    }

    fn digest(&self) -> u64 {
        mix(mix(mix(0, self.count.digest()), self.label.digest()), self.mark.digest())
    }
}

pub fn digest_of_id(id: ItemId) -> u64 {
    struct Mixer(u64);
    impl std::hash::Hasher for Mixer {
        fn write(&mut self, bytes: &[u8]) {
            self.0 = bytes.iter().fold(self.0, |digest, &byte| mix(digest, byte.into()));
        }

        fn write_u64(&mut self, word: u64) {
            self.0 = mix(self.0, word);
        }

        fn finish(&self) -> u64 {
            self.0
        }
    }
    let mut mixer = Mixer(0);
    std::hash::Hash::hash(&id, &mut mixer);
    mixer.0
}

impl<T: Field + Default> Field for FastArray<T> {
    fn rewrite(&mut self, pen: &mut Pen) {
        for _ in 0..pen.random.u32(1..4) {
            let len = self.len();
            let [here, there] = [(); 2].map(|()| pen.random.usize(..len.max(1)));
            match pen.random.u32(..20) {
                0 => *self = FastArray::new(),
                _ if len == 0 => _ = self.push(pen.new_value()),
                1..=6 if len < 24 => _ = self.insert(here, pen.new_value()),
                7..=9 => _ = self.remove_at(here),
                10 | 11 => self.move_item(here, there),
                _ => self[here].rewrite(pen),
            }
        }
    }

    fn digest(&self) -> u64 {
        self.iter().fold(0, |digest, (id, item)| mix(mix(digest, digest_of_id(id)), item.digest()))
    }
}
