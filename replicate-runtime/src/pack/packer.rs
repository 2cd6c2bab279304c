//! Fills one connection's packets with what it is owed.

use super::encode::{Recipe, Start};
use super::outbox::{Full, Outbox};
use super::runs::Runs;
use crate::DespawnReason;
use crate::choose::{View, Views};
use crate::deliver::{NameState, SentNames, Shipment, Snapshot, Stream};
use crate::diff::{Audience, World};
use crate::mask::ones;
use crate::wire::{BitWriter, Chunks, Coding, Heading, Sections, Slots};

/// Objects of one view whose updates share a start.
#[derive(Clone, Copy)]
struct Cohort {
    objects: u64,
    start: Start,
    removal: Option<DespawnReason>,
}

impl Cohort {
    fn heading(self, object_type: usize) -> Heading {
        let coding = match self.start {
            Start::Bases { base, older } => Coding::Delta { base, older },
            Start::Since(_) => Coding::Patch { object_type },
            Start::Nothing => Coding::Spawn { object_type },
            Start::Present => Coding::Notice { object_type },
        };
        Heading { coding, removal: self.removal }
    }

    fn shipment(self, view: u32, objects: u64, dependent: u64) -> Shipment {
        let (spawn, removal) = (self.start == Start::Nothing, self.removal.is_some());
        Shipment { view, objects, dependent: dependent & objects, spawn, removal }
    }
}

pub(crate) struct Packer<'a> {
    pub world: &'a World,
    pub runs: &'a mut Runs,
    pub views: &'a mut Views,
    pub stream: &'a mut Stream,
    pub names: &'a mut SentNames,
    pub outbox: Outbox<'a>,
    pub replay: bool,
    /// The oldest tick that can be a base.
    pub horizon: u64,
    /// The bits that may yet be encoded in this tick only to prove too long for a packet.
    pub bulk_allowance: usize,
}

