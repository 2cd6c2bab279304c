//! Inputs, predictions and rewinding, in the seeds whose clients predict.
//!
//! The step changes only a racer's count of presses. So every other value of a prediction must be the
//! server's of the last tick that has been confirmed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use replicate_runtime::ClientEvent;
use replicate_runtime::prelude::*;

use crate::coverage::Outcome;
use crate::game::objects::{Chest, GameObject, Gear, Kind, Racer, Sensor, State};
use crate::game::stepping::{Flash, Pad, Press, simulate};
use crate::game::values::place_of;
use crate::model::relevancy::{Owner, Relevance};
use crate::model::{View, are_relevant, from, until};
use crate::run::Storm;

/// For how many ticks the model remembers what a client may predict. No report takes longer.
const MEMORY: usize = 200;
/// Longer than a client needs to have its presses and effects settled, on a link without faults.
const MAX_STEPS_TO_CATCH_UP: u32 = 3000;

/// The server goes on reporting for two seconds after a client's last input.
const REPORTING_STEPS: u32 = 65;

/// What the server's side has done.
#[derive(Default)]
pub struct Steps {
    /// Whether clients predict, and whether their players also press.
    pub is_on: bool,
    is_pressing: bool,
    /// Whether a client has had more to predict than the limit.
    pub is_overloaded: bool,
    /// The last tick that has been stepped.
    stepped: u64,
    /// By serial number, from 1.
    presses: Vec<MadePress>,
    /// By racer: the ticks in which it has flashed, and each x that it was published with.
    pub flashes: BTreeMap<usize, Vec<u64>>,
    paths: BTreeMap<usize, Vec<(u64, f32)>>,
}

struct MadePress {
    by: ConnectionId,
    racer: usize,
    /// The tick of the copy that it was made for.
    since: u64,
    is_given: bool,
}

/// The objects that a client may predict in one tick, each with its view and its values.
type Predictable = BTreeMap<usize, (View, State)>;

/// What one client may predict, and has been told of its guesses. Objects go by their indices.
#[derive(Default)]
pub struct Predictions {
    pub choices: BTreeMap<usize, bool>,
    /// By recent tick.
    permitted: VecDeque<(u64, Predictable)>,
    /// The provisional ids, and those of them that have had their verdict.
    spawns: BTreeSet<ObjectId>,
    verdicts: BTreeSet<ObjectId>,
    /// By racer: the flashes that have run, less those that were cancelled.
    flashes: BTreeMap<ObjectId, i64>,
}

impl Steps {
    pub fn new(is_on: bool) -> Self {
        Self { is_on, is_pressing: true, ..Self::default() }
    }
}

/// The predicted objects that have the server's ids.
fn predicted(step: &Step) -> Vec<(ObjectId, State)> {
    fn of<T: GameObject>(step: &Step) -> Vec<(ObjectId, State)> {
        step.simulated::<T>().into_iter().map(|it| (it.id(), step[it].state())).collect()
    }
    let mut all = [of::<Racer>, of::<Sensor>, of::<Gear>, of::<Chest>].map(|of| of(step)).concat();
    all.retain(|(id, _)| !id.is_provisional());
    all
}

