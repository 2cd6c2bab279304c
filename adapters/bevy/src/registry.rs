//! What a game registers, and the schema that is built from it.

use std::any::{Any, TypeId};
use std::sync::Arc;

use bevy_app::prelude::*;
use bevy_ecs::component::Mutable;
use bevy_ecs::entity::MapEntities;
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time};
use foldhash::HashMap;
use replicate_runtime::predict::Controlled;
use replicate_runtime::{CopyMode, Dormancy, Replicated, Rpc, Schema, SchemaBuilder, TypeRef};

use crate::Mistake;
use crate::client::copy_out::{self, CopyOut};
use crate::components::Predicts;
use crate::mirror::{Itself, Mirror, Root};
use crate::plugin::Copying;
use crate::rpc::{self, Deliver};
use crate::server::copy_in;
use crate::simulate::{self, Control, Prediction};

/// Registers what replicates. The server and its clients must register the same, in any order.
///
/// # Panics
///
/// Each method panics with a [`Mistake`] if the plugin is missing, or the type cannot work as declared.
pub trait AppReplicateExt {
    /// Has a component replicate, on the entities with [`Replicate`](crate::Replicate).
    fn replicate<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Replicated + Clone + Default + PartialEq;

    /// As [`replicate`](Self::replicate), for a component with the key `input`. Its entities get an
    /// [`Action`](crate::Action), and on their owner's side [`Controls`](crate::Controls).
    fn replicate_controlled<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Controlled + Clone + Default + PartialEq;

    /// Has a resource replicate to every client, for as long as the server has it.
    fn replicate_resource<R>(&mut self) -> &mut Self
    where
        R: Resource<Mutability = Mutable> + Replicated + Clone + Default + PartialEq;

    /// Has a call or a message arrive as the event [`FromClient`](crate::FromClient) or
    /// [`FromServer`](crate::FromServer). [`CommandsRpcExt`](crate::CommandsRpcExt) sends it.
    fn add_rpc<R: Rpc>(&mut self) -> &mut Self;

    /// As [`add_rpc`](Self::add_rpc), for one with [entities](crate::entity) among its fields.
    fn add_mapped_rpc<R: Rpc + MapEntities>(&mut self) -> &mut Self;

    /// Changes the runtime's schema, as for a limit, or for a type that the game uses through
    /// [`NetServer`](crate::NetServer) alone.
    fn edit_schema(
        &mut self,
        edit: impl FnOnce(SchemaBuilder) -> SchemaBuilder + Send + Sync + 'static,
    ) -> &mut Self;
}

type Edit = Box<dyn FnOnce(SchemaBuilder) -> SchemaBuilder + Send + Sync>;
pub(crate) type MapRpc = fn(&mut dyn Any, &mut dyn EntityMapper);

/// What the adapter does with each registered type. A component's *kind* is its place in `copy_out`.
#[derive(Default)]
pub(crate) struct Types {
    pub kinds: HashMap<TypeRef, u32>,
    pub copy_out: Vec<CopyOut>,
    pub predictions: Vec<Prediction>,
    pub controls: Vec<Control>,
    /// Whether the game has registered anything that needs steps on a client.
    pub is_stepped: bool,
    pub rpcs: Vec<Deliver>,
    pub mapped_rpcs: HashMap<TypeId, MapRpc>,
}

impl Types {
    pub fn kind<T: Replicated>(&self) -> Option<u32> {
        self.kinds.get(&TypeRef::of::<T>()).copied()
    }
}

#[derive(Resource, Default)]
pub(crate) struct Registry {
    edits: Vec<Edit>,
    types: Types,
    /// Set at the first update.
    pub built: Option<(Schema, Arc<Types>)>,
}

fn registry<'a>(app: &'a mut App, name: &'static str) -> &'a mut Registry {
    let registry = app.world_mut().get_resource_mut::<Registry>();
    let registry = registry.unwrap_or_else(|| panic!("{}", Mistake::NoPlugin(name))).into_inner();
    assert!(registry.built.is_none(), "{}", Mistake::TooLate(name));
    registry
}

/// Returns the type's kind, unless it has been registered before.
fn add_type<T: Replicated + Default>(app: &mut App, copy_out: CopyOut) -> Option<u32> {
    let Registry { edits, types, .. } = registry(app, T::descriptor().name());
    let kind = types.kind::<T>().is_none().then_some(types.copy_out.len() as u32)?;
    types.kinds.insert(TypeRef::of::<T>(), kind);
    types.copy_out.push(copy_out);
    edits.push(Box::new(SchemaBuilder::register::<T>));
    Some(kind)
}

pub(crate) fn add_component<M: Mirror>(app: &mut App) -> Option<u32> {
    let kind = add_type::<M::Wire>(app, copy_out::of_component::<M>())?;
    if M::Wire::descriptor().is_predicted() {
        registry(app, "").types.predictions.push(Prediction::of::<M>(kind));
    }
    copy_in::add_component::<M>(app, kind);
    Some(kind)
}

