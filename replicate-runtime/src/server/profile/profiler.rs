//! Turning the profiler on, and reading it.

use super::stopwatch::Stopwatch;
use super::{ConnectionProfile, Profile, TypeProfile};
use crate::server::Server;
use crate::server::connection::Connection;
use crate::server::send::Tally;
use crate::server::tracking::Traffic;

pub(crate) struct Profiler {
    pub stopwatch: Stopwatch,
    ticks: u64,
    /// What was sent to the connections that have closed.
    closed_bytes: u64,
    types: Vec<TypeProfile>,
}

impl Profiler {
    pub fn note_closed(&mut self, connection: &Connection) {
        self.closed_bytes += profile_of(connection).map_or(0, |profile| profile.bytes);
    }
}

impl Server {
    /// Starts a new [`Profile`], or drops the one that there is.
    ///
    /// While this is on, the server reads the clock, and encodes each distinct update a second
    /// time to measure it. That time is in no phase. The packets are the same either way.
    pub fn set_profiling(&mut self, on: bool) {
        self.scratch.tally = on.then(Tally::default);
        self.profiler = on.then(|| {
            let types = self.schema().types().iter().map(TypeProfile::new);
            let (stopwatch, types) = (Stopwatch::new(), types.collect());
            Box::new(Profiler { stopwatch, ticks: 0, closed_bytes: 0, types })
        });
        for (_, flight) in self.connections.iter_mut().filter_map(|each| each.established.as_mut())
        {
            flight.traffic = Traffic::default();
        }
    }

    /// What it has done since [`set_profiling`](Self::set_profiling) turned that on.
    pub fn profile(&self) -> Option<Profile> {
        let profiler = self.profiler.as_ref()?;
        let connections: Vec<_> = self.connections.iter().filter_map(profile_of).collect();
        Some(Profile {
            ticks: profiler.ticks,
            bytes: profiler.closed_bytes + connections.iter().map(|each| each.bytes).sum::<u64>(),
            phases: profiler.stopwatch.phases.into(),
            connections,
            types: profiler.types.clone(),
        })
    }

    pub(crate) fn end_profiled_tick(&mut self) {
        if let (Some(profiler), Some(tally)) = (&mut self.profiler, &mut self.scratch.tally) {
            profiler.ticks += 1;
            profiler.stopwatch.end_tick();
            tally.charge(&self.world, &mut profiler.types);
        }
    }
}

fn profile_of(connection: &Connection) -> Option<ConnectionProfile> {
    let (_, flight) = connection.established.as_ref()?;
    let Traffic { packets, bytes, lost } = flight.traffic;
    Some(ConnectionProfile {
        connection: connection.id,
        round_trip: flight.round_trip(),
        packets,
        packets_lost: lost,
        bytes,
        packets_in_flight: flight.loaded(),
        waiting_objects: connection.views.waiting(),
        waiting_call_bytes: connection.post.as_ref().map_or(0, |post| post.reliable_weight()),
    })
}
