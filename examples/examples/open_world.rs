//! A scout crosses a world of 10,000 trees. A node of the game's shows party members at any
//! distance, and a stealth rule hides a rogue from strangers until they are close.

use std::collections::BTreeSet;
use std::error::Error;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{Axes, Node, RelevancyReason, Route, Scene, ServerConfig, Viewer};

/// How near a stranger must be to notice a sneaking hero.
const NOTICE_DISTANCE: f64 = 10.0;

#[derive(Replicated, Default)]
struct Hero {
    #[rep(position, precision = 0.01)]
    position: [f32; 3],
    party: u8,
    sneaking: bool,
    #[rep(cond = "OwnerOnly")]
    gold: u32,
}

#[derive(Replicated, Default)]
#[rep(cull_distance = 60.0, dormancy = "DormantAll")]
struct Tree {
    #[rep(position, precision = 0.01)]
    position: [f32; 3],
}

/// The party of the hero that a viewer's camera follows.
fn party_of(viewer: &Viewer<'_>) -> Option<u8> {
    Some(viewer.scene().get::<Hero>(viewer.view_target()?.into())?.party)
}

/// Gathers the members of a viewer's party.
#[derive(Default)]
struct Parties {
    heroes: BTreeSet<ObjectId>,
}

impl Node for Parties {
    fn add(&mut self, object: ObjectId, _: Scene<'_>) {
        self.heroes.insert(object);
    }

    fn remove(&mut self, object: ObjectId) {
        self.heroes.remove(&object);
    }

    fn gather(&self, viewer: &Viewer<'_>, found: &mut Vec<ObjectId>) {
        let party = |id: ObjectId| viewer.scene().get::<Hero>(id.into()).map(|hero| hero.party);
        found.extend(self.heroes.iter().filter(|&&id| party(id) == party_of(viewer)));
    }
}

fn is_noticed(_: Handle<Hero>, hero: &Hero, viewer: &Viewer<'_>) -> bool {
    let [x, _, z] = hero.position.map(f64::from);
    let is_close = |eye: [f64; 3]| (eye[0] - x).hypot(eye[2] - z) < NOTICE_DISTANCE;
    !hero.sneaking
        || party_of(viewer) == Some(hero.party)
        || viewer.position().is_some_and(is_close)
}

struct Player {
    connection: ConnectionId,
    hero: Handle<Hero>,
}

impl Player {
    fn join(sim: &mut Simulation, party: u8, x: f32) -> Result<Self, Box<dyn Error>> {
        let connection = sim.connect(Link::default().latency_ms(50).loss(0.1));
        let (server, position) = (sim.server_mut(), [x, 0.0, 0.0]);
        let hero = server.spawn(Hero { position, party, sneaking: false, gold: 50 })?;
        server.set_owner(hero, Some(connection))?;
        server.set_view_target(connection, hero)?;
        server.set_viewer(connection, position)?;
        server.set_bandwidth(connection, 4000)?;
        Ok(Self { connection, hero })
    }

    fn walk_to(&self, sim: &mut Simulation, goal: f32) -> Result<(), Box<dyn Error>> {
        loop {
            let hero = sim.server_mut().get_mut(self.hero).ok_or("the hero is gone")?;
            if hero.position[0] == goal {
                return Ok(());
            }
            hero.position[0] += (goal - hero.position[0]).clamp(-1.0, 1.0);
            let position = hero.position;
            sim.server_mut().set_viewer(self.connection, position)?;
            sim.step();
        }
    }

    /// Prints why this player has or lacks another's hero, and checks that its client agrees.
    fn ask(
        &self,
        sim: &mut Simulation,
        question: &str,
        about: &Self,
    ) -> Result<RelevancyReason, Box<dyn Error>> {
        sim.settle()?;
        let answer = sim.server().explain(self.connection, about.hero)?;
        println!("{question}\n  {answer}");
        assert_eq!(sim.client(self.connection).contains(about.hero), answer.relevant);
        Ok(answer.reason)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let schema = Schema::builder().register::<Hero>().register::<Tree>().build()?;
    let mut server = Server::with_config(schema, ServerConfig::default().axes(Axes::Xz))?;
    let parties = server.add_node(Parties::default())?;
    server.set_router::<Hero>(Route::default().and(parties))?;
    server.set_relevancy_rule(is_noticed)?;
    let rows = || (-50..50).map(|row| row as f32 * 20.0);
    for position in rows().flat_map(|x| rows().map(move |z| [x, 0.0, z])) {
        server.spawn(Tree { position })?;
    }

    let sim = &mut Simulation::with_server(server, 7);
    let scout = Player::join(sim, 1, 0.0)?;
    let rogue = Player::join(sim, 2, 400.0)?;
    let healer = Player::join(sim, 2, -800.0)?;

    let reason = scout.ask(sim, "Does the scout get the rogue from afar?", &rogue)?;
    assert!(matches!(reason, RelevancyReason::Far { .. }));
    scout.walk_to(sim, 300.0)?;
    let reason = scout.ask(sim, "After walking closer?", &rogue)?;
    assert!(matches!(reason, RelevancyReason::Near { .. }));

    sim.server_mut().get_mut(rogue.hero).ok_or("the hero is gone")?.sneaking = true;
    assert_eq!(scout.ask(sim, "While the rogue sneaks?", &rogue)?, RelevancyReason::RefusedByRule);
    let reason = healer.ask(sim, "Does the rogue's distant party member?", &rogue)?;
    assert_eq!(reason, RelevancyReason::Gathered(parties));
    scout.walk_to(sim, 395.0)?;
    let reason = scout.ask(sim, "Does the scout, five steps away?", &rogue)?;
    assert!(matches!(reason, RelevancyReason::Near { .. }));

    let gold = sim.server().explain_property(scout.connection, rogue.hero, "gold")?;
    println!("And the rogue's gold?\n  {gold}");
    assert_eq!(sim.client(scout.connection).get(rogue.hero).map(|copy| copy.gold), Some(0));

    // The trees that the scout has passed are asleep, so their copies stay.
    let trees = |player: &Player| sim.client(player.connection).iter::<Tree>().count();
    let (passed, bytes) = (trees(&scout), sim.bytes_to(scout.connection));
    println!("The scout holds {passed} of 10000 trees, and was sent {bytes} bytes in all.");
    assert!(passed > 4 * trees(&healer) && passed < 200);
    Ok(())
}

#[test]
fn the_example_passes_its_own_checks() {
    main().unwrap();
}
