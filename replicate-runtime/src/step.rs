//! One tick of the game's simulation, which is the same code on a server and on a client.
//!
//! [`Step`] has no state. Each method passes its work to the side that runs it.

use std::fmt;
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId, no_such_object};
use crate::client::{Client, ClientStep};
#[cfg(doc)]
use crate::event::ClientEvent;
use crate::model::declare::{Replicated, Spec};
use crate::model::rpc::CallToClients;
use crate::model::stepping::{Controlled, Predicted, Rewind};
use crate::model::value::{Restore, Wire};
use crate::server::Server;
use crate::store::Words;

impl Server {
    /// Runs the game's simulation for the coming tick, with the inputs that clients have made for it.
    /// Call it between the tick's [`receive`](Self::receive) and its [`tick`](Self::tick).
    ///
    /// Several calls before one tick all see the same inputs. A tick without any call drops its inputs.
    pub fn step<R>(&mut self, simulate: impl FnOnce(&mut Step<'_>) -> R) -> R {
        self.begin_step();
        HAS_SERVER_STEPPED.store(true, Ordering::Relaxed);
        simulate(&mut Step(Side::Server(ServerStep(self))))
    }
}

impl Client {
    /// Makes the inputs that are due, and runs the game's simulation of their ticks on the objects
    /// that this client predicts. Call it every frame, after the frame's packets have been received.
    ///
    /// If the server's state of a past tick differs from the prediction, it first goes back to that
    /// state and runs the later ticks again. So a frame has no step, one, or many. It also calls
    /// [`begin_frame`](Self::begin_frame), unless the game has since the last `predict`.
    ///
    /// # Errors
    ///
    /// The first that `simulate` returns. The remaining steps still run.
    pub fn predict(
        &mut self,
        now: Duration,
        mut simulate: impl FnMut(&mut Step<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut first_error = None;
        self.run_steps(now, &mut |step| {
            let outcome = simulate(&mut Step(Side::Client(step)));
            first_error = first_error.take().or(outcome.err());
        });
        first_error.map_or(Ok(()), Err)
    }
}

/// One tick of the game, as [`Server::step`] and [`Client::predict`] both give it.
///
/// The server *simulates* every object, and a client those that it predicts. A client can read its
/// other copies, and not change them. A tick can run many times on a client, so a step must depend on
/// nothing but the objects, the inputs, what never changes and what it [keeps](Self::keep).
///
/// `step[handle]` is [`get`](Self::get) or [`get_mut`](Self::get_mut) for an object that must be
/// there: it panics without one.
pub struct Step<'a>(Side<'a>);

enum Side<'a> {
    Server(ServerStep<'a>),
    Client(ClientStep<'a>),
}

/// A step is compiled for both sides. In a program that never calls [`Server::step`], such as a page,
/// this is never written, which lets the optimizer leave out the server's side and all that it calls.
static HAS_SERVER_STEPPED: AtomicBool = AtomicBool::new(false);

struct ServerStep<'a>(&'a mut Server);

impl Deref for ServerStep<'_> {
    type Target = Server;

    #[inline(always)]
    fn deref(&self) -> &Server {
        assert!(HAS_SERVER_STEPPED.load(Ordering::Relaxed));
        self.0
    }
}

impl DerefMut for ServerStep<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Server {
        assert!(HAS_SERVER_STEPPED.load(Ordering::Relaxed));
        self.0
    }
}

/// The items of whichever side is running.
fn either<T>(
    server: Option<impl Iterator<Item = T>>,
    client: Option<impl Iterator<Item = T>>,
) -> impl Iterator<Item = T> {
    server.into_iter().flatten().chain(client.into_iter().flatten())
}

/// The tick.
impl Step<'_> {
    /// The number of the tick that this step leads to.
    pub fn tick(&self) -> u64 {
        match &self.0 {
            Side::Server(server) => server.current_tick() + 1,
            Side::Client(client) => client.tick(),
        }
    }

    /// The seconds in a tick, by the schema's [tick rate](crate::SchemaBuilder::tick_rate).
    pub fn dt(&self) -> f32 {
        match &self.0 {
            Side::Server(server) => server.schema(),
            Side::Client(client) => client.schema(),
        }
        .tick_length()
        .as_secs_f32()
    }

    /// The server, if it is the one that runs this step. Use it for what clients are not to predict,
    /// such as damage.
    pub fn server(&mut self) -> Option<&mut Server> {
        match &mut self.0 {
            Side::Server(server) => Some(server),
            Side::Client(_) => None,
        }
    }

    /// Whether this client has run this tick before.
    pub fn is_replay(&self) -> bool {
        matches!(&self.0, Side::Client(client) if client.is_replay())
    }

    /// Whether the objects have just been given the server's state, in a rollback or as a prediction
    /// starts. A game that also holds them elsewhere, as in a physics engine, must then copy them there.
    pub fn is_corrected(&self) -> bool {
        matches!(&self.0, Side::Client(client) if client.is_corrected())
    }

    /// Makes a value of the game's own, such as a physics world, roll back with the objects. Call it
    /// at the start of every step, and for several values in the same order.
    ///
    /// A client saves a clone. After a rollback it instead restores the clone that it saved for this
    /// tick. On the server it does nothing.
    pub fn keep<S: Clone + Send + Sync + 'static>(&mut self, value: &mut S) {
        if let Side::Client(client) = &mut self.0 {
            client.keep(value);
        }
    }
}

