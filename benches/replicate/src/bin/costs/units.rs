//! The types of object in the game. Each is [`Plain`] with one feature added, and [`Full`] has many.

use std::collections::{HashMap, VecDeque};

use replicate_runtime::SchemaBuilder;
use replicate_runtime::prelude::*;

/// What every type has.
pub trait Body: Replicated + Default {
    fn position(&self) -> [f32; 3];

    fn set_position(&mut self, position: [f32; 3]);
}

/// What a type adds.
pub trait Unit: Body {
    /// Whether its multicasts leave out the owner.
    const SKIPS_OWNER: bool = false;

    /// Sets the added fields. The game calls it at the spawn, and in one move of thirty.
    fn change(&mut self, _value: u32) {}

    /// Whether this copy's added fields are right. A spectator counts as an owner, and so does a
    /// teammate in a game that has teams.
    fn agrees_with(&self, _truth: &Self, _is_owner: bool) -> bool {
        true
    }

    fn register_calls(schema: SchemaBuilder) -> SchemaBuilder {
        schema
    }

    fn multicast(_server: &mut Server, _unit: Handle<Self>, _reliable: bool) {
        panic!("this type has no calls")
    }

    fn calls_handled(&self) -> usize {
        0
    }

    fn request(_client: &mut Client, _unit: Handle<Self>) {
        panic!("this type has no requests")
    }

    /// Sets the input of an object that the client owns, if the type takes one.
    fn steer(_client: &mut Client, _unit: Handle<Self>, _tick: usize) {}
}

