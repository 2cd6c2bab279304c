//! What the games and the network do between two steps.

use replicate_runtime::prelude::*;

use crate::objects::Kind;
use crate::run::Storm;
use crate::truth::Object;
use crate::values::Pen;

/// Lists a module's moves, each with how often it comes.
macro_rules! moves {
    ($($name:ident: $weight:literal,)+) => {
        pub const MOVES: &[super::Move] =
            &[$(super::Move { name: stringify!($name), weight: $weight, make: $name }),+];
    };
}

mod audience;
mod authority;
mod calls;
mod lifetime;
mod network;
mod space;
mod writes;

pub use network::Weather;

pub struct Move {
    pub name: &'static str,
    weight: usize,
    /// It returns `None` if it has found nothing to do.
    make: fn(&mut Storm<'_>) -> Option<()>,
}

const TOPICS: [&[Move]; 7] = [
    writes::MOVES,
    lifetime::MOVES,
    audience::MOVES,
    space::MOVES,
    calls::MOVES,
    authority::MOVES,
    network::MOVES,
];

pub fn all() -> impl Iterator<Item = &'static Move> {
    TOPICS.into_iter().flatten()
}

/// One seed's moves. Each seed leaves some out and favours others, so that a rare combination is
/// common in some.
pub fn deck(pen: &mut Pen) -> Vec<&'static Move> {
    let mut deck = vec![&writes::MOVES[0]; 10];
    for topic in TOPICS {
        let favour = pen.any(&[0, 1, 1, 1, 3]);
        for each in topic {
            let copies = each.weight * favour * pen.any(&[0, 1, 1, 1, 1, 6]);
            deck.extend(std::iter::repeat_n(each, copies));
        }
    }
    deck
}

impl Storm<'_> {
    pub fn make(&mut self, next: &Move) {
        if (next.make)(self).is_some() {
            self.trace(format_args!("  ^ {}", next.name));
            self.tally.note_move(next.name);
            self.read_carts();
        }
    }

    fn server(&mut self) -> &mut Server {
        self.sim.server_mut()
    }

    /// A live object that `fits`, with its id. Those of a few families are chosen most often.
    fn object(&mut self, fits: impl Fn(&Object) -> bool) -> Option<(usize, ObjectId)> {
        let (objects, live) = (&self.truth.objects, &self.truth.live);
        let skips_motes = !self.pen.one_in(if self.truth.settings.crowd { 6 } else { 2 });
        let is_favoured = self.pen.one_in(2);
        let fits = |&&index: &&usize| {
            let object = &objects[index];
            fits(object) && !(skips_motes && object.kind == Kind::Mote)
        };
        let favoured =
            live.iter().filter(|&&index| is_favoured && objects[index].root.is_multiple_of(4));
        let mut found: Vec<_> = favoured.filter(fits).collect();
        if found.is_empty() {
            found.extend(live.iter().filter(fits));
        }
        let index = *self.pen.random.choice(found)?;
        self.trace(format_args!("  {:?} {}", objects[index].kind, objects[index].id));
        Some((index, objects[index].id))
    }

    fn root(&mut self) -> Option<(usize, ObjectId)> {
        self.object(|object| object.parent.is_none())
    }

    fn any_player(&mut self) -> (usize, ConnectionId) {
        let player = self.pen.random.usize(..self.players.len());
        self.trace(format_args!("  connection {}", self.players[player].id));
        (player, self.players[player].id)
    }

    /// A player whose connection is open on the server.
    fn player(&mut self) -> Option<(usize, ConnectionId)> {
        Some(self.any_player()).filter(|&(player, _)| !self.truth.outlooks[player].closed)
    }

    /// One of the options, which a trace shows.
    fn choose<T: Copy + std::fmt::Debug>(&mut self, options: &[T]) -> T {
        let choice = self.pen.any(options);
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
