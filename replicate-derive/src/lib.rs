//! The derive macro of replicate. Use it through `replicate-runtime`.
//!
//! `parse` reads a type into a `model`, `check` applies the rules that span several keys, and
//! `generate` writes constants and thin calls into the runtime.

mod check;
mod errors;
mod generate;
mod model;
mod parse;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

use crate::errors::Errors;

/// Makes a struct or enum replicate, as an object or as a value inside one.
///
/// Every field replicates unless it says otherwise. The type needs `Default` to be registered,
/// and no other derive.
///
/// ```
/// use replicate_runtime::prelude::*;
///
/// #[derive(Replicated, Default)]
/// struct Player {
///     #[rep(notify)]
///     health: u16,
///     #[rep(precision = 0.01)]
///     position: [f32; 3],
///     #[rep(cond = "OwnerOnly", array_size = 16)]
///     inventory: Vec<u32>,
///     #[rep(skip)]
///     hits_taken: u32,
/// }
///
/// impl Player {
///     fn on_rep_health(&mut self, old: u16) {
///         self.hits_taken += u32::from(self.health < old);
///     }
/// }
///
/// assert_eq!(Player::descriptor().properties().len(), 3);
/// ```
///
/// # Keys on a field
///
/// | Key | Meaning |
/// |---|---|
/// | `skip` | Local: never sent, never overwritten. |
/// | `notify`, `notify = "method"` | Calls `on_rep_<field>`, or the named method, on a change. |
/// | `notify_always` | Calls it on every receipt, even of a value that the copy had. |
/// | `cond = "OwnerOnly"` | The `Condition` that says who receives it. |
/// | `array_size = 32` | The most items of a `Vec` or `VecDeque` that are sent, 1 to 64. Without it, all arrive. |
/// | `max_len = 200` | The most bytes of a string or opaque value. Makes a `Vec<u8>` a blob. On a `FastArray` or `FastMap`, the most items. |
/// | `precision = 0.01` | Rounds floats to multiples of this step. |
/// | `range = -10.0..=10.0` | Clamps floats and integers. |
/// | `quat_bits = 12` | Sends a unit quaternion as three components of this many bits. |
/// | `non_finite` | Lets clients send a NaN or an infinity in this field. |
/// | `opaque` | Sends any `bitcode` type, whole. |
/// | `with = module` | Sends a type of any crate as what `module::to_wire` makes of it, and rebuilds it with `module::from_wire`. |
/// | `server` | Only the server writes it, in a type with `authority`. |
/// | `position` | This field is the object's place, for relevancy and priority. |
/// | `interpolate` | Clients can sample it between updates. `= "degrees"` or `"radians"` marks angles, and `"slerp"` a quaternion. |
/// | `body = "position"` | It is the `position`, `rotation`, `velocity` or `spin` of a physics body, which clients can forecast. |
/// | `pre_remove`, `post_add`, `post_change` | Calls `<key>_<field>`, or the method named as for `notify`, with the key of each such entry of a map or set, or the `ItemId` of each such item of a `FastArray`. |
///
/// A handler takes `&mut self`, then optionally the old value, then optionally a `&Context` or
/// `&mut Context`.
///
/// # Keys on the type
///
/// | Key | Meaning |
/// |---|---|
/// | `opt_in` | Only fields with a `#[rep]` replicate. |
/// | `name = "..."` | The type's name in a schema. |
/// | `crate = path` | Where the runtime is, if not at `::replicate_runtime`. |
/// | `context = Type` | The game's own value, which handlers reach through their `Context`. |
/// | `copy = "Manual"` | The `CopyMode` with which its objects start. |
/// | `pre_receive`, `post_receive` | Calls that method before or after an update is written. |
/// | `acquired`, `released` | Calls that method when a life of a pooled object begins or ends. |
/// | `singleton` | The server has at most one, which is always relevant, and `singleton::<T>()` finds it on both sides. |
/// | `always_relevant` | Its objects are relevant to every connection. |
/// | `owner_only` | Its objects are relevant to their owner alone. |
/// | `team_only` | Its objects are hidden from all but their team. |
/// | `use_owner_relevancy` | An object is relevant wherever the object that owns it is. |
/// | `keep_when_irrelevant` | A copy is kept, frozen, when its relevancy ends. |
/// | `authority = "Request"` | The owning client writes its objects. The value is their `Transfer` mode. |
/// | `input = Pad` | The owning client steers its objects with this [`Input`](derive@Input). |
/// | `predict` | The owning client predicts its objects, or with `= "Everyone"` each client that has them. The type needs `Clone`. |
/// | `rewind` | The server can read its objects as a client drew them. |
/// | `cull_distance = 150.0` | An object with a place is relevant to viewers nearer than this. |
/// | `priority = 3.0` | Its objects' weight when bandwidth is short, 1 by default. |
/// | `update_hz = 10` | The most updates of an object per second, 0.001 to 1000. |
/// | `dormancy = "DormantAll"` | The `Dormancy` with which its objects start. |
///
/// A key that could have no effect is a compile error. The full reference is
/// `docs/attributes.md`, in the package `replicate-runtime`.
#[proc_macro_derive(Replicated, attributes(rep))]
pub fn derive_replicated(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let item = parse::item(&input, &mut errors);
    check::item(&item, &mut errors);
    check::no_pulses(&item, &mut errors);
    check::stepped_object(&item, &mut errors);
    let parts = match errors.into_compile_errors() {
        None => vec![generate::impls(&item)],
        Some(errors) => vec![errors, generate::stubs(&item)],
    };
    parts.into_iter().chain([generate::stepping::markers(&item)]).map(TokenStream::from).collect()
}

