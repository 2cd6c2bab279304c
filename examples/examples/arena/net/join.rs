//! `arena join`: a bot that plays on another process's server, and prints what it learns.

use std::io::Write;

use replicate_runtime::{DisconnectReason, quic};

use super::guest::{Guest, Invitation};
use super::host::FAREWELL;
use super::pace::Pace;
use crate::objects::{Score, Scoreboard};
use crate::options::Join;
use crate::pilot::own_player;
use crate::ticker::{self, Ticker};
use crate::{Result, feed};

pub fn run(options: &Join, out: &mut dyn Write) -> Result {
    let Join { address, fingerprint, token, name, seed, seconds } = options;
    let invitation = Invitation { address, fingerprint: *fingerprint, token };
    let mut guest = Guest::open(&invitation, name, *seed)?;
    let (mut pace, mut ticker) = (Pace::start(), Ticker::default());
    // Kept here because the copies end with the connection.
    let (mut has_joined, mut scores) = (false, Vec::new());

    while seconds.is_none_or(|limit| pace.now() < limit) {
        let now = pace.wait();
        match guest.update(now) {
            Ok(()) => {}
            Err(quic::Error::Disconnected(DisconnectReason::ClosedByServer(message)))
                if message == FAREWELL =>
            {
                ticker::line(now, "server", &message, out)?;
                break;
            }
            Err(error) => return Err(format!("{address}: {error}").into()),
        }
        if !has_joined && own_player(&guest.client).is_some() {
            has_joined = true;
            writeln!(out, "Playing as {name} on {address}.\n")?;
        }
        ticker.show(now, feed::drain(&mut guest.client)?, out)?;
        if let Some((_, board)) = guest.client.iter::<Scoreboard>().next() {
            scores = board.rows.values().cloned().collect();
        }
        guest.play()?;
    }
    if !has_joined {
        return Err(format!("{address}: the time ran out before the server gave a player").into());
    }
    ticker.finish(out)?;
    writeln!(out, "\nKnockouts:")?;
    for Score { name, knockouts } in scores {
        writeln!(out, "{knockouts:>5}  {name}")?;
    }
    Ok(())
}
