use replicate_runtime::Error;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

#[derive(Input, Default)]
struct Pad {
    #[rep(range = -1..=1)]
    lean: i8,
}

#[derive(Replicated, Clone, Default)]
#[rep(input = Pad, predict)]
struct Skater {
    x: i32,
}

/// One tick. The server runs it for every skater, and a client for its own.
fn skate(step: &mut Step) -> Result<(), Error> {
    for skater in step.simulated::<Skater>() {
        step[skater].x += i32::from(step.input(skater).lean);
    }
    Ok(())
}

fn play(sim: &mut Simulation, ticks: u32, lean: i8) -> Result<(), Error> {
    (0..ticks).try_for_each(|_| {
        sim.play(
            |server| server.step(skate),
            |_, client, now| {
                for skater in client.controlled::<Skater>() {
                    client.set_input(skater, Pad { lean })?;
                }
                client.predict(now, skate)
            },
        )
    })
}

#[test]
fn a_skater_moves_at_once_and_the_server_has_the_last_word() -> Result<(), Error> {
    let schema = Schema::builder().tick_rate(30).register::<Skater>().build();
    let mut sim = Simulation::new(schema.expect("the schema is valid"), 1);
    let alice = sim.connect(Link::default().latency_ms(150));
    let skater = sim.server_mut().spawn(Skater::default())?;
    sim.server_mut().set_owner(skater, Some(alice))?;
    let places =
        |sim: &Simulation| (sim.client(alice).predicted(skater).unwrap().x, sim.server()[skater].x);
    play(&mut sim, 120, 0)?;

    play(&mut sim, 3, 1)?;
    assert_eq!(places(&sim), (3, 0));
    play(&mut sim, 30, 0)?;
    assert_eq!(places(&sim), (3, 3));

    sim.server_mut()[skater].x = 50;
    play(&mut sim, 30, 0)?;
    assert_eq!(places(&sim), (50, 50));
    Ok(())
}
