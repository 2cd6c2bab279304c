//! Requests, each of which has exactly one outcome.

use std::collections::BTreeMap;

use replicate_runtime::{
    Name, Request, RequestError, RequestId, Responder, Role, SchemaBuilder, SchemaError, Warning,
};
use replicate_tests::SECOND;

use crate::support::*;

#[derive(Rpc, Debug)]
#[rpc(on = Pawn, to = "Server", response = Result<u32, String>, validate, handler = "pay")]
struct Pay(u32, #[rep(skip)] &'static str);

#[derive(Rpc, Debug)]
#[rpc(on = Pawn, to = "Server", any_caller, response = Handle<Pawn>, timeout = 2)]
struct Summon;

#[derive(Rpc, Debug)]
#[rpc(on = Pawn, to = "Server", response = Vec<u32>, timeout = 60, handler = "fetch")]
struct Fetch(u32);

#[derive(Rpc, Debug)]
#[rpc(to = "Server", response = BTreeMap<Name, u32>, timeout = 2, immediate)]
struct Scores;

#[derive(Rpc, Debug)]
#[rpc(on = Pawn, to = "Owner", response = (f32, bool), handler = "measure")]
struct Measure(u32);

#[derive(Rpc, Debug)]
#[rpc(to = "Client", response = Vec<u8>, timeout = 2)]
struct Ready(u32);

impl Pay {
    fn validate(&self) -> bool {
        self.0 > 0
    }
}

impl Pawn {
    fn pay(&mut self, Pay(amount, _): Pay) -> Result<u32, String> {
        self.health = self.health.checked_sub(amount).ok_or("too dear")?;
        Ok(self.health)
    }

    fn fetch(&mut self, Fetch(len): Fetch) -> Vec<u32> {
        (0..len).collect()
    }

    fn measure(&mut self, Measure(divisor): Measure, context: &CallContext) -> (f32, bool) {
        (self.health as f32 / divisor as f32, context.role() == Role::Owner)
    }
}

fn schema() -> SchemaBuilder {
    let schema = builder().register_rpc::<Pay>().register_rpc::<Summon>().register_rpc::<Fetch>();
    schema.register_rpc::<Scores>().register_rpc::<Measure>().register_rpc::<Ready>()
}

fn game(link: Link) -> Game {
    Game::of(schema(), ServerConfig::default(), link, 1)
}

type Outcome<R> = Result<<R as Request>::Response, RequestError>;

/// Drains a client's events, and returns the outcomes of its requests, which are all `R`s.
fn outcomes<R: Request>(sim: &mut Simulation, client: ConnectionId) -> Vec<Outcome<R>> {
    let outcome = |event| match event {
        ClientEvent::Response { response, .. } => Some(response.take::<R>().unwrap().1),
        _ => None,
    };
    sim.client_mut(client).drain_events().filter_map(outcome).collect()
}

/// The same for the server.
fn server_outcomes<R: Request>(sim: &mut Simulation) -> Vec<Outcome<R>> {
    let outcome = |event| match event {
        ServerEvent::Response { response, .. } => Some(response.take::<R>().unwrap().1),
        _ => None,
    };
    sim.server_mut().drain_events().filter_map(outcome).collect()
}

/// Settles, and takes the `R` that the server has been asked.
fn asked<R: Request>(sim: &mut Simulation) -> Responder<R> {
    sim.sync();
    let request = |event| match event {
        ServerEvent::Call { call, .. } => call.take_request().ok(),
        _ => None,
    };
    sim.server_mut().drain_events().find_map(request).unwrap().1
}

/// The same for a client.
fn asked_of<R: Request>(sim: &mut Simulation, client: ConnectionId) -> Responder<R> {
    sim.sync();
    let request = |event| match event {
        ClientEvent::Call { call, .. } => call.take_request().ok(),
        _ => None,
    };
    sim.client_mut(client).drain_events().find_map(request).unwrap().1
}

#[test]
fn a_response_comes_once_with_its_request_and_after_the_state_that_it_caused() {
    for seed in 0..10 {
        let Game { mut sim, alice, pawn, .. } =
            Game::of(schema(), ServerConfig::default(), faulty(), seed);
        sim.server_mut().set_update_hz(pawn, Some(0.1)).unwrap();
        let ask = |pay| sim.client_mut(alice).request(pawn, pay).unwrap();
        let ids = [Pay(30, "sword"), Pay(500, "castle")].map(ask);
        let mut heard = Vec::new();
        for _ in 0..12 * SECOND {
            sim.step();
            while let Some(event) = sim.client_mut(alice).poll_event() {
                if let ClientEvent::Response { response, .. } = event {
                    assert_eq!(sim.copy(alice, pawn).health, 70);
                    assert!(response.get::<Fetch>().is_none());
                    assert_eq!((response.name(), response.object()), ("Pay", Some(pawn.id())));
                    let (Pay(_, item), outcome) = response.get().unwrap();
                    heard.push((response.id(), *item, outcome.cloned()));
                }
            }
        }
        let expected =
            [(ids[0], "sword", Ok(Ok(70))), (ids[1], "castle", Ok(Err("too dear".into())))];
        assert_eq!(heard, expected);
    }
}

#[test]
fn a_later_response_brings_the_object_that_it_names_and_only_the_first_counts() {
    let Game { mut sim, bob, pawn, .. } = game(faulty());
    sim.set_link(bob, delayed());
    sim.client_mut(bob).request(pawn, Summon).unwrap();
    let responder = asked::<Summon>(&mut sim);
    let pet = sim.spawn(Pawn::with_health(5));
    sim.server_mut().despawn(pawn).unwrap();
    sim.server_mut().respond(responder, pet).unwrap();
    sim.server_mut().respond(responder, pawn).unwrap();
    let mut heard = Vec::new();
    for _ in 0..4 * SECOND {
        sim.step();
        heard.extend(outcomes::<Summon>(&mut sim, bob));
        assert!(heard.is_empty() || sim.client(bob).contains(pet));
    }
    assert_eq!(heard, [Ok(pet)]);
}

#[test]
fn a_request_that_is_made_before_the_handshake_is_answered() {
    let mut sim = Simulation::new(schema().build().unwrap(), 1);
    let alice = sim.connect(delayed());
    sim.client_mut(alice).send_request(Scores).unwrap();
    let (responder, scores) = (asked::<Scores>(&mut sim), BTreeMap::from([(Name::new("red"), 3)]));
    sim.server_mut().respond(responder, scores.clone()).unwrap();
    sim.sync();
    assert_eq!(outcomes::<Scores>(&mut sim, alice), [Ok(scores)]);
}

#[test]
fn only_an_immediate_response_overtakes_the_spawns_that_its_client_is_owed() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.client_mut(alice).send_request(Scores).unwrap();
    let responder = asked::<Scores>(&mut sim);
    sim.server_mut().set_bandwidth(alice, 20_000).unwrap();
    for seed in 0..40 {
        sim.spawn(Pawn { skin: noise(900, seed), ..Pawn::default() });
    }
    sim.server_mut().respond(responder, BTreeMap::new()).unwrap();
    sim.client_mut(alice).request(pawn, Pay(1, "")).unwrap();
    let mut heard = Vec::new();
    for _ in 0..5 * SECOND {
        sim.step();
        while let Some(event) = sim.client_mut(alice).poll_event() {
            if let ClientEvent::Response { response, .. } = event {
                heard.push((response.name(), sim.client(alice).iter::<Pawn>().count() == 41));
            }
        }
    }
    assert_eq!(heard, [("Scores", false), ("Pay", true)]);
}

