//! The game's own values, and the calls that reach them without knowing their type.

use std::any::{Any, type_name};

use foldhash::HashMap;

use super::history::History;
use crate::base::id::{Handle, ObjectId};
use crate::base::mask::PropertySet;
use crate::base::prefetch::prefetch;
use crate::model::array::LiveArray;
use crate::model::callee::Entries;
use crate::model::declare::{Incoming, Replicated};
use crate::model::handler::{Dispatch, GameValues, Stage, Survey, Trigger};
use crate::model::layout::Layout;
use crate::model::motion::Sampling;
use crate::model::row::RowId;
use crate::model::value::{Capture, Comparer};

/// The live values of one type, each at a *place*: an index that the server or client chooses.
pub(crate) struct Values<T> {
    live: Entries<T>,
    /// The values of pooled objects between their lives, by pool slot.
    pub parked: HashMap<u32, T>,
}

impl<T> Values<T> {
    pub fn insert(&mut self, place: usize, id: ObjectId, value: T) {
        if self.live.len() <= place {
            self.live.resize_with(place + 1, || None);
        }
        self.live[place] = Some((id, value));
    }

    pub fn remove(&mut self, place: usize) -> Option<T> {
        Some(self.live.get_mut(place)?.take()?.1)
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        Some(&self.live.get(place)?.as_ref()?.1)
    }

    #[inline]
    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        Some(&mut self.live.get_mut(place)?.as_mut()?.1)
    }

    /// The value at a place, if it is this object's.
    #[inline]
    pub fn find(&self, place: usize, id: ObjectId) -> Option<&T> {
        self.live.get(place)?.as_ref().filter(|entry| entry.0 == id).map(|entry| &entry.1)
    }

    #[inline]
    pub fn entry_mut(&mut self, place: usize, id: ObjectId) -> Option<&mut (ObjectId, T)> {
        self.live.get_mut(place)?.as_mut().filter(|entry| entry.0 == id)
    }

    pub fn get_two_mut(&mut self, places: [usize; 2]) -> Option<[&mut T; 2]> {
        let [a, b] = self.live.get_disjoint_mut(places).ok()?;
        Some([&mut a.as_mut()?.1, &mut b.as_mut()?.1])
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.live.iter().flatten().map(|(id, value)| ((*id).into(), value))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        self.live.iter_mut().flatten().map(|(id, value)| ((*id).into(), value))
    }

    #[inline(always)]
    fn entry(&self, place: usize) -> &(ObjectId, T) {
        self.live[place].as_ref().expect("a live object has a value")
    }

    #[inline]
    fn occupied(&mut self, place: usize) -> &mut T {
        self.get_mut(place).expect("a live object has a value")
    }
}

/// The [`Values`] of some type. A method may panic if its place is empty, unless the method fills
/// that place or returns an `Option`.
pub(crate) trait Store: Any + Send + Sync {
    fn insert_default(&mut self, place: usize, id: ObjectId);

    fn value(&self, place: usize) -> &dyn Any;

    /// The [`Entries`], for the handler of a call.
    fn entries(&self) -> &dyn Any;

    fn entries_mut(&mut self) -> &mut dyn Any;

    /// Converts the properties in `only`, or all of them, to wire form.
    fn capture(&self, place: usize, only: Option<&PropertySet>, out: &mut Capture);