/// The server.
impl Storm<'_> {
    /// Runs the step of the coming tick, unless a stall has kept that tick from running.
    pub(super) fn step_server(&mut self) {
        let tick = self.model.tick + 1;
        if !self.model.settings.predicts || std::mem::replace(&mut self.steps.stepped, tick) == tick
        {
            return;
        }
        let (has_room, mut seen) = (self.model.live.len() < 24, Vec::new());
        let presses = self.sim.server_mut().step(|step| {
            for viewer in step.simulated::<Racer>() {
                let view = step.seen_by(viewer);
                seen.extend(
                    view.iter::<Racer>().map(|(it, racer)| (viewer, view.tick(), it, racer)),
                );
            }
            simulate(step, has_room)
        });
        for (viewer, view, target, racer) in seen {
            self.check_rewound(viewer, view, target, racer.place[0]);
        }
        presses.into_iter().for_each(|press| self.check_press(press));
    }

    fn check_press(&mut self, Press { racer, serial, spawn }: Press) {
        let (index, server) = (self.model.find(racer.id()), self.sim.server());
        let (made, owner) = (&mut self.steps.presses[serial as usize - 1], server.owner(racer));
        assert!(
            made.racer == index && owner == Some(made.by),
            "inputs: {racer:?} has a stray press"
        );
        assert!(
            !std::mem::replace(&mut made.is_given, true),
            "inputs: press {serial} counts twice"
        );
        self.model.objects[index].write(server[racer].state());
        self.steps.flashes.entry(index).or_default().push(self.model.tick + 1);
        if let Some(gear) = spawn {
            let index = self.model.add(gear.id(), Kind::Gear, None, Kind::Gear.defaults());
            self.model.objects[index].interest.owner = Owner::Connection(made.by);
        }
        self.need(index);
        self.coverage.note(Outcome::PressGiven);
    }

    /// A rewound racer lies between the two places that were published around the view.
    fn check_rewound(&mut self, viewer: Handle<Racer>, view: f64, target: Handle<Racer>, x: f32) {
        let (server, last) = (self.sim.server(), self.model.tick as f64);
        let limit = self.model.settings.max_rewind().as_secs_f64() * 30.0 + 1e-3;
        assert!(
            (last + 1.0 - limit.max(1.0)..=last).contains(&view),
            "rewinding: a view of {view}"
        );
        let is_present = |owner| server.explain(owner, target).is_ok_and(|it| it.is_predicted);
        let view = if server.owner(viewer).is_some_and(is_present) { last } else { view };
        let path = self.steps.paths.get(&self.model.find(target.id())).map_or(&[][..], |it| it);
        let next = path.partition_point(|&(tick, _)| tick as f64 <= view);
        assert!(next > 0, "rewinding: {target:?} is seen at {view}, before it began");
        let (a, b) = (path[next - 1].1, path[next.min(path.len() - 1)].1);
        let is_between = (a.min(b) - 0.01..=a.max(b) + 0.01).contains(&x);
        assert!(is_between, "rewinding: {target:?} is at {x} at {view}, not from {a} to {b}");
        self.coverage.note_if(x != a && x != b, Outcome::RewoundBetweenTicks);
    }

    /// Notes what the tick that has just run lets each client predict.
    pub(super) fn note_predictable(&mut self) {
        let model = &self.model;
        for &index in model.live.iter().filter(|&&index| model.objects[index].kind == Kind::Racer) {
            let x = place_of(model.objects[index].versions.last().expect("it is published")[0])[0];
            let path = self.steps.paths.entry(index).or_default();
            path.extend(path.last().is_none_or(|last| last.1 != x).then_some((model.tick, x)));
        }
        for (player, peer) in self.players.iter_mut().zip(&model.peers) {
            let Predictions { choices, permitted, .. } = &mut player.observer.predictions;
            let permit = |&index: &usize| {
                let (object, &view) = (&model.objects[index], peer.views[index].last()?);
                let pacing = &model.objects[object.root].pacing;
                let is_shared = |member: usize| model.objects[member].kind == Kind::Chest;
                let by_default = view.facts.owner || model.ancestry(index).any(is_shared);
                let is_predicted = object.kind.is_predicted()
                    && choices.get(&object.root).copied().unwrap_or(by_default)
                    && view.relevance >= Relevance::Either
                    && !(pacing.paused || pacing.manual || view.facts.initial_only);
                is_predicted.then_some((index, (view, object.live)))
            };
            if self.steps.is_on {
                permitted.push_back((model.tick, model.live.iter().filter_map(permit).collect()));
                permitted.drain(..permitted.len().saturating_sub(MEMORY));
            }
        }
    }
}

