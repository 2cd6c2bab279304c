//! A call arrives with its arguments whole, or its sender gets an error.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{DisconnectReason, Error, Name, TypeRef};
use replicate_tests::{Script, faulty};

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Cargo {
    text: String,
    more: String,
    numbers: Vec<u32>,
    names: Vec<Name>,
    kind: TypeRef,
    exact: Option<f64>,
    #[rep(precision = 0.5)]
    rounded: f32,
    #[rep(non_finite)]
    reach: f32,
}

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Down(Cargo);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Up(Cargo);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Aim(f32);

fn game(link: Link) -> (Simulation, ConnectionId) {
    let builder = Schema::builder().register_rpc::<Down>().register_rpc::<Up>();
    let mut sim = Simulation::new(builder.register_rpc::<Aim>().build().unwrap(), 1);
    let client = sim.connect(link);
    sim.sync();
    (sim, client)
}

fn server_calls(sim: &mut Simulation) -> impl Iterator<Item = replicate_runtime::Call> {
    sim.server_mut().drain_events().filter_map(|event| match event {
        ServerEvent::Call { call, .. } => Some(call),
        _ => None,
    })
}

/// Sends it each way, and checks that it arrives as it was unless the sender gets an error.
fn send(edit: impl Fn(&mut Cargo)) -> [Result<(), Error>; 2] {
    let (mut cargo, (mut sim, client)) = (Cargo::default(), game(faulty()));
    edit(&mut cargo);
    let down = sim.server_mut().send_message(client, Down(cargo.clone()));
    let up = sim.client_mut(client).send_message(Up(cargo.clone()));
    sim.sync();
    let arrived_down = sim.client_mut(client).drain_events().find_map(|event| match event {
        ClientEvent::Call { call, .. } => Some(call.take::<Down>().unwrap().0),
        _ => None,
    });
    let arrived_up = server_calls(&mut sim).next().map(|call| call.take::<Up>().unwrap().0);
    assert!(arrived_down.as_ref() == down.is_ok().then_some(&cargo));
    assert!(arrived_up.as_ref() == up.is_ok().then_some(&cargo));
    assert!(sim.client(client).is_connected());
    [down, up]
}

fn is_too_large(outcome: &Result<(), Error>, limit: usize) -> bool {
    matches!(outcome, Err(Error::CallTooLarge { max_len, .. }) if *max_len == limit)
}

#[test]
fn arguments_without_a_bound_arrive_whole() {
    let outcomes = send(|it| {
        (it.text, it.numbers) = ("x".repeat(2000), (0..500).collect());
        it.names = ["a", "", "a", &"b".repeat(500)].map(Name::new).into();
    });
    assert_eq!(outcomes, [Ok(()), Ok(())]);
}

#[test]
fn a_message_that_is_larger_than_the_queue_does_not_end_the_connection() {
    let (mut sim, client) = game(Link::default().latency_ms(50));
    for len in [5 << 20, 1, 2] {
        let cargo = Cargo { text: "x".repeat(len), ..Cargo::default() };
        sim.server_mut().send_message(Recipients::All, Down(cargo)).unwrap();
        sim.step();
    }
    sim.sync();
    let lengths = sim.client_mut(client).drain_events().filter_map(|event| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<Down>()?.0.text.len()),
        _ => None,
    });
    assert_eq!(Vec::from_iter(lengths), [5 << 20, 1, 2]);
}

#[test]
fn a_client_may_send_far_less_than_the_server() {
    let edits: [fn(&mut Cargo); 3] = [
        |it| it.text = "x".repeat(200_000),
        |it| (it.text, it.more) = ("x".repeat(9000), "y".repeat(9000)),
        |it| it.names = (0..100).map(|number| format!("{number:1000}").into()).collect(),
    ];
    for edit in edits {
        let [down, up] = send(edit);
        assert!(down.is_ok() && is_too_large(&up, 16 << 10), "{down:?}, {up:?}");
    }
}

#[test]
fn a_call_that_would_not_arrive_whole_is_refused() {
    type Case = (usize, fn(&mut Cargo));
    let cases: [Case; 2] = [
        (Name::MAX_LEN, |it| it.names = vec!["x".repeat(Name::MAX_LEN + 1).into()]),
        (16 << 20, |it| it.text = "x".repeat(17 << 20)),
    ];
    for (limit, edit) in cases {
        let outcomes = send(edit);
        assert!(outcomes.iter().all(|outcome| is_too_large(outcome, limit)), "{outcomes:?}");
    }
    let [down, _] = send(|it| (it.text, it.more) = ("x".repeat(9 << 20), "y".repeat(9 << 20)));
    assert!(is_too_large(&down, 16 << 20));
    let outcomes = send(|it| it.kind = TypeRef::of::<Cargo>());
    assert!(matches!(outcomes, [Err(Error::Unregistered(_)), Err(Error::Unregistered(_))]));
}

#[test]
fn a_clients_nan_or_infinity_is_refused_unless_the_field_opts_in() {
    let [down, up] = send(|it| it.exact = Some(f64::INFINITY));
    assert!(down.is_ok() && matches!(up, Err(Error::ValueNotFinite { type_name: "Up", .. })));
    assert_eq!(send(|it| it.reach = f32::INFINITY), [Ok(()), Ok(())]);

    let (mut sim, client) = game(faulty());
    for value in [f32::NAN, f32::INFINITY] {
        let client = sim.client_mut(client);
        let outcomes = [
            client.send_message(Aim(value)),
            client.send_message(Up(Cargo { rounded: value, ..Cargo::default() })),
        ];
        assert!(
            outcomes.iter().all(|outcome| matches!(outcome, Err(Error::ValueNotFinite { .. })))
        );
    }
    sim.sync();
    assert_eq!(server_calls(&mut sim).count(), 0);
}

#[test]
fn the_server_refuses_an_infinity_that_was_put_in_a_packet() {
    let mut corrupt = 0;
    for bit in 0.. {
        let (mut sim, client) = game(Link::default());
        // One bit more in its exponent makes it infinite.
        sim.client_mut(client).send_message(Aim(1.0)).unwrap();
        let (now, mut packet) = (sim.now() + Duration::from_millis(30), Vec::new());
        sim.client_mut(client).send(now, |bytes| packet = bytes.to_vec());
        let Some(byte) = packet.get_mut(bit / 8) else { break };
        *byte ^= 1 << (bit % 8);
        _ = sim.server_mut().receive(now, client, &packet);
        for event in sim.server_mut().drain_events() {
            match event {
                ServerEvent::Call { call, .. } => {
                    assert!(call.get::<Aim>().is_none_or(|aim| aim.0.is_finite()));
                }
                ServerEvent::Disconnected { reason: DisconnectReason::CorruptCall, .. } => {
                    corrupt += 1
                }
                _ => {}
            }
        }
    }
    assert!(corrupt > 0);
}
