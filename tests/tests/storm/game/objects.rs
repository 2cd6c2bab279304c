//! The game's types.

use std::collections::{BTreeMap, HashMap, VecDeque};

use replicate_runtime::prelude::*;
use replicate_runtime::{Context, Name, PropertyDescriptor};

use crate::game::stepping::Pad;
use crate::game::values::{
    Field, Gauge, Item, Marker, Odometer, Place, Stance, digest_of, digest_of_id,
};

/// The digest of each property. A type's place, if it has one, is its first.
pub type State = [u64; 19];

/// A pooled copy as one of its hooks found it.
pub struct HookRun {
    pub id: ObjectId,
    pub tick: u64,
    pub state: State,
    /// The life that was last in this copy.
    pub last_life: ObjectId,
}

/// A life can begin and end within a step, so its hooks keep a record.
#[derive(Default)]
pub struct Hooks(pub VecDeque<HookRun>);

#[derive(Clone, Default)]
pub struct Local {
    last_life: ObjectId,
    /// What the handlers and callbacks have been told.
    told: u64,
}

pub trait GameObject: Replicated + Default {
    fn state(&self) -> State;
    fn field(&mut self, property: usize) -> &mut dyn Field;
    /// Whether its handlers and callbacks have been told of its present values.
    fn is_told(&self) -> bool;
}

