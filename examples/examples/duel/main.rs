//! Two bots fly predicted ships and shoot at each other over a simulated link. It prints how well
//! inputs, prediction and lag compensation have worked, and fails if a target is missed.
//!
//! ```text
//! cargo run --release --example duel -- --latency-ms 75 --jitter-ms 20 --loss 0.05
//! ```
//!
//! `game.rs` is all that a game has to write. The rest measures it.

mod bot;
mod game;

use std::error::Error;

use clap::Parser;
use replicate_runtime::sim::{Link, Simulation};

use crate::bot::{Bot, CYCLE, Tally};

/// The ticks before the duel, in which the clocks settle, and those after it for the last shots.
const PAUSE: u64 = 180;

/// Plays a duel of bots, and checks how well prediction and lag compensation work.
#[derive(Parser)]
struct Options {
    /// The delay each way.
    #[arg(long, default_value_t = 75, value_parser = clap::value_parser!(u32).range(..=900))]
    latency_ms: u32,
    /// The most that is added to a packet's delay, at random.
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=900))]
    jitter_ms: u32,
    /// The share of packets that are lost.
    #[arg(long, default_value_t = 0.05, value_parser = share)]
    loss: f64,
    /// Decides every fault and every move.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The length of the duel, at 60 ticks a second.
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(CYCLE..))]
    ticks: u64,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..1.0).contains(share))
        .ok_or("it must be from 0 to below 1")
}

enum Target {
    AtMost(f64),
    AtLeast(f64),
    Exactly(f64),
}

fn main() -> Result<(), Box<dyn Error>> {
    check(play(&Options::parse())?)
}

type Figures = Vec<(&'static str, f64, Target)>;

fn play(options: &Options) -> Result<Figures, Box<dyn Error>> {
    let mut sim = Simulation::new(game::schema()?, options.seed);
    let link = Link::default()
        .latency_ms(options.latency_ms)
        .jitter_ms(options.jitter_ms)
        .loss(options.loss);
    // A spectator sends nothing but acknowledgements.
    let [first, second, spectator] = [(); 3].map(|()| sim.connect(link));
    let mut bots = Vec::new();
    for (number, connection) in (0..).zip([first, second]) {
        bots.push(Bot::join(sim.server_mut(), connection, options.seed.wrapping_mul(2) | number)?);
    }
    sim.settle()?;

    run(&mut sim, &mut bots, PAUSE, false)?;
    let sent = |sim: &Simulation| [first, second, spectator].map(|it| sim.bytes_from(it) as f64);
    let before = sent(&sim);
    run(&mut sim, &mut bots, options.ticks, true)?;
    let after = sent(&sim);
    let [first_sent, second_sent, acks] =
        [0, 1, 2].map(|it| (after[it] - before[it]) / options.ticks as f64);
    run(&mut sim, &mut bots, PAUSE, false)?;

    let server = sim.server();
    let sum =
        |count: fn(&Tally) -> u32| bots.iter().map(|bot| f64::from(count(&bot.tally))).sum::<f64>();
    let inputs = [first, second].map(|it| server.input_stats(it));
    let on_time = (inputs[0].on_time + inputs[1].on_time) as f64;
    let missing = (inputs[0].missing + inputs[1].missing) as f64;
    let waited = (inputs[0].ticks_waited + inputs[1].ticks_waited) as f64;
    let slowest_start =
        bots.iter().map(|bot| bot.tally.slowest_start).max().filter(|_| sum(|it| it.starts) > 0.0);
    let miscounted: u32 =
        bots.iter().map(|bot| server[bot.ship].shots.abs_diff(bot.tally.presses)).sum();
    let (presses, shoves) = (sum(|it| it.presses), sum(|it| it.shoves));
    println!("{} ticks, {presses} presses and {shoves} shoves\n", options.ticks);

    use Target::{AtLeast, AtMost, Exactly};
    Ok(vec![
        (
            "Frames until a player sees its own move",
            slowest_start.map_or(f64::NAN, |it| it as f64),
            Exactly(0.0),
        ),
        (
            "Inputs that reach the server in time, %",
            100.0 * on_time / (on_time + missing),
            AtLeast(99.5),
        ),
        ("Their mean wait there, in ticks", waited / on_time, AtMost(3.0)),
        ("Presses lost or doubled", miscounted.into(), Exactly(0.0)),
        ("Rollbacks with no shove or late input", sum(|it| it.needless_rollbacks), Exactly(0.0)),
        ("Rollbacks for one shove", sum(|it| it.shove_rollbacks) / shoves, Exactly(1.0)),
        (
            "Shots at the drawn position that hit, %",
            100.0 * sum(|it| it.aimed[1]) / sum(|it| it.aimed[0]),
            AtLeast(99.0),
        ),
        (
            "Shots just beside it that hit, %",
            100.0 * sum(|it| it.beside[1]) / sum(|it| it.beside[0]),
            AtMost(1.0),
        ),
        ("Upstream bytes a tick, beyond acks", first_sent.max(second_sent) - acks, AtMost(16.0)),
    ])
}

fn run(
    sim: &mut Simulation,
    bots: &mut [Bot],
    ticks: u64,
    is_duel: bool,
) -> Result<(), Box<dyn Error>> {
    let bots = std::cell::RefCell::new(bots);
    for tick in 0..ticks {
        sim.play(
            |server| {
                if is_duel && tick % CYCLE == CYCLE / 2 && tick + CYCLE / 2 <= ticks {
                    bots.borrow_mut().iter_mut().for_each(|bot| bot.shove(server));
                }
                server.step(game::simulate)?;
                bots.borrow_mut().iter_mut().for_each(|bot| bot.judge(server));
                server.drain_events().for_each(drop);
                Ok(())
            },
            |connection, client, now| {
                client.drain_events().for_each(drop);
                let mut bots = bots.borrow_mut();
                let bot = bots.iter_mut().find(|bot| bot.connection == connection);
                bot.map_or(Ok(()), |bot| bot.play(client, now, is_duel.then_some(tick)))
            },
        )?;
    }
    Ok(())
}

fn check(figures: Figures) -> Result<(), Box<dyn Error>> {
    let mut missed = 0;
    for (name, value, target) in figures {
        let (target, is_met) = match target {
            Target::AtMost(most) => (format!("at most {most}"), value <= most),
            Target::AtLeast(least) => (format!("at least {least}"), value >= least),
            Target::Exactly(exact) => (exact.to_string(), value == exact),
        };
        println!("{name:<42}{value:>7.2}   {target}{}", if is_met { "" } else { "   MISSED" });
        missed += u32::from(!is_met);
    }
    if missed > 0 { Err(format!("{missed} of the targets were missed").into()) } else { Ok(()) }
}

#[test]
fn every_target_is_met() {
    check(play(&Options::parse_from(["duel"])).unwrap()).unwrap();
}

#[test]
fn a_link_that_is_too_slow_for_max_rewind_misses_one() {
    let options = Options::parse_from(["duel", "--latency-ms", "400", "--ticks", "600"]);
    check(play(&options).unwrap()).unwrap_err();
}
