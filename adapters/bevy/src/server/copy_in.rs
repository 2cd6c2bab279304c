//! Copies to the runtime what has changed in Bevy's world, just before each tick.

use std::marker::PhantomData;

use bevy_app::prelude::*;
use bevy_ecs::component::Mutable;
use bevy_ecs::entity::{Entities, EntityHashSet};
use bevy_ecs::prelude::*;
use replicate_runtime::{Error, Handle, ObjectId, Replicated, position_of};

use super::NetServer;
use crate::entity::ToAliases;
use crate::mirror::{Itself, Mirror, Root};
use crate::plugin::Copying;
use crate::{CullDistance, Mistake, NetId, OwnerOnly, Replicate};

/// The entities whose `T` must be looked at in the next tick, though Bevy does not list it as changed.
#[derive(Resource)]
pub(crate) struct Revisit<T: Component> {
    /// Those that have lost it. Bevy's own list lasts two frames, and a tick can be further off.
    pub removed: Vec<Entity>,
    /// Those whose `T` names an entity that does not replicate yet.
    unresolved: EntityHashSet,
    /// Whether any `T` has named an entity.
    has_entities: bool,
    component: PhantomData<T>,
}

pub(super) fn watch_removals<T: Component>(app: &mut App) {
    let note = |removal: On<Remove<T>>,
                net: Option<Res<NetServer>>,
                ours: Query<(), With<Replicate>>,
                mut revisit: ResMut<Revisit<T>>| {
        if net.is_some() && ours.contains(removal.entity) {
            revisit.removed.push(removal.entity);
        }
    };
    let (removed, unresolved, has_entities, component) = Default::default();
    app.insert_resource(Revisit::<T> { removed, unresolved, has_entities, component })
        .add_observer(note);
}

pub(super) fn entities(
    net: ResMut<NetServer>,
    mut ids: Query<&mut NetId, With<Replicate>>,
) -> Result {
    let NetServer { server, fresh, .. } = net.into_inner();
    for &entity in fresh.iter() {
        if let Some(mut id) = ids.get_mut(entity).ok().filter(|id| id.root.is_none()) {
            let root = *id.root.insert(server.spawn(Root::default())?.id());
            server.set_tag(root, entity.to_bits())?;
        }
    }
    Ok(())
}

pub(super) fn watch_parents(app: &mut App) {
    watch_removals::<ChildOf>(app);
}

pub(super) fn parents(
    net: ResMut<NetServer>,
    mut revisit: ResMut<Revisit<ChildOf>>,
    (shown, hidden): (Res<Revisit<OwnerOnly>>, Query<(), With<OwnerOnly>>),
    changed: Query<Entity, (With<ChildOf>, Or<(Changed<ChildOf>, Added<OwnerOnly>)>)>,
    family: Query<(&NetId, Option<&ChildOf>, Option<&Children>), With<Replicate>>,
) -> Result {
    let NetServer { server, fresh, .. } = net.into_inner();
    let children = family
        .iter_many(fresh.iter())
        .flatten()
        .flat_map(|(.., children)| children.into_iter().flatten());
    let fresh = fresh
        .iter()
        .filter(|&&it| family.get(it).is_ok_and(|it| it.1.is_some()))
        .chain(children)
        .copied();
    let mut moves = Vec::new();
    for entity in changed
        .iter()
        .chain(revisit.removed.drain(..))
        .chain(shown.removed.iter().copied())
        .chain(fresh)
    {
        let Ok((&NetId { root: Some(root), .. }, child_of, _)) = family.get(entity) else {
            continue;
        };
        let parent = child_of.and_then(|it| family.get(it.parent()).ok()?.0.root);
        server[Handle::<Root>::from(root)].parent = parent.unwrap_or_default();
        // All first, or two entities that have swapped places would look like a cycle.
        server.detach(root)?;
        // An attached object goes wherever its parent does, even if it is only for its owner.
        moves.extend(parent.filter(|_| !hidden.contains(entity)).map(|parent| (root, parent)));
    }
    Ok(moves.into_iter().try_for_each(|(child, parent)| server.attach(child, parent))?)
}

