//! Records a [`Profile`]: times the phases of a tick, and gives each a `tracing` span.
//!
//! While profiling is off, the server reads no clock.

use std::time::{Duration, Instant};

use super::{ConnectionProfile, Phase, PhaseProfile, Profile, TypeProfile};
use crate::protocol::wire::Misprediction;
use crate::schema::Schema;

/// `Instant::now` traps in a browser.
const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// Runs `$work` as a phase of a [`Profiler`]. It is a macro because a span's name must be a literal.
macro_rules! phase {
    ($profiler:expr, $phase:ident, $name:literal, $work:expr) => {{
        let _span = tracing::trace_span!($name).entered();
        let start = $profiler.start_phase();
        let outcome = $work;
        if let Some(start) = start {
            $profiler.add_time($crate::server::profile::Phase::$phase, start.elapsed());
        }
        outcome
    }};
}

pub(crate) use phase;

struct Recording {
    /// Its `bytes` are only those of closed connections, and its `connections` are empty.
    profile: Profile,
    this_tick: [Duration; Phase::ALL.len()],
}

/// It is off by default.
#[derive(Default)]
pub(crate) struct Profiler(Option<Box<Recording>>);

impl Profiler {
    pub fn start(schema: &Schema) -> Self {
        let unused = |phase| PhaseProfile { phase, total: Duration::ZERO, longest: Duration::ZERO };
        let profile = Profile {
            ticks: 0,
            bytes: 0,
            phases: Phase::ALL.map(unused).into(),
            connections: Vec::new(),
            types: schema.types().iter().map(TypeProfile::new).collect(),
        };
        Self(Some(Box::new(Recording { profile, this_tick: Default::default() })))
    }

    #[inline]
    pub fn start_phase(&self) -> Option<Instant> {
        (HAS_CLOCK && self.0.is_some()).then(Instant::now)
    }

    pub fn add_time(&mut self, phase: Phase, time: Duration) {
        self.0.iter_mut().for_each(|recording| recording.this_tick[phase as usize] += time);
    }

    /// Ends a tick. `charge` adds the tick's updates to the profiles of their types.
    pub fn end_tick(&mut self, charge: impl FnOnce(&mut [TypeProfile])) {
        let Some(Recording { profile, this_tick }) = self.0.as_deref_mut() else { return };
        profile.ticks += 1;
        for (phase, time) in profile.phases.iter_mut().zip(std::mem::take(this_tick)) {
            phase.total += time;
            phase.longest = phase.longest.max(time);
        }
        charge(&mut profile.types);
    }

    pub fn note_mispredictions(&mut self, all: &[Misprediction]) {
        let Some(recording) = &mut self.0 else { return };
        for each in all {
            let property = &mut recording.profile.types[each.object_type].properties[each.property];
            property.mispredictions += u64::from(each.count);
        }
    }

    /// Keeps a closed connection's bytes in the total.
    pub fn note_closed(&mut self, connection: &ConnectionProfile) {
        self.0.iter_mut().for_each(|recording| recording.profile.bytes += connection.bytes);
    }

    /// The profile so far, with these open connections.
    pub fn report(&self, connections: impl Iterator<Item = ConnectionProfile>) -> Option<Profile> {
        let mut profile = self.0.as_ref()?.profile.clone();
        profile.connections.extend(connections);
        profile.bytes += profile.connections.iter().map(|each| each.bytes).sum::<u64>();
        Some(profile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_that_runs_many_times_in_a_tick_is_summed_for_its_longest_time() {
        let mut profiler = Profiler::start(&Schema::builder().build().unwrap());
        for tick in [&[2, 3][..], &[4]] {
            tick.iter()
                .for_each(|&ms| profiler.add_time(Phase::Receive, Duration::from_millis(ms)));
            profiler.end_tick(|_| {});
        }
        let profile = profiler.report(std::iter::empty()).unwrap();
        let PhaseProfile { total, longest, .. } = profile.phases[Phase::Receive as usize];
        assert_eq!((profile.ticks, total.as_millis(), longest.as_millis()), (2, 9, 5));
    }
}
