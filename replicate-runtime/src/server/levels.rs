//! The open levels, and how far each client has come with each.
//!
//! For one client, a level goes through these [stages](Stage):
//!
//! 1. The server *offers* it, because it is the map or the game streams it to that client.
//! 2. The client says that it has *loaded* it. Relevancy then lets the level's objects through.
//! 3. The server *withdraws* it, and the client's copies of those objects end.
//! 4. Once the client has acknowledged those ends, and has been sent the earlier calls and messages,
//!    it is told to unload.
//!
//! A packet from before the end of a copy cannot bring the copy back. So after step 4 nothing of the
//! level can apply, however late it comes. An offer waits until each earlier withdrawal has reached
//! that step. So a client unloads one map before it hears of the next, and never has two levels that
//! share a block.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::ops::Range;

use super::connection::{Connection, ConnectionTable};
use super::fan_out::FanOut;
use super::interest::Relevancy;
use super::rpc::Calls;
use super::tracking::View;
use super::world::World;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, LevelId, ObjectId};
use crate::base::limits::MAX_LEVELS;
use crate::event::ServerEvent;
use crate::protocol::level::LevelIndex;
use crate::protocol::wire::{Fingerprint, LevelLoaded, LevelNotice, Offer};

pub(super) struct OpenLevel {
    name: String,
    fingerprint: Fingerprint,
    pub index: LevelIndex,
    /// The numbers of the placed objects that have been despawned.
    destroyed: Vec<u32>,
}

type OpenLevels = BTreeMap<LevelId, OpenLevel>;

enum Stage {
    /// It has been waiting for its offer since this tick.
    Due(u64),
    /// In this tick.
    Offered(u64),
    /// With the numbers of the despawned objects that the client has yet to be told of.
    Loaded(Vec<u32>),
    Withdrawn(Withdrawal),
}

struct Withdrawal {
    /// The tick that acts on it.
    tick: u64,
    /// The serial of the last call or message before it.
    serial: u64,
    /// By block, the copies that were ending after that tick, and still are.
    ending: Vec<(usize, u64)>,
}

#[derive(Default)]
struct ClientLevels {
    /// The levels that the game streams to the client.
    streamed: BTreeSet<LevelId>,
    stages: BTreeMap<LevelId, Stage>,
    /// Whether a tick has nothing to do for the client.
    is_quiet: bool,
}

/// The other parts that levels work with.
pub(super) struct Context<'a> {
    pub world: &'a mut World,
    pub relevancy: &'a mut Relevancy,
    pub fan_out: &'a mut FanOut,
    pub calls: &'a mut Calls,
}

#[derive(Default)]
pub(super) struct Levels {
    open: OpenLevels,
    /// How many levels have ever been opened.
    opened: u32,
    /// By connection index. It may be short.
    clients: Vec<ClientLevels>,
}

/// What the game does.
impl Levels {
    pub fn get(&self, level: LevelId) -> Result<&OpenLevel, Error> {
        self.open.get(&level).ok_or(Error::NoSuchLevel(level))
    }

    pub fn ids(&self) -> Vec<LevelId> {
        self.open.keys().copied().collect()
    }

    pub fn check_room(&self) -> Result<(), Error> {
        let has_room = self.open.len() < MAX_LEVELS && self.opened < u32::MAX;
        has_room.then_some(()).ok_or(Error::TooManyLevels)
    }

    pub fn open(&mut self, name: &str, fingerprint: Fingerprint, index: LevelIndex) -> LevelId {
        let level = LevelId(NonZeroU32::MIN.saturating_add(self.opened));
        self.opened += 1;
        let (name, destroyed) = (name.to_owned(), Vec::new());
        self.open.insert(level, OpenLevel { name, fingerprint, index, destroyed });
        level
    }

    /// Has every client offered a level, with a new sync, and puts new objects in it.
    pub fn set_map(
        &mut self,
        map: LevelId,
        connections: &mut ConnectionTable,
        cx: &mut Context<'_>,
    ) {
        cx.relevancy.set_map(Some(map));
        self.clients.iter_mut().for_each(|client| client.is_quiet = false);
        for connection in connections.iter_mut().filter(|connection| connection.joined) {
            cx.fan_out.start_sync(connection);
        }
    }

