//! The levels that the server has offered, and the placed objects of those that the game has loaded.
//!
//! A copy of a placed object starts as a clone of the game's own value, and its first version as
//! the [state](PlacedState) that both sides have taken from the level.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::storage::Storage;
use crate::base::error::{Error, LevelDifference, PacketError};
use crate::base::id::{BLOCK_SIZE, LevelId, MAX_BLOCKS, ObjectId};
use crate::base::limits::MAX_LEVELS;
use crate::base::mask::PropertySet;
use crate::event::{ClientEvent, EventQueue};
use crate::model::row::Flag;
use crate::protocol::level::{
    Level, LevelBlock, LevelIndex, PlacedState, PlacedValue, onlooker, shared_properties,
};
use crate::protocol::wire::{Fingerprint, Home, LevelLoaded, LevelNotice, Offer, SpawnOrigin};

/// The most notices in one packet's messages that wait for its state. No server sends this many.
const MAX_WAITING: usize = 4 * MAX_LEVELS;

struct Offered {
    offer: Offer,
    /// Set once the game has loaded the level.
    index: Option<LevelIndex>,
    /// The keys of the placed objects that are known to be destroyed.
    destroyed: HashSet<u64>,
}

/// One block of a loaded level.
struct LoadedBlock {
    level: LevelId,
    offer_tick: u64,
    home: Home,
    block: LevelBlock,
    shared: PropertySet,
    states: Box<[PlacedState]>,
}

/// What the spawn of a placed object starts from.
pub(super) struct PlacedSpawn<'a> {
    pub generation: u32,
    pub origin: SpawnOrigin,
    /// The properties that have their values from the level, unless the spawn carries them.
    pub shared: &'a PropertySet,
    pub state: &'a PlacedState,
}

#[derive(Default)]
pub(crate) struct Levels {
    offered: BTreeMap<LevelId, Offered>,
    /// By the server's block.
    blocks: HashMap<usize, LoadedBlock>,
    /// The notices of one packet. They wait until its state and its calls have been applied.
    waiting: Vec<(LevelId, LevelNotice)>,
    /// The homes of all offers, those that wait included. Open levels never share a block.
    homes: usize,
}

impl Levels {
    fn index(&self, level: LevelId) -> Option<&LevelIndex> {
        self.offered.get(&level)?.index.as_ref()
    }

    pub fn id_of(&self, level: LevelId, key: u64) -> Option<ObjectId> {
        self.index(level)?.id_of(key)
    }

    pub fn key_of(&self, id: ObjectId) -> Option<(LevelId, u64)> {
        let level = self.blocks.get(&id.block())?.level;
        Some((level, self.index(level)?.key_of(id)?))
    }

    pub fn is_destroyed(&self, level: LevelId, key: u64) -> bool {
        self.offered.get(&level).is_some_and(|offered| offered.destroyed.contains(&key))
    }

    /// The game's own value of a placed object.
    #[inline]
    pub(super) fn value_of(&self, id: ObjectId, object_type: usize) -> Option<&dyn PlacedValue> {
        let LoadedBlock { home, block, .. } = self.blocks.get(&id.block())?;
        let is_placed = home.generation == id.generation && block.object_type == object_type;
        Some(&*block.objects.get(id.slot()).filter(|_| is_placed)?.1.value)
    }

    /// For a spawn from a level, in a packet of `tick`. The packet is stale if that level has been
    /// unloaded since, even if another has its block by now.
    pub(super) fn spawn(
        &self,
        (block, slot): (usize, usize),
        object_type: usize,
        tick: u64,
    ) -> Result<PlacedSpawn<'_>, PacketError> {
        let loaded = self.blocks.get(&block).filter(|loaded| tick > loaded.offer_tick);
        let LoadedBlock { level, home, block, shared, states, .. } =
            loaded.ok_or(PacketError::Stale)?;
        let placed = block.objects.get(slot).filter(|_| block.object_type == object_type);
        let parent = placed.ok_or(PacketError::Inconsistent)?.1.parent;
        let parent = parent.and_then(|key| self.id_of(*level, key));
        let origin = parent.map_or(SpawnOrigin::None, SpawnOrigin::Parent);
        Ok(PlacedSpawn { generation: home.generation, origin, shared, state: &states[slot] })
    }

    /// Takes in a message from the server, for [`Storage::follow_level_notices`].
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), PacketError> {
        let (level, notice) = LevelNotice::read(bytes)?;
        if let LevelNotice::Offer(offer) = &notice {
            self.homes += offer.homes.len();
        }
        // Levels that are about to be unloaded still count.
        let fits = self.homes <= 2 * MAX_BLOCKS
            && self.offered.len() <= MAX_LEVELS
            && self.waiting.len() < MAX_WAITING;
        self.waiting.extend(fits.then_some((level, notice)));
        fits.then_some(()).ok_or(PacketError::OutOfBounds)
    }

    #[inline]
    pub(super) fn has_notices(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Tells the game to unload every level, at the end of a connection.
    pub(super) fn announce_end(&self, events: &mut EventQueue<ClientEvent>) {
        self.offered.keys().for_each(|&level| events.push(ClientEvent::UnloadLevel { level }));
    }
}

