//! `arena`: a server and its bots in one process, over QUIC on loopback, with every view checked.

use std::io::Write;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::DisconnectReason;
use replicate_runtime::quic::{self, Identity};

use super::guest::{Guest, Invitation};
use super::host::Host;
use super::pace::Pace;
use crate::calls::Mark;
use crate::check::Referee;
use crate::options::Demo;
use crate::pilot::own_player;
use crate::simulate::TICK_RATE;
use crate::ticker::{self, Ticker};
use crate::visitor::Visitor;
use crate::{Result, bot, feed};

/// How long the bots may take to join, or to catch up in a pause.
const PATIENCE: Duration = Duration::from_secs(10);
const CHEAT: &str = "Mallory";
const SPECTATOR: &str = "Zed";

struct Match<'a> {
    host: Host,
    /// Each with its name.
    guests: Vec<(Guest, String)>,
    referee: Referee,
    pace: Pace,
    ticker: Ticker,
    out: &'a mut dyn Write,
}

pub fn run(options: &Demo, out: &mut dyn Write) -> Result {
    let (identity, token) = (Identity::self_signed()?, super::new_token()?);
    let host = Host::bind("127.0.0.1:0", &identity, &token, options.seed)?;
    let address = &host.address().to_string();
    let invitation = Invitation { address, fingerprint: identity.fingerprint(), token: &token };
    let bots = bot::NAMES.into_iter().take(options.bots.into()).map(Visitor::player);
    let open = |(visitor, number): (Visitor, u64)| {
        Ok((Guest::open(&invitation, &visitor, options.seed.wrapping_add(number))?, visitor.name))
    };
    let guests =
        bots.chain([Visitor::spectator(SPECTATOR)]).zip(1..).map(open).collect::<Result<_>>()?;
    writeln!(out, "A server on {address}, {} bots and a spectator, over QUIC.", options.bots)?;
    writeln!(out, "These are the handlers and events of {}'s client:\n", bot::NAMES[0])?;

    let (referee, pace, ticker) = (Referee::default(), Pace::start(), Ticker::default());
    let mut game = Match { host, guests, referee, pace, ticker, out };
    game.gather(true)?;
    for second in 0..options.seconds {
        if second == options.seconds / 3 {
            game.drop_and_return()?;
        }
        if second == options.seconds / 2 {
            game.cheat(Guest::open(&invitation, &Visitor::player(CHEAT), options.seed)?)?;
        }
        if second == options.seconds * 2 / 3 {
            game.host.game.next_map(&mut game.host.server)?;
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
    /// Plays until every client has all that it starts with.
    fn gather(&mut self, is_quiet: bool) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        let is_synced =
            |guest: &Guest| guest.client.sync_progress().is_some_and(|it| it.is_complete());
        while !self.guests.iter().all(|(guest, _)| is_synced(guest)) {
            if self.play(is_quiet)? > deadline {
                return Err("the bots did not all join in time".into());
            }
        }
        Ok(())
    }

    /// Plays one tick, and returns its time.
    fn play(&mut self, is_quiet: bool) -> Result<Duration> {
        let now = self.pace.wait_for(&self.host.server);
        for news in self.host.play(now)?.iter().filter(|_| !is_quiet) {
            ticker::line(now, "(server)", news, self.out)?;
        }
        self.update_guests(now)?;
        self.guests.iter_mut().try_for_each(|(guest, _)| guest.play(now))?;
        Ok(now)
    }

    fn update_guests(&mut self, now: Duration) -> Result {
        self.referee.record(&self.host.server);
        for (index, (guest, name)) in self.guests.iter_mut().enumerate() {
            guest.update(now).map_err(|error| format!("{name}: {error}"))?;
            self.referee.check_copies(&guest.client)?;
            let notes = feed::drain(&mut guest.client)?;
            if index == 0 {
                self.ticker.show(now, notes, self.out)?;
            }
        }
        Ok(())
    }

    /// The second bot loses its link, and must come back to the same player.
    fn drop_and_return(&mut self) -> Result {
        let player = |this: &Self| own_player(&this.guests[1].0.client).map(|(player, _)| player);
        let before = player(self).ok_or("a bot has no player")?;
        self.guests[1].0.reconnect();
        self.gather(false)?;
        (player(self) == Some(before)).then_some(()).ok_or("a bot came back as someone else".into())
    }

    fn pause_and_check(&mut self) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        while !self.host.server.is_settled() {
            let now = self.pace.wait_for(&self.host.server);
            if now > deadline {
                return Err("the bots did not catch up with a paused game".into());
            }
            self.host.idle(now)?;
            self.update_guests(now)?;
        }
        self.guests.iter().try_for_each(|(guest, _)| self.referee.check_whole_view(&guest.client))
    }

    /// Plays on with one more client, which marks a place outside the arena, until validation throws it out.
    fn cheat(&mut self, mut cheat: Guest) -> Result {
        let deadline = self.pace.now() + PATIENCE;
        while self.pace.now() < deadline {
            match cheat.update(self.play(false)?) {
                Ok(()) => {
                    if let Some((player, _)) = own_player(&cheat.client) {
                        cheat.client.call(player, Mark(Vec2::NEG_ONE))?;
                    }
                }
                Err(quic::Error::Disconnected(DisconnectReason::InvalidCall { .. })) => {
                    return Ok(());
                }
                Err(error) => return Err(format!("{CHEAT}: {error}").into()),
            }
        }
        Err(format!("the server let {CHEAT} mark a place outside the arena").into())
    }
}
