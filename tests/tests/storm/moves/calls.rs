//! Calls and messages, in both directions.

use replicate_runtime::Error;
use replicate_runtime::Recipients::{All, AllBut, Group, One};
use replicate_runtime::prelude::*;

use crate::game::calls::*;
use crate::game::objects::Kind;
use crate::game::values::Marker;
use crate::generator::Origin;
use crate::run::Storm;

moves! {
    multicast: 8,
    multicast_unreliably: 2,
    multicast_to_others: 2,
    call_owner: 2,
    message_clients: 3,
    call_server: 5,
    message_server: 3,
    ask_server: 3,
    ask_owner: 2,
    answer_client: 6,
    answer_server: 4,
}

/// Whether a client has queued a message. Only the end of its connection is a reason not to.
pub fn queued(outcome: Result<(), Error>) -> Option<()> {
    (outcome != Err(Error::Disconnected)).then(|| outcome.unwrap())
}

impl Storm<'_> {
    /// The argument of the next call that is recorded.
    fn argument(&mut self) -> Marker {
        self.random.origin = Origin::Call(self.calls.len());
        self.random.new_value()
    }

    fn record(&mut self, route: Route, object: Option<usize>, reliable: bool) -> Option<()> {
        self.trace(format_args!("  call {}", self.calls.len()));
        if reliable && !matches!(route, Route::From(_)) {
            object.into_iter().for_each(|index| self.need(index));
        }
        let tick = self.model.tick + 1;
        self.calls.push(SentCall {
            route,
            object,
            reliable,
            immediate: false,
            named: None,
            skipped: None,
            tick,
        });
        Some(())
    }

    pub fn need(&mut self, index: usize) {
        self.model.skip_wait(index);
        for member in self.model.ancestry(index).collect::<Vec<_>>() {
            self.model.objects[member].needed_at = self.model.tick + 1;
        }
    }

    pub(super) fn message(&mut self, to: Recipients, reliable: bool) -> Option<()> {
        let marker = self.argument();
        let immediate = reliable && self.rare_flag();
        let named = self.object(|object| object.kind == Kind::Pawn);
        let named = named.filter(|_| reliable && !immediate && self.random.one_in(2));
        match (reliable, named) {
            (_, Some((index, id))) => {
                self.server().send_message(to, MessageWithHandle(marker, id.into())).unwrap();
                self.need(index);
            }
            _ if immediate => self.server().send_message(to, ImmediateMessage(marker)).unwrap(),
            (true, _) => self.server().send_message(to, ClientMessage(marker)).unwrap(),
            (false, _) => self.server().send_message(to, UnreliableClientMessage(marker)).unwrap(),
        }
        let recipients = self.model.peers.iter().filter(|peer| match to {
            One(one) => peer.id == one,
            AllBut(one) => peer.admitted && peer.id != one,
            Group(group) => peer.admitted && peer.groups.contains(&group),
            _ => peer.admitted,
        });
        self.record(Route::To(recipients.map(|peer| peer.id).collect()), None, reliable);
        let sent = self.calls.last_mut()?;
        (sent.immediate, sent.named) = (immediate, named.map(|(index, _)| index));
        Some(())
    }

    pub(super) fn multicast(&mut self, index: usize) -> Option<()> {
        let (marker, id) = (self.argument(), self.model.objects[index].id);
        match self.model.objects[index].kind {
            Kind::Pawn => self.server().call(id.into(), PawnMulticast(marker)),
            Kind::Gear => self.server().call(id.into(), GearMulticast(marker)),
            Kind::Bolt => self.server().call(id.into(), BoltMulticast(marker)),
            Kind::Chest => self.server().call(id.into(), ChestMulticast(marker)),
            Kind::Particle => self.server().call(id.into(), ParticleMulticast(marker)),
            Kind::Sensor => self.server().call(id.into(), SensorMulticast(marker)),
            Kind::Cart | Kind::Wheel | Kind::Racer => return None,
        }
        .unwrap();
        self.record(Route::Multicast, Some(index), true)
    }
}

fn multicast(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|_| true)?;
    storm.multicast(index)
}

fn multicast_unreliably(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| matches!(object.kind, Kind::Pawn | Kind::Particle))?;
    let marker = storm.argument();
    match storm.model.objects[index].kind {
        Kind::Pawn => storm.server().call(id.into(), PawnUnreliable(marker)).unwrap(),
        _ => storm.server().call(id.into(), ParticleUnreliable(marker)).unwrap(),
    }
    storm.record(Route::Multicast, Some(index), false)
}

