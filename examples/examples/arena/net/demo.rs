//! `arena`: a server and its bots in one process, over QUIC on loopback, with every view checked.

use std::io::Write;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::DisconnectReason;
use replicate_runtime::quic::{self, Identity};

use super::guest::{Guest, Invitation};
use super::host::Host;
use super::pace::Pace;
use super::ticket;
use crate::check::Referee;
use crate::game::TICK_RATE;
use crate::options::Demo;
use crate::pilot::{Command, own_player};
use crate::ticker::{self, Ticker};
use crate::{Result, bot, feed};

/// How long the bots may take to join, or to catch up in a pause.
const PATIENCE: Duration = Duration::from_secs(10);
const CHEAT: &str = "Mallory";

struct Match<'a> {
    host: Host,
    guests: Vec<Guest>,
    referee: Referee,
    pace: Pace,
    ticker: Ticker,
    out: &'a mut dyn Write,
}

pub fn run(options: &Demo, out: &mut dyn Write) -> Result {
    let (identity, token) = (Identity::self_signed()?, ticket::new_token()?);
    let host = Host::bind("127.0.0.1:0", &identity, &token, options.seed)?;
    let address = &host.address().to_string();
    let invitation = Invitation { address, fingerprint: identity.fingerprint(), token: &token };
    let open = |(name, number): (&&str, u8)| {
        Guest::open(&invitation, name, options.seed.wrapping_add(number.into()))
    };
    let guests = bot::NAMES.iter().zip(1..=options.bots).map(open).collect::<Result<_>>()?;
    writeln!(out, "A server on {address} and {} bots, over QUIC.", options.bots)?;
    writeln!(out, "These are the handlers and events of {}'s client:\n", bot::NAMES[0])?;

    let (referee, pace, ticker) = (Referee::default(), Pace::start(), Ticker::default());
    let mut game = Match { host, guests, referee, pace, ticker, out };
    game.gather()?;
    for second in 0..options.seconds {
        if second == options.seconds / 2 {
            game.cheat(Guest::open(&invitation, CHEAT, options.seed)?)?;
        }
        for _ in 0..TICK_RATE {
            game.play(false)?;
        }
        game.pause_and_check()?;
    }

    let Match { host, referee, ticker, out, guests: _guests, .. } = game;
    ticker.finish(out)?;
    write!(out, "\n{}", host.report()?)?;
    write!(out, "\nEvery bot's view was right:\n{}", referee.tally)?;
    host.shut_down();
    Ok(())
}

impl Match<'_> {
    /// Plays until every bot has its player.
    fn gather(&mut self) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        while !self.guests.iter().all(|guest| own_player(&guest.client).is_some()) {
            if self.play(true)? > deadline {
                return Err("the bots did not all join in time".into());
            }
        }
        Ok(())
    }

    /// Plays one tick, and returns its time.
    fn play(&mut self, is_quiet: bool) -> Result<Duration> {
        let now = self.pace.wait();
        for news in self.host.play(now)?.iter().filter(|_| !is_quiet) {
            ticker::line(now, "(server)", news, self.out)?;
        }
        self.update_guests(now)?;
        self.guests.iter_mut().try_for_each(Guest::play)?;
        Ok(now)
    }

    fn update_guests(&mut self, now: Duration) -> Result {
        self.referee.record(&self.host.server);
        for (index, (guest, name)) in self.guests.iter_mut().zip(bot::NAMES).enumerate() {
            guest.update(now).map_err(|error| format!("{name}: {error}"))?;
            self.referee.check_copies(&guest.client)?;
            let notes = feed::drain(&mut guest.client)?;
            if index == 0 {
                self.ticker.show(now, notes, self.out)?;
            }
        }
        Ok(())
    }

    fn pause_and_check(&mut self) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        while !self.host.server.is_settled() {
            let now = self.pace.wait();
            if now > deadline {
                return Err("the bots did not catch up with a paused game".into());
            }
            self.host.idle(now)?;
            self.update_guests(now)?;
        }
        self.guests.iter().try_for_each(|guest| self.referee.check_whole_view(&guest.client))
    }

    /// Plays on with one more client, which steers too fast, until validation throws it out.
    fn cheat(&mut self, mut cheat: Guest) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        let speeding = Command { direction: Vec2::X * 3.0, ..Command::default() };
        while self.pace.now() < deadline {
            match cheat.update(self.play(false)?) {
                Ok(()) => cheat.bot.pilot.send(&mut cheat.client, speeding)?,
                Err(quic::Error::Disconnected(DisconnectReason::InvalidCall { .. })) => {
                    return Ok(());
                }
                Err(error) => return Err(format!("{CHEAT}: {error}").into()),
            }
        }
        Err(format!("the server let {CHEAT} steer too fast").into())
    }
}
