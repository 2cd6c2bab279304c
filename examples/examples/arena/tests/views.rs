//! The views are right on a bad link, and the check notices each way in which one can be wrong.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Link;

use crate::Result;
use crate::bot::Bot;
use crate::check::Referee;
use crate::objects::{Door, Item, Marker, POSITION_STEP, Pickup, Player, Stack};
use crate::pilot::own_player;
use crate::simulate::TICK_RATE;
use crate::simulated::Simulated;
use crate::visitor::Visitor;

struct Watched {
    game: Simulated,
    referee: Referee,
}

impl Watched {
    fn new(link: Link, seed: u64) -> Self {
        let mut game = Simulated::new(6, link, seed).unwrap();
        let spectator = game.connect(Visitor::spectator("Zed"), link).unwrap();
        game.bots.push((spectator, Bot::new(seed)));
        Self { game, referee: Referee::default() }
    }

    fn play(&mut self, seconds: u32) -> Result {
        for _ in 0..seconds {
            for _ in 0..TICK_RATE {
                self.tick()?;
            }
            self.pause_and_check()?;
        }
        Ok(())
    }

    fn tick(&mut self) -> Result {
        self.game.play(|_| Ok(()))?;
        self.check_copies()
    }

    fn check_copies(&mut self) -> Result {
        let Simulated { sim, bots, .. } = &self.game;
        self.referee.record(sim.server());
        bots.iter().try_for_each(|&(bot, _)| self.referee.check_copies(sim.client(bot)))
    }

    fn check_whole_views(&mut self) -> Result {
        let Simulated { sim, bots, .. } = &self.game;
        self.referee.record(sim.server());
        bots.iter().try_for_each(|&(bot, _)| self.referee.check_whole_view(sim.client(bot)))
    }

    fn pause_and_check(&mut self) -> Result {
        // `settle` alone would run ticks that the referee has not seen.
        for _ in 0..20 * TICK_RATE {
            if self.game.sim.server().is_settled() {
                break;
            }
            self.game.sim.step();
            self.check_copies()?;
        }
        self.check_whole_views()
    }

    fn server(&mut self) -> &mut Server {
        self.game.sim.server_mut()
    }

    fn first_client(&mut self) -> &mut Client {
        self.game.sim.client_mut(self.game.bots[0].0)
    }
}

/// A game that has been right for a second.
fn running() -> Watched {
    let mut watched = Watched::new(Link::default(), 1);
    watched.play(1).unwrap();
    watched
}

#[track_caller]
fn assert_wrong(outcome: Result, what: &str) {
    let error = outcome.expect_err("the check passed").to_string();
    assert!(error.starts_with("wrong view") && error.contains(what), "{error}");
}

#[test]
fn every_view_is_right_under_loss_and_latency() {
    let link = Link::default().latency_ms(60).jitter_ms(40).loss(0.15).duplicate(0.05);
    for seed in 1..=2 {
        let mut watched = Watched::new(link, seed);
        (0..3 * TICK_RATE).for_each(|_| watched.tick().unwrap());
        watched.play(8).unwrap();

        // One player drops and returns as the map changes.
        let dropped = watched.game.bots[1].0;
        let player = |watched: &Watched| own_player(watched.game.sim.client(dropped)).unwrap().0;
        let before = player(&watched);
        let Simulated { sim, game, .. } = &mut watched.game;
        game.next_map(sim.server_mut()).unwrap();
        assert_eq!(sim.reconnect(dropped, link), dropped);
        (0..3 * TICK_RATE).for_each(|_| watched.tick().unwrap());
        watched.play(7).unwrap();
        assert!(player(&watched) == before && watched.first_client().iter::<Door>().count() == 2);
        watched.game.sim.settle().expect("no packet was refused");

        // The game must have met each case, or the check proved nothing of it.
        let tally = &watched.referee.tally;
        let cases = [
            tally.withheld_inventories,
            tally.spectated_inventories,
            tally.secret,
            tally.culled,
            tally.stealthy,
            tally.asleep,
        ];
        assert!(cases.iter().all(|&count| count > 0), "{tally:?}");
        assert!(watched.server().pool_stats::<crate::objects::Shot>().reused > 50);
    }
}

