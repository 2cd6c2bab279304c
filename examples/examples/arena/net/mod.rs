//! The game over QUIC, in real time.

pub mod demo;
pub mod guest;
pub mod host;
pub mod join;
mod pace;
pub mod serve;

fn new_token() -> crate::Result<String> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).map_err(|error| format!("cannot make a token: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
