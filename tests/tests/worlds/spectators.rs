//! Connections that get what another sees, and none of its rights.

use crate::squads::*;
use crate::support::*;

/// A red and a blue player with a soldier each, far apart, and a spectator that has no viewer.
struct Match {
    sim: Simulation,
    players: [ConnectionId; 2],
    soldiers: [Handle<Soldier>; 2],
    fan: ConnectionId,
}

impl Match {
    fn new(seed: u64) -> Self {
        let (mut sim, players) = game(seed, [RED, BLUE]);
        sim.look_from(players[1], FAR);
        let soldiers = [(players[0], 0.0), (players[1], FAR)].map(|(player, x)| {
            spawn_for(&mut sim, player, Soldier { at: at(x), ammo: 6, pose: 3, ..Soldier::with(9) })
        });
        sim.sync();
        let fan = sim.connect(faulty());
        sim.server_mut().spectate(fan, Some(players[0])).unwrap();
        Self { sim, players, soldiers, fan }
    }

    /// Which soldiers a connection has after it has been set to watch a player.
    fn watch(&mut self, spectator: ConnectionId, player: Option<ConnectionId>) -> [bool; 2] {
        self.sim.server_mut().spectate(spectator, player).unwrap();
        self.soldiers.map(|soldier| self.sim.gets(spectator, soldier))
    }
}

#[test]
fn a_spectator_gets_the_players_objects_and_private_values_as_a_remote() {
    let Match { mut sim, players: [ann, _], soldiers: [red, blue], fan } = Match::new(1);
    let wallet = spawn_for(&mut sim, ann, Wallet::at(FAR));
    let [marker, keyed, forced] = [1, 2, 3].map(|it| sim.spawn(Marker(it)));
    let server = sim.server_mut();
    server.set_autonomous(red, true).unwrap();
    [marker, keyed].into_iter().for_each(|it| server.set_team(it, Some(RED)).unwrap());
    server.set_interest_key(keyed, 5).unwrap();
    server.subscribe(ann, 5).unwrap();
    server.force_relevant(ann, forced, true).unwrap();
    for id in [red.id(), wallet.id(), marker.id(), keyed.id(), forced.id()] {
        assert!(sim.gets(fan, id), "{id}");
        let reason = sim.server().explain(fan, id).unwrap().reason;
        assert_eq!(reason, RelevancyReason::Spectating(ann));
    }
    assert!(!sim.gets(fan, blue));
    let (client, copy) = (sim.client(fan), sim.copy(fan, red));
    assert_eq!((copy.health, copy.ammo, copy.pose), (9, 6, 3));
    assert_eq!((client.role(red), client.is_autonomous(red)), (Some(Role::Remote), false));
}

#[test]
fn it_follows_the_players_view_and_team_and_sees_no_more_than_the_player() {
    let Match { mut sim, players: [ann, _], soldiers: [_, blue], fan } = Match::new(2);
    sim.sync();
    sim.look_from(ann, FAR);
    sim.sync();
    assert_eq!((sim.copy(fan, blue).health, sim.copy(fan, blue).ammo), (0, 0));
    sim.server_mut().set_team(ann, Some(BLUE)).unwrap();
    sim.sync();
    assert_eq!((sim.copy(fan, blue).health, sim.copy(fan, blue).ammo), (9, 0));

    let is_seen = |_, soldier: &Soldier, _: &Viewer<'_>| soldier.plan == 0;
    sim.server_mut().set_relevancy_rule::<Soldier>(is_seen).unwrap();
    for plan in [1, 0] {
        sim.edit(blue).plan = plan;
        assert_eq!(sim.gets(fan, blue), plan == 0);
    }
}

