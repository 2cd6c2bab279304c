//! The server's events, and what it decides for itself: who writes, and who has left.

use std::iter::successors;

use replicate_runtime::{Delivery, DisconnectReason, ObjectId, ServerEvent, Warning};

use crate::coverage::Outcome;
use crate::game::calls::OdometerReport;
use crate::game::calls::Route;
use crate::game::objects::{Hooks, Kind};
use crate::model::Object;
use crate::model::relevancy::{Owner, Relevance};
use crate::run::{Player, Storm};
use crate::settings::Write;

impl Storm<'_> {
    pub(super) fn check_server_tick(&mut self) {
        let elected = self.check_server_events();
        self.read_carts_before(&elected);
        let server = self.sim.server();
        for peer in &mut self.model.peers {
            if !peer.joined && !peer.closed {
                peer.joined_at = server.current_tick();
            }
            peer.joined = peer.admitted && server.is_connected(peer.id);
            peer.keys.clear();
            peer.keys.extend(server.subscriptions(peer.id));
        }
        self.model.advance(self.sim.now(), self.coverage);
        self.read_carts();
        for &index in &self.model.live {
            let (id, owner) = (self.model.objects[index].id, self.model.owner(index));
            assert!(self.sim.server().owner(id) == owner, "owners: {id} is not owned by {owner:?}");
            let team = self.model.team(index);
            assert!(self.sim.server().team_of(id) == team, "teams: {id} is not on {team:?}");
        }
    }

    /// Checks that the server's own account of relevancy is the model's, and that it acts on it.
    pub(super) fn check_explanations(&mut self) {
        let (server, model) = (self.sim.server(), &mut self.model);
        // The objects take turns, so that a crowd costs no more than a small world.
        let stride = model.live.len() / 8 + 1;
        for peer in model.peers.iter_mut().filter(|peer| peer.joined) {
            for &index in model.live.iter().skip(model.tick as usize % stride).step_by(stride) {
                let (object, view) = (&model.objects[index], peer.views[index].last());
                let relevance = view.expect("the tick has been noted").relevance;
                if relevance == Relevance::Either
                    || object.parent.is_some()
                    || model.last_handover >= model.tick
                {
                    continue;
                }
                let told = server.explain(peer.id, object.id).unwrap();
                let is_relevant = relevance == Relevance::Relevant;
                let is_served = match told.delivery {
                    Delivery::Leaving => is_relevant,
                    delivery => !matches!(delivery, Delivery::NoCopy | Delivery::Kept),
                };
                assert!(
                    told.relevant == is_relevant && is_served == is_relevant,
                    "relevancy: it is {relevance:?}, but {told}"
                );
                peer.pairs[index].must_stay |=
                    matches!(told.delivery, Delivery::UpToDate | Delivery::Asleep);
            }
        }
    }

    /// Only the server's choice of writer has authority, unless a handover has been forced.
    pub(super) fn check_single_writers(&self) {
        let objects = self.model.live.iter().map(|&index| &self.model.objects[index]);
        for cart in objects.filter(|object| object.kind == Kind::Cart && object.edits.is_some()) {
            for Player { id, .. } in &self.players {
                let writes = self.sim.client(*id).has_authority(cart.id);
                assert!(
                    !writes || cart.writer == Some(*id),
                    "authority: {id} also writes {}",
                    cart.id
                );
            }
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
                    self.model.add(object.id(), Kind::Cart, None, state.expect("it is live"));
                    self.coverage.note(Outcome::ClientSpawned);
                }
                ServerEvent::WriterChanged { object, writer, .. } => {
                    writers.push((object.id(), writer));
                    elected.extend(has_elected.then_some(object.id()));
                }
                ServerEvent::MasterChanged { master, .. } => {
                    has_elected = std::mem::replace(&mut self.model.master, master).is_none();
                }
                _ => {}
            }
        }
        for Write { id, writer, accepted } in std::mem::take(&mut *self.writes.lock().unwrap()) {
            let index = self.model.find(id);
            let root = &self.model.objects[self.model.objects[index].root];
            let is_writer =
                root.writer == Some(writer) || writers.contains(&(root.id, Some(writer)));
            assert!(is_writer, "authority: {writer} writes {id}");
            let object = &mut self.model.objects[index];
            match accepted {
                Some(state) => {
                    object.live = state;
                    object.load.take_if(|_| self.model.settings.overrules_writes);
                }
                None => object.edits = None,
            }
            self.coverage.note(if accepted.is_some() {
                Outcome::WriteAccepted
            } else {
                Outcome::WriteRejected
            });
        }
        for event in events {
            self.trace(format_args!("server: {event:?}"));
            self.check_server_event(event, !writers.is_empty());
        }
        self.note_ended_objects(false);
        elected
    }

    fn check_server_event(&mut self, event: ServerEvent, had_handover: bool) {
        let model = &mut self.model;
        match event {
            ServerEvent::Synced { connection, .. } => {
                let player = self.players.iter().position(|player| player.id == connection);
                self.check_sync_on_server(player.expect("it is open"));
            }
            ServerEvent::LevelLoaded { connection, level, .. } => {
                let peer =
                    model.peers.iter_mut().find(|peer| peer.id == connection).expect("it is open");
                let is_new = peer.loaded.insert(level, model.tick + 1).is_none();
                assert!(
                    is_new && model.open_levels.contains(&level),
                    "levels: the server has {event:?}"
                );
                self.coverage.note(Outcome::LevelLoaded);
            }
            ServerEvent::Away { connection, reason, .. } => {
                let peer =
                    model.peers.iter_mut().find(|peer| peer.id == connection).expect("it is open");
                assert!(
                    !std::mem::replace(&mut peer.is_away, true),
                    "events: {connection} goes away twice"
                );
                peer.joined = false;
                peer.loaded.clear();
                // Its last writes are lost, and its client has yet to notice.
                let written = model.objects.iter_mut().filter(|it| it.writer == Some(connection));
                written.for_each(|object| object.edits = None);
                self.check_reason(&reason);
                self.coverage.note(Outcome::WentAway);
            }
            ServerEvent::Resumed { connection, .. } => {
                let peer =
                    model.peers.iter_mut().find(|peer| peer.id == connection).expect("it is open");
                assert!(std::mem::take(&mut peer.is_away), "events: {connection} was not away");
                peer.first_call = self.calls.len();
                self.coverage.note(Outcome::Resumed);
            }
            ServerEvent::Spawned { object, .. }
            | ServerEvent::Acquired { object, .. }
            | ServerEvent::Despawned { object, .. }
            | ServerEvent::Released { object, .. } => {
                let begins =
                    matches!(event, ServerEvent::Spawned { .. } | ServerEvent::Acquired { .. });
                let is_life =
                    matches!(event, ServerEvent::Acquired { .. } | ServerEvent::Released { .. });
                let index = model.find(object.id());
                let known = &mut model.objects[index];
                assert!(
                    known.announced != begins && known.pooled == is_life,
                    "events: the server has {event:?}"
                );
                known.announced = begins;
            }
            ServerEvent::Changed { object, ref fields, .. } => {
                let index = model.find(object.id());
                let known = &mut model.objects[index];
                assert!(known.announced, "events: the server has {event:?}");
                known.reported = true;
                known.only_maps_reported =
                    fields.iter().all(|it| it.type_name().contains("FastMap"));
                // A handover lets a cart's changes go early, at a time that the server decides.
                let root = known.root;
                if model.objects[root].kind == Kind::Cart && self.sim.server().contains(object.id())
                {
                    model.skip_wait(root);
                }
            }
            ServerEvent::Disconnected { connection, reason, .. } => {
                let peer = model.peers.iter_mut().find(|peer| peer.id == connection);
                let peer = peer.filter(|peer| !peer.closed);
                let peer = peer.unwrap_or_else(|| panic!("events: {connection} ends twice"));
                (peer.closed, peer.admitted) = (true, false);
                let quit_at = peer.quit_at.filter(|_| reason == DisconnectReason::ClosedByClient);
                for &index in &model.live {
                    let Object { interest, announced, .. } = &mut model.objects[index];
                    if interest.owner == Owner::Connection(connection) {
                        // A cart that its writer has despawned on leaving keeps that writer's team.
                        // One that ends with its writer does not, and the server cannot be asked.
                        let team =
                            if *announced { interest.given_team } else { interest.cart_team };
                        (interest.owner, interest.cart_team) = (Owner::Nobody, team);
                    }
                }
                model.close_teams(connection);
                self.check_reason(&reason);
                if self.is_in_time(quit_at) {
                    let player = self.players.iter().position(|player| player.id == connection);
                    self.check_reliable_calls_came(player.unwrap(), |route| {
                        matches!(route, Route::From(_))
                    });
                    self.coverage.note(Outcome::QuitGracefully);
                }
            }
            ServerEvent::WriterChanged { object, previous, writer, forced, .. } => {
                let index = model.find(object.id());
                let writers_team = writer.and_then(|writer| model.peer(writer)?.team);
                let known = &mut model.objects[index];
                assert!(known.told_writer == previous, "events: the server has {event:?}");
                known.told_writer = writer;
                if !self.sim.server().contains(object.id()) {
                    // It has changed hands and ended in one tick, so the server can no longer be asked.
                    known.interest.owner = writer.map_or(Owner::Nobody, Owner::Connection);
                    known.interest.cart_team = writers_team;
                }
                known.edits.take_if(|_| forced);
                model.last_handover = model.tick + 1;
                let outcome = if forced { Outcome::HandoverForced } else { Outcome::HandedOver };
                self.coverage.note_if(previous.is_some(), outcome);
            }
            ServerEvent::Call { caller, call, .. } => match call.get::<OdometerReport>() {
                Some(&OdometerReport(cart, written)) => {
                    let is_lossless = model.objects[model.find(cart.id())].edits.is_some();
                    if let Some(live) = self.sim.server().get(cart).filter(|_| is_lossless) {
                        let taken = live.odometer.0;
                        assert!(
                            taken >= written,
                            "call order: {taken} of {written} edits came first"
                        );
                        self.coverage.note(Outcome::CallAfterWrites);
                    }
                }
                None => self.check_call_to_server(caller, call, had_handover),
            },
            ServerEvent::Response { connection, response, .. } => {
                // A request fails while its player is away, who can be back by the end of the step.
                let has_returned = self.model.peer(connection).is_some_and(|it| it.is_away);
                let has_ended = has_returned || !self.sim.server().is_connected(connection);
                self.check_response(&response, has_ended);
            }
            ServerEvent::OwnerLeft { .. } => self.coverage.note(Outcome::OwnerLeft),
            ServerEvent::MasterChanged { .. } => self.coverage.note(Outcome::MasterChanged),
            ServerEvent::Warning(Warning::DormantWrite { .. }) => {
                self.coverage.note(Outcome::HeldByDormancy)
            }
            ServerEvent::Warning(Warning::TooMuchPredicted { .. }) => {
                self.steps.is_overloaded = true
            }
            // Stalls can slow the server down for seconds on end.
            ServerEvent::Warning(
                Warning::WrongTickRate { .. } | Warning::PooledOwnerChanged { .. },
            )
            | ServerEvent::Connected { .. }
            | ServerEvent::ClientSpawned { .. } => {}
            event => panic!("events: the server has {event:?}"),
        }
    }

    /// Who has a cart is the server's decision, so the model takes that from it.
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
        for &index in &self.model.live {
            if self.model.objects[index].kind == Kind::Cart {
                let id = self.model.objects[index].id;
                let owners = || successors(Some(id), |&id| server.owning_object(id));
                let given = |id| self.model.objects[self.model.find(id)].interest.team;
                let given_team = owners().find_map(given);
                let team = match owners().any(|id| elected.contains(&id)) {
                    true => given_team,
                    false => server.team_of(id),
                };
                let object = &mut self.model.objects[index];
                (object.interest.cart_team, object.interest.given_team) = (team, given_team);
                let holders = (!is_early(object.id))
                    .then(|| [server.owner(object.id), server.writer(object.id)]);
                let [owner, writer] = holders.unwrap_or_default();
                (object.interest.owner, object.writer) =
                    (owner.map_or(Owner::Nobody, Owner::Connection), writer);
                if object.writer.is_none() {
                    object.check_no_write_is_lost(&object.live);
                }
            }
        }
    }
}
