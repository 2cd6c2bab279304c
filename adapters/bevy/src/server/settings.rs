//! Passes on the components that say who gets an entity, and how often.

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::prelude::*;
use bevy_transform::components::{GlobalTransform, Transform};
use replicate_runtime::{Dormancy, Error, ObjectId, Server, Viewpoint};

use super::NetServer;
use super::copy_in::{Revisit, watch_removals};
use crate::components::Predicts;
use crate::plugin::Copying;
use crate::{
    Connection, CullDistance, Dormant, NetId, Owner, OwnerOnly, Priority, Team, TeamOnly,
    UpdateRate, Viewer,
};

pub(super) fn add_systems(app: &mut App) {
    add::<Team>(app, |server, root, team| server.set_team(root, team.map(|it| it.0)));
    add::<OwnerOnly>(app, |server, root, on| server.set_owner_only(root, on.is_some()));
    add::<TeamOnly>(app, |server, root, on| server.set_team_only(root, on.is_some()));
    add::<Priority>(app, |server, root, priority| {
        server.set_priority(root, priority.map_or(1.0, |it| it.0))
    });
    add::<UpdateRate>(app, |server, root, rate| server.set_update_hz(root, rate.map(|it| it.0)));
    add::<Dormant>(app, |server, root, on| {
        server.set_dormancy(root, on.map_or(Dormancy::Awake, |_| Dormancy::DormantAll))
    });
    add::<CullDistance>(app, |server, root, distance| match distance {
        Some(distance) => server.set_cull_distance(root, distance.0),
        None => server.clear_position(root),
    });
    watch_removals::<Owner>(app);
    app.add_systems(FixedLast, (owners, teams_of_connections, viewers).in_set(Copying::Settings));
}

/// Has `apply` called for each entity whose `S` has come, changed or gone.
fn add<S: Component>(
    app: &mut App,
    apply: fn(&mut Server, ObjectId, Option<&S>) -> Result<(), Error>,
) {
    watch_removals::<S>(app);
    let system = move |net: ResMut<NetServer>,
                       mut revisit: ResMut<Revisit<S>>,
                       changed: Query<Entity, Changed<S>>,
                       all: Query<(&NetId, Option<&S>)>|
          -> Result {
        let NetServer { server, fresh, .. } = net.into_inner();
        let fresh = fresh.iter().copied().filter(|&it| all.get(it).is_ok_and(|it| it.1.is_some()));
        // One bad value must not keep the others, which may hide something, from being applied.
        let mut outcome = Ok(());
        for (id, setting) in
            all.iter_many(changed.iter().chain(fresh).chain(revisit.removed.drain(..))).flatten()
        {
            outcome = outcome.and(id.root.map_or(Ok(()), |root| apply(server, root, setting)));
        }
        Ok(outcome?)
    };
    app.add_systems(FixedLast, system.in_set(Copying::Settings));
}

fn owners(
    net: ResMut<NetServer>,
    mut revisit: ResMut<Revisit<Owner>>,
    changed: Query<Entity, (With<Owner>, Or<(Changed<Owner>, Added<Predicts>)>)>,
    all: Query<(&NetId, Option<&Owner>, Has<Predicts>)>,
    connections: Query<&Connection>,
) -> Result {
    let NetServer { server, fresh, types, .. } = net.into_inner();
    let fresh = fresh.iter().copied().filter(|&it| all.get(it).is_ok_and(|it| it.1.is_some()));
    for (id, owner, predicts) in
        all.iter_many(changed.iter().chain(fresh).chain(revisit.removed.drain(..))).flatten()
    {
        let Some(root) = id.root else { continue };
        let owner = owner.and_then(|it| Some(connections.get(it.0).ok()?.id()));
        let owner = owner.filter(|&it| server.is_connected(it) || server.is_away(it));
        // Every `Transform` has the key `predict`, and most are not to be predicted.
        for (connection, predicts) in [(server.owner(root), false), (owner, predicts)] {
            if let Some(connection) = connection.filter(|_| types.is_stepped) {
                server.set_predicted(root, connection, predicts)?;
            }
        }
        server.set_owner(root, owner)?;
    }
    Ok(())
}

fn teams_of_connections(
    mut net: ResMut<NetServer>,
    connections: Query<(&Connection, Option<&Team>)>,
) {
    for (connection, team) in connections.iter().map(|(it, team)| (it.id(), team.map(|it| it.0))) {
        if net.team_of(connection) != team {
            // This fails only for a connection that has just closed.
            _ = net.set_team(connection, team);
        }
    }
}

type Place<'a> = (&'a Transform, Option<&'a GlobalTransform>, Has<ChildOf>);

fn viewers(
    mut net: ResMut<NetServer>,
    viewers: Query<(Entity, Option<&Owner>, Place), With<Viewer>>,
    connections: Query<&Connection>,
    mut viewpoints: Local<EntityHashMap<Vec<Viewpoint>>>,
) {
    for (entity, owner, (own, global, is_child)) in &viewers {
        let place =
            global.filter(|_| is_child).map_or(own.translation, GlobalTransform::translation);
        let list = viewpoints.entry(owner.map_or(entity, |it| it.0)).or_default();
        list.extend(place.is_finite().then(|| Viewpoint::at(place.to_array())));
    }
    // A connection that has lost its last viewer is told so once, and is then left to the game.
    viewpoints.retain(|&entity, list| {
        if let Ok(connection) = connections.get(entity)
            && net.viewers(connection.id()).is_some_and(|old| old != list)
            && let Err(error) = net.set_viewers(connection.id(), list)
        {
            tracing::error!("cannot place the viewers of {entity}: {error}");
        }
        list.drain(..).count() > 0
    });
}
