//! What a client remembers of a smoothed copy from one frame to the next.
//!
//! A copy is played back with a delay that is just long enough for its next update to have arrived:
//! the expected gap, plus jitter, plus a margin. The delay changes gradually, so motion stays even.
//!
//! For most copies that delay depends only on the link and on their type's update rate. They share
//! their type's [`Pace`], and cost nothing in a frame. A copy plays *solo*, at a pace of its own, for
//! as long as something sets it apart: its own rate, measured gaps, a forecast or this client's writes.

use super::clock::ServerClock;
use super::extrapolation::Extrapolation;
use super::gaps::UpdateGaps;
use super::losses::Losses;
use super::settings::{Corrected, Forecast, Smoothing};
use super::timeline::Timeline;
use crate::base::limits::MAX_HISTORY_TICKS;
use crate::model::motion::{Between, Body, Sampling, Version};
use crate::protocol::wire::{Marks, Rate, Timing};

/// How much slower than the clock a copy plays while its delay grows, and faster while it shrinks.
const SLOWING: f64 = 0.25;
const SPEEDING: f64 = 0.05;
/// In seconds. A new writer's samples take at least this long to catch up with its own values.
const SHORTEST_FADE: f64 = 0.25;
/// In ticks. Two paces that differ by less than this are the same but for rounding.
const SAME_PACE: f64 = 1e-6;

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

/// The render tick and the delay of a type's copies, or of one that plays solo.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    /// `None` until its first frame.
    playhead: Option<Playhead>,
    gaps: UpdateGaps,
}

/// One copy's playback. A method's `shared` argument is the pace of the copy's type.
#[derive(Clone, Default)]
pub(crate) struct Track {
    /// The tick from which the copy is drawn: that of its first values, or of those that thawed it.
    /// `None` until its first frame.
    start: Option<u64>,
    /// The last tick at which the copy froze. Samples do not interpolate across it.
    frozen_at: u64,
    solo: Option<Box<Solo>>,
}

#[derive(Clone, Default)]
struct Solo {
    pace: Pace,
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

impl Pace {
    pub fn advance(&mut self, rate: Rate, frame: &Frame<'_>) {
        let (clock, period) = (frame.clock, frame.clock.period);
        self.gaps.advance(rate, frame);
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

    /// For how many ticks past the server's history its copies need their versions.
    pub fn extra_history(&self, frame: &Frame<'_>) -> u64 {
        self.playhead.map_or(0, |it| (it.delay as u64 + 1).saturating_sub(frame.history_ticks))
    }

    pub fn has_reached(&self, tick: u64) -> bool {
        self.playhead.is_some_and(|shown| shown.tick >= tick as f64)
    }

    pub fn tick(&self) -> Option<f64> {
        Some(self.playhead?.tick)
    }

    /// Takes the render tick and the delay of `other`, if that is further behind.
    pub fn wait_for(&mut self, other: &Self) {
        let both = self.playhead.into_iter().chain(other.playhead);
        self.playhead = both.min_by(|a, b| a.tick.total_cmp(&b.tick));
    }

    /// Takes the render tick and the delay of `other`, but does not go back before `earliest`.
    pub fn join(&mut self, other: &Self, earliest: f64) {
        self.playhead = other.playhead.map(|it| Playhead { tick: it.tick.max(earliest), ..it });
    }

    fn played(&self) -> u64 {
        self.playhead.map_or(0, |it| it.tick as u64)
    }
}

impl Solo {
    fn advance(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) {
        self.fade = self.fade.map(|fade| Fade { gone: fade.gone + frame.elapsed, ..fade });
        self.fade.take_if(|fade| fade.gone >= fade.length || timeline.own.is_none());
        self.extrapolation = self.extrapolate(timeline, frame);
        self.pace.gaps.learn(timeline, self.pace.played(), frame);
        self.pace.advance(timeline.rate, frame);
    }

    /// Whether the shared pace would show the same from now on.
    fn can_rejoin(&self, timeline: Timeline<'_>) -> bool {
        let is_level = |(own, shared): (Playhead, Playhead)| {
            (0.0..SAME_PACE).contains(&(shared.tick - own.tick))
                && (shared.delay - own.delay).abs() < SAME_PACE
        };
        self.choice.is_none()
            && self.pace.gaps.is_as_stated(timeline)
            && self.pace.playhead.zip(timeline.shared.playhead).is_some_and(is_level)
    }

