//! Levels that open, stream and close, so that their notices and spawns are among the packets.

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{Level, LevelId, Name};

use super::pick;

#[derive(Replicated, Clone, Debug, Default)]
pub struct Gate {
    pub sign: Name,
    pub width: u16,
    #[rep(cond = "OwnerOnly")]
    pub code: u8,
    #[rep(max_len = 12)]
    pub bars: FastArray<u8>,
}

fn level() -> Level {
    let gate =
        |width| Gate { sign: "exit".into(), width, code: 1, bars: [1, 2].into_iter().collect() };
    let mut level = Level::new();
    level.place(1, gate(3)).place(2, gate(4)).place(3, gate(5)).place_under(3, 4, gate(6));
    level
}

pub fn host(server: &mut Server, open: &mut Option<LevelId>, rng: &mut Rng) -> Option<()> {
    let (gate, connection) =
        (pick(server.iter::<Gate>(), rng), rng.choice(server.connections().collect::<Vec<_>>()));
    let id = *open.get_or_insert_with(|| server.open_level("yard", &level()).unwrap());
    match rng.u8(..60) {
        0..12 => _ = server.stream_level(connection?, id, rng.u8(..6) > 0),
        12..15 => server.get_mut(gate?)?.width = rng.u16(..),
        15 => super::edit_array(&mut server.get_mut(gate?)?.bars, rng.u8(..), rng),
        16 => _ = server.set_owner(gate?, connection),
        17 => _ = server.despawn(gate?),
        18 => _ = server.tear_off(gate?),
        19 => server.close_level(open.take()?).unwrap(),
        _ => {}
    }
    Some(())
}

/// Loads the level that an event offers, if it is one that does.
pub fn load(client: &mut Client, event: &ClientEvent) {
    if let ClientEvent::LoadLevel { level: id, .. } = *event {
        _ = client.load_level(id, &level());
    }
}
