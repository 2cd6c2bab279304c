//! What `#[derive(Input)]` and the keys `input`, `predict` and `rewind` say about a type.

mod column;

pub(crate) use column::{AnyColumn, Column, Member};

use super::declare::{Replicated, TypeDescriptor};
use super::value::{Capture, Wire};

/// What a player does to an object in one tick. Derive it, and name it in the object's
/// `#[rep(input = ...)]`.
///
/// Its `Default` is the input of a player who does nothing. Only the derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input",
    note = "write `#[derive(Input, Default)]` above it, in place of any `Replicated`"
)]
pub trait Input: Replicated + Wire + Default {
    /// The indices of the fields with the `pulse` key.
    #[doc(hidden)]
    const __PULSES: &'static [usize];
}

/// A type whose objects take an [`Input`] from their owner: `#[rep(input = Type)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` takes no input",
    note = "write `#[rep(input = Type)]` above it, with a type that derives `Input`"
)]
pub trait Controlled: Replicated {
    /// The type that the key names.
    type Input: Input;

    #[doc(hidden)]
    const __DERIVED: ();
}

/// A type whose objects clients can predict: `#[rep(predict)]`.
#[diagnostic::on_unimplemented(
    message = "clients do not predict `{Self}`",
    note = "write `#[rep(predict)]` above it, or do this on the server alone, through `Step::server`"
)]
pub trait Predicted: Replicated {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// A type whose objects can be read as a client drew them: `#[rep(rewind)]`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be rewound",
    note = "write `#[rep(rewind)]` above it"
)]
pub trait Rewind: Replicated {
    #[doc(hidden)]
    const __DERIVED: ();
}

/// `Clone`, with an error that says why it is needed.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a client keeps a clone of a predicted `{Self}` for each tick",
    label = "this needs `Clone`",
    note = "add `Clone` to its derives"
)]
pub trait Saved {
    fn save(&self) -> Self;

    fn save_all(from: &[Self], to: &mut Vec<Self>)
    where
        Self: Sized;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Saved for T {
    fn save(&self) -> Self {
        self.clone()
    }

    fn save_all(from: &[Self], to: &mut Vec<Self>) {
        from.clone_into(to);
    }
}

/// The `input` key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputKey {
    pub descriptor: &'static TypeDescriptor,
    pub pulses: &'static [usize],
    pub capture_default: fn(&mut Capture),
}

impl InputKey {
    pub const fn of<I: Input>() -> Self {
        Self {
            descriptor: I::DESCRIPTOR,
            pulses: I::__PULSES,
            capture_default: |out| out.object(&I::default(), None),
        }
    }
}

/// The `predict` key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PredictKey {
    /// Whether every client that has an object predicts it, and not only its owner.
    pub by_everyone: bool,
    pub new_column: fn() -> Box<dyn AnyColumn>,
}

impl PredictKey {
    pub const fn of<T: Replicated + Saved>(by_everyone: bool) -> Self {
        Self { by_everyone, new_column: || Box::new(Column::<T>::new()) }
    }
}
