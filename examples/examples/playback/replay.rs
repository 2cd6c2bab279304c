//! Drives a server from a trace, one tick at a time.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use replicate_runtime::ServerEvent;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;

use crate::check::Checker;
use crate::columns::Kind;
use crate::motion::Film;
use crate::objects::{Body, Object, Point};
use crate::options::Options;
use crate::report::{Report, Traffic};
use crate::trace::{Row, Trace};

/// How long after the trace each step is still checked. `settle` gives up on a longer wait.
const CHECKED_TAIL: Duration = Duration::from_secs(600);

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Plays a trace to its end, or to the first check that fails.
pub fn run(trace: &Trace, options: &Options) -> Outcome<Report> {
    match trace.kind {
        Kind::Point => run_as::<Point>(trace, options),
        Kind::Body => run_as::<Body>(trace, options),
    }
}

fn run_as<T: Object>(trace: &Trace, options: &Options) -> Outcome<Report> {
    let hz = options.hz.unwrap_or(trace.kind.default_hz());
    let mut sim = Simulation::new(Schema::builder().register::<T>().build()?, options.seed);
    sim.set_tick_rate(hz);
    let clients: Vec<_> = (0..options.clients).map(|_| sim.connect(options.link())).collect();
    let mut replay = Replay::<T> {
        checker: Checker::new(trace.kind, clients.clone()),
        clients,
        sim,
        live: HashMap::new(),
        film: Film::new(hz),
        warnings: Vec::new(),
    };
    // Rows played during the handshake would count as updates without being sent.
    let handshake = replay.sim.settle();
    handshake.map_err(|error| format!("in the handshake: {error}"))?;
    for (tick, rows) in trace.ticks() {
        rows.iter().try_for_each(|row| replay.apply(row))?;
        replay.sim.step();
        replay.inspect(|| format!("at tick {tick}"))?;
        replay.draw();
    }
    replay.finish()?;
    let traffic = replay.clients.iter().map(|&client| Traffic {
        packets: replay.sim.packets_to(client),
        bytes: replay.sim.bytes_to(client),
    });
    Ok(Report {
        kind: trace.kind,
        hz,
        ticks: trace.ticks().count(),
        updates: trace.updates(),
        traffic: traffic.collect(),
        copies_checked: replay.checker.copies_checked,
        despawns_checked: replay.checker.despawns_checked,
        largest_errors: replay.checker.largest_errors,
        accuracy: replay.film.accuracy(),
        warnings: replay.warnings,
    })
}

struct Replay<'a, T> {
    sim: Simulation,
    clients: Vec<ConnectionId>,
    /// By the trace's id.
    live: HashMap<u64, Handle<T>>,
    checker: Checker<'a, T>,
    film: Film,
    warnings: Vec<String>,
}

impl<'a, T: Object> Replay<'a, T> {
    fn apply(&mut self, row: &'a Row) -> Outcome {
        let (server, values) = (self.sim.server_mut(), row.values.as_deref());
        let handle = match (self.live.get(&row.id).copied(), values) {
            (None, Some(values)) => {
                let handle = server.spawn(T::from_values(values))?;
                self.live.insert(row.id, handle);
                handle
            }
            (Some(handle), Some(values)) => {
                let object = server.get_mut(handle).ok_or("the server lost an object")?;
                *object = T::from_values(values);
                handle
            }
            (Some(handle), None) => {
                server.despawn(handle)?;
                self.live.remove(&row.id);
                handle
            }
            (None, None) => unreachable!("a trace despawns only ids that are live"),
        };
        let next_tick = server.current_tick() + 1;
        self.checker.expect(handle, row.id, next_tick, values);
        if let Some(values) = values {
            self.film.expect(handle.into(), next_tick, values);
        }
        Ok(())
    }

    fn draw(&mut self) {
        let (tick, now) = (self.sim.server().current_tick(), self.sim.now());
        self.film.draw::<T>(self.sim.client_mut(self.clients[0]), tick, now);
    }

