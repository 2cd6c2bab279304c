//! The game's input, and its one step for both sides.

use replicate_runtime::prelude::*;

use crate::game::objects::{Gear, Racer};

#[derive(Input, Default)]
pub struct Pad {
    pub stick: i8,
    /// A press has a serial number, from 1.
    #[rep(pulse)]
    pub press: u32,
}

#[derive(Rpc)]
#[rpc(on = Racer, to = "Multicast")]
pub struct Flash;

/// A press that a step has been given, and what it has spawned.
pub struct Press {
    pub racer: Handle<Racer>,
    pub serial: u32,
    pub spawn: Option<Handle<Gear>>,
}

/// Each press is counted and flashes, and a few drop gear if the world `has_room`.
pub fn simulate(step: &mut Step, has_room: bool) -> Vec<Press> {
    let mut presses = Vec::new();
    for racer in step.simulated::<Racer>() {
        let serial = step.input(racer).press;
        if serial != 0 {
            step[racer].presses = step[racer].presses.wrapping_add(1);
            step.emit(racer, Flash).unwrap();
            let drops = has_room && serial.is_multiple_of(4);
            let spawn = drops.then(|| step.spawn(racer, Gear::default()).unwrap());
            presses.push(Press { racer, serial, spawn });
        }
    }
    presses
}
