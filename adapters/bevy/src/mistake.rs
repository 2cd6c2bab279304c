//! Mistakes in a game's use of the adapter.

/// A mistake in the game's code. Its text names the fix.
///
/// One in an app's set-up is a panic. Any other goes to Bevy's error handler.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Mistake {
    /// Something needs the plugin.
    #[error(
        "{0} needs the plugin: call `app.add_plugins(ReplicatePlugin)` first, on the server and on each client"
    )]
    NoPlugin(&'static str),
    /// The schema has been built by then.
    #[error("`{0}` is registered too late: register it before the app's first update")]
    TooLate(&'static str),
    /// A type key that is about a whole entity is on a component.
    #[error("`{key}` on `{component}` would have no effect, since it is a component: {fix}")]
    MisplacedKey {
        /// The component's type.
        component: &'static str,
        /// The key in its `#[rep]`.
        key: &'static str,
        /// What to write instead.
        fix: &'static str,
    },
    /// A component has the key `input`, and nothing gives it any.
    #[error("`{0}` takes input: register it with `app.replicate_controlled::<{0}>()`")]
    NoInput(&'static str),
    /// A handler would change the runtime's copy of a component, and not Bevy's.
    #[error(
        "`{0}` has a `handler`: remove that key, and observe `FromClient<{0}>` or `FromServer<{0}>`"
    )]
    Handler(String),
    /// An entity has `Replicate`, and nothing to replicate.
    #[error(
        "{0} has `Replicate` but no registered component: call `app.replicate::<T>()` for each, on both sides"
    )]
    NothingRegistered(bevy_ecs::entity::Entity),
    /// A field's entities were not mapped.
    #[error(
        "a field has `with = replicate_bevy::entity`, but is not mapped: give it `#[entities]` too, and register an RPC with `add_mapped_rpc`"
    )]
    Unmapped,
    /// The two sides have registered different things.
    #[error(
        "{0}: give both apps `ReplicatePlugin`, the same `Time<Fixed>`, and the same calls of `replicate` and `add_rpc`"
    )]
    Mismatch(String),
    /// A call's entity lacks the component that the RPC is `on`.
    #[error("`{rpc}` is called on {entity}, which needs `Replicate` and a `{component}`")]
    NoTarget {
        /// The RPC's type.
        rpc: &'static str,
        /// The entity that it was called on.
        entity: bevy_ecs::entity::Entity,
        /// The type that it is `on`.
        component: &'static str,
    },
}
