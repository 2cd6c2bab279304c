//! What one connection has of one block.

use super::ledger::Ledger;
use crate::deliver::{Fate, Shipment};

/// Each `u64` is a set of the block's objects.
#[derive(Default)]
pub(crate) struct View {
    pub block: usize,
    /// The connection should hold a copy.
    pub wanted: u64,
    pub owned: u64,
    /// Something must be sent.
    pub pending: u64,
    /// A spawn has been sent, so the client may hold a copy.
    pub announced: u64,
    /// That spawn is still in flight.
    pub spawning: u64,
    /// The client is known to hold a copy.
    pub created: u64,
    /// The object has been despawned, and the client must be told.
    pub leaving: u64,
    /// The update is larger than a packet, and waits for the stream or for its spawn to resolve.
    pub bulky: u64,
    /// A snapshot is in the stream, and nothing else is sent until it arrives.
    pub frozen: u64,
    /// These were left over when the connection last ran out of packets, and go first.
    pub overdue: u64,
    /// These were there when the connection joined, at `joined_at`.
    pub elders: u64,
    pub joined_at: u64,
    /// Whether the connection's queue has this view.
    pub queued: bool,
    pub ledger: Ledger,
}

impl View {
    /// The objects for which a packet can carry something now.
    #[inline]
    pub fn ready(&self) -> u64 {
        self.pending & !(self.bulky | self.frozen)
    }

    /// A tick no later than the first sight of any of `objects`, or 0 for their spawn. What was
    /// written before the connection joined must not decide what it is sent.
    pub fn earliest_sight(&self, objects: u64) -> u64 {
        if objects & self.elders != 0 { self.joined_at } else { 0 }
    }

    pub fn want(&mut self, objects: u64) {
        self.wanted |= objects;
        self.pending |= objects;
    }

    #[inline]
    pub fn changed(&mut self, tick: u64, objects: u64) {
        let objects = objects & self.wanted;
        self.pending |= objects;
        self.ledger.changed(tick, objects);
    }

    /// The properties that the connection may see of an object, or its role, change at `tick`.
    pub fn access_changed(&mut self, tick: u64, object: u64) {
        if object & self.announced != 0 {
            self.pending |= object;
            self.ledger.restart(tick, object);
        }
    }

    pub fn despawned(&mut self, objects: u64) {
        self.wanted &= !objects;
        self.leaving |= objects & self.announced;
        self.pending |= objects & self.announced;
        self.forget(objects & !self.announced);
    }

    fn forget(&mut self, objects: u64) {
        if objects == 0 {
            return;
        }
        let Self { owned, pending, announced, spawning, created, leaving, bulky, frozen, .. } =
            self;
        for set in [owned, pending, announced, spawning, created, leaving, bulky, frozen] {
            *set &= !objects;
        }
        self.elders &= !objects;
        self.ledger.forget(objects);
    }

    #[inline]
    pub fn sent(&mut self, tick: u64, shipment: &Shipment, in_packet: bool) {
        let objects = shipment.objects;
        self.pending &= !objects;
        self.announced |= objects;
        if !in_packet {
            self.frozen |= objects;
            self.bulky &= !objects;
        } else if shipment.spawn {
            self.spawning |= objects;
        }
        self.ledger.sent(tick, objects, in_packet);
    }

    #[inline]
    pub fn resolve(&mut self, shipment: &Shipment, fate: Fate) {
        let skipped = if fate.skipped { shipment.dependent } else { 0 };
        let delivered = if fate.delivered { !skipped } else { 0 };
        let (objects, resend) = self.ledger.resolve(fate.tick, shipment.objects, delivered);
        self.pending |= resend;
        self.created |= objects & delivered;
        if shipment.spawn {
            // The updates that followed a lost spawn cannot stand in for it.
            self.pending |= objects & !self.created;
            self.bulky &= !(objects & self.spawning);
            self.spawning &= !objects;
        }
        if shipment.removal {
            self.forget(objects & delivered);
        }
    }

    pub fn snapshot_delivered(&mut self, tick: u64, shipment: &Shipment) {
        self.frozen &= !shipment.objects;
        self.created |= shipment.objects;
        self.ledger.snapshot_delivered(tick, shipment.objects);
        if shipment.removal {
            self.forget(shipment.objects);
        }
    }
}
