//! Carries each tick's news from the world to the views that it concerns.

use std::collections::VecDeque;
use std::time::Duration;

use super::connection::Connection;
use super::roster::Roster;
use crate::choose::View;
use crate::diff::{Access, Audience, News, World};
use crate::mask::ones;
use crate::{ConnectionId, ObjectId};

/// A view, as its block knows it.
#[derive(Clone, Copy)]
struct Watcher {
    connection: u32,
    view: u32,
}

/// Despawned objects, which keep their slots and final state until every copy is gone.
struct Remains {
    block: usize,
    objects: u64,
    tick: u64,
    time: Duration,
}

#[derive(Default)]
pub(super) struct Spreader {
    /// By block.
    watchers: Vec<Vec<Watcher>>,
    remains: VecDeque<Remains>,
}

impl Spreader {
    pub fn spread(&mut self, now: Duration, world: &mut World, roster: &mut Roster) {
        for block in self.watchers.len()..world.blocks.len() {
            self.watchers.push(Vec::new());
            for connection in roster.iter_mut().filter(|connection| connection.joined) {
                self.watch(connection, block);
            }
        }
        while let Some((id, before)) = world.pop_access_edit() {
            self.spread_access(id, &before, world, roster);
        }
        for connection in roster.iter_mut() {
            if connection.replay != connection.replay_in_force {
                switch_replay(connection, world);
            }
        }
        for &(block, news) in &world.news {
            self.spread_news(block, &news, world.tick, roster);
            if news.despawned != 0 {
                self.remains.push_back(Remains {
                    block,
                    objects: news.despawned,
                    tick: world.tick,
                    time: now,
                });
            }
        }
        for connection in roster.iter_mut().filter(|connection| connection.is_due_to_join()) {
            self.join(connection, world);
        }
    }

    fn watch(&mut self, connection: &mut Connection, block: usize) -> u32 {
        let view = connection.views.add(block);
        self.watchers[block].push(Watcher { connection: connection.id.index() as u32, view });
        view
    }

    fn join(&mut self, connection: &mut Connection, world: &World) {
        connection.joined = true;
        let mut owned = vec![0; world.blocks.len()];
        for id in world.owned_by(connection.id) {
            owned[id.block()] |= id.bit();
        }
        for (index, block) in world.blocks.iter().enumerate() {
            let view = self.watch(connection, index);
            connection.views.edit(view, |view| {
                view.owned = owned[index];
                view.want(block.published);
                (view.elders, view.joined_at) = (block.published, world.tick);
            });
        }
    }

    pub fn leave(&mut self, connection: &Connection) {
        for (_, block) in connection.views.blocks() {
            self.watchers[block]
                .retain(|watcher| watcher.connection as usize != connection.id.index());
        }
    }

    #[inline]
    fn spread_news(&self, block: usize, news: &News, tick: u64, roster: &mut Roster) {
        for watcher in &self.watchers[block] {
            let connection = &mut roster[watcher.connection as usize];
            let replay = connection.replay_in_force;
            let changed = |owner| news.changed[Audience { owner, replay }.index()];
            connection.views.edit(watcher.view, |view| {
                view.changed(tick, changed(false) & !view.owned | changed(true) & view.owned);
                view.want(news.spawned);
                if news.despawned != 0 {
                    view.despawned(news.despawned);
                }
            });
        }
    }

    fn spread_access(&self, id: ObjectId, before: &Access, world: &mut World, roster: &mut Roster) {
        let after = world.blocks[id.block()].details[id.slot()].access.clone();
        let same_to_others = before.is_same_to_others(&after);
        for watcher in &self.watchers[id.block()] {
            let connection = &mut roster[watcher.connection as usize];
            let replay = connection.replay_in_force;
            let audience =
                |access: &Access| Audience { owner: access.owner == Some(connection.id), replay };
            let (old, new) = (audience(before), audience(&after));
            if old.owner || new.owner || !same_to_others {
                connection.views.edit(watcher.view, |view| {
                    view.owned = view.owned & !id.bit() | u64::from(new.owner) << id.slot();
                    reconsider(view, id.slot(), (before, old), (&after, new), world);
                });
            }
        }
    }

    /// Frees the slots of despawned objects, and returns a connection that has held one up for
    /// too long.
    ///
    /// Slots rest for the length of the history first. Which id a new object gets then seldom
    /// depends on how fast any client acknowledges, and so tells other clients nothing.
    pub fn bury(
        &mut self,
        now: Duration,
        history_ticks: u64,
        patience: Duration,
        world: &mut World,
        roster: &Roster,
    ) -> Option<ConnectionId> {
        while let Some(remains) =
            self.remains.front().filter(|remains| remains.tick + history_ticks <= world.tick)
        {
            let watchers = self.watchers[remains.block].iter();
            let mut views =
                watchers.map(|watcher| (&roster[watcher.connection as usize], watcher.view));
            let holder = views.find(|(connection, view)| {
                connection.views[*view].announced & remains.objects != 0
            });
            if let Some((connection, _)) = holder {
                return (now.saturating_sub(remains.time) >= patience).then_some(connection.id);
            }
            world.release(remains.block, remains.objects);
            self.remains.pop_front();
        }
        None
    }
}

fn switch_replay(connection: &mut Connection, world: &mut World) {
    let replay = connection.replay;
    connection.replay_in_force = replay;
    for (index, block) in connection.views.blocks().collect::<Vec<_>>() {
        connection.views.edit(index, |view| {
            for slot in ones(view.wanted | view.announced) {
                let access = world.blocks[block].details[slot].access.clone();
                let audience = |replay| Audience { owner: view.owned >> slot & 1 == 1, replay };
                let (old, new) = (audience(!replay), audience(replay));
                reconsider(view, slot, (&access, old), (&access, new), world);
            }
        });
    }
}

/// Has a view send an object afresh, if what it may see of it or its role is not as it was.
fn reconsider(
    view: &mut View,
    slot: usize,
    old: (&Access, Audience),
    new: (&Access, Audience),
    world: &mut World,
) {
    // An object that waits for its turn is stamped too, or its first patch would tell whether
    // the property was written while it was withheld.
    if (view.wanted | view.announced) >> slot & 1 == 0 {
        return;
    }
    let block = &world.blocks[view.block];
    let shelf = &mut world.shelves[block.object_type];
    let role =
        |(access, audience): (&Access, Audience)| (audience.owner, access.is_autonomous(audience));
    let mut differs = role(old) != role(new);
    for (place, &property) in shelf.table.layout.conditional.iter().enumerate() {
        let [was, is] = [old, new]
            .map(|(access, audience)| access.permits(&shelf.table.layout, property, audience));
        differs |= was != is;
        if is && !was {
            shelf.stamps.set_permitted(block.place(slot), place, world.tick);
        }
    }
    if differs {
        view.access_changed(world.tick, 1 << slot);
    }
}
