//! Strings, options, tuples, arrays and vectors.

use std::any::Any;

use super::capture::{Restore, Sink};
use super::number::{capture_quaternion, load_quaternion};
use super::{Bound, MAX_VALUE_BYTES, MAX_VALUE_WORDS, Wire};
use crate::base::prefetch::{prefetch, prefetch_ends};
use crate::model::declare::{Shape, Spec};

impl Wire for String {
    const SHAPE: Shape = Shape::Text;

    #[inline(always)]
    fn prefetch(&self) {
        prefetch_ends(self.as_bytes(), 0, self.len());
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        let Some(max_len) = out.max_len(spec) else {
            return out.unbounded_bytes(spec, self.as_bytes());
        };
        if self.len() > max_len {
            out.overflow(spec, Bound::MaxLen(max_len));
        }
        out.bytes(&self.as_bytes()[..self.floor_char_boundary(max_len)]);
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

impl<T: Wire> Wire for Vec<T> {
    const SHAPE: Shape = Shape::Vec(&T::SHAPE);

    #[inline(always)]
    fn prefetch(&self) {
        prefetch(self.as_slice());
    }

    #[inline(always)]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        let blob = (self as &dyn Any).downcast_ref::<Vec<u8>>();
        if let (Some(max_len), Some(blob)) = (spec.max_len, blob) {
            if blob.len() > max_len {
                out.overflow(spec, Bound::MaxLen(max_len));
            }
            return out.bytes(&blob[..blob.len().min(max_len)]);
        }
        let sent = match spec.array_size.or(out.vocabulary().defaults.array_size) {
            Some(size) if self.len() > size => {
                out.overflow(spec, Bound::ArraySize(size));
                &self[..size]
            }
            None if self.len() > MAX_VALUE_WORDS => {
                out.overflow(spec, Bound::Size(MAX_VALUE_BYTES));
                &[]
            }
            _ => &self[..],
        };
        out.word(sent.len() as u32);
        sent.iter().for_each(|item| item.capture(spec, out));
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
