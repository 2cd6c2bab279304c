//! Inputs, prediction and rollback.
//!
//! Predicted objects are values of their own, beside the copies. A copy goes on following the server,
//! so its handlers and its guarantees are those of any other copy.
//!
//! | File | Owns |
//! |---|---|
//! | `clock` | When each tick is due |
//! | `inputs` | The inputs, from the game's frames to the server |
//! | `reports` | The server's reports as they arrive |
//! | `history`, `state` | The predicted objects in each tick, and their comparison with a report |
//! | `guesses` | The predicted spawns and effects that wait for the server |
//! | `display` | What is drawn: fading corrections, and the copies that must not show |
//! | `step` | What the game's simulation can do in one tick |
//!
//! [`Predictor::run`] puts them to work once a frame. `session` passes it reports, and sends its inputs.

mod clock;
mod display;
mod guesses;
mod history;
mod inputs;
mod reports;
mod settings;
mod state;
mod step;

use std::time::Duration;

use foldhash::HashMap;

pub use settings::{Prediction, PredictionStats};
pub(crate) use step::ClientStep;

use self::clock::InputClock;
use self::display::Display;
use self::guesses::{Guesses, Kind, Made};
use self::history::History;
use self::inputs::Inputs;
use self::reports::{Mispredictions, Reports};
use self::state::Comparison;
use super::channel::ClientChannel;
use super::replica::Copies;
use crate::base::error::{Error, PacketError};
use crate::base::id::{Handle, ObjectId};
use crate::base::time::CATCH_UP;
use crate::event::{ClientEvent, EventObject};
use crate::model::declare::Replicated;
use crate::model::row::Flag;
use crate::model::stepping::{Input, Member};
use crate::protocol::wire::{BitWriter, Deed, DeedKind, Report, Snapshot};
use crate::schema::Schema;

/// The game's simulation.
type Simulate<'a> = dyn FnMut(ClientStep<'_>) + 'a;

/// The other parts of the client that a step reaches.
type Parts<'a> = (&'a mut Copies, &'a mut ClientChannel);

pub(super) struct Predictor {
    pub settings: Prediction,
    schema: Schema,
    /// Set from the first report on.
    clock: Option<InputClock>,
    inputs: Inputs,
    reports: Reports,
    history: History,
    comparison: Comparison,
    guesses: Guesses,
    display: Display,
    mispredictions: Mispredictions,
    /// What each confirmed spawn's provisional id has become, while the object is predicted.
    aliases: HashMap<ObjectId, ObjectId>,
    spawns: u32,
    /// The newest tick that has ever been run.
    newest: u64,
    /// Whether the objects have been corrected since the last step.
    is_corrected: bool,
    /// How far samples are from the tick before the head to the head.
    share: f32,
    stats: PredictionStats,
    /// Whether the game has predicted since the last message, and when that message was sent.
    has_run: bool,
    sent_at: Option<Duration>,
    out: BitWriter,
}

impl Predictor {
    pub fn new(schema: &Schema) -> Self {
        Self {
            settings: Prediction::default(),
            schema: schema.clone(),
            clock: None,
            inputs: Inputs::new(schema),
            reports: Reports::default(),
            history: History::new(schema),
            comparison: Comparison::new(schema),
            guesses: Guesses::new(schema),
            display: Display::default(),
            mispredictions: Mispredictions::default(),
            aliases: HashMap::default(),
            spawns: 0,
            newest: 0,
            is_corrected: false,
            share: 1.0,
            stats: PredictionStats::default(),
            has_run: false,
            sent_at: None,
            out: BitWriter::default(),
        }
    }

    /// Forgets a connection.
    pub fn clear(&mut self) {
        self.display.clear();
        let (settings, spawns, display) =
            (self.settings, self.spawns, std::mem::take(&mut self.display));
        *self = Self { settings, spawns, display, ..Self::new(&self.schema) };
    }

    pub fn stats(&self) -> PredictionStats {
        let (tick, confirmed_tick) = (self.history.head_tick(), self.history.confirmed_tick());
        PredictionStats { tick, confirmed_tick, ..self.stats }
    }

    pub fn set_input(
        &mut self,
        id: ObjectId,
        input: &impl Input,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        self.inputs.set(id, input, copies)
    }

    /// Takes the reports of a packet. `tick` is the newest of any packet.
    pub fn receive(&mut self, tick: u64, channel: &mut ClientChannel) {
        while let Some(bytes) = channel.reports.pop() {
            match self.reports.receive(&bytes, tick, &self.schema) {
                Ok(&Report { first_heard, .. }) => {
                    if let Some((clock, heard)) = self.clock.as_mut().zip(first_heard) {
                        clock.learn(heard, self.reports.newest());
                    }
                }
                Err(PacketError::Stale) => {}
                Err(_) => channel.dropped.malformed += 1,
            }
        }
    }

