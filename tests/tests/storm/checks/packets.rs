//! The server's packets: their size, their rate and the markers in them.

use std::collections::VecDeque;
use std::hash::Hash;
use std::time::Duration;

use replicate_runtime::prelude::*;

use crate::coverage::Outcome;
use crate::game::calls::{Route, SentCall};
use crate::game::values::Marker;
use crate::generator::Origin;
use crate::model::relevancy::Relevance;
use crate::model::{Peer, View, from};
use crate::run::Storm;

/// The kinds of packet, by their first two bits.
const CHUNKS: u8 = 1;
const CONTROL: u8 = 3;

/// What one connection has been sent.
#[derive(Default)]
pub struct PacketLog {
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

impl PacketLog {
    pub fn new(packet_size: usize) -> Self {
        Self { packet_size, ..Self::default() }
    }

    pub fn set_budget(&mut self, budget: Option<u32>) {
        self.budget = budget;
        self.recent.clear();
    }
}

/// The serial numbers of the markers in a packet, at whatever bit they start.
fn markers_in(packet: &[u8]) -> Vec<u64> {
    // By the first whole byte of the magic, the shifts at which it may lie.
    const SHIFTS: [u8; 256] = {
        let (mut shifts, mut shift) = ([0; 256], 0);
        while shift < 8 {
            shifts[(u32::from_le_bytes(Marker::MAGIC) >> (8 - shift)) as u8 as usize] |= 1 << shift;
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
                let is_mark = magic.to_le_bytes() == Marker::MAGIC && serial == !complement;
                serials.extend(is_mark.then_some(u64::from(serial)));
            }
        }
        place += 1;
    }
    serials
}

impl Storm<'_> {
    pub(super) fn check_packets(&mut self, packets: &[(ConnectionId, Vec<u8>)]) {
        for player in &self.players {
            let count = packets
                .iter()
                .filter(|(to, packet)| *to == player.id && packet[0] & 3 != CONTROL)
                .count();
            assert!(
                count <= self.model.settings.packets_per_tick,
                "packets per tick: {} is sent {count}",
                player.id
            );
        }
        packets.hash(&mut self.traffic);
        packets.iter().for_each(|(to, packet)| self.check_packet(*to, packet));
    }

    fn check_packet(&mut self, to: ConnectionId, packet: &[u8]) {
        let kind = packet[0] & 3;
        let player = self.players.iter().position(|player| player.id == to);
        let Some(player) = player.filter(|_| kind != CONTROL) else {
            let is_closing = self.sim.server().is_closing(to);
            assert!(kind == CONTROL || is_closing, "connections: {to} is sent state after its end");
            return;
        };
        self.trace(format_args!("to {to}: {} bytes of kind {kind}", packet.len()));
        let (now, faults, packet_log) =
            (self.sim.now(), self.players[player].faults, &mut self.players[player].packet_log);
        assert!(
            packet.len() <= packet_log.packet_size,
            "packet size: {to} is sent {} bytes",
            packet.len()
        );
        packet_log.longest = packet_log.longest.max(packet.len());
        if let Some(budget) = packet_log.budget {
            packet_log.recent.push_back((now, packet.len()));
            while packet_log
                .recent
                .pop_front_if(|(time, _)| now - *time >= Duration::from_secs(1))
                .is_some()
            {}
            let bytes: usize = packet_log.recent.iter().map(|&(_, bytes)| bytes).sum();
            assert!(
                bytes <= budget as usize,
                "budgets: {to} is sent {bytes} bytes of {budget} in a second"
            );
            self.coverage.note_if(bytes > budget as usize / 2, Outcome::PacketUnderBudget);
        }
        let wraps = |last: &mut u16, at: usize| {
            let now = u16::from_le_bytes([packet[at], packet[at + 1]]);
            std::mem::replace(last, now) > 0xf000 && now < 0x1000
        };
        let coverage = &mut *self.coverage;
        coverage.note_if(wraps(&mut packet_log.sequence, 1), Outcome::SequenceWrapped);
        coverage.note_if(kind == CHUNKS && wraps(&mut packet_log.chunk, 5), Outcome::ChunkWrapped);
        coverage.note_if(kind == CHUNKS, Outcome::PacketOfChunks);
        coverage.note_if(faults.latency_ms > 540, Outcome::PacketOnSlowLink);
        coverage.note_if(faults.loss >= 0.5, Outcome::PacketAtHalfLoss);
        coverage.note_if(faults.jitter_ms > 34, Outcome::PacketOnReorderingLink);
        coverage.note_if(faults.duplicate > 0.0, Outcome::PacketOnDoublingLink);
        coverage.note_if(faults.bursts > 0.0, Outcome::PacketOnBurstingLink);

        let peer = &self.model.peers[player];
        assert!(
            peer.joined || peer.kicked_at.is_some() || packet.len() <= 6,
            "admission: {to} is sent {} bytes",
            packet.len()
        );
        for serial in markers_in(packet) {
            let origin = self.random.origin_of(serial).expect("the random has written it");
            assert!(
                self.may_know(peer, serial, origin),
                "withheld bytes: {to} is sent marker {serial} of {origin:?}"
            );
            self.coverage.note(Outcome::MarkerInPacket);
        }
    }

    fn may_know(&self, peer: &Peer, serial: u64, origin: Origin) -> bool {
        match origin {
            Origin::Call(call) => {
                self.may_hear(peer, call) && !matches!(self.calls[call].route, Route::From(_))
            }
            Origin::Property { object: index, property, tick } => {
                let object = &self.model.objects[index];
                let descriptor = &object.kind.properties()[property];
                // A collection's digest does not say which markers it has.
                let has_items = descriptor.type_name().ends_with("Item>");
                // A life's starting state is sent even if it has left since.
                let views = from(&peer.views[index], tick);
                let is_start = self.model.objects[object.root].pooled && tick == object.born;
                let now = peer.views[index].last();
                let is_relevant = now.is_some_and(|now| now.relevance >= Relevance::Either);
                let is_permitted =
                    is_relevant && now.is_some_and(|now| now.facts.permit(descriptor, true));
                // A grant of authority is reliable, so it is resent even with values now withheld.
                let is_in_grant = descriptor.is_client_written();
                let shows_it = |view: &View| {
                    let has_it = has_items || object.versions[view.version][property] == serial;
                    has_it
                        && view.relevance >= Relevance::Either
                        && view.facts.permit(descriptor, true)
                };
                // A reliable call's stand-in has what could be seen in its tick, or on joining. If
                // the object was not relevant then, it has what could first be seen while it waited.
                let was_shown = |tick: u64| {
                    let views = from(&peer.views[index], tick.max(peer.joined_at));
                    let mut spans = views.split_inclusive(|it| it.relevance == Relevance::Relevant);
                    spans.next().is_some_and(|views| views.iter().any(shows_it))
                };
                let is_in_stand_in = |(number, sent): (usize, &SentCall)| {
                    sent.object == Some(index)
                        && sent.reliable
                        && self.may_hear(peer, number)
                        && was_shown(sent.tick)
                };
                let flashes = self.steps.flashes.get(&index).into_iter().flatten();
                // A report has the live value, whatever the update rate.
                let is_in_report = self.model.settings.predicts && object.kind.is_predicted();
                is_permitted && is_in_report
                    || (is_permitted || is_in_grant && is_relevant || is_start)
                        && views.iter().any(shows_it)
                    || self.calls.iter().enumerate().any(is_in_stand_in)
                    || flashes.copied().any(was_shown)
            }
        }
    }
}
