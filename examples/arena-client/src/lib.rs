//! What the arena's clients share with its server. On wasm32 it is also the arena's page.
//!
//! Start with `objects` and `calls`, which declare what travels. Both sides run `simulate`, and `feed`
//! and `pilot` are a client's. The server, the bots and the window are in `examples/examples/arena`.

pub mod calls;
pub mod feed;
pub mod maps;
pub mod objects;
#[cfg(target_family = "wasm")]
mod page;
pub mod pilot;
pub mod simulate;
pub mod visitor;

pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
