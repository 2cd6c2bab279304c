//! Who writes each object, and the handovers between writers.
//!
//! An object that a client writes changes hands in three steps. The server sends the writer a
//! *recall*, the writer answers with its last writes and a *surrender*, and only then does the owner
//! change. So there is one writer at any time, and no write is lost unless the writer is too slow.
//!
//! A tick looks only at the delegations that are *awake*. Whatever can call for an order wakes one,
//! and it goes back to sleep once its writer has been told everything.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::grants::{Delegation, GrantTable, Recall, members};
use super::master::Master;
use super::writes::Grant;
use super::{Context, FollowUp, Presence};
use crate::base::error::{Error, Refusal};
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::prefetch::warm;
use crate::base::time::Pause;
use crate::event::ServerEvent;
use crate::model::declare::Transfer;
use crate::protocol::wire::{Handover, Order};
use crate::schema::Schema;
use crate::server::connection::ConnectionTable;
use crate::server::interest::Decision;
use crate::server::world::{Owner, World};

const DEFAULT_COOLDOWN: Duration = Duration::from_millis(500);
const DEFAULT_HANDOVER_TIMEOUT: Duration = Duration::from_secs(3);

type ClaimCheck = Box<dyn FnMut(ConnectionId, ObjectId) -> bool + Send + Sync>;

/// The settings of a live root whose type has `authority`.
pub(crate) struct Transferable {
    transfer: Transfer,
    pub cooldown: Duration,
    /// The client that spawned it.
    spawner: Option<ConnectionId>,
}

impl Transferable {
    /// The mode that clients go by. A client may not take an object away from its owning object.
    fn transfer_for_clients(&self, world: &World, root: ObjectId) -> Transfer {
        match world.direct_owner(root) {
            Owner::Object(_) if self.transfer.is_open() => Transfer::Player,
            _ => self.transfer,
        }
    }
}

/// A closed connection whose objects are being passed on.
pub(crate) struct ClosedWriter {
    connection: ConnectionId,
    roots: std::vec::IntoIter<ObjectId>,
    /// Set if the connection was the master: who follows it.
    next_master: Option<Option<ConnectionId>>,
}

#[derive(Default)]
pub(crate) struct Writers {
    objects: BTreeMap<ObjectId, Transferable>,
    /// By root. Each is in `objects` too.
    delegations: BTreeMap<ObjectId, Delegation>,
    grants: GrantTable,
    /// The roots of the delegations that the next tick looks at. It may have other objects too.
    awake: BTreeSet<ObjectId>,
    master: Master,
    pub claim_check: Option<ClaimCheck>,
    pub handover_timeout: Duration,
    /// The `Player` objects that were given to a closed connection. They end in the next tick,
    /// unless they have found another owner.
    doomed: Vec<ObjectId>,
    /// The time of the last tick or request.
    pub(super) now: Duration,
    /// Whether there is an order to send, or an answer to wait for.
    is_busy: bool,
}

