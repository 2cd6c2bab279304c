//! For a field that holds entities: `#[entities] #[rep(with = replicate_bevy::entity)]`.
//!
//! It takes an `Entity`, and an `Option` or a `Vec` of what it takes. An entity that the other side
//! lacks arrives as `Entity::PLACEHOLDER`, and is filled in once that side has it.

// The runtime's copy of a value has an *alias* in place of each entity: the id of the entity's root object,
// with a bit set that no real entity has. `Component::map_entities` converts between the two.

use bevy_ecs::entity::{Entity, EntityMapper};
use replicate_runtime::{ObjectId, PropertyType};

use crate::Mistake;

const ALIAS: u64 = 1 << 31;

/// Its entities change only through a mutable borrow.
pub const INTERIOR_MUTABILITY: bool = false;

/// The value as it is compared and sent.
///
/// # Panics
///
/// With [`Mistake::Unmapped`] if the field lacks `#[entities]`.
pub fn to_wire<T: Entities>(value: &T) -> T::Wire {
    value.to_wire()
}

/// Rebuilds the value.
pub fn from_wire<T: Entities>(wire: T::Wire) -> T {
    T::from_wire(wire)
}

/// A type that this module takes.
pub trait Entities {
    /// The same shape, with objects in place of entities.
    type Wire: PropertyType;

    /// See [`to_wire`].
    fn to_wire(&self) -> Self::Wire;

    /// See [`from_wire`].
    fn from_wire(wire: Self::Wire) -> Self;
}

impl Entities for Entity {
    type Wire = ObjectId;

    fn to_wire(&self) -> ObjectId {
        object_of(*self).unwrap_or_else(|| panic!("{}", Mistake::Unmapped))
    }

    fn from_wire(object: ObjectId) -> Self {
        alias_of(object)
    }
}

impl<T: Entities> Entities for Option<T>
where
    Option<T::Wire>: PropertyType,
{
    type Wire = Option<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.as_ref().map(T::to_wire)
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.map(T::from_wire)
    }
}

impl<T: Entities> Entities for Vec<T>
where
    Vec<T::Wire>: PropertyType,
{
    type Wire = Vec<T::Wire>;

    fn to_wire(&self) -> Self::Wire {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(wire: Self::Wire) -> Self {
        wire.into_iter().map(T::from_wire).collect()
    }
}

fn alias_of(object: ObjectId) -> Entity {
    let bits = object.to_bits();
    let index = bevy_ecs::entity::EntityIndex::from_raw_u32((bits | ALIAS) as u32);
    // Only a faulty peer sends an id that has the bit already.
    index.filter(|_| object != ObjectId::default() && bits & ALIAS == 0).map_or(
        Entity::PLACEHOLDER,
        |index| {
            let generation = bevy_ecs::entity::EntityGeneration::from_bits((bits >> 32) as u32);
            Entity::from_index_and_generation(index, generation)
        },
    )
}

/// `None` for a real entity.
fn object_of(alias: Entity) -> Option<ObjectId> {
    let bits = u64::from(alias.generation().to_bits()) << 32 | u64::from(alias.index_u32());
    match alias == Entity::PLACEHOLDER {
        true => Some(ObjectId::default()),
        false => (bits & ALIAS != 0).then(|| ObjectId::from_bits(bits ^ ALIAS)),
    }
}

/// Maps entities to aliases, given each entity's root object.
pub(crate) struct ToAliases<F>(pub F);

impl<F: FnMut(Entity) -> Option<ObjectId>> EntityMapper for ToAliases<F> {
    fn get_mapped(&mut self, entity: Entity) -> Entity {
        self.0(entity).map_or(Entity::PLACEHOLDER, alias_of)
    }

    fn set_mapped(&mut self, _source: Entity, _target: Entity) {}
}

/// Maps aliases to entities, given each root object's entity.
pub(crate) struct ToEntities<F>(pub F);

impl<F: FnMut(ObjectId) -> Option<Entity>> EntityMapper for ToEntities<F> {
    fn get_mapped(&mut self, alias: Entity) -> Entity {
        object_of(alias).and_then(&mut self.0).unwrap_or(Entity::PLACEHOLDER)
    }

    fn set_mapped(&mut self, _source: Entity, _target: Entity) {}
}
