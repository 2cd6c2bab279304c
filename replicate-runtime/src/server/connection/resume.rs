//! Keeps a connection while its client is *away*, and knows that client when it returns.
//!
//! What the game has set stays. All that was agreed with the client is dropped, so a client that
//! resumes goes through the same handshake and join as a new one.
//!
//! Each welcome brings a new ticket. A welcome can be lost, so the earlier tickets stay good until a
//! client acknowledges one. If two clients show the same ticket, each attempt ends the one before
//! it, and the first to be completed makes every other ticket void.

use std::time::Duration;

use super::handshake::Handshake;
use super::liveness::Liveness;
use super::{Connection, ServerChannel};
use crate::base::error::DisconnectReason;
use crate::base::ticket::{ResumeTicket, Secret};
use crate::base::time::Pause;

/// The most tickets that are good at once, while welcomes go unacknowledged.
const MAX_TICKETS: usize = 8;

/// The tickets that are good: the last one that was shown, and then those that were issued, in order.
#[derive(Default)]
struct Tickets(Vec<ResumeTicket>);

impl Tickets {
    /// Adds `next` for the client that has `shown` a good ticket.
    fn renew(&mut self, shown: ResumeTicket, next: ResumeTicket) {
        self.0.retain(|&ticket| ticket != shown);
        self.0.drain(..self.0.len().saturating_sub(MAX_TICKETS - 2));
        self.0.insert(0, shown);
        self.0.push(next);
    }

    fn keep_newest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(1));
    }
}

struct Absence {
    reason: DisconnectReason,
    /// The time of its first tick. A failed attempt to return does not start it again.
    since: Option<Duration>,
    /// Whether a client has shown a ticket, and is in its handshake.
    is_returning: bool,
    /// Whether the grace period is over, so that no further attempt can begin.
    is_overdue: bool,
}

#[derive(Default)]
pub(super) struct Resumption {
    tickets: Tickets,
    /// How many times a ticket has been taken.
    attempts: u64,
    absence: Option<Absence>,
}

impl Connection {
    /// Lets the client of a new connection resume it.
    pub fn make_resumable(&mut self, secret: Secret) {
        let ticket = ResumeTicket { connection: self.id, secret };
        self.resumption.get_or_insert_default().tickets.0.push(ticket);
        self.handshake = Handshake::with_ticket(ticket, 0);
    }

    #[inline]
    fn absence(&self) -> Option<&Absence> {
        self.resumption.as_ref()?.absence.as_ref()
    }

    /// True from the loss of the client until it has passed the handshake again.
    pub fn is_away(&self) -> bool {
        self.absence().is_some()
    }

    /// False while the connection is away, and no client is in a handshake for it.
    #[inline]
    pub fn has_client(&self) -> bool {
        self.absence().is_none_or(|absence| absence.is_returning)
    }

    /// Changes each time that the connection moves to another link.
    pub fn resume_attempts(&self) -> u64 {
        self.resumption.as_ref().map_or(0, |resumption| resumption.attempts)
    }

    /// Whether the connection is to be kept if it loses its client for this reason.
    pub fn outlasts(&self, reason: &DisconnectReason) -> bool {
        self.resumption.is_some() && reason.is_outage() && (self.is_established() || self.is_away())
    }

    pub fn accepts(&self, ticket: ResumeTicket) -> bool {
        self.resumption.iter().any(|resumption| resumption.tickets.0.contains(&ticket))
            && !self.liveness.is_leaving()
            && self.absence().is_none_or(|absence| !absence.is_overdue)
    }

    /// Forgets the client, and keeps what the game has set. Returns all that has been forgotten.
    pub fn go_away(&mut self, reason: DisconnectReason, tick: u64) -> Self {
        let mut resumption = self.resumption.take().expect("the connection is resumable");
        let absence = Absence { reason, since: None, is_returning: false, is_overdue: false };
        resumption.absence.get_or_insert(absence).is_returning = false;
        let mut kept = Self {
            admitted: self.admitted,
            replay: self.replay,
            replay_in_force: self.replay_in_force,
            budget: self.budget.take(),
            channel: Some(Box::new(ServerChannel::for_absence(self.channel.as_deref()))),
            resumption: Some(resumption),
            ..Self::new(self.id, self.packet_size, tick)
        };
        kept.edit_budget(|budget| (budget.transport, budget.stream_lead) = (None, 0));
        std::mem::replace(self, kept)
    }

    /// Waits for the hello of a client that has `shown` a good ticket, in place of any other client.
    pub fn start_return(&mut self, shown: ResumeTicket, secret: Secret, tick: u64) {
        debug_assert!(!self.is_established() && self.accepts(shown));
        let resumption = self.resumption.as_mut().expect("the connection is resumable");
        let next = ResumeTicket { connection: self.id, secret };
        resumption.tickets.renew(shown, next);
        resumption.attempts += 1;
        resumption.absence.iter_mut().for_each(|absence| absence.is_returning = true);
        self.handshake = Handshake::with_ticket(next, resumption.attempts);
        self.liveness = Liveness::new(tick);
    }

    /// Notes that the client has its welcome. Returns true if that ends an absence.
    pub(super) fn confirm_ticket(&mut self) -> bool {
        let Some(resumption) = &mut self.resumption else { return false };
        resumption.tickets.keep_newest();
        self.channel.iter_mut().for_each(|channel| channel.is_away = false);
        resumption.absence.take().is_some()
    }

    /// Why the client was lost, once it has been away for the whole `grace` period.
    #[inline]
    pub fn overstay(&mut self, now: Duration, grace: Duration) -> Option<DisconnectReason> {
        let absence = self.resumption.as_mut()?.absence.as_mut()?;
        absence.is_overdue = now.saturating_sub(*absence.since.get_or_insert(now)) >= grace;
        absence.is_overdue.then(|| absence.reason.clone())
    }

    pub(super) fn exclude_pause_from_absence(&mut self, pause: Pause) {
        let absence = self.resumption.as_mut().and_then(|resumption| resumption.absence.as_mut());
        absence.and_then(|it| it.since.as_mut()).into_iter().for_each(|it| pause.exclude_from(it));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::id::ConnectionId;

    fn ticket(number: u8) -> ResumeTicket {
        ResumeTicket { connection: ConnectionId::new(1, 0), secret: [number; 16] }
    }

    #[test]
    fn the_ticket_that_is_shown_outlasts_any_number_of_lost_welcomes() {
        let mut tickets = Tickets(vec![ticket(0)]);
        tickets.renew(ticket(0), ticket(1));
        (2..50).for_each(|next| tickets.renew(ticket(1), ticket(next)));
        assert_eq!(tickets.0, [1, 43, 44, 45, 46, 47, 48, 49].map(ticket));
        tickets.keep_newest();
        assert_eq!(tickets.0, [ticket(49)]);
    }
}
