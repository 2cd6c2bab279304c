//! A root and its subobjects come from one tick, whatever else is going on.

use crate::support::*;

/// A root with a child, which has a child, which has a fast array.
#[derive(Clone, Copy)]
struct Family {
    root: Handle<Unit>,
    child: Handle<Unit>,
    bag: Handle<Bag>,
}

impl Family {
    fn new(sim: &mut Simulation) -> Self {
        let root = sim.spawn(Unit::default());
        let child = sim.add(root, Unit::default());
        Self { root, child, bag: sim.add(child, Bag::default()) }
    }

    fn ids(self) -> [ObjectId; 3] {
        [self.root.id(), self.child.id(), self.bag.id()]
    }

    /// Adds one to a member's value, so that the three count up in turn.
    fn count(self, sim: &mut Simulation) {
        let values =
            [sim.edit(self.root).value, sim.edit(self.child).value, sim.edit(self.bag).value];
        match values.iter().sum::<u32>() % 3 {
            0 => sim.edit(self.root).value += 1,
            1 => sim.edit(self.child).value += 1,
            _ => sim.edit(self.bag).value += 1,
        }
    }

    /// The count that a client has reached, if it has the family, which must be of one tick.
    #[track_caller]
    fn count_at(self, sim: &Simulation, client: ConnectionId) -> Option<u32> {
        let client = sim.client(client);
        let ticks = self.ids().map(|id| client.tick_of(id));
        assert_eq!(ticks, [ticks[0]; 3]);
        let values = self.ids().map(|id| seen(client, id).map(|state| state.value));
        let count = values.into_iter().sum::<Option<u32>>()?;
        assert_eq!(values, [2, 1, 0].map(|lead| Some((count + lead) / 3)));
        Some(count)
    }

    /// Counts `steps` times, with `also` before each step, and then settles. Each step is checked.
    #[track_caller]
    fn play(self, sim: &mut Simulation, steps: u32, mut also: impl FnMut(&mut Simulation, u32)) {
        let mut counts = std::collections::BTreeMap::new();
        for step in 0..10_000 {
            if step < steps {
                self.count(sim);
                also(sim, step);
            } else if sim.server().is_settled() {
                return;
            }
            sim.step();
            for client in sim.server().connections() {
                if let Some(count) = self.count_at(sim, client) {
                    assert!(counts.insert(client, count) <= Some(count), "it went back");
                }
            }
        }
        panic!("it does not settle");
    }
}

/// Plays 120 steps on several seeds, after which every client has the last count.
#[track_caller]
fn stays_whole(config: ServerConfig, also: impl Fn(&mut Simulation, Family, u32)) {
    for seed in 0..8 {
        let (mut sim, _) = game_with(builder(), config, seed);
        let family = Family::new(&mut sim);
        family.play(&mut sim, 120, |sim, step| also(sim, family, step));
        for client in sim.server().connections() {
            assert_eq!(family.count_at(&sim, client), Some(120));
            assert_eq!(
                sim.copy(client, family.bag).state(),
                sim.server().get(family.bag).unwrap().state()
            );
        }
    }
}

#[test]
fn a_family_is_of_one_tick_under_loss_and_reordering() {
    stays_whole(ServerConfig::default(), |_, _, _| {});
}

#[test]
fn a_family_larger_than_a_packet_is_of_one_tick() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        if step % 25 == 0 {
            sim.edit(family.root).blob = noise(800, step.into());
            sim.edit(family.bag).blob =
                noise(if step % 2 == 0 { 800 } else { 20_000 }, step.into());
        }
    });
}

#[test]
fn a_family_with_new_names_is_of_one_tick() {
    stays_whole(ServerConfig::default().packet_size(300), |sim, family, step| {
        sim.edit(family.bag).name =
            Name::new(&format!("name {}", step / 2).repeat(step as usize % 18));
    });
}

#[test]
fn a_family_with_a_fast_array_is_of_one_tick() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        let bag = sim.edit(family.bag);
        if step % 3 == 2 {
            bag.items.push(step);
        }
        for client in sim.server().connections() {
            let copy = sim.client(client).get(family.bag);
            assert!(copy.is_none_or(|bag| bag.items.len() == bag.value as usize));
        }
    });
}