pub(crate) fn add_component<M: Mirror>(app: &mut App, kind: u32) {
    watch_removals::<M::Local>(app);
    let system = move |net: ResMut<NetServer>,
                       revisit: ResMut<Revisit<M::Local>>,
                       changed: Query<Entity, (Changed<M::Local>, With<Replicate>)>,
                       newly_culled: Query<Entity, (Added<CullDistance>, With<M::Local>)>,
                       values: Query<(Option<&M::Local>, Has<CullDistance>), With<Replicate>>,
                       (all, world): (
        Query<Entity, (With<M::Local>, With<Replicate>)>,
        &Entities,
    ),
                       mut ids: Query<&mut NetId>|
          -> Result {
        let (NetServer { server, fresh, .. }, Revisit { removed, unresolved, has_entities, .. }) =
            (net.into_inner(), revisit.into_inner());
        if !fresh.is_empty() {
            removed.extend(unresolved.drain());
        }
        if *has_entities && ids.iter_many(fresh.iter()).flatten().any(|id| id.has_ended) {
            removed.extend(all.iter());
        }
        let has_position = M::Wire::descriptor().position().is_some();
        let newly_culled = has_position.then(|| newly_culled.iter()).into_iter().flatten();
        let seen_first = fresh.iter().copied().filter(|&entity| !changed.contains(entity));
        for entity in changed.iter().chain(seen_first).chain(removed.drain(..)).chain(newly_culled)
        {
            let (Ok((local, is_culled)), Ok(id)) = (values.get(entity), ids.get(entity)) else {
                continue;
            };
            let (Some(root), part) = (id.root, id.part(kind)) else { continue };
            let Some(local) = local else {
                if let Some(part) = part {
                    ids.get_mut(entity)?.parts.retain(|it| it.0 != kind);
                    server.despawn_any(part)?;
                }
                continue;
            };
            let mut mapper = ToAliases(|other| {
                let root = ids.get(other).ok().and_then(|id| id.root);
                *has_entities = true;
                if root.is_none() && world.contains(other) {
                    unresolved.insert(entity);
                }
                root
            });
            let (position, new) = copy::<M>(server, (root, part), local, &mut mapper)?;
            if let Some(new) = new {
                ids.get_mut(entity)?.parts.push((kind, new));
            }
            if let Some(position) = position.filter(|_| is_culled) {
                server.set_position(root, position)?;
            }
        }
        Ok(())
    };
    app.add_systems(FixedLast, system.in_set(Copying::Values));
}

/// Returns the component's position, and its subobject if that is new.
#[inline]
fn copy<M: Mirror>(
    server: &mut replicate_runtime::Server,
    (root, part): (ObjectId, Option<ObjectId>),
    local: &M::Local,
    mapper: &mut impl EntityMapper,
) -> Result<(Option<[f64; 3]>, Option<ObjectId>), Error> {
    if let Some(part) = part {
        let wire = M::set(server, part.into(), local)?;
        M::map_wire(wire, mapper);
        return Ok((position_of(wire), None));
    }
    let mut wire = M::to_wire(local);
    M::map_wire(&mut wire, mapper);
    Ok((position_of(&wire), Some(server.add_subobject(root, wire)?.id())))
}

pub(crate) fn resource<R>(
    mut net: ResMut<NetServer>,
    resource: Option<Res<R>>,
    ids: Query<&NetId>,
) -> Result
where
    R: Resource<Mutability = Mutable> + Replicated + Clone + Default + PartialEq,
{
    let mapper = &mut ToAliases(|entity| ids.get(entity).ok()?.root);
    let object = net.iter::<R>().next().map(|(object, _)| object);
    match (resource, object) {
        // A fresh entity may be one that it names.
        (Some(value), Some(object)) if value.is_changed() || !net.fresh.is_empty() => {
            R::map_entities(Itself::<R>::set(&mut net, object, &value)?, mapper);
        }
        (Some(value), None) => {
            let mut value = value.clone();
            R::map_entities(&mut value, mapper);
            let object = net.spawn(value)?;
            net.set_always_relevant(object, true)?;
        }
        (None, Some(object)) => net.despawn_any(object)?,
        _ => {}
    }
    Ok(())
}

pub(super) fn check_fresh(
    net: Res<NetServer>,
    ids: Query<&NetId, (With<Replicate>, Without<Children>, Without<ChildOf>)>,
) -> Result {
    let empty =
        net.fresh.iter().find(|&&entity| ids.get(entity).is_ok_and(|id| id.parts.is_empty()));
    empty.map_or(Ok(()), |&entity| {
        Err(Mistake::NothingRegistered(entity)).with_severity(Severity::Error)
    })
}
