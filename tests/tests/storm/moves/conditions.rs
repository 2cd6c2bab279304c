//! Owners, and the other facts that conditions ask about.

use replicate_runtime::Error;
use replicate_runtime::prelude::*;

use crate::coverage::Outcome;
use crate::game::objects::Kind;
use crate::model::relevancy::Owner;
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
    make_subobject_initial_only: 1,
    unregister_subobject: 1,
}

impl Storm<'_> {
    pub(super) fn set_owner(&mut self, index: usize, owner: Option<ConnectionId>) {
        let object = &mut self.model.objects[index];
        self.sim.server_mut().set_owner(object.id, owner).unwrap();
        object.interest.owner = owner.map_or(Owner::Nobody, Owner::Connection);
    }

    /// Checks that the server has refused a link between two objects only if it closes a cycle.
    /// Returns `Some` if the link was made.
    pub(super) fn linked(
        &mut self,
        outcome: Result<(), Error>,
        cycle: Option<Error>,
    ) -> Option<()> {
        assert!(outcome.clone().err() == cycle, "cycles: a link gives {outcome:?}, not {cycle:?}");
        self.coverage.note_if(cycle.is_some(), Outcome::CycleRefused);
        outcome.ok()
    }
}

fn set_owner(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let owner = if storm.random.one_in(4) { None } else { Some(storm.player()?.1) };
    storm.set_owner(index, owner);
    Some(())
}

fn set_owning_object(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_none() && object.kind != Kind::Cart)?;
    let (owner, owner_id) = storm.root()?;
    let mut owners =
        std::iter::successors(Some(owner_id), |&id| storm.sim.server().owning_object(id));
    let cycle = if owners.any(|each| each == id) {
        Some(Error::OwnershipCycle(id))
    } else {
        let follows = storm.model.objects[index].interest.uses_owner;
        (follows && storm.model.depends_on(owner, index)).then_some(Error::RelevancyCycle(id))
    };
    let outcome = storm.server().set_owning_object(id, owner_id);
    storm.linked(outcome, cycle)?;
    storm.model.objects[index].interest.owner = Owner::Object(owner);
    Some(())
}

fn set_autonomous(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_autonomous(id, on).unwrap();
    storm.model.objects[index].autonomous = on;
    Some(())
}

fn set_physics(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) = (storm.root()?, storm.flag());
    storm.server().set_replicates_physics(id, on).unwrap();
    storm.model.objects[index].physics = on;
    Some(())
}

fn set_replay(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), on) = (storm.player()?, storm.flag());
    storm.server().set_replay(connection, on).unwrap();
    storm.model.peers[player].replay = on;
    storm.model.renew_final_views();
    Some(())
}

fn set_custom(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), on) =
        (storm.object(|object| object.kind.has_property("custom"))?, storm.flag());
    storm.server().set_custom_condition(id, "custom", on).unwrap();
    storm.model.objects[index].custom = on;
    Some(())
}

const OF_SUBOBJECTS: [Condition; 9] = [
    Condition::None,
    Condition::OwnerOnly,
    Condition::SkipOwner,
    Condition::TeamOnly,
    Condition::SimulatedOnly,
    Condition::SimulatedOrPhysics,
    Condition::SkipReplay,
    Condition::NetGroup,
    Condition::NetGroup,
];

fn set_dynamic(storm: &mut Storm<'_>) -> Option<()> {
    use Condition::*;
    let (index, id) = storm.object(|object| object.kind.has_property("dynamic"))?;
    let condition = match storm.random.one_in(2) {
        true => storm.choose(&OF_SUBOBJECTS[..7]),
        false => storm.choose(&[
            None,
            Never,
            Never,
            InitialOnly,
            InitialOrOwner,
            ReplayOnly,
            SimulatedOnlyNoReplay,
            AutonomousOnly,
            ReplayOrOwner,
            SimulatedOrPhysicsNoReplay,
        ]),
    };
    storm.server().set_dynamic_condition(id, "dynamic", condition).unwrap();
    storm.model.objects[index].dynamic = condition;
    Some(())
}

fn set_subobject_condition(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.parent.is_some())?;
    let (condition, group) = (storm.choose(&OF_SUBOBJECTS), storm.choose(&[1, 2]));
    let (server, interest) = (storm.sim.server_mut(), &mut storm.model.objects[index].interest);
    if let Some(old) = interest.group.take() {
        server.remove_from_net_group(id, old).unwrap();
    }
    server.register_subobject(id, condition).unwrap();
    (interest.condition, interest.unregistered) = (condition, false);
    // A group counts under any condition.
    if condition == Condition::NetGroup || (index + group as usize).is_multiple_of(3) {
        server.add_to_net_group(id, *interest.group.insert(group)).unwrap();
    }
    Some(())
}

fn make_subobject_initial_only(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) =
        storm.object(|object| object.parent.is_some() && object.kind == Kind::Gear)?;
    let condition = storm.choose(&[Condition::InitialOnly, Condition::InitialOrOwner]);
    storm.server().register_subobject(id, condition).unwrap();
    let interest = &mut storm.model.objects[index].interest;
    (interest.condition, interest.unregistered) = (condition, false);
    Some(())
}

/// A subobject that loses its only group reaches nobody either.
fn unregister_subobject(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.parent.is_some())?;
    let (server, interest) = (storm.sim.server_mut(), &mut storm.model.objects[index].interest);
    match interest.group.take() {
        Some(group) => server.remove_from_net_group(id, group).unwrap(),
        None => server.unregister_subobject(id).unwrap(),
    }
    (interest.unregistered, interest.was_switched_off) = (true, true);
    Some(())
}
