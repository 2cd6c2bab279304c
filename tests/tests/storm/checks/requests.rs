//! Each request has exactly one outcome, and that is the truth.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use replicate_runtime::{Call, RequestError, RequestId, Responder, Response};

use crate::coverage::Outcome;
use crate::game::calls::{OwnerRequest, PawnRequest, REQUEST_SECONDS};
use crate::game::values::Field;
use crate::generator::Origin;
use crate::run::Storm;

/// Requests go by their numbers among the calls. A response is that number.
#[derive(Default)]
pub struct Requests {
    /// Those without an outcome, each with its id and the time when it was made.
    open: BTreeMap<usize, (RequestId, Duration)>,
    arrived: BTreeSet<usize>,
    answered: BTreeSet<usize>,
    /// Those that have arrived, for a move to answer. One at a client has its player first.
    pub at_server: Vec<(usize, Responder<PawnRequest>)>,
    pub at_clients: Vec<(usize, usize, Responder<OwnerRequest>)>,
}

impl Requests {
    pub fn open(&mut self, number: usize, id: RequestId, now: Duration) {
        self.open.insert(number, (id, now));
    }

    pub fn note_answer(&mut self, number: usize) {
        self.answered.insert(number);
    }

    pub fn have_ended(&self) -> bool {
        self.open.is_empty()
    }

    /// Takes any call that has arrived from or at a player.
    pub(super) fn note_arrival(&mut self, player: usize, number: usize, call: Call) {
        match call.take_request().map_err(Call::take_request) {
            Ok((_, responder)) => self.at_server.push((number, responder)),
            Err(Ok((_, responder))) => self.at_clients.push((player, number, responder)),
            Err(Err(_)) => return,
        }
        self.arrived.insert(number);
    }
}

impl Storm<'_> {
    /// `has_ended` says whether the request's connection has, on the side that asked.
    pub(super) fn check_response(&mut self, response: &Response, has_ended: bool) {
        let of_client = response.get().map(|(PawnRequest(marker), outcome)| (marker, outcome));
        let of_server = response.get().map(|(OwnerRequest(marker), outcome)| (marker, outcome));
        let (marker, outcome) = of_client.or(of_server).expect("it is the game's");
        let Some(Origin::Call(number)) = self.random.origin_of(marker.digest()) else {
            panic!("requests: {response:?} has a marker that is not a call's");
        };
        let requests = &mut self.requests;
        let Some((id, since)) = requests.open.remove(&number) else {
            panic!("requests: request {number} ends twice");
        };
        let (is_true, kind) = match outcome {
            Ok(&answer) => {
                (answer == number as u64 && requests.answered.contains(&number), Outcome::Responded)
            }
            Err(RequestError::TimedOut) => {
                ((self.sim.now() - since).as_secs() >= REQUEST_SECONDS, Outcome::RequestTimedOut)
            }
            Err(RequestError::Disconnected) => (has_ended, Outcome::RequestDisconnected),
            Err(RequestError::NoObject | RequestError::NotOwner) => {
                (!requests.arrived.contains(&number), Outcome::RequestRefused)
            }
            Err(_) => (false, Outcome::RequestRefused),
        };
        assert!(is_true && id == response.id(), "requests: request {number} ends in {outcome:?}");
        self.coverage.note(kind);
    }
}
