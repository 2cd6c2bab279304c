//! Copies to Bevy's world what the server has changed, at the start of each frame.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use replicate_runtime::{Client, EventObject, Handle, ObjectId, Replicated, TypeRef};

use super::NetClient;
use crate::entity::ToEntities;
use crate::mirror::{Mirror, Root};
use crate::registry::Types;
use crate::{NetId, Remote, Simulated};

/// How the copies of one registered type reach the world. Each function is given the type's kind.
pub(crate) struct CopyOut {
    /// For copies that have begun or changed. It also moves on those that are being smoothed.
    write: fn(&mut World, u32, &[ObjectId]),
    remove: fn(&mut World, u32, ObjectId),
    all: fn(&Client) -> Vec<ObjectId>,
}

pub(crate) fn of_component<M: Mirror>() -> CopyOut {
    CopyOut { write: write_components::<M>, remove: remove_component::<M>, all: all::<M::Wire> }
}

pub(crate) fn of_resource<R>() -> CopyOut
where
    R: Resource<Mutability = Mutable> + Replicated + Clone + PartialEq,
{
    let remove = |world: &mut World, _, _| update_resource::<R>(world);
    let write = |world: &mut World, _, changed: &[_]| {
        changed.first().map_or((), |_| update_resource::<R>(world))
    };
    CopyOut { write, remove, all: all::<R> }
}

fn all<T: Replicated>(client: &Client) -> Vec<ObjectId> {
    client.iter::<T>().map(|(copy, _)| copy.id()).collect()
}

/// The copies that a frame's events are about.
pub(super) struct Touched<'a> {
    types: &'a Types,
    roots: Vec<ObjectId>,
    by_kind: Vec<Vec<ObjectId>>,
    /// The last type and its kind, since events come in runs of one type.
    last: (TypeRef, Option<u32>),
}

impl<'a> Touched<'a> {
    pub fn new(types: &'a Types) -> Self {
        let by_kind = vec![Vec::new(); types.copy_out.len()];
        Self { types, roots: Vec::new(), by_kind, last: Default::default() }
    }

    pub fn add(&mut self, object: EventObject) {
        let object_type = object.object_type();
        if object_type != self.last.0 {
            self.last = (object_type, self.types.kinds.get(&object_type).copied());
        }
        match self.last.1 {
            Some(kind) => self.by_kind[kind as usize].push(object.id()),
            None => self.roots.extend(object.handle::<Root>().map(Handle::id)),
        }
    }

    /// Spawns the new entities, and then writes every value.
    pub fn write(self, world: &mut World) {
        write(world, self.types, &self.roots, &self.by_kind);
    }
}

fn write(world: &mut World, types: &Types, roots: &[ObjectId], touched: &[Vec<ObjectId>]) {
    for &root in roots {
        let net = world.resource::<NetClient>();
        if net.contains(root) && net.entity(root).is_none() {
            let entity = world.spawn((Remote, NetId { root: Some(root), ..NetId::default() })).id();
            world.resource_mut::<NetClient>().entities.insert(root, entity);
        }
    }
    roots.iter().for_each(|&root| _ = write_parent(world, root));
    for (kind, (copy_out, touched)) in (0..).zip(types.copy_out.iter().zip(touched)) {
        (copy_out.write)(world, kind, touched);
    }
    world.flush();
}

fn write_parent(world: &mut World, root: ObjectId) -> Option<()> {
    let net = world.resource::<NetClient>();
    let (entity, parent) = (net.entity(root)?, net.entity(net.get::<Root>(root.into())?.parent));
    let parent = parent.filter(|&parent| world.get_entity(parent).is_ok());
    let old = world.get::<ChildOf>(entity).map(ChildOf::parent);
    // A parent that the client's game has given stays.
    let was_remote = old.is_some_and(|old| world.get::<Remote>(old).is_some());
    let mut entity = world.get_entity_mut(entity).ok()?;
    match parent {
        Some(parent) if Some(parent) != old => _ = entity.insert(ChildOf(parent)),
        None if was_remote => _ = entity.remove::<ChildOf>(),
        _ => {}
    }
    Some(())
}

/// A component that is to be written in this frame.
#[derive(Clone, Copy)]
pub(super) struct Due {
    copy: ObjectId,
    entity: Entity,
    /// Once the copy's render tick is past this, its samples have its newest values.
    tick: u64,
}

/// A copy as it is to be drawn: its newest value, with its smoothed fields as of its render tick. Also
/// returns that tick, if it has such fields.
#[inline]
fn drawn<M: Mirror>(net: &NetClient, copy: ObjectId) -> Option<(M::Local, Option<f64>)> {
    let mut value = M::to_local(net.get(copy.into())?);
    let render_tick = net.render_tick(copy);
    if render_tick.is_some() {
        M::edit(&mut value, |wire| _ = net.sample_into(copy.into(), wire));
    }
    M::Local::map_entities(
        &mut value,
        &mut ToEntities(|root| net.entity(root).filter(|_| net.contains(root))),
    );
    Some((value, render_tick))
}

fn write_components<M: Mirror>(world: &mut World, kind: u32, touched: &[ObjectId]) {
    let mut net = world.resource_mut::<NetClient>();
    let mut due = std::mem::take(&mut net.moving[kind as usize]);
    let (tick, moving) = (net.server_tick().unwrap_or_default(), due.len());
    for &copy in touched {
        if let Ok(place) = due[..moving].binary_search_by_key(&copy, |it| it.copy) {
            due[place].tick = tick;
        } else {
            let entity = world.resource::<NetClient>().entity(copy);
            let entity = entity.or_else(|| insert_component::<M>(world, kind, copy));
            due.extend(entity.map(|entity| Due { copy, entity, tick }));
        }
    }
    // In the order of their ids, copies are read much as they lie in memory.
    if due.len() > moving {
        due.sort_by_key(|it| it.copy);
        due.dedup_by_key(|it| it.copy);
    }
    if !due.is_empty() {
        world
            .run_system_cached_with(set_components::<M>, &mut due)
            .expect("the client is in the world");
    }
    world.resource_mut::<NetClient>().moving[kind as usize] = due;
}

