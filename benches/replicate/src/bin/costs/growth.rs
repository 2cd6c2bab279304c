//! The rows that do one job at two sizes, with one client on a perfect link.

use std::collections::HashMap;

use peer_replicate::{Session, TickCost};
use replicate_runtime::prelude::*;
use replicate_runtime::{Level, Name, PropertyType, SchemaBuilder};
use workload::{Conditions, TICK};

use crate::units::{Body, Part, Plain, TeamMarker, Unit, Written};

pub const GROUP: &str = "growth";
/// The length of the jobs that repeat one tick.
const TICKS: usize = 30;

pub struct Growth {
    pub name: &'static str,
    pub about: &'static str,
    /// The larger size.
    pub size: usize,
    /// Does the job at a size, checks its outcome, and returns the costs of the measured ticks.
    job: fn(usize) -> Vec<TickCost>,
}

pub const ALL: [Growth; 12] = [
    Growth {
        name: "budget-join",
        about: "a client joins 50,000 objects under a budget of 64 kB/s",
        size: 50_000,
        job: join_under_budget,
    },
    Growth {
        name: "change-map",
        about: "a map of 50,000 placed objects replaces another, and a client gets them",
        size: 50_000,
        job: change_map,
    },
    Growth {
        name: "tear-off",
        about: "20,000 objects are torn off in one tick",
        size: 20_000,
        job: tear_off,
    },
    Growth {
        name: "remove-subobjects",
        about: "4,000 subobjects of one root are removed in one tick",
        size: 4_000,
        job: remove_subobjects,
    },
    Growth {
        name: "idle-written",
        about: "30 ticks in which a client writes none of its 10,000 objects",
        size: 10_000,
        job: leave_written_objects_idle,
    },
    Growth {
        name: "change-team",
        about: "a client changes sides, among 20,000 team-only objects",
        size: 20_000,
        job: change_team,
    },
    Growth {
        name: "names",
        about: "50,000 objects spawn, each with a `Name` of its own",
        size: 50_000,
        job: spawn_names,
    },
    Growth {
        name: "spawn-call-despawn",
        about: "14,000 objects spawn, get a reliable multicast and despawn, in one tick",
        size: 14_000,
        job: spawn_call_despawn,
    },
    Growth {
        name: "call-family",
        about: "each of the 4,000 subobjects of one root gets a reliable multicast, in one tick",
        size: 4_000,
        job: call_family,
    },
    Growth {
        name: "array-write",
        about: "30 ticks in which a client changes one item in a fast array of 50,000",
        size: 50_000,
        job: write_to_array,
    },
    Growth {
        name: "map-edit",
        about: "30 ticks in which one entry changes in a `HashMap` of 5,000",
        size: 5_000,
        job: edit_map::<HashMap<u32, u32>>,
    },
    Growth {
        name: "fast-map-edit",
        about: "the same in a `FastMap` of 50,000",
        size: 50_000,
        job: edit_map::<FastMap<u32, u32>>,
    },
];

impl Growth {
    /// Does the job at its size divided by `divisor`. Returns the milliseconds of the server, of
    /// the client, and of the longest tick on either.
    pub fn measure(&self, divisor: usize) -> [f64; 3] {
        let costs = (self.job)(self.size / divisor);
        let ticks = || costs.iter();
        let longest = ticks().map(|cost| cost.server.max(cost.clients)).max();
        [
            ticks().map(|cost| cost.server).sum(),
            ticks().map(|cost| cost.clients).sum(),
            longest.unwrap_or_default(),
        ]
        .map(|time| time.as_secs_f64() * 1e3)
    }
}

/// A session whose handshake is complete.
fn connect(schema: SchemaBuilder) -> Session {
    let (schema, config) = (schema.build().unwrap(), ServerConfig::default());
    let mut session = Session::new(schema, config, TICK, [Conditions::default()]);
    session.settle();
    session
}

/// Measures a tick in which the server runs `game`, and the ticks until the client has caught up.
fn measure_change(session: &mut Session, game: impl FnMut(&mut Server)) -> Vec<TickCost> {
    session.is_measured = true;
    let mut costs = vec![session.step(game, |_, _| {})];
    costs.extend(session.settle());
    costs
}

fn unit_at<T: Body>(number: usize) -> T {
    let mut unit = T::default();
    unit.set_position([(number % 500) as f32, (number / 500) as f32, 1.0]);
    unit
}

fn join_under_budget(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Plain>());
    let (server, connection) = (&mut session.server, session.connections[0]);
    server.set_bandwidth(connection, 64_000).unwrap();
    for number in 0..size {
        server.spawn(unit_at::<Plain>(number)).unwrap();
    }
    let costs = measure_change(&mut session, |_| {});
    assert_eq!(session.clients[0].iter::<Plain>().count(), size);
    costs
}

#[derive(Replicated, Clone, Default)]
struct Crate([u16; 3]);

fn change_map(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Crate>());
    let mut level = Level::new();
    (0..size as u64).for_each(|key| _ = level.place(key, Crate([key as u16; 3])));
    let [_, costs] = ["first", "second"].map(|name| {
        let mut map = None;
        let mut costs = measure_change(&mut session, |server| {
            map = server.change_map(name, &level).ok()
        });
        let load = |_, client: &mut Client| client.load_level(map.unwrap(), &level).unwrap();
        costs.push(session.step(|_| {}, load));
        costs.extend(session.settle());
        assert_eq!(session.clients[0].iter::<Crate>().count(), size);
        costs
    });
    costs
}