#[test]
fn an_unanswered_request_times_out_when_it_should_and_a_late_response_is_dropped() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.client_mut(alice).request(pawn, Summon).unwrap();
    sim.server_mut().request(alice, Ready(1)).unwrap();
    sim.steps(2 * SECOND - 2);
    let (on_server, on_client) = (asked::<Summon>(&mut sim), asked_of::<Ready>(&mut sim, alice));
    assert!(outcomes::<Summon>(&mut sim, alice).is_empty());
    assert!(server_outcomes::<Ready>(&mut sim).is_empty());
    sim.steps(3);
    assert_eq!(outcomes::<Summon>(&mut sim, alice), [Err(RequestError::TimedOut)]);
    assert_eq!(server_outcomes::<Ready>(&mut sim), [Err(RequestError::TimedOut)]);

    sim.server_mut().respond(on_server, pawn).unwrap();
    sim.client_mut(alice).respond(on_client, vec![]).unwrap();
    sim.sync();
    assert!(outcomes::<Summon>(&mut sim, alice).is_empty());
    assert!(server_outcomes::<Ready>(&mut sim).is_empty());
}

#[test]
fn a_pause_of_the_side_that_asks_is_no_part_of_the_wait() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.client_mut(alice).request(pawn, Summon).unwrap();
    let responder = asked::<Summon>(&mut sim);
    sim.stall_client(alice, 5000);
    sim.steps(5 * SECOND + 5);
    sim.server_mut().respond(responder, pawn).unwrap();
    sim.sync();
    assert_eq!(outcomes::<Summon>(&mut sim, alice), [Ok(pawn)]);
}

