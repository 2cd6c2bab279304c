//! What becomes of a copy when its object stops being relevant, and when it returns.

use crate::support::*;

#[test]
fn an_object_leaves_past_a_margin_and_returns_within_its_cull_distance() {
    let wide = ServerConfig::default().cull_margin(0.2);
    for (config, edge) in [(ServerConfig::default(), 157.5), (wide, 180.0)] {
        let (mut sim, client) = world_with(config, faulty());
        let pawn = sim.spawn(pawn(0.0));
        let held = [149.0, edge - 0.1, edge + 0.1, 150.1, 149.9].map(|x| {
            sim.edit(pawn).at = at(x);
            sim.gets(client, pawn)
        });
        assert_eq!(held, [true, true, false, false, true]);
    }
}

#[test]
fn an_object_lingers_for_the_set_time_since_it_last_left() {
    let config = ServerConfig::default().linger(Duration::from_secs(2));
    let (mut sim, client) = world_with(config, delayed());
    let pawn = sim.spawn(pawn(0.0));
    for x in [0.0, FAR, 0.0, FAR] {
        sim.look_from(client, x);
        sim.edit(pawn).health += 1;
        sim.steps(2 * SECOND - 1);
    }
    assert_eq!(sim.life(client, pawn), [Life::Spawned]);
    assert_eq!(sim.copy(client, pawn).health, 4);
    sim.steps(5);
    assert_eq!(sim.life(client, pawn), [LEFT]);
}

#[test]
fn an_irrelevant_object_costs_no_byte() {
    let (mut sim, client) = world();
    let (gone, frozen) = (sim.spawn(pawn(0.0)), sim.spawn(Tower::at(0.0)));
    let never_seen = sim.spawn(pawn(-FAR));
    sim.sync();
    sim.look_from(client, FAR);
    sim.assert_silent(client, |sim, count| {
        sim.edit(gone).health = count;
        sim.edit(frozen).value = count;
        sim.edit(never_seen).at[1] += 1.0;
        let brief = sim.spawn(pawn(0.0));
        sim.step();
        sim.server_mut().despawn(brief).unwrap();
    });
}

#[test]
fn a_change_in_the_tick_of_leaving_is_not_sent() {
    let [one, other] = [1, 0xdead_beef].map(|health| {
        let (mut sim, client) = world();
        let pawn = sim.spawn(pawn(0.0));
        sim.sync();
        *sim.edit(pawn) = Pawn { at: at(health as f32 + FAR), health, ..Pawn::default() };
        let mut packets = Vec::new();
        (0..90).for_each(|_| sim.step_with(|_, packet| packets.push(packet.to_vec())));
        assert!(!sim.client(client).contains(pawn));
        packets
    });
    assert_eq!(one, other);
}

#[test]
fn a_copy_is_destroyed_when_relevancy_ends_and_its_return_is_a_first_sight() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(Pawn { skin: 1, ..pawn(0.0) });
    sim.sync();
    sim.look_from(client, FAR);
    sim.sync();
    (sim.edit(pawn).skin, sim.edit(pawn).health) = (2, 3);
    sim.look_from(client, 0.0);
    sim.sync();
    assert_eq!(sim.life(client, pawn), [Life::Spawned, LEFT, Life::Spawned]);
    assert_eq!((sim.copy(client, pawn).skin, sim.copy(client, pawn).health), (2, 3));
}

#[test]
fn a_kept_copy_freezes_and_is_brought_up_to_date_on_return() {
    let (mut sim, client) = world();
    let tower = sim.spawn(Tower::at(0.0));
    sim.sync();
    sim.look_from(client, FAR);
    sim.edit(tower).value = 1;
    sim.sync();
    assert!(sim.client(client).is_frozen(tower));
    assert_eq!(sim.copy(client, tower).value, 0);
    sim.look_from(client, 0.0);
    sim.sync();
    assert!(!sim.client(client).is_frozen(tower));
    assert_eq!(sim.copy(client, tower).value, 1);
    assert_eq!(sim.life(client, tower), [Life::Spawned, Life::Exit, Life::Enter]);
}

#[test]
fn a_frozen_copy_learns_of_its_despawn_and_of_nothing_else() {
    let (mut sim, client) = world();
    let tower = sim.spawn(Tower::at(0.0));
    sim.sync();
    sim.look_from(client, FAR);
    sim.sync();
    sim.edit(tower).value = 1;
    sim.server_mut().despawn(tower).unwrap();
    sim.sync();
    let Some(ClientEvent::Despawned { reason, value, .. }) =
        sim.client_mut(client).drain_events().last()
    else {
        panic!("the copy did not end");
    };
    assert_eq!((reason, value.get::<Tower>().unwrap().value), (DespawnReason::Destroyed, 0));
}

