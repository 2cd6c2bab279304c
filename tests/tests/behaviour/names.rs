//! Names never run out, and the memory for them is bounded.

use allocation_counter::measure;

use crate::support::*;

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Tag(Name);

fn player(number: usize) -> Name {
    format!("player {number}").into()
}

#[test]
fn names_that_are_no_longer_used_make_room() {
    let mut sim = simulate!(Tag);
    let client = sim.connect(delayed());
    let tags: Vec<_> = (0..100).map(|_| sim.spawn(Tag::default())).collect();
    for number in 0..70_000 {
        sim.edit(tags[number % 100]).0 = player(number);
        if number % 100 == 99 {
            sim.step();
        }
    }
    sim.sync();
    assert_eq!(sim.copy(client, tags[99]).0, "player 69999");
    assert_eq!(sim.warnings(), []);
}

#[derive(Replicated, Default)]
struct Numbered {
    #[rep(interpolate)]
    x: f32,
    number: usize,
    name: Name,
}

/// Gives each object a new name and steps.
fn rename(sim: &mut Simulation, objects: &[Handle<Numbered>], count: &mut usize) {
    for &object in objects {
        *count += 1;
        // Every tenth name is an old one, whose text the client may or may not still have.
        let number = if count.is_multiple_of(10) { *count % 700 + 1 } else { *count };
        *sim.edit(object) = Numbered { x: *count as f32, number, name: player(number) };
    }
    sim.step();
}

#[test]
fn copies_and_samples_have_the_right_names_while_old_ones_are_forgotten() {
    let mut sim = simulate!(Numbered);
    let client = sim.connect(faulty());
    let first = || Numbered { x: 0.0, number: 0, name: player(0) };
    let objects: Vec<_> = (0..201).map(|_| sim.spawn(first())).collect();
    sim.sync();
    let mut count = 0;
    while count < 3 * Name::MAX_DISTINCT {
        // The first object rests, so its name is only in old state.
        rename(&mut sim, &objects[1..], &mut count);
        let now = sim.now();
        sim.client_mut(client).begin_frame(now);
        for &object in &objects {
            let sample = sim.client(client).sample(object).unwrap();
            for seen in [sim.copy(client, object), &sample] {
                assert_eq!(seen.name, player(seen.number));
            }
        }
    }
    sim.sync();
    for &object in &objects {
        assert_eq!(sim.copy(client, object).name, sim.server()[object].name);
    }
}

#[test]
fn the_memory_for_names_stops_growing() {
    let mut sim = simulate!(Numbered);
    let client = sim.connect(delayed());
    let objects: Vec<_> = (0..500).map(|_| sim.spawn(Numbered::default())).collect();
    let mut count = 0;
    let mut play = || {
        measure(|| {
            for _ in 0..600 {
                rename(&mut sim, &objects, &mut count);
                sim.server_mut().drain_events().for_each(drop);
                sim.client_mut(client).drain_events().for_each(drop);
            }
        })
    };
    // Each round has 300,000 names. If all were kept, the second would peak twice as high.
    let (first, second) = (play(), play());
    let second_peak = first.bytes_current + second.bytes_max as i64;
    assert!(second_peak < first.bytes_max as i64 * 5 / 4, "{first:?}, then {second:?}");
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
struct Index {
    list: Vec<Name>,
    rows: FastArray<Name>,
}

#[test]
fn more_names_than_a_client_remembers_can_be_in_use_at_once() {
    let mut sim = simulate!(Tag, Index);
    let client = sim.connect(delayed().loss(0.05));
    let names = || (0..Name::MAX_DISTINCT + 5000).map(player);
    let tags: Vec<_> = names().map(|name| sim.spawn(Tag(name))).collect();
    let index = sim.spawn(Index { list: names().collect(), ..Index::default() });
    sim.sync();
    assert!(tags.iter().zip(names()).all(|(&tag, name)| sim.copy(client, tag).0 == name));
    assert!(*sim.copy(client, index) == sim.server()[index]);
}

#[test]
fn a_name_that_is_only_in_held_state_outlasts_a_sweep() {
    let mut sim = simulate!(Numbered, Index);
    let index = |text: &str| Index {
        list: (0..9).map(|n| format!("listed {text} {n}").into()).collect(),
        rows: [Name::new(text)].into_iter().collect(),
    };
    let object = sim.spawn(index("shadow"));
    sim.step();
    sim.server_mut().pause(object).unwrap();
    *sim.edit(object) = index("held");
    let (others, mut count): (Vec<_>, _) =
        ((0..200).map(|_| sim.spawn(Numbered::default())).collect(), 0);
    (0..100).for_each(|_| rename(&mut sim, &others, &mut count));

    let client = join(&mut sim);
    assert_eq!(*sim.copy(client, object), index("shadow"));
    sim.server_mut().resume(object).unwrap();
    sim.sync();
    assert_eq!(*sim.copy(client, object), index("held"));
}

#[test]
fn a_long_name_arrives_whole() {
    let config = ServerConfig::default().packet_size(256);
    let server = Server::with_config(schema_of::<Tag>(), config).unwrap();
    let mut sim = Simulation::with_server(server, 1);
    let (client, tag) = (sim.connect(faulty()), sim.spawn(Tag::default()));
    for len in [128, 129, 150, Name::MAX_LEN] {
        sim.edit(tag).0 = "x".repeat(len).into();
        sim.sync();
        assert_eq!(sim.copy(client, tag).0.len(), len);
    }
}
