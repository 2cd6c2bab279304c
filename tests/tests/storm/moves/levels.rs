//! Maps, levels that stream, and their placed objects.

use replicate_runtime::{Condition, Level, LevelId};

use super::writes::rewrite;
use crate::game::objects::{GameObject, Kind};
use crate::run::Storm;
use crate::settings::Scene;

moves! {
    change_map: 1,
    open_level: 2,
    close_level: 1,
    stream_level: 6,
    set_level: 3,
}

const PLACED: &[Kind] =
    &[Kind::Particle, Kind::Sensor, Kind::Pawn, Kind::Chest, Kind::Cart, Kind::Gear];

impl Storm<'_> {
    /// Opens a level of random objects. Their keys are their indices in the model.
    fn open_level(&mut self, is_map: bool) {
        let (first, tick) = (self.model.objects.len(), self.model.tick + 1);
        let is_large = is_map && self.model.settings.scene == Scene::Crowd;
        let (mut level, mut placed) = (Level::new(), Vec::new());
        for index in first..first + if is_large { 150 } else { self.random.rng.usize(..6) } {
            let parent = (index > first && self.random.one_in(4)).then(|| index - 1);
            let parent = parent.filter(|_| !is_large || index % 2 == 1);
            let kind = match (is_large, parent) {
                (true, Some(_)) => Kind::Sensor,
                (true, None) => Kind::Particle,
                (false, Some(_)) => self.random.any(&[Kind::Gear, Kind::Sensor, Kind::Chest]),
                (false, None) => self.random.any(PLACED),
            };
            with_type!(kind, T => {
                let mut value = T::default();
                // A client knows all of its own level, and the checks would take that for a leak.
                let shared = kind.properties().iter().filter(|it| it.condition() == Condition::None);
                // The checks expect a handler to have heard of any health but the default.
                for property in shared.filter(|it| it.name() != "health") {
                    rewrite(&mut value, index, property.index(), tick, &mut self.random);
                }
                placed.push((kind, parent, value.state()));
                match parent {
                    Some(parent) => level.place_under(parent as u64, index as u64, value),
                    None => level.place(index as u64, value),
                }
            });
        }
        let server = self.sim.server_mut();
        let id = if is_map {
            server.change_map("map", &level)
        } else {
            server.open_level("part", &level)
        };
        let id = id.unwrap();
        self.trace(format_args!("  new level {id}"));
        if is_map {
            self.model.map = Some(id);
            self.model.peers.iter_mut().for_each(|peer| peer.syncs_begun += u32::from(peer.joined));
        }
        self.model.levels.insert(id, level);
        self.model.open_levels.push(id);
        for (index, (kind, parent, state)) in (first..).zip(placed) {
            let object = with_type!(kind, T => self.sim.server().placed::<T>(id, index as u64).unwrap().id());
            self.trace(format_args!("  placed {kind:?} {object}"));
            self.random.targets.push(object);
            self.model.add(object, kind, parent, state);
            let added = &mut self.model.objects[index];
            (added.placed_in, added.interest.level) = (Some(id), Some(id));
        }
    }

    /// Ends a level's objects one by one, so that the model knows what each client could see then.
    fn empty_level(&mut self, level: LevelId) {
        while let Some(&first) =
            self.model.live.iter().find(|&&it| self.model.level(it) == Some(level))
        {
            match self.model.objects[first].pooled {
                true => self.release(first),
                false => self.despawn(first),
            }
        }
        self.model.open_levels.retain(|&open| open != level);
        self.model.map.take_if(|map| *map == level);
    }

    fn any_level(&mut self) -> Option<LevelId> {
        let level = *self.random.rng.choice(&self.model.open_levels)?;
        self.trace(format_args!("  level {level}"));
        Some(level)
    }

    fn note_closed_levels(&mut self) {
        for peer in &mut self.model.peers {
            peer.loaded.retain(|level, _| self.model.open_levels.contains(level));
        }
    }

    /// Each client's game takes a few steps to load a level.
    pub fn load_some_levels(&mut self) {
        for player in &mut self.players {
            for (level, is_loaded) in player.observer.levels.iter_mut() {
                if !*is_loaded && self.random.one_in(4) {
                    let client = self.sim.client_mut(player.id);
                    client.load_level(*level, &self.model.levels[level]).unwrap();
                    *is_loaded = true;
                }
            }
        }
    }
}

fn change_map(storm: &mut Storm<'_>) -> Option<()> {
    storm.random.one_in(4).then_some(())?;
    storm.model.open_levels.clone().into_iter().for_each(|level| storm.empty_level(level));
    storm.open_level(true);
    storm.note_closed_levels();
    Some(())
}

fn open_level(storm: &mut Storm<'_>) -> Option<()> {
    (storm.model.open_levels.len() < 3).then(|| storm.open_level(false))
}

fn close_level(storm: &mut Storm<'_>) -> Option<()> {
    let level = storm.any_level().filter(|_| storm.random.one_in(3))?;
    storm.empty_level(level);
    storm.server().close_level(level).unwrap();
    storm.note_closed_levels();
    Some(())
}

fn stream_level(storm: &mut Storm<'_>) -> Option<()> {
    let (level, (player, id), off) = (storm.any_level()?, storm.player()?, storm.rare_flag());
    storm.server().stream_level(id, level, !off).unwrap();
    if off && storm.model.map != Some(level) {
        storm.model.peers[player].loaded.remove(&level);
    }
    Some(())
}

fn set_level(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.placed_in.is_none())?;
    let level = storm.any_level().filter(|_| storm.flag());
    storm.server().set_level(id, level).unwrap();
    storm.model.objects[index].interest.level = level;
    Some(())
}
