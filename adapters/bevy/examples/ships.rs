//! Two predicted ships duel over a slow and lossy link, with no window. It fails if a check does.
//!
//! ```text
//! cargo run --example ships
//! ```

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_math::{Vec2, Vec3};
use bevy_time::Time;
use bevy_transform::components::Transform;
use replicate_bevy::NetClient;
use replicate_bevy::prelude::*;
use replicate_bevy::testing::{Link, Network};

const SPEED: f32 = 20.0;
const RADIUS: f32 = 0.25;

#[derive(Input, Default)]
struct Pad {
    #[rep(precision = 0.01, range = -1.0..=1.0)]
    thrust: f32,
    aim: [f32; 2],
    #[rep(pulse)]
    fire: bool,
}

#[derive(Component, Replicated, Clone, Default, PartialEq)]
#[rep(input = Pad, predict)]
struct Ship {
    shots: u32,
}

/// Only the server judges shots, so this is not predicted.
#[derive(Component, Replicated, Clone, Default, PartialEq)]
struct Hits(u32);

/// What both sides add.
fn game(app: &mut App) {
    app.add_plugins(ReplicatePlugin)
        .replicate_controlled::<Ship>()
        .replicate::<Hits>()
        .add_systems(Simulate, (fly, judge).chain());
}

fn fly(
    time: Res<Time>,
    mut ships: Query<(&Action<Pad>, &mut Ship, &mut Transform), With<Simulated>>,
) {
    for (pad, mut ship, mut transform) in &mut ships {
        transform.translation.x += pad.thrust * SPEED * time.delta_secs();
        ship.shots += u32::from(pad.fire);
    }
}

fn judge(mut rewind: Rewind, mut ships: Query<(Entity, &Action<Pad>, &mut Hits)>) {
    for (shooter, pad, mut hits) in ships.iter_mut().filter(|(_, pad, _)| pad.fire) {
        for (target, seen) in rewind.transforms(shooter) {
            if target != shooter && seen.translation.truncate().distance(pad.aim.into()) < RADIUS {
                hits.0 += 1;
            }
        }
    }
}

fn spawn_ship(joined: On<Add<Connection>>, ships: Query<&Ship>, mut commands: Commands) {
    let lane = Transform::from_xyz(0.0, 10.0 * ships.count() as f32, 0.0);
    commands.spawn((Replicate, Owner(joined.entity), Ship::default(), Hits::default(), lane));
}

/// The frames that a bot has yet to play, and the shots that it has fired.
#[derive(Resource, Default)]
struct Bot {
    frames_left: u32,
    shots: u32,
}

/// It weaves, and fires at the other ship where it draws that.
fn pilot(
    mut bot: ResMut<Bot>,
    mut pad: Single<&mut Controls<Pad>>,
    enemy: Single<&Transform, Without<Controls<Pad>>>,
) {
    if let Some(left) = bot.frames_left.checked_sub(1) {
        let aim: Vec2 = enemy.translation.truncate();
        pad.0 = Pad {
            thrust: if left / 90 % 2 == 0 { 1.0 } else { -1.0 },
            aim: aim.into(),
            fire: left % 10 == 0,
        };
        (bot.frames_left, bot.shots) = (left, bot.shots + u32::from(pad.fire));
    }
}

fn own_place(client: &mut App) -> Result<Vec3> {
    let mut own = client.world_mut().query_filtered::<&Transform, With<Controls<Pad>>>();
    Ok(own.single(client.world())?.translation)
}

fn check(name: &str, figure: String, is_met: bool) -> Result {
    println!("{name:<56}{figure}");
    is_met.then_some(()).ok_or_else(|| format!("this check has failed: {name}").into())
}

fn main() -> Result {
    let mut server = App::new();
    server.add_plugins(game).add_observer(spawn_ship);
    let mut network = Network::new(server, 1);
    for _ in 0..2 {
        let mut client = App::new();
        client.add_plugins(game).init_resource::<Bot>().add_systems(Update, pilot);
        network.connect(client, Link::default().latency_ms(50).jitter_ms(10).loss(0.05));
    }
    network.run(300);

    let start = own_place(&mut network.clients[0])?;
    network
        .clients
        .iter_mut()
        .for_each(|app| app.world_mut().resource_mut::<Bot>().frames_left = 1000);
    network.run(1);
    let moved = own_place(&mut network.clients[0])?.distance(start);
    check("A ship's move in the frame of its first input", format!("{moved:.2}"), moved > 0.0)?;
    network.run(1100);

    let world = network.server.world_mut();
    let truth = Vec::from_iter(
        world
            .query::<(&Ship, &Hits, &Transform)>()
            .iter(world)
            .map(|it| (it.0.shots, it.1.0, it.2.translation)),
    );
    for client in &mut network.clients {
        let place = own_place(client)?;
        let &(shots, hits, there) =
            truth.iter().find(|it| it.2.y == place.y).ok_or("a ship has left its lane")?;
        let (fired, stats) = (
            client.world().resource::<Bot>().shots,
            client.world().resource::<NetClient>().prediction_stats(),
        );
        check("Shots that the server has counted", format!("{shots} of {fired}"), shots == fired)?;
        check(
            "Hits, at a ship that crosses its own width in 2 ticks",
            format!("{hits}"),
            100 * hits >= 95 * shots,
        )?;
        check("Rollbacks", stats.rollbacks.to_string(), stats.rollbacks < 10)?;
        check(
            "Distance from the server's ship, at rest",
            format!("{:.4}", place.distance(there)),
            place.distance(there) < 1e-3,
        )?;
    }
    Ok(())
}

#[test]
fn every_check_passes() {
    main().unwrap();
}
