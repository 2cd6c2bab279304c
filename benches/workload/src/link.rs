//! A simulated network path that delays, reorders and loses messages.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Rng, TICK, Wire};

/// What a link does to the messages that it carries. The default is a perfect link.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// One way.
    pub delay: Duration,
    /// Each message takes up to this much longer, at random.
    pub jitter: Duration,
    /// The share of messages that come one [`TICK`] late.
    pub late: f64,
    /// The share of messages that are lost.
    pub loss: f64,
}

impl Conditions {
    /// The ordinary link. Clients are 0 to 3 ticks away each way, in equal shares.
    pub fn internet(client: usize) -> Self {
        Self {
            delay: TICK * (client % 4) as u32,
            jitter: Duration::ZERO,
            late: 0.1,
            loss: 0.01,
        }
    }
}

struct Message {
    due: Duration,
    channel: usize,
    bytes: Vec<u8>,
}

/// One direction of the path between the server and a client.
pub struct Link {
    conditions: Conditions,
    reliable_channel: Option<usize>,
    rng: Rng,
    /// In order of arrival.
    in_flight: VecDeque<Message>,
    last_reliable_due: Duration,
}

impl Link {
    /// A client's links from the server and to it.
    ///
    /// A lost message on `reliable_channel` comes a round trip later, at no cost to its sender,
    /// and holds up the later messages of that channel.
    pub fn pair(
        conditions: Conditions,
        reliable_channel: Option<usize>,
        seed: u64,
        client: usize,
    ) -> [Self; 2] {
        [seed, !seed].map(|seed| Self {
            conditions,
            reliable_channel,
            rng: Rng::new(Rng::new(seed).next() ^ client as u64),
            in_flight: VecDeque::new(),
            last_reliable_due: Duration::ZERO,
        })
    }

    /// Takes every message off `wire`.
    pub fn send(&mut self, now: Duration, wire: &mut Wire) {
        let Conditions {
            delay,
            jitter,
            late,
            loss,
        } = self.conditions;
        for (channel, bytes) in wire.iter() {
            let mut due = now + delay + jitter.mul_f32(self.rng.between(0.0, 1.0));
            if self.rng.chance(late) {
                due += TICK;
            }
            let is_lost = self.rng.chance(loss);
            if self.reliable_channel == Some(channel) {
                if is_lost {
                    due += 2 * delay + TICK;
                }
                due = due.max(self.last_reliable_due);
                self.last_reliable_due = due;
            } else if is_lost {
                continue;
            }
            let place = self.in_flight.partition_point(|other| other.due <= due);
            let message = Message {
                due,
                channel,
                bytes: bytes.to_vec(),
            };
            self.in_flight.insert(place, message);
        }
        wire.clear();
    }

    /// Puts the messages that have arrived by `now` on `wire`.
    pub fn deliver(&mut self, now: Duration, wire: &mut Wire) {
        let arrived = self.in_flight.partition_point(|message| message.due <= now);
        for message in self.in_flight.drain(..arrived) {
            wire.push(message.channel, &message.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends the numbers below 4,000 to the farthest client, two in each tick.
    fn arrivals(reliable_channel: Option<usize>) -> Vec<u16> {
        let [mut link, _] = Link::pair(Conditions::internet(3), reliable_channel, 1, 3);
        let mut seen = Vec::new();
        for tick in 0..2020u16 {
            let (now, mut wire) = (TICK * tick.into(), Wire::default());
            for number in (tick * 2..tick * 2 + 2).filter(|&number| number < 4000) {
                wire.push(0, &number.to_le_bytes());
            }
            link.send(now, &mut wire);
            link.deliver(now, &mut wire);
            seen.extend(wire.iter().map(|(_, m)| u16::from_le_bytes([m[0], m[1]])));
            assert!(tick >= 3 || seen.is_empty());
        }
        seen
    }

    #[test]
    fn a_reliable_channel_keeps_everything_in_order() {
        assert!(arrivals(Some(0)).into_iter().eq(0..4000));
    }

    #[test]
    fn an_unreliable_channel_loses_and_reorders() {
        let seen = arrivals(None);
        assert!((3930..3990).contains(&seen.len()));
        assert!(!seen.is_sorted());
    }
}
