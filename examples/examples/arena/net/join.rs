//! `arena join`: a bot that plays on another process's server, and prints what it learns.

use std::io::Write;

use replicate_runtime::{DisconnectReason, quic};

use super::guest::{Guest, Invitation};
use super::host::FAREWELL;
use super::pace::Pace;
use crate::objects::{Score, Scoreboard};
use crate::options::Join;
use crate::ticker::{self, Ticker};
use crate::visitor::Visitor;
use crate::{Result, feed};

pub fn run(options: &Join, out: &mut dyn Write) -> Result {
    let Join { address, fingerprint, token, name, spectate, seed, seconds } = options;
    let invitation = Invitation { address, fingerprint: *fingerprint, token };
    let visitor = Visitor { name: name.clone(), is_spectator: *spectate };
    let mut guest = Guest::open(&invitation, &visitor, *seed)?;
    let (pace, mut ticker) = (Pace::start(), Ticker::default());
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
        if !has_joined && guest.client.sync_progress().is_some_and(|sync| sync.is_complete()) {
            has_joined = true;
            writeln!(
                out,
                "{} as {name} on {address}.\n",
                if *spectate { "Watching" } else { "Playing" }
            )?;
        }
        ticker.show(now, feed::drain(&mut guest.client)?, out)?;
        if let Some((_, board)) = guest.client.singleton::<Scoreboard>() {
            scores = board.rows.values().cloned().collect();
        }
        guest.play(now)?;
    }
    if !has_joined {
        return Err(format!("{address}: the time ran out before the game had arrived").into());
    }
    ticker.finish(out)?;
    writeln!(out, "\nKnockouts:")?;
    scores.sort_by_key(|score: &Score| std::cmp::Reverse(score.knockouts));
    for Score { name, team, knockouts, .. } in scores {
        writeln!(out, "{knockouts:>5}  {:<4}  {}", format!("{team:?}"), name.escape_debug())?;
    }
    Ok(())
}
