//! Fills one connection's packets with what it is owed.

use super::batch::{Batch, TickBaselines};
use super::encode::{EncodeKey, Start};
use super::family::Gathering;
use super::outbox::{Full, Outbox};
use super::packet_cache::{Editions, Fresh};
use super::priority::Rationing;
use super::runs::{Run, Runs};
use super::stream::Stream;
use crate::base::mask::ones;
use crate::server::tracking::{NameState, SentNames, SentUpdate, Subscriptions, Tracked, Views};
use crate::server::world::{Audience, World};

/// The buffers that serve one connection after another.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(super) runs: Runs,
    /// The connection's steady objects that have changed.
    pub(super) fresh: Vec<Fresh>,

    pub(super) editions: Editions,
    pub(super) rationing: Rationing,
    pub(super) gathering: Gathering,
}

impl Workspace {
    /// Encodes the changes of `sets` of objects for the connections that have this pair of baselines.
    pub fn prepare(&mut self, world: &World, tick_baselines: TickBaselines, sets: &[(usize, u64)]) {
        let encode_key =
            EncodeKey { start: tick_baselines.steady_start(0), audience: Audience::default() };
        self.runs.prepare(world, encode_key, sets);
    }
}

pub(crate) struct Packer<'a> {
    pub world: &'a World,
    pub workspace: &'a mut Workspace,
    pub subscriptions: &'a Subscriptions,
    /// The connection's index.
    pub connection: usize,
    pub views: &'a mut Views,
    pub stream: &'a mut Stream,
    pub names: &'a mut SentNames,
    pub outbox: Outbox<'a>,
    pub tick_baselines: TickBaselines,
    /// The bits that may yet be encoded in this tick only to prove too long for a packet.
    pub bulk_allowance: usize,
}

