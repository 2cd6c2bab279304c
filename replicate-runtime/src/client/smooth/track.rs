//! What a client remembers of a smoothed copy from one frame to the next.
//!
//! A copy is played back with a delay that is just long enough for its next update to have arrived:
//! the expected gap, plus jitter, plus a margin. The delay changes gradually, so motion stays even.

use super::clock::ServerClock;
use super::extrapolation::Extrapolation;
use super::gaps::UpdateGaps;
use super::losses::Losses;
use super::settings::Corrected;
use super::settings::Forecast;
use super::settings::Smoothing;
use super::timeline::Timeline;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::model::motion::{Between, Body, Sampling, Version};
use crate::protocol::wire::{Marks, Timing};

/// How much slower than the clock a copy plays while its delay grows, and faster while it shrinks.
const SLOWING: f64 = 0.25;
const SPEEDING: f64 = 0.05;
/// In seconds. A new writer's samples take at least this long to catch up with its own values.
const SHORTEST_FADE: f64 = 0.25;

/// What every track reads in one frame.
pub(crate) struct Frame<'a> {
    pub clock: ServerClock,
    /// Seconds since the last frame.
    pub elapsed: f64,
    /// The newest tick of any packet.
    pub newest: u64,
    pub history_ticks: u64,
    pub losses: &'a Losses,
    pub settings: &'a Smoothing,
}

#[derive(Clone, Default)]
pub(crate) struct Track {
    /// `None` until its first frame.
    playhead: Option<Playhead>,
    gaps: UpdateGaps,
    /// The last tick at which the copy froze. Samples do not interpolate across it.
    frozen_at: u64,
    /// The tick from which the copy is drawn: that of its first values, or of those that thawed it.
    start: u64,
    /// The game's choice of forecast, which overrides whether the object replicates physics.
    choice: Option<Option<Forecast>>,
    extrapolation: Option<Extrapolation>,
    /// Set while a new writer's samples pass from what it was shown to what it writes.
    fade: Option<Fade>,
}

#[derive(Clone, Copy)]
struct Playhead {
    tick: f64,
    /// In ticks behind the arriving packets.
    delay: f64,
}

/// In seconds.
#[derive(Clone, Copy)]
struct Fade {
    gone: f64,
    length: f64,
}

impl Track {
    pub fn advance(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) {
        self.fade = self.fade.map(|fade| Fade { gone: fade.gone + frame.elapsed, ..fade });
        self.fade.take_if(|fade| fade.gone >= fade.length || timeline.own.is_none());
        self.extrapolation = self.extrapolate(timeline, frame);
        if self.playhead.is_none() {
            self.start = timeline.rows().last().map_or(0, |first| first.tick());
        }
        // What has once been drawn without a delay is not hidden again.
        if self.extrapolation.is_some() || timeline.own.is_some() {
            self.start = 0;
        }
        self.move_playhead(timeline, frame);
    }

    fn move_playhead(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) {
        let (clock, period) = (frame.clock, frame.clock.period);
        self.gaps.learn(timeline, self.playhead.map_or(0, |it| it.tick as u64), frame);

        let Smoothing { margin, max_delay, .. } = frame.settings;
        let needed = self.gaps.expected_gap(frame) + clock.jitter / period;
        let kept = (needed + 1.0).clamp(frame.history_ticks as f64, MAX_HISTORY_TICKS as f64);
        let wanted = (needed + margin.as_secs_f64() / period).min(kept);
        let wanted = wanted.min(max_delay.as_secs_f64() / period);
        let elapsed = frame.elapsed / period;
        let delay = self.playhead.map_or(wanted, |Playhead { delay, .. }| {
            delay + (wanted - delay).clamp(-SPEEDING * elapsed, SLOWING * elapsed)
        });
        // The playhead stops at the newest tick, so a late server never makes it go back.
        let tick = (clock.arriving - delay).min(frame.newest as f64);
        let tick = tick.max(self.playhead.map_or(0.0, |playhead| playhead.tick));
        self.playhead = Some(Playhead { tick, delay });
    }

    /// For how many ticks past the server's history the copy needs its versions.
    pub fn extra_history(&self, frame: &Frame<'_>) -> u64 {
        self.playhead.map_or(0, |it| (it.delay as u64 + 1).saturating_sub(frame.history_ticks))
    }

    fn extrapolate(&self, timeline: Timeline<'_>, frame: &Frame<'_>) -> Option<Extrapolation> {
        let read_body = timeline.read_body()?;
        let usual = frame.settings.forecast.filter(|_| Marks::of(timeline.newest()).physics);
        let settings = self.choice.unwrap_or(usual)?;
        let is_withheld = || read_body(&timeline.version(timeline.newest())).is_none();
        match timeline.own.filter(|_| self.fade.is_none() && is_withheld()) {
            Some(own) => Extrapolation::own(
                settings,
                timeline.own_version(own),
                timeline,
                frame.clock.tick(),
            ),
            None => Extrapolation::advance(self.extrapolation, settings, timeline, frame),
        }
    }

