//! The spawns that a client is owed, which a reliable message waits for.
//!
//! The server holds the message until those spawns have been sent. A list of what is still
//! unconfirmed then goes ahead of it, and the client holds it until that has arrived. So on a link
//! without loss it costs no round trip.

use crate::protocol::wire::Awaited;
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
        for turn in 0..packer.views.backlogged.len() {
            let index = packer.views.backlogged[turn];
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

    /// What the client is to wait for, once [`are_sent`](Self::are_sent) holds.
    pub(super) fn awaited(&self, packer: &Packer<'_>) -> Vec<Awaited> {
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
        awaited
    }
}
