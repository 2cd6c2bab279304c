//! Inputs and predicted objects.

use std::time::Duration;

use crate::base::error::Error;
use crate::base::id::Handle;
use crate::base::sort::sort_by;
use crate::client::Client;
use crate::client::predict::{ClientStep, Prediction, PredictionStats};
use crate::model::stepping::{Controlled, Predicted};

impl Client {
    /// The copies of type `T` that this client owns, and so can give [inputs](Self::set_input), in
    /// order of id.
    pub fn controlled<T: Controlled>(&self) -> Vec<Handle<T>> {
        let copies = self.iter::<T>().map(|(copy, _)| copy);
        let mut owned: Vec<_> = copies.filter(|copy| self.copies.is_owned(copy.id())).collect();
        sort_by(&mut owned, Ord::cmp);
        owned
    }

    /// Sets what the player is doing to an object. Call it every frame, before
    /// [`predict`](Self::predict). Each tick takes the newest input, rounded as it is sent.
    ///
    /// An input with a `pulse` field set is a *press*. It waits for a tick however many frames that
    /// takes, and counts in exactly one.
    ///
    /// # Errors
    ///
    /// [`Error::NotOwner`], [`Error::TooManyInputs`], or [`Error::ValueNotFinite`] for a NaN or an
    /// infinity in a field without `non_finite`.
    pub fn set_input<T: Controlled>(
        &mut self,
        object: Handle<T>,
        input: T::Input,
    ) -> Result<(), Error> {
        let id = object.id();
        self.get(object).ok_or(Error::NoSuchObject(id))?;
        self.copies.is_owned(id).then_some(()).ok_or(Error::NotOwner(id))?;
        let predictor = self.predictor.as_mut().expect("a registered type takes input");
        predictor.set_input(id, &input, &mut self.copies)
    }

    /// An object as of the newest predicted tick, if this client predicts it. [`get`](Self::get) gives
    /// its copy, which has the server's last word, and [`sample`](Self::sample) what is to be drawn.
    pub fn predicted<T: Predicted>(&self, object: Handle<T>) -> Option<&T> {
        self.predictor.as_ref()?.get(object.id())
    }

    /// Replaces the settings for inputs and prediction. They outlast the connection.
    pub fn set_prediction(&mut self, settings: Prediction) -> Result<(), Error> {
        settings.check()?;
        self.predictor.iter_mut().for_each(|predictor| predictor.settings = settings);
        Ok(())
    }

    /// What prediction has done on this connection.
    pub fn prediction_stats(&self) -> PredictionStats {
        self.predictor.as_ref().map(|predictor| predictor.stats()).unwrap_or_default()
    }

    /// Runs the ticks that are due at `now`.
    pub(crate) fn run_steps(&mut self, now: Duration, simulate: &mut dyn FnMut(ClientStep<'_>)) {
        if !self.is_in_frame {
            self.begin_frame(now);
        }
        self.is_in_frame = false;
        let round_trip = self.server_clock().map(|clock| clock.round_trip()).unwrap_or_default();
        if let Some(predictor) = &mut self.predictor {
            predictor.run(now, round_trip, (&mut self.copies, &mut self.channel), simulate);
        }
    }
}
