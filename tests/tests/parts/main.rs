//! Subobjects and pooled objects.

mod calls;
mod damage;
mod delivery;
mod first_sight;
mod late_lives;
mod lives;
mod model;
mod pools;
mod subobjects;
mod support;

use model::{Verdict, script};