/// The game's side.
impl Writers {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut transfers = schema.types().iter().map(|each| each.descriptor.transfer());
        let is_required = transfers.any(|transfer| transfer == Some(Transfer::Master));
        let master = Master { is_required, ..Master::default() };
        Self { master, handover_timeout: DEFAULT_HANDOVER_TIMEOUT, ..Self::default() }
    }

    pub fn writer(&self, root: ObjectId) -> Option<ConnectionId> {
        Some(self.delegations.get(&root)?.writer)
    }

    pub fn transfer(&self, root: ObjectId) -> Transfer {
        self.objects.get(&root).map_or(Transfer::Server, |object| object.transfer)
    }

    pub fn master(&self) -> Option<ConnectionId> {
        self.master.current
    }

    /// Has the next tick look at the family of an object, if a client writes it.
    pub fn wake(&mut self, world: &World, id: ObjectId) {
        let root = world.root_of(id);
        self.awake.extend(self.delegations.contains_key(&root).then_some(root));
    }

    /// Wakes the delegations that depend on an object: its family's, and those that it owns.
    fn wake_dependents(&mut self, world: &World, id: ObjectId) {
        std::iter::once(id).chain(world.owned_directly(id)).for_each(|id| self.wake(world, id));
    }

    /// Adds a new root whose type has `authority`.
    pub fn add_object(&mut self, cx: &mut Context<'_>, root: ObjectId, transfer: Transfer) {
        let object = Transferable { transfer, cooldown: DEFAULT_COOLDOWN, spawner: None };
        self.objects.insert(root, object);
        if transfer == Transfer::Master {
            self.hand_to_connection(cx, root, self.master.current, false);
        }
    }

    pub fn settings(&mut self, world: &World, root: ObjectId) -> Result<&mut Transferable, Error> {
        let name = world.table_of(root)?.descriptor.name();
        self.objects.get_mut(&root).ok_or(Error::NoAuthorityKey(name))
    }

    pub fn set_transfer(
        &mut self,
        cx: &mut Context<'_>,
        root: ObjectId,
        transfer: Transfer,
    ) -> Result<(), Error> {
        self.settings(cx.world, root)?.transfer = transfer;
        self.wake(cx.world, root);
        self.is_busy = true;
        let is_recalled = self.delegations.get(&root).is_some_and(|it| it.recall.is_some());
        let owner = match transfer {
            Transfer::Master => {
                self.master.is_required = true;
                self.master.current.map_or(Owner::None, Owner::Connection)
            }
            // A handover that has begun goes on, even if it is to an object that has ended since.
            _ if is_recalled => return Ok(()),
            _ => cx.world.direct_owner(root),
        };
        self.hand_to(cx, root, owner, false)
    }

    pub fn set_master(&mut self, cx: &mut Context<'_>, connection: ConnectionId) {
        self.master.is_required = true;
        self.appoint(cx, Some(connection));
    }

    /// Changes the owner of a root, of any type. If a client writes it, that waits for the handover.
    pub fn reassign(
        &mut self,
        cx: &mut Context<'_>,
        id: ObjectId,
        owner: Owner,
    ) -> Result<(), Error> {
        match self.objects.get(&id).map(|object| object.transfer) {
            None => set_owner_now(cx, id, owner),
            Some(Transfer::Master) => Err(Error::FollowsMaster(id)),
            Some(_) => self.hand_to(cx, id, owner, false),
        }
    }

    /// Deals with an object that has been given to a closed connection, as if the close had come
    /// just afterwards.
    pub fn orphan(&mut self, cx: &mut Context<'_>, id: ObjectId, connection: ConnectionId) {
        let objects = cx.world.with_owned(id);
        cx.ended.add_orphans(connection, &objects);
        for id in objects {
            match self.transfer(id) {
                Transfer::Player => self.doomed.push(id),
                _ => cx.world.report_owner_left(id, connection),
            }
        }
    }

    /// Forgets a live object that is about to end. Returns the client that spawned it.
    #[inline]
    pub(super) fn remove_object(
        &mut self,
        cx: &mut Context<'_>,
        id: ObjectId,
    ) -> Option<ConnectionId> {
        if self.objects.is_empty() {
            return None;
        }
        for id in cx.world.with_descendants(id) {
            // The writer's copy gets the final state too.
            cx.world.delegate(id, 0);
            self.grants.remove(&id);
            self.wake_dependents(cx.world, id);
        }
        if let Some(recall) = self.revoke(cx, id).and_then(|delegation| delegation.recall) {
            refuse_claimant(cx, id, &recall, Refusal::NoObject);
        }
        self.objects.remove(&id)?.spawner
    }
}

/// Handovers.
impl Writers {
    fn hand_to_connection(
        &mut self,
        cx: &mut Context<'_>,
        root: ObjectId,
        next: Option<ConnectionId>,
        is_claim: bool,
    ) {
        self.hand_to(cx, root, next.map_or(Owner::None, Owner::Connection), is_claim)
            .expect("any connection can own a live root");
    }

