//! A server's game that acts on a connection or an object that ended while its event waited.

use crate::support::*;

type Outcome = Result<(), Error>;

#[derive(Replicated, Default)]
struct Pawn(#[rep(cond = "Custom")] u8);

#[derive(Replicated, Default)]
#[rep(authority = "Player")]
struct Avatar(u8);

#[derive(Replicated, Default)]
#[rep(authority = "Master")]
struct Ball(u8);

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Cart(u8);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Ping;

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Pong;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Server")]
struct Jump;

#[derive(Rpc)]
#[rpc(on = Pawn, to = "Owner")]
struct Landed;

fn game(seed: u64) -> Simulation {
    let types = Schema::builder().register::<Pawn>().register::<Avatar>().register::<Ball>();
    let messages = types.register::<Cart>().register_rpc::<Ping>().register_rpc::<Pong>();
    Simulation::new(messages.register_rpc::<Jump>().register_rpc::<Landed>().build().unwrap(), seed)
}

/// Takes the events one at a time, or all before it acts on any.
fn drain(
    server: &mut Server,
    collects: bool,
    mut act: impl FnMut(&mut Server, ServerEvent) -> Outcome,
) -> Outcome {
    if collects {
        let events: Vec<_> = server.drain_events().collect();
        return events.into_iter().try_for_each(|event| act(server, event));
    }
    while let Some(event) = server.poll_event() {
        act(server, event)?;
    }
    Ok(())
}

fn set_up_connection(server: &mut Server, connection: ConnectionId, pawn: Handle<Pawn>) -> Outcome {
    server.admit(connection)?;
    server.set_viewer(connection, [0.0; 3])?;
    server.set_view_target(connection, pawn)?;
    server.clear_view_target(connection)?;
    server.force_relevant(connection, pawn, true)?;
    server.join_group(connection, 1)?;
    server.leave_group(connection, 2)?;
    server.subscribe(connection, 1)?;
    server.unsubscribe(connection, 2)?;
    server.set_bandwidth(connection, 100_000)?;
    server.set_packet_size(connection, 1000)?;
    server.set_replay(connection, false)?;
    server.set_master(connection)?;
    server.send_message(connection, Pong)
}

fn set_up_object(server: &mut Server, pawn: Handle<Pawn>) -> Outcome {
    server.set_tag(pawn, 1)?;
    server.set_position(pawn, [0.0; 3])?;
    server.set_cull_distance(pawn, 10.0)?;
    server.set_priority(pawn, 2.0)?;
    server.set_update_hz(pawn, Some(10.0))?;
    server.set_autonomous(pawn, true)?;
    server.set_custom_condition(pawn, "0", true)?;
    server.set_interest_key(pawn, 1)?;
    server.set_dormancy(pawn, Dormancy::Awake)?;
    server.request_copy(pawn)?;
    server.resume(pawn)?;
    server.teleport(pawn)
}

fn give_weapon(server: &mut Server, pawn: Handle<Pawn>) -> Outcome {
    let weapon = server.spawn(Pawn(0))?;
    server.set_owning_object(weapon, pawn)
}

/// A loop that checks nothing, and relies on `OwnerLeft` to clean up.
fn serve(server: &mut Server, collects: bool, players: &mut Vec<ConnectionId>) -> Outcome {
    drain(server, collects, |server, event| match event {
        ServerEvent::Connected { connection, .. } => {
            players.push(connection);
            let (pawn, avatar) = (server.spawn(Pawn(0))?, server.spawn(Avatar(0))?);
            server.set_owner(pawn, Some(connection))?;
            server.set_owner(avatar, Some(connection))?;
            server.add_subobject(pawn, Pawn(1))?;
            server.add_subobject(avatar, Pawn(1))?;
            give_weapon(server, pawn)?;
            server.call(pawn, Landed)?;
            set_up_object(server, pawn)?;
            set_up_connection(server, connection, pawn)
        }
        ServerEvent::Disconnected { connection, .. } => {
            players.retain(|&player| player != connection);
            Ok(())
        }
        ServerEvent::Spawned { object, .. } | ServerEvent::WriterChanged { object, .. } => {
            server.set_tag(object, 2)
        }
        ServerEvent::Call { caller, call, .. } => {
            players.iter().try_for_each(|&player| server.send_message(player, Pong))?;
            let Some(pawn) = call.handle::<Pawn>() else {
                return server.disconnect(caller, "no pings");
            };
            server.call(pawn, Landed)?;
            set_up_object(server, pawn)?;
            set_up_connection(server, caller, pawn)?;
            if server.current_tick().is_multiple_of(7) { server.despawn_any(pawn) } else { Ok(()) }
        }
        ServerEvent::OwnerLeft { object, .. } => server.despawn_any(object),
        _ => Ok(()),
    })
}

#[test]
fn a_loop_that_checks_nothing_survives_players_who_leave_at_any_moment() -> Outcome {
    for seed in 0..40 {
        let (mut sim, mut rng) = (game(seed), fastrand::Rng::with_seed(seed));
        let (mut clients, mut players, collects) = (Vec::new(), Vec::new(), seed % 2 == 0);
        for step in 0..400 {
            if step < 200 && rng.u8(..10) == 0 {
                clients.push(sim.connect(delayed().loss(0.1)));
            }
            for &id in &clients {
                let client = sim.client_mut(id);
                let is_mine = |&pawn: &Handle<Pawn>| {
                    client.role(pawn) == Some(Role::Owner)
                        && client.is_autonomous(pawn)
                        && client.parent_of(pawn).is_none()
                };
                let pawn = client.iter::<Pawn>().map(|(pawn, _)| pawn).find(is_mine);
                match (rng.u8(..60), pawn) {
                    _ if step == 250 => client.disconnect(),
                    (0..2, _) => client.disconnect(),
                    (2, _) => (0..2).for_each(|_| _ = client.send_message(Ping)),
                    (3..30, Some(pawn)) => client.call(pawn, Jump)?,
                    _ => {}
                }
            }
            sim.step();
            if rng.u8(..8) == 0 {
                serve(sim.server_mut(), collects, &mut players)?;
            }
        }
        for _ in 0..3 {
            sim.steps(10 * SECOND);
            serve(sim.server_mut(), collects, &mut players)?;
        }
        // Only the weapons of pawns that the game despawned itself are left.
        let server = sim.server();
        assert_eq!((players.len(), server.iter::<Avatar>().count()), (0, 0), "seed {seed}");
        assert!(server.iter::<Pawn>().all(|(pawn, _)| server.subobjects(pawn).count() == 0));
    }
    Ok(())
}

/// A client that has connected and left, with both events waiting.
fn cancelled_join() -> (Simulation, ConnectionId) {
    let mut sim = game(1);
    let client = sim.connect(delayed());
    sim.sync();
    sim.client_mut(client).disconnect();
    sim.sync();
    (sim, client)
}

#[test]
fn all_that_is_spawned_for_a_player_who_has_left_is_cleaned_up() -> Outcome {
    for collects in [false, true] {
        let (mut sim, _) = cancelled_join();
        for _ in 0..2 {
            serve(sim.server_mut(), collects, &mut Vec::new())?;
            sim.step();
        }
        assert_eq!(sim.server().iter::<Pawn>().count() + sim.server().iter::<Avatar>().count(), 0);
    }
    Ok(())
}

#[test]
fn what_has_ended_is_an_error_again_from_the_tick_after_the_game_has_heard() -> Outcome {
    let (mut sim, client) = cancelled_join();
    let pawn = sim.spawn(Pawn(0));
    sim.step();
    let server = sim.server_mut();
    server.despawn(pawn)?;
    assert_eq!(server.admit(client), Err(Error::NoSuchConnection(client)));
    server.drain_events().for_each(drop);
    assert_eq!((server.admit(client), server.set_hidden(pawn, true)), (Ok(()), Ok(())));
    assert!(!server.is_connected(client) && !server.contains(pawn));
    sim.step();
    let server = sim.server_mut();
    server.drain_events().for_each(drop);
    assert_eq!(server.admit(client), Err(Error::NoSuchConnection(client)));
    assert_eq!(server.set_hidden(pawn, true), Err(Error::NoSuchObject(pawn.id())));
    Ok(())
}

#[test]
fn a_call_for_a_closed_connection_does_not_reach_the_one_that_has_its_place() -> Outcome {
    let (mut sim, old) = cancelled_join();
    let (new, secret) = (sim.connect(delayed()), sim.spawn(Pawn(0)));
    let server = sim.server_mut();
    server.set_interest_key(secret, 1)?;
    assert!(matches!(server.poll_event(), Some(ServerEvent::Connected { .. })));
    set_up_connection(server, old, secret)?;
    server.disconnect(old, "")?;
    sim.sync();
    assert!(sim.client(new).is_connected() && !sim.client(new).contains(secret));
    assert!(!sim.client_mut(new).drain_events().any(|e| matches!(e, ClientEvent::Call { .. })));
    Ok(())
}

#[test]
fn owner_left_names_only_roots_that_live_on_without_an_owner() -> Outcome {
    let mut sim = game(1);
    let [leaver, heir] = [(); 2].map(|()| sim.connect(delayed()));
    let [pawn, weapon, despawned, passed_on] = [(); 4].map(|()| sim.spawn(Pawn(0)));
    let (avatar, ball) = (sim.spawn(Avatar(0)), sim.spawn(Ball(0)));
    let server = sim.server_mut();
    server.set_master(leaver)?;
    for object in [pawn.id(), despawned.id(), passed_on.id(), avatar.id()] {
        server.set_owner(object, Some(leaver))?;
        server.add_subobject(object, Pawn(1))?;
    }
    server.set_owning_object(weapon, pawn)?;
    sim.sync();
    sim.client_mut(leaver).disconnect();
    sim.sync();
    let server = sim.server_mut();
    server.despawn(despawned)?;
    server.set_owner(passed_on, Some(heir))?;
    assert_eq!((server.contains(avatar), server.owner(ball)), (false, Some(heir)));
    let left = server.drain_events().filter_map(|event| match event {
        ServerEvent::OwnerLeft { object, .. } => Some(object.id()),
        _ => None,
    });
    assert_eq!(left.collect::<Vec<_>>(), [pawn.id(), weapon.id()]);
    Ok(())
}

#[test]
fn an_object_whose_heir_leaves_before_or_during_its_handover_gets_owner_left() -> Outcome {
    for leaves_first in [false, true] {
        let mut sim = game(1);
        let [writer, heir] = [(); 2].map(|()| sim.connect(delayed()));
        let cart = sim.spawn(Cart(0));
        sim.server_mut().set_owner(cart, Some(writer))?;
        sim.sync();
        let server = sim.server_mut();
        server.drain_events().for_each(drop);
        if leaves_first {
            server.end_connection(heir, DisconnectReason::TimedOut)?;
        }
        server.set_owner(cart, Some(heir))?;
        server.end_connection(heir, DisconnectReason::TimedOut)?;
        sim.steps(SECOND);
        let left = sim.server_mut().drain_events().filter_map(|event| match event {
            ServerEvent::OwnerLeft { object, connection, .. } => Some((object.id(), connection)),
            _ => None,
        });
        assert_eq!(left.collect::<Vec<_>>(), [(cart.id(), heir)]);
    }
    Ok(())
}
