//! Each mistake gets an error that names its fix.

use bevy_app::App;
use bevy_ecs::error::{FallbackErrorHandler, panic};
use bevy_ecs::prelude::*;
use replicate_bevy::NetClient;
use replicate_bevy::prelude::*;

use crate::game::*;

#[derive(Component, Replicated, Clone, Default, PartialEq)]
struct Mana(u32);

#[test]
#[should_panic(expected = "app.add_plugins(ReplicatePlugin)")]
fn registering_needs_the_plugin() {
    App::new().replicate::<Mana>();
}

#[test]
#[should_panic(expected = "app.add_plugins(ReplicatePlugin)")]
fn joining_needs_the_plugin() {
    App::new().insert_resource(Join::default());
}

#[test]
#[should_panic(expected = "app.add_plugins(ReplicatePlugin)")]
fn the_marker_needs_the_plugin() {
    App::new().world_mut().spawn(Replicate);
}

#[test]
#[should_panic(expected = "before the app's first update")]
fn registering_comes_before_the_first_update() {
    Game::new(0).0.server.replicate::<Mana>();
}

#[test]
fn a_component_that_only_one_side_registers_is_named() {
    let mut server = app();
    server.replicate::<Mana>();
    let mut game = Game::of(server, [app()], 1);
    let failure = game.client(0).resource::<NetClient>().failure().unwrap();
    assert!(
        failure.contains("`Mana`") && failure.contains("the same calls of `replicate`"),
        "{failure}"
    );
}

#[test]
#[should_panic(expected = "call `app.replicate::<T>()`")]
fn an_entity_needs_a_registered_component() {
    let mut game = Game::new(0);
    game.server().insert_resource(FallbackErrorHandler(panic));
    game.spawn(Mana(1));
    game.settle();
}

#[test]
#[should_panic(expected = "insert `Priority` instead")]
fn a_key_for_a_whole_entity_is_refused() {
    #[derive(Component, Replicated, Clone, Default, PartialEq)]
    #[rep(priority = 3)]
    struct Boss;
    app().replicate::<Boss>();
}

#[test]
#[should_panic(expected = "replicate_controlled::<Ship>")]
fn a_component_with_input_needs_its_own_registration() {
    App::new().add_plugins(ReplicatePlugin).replicate::<Ship>();
}

#[test]
#[should_panic(expected = "observe `FromClient<Cast>`")]
fn an_rpc_with_a_handler_is_refused() {
    #[derive(Rpc)]
    #[rpc(on = Wand, to = "Server", handler = "cast")]
    struct Cast;
    #[derive(Component, Replicated, Clone, Default, PartialEq)]
    struct Wand;
    impl Wand {
        fn cast(&mut self, _: Cast) {}
    }
    app().replicate::<Wand>().add_rpc::<Cast>().update();
}

#[test]
#[should_panic(expected = "give it `#[entities]` too")]
fn an_entity_field_must_be_mapped() {
    #[derive(Component, Replicated, Clone, Default, PartialEq)]
    struct Friend(#[rep(with = replicate_bevy::entity)] Option<Entity>);
    let mut server = app();
    server.replicate::<Friend>();
    let mut game = Game::of(server, [], 1);
    let friend = game.spawn(Armour(0));
    game.spawn(Friend(Some(friend)));
    game.settle();
}

#[test]
#[should_panic(expected = "needs `Replicate` and a `Health`")]
fn a_call_needs_its_component() {
    let mut game = Game::new(0);
    let rock = game.spawn(Armour(0));
    game.server().commands().call_clients(rock, Boom);
    game.settle();
}
