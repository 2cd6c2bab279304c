//! Calls and messages among a script's operations, and what must become of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use replicate_runtime::prelude::*;
use replicate_runtime::sim::Simulation;
use replicate_runtime::{Call, SchemaBuilder};

use crate::Verdict;
use crate::model::{Model, Owner};
use crate::objects::{Archive, Guarded, Landmark, Mover, Secret, Shop, Walker};
use crate::script::{Op, Script};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Multicast,
    Unreliable,
    ToOwner,
    ToServer,
    Broadcast,
    Message,
}

/// One call, of `len` bytes. A peer and an object are picked as for any operation.
#[derive(Clone, Copy, Debug)]
pub struct Dial {
    pub way: Way,
    pub peer: usize,
    pub object: usize,
    pub len: usize,
}

/// The arguments of every call.
#[derive(Replicated, Default)]
struct Note {
    /// Its place in `Calls::made`.
    number: u32,
    #[rep(max_len = 4000)]
    padding: Vec<u8>,
}

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Broadcast(Note);

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Message(Note);

macro_rules! rpcs {
    ($($kind:ident: $multicast:ident $unreliable:ident $to_owner:ident $to_server:ident;)+) => {
        $(
            #[derive(Rpc)]
            #[rpc(on = $kind, to = "Multicast")]
            struct $multicast(Note);
            #[derive(Rpc)]
            #[rpc(on = $kind, to = "Multicast", unreliable)]
            struct $unreliable(Note);
            #[derive(Rpc)]
            #[rpc(on = $kind, to = "Owner")]
            struct $to_owner(Note);
            #[derive(Rpc)]
            #[rpc(on = $kind, to = "Server")]
            struct $to_server(Note);
        )+

        pub fn register(schema: SchemaBuilder) -> SchemaBuilder {
            schema.register_rpc::<Broadcast>().register_rpc::<Message>()
            $(.register_rpc::<$multicast>().register_rpc::<$unreliable>()
                .register_rpc::<$to_owner>().register_rpc::<$to_server>())+
        }

        /// Returns whether the call was accepted.
        fn make(sim: &mut Simulation, way: Way, peer: ConnectionId, id: ObjectId, note: Note) -> bool {
            $(if sim.server().get::<$kind>(id.into()).is_some() {
                return match way {
                    Way::Multicast => sim.server_mut().call(id.into(), $multicast(note)),
                    Way::Unreliable => sim.server_mut().call(id.into(), $unreliable(note)),
                    Way::ToOwner => sim.server_mut().call(id.into(), $to_owner(note)),
                    Way::ToServer => sim.client_mut(peer).call(id.into(), $to_server(note)),
                    Way::Broadcast => sim.server_mut().send_message(Recipients::All, Broadcast(note)),
                    Way::Message => sim.client_mut(peer).send_message(Message(note)),
                }
                .is_ok();
            })+
            false
        }

        fn note_of(call: &Call) -> Option<&Note> {
            call.get().map(|Broadcast(note)| note).or(call.get().map(|Message(note)| note))
            $(.or(call.get().map(|$multicast(note)| note)).or(call.get().map(|$unreliable(note)| note))
                .or(call.get().map(|$to_owner(note)| note)).or(call.get().map(|$to_server(note)| note)))+
        }
    };
}

rpcs! {
    Walker: WalkerAll WalkerLossy WalkerOwner WalkerServer;
    Landmark: LandmarkAll LandmarkLossy LandmarkOwner LandmarkServer;
    Mover: MoverAll MoverLossy MoverOwner MoverServer;
    Guarded: GuardedAll GuardedLossy GuardedOwner GuardedServer;
    Archive: ArchiveAll ArchiveLossy ArchiveOwner ArchiveServer;
    Shop: ShopAll ShopLossy ShopOwner ShopServer;
    Secret: SecretAll SecretLossy SecretOwner SecretServer;
}

/// The same script with calls among its operations, most on the object that was last used.
pub fn weave(mut script: Script) -> Script {
    use Way::*;
    let (mut rng, mut object) = (Rng::with_seed(!script.seed), 0);
    let ways = [Multicast, Multicast, Multicast, Unreliable, ToOwner, ToServer, Broadcast, Message];
    let one_in = rng.usize(2..8);
    for op in std::mem::take(&mut script.ops) {
        if let Op::Object(next, _) | Op::Despawn { object: next, .. } = op {
            object = next;
        }
        while rng.usize(..one_in) == 0 {
            let (way, len) =
                (ways[rng.usize(..ways.len())], [0, 0, 0, 5, 300, 2000][rng.usize(..6)]);
            script.ops.push(Op::Call(Dial { way, peer: rng.usize(..4), object, len }));
        }
        script.ops.push(op);
    }
    script
}

struct Made {
    dial: Dial,
    object: Option<ObjectId>,
    /// The tick whose state it follows.
    tick: u64,
    /// The connections over which it may arrive, and those over which it must if they stay open.
    allowed: BTreeSet<ConnectionId>,
    owed: BTreeSet<ConnectionId>,
}

/// Every call that has been made.
#[derive(Default)]
pub struct Calls(Vec<Made>);

