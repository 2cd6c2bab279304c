//! Counts what the seeds have met, so that no feature or fault drops out unnoticed.

use std::collections::BTreeMap;
use std::fmt;

use crate::moves;

macro_rules! outcomes {
    ($($name:ident)+) => {
        /// Something that came of the moves.
        #[derive(Clone, Copy)]
        pub enum Outcome { $($name),+ }

        const OUTCOMES: &[&str] = &[$(stringify!($name)),+];
    };
}

outcomes! {
    Step StepWithoutTick ScannedWorld  CycleRefused
    PacketAtHalfLoss PacketOnReorderingLink PacketOnDoublingLink PacketOnBurstingLink
    PacketOnSlowLink PacketOfChunks PacketUnderBudget MarkerInPacket
    TickWrapped16 TickWrapped32 SequenceWrapped ChunkWrapped LastGeneration
    Synced TimedOut HeldByPauseOrMode HeldByRate HeldByDormancy
    CopyChecked WithheldKeptItsValue FamilyChecked ReferenceResolved SampleBetweenUpdates Forecast
    DrawnAfterItsEnd CallAfterWrites
    EndedWithFinalState EndedAsIrrelevant EndedByDisconnect Froze Thawed SleptOutOfRange
    LifeBegan LifeArrivedLate BriefLifeSeen CopyReused CopyTrimmed
    CallToClient MessageToClient UnreliableToClient CallToServer MessageToServer UnreliableToServer
    KickedGracefully QuitGracefully CallOwed CallWithoutCopy KeyRefused
    Responded RequestTimedOut RequestDisconnected RequestRefused
    WriteAccepted WriteRejected WriteCorrected HandedOver HandoverForced EditsConserved
    PressGiven RolledBack PredictionChecked RewoundBetweenTicks
    EffectRan EffectCancelled SpawnConfirmed SpawnWithdrawn
    SeenAsTeammate SeenAsSpectator LentToSpectator ViewerFollowed
    LevelLoaded LevelUnloaded PlacedCopyBegan PlacedDestroyed SyncedAgain EndedTornOff WentAway Resumed
    ClaimRefused ClientSpawned MasterChanged OwnerLeft
}

pub struct Coverage {
    moves: BTreeMap<&'static str, u64>,
    outcomes: [u64; OUTCOMES.len()],
    pub peak_heap: i64,
}

impl Default for Coverage {
    fn default() -> Self {
        let moves = moves::all().map(|each| (each.name, 0)).collect();
        Self { moves, outcomes: [0; _], peak_heap: 0 }
    }
}

impl Coverage {
    pub fn note(&mut self, outcome: Outcome) {
        self.note_if(true, outcome);
    }

    pub fn note_if(&mut self, happened: bool, outcome: Outcome) {
        self.outcomes[outcome as usize] += u64::from(happened);
    }

    pub fn note_move(&mut self, name: &'static str) {
        *self.moves.entry(name).or_default() += 1;
    }

    fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let moves = self.moves.iter().map(|(&name, &count)| (name, count));
        moves.chain(OUTCOMES.iter().copied().zip(self.outcomes))
    }

    pub fn missing(&self) -> Vec<&'static str> {
        self.counts().filter(|&(_, count)| count == 0).map(|(name, _)| name).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts().try_for_each(|(name, count)| writeln!(f, "{count:>12} {name}"))?;
        write!(f, "{:>12} bytes on the heap at most", self.peak_heap)
    }
}
