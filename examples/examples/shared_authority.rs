//! Three players on bad links write their own avatars, fight over a ball and lose their master.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{ClientEvent, Verdict};

const PITCH: f32 = 50.0;

#[derive(Replicated, Default)]
#[rep(authority = "Player")]
struct Avatar {
    #[rep(precision = 0.01)]
    x: f32,
    #[rep(server)]
    goals: u8,
}

#[derive(Replicated, Default)]
#[rep(authority = "Take")]
struct Ball {
    kicks: u32,
}

#[derive(Replicated, Default)]
#[rep(authority = "Master")]
struct Clock {
    minute: u8,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = Schema::builder().register::<Avatar>().register::<Ball>().register::<Clock>();
    let mut sim = Simulation::new(schema.build()?, 5);
    let server = sim.server_mut();
    let (ball, clock) = (server.spawn(Ball::default())?, server.spawn(Clock::default())?);
    server.allow_client_spawns::<Avatar>(1)?;
    server.set_write_check::<Avatar>(|write| {
        write.proposed.x = write.proposed.x.clamp(-PITCH, PITCH);
        Verdict::Accept
    })?;

    let players = [(); 3].map(|()| sim.connect(Link::default().latency_ms(60).loss(0.1)));
    for player in players {
        sim.client_mut(player).spawn(Avatar::default())?;
    }
    sim.settle()?;
    let avatars = players.map(|player| {
        let answer = sim.client_mut(player).drain_events().find_map(|event| match event {
            ClientEvent::SpawnAnswered { outcome, .. } => outcome.ok(),
            _ => None,
        });
        Handle::<Avatar>::from(answer.expect("each may spawn one avatar"))
    });

    // Everyone grabs at the ball, and whoever has it kicks it in every frame.
    let mut kicks = [0; 3];
    for frame in 0..600 {
        for (seat, player) in players.into_iter().enumerate() {
            let client = sim.client_mut(player);
            client.get_mut(avatars[seat]).unwrap().x += 0.05 * (seat + 1) as f32;
            if client.has_authority(ball) {
                client.get_mut(ball).unwrap().kicks += 1;
                kicks[seat] += 1;
            } else if frame % 45 == seat * 15 {
                client.request_authority(ball)?;
            }
        }
        sim.step();
    }
    sim.server_mut().get_mut(avatars[0]).unwrap().goals = 1;
    sim.settle()?;
    let counted = sim.server().get(ball).unwrap().kicks;
    println!("The players kicked {kicks:?} times, and the server counted {counted}.");
    assert!(kicks.iter().all(|&each| each > 0) && counted == kicks.iter().sum());

    let runner = sim.client(players[2]).get(avatars[2]).unwrap().x;
    println!("The fastest ran for 90 m, and the server held it at {runner}.");
    assert_eq!(runner, PITCH);
    assert_eq!(sim.client(players[0]).get(avatars[0]).unwrap().goals, 1);

    let master = sim.server().master().unwrap();
    sim.client_mut(master).get_mut(clock).unwrap().minute = 45;
    sim.settle()?;
    sim.client_mut(master).disconnect();
    sim.settle()?;
    let heir = sim.server().master().unwrap();
    let minute = sim.client(heir).get(clock).unwrap().minute;
    println!("Master {master} left with its avatar, and {heir} has the clock at minute {minute}.");
    assert!(sim.client(heir).has_authority(clock) && minute == 45);
    assert_eq!(sim.client(heir).iter::<Avatar>().count(), 2);
    Ok(())
}

#[test]
fn the_example_passes_its_own_checks() {
    main().unwrap();
}
