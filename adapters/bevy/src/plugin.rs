//! The plugin, and the order of its systems.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_state::app::{AppExtStates, StatesPlugin};
use bevy_time::TimePlugin;

use crate::mirror::Pose;
use crate::registry::{self, Registry};
use crate::{
    ConnectionState, NetClient, NetServer, Simulate, SimulationTick, client, server, simulate,
};

/// Add it to the server and to each client, after Bevy's own plugins and before registering anything.
///
/// The server ticks once in each of Bevy's fixed steps. `Time<Fixed>` must have the same whole number of
/// steps a second on both sides, from the first update on.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplicatePlugin;

/// The adapter's systems, for a game to order its own against.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReplicateSystems {
    /// In a server's `FixedPreUpdate` and a client's `PreUpdate`: takes in what has arrived.
    Receive,
    /// In a server's `FixedUpdate` and a client's `PostUpdate`: runs the schedule [`Simulate`].
    Simulate,
    /// In a server's `FixedLast` and a client's `PostUpdate`.
    Send,
}

/// The parts of a server's tick, in order.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Copying {
    Entities,
    Settings,
    Values,
    Tick,
}

impl Plugin for ReplicatePlugin {
    fn build(&self, app: &mut App) {
        if !app.is_plugin_added::<TimePlugin>() {
            app.add_plugins(TimePlugin);
        }
        if !app.is_plugin_added::<StatesPlugin>() {
            app.add_plugins(StatesPlugin);
        }
        let (has_server, has_client) = (resource_exists::<NetServer>, resource_exists::<NetClient>);
        let copying = (Copying::Entities, Copying::Settings, Copying::Values, Copying::Tick);
        let predicting = (ReplicateSystems::Simulate, ReplicateSystems::Send);
        app.init_resource::<Registry>()
            .init_resource::<SimulationTick>()
            .init_state::<ConnectionState>()
            .init_schedule(Simulate)
            .add_systems(PreStartup, registry::build_schema)
            .add_systems(First, (server::follow_host, client::follow_join).chain())
            .configure_sets(FixedPreUpdate, ReplicateSystems::Receive.run_if(has_server))
            .add_systems(FixedPreUpdate, server::receive.in_set(ReplicateSystems::Receive))
            .add_systems(
                FixedUpdate,
                simulate::on_server.in_set(ReplicateSystems::Simulate).run_if(has_server),
            )
            .configure_sets(FixedLast, ReplicateSystems::Send.run_if(has_server))
            .configure_sets(FixedLast, copying.chain().in_set(ReplicateSystems::Send))
            .add_systems(
                PreUpdate,
                client::receive.in_set(ReplicateSystems::Receive).run_if(has_client),
            )
            .configure_sets(
                PostUpdate,
                predicting
                    .chain()
                    .run_if(has_client)
                    .before(bevy_transform::TransformSystems::Propagate),
            )
            .add_systems(PostUpdate, simulate::on_client.in_set(ReplicateSystems::Simulate))
            .add_systems(PostUpdate, client::send.in_set(ReplicateSystems::Send));
        server::add_systems(app);
        registry::add_component::<Pose>(app);
    }
}
