//! Team-only properties, subobjects, objects and messages.

use crate::squads::*;
use crate::support::*;

fn healths<const N: usize>(
    sim: &mut Simulation,
    players: [ConnectionId; N],
    soldier: Handle<Soldier>,
) -> [u32; N] {
    sim.sync();
    players.map(|player| sim.copy(player, soldier).health)
}

#[test]
fn one_membership_serves_properties_subobjects_objects_and_messages() {
    let (mut sim, players @ [ann, _, bob]) = game(1, [RED, RED, BLUE]);
    let soldier = spawn_for(&mut sim, ann, Soldier::with(7));
    let marker = spawn_for(&mut sim, ann, Marker(1));
    let server = sim.server_mut();
    let radio = server.add_subobject(soldier, Marker(2)).unwrap();
    let [by_condition, by_group] =
        [3, 4].map(|it| server.add_subobject(soldier, Score(it)).unwrap());
    server.register_subobject(by_condition, Condition::TeamOnly).unwrap();
    server.add_to_net_group(by_group, RED).unwrap();
    let check = |sim: &mut Simulation, expected: [bool; 3]| {
        sim.server_mut().send_message(Recipients::Group(RED), Chat).unwrap();
        sim.edit(soldier).health += 1;
        let health = sim.server()[soldier].health;
        assert_eq!(healths(sim, players, soldier).map(|it| it == health), expected);
        for id in [marker.id(), radio.id(), by_condition.id(), by_group.id()] {
            assert_eq!(players.map(|player| sim.gets(player, id)), expected, "{id}");
        }
        assert_eq!(players.map(|player| heard::<Chat>(sim, player) == 1), expected);
    };
    check(&mut sim, [true, true, false]);
    sim.server_mut().set_team(bob, Some(RED)).unwrap();
    sim.server_mut().set_team(players[1], Some(BLUE)).unwrap();
    check(&mut sim, [true, false, true]);
}

#[test]
fn what_a_player_owns_changes_teams_with_it_unless_it_has_its_own() {
    let (mut sim, players @ [ann, _, _]) = game(2, [RED, RED, BLUE]);
    let [soldier, flag] = [1, 2].map(|it| spawn_for(&mut sim, ann, Soldier::with(it)));
    let drone = sim.spawn(Soldier::with(3));
    let server = sim.server_mut();
    server.set_owning_object(drone, soldier).unwrap();
    server.set_team(flag, Some(RED)).unwrap();
    let part = server.add_subobject(drone, Soldier::with(4)).unwrap();
    assert_eq!(healths(&mut sim, players, part), [4, 4, 0]);

    sim.server_mut().set_team(ann, Some(BLUE)).unwrap();
    let all = [soldier, flag, drone, part];
    assert_eq!(all.map(|it| sim.server().team_of(it)), [BLUE, RED, BLUE, BLUE].map(Some));
    assert!(sim.server().groups_of(ann).eq([BLUE]));
    all.into_iter().for_each(|it| sim.edit(it).health += 10);
    let seen = all.map(|it| healths(&mut sim, players, it));
    assert_eq!(seen, [[11, 1, 11], [12, 12, 0], [13, 3, 13], [14, 4, 14]]);

    sim.server_mut().set_team(flag, None).unwrap();
    assert_eq!(healths(&mut sim, players, flag), [12; 3]);
}

#[test]
fn a_group_that_is_not_its_team_gets_nothing_of_a_players() {
    let (mut sim, players @ [ann, bob]) = game(3, [RED, BLUE]);
    players.into_iter().for_each(|player| sim.server_mut().join_group(player, 9).unwrap());
    let [red, blue] = [ann, bob].map(|owner| spawn_for(&mut sim, owner, Soldier::with(5)));
    sim.server_mut().join_group(ann, BLUE).unwrap();
    assert_eq!([red, blue].map(|it| healths(&mut sim, players, it)), [[5, 0], [5, 5]]);

    sim.server_mut().leave_group(bob, BLUE).unwrap();
    assert_eq!([sim.server().team_of(bob), sim.server().team_of(blue)], [None; 2]);
    sim.edit(blue).health = 6;
    assert_eq!(healths(&mut sim, players, blue), [5, 6]);
}

#[test]
fn a_connection_that_closes_leaves_no_team_to_its_objects_or_its_successor() {
    let (mut sim, [ann, amy]) = game(4, [RED, RED]);
    let marker = spawn_for(&mut sim, ann, Marker(1));
    assert!(sim.gets(amy, marker));
    let again = sim.reconnect(ann, faulty());
    assert_eq!([amy, again].map(|player| sim.gets(player, marker)), [false; 2]);
    assert_eq!([ann, again].map(|player| sim.server().team_of(player)), [None; 2]);
}

