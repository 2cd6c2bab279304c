//! The object model as replicated types: three bare structs, and the same three as a game's objects.

use replicate_runtime::prelude::*;
use workload::{Appearance, Extras, Item, Object, Seen};

pub fn schema(game: bool) -> Schema {
    let schema = match game {
        true => Schema::builder()
            .register::<GameActor>()
            .register::<GameContainer>()
            .register::<GameLocated>()
            .register::<Looks>(),
        false => Schema::builder()
            .register::<Actor>()
            .register::<Container>()
            .register::<Located>(),
    };
    schema.build().unwrap()
}

/// The type of all objects in one run.
pub trait Unit: Replicated + Default {
    fn spawn(server: &mut Server, object: &Object, target: Option<Handle<Self>>) -> Handle<Self>;

    /// Its position, yaw and health.
    fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16);

    fn items(&mut self) -> &mut FastArray<Slot> {
        panic!("this type has no items")
    }

    fn view(client: &Client, handle: Handle<Self>) -> Seen;
}

#[derive(Replicated, Clone, Copy)]
pub struct Slot(u32, u16, u8);

impl From<Item> for Slot {
    fn from(item: Item) -> Self {
        Self(item.id, item.count, item.durability)
    }
}

fn slots(items: &[Item]) -> FastArray<Slot> {
    items.iter().map(|&item| item.into()).collect()
}

fn items(slots: &FastArray<Slot>) -> Vec<Item> {
    let item = |&Slot(id, count, durability)| Item {
        id,
        count,
        durability,
    };
    slots.values().map(item).collect()
}

/// Declares a bare struct, with a key for its position.
macro_rules! bare_struct {
    ($name:ident $(, $position_key:ident)?) => {
        #[derive(Replicated, Default)]
        pub struct $name {
            $(#[rep($position_key)])?
            pos: [f32; 3],
            yaw: f32,
            health: u16,
            shield: u16,
            team: u8,
            flags: u8,
            name: String,
        }

        impl $name {
            fn new(object: &Object) -> Self {
                let Object { pos, yaw, health, shield, team, flags, .. } = *object;
                Self { pos, yaw, health, shield, team, flags, name: object.name.clone() }
            }

            fn to_object(&self) -> Object {
                let Self { pos, yaw, health, shield, team, flags, .. } = *self;
                let (name, items) = (self.name.clone(), Vec::new());
                Object { pos, yaw, health, shield, team, flags, name, items, extras: None }
            }
        }

        impl Unit for $name {
            fn spawn(server: &mut Server, object: &Object, _: Option<Handle<Self>>) -> Handle<Self> {
                server.spawn(Self::new(object)).unwrap()
            }

            fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16) {
                (&mut self.pos, &mut self.yaw, &mut self.health)
            }

            fn view(client: &Client, handle: Handle<Self>) -> Seen {
                client[handle].to_object().into()
            }
        }
    };
}

bare_struct!(Actor);
bare_struct!(Located, position);

#[derive(Replicated, Default)]
pub struct Container {
    actor: Actor,
    items: FastArray<Slot>,
}

impl Unit for Container {
    fn spawn(server: &mut Server, object: &Object, _: Option<Handle<Self>>) -> Handle<Self> {
        let (actor, items) = (Actor::new(object), slots(&object.items));
        server.spawn(Self { actor, items }).unwrap()
    }

    fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16) {
        self.actor.fields()
    }

    fn items(&mut self) -> &mut FastArray<Slot> {
        &mut self.items
    }

    fn view(client: &Client, handle: Handle<Self>) -> Seen {
        let copy = &client[handle];
        let mut object = copy.actor.to_object();
        object.items = items(&copy.items);
        object.into()
    }
}

#[derive(Replicated, Default, Clone, Copy)]
enum Stance {
    #[default]
    Standing,
    Crouching,
    Prone,
}

impl Stance {
    /// In the workload's order.
    const ALL: [Self; 3] = [Self::Standing, Self::Crouching, Self::Prone];
}

/// The component of a game's object.
#[derive(Replicated, Default)]
struct Looks {
    model: u16,
    skin: u8,
}

/// Declares a game's object, with a further key for its position or a field for its items.
macro_rules! game_object {
    ($name:ident $(, key: $position_key:ident)? $(, array: $items:ident)?) => {
        #[derive(Replicated, Default)]
        pub struct $name {
            #[rep(interpolate $(, $position_key)?)]
            pos: [f32; 3],
            #[rep(interpolate = "radians")]
            yaw: f32,
            #[rep(notify)]
            health: u16,
            shield: u16,
            team: u8,
            flags: u8,
            name: String,
            #[rep(cond = "OwnerOnly")]
            ammo: u16,
            stance: Stance,
            target: Option<Handle<$name>>,
            $($items: FastArray<Slot>,)?
            /// The health that the handler last saw.
            #[rep(skip)]
            health_bar: u16,
        }

        impl $name {
            fn on_rep_health(&mut self) {
                self.health_bar = self.health;
            }
        }

        impl Unit for $name {
            fn spawn(server: &mut Server, object: &Object, target: Option<Handle<Self>>) -> Handle<Self> {
                let Object { pos, yaw, health, shield, team, flags, .. } = *object;
                let Extras { stance, ammo, appearance } = object.extras.unwrap();
                let unit = Self {
                    pos, yaw, health, shield, team, flags, ammo, target,
                    name: object.name.clone(),
                    stance: Stance::ALL[stance as usize],
                    $($items: slots(&object.items),)?
                    health_bar: 0,
                };
                let handle = server.spawn(unit).unwrap();
                let Appearance { model, skin } = appearance;
                server.add_component(handle, Looks { model, skin }).unwrap();
                handle
            }

            fn fields(&mut self) -> (&mut [f32; 3], &mut f32, &mut u16) {
                (&mut self.pos, &mut self.yaw, &mut self.health)
            }

            $(fn items(&mut self) -> &mut FastArray<Slot> {
                &mut self.$items
            })?

            fn view(client: &Client, handle: Handle<Self>) -> Seen {
                let copy = &client[handle];
                let Self { pos, yaw, health_bar: health, shield, team, flags, .. } = *copy;
                let looks = client.component::<Looks>(handle).map(|looks| &client[looks]);
                let extras = looks.map(|&Looks { model, skin }| Extras {
                    stance: workload::Stance::ALL[copy.stance as usize],
                    ammo: copy.ammo,
                    appearance: Appearance { model, skin },
                });
                let name = copy.name.clone();
                let items = std::iter::empty()$(.chain(items(&copy.$items)))?.collect();
                let target = copy.target.and_then(|target| client.get(target));
                Seen {
                    object: Object { pos, yaw, health, shield, team, flags, name, items, extras },
                    target: target.map(|target| target.name.clone()),
                }
            }
        }
    };
}

game_object!(GameActor);
game_object!(GameLocated, key: position);
game_object!(GameContainer, array: items);
