//! The end of a connection or of an object. Nearly every part must hear of it, in the order here.

use super::Server;
use super::connection::Connection;
use super::fan_out::holders;
use super::world::World;
use crate::base::error::DisconnectReason;
use crate::base::id::{ConnectionId, ObjectId};
use crate::event::ServerEvent;

/// Connections.
impl Server {
    /// Closes a connection if it is open, or keeps it if its client may return. That client is sent
    /// nothing more but the reason.
    pub(super) fn close(&mut self, id: ConnectionId, reason: DisconnectReason) {
        match self.connections.get(id) {
            Ok(connection) if !connection.outlasts(&reason) => self.close_for_good(id, reason),
            Ok(connection) if connection.has_client() => {
                let last = self.suspend(id, reason.clone());
                self.closing.notify(last, reason);
            }
            _ => {}
        }
    }

    pub(super) fn close_for_good(&mut self, id: ConnectionId, reason: DisconnectReason) {
        if let Some(connection) = self.remove_connection(id, reason.clone()) {
            self.closing.notify(connection, reason);
        }
    }

    /// Closes an open connection, and goes on sending its client what it is owed.
    pub(super) fn close_gracefully(&mut self, id: ConnectionId, reason: DisconnectReason) {
        let Self { world, relevancy, fan_out, calls, .. } = self;
        let connection = &mut self.connections[id.index()];
        if !connection.admitted || connection.liveness.is_leaving() || connection.is_away() {
            connection.channel().refuse_waiting();
            return self.close(id, reason);
        }
        connection.drop_report();
        let has_removals = connection.queue_last_state(
            world,
            relevancy,
            &fan_out.subscriptions,
            &calls.multicasts,
        );
        let connection = self.remove_connection(id, reason.clone()).expect("it is open");
        self.closing.drain(connection, reason, has_removals);
    }

    /// Has each part forget an open connection's client, and keep what belongs to the player.
    /// Returns what the connection itself has forgotten.
    pub(super) fn suspend(&mut self, id: ConnectionId, reason: DisconnectReason) -> Connection {
        let last = self.connections[id.index()].go_away(reason.clone(), self.world.tick());
        // Otherwise this is an attempt to return, of which nothing else has heard.
        if last.is_established() {
            self.forget_client(&last);
            self.relevancy.suspend_connection(id);
            self.levels.suspend_connection(id);
            self.world.events.push(ServerEvent::Away { connection: id, reason });
            let (authority, cx) = &mut self.authority();
            authority.suspend_connection(cx, id);
        }
        last
    }

    /// Drops what the parts know of a client, whether or not its player may return.
    pub(super) fn forget_client(&mut self, connection: &Connection) {
        let id = connection.id;
        connection.profile().inspect(|profile| self.profiler.note_closed(profile));
        self.fan_out.subscriptions.leave(id.index(), &connection.views);
        self.fan_out.parked_copies.remove_connection(id.index());
        self.calls.end_requests(id, &mut self.world);
        self.inbound.remove_connection(id);
        self.stepping.remove_connection(id);
    }

    fn remove_connection(
        &mut self,
        id: ConnectionId,
        reason: DisconnectReason,
    ) -> Option<Connection> {
        let connection = self.connections.remove(id).ok()?;
        self.forget_client(&connection);
        self.relevancy.remove_connection(id);
        self.calls.note_closed(&connection);
        self.key_requests.remove_connection(id);
        self.authority.remove_connection(id);
        self.levels.remove_connection(id);

        let by_game = matches!(reason, DisconnectReason::ClosedByServer(_));
        self.world.events.push(ServerEvent::Disconnected { connection: id, reason });
        self.ended.note_closed(id, &self.world.remove_connection(id), by_game);

        let mut closed = self.authority.writers.remove_writer(id, &self.connections);
        loop {
            let (authority, mut cx) = self.authority();
            match authority.writers.pass_on(&mut cx, &mut closed) {
                Some(root) => self.despawn_or_release(root),
                None => return Some(connection),
            }
        }
    }
}

/// Live objects.
impl Server {
    pub(super) fn despawn_or_release(&mut self, id: ObjectId) {
        match self.world.pool_slot_of(id) {
            Some(_) => self.release_life(id),
            None => self.despawn_and_drop(id),
        }
    }

    pub(super) fn despawn_and_drop(&mut self, id: ObjectId) {
        let (object_type, place) = self.despawn_object(id);
        self.world.store_mut(object_type).drop_value(place);
    }

    /// Ends an object, and takes a pooled one out of its pool. Returns the type and place of its
    /// value, which the caller must take out.
    pub(super) fn despawn_object(&mut self, id: ObjectId) -> (usize, usize) {
        let (object_type, place) = self.end_object(id);
        if let Some(pool_slot) = self.world.pool_slot_of(id) {
            self.pools.retire(&mut self.fan_out.parked_copies, id, object_type, pool_slot);
        }
        (object_type, place)
    }

    /// Ends a life of a pooled object, and parks its value.
    pub(super) fn release_life(&mut self, id: ObjectId) {
        let last_owner = self.world.access(id).owner;
        self.pools.check_owner_early(id, &mut self.world, &self.relevancy);
        let value = self.end_object(id);
        self.pools.park(&mut self.world, &mut self.fan_out.parked_copies, id, value, last_owner);
    }

    /// Ends an object after its subobjects. Returns the type and place of its value.
    fn end_object(&mut self, id: ObjectId) -> (usize, usize) {
        let (authority, mut cx) = self.authority();
        authority.remove_object(&mut cx, id);
        let Self { world, relevancy, fan_out, connections, calls, levels, .. } = self;
        let ending = world.with_descendants(id);
        if world.parent_of(id).is_some() {
            world.skip_wait(world.root_of(id));
        }

        // An object that ends before its first tick is normally never sent. Clients still get a
        // life of a pooled object, and an object that a reliable call or message needs.
        let is_unsent_life = world.pool_slot_of(id).is_some() && !world.is_published(id);
        let is_needed = calls.needs(id) && !is_unsent_life;
        let must_send_now =
            |world: &World, id| is_unsent_life || is_needed && !world.is_published(id);
        relevancy.catch_up(world, id, must_send_now(world, id), None);
        for &id in &ending {
            if must_send_now(world, id) {
                world.copy_final_state(id);
                fan_out.show_brief_life(id, world, relevancy, connections);
            } else {
                fan_out.guard_final_state(id, world, relevancy, connections);
            }
            if is_needed {
                calls.announce_ending(id, world.tick() + 1, fan_out, connections);
            }
            if world.block(id.block()).placed & id.bit() != 0 {
                levels.note_destroyed(relevancy.object(id).level.expect("it is placed"), id);
            }
        }

        for &id in ending[1..].iter().rev() {
            relevancy.remove(world, id);
            let (object_type, place) = world.despawn(id);
            world.store_mut(object_type).drop_value(place);
        }
        relevancy.remove(world, id);
        let (object_type, place) = world.despawn(id);
        if let Some(pool_slot) = world.pool_slot_of(id) {
            let holders = holders(&fan_out.subscriptions, id, connections);
            fan_out.parked_copies.add_holders((object_type, pool_slot), holders);
        }
        (object_type, place)
    }
}