#[test]
fn the_team_narrows_every_rule_but_force() {
    let (mut sim, players @ [ann, bob]) = game(5, [RED, BLUE]);
    let enemy = spawn_for(&mut sim, bob, Soldier::default());
    let marker = sim.spawn(Marker(1));
    assert!(!sim.gets(ann, marker), "it has no team yet");
    let server = sim.server_mut();
    server.set_team(marker, Some(RED)).unwrap();
    server.set_position(marker, at(FAR)).unwrap();
    assert!(!sim.gets(ann, marker), "distance still counts");

    let server = sim.server_mut();
    server.attach(marker, enemy).unwrap();
    server.set_view_target(bob, marker).unwrap();
    server.set_always_relevant(marker, true).unwrap();
    assert_eq!(players.map(|player| sim.gets(player, marker)), [true, false]);
    assert_eq!(sim.server().explain(bob, marker).unwrap().reason, RelevancyReason::TeamOnly);
    sim.server_mut().force_relevant(bob, marker, true).unwrap();
    assert!(sim.gets(bob, marker));

    for on in [true, false] {
        sim.server_mut().set_team_only(enemy, on).unwrap();
        assert_eq!(players.map(|player| sim.gets(player, enemy)), [!on, true]);
    }
}

#[test]
fn a_player_that_leaves_while_an_object_is_briefly_off_the_team_loses_it() {
    let (mut sim, [ann, amy]) = game(10, [RED, RED]);
    let marker = spawn_for(&mut sim, ann, Marker(1));
    assert!(sim.gets(amy, marker));
    let server = sim.server_mut();
    server.set_owner(marker, None).unwrap();
    server.set_team(amy, Some(BLUE)).unwrap();
    server.set_owner(marker, Some(ann)).unwrap();
    assert!(!sim.gets(amy, marker));
}

#[test]
fn a_pooled_object_starts_each_life_without_the_last_ones_team() {
    let (mut sim, players @ [ann, bob]) = game(11, [RED, BLUE]);
    let first = sim.server_mut().acquire(Soldier::with(1)).unwrap();
    sim.server_mut().set_team(first, Some(RED)).unwrap();
    assert_eq!(healths(&mut sim, players, first), [1, 0]);

    sim.server_mut().release(first).unwrap();
    let second = sim.server_mut().acquire(Soldier::with(2)).unwrap();
    assert_eq!(sim.server().team_of(second), None);
    sim.server_mut().set_owner(second, Some(bob)).unwrap();
    assert_eq!(healths(&mut sim, players, second), [0, 2]);
    assert_eq!(sim.copy(ann, second).briefing(), Soldier::default().briefing());
}

#[test]
fn a_dynamic_condition_can_be_team_only() {
    let (mut sim, players @ [ann, _, _]) = game(6, [RED, RED, BLUE]);
    let soldier = spawn_for(&mut sim, ann, Soldier { plan: 1, ..Soldier::default() });
    sim.server_mut().set_dynamic_condition(soldier, "plan", Condition::TeamOnly).unwrap();
    sim.sync();
    assert_eq!(players.map(|player| sim.copy(player, soldier).plan), [1, 1, 0]);
    let told = players.map(|player| sim.server().explain_property(player, soldier, "plan"));
    assert_eq!(told.map(|it| it.unwrap().is_sent()), [true, true, false]);
}

type Parting = fn(&mut Server, [ConnectionId; 2], Handle<Soldier>) -> Result<(), Error>;

/// The ways in which a soldier and `amy` can come to be on different teams.
const PARTINGS: [Parting; 4] = [
    |server, [_, amy], _| server.set_team(amy, Some(BLUE)),
    |server, [ann, _], _| server.set_team(ann, Some(BLUE)),
    |server, _, soldier| server.set_team(soldier, Some(BLUE)),
    |server, _, soldier| server.set_owner(soldier, None),
];

#[test]
fn after_a_parting_the_bytes_are_the_same_whatever_the_team_writes() {
    for (seed, part) in (0..16).zip(PARTINGS.into_iter().cycle()) {
        let run = |secret: u32| {
            let (mut sim, players @ [ann, amy]) = game(seed, [RED, RED]);
            let soldier = spawn_for(&mut sim, ann, Soldier::default());
            let mut packets = Vec::new();
            for count in 1..60 {
                if count == 4 + seed as u32 {
                    part(sim.server_mut(), players, soldier).unwrap();
                }
                let value = sim.edit(soldier);
                value.at[0] = (count / 8) as f32;
                match count < 4 + seed as u32 {
                    true => value.brief(count),
                    false if count.is_multiple_of(secret) => value.brief(noise(count * secret)),
                    false => {}
                }
                packets.extend(packets_to(&mut sim, amy, 1));
            }
            packets
        };
        assert!(run(1) == run(7), "seed {seed}");
    }
}

#[test]
fn a_player_that_keeps_changing_sides_ends_with_all_of_its_teams_values() {
    for seed in 0..8 {
        let (mut sim, [ann, amy]) = game(seed, [RED, RED]);
        let soldier = spawn_for(&mut sim, ann, Soldier::default());
        for count in 1..=40 {
            let team = if noise(count + 40 * seed as u32).is_multiple_of(2) { RED } else { BLUE };
            sim.server_mut().set_team(amy, Some(team)).unwrap();
            sim.edit(soldier).brief(count);
            sim.steps(1 + seed as usize % 3);
        }
        sim.server_mut().set_team(amy, Some(RED)).unwrap();
        sim.sync();
        assert_eq!(sim.copy(amy, soldier).briefing(), sim.server()[soldier].briefing());
    }
}

