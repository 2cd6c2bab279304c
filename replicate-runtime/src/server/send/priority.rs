//! Chooses what goes when a connection's budget has no room for everything.

use std::collections::BinaryHeap;

use super::encode::EncodeKey;
use super::outbox::Full;
use super::packer::Packer;
use super::runs::Run;
use crate::base::mask::ones;
use crate::protocol::wire::Sections;
use crate::server::tracking::{NameState, SentNames, View};
use crate::server::world::World;

/// About what naming an object in a section takes, and what starting a section does.
const SLOT_BITS: usize = 6;
const SECTION_BITS: usize = 24;

/// An object that has something to send, as one number that compares without a branch: its score,
/// and then its view and slot, lowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim(u128);

impl Claim {
    /// Positive floats order as their bits do.
    fn new(score: u64, view: u32, slot: usize) -> Self {
        Self(u128::from(score) << 64 | u128::from(!(u64::from(view) << 32 | slot as u64)))
    }

    fn view_and_object(self) -> (u32, u64) {
        let place = !(self.0 as u64);
        ((place >> 32) as u32, 1 << place as u32)
    }
}

/// A section that has been paid for.
#[derive(Clone, Copy)]
struct Choice {
    view: u32,
    encode_key: EncodeKey,
    objects: u64,
    /// The view's objects that are known to share the encode key.
    alike: u64,
}

#[derive(Default)]
pub(super) struct Rationing {
    claims: Vec<Claim>,
    /// In the order of their best claims.
    chosen: Vec<Choice>,
}

/// The bits of the names that must go before the updates of `objects`.
fn name_bits(world: &World, sent: &SentNames, run: Run<'_>, objects: u64) -> usize {
    let names = run.names().iter().filter(|(object, _)| object & objects != 0);
    let unsent = names.filter(|&&(_, name)| sent.state(name) == NameState::Unsent);
    unsent.map(|&(_, name)| Sections::name_bits(world.names().text_to_send(name))).sum()
}

