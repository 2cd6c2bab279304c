//! Copies to Bevy's world what the server has changed, at the start of each frame.

use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use replicate_runtime::{Client, ClientEvent, EventObject, Handle, ObjectId, Replicated, TypeRef};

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

/// Spawns the new entities, and then writes every value that these events have touched.
pub(super) fn begin(world: &mut World, types: &Types, events: &[ClientEvent]) {
    let (mut roots, mut touched) = (Vec::new(), vec![Vec::new(); types.copy_out.len()]);
    // Events come in runs of one type.
    let mut last = (TypeRef::default(), None);
    for object in events.iter().filter_map(ClientEvent::touched) {
        if object.object_type() != last.0 {
            last = (object.object_type(), types.kinds.get(&object.object_type()));
        }
        match last.1 {
            Some(&kind) => touched[kind as usize].push(object.id()),
            None => roots.extend(object.handle::<Root>().map(Handle::id)),
        }
    }
    write(world, types, &roots, &touched);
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

/// A copy as it is to be drawn: its newest value, with its smoothed fields as of the render tick. Also
/// says whether those have yet to reach their newest values.
#[inline]
fn drawn<M: Mirror>(net: &NetClient, copy: ObjectId) -> Option<(M::Local, bool)> {
    let mut value = M::to_local(net.get(copy.into())?);
    let render_tick = net.render_tick(copy);
    if render_tick.is_some() {
        M::edit(&mut value, |wire| _ = net.sample_into(copy.into(), wire));
    }
    M::Local::map_entities(
        &mut value,
        &mut ToEntities(|root| net.entity(root).filter(|_| net.contains(root))),
    );
    Some((
        value,
        render_tick
            .zip(net.tick_of(copy))
            .is_some_and(|(drawn, newest)| drawn <= newest as f64 + 1.0),
    ))
}

fn write_components<M: Mirror>(world: &mut World, kind: u32, touched: &[ObjectId]) {
    let mut due = std::mem::take(&mut world.resource_mut::<NetClient>().moving[kind as usize]);
    for &copy in touched {
        let net = world.resource::<NetClient>();
        match net.entity(copy) {
            Some(entity) => _ = due.insert(copy, entity),
            None => {
                due.extend(insert_component::<M>(world, kind, copy).map(|entity| (copy, entity)))
            }
        }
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
    InMut(due): InMut<foldhash::HashMap<ObjectId, Entity>>,
    net: Res<NetClient>,
    mut components: Query<(&mut M::Local, Has<Simulated>), With<Remote>>,
) {
    let is_predictable = M::Wire::descriptor().is_predicted();
    due.retain(|&copy, &mut entity| {
        let Ok((mut component, is_simulated)) = components.get_mut(entity) else { return false };
        // What is predicted is written after the frame's steps. It is looked at again when that ends.
        if is_predictable && is_simulated {
            return true;
        }
        drawn::<M>(&net, copy).is_some_and(|(value, is_moving)| {
            component.set_if_neq(value);
            is_moving
        })
    });
}

fn insert_component<M: Mirror>(world: &mut World, kind: u32, copy: ObjectId) -> Option<Entity> {
    let mut net = world.resource_mut::<NetClient>();
    let (entity, (value, _)) = (net.entity(net.parent_of(copy)?)?, drawn::<M>(&net, copy)?);
    net.entities.insert(copy, entity);
    let mut target = world.get_entity_mut(entity).ok()?;
    let mut id = target.get_mut::<NetId>()?;
    // The one that it replaces may end later in this frame.
    id.parts.retain(|part| part.0 != kind);
    id.parts.push((kind, copy));
    target.insert(value);
    Some(entity)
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