    pub fn tick(&self) -> Option<f64> {
        Some(self.playhead?.tick)
    }

    pub fn has_reached(&self, tick: u64) -> bool {
        self.tick().is_some_and(|shown| shown >= tick as f64)
    }

    /// Whether its render tick has come to its first values.
    pub fn has_begun(&self) -> bool {
        self.has_reached(self.start)
    }

    /// Whether samples show the past, and not a forecast or this client's own values.
    pub fn is_delayed(&self) -> bool {
        self.extrapolation.is_none()
    }

    pub fn forecast(&self) -> Option<Body> {
        self.extrapolation?.forecast()
    }

    pub fn correct(&mut self, body: &mut Body, seconds: f32) -> Option<Corrected> {
        self.extrapolation.as_mut()?.correct(body, seconds)
    }

    /// With `None` the copy is interpolated.
    pub fn set_forecast(&mut self, forecast: Option<Forecast>) {
        self.choice = Some(forecast);
    }

    pub fn note_rest(&mut self, tick: u64, until: u64) {
        self.gaps.note_rest(tick, until);
    }

    pub fn freeze(&mut self, tick: u64) {
        self.frozen_at = tick;
    }

    /// A copy that returns to relevancy snaps. If it had vanished, it reappears at the tick
    /// `hidden_until`.
    pub fn thaw(&mut self, hidden_until: Option<u64>) {
        (self.extrapolation, self.start) = (None, hidden_until.unwrap_or(self.start));
    }

    /// This client starts to write the copy, from the values `granted` as of tick `then`. Returns
    /// where a forecast body has got to since. `clock` and `elapsed` are the last frame's.
    pub fn start_writing(
        &mut self,
        timeline: Timeline<'_>,
        (granted, then): (Version<'_>, f64),
        (clock, elapsed): (ServerClock, f64),
    ) -> Option<Body> {
        let playhead = self.playhead?;
        let shown = self.between(timeline, playhead.tick, true).from.row;
        let body = timeline.read_body().and_then(|read| read(&granted));
        let now = clock.tick() + elapsed / clock.period;
        let (carried, is_elsewhere) = match self.extrapolation.zip(body) {
            Some((extrapolation, body)) => (
                extrapolation.project_grant(body, then, now, clock.period),
                extrapolation.shown() != body,
            ),
            None => (None, timeline.moves(shown, granted.row)),
        };
        let is_jump = Marks::of(shown).teleports != Marks::of(granted.row).teleports;
        let length = SHORTEST_FADE.max(2.0 * playhead.delay * clock.period);
        self.fade = (is_elsewhere && !is_jump).then_some(Fade { gone: 0.0, length });
        carried
    }

    pub fn snap(&mut self) {
        self.fade = None;
    }

    /// This client stops writing the copy, whose versions from `tick` on have its last values.
    pub fn stop_writing(&mut self, tick: u64) {
        self.fade = None;
        self.playhead.iter_mut().for_each(|it| it.tick = it.tick.max(tick as f64));
    }

    /// Without a track, or before its first frame, a copy shows its newest version.
    pub fn sampling<'a>(track: Option<&Self>, timeline: Timeline<'a>) -> Sampling<'a> {
        let own = timeline.own.map(|own| timeline.own_version(own));
        let playing = track.filter(|track| own.is_none() || track.fade.is_some());
        let Some((track, tick)) = playing.and_then(|track| Some((track, track.tick()?))) else {
            return Sampling::of(own.unwrap_or(timeline.version(timeline.newest())), None);
        };
        let is_timed = timeline.table.layout.has_timing();
        Sampling {
            ticked: track.between(timeline, tick, false),
            written: is_timed.then(|| track.between(timeline, tick, true)),
            body: track.extrapolation.map(|extrapolation| extrapolation.shown()),
            own: own.zip(track.fade.map(|fade| (fade.gone / fade.length) as f32)),
        }
    }

    fn between<'a>(&self, timeline: Timeline<'a>, tick: f64, as_written: bool) -> Between<'a> {
        let (from, to) = timeline.around(tick, as_written);
        let to = to.and_then(|to| {
            let is_jump =
                (from.tick()..to.tick()).contains(&self.frozen_at) || Marks::is_jump(from, to);
            let [start, end] = [from, to].map(|row| Timeline::time(row, as_written));
            let timing = Timing::of(to).filter(|_| as_written);
            let span = self.gaps.motion_in([from, to], end - start, timing, timeline.last_loss);
            let share = 1.0 - (end - tick) / span;
            (share > 0.0 && !is_jump).then(|| (timeline.version(to), share as f32))
        });
        Between { from: timeline.version(from), to }
    }
}
