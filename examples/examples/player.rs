use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

#[derive(Replicated, Default)]
struct Player {
    #[rep(notify)]
    health: u16,
    #[rep(precision = 0.01)]
    position: [f32; 3],
    #[rep(notify, cond = "OwnerOnly", array_size = 32)]
    inventory: Vec<u32>,
    #[rep(skip)]
    hits_taken: u32,
}

impl Player {
    fn on_rep_health(&mut self, old: u16) {
        self.hits_taken += u32::from(self.health < old);
    }
    fn on_rep_inventory(&mut self) {}
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = Schema::builder().register::<Player>().build()?;
    let mut sim = Simulation::new(schema, 7); // 7 seeds the link faults
    let alice = sim.connect(Link::default().latency_ms(50).loss(0.1));
    let bob = sim.connect(Link::default());

    let player = Player { health: 100, inventory: vec![3], ..Player::default() };
    let hero = sim.server_mut().spawn(player)?;
    sim.server_mut().set_owner(hero, Some(alice))?;
    sim.settle()?;

    sim.server_mut().get_mut(hero).unwrap().health = 75;
    sim.settle()?;

    assert_eq!(sim.client(bob).get(hero).unwrap().hits_taken, 1);
    assert_eq!(sim.client(alice).get(hero).unwrap().inventory, [3]);
    assert!(sim.client(bob).get(hero).unwrap().inventory.is_empty());
    Ok(())
}
