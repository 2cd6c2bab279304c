//! What the server's game does.

use std::time::Duration;

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::{LevelId, ServerConfig, Transfer, Verdict};

use super::pick;
use super::types::*;

const ACTIONS_PER_TICK: usize = 5;
/// The most objects of each type that the server makes.
const POPULATION: usize = 5;

/// Its choices, and the level that is open.
pub struct Host(Rng, Option<LevelId>);

impl Host {
    /// A game, and its server with a few objects.
    pub fn new(seed: u64, config: ServerConfig) -> (Self, Server) {
        let mut server = Server::with_config(schema(), config.packet_size(400)).unwrap();
        server.allow_key_requests(|_, key| key != 4);
        server.allow_client_spawns::<Cart>(2).unwrap();
        server
            .set_write_check::<Cart>(|write| {
                write.proposed.speed = write.proposed.speed.min(90.0);
                if write.proposed.speed == 7.0 { Verdict::Reject } else { Verdict::Accept }
            })
            .unwrap();
        let mut host = Self(Rng::with_seed(seed), None);
        host.add_hero(&mut server);
        host.add_cart(&mut server);
        host.add_beacon(&mut server);
        (0..POPULATION).for_each(|_| _ = server.spawn(Dust::default()).unwrap());
        (host, server)
    }

    /// The game's part of one tick.
    pub fn play(&mut self, server: &mut Server) {
        server.drain_events().for_each(drop);
        for (_, hero) in server.iter_mut::<Hero>() {
            hero.place[0] = (hero.place[0] + hero.velocity[0]) % 150.0;
        }
        server.iter_mut::<Shot>().for_each(|(_, shot)| shot.travelled += 1.5);
        for (_, dust) in server.iter_mut::<Dust>().filter(|_| self.0.bool()) {
            *dust = Dust(dust.0 + (1 << 33), dust.1 + 0.3, dust.1.floor(), (dust.3 + 1) % 10);
        }
        super::stepping::host(server, &mut self.0);
        super::levels::host(server, &mut self.1, &mut self.0);
        for _ in 0..ACTIONS_PER_TICK {
            let connection = self.0.choice(server.connections().collect::<Vec<_>>());
            match self.0.u8(..16) {
                0..6 => self.hero(server, connection),
                6..8 => self.gear(server),
                8..11 => self.shot(server),
                11..13 => self.cart(server, connection),
                13 => self.beacon(server),
                _ => connection.and_then(|connection| self.viewer(server, connection)),
            };
        }
    }

    fn add_hero(&mut self, server: &mut Server) {
        let rng = &mut self.0;
        let velocity = [rng.u8(..8).into(), 0.0, 0.0];
        let mut hero = Hero { velocity, title: name(rng), ..Hero::default() };
        hero.facing[3] = 1.0;
        hero.bag.push((name(rng), Handle::default(), order(rng)));
        let hero = server.spawn(hero).unwrap();
        server.add_subobject(hero, Gear(name(rng), 0)).unwrap();
    }

    fn add_cart(&mut self, server: &mut Server) {
        let cart = server.spawn(Cart::default()).unwrap();
        server.add_subobject(cart, Wheel(0)).unwrap();
        server.set_take_cooldown(cart, Duration::from_millis(100)).unwrap();
    }

    fn add_beacon(&mut self, server: &mut Server) {
        let beacon = server.spawn(Beacon(0)).unwrap();
        server.set_interest_key(beacon, self.0.u64(..3)).unwrap();
    }

    fn hero(&mut self, server: &mut Server, connection: Option<ConnectionId>) -> Option<()> {
        let count = server.iter::<Hero>().count();
        if self.0.usize(..4 * POPULATION) + count < POPULATION {
            self.add_hero(server);
        }
        let rng = &mut self.0;
        let (hero, other) = (pick(server.iter::<Hero>(), rng)?, pick(server.iter(), rng)?);
        let value = server.get_mut(hero)?;
        match rng.u8(..25) {
            0..3 => value.stats.edit(connection, rng),
            3..6 => edit_array(&mut value.bag, (name(rng), other, order(rng)), rng),
            6 => edit_array(&mut value.secrets, rng.u16(..), rng),
            7..9 => value.map = bytes(900, rng),
            9 => value.notes = vec![(rng.u8(..), "ż".repeat(rng.usize(..4))); rng.usize(..3)],
            10 => {
                (value.gold, value.rival) = (rng.i64(..), other);
                value.friends.retain(|_, _| rng.u8(..4) > 0);
                value.friends.insert(other, name(rng));
            }
            11 => value.facing = rng.choice([[0.6, 0.0, 0.8, 0.0], [0.5; 4]])?,
            12..15 => _ = server.set_owner(hero, connection),
            15 => _ = server.set_custom_condition(hero, "secrets", rng.bool()),
            16 => _ = server.teleport(hero),
            17 => _ = server.set_replicates_physics(hero, rng.bool()),
            18..20 => {
                _ = server.call(hero, Cheer(name(rng)));
                _ = server.request(hero, Report(rng.bool()));
            }
            20 => _ = server.set_hidden(hero, rng.u8(..4) == 0),
            21 => _ = server.send_message(Recipients::All, Behold(hero)),
            // A call on a hero that is coming and going needs a stand-in.
            22..24 => {
                _ = server.call(hero, Boast);
                _ = server.set_hidden(hero, false);
                _ = server.set_hidden(other, true);
            }
            _ => _ = server.despawn(hero),
        }
        Some(())
    }

