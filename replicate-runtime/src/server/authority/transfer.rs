//! Handovers. An object that a client writes changes hands only once that client has surrendered
//! it, so there is one writer at any time and the last writes arrive first.

use super::grants::Presence;
use super::{Recall, Tenure};
use crate::base::error::{Error, Refusal};
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;
use crate::model::declare::Transfer;
use crate::protocol::wire::{Handover, Order};
use crate::server::Server;
use crate::server::world::Owner;

impl Server {
    /// The game's change of an owner.
    pub(in crate::server) fn reassign(&mut self, id: ObjectId, owner: Owner) -> Result<(), Error> {
        match self.authority.objects.get(&id).map(|shared| shared.transfer) {
            None => self.give(id, owner),
            Some(Transfer::Master) => Err(Error::FollowsMaster(id)),
            Some(_) => self.hand_to(id, owner, false),
        }
    }

    pub(super) fn hand_to_connection(
        &mut self,
        root: ObjectId,
        next: Option<ConnectionId>,
        is_claim: bool,
    ) {
        self.hand_to(root, next.map_or(Owner::None, Owner::Connection), is_claim)
            .expect("any connection can own a live root");
    }

    /// Gives an enrolled object to `next`, now or once its writer has surrendered it.
    pub(super) fn hand_to(
        &mut self,
        root: ObjectId,
        next: Owner,
        is_claim: bool,
    ) -> Result<(), Error> {
        self.world.check_owner(root, next)?;
        let (transfer, now) = (self.authority.objects[&root].transfer, self.authority.now);
        let Some(tenure) = self.authority.tenures.get_mut(&root) else {
            self.give(root, next)?;
            self.begin_tenure(root, None, false, is_claim);
            return Ok(());
        };
        let (writer, first_tick) = (tenure.writer, tenure.first_tick);
        if let Some(recall) = &mut tenure.recall {
            if recall.next != next {
                let displaced = std::mem::replace(recall, Recall { next, is_claim, ..*recall });
                self.refuse_claimant(root, &displaced, Refusal::Held);
            }
        } else if next != self.world.direct_owner(root)
            || self.world.connection_of(next) != Some(writer)
            || transfer == Transfer::Server
        {
            tenure.recall = Some(Recall { next, is_claim, since: now });
            self.authority.is_busy = true;
            match tenure.grants.is_empty() {
                true => self.end_tenure(root, next, false),
                false => self.order(writer, Order::Recall { root, first_tick }),
            }
        }
        Ok(())
    }

    /// Hands on the objects whose owning objects have changed hands or ended.
    pub(super) fn follow_owning_objects(&mut self) {
        loop {
            let (Self { world, authority, .. }, mut moved) = (&*self, Vec::new());
            for (&root, tenure) in authority.tenures.iter().filter(|each| each.1.recall.is_none()) {
                let heir = world.connection_of(world.direct_owner(root));
                moved.extend((heir != Some(tenure.writer)).then_some(root));
            }
            moved.extend(world.newly_owned().filter(|id| {
                let shared = authority.objects.get(id);
                shared.is_some_and(|shared| shared.transfer != Transfer::Server)
                    && !authority.tenures.contains_key(id)
                    && self.owner(*id).is_some()
            }));
            if moved.is_empty() {
                return;
            }
            for root in moved {
                self.hand_to(root, self.world.direct_owner(root), false)
                    .expect("an object can keep its owner");
            }
        }
    }

    /// The mode that clients go by. They cannot part an object from the one that owns it.
    pub(super) fn transfer_for_clients(&self, root: ObjectId) -> Transfer {
        match (self.authority.objects[&root].transfer, self.world.direct_owner(root)) {
            (transfer, Owner::Object(_)) if transfer.is_open() => Transfer::Player,
            (transfer, _) => transfer,
        }
    }

    fn refuse_claimant(&mut self, object: ObjectId, recall: &Recall, reason: Refusal) {
        if let (Owner::Connection(claimant), true) = (recall.next, recall.is_claim) {
            self.order(claimant, Order::Refuse { object, reason });
        }
    }

