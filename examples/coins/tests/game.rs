use coins::*;
use replicate_runtime::sim::{Link, Simulation};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn bad_link() -> Link {
    Link::default().latency_ms(80).jitter_ms(40).loss(0.2)
}

#[test]
fn only_its_owner_sees_a_purse() -> Outcome {
    let mut sim = Simulation::new(schema(), 1);
    let (alice, bob) = (sim.connect(bad_link()), sim.connect(bad_link()));
    let player = sim.server_mut().spawn(Player::default())?;
    sim.server_mut().set_owner(player, Some(alice))?;
    sim.settle()?;

    let live = sim.server_mut().get_mut(player).unwrap();
    (live.at, live.purse) = ([2, 1], 5);
    sim.settle()?;

    let seen_by = |client| sim.client(client).get(player).map(|copy| (copy.at, copy.purse));
    assert_eq!(seen_by(alice), Some(([2, 1], 5)));
    assert_eq!(seen_by(bob), Some(([2, 1], 0)));
    Ok(())
}

#[test]
fn a_player_sees_the_near_coin_and_takes_it() -> Outcome {
    let mut sim = Simulation::new(schema(), 1);
    let alice = sim.connect(bad_link());
    scatter_coins(sim.server_mut())?;
    let player = add_player(sim.server_mut(), alice, 'A')?;
    sim.settle()?;
    assert_eq!(sim.client(alice).iter::<Coin>().count(), 1);

    for _ in 0..3 {
        sim.client_mut(alice).call(player, Walk([1, 0]))?;
    }
    sim.settle()?;
    update(sim.server_mut())?;
    sim.settle()?;

    assert_eq!(sim.client(alice)[player].purse, 1);
    assert_eq!(sim.client(alice).iter::<Coin>().count(), 0);
    Ok(())
}