    /// Gives a root in `objects` to `next`, now or once its writer has surrendered it.
    fn hand_to(
        &mut self,
        cx: &mut Context<'_>,
        root: ObjectId,
        next: Owner,
        is_claim: bool,
    ) -> Result<(), Error> {
        cx.world.check_owner(root, next)?;
        let (transfer, now) = (self.objects[&root].transfer, self.now);
        let Some(delegation) = self.delegations.get_mut(&root) else {
            set_owner_now(cx, root, next)?;
            self.begin_delegation(cx, root, None, false, is_claim);
            return Ok(());
        };
        let (writer, first_tick) = (delegation.writer, delegation.first_tick);
        if let Some(recall) = &mut delegation.recall {
            if recall.next != next {
                let displaced = std::mem::replace(recall, Recall { next, is_claim, ..*recall });
                refuse_claimant(cx, root, &displaced, Refusal::Held);
            }
        } else if next != cx.world.direct_owner(root)
            || cx.world.connection_of(next) != Some(writer)
            || transfer == Transfer::Server
        {
            delegation.recall = Some(Recall { next, is_claim, since: now });
            self.awake.insert(root);
            self.is_busy = true;
            match delegation.granted.is_empty() {
                true => self.end_delegation(cx, root, next, false),
                false => cx.order(writer, Order::Recall { root, first_tick }),
            }
        }
        Ok(())
    }

    /// Makes the owner of an object its writer, unless the object's mode is `Server`. `forced` says
    /// that the `previous` writer lost it without surrendering.
    fn begin_delegation(
        &mut self,
        cx: &mut Context<'_>,
        root: ObjectId,
        previous: Option<ConnectionId>,
        forced: bool,
        is_claim: bool,
    ) {
        let is_delegated = self.objects[&root].transfer != Transfer::Server;
        // An owning object can still be in the hands of a connection that is closing.
        let writer =
            cx.world.access(root).owner.filter(|&id| is_delegated && cx.connections.contains(id));
        if let Some(writer) = writer {
            let delegation = Delegation {
                writer,
                root,
                first_tick: cx.world.tick() + 1,
                began: self.now,
                lacks_copy_since: Some(self.now),
                recall: None,
                granted: BTreeSet::new(),
                told_transfer: None,
                owes_answer: is_claim,
                askers: BTreeSet::new(),
            };
            let earlier = self.delegations.insert(root, delegation);
            debug_assert!(earlier.is_none(), "an object has one writer at a time");
            self.awake.insert(root);
            self.is_busy = true;
        }
        if writer != previous || forced {
            let object = cx.world.event_object(root);
            cx.world.events.push(ServerEvent::WriterChanged { object, previous, writer, forced });
        }
    }

    /// Ends a delegation: the writer's further writes are refused, and it is sent the object's
    /// changes again.
    fn revoke(&mut self, cx: &mut Context<'_>, root: ObjectId) -> Option<Delegation> {
        let mut delegation = self.delegations.remove(&root)?;
        cx.world.with_descendants(root).into_iter().for_each(|id| cx.world.delegate(id, 0));
        // An update rate must not leave the shadow behind the writer's last values.
        cx.world.skip_wait(root);
        delegation.revoke_all(cx, &mut self.grants);
        if delegation.owes_answer {
            cx.order(delegation.writer, Order::Refuse { object: root, reason: Refusal::Held });
        }
        Some(delegation)
    }

