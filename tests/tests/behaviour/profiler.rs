//! The profiler's figures, against what the simulator saw.

use std::sync::{Arc, Mutex};

use replicate_runtime::profile::{Phase, Profile, PropertyProfile};
use tracing::{Event, Metadata, span};

use crate::support::*;

#[derive(Replicated, Default)]
struct Crate {
    open: bool,
    weight: f64,
    #[rep(cond = "OwnerOnly")]
    code: u8,
    items: FastArray<u32>,
}

fn profile(sim: &Simulation) -> Profile {
    sim.server().profile().unwrap()
}

fn property(profile: &Profile, type_name: &str, name: &str) -> (u64, u64) {
    let object_type = profile.types.iter().find(|each| each.name == type_name).unwrap();
    let found = object_type.properties.iter().find(|each| each.name == name);
    found.map(|&PropertyProfile { updates, bits, .. }| (updates, bits)).unwrap()
}

/// Three clients, of which two have faulty links, and objects that come, change and go.
fn busy(profiling: bool) -> (Simulation, Vec<Vec<u8>>) {
    let mut sim = simulate!(Point, Crate, Blob);
    for link in [delayed(), faulty(), faulty()] {
        sim.connect(link);
    }
    sim.server_mut().set_profiling(profiling);
    let (mut points, mut packets) = (Vec::new(), Vec::new());
    sim.spawn(blob(1, 5000));
    for tick in 0..100 {
        points.push(sim.spawn(point(tick, 0)));
        if points.len() > 30 {
            sim.server_mut().despawn(points.remove(0)).unwrap();
        }
        points.iter().for_each(|&each| sim.edit(each).x += tick * 77);
        sim.step_with(|_, packet| packets.push(packet.to_vec()));
    }
    sim.sync();
    (sim, packets)
}

#[test]
fn it_is_off_until_asked_for_and_starts_afresh() {
    let (mut sim, _, object) = watch(point(1, 2));
    assert!(sim.server().profile().is_none());
    for _ in 0..2 {
        sim.server_mut().set_profiling(true);
        assert_eq!((profile(&sim).ticks, profile(&sim).bytes), (0, 0));
        sim.edit(object).x += 1;
        sim.steps(10);
        assert_eq!((profile(&sim).ticks, profile(&sim).types[0].updates), (10, 1));
    }
    sim.server_mut().set_profiling(false);
    assert!(sim.server().profile().is_none());
}

#[test]
fn it_changes_no_packet() {
    assert!(busy(true).1 == busy(false).1);
}

#[test]
fn a_property_is_charged_for_each_connection_that_is_sent_it() {
    let mut sim = simulate!(Point, Crate);
    let clients = [(); 3].map(|()| join(&mut sim));
    sim.server_mut().set_profiling(true);
    let object = sim.spawn(Crate { weight: 2.5, code: 9, ..Crate::default() });
    sim.server_mut().set_owner(object, Some(clients[0])).unwrap();
    sim.sync();
    let spawned = profile(&sim);
    assert_eq!(property(&spawned, "Crate", "open"), (3, 3));
    // A flag for not being zero, and the bits.
    assert_eq!(property(&spawned, "Crate", "weight"), (3, 3 * 65));
    assert_eq!(property(&spawned, "Crate", "code").0, 1);
    assert_eq!(property(&spawned, "Point", "x"), (0, 0));

    sim.server_mut().set_profiling(true);
    sim.edit(object).items.extend((0..100).map(|item| u32::MAX - item));
    sim.sync();
    let (updates, bits) = property(&profile(&sim), "Crate", "items");
    assert!(updates == 3 && (3 * 100 * 32..3 * 100 * 64).contains(&bits), "{updates}, {bits}");
    assert_eq!(property(&profile(&sim), "Crate", "weight"), (0, 0));
}

#[test]
fn connections_that_share_their_packets_are_each_charged() {
    let mut sim = simulate!(Point);
    let object = sim.spawn(point(0, 0));
    for _ in 0..5 {
        sim.connect(delayed());
    }
    sim.sync();
    sim.server_mut().set_profiling(true);
    for _ in 0..20 {
        sim.edit(object).x += 1000;
        sim.step();
    }
    assert_eq!(property(&profile(&sim), "Point", "x").0, 100);
}

