//! What comes of a client's inputs and calls.

use glam::Vec2;
use replicate_runtime::DisconnectReason;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use crate::calls::{Mark, Open};
use crate::feed;
use crate::objects::{Door, FULL_HEALTH, Item, Player, Scoreboard, Stack};
use crate::pilot::{self, Command, own_player};
use crate::simulate::{Pad, SHOT_SPEED, TICK_RATE};
use crate::simulated::Simulated;
use crate::visitor::Visitor;

/// A game of one player, on a link with a round trip of 300 ms.
struct Solo {
    game: Simulated,
    me: ConnectionId,
    player: Handle<Player>,
    /// All that the server and the client have said.
    heard: Vec<String>,
}

impl Solo {
    fn at(position: [f32; 2]) -> Self {
        let mut game = Simulated::new(0, Link::default(), 1).unwrap();
        let me = game.connect(Visitor::player("Me"), Link::default().latency_ms(150)).unwrap();
        let mut solo = Self { game, me, player: Handle::default(), heard: Vec::new() };
        solo.wait(2 * TICK_RATE);
        solo.player = own_player(solo.client()).unwrap().0;
        solo.truth().position = position.into();
        solo.wait(TICK_RATE);
        solo
    }

    fn client(&mut self) -> &mut Client {
        self.game.sim.client_mut(self.me)
    }

    fn truth(&mut self) -> &mut Player {
        &mut self.game.sim.server_mut()[self.player]
    }

    fn play(&mut self, command: Command) {
        self.heard.extend(self.game.play(|_| Ok(())).unwrap());
        let (now, client) = (self.game.sim.now(), self.game.sim.client_mut(self.me));
        self.heard.extend(feed::drain(client).unwrap().into_iter().map(|note| note.text));
        pilot::play(client, now, command).unwrap();
    }

    fn wait(&mut self, ticks: u32) {
        (0..ticks).for_each(|_| self.play(Command::default()));
    }

    fn has_heard(&self, words: &str) -> bool {
        self.heard.iter().any(|line| line.contains(words))
    }
}

fn walking(direction: Vec2) -> Command {
    Command { pad: Pad { direction, ..Pad::default() }, ..Command::default() }
}

#[test]
fn a_player_moves_at_once_unless_prediction_is_off() {
    for is_predicted in [true, false] {
        let mut solo = Solo::at([30.0, 35.0]);
        let (me, player) = (solo.me, solo.player);
        solo.game.sim.server_mut().set_predicted(player, me, is_predicted).unwrap();
        solo.wait(TICK_RATE);
        solo.play(walking(Vec2::X));
        assert_eq!(solo.client().sample(player).unwrap().position.x > 30.0, is_predicted);
    }
}

#[test]
fn a_shot_at_the_drawn_target_hits_only_with_compensation() {
    for uncompensated in [false, true] {
        let mut solo = Solo::at([30.0, 35.0]);
        solo.truth().uncompensated = uncompensated;
        let team = crate::objects::Team::Red;
        let runner = Player { team, health: FULL_HEALTH, ..Player::default() };
        let runner = solo.game.sim.server_mut().spawn(runner).unwrap();
        for tick in 0..2 * TICK_RATE {
            solo.game.sim.server_mut()[runner].position = Vec2::new(40.0, 23.0 + 0.5 * tick as f32);
            let mut command = Command::default();
            if tick == TICK_RATE {
                let drawn = solo.client().sample(runner).unwrap().position;
                let lead = Vec2::Y * 15.0 * 8.0 / SHOT_SPEED;
                let aim = (drawn + lead - Vec2::new(30.0, 35.0)).to_angle();
                command.pad = Pad { aim, fire: true, ..Pad::default() };
            }
            solo.play(command);
        }
        assert_eq!(solo.game.sim.server()[runner].health == FULL_HEALTH, uncompensated);
    }
}

#[test]
fn a_door_stops_a_player_until_it_is_opened_from_near() {
    let mut solo = Solo::at([36.0, 50.0]);
    let (door, _) = solo.client().iter::<Door>().next().unwrap();
    for passes in [false, true] {
        solo.client().call(door, Open).unwrap();
        (0..3 * TICK_RATE / 2).for_each(|_| solo.play(walking(Vec2::X)));
        assert_eq!(solo.truth().position.x > 50.0, passes);
    }
}

#[test]
fn an_impossible_call_costs_the_client_its_player() {
    let mut solo = Solo::at([30.0, 35.0]);
    let player = solo.player;
    solo.client().call(player, Mark(Vec2::splat(101.0))).unwrap();
    solo.wait(TICK_RATE);
    let reason = solo.client().disconnect_reason();
    assert!(matches!(reason, Some(DisconnectReason::InvalidCall { .. })), "{reason:?}");
    assert!(solo.has_heard("a marker outside the arena"), "{:?}", solo.heard);
    let server = solo.game.sim.server();
    assert!(
        !server.contains(player) && server.singleton::<Scoreboard>().unwrap().1.rows.is_empty()
    );
}

#[test]
fn an_item_is_used_up_or_its_owner_is_told_why_not() {
    for (item, words, left) in [
        (Item::Cloak, "Me is hidden from", 0),
        (Item::Nova, "Me sets off a nova", 0),
        (Item::Medkit, "already at full health", 1),
    ] {
        let mut solo = Solo::at([30.0, 35.0]);
        solo.truth().health = FULL_HEALTH;
        solo.truth().inventory = [Stack { item, count: 1 }].into_iter().collect();
        solo.wait(TICK_RATE);
        solo.play(Command { use_item: Some(item), ..Command::default() });
        solo.wait(TICK_RATE);
        assert!(solo.has_heard(words), "{item}: {:?}", solo.heard);
        assert_eq!(own_player(solo.client()).unwrap().1.inventory.len(), left);
    }
}
