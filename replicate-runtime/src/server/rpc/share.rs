//! Shares one connection's packets and budget between calls and state, so that neither starves.
//!
//! Calls go first, into a packet that the state then fills, and take up to half. They get a second
//! turn with what the state leaves, which also serves the objects that it has just spawned.

use super::queue::Post;
use crate::protocol::wire::Numbering;
use crate::server::send::{Outbox, Packer};

/// One tick of a connection whose post has something to do.
pub(crate) struct Sharing<'a> {
    pub post: &'a mut Post,
    pub has_budget: bool,
}

impl Sharing<'_> {
    /// `pack_state` packs as if there were no calls.
    pub fn pack<'p>(mut self, packer: &mut Packer<'p>, pack_state: impl FnOnce(&mut Packer<'p>)) {
        self.post.release_before_state(packer);
        self.expire(packer);
        let outbox = &mut packer.outbox;
        // A lone packet goes by turns of two ticks, since the stream has every other tick.
        let half = (outbox.packets_left + (outbox.tick / 2 % 2) as usize) / 2;
        let share = outbox.bytes_left / 2;
        let reserved = outbox.packets_left - half;
        outbox.packets_left = half;
        let is_short = self.send(outbox, share) && outbox.packets_left > 0;
        outbox.packets_left += reserved;

        // Credit is saved for the calls if it is their turn, and the next does not fit.
        let mut saved = 0;
        if self.has_budget && is_short && self.post.lead == 0 {
            saved = std::mem::take(&mut outbox.bytes_left);
        }
        let before = outbox.unspent();
        pack_state(packer);
        packer.outbox.flush();
        self.post.lead = self.post.lead.saturating_sub(before - packer.outbox.unspent());
        packer.outbox.bytes_left += saved;

        self.post.release_after_state(packer);
        self.expire(packer);
        let state_waits = !packer.views.is_idle() || packer.stream.has_next();
        // With a packet's worth left, the state waits for something other than credit.
        if !(state_waits && packer.outbox.bytes_left < packer.outbox.packet_size) {
            self.send(&mut packer.outbox, usize::MAX);
            packer.outbox.flush();
            self.post.lead = 0;
        }
    }

    fn expire(&mut self, packer: &Packer<'_>) {
        self.post.dropped.no_room += self.post.channel.expire(packer.outbox.now);
    }

    /// Sends until the lead passes `max_lead`, and returns whether a fragment found no room.
    fn send(&mut self, outbox: &mut Outbox<'_>, max_lead: usize) -> bool {
        let (now, mut numbering) = (outbox.now, Numbering::default());
        while self.post.lead <= max_lead {
            let before = outbox.unspent();
            let mut carry = |fragment, bytes: &[u8]| {
                outbox.send_fragment(fragment, bytes, &mut numbering).is_ok()
            };
            match self.post.channel.send_one(now, &mut carry) {
                Some(true) if self.has_budget => self.post.lead += before - outbox.unspent(),
                Some(true) => {}
                Some(false) => return true,
                None => break,
            }
        }
        false
    }
}
