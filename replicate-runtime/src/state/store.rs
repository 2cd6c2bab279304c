//! The game's own values, and the calls that reach them without knowing their type.

use std::any::{Any, type_name};

use crate::array::LiveArray;
use crate::declare::{Incoming, Replicated};
use crate::mask::PropertySet;
use crate::notify::{Dispatch, GameValues, Occasion, Stage, Survey};
use crate::value::Capture;
use crate::{Handle, ObjectId};

/// The live values of one type, each at a *place* that its peer chooses.
pub(crate) struct Values<T>(Vec<Option<(ObjectId, T)>>);

impl<T> Values<T> {
    pub fn insert(&mut self, place: usize, id: ObjectId, value: T) {
        if self.0.len() <= place {
            self.0.resize_with(place + 1, || None);
        }
        self.0[place] = Some((id, value));
    }

    pub fn remove(&mut self, place: usize) -> Option<T> {
        Some(self.0.get_mut(place)?.take()?.1)
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        Some(&self.0.get(place)?.as_ref()?.1)
    }

    #[inline]
    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        Some(&mut self.0.get_mut(place)?.as_mut()?.1)
    }

    pub fn get_two_mut(&mut self, places: [usize; 2]) -> Option<[&mut T; 2]> {
        let [a, b] = self.0.get_disjoint_mut(places).ok()?;
        Some([&mut a.as_mut()?.1, &mut b.as_mut()?.1])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.0.iter().flatten().map(|(id, value)| ((*id).into(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        self.0.iter_mut().flatten().map(|(id, value)| ((*id).into(), value))
    }

    #[inline]
    fn occupied(&mut self, place: usize) -> &mut T {
        self.get_mut(place).expect("a live object has a value")
    }
}

/// [`Values`] of some type. Each call but the first is for a place that holds one.
pub(crate) trait Store: Any + Send + Sync {
    fn insert_default(&mut self, place: usize, id: ObjectId);

    fn capture(&mut self, place: usize, only: Option<&PropertySet>, out: &mut Capture);

    fn write(&mut self, place: usize, incoming: &Incoming<'_>);

    /// A property that is a fast array.
    fn array(&mut self, place: usize, property: usize) -> &mut dyn LiveArray;

    fn notify(&mut self, place: usize, stage: Stage<'_>, occasion: Occasion, game: &mut GameValues);

    fn take(&mut self, place: usize) -> Option<Box<dyn Any + Send + Sync>>;

    fn position(&self, place: usize) -> Option<[f64; 3]>;
}

impl<T: Replicated + Default> Store for Values<T> {
    fn insert_default(&mut self, place: usize, id: ObjectId) {
        self.insert(place, id, T::default());
    }

    fn capture(&mut self, place: usize, only: Option<&PropertySet>, out: &mut Capture) {
        out.object(self.occupied(place), only);
    }

    fn write(&mut self, place: usize, incoming: &Incoming<'_>) {
        self.occupied(place).__write(incoming);
    }

    fn array(&mut self, place: usize, property: usize) -> &mut dyn LiveArray {
        self.occupied(place).__array(property).expect("the layout lists it as an array").0
    }

    fn notify(
        &mut self,
        place: usize,
        stage: Stage<'_>,
        occasion: Occasion,
        game: &mut GameValues,
    ) {
        self.occupied(place).__notify(&mut Dispatch { stage, occasion, game: game.get_mut() });
    }

    fn take(&mut self, place: usize) -> Option<Box<dyn Any + Send + Sync>> {
        Some(Box::new(self.remove(place)?))
    }

    fn position(&self, place: usize) -> Option<[f64; 3]> {
        self.get(place)?.__position()
    }
}

/// What a schema keeps of a registered type's code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Factory {
    pub new_store: fn() -> Box<dyn Store>,
    pub capture_default: fn(&mut Capture),
    pub survey: Survey,
    has_context: fn(&GameValues) -> bool,
    context_name: &'static str,
}

impl Factory {
    pub fn of<T: Replicated + Default>() -> Self {
        let mut survey = Survey::default();
        let (stage, occasion) = (Stage::Survey(&mut survey), Occasion::default());
        T::default().__notify(&mut Dispatch { stage, occasion, game: None });
        Self {
            new_store: || Box::new(Values::<T>(Vec::new())),
            capture_default: |out| out.object(&T::default(), None),
            survey,
            has_context: |game| game.get::<T::Context>().is_some(),
            context_name: type_name::<T::Context>(),
        }
    }

    /// The name of the context type, if a handler or hook takes one that is not there.
    pub fn missing_context(&self, game: &GameValues) -> Option<&'static str> {
        (self.survey.takes_context && !(self.has_context)(game)).then_some(self.context_name)
    }
}
