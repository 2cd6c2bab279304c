//! Two ways to put `rapier2d` bodies on a client: forecast from the server's updates, and predicted from
//! the player's inputs. It checks the outcome of each.
//!
//! ```text
//! cargo run --release --example physics --features rapier
//! ```

mod arena;
mod forecast;
mod predicted;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    forecast::run()?;
    predicted::run()
}
