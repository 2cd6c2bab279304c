//! Game-state replication for any engine.

#![warn(missing_docs)]

mod declare;
mod hash;
mod id;
mod mask;
mod notify;
mod state;
mod value;

pub use bitcode;
pub use declare::{
    Condition, CopyMode, PropertyDescriptor, Replicated, TypeDescriptor, VariantDescriptor,
};
pub use id::{ConnectionId, Handle, ObjectId};
pub use notify::{Bound, Context, Role, Warning};
pub use replicate_derive::Replicated;
pub use value::{Name, Rotator, TypeRef, Value};

/// The names that most programs need.
pub mod prelude {
    pub use crate::{Condition, ConnectionId, Handle, ObjectId, Replicated};
}

/// For generated code only. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::declare::{Bounds, Field, Incoming, Notify, Shape, Spec, check};
    pub use crate::notify::Dispatch;
    pub use crate::value::{Capture, Opaque, Restore, Wire};
}