#[test]
fn switching_ends_one_view_and_begins_the_other_and_keeps_what_both_have() {
    let mut game = Match::new(3);
    let Match { players: [ann, bob], soldiers: [red, _], fan, .. } = game;
    let tower = game.sim.spawn(Tower::at(FAR / 2.0));
    game.sim.server_mut().set_cull_distance(tower, FAR).unwrap();
    game.sim.sync();
    assert_eq!(game.watch(fan, Some(bob)), [false, true]);
    assert_eq!(game.sim.life(fan, tower), [Life::Spawned]);
    assert_eq!(game.watch(fan, Some(ann)), [true, false]);
    assert_eq!(game.watch(fan, None), [false, false]);
    game.sim.assert_silent(fan, |sim, count| sim.edit(red).at[1] = count as f32);
}

#[test]
fn spectators_keep_their_own_view_and_lend_only_that() {
    let mut game = Match::new(4);
    let Match { players: [ann, bob], fan, .. } = game;
    assert_eq!(game.watch(ann, Some(bob)), [true, true]);
    assert_eq!(game.watch(bob, Some(ann)), [true, true]);
    assert_eq!(game.watch(fan, Some(ann)), [true, false]);
    assert_eq!(game.watch(ann, Some(ann)), [true, false]);
    assert_eq!([ann, bob].map(|it| game.sim.server().spectated_by(it)), [None, Some(ann)]);
}

#[test]
fn nothing_private_is_sent_once_it_has_stopped() {
    for seed in 0..6 {
        let run = |secret: u32| {
            let Match { mut sim, soldiers: [red, _], fan, .. } = Match::new(seed);
            sim.look_from(fan, 0.0);
            sim.sync();
            sim.edit(red).ammo = 5;
            sim.step();
            sim.server_mut().spectate(fan, None).unwrap();
            (sim.edit(red).ammo, sim.edit(red).pose) = (secret, 4);
            sim.edit(red).brief(secret);
            let packets = packets_to(&mut sim, fan, 3 * SECOND);
            assert_eq!(sim.copy(fan, red).pose, 4);
            packets
        };
        assert!(run(100) == run(200), "seed {seed}");
    }
}

#[test]
fn a_snapshot_that_is_on_its_way_is_withdrawn_when_it_switches() {
    let Match { mut sim, players: [_, bob], soldiers: [red, _], fan } = Match::new(10);
    sim.look_from(fan, 0.0);
    sim.sync();
    sim.server_mut().set_bandwidth(fan, 20_000).unwrap();
    (sim.edit(red).orders, sim.edit(red).pose) = (blob(1, 100_000).0, 5);
    sim.steps(10);
    sim.server_mut().spectate(fan, Some(bob)).unwrap();
    let before = sim.bytes_to(fan);
    sim.sync();
    assert_eq!((sim.copy(fan, red).orders.len(), sim.copy(fan, red).pose), (0, 5));
    assert!(sim.bytes_to(fan) - before < 1000);
}

#[test]
fn a_final_or_last_state_goes_by_whom_it_watches_at_that_moment() {
    for (stops, is_kicked) in [(false, false), (false, true), (true, false), (true, true)] {
        let Match { mut sim, soldiers: [red, _], fan, .. } = Match::new(11);
        sim.look_from(fan, 0.0);
        sim.sync();
        (sim.edit(red).ammo, sim.edit(red).pose) = (7, 4);
        let server = sim.server_mut();
        if stops {
            server.spectate(fan, None).unwrap();
        }
        if is_kicked { server.disconnect(fan, "") } else { server.despawn_any(red) }.unwrap();
        sim.steps(5 * SECOND);
        let last = sim.client_mut(fan).drain_events().find_map(|event| match event {
            ClientEvent::Despawned { value, .. } => value.take::<Soldier>().ok(),
            _ => None,
        });
        let last = last.map(|soldier| (soldier.ammo, soldier.pose));
        assert_eq!(last, Some((if stops { 6 } else { 7 }, 4)), "kicked: {is_kicked}");
    }
}

