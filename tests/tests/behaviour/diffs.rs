//! What counts as a change, and how little of a value travels with it.

use crate::support::*;

#[derive(Replicated, Clone, Default)]
struct Body {
    #[rep(notify, precision = 0.1)]
    x: f32,
    #[rep(notify)]
    heat: f32,
    label: String,
    #[rep(skip)]
    calls: u32,
}

impl Body {
    fn on_rep_x(&mut self) {
        self.calls += 1;
    }
    fn on_rep_heat(&mut self) {
        self.calls += 1;
    }
}

/// Checks that an edit made in every tick sends and notifies nothing.
#[track_caller]
fn assert_no_write(start: Body, edit: impl Fn(&mut Server, Handle<Body>, u32)) {
    let (mut sim, client, body) = watch(start);
    let calls =
        |sim: &Simulation| [sim.server().get(body).unwrap().calls, sim.copy(client, body).calls];
    let before = calls(&sim);
    seen_by_server(sim.server_mut());
    assert_silent(&mut sim, client, |sim, count| edit(sim.server_mut(), body, count));
    assert_eq!(seen_by_server(sim.server_mut()), []);
    assert_eq!(calls(&sim), before);
}

#[test]
fn a_nan_is_sent_once() {
    let start = Body { heat: f32::NAN, ..Body::default() };
    assert_no_write(start, |server, body, _| server.get_mut(body).unwrap().heat = f32::NAN);
}

#[test]
fn a_write_undone_within_the_tick_is_no_write() {
    assert_no_write(Body::default(), |server, body, _| {
        server.get_mut(body).unwrap().heat = 5.0;
        server.get_mut(body).unwrap().heat = 0.0;
    });
}

#[test]
fn copying_equal_values_in_is_no_write() {
    let value = Body { label: "crate".into(), ..Body::default() };
    assert_no_write(value.clone(), |server, body, _| server.set(body, &value).unwrap());
}

#[test]
fn a_change_to_any_one_letter_of_a_string_is_sent() {
    let (mut sim, client, body) = watch(Body::default());
    for len in 1..=20 {
        for changed in [None].into_iter().chain((0..len).flat_map(|place| [Some(place), None])) {
            let letter = |place| if Some(place) == changed { 'b' } else { 'a' };
            sim.edit(body).label = (0..len).map(letter).collect();
            sim.sync();
            assert_eq!(sim.copy(client, body).label, sim.server()[body].label);
        }
    }
}

#[test]
fn a_move_below_the_precision_is_no_write() {
    assert_no_write(Body::default(), |server, body, count| {
        server.get_mut(body).unwrap().x = if count % 2 == 0 { 0.04 } else { -0.04 };
    });
}

#[test]
fn moves_below_the_precision_add_up() {
    let (mut sim, client, body) = watch(Body::default());
    for _ in 0..100 {
        sim.edit(body).x += 0.01;
        sim.step();
    }
    sim.sync();
    assert_eq!((sim.copy(client, body).x, sim.copy(client, body).calls), (1.0, 10));
}

#[test]
fn nested_structs_are_diffed_by_member_and_vecs_by_slot() {
    #[derive(Replicated, Clone, Debug, Default, PartialEq)]
    struct Item {
        text: String,
        count: u8,
    }
    #[derive(Replicated, Debug, Default, PartialEq)]
    struct Bag {
        held: Item,
        spare: Option<Item>,
        items: Vec<Item>,
    }
    let item = |count| Item { text: format!("{count:#>100}"), count };
    let (mut sim, client, bag) =
        watch(Bag { held: item(1), spare: Some(item(2)), items: (0..8).map(item).collect() });
    let edits: [fn(&mut Bag); 5] = [
        |bag| bag.held.count += 1,
        |bag| bag.spare.as_mut().unwrap().count += 1,
        |bag| bag.items[5].count += 1,
        |bag| bag.items.push(Item::default()),
        |bag| bag.items.truncate(4),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let bytes = cost(&mut sim, client, |sim| edit(sim.edit(bag)));
        assert!(bytes < 40, "edit {index} took {bytes} bytes");
        assert_eq!(sim.client(client).get(bag), sim.server().get(bag));
    }
}

#[test]
fn only_touched_objects_are_compared_and_once_for_all_connections() {
    use std::cell::Cell;
    thread_local!(static READS: Cell<u32> = const { Cell::new(0) });
    #[derive(Default)]
    struct Counted(u32);
    impl Value for Counted {
        type Wire = u32;
        const INTERIOR_MUTABILITY: bool = false;
        fn to_wire(&self) -> u32 {
            READS.set(READS.get() + 1);
            self.0
        }
        fn from_wire(wire: u32) -> Self {
            Self(wire)
        }
    }
    #[derive(Replicated, Default)]
    struct Meter(Counted);

    let (mut sim, _, touched) = watch(Meter::default());
    for _ in 0..3 {
        sim.spawn(Meter::default());
        join(&mut sim);
    }
    READS.set(0);
    sim.edit(touched).0.0 = 1;
    sim.edit(touched).0.0 = 2;
    // The packets take two steps, so no client has read a value yet.
    sim.steps(2);
    assert_eq!(READS.get(), 1);
}

/// The bytes that 100 movers cost a client 150 ms away, in 100 ticks at each of `rates` in turn.
fn distant_bytes<const N: usize>(config: ServerConfig, rates: [u32; N]) -> [u64; N] {
    let server = Server::with_config(schema_of::<Point>(), config).unwrap();
    let mut sim = Simulation::with_server(server, 1);
    let client = sim.connect(Link::default().latency_ms(150).jitter_ms(10).loss(0.02));
    let movers: Vec<_> = (0..100).map(|_| sim.spawn(point(1 << 30, 1 << 30))).collect();
    let play = |sim: &mut Simulation, ticks| {
        let before = sim.bytes_to(client);
        for _ in 0..ticks {
            for &mover in &movers {
                let Point { x, y } = *sim.edit(mover);
                *sim.edit(mover) = point(x + 3, y + 5);
            }
            sim.step();
        }
        sim.bytes_to(client) - before
    };
    let bytes = rates.map(|hertz| {
        sim.set_tick_rate(hertz);
        play(&mut sim, 5 * hertz);
        play(&mut sim, 100)
    });
    sim.sync();
    assert!(movers.iter().all(|&mover| sim.client(client).get(mover) == sim.server().get(mover)));
    bytes
}

#[test]
fn a_distant_client_gets_deltas_at_any_tick_rate_unless_the_history_is_set_too_short() {
    let [whole] = distant_bytes(ServerConfig::default().history_ticks(32), [128]);
    let bytes = distant_bytes(ServerConfig::default(), [128, 30, 200]);
    assert!(bytes.iter().all(|&bytes| 3 * bytes < whole), "{bytes:?} against {whole}");
}
