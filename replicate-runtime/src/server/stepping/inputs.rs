//! One client's inputs, from their arrival to their ticks.
//!
//! An input is for one tick, and is dropped if it comes later. A press is the exception: the client
//! repeats it until a report acknowledges it, and a late one takes the place of a later tick's input.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::rewind::Limits;
use crate::base::error::PacketError;
use crate::base::id::{ConnectionId, ObjectId};
use crate::base::limits::MAX_WAITING_PRESSES;
use crate::base::time::MAX_LEAD;
use crate::protocol::wire::{InputFrame, InputMessage, KnownObjects, ObjectInput, Report};
use crate::schema::Schema;
use crate::server::world::World;
use crate::store::Words;

/// The most ticks that are remembered as heard, past those whose presses have all come.
const MAX_HEARD: usize = 4096;
/// Once a tick has read inputs of this weight, it reads no more of that client's. A bit can stand for
/// a whole input, so the size of packets does not bound the work.
const MAX_TICK_WEIGHT: usize = 2 * InputMessage::MAX_WEIGHT;

/// How one client's inputs have reached the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputStats {
    /// The ticks whose inputs were there in time.
    pub on_time: u64,
    /// The ticks whose inputs were not, since the first that was.
    pub missing: u64,
    /// The ticks for which the inputs of `on_time` have waited, in all.
    pub ticks_waited: u64,
    /// The presses that came after their tick, and so counted in a later one.
    pub late_presses: u64,
}

/// When a player made an input.
#[derive(Clone, Copy)]
struct Moment {
    /// The render tick that the client claims.
    view: f64,
    /// The first tick in which the server could have used the input.
    arrived: u64,
}

/// What is kept for one object that the client controls.
struct Control {
    object_type: usize,
    /// The last input that it was given, and the tick of that.
    last: Option<(Words, u64)>,
    /// The presses that wait for a tick, oldest first.
    presses: VecDeque<(Words, Moment)>,
}

#[derive(Default)]
pub(super) struct Inputs {
    pub stats: InputStats,
    /// The frames of ticks to come, each with the first tick in which it was here.
    waiting: BTreeMap<u64, (InputFrame, u64)>,
    controls: BTreeMap<ObjectId, Control>,
    known: KnownObjects,
    newest: u64,
    /// Every press up to this tick has come.
    presses_through: u64,
    /// The later ticks whose frames have come.
    heard: BTreeSet<u64>,
    /// The oldest tick that was first heard of since the last tick began, and before that one.
    first_heard: [Option<u64>; 2],
    /// How many ticks before its tick the last input's view lay.
    view_age: Option<f64>,
    /// The weight of the frames that have been read since the last tick began.
    weight_read: usize,
}

impl Inputs {
    /// Takes a message, and returns the report that it acknowledges. `next` is the first tick whose
    /// inputs have not been taken.
    pub fn receive(
        &mut self,
        bytes: &[u8],
        from: ConnectionId,
        next: u64,
        world: &World,
    ) -> Result<u64, PacketError> {
        let schema = world.schema();
        if self.weight_read > MAX_TICK_WEIGHT {
            return Err(PacketError::Stale);
        }
        let message = InputMessage::read(bytes, schema, next, &self.known)?;
        self.weight_read += message.frames.iter().map(InputFrame::weight).sum::<usize>();
        let newest = message.frames[0].tick;
        if newest > next + schema.ticks(MAX_LEAD) {
            return Err(PacketError::OutOfBounds);
        }
        if let Some(oldest) = message.frames.iter().rfind(|frame| frame.tick > self.newest) {
            self.first_heard[0].get_or_insert(oldest.tick);
            self.known.follow(&message.frames[0]);
            self.newest = newest;
        }
        for mut frame in message.frames.into_iter().rev() {
            let is_new = frame.tick > self.presses_through && self.heard.insert(frame.tick);
            frame
                .inputs
                .retain(|input| is_controlled(input.object, input.object_type, from, world));
            if frame.tick >= next {
                self.waiting.entry(frame.tick).or_insert((frame, next));
            } else if is_new {
                let moment = Moment { view: frame.view(), arrived: next };
                for press in frame.inputs.into_iter().filter(|input| input.is_press(schema)) {
                    self.stats.late_presses += 1;
                    self.control(&press).queue(press.words, moment);
                }
            }
        }
        if message.is_complete {
            self.presses_through = self.presses_through.max(newest);
        }
        while self.heard.first().is_some_and(|&tick| tick <= self.presses_through)
            || self.heard.len() > MAX_HEARD
        {
            self.heard.pop_first();
        }
        Ok(message.acked)
    }

