//! Calls arrive where they may, once, in order, after their state, and for sure if reliable.

use std::collections::{BTreeMap, BTreeSet};

use replicate_runtime::Call;
use replicate_runtime::prelude::*;

use super::explain::explain;
use crate::calls::{Made, Way, serial_of};
use crate::objects::Kind;
use crate::relevancy::Relevance;
use crate::run::Storm;
use crate::tally::Outcome;
use crate::truth::{Outlook, Sight, Truth, are_sure, from, until};
use crate::values::Origin;

/// The calls that have come over one connection in one direction.
#[derive(Default)]
pub struct Heard {
    calls: BTreeSet<usize>,
    /// The latest reliable one of each root, and of none for messages, which are immediate or not.
    latest: BTreeMap<(Option<usize>, bool), usize>,
}

impl Heard {
    fn add(&mut self, number: usize, made: &Made, truth: &Truth) {
        check!("calls once", self.calls.insert(number), "call {number} comes twice");
        let object = made.object.map(|index| &truth.objects[index]);
        if made.reliable {
            let latest =
                self.latest.entry((object.map(|object| object.root), made.immediate)).or_default();
            check!("calls in order", number >= *latest, "call {number} comes after call {latest}");
            *latest = number;
        }
    }
}

/// Whether an object has been relevant without a break, once it was at all.
fn has_never_left(sights: &[Sight]) -> bool {
    let first = sights.iter().position(|sight| sight.relevance >= Relevance::Unsure);
    first.is_some_and(|first| are_sure(&sights[first..]))
}

