//! A life starts from its starting state, whatever has happened before a client first hears of it.

use DespawnReason::Irrelevant;

use crate::support::*;

/// Plays while nothing reaches the clients, and returns each one's acquired and released states.
fn heard_late(seed: u64, play: impl Fn(&mut Simulation, [ConnectionId; 2])) -> [Vec<State>; 2] {
    let (mut sim, clients) = game(seed);
    clients.iter().for_each(|&client| sim.set_link(client, dead()));
    play(&mut sim, clients);
    clients.iter().for_each(|&client| sim.set_link(client, faulty()));
    sim.sync();
    clients.map(|client| {
        let log = sim.client(client).context::<Log>().unwrap().iter();
        let ends = log.filter(|run| matches!(run.0, Hook::Acquired | Hook::Released));
        ends.map(|run| run.2.clone()).collect()
    })
}

#[test]
fn a_late_life_starts_with_the_items_of_its_fast_array() {
    for (seed, len) in (0..8).zip([3, 3000].repeat(4)) {
        let first = Vec::from_iter(0..len);
        let last: [&[u32]; 3] = [&[0, 9], &[], &first];
        let heard = heard_late(seed, |sim, _| {
            for items in last {
                let life =
                    sim.acquire(Bag { items: first.iter().copied().collect(), ..Bag::of(1) });
                sim.steps(2);
                sim.edit(life).assign(&State { items: items.to_vec(), ..State::default() });
                sim.release(life);
            }
        });
        let expected = last.map(|last| [(1, &first[..]), (0, last)]).concat();
        for states in heard {
            assert!(
                states.iter().map(|state| (state.value, &state.items[..])).eq(expected.clone())
            );
        }
    }
}

#[test]
fn a_late_life_that_has_changed_hands_starts_with_what_each_client_was_permitted_then() {
    for seed in 0..8 {
        let heard = heard_late(seed, |sim, [alice, bob]| {
            let life = sim.acquire(Unit { secret: 7, ..Unit::of(1) });
            sim.server_mut().set_owner(life, Some(alice)).unwrap();
            sim.steps(2);
            sim.server_mut().set_owner(life, Some(bob)).unwrap();
            (sim.edit(life).value, sim.edit(life).secret) = (2, 8);
            sim.steps(2);
            sim.release(life);
        });
        let seen =
            heard.map(|states| Vec::from_iter(states.iter().map(|it| (it.value, it.secret))));
        assert_eq!(seen, [[(1, 7), (2, 7)], [(1, 0), (2, 8)]]);
    }
}

#[test]
fn a_late_life_keeps_its_initial_array_and_gets_one_that_is_permitted_since() {
    #[derive(Replicated, Default)]
    #[rep(acquired)]
    struct Deck {
        #[rep(cond = "InitialOnly")]
        dealt: FastArray<u8>,
        #[rep(cond = "SkipReplay")]
        live: FastArray<u8>,
        #[rep(skip)]
        first: [usize; 2],
    }
    impl Deck {
        fn acquired(&mut self) {
            self.first = [self.dealt.len(), self.live.len()];
        }
    }
    let (mut sim, [alice, _]) = game_with(builder().register::<Deck>(), ServerConfig::default(), 1);
    sim.server_mut().set_replay(alice, true).unwrap();
    sim.set_link(alice, dead());
    let cards = || (0..2).collect();
    let life = sim.acquire(Deck { dealt: cards(), live: cards(), first: [0; 2] });
    sim.steps(2);
    sim.edit(life).dealt.push(2);
    sim.server_mut().set_replay(alice, false).unwrap();
    sim.steps(2);
    sim.set_link(alice, faulty());
    sim.sync();
    let copy = sim.copy(alice, life);
    assert_eq!((copy.first, [copy.dealt.len(), copy.live.len()]), ([2, 0], [2, 2]));
}

#[test]
fn a_life_that_stops_being_relevant_before_it_arrives_is_still_seen() {
    let (mut sim, [alice, bob]) = game(1);
    sim.set_link(alice, dead());
    let life = sim.acquire(Bag { items: (0..3).collect(), ..Bag::of(1) });
    sim.steps(2);
    sim.server_mut().set_owner(life, Some(bob)).unwrap();
    sim.look_from(alice, FAR);
    sim.edit(life).items.clear();
    sim.steps(2);
    sim.set_link(alice, faulty());
    sim.sync();
    let id = life.id();
    assert_eq!(
        sim.told(alice),
        [Told::Spawned(id), Told::Acquired(id), Told::Released(id, Irrelevant)]
    );
    assert_eq!(sim.runs(alice, Hook::Released)[0].1.items, [0, 1, 2]);
}
