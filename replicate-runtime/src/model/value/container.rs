//! Strings, options, tuples, arrays, vectors and queues.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Deref;

use super::capture::{Restore, Sink};
use super::number::{capture_quaternion, load_quaternion};
use super::{Bound, MAX_VALUE_BYTES, MAX_VALUE_WORDS, Wire};
use crate::base::prefetch::{prefetch, prefetch_ends};
use crate::model::declare::{Motion, Shape, Spec};

#[inline(always)]
pub(super) fn capture_text(text: &str, spec: &Spec, out: &mut impl Sink) {
    let Some(max_len) = out.max_len(spec) else {
        return out.unbounded_bytes(spec, text.as_bytes());
    };
    if text.len() > max_len {
        out.overflow(spec, Bound::MaxLen(max_len));
    }
    out.bytes(&text.as_bytes()[..text.floor_char_boundary(max_len)]);
}

impl Wire for String {
    const SHAPE: Shape = Shape::Text;

    #[inline(always)]
    fn prefetch(&self) {
        prefetch_ends(self.as_bytes(), 0, self.len());
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        capture_text(self, spec, out);
    }

    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self::from_utf8_lossy(input.bytes()).into_owned()
    }

    fn update(&mut self, _: &Spec, input: &mut Restore<'_>) {
        self.clear();
        self.push_str(&Self::from_utf8_lossy(input.bytes()));
    }
}

impl<T: Wire> Wire for Option<T> {
    const SHAPE: Shape = Shape::Option(&T::SHAPE);
    const MOTION: Motion = T::MOTION.without_position();

    fn blend_nested(&mut self, to: &Self, share: f32) {
        if let (Some(from), Some(to)) = (self, to) {
            from.blend_nested(to, share);
        }
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        out.variant(u32::from(self.is_some()));
        if let Some(value) = self {
            value.capture(spec, out);
        }
    }

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        (input.variant() == 1).then(|| T::load(spec, input))
    }

    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        match self {
            Some(value) if input.peek_variant() == 1 => {
                input.variant();
                value.update(spec, input);
            }
            _ => *self = Self::load(spec, input),
        }
    }
}

/// `value` as a `To`, if that is its type. The check is resolved at compile time.
#[inline]
fn cast<To: 'static>(value: impl Any) -> Option<To> {
    let slot: &mut dyn Any = &mut Some(value);
    slot.downcast_mut::<Option<To>>()?.take()
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    const SHAPE: Shape = Shape::Array(&T::SHAPE, N);
    const MOTION: Motion = T::MOTION.without_position();

    fn blend_nested(&mut self, to: &Self, share: f32) {
        self.iter_mut().zip(to).for_each(|(from, to)| from.blend_nested(to, share));
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        match (spec.quat_bits, (self as &dyn Any).downcast_ref()) {
            (Some(bits), Some(&parts)) => capture_quaternion(parts, bits, spec, out),
            _ => {
                for item in self {
                    item.capture(spec, out);
                }
            }
        }
    }

    #[inline(always)]
    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        let bits = spec.quat_bits.filter(|_| Self::SHAPE.is_four_floats());
        bits.and_then(|bits| cast(load_quaternion(bits, input)))
            .unwrap_or_else(|| std::array::from_fn(|_| T::load(spec, input)))
    }

    #[inline(always)]
    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        if Self::SHAPE.is_four_floats() {
            *self = Self::load(spec, input);
        } else {
            for item in self {
                item.update(spec, input);
            }
        }
    }
}

/// Captures a `Vec` or another owner of a slice. `Blob` is that type with bytes for items.
#[inline(always)]
pub(super) fn capture_vec<T: Wire, Blob: Deref<Target = [u8]> + 'static>(
    items: &(impl Deref<Target = [T]> + 'static),
    spec: &Spec,
    out: &mut impl Sink,
) {
    let (Some(max_len), Some(blob)) = (spec.max_len, (items as &dyn Any).downcast_ref::<Blob>())
    else {
        return capture_list(items.iter(), spec, out);
    };
    if blob.len() > max_len {
        out.overflow(spec, Bound::MaxLen(max_len));
    }
    out.bytes(&blob[..blob.len().min(max_len)]);
}

#[inline(always)]
fn capture_list<'a, T: Wire>(
    items: impl ExactSizeIterator<Item = &'a T>,
    spec: &Spec,
    out: &mut impl Sink,
) {
    let len = match spec.array_size.or(out.vocabulary().defaults.array_size) {
        Some(size) if items.len() > size => {
            out.overflow(spec, Bound::ArraySize(size));
            size
        }
        None if items.len() > MAX_VALUE_WORDS => {
            out.overflow(spec, Bound::Size(MAX_VALUE_BYTES));
            0
        }
        _ => items.len(),
    };
    out.word(len as u32);
    items.take(len).for_each(|item| item.capture(spec, out));
}

impl<T: Wire> Wire for Vec<T> {
    const SHAPE: Shape = Shape::Vec(&T::SHAPE);

    #[inline(always)]
    fn prefetch(&self) {
        prefetch(self.as_slice());
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        capture_vec::<T, Vec<u8>>(self, spec, out);
    }

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        let mut items = Self::new();
        items.update(spec, input);
        items
    }

    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        let blob = (self as &mut dyn Any).downcast_mut::<Vec<u8>>();
        if let (Some(_), Some(blob)) = (spec.max_len, blob) {
            blob.clear();
            return blob.extend_from_slice(input.bytes());
        }
        let len = input.word() as usize;
        self.truncate(len);
        self.iter_mut().for_each(|item| item.update(spec, input));
        self.resize_with(len, || T::load(spec, input));
    }
}

impl<T: Wire> Wire for VecDeque<T> {
    const SHAPE: Shape = Shape::Queue(&T::SHAPE);

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        capture_list(self.iter(), spec, out);
    }

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        (0..input.word()).map(|_| T::load(spec, input)).collect()
    }

    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        let len = input.word() as usize;
        self.truncate(len);
        self.iter_mut().for_each(|item| item.update(spec, input));
        self.resize_with(len, || T::load(spec, input));
    }
}

impl Wire for () {
    const SHAPE: Shape = Shape::Tuple(&[]);

    fn capture(&self, _: &Spec, _: &mut impl Sink) {}

    fn load(_: &Spec, _: &mut Restore<'_>) -> Self {}
}

/// Implements `Wire` for tuples of every length, by moving one member at a time into the brackets.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($member:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        tuples!(@impl $($member $index)* $next $next_index);
        tuples!([$($member $index)* $next $next_index] $($rest)*);
    };
    (@impl $($member:ident $index:tt)*) => {
        impl<$($member: Wire),*> Wire for ($($member,)*) {
            const SHAPE: Shape = Shape::Tuple(&[$($member::SHAPE),*]);
            const MOTION: Motion = Motion::of_parts(&[$($member::MOTION),*]).without_position();

            fn blend_nested(&mut self, to: &Self, share: f32) {
                $(self.$index.blend_nested(&to.$index, share);)*
            }

            #[inline(always)]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                $(self.$index.capture(spec, out);)*
            }

            #[inline(always)]
            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                ($($member::load(spec, input),)*)
            }

            #[inline(always)]
            fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
                $(self.$index.update(spec, input);)*
            }
        }
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