fn multicast_to_others(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.kind == Kind::Pawn)?;
    let marker = storm.argument();
    storm.server().call(id.into(), PawnToOthers(marker)).unwrap();
    storm.record(Route::Multicast, Some(index), true);
    storm.calls.last_mut()?.skipped = storm.model.owner(index);
    Some(())
}

fn call_owner(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| matches!(object.kind, Kind::Pawn | Kind::Chest))?;
    let (owner, marker) = (storm.model.owner(index)?, storm.argument());
    match storm.model.objects[index].kind {
        Kind::Pawn => storm.server().call(id.into(), PawnToOwner(marker)).unwrap(),
        _ => storm.server().call(id.into(), ChestToOwner(marker)).unwrap(),
    }
    storm.record(Route::To(vec![owner]), Some(index), true)
}

fn message_clients(storm: &mut Storm<'_>) -> Option<()> {
    let (_, one) = storm.player()?;
    let (to, reliable) =
        (storm.choose(&[One(one), All, AllBut(one), Group(1)]), !storm.rare_flag());
    storm.message(to, reliable)
}

/// Clients also call what they do not own, and what the server has despawned.
fn call_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), marker) = (storm.any_player(), storm.argument());
    let held = storm.players[player].observer.held();
    let callable: Vec<_> =
        held.filter(|&index| storm.model.objects[index].kind.has_rule()).collect();
    let index = storm.random.rng.choice(callable)?;
    let (client, object) = (storm.sim.client_mut(connection), &storm.model.objects[index]);
    queued(match object.kind {
        Kind::Pawn => client.call(object.id.into(), PawnToServer(marker)),
        Kind::Gear => client.call(object.id.into(), GearToServer(marker)),
        _ => client.call(object.id.into(), ChestToServer(marker)),
    })?;
    storm.record(Route::From(connection), Some(index), true)
}

fn message_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, connection), reliable, marker) =
        (storm.any_player(), !storm.rare_flag(), storm.argument());
    let client = storm.sim.client_mut(connection);
    queued(if reliable {
        client.send_message(ServerMessage(marker))
    } else {
        client.send_message(UnreliableServerMessage(marker))
    })?;
    storm.record(Route::From(connection), None, reliable)
}

fn ask_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), marker) = (storm.any_player(), storm.argument());
    let held = storm.players[player].observer.held();
    let pawns: Vec<_> =
        held.filter(|&index| storm.model.objects[index].kind == Kind::Pawn).collect();
    let index = storm.random.rng.choice(pawns)?;
    let pawn = storm.model.objects[index].id.into();
    let id = storm.sim.client_mut(connection).request(pawn, PawnRequest(marker)).unwrap();
    storm.requests.open(storm.calls.len(), id, storm.sim.now());
    storm.record(Route::From(connection), Some(index), true)
}

fn ask_owner(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.kind == Kind::Pawn)?;
    let (owner, marker) = (storm.model.owner(index)?, storm.argument());
    let id = storm.server().request(id.into(), OwnerRequest(marker)).unwrap();
    storm.requests.open(storm.calls.len(), id, storm.sim.now());
    // A request to a player who is away fails at once.
    let is_sent = !storm.model.peer(owner)?.is_away;
    storm.record(Route::To(vec![owner]), Some(index), is_sent)
}

/// Its request may have ended, and so may the connection or the object.
fn answer_client(storm: &mut Storm<'_>) -> Option<()> {
    let (number, responder) = storm.requests.at_server.pop()?;
    storm.server().respond(responder, number as u64).unwrap();
    storm.requests.note_answer(number);
    let SentCall { route: Route::From(caller), object: Some(index), .. } = storm.calls[number]
    else {
        unreachable!("a client has asked on an object");
    };
    // A request ends when its player starts to return on a new link.
    let mut peers = storm.model.peers.iter();
    let is_open =
        peers.any(|peer| peer.id == caller && !peer.closed && number >= peer.first_own_call);
    if is_open && storm.model.objects[index].died.is_none() {
        storm.need(index);
    }
    Some(())
}

fn answer_server(storm: &mut Storm<'_>) -> Option<()> {
    let (player, number, responder) = storm.requests.at_clients.pop()?;
    storm.sim.client_mut(storm.players[player].id).respond(responder, number as u64).unwrap();
    storm.requests.note_answer(number);
    Some(())
}
