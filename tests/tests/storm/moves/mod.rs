//! What the games and the network do between two steps.

use replicate_runtime::prelude::*;

use crate::game::objects::Kind;
use crate::generator::Generator;
use crate::model::Object;
use crate::run::Storm;
use crate::settings::{Decoys, Scene, Settings};

/// Lists a module's moves, each with how often it comes.
macro_rules! moves {
    ($($name:ident: $weight:literal,)+) => {
        pub const MOVES: &[super::Move] =
            &[$(super::Move { name: stringify!($name), weight: $weight, make: $name }),+];
    };
}

mod authority;
mod calls;
mod conditions;
mod levels;
mod lifetime;
mod network;
mod prediction;
mod relevancy;
mod teams;
mod writes;

pub use network::Faults;

pub struct Move {
    pub name: &'static str,
    weight: usize,
    /// It returns `None` if it has found nothing to do.
    make: fn(&mut Storm<'_>) -> Option<()>,
}

const TOPICS: &[&[Move]] = &[
    writes::MOVES,
    lifetime::MOVES,
    conditions::MOVES,
    teams::MOVES,
    relevancy::MOVES,
    calls::MOVES,
    authority::MOVES,
    network::MOVES,
    prediction::MOVES,
    levels::MOVES,
];

pub fn all() -> impl Iterator<Item = &'static Move> {
    TOPICS.iter().copied().flatten()
}

/// One seed's moves, each as many times as it is likely. Each seed leaves some out and favours
/// others, so that a rare combination is common in some.
pub fn choices(settings: &Settings, random: &mut Generator) -> Vec<&'static Move> {
    let mut choices = vec![&writes::MOVES[0]; 10];
    for &topic in TOPICS {
        let favour = match settings.scene {
            Scene::Carts if topic[0].name == authority::MOVES[0].name => 6,
            Scene::Carts => random.any(&[0, 1]),
            _ => random.any(&[0, 1, 1, 1, 3]),
        };
        for each in topic {
            let copies = each.weight * favour * random.any(&[0, 1, 1, 1, 1, 6]);
            choices.extend(std::iter::repeat_n(each, copies));
        }
    }
    if !settings.has_levels {
        choices.retain(|each| levels::MOVES.iter().all(|other| other.name != each.name));
    }
    if settings.decoys != Decoys::Off {
        // These would keep a decoy in the shadow beyond its tick.
        choices.retain(|each| {
            !["switch_copy_mode", "pause_or_resume", "set_rate"].contains(&each.name)
        });
    }
    choices
}

impl Storm<'_> {
    pub fn make(&mut self, next: &Move) {
        if (next.make)(self).is_some() {
            self.trace(format_args!("  ^ {}", next.name));
            self.coverage.note_move(next.name);
            self.read_carts();
        }
    }

    fn server(&mut self) -> &mut Server {
        self.sim.server_mut()
    }

    /// A live object that `fits`, with its id. Those of a few families are chosen most often.
    fn object(&mut self, fits: impl Fn(&Object) -> bool) -> Option<(usize, ObjectId)> {
        let (objects, live) = (&self.model.objects, &self.model.live);
        // A crowd would draw nearly every move.
        let skips_crowd = self.model.settings.scene == Scene::Crowd && self.random.one_in(2);
        let is_favoured = self.random.one_in(2);
        let fits = |&&index: &&usize| {
            let object = &objects[index];
            fits(object) && !(skips_crowd && matches!(object.kind, Kind::Particle | Kind::Sensor))
        };
        let favoured =
            live.iter().filter(|&&index| is_favoured && objects[index].root.is_multiple_of(4));
        let mut found: Vec<_> = favoured.filter(fits).collect();
        if found.is_empty() {
            found.extend(live.iter().filter(fits));
        }
        let index = *self.random.rng.choice(found)?;
        self.trace(format_args!("  {:?} {}", objects[index].kind, objects[index].id));
        Some((index, objects[index].id))
    }

    fn root(&mut self) -> Option<(usize, ObjectId)> {
        self.object(|object| object.parent.is_none())
    }

    fn any_player(&mut self) -> (usize, ConnectionId) {
        let player = self.random.rng.usize(..self.players.len());
        self.trace(format_args!("  connection {}", self.players[player].id));
        (player, self.players[player].id)
    }

    /// A player whose connection is open on the server.
    fn player(&mut self) -> Option<(usize, ConnectionId)> {
        Some(self.any_player()).filter(|&(player, _)| !self.model.peers[player].closed)
    }

    /// One of the options, which a trace shows.
    fn choose<T: Copy + std::fmt::Debug>(&mut self, options: &[T]) -> T {
        let choice = self.random.any(options);
        self.trace(format_args!("  {choice:?}"));
        choice
    }

    fn flag(&mut self) -> bool {
        self.choose(&[false, true])
    }

    /// For a setting that hides much while it is on.
    fn rare_flag(&mut self) -> bool {
        self.choose(&[false, false, true])
    }
}
