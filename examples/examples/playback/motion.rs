//! How far the positions that a client would draw are from the trace.

use std::array::from_fn;
use std::collections::HashMap;
use std::time::Duration;

use replicate_runtime::prelude::*;

use crate::objects::Object;

pub const FRAMES_PER_TICK: u32 = 4;
/// Rows further apart than this many seconds have a rest between them, and not slow motion.
const REST: f64 = 0.5;
/// How far from the median age of what is drawn, in ticks, the best lag is looked for.
const LAG_RANGE: f64 = 4.0;

type Position = [f64; 3];

/// One way of drawing. Distances are in the trace's units.
pub struct Accuracy {
    /// The constant delay at which the trace fits it best.
    pub lag: Duration,
    /// From the trace at that delay.
    pub mean_error: f64,
    pub error_99: f64,
    /// How far its move from one frame to the next is from the trace's: the stutter.
    pub mean_step_error: f64,
    /// From the trace without a delay.
    pub mean_error_from_present: f64,
}

/// One object in one frame.
struct Drawn {
    path: usize,
    tick: f64,
    /// How many ticks old the client takes it to be.
    age: f64,
    position: Position,
}

/// Records one client's frames.
pub struct Film {
    hz: f64,
    /// Each object's rows, by the server's tick.
    paths: Vec<Vec<(f64, Position)>>,
    path_of: HashMap<ObjectId, usize>,
    newest: Vec<Drawn>,
    interpolated: Vec<Drawn>,
}

impl Film {
    pub fn new(hz: u32) -> Self {
        let (paths, path_of, newest, interpolated) = Default::default();
        Self { hz: hz.into(), paths, path_of, newest, interpolated }
    }

    pub fn expect(&mut self, object: ObjectId, tick: u64, values: &[f64]) {
        let path = *self.path_of.entry(object).or_insert_with(|| {
            self.paths.push(Vec::new());
            self.paths.len() - 1
        });
        self.paths[path].push((tick as f64, [values[0], values[1], values[2]]));
    }

    /// Draws the frames from `tick`, which ran at `now`, to the next.
    pub fn draw<T: Object>(&mut self, client: &mut Client, tick: u64, now: Duration) {
        for frame in 0..FRAMES_PER_TICK {
            let share = f64::from(frame) / f64::from(FRAMES_PER_TICK);
            client.begin_frame(now + Duration::from_secs_f64(share / self.hz));
            for (handle, copy) in client.iter::<T>() {
                let (Some(sample), Some(render_tick), Some(newest_tick), Some(&path)) = (
                    client.sample(handle),
                    client.render_tick(handle),
                    client.server_tick(),
                    self.path_of.get(&handle.into()),
                ) else {
                    continue;
                };
                let tick = tick as f64 + share;
                let drawn = |value: &T, shown: f64| Drawn {
                    path,
                    tick,
                    age: tick - shown,
                    position: value.position().map(f64::from),
                };
                // What rests is drawn right either way, and would only dilute the figures.
                let path = &self.paths[path];
                if path.last().is_some_and(|last| tick - last.0 < REST * self.hz) {
                    self.newest.push(drawn(copy, newest_tick as f64));
                    self.interpolated.push(drawn(&sample, render_tick));
                }
            }
        }
    }

    /// Of the newest values and of the samples, unless nothing was drawn.
    pub fn accuracy(&self) -> Option<[Accuracy; 2]> {
        let drawings = [&self.newest, &self.interpolated];
        (!self.newest.is_empty()).then(|| drawings.map(|frames| self.accuracy_of(frames)))
    }

    fn accuracy_of(&self, frames: &[Drawn]) -> Accuracy {
        let count = frames.len() as f64;
        let errors = |lag: f64| frames.iter().map(move |drawn| length(self.miss(drawn, lag)));
        let mean = |lag| errors(lag).sum::<f64>() / count;
        let mut ages: Vec<_> = frames.iter().map(|drawn| drawn.age).collect();
        let age = quantile(&mut ages, 0.5);
        let (mut low, mut high) = ((age - LAG_RANGE).max(0.0), age + LAG_RANGE);
        while high - low > 0.01 {
            let middle = (low + high) / 2.0;
            if mean(middle) <= mean(middle + 0.005) { high = middle } else { low = middle }
        }
        let mut last_misses = vec![None; self.paths.len()];
        let steps = frames.iter().map(|drawn| {
            let miss = self.miss(drawn, low);
            let last = last_misses[drawn.path].replace(miss).unwrap_or(miss);
            length(from_fn(|axis| miss[axis] - last[axis]))
        });
        Accuracy {
            mean_step_error: steps.sum::<f64>() / count,
            lag: Duration::from_secs_f64(low / self.hz),
            mean_error: mean(low),
            error_99: quantile(&mut errors(low).collect::<Vec<_>>(), 0.99),
            mean_error_from_present: mean(0.0),
        }
    }

    /// The trace's rows are joined by straight lines.
    fn miss(&self, drawn: &Drawn, lag: f64) -> Position {
        let (path, tick) = (&self.paths[drawn.path], drawn.tick - lag);
        let next = path.partition_point(|row| row.0 <= tick);
        let (from, to) = (path[next.saturating_sub(1)], path[next.min(path.len() - 1)]);
        let gap = to.0 - from.0;
        let span = if gap > REST * self.hz { 1.0 } else { gap.max(1.0) };
        let share = (1.0 - (to.0 - tick) / span).clamp(0.0, 1.0);
        from_fn(|axis| from.1[axis] + (to.1[axis] - from.1[axis]) * share - drawn.position[axis])
    }
}

fn length(vector: Position) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}