    fn extrapolate(&self, timeline: Timeline<'_>, frame: &Frame<'_>) -> Option<Extrapolation> {
        // The server can rewind an object only to where it has been.
        let read_body = timeline.read_body().filter(|_| !timeline.table.descriptor.rewinds)?;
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
}

impl Track {
    /// Moves on to a new frame, before the shared pace does. Returns true if the copy plays solo, and
    /// so must be advanced in the next frame too. Otherwise it need not be until its next update.
    pub fn advance(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) -> bool {
        let shared = timeline.shared;
        let has_physics = timeline.read_body().is_some() && Marks::of(timeline.newest()).physics;
        let is_apart = timeline.own.is_some() || timeline.has_own_rate || has_physics;
        let first_tick = || timeline.rows().last().map_or(0, |first| first.tick());
        if timeline.table.descriptor.rewinds {
            // Its own pace must then start from the shared one.
            self.start.get_or_insert_with(first_tick);
        }
        if self.solo.is_some() {
            self.solo.take_if(|solo| !is_apart && solo.can_rejoin(timeline));
        } else if is_apart || shared.gaps.has_to_measure(timeline, shared.played(), frame) {
            self.solo(shared);
        }
        self.start.get_or_insert_with(first_tick);
        let Some(solo) = &mut self.solo else {
            return false;
        };
        solo.advance(timeline, frame);
        // What has once been drawn without a delay is not hidden again.
        if solo.extrapolation.is_some() || timeline.own.is_some() {
            self.start = Some(0);
        }
        true
    }

    /// Makes the copy play solo, from wherever it has got to.
    fn solo(&mut self, shared: &Pace) -> &mut Solo {
        let pace = || self.start.map_or_else(Pace::default, |_| *shared);
        self.solo.get_or_insert_with(|| Box::new(Solo { pace: pace(), ..Solo::default() }))
    }

    /// `None` until the copy's first frame.
    pub fn pace<'a>(&'a self, shared: &'a Pace) -> Option<&'a Pace> {
        self.start.map(|_| self.solo.as_ref().map_or(shared, |solo| &solo.pace))
    }

    pub fn solo_pace(&mut self) -> Option<&mut Pace> {
        Some(&mut self.solo.as_mut()?.pace)
    }

    pub fn tick(&self, shared: &Pace) -> Option<f64> {
        self.pace(shared)?.tick()
    }

    pub fn has_reached(&self, tick: u64, shared: &Pace) -> bool {
        self.pace(shared).is_some_and(|pace| pace.has_reached(tick))
    }

    /// Whether its render tick has come to its first values.
    pub fn has_begun(&self, shared: &Pace) -> bool {
        self.start.is_some_and(|start| self.has_reached(start, shared))
    }

    /// Whether the copy has had a frame, and plays at the shared pace.
    pub fn follows(&self) -> bool {
        self.start.is_some() && self.solo.is_none()
    }

    fn extrapolation(&self) -> Option<&Extrapolation> {
        self.solo.as_ref()?.extrapolation.as_ref()
    }

    /// Whether samples show the past, and not a forecast or this client's own values.
    pub fn is_delayed(&self) -> bool {
        self.extrapolation().is_none()
    }

    pub fn forecast(&self) -> Option<Body> {
        self.extrapolation()?.forecast()
    }

    pub fn correct(&mut self, body: &mut Body, seconds: f32) -> Option<Corrected> {
        self.solo.as_mut()?.extrapolation.as_mut()?.correct(body, seconds)
    }

    /// With `None` the copy is interpolated.
    pub fn set_forecast(&mut self, forecast: Option<Forecast>, shared: &Pace) {
        self.solo(shared).choice = Some(forecast);
    }

    pub fn note_rest(&mut self, tick: u64, until: u64, shared: &Pace) {
        self.solo(shared).pace.gaps.note_rest(tick, until);
    }

    pub fn freeze(&mut self, tick: u64) {
        self.frozen_at = tick;
    }

