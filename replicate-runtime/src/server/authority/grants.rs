//! The orders that keep one writer up to date: which members of a family to write, on what terms,
//! and where the server overrules it.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

use super::writes::Grant;
use super::{Context, Presence};
use crate::base::id::{ConnectionId, ObjectId};
use crate::model::declare::Transfer;
use crate::protocol::wire::Order;
use crate::server::world::{InitialOnly, Owner, World};

/// The grants of all writers, by live object, so that a write finds its own in one step.
pub(super) type GrantTable = HashMap<ObjectId, Grant>;

/// One client's time as the writer of a family, and what that client has been told.
pub(super) struct Delegation {
    pub writer: ConnectionId,
    pub root: ObjectId,
    /// It also names the delegation in orders and requests.
    pub first_tick: u64,
    pub began: Duration,
    /// Since when the writer has not been known to hold a copy of the root.
    pub lacks_copy_since: Option<Duration>,
    pub recall: Option<Recall>,
    /// The clients whose claims the writer has been told of.
    pub askers: BTreeSet<ConnectionId>,
    /// The members that have been granted. A subobject has a grant only while the root has one.
    pub granted: BTreeSet<ObjectId>,
    pub told_transfer: Option<Transfer>,
    /// Whether the writer claimed the object, and has yet to be sent the terms that answer that.
    pub owes_answer: bool,
}

/// The wait for a writer's last writes.
pub(super) struct Recall {
    pub next: Owner,
    /// Whether `next` claimed the object, and so is owed an answer.
    pub is_claim: bool,
    pub since: Duration,
}

impl Delegation {
    /// Drops every grant, and tells the writer if it had any.
    pub fn revoke_all(&mut self, cx: &mut Context<'_>, table: &mut GrantTable) {
        let Self { writer, root, .. } = *self;
        if !self.granted.is_empty() {
            std::mem::take(&mut self.granted).iter().for_each(|id| _ = table.remove(id));
            cx.order(writer, Order::Revoke { object: root, root });
        }
    }

    /// Revokes the grants of the members that have ended, that no longer send changes, or whose
    /// copies are ending.
    pub fn revoke_unseen(&mut self, cx: &mut Context<'_>, table: &mut GrantTable) {
        let Self { writer, root, .. } = *self;
        let is_unseen = |id| {
            cx.world.block_of(id).is_err()
                || cx.presence(writer, id) != Presence::Announced
                || cx.world.initial_only_of(id) == InitialOnly::All
        };
        let unseen: Vec<_> = self.granted.iter().copied().filter(|&id| is_unseen(id)).collect();
        if unseen.contains(&root) {
            return self.revoke_all(cx, table);
        }
        for object in unseen {
            self.granted.remove(&object);
            table.remove(&object);
            cx.order(writer, Order::Revoke { object, root });
        }
    }

    /// Sends the grants, corrections and terms that are due. Returns false if any has to wait.
    pub fn update(
        &mut self,
        cx: &mut Context<'_>,
        table: &mut GrantTable,
        (transfer, may_despawn): (Transfer, bool),
        now: Duration,
    ) -> bool {
        let Self { writer, root, .. } = *self;
        let mut is_complete = true;
        for id in members(cx.world, root) {
            let is_current = table.get(&id).is_some_and(|it| !it.needs_correction());
            let presence = cx.presence(writer, id);
            if is_current || presence == Presence::Unwanted {
                continue;
            }
            let follows_root = id == root || self.granted.contains(&root);
            if presence == Presence::Coming || !follows_root || !cx.has_room_for_order(writer) {
                is_complete = false;
            } else if let Some(grant) = table.get_mut(&id) {
                let order = grant.correct(cx.world, id);
                cx.order(writer, order);
            } else {
                // A new grant of the root needs its terms again.
                self.told_transfer.take_if(|_| id == root);
                let (grant, order) = Grant::new(cx.world, id, self, now);
                self.granted.insert(id);
                table.insert(id, grant);
                cx.order(writer, order);
            }
        }
        let has_root = self.granted.contains(&root);
        debug_assert!(has_root || self.granted.is_empty(), "a subobject's grant needs its root's");
        if has_root && self.told_transfer.replace(transfer) != Some(transfer) {
            let is_claim = std::mem::take(&mut self.owes_answer);
            cx.order(writer, Order::Terms { root, transfer, may_despawn, is_claim });
        }
        is_complete
    }
}

/// The objects that a root's writer writes: the root, and each subobject whose type has `authority`
/// and whose changes the owner is sent.
pub(super) fn members(world: &World, root: ObjectId) -> impl Iterator<Item = ObjectId> + use<> {
    let mut subobjects = world.with_descendants(root)[1..].to_vec();
    subobjects.retain(|&id| world.table_of(id).is_ok_and(|t| t.descriptor.transfer().is_some()));
    subobjects.retain(|&id| world.initial_only_of(id) != InitialOnly::All);
    std::iter::once(root).chain(subobjects)
}