fn tear_off(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Plain>());
    let spawn = |number| session.server.spawn(unit_at::<Plain>(number)).unwrap();
    let units: Vec<_> = (0..size).map(spawn).collect();
    session.settle();
    let tear_off = |server: &mut Server| {
        units
            .iter()
            .for_each(|&it| _ = server.tear_off(it).unwrap())
    };
    let costs = measure_change(&mut session, tear_off);
    assert_eq!(session.clients[0].iter::<Plain>().count(), 0);
    costs
}

fn change_team(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<TeamMarker>());
    let (server, connection) = (&mut session.server, session.connections[0]);
    server.set_team(connection, Some(0)).unwrap();
    let mut markers = Vec::new();
    for number in 0..size {
        markers.push(server.spawn(unit_at::<TeamMarker>(number)).unwrap());
        let team = number as u64 % 2;
        server.set_team(markers[number], Some(team)).unwrap();
    }
    session.settle();
    let change = |server: &mut Server| server.set_team(connection, Some(1)).unwrap();
    let costs = measure_change(&mut session, change);
    for (number, &marker) in markers.iter().enumerate() {
        assert_eq!(session.clients[0].contains(marker), number % 2 == 1);
    }
    costs
}

fn remove_subobjects(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Plain>().register::<Part>());
    let root = session.server.spawn(Plain::default()).unwrap();
    let add = |number| session.server.add_subobject(root, Part(number)).unwrap();
    let parts: Vec<_> = (0..size as u16).map(add).collect();
    session.settle();
    assert_eq!(session.clients[0].subobjects(root).count(), size);

    let costs = measure_change(&mut session, |server| {
        for &part in &parts {
            server.despawn(part).unwrap();
        }
    });
    let client = &session.clients[0];
    assert!(client.contains(root) && client.iter::<Part>().count() == 0);
    costs
}

fn leave_written_objects_idle(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Written>());
    let (server, owner) = (&mut session.server, session.connections[0]);
    for number in 0..size {
        let unit = server.spawn(unit_at::<Written>(number)).unwrap();
        server.set_owner(unit, Some(owner)).unwrap();
    }
    session.settle();

    session.is_measured = true;
    let costs = (0..TICKS).map(|_| session.idle()).collect();
    let (client, units) = (&session.clients[0], session.server.iter::<Written>());
    let written = units.filter(|&(unit, _)| client.has_authority(unit));
    assert_eq!(written.count(), size);
    costs
}

#[derive(Replicated, Default, PartialEq)]
struct Named(Name);

fn spawn_names(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Named>());
    let costs = measure_change(&mut session, |server| {
        for number in 0..size {
            let name = Name::new(&format!("name {number}"));
            server.spawn(Named(name)).unwrap();
        }
    });
    let (client, objects) = (&session.clients[0], session.server.iter::<Named>());
    let arrived = objects.filter(|&(object, truth)| client.get(object) == Some(truth));
    assert_eq!(arrived.count(), size);
    costs
}

fn spawn_call_despawn(size: usize) -> Vec<TickCost> {
    let mut session = connect(Plain::register_calls(Schema::builder().register::<Plain>()));
    let costs = measure_change(&mut session, |server| {
        for number in 0..size {
            let unit = server.spawn(unit_at::<Plain>(number)).unwrap();
            Plain::multicast(server, unit, true);
            server.despawn(unit).unwrap();
        }
    });
    assert_eq!(session.calls_received, [size]);
    assert_eq!(session.clients[0].iter::<Plain>().count(), 0);
    costs
}

fn call_family(size: usize) -> Vec<TickCost> {
    let mut session = connect(Plain::register_calls(Schema::builder().register::<Plain>()));
    let server = &mut session.server;
    let root = server.spawn(Plain::default()).unwrap();
    let add = |number| server.add_subobject(root, unit_at::<Plain>(number));
    let members: Vec<_> = (0..size).map(add).map(Result::unwrap).collect();
    session.settle();

    let costs = measure_change(&mut session, |server| {
        server[root].set_position([1.0; 3]);
        for &member in &members {
            Plain::multicast(server, member, true);
        }
    });
    assert_eq!(session.calls_received, [size]);
    costs
}

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Bag(FastArray<u32>);

fn write_to_array(size: usize) -> Vec<TickCost> {
    let mut session = connect(Schema::builder().register::<Bag>());
    let (server, owner) = (&mut session.server, session.connections[0]);
    let bag = server.spawn(Bag(vec![0; size].into_iter().collect()));
    let bag = bag.unwrap();
    server.set_owner(bag, Some(owner)).unwrap();
    session.settle();

    session.is_measured = true;
    let mut costs = Vec::new();
    for tick in 0..TICKS {
        let index = tick * 7_919 % size;
        let write = |_, client: &mut Client| client.get_mut(bag).unwrap().0[index] += 1;
        costs.push(session.step(|_| {}, write));
    }
    costs.extend(session.settle());
    assert_eq!(session.server[bag].0.values().sum::<u32>(), TICKS as u32);
    costs
}

#[derive(Replicated, Default)]
struct Scores<M>(M);

fn edit_map<M>(size: usize) -> Vec<TickCost>
where
    M: PropertyType + Extend<(u32, u32)> + Default + PartialEq + Send + Sync,
{
    let mut session = connect(Schema::builder().register::<Scores<M>>());
    let mut map = M::default();
    map.extend((0..size as u32).map(|key| (key, 0)));
    let scores = session.server.spawn(Scores(map)).unwrap();
    session.settle();

    session.is_measured = true;
    let mut costs = Vec::new();
    for tick in 0..TICKS {
        let entry = ((tick * 7_919 % size) as u32, 1);
        costs.push(session.step(|server| server[scores].0.extend([entry]), |_, _| {}));
    }
    costs.extend(session.settle());
    assert!(session.clients[0][scores].0 == session.server[scores].0);
    costs
}