    /// Completes a handover. If `next` has gone meanwhile, the object is left without an owner.
    fn end_delegation(&mut self, cx: &mut Context<'_>, root: ObjectId, next: Owner, forced: bool) {
        let delegation = self.revoke(cx, root).expect("the object has a writer");
        let is_claim = delegation.recall.is_some_and(|recall| recall.is_claim);
        let has_left = matches!(next, Owner::Connection(next) if !cx.connections.contains(next));
        // An owning object may have gone during the wait, or come to depend on this one.
        if has_left || set_owner_now(cx, root, next).is_err() {
            set_owner_now(cx, root, Owner::None).expect("a live root can be without an owner");
        }
        self.begin_delegation(cx, root, Some(delegation.writer), forced, is_claim);
        if let (Owner::Connection(next), true) = (next, has_left && !is_claim) {
            self.orphan(cx, root, next);
        }
    }

    /// Changes the master, and hands it the objects that follow the master.
    fn appoint(&mut self, cx: &mut Context<'_>, master: Option<ConnectionId>) {
        if std::mem::replace(&mut self.master.current, master) == master {
            return;
        }
        self.is_busy = true;
        cx.world.events.push(ServerEvent::MasterChanged { master });
        let followers = self.objects.iter().filter(|(_, it)| it.transfer == Transfer::Master);
        for root in followers.map(|(&root, _)| root).collect::<Vec<_>>() {
            self.hand_to_connection(cx, root, master, false);
        }
    }
}

/// Clients' requests, and the closing of their connections.
impl Writers {
    /// Prefetches what a write to an object reads.
    pub(super) fn prefetch(&self, world: &World, id: ObjectId) {
        if let Some(grant) = self.grants.get(&id) {
            grant.image.prefetch();
            world.prefetch(id);
            warm(world.children(id).next().is_some());
        }
    }

    /// Runs `write` with the grant under which a client may write an object, if it has one.
    pub(super) fn with_grant<R>(
        &mut self,
        client: ConnectionId,
        id: ObjectId,
        write: impl FnOnce(Option<&mut Grant>) -> R,
    ) -> R {
        let mut grant = self.grants.get_mut(&id).filter(|grant| grant.writer == client);
        let outcome = write(grant.as_deref_mut());
        self.awake.extend(grant.filter(|grant| grant.needs_correction()).map(|grant| grant.root));
        outcome
    }

    /// Adds an object that a client has spawned, and gives it to that client or to the master.
    pub(super) fn add_client_spawn(
        &mut self,
        cx: &mut Context<'_>,
        id: ObjectId,
        by: ConnectionId,
    ) {
        let transfer = cx.world.table(cx.world.type_of(id)).descriptor.transfer();
        let transfer = transfer.expect("clients spawn only types with `authority`");
        self.add_object(cx, id, transfer);
        self.objects.entry(id).and_modify(|object| object.spawner = Some(by));
        let object = cx.world.event_object(id);
        cx.world.events.push(ServerEvent::ClientSpawned { object, connection: by });
        if transfer != Transfer::Master {
            self.hand_to_connection(cx, id, Some(by), false);
        }
    }

