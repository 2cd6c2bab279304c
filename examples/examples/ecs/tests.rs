use hecs::{Entity, World};
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

use crate::bridge::{Applied, Creature, Exporter, PRECISION, copy_out};
use crate::check::same_worlds;
use crate::game::{Burning, Game, Health, Position, Serial};
use crate::{Options, run};

/// The server's world and the client's, after a game whose client drains its events every so many
/// ticks.
fn played(ticks: u32, drain_every: u32) -> (World, World, Applied) {
    let mut sim = Simulation::new(Schema::builder().register::<Creature>().build().unwrap(), 1);
    let player = sim.connect(Link::default().latency_ms(60).jitter_ms(40).loss(0.2));
    let (mut game, mut exporter) = (Game::new(300, 0.3), Exporter::default());
    let (mut mirror, mut applied) = (World::new(), Applied::default());
    for tick in 1..=ticks {
        game.step();
        exporter.copy_in(&mut game.world, sim.server_mut()).unwrap();
        sim.step();
        if tick % drain_every == 0 {
            copy_out(sim.client_mut(player), &mut mirror, &mut applied).unwrap();
        }
    }
    sim.settle().unwrap();
    copy_out(sim.client_mut(player), &mut mirror, &mut applied).unwrap();
    (game.world, mirror, applied)
}

#[test]
fn the_worlds_match_under_loss_however_seldom_events_are_drained() {
    for drain_every in [1, 100] {
        let (server, client, applied) = played(300, drain_every);
        same_worlds(&server, &client).unwrap();
        assert!(applied.spawns > 300 && applied.changes > 0 && applied.despawns > 0, "{applied:?}");
    }
}

#[test]
fn the_check_notices_each_difference() {
    type Damage = fn(&mut World, Entity);
    let cases: [(Damage, &str); 5] = [
        (|world, it| world.get::<&mut Health>(it).unwrap().0 += 1, "on the client, not"),
        (|world, it| world.get::<&mut Position>(it).unwrap().0.x += 2.0 * PRECISION, "not"),
        (|world, it| world.insert_one(it, Burning(99)).unwrap(), "Some(99)"),
        (|world, it| world.despawn(it).unwrap(), "lacks creature"),
        (|world, _| _ = world.spawn((Serial(0),)), "301 entities"),
    ];
    for (damage, complaint) in cases {
        let (server, mut client, _) = played(5, 1);
        same_worlds(&server, &client).unwrap();
        let entity = client.iter().next().unwrap().entity();
        damage(&mut client, entity);
        let error = same_worlds(&server, &client).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn the_report_times_both_copies() {
    let mut out = Vec::new();
    run(&Options { entities: 200, moving: 0.5, ticks: 25 }, &mut out).unwrap();
    let report = String::from_utf8(out).unwrap();
    for part in ["all 3 checks", "% of Server::tick", "% of Client::receive"] {
        assert!(report.contains(part) && !report.contains("NaN"), "{report}");
    }
}
