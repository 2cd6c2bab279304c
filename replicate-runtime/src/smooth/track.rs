//! What a client remembers of a smoothed copy from one frame to the next.

use super::rhythm::Rhythm;
use super::sampling::Sampling;
use super::{Body, Corrected, Forecast, Marks, ServerClock, Smoothing, Timeline};

/// How much slower than the clock a copy plays while its delay grows, and faster while it shrinks.
const SLOWING: f64 = 0.25;
const HURRYING: f64 = 0.05;

/// What every track reads in one frame.
pub(crate) struct Frame<'a> {
    pub clock: ServerClock,
    /// Seconds since the last frame.
    pub elapsed: f64,
    /// The newest tick of any packet.
    pub newest: u64,
    pub history_ticks: u64,
    pub settings: &'a Smoothing,
}

#[derive(Clone, Default)]
pub(crate) struct Track {
    /// `None` until its first frame.
    playhead: Option<Playhead>,
    rhythm: Rhythm,
    /// The tick of the newest version whose gap the rhythm has.
    learnt: u64,
    /// The last tick at which the copy froze. No path leads across it.
    cut: u64,
    /// The game's choice, which overrides the server's mark.
    pub choice: Option<Option<Forecast>>,
    pursuit: Option<Pursuit>,
}

#[derive(Clone, Copy)]
struct Playhead {
    tick: f64,
    /// In ticks behind the arriving packets.
    delay: f64,
}

#[derive(Clone, Copy)]
struct Pursuit {
    settings: Forecast,
    target: Body,
    /// The body that samples show, which follows the target.
    shown: Body,
    /// The gravity that acts on it.
    gravity: [f32; 3],
    teleports: u8,
    /// Whether the game's own body has yet to be put in place.
    owes_snap: bool,
}

impl Track {
    pub fn advance(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) {
        self.cut = self.cut.max(timeline.frozen_at);
        self.move_playhead(timeline, frame);
        self.pursuit = self.pursue(timeline, frame);
    }

    fn move_playhead(&mut self, timeline: Timeline<'_>, frame: &Frame<'_>) {
        let (clock, period) = (frame.clock, frame.clock.period);
        // Only the gaps that have been played count: a late packet can still fill the others.
        let played = self.playhead.map_or(0, |playhead| playhead.tick as u64);
        let ticks = || timeline.rows().map(|row| row.tick()).skip_while(|&tick| tick > played);
        let learnt = self.learnt;
        let earlier = ticks().skip(1).chain((learnt != 0).then_some(learnt));
        let pairs = ticks().zip(earlier).take_while(|&(tick, _)| tick > learnt);
        let gaps = pairs.map(|(tick, earlier)| tick - earlier);
        self.rhythm.learn(gaps, timeline.update_hz, period, frame.elapsed);
        self.learnt = ticks().next().unwrap_or(0).max(learnt);

        let Smoothing { margin, max_delay, .. } = frame.settings;
        let wanted = self.rhythm.reach + (clock.jitter + margin.as_secs_f64()) / period;
        let wanted = wanted.min(max_delay.as_secs_f64() / period).min(frame.history_ticks as f64);
        let elapsed = frame.elapsed / period;
        let delay = self.playhead.map_or(wanted, |Playhead { delay, .. }| {
            delay + (wanted - delay).clamp(-HURRYING * elapsed, SLOWING * elapsed)
        });
        // Held at the newest tick, it has nothing to take back if the server turns out to be late.
        let tick = (clock.arriving - delay).min(frame.newest as f64);
        let tick = tick.max(self.playhead.map_or(0.0, |playhead| playhead.tick));
        self.playhead = Some(Playhead { tick, delay });
    }

    fn pursue(&self, timeline: Timeline<'_>, frame: &Frame<'_>) -> Option<Pursuit> {
        let (read_body, row) = (timeline.read_body?, timeline.newest());
        let marks = Marks::of(row);
        let settings =
            self.choice.unwrap_or(frame.settings.forecast.filter(|_| marks.physics()))?;
        let received = read_body(&timeline.version(row)).filter(Body::is_finite)?;
        let age = (frame.clock.tick() - row.tick() as f64) * frame.clock.period;
        let (target, gravity) = settings.project(&received, age as f32);
        if timeline.frozen_at != 0 || !target.is_finite() {
            return None;
        }
        let teleports = marks.teleports();
        let fresh =
            Pursuit { settings, target, shown: target, gravity, teleports, owes_snap: true };
        let Some(last) = self.pursuit.filter(|last| last.teleports == teleports) else {
            return Some(fresh);
        };
        let mut shown = last.shown.advanced(frame.elapsed as f32, last.gravity);
        settings.steer(&mut shown, &target, frame.elapsed as f32);
        Some(Pursuit { shown, owes_snap: last.owes_snap, ..fresh })
    }

    pub fn tick(&self) -> Option<f64> {
        Some(self.playhead?.tick)
    }

    pub fn forecast(&self) -> Option<Body> {
        Some(self.pursuit?.target)
    }

    pub fn correct(&mut self, body: &mut Body, seconds: f32) -> Option<Corrected> {
        let pursuit = self.pursuit.as_mut()?;
        if std::mem::take(&mut pursuit.owes_snap) {
            *body = pursuit.target;
            return Some(Corrected::Snapped);
        }
        Some(pursuit.settings.steer(body, &pursuit.target, seconds))
    }

    /// Without a track, or before its first frame, a copy shows its newest version.
    pub fn sampling<'a>(track: Option<&Self>, timeline: Timeline<'a>) -> Sampling<'a> {
        let Some((track, tick)) = track.and_then(|track| Some((track, track.tick()?))) else {
            return Sampling { from: timeline.version(timeline.newest()), to: None, body: None };
        };
        let (from, to) = timeline.around(tick);
        let to = to.and_then(|to| {
            let is_cut = (from.tick()..to.tick()).contains(&track.cut);
            let is_jump = is_cut || Marks::of(from).teleports() != Marks::of(to).teleports();
            let gap = (to.tick() - from.tick()) as f64;
            let span = track.rhythm.motion_in(gap, timeline.last_loss > from.tick());
            let share = 1.0 - (to.tick() as f64 - tick) / span;
            (share > 0.0 && !is_jump).then(|| (timeline.version(to), share as f32))
        });
        let body = track.pursuit.map(|pursuit| pursuit.shown);
        Sampling { from: timeline.version(from), to, body }
    }
}

/// By type and then by the place of the copy. It is empty until a frame begins.
#[derive(Default)]
pub(crate) struct Tracks(Vec<Vec<Track>>);

impl Tracks {
    pub fn get(&self, object_type: usize, place: u32) -> Option<&Track> {
        self.0.get(object_type)?.get(place as usize)
    }

    pub fn entry(&mut self, object_type: usize, place: u32) -> &mut Track {
        self.0.resize_with(self.0.len().max(object_type + 1), Vec::new);
        let tracks = &mut self.0[object_type];
        tracks.resize_with(tracks.len().max(place as usize + 1), Track::default);
        &mut tracks[place as usize]
    }

    /// Forgets a copy that has ended, so that the next in its place starts afresh.
    #[inline]
    pub fn forget(&mut self, object_type: usize, place: u32) {
        if let Some(track) = self.0.get_mut(object_type).and_then(|all| all.get_mut(place as usize))
        {
            *track = Track::default();
        }
    }
}