    /// Closes a level whose objects have all ended.
    pub fn close(&mut self, level: LevelId, cx: &mut Context<'_>) {
        let closed = self.open.remove(&level).expect("the level is open");
        closed.index.homes().for_each(|home| cx.world.unplace(home.block));
        cx.relevancy.set_map(cx.relevancy.map().filter(|&map| map != level));
        for (index, client) in self.clients.iter_mut().enumerate() {
            client.streamed.remove(&level);
            client.withdraw(index, level, cx);
        }
    }

    /// The map is every client's, whatever is said here.
    pub fn stream(&mut self, to: &mut Connection, level: LevelId, on: bool, cx: &mut Context<'_>) {
        if cx.relevancy.map() == Some(level) {
            return;
        }
        let client = client_mut(&mut self.clients, to.id);
        if on && client.streamed.insert(level) {
            client.is_quiet = false;
            // The next tick could otherwise close the sync before it makes the offer.
            to.hold_sync(true);
        } else if !on && client.streamed.remove(&level) {
            client.withdraw(to.id.index(), level, cx);
        }
    }

    /// Notes that a placed object is being despawned.
    pub fn note_destroyed(&mut self, level: LevelId, id: ObjectId) {
        let open = self.open.get_mut(&level).expect("an object's level is open");
        let number = open.index.number_of(id).expect("the object is placed");
        open.destroyed.push(number);
        for client in &mut self.clients {
            if let Some(Stage::Loaded(untold)) = client.stages.get_mut(&level) {
                untold.push(number);
                client.is_quiet = false;
            }
        }
    }

    /// A client that returns is offered its levels again.
    pub fn suspend_connection(&mut self, id: ConnectionId) {
        let client = client_mut(&mut self.clients, id);
        client.stages.clear();
        client.is_quiet = false;
    }

    pub fn remove_connection(&mut self, id: ConnectionId) {
        self.clients.get_mut(id.index()).map(std::mem::take);
    }
}

/// What clients do, and the tick.
impl Levels {
    /// An answer to an offer that has been withdrawn since is ignored.
    pub fn receive(&mut self, from: ConnectionId, loaded: LevelLoaded, cx: &mut Context<'_>) {
        let (client, level) = (client_mut(&mut self.clients, from), loaded.level);
        let Some(stage) = client.stages.get_mut(&level) else { return };
        if matches!(*stage, Stage::Offered(tick) if tick == loaded.offer_tick) {
            *stage = Stage::Loaded(self.open[&level].destroyed.clone());
            client.is_quiet = false;
            cx.relevancy.set_loaded(cx.world, from.index(), level, true);
            cx.world.events.push(ServerEvent::LevelLoaded { connection: from, level });
        }
    }

    /// Waiting for a client to load is no work.
    pub fn has_work(&self, connections: &ConnectionTable) -> bool {
        let is_quiet =
            |id: ConnectionId| self.clients.get(id.index()).is_some_and(|it| it.is_quiet);
        self.opened != 0 && connections.iter().any(|it| it.joined && !is_quiet(it.id))
    }

    /// Tells clients what is due, once the tick's decisions have reached their views.
    pub fn update(&mut self, connections: &mut ConnectionTable, cx: &mut Context<'_>) {
        if self.opened == 0 {
            return;
        }
        for connection in connections.iter_mut().filter(|connection| connection.joined) {
            let client = client_mut(&mut self.clients, connection.id);
            if !client.is_quiet {
                client.update(&self.open, connection, cx);
            }
        }
    }
}

fn client_mut(clients: &mut Vec<ClientLevels>, id: ConnectionId) -> &mut ClientLevels {
    clients.resize_with(clients.len().max(id.index() + 1), ClientLevels::default);
    &mut clients[id.index()]
}