#[test]
fn an_object_that_hides_and_is_despawned_in_one_tick_keeps_its_final_state_secret() {
    let (mut sim, client) = world();
    let pawn = sim.spawn(pawn(0.0));
    sim.sync();
    sim.edit(pawn).health = 9;
    sim.server_mut().set_interest_key(pawn, 1).unwrap();
    sim.server_mut().despawn(pawn).unwrap();
    assert_eq!(final_health(&mut sim, client), 0);
}

#[test]
fn an_object_hidden_and_shown_at_once_has_one_copy_that_still_updates() {
    for seed in 0..40 {
        let mut sim = simulation(ServerConfig::default(), seed);
        let client = sim.join(faulty().loss(0.4), 0.0);
        let (pawn, tower) = (sim.spawn(pawn(0.0)), sim.spawn(Tower::at(0.0)));
        sim.steps(seed as usize % 4 * 5);
        for hidden in [true, false, true, false] {
            for id in [pawn.id(), tower.id()] {
                sim.server_mut().set_colliding(id, false).unwrap();
                sim.server_mut().set_hidden(id, hidden).unwrap();
            }
            sim.steps(seed as usize % 5);
        }
        sim.sync();
        (sim.edit(pawn).health, sim.edit(tower).value) = (7, 7);
        sim.sync();
        let copies = sim.client(client);
        assert_eq!(copies.iter::<Pawn>().map(|copy| copy.1.health).collect::<Vec<_>>(), [7]);
        assert_eq!(copies.iter::<Tower>().map(|copy| copy.1.value).collect::<Vec<_>>(), [7]);
        assert!(!copies.is_frozen(tower), "seed {seed}");
    }
}

#[test]
fn a_childs_final_state_follows_its_parent_as_that_is_now() {
    for (from, to, health) in [(0.0, FAR, 0), (FAR, 0.0, 9)] {
        let (mut sim, client) = world();
        let (parent, child) = (sim.spawn(pawn(from)), sim.spawn(pawn(0.0)));
        if from == 0.0 {
            sim.server_mut().attach(child, parent).unwrap();
        }
        sim.sync();
        sim.server_mut().attach(child, parent).unwrap();
        (sim.edit(parent).at, sim.edit(child).health) = (at(to), 9);
        assert_eq!(sim.server().explain(client, child).unwrap().relevant, to == 0.0);
        sim.server_mut().despawn(child).unwrap();
        assert_eq!(final_health(&mut sim, client), health);
    }
}

#[test]
fn a_kept_copy_freezes_though_it_leaves_before_its_spawn_is_acknowledged() {
    for (has_part, len) in [(false, 0), (true, 0), (true, 5000)] {
        let (mut sim, client) = world_with(ServerConfig::default(), delayed());
        let tower = sim.spawn(Tower::at(0.0));
        let part = has_part.then(|| sim.server_mut().add_subobject(tower, blob(1, len)).unwrap());
        sim.step();
        sim.look_from(client, FAR);
        sim.edit(tower).value = 1;
        sim.sync();
        assert_eq!(sim.life(client, tower), [Life::Spawned, Life::Exit]);
        assert_eq!(sim.copy(client, tower).value, 0);
        assert!(part.is_none_or(|part| sim.client(client).is_frozen(part)));
        sim.look_from(client, 0.0);
        sim.sync();
        assert_eq!(sim.life(client, tower), [Life::Enter]);
        assert_eq!(sim.copy(client, tower).value, 1);
    }
}

#[test]
fn a_kept_object_whose_spawn_was_lost_is_not_sent_until_it_returns() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    sim.set_link(client, dead());
    let tower = sim.spawn(Tower::at(0.0));
    sim.step();
    sim.set_link(client, delayed());
    sim.look_from(client, FAR);
    assert!(!sim.gets(client, tower));
    sim.look_from(client, 0.0);
    sim.sync();
    assert_eq!(sim.life(client, tower), [Life::Spawned]);
}

#[test]
fn without_a_linger_time_an_object_leaves_in_the_next_tick() {
    let (mut sim, client) = world_with(ServerConfig::default(), delayed());
    let pawn = sim.spawn(pawn(0.0));
    sim.sync();
    sim.look_from(client, FAR);
    // The packet takes two more steps.
    sim.steps(3);
    assert_eq!(sim.life(client, pawn), [Life::Spawned, LEFT]);
}