impl Storm<'_> {
    fn number_of(&self, call: &Call) -> usize {
        let Some(Origin::Call(number)) = self.pen.origin_of(serial_of(call)) else {
            panic!("whole values: {call:?} has a mark that is not a call's");
        };
        self.trace(format_args!("  which is call {number}"));
        let target = self.calls[number].object.map(|index| self.truth.objects[index].id);
        let object = call.object().map(|object| object.id());
        check!(
            "calls' targets",
            object == target,
            "call {number} on {target:?} runs on {object:?}"
        );
        number
    }

    pub(super) fn may_hear(&self, outlook: &Outlook, number: usize) -> bool {
        let made = &self.calls[number];
        let is_relevant = |sight: &Sight| sight.relevance >= Relevance::Unsure;
        match (&made.way, made.object) {
            (Way::Multicast, Some(index)) => {
                until(&outlook.sights[index], made.tick).last().is_some_and(is_relevant)
            }
            (Way::To(recipients), _) => recipients.contains(&outlook.id),
            _ => false,
        }
    }

    pub(super) fn check_call_to_client(&mut self, player: usize, call: &Call) -> usize {
        let number = self.number_of(call);
        let may_hear = self.may_hear(&self.truth.outlooks[player], number);
        let kicked_at = self.truth.outlooks[player].kicked_at;
        let is_in_time = kicked_at.is_none() || self.is_in_time(kicked_at);
        let (made, watcher) = (&self.calls[number], &mut self.players[player].watcher);
        check!("calls' targets", may_hear, "call {number} goes astray: {made:?}");
        let is_live = |index| watcher.copies.get(&index).is_some_and(|held| !held.is_frozen);
        // A reliable call has a stand-in, but only for a copy that has had reason not to come.
        let is_excused = |index: usize| {
            let (truth, outlook) = (&self.truth, &self.truth.outlooks[player]);
            let has_left = |member: usize| !has_never_left(&outlook.sights[member]);
            let then = until(&outlook.sights[index], made.tick).last();
            let was_absent = then.is_none_or(|sight| sight.relevance != Relevance::Sure);
            made.reliable && (was_absent || truth.lineage(index).any(has_left))
        };
        let has_copy = made.object.is_none_or(is_live);
        check!(
            "calls' targets",
            has_copy || made.object.is_some_and(is_excused),
            "call {number} finds no copy"
        );
        self.tally.note_if(!has_copy, Outcome::CallWithoutCopy);
        if made.object.is_none() && made.reliable && !made.immediate && is_in_time {
            for &index in &self.truth.live {
                let sights = &self.truth.outlooks[player].sights[index];
                let is_owed =
                    !until(sights, made.tick).is_empty() && are_sure(from(sights, made.tick));
                check!(
                    "messages after spawns",
                    !is_owed || watcher.copies.contains_key(&index),
                    "message {number} comes before {}",
                    self.truth.objects[index].id
                );
            }
        }
        watcher.heard.add(number, made, &self.truth);
        self.tally.note(match made {
            Made { reliable: false, .. } => Outcome::UnreliableToClient,
            Made { object: None, .. } => Outcome::MessageToClient,
            _ => Outcome::CallToClient,
        });
        number
    }

    /// A call runs after the state of its tick, unless that is held or the copy is on its way out.
    /// Their order outranks that: a call on a member that ends takes the earlier ones with it.
    pub(super) fn check_state_at_calls(&self, player: usize, calls: &[usize]) {
        let (copies, mut hurried) = (&self.players[player].watcher.copies, Vec::new());
        for &number in calls.iter().rev() {
            let Some(index) = self.calls[number].object else {
                self.check_state_at_call(player, number);
                continue;
            };
            let root = self.truth.objects[index].root;
            hurried.extend((!copies.contains_key(&index)).then_some(root));
            if !hurried.contains(&root) {
                self.check_state_at_call(player, number);
            }
        }
    }

    fn check_state_at_call(&self, player: usize, number: usize) {
        let Made { object, named, tick, .. } = self.calls[number];
        let Some(index) = object.or(named) else { return };
        let (truth, copies) = (&self.truth, &self.players[player].watcher.copies);
        let root = truth.objects[index].root;
        if truth.settings.holds_writes && truth.objects[root].site.has_been_dormant {
            return;
        }
        for (&member, held) in
            copies.iter().filter(|(member, _)| truth.objects[**member].root == root)
        {
            let (object, sights) = (&truth.objects[member], &truth.outlooks[player].sights[member]);
            let seen = held.seen.expect("the copy has been checked");
            let stays = |index: usize| {
                truth.objects[index].died.is_none()
                    && are_sure(from(&truth.outlooks[player].sights[index], seen.tick))
            };
            if seen.tick < tick && stays(member) && stays(index) {
                let outcome = explain(object, until(sights, tick), &seen.state, Some(&seen));
                check!(
                    "calls after state",
                    outcome.is_ok(),
                    "call {number} finds {} at {}: {outcome:?}",
                    object.id,
                    seen.tick
                );
            }
        }
    }

    /// `had_handover` says that owners may have changed within the step.
    pub(super) fn check_call_to_server(
        &mut self,
        caller: ConnectionId,
        call: &Call,
        had_handover: bool,
    ) {
        let number = self.number_of(call);
        let made = &self.calls[number];
        check!(
            "calls' targets",
            made.way == Way::From(caller),
            "call {number} comes from {caller}"
        );
        let player =
            self.players.iter().position(|player| player.id == caller).expect("it is open");
        check!("admission", self.truth.outlooks[player].admitted, "call {number} is taken");
        if let Some(index) = made.object {
            let object = &self.truth.objects[index];
            let is_open = object.kind == Kind::Chest;
            let may_call = is_open || had_handover || self.truth.owner(index) == Some(caller);
            check!(
                "calls' targets",
                may_call && object.died.is_none(),
                "call {number} runs on {}",
                object.id
            );
        }
        self.players[player].watcher.said.add(number, made, &self.truth);
        self.tally.note(match made {
            Made { reliable: false, .. } => Outcome::UnreliableToServer,
            Made { object: None, .. } => Outcome::MessageToServer,
            _ => Outcome::CallToServer,
        });
    }

    /// Whether a reliable call must have arrived, now that all has settled.
    fn is_owed(&self, player: usize, made: &Made) -> bool {
        let outlook = &self.truth.outlooks[player];
        let is_party = match &made.way {
            Way::Multicast => true,
            Way::To(recipients) => recipients.contains(&outlook.id),
            Way::From(caller) => *caller == outlook.id,
        };
        let Some(index) = made.object.filter(|_| is_party) else { return is_party };
        let (object, sights) = (&self.truth.objects[index], &outlook.sights[index]);
        let before = until(sights, made.tick);
        if let Way::From(_) = made.way {
            let around = from(sights, made.tick - 1);
            let is_owner = around.iter().all(|sight| sight.facts.owner)
                && self.truth.last_handover < made.tick;
            let has_it = object.kind == Kind::Chest && has_never_left(sights);
            return object.died.is_none() && (is_owner || has_it);
        }
        let is_relevant = before.last().is_some_and(|sight| sight.relevance == Relevance::Sure);
        made.way != Way::Multicast || is_relevant
    }

    pub(super) fn check_reliable_calls_came(
        &mut self,
        player: usize,
        is_checked: fn(&Way) -> bool,
    ) {
        let count = self.truth.outlooks[player].calls_at_kick.unwrap_or(self.calls.len());
        for (number, made) in self.calls[..count].iter().enumerate() {
            if made.reliable && is_checked(&made.way) && self.is_owed(player, made) {
                let watcher = &self.players[player].watcher;
                let has_come =
                    watcher.heard.calls.contains(&number) || watcher.said.calls.contains(&number);
                check!(
                    "reliable calls",
                    has_come,
                    "call {number} is lost on {}: {made:?}",
                    self.players[player].id
                );
                self.tally.note(Outcome::CallOwed);
            }
        }
    }
}