#[test]
fn a_snapshot_that_is_on_its_way_is_withdrawn_at_a_parting() {
    for (seed, part) in (0..).zip(PARTINGS) {
        let (mut sim, players @ [ann, amy]) = game(seed, [RED, RED]);
        let soldier = spawn_for(&mut sim, ann, Soldier::default());
        sim.sync();
        sim.server_mut().set_bandwidth(amy, 20_000).unwrap();
        (sim.edit(soldier).orders, sim.edit(soldier).pose) = (blob(1, 100_000).0, 5);
        sim.steps(10);
        part(sim.server_mut(), players, soldier).unwrap();
        let before = sim.bytes_to(amy);
        sim.sync();
        assert_eq!((sim.copy(amy, soldier).orders.len(), sim.copy(amy, soldier).pose), (0, 5));
        assert!(sim.bytes_to(amy) - before < 1000, "seed {seed}");
    }
}

#[test]
fn a_stand_in_loses_its_team_only_values_at_a_parting() {
    #[derive(Replicated, Default)]
    #[rep(context = Vec<u32>)]
    struct Mine(#[rep(cond = "TeamOnly")] u32);

    #[derive(Rpc)]
    #[rpc(on = Mine, to = "Multicast", handler = "beep")]
    struct Beep;

    impl Mine {
        fn beep(&mut self, _: Beep, context: &mut CallContext<Vec<u32>>) {
            context.game_mut().push(self.0);
        }
    }

    for (team, found) in [(RED, 7), (BLUE, 0)] {
        let schema = Schema::builder().register::<Mine>().register_rpc::<Beep>();
        let mut sim = Simulation::new(schema.build().unwrap(), 1);
        let amy = sim.join(delayed(), 0.0);
        sim.client_mut(amy).set_context(Vec::<u32>::new());
        sim.server_mut().set_context(Vec::<u32>::new());
        let mine = sim.spawn(Mine(7));
        sim.server_mut().set_team(amy, Some(RED)).unwrap();
        sim.server_mut().set_team(mine, Some(RED)).unwrap();
        sim.server_mut().call(mine, Beep).unwrap();
        sim.set_link(amy, dead());
        sim.steps(2);
        sim.server_mut().set_team(amy, Some(team)).unwrap();
        sim.server_mut().set_position(mine, at(FAR)).unwrap();
        sim.steps(2);
        sim.set_link(amy, delayed());
        sim.sync();
        assert_eq!(sim.client(amy).context::<Vec<u32>>().unwrap(), &[found]);
    }
}

#[test]
fn a_final_or_last_state_goes_by_the_teams_of_its_moment() {
    for (team, expected) in [(RED, 2), (BLUE, 1)] {
        for is_kicked in [false, true] {
            let (mut sim, [ann, amy]) = game(7, [RED, RED]);
            let soldier = spawn_for(&mut sim, ann, Soldier::with(1));
            sim.sync();
            sim.edit(soldier).health = 2;
            let server = sim.server_mut();
            server.set_team(amy, Some(team)).unwrap();
            if is_kicked { server.disconnect(amy, "") } else { server.despawn_any(soldier) }
                .unwrap();
            sim.steps(5 * SECOND);
            let last = sim.client_mut(amy).drain_events().find_map(|event| match event {
                ClientEvent::Despawned { value, .. } => Some(value.get::<Soldier>()?.health),
                _ => None,
            });
            assert_eq!(last, Some(expected), "team {team}, kicked: {is_kicked}");
        }
    }
}

#[test]
fn teams_cost_no_bytes_where_nothing_is_team_only() {
    let run = |has_teams: bool| {
        let (mut sim, [ann, amy]) = game(8, [RED, RED]);
        let scores: Vec<_> = (0..40).map(|it| sim.spawn(Score(it))).collect();
        for &score in scores.iter().step_by(2).filter(|_| has_teams) {
            sim.server_mut().set_owner(score, Some(ann)).unwrap();
        }
        packets_to(&mut sim, amy, SECOND)
    };
    assert!(run(false) == run(true));
}

#[test]
fn bad_members_are_refused() {
    let (mut sim, [ann]) = game(9, [RED]);
    let [root, gone] = [1, 2].map(|it| sim.spawn(Score(it)));
    let server = sim.server_mut();
    let part = server.add_subobject(root, Score(3)).unwrap();
    server.despawn(gone).unwrap();
    server.disconnect(ann, "").unwrap();
    assert_eq!(server.set_team(part, Some(RED)), Err(Error::IsSubobject(part.id())));
    assert_eq!(server.set_team_only(part, true), Err(Error::IsSubobject(part.id())));
    assert_eq!(server.set_team(gone, Some(RED)), Err(Error::NoSuchObject(gone.id())));
    assert_eq!(server.set_team(ann, Some(RED)), Err(Error::NoSuchConnection(ann)));
    assert_eq!((server.team_of(gone), server.group_members(RED).count()), (None, 0));
}