    /// Handles a client's request to become an object's writer.
    pub(super) fn claim(
        &mut self,
        cx: &mut Context<'_>,
        from: ConnectionId,
        root: ObjectId,
    ) -> Result<(), Refusal> {
        let owner = cx.world.block_of(root).map(|_| cx.world.direct_owner(root));
        let owner = owner.or(Err(Refusal::NoObject))?;
        if cx.view(from, root).is_none_or(|view| view.within_reach() & root.bit() == 0) {
            return Err(Refusal::NoObject);
        }
        let object = self.objects.get(&root).filter(|each| each.transfer.is_open());
        let (transfer, cooldown) =
            object.map(|each| (each.transfer, each.cooldown)).ok_or(Refusal::NotTransferable)?;
        let (has_room, now) =
            (self.writer(root).is_some_and(|to| cx.has_room_for_order(to)), self.now);
        let is_abandoned = self.delegations.get(&root).is_some_and(|delegation| {
            let since = delegation.lacks_copy_since.unwrap_or(now);
            !cx.holds_copy(delegation.writer, root)
                && now.saturating_sub(since) >= self.handover_timeout
        });
        let delegation = self.delegations.get_mut(&root);
        let next =
            delegation.as_ref().and_then(|delegation| Some(delegation.recall.as_ref()?.next));
        if cx.world.connection_of(next.unwrap_or(owner)) == Some(from) {
            return Ok(());
        }
        if self.claim_check.as_mut().is_some_and(|allows| !allows(from, root)) {
            return Err(Refusal::NotAllowed);
        }
        // The claim succeeds if the object has no owner, if its writer has long had no copy, or if
        // it can be taken. A handover to another owner goes on.
        match (next.unwrap_or(owner), delegation) {
            (Owner::None, _) => {}
            (Owner::Object(_), _) => return Err(Refusal::Held),
            _ if next.is_none() && is_abandoned => {}
            (_, Some(delegation)) if next.is_none() && transfer == Transfer::Take => {
                if now.saturating_sub(delegation.began) < cooldown {
                    return Err(Refusal::Cooldown);
                }
            }
            (_, Some(delegation)) if next.is_none() && has_room => {
                // The writer hears of each asker once, so that no client can fill another's queue.
                delegation.askers.retain(|&asker| cx.connections.contains(asker));
                if let (writer, true) = (delegation.writer, delegation.askers.insert(from)) {
                    cx.order(writer, Order::Asked { root, by: from });
                }
                return Err(Refusal::Held);
            }
            _ => return Err(Refusal::Held),
        }
        self.hand_to_connection(cx, root, Some(from), true);
        Ok(())
    }

    /// Handles a writer's notice that it has sent its last writes.
    pub(super) fn surrender(
        &mut self,
        cx: &mut Context<'_>,
        from: ConnectionId,
        root: ObjectId,
        first_tick: u64,
        handover: Handover,
    ) -> FollowUp {
        let is_current = |each: &&Delegation| each.writer == from && each.first_tick == first_tick;
        let Some(delegation) = self.delegations.get(&root).filter(is_current) else {
            return FollowUp::Nothing;
        };
        let object = &self.objects[&root];
        let next = match (handover, &delegation.recall) {
            (Handover::Despawn, _) if object.spawner == Some(from) => return FollowUp::End(root),
            (_, Some(recall)) => recall.next,
            // The mode may have changed meanwhile. The client is granted the object again.
            _ if !object.transfer_for_clients(cx.world, root).is_open() => {
                cx.world.direct_owner(root)
            }
            (Handover::To(next), _) if delegation.askers.contains(&next) => Owner::Connection(next),
            _ => Owner::None,
        };
        self.end_delegation(cx, root, next, false);
        FollowUp::Nothing
    }

    /// Drops the grants of a client that is away. It stays the writer, and is granted its objects
    /// again once it has copies. But nobody waits for it: its handovers end, and so does its time
    /// as the master.
    pub(super) fn suspend_writer(&mut self, cx: &mut Context<'_>, connection: ConnectionId) {
        self.master.told.remove(&connection);
        let next_master = match self.master.current {
            Some(master) if master == connection => Master::candidate(cx.connections),
            master => master,
        };
        let mut handovers = Vec::new();
        for (&root, delegation) in &mut self.delegations {
            // Its claims need no answer any more.
            let claim =
                delegation.recall.as_mut().filter(|it| it.next == Owner::Connection(connection));
            claim.into_iter().for_each(|recall| recall.is_claim = false);
            if delegation.writer != connection {
                continue;
            }
            delegation.revoke_all(cx, &mut self.grants);
            delegation.owes_answer = false;
            delegation.askers.clear();
            self.awake.insert(root);
            handovers.extend(match self.objects[&root].transfer {
                Transfer::Master => {
                    Some((root, next_master.map_or(Owner::None, Owner::Connection)))
                }
                _ => delegation.recall.as_ref().map(|recall| (root, recall.next)),
            });
        }
        handovers.into_iter().for_each(|(root, next)| self.end_delegation(cx, root, next, true));
        self.appoint(cx, next_master);
    }

