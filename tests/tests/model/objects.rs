//! The replicated types, each readable and writable as a list of [`Value`]s.

use replicate_runtime::DespawnedValue;
use replicate_runtime::Name;
use replicate_runtime::Viewer;
use replicate_runtime::prelude::*;

use crate::arrays::{Store, Ware};
use crate::values::{Cell, Stance, Value};

macro_rules! objects {
    ($($(#[$keys:meta])? $kind:ident {
        $($field:ident: $variant:ident($type:ty) if $cond:ident $([$($key:tt)+])?,)+
    })+) => {
        $(
            #[derive(Replicated, Default)]
            $(#[$keys])?
            pub struct $kind {
                $(#[rep(cond = $cond $(, $($key)+)?)] $field: $type,)+
            }

            impl $kind {
                fn values(&self) -> Vec<Value> {
                    vec![$(Value::$variant(Clone::clone(&self.$field).into())),+]
                }
            }
        )+

        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Kind {
            $($kind,)+
        }

        pub fn schema() -> Schema {
            crate::calls::register(Schema::builder())$(.register::<$kind>())+.build().unwrap()
        }

        /// Gives every type one rule, or none.
        pub fn set_rule(server: &mut Server, rule: Option<fn(ObjectId, &Viewer<'_>) -> bool>) {
            $(match rule {
                Some(rule) => server.set_relevancy_rule::<$kind>(move |object, _, viewer| {
                    rule(object.id(), viewer)
                }),
                None => server.clear_relevancy_rule::<$kind>(),
            }.unwrap();)+
        }

        /// Every copy that a client holds.
        pub fn copies(client: &Client) -> Vec<(ObjectId, Kind, Vec<Value>)> {
            let mut copies = Vec::new();
            $(for (handle, copy) in client.iter::<$kind>() {
                copies.push((handle.id(), Kind::$kind, copy.values()));
            })+
            copies
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind),+];

            pub fn properties(self) -> &'static [(&'static str, Condition)] {
                match self {
                    $(Self::$kind => &[$((stringify!($field), Condition::$cond)),+],)+
                }
            }

            pub fn defaults(self) -> Vec<Value> {
                match self {
                    $(Self::$kind => $kind::default().values(),)+
                }
            }

            pub fn spawn(self, server: &mut Server) -> ObjectId {
                match self {
                    $(Self::$kind => server.spawn($kind::default()).unwrap().id(),)+
                }
            }

            pub fn despawn(self, server: &mut Server, id: ObjectId) {
                match self {
                    $(Self::$kind => _ = server.despawn::<$kind>(id.into()).unwrap(),)+
                }
            }

            pub fn write(self, server: &mut Server, id: ObjectId, property: usize, value: Value) {
                match (self, self.properties()[property].0, value) {
                    $($((Self::$kind, stringify!($field), Value::$variant(value)) => {
                        value.store(&mut server.get_mut::<$kind>(id.into()).unwrap().$field);
                    })+)+
                    other => panic!("no such property: {other:?}"),
                }
            }

            pub fn despawned_values(self, value: &DespawnedValue) -> Option<Vec<Value>> {
                match self {
                    $(Self::$kind => value.get().map($kind::values),)+
                }
            }
        }
    };
}

impl Kind {
    /// Whether its first property is its position.
    pub fn has_position(self) -> bool {
        matches!(self, Self::Walker | Self::Landmark)
    }

    pub fn is_kept(self) -> bool {
        self == Self::Landmark
    }
}

objects! {
    Walker {
        place: Place([f32; 3]) if None [position],
        score: Count(u32) if None,
        purse: Wide(i64) if OwnerOnly,
        origin: Count(u32) if InitialOnly,
    }
    #[rep(keep_when_irrelevant)]
    Landmark {
        place: Place([f32; 3]) if None [position],
        title: Name(Name) if None,
        data: Blob(Vec<u8>) if Custom [max_len = 8192],
        rent: Wide(i64) if OwnerOnly,
        origin: Count(u32) if InitialOnly,
    }
    Mover {
        place: Place([f32; 3]) if None,
        cell: Cell(Cell) if None,
        score: Count(u32) if None,
        stance: Stance(Stance) if None,
        visible: Flag(bool) if None,
    }
    Guarded {
        open: Count(u32) if None,
        initial: Count(u32) if InitialOnly,
        owner: Wide(i64) if OwnerOnly,
        skip_owner: Cell(Cell) if SkipOwner,
        simulated: Count(u32) if SimulatedOnly,
        autonomous: Name(Name) if AutonomousOnly,
        physics: Count(u32) if SimulatedOrPhysics,
        initial_or_owner: Count(u32) if InitialOrOwner,
        replay_or_owner: Stance(Stance) if ReplayOrOwner,
        replay: Count(u32) if ReplayOnly,
        skip_replay: Count(u32) if SkipReplay,
        simulated_live: Count(u32) if SimulatedOnlyNoReplay,
        physics_live: Count(u32) if SimulatedOrPhysicsNoReplay,
        custom: Count(u32) if Custom,
        dynamic: Count(u32) if Dynamic,
        never: Wide(i64) if Never,
    }
    Archive {
        clock: Wide(i64) if None,
        data: Blob(Vec<u8>) if None [max_len = 8192],
        private: Blob(Vec<u8>) if OwnerOnly [max_len = 8192],
        title: Name(Name) if None,
        origin: Text(String) if InitialOnly,
        crew: Stances(Vec<Stance>) if Custom,
        target: Target(ObjectId) if None,
    }
    Shop {
        shelf: Wares(FastArray<Ware>) if None,
        till: Count(u32) if None,
        safe: Wares(FastArray<Ware>) if OwnerOnly,
        offers: Wares(FastArray<Ware>) if Dynamic,
    }
    Secret {
        note: Text(String) if Dynamic,
        alias: Name(Name) if Custom,
        target: Target(ObjectId) if OwnerOnly,
    }
}
