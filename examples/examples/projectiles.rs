//! A turret fires twenty identical shots from one spot, with one pooled projectile. Both players
//! see every shot, on a link that loses a fifth of its packets, and keep their one copy throughout.

use replicate_runtime::ClientEvent;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

const SHOTS: usize = 20;
const MUZZLE: [f32; 3] = [5.0, 0.0, 1.0];

#[derive(Replicated, Default)]
#[rep(acquired)]
struct Projectile {
    #[rep(position, precision = 0.25)]
    position: [f32; 3],
    #[rep(cond = "InitialOnly")]
    damage: u16,
    /// Where this peer has drawn a flash. It stays with the copy from life to life.
    #[rep(skip)]
    flashes: Vec<([f32; 3], u16)>,
}

impl Projectile {
    fn acquired(&mut self) {
        self.flashes.push((self.position, self.damage));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut sim = Simulation::new(Schema::builder().register::<Projectile>().build()?, 7);
    let link = Link::default().latency_ms(60).jitter_ms(40).loss(0.2);
    let players = [sim.connect(link), sim.connect(link)];
    for player in players {
        sim.server_mut().set_viewer(player, [0.0; 3])?;
    }
    sim.settle()?;

    for shot in 0..SHOTS {
        let life = sim.server_mut().acquire_with(|projectile: &mut Projectile| {
            (projectile.position, projectile.damage) = (MUZZLE, 25);
        })?;
        // Every fourth shot hits within the tick in which it is fired.
        for _ in 0..shot % 4 {
            sim.step();
            sim.server_mut().get_mut(life).unwrap().position[0] += 2.0;
        }
        sim.server_mut().release(life)?;
    }
    sim.settle()?;

    for player in players {
        let (mut made, mut acquired, mut released, mut lost) = (0, 0, 0, 0);
        for event in sim.client_mut(player).drain_events() {
            match event {
                ClientEvent::Spawned { .. } => made += 1,
                ClientEvent::Acquired { .. } => acquired += 1,
                ClientEvent::Released { .. } => released += 1,
                ClientEvent::Despawned { .. } => lost += 1,
                _ => {}
            }
        }
        println!("player {player}: {acquired} shots began and {released} ended, in {made} copy");
        assert_eq!((made, acquired, released, lost), (1, SHOTS, SHOTS, 0));
        let copy = sim.client(player).parked::<Projectile>().next().unwrap();
        assert_eq!(copy.flashes, [(MUZZLE, 25); SHOTS]);
    }
    Ok(())
}

#[test]
fn both_players_see_every_shot() {
    main().unwrap();
}
