//! A hero's backpack is a component that only its owner gets, with a fast array of items. The
//! owner asks to wield one by RPC. The weapon becomes a subobject, which everyone sees.

use replicate_runtime::Name;
use replicate_runtime::ServerEvent;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[derive(Replicated, Default)]
struct Hero {
    attack: u16,
}

#[derive(Replicated, Clone)]
struct Item {
    name: Name,
    attack: u16,
}

#[derive(Replicated, Default)]
struct Backpack {
    #[rep(post_add, pre_remove)]
    items: FastArray<Item>,
    #[rep(skip)]
    journal: Vec<String>,
}

impl Backpack {
    fn post_add_items(&mut self, item: ItemId) {
        self.note("found", item);
    }

    fn pre_remove_items(&mut self, item: ItemId) {
        self.note("took out", item);
    }

    fn note(&mut self, verb: &str, item: ItemId) {
        let name = self.items.get(item).unwrap().name.as_str();
        self.journal.push(format!("{verb} the {name}"));
    }
}

#[derive(Replicated, Default)]
struct Hand;

#[derive(Replicated, Default)]
struct Weapon {
    name: Name,
}

#[derive(Rpc)]
#[rpc(on = Backpack, to = "Server")]
struct Wield(ItemId);

/// Answers the players' requests. The server has dropped any that were not the owner's.
fn serve(server: &mut Server) -> Outcome {
    while let Some(event) = server.poll_event() {
        let ServerEvent::Call { call, .. } = event else { continue };
        let backpack = call.object().and_then(|object| object.handle::<Backpack>());
        let (Some(backpack), Some(&Wield(item))) = (backpack, call.get()) else { continue };
        let Some(item) = server.get_mut(backpack).and_then(|pack| pack.items.remove(item)) else {
            continue;
        };
        let hero = Handle::<Hero>::from(server.root_of(backpack).unwrap());
        let hand = server.component::<Hand>(hero).unwrap();
        if let Some(old) = server.component::<Weapon>(hand) {
            server.despawn(old)?;
        }
        server.add_subobject(hand, Weapon { name: item.name })?;
        server.get_mut(hero).unwrap().attack = item.attack;
    }
    Ok(())
}

/// A hero's weapon and attack, as a client sees them.
fn arms(client: &Client, hero: Handle<Hero>) -> (&str, u16) {
    let weapon = client.component::<Hand>(hero).and_then(|hand| client.component::<Weapon>(hand));
    let name = weapon.map_or("fist", |weapon| client.get(weapon).unwrap().name.as_str());
    (name, client.get(hero).unwrap().attack)
}

fn main() -> Outcome {
    let objects = Schema::builder().register::<Hero>().register::<Backpack>();
    let schema = objects.register::<Hand>().register::<Weapon>().register_rpc::<Wield>().build()?;
    let mut sim = Simulation::new(schema, 7);
    let link = Link::default().latency_ms(60).jitter_ms(40).loss(0.2);
    let (alice, bob) = (sim.connect(link), sim.connect(link));

    let server = sim.server_mut();
    let hero = server.spawn(Hero { attack: 1 })?;
    server.set_owner(hero, Some(alice))?;
    server.add_component(hero, Hand)?;
    let backpack = server.add_component(hero, Backpack::default())?;
    server.register_subobject(backpack, Condition::OwnerOnly)?;
    let loot = [("dagger", 4), ("axe", 9)];
    let items = loot.map(|(name, attack)| Item { name: Name::new(name), attack });
    let items = items.map(|item| server.get_mut(backpack).unwrap().items.push(item));
    sim.settle()?;

    for (item, wanted) in items.into_iter().zip(loot) {
        sim.client_mut(alice).call(backpack, Wield(item))?;
        for _ in 0..90 {
            sim.step();
            serve(sim.server_mut())?;
            // A root and its subobjects come from one tick, so the two always agree.
            for seen in [alice, bob].map(|player| arms(sim.client(player), hero)) {
                assert!(seen == ("fist", 1) || loot.contains(&seen));
            }
        }
        assert_eq!(arms(sim.client(bob), hero), wanted);
        println!("Bob sees the {}, for an attack of {}", wanted.0, wanted.1);
    }

    let journal = &sim.client(alice).get(backpack).unwrap().journal;
    println!("Alice {}", journal.join(", "));
    assert_eq!(
        journal,
        &["found the dagger", "found the axe", "took out the dagger", "took out the axe"]
    );
    assert!(sim.client(bob).component::<Backpack>(hero).is_none());
    Ok(())
}

#[test]
fn the_hero_wields_each_item() {
    main().unwrap();
}