#[test]
fn its_bytes_are_those_on_the_wire_and_most_are_in_properties() {
    let (mut sim, _) = busy(false);
    let clients: Vec<_> = sim.server().connections().collect();
    let before: Vec<_> = clients.iter().map(|&id| (sim.bytes_to(id), sim.packets_to(id))).collect();
    sim.server_mut().set_profiling(true);
    sim.spawn(blob(2, 20_000));
    sim.sync();
    let whole = profile(&sim);
    for ((each, id), (bytes, packets)) in whole.connections.iter().zip(&clients).zip(before) {
        let seen = (*id, sim.bytes_to(*id) - bytes, sim.packets_to(*id) - packets);
        assert_eq!((each.connection, each.bytes, each.packets), seen);
    }
    let (updates, bits) = property(&whole, "Blob", "bytes");
    assert!(updates == 3 && (480_000..481_000).contains(&bits), "{updates}, {bits}");
    assert!((1..bits / 2).contains(&whole.other_bits()), "{whole}");

    sim.server_mut().disconnect(clients[0], "").unwrap();
    assert_eq!((profile(&sim).bytes, profile(&sim).connections.len()), (whole.bytes, 2));
}

#[test]
fn it_measures_round_trip_loss_and_backlog() {
    let mut sim = simulate!(Point);
    let [clean, lossy, tight] = [(); 3].map(|()| join(&mut sim));
    sim.set_links(lossy, Link::default().latency_ms(100).loss(0.25), delayed());
    sim.server_mut().set_bandwidth(tight, 300).unwrap();
    let points: Vec<_> = (0..50).map(|x| sim.spawn(point(x, 0))).collect();
    sim.server_mut().set_profiling(true);
    for _ in 0..600 {
        points.iter().for_each(|&each| sim.edit(each).y += 1);
        sim.step();
    }
    let connections = profile(&sim).connections;
    let of = |id| *connections.iter().find(|each| each.connection == id).unwrap();
    assert_eq!((of(clean).loss(), of(clean).waiting_objects), (0.0, 0));
    assert_eq!(of(clean).packets_in_flight, 4);
    assert!((0.2..0.3).contains(&of(lossy).loss()), "{:?}", of(lossy));
    assert!(of(lossy).round_trip > of(clean).round_trip);
    assert!(of(clean).round_trip >= Some(Duration::from_millis(100)));
    assert!(of(tight).waiting_objects > 25, "{:?}", of(tight));
}

#[test]
fn it_times_every_phase_and_prints_a_table() {
    let profile = profile(&busy(true).0);
    assert_eq!(profile.phases[0].phase, Phase::Receive);
    for each in &profile.phases {
        assert!(Duration::ZERO < each.longest && each.longest < each.total, "{each:?}");
    }
    let text = profile.to_string();
    let first_words: Vec<_> =
        text.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(
        first_words[..8].join(" "),
        "phase receive upkeep diff relevancy calls pack connection"
    );
    assert_eq!(first_words[11..].join(" "), "type Point x y Blob bytes version headers", "{text}");
}

#[derive(Clone, Default)]
struct SpanNames(Arc<Mutex<Vec<&'static str>>>);

impl tracing::Subscriber for SpanNames {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        self.0.lock().unwrap().push(span.metadata().name());
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn each_phase_has_a_span() {
    let (mut sim, client, _) = watch(point(1, 2));
    let names = SpanNames::default();
    // With a single subscriber, another test's thread could mark the spans as unwanted.
    let _second = tracing::Dispatch::new(SpanNames::default());
    tracing::subscriber::with_default(names.clone(), || {
        sim.server_mut().receive(Duration::ZERO, client, &[]).unwrap_err();
        sim.server_mut().tick(Duration::ZERO, |_, _| {});
    });
    assert_eq!(names.0.lock().unwrap().join(" "), "receive tick upkeep diff relevancy calls pack");
}

#[test]
fn a_type_is_profiled_under_its_registered_name() {
    #[derive(Replicated, Default)]
    struct Slot<T>(T);

    let schema = Schema::builder().register_as::<Slot<u8>>("Byte").register_as::<Slot<u64>>("Long");
    let mut sim = Simulation::new(schema.build().unwrap(), 1);
    sim.connect(Link::default().latency_ms(50));
    sim.server_mut().set_profiling(true);
    sim.server_mut().spawn(Slot(1_u64)).unwrap();
    sim.settle().unwrap();
    let updates = |name| property(&profile(&sim), name, "0").0;
    assert_eq!((updates("Byte"), updates("Long")), (0, 1));
}