    /// Has the owner of an object that no client writes begin to, if its mode says so.
    fn begin_tenure(
        &mut self,
        root: ObjectId,
        previous: Option<ConnectionId>,
        forced: bool,
        is_claim: bool,
    ) {
        let is_delegated = self.authority.objects[&root].transfer != Transfer::Server;
        // An owning object can still be in the hands of a connection that is closing.
        let writer =
            self.owner(root).filter(|&id| is_delegated && self.connections.get(id).is_ok());
        if let Some(writer) = writer {
            let tenure = Tenure {
                writer,
                first_tick: self.world.tick() + 1,
                began: self.authority.now,
                had_copy: self.authority.now,
                is_claim,
                recall: None,
                grants: Default::default(),
                told: None,
                askers: Default::default(),
            };
            self.authority.tenures.insert(root, tenure);
            self.authority.is_busy = true;
        }
        if writer != previous || forced {
            let object = self.world.event_object(root);
            self.world.push_event(ServerEvent::WriterChanged { object, previous, writer, forced });
        }
    }

    /// Refuses the writer's further writes, and has it sent the object's values again.
    fn revoke(&mut self, root: ObjectId) -> Option<Tenure> {
        let tenure = self.authority.tenures.remove(&root)?;
        self.world.with_descendants(root).for_each(|id| self.world.delegate(id, 0));
        // An update rate must not leave the shadow behind the writer's last values.
        self.world.skip_wait(root);
        if !tenure.grants.is_empty() {
            self.order(tenure.writer, Order::Revoke { object: root, root });
        }
        if tenure.is_claim {
            self.order(tenure.writer, Order::Refuse { object: root, reason: Refusal::Held });
        }
        Some(tenure)
    }

    pub(super) fn end_tenure(&mut self, root: ObjectId, next: Owner, forced: bool) {
        let tenure = self.revoke(root).expect("the object has a writer");
        let is_claim = tenure.recall.is_some_and(|recall| recall.is_claim);
        let has_left =
            matches!(next, Owner::Connection(next) if self.connections.get(next).is_err());
        // An owning object may have gone during the wait, or come to depend on this one.
        if has_left || self.give(root, next).is_err() {
            self.give(root, Owner::None).expect("a live root can be without an owner");
        }
        self.begin_tenure(root, Some(tenure.writer), forced, is_claim);
        if let (Owner::Connection(heir), true) = (next, has_left && !is_claim) {
            self.orphan(root, heir);
        }
    }

    /// Forgets a live object that is about to end.
    #[inline]
    pub(in crate::server) fn end_authority(&mut self, id: ObjectId) {
        if self.authority.objects.is_empty() {
            return;
        }
        // The writer's copy gets the final state too.
        self.world.with_descendants(id).for_each(|id| self.world.delegate(id, 0));
        if let Some(recall) = self.revoke(id).and_then(|tenure| tenure.recall) {
            self.refuse_claimant(id, &recall, Refusal::NoObject);
        }
        let spawner = self.authority.objects.remove(&id).and_then(|shared| shared.spawner);
        if let Some(account) = spawner.and_then(|each| self.authority.accounts.get_mut(&each)) {
            let object_type = self.world.type_of(id);
            account.spawned.entry(object_type).and_modify(|live| *live -= 1);
        }
    }