/// Makes a struct the input that a player gives an object in one tick.
///
/// Its fields are replicated values of bounded size, and take the keys of
/// [`Replicated`](derive@Replicated) that bound a value. Its `Default` is the input of a player who
/// does nothing.
///
/// ```
/// use replicate_runtime::prelude::*;
///
/// #[derive(Input, Default)]
/// struct Pad {
///     #[rep(precision = 0.01, range = -1.0..=1.0)]
///     stick: [f32; 2],
///     #[rep(pulse)]
///     jump: bool,
/// }
///
/// #[derive(Replicated, Default)]
/// #[rep(input = Pad)]
/// struct Hero;
///
/// assert!(Schema::builder().tick_rate(60).register::<Hero>().build().is_ok());
/// ```
///
/// A field with `pulse` is a press: any value but its default counts in exactly one tick. The full
/// reference is `docs/inputs.md`, in the package `replicate-runtime`.
#[proc_macro_derive(Input, attributes(rep))]
pub fn derive_input(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let item = parse::item(&input, &mut errors);
    check::item(&item, &mut errors);
    check::input(&item, &mut errors);
    let parts = match errors.into_compile_errors() {
        None => vec![generate::impls(&item)],
        Some(errors) => vec![errors, generate::stubs(&item)],
    };
    parts.into_iter().chain([generate::stepping::input(&item)]).map(TokenStream::from).collect()
}

/// Makes a struct or enum the arguments of a remote call, or a message.
///
/// Its fields are replicated values, and take the keys of [`Replicated`](derive@Replicated) that
/// bound a value. It implements that trait too.
///
/// ```
/// use replicate_runtime::prelude::*;
///
/// #[derive(Replicated, Default)]
/// struct Player {
///     shots: u32,
/// }
///
/// #[derive(Rpc)]
/// #[rpc(on = Player, to = "Server", handler = "fire")]
/// struct Fire {
///     #[rep(range = 1..=3)]
///     burst: u32,
/// }
///
/// impl Player {
///     fn fire(&mut self, call: Fire) {
///         self.shots += call.burst;
///     }
/// }
///
/// assert!(Schema::builder().register::<Player>().register_rpc::<Fire>().build().is_ok());
/// ```
///
/// | Key | Meaning |
/// |---|---|
/// | `on = Type` | The type that it is called on. Without it, it is a message. |
/// | `to = "Server"` | Where it goes: `Server`, `Owner` or `Multicast`, or for a message `Server` or `Client`. |
/// | `unreliable` | It is sent once, and may be lost or overtaken. |
/// | `response = Type` | It is a request. Its sender gets one `Response` event, with such a value or the reason for none. |
/// | `timeout = 5` | The seconds for which a request waits, 10 by default. |
/// | `skip_owner` | A multicast leaves out the connection that owns the object. |
/// | `run_on_server` | The handler of a multicast also runs on the server, inside `call`. |
/// | `immediate` | A reliable message or response to a client does not wait for spawns, or for the objects that it names. |
/// | `any_caller` | Any connection that has the object may call it, and not only the owner. |
/// | `validate`, `validate = "method"` | A method of the RPC, whose refusal disconnects the caller. |
/// | `handler = "method"` | The object's method that takes the call. For a request it returns the response. Without one, the call is an event. |
///
/// The full reference is `docs/calls.md`, in the package `replicate-runtime`.
#[proc_macro_derive(Rpc, attributes(rpc, rep))]
pub fn derive_rpc(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    let mut errors = Errors::default();
    let (keys, written) = parse::rpc(&input, &mut errors);
    let item = parse::item(&input, &mut errors);
    check::item(&item, &mut errors);
    check::no_pulses(&item, &mut errors);
    check::rpc(&item, &keys, &written, &mut errors);
    let parts = match errors.into_compile_errors() {
        None => vec![generate::impls(&item), generate::rpc::impls(&item, &keys, &written)],
        Some(errors) => vec![errors, generate::stubs(&item), generate::rpc::stub(&item)],
    };
    parts.into_iter().map(TokenStream::from).collect()
}