#[test]
fn a_family_under_a_budget_is_of_one_tick() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        if step == 0 {
            let clients: Vec<_> = sim.server().connections().collect();
            clients.into_iter().for_each(|id| sim.server_mut().set_bandwidth(id, 1500).unwrap());
            (0..20).for_each(|_| _ = sim.spawn(Statue::default()));
        }
        sim.edit(family.child).blob = noise(100, step.into());
        sim.server_mut().iter_mut::<Statue>().for_each(|(_, statue)| statue.value = step * step);
    });
}

#[test]
fn a_family_larger_than_a_packet_gets_through_a_budget() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        if step == 30 {
            let clients: Vec<_> = sim.server().connections().collect();
            clients.into_iter().for_each(|id| sim.server_mut().set_bandwidth(id, 2000).unwrap());
        }
        if step % 40 == 35 {
            sim.edit(family.bag).blob = noise(3000, step.into());
        }
    });
}

#[test]
fn a_family_that_leaves_and_returns_is_of_one_tick() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        let is_hidden = step % 17 < 1 + step / 17 && step < 110;
        sim.server_mut().set_interest_key(family.root, is_hidden.into()).unwrap();
    });
}

#[test]
fn a_late_joiner_gets_a_family_of_one_tick() {
    stays_whole(ServerConfig::default().packets_per_tick(1), |sim, _, step| {
        if step % 40 == 20 {
            sim.join(faulty());
        }
    });
}

#[test]
fn a_paused_family_is_held_back_together_and_loses_nothing() {
    stays_whole(ServerConfig::default(), |sim, family, step| match step % 60 {
        10 => sim.server_mut().pause(family.root).unwrap(),
        50 => {
            for client in sim.server().connections() {
                assert!(family.count_at(sim, client) <= Some(step - 40));
            }
            sim.server_mut().resume(family.root).unwrap();
        }
        _ => {}
    });
}

#[test]
fn a_manual_copy_takes_the_whole_family() {
    stays_whole(ServerConfig::default(), |sim, family, step| {
        sim.server_mut().set_copy_mode(family.root, CopyMode::Manual).unwrap();
        if step % 10 == 9 {
            sim.server_mut().request_copy(family.bag).unwrap();
        }
        let mut counts = sim.server().connections().flat_map(|client| family.count_at(sim, client));
        assert!(counts.all(|count| count == 1 || count % 10 == 0));
    });
}

#[test]
fn a_family_shares_its_roots_update_rate() {
    stays_whole(ServerConfig::default(), |sim, family, _| {
        sim.server_mut().set_update_hz(family.root, Some(3.0)).unwrap();
        let mut counts = sim.server().connections().flat_map(|client| family.count_at(sim, client));
        assert!(counts.all(|count| count == 1 || count % 10 == 0));
    });
}

#[test]
fn adding_or_removing_a_subobject_does_not_outrun_a_slow_root() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Unit::default());
    sim.server_mut().set_update_hz(root, Some(1.0)).unwrap();
    let mut parts = Vec::new();
    for step in 0..200 {
        match step % 40 {
            5 | 17 => parts.push(sim.add(root, Unit::default())),
            29 => _ = sim.server_mut().despawn(parts.remove(0)).unwrap(),
            _ => {}
        }
        sim.edit(root).value = parts.len() as u32;
        sim.step();
        let client = sim.client(alice);
        assert_eq!(
            client.get(root).map_or(0, |root| root.value as usize),
            client.subobjects(root).count()
        );
    }
}

#[test]
fn a_write_to_a_subobject_flushes_its_dormant_family() {
    stays_whole(ServerConfig::default(), |sim, family, _| {
        sim.server_mut().set_dormancy(family.root, Dormancy::DormantAll).unwrap();
    });
}

#[test]
fn held_writes_to_a_dormant_family_go_together() {
    stays_whole(ServerConfig::default().hold_dormant_writes(true), |sim, family, step| {
        sim.server_mut().set_dormancy(family.root, Dormancy::DormantAll).unwrap();
        if step % 20 == 19 {
            sim.server_mut().flush_dormancy(family.root).unwrap();
        }
    });
}

#[test]
fn a_held_write_to_a_subobject_waits_for_a_flush_with_one_warning() {
    let (mut sim, [alice, _]) =
        game_with(builder(), ServerConfig::default().hold_dormant_writes(true), 1);
    let family = Family::new(&mut sim);
    sim.server_mut().set_dormancy(family.root, Dormancy::DormantAll).unwrap();
    sim.sync();
    sim.assert_silent(alice, |sim| sim.edit(family.bag).value += 1);
    assert!(matches!(sim.warnings()[..], [Warning::DormantWrite { .. }]));
    sim.server_mut().flush_dormancy(family.root).unwrap();
    sim.sync();
    assert_eq!(sim.copy(alice, family.bag).value, 90);
}

