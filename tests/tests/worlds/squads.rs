//! The match that the tests of teams and of spectators play.

use std::collections::BTreeMap;

use crate::support::*;

pub const RED: u64 = 1;
pub const BLUE: u64 = 2;

#[derive(Replicated, Default)]
pub struct Soldier {
    #[rep(position)]
    pub at: [f32; 3],
    #[rep(cond = "TeamOnly")]
    pub health: u32,
    #[rep(cond = "OwnerOnly")]
    pub ammo: u32,
    #[rep(cond = "SkipOwner")]
    pub pose: u32,
    #[rep(cond = "Dynamic")]
    pub plan: u32,
    #[rep(cond = "TeamOnly")]
    pub orders: Vec<u8>,
    #[rep(cond = "TeamOnly")]
    pub route: FastArray<u32>,
    #[rep(cond = "TeamOnly")]
    pub spotted: BTreeMap<u32, u32>,
    #[rep(cond = "TeamOnly")]
    pub supplies: FastMap<u32, u32>,
}

impl Soldier {
    /// A soldier with `value` in each team-only number and collection.
    pub fn with(value: u32) -> Self {
        let mut soldier = Self::default();
        soldier.brief(value);
        soldier
    }

    pub fn brief(&mut self, value: u32) {
        self.health = value;
        self.route.push(value);
        self.spotted.insert(value, value);
        self.supplies.insert(value, value);
    }

    pub fn briefing(&self) -> (u32, [Vec<u32>; 3]) {
        let route = self.route.iter().map(|(_, &value)| value).collect();
        let mut supplies: Vec<_> = self.supplies.keys().copied().collect();
        supplies.sort_unstable();
        (self.health, [route, self.spotted.keys().copied().collect(), supplies])
    }
}

#[derive(Replicated, Default)]
#[rep(team_only)]
pub struct Marker(pub u32);

#[derive(Replicated, Default)]
#[rep(authority = "Take")]
pub struct Jeep {
    #[rep(position)]
    pub at: [f32; 3],
    #[rep(cond = "OwnerOnly")]
    pub fuel: u32,
}

#[derive(Rpc)]
#[rpc(on = Soldier, to = "Multicast")]
pub struct Shout;

#[derive(Rpc)]
#[rpc(on = Soldier, to = "Owner")]
pub struct Hint;

#[derive(Rpc)]
#[rpc(on = Soldier, to = "Server")]
pub struct Reload;

#[derive(Rpc)]
#[rpc(on = Soldier, to = "Server", any_caller)]
pub struct Heal;

#[derive(Rpc)]
#[rpc(to = "Client")]
pub struct Chat;

pub fn game_with(config: ServerConfig, seed: u64) -> Simulation {
    let schema = Schema::builder().register::<Soldier>().register::<Marker>().register::<Jeep>();
    let schema = schema.register::<Score>().register::<Wallet>().register::<Tower>();
    let schema = schema.register_rpc::<Shout>().register_rpc::<Hint>().register_rpc::<Chat>();
    let schema = schema.register_rpc::<Reload>().register_rpc::<Heal>().build().unwrap();
    Simulation::with_server(Server::with_config(schema, config).unwrap(), seed)
}

/// A match with a player on each of `teams`. Each has a faulty link and a viewer at 0.
pub fn game<const N: usize>(seed: u64, teams: [u64; N]) -> (Simulation, [ConnectionId; N]) {
    let mut sim = game_with(ServerConfig::default(), seed);
    let players = teams.map(|team| {
        let player = sim.join(faulty(), 0.0);
        sim.server_mut().set_team(player, Some(team)).unwrap();
        player
    });
    (sim, players)
}

pub fn spawn_for<T: Replicated>(sim: &mut Simulation, owner: ConnectionId, value: T) -> Handle<T> {
    let object = sim.spawn(value);
    sim.server_mut().set_owner(object, Some(owner)).unwrap();
    object
}

/// Drains a client's events, and counts the calls and messages of one type.
pub fn heard<R: Rpc>(sim: &mut Simulation, client: ConnectionId) -> usize {
    let events = sim.client_mut(client).drain_events();
    events
        .filter(|it| matches!(it, ClientEvent::Call { call, .. } if call.get::<R>().is_some()))
        .count()
}

/// Steps, and returns the packets to one connection.
pub fn packets_to(sim: &mut Simulation, to: ConnectionId, steps: usize) -> Vec<Vec<u8>> {
    let mut packets = Vec::new();
    for _ in 0..steps {
        sim.step_with(|id, packet| packets.extend((id == to).then(|| packet.to_vec())));
    }
    packets
}
