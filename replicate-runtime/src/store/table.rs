//! All that one peer keeps of one type.

use std::any::Any;
use std::sync::Arc;

use super::array::Mirrors;
use super::history::History;
use super::values::{Factory, Store, Values};
use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::mask::PropertySet;
use crate::base::prefetch::prefetch;
use crate::model::declare::{PropertyDescriptor, Replicated, TypeDescriptor};
use crate::model::handler::Survey;
use crate::model::layout::Layout;
use crate::model::value::{Capture, TypeRef};

/// The objects of one type on one peer.
pub(crate) struct Table {
    pub descriptor: &'static TypeDescriptor,
    pub object_type: TypeRef,
    pub layout: Arc<Layout>,
    /// The live values.
    pub store: Box<dyn Store>,
    pub history: History,
    pub mirrors: Mirrors,
    /// Which handlers and hooks the type has.
    pub survey: Survey,
    /// The maps and sets that may have callbacks, apart from fast maps.
    pub watched_maps: PropertySet,
    /// The properties that clients interpolate.
    pub smoothed: PropertySet,
    /// The smoothed properties that clients write and no condition withholds. A writer reports when
    /// it changed them.
    pub timed: PropertySet,
}

impl Table {
    /// An empty table for one type.
    pub fn new(
        descriptor: &'static TypeDescriptor,
        object_type: TypeRef,
        layout: &Arc<Layout>,
        factory: &Factory,
        capture: &mut Capture,
    ) -> Self {
        (factory.capture_default)(capture);
        let smoothed = || descriptor.properties().iter().filter(|it| it.interpolates());
        let timed =
            smoothed().filter(|it| it.is_client_written() && it.condition() == Condition::None);
        let is_watched = |&index: &usize| {
            layout.properties[index].node.is_map() && factory.survey.watches_items(index)
        };
        Self {
            watched_maps: (0..layout.properties.len()).filter(is_watched).collect(),
            smoothed: smoothed().map(PropertyDescriptor::index).collect(),
            timed: timed.map(PropertyDescriptor::index).collect(),
            descriptor,
            object_type,
            layout: layout.clone(),
            store: (factory.new_store)(),
            history: History::new(layout.clone(), capture),
            mirrors: Mirrors::new(layout, factory, capture),
            survey: factory.survey,
        }
    }

    /// Prefetches an object's live value and its mirrors.
    #[inline]
    pub fn prefetch(&self, place: usize) {
        self.store.prefetch(place);
        (0..self.layout.arrays.len()).for_each(|number| prefetch(self.mirrors.get(place, number)));
    }

    /// Shows every stored word that can hold a name.
    pub fn visit_names(&self, show: &mut dyn FnMut(&[u32])) {
        if !self.layout.naming.is_empty() {
            self.history.visit_names(show);
            self.mirrors.visit_words(show);
        }
    }

    pub fn property(&self, name: &str) -> Result<&'static PropertyDescriptor, Error> {
        self.descriptor.property(name).ok_or_else(|| Error::NoSuchProperty {
            type_name: self.descriptor.name(),
            property: name.to_owned(),
        })
    }

    /// The live values, if they are `T`s.
    #[inline]
    pub fn values<T: Replicated>(&self) -> Option<&Values<T>> {
        (&*self.store as &dyn Any).downcast_ref()
    }

    #[inline]
    pub fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        (&mut *self.store as &mut dyn Any).downcast_mut()
    }
}