    fn control(&mut self, input: &ObjectInput) -> &mut Control {
        let new = Control { object_type: input.object_type, last: None, presses: VecDeque::new() };
        self.controls.entry(input.object).or_insert(new)
    }

    /// Gives each object its one input for `tick`.
    pub fn take(&mut self, tick: u64, from: ConnectionId, limits: Limits, world: &World) {
        self.first_heard = [None, self.first_heard[0]];
        self.weight_read = 0;
        let mut moment = None;
        if let Some((frame, arrived)) = self.waiting.remove(&tick) {
            self.stats.on_time += 1;
            self.stats.ticks_waited += tick - arrived;
            let made = *moment.insert(Moment { view: frame.view(), arrived });
            for input in frame.inputs {
                match input.is_press(world.schema()) {
                    true => self.control(&input).queue_on_time(input.words, made, world.schema()),
                    false => self.control(&input).last = Some((input.words.clone(), tick)),
                }
            }
        } else {
            self.stats.missing += u64::from(self.stats.on_time > 0);
        }
        self.controls.retain(|&id, control| is_controlled(id, control.object_type, from, world));
        for control in self.controls.values_mut() {
            if let Some((words, made)) = control.presses.pop_front() {
                (control.last, moment) = (Some((words, tick)), Some(made));
            }
        }
        if let Some(Moment { view, arrived }) = moment {
            self.view_age = Some(limits.clamp(tick as f64 - view, tick - arrived));
        }
    }

    /// An object's input in `tick`, which has been taken, and whether the client made it.
    pub fn get(&self, id: ObjectId, tick: u64, schema: &Schema) -> Option<(Words, bool)> {
        let control = self.controls.get(&id)?;
        let (last, given) = control.last.as_ref()?;
        Some((schema.held_input(control.object_type, last, tick - given)?, *given == tick))
    }

    pub fn view(&self, tick: u64) -> Option<f64> {
        Some(tick as f64 - self.view_age?)
    }

    /// What the report of the tick that has been taken says of inputs.
    pub fn report(&self) -> Report {
        let (presses_through, first_heard) = (self.presses_through, self.first_heard[1]);
        Report { presses_through, first_heard, deeds: Vec::new() }
    }
}

impl Control {
    /// A press waits behind the late ones, so that presses keep their order. But it overtakes equal
    /// ones: a held pulse would never let those drain, and so would delay the whole input.
    fn queue_on_time(&mut self, press: Words, made: Moment, schema: &Schema) {
        let layout = schema.input_layout(self.object_type).expect("the type takes input");
        match self.presses.iter().all(|(late, _)| layout.has_same_pulses(late, &press)) {
            true => self.presses.push_front((press, made)),
            false => self.queue(press, made),
        }
    }

    fn queue(&mut self, press: Words, made: Moment) {
        // An honest client has fewer unacknowledged presses than this.
        if self.presses.len() < MAX_WAITING_PRESSES {
            self.presses.push_back((press, made));
        }
    }
}

fn is_controlled(id: ObjectId, object_type: usize, by: ConnectionId, world: &World) -> bool {
    world.block_of(id).is_ok_and(|block| {
        block.object_type() == object_type && block.details(id.slot()).access.owner == Some(by)
    })
}
