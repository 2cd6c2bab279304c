//! What a descriptor says, and how it prints.

use crate::support::*;

#[test]
fn a_descriptor_is_a_constant() {
    const PLAYER: &TypeDescriptor = Player::DESCRIPTOR;
    const INVENTORY: &PropertyDescriptor = &PLAYER.properties()[2];
    const SEEN: (&str, usize, Option<usize>) =
        (PLAYER.name(), PLAYER.properties().len(), INVENTORY.array_size());
    assert_eq!(SEEN, ("Player", 6, Some(SLOTS)));
}

#[test]
fn accessors_report_each_key() {
    let health = property::<Player>("health");
    assert_eq!((health.index(), health.type_name()), (0, "u16"));
    assert!(health.notifies() && !health.notifies_always());
    assert_eq!(health.range(), Some(0.0..=100.0));

    let position = property::<Player>("position");
    assert_eq!((position.index(), position.precision()), (1, Some(0.01)));

    let inventory = property::<Player>("inventory");
    assert_eq!(inventory.condition(), Condition::OwnerOnly);
    assert!(inventory.notifies() && inventory.notifies_always());

    assert_eq!(property::<Player>("facing").quat_bits(), Some(12));

    let quests = property::<Player>("quests");
    assert_eq!((quests.is_opaque(), quests.max_len()), (true, Some(200)));

    assert!(Player::descriptor().property("hits_taken").is_none());
    assert!(Player::descriptor().variants().is_empty());
    assert_eq!(Player::descriptor().copy_mode(), CopyMode::Auto);
}

#[test]
fn a_field_without_keys_has_none() {
    let stance = property::<Player>("stance");
    assert_eq!(stance.condition(), Condition::None);
    assert!(!stance.notifies() && !stance.is_opaque());
    assert_eq!((stance.array_size(), stance.max_len()), (None, None));
    assert_eq!((stance.precision(), stance.range()), (None, None));
    assert_eq!(stance.quat_bits(), None);
}

#[test]
fn a_struct_prints_as_a_table() {
    let table = "\
Player
  #  name       type                 condition  notify     bounds
  0  health     u16                  None       on change  range = 0..=100
  1  position   [f32; 3]             None       -          precision = 0.01, range = -512.5..=512.5
  2  inventory  Vec<u32>             OwnerOnly  always     array_size = 8
  3  facing     glam::Quat           None       -          quat_bits = 12
  4  quests     Vec<(String, bool)>  None       -          opaque, max_len = 200
  5  stance     Stance               None       -          -";
    assert_eq!(Player::descriptor().to_string(), table);
}

#[test]
fn an_enum_is_one_property_and_prints_by_variant() {
    let table = "\
Stance
  #  name        type                    condition  notify  bounds
  0  value       Stance                  None       -       -
       Idle
       Running
         0       f32                                        precision = 0.1
       Aiming
         target  Option<Handle<Player>>                     -";
    assert_eq!(Stance::descriptor().to_string(), table);
    let aiming = Stance::descriptor().variants()[2];
    assert_eq!((aiming.name(), aiming.fields()[0].index()), ("Aiming", 0));
}

#[test]
fn type_keys_reach_the_descriptor() {
    #[derive(Replicated)]
    #[rep(name = "game.Marker", copy = "Manual")]
    struct Marker;

    #[derive(Replicated)]
    #[rep(copy = Manual, name = "Switch")]
    enum Lever {
        Only,
    }

    let table = "game.Marker (copy = Manual)\n  no properties";
    assert_eq!(Marker::descriptor().to_string(), table);
    assert_eq!(Lever::descriptor().copy_mode(), CopyMode::Manual);
    assert_eq!(type_names::<Lever>(), ["Switch"]);
}

#[test]
fn type_names_are_tidy() {
    #[derive(Replicated)]
    #[rustfmt::skip]
    struct Spellings(
        ::std::vec::Vec < Option < u8 , > >,
        [ [u8;2] ; SLOTS*2 ],
        ( u8 , ),
        ( u8 , ( ) , ),
        <Vec<u8> as IntoIterator>::Item,
    );

    let expected = [
        "::std::vec::Vec<Option<u8>>",
        "[[u8; 2]; SLOTS * 2]",
        "(u8,)",
        "(u8, ())",
        "<Vec<u8> as IntoIterator>::Item",
    ];
    assert_eq!(type_names::<Spellings>(), expected);
}

#[test]
fn the_table_shows_who_writes() {
    #[derive(Replicated)]
    #[rep(authority = "Take")]
    struct Ball {
        spin: u8,
        #[rep(server)]
        goals: u8,
    }

    let table = "\
Ball (authority = Take)
  #  name   type  condition  notify  bounds
  0  spin   u8    None       -       -
  1  goals  u8    None       -       server";
    assert_eq!(Ball::descriptor().to_string(), table);
}