pub fn perform(
    sim: &mut Simulation,
    model: &mut Model,
    dial: Dial,
    peer: ConnectionId,
    id: ObjectId,
) {
    let number = model.calls.0.len() as u32;
    if !make(sim, dial.way, peer, id, Note { number, padding: vec![number as u8; dial.len] }) {
        return;
    }
    if let (Way::Multicast | Way::ToOwner, Some(site)) = (dial.way, model.space.sites.get_mut(&id))
    {
        site.skips_wait = true;
    }
    if matches!(dial.way, Way::Multicast | Way::ToOwner) {
        model.object_mut(id).called_at = model.tick + 1;
    }
    let allowed: BTreeSet<_> = match (dial.way, model.final_owner(id)) {
        (Way::ToOwner, Owner::Connection(owner)) => [owner].into(),
        (Way::ToOwner, _) => [].into(),
        (Way::ToServer | Way::Message, _) => [peer].into(),
        _ => sim.server().connections().collect(),
    };
    let is_owed = |&to: &ConnectionId| match dial.way {
        Way::Multicast => sim.client(to).contains(id),
        Way::ToOwner | Way::Broadcast | Way::Message => true,
        Way::Unreliable | Way::ToServer => false,
    };
    let owed = allowed.iter().copied().filter(is_owed).collect();
    let object = (!matches!(dial.way, Way::Broadcast | Way::Message)).then_some(id);
    model.calls.0.push(Made { dial, object, tick: model.tick + 1, allowed, owed });
}

/// Whether an object was relevant to a connection, in each of its sights up to `tick`.
fn relevancy(
    model: &Model,
    to: ConnectionId,
    id: ObjectId,
    tick: u64,
) -> impl Iterator<Item = bool> {
    let sights = model.connections[&to].sights.get(&id).into_iter().flatten();
    sights.take_while(move |sight| sight.since <= tick).map(|sight| sight.access.relevant)
}

/// The calls that have arrived over one connection, in either direction.
#[derive(Default)]
pub struct Heard {
    numbers: BTreeSet<u32>,
    /// The last reliable call on each object or on none, to the client and to the server.
    last: BTreeMap<(Option<ObjectId>, bool), u32>,
    /// For each object, the newest tick whose state a call has vouched for.
    ticks: BTreeMap<ObjectId, u64>,
}

impl Heard {
    pub fn check(&mut self, call: &Call, over: ConnectionId, model: &Model) -> Verdict {
        let Note { number, padding } = note_of(call).ok_or("a call of no known type")?;
        let Made { dial, object, tick, allowed, .. } = &model.calls.0[*number as usize];
        ensure!(allowed.contains(&over), "call {number} is not for connection {over}");
        ensure!(*padding == vec![*number as u8; dial.len], "call {number} has other arguments");
        ensure!(call.object().map(|each| each.id()) == *object, "call {number} has another object");
        ensure!(self.numbers.insert(*number), "call {number} arrived twice");
        let to_server = matches!(dial.way, Way::ToServer | Way::Message);
        if dial.way != Way::Unreliable {
            let last = self.last.insert((*object, to_server), *number);
            ensure!(last < Some(*number), "call {number} came after {last:?}");
        }
        match *object {
            Some(id) if to_server => {
                let is_live = model.objects[&id].despawned.is_none();
                let is_owner = model.final_owner(id) == Owner::Connection(over);
                ensure!(is_live && is_owner, "call {number} is not from the owner of {id}");
            }
            Some(id) => {
                let is_relevant = relevancy(model, over, id, *tick).last() == Some(true);
                ensure!(
                    is_relevant || dial.way == Way::ToOwner,
                    "call {number} is from when {id} was not relevant"
                );
                // A held write may not have come, nor the last state of a copy that freezes.
                let stays = relevancy(model, over, id, u64::MAX)
                    .skip(relevancy(model, over, id, *tick).count())
                    .all(|is| is);
                if is_relevant
                    && stays
                    && !model.space.settings.hold
                    && !model.objects[&id].kind.is_kept()
                {
                    self.ticks.insert(id, self.tick_of(id).max(*tick));
                }
            }
            None => {}
        }
        Ok(())
    }

    /// Whether a call may run on a stand-in: it is reliable, and its object is or has been absent.
    pub fn may_lack_copy(call: &Call, over: ConnectionId, model: &Model) -> bool {
        let made = note_of(call).map(|note| &model.calls.0[note.number as usize]);
        made.is_some_and(|made| {
            let id = made.object.unwrap_or_default();
            let is_relevant = relevancy(model, over, id, made.tick).last() == Some(true);
            let has_left = relevancy(model, over, id, u64::MAX).skip_while(|is| !is).any(|is| !is);
            made.dial.way != Way::Unreliable && (has_left || !is_relevant)
        })
    }

    /// A copy must have the state of this tick, even if its last update is from an earlier one.
    pub fn tick_of(&self, id: ObjectId) -> u64 {
        self.ticks.get(&id).copied().unwrap_or(0)
    }

    pub fn check_settled(&self, over: ConnectionId, model: &Model) -> Verdict {
        for (number, made) in (0..).zip(&model.calls.0) {
            let is_owed = made.owed.contains(&over) && !model.connections[&over].closed;
            let is_relevant = |id| relevancy(model, over, id, made.tick).last() == Some(true);
            let is_owed =
                is_owed && (made.dial.way == Way::ToOwner || made.object.is_none_or(is_relevant));
            ensure!(!is_owed || self.numbers.contains(&number), "{:?} {number} is lost", made.dial);
        }
        Ok(())
    }
}