    /// Begins to pass on what a closed connection was writing. See [`pass_on`](Self::pass_on).
    pub fn remove_writer(
        &mut self,
        connection: ConnectionId,
        others: &ConnectionTable,
    ) -> ClosedWriter {
        self.master.told.remove(&connection);
        let written = self.delegations.iter().filter(|(_, it)| it.writer == connection);
        let roots: Vec<_> = written.map(|(&root, _)| root).collect();
        let was_master = self.master.current == Some(connection);
        let next_master = was_master.then(|| Master::candidate(others));
        ClosedWriter { connection, roots: roots.into_iter(), next_master }
    }

    /// Passes objects on until it comes to one that ends with its writer, and returns that one.
    /// The caller ends it and calls again, until this returns `None`.
    pub fn pass_on(&mut self, cx: &mut Context<'_>, closed: &mut ClosedWriter) -> Option<ObjectId> {
        let ClosedWriter { connection, roots, next_master } = closed;
        for root in roots {
            let owner = cx.world.direct_owner(root);
            let has_other_owner = cx.world.connection_of(owner).is_some_and(|id| id != *connection);
            let next = match (self.transfer(root), *next_master, &self.delegations[&root].recall) {
                (Transfer::Player, _, None) if !has_other_owner => return Some(root),
                (Transfer::Master, Some(master), _) => {
                    master.map_or(Owner::None, Owner::Connection)
                }
                (.., recall) => recall.as_ref().map_or(owner, |recall| recall.next),
            };
            self.end_delegation(cx, root, next, true);
        }
        if let Some(master) = next_master.take() {
            self.appoint(cx, master);
        }
        None
    }
}

/// Each tick's work.
impl Writers {
    pub fn has_work(&self) -> bool {
        self.is_busy
    }

    /// Takes the objects that were given to a closed connection, and end with their owner.
    pub fn take_doomed(&mut self) -> Vec<ObjectId> {
        std::mem::take(&mut self.doomed)
    }

    /// Leaves a pause of the server's out of the time that each writer has had to answer.
    pub fn exclude_pause(&mut self, pause: Pause) {
        for delegation in self.delegations.values_mut() {
            delegation.lacks_copy_since.iter_mut().for_each(|since| pause.exclude_from(since));
            delegation.recall.iter_mut().for_each(|recall| pause.exclude_from(&mut recall.since));
        }
    }

    /// Settles who writes what. It runs before a tick's diff.
    #[inline]
    pub fn review(&mut self, cx: &mut Context<'_>, now: Duration) {
        self.now = now;
        if !self.objects.is_empty() {
            self.end_late_recalls(cx, now);
            self.follow_owning_objects(cx);
            self.withhold_echoes(cx.world);
            self.notice_edits(cx.world);
        }
    }

    fn awake(&self) -> impl Iterator<Item = (ObjectId, &Delegation)> {
        self.awake.iter().filter_map(|&root| Some((root, self.delegations.get(&root)?)))
    }

    fn end_late_recalls(&mut self, cx: &mut Context<'_>, now: Duration) {
        let late = self.awake().filter_map(|(root, delegation)| {
            let recall = delegation.recall.as_ref()?;
            let is_late = now.saturating_sub(recall.since) >= self.handover_timeout;
            is_late.then_some((root, recall.next))
        });
        for (root, next) in late.collect::<Vec<_>>() {
            self.end_delegation(cx, root, next, true);
        }
    }

    /// Hands on the objects whose owning objects have changed hands or ended.
    fn follow_owning_objects(&mut self, cx: &mut Context<'_>) {
        loop {
            let (world, mut moved) = (&*cx.world, Vec::new());
            world.newly_owned().for_each(|id| self.wake_dependents(world, id));
            for (root, delegation) in self.awake().filter(|each| each.1.recall.is_none()) {
                let owner = world.connection_of(world.direct_owner(root));
                moved.extend((owner != Some(delegation.writer)).then_some(root));
            }
            moved.extend(world.newly_owned().filter(|id| {
                let object = self.objects.get(id);
                object.is_some_and(|object| object.transfer != Transfer::Server)
                    && !self.delegations.contains_key(id)
                    && world.connection_of(Owner::Object(*id)).is_some()
            }));
            if moved.is_empty() {
                return;
            }
            for root in moved {
                self.hand_to(cx, root, cx.world.direct_owner(root), false)
                    .expect("an object can keep its owner");
            }
        }
    }

