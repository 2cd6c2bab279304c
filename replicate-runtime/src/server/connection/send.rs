//! Builds a connection's packets for one tick.

use std::time::Duration;

use super::Connection;
use super::channel::ReleaseBuffers;
use crate::protocol::wire::{BitWriter, ControlMessage, HistoryLength, MAX_TICK_GAP};
use crate::server::config::ServerConfig;
use crate::server::interest::Relevancy;
use crate::server::send::{Allowance, Budgeted, Outbox, Packer, Tally, TickBaselines, Workspace};
use crate::server::tracking::Subscriptions;
use crate::server::world::World;

/// Packets carry only the low bits of the tick. A client that has been silent for long enough to
/// lose count is sent the full number this often, and with each keep-alive.
const RESYNC_TICKS: u64 = 256;

/// Buffers for building packets, which serve one connection after another.
#[derive(Default)]
pub(crate) struct SendBuffers {
    pub packet: BitWriter,
    pub workspace: Workspace,
    pub release: ReleaseBuffers,
    /// Set while the server is being profiled.
    pub tally: Option<Tally>,
}

/// What every connection reads while its packets are built.
#[derive(Clone, Copy)]
pub(crate) struct SendContext<'a> {
    pub world: &'a World,
    pub relevancy: &'a Relevancy,
    pub subscriptions: &'a Subscriptions,
    pub config: &'a ServerConfig,
}

impl Connection {
    /// Answers the handshake, or else returns what this tick may send.
    #[inline(always)]
    pub(super) fn begin_tick(
        &mut self,
        now: Duration,
        (tick, config): (u64, &ServerConfig),
        packet: &mut BitWriter,
        send: &mut dyn FnMut(&[u8]),
    ) -> Option<Allowance> {
        let Some((_, sent_packets)) = &self.established else {
            if let Some(reply) = self.handshake.reply(self.id, tick, config.history_ticks) {
                send(reply.write(self.handshake.nonce(), packet));
            }
            return None;
        };
        if self.liveness.silent_ticks(tick) >= MAX_TICK_GAP / 2
            && (tick.is_multiple_of(RESYNC_TICKS) || sent_packets.needs_probe(tick, now))
        {
            let resync = ControlMessage::Resync { tick };
            let packet = resync.write(self.handshake.nonce(), packet);
            self.budget.iter_mut().for_each(|budget| budget.spend(now, packet.len()));
            send(packet);
        }

        let packet_size = self.packet_size;
        let packet_size =
            self.budget.as_ref().map_or(packet_size, |budget| budget.packet_size(packet_size));
        let bytes =
            self.budget.as_mut().map_or(usize::MAX, |budget| budget.allowance(now, packet_size));
        Some(Allowance { packet_size, packets: config.packets_per_tick, bytes })
    }

    /// Sends this tick's packets.
    pub fn send(
        &mut self,
        now: Duration,
        SendContext { world, relevancy, subscriptions, config }: SendContext<'_>,
        buffers: &mut SendBuffers,
        send: &mut dyn FnMut(&[u8]),
    ) {
        self.resolve_packets(Some(now), &mut buffers.workspace.in_flight);
        let Some(mut allowance) =
            self.begin_tick(now, (world.tick(), config), &mut buffers.packet, send)
        else {
            return;
        };
        self.history.start_tick(world.tick(), config.history_ticks, world.history_ticks());
        if self.history.is_due(world.tick()) && allowance.bytes >= HistoryLength::MAX_BYTES {
            let proposal = self.history.propose(world.tick(), world.history_ticks());
            let packet = ControlMessage::History(proposal)
                .write(self.handshake.nonce(), &mut buffers.packet);
            self.budget.iter_mut().for_each(|budget| budget.spend(now, packet.len()));
            allowance.bytes -= packet.len();
            send(packet);
        }
        let established = self.established.as_mut().expect("it has begun a tick");
        let sent_packets = &established.1;
        let (views, stream, names) = (&mut self.views, &mut self.stream, &mut self.names);
        let channel =
            self.channel.as_deref_mut().filter(|channel| self.joined && !channel.is_idle());
        if views.is_at_rest()
            && stream.is_empty()
            && channel.is_none()
            && !sent_packets.needs_probe(world.tick(), now)
        {
            return;
        }
        let (tick, horizon) = (world.tick(), self.history.horizon);
        let tick_baselines = TickBaselines::new(tick, horizon, sent_packets, self.replay_in_force);
        names.start_tick(tick, config.history_ticks);
        let is_overdue = |&index: &u32| views[index].backlog().overdue & views[index].ready() != 0;
        let mut outbox =
            Outbox::new(established, (tick, now), allowance, &mut buffers.packet, send);
        outbox.is_backlogged = world.has_smoothed_types()
            && views.had_no_room
            && views.backlogged.iter().any(is_overdue);
        outbox.tally = buffers.tally.as_mut();
        let mut packer = Packer {
            world,
            dormant_roots: config.hold_dormant_writes.then_some(relevancy),
            workspace: &mut buffers.workspace,
            subscriptions,
            connection: self.id.index(),
            views,
            stream,
            names,
            outbox,
            tick_baselines,
            large_allowance: allowance.packets * allowance.packet_size * 8,
        };
        packer.withdraw_snapshots();
        let (connection, has_budget) = (self.id.index(), self.budget.is_some());
        let mut pack_state = |packer: &mut Packer<'_>| {
            packer.pack(self.budget.as_mut().map(|budget| Budgeted {
                urgency: relevancy.urgency_for(world, connection),
                stream_lead: &mut budget.stream_lead,
            }));
        };
        match channel {
            None => pack_state(&mut packer),
            Some(channel) => {
                channel.pack_with_state(&mut packer, &mut buffers.release, has_budget, pack_state)
            }
        }
        if let Some(budget) = &mut self.budget {
            budget.spend(now, allowance.bytes - packer.outbox.bytes_left);
        }
    }
}