macro_rules! game_objects {
    ($(
        $(#[$key:meta])*
        $name:ident $(, told: $told:expr,)? { $($(#[$field_key:meta])* $field:ident: $type:ty,)+ }
    )+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kind { $($name),+ }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$name),+];
        }

        pub fn schema() -> Schema {
            crate::game::calls::register(Schema::builder()$(.register::<$name>())+).tick_rate(30).build().unwrap()
        }

        $(
            #[derive(Replicated, Clone, Default)]
            #[rep(context = Hooks, acquired, released)]
            $(#[$key])*
            pub struct $name {
                $($(#[$field_key])* pub $field: $type,)+
                #[rep(skip)]
                local: Local,
            }

            impl $name {
                fn acquired(&mut self, context: &mut Context<Hooks>) {
                    let (id, tick, state) = (context.object(), context.tick(), self.state());
                    let last_life = std::mem::replace(&mut self.local.last_life, id);
                    context.game_mut().0.push_back(HookRun { id, tick, state, last_life });
                }

                fn released(&mut self, context: &mut Context<Hooks>) {
                    self.acquired(context);
                    self.local.told = 0;
                }
            }

            impl GameObject for $name {
                fn state(&self) -> State {
                    let (digests, mut state) = ([$(self.$field.digest()),+], State::default());
                    state[..digests.len()].copy_from_slice(&digests);
                    state
                }

                fn field(&mut self, property: usize) -> &mut dyn Field {
                    [$(&mut self.$field as &mut dyn Field),+].into_iter().nth(property).unwrap()
                }

                fn is_told(&self) -> bool {
                    true $(&& self.local.told == $told(self))?
                }
            }
        )+
    };
}

game_objects! {
    /// Numbers alone, which take the fastest paths.
    #[rep(cull_distance = 70)]
    Particle {
        #[rep(position, precision = 0.25)]
        place: Place,
        count: u32,
        charge: u32,
    }

    /// Numbers alone, under every condition. A subobject, or a root without a place.
    #[rep(predict)]
    Sensor {
        clock: i64,
        wave: [f32; 2],
        lit: bool,
        #[rep(cond = "InitialOnly")] initial_only: u32,
        #[rep(cond = "OwnerOnly")] owner_only: i64,
        #[rep(cond = "SkipOwner")] skip_owner: u32,
        #[rep(cond = "SimulatedOnly")] simulated_only: u32,
        #[rep(cond = "AutonomousOnly")] autonomous_only: u32,
        #[rep(cond = "SimulatedOrPhysics")] simulated_or_physics: u32,
        #[rep(cond = "InitialOrOwner")] initial_or_owner: u32,
        #[rep(cond = "ReplayOrOwner")] replay_or_owner: u32,
        #[rep(cond = "ReplayOnly")] replay_only: u32,
        #[rep(cond = "SkipReplay")] skip_replay: u32,
        #[rep(cond = "SimulatedOnlyNoReplay")] simulated_only_no_replay: u32,
        #[rep(cond = "SimulatedOrPhysicsNoReplay")] simulated_or_physics_no_replay: u32,
        #[rep(cond = "Custom")] custom: u32,
        #[rep(cond = "Dynamic")] dynamic: u32,
        #[rep(cond = "Never")] never: u32,
        #[rep(cond = "TeamOnly")] team_only: u32,
    }

    /// Smoothed, with a handler and a reference.
    #[rep(cull_distance = 70)]
    Pawn, told: |pawn: &Pawn| pawn.health.digest(), {
        #[rep(position, precision = 0.25, interpolate)]
        place: Place,
        friend: ObjectId,
        #[rep(notify)]
        health: u32,
        name: Name,
        motto: String,
        #[rep(cond = "OwnerOnly")]
        secret: Marker,
        #[rep(cond = "SkipOwner")]
        rumour: u32,
        #[rep(cond = "InitialOnly")]
        origin: Marker,
        #[rep(cond = "Custom")]
        custom: u32,
        #[rep(cond = "Dynamic")]
        dynamic: Marker,
        #[rep(cond = "AutonomousOnly")]
        input: u32,
        #[rep(cond = "SimulatedOrPhysicsNoReplay")]
        pose: u32,
        #[rep(cond = "ReplayOrOwner")]
        title: Name,
        #[rep(cond = "Never")]
        plan: Marker,
        stance: Stance,
        #[rep(cond = "OwnerOnly")]
        target: ObjectId,
        #[rep(cond = "TeamOnly")]
        orders: Marker,
    }

    /// Collections. Its copies freeze when it is not relevant.
    #[rep(cull_distance = 70, keep_when_irrelevant, predict = "Everyone")]
    Chest, told: Chest::digest_of_keys, {
        #[rep(position, precision = 0.25)]
        place: Place,
        #[rep(post_add = "toggle", pre_remove = "toggle")]
        items: FastArray<Item>,
        #[rep(cond = "Dynamic")]
        dynamic: FastArray<Item>,
        slots: Vec<u32>,
        cargo: Marker,
        labels: Vec<Name>,
        #[rep(cond = "OwnerOnly")]
        safe: FastArray<u32>,
        #[rep(cond = "Custom")]
        custom: Vec<Stance>,
        #[rep(post_add = "toggle_key", pre_remove = "toggle_key")]
        shelves: HashMap<Name, Item>,
        #[rep(cond = "SkipOwner", post_add = "toggle_key", pre_remove = "toggle_key")]
        drawers: FastMap<String, Item>,
        #[rep(cond = "OwnerOnly")]
        receipts: VecDeque<u32>,
        #[rep(cond = "TeamOnly")]
        supplies: FastArray<Item>,
    }

    /// Mostly pooled, and extrapolated.
    #[rep(cull_distance = 70)]
    Bolt {
        #[rep(position, precision = 0.25, body = "position")]
        place: Place,
        damage: u32,
        label: Name,
        #[rep(cond = "InitialOrOwner")]
        origin: Marker,
        #[rep(cond = "OwnerOnly")]
        secret: u32,
        #[rep(cond = "TeamOnly")]
        aim: Marker,
    }

    /// Written by clients.
    #[rep(cull_distance = 70, authority = "Take")]
    Cart {
        #[rep(position, precision = 0.25, interpolate)]
        place: Place,
        odometer: Odometer,
        speed: u32,
        load: FastArray<u32>,
        #[rep(cond = "OwnerOnly")]
        route: u32,
        #[rep(server)]
        price: Marker,
        heading: f32,
        tolls: BTreeMap<String, VecDeque<u32>>,
        stops: FastMap<String, u32>,
        #[rep(cond = "TeamOnly", server)]
        manifest: Marker,
    }

    /// A subobject, or a root without a place.
    #[rep(predict)]
    Gear {
        wear: u32,
        label: Name,
        cargo: Marker,
        #[rep(cond = "OwnerOnly")]
        secret: Marker,
        #[rep(cond = "Dynamic")]
        dynamic: u32,
        heat: Gauge,
    }

    /// Steered, predicted and rewound.
    #[rep(cull_distance = 70, input = Pad, predict, rewind)]
    Racer {
        #[rep(position, precision = 0.25, interpolate)]
        place: Place,
        presses: u32,
        #[rep(cond = "OwnerOnly")]
        secret: Marker,
        #[rep(cond = "SkipOwner")]
        rumour: Marker,
        #[rep(cond = "Dynamic")]
        dynamic: Marker,
        stance: Stance,
    }

    /// A subobject that its root's writer writes.
    #[rep(authority = "Take")]
    Wheel {
        spin: u32,
        #[rep(server)]
        brand: u32,
    }
}

/// The indices of the properties that the checks know by name.
pub const FRIEND: usize = 1;
pub const ODOMETER: usize = 1;
pub const LOAD: usize = 3;

impl Pawn {
    fn on_rep_health(&mut self) {
        self.local.told = self.health.digest();
    }
}

impl Cart {
    pub fn heading(heading: f32) -> Self {
        Self { heading, ..Self::default() }
    }
}

impl Chest {
    fn toggle(&mut self, item: ItemId) {
        self.local.told ^= digest_of_id(item);
    }

    fn toggle_key(&mut self, key: &str) {
        self.local.told ^= digest_of(key);
    }

    fn digest_of_keys(&self) -> u64 {
        let keys =
            self.shelves.keys().map(Name::as_str).chain(self.drawers.keys().map(String::as_str));
        let ids = self.items.iter().map(|(id, _)| digest_of_id(id));
        keys.map(digest_of).chain(ids).fold(0, |all, digest| all ^ digest)
    }
}

/// Evaluates an expression in which `$T` is the type of a kind.
macro_rules! with_type {
    ($kind:expr, $T:ident => $body:expr) => {
        with_type!($kind, $T => $body; Particle Sensor Pawn Chest Bolt Cart Gear Racer Wheel)
    };
    ($kind:expr, $T:ident => $body:expr; $($name:ident)+) => {
        match $kind {
            $(crate::game::objects::Kind::$name => {
                type $T = crate::game::objects::$name;
                $body
            })+
        }
    };
}

impl Kind {
    pub fn properties(self) -> &'static [PropertyDescriptor] {
        with_type!(self, T => T::descriptor().properties())
    }

    pub fn defaults(self) -> State {
        with_type!(self, T => T::default().state())
    }

    pub fn has_place(self) -> bool {
        !matches!(self, Self::Sensor | Self::Gear | Self::Wheel)
    }

    pub fn is_predicted(self) -> bool {
        matches!(self, Self::Sensor | Self::Chest | Self::Gear | Self::Racer)
    }

    pub fn has_property(self, name: &str) -> bool {
        self.properties().iter().any(|property| property.name() == name)
    }

    /// Whether the relevancy rule applies to it, and clients can call it.
    pub fn has_rule(self) -> bool {
        matches!(self, Self::Pawn | Self::Chest | Self::Gear)
    }

    pub fn on_server(self, server: &Server, id: ObjectId) -> Option<State> {
        let heading = server.get::<Cart>(id.into()).map_or(0.0, |cart| cart.heading);
        assert!(heading.is_finite(), "finite values: a client has given {id} a {heading}");
        with_type!(self, T => server.get::<T>(id.into()).map(T::state))
    }

    pub fn on_client(self, client: &Client, id: ObjectId) -> State {
        with_type!(self, T => {
            let copy = client.get::<T>(id.into()).expect("the copy is of its object's type");
            assert!(copy.is_told(), "handlers: {id} has values that no handler was told of");
            copy.state()
        })
    }
}