#[test]
fn a_refusal_says_why_and_a_hidden_object_looks_like_a_despawned_one() {
    type Change = fn(&mut Simulation, Handle<Pawn>);
    let changes: [(Change, _); 3] = [
        (|_, _| {}, RequestError::NotOwner),
        (|sim, pawn| _ = sim.server_mut().despawn(pawn), RequestError::NoObject),
        (|sim, pawn| hide(sim, pawn, true), RequestError::NoObject),
    ];
    for (change, error) in changes {
        let Game { mut sim, bob, pawn, .. } = game(delayed());
        sim.black_out_to(bob, 1000);
        change(&mut sim, pawn);
        sim.steps(20);
        sim.client_mut(bob).request(pawn, Pay(1, "")).unwrap();
        sim.steps(12 * SECOND);
        assert_eq!(outcomes::<Pay>(&mut sim, bob), [Err(error)]);
        assert!(sim.server().get(pawn).is_none_or(|pawn| pawn.health == 100));
    }
}

#[test]
fn every_end_of_a_connection_ends_its_requests_on_both_sides_before_its_own_event() {
    type End = fn(&mut Simulation, ConnectionId, Handle<Pawn>);
    let ends: [End; 4] = [
        |sim, alice, _| sim.client_mut(alice).disconnect(),
        |sim, alice, _| sim.server_mut().disconnect(alice, "").unwrap(),
        |sim, alice, _| sim.server_mut().end_connection(alice, DisconnectReason::TimedOut).unwrap(),
        |sim, alice, pawn| _ = sim.client_mut(alice).request(pawn, Pay(0, "invalid")).unwrap(),
    ];
    for (end, on_client) in ends.into_iter().zip([1, 1, 1, 2]) {
        let Game { mut sim, alice, pawn, .. } = game(delayed());
        sim.client_mut(alice).request(pawn, Summon).unwrap();
        sim.server_mut().request(alice, Ready(1)).unwrap();
        let responder = asked::<Summon>(&mut sim);
        end(&mut sim, alice, pawn);
        sim.steps(12 * SECOND);
        sim.server_mut().respond(responder, pawn).unwrap();
        let error = |response: replicate_runtime::Response| {
            let of_summon = response.get::<Summon>().and_then(|(_, outcome)| outcome.err());
            let of_ready = response.get::<Ready>().and_then(|(_, outcome)| outcome.err());
            of_summon.or(of_ready).or_else(|| response.take::<Pay>().unwrap().1.err())
        };
        let client = sim.client_mut(alice).drain_events().filter_map(|event| match event {
            ClientEvent::Response { response, .. } => Some(error(response)),
            ClientEvent::Disconnected { .. } => Some(None),
            _ => None,
        });
        let expected = |count| [vec![Some(RequestError::Disconnected); count], vec![None]].concat();
        assert_eq!(client.collect::<Vec<_>>(), expected(on_client));
        let server = sim.server_mut().drain_events().filter_map(|event| match event {
            ServerEvent::Response { response, .. } => Some(error(response)),
            ServerEvent::Disconnected { .. } => Some(None),
            _ => None,
        });
        assert_eq!(server.collect::<Vec<_>>(), expected(1));
        assert_eq!(sim.client_mut(alice).send_request(Scores), Err(Error::Disconnected));
    }
}

#[test]
fn a_response_that_is_given_before_a_kick_arrives() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.client_mut(alice).request(pawn, Summon).unwrap();
    let responder = asked::<Summon>(&mut sim);
    sim.server_mut().respond(responder, pawn).unwrap();
    sim.server_mut().disconnect(alice, "").unwrap();
    sim.steps(SECOND);
    assert_eq!(outcomes::<Summon>(&mut sim, alice), [Ok(pawn)]);
}