#[test]
fn a_wrong_value_fails() {
    let edits: [fn(&mut Player); 3] = [
        |player| player.health -= 1,
        |player| player.position.x += 2.0 * POSITION_STEP,
        |player| _ = player.inventory.push(Stack { item: Item::Nova, count: 1 }),
    ];
    for edit in edits {
        let mut watched = running();
        let (own, _) = own_player(watched.first_client()).unwrap();
        edit(watched.first_client().get_mut(own).unwrap());
        assert_wrong(watched.check_copies(), "has wrong values");
        assert_wrong(watched.check_whole_views(), "has wrong values");
    }
}

#[test]
fn another_players_inventory_fails() {
    let mut watched = running();
    let [(spy, _), (victim, _), ..] = watched.game.bots[..] else { panic!("too few bots") };
    let (player, _) = own_player(watched.game.sim.client(victim)).unwrap();
    let position = own_player(watched.game.sim.client(spy)).unwrap().1.position;
    let truth = watched.server().get_mut(player).unwrap();
    (truth.position, truth.stealthy) = (position, false);
    truth.inventory.push(Stack { item: Item::Nova, count: 1 });
    let inventory = truth.inventory.clone();
    watched.game.sim.step();
    watched.referee.record(watched.game.sim.server());

    let client = watched.game.sim.client_mut(spy);
    watched.referee.check_copies(client).unwrap();
    client.get_mut(player).unwrap().inventory = inventory;
    assert_wrong(watched.referee.check_copies(client), "has another player's inventory");
}

#[test]
fn a_server_without_the_stealth_rule_fails() {
    let mut watched = Watched::new(Link::default(), 1);
    watched.server().clear_relevancy_rule::<Player>().unwrap();
    assert_wrong(watched.play(15), "was sent a stealthy player");
    assert_wrong(watched.check_whole_views(), "keeps a stealthy player");
}

#[test]
fn a_server_that_shows_a_marker_to_all_fails() {
    let mut watched = running();
    let (owner, server) = (watched.game.bots[0].0, watched.server());
    let marker = server.spawn(Marker::default()).unwrap();
    server.set_owner(marker, Some(owner)).unwrap();
    server.set_team_only(marker, false).unwrap();
    assert_wrong(watched.play(1), "was sent the other team's marker");
    assert_wrong(watched.check_whole_views(), "keeps the other team's marker");
}

#[test]
fn a_server_that_culls_too_little_fails() {
    let mut watched = running();
    let pickups: Vec<_> = watched.server().iter::<Pickup>().map(|(pickup, _)| pickup).collect();
    for pickup in pickups {
        watched.server().set_cull_distance(pickup, 1000.0).unwrap();
    }
    assert_wrong(watched.play(1), "was sent an object out of range");
    assert_wrong(watched.check_whole_views(), "keeps an object out of range");
}

#[test]
fn a_server_that_culls_too_much_fails() {
    let mut watched = running();
    watched.server().set_relevancy_rule::<Pickup>(|_, _, _| false).unwrap();
    assert_wrong(watched.play(1), "lacks a relevant object");
}

#[test]
fn a_copy_of_an_object_that_is_gone_fails() {
    let mut watched = running();
    let (own, _) = own_player(watched.first_client()).unwrap();
    let position = watched.server().get(own).unwrap().position;
    let pickup = watched.server().spawn(Pickup { position, item: Item::Nova }).unwrap();
    watched.game.sim.step();
    watched.server().despawn(pickup).unwrap();
    assert_wrong(watched.check_whole_views(), "keeps an object that is gone");
}