    fn gear(&mut self, server: &mut Server) -> Option<()> {
        let rng = &mut self.0;
        let (gear, has_room) = (pick(server.iter(), rng), server.iter::<Gear>().count() < 8);
        let parents = [
            pick(server.iter::<Hero>(), rng).map(Handle::id),
            pick(server.iter::<Shot>(), rng).map(Handle::id),
            gear.map(Handle::<Gear>::id),
        ];
        let conditions = [Condition::None, Condition::OwnerOnly, Condition::SkipOwner];
        match rng.u8(..9) {
            0..2 if has_room => _ = server.add_subobject(rng.choice(parents)??, Gear(name(rng), 1)),
            0..4 => server.get_mut(gear?)?.1 = rng.u16(..),
            4 => _ = server.set_subobject_enabled(gear?, rng.bool()),
            5..7 => _ = server.call(gear?, Rattle(order(rng))),
            7 => _ = server.register_subobject(gear?, rng.choice(conditions)?),
            _ => _ = server.despawn(gear?),
        }
        Some(())
    }

    fn shot(&mut self, server: &mut Server) -> Option<()> {
        let rng = &mut self.0;
        let (shot, count) = (pick(server.iter::<Shot>(), rng), server.iter::<Shot>().count());
        match rng.u8(..12) {
            0..5 if count < POPULATION => {
                let target = pick(server.iter::<Hero>(), rng).unwrap_or_default().id();
                let hits = bytes(4, rng).into_iter().collect();
                let life = server.acquire(Shot { travelled: 0.0, effect: name(rng), target, hits });
                if rng.u8(..4) == 0 {
                    server.release(life.unwrap()).unwrap();
                }
            }
            0..8 => _ = server.release(shot?),
            8 => edit_array(&mut server.get_mut(shot?)?.hits, rng.u8(..), rng),
            9..11 => _ = server.call(shot?, Spark(bytes(400, rng))),
            _ => _ = server.trim_pool::<Shot>(rng.usize(..2)),
        }
        Some(())
    }

    fn cart(&mut self, server: &mut Server, connection: Option<ConnectionId>) -> Option<()> {
        let count = server.iter::<Cart>().count();
        if count < 2 {
            self.add_cart(server);
        }
        let rng = &mut self.0;
        let cart = pick(server.iter::<Cart>(), rng)?;
        let modes = [Transfer::Take, Transfer::Request, Transfer::Player, Transfer::Master];
        match rng.u8(..12) {
            0 => server.get_mut(cart)?.price = rng.u32(..),
            1 => server.get_mut(cart)?.driver = pick(server.iter(), rng)?,
            2 => server.get_mut(cart)?.stats.edit(connection, rng),
            3 => edit_array(&mut server.get_mut(cart)?.load, (rng.u16(..), order(rng)), rng),
            4..7 => _ = server.set_owner(cart, connection),
            7 => _ = server.set_transfer(cart, rng.choice(modes)?),
            8 => match server.component::<Wheel>(cart) {
                Some(wheel) => _ = server.despawn(wheel),
                None => _ = server.add_subobject(cart, Wheel(1)),
            },
            9 => _ = server.despawn(cart),
            10 => _ = server.set_owning_object(cart, pick(server.iter::<Hero>(), rng)?),
            _ if count > POPULATION => _ = server.despawn(cart),
            _ => server.get_mut(cart)?.edit_fares(rng),
        }
        Some(())
    }

    fn beacon(&mut self, server: &mut Server) -> Option<()> {
        let beacon = pick(server.iter::<Beacon>(), &mut self.0)?;
        match self.0.u8(..5) {
            0..2 => server.get_mut(beacon)?.0 += 1,
            2..4 => _ = server.set_interest_key(beacon, self.0.u64(..3)),
            _ => {
                server.despawn(beacon).unwrap();
                self.add_beacon(server);
                let last = server.singleton::<Match>().map(|(last, _)| last);
                let round = last.map_or(0, |last| server.despawn(last).unwrap().0);
                let next = server.spawn(Match(round + 1)).unwrap();
                _ = server.call(next, Census);
            }
        }
        Some(())
    }

    fn viewer(&mut self, server: &mut Server, connection: ConnectionId) -> Option<()> {
        let rng = &mut self.0;
        match rng.u8(..10) {
            0..4 => _ = server.set_viewer(connection, [rng.i8(-60..).into(), 0.0, 0.0]),
            4 => _ = server.join_group(connection, rng.u64(..2)),
            5 => _ = server.set_bandwidth(connection, rng.u32(20_000..90_000)),
            6 => _ = server.set_team(connection, rng.choice([None, Some(0), Some(1)])?),
            7 => {
                let player = rng.choice(server.connections().collect::<Vec<_>>());
                _ = server.spectate(connection, player);
            }
            _ => {
                let to = [connection.into(), Recipients::All, Recipients::Group(1)];
                _ = server
                    .send_message(rng.choice(to)?, News(text(400, rng), vec![rng.u32(..); 2]));
            }
        }
        Some(())
    }
}