/// The clients.
impl Storm<'_> {
    /// Plays a client's frame, and checks its predictions.
    pub(super) fn predict(&mut self, player: usize) {
        if !self.steps.is_on {
            return;
        }
        let (connection, now) = (self.players[player].id, self.sim.now());
        let client = self.sim.client_mut(connection);
        for racer in client.controlled::<Racer>() {
            let mut pad = Pad { stick: self.random.rng.i8(..), press: 0 };
            if self.steps.is_pressing && self.random.one_in(5) {
                let (racer, since) = (self.model.find(racer.id()), client.tick_of(racer).unwrap());
                self.steps.presses.push(MadePress {
                    by: connection,
                    racer,
                    since,
                    is_given: false,
                });
                pad.press = self.steps.presses.len() as u32;
            }
            client.set_input(racer, pad).unwrap();
        }
        let Predictions { permitted, spawns, .. } = &mut self.players[player].observer.predictions;
        let (before, mut newest) = (client.prediction_stats(), Vec::new());
        let outcome = client.predict(now, |step| {
            newest = predicted(step);
            let presses = simulate(step, true);
            spawns.extend(presses.iter().filter_map(|press| Some(press.spawn?.id())));
            Ok(())
        });
        outcome.unwrap();
        let after = client.prediction_stats();
        self.coverage.note_if(after.replayed_ticks > before.replayed_ticks, Outcome::RolledBack);

        let tick = after.confirmed_tick;
        while permitted.pop_front_if(|(earlier, _)| *earlier < tick).is_some() {}
        let Some((_, permitted)) = permitted.front().filter(|(first, _)| *first == tick) else {
            return;
        };
        for (id, state) in newest {
            let index = self.model.find(id);
            let Some((view, truth)) = permitted.get(&index) else {
                let view = until(&self.model.peers[player].views[index], tick).last();
                panic!("prediction: {connection} predicts {id} from {tick}, and may not: {view:?}");
            };
            for property in self.model.objects[index].kind.properties() {
                let (place, name) = (property.index(), property.name());
                let is_compared = view.facts.permit(property, false) && name != "presses";
                let is_right = !is_compared || state[place] == truth[place];
                assert!(is_right, "prediction: {id}.{name} is not as it was at {tick}");
            }
            self.coverage.note(Outcome::PredictionChecked);
        }
    }

    /// Returns true if the event is about a guess or an effect.
    pub(super) fn check_guess(&mut self, player: usize, event: &ClientEvent) -> bool {
        let Predictions { spawns, verdicts, flashes, .. } =
            &mut self.players[player].observer.predictions;
        let outcome = match event {
            ClientEvent::Call { call, .. } | ClientEvent::EffectCancelled { call, .. }
                if call.get::<Flash>().is_some() =>
            {
                let has_run = matches!(event, ClientEvent::Call { .. });
                let count = flashes.entry(call.object().unwrap().id()).or_default();
                *count += if has_run { 1 } else { -1 };
                assert!(*count >= 0, "effects: one is cancelled, and has not run");
                if has_run { Outcome::EffectRan } else { Outcome::EffectCancelled }
            }
            ClientEvent::SpawnConfirmed { provisional, .. }
            | ClientEvent::SpawnWithdrawn { provisional, .. } => {
                let is_first = spawns.contains(provisional) && verdicts.insert(*provisional);
                assert!(is_first, "predicted spawns: {event:?} is about none that waits");
                let is_confirmed = matches!(event, ClientEvent::SpawnConfirmed { .. });
                if is_confirmed { Outcome::SpawnConfirmed } else { Outcome::SpawnWithdrawn }
            }
            _ => return false,
        };
        self.coverage.note(outcome);
        true
    }

    /// Plays on without presses until every client has caught up, and then stops predicting.
    pub fn finish_predicting(&mut self) {
        self.steps.is_pressing = false;
        let mut lag = None;
        for _ in 0..MAX_STEPS_TO_CATCH_UP * u32::from(self.steps.is_on) {
            self.with_heap_check(|storm| {
                storm.reconnect_ended(1.0);
                storm.step();
            });
            lag = (0..self.players.len()).find_map(|player| self.lag_of(player));
            if lag.is_none() {
                break;
            }
        }
        assert!(lag.is_none(), "{}", lag.unwrap_or_default());
        let was_on = std::mem::take(&mut self.steps.is_on);
        self.steps.is_pressing = true;
        (0..REPORTING_STEPS).filter(|_| was_on).for_each(|_| _ = self.with_heap_check(Self::step));
    }

    /// What a client has yet to get right, if anything.
    fn lag_of(&self, player: usize) -> Option<String> {
        let (model, peer) = (&self.model, &self.model.peers[player]);
        let (id, predictions) = (peer.id, &self.players[player].observer.predictions);
        let views_since = |racer: usize, tick| {
            Some(from(&peer.views[racer], tick)).filter(|_| model.objects[racer].died.is_none())
        };
        let is_owed = |press: &&MadePress| {
            let is_kept =
                |views: &[View]| are_relevant(views) && views.iter().all(|it| it.facts.owner);
            press.by == id
                && !press.is_given
                // A cart can change hands and come back between two ticks.
                && !model.belongs_to_cart(press.racer)
                && views_since(press.racer, press.since).is_some_and(is_kept)
        };
        if let Some(lost) = self.steps.presses.iter().find(is_owed) {
            let racer = model.objects[lost.racer].id;
            return Some(format!(
                "inputs: {id} has lost a press for {racer}, made after {}",
                lost.since
            ));
        }
        if predictions.spawns != predictions.verdicts {
            return Some(format!("predicted spawns: one of {id} has no verdict"));
        }
        for (&racer, ticks) in &self.steps.flashes {
            let count = predictions.flashes.get(&model.objects[racer].id).copied().unwrap_or(0);
            let is_owed = |&&tick: &&u64| {
                tick > peer.joined_at && views_since(racer, tick).is_some_and(are_relevant)
            };
            let owed = ticks.iter().filter(is_owed).count() as i64;
            if !(owed..=ticks.len() as i64).contains(&count) {
                return Some(format!(
                    "effects: {id} has run {count} of {ticks:?}, and is owed {owed}"
                ));
            }
        }
        let client = self.sim.client(id);
        let must = predictions.permitted.back()?.1.iter();
        let mut must = must.filter(|(_, (view, _))| view.relevance == Relevance::Relevant);
        let missing = must.find(|&(&index, _)| {
            let object = &model.objects[index];
            object.kind == Kind::Racer
                && !self.steps.is_overloaded
                && client.predicted::<Racer>(object.id.into()).map(|it| it.presses)
                    != Some(self.sim.server()[Handle::<Racer>::from(object.id)].presses)
        });
        missing.map(|(&index, _)| format!("prediction: {id} lags on {}", model.objects[index].id))
    }
}
