//! Following the server's orders.

use super::family::{Family, Member};
use crate::base::error::{DisconnectReason, Refusal};
use crate::base::id::{BLOCK_SIZE, MAX_BLOCKS, ObjectId};
use crate::base::limits::MAX_SUBOBJECTS;
use crate::client::Client;
use crate::client::replica::Copies;
use crate::event::{ClientEvent, Fields};
use crate::protocol::authority::{Unreadable, read_values};
use crate::protocol::wire::{AuthorityRequest, Handover, Order};

impl Client {
    /// Runs after each packet's state has been written.
    #[inline]
    pub(in crate::client) fn follow_orders(&mut self) -> Result<(), DisconnectReason> {
        if self.mail.orders.is_empty() && self.writer.families.is_empty() {
            return Ok(());
        }
        self.drop_lost_copies();
        for order in std::mem::take(&mut self.mail.orders) {
            self.follow(order)?;
        }
        self.activate();
        Ok(())
    }

    fn follow(&mut self, order: Order) -> Result<(), DisconnectReason> {
        let (families, events) = (&mut self.writer.families, &mut self.copies.events);
        match order {
            Order::Grant { object, root, object_type, first_tick: tenure, stamp, age, values } => {
                self.add_member(object, root, object_type, tenure)?;
                self.take_values(object, root, (stamp, age), &values)?;
            }
            Order::Terms { root, transfer, may_despawn, is_claim } => {
                if let Some(family) = families.get_mut(&root) {
                    (family.transfer, family.may_despawn) = (Some(transfer), may_despawn);
                    family.is_claim |= is_claim;
                }
            }
            Order::Correct { object, root, stamp, values } => {
                self.take_values(object, root, (stamp, 0), &values)?;
            }
            Order::Recall { root, first_tick: tenure } => {
                if families.get(&root).is_some_and(|family| family.tenure == tenure) {
                    self.surrender(root, Handover::Release);
                } else {
                    // If the queue is full, the server's time-out stands in for this.
                    let handover = Handover::Release;
                    _ = self.post(
                        AuthorityRequest::Surrender { root, first_tick: tenure, handover }
                            .message(true),
                    );
                }
            }
            Order::Revoke { object, root } if object == root => self.drop_family(root),
            Order::Revoke { object, root } => {
                let member = families.get_mut(&root).and_then(|each| each.members.remove(&object));
                member.inspect(|member| member.lose(&mut self.copies));
            }
            Order::Refuse { object, reason } => {
                events.push(ClientEvent::AuthorityRefused { object, reason });
            }
            Order::Asked { root, by } => {
                events.push(ClientEvent::AuthorityRequested { object: root, by });
            }
            Order::Spawned { ticket, outcome } => {
                events.push(ClientEvent::SpawnAnswered { ticket, outcome });
            }
            Order::Master { master } => {
                self.writer.master = master;
                events.push(ClientEvent::MasterChanged { master });
            }
        }
        Ok(())
    }

    fn add_member(
        &mut self,
        object: ObjectId,
        root: ObjectId,
        object_type: u64,
        tenure: u64,
    ) -> Result<(), DisconnectReason> {
        let object_type = usize::try_from(object_type).or(Err(DisconnectReason::CorruptCall))?;
        let member = Member::new(&self.copies, object_type).ok_or(DisconnectReason::CorruptCall)?;
        if object == root {
            self.drop_family(root);
            let descriptor = self.schema().types()[object_type].descriptor;
            self.writer.families.insert(root, Family::new(descriptor, tenure, self.writer.turn));
        }
        let has_room = self.writer.families.len() <= MAX_BLOCKS * BLOCK_SIZE;
        // A family that has been surrendered can still get the grant of a new subobject.
        let Some(family) = self.writer.families.get_mut(&root) else {
            return Ok(());
        };
        if let Some(replaced) = family.members.insert(object, member) {
            replaced.lose(&mut self.copies);
        }
        (has_room && family.members.len() <= MAX_SUBOBJECTS + 1)
            .then_some(())
            .ok_or(DisconnectReason::CorruptCall)
    }

    fn take_values(
        &mut self,
        id: ObjectId,
        root: ObjectId,
        (stamp, age): (u64, u64),
        values: &[u8],
    ) -> Result<(), DisconnectReason> {
        let family = self.writer.families.get_mut(&root);
        let Some(member) = family.and_then(|family| family.members.get_mut(&id)) else {
            return Ok(());
        };
        let registered = &self.copies.schema.types()[member.object_type];
        let changes = read_values(&registered.layout, &member.shadow, values, |_| true);
        let changes = changes.map_err(|unreadable| match unreadable {
            Unreadable::Opaque(field) => DisconnectReason::opaque_mismatch(field),
            _ => DisconnectReason::CorruptCall,
        })?;
        let descriptor = registered.descriptor;
        let set = member.take(&self.copies, changes, stamp);
        member.as_of = stamp as f64 - age as f64 / Order::AGE_PER_TICK;
        if let Some(object) = member.active {
            self.copies.overwrite(id, &member.shadow, &set);
            self.copies
                .events
                .push(ClientEvent::Corrected { object, fields: Fields { descriptor, set } });
        }
        Ok(())
    }

    /// Stops writing the copies that have ended, frozen or got another writer.
    fn drop_lost_copies(&mut self) {
        let copies = &mut self.copies;
        self.writer.families.retain(|&root, Family { members, tenure, .. }| {
            let is_lost = |copies: &Copies, id, member: &Member| {
                member.active.is_some() && !copies.is_writable(id, member.object_type, *tenure)
            };
            let is_over = members.get(&root).is_none_or(|member| is_lost(copies, root, member));
            members.retain(|&id, member| {
                let goes = is_over || is_lost(copies, id, member);
                if goes {
                    member.lose(copies);
                }
                !goes
            });
            !is_over
        });
    }

    /// Starts writing the granted copies that have caught up with their grants.
    fn activate(&mut self) {
        let copies = &mut self.copies;
        for (&root, family) in &mut self.writer.families {
            let root_type = family.members[&root].object_type;
            if family.members.values().all(|member| member.active.is_some())
                || family.transfer.is_none()
                || !copies.is_writable(root, root_type, family.tenure)
            {
                continue;
            }
            for (&id, member) in family.members.iter_mut().filter(|each| each.1.active.is_none()) {
                if copies.is_writable(id, member.object_type, family.tenure) {
                    copies.take_grant(id, &member.shadow);
                    member.touched |= copies.take_over(id, &member.shadow, member.as_of);
                    let object = *member.active.insert(copies.describe(id));
                    copies.events.push(ClientEvent::AuthorityGained { object });
                }
            }
        }
    }

    pub(super) fn drop_family(&mut self, root: ObjectId) {
        let Some(family) = self.writer.families.remove(&root) else {
            return;
        };
        family.members.values().for_each(|member| member.lose(&mut self.copies));
        if family.is_claim && family.members[&root].active.is_none() {
            // It was taken away again before the copy had caught up.
            let reason = Refusal::Held;
            self.copies.events.push(ClientEvent::AuthorityRefused { object: root, reason });
        }
    }

    /// Forgets all of a connection that has ended.
    pub(in crate::client) fn end_writing(&mut self) {
        while let Some((&root, _)) = self.writer.families.first_key_value() {
            self.drop_family(root);
        }
        self.writer.queues = Default::default();
        self.mail.orders.clear();
        self.writer.master = None;
    }
}