impl Packer<'_> {
    /// Packs for a connection that has a budget. `urgency` scores the object in a block and slot
    /// that has waited since a tick. `stream_lead` is the budget's.
    pub fn pack_rationed(
        &mut self,
        stream_lead: &mut isize,
        urgency: impl Fn(usize, usize, u64) -> f64,
    ) {
        self.take_news();
        // A copy ends once for each spawn that was sent, so endings cannot starve the rest.
        let score = |view: &View, slot: usize, since| match view.leaving() >> slot & 1 {
            0 => urgency(view.block, slot, since).to_bits(),
            _ => u64::MAX,
        };
        self.rank_bulky(score);
        // The stream and the other updates take turns by bytes, so that neither starves.
        let mut before = self.outbox.bytes_left;
        let mut spent = |left: usize| (std::mem::replace(&mut before, left) - left) as isize;
        while *stream_lead <= 0 && self.send_from_stream() {
            *stream_lead += spent(self.outbox.bytes_left);
        }
        let stream_waits = *stream_lead <= 0 && self.stream.has_next();
        if !stream_waits && self.all_fits() {
            self.pack_in_turn();
            self.rank_bulky(score);
            self.pack_stream(0);
            *stream_lead = 0;
        } else {
            for place in 0..self.workspace.fresh.len() {
                let fresh = self.workspace.fresh[place];
                self.defer(fresh.view, fresh.objects);
            }
            if !stream_waits {
                let outcome = self.pack_most_urgent(score);
                self.outbox.flush();
                *stream_lead = (*stream_lead - spent(self.outbox.bytes_left)).max(0);
                if outcome.is_ok() {
                    // What is still ready waits for its family, perhaps behind the stream.
                    self.rank_bulky(score);
                    self.pack_stream(0);
                    *stream_lead = 0;
                }
            }
            for turn in 0..self.views.queue.len() {
                let index = self.views.queue[turn];
                let view = &mut self.views[index];
                let ready = view.ready();
                view.backlog_mut().pass_over(self.world.tick(), ready);
            }
        }
        self.outbox.send_probe_if_due();
    }

    /// It encodes little more than would fit.
    fn all_fits(&mut self) -> bool {
        let mut left = self.outbox.bits_left();
        let backlogs = self.views.queue.iter().map(|&index| (index, self.views[index].ready()));
        let fresh = self.workspace.fresh.iter().map(|fresh| (fresh.view, fresh.objects));
        for (index, mut objects) in backlogs.chain(fresh) {
            let view = &self.views[index];
            while objects != 0 {
                let batch = self.tick_baselines.batch(view, objects);
                let run = self.workspace.runs.get(
                    self.world,
                    view.block,
                    batch.encode_key,
                    batch.objects,
                );
                let naming = (batch.objects.count_ones() as usize * SLOT_BITS).min(64);
                let texts = name_bits(self.world, self.names, run, batch.objects);
                match left.checked_sub(run.bits_of(batch.objects) + texts + naming + SECTION_BITS) {
                    Some(rest) => left = rest,
                    None => return false,
                }
                objects &= !batch.objects;
            }
        }
        true
    }

    /// It stops at the first claim that does not fit, so that credit is saved for a large one.
    fn pack_most_urgent(&mut self, score: impl Fn(&View, usize, u64) -> u64) -> Result<(), Full> {
        let Rationing { mut claims, mut chosen } = std::mem::take(&mut self.workspace.rationing);
        for &index in &self.views.queue {
            let view = &self.views[index];
            let backlog = view.backlog();
            for slot in ones(view.ready()) {
                let since = backlog.waiting_since(slot, self.world.tick());
                claims.push(Claim::new(score(view, slot, since), index, slot));
            }
        }
        let (mut claims, mut left) = (BinaryHeap::from(claims), self.outbox.bits_left());
        let mut outcome = Ok(());
        while let Some(claim) = claims.pop().filter(|_| outcome.is_ok()) {
            let (index, object) = claim.view_and_object();
            let view = &self.views[index];
            if self.world.block(view.block).in_family() & object != 0 {
                // Only packing a family tells what it costs, or that it must wait.
                let ready = view.ready() & object;
                outcome =
                    self.pack_chosen(&mut chosen).and_then(|()| self.pack_tracked(index, ready));
                left = self.outbox.bits_left();
                continue;
            }
            let known =
                chosen.iter().rposition(|each| each.alike & object != 0 && each.view == index);
            let (encode_key, alike) = match known {
                Some(place) => (chosen[place].encode_key, 0),
                None => self.tick_baselines.encode_key_of(view, object),
            };
            let section = known.or_else(|| {
                chosen.iter().rposition(|each| each.view == index && each.encode_key == encode_key)
            });
            let run = self.workspace.runs.get(self.world, view.block, encode_key, object);
            let naming = SLOT_BITS + section.map_or(SECTION_BITS, |_| 0);
            let is_bulky = run.longer_than(self.outbox.capacity(), object).0 != 0;
            let bits = match is_bulky {
                true => SECTION_BITS,
                false => {
                    run.bits_of_first(object)
                        + name_bits(self.world, self.names, run, object)
                        + naming
                }
            };
            match left.checked_sub(bits) {
                Some(rest) => left = rest,
                // The estimate must not keep out one that fills a packet exactly.
                None if chosen.is_empty() => left = 0,
                None => {
                    outcome = Err(Full);
                    break;
                }
            }
            match section {
                Some(place) => chosen[place].objects |= object,
                None => chosen.push(Choice { view: index, encode_key, objects: object, alike }),
            }
        }
        let outcome = self.pack_chosen(&mut chosen).and(outcome);
        claims.clear();
        self.workspace.rationing = Rationing { claims: claims.into_vec(), chosen };
        outcome
    }

    fn pack_chosen(&mut self, chosen: &mut Vec<Choice>) -> Result<(), Full> {
        chosen.drain(..).try_for_each(|choice| self.pack_tracked(choice.view, choice.objects))
    }
}