/// Inputs.
impl Step<'_> {
    /// An object's input for this tick.
    ///
    /// If that is [missing](Self::has_input), it is the last one without its pulses, for a quarter of
    /// a second, and then the input's `Default`.
    pub fn input<T: Controlled>(&self, object: Handle<T>) -> T::Input {
        let vocabulary = match &self.0 {
            Side::Server(server) => server.vocabulary(),
            Side::Client(client) => client.vocabulary(),
        };
        self.words_of(object).map_or_else(T::Input::default, |(words, _)| {
            T::Input::load(&Spec::new("", ""), &mut Restore::new(&words, vocabulary))
        })
    }

    /// Whether the object's owner made its input for this tick. If not, the input is late or lost,
    /// or there is no owner, or this is another player's client.
    pub fn has_input<T: Controlled>(&self, object: Handle<T>) -> bool {
        self.words_of(object).is_some_and(|(_, is_made)| is_made)
    }

    fn words_of<T: Controlled>(&self, object: Handle<T>) -> Option<(Words, bool)> {
        // A handle of the wrong type must not load another type's input.
        self.get(object)?;
        match &self.0 {
            Side::Server(server) => server.step_input(object.id()),
            Side::Client(client) => client.input(object.id()),
        }
    }

    /// The `rewind` objects as the owner of `viewer` drew them, when it made this tick's input.
    ///
    /// The server goes back no further than [`max_rewind`](crate::ServerConfig::max_rewind), nor much
    /// further than that client's measured delay. For an object that no client steers, it gives the
    /// last tick. A client gives what it drew itself.
    pub fn seen_by(&self, viewer: impl Into<ObjectId>) -> Seen<'_> {
        Seen { step: self, viewer: viewer.into() }
    }
}

/// Objects.
impl Step<'_> {
    /// The objects of type `T` that this side simulates, in order of id.
    pub fn simulated<T: Replicated>(&self) -> Vec<Handle<T>> {
        match &self.0 {
            Side::Server(server) => server.iter().map(|(handle, _)| handle).collect(),
            Side::Client(client) => client.predicted().map(|(handle, _)| handle).collect(),
        }
    }

    /// The same objects, to be changed.
    pub fn iter_mut<T: Replicated>(&mut self) -> impl Iterator<Item = (Handle<T>, &mut T)> {
        match &mut self.0 {
            Side::Server(server) => either(Some(server.iter_mut()), None),
            Side::Client(client) => either(None, Some(client.predicted_mut())),
        }
    }

    /// Every object of type `T` that [`get`](Self::get) gives, in no promised order.
    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        match &self.0 {
            Side::Server(server) => either(Some(server.iter()), None),
            Side::Client(client) => either(None, Some(client.iter())),
        }
    }

    /// An object's value. On a client that does not predict the object, it is the newest copy.
    #[inline]
    pub fn get<T: Replicated>(&self, object: Handle<T>) -> Option<&T> {
        match &self.0 {
            Side::Server(server) => server.get(object),
            Side::Client(client) => client.get(object.id()),
        }
    }

    /// An object's value, to be changed, if this side simulates the object.
    #[inline]
    pub fn get_mut<T: Replicated>(&mut self, object: Handle<T>) -> Option<&mut T> {
        match &mut self.0 {
            Side::Server(server) => server.get_mut(object),
            Side::Client(client) => client.get_mut(object.id()),
        }
    }

    /// An object's subobject of type `T`. Of several, it is the first in order of id.
    pub fn component<T: Replicated>(&self, parent: impl Into<ObjectId>) -> Option<Handle<T>> {
        self.subobjects(parent).map(Handle::from).find(|&subobject| self.get(subobject).is_some())
    }

    /// The subobjects directly under an object, in order of id.
    pub fn subobjects(&self, parent: impl Into<ObjectId>) -> impl Iterator<Item = ObjectId> {
        let parent = parent.into();
        match &self.0 {
            Side::Server(server) => either(Some(server.subobjects(parent)), None),
            Side::Client(client) => either(None, Some(client.subobjects(parent))),
        }
    }

    /// Says that this tick's change to a root and its subobjects is a jump, as
    /// [`Server::teleport`] does.
    pub fn teleport(&mut self, object: impl Into<ObjectId>) -> Result<(), Error> {
        match &mut self.0 {
            Side::Server(server) => return server.teleport(object),
            Side::Client(client) => client.teleport(object.into()),
        }
        Ok(())
    }
}

