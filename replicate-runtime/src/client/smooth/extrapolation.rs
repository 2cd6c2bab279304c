//! Forecasts a physics body from frame to frame.
//!
//! The *target* is the newest received state, projected to the server's present. It jumps with each
//! update. The *shown* body is steered towards the target, so that what is drawn moves smoothly.

use super::settings::{Corrected, Forecast};
use super::timeline::Timeline;
use super::track::Frame;
use crate::model::motion::{Body, Vector, Version, add, dot};
use crate::protocol::wire::{Marks, Timing};

/// In seconds. The most that a forecast runs ahead to hide the time that a handover loses.
const MAX_LEAD: f32 = 0.5;
/// How much slower than the clock a body moves while it gives that lead back.
const SLOWING: f32 = 0.25;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Server,
    /// Another client. The flag differs from one writer to the next.
    Client(bool),
    This,
}

/// The state that a forecast starts from.
#[derive(Clone, Copy)]
struct Basis {
    body: Body,
    /// When the author had this state.
    tick: f64,
    author: Author,
}

#[derive(Clone, Copy)]
pub(super) struct Extrapolation {
    settings: Forecast,
    basis: Basis,
    /// In seconds: the time since the basis, and how far the forecast is ahead of that.
    age: f32,
    lead: f32,
    target: Body,
    /// The body that samples show, which follows the target.
    pub shown: Body,
    /// The gravity that acts on the body.
    gravity: Vector,
    teleports: u16,
    /// Whether the game's own body has yet to be put in place.
    needs_snap: bool,
    /// Whether the copy is frozen or written by this client, so that the game gets no forecast and
    /// only samples use it.
    is_hidden: bool,
}

impl Extrapolation {
    fn start(settings: Forecast, basis: Basis, teleports: u16) -> Self {
        let (age, lead, gravity, is_hidden) = Default::default();
        let (target, shown, needs_snap) = (basis.body, basis.body, true);
        Self {
            settings,
            basis,
            age,
            lead,
            target,
            shown,
            gravity,
            teleports,
            needs_snap,
            is_hidden,
        }
    }

    /// The state of a body that this client writes. If the client stops, the forecast starts there.
    pub fn own(
        settings: Forecast,
        own: Version<'_>,
        timeline: Timeline<'_>,
        tick: f64,
    ) -> Option<Self> {
        let body = timeline.read_body()?(&own).filter(Body::is_finite)?;
        let basis = Basis { body, tick, author: Author::This };
        let start = Self::start(settings, basis, Marks::of(own.row).teleports);
        Some(Self { needs_snap: false, is_hidden: true, ..start })
    }

    /// This frame's state, given the `last` frame's. `None` if the copy has no forecast.
    pub fn advance(
        last: Option<Self>,
        settings: Forecast,
        timeline: Timeline<'_>,
        frame: &Frame<'_>,
    ) -> Option<Self> {
        let (newest, period) = (timeline.version(timeline.newest()), frame.clock.period);
        let teleports = Marks::of(newest.row).teleports;
        let last = last.filter(|last| last.teleports == teleports);
        let received = Basis::read(newest, timeline);
        let basis = match received {
            Some(received) => received.or_older(last),
            // A writer is not sent the body, so around a handover the last basis serves.
            None if newest.row.is_sent_to_writer() => last?.basis,
            None => return None,
        };
        let mut next = Self::start(settings, basis, teleports);
        next.age = ((frame.clock.tick() - basis.tick) * period) as f32;
        next.is_hidden = timeline.is_frozen || timeline.own.is_some() && received.is_none();
        let Some(last) = last else {
            next.aim();
            next.shown = next.target;
            return Some(next).filter(|next| next.target.is_finite() && !next.is_hidden);
        };

        // A forecast that has just run out has moved for only part of the frame.
        let left = settings.time_left(last.age).filter(|_| settings.time_left(next.age).is_none());
        let elapsed = frame.elapsed as f32;
        next.shown = last.shown.advanced(left.map_or(elapsed, |it| it.min(elapsed)), last.gravity);
        next.lead = last.lead;
        if timeline.is_frozen {
            next.target = Body { velocity: [0.0; 3], spin: [0.0; 3], ..basis.body };
        } else {
            if settings.time_left(next.age).is_some() {
                next.lead = (last.lead - SLOWING * elapsed).max(0.0);
            }
            next.aim();
            if basis.author != last.basis.author {
                next.avoid_going_back();
            }
        }
        settings.steer(&mut next.shown, &next.target, elapsed);
        next.needs_snap = last.needs_snap;
        next.target.is_finite().then_some(next)
    }

    fn aim(&mut self) {
        (self.target, self.gravity) = self.settings.project(&self.basis.body, self.age, self.lead);
    }

    /// Nobody moves a body while it changes hands, so its next writer can be behind what is drawn.
    /// The forecast then runs ahead by as much, and the body slows down instead of going back.
    fn avoid_going_back(&mut self) {
        let Body { position, velocity, .. } = self.target;
        let behind =
            dot(add(self.shown.position, position, -1.0), velocity) / dot(velocity, velocity);
        if behind > 0.0 && self.lead + behind <= MAX_LEAD {
            self.lead += behind;
            self.aim();
        }
    }

    /// Projects a granted body from the tick `then` to the tick `now`. `None` if the body is at
    /// rest, or the forecast has run out.
    pub fn project_grant(&self, granted: Body, then: f64, now: f64, period: f64) -> Option<Body> {
        let basis = Basis { body: granted, tick: then, author: Author::This };
        let mut next = Self { basis: basis.or_older(Some(*self)), ..*self };
        next.age = ((now - next.basis.tick) * period) as f32;
        self.settings.time_left(next.age)?;
        next.aim();
        Some(next.target).filter(|target| target.is_finite() && *target != granted)
    }

    pub fn forecast(&self) -> Option<Body> {
        (!self.is_hidden).then_some(self.target)
    }

    pub fn correct(&mut self, body: &mut Body, seconds: f32) -> Option<Corrected> {
        let target = self.forecast()?;
        if std::mem::take(&mut self.needs_snap) {
            *body = target;
            return Some(Corrected::Snapped);
        }
        Some(self.settings.steer(body, &target, seconds))
    }
}

impl Basis {
    fn read(version: Version<'_>, timeline: Timeline<'_>) -> Option<Self> {
        let timing = Timing::of(version.row);
        Some(Self {
            body: timeline.read_body()?(&version).filter(Body::is_finite)?,
            tick: Timeline::time(version.row, true) - timing.map_or(0.0, Timing::latency),
            author: timing.map_or(Author::Server, |timing| Author::Client(timing.writer)),
        })
    }

    /// An update of other fields repeats the body, and must not restart its forecast.
    fn or_older(self, last: Option<Extrapolation>) -> Self {
        last.map(|last| last.basis).filter(|older| older.body == self.body).unwrap_or(self)
    }
}
