//! A seeded game that keeps using every feature, within a fixed population. The fuzz targets play
//! it too.
//!
//! It puts up with whatever its clients do, so it ignores the calls that are refused.

mod host;
mod levels;
mod player;
mod stepping;
mod types;

use fastrand::Rng;
use replicate_runtime::prelude::*;

pub use self::host::Host;
pub use self::levels::load;
pub use self::player::play;
pub use self::types::*;

/// One of the objects, whatever order they come in.
fn pick<'a, T: Replicated>(
    objects: impl Iterator<Item = (Handle<T>, &'a T)>,
    rng: &mut Rng,
) -> Option<Handle<T>> {
    let mut handles: Vec<_> = objects.map(|(handle, _)| handle).collect();
    handles.sort_by_key(|handle| handle.id());
    rng.choice(handles)
}

/// Checks that a client has the public values of all that is relevant to it, and no copy of an
/// object that has ended.
#[track_caller]
pub fn assert_converged(server: &Server, client: &Client) {
    assert_copies(server, client, |hero: &Hero| {
        format!("{:?}", (hero.place, &hero.stats, &hero.map, &hero.bag, &hero.notes, hero.rival))
    });
    assert_copies(server, client, |state: &Match| format!("{state:?}"));
    assert_copies(server, client, |gear: &Gear| format!("{gear:?}"));
    assert_copies(server, client, |shot: &Shot| format!("{shot:?}"));
    assert_copies(server, client, |beacon: &Beacon| format!("{beacon:?}"));
    assert_copies(server, client, |cart: &Cart| format!("{cart:?}"));
    assert_copies(server, client, |dust: &Dust| format!("{dust:?}"));
    assert_copies(server, client, |gate: &levels::Gate| {
        format!("{:?}", (&gate.sign, gate.width, &gate.bars))
    });
    assert_copies(server, client, |wheel: &Wheel| format!("{wheel:?}"));
}

/// Values are compared as text, since a client can write a NaN.
#[track_caller]
fn assert_copies<T: Replicated>(server: &Server, client: &Client, public: fn(&T) -> String) {
    let connection = client.connection_id().expect("the client is connected");
    for (object, value) in server.iter::<T>() {
        if server.explain(connection, object).unwrap().relevant {
            assert_eq!(client.get(object).map(public), Some(public(value)), "{object:?}");
        }
    }
    for (object, _) in client.iter::<T>() {
        assert!(server.contains(object), "{object:?} has outlived its object");
    }
}
