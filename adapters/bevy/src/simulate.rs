//! The schedule that both sides run, with its inputs, its prediction and its rewinding.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use bevy_ecs::component::Mutable;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_ecs::system::SystemParam;
use bevy_time::{Fixed, Time};
use bevy_transform::components::Transform;
use foldhash::HashMap;
use replicate_runtime::predict::{self, Controlled};
use replicate_runtime::{Handle, Input, ObjectId, Step};

use crate::entity::{ToAliases, ToEntities};
use crate::mirror::{Itself, Mirror, Pose};
use crate::{NetClient, NetId, NetServer, Remote};

/// One tick of the game. The server runs it once in each fixed step. A client runs it for the entities that
/// it predicts: never, once or many times in a frame, since it reruns the ticks after a correction.
///
/// Its systems must change only [`Simulated`] entities, and depend only on predicted components, [`Action`]s
/// and what never changes. `Res<Time>` has the length of a tick.
#[derive(ScheduleLabel, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Simulate;

/// On the entities that [`Simulate`] is to change: all that a server replicates, and those that a client predicts.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Simulated;

/// Which tick [`Simulate`] is running.
#[derive(Resource, Clone, Copy, Debug, Default)]
pub struct SimulationTick {
    /// The server's number for it.
    pub tick: u64,
    /// Whether this client has run it before. A sound is not to be played again.
    pub is_replay: bool,
}

/// On each entity that this app's player controls. Write what the player is doing in every `Update`: it goes
/// back to the default once the frame has taken it.
#[derive(Component, Debug, Default)]
pub struct Controls<I: Input>(pub I);

/// An entity's input for the tick that [`Simulate`] is running.
#[derive(Component, Debug, Default)]
pub struct Action<I: Input> {
    input: I,
    /// False if the owner's input is late or lost, and this is its last one without its pulses.
    pub is_present: bool,
}

impl<I: Input> Deref for Controls<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.0
    }
}

impl<I: Input> DerefMut for Controls<I> {
    fn deref_mut(&mut self) -> &mut I {
        &mut self.0
    }
}

impl<I: Input> Deref for Action<I> {
    type Target = I;

    fn deref(&self) -> &I {
        &self.input
    }
}

/// Lets a server's system see entities as a player drew them when it made this tick's input, as to judge a
/// shot. On a client it sees none.
#[derive(SystemParam)]
pub struct Rewind<'w, 's> {
    net: Option<ResMut<'w, NetServer>>,
    ids: Query<'w, 's, &'static NetId>,
}

impl Rewind<'_, '_> {
    /// Each replicated `Transform`, as the owner of `viewer` drew it.
    pub fn transforms(&mut self, viewer: Entity) -> Vec<(Entity, Transform)> {
        self.seen::<Pose>(viewer)
    }

    /// The same for a component with the key `rewind`.
    pub fn components<T>(&mut self, viewer: Entity) -> Vec<(Entity, T)>
    where
        T: Component<Mutability = Mutable> + predict::Rewind + Clone + Default + PartialEq,
    {
        self.seen::<Itself<T>>(viewer)
    }

    fn seen<M: Mirror<Wire: predict::Rewind>>(
        &mut self,
        viewer: Entity,
    ) -> Vec<(Entity, M::Local)> {
        let root = self.ids.get(viewer).ok().and_then(NetId::object);
        let Some((net, root)) = self.net.as_mut().zip(root) else { return Vec::new() };
        let seen = net.step(|step| Vec::from_iter(step.seen_by(root).iter::<M::Wire>()));
        let with_entity = |(object, wire): (Handle<M::Wire>, _)| {
            let mut local = M::to_local(&wire);
            M::Local::map_entities(&mut local, &mut ToEntities(|root| net.entity(root)));
            Some((net.entity(object)?, local))
        };
        seen.into_iter().filter_map(with_entity).collect()
    }
}

