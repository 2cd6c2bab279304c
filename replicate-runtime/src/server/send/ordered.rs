//! Packs a family member by member, where the order of its updates matters.
//!
//! That is so while its members are at different stages: one is removed as another is added, a pooled
//! object begins a new life, or one waits for its calls or for the stream. Barriers then make the client
//! apply the parts in order. As with any family, all that the client is not known to hold goes in one
//! packet, here with the text of every name that it needs.

use std::ops::Range;

use foldhash::HashSet;

use super::batch::Batch;
use super::encode::{EncodeKey, Start};
use super::outbox::Full;
use super::packer::Packer;
use crate::base::id::ObjectId;
use crate::base::mask::select;
use crate::protocol::wire::Sections;
use crate::server::tracking::{Backlog, NameState, SentUpdate, Views};
use crate::server::world::World;

/// The most lives of one pooled object that can wait, ended, to be sent to one connection.
pub(crate) const MAX_WAITING_LIVES: usize = 256;

/// A member of which the client lacks something.
#[derive(Clone, Copy)]
struct Member {
    id: ObjectId,
    view: u32,
    /// Which life of a pooled family it belongs to, counting from the oldest.
    life: u32,
    is_pending: bool,
}

/// One object's section.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub view: u32,
    pub batch: Batch,
    /// Whether the client is to apply all before it first.
    pub after_barrier: bool,
}

impl Piece {
    pub fn is_starting_state(&self) -> bool {
        matches!(self.batch.encode_key.start, Start::SpawnState(_))
    }
}

#[derive(Default)]
pub(super) struct Gathering {
    members: Vec<Member>,
    /// The members whose subobjects must wait.
    absent: HashSet<ObjectId>,
    /// The members whose starting state has been planned.
    started: HashSet<ObjectId>,
    pub pieces: Vec<Piece>,
    /// The tick and connection of each family's last turn, and then of its arrived life's.
    visits: Vec<(u64, usize)>,
}

