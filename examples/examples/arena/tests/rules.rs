//! What the server does with a client's calls.

use glam::Vec2;
use replicate_runtime::DisconnectReason;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use crate::feed;
use crate::objects::{Item, Player, Scoreboard, Shot, Stack};
use crate::pilot::{Command, Pilot, own_player};
use crate::simulated::Simulated;

/// A game of one player, who has sent one command.
fn after(command: Command, item: Item) -> (Simulated, ConnectionId, Vec<String>) {
    let mut game = Simulated::new(0, Link::default(), 1).unwrap();
    let me = game.connect("Me", Link::default()).unwrap();
    let play = |game: &mut Simulated| (0..5).flat_map(|_| game.play().unwrap()).collect::<Vec<_>>();
    assert_eq!(play(&mut game), ["Me joins"]);
    let (player, _) = own_player(game.sim.client(me)).unwrap();
    game.sim.server_mut().get_mut(player).unwrap().inventory.push(Stack { item, count: 1 });
    game.sim.settle().unwrap();
    Pilot::default().send(game.sim.client_mut(me), command).unwrap();
    let news = play(&mut game);
    (game, me, news)
}

#[test]
fn an_impossible_call_costs_the_client_its_player() {
    let speeding = Command { direction: Vec2::new(0.8, 0.8), ..Command::default() };
    let (game, me, news) = after(speeding, Item::Nova);
    let reason = game.sim.client(me).disconnect_reason();
    assert!(matches!(reason, Some(DisconnectReason::InvalidCall { .. })), "{reason:?}");
    assert!(news[0].contains("1.1 times the top speed"), "{news:?}");
    let server = game.sim.server();
    assert_eq!(server.iter::<Player>().count(), 0);
    assert!(server.iter::<Scoreboard>().next().unwrap().1.rows.is_empty());
}

#[test]
fn a_shot_without_a_direction_is_not_sent() {
    let (mut game, me, _) = after(Command::default(), Item::Nova);
    let aimless = Command { fire: Some(f32::NAN), ..Command::default() };
    let refusal = Pilot::default().send(game.sim.client_mut(me), aimless).unwrap_err();
    assert!(refusal.to_string().contains("aim"), "{refusal}");
    game.sim.settle().unwrap();
    assert_eq!(game.sim.server().pool_stats::<Shot>().acquired, 0);
}

#[test]
fn an_item_is_used_up_or_its_owner_is_told_why_not() {
    for (item, heard, left) in [
        (Item::Cloak, "Me is hidden from the others", 0),
        (Item::Nova, "Me sets off a nova", 0),
        (Item::Medkit, "already at full health", 1),
    ] {
        let (mut game, me, _) = after(Command { use_item: Some(item), ..Command::default() }, item);
        let client = game.sim.client_mut(me);
        assert!(feed::drain(client).unwrap().iter().any(|note| note.text == heard), "{item}");
        assert_eq!(own_player(client).unwrap().1.inventory.len(), left);
    }
}
