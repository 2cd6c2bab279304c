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
    call_owner: 2,
    message_clients: 3,
    call_server: 5,
    message_server: 3,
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
        self.calls.push(SentCall { route, object, reliable, immediate: false, named: None, tick });
        Some(())
    }

    fn need(&mut self, index: usize) {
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
            Kind::Cart | Kind::Wheel => return None,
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