    pub(super) fn claim(&mut self, from: ConnectionId, root: ObjectId) -> Result<(), Refusal> {
        let owner = self.world.details(root).or(Err(Refusal::NoObject))?.owner;
        if self.presence(from, root) == Presence::Unwanted {
            return Err(Refusal::NoObject);
        }
        let shared = self.authority.objects.get(&root).filter(|each| each.transfer.is_open());
        let (transfer, cooldown) =
            shared.map(|each| (each.transfer, each.cooldown)).ok_or(Refusal::NotTransferable)?;
        let (has_room, now) =
            (self.writer(root).is_some_and(|to| self.has_room_for_order(to)), self.authority.now);
        let is_abandoned = self.authority.tenures.get(&root).is_some_and(|tenure| {
            !self.holds_copy(tenure.writer, root)
                && now.saturating_sub(tenure.had_copy) >= self.authority.handover_timeout
        });
        let tenure = self.authority.tenures.get_mut(&root);
        let next = tenure.as_ref().and_then(|tenure| Some(tenure.recall.as_ref()?.next));
        if self.world.connection_of(next.unwrap_or(owner)) == Some(from) {
            return Ok(());
        }
        if self.authority.claim_check.as_mut().is_some_and(|allows| !allows(from, root)) {
            return Err(Refusal::NotAllowed);
        }
        match (next.unwrap_or(owner), tenure) {
            (Owner::None, _) => {}
            (Owner::Object(_), _) => return Err(Refusal::Held),
            _ if next.is_none() && is_abandoned => {}
            (_, Some(tenure)) if next.is_none() && transfer == Transfer::Take => {
                if now.saturating_sub(tenure.began) < cooldown {
                    return Err(Refusal::Cooldown);
                }
            }
            (_, Some(tenure)) if next.is_none() && has_room => {
                // Once for each, so that no client can fill another's queue.
                tenure.askers.retain(|&asker| self.connections.get(asker).is_ok());
                if let (writer, true) = (tenure.writer, tenure.askers.insert(from)) {
                    self.order(writer, Order::Asked { root, by: from });
                }
                return Err(Refusal::Held);
            }
            _ => return Err(Refusal::Held),
        }
        self.hand_to_connection(root, Some(from), true);
        Ok(())
    }

    pub(super) fn take_surrender(
        &mut self,
        from: ConnectionId,
        root: ObjectId,
        first_tick: u64,
        handover: Handover,
    ) {
        let is_current = |each: &&Tenure| each.writer == from && each.first_tick == first_tick;
        let Some(tenure) = self.authority.tenures.get(&root).filter(is_current) else {
            return;
        };
        let shared = &self.authority.objects[&root];
        let next = match (handover, &tenure.recall) {
            (Handover::Despawn, _) if shared.spawner == Some(from) => {
                return (shared.end)(self, root);
            }
            (_, Some(recall)) => recall.next,
            // The mode may have changed meanwhile. The client is granted the object again.
            _ if !self.transfer_for_clients(root).is_open() => self.world.direct_owner(root),
            (Handover::To(next), _) if tenure.askers.contains(&next) => Owner::Connection(next),
            _ => Owner::None,
        };
        self.end_tenure(root, next, false);
    }

    fn tenures_of(&self, writer: ConnectionId) -> Vec<ObjectId> {
        let tenures = self.authority.tenures.iter();
        tenures.filter(|(_, tenure)| tenure.writer == writer).map(|(&root, _)| root).collect()
    }

    /// Passes on, or ends, what a connection that has closed was writing.
    pub(in crate::server) fn replace_writer(&mut self, connection: ConnectionId) {
        if let Some(account) = self.authority.accounts.remove(&connection) {
            self.authority.refused += account.refused;
        }
        let successor = (self.authority.master == Some(connection)).then(|| self.eldest());
        for root in self.tenures_of(connection) {
            let shared = &self.authority.objects[&root];
            let owner = self.world.direct_owner(root);
            let is_passed_on = self.world.connection_of(owner).is_some_and(|id| id != connection);
            let next = match (shared.transfer, successor, &self.authority.tenures[&root].recall) {
                (Transfer::Player, _, None) if !is_passed_on => {
                    (shared.end)(self, root);
                    continue;
                }
                (Transfer::Master, Some(master), _) => {
                    master.map_or(Owner::None, Owner::Connection)
                }
                (.., recall) => recall.as_ref().map_or(owner, |recall| recall.next),
            };
            self.end_tenure(root, next, true);
        }
        if let Some(master) = successor {
            self.appoint(master);
        }
    }
}
