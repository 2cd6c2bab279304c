//! A handover changes nothing that a player can see.

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_tests::{Script, delayed, faulty, simulate};

const SPEED: f32 = 9.0;
const STEP: f32 = SPEED / 30.0;

#[derive(Replicated, Default)]
#[rep(authority = "Take")]
struct Ball {
    #[rep(body = "position")]
    at: [f32; 2],
    #[rep(body = "velocity")]
    speed: [f32; 2],
    #[rep(server)]
    age: u32,
}

/// One tick, and then a frame on each of these clients.
fn frame(sim: &mut Simulation, clients: &[ConnectionId]) {
    sim.step();
    let now = sim.now();
    clients.iter().for_each(|&id| sim.client_mut(id).begin_frame(now));
}

/// Has whoever writes a ball roll it, from client 0 or the server to client 1 or the server. Returns
/// how far each of three clients draws it moving in each frame around the handover.
fn roll(link: Link, is_forecast: bool, [from, to]: [bool; 2]) -> [Vec<f32>; 3] {
    let mut sim = simulate!(Ball);
    let all @ [giver, taker, _watcher] = [(); 3].map(|()| sim.connect(link));
    let ball = sim.spawn(Ball { speed: [SPEED, 0.0], ..Ball::default() });
    sim.server_mut().set_replicates_physics(ball, is_forecast).unwrap();
    sim.server_mut().set_owner(ball, from.then_some(giver)).unwrap();
    sim.sync();
    let mut places = [(); 3].map(|()| Vec::new());
    for tick in 0..180 {
        match (tick, to) {
            (90, true) => sim.client_mut(taker).request_authority(ball).unwrap(),
            (90, false) => sim.client_mut(giver).release_authority(ball).unwrap(),
            _ => {}
        }
        sim.edit(ball).age += 1;
        if sim.server().writer(ball).is_none() {
            sim.edit(ball).at[0] += STEP;
        }
        for id in all {
            if sim.client(id).has_authority(ball) {
                sim.client_mut(id)[ball].at[0] += STEP;
            }
        }
        frame(&mut sim, &all);
        for (places, id) in places.iter_mut().zip(all).filter(|_| tick >= 60) {
            places.push(sim.client(id).sample(ball).unwrap().at[0]);
        }
    }
    assert_eq!(sim.server().writer(ball), to.then_some(taker));
    places.map(|places| places.windows(2).map(|pair| (pair[1] - pair[0]) / STEP).collect())
}

const DIRECTIONS: [[bool; 2]; 3] = [[true, true], [false, true], [true, false]];

fn links() -> impl Iterator<Item = Link> {
    let steady = [0, 30, 100].map(|latency| Link::default().latency_ms(latency));
    steady.into_iter().chain([delayed().jitter_ms(40)])
}

#[test]
fn a_forecast_ball_rolls_on_through_a_handover() {
    for (link, direction) in links().flat_map(|link| DIRECTIONS.map(|each| (link, each))) {
        for (who, steps) in roll(link, true, direction).iter().enumerate() {
            // Between two clients so far away, the body is without news for longer than it is forecast.
            let runs_out = link == Link::default().latency_ms(100) && direction == [true; 2];
            let allowed = if runs_out { 0.0..2.0 } else { 0.3..1.7 };
            let is_even = steps.iter().all(|step| allowed.contains(step));
            assert!(is_even, "client {who} of {direction:?} on {link:?}: {steps:.1?}");
        }
    }
}

#[test]
fn an_interpolated_ball_neither_goes_back_nor_jumps_at_a_handover() {
    for (link, direction) in links().flat_map(|link| DIRECTIONS.map(|each| (link, each))) {
        for (who, steps) in roll(link, false, direction).iter().enumerate() {
            let is_even = steps.iter().all(|step| (0.0..2.3).contains(step));
            assert!(is_even, "client {who} of {direction:?} on {link:?}: {steps:.1?}");
            assert!((steps[steps.len() - 1] - 1.0).abs() < 0.3);
        }
    }
}

#[derive(Replicated, Default)]
#[rep(authority = "Take", post_receive)]
struct Chest {
    #[rep(interpolate, notify_always)]
    lid: f32,
    #[rep(cond = "OwnerOnly")]
    code: u32,
    #[rep(pre_remove, post_add, post_change)]
    coins: FastArray<u32>,
    #[rep(skip)]
    calls: Vec<&'static str>,
}

impl Chest {
    fn on_rep_lid(&mut self, _old: f32) {
        self.calls.push("lid");
    }

    fn pre_remove_coins(&mut self, _id: ItemId) {
        self.calls.push("pre_remove");
    }

    fn post_add_coins(&mut self, _id: ItemId) {
        self.calls.push("post_add");
    }

    fn post_change_coins(&mut self, _id: ItemId) {
        self.calls.push("post_change");
    }

    fn post_receive(&mut self) {
        self.calls.push("post_receive");
    }
}

#[test]
fn no_callback_runs_for_a_value_that_stayed() {
    for seed in 0..8 {
        let mut sim = simulate!(seed seed; Chest);
        let all @ [alice, bob, _] = [(); 3].map(|()| sim.connect(faulty()));
        let chest = sim.spawn(Chest { coins: (0..3).collect(), ..Chest::default() });
        for (round, next) in
            [Some(alice), Some(bob), None, Some(bob), Some(alice)].into_iter().enumerate()
        {
            let value = match sim.server().writer(chest) {
                Some(writer) => &mut sim.client_mut(writer)[chest],
                None => sim.edit(chest),
            };
            value.lid += 1.0;
            let first = value.coins.iter().next().unwrap().0;
            value.coins.remove(first);
            value.coins.push(10 + round as u32);
            sim.sync();
            sim.edit(chest).calls.clear();
            for id in all {
                sim.client_mut(id)[chest].calls.clear();
                sim.client_mut(id).drain_events().for_each(drop);
            }
            sim.server_mut().set_owner(chest, next).unwrap();
            sim.sync();
            assert_eq!(sim.server()[chest].calls, [""; 0]);
            for id in all {
                let client = sim.client_mut(id);
                // The new owner does receive the code.
                client[chest].calls.retain(|&call| call != "post_receive" || Some(id) != next);
                assert_eq!(client[chest].calls, [""; 0], "round {round} of seed {seed}");
                assert!(!client.drain_events().any(|it| matches!(it, ClientEvent::Changed { .. })));
            }
        }
    }
}

#[test]
fn samples_of_an_object_at_rest_stay_as_they_are() {
    let mut sim = simulate!(Chest);
    let all @ [alice, bob] = [(); 2].map(|()| sim.connect(faulty()));
    let chest = sim.spawn(Chest::default());
    sim.server_mut().set_owner(chest, Some(alice)).unwrap();
    sim.sync();
    (sim.client_mut(alice)[chest].lid, sim.client_mut(alice)[chest].code) = (1.0, 42);
    (0..90).for_each(|_| frame(&mut sim, &all));
    sim.client_mut(bob).request_authority(chest).unwrap();
    for _ in 0..150 {
        frame(&mut sim, &all);
        let [giver, taker] = all.map(|id| sim.client(id).sample(chest).unwrap());
        assert_eq!((giver.lid, giver.code, taker.lid), (1.0, 42, 1.0));
    }
    sim.client_mut(bob)[chest].lid = 2.0;
    frame(&mut sim, &all);
    assert_eq!(sim.client(bob).sample(chest).unwrap().lid, 2.0);
}