#[test]
fn a_responder_of_an_earlier_connection_answers_nothing_on_the_next() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    let first = sim.client_mut(alice).request(pawn, Summon).unwrap();
    sim.server_mut().request(alice, Ready(1)).unwrap();
    let (on_server, on_client) = (asked::<Summon>(&mut sim), asked_of::<Ready>(&mut sim, alice));
    let alice = sim.reconnect(alice, delayed());
    sim.sync();
    assert_eq!(outcomes::<Summon>(&mut sim, alice), [Err(RequestError::Disconnected)]);
    assert_eq!(server_outcomes::<Ready>(&mut sim), [Err(RequestError::Disconnected)]);

    assert_ne!(sim.client_mut(alice).request(pawn, Summon), Ok(first));
    sim.server_mut().request(alice, Ready(2)).unwrap();
    sim.server_mut().respond(on_server, pawn).unwrap();
    sim.client_mut(alice).respond(on_client, vec![]).unwrap();
    sim.steps(3 * SECOND);
    assert_eq!(outcomes::<Summon>(&mut sim, alice), [Err(RequestError::TimedOut)]);
    assert_eq!(server_outcomes::<Ready>(&mut sim), [Err(RequestError::TimedOut)]);
}

#[test]
fn an_owner_answers_after_the_state_even_of_an_object_that_ends_or_is_hidden() {
    let Game { mut sim, alice, pawn, .. } = game(faulty());
    let [brief, hidden] = [8, 6].map(|health| sim.spawn(Pawn::with_health(health)));
    hide(&mut sim, hidden, true);
    assert_eq!(sim.server_mut().request(brief, Measure(2)), Err(Error::NoOwner(brief.id())));
    sim.edit(pawn).health = 50;
    for object in [pawn, brief, hidden] {
        sim.server_mut().set_owner(object, Some(alice)).unwrap();
        sim.server_mut().request(object, Measure(2)).unwrap();
    }
    sim.server_mut().despawn(brief).unwrap();
    sim.steps(11 * SECOND);
    let mut halves = server_outcomes::<Measure>(&mut sim);
    halves.sort_by_key(|outcome| outcome.unwrap().0 as u32);
    assert_eq!(halves, [0.0, 4.0, 25.0].map(|half| Ok((half, true))));
}

#[test]
fn a_request_to_what_has_just_ended_has_its_outcome_at_once() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    let server = sim.server_mut();
    server.end_connection(alice, DisconnectReason::TimedOut).unwrap();
    let first = server.request(pawn, Measure(1)).unwrap();
    server.despawn(pawn).unwrap();
    assert_ne!(server.request(pawn, Measure(1)).unwrap(), first);
    let errors = [RequestError::Disconnected, RequestError::NoObject];
    assert_eq!(server_outcomes::<Measure>(&mut sim), errors.map(Err));
    sim.server_mut().request(alice, Ready(1)).unwrap();
    assert_eq!(server_outcomes::<Ready>(&mut sim), [Err(RequestError::Disconnected)]);
    sim.step();
    assert_eq!(sim.server_mut().request(alice, Ready(1)), Err(Error::NoSuchConnection(alice)));
}

#[test]
fn a_response_that_cannot_be_sent_is_reported_on_both_sides() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.server_mut().request(pawn, Measure(0)).unwrap();
    sim.sync();
    assert_eq!(server_outcomes::<Measure>(&mut sim), [Err(RequestError::Unsendable)]);
    assert!(sim.client_mut(alice).drain_events().any(|event| matches!(
        event,
        ClientEvent::Warning(Warning::UnsendableResponse { rpc: "Measure", .. })
    )));

    sim.server_mut().request(alice, Ready(1)).unwrap();
    let responder = asked_of::<Ready>(&mut sim, alice);
    let refused = sim.client_mut(alice).respond(responder, vec![0; 5000]);
    assert!(matches!(refused, Err(Error::CallTooLarge { rpc: "Ready", .. })));
    sim.client_mut(alice).respond(responder, vec![1]).unwrap();
    sim.sync();
    assert_eq!(server_outcomes::<Ready>(&mut sim), [Ok(vec![1])]);
}

