//! Decides what goes into one connection's packets in a tick, and in which order.

use super::batch::TickBaselines;
use super::encode::prefetch_update;
use super::ordered::Gathering;
use super::outbox::{Full, Outbox};
use super::owed::{Need, Owed, units};
use super::priority::Ranking;
use super::runs::Runs;
use super::sections::Plans;
use super::stream::Stream;
use crate::server::interest::{Relevancy, Urgency};
use crate::server::tracking::{InFlightObjects, SentNames, Subscriptions, Tracked, Views};
use crate::server::world::World;

/// The buffers that serve one connection after another.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(super) runs: Runs,
    pub(super) owed: Vec<Owed>,
    /// A second such list, in which families are completed.
    pub(super) whole: Vec<Owed>,
    pub in_flight: InFlightObjects,
    pub(super) plans: Plans,
    pub(super) ranking: Ranking,
    pub(super) gathering: Gathering,
}

/// One connection's tick: all that packing reads and changes.
pub(crate) struct Packer<'a> {
    pub world: &'a World,
    /// Set if writes to dormant objects are held back. It says which those are.
    pub dormant_roots: Option<&'a Relevancy>,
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
    pub large_allowance: usize,
}

/// What packing needs of a connection that has a budget.
pub(crate) struct Budgeted<'a> {
    pub urgency: Urgency<'a>,
    /// By how many bytes the stream is ahead of the other updates.
    pub stream_lead: &'a mut isize,
}

impl Packer<'_> {
    /// Sends what the connection is owed, as far as there is room. The rest waits in its backlogs.
    pub fn pack(&mut self, budget: Option<Budgeted<'_>>) {
        self.workspace.in_flight.forget();
        let mut owed = std::mem::take(&mut self.workspace.owed);
        self.list_owed(&mut owed);
        self.prefetch_rows(&owed);
        let outcome = match budget {
            Some(budget) => self.pack_within(&owed, budget),
            None => {
                // The stream gets half of the packets first, so that neither kind of update starves.
                if self.outbox.packets_left > 1 || self.world.tick().is_multiple_of(2) {
                    self.pack_stream(self.outbox.packets_left / 2);
                }
                let outcome = self.pack_in_turn(&owed, None);
                self.pack_stream(0);
                outcome
            }
        };
        self.views.had_no_room = outcome.is_err();
        if outcome.is_err() {
            self.pass_over(&owed);
        }
        self.workspace.owed = owed;
        self.outbox.send_probe_if_due();
    }

    /// Prefetches what encoding will read. Where a connection sees only one object of a block, it is
    /// often the first to ask for it, and would wait for each such object's rows in turn.
    fn prefetch_rows(&self, owed: &[Owed]) {
        let (baselines, owed) = (self.tick_baselines.baselines, &owed[..owed.len().min(64)]);
        let is_single = |owed: &&Owed| owed.objects & (owed.objects - 1) == 0;
        let Some(first) = owed.iter().position(|owed| is_single(&owed)) else { return };
        for stage in 0..3 {
            for owed in owed[first..].iter().filter(is_single) {
                let (block, slot) =
                    (self.world.block(owed.block as usize), owed.objects.trailing_zeros());
                prefetch_update(stage, self.world, block, slot as usize, baselines);
            }
        }
    }

    fn pack_within(&mut self, owed: &[Owed], budget: Budgeted<'_>) -> Result<(), Full> {
        let Budgeted { urgency, stream_lead } = budget;
        // The stream and the other updates take turns by bytes, so that neither starves.
        self.rank_large(&urgency);
        let mut before = self.outbox.bytes_left;
        let mut spent = |left: usize| (std::mem::replace(&mut before, left) - left) as isize;
        while *stream_lead <= 0 && self.send_from_stream() {
            *stream_lead += spent(self.outbox.bytes_left);
        }
        if *stream_lead <= 0 && self.stream.has_next() {
            return Err(Full);
        }

        let outcome = self.pack_in_turn(owed, Some(&urgency));
        self.outbox.flush();
        *stream_lead = (*stream_lead - spent(self.outbox.bytes_left)).max(0);
        outcome?;
        self.rank_large(&urgency);
        self.pack_stream(0);
        *stream_lead = 0;
        Ok(())
    }

    /// Packs round-robin, from where the last tick ran out of room. Under a budget that has no room for
    /// all, it packs by `urgency` instead. Either way it encodes little more than fits.
    fn pack_in_turn(&mut self, owed: &[Owed], urgency: Option<&Urgency<'_>>) -> Result<(), Full> {
        let (block, served) = std::mem::take(&mut self.views.next_turn);
        let start = owed.partition_point(|each| each.root_block < block);
        let end = start + owed[start..].partition_point(|each| each.root_block == block);
        let turns = [
            (start..end, !served),
            (end..owed.len(), u64::MAX),
            (0..start, u64::MAX),
            (start..end, served),
        ];
        let mut room = self.outbox.bits_left();
        for (places, roots) in turns.into_iter().filter(|&(_, roots)| roots != 0) {
            for unit in units(owed, places) {
                let cost = self.plan_unit(owed, unit, roots);
                room = match (room.checked_sub(cost.in_packets + cost.large), urgency) {
                    (Some(left), _) => left,
                    (None, Some(urgency)) => return self.pack_most_urgent(owed, urgency),
                    (None, None) => self.write_plans(owed).map(|()| self.outbox.bits_left())?,
                };
            }
        }
        self.write_plans(owed)
    }

    /// Moves what found no room to the backlogs, and notes since when it waits.
    fn pass_over(&mut self, owed: &[Owed]) {
        // What has been sent is told from the rest by the records of this tick's packets.
        self.outbox.flush();
        let tick = self.world.tick();
        self.workspace.in_flight.forget();
        for owed in owed.iter().filter(|owed| owed.need != Need::Repeat) {
            let sent = self.workspace.in_flight.in_tick(tick, owed.view, self.outbox.sent_packets);
            self.defer_steady(owed.view, owed.objects & !sent);
            self.views[owed.view].pass_over(tick);
        }
    }

    pub(super) fn tracked(&mut self) -> Tracked<'_> {
        Tracked { views: self.views, sent_packets: self.outbox.sent_packets }
    }

    /// Moves objects that have changed in this tick to the backlog.
    #[inline(never)]
    pub(super) fn defer(&mut self, index: u32, objects: u64) {
        let tick = self.world.tick();
        self.tracked().track(index, objects).changed(tick, objects);
    }

    /// The same for those of some due objects that are not in the backlog yet.
    pub(super) fn defer_steady(&mut self, index: u32, objects: u64) {
        let steady = objects & self.views[index].steady;
        if steady != 0 {
            self.defer(index, steady);
        }
    }
}