impl Packer<'_> {
    pub fn pack(mut self) {
        // The stream gets half of the packets first, so that neither kind of update starves.
        let reserved = self.outbox.packets_left / 2;
        let stream_first = self.outbox.packets_left > 1 || self.world.tick.is_multiple_of(2);
        if stream_first {
            self.pack_stream(reserved);
        }
        self.pack_views();
        self.outbox.flush();
        self.pack_stream(0);
        self.outbox.send_probe_if_due();
    }

    fn pack_views(&mut self) {
        let mut had_whole_tick = true;
        while let Some(index) = self.views.next() {
            let (ready, overdue) = (self.views[index].ready(), self.views[index].overdue);
            let turn = if ready & overdue != 0 { ready & overdue } else { ready };
            let outcome = self.pack_view(index, turn);
            self.views[index].overdue = turn & self.views[index].ready();
            if outcome.is_ok() || had_whole_tick {
                self.views.end_turn();
            }
            if outcome.is_err() {
                return;
            }
            had_whole_tick = false;
        }
    }

    #[inline]
    fn pack_view(&mut self, index: u32, objects: u64) -> Result<(), Full> {
        let (tick, view) = (self.world.tick, &mut self.views[index]);
        let bases = view.ledger.bases(tick, self.outbox.flight.acked_tick, self.horizon);
        let held = objects & view.created & !view.leaving & bases.held_at_base;
        for (objects, older) in
            [(held & bases.held_at_older, bases.older), (held & !bases.held_at_older, bases.base)]
        {
            if objects != 0 {
                let start = Start::Bases { base: bases.base, older };
                self.pack_cohort(index, Cohort { objects, start, removal: None })?;
            }
        }
        let mut rest = objects & !held;
        while rest != 0 {
            let cohort = self.next_cohort(&self.views[index], rest, true);
            self.pack_cohort(index, cohort)?;
            rest &= !cohort.objects;
        }
        Ok(())
    }

    /// Some of `objects`, which do not have the view's usual bases.
    fn next_cohort(&self, view: &View, objects: u64, allow_delta: bool) -> Cohort {
        let tick = self.world.tick;
        let removal = (objects & view.leaving != 0).then_some(DespawnReason::Destroyed);
        let objects = if removal.is_some() { objects & view.leaving } else { objects };
        let cohort = |objects, start| Cohort { objects, start, removal };
        let present = objects & view.leaving & view.ledger.held_at(tick);
        if present != 0 {
            cohort(present, Start::Present)
        } else if objects & view.created != 0 {
            // A removal names no base: its resend may come after the client has dropped them.
            let (base, objects, on_record) = view.ledger.newest_held(tick, objects & view.created);
            match allow_delta && on_record && base >= self.horizon && removal.is_none() {
                true => cohort(objects, Start::Bases { base, older: base }),
                false => cohort(objects, Start::Since(base.max(view.earliest_sight(objects)))),
            }
        } else if objects & view.spawning != 0 {
            // A new object keeps moving while its spawn is in flight.
            cohort(
                objects & view.spawning,
                Start::Since(view.earliest_sight(objects & view.spawning)),
            )
        } else {
            cohort(objects, Start::Nothing)
        }
    }

    #[inline]
    fn pack_cohort(&mut self, index: u32, cohort: Cohort) -> Result<(), Full> {
        let owned = self.views[index].owned;
        for (objects, owner) in [(cohort.objects & !owned, false), (cohort.objects & owned, true)] {
            if objects != 0 {
                self.pack_run(
                    index,
                    Cohort { objects, ..cohort },
                    Audience { owner, replay: self.replay },
                )?;
            }
        }
        Ok(())
    }

    fn pack_run(&mut self, index: u32, cohort: Cohort, audience: Audience) -> Result<(), Full> {
        let (world, view, outbox) = (self.world, &mut self.views[index], &mut self.outbox);
        if outbox.packets_left == 0 && outbox.open.is_none() || self.bulk_allowance == 0 {
            return Err(Full);
        }
        let recipe = Recipe { start: cohort.start, audience };
        let run = self.runs.get(world, view.block, recipe, cohort.objects);
        let (bulky, bulk) = run.longer_than(outbox.capacity(), cohort.objects);
        let mut rest = cohort.objects & !bulky;
        let mut dependent = if cohort.start == Start::Nothing { 0 } else { !view.created };
        if bulky != 0 {
            view.bulky |= bulky;
            let streamable = ones(bulky & !view.spawning).map(|slot| (index, 1 << slot));
            self.views.bulky.extend(streamable);
            self.bulk_allowance = self.bulk_allowance.saturating_sub(bulk);
        }

        for &(object, name) in run.names.iter().filter(|(object, _)| object & rest != 0) {
            if self.names.state(name) == NameState::Unsent {
                outbox.send_name(name, world.names().text(name).map_or("", |text| text))?;
                self.names.set(name, NameState::InFlight);
            }
            if self.names.state(name) != NameState::Known {
                dependent |= object;
            }
        }

        let view = &mut self.views[index];
        let heading = cohort.heading(world.blocks[view.block].object_type);
        while rest != 0 {
            let objects = run.fitting(rest, outbox.room()?);
            if objects == 0 || outbox.is_full() {
                outbox.flush();
                continue;
            }
            let shipment = cohort.shipment(index, objects, dependent);
            run.copy(
                objects,
                outbox.start_section(heading, view.block, &run.slots(objects), shipment),
            );
            view.sent(world.tick, &shipment, true);
            rest &= !objects;
        }
        Ok(())
    }

    /// Sends from the stream until only `reserved` packets are left.
    #[inline]
    fn pack_stream(&mut self, reserved: usize) {
        while self.outbox.packets_left > reserved
            && !(self.stream.is_empty() && self.views.bulky.is_empty())
        {
            while self.stream.wants_more(Chunks::per_packet(self.outbox.packet_size))
                && let Some((index, object)) = self.views.bulky.pop_front()
            {
                self.take_snapshot(index, object);
            }
            if !self.outbox.send_chunks(self.stream) {
                return;
            }
        }
    }

    /// A snapshot names no base, since the client may have dropped it by the time it is whole.
    fn take_snapshot(&mut self, index: u32, object: u64) {
        let (world, view) = (self.world, &self.views[index]);
        if view.bulky & !view.spawning & object == 0 {
            return;
        }
        let cohort = self.next_cohort(view, object, false);
        let audience = Audience { owner: view.owned & object != 0, replay: self.replay };
        let (mut update, mut names) = (BitWriter::default(), Vec::new());
        let recipe = Recipe { start: cohort.start, audience };
        recipe.encode(world, view.block, object.trailing_zeros() as usize, &mut update, &mut names);

        let mut message = BitWriter::default();
        message.bits(world.tick, 64);
        names.retain(|&name| {
            let needed = matches!(self.names.state(name), NameState::Unsent | NameState::InFlight);
            if needed {
                Sections::write_name(
                    name,
                    world.names().text(name).map_or("", |text| text),
                    &mut message,
                );
                self.names.set(name, NameState::Streamed);
            }
            needed
        });
        let heading = cohort.heading(world.blocks[view.block].object_type);
        Sections::new(world.tick).write(heading, view.block, &Slots::new(object), &mut message);
        message.append(&update, 0, update.len());
        Sections::write_end(&mut message);

        let shipment = cohort.shipment(index, object, 0);
        self.views[index].sent(world.tick, &shipment, false);
        self.stream.push(Snapshot { shipment, tick: world.tick, names }, message.finish());
    }
}