/// What the adapter does for a component with the key `input`. Each function is given its kind.
pub(crate) struct Control {
    kind: u32,
    take_controls: fn(&mut World) -> Result,
    give_actions: fn(&mut World, u32, &Step),
}

impl Control {
    pub fn of<T: Component + Controlled>(kind: u32) -> Self {
        Self { kind, take_controls: take_controls::<T>, give_actions: give_actions::<T> }
    }
}

/// Passes on the frame's controls, and keeps them on just the entities that the player owns.
fn take_controls<T: Component + Controlled>(world: &mut World) -> Result {
    let owned = world.resource::<NetClient>().controlled::<T>();
    let entity_of = |copy| match world.get_resource::<NetServer>() {
        Some(server) => server.entity(copy),
        None => world.resource::<NetClient>().entity(copy),
    };
    let owned = Vec::from_iter(owned.into_iter().filter_map(|copy| Some((copy, entity_of(copy)?))));
    let kept = EntityHashSet::from_iter(owned.iter().map(|it| it.1));
    let mut had = world.query_filtered::<Entity, (With<Controls<T::Input>>, With<T>)>();
    for lost in Vec::from_iter(had.iter(world).filter(|entity| !kept.contains(entity))) {
        world.entity_mut(lost).remove::<Controls<T::Input>>();
    }
    for (copy, entity) in owned {
        let Ok(mut entity) = world.get_entity_mut(entity) else { continue };
        let input =
            std::mem::take(&mut entity.entry::<Controls<T::Input>>().or_default().get_mut().0);
        world.resource_mut::<NetClient>().set_input(copy, input)?;
    }
    Ok(())
}

fn give_actions<T: Component + Controlled>(world: &mut World, kind: u32, step: &Step) {
    let mut actions = world.query_filtered::<(&NetId, &mut Action<T::Input>), With<Simulated>>();
    for (id, mut action) in actions.iter_mut(world) {
        if let Some(object) = id.part(kind).map(Handle::<T>::from) {
            *action = Action { input: step.input(object), is_present: step.has_input(object) };
        }
    }
}

pub(crate) fn on_server(world: &mut World) {
    let types = world.resource::<NetServer>().types.clone();
    let tick = world.resource::<NetServer>().current_tick() + 1;
    if !types.controls.is_empty() {
        world.resource_scope(|world, mut net: Mut<NetServer>| {
            net.step(|step| {
                types.controls.iter().for_each(|it| (it.give_actions)(world, it.kind, step))
            });
        });
    }
    *world.resource_mut() = SimulationTick { tick, is_replay: false };
    world.run_schedule(Simulate);
}

type Entities = HashMap<ObjectId, Entity>;

/// What a client does for a component with the key `predict`.
pub(crate) struct Prediction {
    /// Gives the components a step's values, and adds their entities to the set.
    load: fn(&mut World, &Entities, &Step, &mut EntityHashSet),
    store: fn(&mut World, &Entities, &mut Step),
    /// Notes what was drawn in the last frame. The function that it returns writes what is drawn in this one.
    draw: fn(&mut World, u32) -> Draw,
    kind: u32,
}

type Draw = Box<dyn FnOnce(&mut World, &NetClient)>;

impl Prediction {
    pub fn of<M: Mirror>(kind: u32) -> Self {
        Self { load: load::<M>, store: store::<M>, draw: draw::<M>, kind }
    }
}

fn load<M: Mirror>(
    world: &mut World,
    entities: &Entities,
    step: &Step,
    simulated: &mut EntityHashSet,
) {
    for object in step.simulated::<M::Wire>() {
        let Some(&entity) = entities.get(&object.id()) else { continue };
        let Some(mut component) = world.get_mut::<M::Local>(entity) else { continue };
        let mut value = M::to_local(&step[object]);
        M::Local::map_entities(&mut value, &mut ToEntities(|root| entities.get(&root).copied()));
        *component.bypass_change_detection() = value;
        simulated.insert(entity);
    }
}