fn add_own_component<T>(app: &mut App) -> Option<u32>
where
    T: Component<Mutability = Mutable> + Replicated + Clone + Default + PartialEq,
{
    check_keys::<T>();
    let kind = add_component::<Itself<T>>(app)?;
    if T::descriptor().is_predicted() {
        app.register_required_components::<T, Predicts>();
        registry(app, "").types.is_stepped = true;
    }
    Some(kind)
}

/// The runtime takes these keys from an entity's root, and would ignore them on a component.
fn check_keys<T: Replicated>() {
    let (own, plain) = (T::descriptor(), Root::descriptor());
    let keys = [
        (
            own.cull_distance() != plain.cull_distance(),
            "cull_distance",
            "insert `CullDistance` instead",
        ),
        (own.priority() != plain.priority(), "priority", "insert `Priority` instead"),
        (own.update_hz().is_some(), "update_hz", "insert `UpdateRate` instead"),
        (own.dormancy() != Dormancy::Awake, "dormancy", "insert `Dormant` instead"),
        (own.is_always_relevant(), "always_relevant", "remove it, and insert no `CullDistance`"),
        (own.is_singleton(), "singleton", "make it a resource, and call `replicate_resource`"),
        (own.uses_owner_relevancy(), "use_owner_relevancy", "insert `ChildOf` instead"),
        (own.is_kept_when_irrelevant(), "keep_when_irrelevant", "insert `Dormant` instead"),
        (
            own.copy_mode() != CopyMode::Auto,
            "copy",
            "remove it; change detection decides what is copied",
        ),
        (own.transfer().is_some(), "authority", "give it `input` and `predict`, or send calls"),
    ];
    if let Some((_, key, fix)) = keys.into_iter().find(|key| key.0) {
        panic!("{}", Mistake::MisplacedKey { component: own.name(), key, fix });
    }
}

impl AppReplicateExt for App {
    fn replicate<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Replicated + Clone + Default + PartialEq,
    {
        assert!(!T::descriptor().takes_input(), "{}", Mistake::NoInput(T::descriptor().name()));
        add_own_component::<T>(self);
        self
    }

    fn replicate_controlled<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Controlled + Clone + Default + PartialEq,
    {
        if let Some(kind) = add_own_component::<T>(self) {
            self.register_required_components::<T, simulate::Action<T::Input>>();
            let types = &mut registry(self, "").types;
            types.controls.push(Control::of::<T>(kind));
            types.is_stepped = true;
        }
        self
    }

    fn replicate_resource<R>(&mut self) -> &mut Self
    where
        R: Resource<Mutability = Mutable> + Replicated + Clone + Default + PartialEq,
    {
        if add_type::<R>(self, copy_out::of_resource::<R>()).is_some() {
            self.add_systems(FixedLast, copy_in::resource::<R>.in_set(Copying::Values));
        }
        self
    }

    fn add_rpc<R: Rpc>(&mut self) -> &mut Self {
        let Registry { edits, types, .. } = registry(self, R::descriptor().name());
        edits.push(Box::new(SchemaBuilder::register_rpc::<R>));
        types.rpcs.push(rpc::deliver::<R>);
        self
    }

    fn add_mapped_rpc<R: Rpc + MapEntities>(&mut self) -> &mut Self {
        let map: MapRpc = |rpc, mut mapper| {
            rpc.downcast_mut::<R>().into_iter().for_each(|rpc| rpc.map_entities(&mut mapper));
        };
        registry(self.add_rpc::<R>(), "").types.mapped_rpcs.insert(TypeId::of::<R>(), map);
        self
    }

    fn edit_schema(
        &mut self,
        edit: impl FnOnce(SchemaBuilder) -> SchemaBuilder + Send + Sync + 'static,
    ) -> &mut Self {
        registry(self, "an edit of the schema").edits.push(Box::new(edit));
        self
    }
}

pub(crate) fn build_schema(mut registry: ResMut<Registry>, time: Res<Time<Fixed>>) {
    let hertz = time.timestep().as_secs_f64().recip().round() as u32;
    // A handler on the server would change the runtime's copy, and not Bevy's component.
    let base = Schema::builder().register::<Root>().tick_rate(hertz).notify_on_authority(false);
    let schema = registry.edits.drain(..).fold(base, |schema, edit| edit(schema)).build();
    let schema = schema.unwrap_or_else(|error| panic!("{error}"));
    if let Some(rpc) = schema.handled_rpcs().next() {
        panic!("{}", Mistake::Handler(rpc.to_owned()));
    }
    registry.built = Some((schema, Arc::new(std::mem::take(&mut registry.types))));
}
