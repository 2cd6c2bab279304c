//! Chooses what goes when a connection's budget has no room for everything.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::outbox::Full;
use super::owed::{Need, Owed, units};
use super::packer::Packer;
use crate::base::mask::ones;
use crate::server::interest::Urgency;

/// Removals go first. There is at most one for each spawn that was sent, so they starve nothing.
const ENDING_SCORE: u64 = u64::MAX;

/// Families of one unit that are equally urgent. The highest bid goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bid {
    /// The bits of a positive float, which are in the same order as the floats.
    score: u64,
    /// Where the unit starts in the list of what is owed.
    unit: Reverse<u32>,
    roots: Reverse<u64>,
}

/// The buffers of a ranking.
#[derive(Default)]
pub(super) struct Ranking {
    bids: Vec<Bid>,
    /// By a unit's start, the families that have been paid for.
    chosen: Vec<u64>,
    /// The units that have any, in the order of their best bids.
    order: Vec<u32>,
}

impl Packer<'_> {
    /// Packs families in order of urgency. It stops at the first that does not fit, so that credit is
    /// saved for a large one.
    pub(super) fn pack_most_urgent(
        &mut self,
        owed: &[Owed],
        urgency: &Urgency<'_>,
    ) -> Result<(), Full> {
        let Ranking { mut bids, mut chosen, mut order } =
            std::mem::take(&mut self.workspace.ranking);
        bids.clear();
        for places in units(owed, 0..owed.len()) {
            let unit = Reverse(places.start as u32);
            self.bid(&owed[places], urgency, |score, roots| {
                bids.push(Bid { score, unit, roots: Reverse(roots) });
            });
        }
        chosen.clear();
        chosen.resize(owed.len(), 0);
        let unit = |start: u32| units(owed, start as usize..owed.len()).next().unwrap_or_default();

        let (mut heap, mut outcome) = (BinaryHeap::from(bids), Ok(()));
        // Costs are estimates, and a family that waits for something spends nothing. So there can be
        // room left once the chosen are packed.
        while outcome.is_ok() && !heap.is_empty() {
            let (mut left, mut is_full) = (self.outbox.bits_left(), false);
            while !is_full && let Some(bid) = heap.pop() {
                let (Reverse(start), Reverse(roots)) = (bid.unit, bid.roots);
                let (mut taken, cost) =
                    (roots, self.plan_unit(owed, unit(start), roots).in_packets);
                if cost > left {
                    // The estimate must not keep out one that fills a packet exactly.
                    let count =
                        (roots.count_ones() as usize * left / cost).max(order.is_empty().into());
                    taken = ones(roots).take(count).map(|slot| 1 << slot).sum();
                    heap.extend(
                        (taken != roots).then_some(Bid { roots: Reverse(roots & !taken), ..bid }),
                    );
                    is_full = true;
                }
                left = left.saturating_sub(cost);
                order.extend((taken != 0 && chosen[start as usize] == 0).then_some(start));
                chosen[start as usize] |= taken;
            }
            // The chosen families of a unit are planned anew, so that they share their sections.
            self.workspace.plans.clear();
            for start in order.drain(..) {
                self.plan_unit(owed, unit(start), std::mem::take(&mut chosen[start as usize]));
            }
            let before = self.outbox.unspent();
            outcome = self.write_plans(owed);
            if is_full && !heap.is_empty() && self.outbox.unspent() < before {
                outcome = Err(Full);
            }
        }
        self.workspace.ranking = Ranking { bids: heap.into_vec(), chosen, order };
        outcome
    }

    /// Shows `add` each family of a unit once, with its score. Those that score the same may come together.
    fn bid(&self, unit: &[Owed], urgency: &Urgency<'_>, mut add: impl FnMut(u64, u64)) {
        let (world, root_block) = (self.world, unit[0].root_block as usize);
        let mut left = unit.iter().fold(0, |roots, owed| roots | owed.roots);
        let due = || unit.iter().filter(|owed| owed.need != Need::Repeat);
        let ending = due().fold(0, |roots, owed| {
            roots | owed.roots_of(owed.objects & self.views[owed.view].leaving(), world)
        });
        if ending != 0 {
            add(ENDING_SCORE, ending);
            left &= !ending;
        }
        while left != 0 {
            // A family has waited for as long as any member has.
            let (mut since, mut roots) = (world.tick(), left);
            for owed in due() {
                let objects = owed.under(left, owed.objects, world);
                let (tick, objects) = self.views[owed.view].longest_waiting(objects, world.tick());
                if tick < since {
                    (since, roots) = (tick, 0);
                }
                if tick == since {
                    roots |= owed.roots_of(objects, world);
                }
            }
            urgency.rank(root_block, roots, since, |score, roots| add(score.to_bits(), roots));
            left &= !roots;
        }
    }

    /// Puts the updates that wait for the stream in order of urgency.
    pub(super) fn rank_large(&mut self, urgency: &Urgency<'_>) {
        if self.views.large.len() < 2 {
            return;
        }
        let mut waiting = std::mem::take(&mut self.views.large);
        waiting.retain(|&large| self.views.is_waiting(large));
        waiting.make_contiguous().sort_by_cached_key(|large| {
            let view = &self.views[large.view];
            let id = self.world.block(view.block).id(view.block, large.slot);
            let is_ending = view.leaving() & id.bit() != 0;
            let score = || urgency.score(self.world.root_of(id), large.since).to_bits();
            Reverse(if is_ending { ENDING_SCORE } else { score() })
        });
        self.views.large = waiting;
    }
}