    /// Queues the inputs of the new ticks. While the clock waits for a report it repeats the last ones.
    pub fn send(&mut self, now: Duration, channel: &mut ClientChannel) {
        let is_due =
            self.sent_at.is_none_or(|at| now.saturating_sub(at) >= self.schema.tick_length());
        if self.inputs.has_unsent() || self.has_run && is_due {
            let is_near = self.clock.as_ref().is_some_and(|clock| clock.is_near_server(now));
            let (acked, redundancy) =
                (self.history.confirmed_tick(), self.settings.redundancy as usize);
            self.out.clear();
            self.inputs.write(acked, redundancy, is_near, &mut self.out);
            channel.push_inputs(self.out.finish());
            (self.has_run, self.sent_at) = (false, Some(now));
        }
        self.mispredictions.send(now, channel, &mut self.out);
    }
}

/// A frame.
impl Predictor {
    /// Makes the inputs that are due, acts on the newest report, and predicts up to the clock.
    pub fn run(
        &mut self,
        now: Duration,
        round_trip: Duration,
        mut parts: Parts<'_>,
        simulate: &mut Simulate<'_>,
    ) {
        self.has_run = true;
        self.display.begin_frame(now, self.settings.correction_time, parts.0);
        if let reported @ 1.. = self.reports.newest() {
            let clock = self
                .clock
                .get_or_insert_with(|| InputClock::new(&self.schema, now, reported, round_trip));
            clock.advance(now, reported, !self.inputs.has_started());
            let (due, share) = (clock.tick(), clock.share());
            self.inputs.make_frames(due, reported, parts.0);
            if let Some((report, snapshot)) = self.reports.take() {
                self.reconcile(report, &snapshot, &mut parts, simulate);
                self.reports.keep(snapshot);
            }
            let wanted = due.saturating_sub(self.settings.input_delay.into());
            self.step_until(wanted.max(reported + 1), &mut parts, simulate);
            self.share = if self.history.head_tick() == wanted { share } else { 1.0 };
        }
        let missing = self.display.missing_from(self.history.head());
        let vanished = missing
            .filter(|object| object.id.is_provisional() || !self.is_drawn(object.id, parts.0))
            .collect();
        self.display.end_frame(self.history.head(), vanished, parts.0);
    }

    fn step_until(&mut self, tick: u64, parts: &mut Parts<'_>, simulate: &mut Simulate<'_>) {
        while self.history.head_tick() < tick {
            self.history.push();
            simulate(ClientStep::new(self, parts.0, parts.1));
            (self.newest, self.is_corrected) = (self.newest.max(self.history.head_tick()), false);
        }
    }

    fn reconcile(
        &mut self,
        report: Report,
        snapshot: &Snapshot,
        parts: &mut Parts<'_>,
        simulate: &mut Simulate<'_>,
    ) {
        let (tick, confirmed) = (snapshot.tick, self.history.confirmed_tick());
        // A report can be ahead of the prediction. If it is far ahead, as after a hitch, the ticks
        // between are skipped.
        let is_predicted =
            confirmed != 0 && tick <= self.history.head_tick() + self.schema.ticks(CATCH_UP);
        if is_predicted {
            self.step_until(tick, parts, simulate);
        }
        let mut known: Vec<_> = self.history.confirmed().members().map(|(_, it)| it.id).collect();
        for deed in report.deeds.into_iter().filter(|deed| deed.tick > confirmed) {
            known.extend(self.confirm_deed(deed, parts));
        }
        self.withdraw_wrong_guesses(tick, parts);
        for id in known.into_iter().filter(|&id| snapshot.get(id).is_none()) {
            if !self.history.head().contains(id) || parts.0.version(id).is_none() {
                self.display.note_ended(id, tick);
            }
        }
        self.aliases.retain(|_, &mut id| snapshot.get(id).is_some());
        self.history.confirm(tick);
        self.inputs.confirm(tick, report.presses_through);

        if self.comparison.compare(self.history.confirmed_mut(), snapshot, parts.0) {
            for &(position, property) in self.comparison.wrong.iter().filter(|_| is_predicted) {
                self.mispredictions.count(&snapshot.entries()[position], property);
            }
            self.roll_back(snapshot, parts, simulate);
        }
    }

    /// Matches a deed of the server's with its guess. Returns the object of a spawn that had one.
    fn confirm_deed(
        &mut self,
        Deed { tick, kind }: Deed,
        (copies, channel): &mut Parts<'_>,
    ) -> Option<ObjectId> {
        match kind {
            DeedKind::Spawn { source, object_type, object } => {
                let made = self.guesses.confirm((source, Kind::Spawn { object_type }), tick)?;
                let Made::Spawn(provisional) = made else { return None };
                self.history.rename(provisional, object);
                self.display.rename(provisional, object);
                self.guesses.rename(provisional, object);
                self.aliases.insert(provisional, object);
                copies.game.events.push(ClientEvent::SpawnConfirmed { provisional, object });
                Some(object)
            }
            DeedKind::Effect { bytes, reliable } => {
                let effect = channel.decode_effect(&bytes, reliable, copies)?;
                if self
                    .guesses
                    .confirm((effect.object?, Kind::Effect { rpc: effect.rpc }), tick)
                    .is_none()
                {
                    copies.run_effect(effect);
                }
                None
            }
        }
    }