impl Packer<'_> {
    /// Those of some lives in a view whose starting state must go before their present one.
    pub(super) fn late_lives(&self, index: u32, lives: u64) -> u64 {
        let view = &self.views[index];
        let Some(&Backlog { owed_starts, created, spawning, leaving, .. }) =
            view.backlog.as_deref()
        else {
            return 0;
        };
        let unseen = lives & owed_starts & !created & (leaving | !spawning);
        select(unseen, |slot| self.starting_state(view.block, slot).is_some())
    }

    /// The root of an object's life, if the client has that life and keeps it. Earlier lives have then
    /// arrived, and it travels without them.
    fn arrived_life(&self, id: ObjectId) -> Option<ObjectId> {
        let root = self.world.root_of(id);
        let view = &self.views[self.subscriptions.view(root.block(), self.connection)?];
        (view.confirmed() & !view.leaving() & root.bit() != 0).then_some(root)
    }

    /// The encode key of a life's starting state, if it began before this tick.
    fn starting_state(&self, block: usize, slot: usize) -> Option<EncodeKey> {
        let block = self.world.block(block);
        let starting_state = block.details(slot).spawn_state.as_ref()?;
        let tick = self.world.table(block.object_type()).history.row(starting_state.row).tick();
        let audience = starting_state.audience_of(self.connection);
        (tick < self.world.tick()).then_some(EncodeKey { start: Start::SpawnState(tick), audience })
    }

    /// Packs the family of an object that is ready. Of a pooled object's lives it takes as many as one
    /// packet holds, from the first that the client lacks.
    pub(super) fn pack_ordered(&mut self, index: u32, slot: usize) -> Result<(), Full> {
        if self.views[index].ready() >> slot & 1 == 0 {
            return Ok(());
        }
        self.check_room()?;
        if !self.is_first_visit(index, slot) || !self.gather(index, slot) {
            return Ok(());
        }
        let (mut bits, mut taken, mut is_pending) = (0, 0, false);
        while let Some(family) = self.family_from(taken) {
            let first_piece = self.workspace.gathering.pieces.len();
            self.plan(family.clone(), true);
            let more = self.bits_of(first_piece);
            let members = &self.workspace.gathering.members[family.clone()];
            let pending = members.iter().find(|member| member.is_pending).copied();
            if bits + more > self.outbox.capacity() {
                self.workspace.gathering.pieces.truncate(first_piece);
                if let (0, Some(Member { id, view, .. })) = (taken, pending) {
                    self.views.queue_large(view, id.bit(), self.world.tick());
                    self.large_allowance = self.large_allowance.saturating_sub(more);
                }
                break;
            }
            (bits, taken, is_pending) = (bits + more, family.end, is_pending || pending.is_some());
        }
        if is_pending { self.write_pieces(bits) } else { Ok(()) }
    }

    /// A family has one turn in a connection's tick, however many of its members are ready.
    fn is_first_visit(&mut self, index: u32, slot: usize) -> bool {
        let (number, block) = (self.views[index].block, self.world.block(self.views[index].block));
        let Some(family) = block.relatives(slot).family else {
            return true;
        };
        let place =
            2 * family as usize + usize::from(self.arrived_life(block.id(number, slot)).is_some());
        let (visits, visit) =
            (&mut self.workspace.gathering.visits, (self.world.tick(), self.connection));
        visits.resize(visits.len().max(place + 1), (0, 0));
        std::mem::replace(&mut visits[place], visit) != visit
    }

    /// Plans a snapshot of the first family that the client lacks, of an object's family or of the
    /// object alone. `None` says to wait until nothing of it is in flight.
    pub(super) fn plan_snapshot(&mut self, index: u32, slot: usize) -> Option<()> {
        let family =
            self.gather(index, slot).then(|| self.family_from(0)).flatten().unwrap_or(0..0);
        let is_alone = self.world.block(self.views[index].block).in_family >> slot & 1 == 0;
        let is_clear = self.workspace.gathering.members[family.clone()].iter().all(|member| {
            let Some(backlog) = &self.views[member.view].backlog else { return true };
            let sent = backlog.ack_history.in_flight();
            let awaited = if is_alone { backlog.spawning | backlog.leaving & sent } else { sent };
            awaited & member.id.bit() == 0
        });
        is_clear.then(|| self.plan(family, false))
    }

    /// Lists the members of which the client lacks something. Returns false if they must wait
    /// for the stream, or for the fate of a spawn.
    fn gather(&mut self, index: u32, slot: usize) -> bool {
        let (world, block) = (self.world, self.views[index].block);
        let alone = [world.block(block).id(block, slot)];
        let family =
            Some(world.family_of(alone[0])).filter(|family| !family.is_empty()).unwrap_or(&alone);
        let arrived = self.arrived_life(alone[0]);
        let Gathering { members, absent, pieces, .. } = &mut self.workspace.gathering;
        members.clear();
        absent.clear();
        pieces.clear();
        let (mut life, mut is_blocked, mut is_left_out) = (0, false, false);
        for &id in family {
            let parent = world.parent_of(id);
            life += u32::from(parent.is_none());
            if parent.is_none() {
                is_left_out = arrived != self.arrived_life(id);
            }
            if is_left_out {
                continue;
            }
            let Some(index) = self.subscriptions.view(id.block(), self.connection) else {
                continue;
            };
            let among = |set: u64| set & id.bit() != 0;
            if among(self.views[index].steady) && among(self.steady_in_flight(index)) {
                self.tracked().track(index, id.bit());
            }
            let (view, Gathering { members, absent, .. }) =
                (&self.views[index], &mut self.workspace.gathering);
            let is_orphan = parent.is_some_and(|parent| absent.contains(&parent));
            let stays = among(view.wanted & !view.leaving()) && !is_orphan;
            if !stays && among(view.wanted) {
                absent.insert(id);
            }
            if !(stays || among(view.leaving())) || among(view.steady) {
                continue;
            }
            let backlog = view.backlog.as_deref().filter(|_| !among(view.stale));
            if backlog.is_some_and(|backlog| among(backlog.called)) {
                // A removal waits for its calls, and the rest of the family for the removal.
                members.retain(|member| member.life < life);
                break;
            }
            let is_pending = backlog.is_some_and(|backlog| among(backlog.pending));
            is_blocked |= backlog.is_some_and(|backlog| among(backlog.blocked()));
            let at_rest =
                |it: &Backlog| it.ack_history.held_at(world.tick()) & !(it.held | it.leaving);
            if is_pending || !among(backlog.map_or(0, at_rest)) {
                members.push(Member { id, view: index, life, is_pending });
            }
        }
        if self.workspace.gathering.members.len() > MAX_WAITING_LIVES {
            self.drop_oldest_lives();
        }
        !is_blocked
    }

    fn drop_oldest_lives(&mut self) {
        let (world, views) = (self.world, &mut *self.views);
        let members = &mut self.workspace.gathering.members;
        let waits = |member: &Member, views: &Views| {
            let view = &views[member.view];
            world.pool_slot_of(member.id).is_some()
                && view.leaving() & !view.announced & member.id.bit() != 0
        };
        let waiting = members.iter().filter(|member| waits(member, views)).count();
        let (mut excess, mut dropped_family) = (waiting.saturating_sub(MAX_WAITING_LIVES), None);
        members.retain(|member| {
            if excess > 0 && waits(member, views) {
                (excess, dropped_family) = (excess - 1, Some(member.life));
                let object_type = world.type_of(member.id);
                match views.missed_lives.iter_mut().find(|missed| missed.0 == object_type) {
                    Some((_, count)) => *count += 1,
                    None => views.missed_lives.push((object_type, 1)),
                }
            }
            let is_dropped = dropped_family == Some(member.life);
            if is_dropped {
                views[member.view].forget(member.id.bit());
            }
            !is_dropped
        });
    }

    /// The members of the family that starts at `start`.
    fn family_from(&self, start: usize) -> Option<Range<usize>> {
        let members = &self.workspace.gathering.members[start..];
        let family = members.first()?.life;
        Some(start..start + members.iter().take_while(|member| member.life == family).count())
    }

    /// Adds a family's pieces: its starting state if that is late, then the subobjects that have
    /// gone, and then the rest, each after a barrier.
    fn plan(&mut self, family: Range<usize>, allow_delta: bool) {
        for place in family.clone() {
            let Member { id, view, .. } = self.workspace.gathering.members[place];
            // A write that was held back goes too, or the family would be of two ticks.
            self.tracked().track(view, id.bit()).end_hold(id.bit());
        }
        let mut pieces = std::mem::take(&mut self.workspace.gathering.pieces);
        let mut started = std::mem::take(&mut self.workspace.gathering.started);
        let members = &self.workspace.gathering.members[family];
        let batch = |member: &Member| {
            let view = &self.views[member.view];
            let mut batch = self.tick_baselines.tracked(view, member.id.bit(), allow_delta);
            if view.backlog().created & member.id.bit() == 0
                && batch.encode_key.start != Start::Present
            {
                batch.encode_key.start = Start::Nothing;
            }
            batch.encode_key.start = start_if_initial_only(self.world, member.id, batch.encode_key);
            if allow_delta { batch.or_from_level(self.world, view.block) } else { batch }
        };
        let mut add = |is_stage_new: &mut bool, view, batch| {
            let after_barrier = std::mem::take(is_stage_new) && !pieces.is_empty();
            pieces.push(Piece { view, batch, after_barrier });
        };

        let mut is_stage_new = true;
        for &Member { id, view, .. } in members {
            let backlog = self.views[view].backlog();
            if backlog.owed_starts & !backlog.created & id.bit() != 0
                && let Some(encode_key) = self.starting_state(id.block(), id.slot())
                && self.world.parent_of(id).is_none_or(|parent| started.contains(&parent))
            {
                started.insert(id);
                add(&mut is_stage_new, view, Batch { objects: id.bit(), encode_key, ending: None });
            }
        }
        // A copy that ends takes its subobjects with it, so they cannot come after the barrier.
        let has_gone = |member: &Member| {
            self.world.lineage(member.id).any(|id| {
                let view = self.subscriptions.view(id.block(), self.connection);
                let backlog = view.and_then(|view| self.views[view].backlog.as_deref());
                backlog.is_some_and(|backlog| backlog.leaving & backlog.created & id.bit() != 0)
            })
        };
        let has_newcomer = members.iter().any(|member| {
            let backlog = self.views[member.view].backlog();
            (backlog.leaving | backlog.created) & member.id.bit() == 0
        });
        for goes_first in [true, false] {
            is_stage_new = true;
            for member in
                members.iter().filter(|member| (has_newcomer && has_gone(member)) == goes_first)
            {
                add(&mut is_stage_new, member.view, batch(member));
            }
        }
        started.clear();
        (self.workspace.gathering.pieces, self.workspace.gathering.started) = (pieces, started);
    }

    /// No less than the bits of the pieces from `first` on.
    fn bits_of(&mut self, first: usize) -> usize {
        let (world, runs, mut bits) = (self.world, &mut self.workspace.runs, 0);
        for &Piece { view, batch, .. } in &self.workspace.gathering.pieces[first..] {
            let run = runs.find(world, self.views[view].block, batch);
            bits += runs.get(run).bits(batch.objects) + Sections::MAX_SINGLE_BITS;
            for (_, name) in runs.get(run).names(batch.objects) {
                if self.names.state(name) != NameState::Known {
                    bits += Sections::name_bits(world.names().text_to_send(name));
                }
            }
        }
        bits
    }

    fn write_pieces(&mut self, bits: usize) -> Result<(), Full> {
        let (world, runs) = (self.world, &mut self.workspace.runs);
        // It is asked first, since a family must not stop halfway.
        self.names.has_room().then_some(()).ok_or(Full)?;
        self.outbox.room(bits)?;
        for piece in &self.workspace.gathering.pieces {
            let (Piece { view: index, batch, .. }, view) = (*piece, &mut self.views[piece.view]);
            let (block, objects) = (world.block(view.block), batch.objects);
            let run = runs.find(world, view.block, batch);
            for (_, name) in runs.get(run).names(objects) {
                if self.names.state(name) != NameState::Known {
                    self.outbox.send_name(name, self.names, world.names())?;
                }
            }
            if piece.after_barrier {
                Sections::write_barrier(self.outbox.packet);
            }
            self.outbox.write_section(runs, run, objects);
            // A starting state is acknowledged with the spawn that follows it.
            if !piece.is_starting_state() {
                let is_subobject = block.subobjects & objects != 0;
                let sent = SentUpdate { is_subobject, ..batch.sent(index, 0) };
                self.outbox.sent_packets.add_update(world.tick(), sent);
                view.sent(world.tick(), &sent, true);
            }
        }
        Ok(())
    }
}

/// An initial-only subobject gets patches without values, so the first after them carries everything.
fn start_if_initial_only(
    world: &World,
    id: ObjectId,
    EncodeKey { start, audience }: EncodeKey,
) -> Start {
    let details = world.block(id.block()).details(id.slot());
    match start {
        Start::Baselines { .. } | Start::Since(_)
            if details.access.initial_only.applies_to(audience) =>
        {
            Start::Since(world.tick())
        }
        Start::Since(tick) if tick < details.initial_only_ended_at => Start::Since(0),
        start => start,
    }
}
