//! A simulated network path.

use std::collections::BTreeMap;
use std::time::Duration;

/// The faults of a path between the server and one client, in both directions. The default has
/// none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Link {
    latency: Duration,
    jitter: Duration,
    loss: f64,
    duplicate: f64,
    burst_chance: f64,
    burst_length: Duration,
}

impl Link {
    /// The time that a packet takes, one way.
    pub fn latency_ms(mut self, milliseconds: u32) -> Self {
        self.latency = Duration::from_millis(milliseconds.into());
        self
    }

    /// Delays each packet by up to this much more, at random, which reorders them.
    pub fn jitter_ms(mut self, milliseconds: u32) -> Self {
        self.jitter = Duration::from_millis(milliseconds.into());
        self
    }

    /// The chance that a packet is lost.
    ///
    /// # Panics
    ///
    /// If it is not from 0 to 1.
    #[track_caller]
    pub fn loss(mut self, chance: f64) -> Self {
        self.loss = checked(chance);
        self
    }

    /// The chance that a packet starts a burst of loss. That packet is lost, and so is every packet
    /// in the same direction for `milliseconds`.
    ///
    /// # Panics
    ///
    /// If the chance is not from 0 to 1.
    #[track_caller]
    pub fn bursts(mut self, chance: f64, milliseconds: u32) -> Self {
        self.burst_chance = checked(chance);
        self.burst_length = Duration::from_millis(milliseconds.into());
        self
    }

    /// The chance that a packet arrives twice.
    ///
    /// # Panics
    ///
    /// If it is not from 0 to 1.
    #[track_caller]
    pub fn duplicate(mut self, chance: f64) -> Self {
        self.duplicate = checked(chance);
        self
    }
}

#[track_caller]
fn checked(chance: f64) -> f64 {
    assert!((0.0..=1.0).contains(&chance), "a chance must be from 0 to 1, not {chance}");
    chance
}

/// One direction of a path, for a test that carries its own packets. Each has its own random numbers,
/// so that one client's traffic does not change another's faults.
#[derive(Debug)]
pub struct Pipe {
    pub(crate) link: Link,
    /// The totals of what was sent, lost packets included.
    pub(super) bytes: u64,
    pub(super) packets: u64,
    /// Whatever is sent before this time is lost.
    pub(super) blackout_end: Duration,
    random: fastrand::Rng,
    /// By time of arrival, and then in order of sending.
    in_transit: BTreeMap<(Duration, u64), Vec<u8>>,
}

impl Pipe {
    /// An empty pipe. The seed decides its faults.
    pub fn new(link: Link, seed: u64) -> Self {
        Self {
            link,
            bytes: 0,
            packets: 0,
            blackout_end: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            in_transit: BTreeMap::new(),
        }
    }

    /// Puts in a packet, which the link may lose, delay or double.
    pub fn send(&mut self, now: Duration, packet: &[u8]) {
        self.bytes += packet.len() as u64;
        self.packets += 1;
        if now < self.blackout_end {
            return;
        }
        if self.link.burst_chance > 0.0 && self.random.f64() < self.link.burst_chance {
            self.blackout_end = now + self.link.burst_length;
            return;
        }
        if self.random.f64() < self.link.loss {
            return;
        }
        for copy in 0..=u64::from(self.random.f64() < self.link.duplicate) {
            let arrival = now + self.link.latency + self.link.jitter.mul_f64(self.random.f64());
            self.in_transit.insert((arrival, 2 * self.packets + copy), packet.to_vec());
        }
    }

    /// Takes out the next packet that has arrived by `now`.
    pub fn receive(&mut self, now: Duration) -> Option<Vec<u8>> {
        let next = self.in_transit.first_entry()?;
        (next.key().0 <= now).then(|| next.remove())
    }

    /// Takes over the packets that are in another pipe.
    pub(super) fn inherit(&mut self, other: &mut Self) {
        let packets = std::mem::take(&mut other.in_transit);
        for (order, ((arrival, _), packet)) in (u64::MAX / 2..).zip(packets) {
            self.in_transit.insert((arrival, order), packet);
        }
    }
}