    /// Overwrites the received properties. No handler runs.
    fn write(&mut self, place: usize, incoming: &Incoming<'_>);

    /// Overwrites the smoothed fields with a sample.
    fn write_sample(&mut self, place: usize, sampling: &Sampling<'_>);

    /// A property that is a fast array.
    fn array(&mut self, place: usize, property: usize) -> &mut dyn LiveArray;

    /// The same, only to read.
    fn array_ref(&self, place: usize, property: usize) -> &dyn LiveArray;

    /// Runs the handlers or hooks of one stage.
    fn notify(&mut self, place: usize, stage: Stage<'_>, trigger: Trigger, game: &mut GameValues);

    fn take(&mut self, place: usize) -> Option<Box<dyn Any + Send + Sync>>;

    fn position(&self, place: usize) -> Option<[f64; 3]>;

    /// Writes a value over the draft `row`, and adds the properties that differ to `changed`. The
    /// capture is left with the values that did not fit their fields.
    fn diff(
        &self,
        place: usize,
        history: &mut History,
        row: RowId,
        buffers: (&mut Capture, &mut Comparer),
        changed: &mut PropertySet,
    );

    fn prefetch(&self, place: usize);

    /// Prefetches what a value keeps on the heap.
    fn prefetch_contents(&self, place: usize);

    fn drop_value(&mut self, place: usize);

    /// Gives the fast arrays of a value the items of the type's default.
    fn reset_arrays(&mut self, place: usize, layout: &Layout);

    /// Sets a value aside until its pooled object's next life.
    fn park(&mut self, place: usize, pool_slot: u32);

    /// Moves a parked value, or else a default one, to an empty place.
    fn unpark(&mut self, pool_slot: u32, place: usize, id: ObjectId);

    fn take_parked(&mut self, pool_slot: u32) -> Option<Box<dyn Any + Send + Sync>>;
}

impl<T: Replicated + Default> Store for Values<T> {
    fn insert_default(&mut self, place: usize, id: ObjectId) {
        self.insert(place, id, T::default());
    }

    fn value(&self, place: usize) -> &dyn Any {
        &self.entry(place).1
    }

    fn entries(&self) -> &dyn Any {
        &self.live
    }

    fn entries_mut(&mut self) -> &mut dyn Any {
        &mut self.live
    }

    fn capture(&self, place: usize, only: Option<&PropertySet>, out: &mut Capture) {
        out.object(&self.entry(place).1, only);
    }

    fn write(&mut self, place: usize, incoming: &Incoming<'_>) {
        self.occupied(place).__write(incoming);
    }

    fn write_sample(&mut self, place: usize, sampling: &Sampling<'_>) {
        self.occupied(place).__sample(sampling);
    }

    fn array(&mut self, place: usize, property: usize) -> &mut dyn LiveArray {
        self.occupied(place).__array(property).expect("the layout lists it as an array").0
    }

    fn array_ref(&self, place: usize, property: usize) -> &dyn LiveArray {
        self.entry(place).1.__array_ref(property).expect("the layout lists it as an array").0
    }

    fn notify(&mut self, place: usize, stage: Stage<'_>, trigger: Trigger, game: &mut GameValues) {
        self.occupied(place).__notify(&mut Dispatch::new(stage, trigger, game.get_mut()));
    }

    fn take(&mut self, place: usize) -> Option<Box<dyn Any + Send + Sync>> {
        Some(Box::new(self.remove(place)?))
    }

    fn position(&self, place: usize) -> Option<[f64; 3]> {
        self.get(place)?.__position()
    }

    fn reset_arrays(&mut self, place: usize, layout: &Layout) {
        let mut default = T::default();
        for property in layout.arrays.iter().map(|array| array.property) {
            let items =
                default.__array(property).expect("the layout lists it as an array").0.set_aside();
            self.array(place, property).put_back(items);
        }
    }

    fn diff(
        &self,
        place: usize,
        history: &mut History,
        row: RowId,
        buffers: (&mut Capture, &mut Comparer),
        changed: &mut PropertySet,
    ) {
        history.overwrite(row, &self.entry(place).1, buffers, changed);
    }

    fn prefetch(&self, place: usize) {
        self.live.get(place).into_iter().for_each(prefetch);
    }

    #[inline]
    fn prefetch_contents(&self, place: usize) {
        self.get(place).into_iter().for_each(T::__prefetch);
    }

    fn drop_value(&mut self, place: usize) {
        self.remove(place);
    }

    fn park(&mut self, place: usize, pool_slot: u32) {
        let value = self.remove(place).expect("a live object has a value");
        self.parked.insert(pool_slot, value);
    }

    fn unpark(&mut self, pool_slot: u32, place: usize, id: ObjectId) {
        let value = self.parked.remove(&pool_slot).unwrap_or_default();
        self.insert(place, id, value);
    }

    fn take_parked(&mut self, pool_slot: u32) -> Option<Box<dyn Any + Send + Sync>> {
        Some(Box::new(self.parked.remove(&pool_slot)?))
    }
}

/// The functions through which a schema uses a registered type without naming it.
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
        let (stage, trigger) = (Stage::Survey(&mut survey), Trigger::default());
        T::default().__notify(&mut Dispatch::new(stage, trigger, None));
        Self {
            new_store: || Box::new(Values::<T> { live: Vec::new(), parked: HashMap::default() }),
            capture_default: |out| out.object(&T::default(), None),
            survey,
            has_context: |game| game.get::<T::Context>().is_some(),
            context_name: type_name::<T::Context>(),
        }
    }

    /// The name of the context type, if a handler or hook takes a context that the game has not
    /// set.
    pub fn missing_context(&self, game: &GameValues) -> Option<&'static str> {
        (self.survey.takes_context && !(self.has_context)(game)).then_some(self.context_name)
    }
}