    /// Collects the server's warnings and checks every client.
    fn inspect(&mut self, when: impl Fn() -> String) -> Outcome {
        for event in self.sim.server_mut().drain_events() {
            if let ServerEvent::Warning(warning) = event {
                self.warnings.push(format!("{}: {warning}", when()));
            }
        }
        for (number, &client) in (1..).zip(&self.clients) {
            self.checker
                .check_step(client, self.sim.client_mut(client))
                .map_err(|failure| format!("{}, client {number}: {failure}", when()))?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Outcome {
        const WHEN: &str = "after the last tick";
        // `settle` does not show its steps, and the last updates arrive in these.
        let deadline = self.sim.now() + CHECKED_TAIL;
        while !self.sim.server().is_settled() && self.sim.now() < deadline {
            self.sim.step();
            self.inspect(|| WHEN.into())?;
        }
        self.sim.settle().map_err(|error| format!("{WHEN}: {error}"))?;
        self.inspect(|| WHEN.into())?;
        for (number, &client) in (1..).zip(&self.clients) {
            self.checker
                .check_end(client, self.sim.client(client))
                .map_err(|failure| format!("{WHEN}, client {number}: {failure}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{read, scene};

    fn play(trace: &Trace, flags: &str) -> Outcome<Report> {
        let arguments = ["playback"].into_iter().chain(flags.split_whitespace());
        run(trace, &Options::try_parse_from(arguments)?)
    }

    #[test]
    fn the_scene_survives_a_bad_link() {
        let trace = scene::generate();
        let report = play(&trace, "--loss 0.3 --jitter-ms 80 --clients 2").unwrap();
        let despawns = trace.rows.len() - trace.updates();
        assert!(despawns > 0);
        assert_eq!(report.despawns_checked, 2 * despawns as u64);
        assert!(report.largest_errors.iter().all(|&error| error > 0.0));
        assert!(report.warnings.is_empty());
    }

    #[test]
    fn interpolation_trades_lag_for_error() {
        let report = play(&scene::generate(), "--loss 0.1 --jitter-ms 30").unwrap();
        let [newest, interpolated] = report.accuracy.unwrap();
        assert!(interpolated.mean_error < newest.mean_error);
        assert!(interpolated.mean_step_error < newest.mean_step_error / 4.0);
        assert!(interpolated.lag > newest.lag);
    }

    #[test]
    fn ticks_without_rows_are_stepped() {
        let trace = read::parse("tick,id,x,y,z\n1000,1,0,0,0\n1250,1,1.0004,0,0").unwrap();
        let report = play(&trace, "--latency-ms 0").unwrap();
        assert_eq!((report.ticks, report.updates, report.hz), (251, 2, 25));
        assert!(report.copies_checked >= 251);
        assert!(report.traffic[0].packets >= 10, "keep-alives count");
        assert!((report.largest_errors[0] - 0.0004).abs() < 1e-6);
    }

    #[test]
    fn an_id_can_move_end_and_return_in_one_tick() {
        let text = "tick,id,x,y,z\n0,1,1,1,1\n1,1,2,2,2\n1,1,,,\n1,1,3,3,3\n1,2,0,0,0\n1,2,,,";
        let report = play(&read::parse(text).unwrap(), "").unwrap();
        assert_eq!(report.despawns_checked, 1);
    }

    #[test]
    fn a_long_quaternion_is_a_warning() {
        let text = "tick,id,x,y,z,qx,qy,qz,qw,vx,vy,vz,wx,wy,wz\n3,1,0,0,0,1,0,0,-2,0,0,0,0,0,0";
        let report = play(&read::parse(text).unwrap(), "").unwrap();
        assert!(report.warnings[0].contains("not a unit quaternion"));
    }

    #[test]
    fn a_dead_link_fails() {
        assert!(play(&scene::generate(), "--loss 0.9999").is_err());
    }
}
