//! Owners, and the other facts that conditions ask about.

use replicate_runtime::prelude::*;
use replicate_runtime::{Error, KeyedLists};

use crate::objects::Kind;
use crate::relevancy::Owner;
use crate::run::Storm;

moves! {
    set_owner: 6,
    set_owning_object: 2,
    set_autonomous: 2,
    set_physics: 1,
    set_replay: 1,
    set_custom: 1,
    set_dynamic: 3,
    set_subobject_condition: 2,
    seal_subobject: 1,
    join_or_leave_group: 2,
}

/// Whether the server took a link between two objects. Only a cycle is a reason not to.
pub fn linked(outcome: Result<(), Error>) -> Option<()> {
    let is_cycle = matches!(outcome, Err(Error::OwnershipCycle(_) | Error::RelevancyCycle(_)));
    (!is_cycle).then(|| outcome.unwrap())
}

fn set_owner(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let owner = if storm.pen.one_in(4) { None } else { Some(storm.player()?.1) };
    storm.server().set_owner(id, owner).unwrap();
    storm.truth.objects[index].site.owner = owner.map_or(Owner::Nobody, Owner::Connection);
    Some(())
}

fn set_owning_object(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let (owner, owner_id) = storm.root()?;
    linked(storm.server().set_owning_object(id, owner_id))?;
    storm.truth.objects[index].site.owner = Owner::Object(owner);
    Some(())
}

fn set_autonomous(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_autonomous(id, on).unwrap();
    storm.truth.objects[index].autonomous = on;
    Some(())
}

fn set_physics(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_replicates_physics(id, on).unwrap();
    storm.truth.objects[index].physics = on;
    Some(())
}

fn set_replay(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), on) = (storm.player()?, storm.flag());
    storm.server().set_replay(connection, on).unwrap();
    storm.truth.set_replay(player, on);
    Some(())
}

fn set_custom(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.object(|object| object.kind == Kind::Pawn)?, storm.flag());
    storm.server().set_custom_condition(id, "custom", on).unwrap();
    storm.truth.objects[index].custom = on;
    Some(())
}

const OF_SUBOBJECTS: [Condition; 8] = [
    Condition::None,
    Condition::OwnerOnly,
    Condition::SkipOwner,
    Condition::SimulatedOnly,
    Condition::SimulatedOrPhysics,
    Condition::SkipReplay,
    Condition::NetGroup,
    Condition::NetGroup,
];

fn set_dynamic(storm: &mut Storm<'_>) -> Option<()> {
    use Condition::*;
    let (index, id) =
        storm.object(|object| matches!(object.kind, Kind::Pawn | Kind::Chest | Kind::Gear))?;
    let condition = match storm.pen.one_in(2) {
        true => storm.choose(&OF_SUBOBJECTS[..6]),
        false => storm.choose(&[
            None,
            Never,
            Never,
            InitialOnly,
            InitialOrOwner,
            ReplayOnly,
            SimulatedOnlyNoReplay,
        ]),
    };
    storm.server().set_dynamic_condition(id, "dynamic", condition).unwrap();
    storm.truth.objects[index].dynamic = condition;
    Some(())
}

fn set_subobject_condition(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.parent.is_some())?;
    let (condition, group) = (storm.choose(&OF_SUBOBJECTS), storm.choose(&[1, 2]));
    let (server, site) = (storm.sim.server_mut(), &mut storm.truth.objects[index].site);
    if let Some(old) = site.group.take() {
        server.remove_from_net_group(id, old).unwrap();
    }
    server.register_subobject(id, condition).unwrap();
    site.condition = condition;
    // A group counts under any condition.
    if condition == Condition::NetGroup || (index + group as usize).is_multiple_of(3) {
        server.add_to_net_group(id, *site.group.insert(group)).unwrap();
    }
    Some(())
}

fn seal_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_some() && object.kind == Kind::Gear)?;
    let condition = storm.choose(&[Condition::InitialOnly, Condition::InitialOrOwner]);
    storm.server().register_subobject(id, condition).unwrap();
    storm.truth.objects[index].site.condition = condition;
    Some(())
}

fn join_or_leave_group(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), group) = (storm.player()?, storm.choose(&[1, 2]));
    let (server, groups) = (storm.sim.server_mut(), &mut storm.truth.outlooks[player].groups);
    let lists = server.node_mut::<KeyedLists>(storm.lists).unwrap();
    if groups.insert(group) {
        lists.join(group, connection);
        server.join_group(connection, group).unwrap();
    } else {
        groups.remove(&group);
        lists.leave(group, connection);
        server.leave_group(connection, group).unwrap();
    }
    Some(())
}