    /// A copy that returns to relevancy snaps. If it had vanished, it reappears at the tick
    /// `hidden_until`.
    pub fn thaw(&mut self, hidden_until: Option<u64>) {
        self.solo.iter_mut().for_each(|solo| solo.extrapolation = None);
        self.start = self.start.map(|start| hidden_until.unwrap_or(start));
    }

    /// This client starts to write the copy, from the values `granted` as of tick `then`. Returns
    /// where a forecast body has got to since. `clock` and `elapsed` are the last frame's.
    pub fn start_writing(
        &mut self,
        timeline: Timeline<'_>,
        (granted, then): (Version<'_>, f64),
        (clock, elapsed): (ServerClock, f64),
    ) -> Option<Body> {
        let playhead = self.pace(timeline.shared)?.playhead?;
        let (shown, _) = timeline.around(playhead.tick, true);
        let body = timeline.read_body().and_then(|read| read(&granted));
        let now = clock.tick() + elapsed / clock.period;
        let (carried, is_elsewhere) = match self.extrapolation().zip(body) {
            Some((extrapolation, body)) => (
                extrapolation.project_grant(body, then, now, clock.period),
                extrapolation.shown != body,
            ),
            None => (None, timeline.moves(shown, granted.row)),
        };
        let is_jump = Marks::of(shown).teleports != Marks::of(granted.row).teleports;
        let length = SHORTEST_FADE.max(2.0 * playhead.delay * clock.period);
        self.solo(timeline.shared).fade =
            (is_elsewhere && !is_jump).then_some(Fade { gone: 0.0, length });
        carried
    }

    pub fn snap(&mut self) {
        self.solo.iter_mut().for_each(|solo| solo.fade = None);
    }

    /// This client stops writing the copy, whose versions from `tick` on have its last values.
    pub fn stop_writing(&mut self, tick: u64, shared: &Pace) {
        let solo = self.solo(shared);
        solo.fade = None;
        solo.pace.playhead.iter_mut().for_each(|it| it.tick = it.tick.max(tick as f64));
    }

    /// Before its first frame, a copy shows its newest version.
    pub fn sampling<'a>(&self, timeline: Timeline<'a>) -> Sampling<'a> {
        let own = timeline.own.map(|own| timeline.own_version(own));
        let fade = self.solo.as_ref().and_then(|solo| solo.fade);
        let pace = self.pace(timeline.shared).filter(|_| own.is_none() || fade.is_some());
        let Some(Pace { playhead: Some(Playhead { tick, .. }), gaps }) = pace else {
            return Sampling::of(own.unwrap_or(timeline.version(timeline.newest())), None);
        };
        let between = |as_written| self.between(timeline, gaps, *tick, as_written);
        Sampling {
            ticked: between(false),
            written: timeline.table.layout.has_timing().then(|| between(true)),
            body: self.extrapolation().map(|extrapolation| extrapolation.shown),
            own: own.zip(fade.map(|fade| (fade.gone / fade.length) as f32)),
        }
    }

    /// What the copy showed at `tick`, unless it has begun or teleported since.
    pub fn sampling_at<'a>(&self, timeline: Timeline<'a>, tick: f64) -> Option<Sampling<'a>> {
        let gaps = &self.pace(timeline.shared).unwrap_or(timeline.shared).gaps;
        let ticked = self.between(timeline, gaps, tick, false);
        let from = ticked.from.row;
        let is_there = from.tick() as f64 <= tick && !Marks::is_jump(from, timeline.newest());
        is_there.then_some(Sampling { ticked, written: None, body: None, own: None })
    }

    fn between<'a>(
        &self,
        timeline: Timeline<'a>,
        gaps: &UpdateGaps,
        tick: f64,
        as_written: bool,
    ) -> Between<'a> {
        let (from, to) = timeline.around(tick, as_written);
        let to = to.and_then(|to| {
            let is_jump =
                (from.tick()..to.tick()).contains(&self.frozen_at) || Marks::is_jump(from, to);
            let [start, end] = [from, to].map(|row| Timeline::time(row, as_written));
            let timing = Timing::of(to).filter(|_| as_written);
            let span = gaps.motion_in([from, to], end - start, timing, timeline.last_loss);
            let share = 1.0 - (end - tick) / span;
            (share > 0.0 && !is_jump).then(|| (timeline.version(to), share as f32))
        });
        Between { from: timeline.version(from), to }
    }
}