impl ClientLevels {
    fn withdraw(&mut self, connection: usize, level: LevelId, cx: &mut Context<'_>) {
        self.is_quiet = false;
        match self.stages.get_mut(&level) {
            None | Some(Stage::Withdrawn(_)) => {}
            Some(Stage::Due(_)) => _ = self.stages.remove(&level),
            Some(stage) => {
                let (tick, serial) = (cx.world.tick() + 1, cx.calls.serial());
                *stage = Stage::Withdrawn(Withdrawal { tick, serial, ending: Vec::new() });
                cx.relevancy.set_loaded(cx.world, connection, level, false);
            }
        }
    }

    fn update(&mut self, open: &OpenLevels, connection: &mut Connection, cx: &mut Context<'_>) {
        self.is_quiet = true;
        self.tell_of_destroyed(open, connection, cx);
        let oldest_withdrawal = self.finish_withdrawals(connection, cx);
        self.is_quiet &= oldest_withdrawal.is_none();

        let (tick, mut is_loading) = (cx.world.tick(), false);
        for level in cx.relevancy.map().into_iter().chain(self.streamed.iter().copied()) {
            let stage = self.stages.entry(level).or_insert(Stage::Due(tick));
            if matches!(*stage, Stage::Due(since) if oldest_withdrawal.is_none_or(|it| it > since))
            {
                *stage = Stage::Offered(tick);
                cx.calls.send_internal(connection, open[&level].offer(tick).message(level));
            }
            is_loading |= !matches!(stage, Stage::Loaded(_));
        }
        connection.hold_sync(is_loading);
    }

    fn tell_of_destroyed(&mut self, open: &OpenLevels, to: &mut Connection, cx: &mut Context<'_>) {
        for (&level, stage) in &mut self.stages {
            let Stage::Loaded(untold) = stage else { continue };
            // The news waits for the end of the client's copy, so that no copy can follow it.
            let is_gone = |number: &mut u32| {
                let (_, id) = open[&level].index.object(*number).expect("it was placed");
                let view = to.view_of(id, &cx.fan_out.subscriptions);
                !cx.world.has_slot(id) || view.map_or(0, View::interest) & id.bit() == 0
            };
            for part in runs(untold.extract_if(.., is_gone).collect()).chunks(LevelNotice::MAX_RUNS)
            {
                cx.calls.send_internal(to, LevelNotice::Destroyed(part.into()).message(level));
            }
            self.is_quiet &= untold.is_empty();
        }
    }

    /// Has the client unload the levels that it can. Returns the tick of the oldest other withdrawal.
    fn finish_withdrawals(&mut self, to: &mut Connection, cx: &mut Context<'_>) -> Option<u64> {
        let mut oldest = None::<u64>;
        self.stages.retain(|&level, stage| {
            let Stage::Withdrawn(Withdrawal { tick, serial, ending }) = stage else { return true };
            if *tick == cx.world.tick() {
                *ending = ending_copies(to);
            }
            ending.retain_mut(|(block, objects)| {
                let view = cx.fan_out.subscriptions.view(*block, to.id.index());
                *objects &= view.map_or(0, |view| to.views[view].leaving());
                *objects != 0
            });
            let must_wait = !ending.is_empty() || to.has_waiting_up_to(*serial);
            match must_wait {
                true => oldest = Some(oldest.map_or(*tick, |oldest| oldest.min(*tick))),
                false => cx.calls.send_internal(to, LevelNotice::Unload.message(level)),
            }
            must_wait
        });
        oldest
    }
}

impl OpenLevel {
    fn offer(&self, tick: u64) -> LevelNotice {
        let (name, homes) = (self.name.clone(), self.index.homes().collect());
        LevelNotice::Offer(Offer { tick, name, fingerprint: self.fingerprint, homes })
    }
}

/// All of a connection's copies that are ending, by block. Those of one level cannot be told from
/// the rest, since a despawned object is in no level.
fn ending_copies(connection: &Connection) -> Vec<(usize, u64)> {
    let views = connection.views.backlogged.iter().map(|&index| &connection.views[index]);
    views.map(|view| (view.block, view.leaving())).collect()
}

/// Sorts numbers into runs of consecutive ones.
fn runs(mut numbers: Vec<u32>) -> Vec<Range<u32>> {
    numbers.sort_unstable();
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u32).collect()
}
