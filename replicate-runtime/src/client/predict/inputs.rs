//! The player's inputs: from the game's frames to ticks, and from there to the server.

use std::collections::{BTreeMap, VecDeque};

use crate::base::error::Error;
use crate::base::id::ObjectId;
use crate::base::limits::{MAX_FRAME_WEIGHT, MAX_WAITING_PRESSES};
use crate::base::time::CATCH_UP;
use crate::client::replica::Copies;
use crate::event::OverflowWarnings;
use crate::model::stepping::Input;
use crate::model::value::{Bound, Capture};
use crate::protocol::wire::{BitWriter, InputFrame, InputMessage, KnownObjects, ObjectInput};
use crate::schema::{InputLayout, Schema};
use crate::store::Words;

/// Presses that the server has not acknowledged are repeated in one message of this many.
const REPEAT_EVERY: u32 = 4;
/// While those weigh this much, no tick takes another press.
const MAX_UNACKED_WEIGHT: usize = 2 * MAX_FRAME_WEIGHT;

/// What the game has set for one object.
struct Control {
    object_type: usize,
    /// The last input, with any pulses that it had.
    last: Words,
    /// Whether that was the same as the one before it.
    is_steady: bool,
    /// The presses that wait for a tick, each with its view.
    presses: VecDeque<(Words, Option<f64>)>,
}

pub(super) struct Inputs {
    schema: Schema,
    controls: BTreeMap<ObjectId, Control>,
    /// The most that the controls' inputs can weigh together.
    weight: usize,
    /// The view of the newest input, until a tick takes it.
    view: Option<f64>,
    /// Whether the player has changed an input that was steady, since the last tick.
    has_started: bool,
    /// Oldest first. They reach back as far as a replay or a message does.
    frames: VecDeque<InputFrame>,
    /// The presses that the server has not acknowledged, as frames without the other inputs.
    unacked: VecDeque<InputFrame>,
    presses_through: u64,
    known: KnownObjects,
    /// For each of the last messages, newest first, the newest tick that it had.
    sent: VecDeque<u64>,
    messages: u32,
    capture: Capture,
    warned: OverflowWarnings,
}