impl Packer<'_> {
    /// Packs for a connection that has no budget.
    pub fn pack(&mut self) {
        self.take_news();
        // The stream gets half of the packets first, so that neither kind of update starves.
        let reserved = self.outbox.packets_left / 2;
        let stream_first = self.outbox.packets_left > 1 || self.world.tick().is_multiple_of(2);
        if stream_first {
            self.pack_stream(reserved);
        }
        self.pack_in_turn();
        self.pack_stream(0);
        self.outbox.send_probe_if_due();
    }

    /// Whether the connection is a replay.
    pub fn is_replay(&self) -> bool {
        self.tick_baselines.replay
    }

    pub(super) fn tracked(&mut self) -> Tracked<'_> {
        Tracked { views: self.views, flight: self.outbox.flight }
    }

    /// Has changed objects sent from the backlog.
    #[inline(never)]
    pub(super) fn defer(&mut self, index: u32, objects: u64) {
        let tick = self.world.tick();
        self.tracked().track(index, objects).changed(tick, objects);
    }

    /// Packs all that fits. What does not goes first in the next tick.
    pub(super) fn pack_in_turn(&mut self) {
        let mut outcome = self.pack_backlogs();
        let stands_alone =
            outcome.is_ok() && self.outbox.open.is_none() && !self.workspace.fresh.is_empty();
        if stands_alone && self.reprint() {
            return;
        }
        let (mut all_steady, mut place) = (true, 0);
        while let Some(&fresh) = self.workspace.fresh.get(place) {
            let left = if outcome.is_ok() { self.pack_steady(fresh) } else { fresh.objects };
            place += 1;
            if left != 0 {
                all_steady = false;
                self.defer(fresh.view, left);
                outcome = outcome.and_then(|()| self.pack_tracked(fresh.view, left));
            } else if self
                .workspace
                .fresh
                .get(place)
                .is_some_and(|next| next.objects.is_power_of_two())
            {
                place = self.pack_singles(place);
            }
        }
        self.outbox.flush();
        self.finish_edition(all_steady);
    }

    fn pack_backlogs(&mut self) -> Result<(), Full> {
        let mut has_whole_tick = true;
        for turn in 0..self.views.queue.len() {
            let index = self.views.queue[turn];
            let (ready, overdue) = (self.views[index].ready(), self.views[index].backlog().overdue);
            for objects in [ready & overdue, ready & !overdue] {
                if self.pack_tracked(index, objects).is_err() {
                    let view = &mut self.views[index];
                    view.backlog_mut().overdue = objects & view.ready();
                    self.views.queue.rotate_left(turn + usize::from(has_whole_tick));
                    return Err(Full);
                }
            }
            has_whole_tick &= ready == 0;
        }
        Ok(())
    }

    /// Packs steady objects that have changed. Returns those that need more than that, or for
    /// which there is no room.
    #[inline(always)]
    fn pack_steady(&mut self, fresh: Fresh) -> u64 {
        let (start, mut left) = (self.tick_baselines.steady_start(fresh.since), fresh.objects);
        while left != 0 {
            let batch = self.tick_baselines.one_audience(fresh.owned, left, start, None);
            let run = self.workspace.runs.get(
                self.world,
                fresh.block as usize,
                batch.encode_key,
                batch.objects,
            );
            let (sent_update, sent) =
                (SentUpdate::steady(fresh.view, batch.objects), |part: &SentUpdate| {
                    left &= !part.objects
                });
            if !run.are_plain(self.outbox.capacity(), batch.objects)
                || ship(&mut self.outbox, run, batch, sent_update, sent).is_err()
            {
                break;
            }
        }
        left
    }

    /// Packs objects that are ready in a backlog.
    pub(super) fn pack_tracked(&mut self, index: u32, mut objects: u64) -> Result<(), Full> {
        if objects == 0 {
            return Ok(());
        }
        let with_others = objects & self.travelling_with_others(index);
        for slot in ones(with_others) {
            if self.views[index].ready() >> slot & 1 == 1 {
                self.pack_family(index, slot)?;
            }
        }
        objects &= !with_others;
        while objects != 0 {
            let batch = self.tick_baselines.tracked(&self.views[index], objects, true);
            self.pack_batch(index, batch)?;
            objects &= !batch.objects;
        }
        Ok(())
    }

    fn pack_batch(&mut self, index: u32, batch: Batch) -> Result<(), Full> {
        let (world, view, outbox) = (self.world, &mut self.views[index], &mut self.outbox);
        if outbox.packets_left == 0 && outbox.open.is_none() || self.bulk_allowance == 0 {
            return Err(Full);
        }
        let run = self.workspace.runs.get(world, view.block, batch.encode_key, batch.objects);
        let (bulky, bulk) = run.longer_than(outbox.capacity(), batch.objects);
        let (backlog, rest) = (view.backlog(), batch.objects & !bulky);
        let stands_alone = matches!(batch.encode_key.start, Start::Nothing | Start::Present);
        let mut dependent = if stands_alone { 0 } else { !backlog.created };
        if bulky != 0 {
            self.views.queue_bulky(index, bulky, world.tick());
            self.bulk_allowance = self.bulk_allowance.saturating_sub(bulk);
        }

        for &(object, name) in run.names().iter().filter(|(object, _)| object & rest != 0) {
            if self.names.state(name) == NameState::Unsent {
                self.names.has_room().then_some(()).ok_or(Full)?;
                outbox.send_name(name, self.names, world.names())?;
            }
            if self.names.state(name) != NameState::Known {
                dependent |= object;
            }
        }

        let (view, sent_update) =
            (&mut self.views[index], batch.tracked_sent_update(index, rest, dependent));
        ship(outbox, run, batch, sent_update, |part| view.sent(world.tick(), part, true))
    }
}

/// Copies the updates of `whole` into as many packets as they need, and shows `sent` each part.
#[inline(always)]
fn ship(
    outbox: &mut Outbox<'_>,
    run: Run<'_>,
    batch: Batch,
    whole: SentUpdate,
    mut sent: impl FnMut(&SentUpdate),
) -> Result<(), Full> {
    let heading = batch.heading(run.object_type());
    match run.stretch(whole.objects).filter(|bits| outbox.has_room(bits.len())) {
        Some(bits) => {
            run.copy_stretch(
                bits,
                outbox.start_section(heading, run.block, &run.slots(whole.objects), whole),
            );
            outbox.note(run.block, Batch { objects: whole.objects, ..batch });
            sent(&whole);
            Ok(())
        }
        None => ship_in_parts(outbox, run, batch, whole, &mut sent),
    }
}

#[inline(never)]
fn ship_in_parts(
    outbox: &mut Outbox<'_>,
    run: Run<'_>,
    batch: Batch,
    whole: SentUpdate,
    sent: &mut dyn FnMut(&SentUpdate),
) -> Result<(), Full> {
    let (heading, mut rest) = (batch.heading(run.object_type()), whole.objects);
    while rest != 0 {
        let objects = run.fitting(rest, outbox.room(run.bits_of_first(rest))?);
        let part = SentUpdate { objects, dependent: whole.dependent & objects, ..whole };
        run.copy(objects, outbox.start_section(heading, run.block, &run.slots(objects), part));
        outbox.note(run.block, Batch { objects, ..batch });
        sent(&part);
        rest &= !objects;
    }
    Ok(())
}