#[test]
fn a_sleeping_family_stays_out_of_range_and_catches_up_together() {
    let (mut sim, [alice, _]) = game(1);
    let family = Family::new(&mut sim);
    sim.server_mut().set_dormancy(family.root, Dormancy::DormantAll).unwrap();
    sim.sync();
    sim.look_from(alice, FAR);
    family.play(&mut sim, 10, |_, _| {});
    assert_eq!(family.count_at(&sim, alice), Some(0));
    sim.look_from(alice, 0.0);
    family.play(&mut sim, 1, |_, _| {});
    assert_eq!(family.count_at(&sim, alice), Some(11));
}

#[test]
fn a_kept_root_freezes_and_thaws_with_its_subobjects() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Statue::of(1));
    let (kept, removed) = (sim.add(root, Unit::of(1)), sim.add(root, Unit::of(1)));
    sim.sync();
    sim.look_from(alice, FAR);
    sim.sync();
    let tick = sim.client(alice).tick_of(root);
    assert!(sim.client(alice).is_frozen(root) && sim.client(alice).is_frozen(kept));

    (sim.edit(root).value, sim.edit(kept).value) = (2, 2);
    sim.server_mut().despawn(removed).unwrap();
    let added = sim.add(root, Unit::of(2));
    let ids = [kept.id(), removed.id(), added.id()];
    assert_eq!(sim.gets(alice, ids), [true, false, false]);
    assert_eq!((sim.copy(alice, kept).value, sim.client(alice).tick_of(root)), (1, tick));

    sim.look_from(alice, 0.0);
    while sim.client(alice).is_frozen(root) {
        assert!(sim.copy(alice, kept).value == 1 && !sim.client(alice).contains(added));
        sim.step();
    }
    assert!(sim.copy(alice, kept).value == 2 && sim.client(alice).contains(added));
    assert!(!sim.client(alice).is_frozen(kept));
}

#[test]
fn a_subobjects_final_state_does_not_advance_a_family_that_freezes() {
    let (mut sim, [alice, _]) = game(1);
    let root = sim.spawn(Statue::of(1));
    let part = sim.add(root, Unit::of(1));
    sim.sync();
    let tick = sim.client(alice).tick_of(root);
    (sim.edit(root).value, sim.edit(part).value) = (2, 2);
    sim.server_mut().despawn(part).unwrap();
    sim.look_from(alice, FAR);
    sim.sync();
    assert_eq!((sim.copy(alice, root).value, sim.client(alice).tick_of(root)), (1, tick));
}

#[test]
fn a_subobject_has_its_roots_priority_and_nothing_starves() {
    let mut sim = simulation(builder(), ServerConfig::default(), 1);
    let client = sim.join(delayed());
    let families = [8.0, 1.0, 1.0, 1.0].map(|priority| {
        let family = Family::new(&mut sim);
        sim.server_mut().set_priority(family.root, priority).unwrap();
        family
    });
    sim.sync();
    sim.server_mut().set_bandwidth(client, 3000).unwrap();
    let mut updates = [0; 4];
    for step in 0..600 {
        let ticks = families.map(|family| sim.client(client).tick_of(family.root));
        for family in families {
            sim.edit(family.child).blob = noise(100, step);
            sim.edit(family.bag).blob = noise(100, step);
        }
        sim.step();
        for ((count, family), tick) in updates.iter_mut().zip(families).zip(ticks) {
            *count += u32::from(sim.client(client).tick_of(family.root) != tick);
        }
    }
    assert!(updates[1..].iter().all(|&low| low > 10 && updates[0] > 3 * low), "{updates:?}");
}

#[test]
fn members_that_have_not_changed_cost_nothing() {
    let cost = |siblings| {
        let mut sim = simulation(builder(), ServerConfig::default(), 1);
        let client = sim.join(delayed());
        let family = Family::new(&mut sim);
        (0..siblings).for_each(|_| _ = sim.add(family.root, Statue::of(7)));
        sim.sync();
        sim.assert_silent(client, |_| {});
        let before = sim.bytes_to(client);
        family.play(&mut sim, 60, |_, _| {});
        sim.bytes_to(client) - before
    };
    assert!(cost(200) <= cost(0) + 30, "{} against {}", cost(200), cost(0));
}