    /// Keeps a writer from being sent its own writes back.
    fn withhold_echoes(&self, world: &mut World) {
        for (root, delegation) in self.awake() {
            members(world, root).for_each(|id| world.delegate(id, delegation.first_tick));
        }
    }

    /// Overrules the writers in what the game has written.
    fn notice_edits(&mut self, world: &mut World) {
        for id in world.touched_writable().collect::<Vec<_>>() {
            if let Some(grant) = self.grants.get_mut(&id) {
                grant.notice_edits(world, id);
                self.awake.extend(grant.needs_correction().then_some(grant.root));
            }
        }
    }

    /// Sends this tick's orders. It runs once relevancy is decided.
    #[inline]
    pub fn send_orders(&mut self, cx: &mut Context<'_>) {
        self.is_busy = false;
        if !self.delegations.is_empty() {
            for &Decision { connection, block: index, objects, .. } in cx.decisions {
                let block = cx.world.block(index);
                let owned = block.owned_by(objects, cx.connections[connection].id);
                block.ids(index, owned).for_each(|id| self.wake(cx.world, id));
            }
        }
        let mut awake = std::mem::take(&mut self.awake);
        awake.retain(|&root| self.update_writer(cx, root));
        self.awake = awake;
        if self.master.is_required {
            if self.master.current.is_none() {
                self.appoint(cx, Master::candidate(cx.connections));
            }
            self.master.announce(cx);
        }
    }

    /// Sends the orders of one delegation. Returns true if it has to stay awake.
    fn update_writer(&mut self, cx: &mut Context<'_>, root: ObjectId) -> bool {
        let Some(delegation) = self.delegations.get_mut(&root) else {
            return false;
        };
        let Delegation { writer, lacks_copy_since, .. } = *delegation;
        delegation.revoke_unseen(cx, &mut self.grants);
        let lacks_copy = !cx.holds_copy(writer, root);
        delegation.lacks_copy_since = lacks_copy.then(|| lacks_copy_since.unwrap_or(self.now));
        let object = &self.objects[&root];
        let terms = (object.transfer_for_clients(cx.world, root), object.spawner == Some(writer));
        // A recalled writer needs no correction: after the handover it is sent the server's values.
        let is_busy = delegation.recall.is_some()
            || !delegation.update(cx, &mut self.grants, terms, self.now);
        self.is_busy |= is_busy;
        is_busy || lacks_copy && cx.presence(writer, root) != Presence::Unwanted
    }
}

/// Changes a root's owner at once.
fn set_owner_now(cx: &mut Context<'_>, id: ObjectId, owner: Owner) -> Result<(), Error> {
    let previous = cx.world.block_of(id).map(|_| cx.world.direct_owner(id))?;
    if cx.world.root_of(id) != id {
        return Err(Error::IsSubobject(id));
    }
    if previous != owner && cx.relevancy.object(id).use_owner_relevancy {
        cx.world.check_owner(id, owner)?;
        if let Owner::Object(leader) = owner {
            cx.relevancy.prepare_to_follow(cx.world, id, leader)?;
        }
        cx.relevancy.mark_dirty(id);
    }
    cx.world.set_owner(id, owner)
}

/// Answers the claim that began a handover, if one did.
fn refuse_claimant(cx: &mut Context<'_>, object: ObjectId, recall: &Recall, reason: Refusal) {
    if let (Owner::Connection(claimant), true) = (recall.next, recall.is_claim) {
        cx.order(claimant, Order::Refuse { object, reason });
    }
}
