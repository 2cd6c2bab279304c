//! Subobjects and pooled objects.

mod bytes;
mod calls;
mod damage;
mod delivery;
mod first_sight;
mod groups;
mod late_lives;
mod lives;
mod nodes;
mod pools;
mod subobjects;
mod support;