impl Inputs {
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            controls: BTreeMap::new(),
            weight: 0,
            view: None,
            has_started: false,
            frames: VecDeque::new(),
            unacked: VecDeque::new(),
            presses_through: 0,
            known: KnownObjects::default(),
            sent: VecDeque::new(),
            messages: 0,
            capture: Capture::new(schema.vocabulary()),
            warned: OverflowWarnings::default(),
        }
    }

    /// Sets the input of an object that this client owns.
    pub fn set<I: Input>(
        &mut self,
        id: ObjectId,
        input: &I,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let object_type = copies.slots().get(id)?.object_type();
        let layout = layout(&self.schema, object_type);
        self.capture.object(input, None);
        let (words, overflows) = (self.capture.words(), self.capture.overflows());
        let mut fields = layout.node.parts(words).zip(I::DESCRIPTOR.properties());
        let exact = fields
            .find(|((node, words), _)| !node.is_finite(words))
            .map(|(_, it)| (it.spec.owner, it.name()));
        let quantized =
            overflows.iter().find(|it| it.bound == Bound::Finite).map(|it| (it.owner, it.field));
        if let Some((type_name, field)) = quantized.or(exact) {
            return Err(Error::ValueNotFinite { type_name, field });
        }
        if !self.controls.contains_key(&id) {
            if self.weight + weight(layout) > MAX_FRAME_WEIGHT {
                return Err(Error::TooManyInputs);
            }
            self.weight += weight(layout);
        }
        let warnings = overflows.iter().filter_map(|&it| self.warned.once(object_type, id, it));
        warnings.for_each(|warning| copies.game.events.warn(warning));

        let idle = || Control {
            object_type,
            last: layout.idle.clone(),
            is_steady: true,
            presses: VecDeque::new(),
        };
        let control = self.controls.entry(id).or_insert_with(idle);
        self.view = copies.scene().view();
        if layout.is_press(words) {
            // A pulse that is set in frame after frame is a held button, which counts once a tick.
            if layout.has_same_pulses(&control.last, words) {
                control.presses.pop_back();
            }
            if control.presses.len() < MAX_WAITING_PRESSES {
                control.presses.push_back((words.into(), self.view));
            }
        }
        let is_same = *control.last == *words;
        self.has_started |= std::mem::replace(&mut control.is_steady, is_same) && !is_same;
        control.last = words.into();
        Ok(())
    }

    /// Whether the player has just begun to do something, and waits to see it.
    pub fn has_started(&self) -> bool {
        self.has_started
    }

    pub fn newest(&self) -> Option<u64> {
        Some(self.frames.back()?.tick)
    }

    /// Makes the frames up to `due`, but none for a tick that is long past or has been `reported`.
    pub fn make_frames(&mut self, due: u64, reported: u64, copies: &Copies) {
        self.controls.retain(|&id, _| copies.is_owned(id));
        let weights = self.controls.values().map(|it| weight(layout(&self.schema, it.object_type)));
        self.weight = weights.sum();
        let past = due.saturating_sub(self.schema.ticks(CATCH_UP)).max(reported);
        for tick in self.newest().unwrap_or(0).max(past) + 1..=due {
            self.make_frame(tick, copies.scene().view());
        }
    }

    fn make_frame(&mut self, tick: u64, drawn: Option<f64>) {
        let mut view = self.view.take().or(drawn);
        let has_room =
            self.unacked.iter().map(InputFrame::weight).sum::<usize>() < MAX_UNACKED_WEIGHT;
        let (mut inputs, mut presses) = (Vec::new(), Vec::new());
        for (&object, control) in &mut self.controls {
            let input = |words| ObjectInput { object, object_type: control.object_type, words };
            inputs.push(match control.presses.pop_front_if(|_| has_room) {
                Some((words, made)) => {
                    view = made.or(view);
                    presses.push_mut(input(words)).clone()
                }
                None => {
                    input(layout(&self.schema, control.object_type).without_pulses(&control.last))
                }
            });
        }
        let view = view.unwrap_or(tick as f64);
        if !presses.is_empty() {
            self.unacked.push_back(InputFrame::new(tick, view, presses));
        }
        self.known.follow(self.frames.push_back_mut(InputFrame::new(tick, view, inputs)));
        self.has_started = false;
    }

    /// The frame of `tick`, or else the last before it.
    fn frame(&self, tick: u64) -> Option<&InputFrame> {
        self.frames.get(self.frames.partition_point(|frame| frame.tick <= tick).checked_sub(1)?)
    }

    /// An object's input in `tick`, unless it is idle, and whether it was made for that tick.
    pub fn get(&self, id: ObjectId, tick: u64) -> Option<(Words, bool)> {
        let frame = self.frame(tick)?;
        let input = &frame.inputs[frame.inputs.binary_search_by_key(&id, |it| it.object).ok()?];
        let words = self.schema.held_input(input.object_type, &input.words, tick - frame.tick)?;
        Some((words, frame.tick == tick))
    }

    /// The render tick that the player was shown when the input of `tick` was made.
    pub fn view(&self, tick: u64) -> Option<f64> {
        self.frame(tick).map(|frame| frame.view() + (tick - frame.tick) as f64)
    }

    /// Forgets what no replay after `confirmed` needs, and the presses that the server has.
    pub fn confirm(&mut self, confirmed: u64, presses_through: u64) {
        self.presses_through = self.presses_through.max(presses_through);
        while self.unacked.pop_front_if(|frame| frame.tick <= self.presses_through).is_some() {}
        while self.frames.get(1).is_some_and(|second| second.tick <= confirmed) {
            self.frames.pop_front();
        }
    }

    pub fn has_unsent(&self) -> bool {
        self.newest() > self.sent.front().copied()
    }

    /// Writes a message that acknowledges the report of `acked`, or nothing if there is no frame.
    pub fn write(&mut self, acked: u64, redundancy: usize, is_near: bool, out: &mut BitWriter) {
        let Some(newest) = self.newest() else { return };
        let has_had = self.sent.get(redundancy - 1).map_or(0, |&tick| tick);
        let oldest = (has_had.max(self.presses_through) + 1).min(newest);
        let mut room = InputMessage::MAX_WEIGHT - MAX_UNACKED_WEIGHT - 2 * MAX_FRAME_WEIGHT;
        let is_due = |frame: &&InputFrame| {
            room = room.saturating_sub(frame.weight());
            frame.tick >= oldest && room > 0
        };
        let mut frames: Vec<_> = self.frames.iter().rev().take_while(is_due).collect();
        let oldest = frames[frames.len() - 1].tick;
        let mut older = self.unacked.iter().rev().filter(|frame| frame.tick < oldest).peekable();
        self.messages = self.messages.wrapping_add(1);
        let is_complete = older.peek().is_none() || self.messages.is_multiple_of(REPEAT_EVERY);
        frames.extend(older.filter(|_| is_complete));
        let is_known = self.known.since() <= self.presses_through;
        InputMessage { acked, is_complete, frames }.write(&self.schema, is_near, is_known, out);
        self.sent.push_front(newest);
        self.sent.truncate(redundancy);
    }
}

fn layout(schema: &Schema, object_type: usize) -> &InputLayout {
    schema.input_layout(object_type).expect("the type takes input")
}

fn weight(layout: &InputLayout) -> usize {
    1 + layout.node.max_words
}