/// Declares a type, with further keys for its position and further fields.
macro_rules! unit {
    ($(#[$key:meta])* $name:ident($($position_key:ident),*) { $($field:tt)* }) => {
        #[derive(Replicated, Default)]
        $(#[$key])*
        pub struct $name {
            #[rep(precision = 0.01 $(, $position_key)*)]
            pos: [f32; 3],
            health: u16,
            $($field)*
        }

        impl Body for $name {
            fn position(&self) -> [f32; 3] {
                self.pos
            }

            fn set_position(&mut self, position: [f32; 3]) {
                self.pos = position;
            }
        }
    };
}

/// A component.
#[derive(Replicated, Default, PartialEq)]
pub struct Part(pub u16);

unit! { Plain() {} }

#[derive(Rpc)]
#[rpc(on = Plain, to = "Multicast")]
struct Bang(u8);

#[derive(Rpc)]
#[rpc(on = Plain, to = "Multicast", unreliable)]
struct Puff(u8);

impl Unit for Plain {
    fn register_calls(schema: SchemaBuilder) -> SchemaBuilder {
        schema.register_rpc::<Bang>().register_rpc::<Puff>()
    }

    fn multicast(server: &mut Server, unit: Handle<Self>, reliable: bool) {
        match reliable {
            true => server.call(unit, Bang(7)).unwrap(),
            false => server.call(unit, Puff(7)).unwrap(),
        }
    }
}

unit! { Armed() { #[rep(skip)] shots: usize } }

#[derive(Rpc)]
#[rpc(on = Armed, to = "Multicast", skip_owner, run_on_server, handler = "shoot")]
struct Shoot(u8);

#[derive(Rpc)]
#[rpc(on = Armed, to = "Server", response = u32, handler = "count_allies")]
struct CountAllies;

impl Armed {
    fn shoot(&mut self, _call: Shoot) {
        self.shots += 1;
    }

    fn count_allies(&mut self, _call: CountAllies, context: &CallContext) -> u32 {
        context.owned_by_caller::<Self>().count() as u32
    }
}

impl Unit for Armed {
    const SKIPS_OWNER: bool = true;

    fn register_calls(schema: SchemaBuilder) -> SchemaBuilder {
        schema.register_rpc::<Shoot>().register_rpc::<CountAllies>()
    }

    fn multicast(server: &mut Server, unit: Handle<Self>, _reliable: bool) {
        server.call(unit, Shoot(7)).unwrap();
    }

    fn calls_handled(&self) -> usize {
        self.shots
    }

    fn request(client: &mut Client, unit: Handle<Self>) {
        client.request(unit, CountAllies).unwrap();
    }
}

unit! { Interpolated(interpolate) {} }
impl Unit for Interpolated {}

unit! { #[rep(update_hz = 10)] Slow() {} }
impl Unit for Slow {}

unit! { #[rep(cull_distance = 5000)] SeenFromAfar(position) {} }
impl Unit for SeenFromAfar {}

unit! { #[rep(cull_distance = 150)] Culled(position) {} }
impl Unit for Culled {}

unit! { #[rep(authority = "Request")] Written() {} }
impl Unit for Written {}

#[derive(Input, Default)]
pub struct Pad {
    #[rep(precision = 0.02, range = -1.0..=1.0)]
    stick: [f32; 2],
    #[rep(pulse)]
    fire: bool,
}

unit! { #[derive(Clone)] #[rep(input = Pad, predict, rewind)] Predicted(interpolate) {} }

impl Unit for Predicted {
    fn steer(client: &mut Client, unit: Handle<Self>, tick: usize) {
        let (sin, cos) = (tick as f32 / 10.0).sin_cos();
        let pad = Pad {
            stick: [cos, sin],
            fire: tick.is_multiple_of(10),
        };
        // It is refused until the copy has come.
        _ = client.set_input(unit, pad);
    }
}

unit! { WithHandler(notify) { #[rep(skip)] handled: u32 } }

impl WithHandler {
    fn on_rep_pos(&mut self) {
        self.handled += 1;
    }
}

impl Unit for WithHandler {
    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        handled_alike(self.handled, truth.handled)
    }
}

/// A handler runs once at the spawn, and again only if the object moves. A copy can skip moves.
fn handled_alike(on_client: u32, on_server: u32) -> bool {
    on_client.min(2) == on_server.min(2)
}

unit! { WithOption() { target: Option<u32> } }

impl Unit for WithOption {
    fn change(&mut self, value: u32) {
        self.target = value.is_multiple_of(2).then_some(value);
    }

    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        self.target == truth.target
    }
}

unit! { WithString() { name: String } }

impl Unit for WithString {
    fn change(&mut self, value: u32) {
        self.name = format!("unit {value}");
    }

    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        self.name == truth.name
    }
}

unit! { WithIdleString() { name: String } }

impl Unit for WithIdleString {
    fn change(&mut self, value: u32) {
        name_once(&mut self.name, value);
    }

    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        self.name == truth.name
    }
}

fn name_once(name: &mut String, value: u32) {
    if name.is_empty() {
        *name = format!("unit {value}");
    }
}

unit! { WithVec() { items: Vec<u32> } }

impl Unit for WithVec {
    fn change(&mut self, value: u32) {
        set_one_of_eight(&mut self.items, value);
    }

    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        self.items == truth.items
    }
}

fn set_one_of_eight(items: &mut Vec<u32>, value: u32) {
    items.resize(8, 1);
    items[value as usize % 8] = value;
}

macro_rules! with_map {
    ($($name:ident { $($field:tt)* })*) => {$(
        unit! { $name() { $($field)* } }

        impl Unit for $name {
            fn change(&mut self, value: u32) {
                if self.items.is_empty() {
                    self.items.extend((0..8).map(|key| (key, 1)));
                }
                self.items.insert(value % 8, value);
            }

            fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
                self.items == truth.items
            }
        }
    )*};
}

with_map! {
    WithMap { items: HashMap<u32, u32> }
    WithWatchedMap { #[rep(post_change)] items: HashMap<u32, u32> }
    WithFastMap { items: FastMap<u32, u32> }
}

impl WithWatchedMap {
    fn post_change_items(&mut self, key: u32) {
        assert!(self.items.contains_key(&key));
    }
}

unit! { WithQueue() { items: VecDeque<u32> } }

impl Unit for WithQueue {
    fn change(&mut self, value: u32) {
        self.items.resize(8, 1);
        self.items.pop_front();
        self.items.push_back(value);
    }

    fn agrees_with(&self, truth: &Self, _is_owner: bool) -> bool {
        self.items == truth.items
    }
}

#[derive(Replicated, Default)]
struct Transform<T> {
    #[rep(interpolate)]
    at: [T; 3],
}

#[derive(Replicated, Default)]
pub struct Nested {
    #[rep(precision = 0.01)]
    transform: Transform<f32>,
    health: u16,
}

impl Body for Nested {
    fn position(&self) -> [f32; 3] {
        self.transform.at
    }

    fn set_position(&mut self, position: [f32; 3]) {
        self.transform.at = position;
    }
}

impl Unit for Nested {}

mod vector {
    #[derive(Default)]
    pub struct Vector(pub [f32; 3]);

    pub const INTERIOR_MUTABILITY: bool = false;

    pub fn to_wire(vector: &Vector) -> [f32; 3] {
        vector.0
    }

    pub fn from_wire(parts: [f32; 3]) -> Vector {
        Vector(parts)
    }
}

#[derive(Replicated, Default)]
pub struct Foreign {
    #[rep(with = vector, precision = 0.01)]
    pos: vector::Vector,
    health: u16,
}

impl Body for Foreign {
    fn position(&self) -> [f32; 3] {
        self.pos.0
    }

    fn set_position(&mut self, position: [f32; 3]) {
        self.pos.0 = position;
    }
}

impl Unit for Foreign {}

unit! { WithSecret() { #[rep(cond = "OwnerOnly")] ammo: u16 } }

impl Unit for WithSecret {
    fn change(&mut self, value: u32) {
        self.ammo = value as u16;
    }

    fn agrees_with(&self, truth: &Self, is_owner: bool) -> bool {
        self.ammo == if is_owner { truth.ammo } else { 0 }
    }
}

unit! { WithTeamSecret() { #[rep(cond = "TeamOnly")] ammo: u16 } }

impl Unit for WithTeamSecret {
    fn change(&mut self, value: u32) {
        self.ammo = value as u16;
    }

    fn agrees_with(&self, truth: &Self, is_teammate: bool) -> bool {
        self.ammo == if is_teammate { truth.ammo } else { 0 }
    }
}

unit! { #[rep(team_only)] TeamMarker() {} }
impl Unit for TeamMarker {}

unit! {
    #[rep(cull_distance = 5000)]
    Full(position, interpolate, notify) {
        target: Option<u32>,
        name: String,
        items: Vec<u32>,
        #[rep(cond = "OwnerOnly")]
        ammo: u16,
        #[rep(skip)]
        handled: u32,
    }
}

#[derive(Rpc)]
#[rpc(on = Full, to = "Multicast", unreliable)]
struct Spark(u8);

impl Full {
    fn on_rep_pos(&mut self) {
        self.handled += 1;
    }
}

impl Unit for Full {
    fn change(&mut self, value: u32) {
        self.target = value.is_multiple_of(2).then_some(value);
        name_once(&mut self.name, value);
        set_one_of_eight(&mut self.items, value);
        self.ammo = value as u16;
    }

    fn agrees_with(&self, truth: &Self, is_owner: bool) -> bool {
        (self.target, &self.name, &self.items) == (truth.target, &truth.name, &truth.items)
            && self.ammo == if is_owner { truth.ammo } else { 0 }
            && handled_alike(self.handled, truth.handled)
    }

    fn register_calls(schema: SchemaBuilder) -> SchemaBuilder {
        schema.register_rpc::<Spark>()
    }

    fn multicast(server: &mut Server, unit: Handle<Self>, reliable: bool) {
        assert!(!reliable, "this type has no reliable call");
        server.call(unit, Spark(7)).unwrap();
    }
}
