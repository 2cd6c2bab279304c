//! Frames, samples and forecasts.

use std::any::TypeId;
use std::time::Duration;

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId};
use crate::client::Client;
use crate::client::smooth::{Corrected, Forecast, ServerClock, Smoothing};
use crate::event::EventObject;
use crate::model::declare::Replicated;
use crate::model::motion::Body;

impl Client {
    /// Moves the estimate of the server's clock, and every smoothed copy, on to `now`. Call it
    /// once a frame, after the frame's packets have been received and on the same clock.
    pub fn begin_frame(&mut self, now: Duration) {
        let frame = self.session.begin_frame(now, self.round_trip, &self.smoothing);
        if frame.is_some() {
            self.writer.families.update_samples(&mut self.copies);
        }
        self.copies.begin_frame(frame.as_ref());
        self.is_in_frame = true;
    }

    /// Every `T` that [is to be drawn](Self::is_drawn) in this frame, in no promised order.
    pub fn drawn<T: Replicated>(&self) -> impl Iterator<Item = Handle<T>> {
        let ended = self.copies.scene().ended(TypeId::of::<T>()).map(Handle::from);
        let copies = self.iter::<T>().map(|(copy, _)| copy).chain(ended);
        let copies = copies
            .filter(|copy| !self.is_replaced(copy.id()) && self.copies.scene().is_drawn(copy.id()));
        copies.chain(
            self.predictor.iter().flat_map(|it| it.iter::<T>()).map(|(predicted, _)| predicted),
        )
    }

    /// Whether a copy is to be drawn in this frame: its [render tick](Self::render_tick) has come
    /// to its first values, and has not passed its end. So one that has been despawned, released,
    /// found irrelevant or frozen is drawn for a while longer.
    ///
    /// A [predicted](Self::predicted) object is drawn for as long as it lives in the prediction.
    pub fn is_drawn(&self, object: impl Into<ObjectId>) -> bool {
        let id = object.into();
        match &self.predictor {
            Some(predictor) => predictor.is_drawn(id, &self.copies),
            None => self.copies.scene().is_drawn(id),
        }
    }

    /// Whether a prediction is drawn in place of an object's copy, or has already ended it.
    fn is_replaced(&self, id: ObjectId) -> bool {
        self.predictor.as_ref().is_some_and(|predictor| predictor.replaces(id, &self.copies))
    }

    /// The copies, of any type, whose time to [be drawn](Self::is_drawn) has run out with this
    /// frame. Each has the tag with which it ended. Remove what stands for them on screen.
    ///
    /// An object that returns at once is listed for its old copy, and is drawn for its new one.
    pub fn vanished(&self) -> impl Iterator<Item = EventObject> {
        let copies = self.copies.scene().vanished().filter(|copy| !self.is_replaced(copy.id()));
        copies.chain(self.predictor.iter().flat_map(|predictor| predictor.vanished()))
    }

    /// As [`parent_of`](Self::parent_of), also for a subobject that has ended and is still drawn.
    pub fn drawn_parent(&self, subobject: impl Into<ObjectId>) -> Option<ObjectId> {
        let id = subobject.into();
        self.parent_of(id).or_else(|| self.copies.scene().ended_parent(id))
    }

    /// The estimate of the server's clock, once a frame has begun on this connection.
    pub fn server_clock(&self) -> Option<ServerClock> {
        self.session.connection()?.server_clock()
    }

    /// An object as it is to be drawn in this frame: as of its [render tick](Self::render_tick),
    /// with its `interpolate` and `body` fields between the updates on either side. If it has a
    /// [forecast](Self::forecast), its `body` fields follow that instead.
    ///
    /// The value is built from what was received, so it has no local edits, and its `skip` fields
    /// and fast arrays are the type's defaults. An object that this client
    /// [writes](Self::has_authority) is not delayed: it shows its values as the frame began.
    ///
    /// A [predicted](Self::predicted) object is a clone of its newest prediction, with its
    /// `interpolate` and `body` fields between the last two ticks and any correction smoothed.
    ///
    /// A copy that has ended has samples until it has [vanished](Self::vanished).
    pub fn sample<T: Replicated + Default>(&self, object: Handle<T>) -> Option<T> {
        let mut value = T::default();
        self.write_sample(object.id(), &mut value, true).map(|()| value)
    }

    /// As [`sample`](Self::sample), but writes only the `interpolate` and `body` fields, to a
    /// value of the game's.
    pub fn sample_into<T: Replicated>(&self, object: Handle<T>, out: &mut T) -> Result<(), Error> {
        self.write_sample(object.id(), out, false).ok_or(Error::NoSuchObject(object.id()))
    }

    fn write_sample<T: Replicated>(&self, id: ObjectId, out: &mut T, all: bool) -> Option<()> {
        match self.predictor.as_ref().filter(|_| T::DESCRIPTOR.predict.is_some()) {
            Some(predictor) => predictor.sample(id, out, all, &self.copies),
            None => self.copies.scene().sample(id, out, all, None),
        }
    }

    /// The server tick that samples of a copy show in this frame. It never goes back. A copy has
    /// one from its first frame on, if its type has `interpolate` or `body` fields.
    pub fn render_tick(&self, object: impl Into<ObjectId>) -> Option<f64> {
        let (track, shared) = self.copies.scene().track(object.into())?;
        track.tick(shared)
    }

    /// Where a body is on the server now, going by its newest update. A copy has a forecast if
    /// it has `body` fields, all permitted and finite, replicates physics and is not frozen.
    pub fn forecast(&self, object: impl Into<ObjectId>) -> Option<Body> {
        self.copies.scene().track(object.into())?.0.forecast()
    }

    /// Corrects the state of a body in the game's own physics engine toward its forecast, ahead
    /// of a step of length `step`. Without a forecast it returns `None`, and changes nothing.
    ///
    /// It snaps at the first call, after a teleport, and past the [`Forecast`]'s thresholds.
    pub fn correct(
        &mut self,
        object: impl Into<ObjectId>,
        body: &mut Body,
        step: Duration,
    ) -> Option<Corrected> {
        self.copies.body_track(object.into()).ok()?.0.correct(body, step.as_secs_f32())
    }

    /// Gives one copy its own forecast from the next frame on, or with `None` has it
    /// interpolated, whether or not it replicates physics.
    ///
    /// # Errors
    ///
    /// [`Error::NoBody`] if the type has no `body` fields.
    pub fn set_forecast(
        &mut self,
        object: impl Into<ObjectId>,
        forecast: Option<Forecast>,
    ) -> Result<(), Error> {
        forecast.as_ref().map_or(Ok(()), Forecast::check)?;
        let (track, shared) = self.copies.body_track(object.into())?;
        track.set_forecast(forecast, shared);
        Ok(())
    }

    /// Replaces the settings for smoothing. They outlast the connection.
    pub fn set_smoothing(&mut self, smoothing: Smoothing) -> Result<(), Error> {
        smoothing.check().map(|()| self.smoothing = smoothing)
    }

    /// Gives the clock a transport's measure of the round trip, of up to a minute, in place of its
    /// own probes. Only the server's present tick and time, and forecasts, depend on it.
    pub fn set_round_trip(&mut self, round_trip: Duration) -> Result<(), Error> {
        Error::check_range("the round trip in seconds", round_trip.as_secs_f64(), 0.0, 60.0)?;
        self.round_trip = Some(round_trip);
        Ok(())
    }
}