impl Storage {
    pub(super) fn follow_level_notices(&mut self, events: &mut EventQueue<ClientEvent>) {
        for (level, notice) in std::mem::take(&mut self.levels.waiting) {
            match notice {
                LevelNotice::Offer(offer) => {
                    self.unload_level(level, events);
                    events.push(ClientEvent::LoadLevel { level, name: offer.name.clone() });
                    let (index, destroyed) = Default::default();
                    self.levels.offered.insert(level, Offered { offer, index, destroyed });
                }
                LevelNotice::Destroyed(runs) => {
                    let Some(Offered { offer, index: Some(index), destroyed }) =
                        self.levels.offered.get_mut(&level)
                    else {
                        continue;
                    };
                    let end = offer.homes.len() * BLOCK_SIZE;
                    let numbers = runs.into_iter().flatten().take_while(|&it| (it as usize) < end);
                    let keys = numbers.filter_map(|number| Some(index.object(number)?.0));
                    let keys = keys.filter(|&key| destroyed.insert(key)).collect();
                    events.push(ClientEvent::PlacedDestroyed { level, keys });
                }
                LevelNotice::Unload => self.unload_level(level, events),
            }
        }
    }

    fn unload_level(&mut self, level: LevelId, events: &mut EventQueue<ClientEvent>) {
        let Some(Offered { offer, index, .. }) = self.levels.offered.remove(&level) else { return };
        self.levels.homes -= offer.homes.len();
        for home in index.iter().flat_map(LevelIndex::homes) {
            let loaded = self.levels.blocks.remove(&home.block);
            loaded.into_iter().for_each(|it| self.discard_states(&it.block, &it.states));
        }
        events.push(ClientEvent::UnloadLevel { level });
    }

    /// Takes the game's own version of a level that is on offer. Returns the answer for the server,
    /// unless there is nothing to answer.
    pub(super) fn load_level(
        &mut self,
        level: LevelId,
        own: &Level,
    ) -> Result<Option<LevelLoaded>, Error> {
        let (schema, mut fingerprint) = (self.schema().clone(), Fingerprint::default());
        let blocks = own.blocks(&schema)?;
        if self.levels.offered.get(&level).is_none_or(|offered| offered.index.is_some()) {
            return Ok(None);
        }
        let capture = |block: &LevelBlock| {
            block.capture(&schema, self.table_and_capture(block.object_type), &mut fingerprint)
        };
        let states: Vec<_> = blocks.iter().map(capture).collect();

        let offered = self.levels.offered.get_mut(&level).expect("it is on offer");
        if let Some(difference) = difference(&offered.offer, fingerprint, blocks.len()) {
            let name = offered.offer.name.clone();
            blocks.iter().zip(&states).for_each(|(block, it)| self.discard_states(block, it));
            return Err(Error::LevelMismatch { name, difference });
        }
        let (offer_tick, homes) = (offered.offer.tick, offered.offer.homes.clone());
        offered.index = Some(LevelIndex::new(&blocks, &homes));
        for ((block, states), home) in blocks.into_iter().zip(states).zip(homes) {
            let shared = self.mark_as_spawned(block.object_type, &states);
            let loaded = LoadedBlock { level, offer_tick, home, block, shared, states };
            if let Some(other) = self.levels.blocks.insert(home.block, loaded) {
                // Only a faulty server gives a block out twice.
                self.discard_states(&other.block, &other.states);
            }
        }
        Ok(Some(LevelLoaded { level, offer_tick }))
    }

    /// Gives rows the flags of an untouched object's spawn. Returns their shared properties.
    fn mark_as_spawned(&mut self, object_type: usize, states: &[PlacedState]) -> PropertySet {
        let (history, layout) = self.versions(object_type);
        for state in states {
            history.set_flag(state.row, Flag::Alive, true);
            for (place, &property) in layout.conditional.iter().enumerate() {
                let permitted = layout.properties[property].condition.holds(onlooker(false));
                history.set_flag(state.row, Flag::Permitted(place), permitted);
            }
        }
        shared_properties(layout)
    }

    fn discard_states(&mut self, block: &LevelBlock, states: &[PlacedState]) {
        states.iter().for_each(|state| self.versions(block.object_type).0.discard(state.row));
    }
}

/// How a level with this fingerprint and this many blocks differs from the one on offer.
fn difference(offer: &Offer, client: Fingerprint, blocks: usize) -> Option<LevelDifference> {
    let server = offer.fingerprint;
    if server.objects != client.objects {
        Some(LevelDifference::Count { server: server.objects, client: client.objects })
    } else if server.keys != client.keys || offer.homes.len() != blocks {
        Some(LevelDifference::Keys)
    } else {
        (server.values != client.values).then_some(LevelDifference::Values)
    }
}
