//! Damaged, forged and repeated packets, and the memory that a peer uses.

mod arrays;
mod damage;
mod declared_sizes;
mod memory;
mod rig;