#[test]
fn it_ends_with_the_players_connection_and_passes_to_no_successor() {
    let Match { mut sim, players: [ann, _], soldiers: [red, _], fan } = Match::new(5);
    assert!(sim.gets(fan, red));
    let next = sim.reconnect(ann, faulty());
    sim.server_mut().set_owner(red, Some(next)).unwrap();
    assert!(!sim.gets(fan, red) && sim.server().spectated_by(fan).is_none());
    assert_eq!(sim.server_mut().spectate(fan, Some(ann)), Err(Error::NoSuchConnection(ann)));
}

#[test]
fn a_subobject_comes_if_the_player_or_the_spectator_may_have_it() {
    use Condition::*;
    let Match { mut sim, soldiers: [red, _], fan, .. } = Match::new(6);
    sim.server_mut().set_replay(fan, true).unwrap();
    let parts = [OwnerOnly, TeamOnly, SkipOwner, ReplayOnly, SkipReplay, Never].map(|condition| {
        let part = sim.server_mut().add_subobject(red, Score(1)).unwrap();
        sim.server_mut().register_subobject(part, condition).unwrap();
        sim.server_mut().add_subobject(part, Score(2)).unwrap()
    });
    assert_eq!(parts.map(|part| sim.gets(fan, part)), [true, true, true, true, false, false]);
}

#[test]
fn it_hears_multicasts_but_nothing_that_is_addressed_to_the_player() {
    let Match { mut sim, soldiers: [red, _], fan, .. } = Match::new(7);
    sim.sync();
    let server = sim.server_mut();
    server.call(red, Hint).unwrap();
    server.send_message(Recipients::Group(RED), Chat).unwrap();
    server.call(red, Shout).unwrap();
    sim.sync();
    let calls = sim.client_mut(fan).drain_events().filter_map(|event| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<Shout>().is_some()),
        _ => None,
    });
    assert_eq!(calls.collect::<Vec<_>>(), [true]);
}

/// Settles, and counts the calls that the server has run.
fn calls_run(sim: &mut Simulation) -> usize {
    sim.sync();
    sim.server_mut().drain_events().filter(|it| matches!(it, ServerEvent::Call { .. })).count()
}

#[test]
fn it_can_call_only_what_it_sees_in_its_own_right() {
    let Match { mut sim, soldiers: [red, _], fan, .. } = Match::new(8);
    sim.set_link(fan, delayed());
    sim.sync();
    _ = sim.client_mut(fan).call(red, Reload);
    sim.client_mut(fan).call(red, Heal).unwrap();
    assert_eq!(calls_run(&mut sim), 0);

    sim.look_from(fan, 0.0);
    sim.sync();
    _ = sim.client_mut(fan).call(red, Reload);
    sim.client_mut(fan).call(red, Heal).unwrap();
    assert_eq!(calls_run(&mut sim), 1);

    // A call that was on its way when the spectator left counts, as it does for anyone.
    sim.client_mut(fan).call(red, Heal).unwrap();
    sim.look_from(fan, -FAR);
    assert_eq!(calls_run(&mut sim), 1);

    sim.client_mut(fan).call(red, Heal).unwrap();
    sim.step();
    sim.server_mut().spectate(fan, None).unwrap();
    assert_eq!(calls_run(&mut sim), 0);
}

#[test]
fn it_gets_what_the_player_writes_and_can_neither_write_nor_claim() {
    let Match { mut sim, players: [ann, _], fan, .. } = Match::new(9);
    let jeep = spawn_for(&mut sim, ann, Jeep::default());
    sim.sync();
    sim.client_mut(ann).get_mut(jeep).unwrap().fuel = 40;
    sim.sync();
    assert_eq!(sim.copy(fan, jeep).fuel, 40);

    sim.client_mut(fan).get_mut(jeep).unwrap().fuel = 1;
    sim.client_mut(fan).request_authority(jeep).unwrap();
    sim.sync();
    assert_eq!((sim.server()[jeep].fuel, sim.server().writer(jeep)), (40, Some(ann)));

    sim.look_from(fan, 0.0);
    sim.sync();
    sim.client_mut(fan).request_authority(jeep).unwrap();
    sim.sync();
    assert_eq!(sim.server().writer(jeep), Some(fan));
}
