//! Random games, checked against what a single shared counter and list would hold.
//!
//! `AUTHORITY_SEEDS` sets how many are played.

use std::collections::BTreeSet;

use crate::support::*;

struct Tally {
    cart: Handle<Cart>,
    wheel: Handle<Wheel>,
    /// What all the writers' edits add up to.
    count: i32,
    items: Vec<u32>,
}

struct Run {
    sim: Simulation,
    rng: fastrand::Rng,
    players: Vec<ConnectionId>,
    tallies: Vec<Tally>,
    /// Whether the server also overrules, veils and disconnects writers, which can lose writes.
    is_rough: bool,
    /// Whether carts also own each other.
    has_chains: bool,
    /// What each client writes, by its events.
    held: BTreeSet<(ConnectionId, ObjectId)>,
    writes: u32,
    gains: u32,
}

impl Run {
    fn new(seed: u64) -> Self {
        let (mut sim, is_rough) = (simulate!(seed seed; Cart, Wheel), seed % 2 == 1);
        sim.server_mut().set_handover_timeout(Duration::from_secs(600)).unwrap();
        if is_rough {
            let check = sim.server_mut().set_write_check::<Cart>(|write| {
                write.proposed.cargo.retain(|_, item| item % 7 != 0);
                if write.proposed.x % 11 == 10 { Verdict::Reject } else { Verdict::Accept }
            });
            check.unwrap();
        }
        let players = [faulty(), faulty(), delayed()].map(|link| sim.connect(link)).to_vec();
        let tally = |_| {
            let cart = sim.spawn(Cart::default());
            let wheel = sim.server_mut().add_subobject(cart, Wheel::default()).unwrap();
            sim.server_mut()
                .set_take_cooldown(cart, Duration::from_millis(seed % 3 * 200))
                .unwrap();
            Tally { cart, wheel, count: 0, items: Vec::new() }
        };
        let tallies = (0..3).map(tally).collect();
        let (rng, held) = (fastrand::Rng::with_seed(seed), BTreeSet::new());
        let has_chains = seed % 4 < 2;
        Self { sim, rng, players, tallies, is_rough, has_chains, held, writes: 0, gains: 0 }
    }

    /// Each object's writer edits it, from whatever its own value holds.
    fn write(&mut self) {
        for tally in &mut self.tallies {
            let (sim, rng) = (&mut self.sim, &mut self.rng);
            let mut writers =
                self.players.iter().filter(|&&id| sim.client(id).has_authority(tally.cart));
            let (writer, second) = (writers.next().copied(), writers.next());
            if !self.is_rough {
                assert_eq!(second, None, "an object has two writers");
                assert!(writer.is_none() || writer == sim.server().writer(tally.cart));
            }
            let is_servers = sim.server().writer(tally.cart).is_none();
            let cart = match writer {
                _ if rng.bool() => continue,
                _ if is_servers || self.is_rough && rng.u8(..20) == 0 => sim.edit(tally.cart),
                Some(writer) => own(sim, writer, tally.cart),
                None => continue,
            };
            if !self.is_rough {
                assert_eq!((cart.x, &cart.items()), (tally.count, &tally.items), "a write is lost");
            }
            self.writes += 1;
            cart.x += 1;
            match (rng.u8(..5), cart.cargo.len()) {
                (0, len @ 1..) => _ = cart.cargo.remove_at(rng.usize(..len)),
                (1, len @ 1..) => cart.cargo.move_item(rng.usize(..len), rng.usize(..len)),
                (2, len @ 1..) => *cart.cargo.get_at_mut(rng.usize(..len)).unwrap() += 1,
                (3, len) => _ = cart.cargo.insert(rng.usize(..=len), self.writes),
                _ => {}
            }
            (tally.count, tally.items) = (cart.x, cart.items());
            if let Some(writer) = writer.filter(|&id| sim.client(id).has_authority(tally.wheel)) {
                own(sim, writer, tally.wheel).turns += 1;
            }
        }
    }

