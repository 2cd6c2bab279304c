//! Chooses what goes when a connection's budget has no room for everything.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::outbox::Full;
use super::owed::{Need, Owed, roots_of, units};
use super::packer::Packer;
use super::sections::Section;
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::protocol::wire::Sections;
use crate::server::interest::Urgency;
use crate::server::tracking::NameState;

/// About what naming an object in a section takes, and what starting a section does.
const SLOT_BITS: usize = 6;
const SECTION_BITS: usize = 24;
/// Removals go first. There is at most one for each spawn that was sent, so they starve nothing.
const ENDING_SCORE: u64 = u64::MAX;

/// Families of one unit that are equally urgent. The best claim is the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    /// The bits of a positive float, which are in the same order as the floats.
    score: u64,
    unit: Reverse<u32>,
    roots: Reverse<u64>,
}

/// The buffers of a ranking.
#[derive(Default)]
pub(super) struct Ranking {
    claims: Vec<Claim>,
    /// Where each unit starts in the list of what is owed, and where the last one ends.
    starts: Vec<usize>,
    /// By unit, the families that have been paid for.
    chosen: Vec<u64>,
    /// The units that have any, in the order of their best claims.
    order: Vec<u32>,
}

impl Packer<'_> {
    /// Whether the tick has room for all that is owed. It encodes little more than would fit.
    pub(super) fn all_fits(&mut self, owed: &[Owed]) -> bool {
        let mut left = Some(self.outbox.bits_left());
        units(owed).all(|unit| {
            left = left.and_then(|left| left.checked_sub(self.cost(unit, u64::MAX)));
            left.is_some()
        })
    }

    /// About how many bits of packets a unit's families of `roots` take.
    fn cost(&mut self, unit: &[Owed], roots: u64) -> usize {
        let mut bits = 0;
        self.plan_sections(unit, roots, |packer, Section { batch, run, .. }| {
            let run = packer.workspace.runs.get(run);
            // The stream has its own share of the budget.
            let objects = batch.objects & !run.longer_than(packer.outbox.capacity(), batch.objects);
            let unsent = run
                .names(objects)
                .filter(|&(_, name)| packer.names.state(name) == NameState::Unsent);
            bits += unsent
                .map(|(_, name)| Sections::name_bits(packer.world.names().text_to_send(name)))
                .sum::<usize>();
            bits += run.bits(objects)
                + (objects.count_ones() as usize * SLOT_BITS).min(64)
                + SECTION_BITS;
        });
        bits
    }

    /// Packs families in order of urgency. It stops at the first that does not fit, so that credit is
    /// saved for a large one.
    pub(super) fn pack_most_urgent(
        &mut self,
        owed: &[Owed],
        urgency: &Urgency<'_>,
    ) -> Result<(), Full> {
        let Ranking { mut claims, mut starts, mut chosen, mut order } =
            std::mem::take(&mut self.workspace.ranking);
        claims.clear();
        starts.clear();
        starts.push(0);
        for (number, unit) in (0..).zip(units(owed)) {
            starts.push(starts[number as usize] + unit.len());
            self.claim(unit, urgency, |score, roots| {
                claims.push(Claim { score, unit: Reverse(number), roots: Reverse(roots) });
            });
        }
        chosen.clear();
        chosen.resize(starts.len(), 0);
        let unit = |number: u32| &owed[starts[number as usize]..starts[number as usize + 1]];

        let (mut heap, mut outcome) = (BinaryHeap::from(claims), Ok(()));
        // Costs are estimates, and a family that waits for something spends nothing. So there can be
        // room left once the chosen are packed.
        while outcome.is_ok() && !heap.is_empty() {
            let (mut left, mut is_full) = (self.outbox.bits_left(), false);
            while !is_full && let Some(claim) = heap.pop() {
                let (Reverse(number), Reverse(roots)) = (claim.unit, claim.roots);
                let (mut taken, cost) = (roots, self.cost(unit(number), roots));
                if cost > left {
                    // The estimate must not keep out one that fills a packet exactly.
                    let count =
                        (roots.count_ones() as usize * left / cost).max(order.is_empty().into());
                    taken = ones(roots).take(count).map(|slot| 1 << slot).sum();
                    heap.extend(
                        (taken != roots)
                            .then_some(Claim { roots: Reverse(roots & !taken), ..claim }),
                    );
                    is_full = true;
                }
                left = left.saturating_sub(cost);
                order.extend((taken != 0 && chosen[number as usize] == 0).then_some(number));
                chosen[number as usize] |= taken;
            }
            let before = self.outbox.unspent();
            outcome = order.drain(..).try_for_each(|number| {
                self.pack_unit(unit(number), &mut std::mem::take(&mut chosen[number as usize]))
            });
            if is_full && !heap.is_empty() && self.outbox.unspent() < before {
                outcome = Err(Full);
            }
        }
        self.workspace.ranking = Ranking { claims: heap.into_vec(), starts, chosen, order };
        outcome
    }

    /// Shows `add` each family of a unit once, with its score. Those that score the same may come together.
    fn claim(&self, unit: &[Owed], urgency: &Urgency<'_>, mut add: impl FnMut(u64, u64)) {
        let (world, root_block) = (self.world, unit[0].root_block as usize);
        let mut left = roots_of(unit);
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
            Reverse(if is_ending { ENDING_SCORE } else { self.score(urgency, id, large.since) })
        });
        self.views.large = waiting;
    }

    fn score(&self, urgency: &Urgency<'_>, id: ObjectId, since: u64) -> u64 {
        let (root, mut score) = (self.world.root_of(id), 0);
        urgency.rank(root.block(), root.bit(), since, |its, _| score = its.to_bits());
        score
    }
}
