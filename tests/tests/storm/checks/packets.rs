//! The server's packets: their size, their rate and the marks in them.

use std::collections::VecDeque;
use std::time::Duration;

use replicate_runtime::prelude::*;

use crate::calls::{Made, Way};
use crate::relevancy::Relevance;
use crate::run::Storm;
use crate::tally::Outcome;
use crate::truth::{Outlook, Sight, from};
use crate::values::{Mark, Origin, mix};

/// The kinds of packet, by their first two bits.
const CHUNKS: u8 = 1;
const CONTROL: u8 = 3;

/// What one connection has been sent.
#[derive(Default)]
pub struct Meter {
    pub packet_size: usize,
    budget: Option<u32>,
    /// The packets of the last second, since the budget was set.
    recent: VecDeque<(Duration, usize)>,
    /// The low bits of the last packet's number, and of the furthest chunk's.
    sequence: u16,
    chunk: u16,
    /// The longest packet since this was last taken.
    pub longest: usize,
}

impl Meter {
    pub fn new(packet_size: usize) -> Self {
        Self { packet_size, ..Self::default() }
    }

    pub fn set_budget(&mut self, budget: Option<u32>) {
        self.budget = budget;
        self.recent.clear();
    }
}

/// The serial numbers of the marks in a packet, at whatever bit they start.
fn marks_in(packet: &[u8]) -> Vec<u64> {
    // By the first whole byte of the magic, the shifts at which it may lie.
    const SHIFTS: [u8; 256] = {
        let (mut shifts, mut shift) = ([0; 256], 0);
        while shift < 8 {
            shifts[(u32::from_le_bytes(Mark::MAGIC) >> (8 - shift)) as u8 as usize] |= 1 << shift;
            shift += 1;
        }
        shifts
    };
    let (mut serials, mut place) = (Vec::new(), 1);
    while place + 11 <= packet.len() {
        let shifts = SHIFTS[packet[place] as usize];
        if shifts != 0 {
            let (rest, mut bytes) = (&packet[place - 1..packet.len().min(place + 12)], [0; 16]);
            bytes[..rest.len()].copy_from_slice(rest);
            for shift in (0..8).filter(|shift| shifts >> shift & 1 == 1) {
                let [magic, serial, complement] =
                    [0, 32, 64].map(|start| (u128::from_le_bytes(bytes) >> (shift + start)) as u32);
                let is_mark = magic.to_le_bytes() == Mark::MAGIC && serial == !complement;
                serials.extend(is_mark.then_some(u64::from(serial)));
            }
        }
        place += 1;
    }
    serials
}

impl Storm<'_> {
    pub(super) fn check_packet(&mut self, to: ConnectionId, packet: &[u8]) {
        let ends = [packet[0], packet[packet.len() / 2], packet[packet.len() - 1]];
        self.traffic = ends
            .into_iter()
            .fold(mix(self.traffic, packet.len() as u64), |all, byte| mix(all, byte.into()));
        let kind = packet[0] & 3;
        let player = self.players.iter().position(|player| player.id == to);
        let Some(player) = player.filter(|_| kind != CONTROL) else {
            let is_closing = self.sim.server().is_closing(to);
            check!(
                "connections",
                kind == CONTROL || is_closing,
                "{to} is sent state after its end"
            );
            return;
        };
        self.trace(format_args!("to {to}: {} bytes of kind {kind}", packet.len()));
        let (now, weather, meter) =
            (self.sim.now(), self.players[player].weather, &mut self.players[player].meter);
        check!(
            "packet size",
            packet.len() <= meter.packet_size,
            "{to} is sent {} bytes",
            packet.len()
        );
        meter.longest = meter.longest.max(packet.len());
        if let Some(budget) = meter.budget {
            meter.recent.push_back((now, packet.len()));
            while meter
                .recent
                .pop_front_if(|(time, _)| now - *time >= Duration::from_secs(1))
                .is_some()
            {}
            let bytes: usize = meter.recent.iter().map(|&(_, bytes)| bytes).sum();
            check!(
                "budgets",
                bytes <= budget as usize,
                "{to} is sent {bytes} bytes of {budget} in a second"
            );
            self.tally.note_if(bytes > budget as usize / 2, Outcome::PacketUnderBudget);
        }
        let wraps = |last: &mut u16, at: usize| {
            let now = u16::from_le_bytes([packet[at], packet[at + 1]]);
            std::mem::replace(last, now) > 0xf000 && now < 0x1000
        };
        let tally = &mut *self.tally;
        tally.note_if(wraps(&mut meter.sequence, 1), Outcome::SequenceWrapped);
        tally.note_if(kind == CHUNKS && wraps(&mut meter.chunk, 5), Outcome::ChunkWrapped);
        tally.note_if(kind == CHUNKS, Outcome::PacketOfChunks);
        tally.note_if(weather.loss >= 0.5, Outcome::PacketAtHalfLoss);
        tally.note_if(weather.jitter_ms > 34, Outcome::PacketOnReorderingLink);
        tally.note_if(weather.duplicate > 0.0, Outcome::PacketOnDoublingLink);
        tally.note_if(weather.bursts > 0.0, Outcome::PacketOnBurstingLink);

        let outlook = &self.truth.outlooks[player];
        check!(
            "admission",
            outlook.joined || outlook.kicked_at.is_some() || packet.len() <= 6,
            "{to} is sent {} bytes",
            packet.len()
        );
        for serial in marks_in(packet) {
            let origin = self.pen.origin_of(serial).expect("the pen has written it");
            check!(
                "withheld bytes",
                self.may_know(outlook, serial, origin),
                "{to} is sent mark {serial} of {origin:?}"
            );
            self.tally.note(Outcome::MarkInPacket);
        }
    }

    fn may_know(&self, outlook: &Outlook, serial: u64, origin: Origin) -> bool {
        match origin {
            Origin::Call(call) => {
                self.may_hear(outlook, call) && !matches!(self.calls[call].way, Way::From(_))
            }
            Origin::Property { object: index, property, tick } => {
                let object = &self.truth.objects[index];
                let descriptor = &object.kind.properties()[property];
                // An array's digest does not say which marks it has.
                let is_array = descriptor.type_name().contains("FastArray");
                // A life's starting state is sent even if it has left since.
                let sights = from(&outlook.sights[index], tick);
                let is_start = self.truth.objects[object.root].pooled && tick == object.born;
                let now = outlook.sights[index].last();
                let is_relevant = now.is_some_and(|now| now.relevance >= Relevance::Unsure);
                let is_permitted =
                    is_relevant && now.is_some_and(|now| now.facts.permit(descriptor, true));
                // A grant is a reliable letter, which is seen through.
                let is_letter = descriptor.is_client_written();
                let shows_it = |sight: &Sight| {
                    let has_it = is_array || object.versions[sight.version][property] == serial;
                    has_it
                        && sight.relevance >= Relevance::Unsure
                        && sight.facts.permit(descriptor, true)
                };
                // A reliable call's stand-in has what could be seen in its tick, or on joining.
                let is_in_stand_in = |(number, made): (usize, &Made)| {
                    made.object == Some(index)
                        && made.reliable
                        && self.may_hear(outlook, number)
                        && from(&outlook.sights[index], made.tick.max(outlook.joined_at))
                            .first()
                            .is_some_and(shows_it)
                };
                (is_permitted || is_letter && is_relevant || is_start)
                    && sights.iter().any(shows_it)
                    || self.calls.iter().enumerate().any(is_in_stand_in)
            }
        }
    }
}