fn store<M: Mirror>(world: &mut World, entities: &Entities, step: &mut Step) {
    for (object, wire) in step.iter_mut::<M::Wire>() {
        if let Some(component) =
            entities.get(&object.id()).and_then(|&it| world.get::<M::Local>(it))
        {
            *wire = M::to_wire(component);
            M::map_wire(wire, &mut ToAliases(|entity| world.get::<NetId>(entity)?.root));
        }
    }
}

fn draw<M: Mirror>(world: &mut World, kind: u32) -> Draw {
    let mut components =
        world.query_filtered::<(Entity, &NetId, &mut M::Local), (With<Simulated>, With<Remote>)>();
    let note = |(entity, _, it): (Entity, &NetId, Mut<M::Local>)| {
        (entity, (it.clone(), it.last_changed()))
    };
    let mut before: HashMap<_, _> = components.iter_mut(world).map(note).collect();
    Box::new(move |world, net| {
        for (entity, id, mut component) in components.iter_mut(world) {
            let Some(wire) = id.part(kind).and_then(|part| net.sample::<M::Wire>(part.into()))
            else {
                continue;
            };
            let mut value = M::to_local(&wire);
            M::Local::map_entities(&mut value, &mut ToEntities(|root| net.entity(root)));
            // The steps' own writes do not count as changes: only what is drawn does.
            match before.remove(&entity).filter(|(old, _)| *old == value) {
                Some((_, tick)) => {
                    *component.bypass_change_detection() = value;
                    component.set_last_changed(tick);
                }
                None => *component = value,
            }
        }
    })
}

pub(crate) fn on_client(world: &mut World) -> Result {
    let types = world.resource::<NetClient>().types.clone();
    if !types.is_stepped {
        return Ok(());
    }
    types.controls.iter().try_for_each(|control| (control.take_controls)(world))?;
    world.resource_scope(|world, mut net: Mut<NetClient>| {
        let NetClient { client, entities, now, is_local, .. } = &mut *net;
        // The local player sees the server's own entities, and needs the clock only for its inputs.
        if *is_local {
            return Ok(client.predict(*now, |_| Ok(()))?);
        }
        let draws = Vec::from_iter(types.predictions.iter().map(|it| (it.draw)(world, it.kind)));
        let (frame_time, tick_length) =
            (*world.resource::<Time>(), world.resource::<Time<Fixed>>().timestep());
        let outcome = client.predict(*now, |step| {
            let mut simulated = EntityHashSet::default();
            types
                .predictions
                .iter()
                .for_each(|it| (it.load)(world, entities, step, &mut simulated));
            mark_simulated(world, simulated);
            types.controls.iter().for_each(|it| (it.give_actions)(world, it.kind, step));
            *world.resource_mut() =
                SimulationTick { tick: step.tick(), is_replay: step.is_replay() };
            *world.resource_mut() = time_of(step.tick(), tick_length);
            world.run_schedule(Simulate);
            types.predictions.iter().for_each(|it| (it.store)(world, entities, step));
            Ok(())
        });
        *world.resource_mut() = frame_time;
        draws.into_iter().for_each(|draw| draw(world, &net));
        Ok(outcome?)
    })
}

fn mark_simulated(world: &mut World, mut simulated: EntityHashSet) {
    let mut marked = world.query_filtered::<Entity, (With<Simulated>, With<Remote>)>();
    for entity in Vec::from_iter(marked.iter(world).filter(|entity| !simulated.remove(entity))) {
        world.entity_mut(entity).remove::<Simulated>();
    }
    simulated.into_iter().for_each(|entity| _ = world.entity_mut(entity).insert(Simulated));
}

/// A clock whose last step was one tick, as `Time<Fixed>` is on the server.
fn time_of(tick: u64, length: Duration) -> Time {
    let mut time = Time::default();
    time.advance_by(length.mul_f64(tick.saturating_sub(1) as f64));
    time.advance_by(length);
    time
}