    /// Does something that may move an object. Many of these calls are refused.
    fn stir(&mut self) {
        let rng = &mut self.rng;
        let Tally { cart, wheel, .. } = self.tallies[rng.usize(..3)];
        let (seat, other) = (rng.usize(..3), self.players[rng.usize(..3)]);
        let (sim, player) = (&mut self.sim, self.players[seat]);
        let owning = self.tallies[seat].cart;
        let modes =
            [Transfer::Request, Transfer::Take, Transfer::Take, Transfer::Master, Transfer::Server];
        _ = match rng.u8(..if self.is_rough { 22 } else { 17 }) {
            0..=4 => sim.client_mut(player).request_authority(cart),
            5 => sim.client_mut(player).release_authority(cart),
            6 => sim.client_mut(player).hand_over(cart, other),
            8 if self.has_chains => sim.server_mut().set_owning_object(cart, owning),
            7 | 8 => sim.server_mut().set_owner(cart, rng.bool().then_some(player)),
            9 => sim.server_mut().set_transfer(cart, modes[rng.usize(..5)]),
            10 => sim.server_mut().set_master(player),
            11 => sim.client_mut(player).pause(cart),
            12 => sim.client_mut(player).resume(cart),
            13 => sim.client_mut(player).set_update_hz(cart, Some(4.0)),
            14 => sim.server_mut().set_update_hz(cart, rng.bool().then_some(6.0)),
            15 => sim.server_mut().set_dormancy(cart, Dormancy::DormantAll),
            16 => {
                sim.edit(cart).price += 1;
                Ok(())
            }
            17 => sim.server_mut().set_interest_key(cart, u64::from(rng.u8(..3) == 0)),
            18 => sim.server_mut().set_subobject_enabled(wheel, rng.u8(..3) > 0),
            19 => sim.server_mut().set_handover_timeout(Duration::from_millis(rng.u64(..900))),
            20 if rng.u8(..4) == 0 => {
                self.players[seat] = sim.reconnect(player, faulty());
                let held = std::mem::take(&mut self.held).into_iter();
                let rename = |id| if id == player { self.players[seat] } else { id };
                self.held = held.map(|(id, object)| (rename(id), object)).collect();
                Ok(())
            }
            _ => sim.server_mut().set_bandwidth(player, rng.u32(1000..5000)),
        };
    }

    fn check_events(&mut self) {
        for &player in &self.players {
            for event in self.sim.client_mut(player).drain_events() {
                match event {
                    ClientEvent::AuthorityGained { object, .. } => {
                        self.gains += 1;
                        assert!(self.held.insert((player, object.id())));
                    }
                    ClientEvent::AuthorityLost { object, .. } => {
                        assert!(self.held.remove(&(player, object.id())));
                    }
                    _ => {}
                }
            }
            for id in self.tallies.iter().flat_map(|each| [each.cart.id(), each.wheel.id()]) {
                assert_eq!(
                    self.sim.client(player).has_authority(id),
                    self.held.contains(&(player, id))
                );
            }
        }
    }

    fn finish(&mut self) {
        let sim = &mut self.sim;
        for tally in &self.tallies {
            sim.server_mut().set_interest_key(tally.cart, 0).unwrap();
            sim.server_mut().set_subobject_enabled(tally.wheel, true).unwrap();
            self.players.iter().for_each(|&player| _ = sim.client_mut(player).resume(tally.cart));
        }
        sim.sync();
        for tally in &self.tallies {
            let states = everywhere(sim, tally.cart, |cart| (cart.x, cart.items(), cart.price));
            assert!(states.iter().all(|state| *state == states[0]), "{states:?}");
            assert!(self.is_rough || (states[0].0, &states[0].1) == (tally.count, &tally.items));
            let turns = everywhere(sim, tally.wheel, |wheel| wheel.turns);
            assert!(turns.iter().all(|each| *each == turns[0]), "{turns:?}");
            for &player in &self.players {
                let writes = sim.server().writer(tally.cart) == Some(player);
                assert_eq!(sim.client(player).has_authority(tally.cart), writes);
                assert_eq!(sim.client(player).has_authority(tally.wheel), writes);
            }
        }
        let refused = sim.server().refused_writes();
        assert_eq!((refused.malformed, refused.server_property), (0, 0));
        self.players.iter().for_each(|&player| sim.set_link(player, delayed()));
        sim.steps(60);
        assert!(self.players.iter().all(|&player| traffic(sim, player) < KEEP_ALIVES));
    }
}

#[test]
fn one_writer_no_lost_write_convergence_and_silence() {
    let seeds = std::env::var("AUTHORITY_SEEDS").map_or(60, |count| count.parse().unwrap());
    let mut gains = 0;
    // In the last, the state shows a forced handover before the order that revokes the grant.
    for seed in (0..seeds).chain([151]) {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        for _ in 0..300 {
            run.write();
            if run.rng.u8(..3) == 0 {
                run.stir();
            }
            run.sim.step();
            run.check_events();
        }
        run.finish();
        gains += u64::from(run.gains);
    }
    assert!(gains > seeds * 10, "objects changed hands only {gains} times");
}
