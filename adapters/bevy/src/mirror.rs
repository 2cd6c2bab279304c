//! How a Bevy component and the runtime's object stand for each other.

use std::marker::PhantomData;

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_math::Quat;
use bevy_transform::components::Transform;
use replicate_runtime::{Error, Handle, ObjectId, Replicated, Server};

/// The root object of an entity.
#[derive(Replicated, Clone, Default)]
#[rep(name = "Entity (ReplicatePlugin)")]
pub(crate) struct Root {
    pub parent: ObjectId,
}

/// A pair of types: one in Bevy's world, and one in the runtime. Neither conversion maps entities.
pub(crate) trait Mirror: Send + Sync + 'static {
    type Local: Component<Mutability = Mutable> + Clone + PartialEq;
    type Wire: Replicated + Clone + Default;

    fn to_wire(local: &Self::Local) -> Self::Wire;

    fn to_local(wire: &Self::Wire) -> Self::Local;

    fn map_wire(_wire: &mut Self::Wire, _mapper: &mut impl EntityMapper) {}

    /// Returns the server's new value.
    fn set<'a>(
        server: &'a mut Server,
        object: Handle<Self::Wire>,
        local: &Self::Local,
    ) -> Result<&'a mut Self::Wire, Error>;

    /// Has `edit` change a component through its wire type.
    fn edit(local: &mut Self::Local, edit: impl FnOnce(&mut Self::Wire));
}

/// A component that derives `Replicated`, and so is its own wire type.
pub(crate) struct Itself<T>(PhantomData<T>);

impl<T: Component<Mutability = Mutable> + Replicated + Clone + Default + PartialEq> Mirror
    for Itself<T>
{
    type Local = T;
    type Wire = T;

    fn to_wire(local: &T) -> T {
        local.clone()
    }

    fn to_local(wire: &T) -> T {
        wire.clone()
    }

    #[inline]
    fn map_wire(wire: &mut T, mapper: &mut impl EntityMapper) {
        T::map_entities(wire, mapper);
    }

    #[inline]
    fn set<'a>(server: &'a mut Server, object: Handle<T>, local: &T) -> Result<&'a mut T, Error> {
        server.set(object, local)?;
        server.get_mut(object).ok_or(Error::NoSuchObject(object.id()))
    }

    #[inline]
    fn edit(local: &mut T, edit: impl FnOnce(&mut T)) {
        edit(local);
    }
}

/// A `Transform`. It is exact, since the adapter cannot know a game's units.
#[derive(Replicated, Clone)]
#[rep(name = "Transform (ReplicatePlugin)", predict, rewind)]
pub(crate) struct Pose {
    #[rep(position, interpolate)]
    translation: [f32; 3],
    #[rep(interpolate = "slerp")]
    rotation: [f32; 4],
    #[rep(interpolate)]
    scale: [f32; 3],
}

impl Default for Pose {
    fn default() -> Self {
        Self::to_wire(&Transform::IDENTITY)
    }
}

impl Mirror for Pose {
    type Local = Transform;
    type Wire = Self;

    fn to_wire(&Transform { translation, rotation, scale }: &Transform) -> Self {
        Self { translation: translation.into(), rotation: rotation.into(), scale: scale.into() }
    }

    fn to_local(&Self { translation, rotation, scale }: &Self) -> Transform {
        Transform {
            translation: translation.into(),
            rotation: Quat::from_array(rotation),
            scale: scale.into(),
        }
    }

    fn set<'a>(
        server: &'a mut Server,
        object: Handle<Self>,
        local: &Transform,
    ) -> Result<&'a mut Self, Error> {
        let pose = server.get_mut(object).ok_or(Error::NoSuchObject(object.id()))?;
        *pose = Self::to_wire(local);
        Ok(pose)
    }

    fn edit(local: &mut Transform, edit: impl FnOnce(&mut Self)) {
        let mut pose = Self::to_wire(local);
        edit(&mut pose);
        *local = Self::to_local(&pose);
    }
}
