//! The standard library's wrappers: pointers, `Result`, `Duration` and `NonZero`.

use std::borrow::Cow;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use super::capture::{Restore, Sink};
use super::container::{capture_text, capture_vec};
use super::{PropertyType, Value, Wire};
use crate::model::declare::{Motion, Shape, Spec};

/// Another crate may implement `Value` for a `Box` of its own type, so the compiler lets a `Box` have
/// no `Wire` but that of every `Value`. It replaces all the parts of that which would need a copy.
#[doc(hidden)]
#[diagnostic::do_not_recommend]
impl<T: PropertyType> Value for Box<T> {
    type Wire = T;

    const INTERIOR_MUTABILITY: bool = false;
    // Asking `T` would be a cycle of constants in a type that contains itself.
    const __MOTION: Motion = Motion::NONE;

    fn to_wire(&self) -> T {
        const { panic!("the value in a `Box` is read in place") }
    }

    fn from_wire(value: T) -> Self {
        Self::new(value)
    }

    #[inline]
    fn __with_wire<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        read(self)
    }

    #[inline]
    fn __edit_wire(&mut self, edit: impl FnOnce(&mut T)) {
        edit(self);
    }

    #[inline]
    fn __update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        T::update(self, spec, input);
    }
}

/// Others may share the value, so an update replaces it.
impl<T: Wire> Wire for Arc<T> {
    const SHAPE: Shape = Shape::Tuple(&[T::SHAPE]);

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        T::capture(self, spec, out);
    }

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        Self::new(T::load(spec, input))
    }
}

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl Wire for $text {
            const SHAPE: Shape = String::SHAPE;

            #[inline]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                capture_text(self, spec, out);
            }

            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                String::load(spec, input).into()
            }
        }
    )*};
}

texts!(Box<str>, Arc<str>, Cow<'static, str>);

macro_rules! slices {
    ($($slice:ty, $blob:ty $(, T: $bound:ident)? { $($update:item)? })*) => {$(
        impl<T: Wire $(+ $bound)?> Wire for $slice {
            const SHAPE: Shape = Vec::<T>::SHAPE;

            #[inline]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                capture_vec::<T, $blob>(self, spec, out);
            }

            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                Vec::load(spec, input).into()
            }

            $($update)?
        }
    )*};
}

slices! {
    Arc<[T]>, Arc<[u8]> {}
    Cow<'static, [T]>, Cow<'static, [u8]>, T: Clone {}
    Box<[T]>, Box<[u8]> {
        fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
            let mut items = std::mem::take(self).into_vec();
            items.update(spec, input);
            *self = items.into();
        }
    }
}

impl<T: Wire, E: Wire> Wire for Result<T, E> {
    const SHAPE: Shape = Shape::Result(&T::SHAPE, &E::SHAPE);

    #[inline]
    fn capture(&self, spec: &Spec, out: &mut impl Sink) {
        out.variant(u32::from(self.is_err()));
        match self {
            Ok(value) => value.capture(spec, out),
            Err(error) => error.capture(spec, out),
        }
    }

    fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
        if input.variant() == 0 { Ok(T::load(spec, input)) } else { Err(E::load(spec, input)) }
    }

    fn update(&mut self, spec: &Spec, input: &mut Restore<'_>) {
        match (&mut *self, input.variant()) {
            (Ok(value), 0) => value.update(spec, input),
            (Err(error), 1) => error.update(spec, input),
            (_, 0) => *self = Ok(T::load(spec, input)),
            _ => *self = Err(E::load(spec, input)),
        }
    }
}

/// Seconds and nanoseconds. The decoder refuses a whole second of the latter.
impl Wire for Duration {
    const SHAPE: Shape = Shape::Duration;

    #[inline]
    fn capture(&self, _: &Spec, out: &mut impl Sink) {
        out.number(self.as_secs(), true);
        out.word(self.subsec_nanos());
    }

    #[inline]
    fn load(_: &Spec, input: &mut Restore<'_>) -> Self {
        Self::new(input.number(true), input.word())
    }
}

macro_rules! non_zero {
    ($($int:ty),*) => {$(
        impl Wire for NonZero<$int> {
            const SHAPE: Shape = Shape::NonZero(&<$int>::SHAPE);

            #[inline]
            fn capture(&self, spec: &Spec, out: &mut impl Sink) {
                self.get().capture(spec, out);
            }

            /// A `range` can clamp the number to zero, and a peer can send that. It is then taken
            /// as the nearest number in the range.
            #[inline]
            fn load(spec: &Spec, input: &mut Restore<'_>) -> Self {
                let is_negative = spec.range.is_some_and(|bounds| bounds.int.1 <= 0);
                let nearest = if is_negative { !0 } else { 1 };
                Self::new(<$int>::load(spec, input)).or(Self::new(nearest)).expect("it is 1 or -1")
            }
        }
    )*};
}

non_zero!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