#[test]
fn large_responses_hold_back_their_client_and_do_not_overflow_its_queue() {
    let config = ServerConfig::default().call_queue_bytes(4096);
    let Game { mut sim, alice, pawn, .. } = Game::of(schema(), config, delayed(), 1);
    (0..40).for_each(|_| _ = sim.client_mut(alice).request(pawn, Fetch(1000)).unwrap());
    sim.steps(20 * SECOND);
    assert_eq!(outcomes::<Fetch>(&mut sim, alice), vec![Ok((0..1000).collect()); 40]);
}

#[test]
fn a_clients_responses_wait_for_room_in_its_queue() {
    let Game { mut sim, alice, pawn, .. } = game(delayed());
    sim.client_mut(alice).set_call_queue_bytes(1024).unwrap();
    (0..200).for_each(|_| _ = sim.server_mut().request(pawn, Measure(1)).unwrap());
    sim.steps(5 * SECOND);
    assert_eq!(server_outcomes::<Measure>(&mut sim), [Ok((100.0, true)); 200]);
}

#[test]
fn the_open_requests_to_each_peer_are_bounded() {
    let Game { mut sim, alice, bob, .. } = game(delayed());
    fn accepted(mut ask: impl FnMut() -> Result<RequestId, Error>) -> (usize, Error) {
        (0..).find_map(|count| Some((count, ask().err()?))).unwrap()
    }
    let full = (1024, Error::TooManyRequests);
    for _ in 0..2 {
        assert_eq!(accepted(|| sim.client_mut(alice).send_request(Scores)), full);
        assert_eq!(accepted(|| sim.server_mut().request(alice, Ready(0))), full);
        assert_eq!(accepted(|| sim.server_mut().request(bob, Ready(0))), full);
        sim.steps(3 * SECOND);
        assert_eq!(outcomes::<Scores>(&mut sim, alice).len(), 1024);
        assert_eq!(server_outcomes::<Ready>(&mut sim).len(), 2048);
    }
}

#[test]
fn outcomes_outlast_a_flood_of_events_and_too_many_undrained_stop_new_requests() {
    #[derive(Rpc)]
    #[rpc(to = "Client", response = (), timeout = 0.001)]
    struct Heavy(#[rep(max_len = 100_000)] Vec<u8>);

    // Nobody takes these requests, so only the time-outs weigh on the server.
    let schema = builder().register_rpc::<Heavy>().build().unwrap();
    let config = ServerConfig::default().call_queue_bytes(1 << 28);
    let mut server = Server::with_config(schema, config).unwrap();
    let (alice, mut accepted) = (server.connect().unwrap(), 0);
    while server.request(alice, Heavy(vec![7; 100_000])).is_ok() {
        accepted += 1;
        server.tick(std::time::Duration::from_millis(10 * accepted), |_, _| {});
    }
    assert!((40..50).contains(&accepted), "{accepted}");
    server.tick(std::time::Duration::from_secs(1), |_, _| {});
    for _ in 0..20_000 {
        let passer = server.connect().unwrap();
        server.end_connection(passer, DisconnectReason::ClosedByClient).unwrap();
    }
    let events: Vec<_> = server.drain_events().collect();
    assert!(matches!(events[0], ServerEvent::Warning(Warning::EventsDropped { .. })));
    let outcomes = events.iter().filter(|event| matches!(event, ServerEvent::Response { .. }));
    assert_eq!(outcomes.count() as u64, accepted);
    assert!(server.request(alice, Heavy(Vec::new())).is_ok());
}

#[test]
fn the_schema_covers_a_responses_type_and_checks_one_that_clients_send() {
    macro_rules! ask {
        ($($keys:tt)*) => {{
            #[derive(Rpc)]
            #[rpc(to = "Client" $($keys)*)]
            struct Ask;
            Schema::builder().register_rpc::<Ask>().build().map(|schema| schema.fingerprint())
        }};
    }
    #[derive(Replicated)]
    struct Sealed(#[rep(opaque)] Vec<u8>);

    let [plain, small, large] = [ask!(), ask!(, response = u8), ask!(, response = u16)];
    assert!(plain != small && small != large);
    assert_eq!(small, ask!(, response = u8, timeout = 1));
    assert_eq!(ask!(, response = Sealed), Err(SchemaError::OpaqueFromClient("Ask")));
}