    fn withdraw_wrong_guesses(&mut self, tick: u64, (copies, channel): &mut Parts<'_>) {
        for made in self.guesses.take_wrong(tick) {
            let event = match made {
                Made::Spawn(provisional) => Some(ClientEvent::SpawnWithdrawn { provisional }),
                Made::Effect(message) => channel
                    .decode_effect(&message.bytes, message.reliable, copies)
                    .and_then(|effect| {
                        let (id, rpc) = (effect.object?, &self.schema.rpcs()[effect.rpc]);
                        let object_type = copies.storage().table(rpc.target?).object_type;
                        let object = EventObject { id, object_type, tag: None };
                        Some(ClientEvent::EffectCancelled { call: effect.into_call(rpc, object) })
                    }),
            };
            event.into_iter().for_each(|event| copies.game.events.push(event));
        }
    }

    /// Gives the confirmed tick the server's state, and runs the later ticks again.
    fn roll_back(
        &mut self,
        snapshot: &Snapshot,
        parts: &mut Parts<'_>,
        simulate: &mut Simulate<'_>,
    ) {
        let head = self.history.head_tick();
        self.stats.rollbacks += 1;
        self.stats.replayed_ticks += head - snapshot.tick;
        let mut correction = self.display.new_correction(&self.schema);
        correction.before.copy_from(self.history.head());
        self.comparison.correct(self.history.confirmed_mut(), snapshot, parts.0);
        self.history.roll_back();
        self.guesses.release_all();
        self.is_corrected = true;
        self.step_until(head, parts, simulate);
        correction.after.copy_from(self.history.head());

        // An object that passes between its copy and a prediction is smoothed in the same way.
        let copies = &*parts.0;
        for entry in self.comparison.starting.iter().map(|&at| &snapshot.entries()[at]) {
            if copies.scene().is_drawn(entry.id) && !self.display.has_ended(entry.id) {
                let member = Member { id: entry.id, teleports: entry.teleports };
                correction.before.insert_copy(entry.object_type, member, copies, true);
            }
        }
        if self.comparison.has_extra {
            let stopping =
                correction.before.members().filter(|(_, it)| snapshot.get(it.id).is_none());
            stopping.for_each(|(object_type, it)| {
                correction.after.insert_copy(object_type, it, copies, true)
            });
        }
        self.display.add(correction);
    }
}

/// What the game reads.
impl Predictor {
    /// The id under which an object is predicted. A provisional one goes on working once it is confirmed.
    #[inline]
    fn resolve(&self, id: ObjectId) -> ObjectId {
        if id.is_provisional() {
            self.aliases.get(&id).map_or(id, |&confirmed| confirmed)
        } else {
            id
        }
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        Some(self.history.head().get(self.resolve(id))?.1)
    }

    pub fn iter<T: Replicated>(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        let column = self.history.head().column::<T>();
        column.into_iter().flat_map(|column| column.iter()).map(|(id, value)| (id.into(), value))
    }

    /// Whether an object's copy is out of sight, because the object is predicted or has ended in the
    /// prediction.
    pub fn replaces(&self, id: ObjectId, copies: &Copies) -> bool {
        self.history.head().contains(id)
            || self.history.confirmed().contains(id)
            || self.display.has_ended(id)
            || self.may_be_guessed(id, copies)
    }

    /// Whether a copy has come ahead of the report that says if it is one of the predicted spawns.
    fn may_be_guessed(&self, id: ObjectId, copies: &Copies) -> bool {
        let slot = copies.slots().get(id).ok().filter(|_| copies.is_owned(id));
        slot.is_some_and(|slot| {
            let history = &copies.storage().table(slot.object_type()).history;
            let then = history.at(slot.head, self.history.confirmed_tick());
            then.is_some_and(|row| !history.row(row).has(Flag::Alive))
                && self.guesses.has_spawns_of(slot.object_type())
        })
    }

    pub fn is_drawn(&self, id: ObjectId, copies: &Copies) -> bool {
        self.history.head().contains(self.resolve(id))
            || !self.replaces(id, copies) && copies.scene().is_drawn(id)
    }

    pub fn vanished(&self) -> impl Iterator<Item = EventObject> {
        self.display.vanished()
    }

    /// Writes what is drawn of an object whose type has `predict`: `all` of it, or its smoothed fields.
    pub fn sample<T: Replicated>(
        &self,
        id: ObjectId,
        out: &mut T,
        all: bool,
        copies: &Copies,
    ) -> Option<()> {
        let (id, column) = (self.resolve(id), self.history.head().column::<T>()?);
        let predicted = column.get(id);
        match predicted {
            Some((member, value)) => {
                let mut drawn = (column.save)(value);
                if let Some((earlier, previous)) = self.history.previous().get(id)
                    && earlier.teleports == member.teleports
                {
                    drawn.__blend(previous, 1.0 - self.share);
                }
                match all {
                    true => *out = drawn,
                    false => out.__swap_smoothed(&mut drawn),
                }
            }
            None if self.replaces(id, copies) => return None,
            None => copies.scene().sample(id, out, all, None)?,
        }
        self.display.smooth(id, predicted.map(|(member, _)| member.teleports), out);
        Some(())
    }
}
