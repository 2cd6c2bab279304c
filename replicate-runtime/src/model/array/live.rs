//! A [`FastArray`] as the runtime reaches it, without knowing its items' type.

use std::any::Any;

use super::edits::Edits;
use super::fast_array::{FastArray, ItemId};
use super::order::{Order, at_slot};
use super::patch::Patch;
use crate::model::declare::{Replicated, Shape, Spec};
use crate::model::value::{Capture, Restore, Sink, Vocabulary, Wire};

/// An object's field that is a fast array.
#[doc(hidden)]
pub struct ArrayField<'a>(pub(crate) &'a mut dyn LiveArray);

/// The same, only to read.
#[doc(hidden)]
pub struct ArrayRef<'a>(pub(crate) &'a dyn LiveArray);

/// Each `spec` is that of the items.
pub(crate) trait LiveArray {
    fn order(&self) -> &Order;

    fn edits(&self) -> &Edits;

    fn edits_mut(&mut self) -> &mut Edits;

    fn capture_item(&self, slot: usize, spec: &Spec, out: &mut Capture);

    /// It does not count as an edit.
    fn apply(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary);

    /// Leaves an empty array in its place.
    fn set_aside(&mut self) -> Box<dyn Any>;

    fn put_back(&mut self, array: Box<dyn Any>);
}

impl<T: Wire> LiveArray for FastArray<T> {
    fn order(&self) -> &Order {
        &self.order
    }

    fn edits(&self) -> &Edits {
        &self.edits
    }

    fn edits_mut(&mut self) -> &mut Edits {
        &mut self.edits
    }

    fn capture_item(&self, slot: usize, spec: &Spec, out: &mut Capture) {
        self.in_slot(slot).capture(spec, out);
    }

    fn apply(&mut self, patch: &Patch, spec: &Spec, vocabulary: &Vocabulary) {
        self.order.apply(patch, |slot, words| {
            self.edits.vacate(slot);
            *at_slot(&mut self.values, slot) =
                words.map(|words| T::load(spec, &mut Restore::new(words, vocabulary)));
        });
        self.last_id = patch.added().map(|(id, _)| id).fold(self.last_id, ItemId::max);
        for (id, _, words) in patch.changed() {
            if let Some(item) = self.order.slot(id).and_then(|slot| self.values[slot].as_mut()) {
                item.update(spec, &mut Restore::new(words, vocabulary));
            }
        }
    }

    fn set_aside(&mut self) -> Box<dyn Any> {
        Box::new(std::mem::take(self))
    }

    fn put_back(&mut self, array: Box<dyn Any>) {
        *self = *array.downcast().expect("it was set aside from this field");
    }
}

/// The array has no words in a row, so there is nothing to capture or update.
impl<T: Wire> Wire for FastArray<T> {
    const SHAPE: Shape = Shape::FastArray(&T::SHAPE);

    #[inline]
    fn capture(&self, _: &Spec, _: &mut impl Sink) {}

    /// Builds a handler's old value from [`Items::flatten`](super::Items::flatten).
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        let (mut array, spec) = (Self::new(), spec.of_items());
        while !input.is_empty() {
            let id = ItemId(input.number(true));
            array.order.insert(array.len(), id);
            array.values.push(Some(T::load(&spec, input)));
            array.last_id = array.last_id.max(id);
        }
        array
    }

    #[inline]
    fn update(&mut self, _: &Spec, _: &mut Restore<'_>) {}

    #[inline]
    fn as_array(&mut self) -> Option<ArrayField<'_>> {
        Some(ArrayField(self))
    }

    #[inline]
    fn as_array_ref(&self) -> Option<ArrayRef<'_>> {
        Some(ArrayRef(self))
    }
}

/// Gives `target` a clone of `source`. Each of its fast arrays goes on as the array that it was, so
/// the next copy matches the items by id, where an assignment would reset it.
pub(crate) fn clone_keeping_arrays<T: Replicated + Clone>(target: &mut T, source: &T) {
    let properties = T::DESCRIPTOR.properties().iter();
    let arrays = properties.filter(|property| matches!(property.shape, Shape::FastArray(_)));
    let take = |index| Some((index, std::mem::take(target.__array(index)?.0.edits_mut())));
    let edits: Vec<_> = arrays.map(|property| property.index()).filter_map(take).collect();
    target.clone_from(source);
    for (index, earlier) in edits {
        if let Some(ArrayField(array)) = target.__array(index) {
            *array.edits_mut() = earlier.after_rewrite();
        }
    }
}

impl Wire for ItemId {
    const SHAPE: Shape = Shape::Item;

    #[inline]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.number(self.0, true);
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self(input.number(true))
    }
}
