//! What a reliable message waits for: the spawns that its client is owed, and the state of the
//! objects that it names.
//!
//! The server holds the message until those spawns have been sent. A list of what is still
//! unconfirmed then goes ahead of it, and the client holds it until that has arrived. So on a link
//! without loss it costs no round trip.

use super::order::Expectations;
use crate::base::id::ObjectId;
use crate::protocol::channel::Channel;
use crate::protocol::rpc::Target;
use crate::protocol::wire::{Awaited, Message, Topic};
use crate::server::send::Packer;
use crate::server::tracking::View;

/// The spawns that one message waits for, as blocks and masks. Messages keep their order, so each
/// lists only the spawns that no earlier message waits for.
#[derive(Clone, Default)]
pub(crate) struct OwedSpawns(Vec<(usize, u64)>);

impl OwedSpawns {
    /// Takes the spawns that the client is owed, and that no message waits for yet.
    pub(super) fn take_new(packer: &mut Packer<'_>) -> Self {
        let mut spawns = Vec::new();
        for turn in 0..packer.views.queue.len() {
            let index = packer.views.queue[turn];
            let view = &packer.views[index];
            let new = view.wanted & !(view.served() & view.confirmed()) & !view.backlog().awaited;
            if new != 0 {
                spawns.push((view.block, new));
                packer.views[index].backlog_mut().awaited |= new;
            }
        }
        Self(spawns)
    }

    fn view<'a>(packer: &'a Packer<'_>, block: usize) -> Option<&'a View> {
        packer.subscriptions.view(block, packer.connection).map(|index| &packer.views[index])
    }

    /// Whether each spawn has been sent, or is no longer owed.
    pub(super) fn are_sent(&mut self, packer: &Packer<'_>) -> bool {
        let mut are_sent = true;
        self.0.retain_mut(|(block, objects)| {
            let Some(view) = Self::view(packer, *block) else { return false };
            *objects &= view.wanted & !(view.served() & view.confirmed());
            are_sent &= *objects & !(view.served() & view.announced) == 0;
            *objects != 0
        });
        are_sent
    }

    /// Tells the client what the next call or message waits for. Call it once
    /// [`are_sent`](Self::are_sent) holds.
    pub(super) fn announce(
        &self,
        named: &[ObjectId],
        packer: &mut Packer<'_>,
        expectations: &mut Expectations,
        channel: &mut Channel,
    ) {
        let mut awaited = Vec::new();
        for &(block, mut left) in &self.0 {
            let ack_history =
                &Self::view(packer, block).expect("it has objects").backlog().ack_history;
            while left != 0 {
                // No update of these objects is older than their first spawn, so any ends the wait.
                let (tick, objects) = ack_history.lagging(left);
                awaited.push(Awaited { block, objects, tick });
                left &= !objects;
            }
        }
        for &object in named {
            // A returning object is skipped: it has no state on its way that could end the wait.
            if packer.is_among(object, |view| view.served() & (view.announced | view.leaving())) {
                let tick =
                    packer.needed_tick(Target { object, root: packer.world.root_of(object) });
                if tick != 0 {
                    awaited.push(Awaited { block: object.block(), objects: object.bit(), tick });
                    expectations.name(object, tick, packer.is_among(object, View::leaving));
                }
            }
        }
        for part in awaited.chunks(Awaited::MAX_IN_MESSAGE) {
            channel.push(Message::new(Topic::Await, Awaited::write(part).finish(), true));
        }
    }
}
