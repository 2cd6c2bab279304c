//! The messages list every key and every word that the derives take, so they record that part of the
//! public API. A word that goes from one of them breaks programs.

use replicate_runtime::{Replicated, Rpc};

#[derive(Replicated)]
#[rep(xxxxxx, copy = "xxxxxx", dormancy = "xxxxxx", authority = "xxxxxx")]
struct Ship {
    #[rep(xxxxxx, cond = "xxxxxx")]
    health: u8,
    #[rep(interpolate = "xxxxxx")]
    heading: f32,
    #[rep(body = "xxxxxx")]
    position: [f32; 3],
}

#[derive(Rpc)]
#[rpc(xxxxxx, to = "xxxxxx")]
struct Fire;

fn main() {}