/// Writes the components that are `due`, and leaves there those that are still moving.
fn set_components<M: Mirror>(
    InMut(due): InMut<Vec<Due>>,
    net: Res<NetClient>,
    mut components: Query<(&mut M::Local, Has<Simulated>), With<Remote>>,
) {
    let is_predictable = M::Wire::descriptor().is_predicted();
    due.retain(|&Due { copy, entity, tick }| {
        let Ok((mut component, is_simulated)) = components.get_mut(entity) else { return false };
        // What is predicted is written after the frame's steps. It is looked at again when that ends.
        if is_predictable && is_simulated {
            return true;
        }
        let Some((value, render_tick)) = drawn::<M>(&net, copy) else { return false };
        // A forecast can go on moving after its last update.
        let has_moved = component.set_if_neq(value);
        render_tick.is_some_and(|drawn| has_moved || drawn <= tick as f64 + 1.0)
    });
}

/// Returns the entity, if the component must be looked at again.
fn insert_component<M: Mirror>(world: &mut World, kind: u32, copy: ObjectId) -> Option<Entity> {
    let mut net = world.resource_mut::<NetClient>();
    let (entity, (value, render_tick)) =
        (net.entity(net.parent_of(copy)?)?, drawn::<M>(&net, copy)?);
    net.entities.insert(copy, entity);
    let mut target = world.get_entity_mut(entity).ok()?;
    let mut id = target.get_mut::<NetId>()?;
    // The one that it replaces may end later in this frame.
    id.parts.retain(|part| part.0 != kind);
    id.parts.push((kind, copy));
    target.insert(value);
    (render_tick.is_some() || M::Wire::descriptor().is_predicted()).then_some(entity)
}

fn remove_component<M: Mirror>(world: &mut World, kind: u32, copy: ObjectId) {
    let entity = world.resource_mut::<NetClient>().entities.remove(&copy);
    let Some(mut entity) = entity.and_then(|entity| world.get_entity_mut(entity).ok()) else {
        return;
    };
    if let Some(mut id) = entity.get_mut::<NetId>().filter(|id| id.part(kind) == Some(copy)) {
        id.parts.retain(|part| part.0 != kind);
        entity.remove::<M::Local>();
    }
}

fn update_resource<R: Resource<Mutability = Mutable> + Replicated + Clone + PartialEq>(
    world: &mut World,
) {
    let net = world.resource::<NetClient>();
    // While one replaces another, the client can have both.
    let newest = net.iter::<R>().max_by_key(|&(copy, _)| net.tick_of(copy));
    let Some(mut value) = newest.map(|(_, value)| value.clone()) else {
        world.remove_resource::<R>();
        return;
    };
    R::map_entities(
        &mut value,
        &mut ToEntities(|root| net.entity(root).filter(|_| net.contains(root))),
    );
    match world.get_resource_mut::<R>() {
        Some(mut resource) => _ = resource.set_if_neq(value),
        None => world.insert_resource(value),
    }
}

/// Removes what stands for copies that have ended. An entity goes whole, so that its observers see it whole.
pub(super) fn end(
    world: &mut World,
    types: &Types,
    ended: impl DoubleEndedIterator<Item = EventObject>,
) {
    // A root's event follows those of its components.
    for object in ended.rev() {
        // One that has come back within the frame keeps its entity.
        if world.resource::<NetClient>().contains(object) {
            continue;
        }
        match types.kinds.get(&object.object_type()) {
            Some(&kind) => (types.copy_out[kind as usize].remove)(world, kind, object.id()),
            None => despawn(world, object.id()),
        }
    }
    world.flush();
}

fn despawn(world: &mut World, root: ObjectId) {
    let Some(entity) = world.resource_mut::<NetClient>().entities.remove(&root) else { return };
    // Bevy would despawn its children too, and the server says for itself when those end.
    let children = world.get::<Children>(entity).map(|children| children.to_vec());
    for child in children.into_iter().flatten() {
        if world.get::<Remote>(child).is_some() {
            world.entity_mut(child).remove::<ChildOf>();
        }
    }
    _ = world.try_despawn(entity);
}

/// Brings the world in line with the copies without the help of events.
pub(super) fn rebuild(world: &mut World, types: &Types) {
    let net = world.resource::<NetClient>();
    let (roots, touched) =
        (all::<Root>(net), Vec::from_iter(types.copy_out.iter().map(|it| (it.all)(net))));
    write(world, types, &roots, &touched);
    let mut ids = world.query_filtered::<&NetId, With<Remote>>();
    for (root, parts) in
        Vec::from_iter(ids.iter(world).filter_map(|id| Some((id.root?, id.parts.clone()))))
    {
        if !world.resource::<NetClient>().contains(root) {
            despawn(world, root);
        }
        for (kind, part) in parts {
            if !world.resource::<NetClient>().contains(part) {
                (types.copy_out[kind as usize].remove)(world, kind, part);
            }
        }
    }
    // A resource looks for its own copy.
    (0..).zip(&types.copy_out).for_each(|(kind, it)| (it.remove)(world, kind, ObjectId::default()));
}
