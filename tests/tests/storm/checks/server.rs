//! The server's events, and what it decides for itself: who writes, and who has left.

use std::iter::successors;

use replicate_runtime::{DisconnectReason, ObjectId, ServerEvent, Warning};

use crate::calls::Mileage;
use crate::calls::Way;
use crate::objects::{Hooks, Kind, ODOMETER};
use crate::relevancy::Owner;
use crate::run::Storm;
use crate::settings::Write;
use crate::tally::Outcome;

impl Storm<'_> {
    pub(super) fn check_server_tick(&mut self) {
        let elected = self.check_server_events();
        self.read_carts_before(&elected);
        let server = self.sim.server();
        for outlook in &mut self.truth.outlooks {
            if !outlook.joined && !outlook.closed {
                outlook.joined_at = server.current_tick();
            }
            outlook.joined = outlook.admitted && server.is_connected(outlook.id);
            outlook.keys.clear();
            outlook.keys.extend(server.subscriptions(outlook.id));
        }
        self.truth.advance(self.sim.now(), self.tally);
        self.read_carts();
        for &index in &self.truth.live {
            let (id, owner) = (self.truth.objects[index].id, self.truth.owner(index));
            check!(
                "owners",
                self.sim.server().owner(id) == owner,
                "{id} is not owned by {owner:?}"
            );
        }
    }

    /// Takes in all that the server has done since this was last called, short of a tick's copies.
    pub fn check_server_between_ticks(&mut self) {
        self.check_server_events();
        self.read_carts();
    }

    /// Returns the carts that have gone to a master who was elected where there was none.
    fn check_server_events(&mut self) -> Vec<ObjectId> {
        self.sim.server_mut().context_mut::<Hooks>().unwrap().0.clear();
        let events: Vec<_> = self.sim.server_mut().drain_events().collect();
        let (mut writers, mut elected, mut has_elected) = (Vec::new(), Vec::new(), false);
        for event in &events {
            match *event {
                ServerEvent::ClientSpawned { object, .. } => {
                    let state = Kind::Cart.on_server(self.sim.server(), object.id());
                    self.truth.add(object.id(), Kind::Cart, None, state.expect("it is live"));
                    self.tally.note(Outcome::ClientSpawned);
                }
                ServerEvent::WriterChanged { object, writer, .. } => {
                    writers.push((object.id(), writer));
                    elected.extend(has_elected.then_some(object.id()));
                }
                ServerEvent::MasterChanged { master, .. } => {
                    has_elected = std::mem::replace(&mut self.truth.master, master).is_none();
                }
                _ => {}
            }
        }
        for Write { id, writer, accepted } in std::mem::take(&mut *self.writes.lock().unwrap()) {
            let index = self.truth.find(id);
            let root = &self.truth.objects[self.truth.objects[index].root];
            let is_writer =
                root.writer == Some(writer) || writers.contains(&(root.id, Some(writer)));
            check!("authority", is_writer, "{writer} writes {id}");
            let object = &mut self.truth.objects[index];
            match accepted {
                Some(state) => object.live = state,
                None => object.edits = None,
            }
            self.tally.note(if accepted.is_some() {
                Outcome::WriteAccepted
            } else {
                Outcome::WriteRejected
            });
        }
        for event in events {
            self.trace(format_args!("server: {event:?}"));
            self.check_server_event(event, !writers.is_empty());
        }
        self.reap(false);
        elected
    }

    fn check_server_event(&mut self, event: ServerEvent, had_handover: bool) {
        let truth = &mut self.truth;
        match event {
            ServerEvent::Spawned { object, .. }
            | ServerEvent::Acquired { object, .. }
            | ServerEvent::Despawned { object, .. }
            | ServerEvent::Released { object, .. } => {
                let begins =
                    matches!(event, ServerEvent::Spawned { .. } | ServerEvent::Acquired { .. });
                let is_life =
                    matches!(event, ServerEvent::Acquired { .. } | ServerEvent::Released { .. });
                let index = truth.find(object.id());
                let known = &mut truth.objects[index];
                check!(
                    "events",
                    known.announced != begins && known.pooled == is_life,
                    "the server has {event:?}"
                );
                known.announced = begins;
            }
            ServerEvent::Changed { object, .. } => {
                let index = truth.find(object.id());
                let known = &mut truth.objects[index];
                check!("events", known.announced, "the server has {event:?}");
                known.reported = true;
                let root = known.root;
                truth.objects[root].pacing.has_turn |= self.sim.server().contains(object.id());
            }
            ServerEvent::Disconnected { connection, reason, .. } => {
                let outlook = truth.outlooks.iter_mut().find(|outlook| outlook.id == connection);
                let outlook = outlook.filter(|outlook| !outlook.closed);
                let outlook = outlook.unwrap_or_else(|| panic!("events: {connection} ends twice"));
                (outlook.closed, outlook.admitted) = (true, false);
                let quit_at =
                    outlook.quit_at.filter(|_| reason == DisconnectReason::ClosedByClient);
                for &index in &truth.live {
                    let site = &mut truth.objects[index].site;
                    if site.owner == Owner::Connection(connection) {
                        site.owner = Owner::Nobody;
                    }
                }
                self.check_reason(&reason);
                if self.is_in_time(quit_at) {
                    let player = self.players.iter().position(|player| player.id == connection);
                    self.check_reliable_calls_came(player.unwrap(), |way| {
                        matches!(way, Way::From(_))
                    });
                    self.tally.note(Outcome::QuitGracefully);
                }
            }
            ServerEvent::WriterChanged { object, previous, writer, forced, .. } => {
                let index = truth.find(object.id());
                let known = &mut truth.objects[index];
                check!("events", known.told_writer == previous, "the server has {event:?}");
                known.told_writer = writer;
                known.edits.take_if(|_| forced);
                truth.last_handover = truth.tick + 1;
                let outcome = if forced { Outcome::HandoverForced } else { Outcome::HandedOver };
                self.tally.note_if(previous.is_some(), outcome);
            }
            ServerEvent::Call { caller, call, .. } => match call.get::<Mileage>() {
                Some(&Mileage(cart, written)) => {
                    let is_lossless = truth.objects[truth.find(cart.id())].edits.is_some();
                    if let Some(live) = self.sim.server().get(cart).filter(|_| is_lossless) {
                        let taken = live.odometer.0;
                        check!(
                            "call order",
                            taken >= written,
                            "{taken} of {written} edits came first"
                        );
                        self.tally.note(Outcome::CallAfterWrites);
                    }
                }
                None => self.check_call_to_server(caller, &call, had_handover),
            },
            ServerEvent::OwnerLeft { .. } => self.tally.note(Outcome::OwnerLeft),
            ServerEvent::MasterChanged { .. } => self.tally.note(Outcome::MasterChanged),
            ServerEvent::Warning(Warning::DormantWrite { .. }) => {
                self.tally.note(Outcome::HeldByDormancy)
            }
            ServerEvent::Warning(Warning::PooledOwnerChanged { .. })
            | ServerEvent::Connected { .. }
            | ServerEvent::ClientSpawned { .. } => {}
            event => panic!("events: the server has {event:?}"),
        }
    }

    /// Who has a cart is the server's decision, so the truth takes that from it.
    pub fn read_carts(&mut self) {
        self.read_carts_before(&[]);
    }

    /// An election comes once its tick has decided who sees what, so the `elected` carts, and those
    /// that follow them, still had no owner in that tick.
    fn read_carts_before(&mut self, elected: &[ObjectId]) {
        let server = self.sim.server();
        let follows =
            |&id: &ObjectId| server.owning_object(id).filter(|_| server.writer(id).is_none());
        let is_early = |id| successors(Some(id), follows).any(|id| elected.contains(&id));
        for &index in &self.truth.live {
            let object = &mut self.truth.objects[index];
            if object.kind == Kind::Cart {
                let holders = (!is_early(object.id))
                    .then(|| [server.owner(object.id), server.writer(object.id)]);
                let [owner, writer] = holders.unwrap_or_default();
                (object.site.owner, object.writer) =
                    (owner.map_or(Owner::Nobody, Owner::Connection), writer);
                if let (None, Some(edits)) = (object.writer, object.edits) {
                    let taken = object.live[ODOMETER];
                    check!(
                        "no lost write",
                        taken == edits,
                        "{} has {taken} of {edits} edits",
                        object.id
                    );
                }
            }
        }
    }
}