/// Spawns and effects.
impl Step<'_> {
    /// Spawns an object for `source`, such as a ship's bullet. The owner of `source` owns it.
    ///
    /// A client that predicts `source` has the object at once, under a
    /// [provisional](ObjectId::is_provisional) id. [`ClientEvent::SpawnConfirmed`] or
    /// [`ClientEvent::SpawnWithdrawn`] follows. Another client spawns nothing, and gets a handle that
    /// names nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NoSuchObject`] if `source` is gone, and those of [`Server::spawn`].
    pub fn spawn<T: Predicted>(
        &mut self,
        source: impl Into<ObjectId>,
        value: T,
    ) -> Result<Handle<T>, Error> {
        self.add(source.into(), value, false)
    }

    /// As [`spawn`](Self::spawn), but the server takes the object from its [pool](Server::acquire).
    pub fn acquire<T: Predicted>(
        &mut self,
        source: impl Into<ObjectId>,
        value: T,
    ) -> Result<Handle<T>, Error> {
        self.add(source.into(), value, true)
    }

    fn add<T: Predicted>(
        &mut self,
        source: ObjectId,
        value: T,
        is_pooled: bool,
    ) -> Result<Handle<T>, Error> {
        match &mut self.0 {
            Side::Server(server) => server.step_spawn(source, value, is_pooled),
            Side::Client(client) => client.spawn(source, value),
        }
    }

    /// Ends an object and its subobjects, if this side simulates it. A pooled one returns to its pool.
    pub fn despawn(&mut self, object: impl Into<ObjectId>) {
        match &mut self.0 {
            Side::Server(server) => server.step_despawn(object.into()),
            Side::Client(client) => client.despawn(object.into()),
        }
    }

    /// Makes a call to clients that runs once on each, however often the step is replayed.
    ///
    /// A client that predicts `source` runs it at once. If the server turns out not to have made it
    /// within 100 ms of that tick, [`ClientEvent::EffectCancelled`] follows. Other clients get it as
    /// any [call](Server::call).
    ///
    /// # Errors
    ///
    /// [`Error::CallTooLarge`] past 1 KiB, and [`Error::QueueFull`] as for a call.
    pub fn emit<E: CallToClients>(
        &mut self,
        source: Handle<E::Target>,
        effect: E,
    ) -> Result<(), Error> {
        self.get(source).ok_or(Error::NoSuchObject(source.id()))?;
        match &mut self.0 {
            Side::Server(server) => server.step_emit(source.id(), &effect),
            Side::Client(client) => client.emit(source.id(), &effect),
        }
    }
}

/// As [`get`](Self::get), but it panics if the object is absent.
impl<T: Replicated> Index<Handle<T>> for Step<'_> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, object: Handle<T>) -> &T {
        let Some(value) = self.get(object) else { no_such_object("step", object) };
        value
    }
}

/// As [`get_mut`](Self::get_mut), but it panics if this side does not simulate the object.
impl<T: Replicated> IndexMut<Handle<T>> for Step<'_> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, object: Handle<T>) -> &mut T {
        let Some(value) = self.get_mut(object) else { no_such_object("step", object) };
        value
    }
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Step").field("tick", &self.tick()).finish_non_exhaustive()
    }
}

/// The `rewind` objects as one player drew them. See [`Step::seen_by`].
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    step: &'a Step<'a>,
    viewer: ObjectId,
}

impl Seen<'_> {
    /// The render tick at which the player drew the objects that it does not predict.
    pub fn tick(self) -> f64 {
        match &self.step.0 {
            Side::Server(server) => server.view_of(self.viewer),
            Side::Client(client) => client.view(),
        }
    }

    /// An object as [`Client::sample`] gave it to the player. It is `None` if the object has been
    /// spawned, teleported or ended since, so that a shot never counts against a later life.
    ///
    /// An object that the player predicts is given as of the last tick.
    pub fn get<T: Rewind + Default>(self, object: Handle<T>) -> Option<T> {
        match &self.step.0 {
            Side::Server(server) => server.seen(self.viewer, object.id()),
            Side::Client(client) => client.seen(object.id()),
        }
    }

    /// Every object of type `T` that [`get`](Self::get) gives, in no promised order.
    pub fn iter<T: Rewind + Default>(self) -> impl Iterator<Item = (Handle<T>, T)> {
        self.step.iter().filter_map(move |(handle, _)| Some((handle, self.get(handle)?)))
    }
}
