//! A world whose values could come out differently on wasm32, and a client of it. `run.py` drives both.

#[cfg(any(target_family = "wasm", feature = "host"))]
pub mod probe;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Duration;

use replicate_runtime::Name;
use replicate_runtime::glam::{Quat, Vec3};
use replicate_runtime::prelude::*;

#[derive(Replicated, Clone, Debug, Default)]
pub struct Sample {
    pub round: u64,
    signed: i128,
    size: usize,
    exact: f64,
    #[rep(precision = 0.001)]
    place: Vec3,
    #[rep(quat_bits = 12)]
    turn: Quat,
    text: String,
    name: Name,
    time: Duration,
    mood: Mood,
    table: BTreeMap<String, VecDeque<u16>>,
    only: HashSet<u64>,
    items: FastArray<u32>,
    #[rep(opaque)]
    opaque: (u64, Vec<String>),
    large: Vec<u32>,
}

#[derive(Replicated, Clone, Debug, Default)]
enum Mood {
    #[default]
    Calm,
    After(Handle<Sample>),
}

#[derive(Rpc)]
#[rpc(to = "Server")]
pub struct Say(pub String);

pub fn schema() -> Schema {
    Schema::builder().register::<Sample>().register_rpc::<Say>().build().unwrap()
}

impl Sample {
    /// Gives every field a new value.
    pub fn advance(&mut self, own: Handle<Self>) {
        self.round += 1;
        let noise =
            (self.round + u64::from(self.items.len() as u32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let wave = (noise >> 40) as f32 / 1e5;
        (self.signed, self.size, self.exact) =
            (-i128::from(noise) << 40, (noise >> 32) as usize, f64::from(wave) / 3.0);
        self.place = Vec3::new(wave, -wave / 7.0, 0.3);
        self.turn = Quat::from_rotation_y(wave) * Quat::from_rotation_x(0.4);
        (self.text, self.name) =
            (format!("é€😀{noise}"), Name::from(format!("name {}", noise % 5)));
        (self.time, self.mood) = (Duration::from_nanos(noise), Mood::After(own));
        self.table.entry(format!("row {}", noise % 7)).or_default().push_back(noise as u16);
        self.table.retain(|_, row| row.len() < 9);
        self.only = [noise].into();
        self.items.retain(|_, item| item % 8 != noise as u32 % 8);
        self.items.push(noise as u32);
        self.opaque = (noise, vec![self.text.clone()]);
        // Longer than a packet.
        self.large.resize(2000, u32::MAX);
        self.large[(noise % 2000) as usize] = noise as u32;
    }
}

/// The schema's fingerprint, and a peer's values. `exact_only` leaves out those that the wire rounds.
pub fn describe<'a>(
    samples: impl Iterator<Item = (Handle<Sample>, &'a Sample)>,
    exact_only: bool,
) -> String {
    let describe = |(handle, sample): (_, &Sample)| match exact_only {
        true => format!(
            "{handle:?} {:?}",
            Sample { place: Vec3::ZERO, turn: Quat::IDENTITY, ..sample.clone() }
        ),
        false => format!("{handle:?} {sample:?}"),
    };
    let mut lines: Vec<_> = samples.map(describe).collect();
    lines.sort();
    format!("{:016x} {}", schema().fingerprint(), lines.join(" "))
}
