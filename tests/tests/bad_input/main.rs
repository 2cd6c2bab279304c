//! Damaged, forged and repeated packets, and the memory that a peer uses.

mod arrays;
mod damage;
mod declared_sizes;
mod game;
mod hostile;
mod limits;
mod memory;
mod rig;
mod soak;
