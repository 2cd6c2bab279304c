//! Players who lose their link and resume.

use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{
    DisconnectReason, Error, Recipients, RequestError, ResumeTicket, Role, ServerConfig,
};
use replicate_tests::{SECOND, Script, dead, delayed, faulty};

#[derive(Replicated, Default)]
struct Hero {
    #[rep(cond = "OwnerOnly")]
    gold: u32,
}

#[derive(Replicated, Default)]
#[rep(cull_distance = 10.0)]
struct Tree(#[rep(position)] [f32; 3]);

#[derive(Replicated, Default)]
#[rep(authority = "Player")]
struct Kart(u32);

#[derive(Replicated, Default)]
#[rep(authority = "Master")]
struct Weather(u32);

#[derive(Rpc)]
#[rpc(to = "Client")]
struct News(u32);

#[derive(Rpc)]
#[rpc(to = "Server", response = u32)]
struct Price;

#[derive(Rpc)]
#[rpc(to = "Client", response = u32)]
struct Poll;

const GRACE: usize = 10;

fn schema() -> Schema {
    let objects = Schema::builder().register::<Hero>().register::<Tree>().register::<Kart>();
    let calls = objects.register::<Weather>().register_rpc::<News>().register_rpc::<Price>();
    calls.register_rpc::<Poll>().build().unwrap()
}

fn server() -> Server {
    let config = ServerConfig::default().timeout(Duration::from_secs(3));
    Server::with_config(schema(), config.grace_period(Duration::from_secs(GRACE as u64))).unwrap()
}

fn start(seed: u64) -> (Simulation, ConnectionId, Handle<Hero>) {
    let mut sim = Simulation::with_server(server(), seed);
    let (player, hero) = (sim.connect(delayed()), sim.spawn(Hero { gold: 7 }));
    sim.server_mut().set_owner(hero, Some(player)).unwrap();
    sim.sync();
    sim.server_mut().drain_events().for_each(drop);
    (sim, player, hero)
}

fn lose(sim: &mut Simulation, player: ConnectionId) {
    sim.set_link(player, dead());
    sim.steps(4 * SECOND);
    assert!(sim.server().is_away(player) && !sim.server().is_connected(player));
}

/// The events about connections, by name.
fn story(server: &mut Server) -> Vec<String> {
    let tell = |event| match event {
        ServerEvent::Connected { .. } => Some("connected".to_owned()),
        ServerEvent::Away { reason, .. } => Some(format!("away: {reason:?}")),
        ServerEvent::Resumed { .. } => Some("resumed".to_owned()),
        ServerEvent::Synced { .. } => Some("synced".to_owned()),
        ServerEvent::Disconnected { reason, .. } => Some(format!("gone: {reason:?}")),
        ServerEvent::OwnerLeft { .. } => Some("owner left".to_owned()),
        _ => None,
    };
    server.drain_events().filter_map(tell).collect()
}

fn has_resumed(client: &mut Client) -> bool {
    let resumed = |event| match event {
        ClientEvent::Connected { resumed, .. } => Some(resumed),
        _ => None,
    };
    client.drain_events().filter_map(resumed).last().expect("it has connected")
}

#[test]
fn a_player_returns_to_its_objects_groups_keys_viewer_and_budget() {
    for seed in 0..10 {
        let (mut sim, player, hero) = start(seed);
        let server = sim.server_mut();
        let [near, far] = [500.0, 0.0].map(|x| server.spawn(Tree([x, 0.0, 0.0])).unwrap());
        let [given, asked, other] = [1, 2, 3].map(|key| {
            let keyed = server.spawn(Hero::default()).unwrap();
            server.set_interest_key(keyed, key).map(|()| keyed).unwrap()
        });
        let badge = server.add_subobject(hero, Kart(0)).unwrap();
        server.add_to_net_group(badge, 5).unwrap();
        server.join_group(player, 5).unwrap();
        server.subscribe(player, 1).unwrap();
        server.allow_key_requests(|_, _| true);
        server.set_viewer(player, [500.0, 0.0, 0.0]).unwrap();
        server.set_bandwidth(player, 3000).unwrap();
        sim.client_mut(player).request_key(2).unwrap();
        sim.sync();

        lose(&mut sim, player);
        sim.edit(hero).gold = 8;
        assert_eq!(sim.reconnect(player, faulty()), player);
        sim.sync();
        assert_eq!(story(sim.server_mut()), ["away: TimedOut", "resumed", "synced"]);
        assert!(has_resumed(sim.client_mut(player)));
        let client = sim.client(player);
        assert_eq!((client[hero].gold, client.role(hero)), (8, Some(Role::Owner)));
        let objects = [near.id(), given.id(), asked.id(), badge.id(), far.id(), other.id()];
        assert_eq!(objects.map(|id| client.contains(id)), [true, true, true, true, false, false]);
        assert_eq!(sim.server().bandwidth(player), Some(3000));

        sim.client_mut(player).release_key(2).unwrap();
        sim.sync();
        assert!(!sim.client(player).contains(asked));
    }
}

#[test]
fn what_the_game_sets_while_a_player_is_away_holds_on_its_return() {
    let (mut sim, player, hero) = start(1);
    let [left, reached] = [0.0, 500.0].map(|x| sim.spawn(Tree([x, 0.0, 0.0])));
    sim.server_mut().set_viewer(player, [0.0; 3]).unwrap();
    sim.sync();
    lose(&mut sim, player);
    let heir = sim.spawn(Hero { gold: 1 });
    sim.server_mut().set_owner(hero, None).unwrap();
    sim.server_mut().set_owner(heir, Some(player)).unwrap();
    sim.server_mut().set_viewer(player, [500.0, 0.0, 0.0]).unwrap();
    sim.steps(5);
    sim.reconnect(player, delayed());
    sim.sync();
    assert_eq!([hero, heir].map(|each| sim.copy(player, each).gold), [0, 1]);
    assert_eq!([left, reached].map(|tree| sim.client(player).contains(tree)), [false, true]);
}

#[test]
fn a_stale_connection_is_replaced_whatever_its_late_packets_say() {
    for seed in 0..30 {
        let (mut sim, player, hero) = start(seed);
        let link = delayed().jitter_ms(400).duplicate(0.4).loss(0.1);
        for round in 0..6 {
            assert_eq!(sim.reconnect(player, link), player);
            for _ in 0..(seed as usize + 7 * round) % 25 {
                sim.edit(hero).gold += 1;
                sim.step();
            }
        }
        sim.sync();
        assert_eq!(sim.copy(player, hero).gold, sim.server()[hero].gold);
        let mut story = story(sim.server_mut());
        story.retain(|line| line != "synced");
        assert!(story.chunks(2).all(|pair| pair == ["away: Replaced", "resumed"]), "{story:?}");
    }
}

#[test]
fn after_the_grace_period_the_player_is_gone_and_its_client_is_a_new_one() {
    let (mut sim, player, hero) = start(1);
    lose(&mut sim, player);
    sim.steps((GRACE - 2) * SECOND);
    assert_eq!(story(sim.server_mut()), ["away: TimedOut"]);
    sim.steps(2 * SECOND);
    assert_eq!(story(sim.server_mut()), ["gone: TimedOut", "owner left"]);

    let stranger = sim.reconnect(player, delayed());
    sim.sync();
    assert!(stranger != player && !has_resumed(sim.client_mut(stranger)));
    assert_eq!(sim.copy(stranger, hero).gold, 0);
}

#[test]
fn attempts_that_fail_do_not_stretch_the_grace_period() {
    let (mut sim, player, _) = start(1);
    lose(&mut sim, player);
    let attempts = (0..2 * GRACE).take_while(|_| {
        sim.steps(SECOND);
        sim.reconnect(player, dead()) == player
    });
    assert!((GRACE - 3..GRACE).contains(&attempts.count()));
}

#[test]
fn a_servers_pause_is_no_part_of_the_grace_period() {
    let (mut sim, player, _) = start(1);
    lose(&mut sim, player);
    sim.stall_server(60_000);
    sim.steps(61 * SECOND);
    assert_eq!(sim.reconnect(player, delayed()), player);
}

#[test]
fn a_player_who_leaves_or_is_kicked_cannot_return() {
    type Ending = fn(&mut Simulation, ConnectionId);
    let endings: [(Ending, &str); 3] = [
        (|sim, player| sim.client_mut(player).disconnect(), "gone: ClosedByClient"),
        (|sim, player| sim.server_mut().disconnect(player, "").unwrap(), "gone: ClosedByServer"),
        (
            |sim, player| {
                sim.server_mut().end_connection(player, DisconnectReason::TimedOut).unwrap();
                sim.server_mut().disconnect(player, "").unwrap();
            },
            "gone: ClosedByServer",
        ),
    ];
    for (end, told) in endings {
        let (mut sim, player, _) = start(1);
        let ticket = sim.client(player).resume_ticket().unwrap();
        end(&mut sim, player);
        sim.steps(SECOND);
        assert!(story(sim.server_mut()).iter().any(|line| line.starts_with(told)));
        assert_eq!(sim.server_mut().resume_connection(ticket, [1; 16]), Err(Error::InvalidTicket));
    }
}

#[test]
fn without_a_grace_period_there_is_no_ticket_and_no_absence() {
    let mut sim = Simulation::new(schema(), 1);
    let player = sim.connect(delayed());
    sim.sync();
    assert_eq!(sim.client(player).resume_ticket(), None);
    sim.server_mut().end_connection(player, DisconnectReason::TimedOut).unwrap();
    assert_eq!(story(sim.server_mut()), ["connected", "synced", "gone: TimedOut"]);
}

#[test]
fn a_player_who_is_away_holds_nothing_up_and_misses_the_calls() {
    let (mut sim, player, _) = start(1);
    sim.set_link(player, dead());
    sim.server_mut().send_message(player, News(0)).unwrap();
    lose(&mut sim, player);
    let (sent, slot) = (sim.packets_to(player), |hero: Handle<Hero>| hero.id().to_bits() as u32);
    let slots = (0..5 * SECOND).map(|_| {
        let hero = sim.spawn(Hero::default());
        sim.step();
        sim.server_mut().despawn(hero).unwrap();
        slot(hero)
    });
    assert!(slots.max() < Some(64));
    for _ in 0..50_000 {
        sim.server_mut().send_message(player, News(1)).unwrap();
    }
    sim.server_mut().send_message(Recipients::All, News(2)).unwrap();
    sim.step();
    assert!(sim.server().is_settled() && sim.packets_to(player) == sent);
    assert_eq!(sim.server().dropped_calls_of(player).unwrap().away, 50_002);

    sim.reconnect(player, delayed());
    sim.sync();
    sim.server_mut().send_message(player, News(3)).unwrap();
    sim.sync();
    let news = sim.client_mut(player).drain_events().filter_map(|event| match event {
        ClientEvent::Call { call, .. } => Some(call.get::<News>()?.0),
        _ => None,
    });
    assert_eq!(news.collect::<Vec<_>>(), [3]);
}

#[test]
fn an_answer_to_an_earlier_client_does_not_answer_the_new_ones_request() {
    let (mut sim, player, _) = start(1);
    let [stale, fresh] = [(); 2].map(|()| {
        sim.reconnect(player, delayed());
        sim.sync();
        sim.client_mut(player).send_request(Price).unwrap();
        sim.sync();
        let responder = |event| match event {
            ServerEvent::Call { call, .. } => Some(call.take_request::<Price>().unwrap().1),
            _ => None,
        };
        sim.server_mut().drain_events().find_map(responder).unwrap()
    });
    sim.server_mut().respond(stale, 1).unwrap();
    sim.server_mut().respond(fresh, 2).unwrap();
    sim.sync();
    let outcome = |event| match event {
        ClientEvent::Response { response, .. } => Some(response.get::<Price>()?.1.copied()),
        _ => None,
    };
    let outcomes: Vec<_> = sim.client_mut(player).drain_events().filter_map(outcome).collect();
    assert_eq!(outcomes, [Err(RequestError::Disconnected), Ok(2)]);
}

#[test]
fn requests_to_a_player_who_is_away_end_at_once() {
    let (mut sim, player, _) = start(1);
    sim.server_mut().request(player, Poll).unwrap();
    lose(&mut sim, player);
    sim.server_mut().request(player, Poll).unwrap();
    let outcome = |event| match event {
        ServerEvent::Response { response, .. } => response.get::<Poll>()?.1.err(),
        _ => None,
    };
    assert!(
        sim.server_mut().drain_events().filter_map(outcome).eq([RequestError::Disconnected; 2])
    );
}

#[test]
fn a_spectator_goes_on_watching_when_either_has_been_away() {
    let (mut sim, player, hero) = start(1);
    let (fan, tree) = (sim.connect(delayed()), sim.spawn(Tree([0.0; 3])));
    sim.server_mut().set_viewer(player, [0.0; 3]).unwrap();
    sim.server_mut().spectate(fan, Some(player)).unwrap();
    sim.sync();
    for absent in [player, fan] {
        lose(&mut sim, absent);
        assert!(!sim.client(fan).contains(tree) || absent == fan);
        sim.server_mut()[hero].gold += 1;
        sim.reconnect(absent, faulty());
        sim.sync();
        assert!(
            sim.client(fan).contains(tree) && sim.client(fan)[hero].gold == sim.server()[hero].gold
        );
    }
}

#[test]
fn a_writer_keeps_its_objects_and_a_master_is_replaced_at_once() {
    let (mut sim, player, _) = start(1);
    let (other, kart, weather) =
        (sim.connect(delayed()), sim.spawn(Kart(0)), sim.spawn(Weather(0)));
    sim.server_mut().set_owner(kart, Some(player)).unwrap();
    sim.sync();
    sim.client_mut(player)[kart].0 = 1;
    sim.sync();
    assert_eq!(sim.server().writer(weather), Some(player));

    lose(&mut sim, player);
    assert!(sim.client(other).has_authority(weather) && sim.copy(other, kart).0 == 1);
    sim.edit(kart).0 += 10;
    sim.reconnect(player, faulty());
    sim.sync();
    assert_eq!(sim.client(player).master(), Some(other));
    sim.client_mut(player)[kart].0 += 100;
    sim.sync();
    assert_eq!(sim.copy(other, kart).0, 111);

    lose(&mut sim, player);
    sim.steps(GRACE * SECOND);
    assert!(!sim.client(other).contains(kart));
}

/// A transport of one's own, with one client at a time on each connection.
struct Wire {
    server: Server,
    now: Duration,
    secrets: u8,
}

impl Wire {
    /// A server with one player, who has a ticket.
    fn start() -> (Self, ConnectionId, ResumeTicket) {
        let mut wire = Self { server: server(), now: Duration::ZERO, secrets: 0 };
        let player = wire.server.connect_resumable([0; 16]).unwrap();
        let ticket = wire.handshake(player, 2).resume_ticket().unwrap();
        assert_eq!(story(&mut wire.server), ["connected"]);
        (wire, player, ticket)
    }

    fn resume(&mut self, ticket: ResumeTicket) -> Result<ConnectionId, Error> {
        self.secrets += 1;
        self.server.resume_connection(ticket, [self.secrets; 16])
    }

    /// A new client gets its welcome in one frame, and acknowledges it in the second.
    fn handshake(&mut self, id: ConnectionId, frames: usize) -> Client {
        let mut client = Client::new(schema());
        (0..frames).for_each(|_| self.frame(id, &mut client));
        client
    }

    fn frame(&mut self, id: ConnectionId, client: &mut Client) {
        self.now += Duration::from_millis(30);
        client.send(self.now, |packet| _ = self.server.receive(self.now, id, packet));
        self.server.tick(self.now, |_, packet| _ = client.receive(self.now, packet));
    }
}

#[test]
fn a_ticket_is_good_once_and_only_as_it_is() {
    let (mut wire, player, ticket) = Wire::start();
    for bit in 0..8 * ResumeTicket::LEN {
        let mut bytes = ticket.to_bytes();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let damaged = ResumeTicket::from_bytes(&bytes).unwrap();
        assert_eq!(wire.resume(damaged), Err(Error::InvalidTicket));
    }
    assert!(wire.server.is_connected(player));

    assert_eq!(wire.resume(ticket), Ok(player));
    let next = wire.handshake(player, 2).resume_ticket().unwrap();
    assert_eq!(wire.resume(ticket), Err(Error::InvalidTicket));
    assert_eq!(story(&mut wire.server), ["away: Replaced", "resumed"]);
    assert_eq!(wire.resume(next), Ok(player));
}

#[test]
fn neither_a_lost_welcome_nor_a_lost_acknowledgement_costs_the_player_its_place() {
    let (mut wire, player, first) = Wire::start();
    for _ in 0..20 {
        assert_eq!(wire.resume(first), Ok(player));
    }
    let second = wire.handshake(player, 1).resume_ticket().unwrap();
    // An earlier request, which the network has held up.
    assert_eq!(wire.resume(first), Ok(player));
    assert_eq!(wire.resume(second), Ok(player));
    wire.handshake(player, 2);
    assert_eq!(story(&mut wire.server), ["away: Replaced", "resumed"]);
    assert!(wire.resume(first).is_err() && wire.resume(second).is_err());
}

#[test]
fn of_two_clients_with_one_ticket_only_one_becomes_the_player() {
    let (mut wire, player, ticket) = Wire::start();
    wire.resume(ticket).unwrap();
    let mut loser = wire.handshake(player, 1);
    wire.resume(ticket).unwrap();
    // Even if the transport still passes its packets on, they complete no handshake.
    (0..10).for_each(|_| wire.frame(player, &mut loser));
    assert!(wire.server.is_away(player));

    let winner = wire.handshake(player, 2);
    assert!(wire.server.is_connected(player));
    assert!(wire.resume(loser.resume_ticket().unwrap()).is_err());
    assert!(wire.resume(winner.resume_ticket().unwrap()).is_ok());
}
