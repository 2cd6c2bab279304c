pub use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
pub use std::time::Duration;

pub use replicate_runtime::sim::Simulation;
pub use replicate_runtime::*;
pub use replicate_tests::{Script, delayed, faulty, simulate};

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Player(pub u8);

/// A settled simulation of one object and one client, whose acknowledgements are delayed.
pub fn watch<T: Replicated + Default>(value: T) -> (Simulation, ConnectionId, Handle<T>) {
    let mut sim = simulate!(T, Player);
    let (client, object) = (sim.connect(delayed()), sim.spawn(value));
    sim.sync();
    (sim, client, object)
}

/// The bytes of the packet that an edit brings, apart from its header, once the copy agrees.
#[track_caller]
pub fn cost<T: Replicated + Default + PartialEq>(value: T, edit: impl FnOnce(&mut T)) -> usize {
    const HEADER_BYTES: usize = 5;

    let (mut sim, client, object) = watch(value);
    // The history is shorter than this.
    sim.steps(100);
    edit(sim.edit(object));
    let mut bytes = 0;
    sim.step_with(|_, packet| bytes += packet.len() - HEADER_BYTES);
    sim.sync();
    assert!(*sim.copy(client, object) == sim.server()[object]);
    bytes
}
