//! The bandwidth graph.

use std::collections::VecDeque;

use macroquad::prelude::{Rect, draw_line, draw_rectangle};

use super::paint::{self, DIM, FLOOR, GRID, OWN, TURRET};
use crate::simulate::TICK_RATE;

const SECONDS: usize = 10;
const TICKS: usize = SECONDS * TICK_RATE as usize;
/// Each point is the mean of this many ticks.
const SMOOTHING: usize = 10;

/// The link's running totals of bytes, down and up, at each recent tick.
#[derive(Default)]
pub struct Traffic(VecDeque<[u64; 2]>);

impl Traffic {
    pub fn record(&mut self, down: u64, up: u64) {
        if self.0.len() == TICKS + SMOOTHING {
            self.0.pop_front();
        }
        self.0.push_back([down, up]);
    }

    /// Bytes a second in one direction, newest first.
    fn rates(&self, direction: usize) -> impl Iterator<Item = f32> {
        let totals = self.0.iter().rev().map(move |totals| totals[direction]);
        let bytes =
            totals.clone().zip(totals.skip(SMOOTHING)).map(|(new, old)| new.saturating_sub(old));
        bytes.map(|bytes| bytes as f32 * TICK_RATE as f32 / SMOOTHING as f32)
    }

    pub fn draw(&self, area: Rect) {
        draw_rectangle(area.x, area.y, area.w, area.h, FLOOR);
        let peak = self.rates(0).chain(self.rates(1)).fold(1.0, f32::max);
        let top = (peak * 1.1 / 1000.0).ceil() * 1000.0;
        let height = |rate: f32| area.bottom() - rate / top * area.h;
        draw_line(area.x, height(top / 2.0), area.right(), height(top / 2.0), 1.0, GRID);

        let mut x = paint::text(&format!("Bytes/s, last {SECONDS} s"), area.x, area.y - 8.0, DIM);
        for (direction, (name, color)) in [("down", OWN), ("up", TURRET)].into_iter().enumerate() {
            let step = area.w / (TICKS - 1) as f32;
            let points: Vec<_> = (self.rates(direction).enumerate())
                .map(|(age, rate)| (area.right() - age as f32 * step, height(rate)))
                .collect();
            for &[(x1, y1), (x2, y2)] in points.array_windows() {
                draw_line(x1, y1, x2, y2, 1.5, color);
            }
            let now = self.rates(direction).next().unwrap_or(0.0);
            x = paint::text(&format!("{name} {now:<4.0}"), x + 14.0, area.y - 8.0, color);
        }
        for rate in [top, top / 2.0] {
            paint::text(&format!("{rate:.0}"), area.x + 4.0, height(rate) + 13.0, DIM);
        }
    }
}
