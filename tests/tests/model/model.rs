//! What each connection may see at each tick. It knows nothing of packets.

use std::collections::BTreeMap;
use std::rc::Rc;

use replicate_runtime::{Condition, ConnectionId, ObjectId};

use crate::calls::Calls;
use crate::objects::Kind;
use crate::space::{Answer, Remnant, Space};
use crate::values::Value;

/// A property's value, with the number of the write that gave it. The default is from write 0.
#[derive(Clone)]
pub struct Written {
    pub value: Value,
    pub write: usize,
}

pub type State = Rc<Vec<Written>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Nobody,
    Connection(ConnectionId),
    Object(ObjectId),
}

pub struct Object {
    pub kind: Kind,
    pub live: State,
    /// Each property's value before its last write.
    pub previous: Vec<Value>,
    /// The last copy of `live`, which a pause keeps from the shadow.
    copied: State,
    shadow: Option<State>,
    /// The tick that carries its despawn.
    pub despawned: Option<u64>,
    /// The tick of the last reliable call on it, for which it is sent however soon it ends.
    pub called_at: u64,
    pub owner: Owner,
    pub autonomous: bool,
    pub physics: bool,
    pub custom: bool,
    pub dynamic: Condition,
    pub manual: bool,
    pub copy_requested: bool,
    pub paused: bool,
}

/// What a connection may see of an object, from one tick until its next sight.
pub struct Sight {
    pub since: u64,
    pub state: State,
    pub access: Access,
}

#[derive(PartialEq)]
pub struct Access {
    /// Nothing is permitted of an object that is not relevant.
    pub relevant: bool,
    pub permitted: Vec<bool>,
    pub permitted_at_first_sight: Vec<bool>,
    pub owner: bool,
    pub autonomous: bool,
}

#[derive(Default)]
pub struct Connection {
    pub replay: bool,
    pub closed: bool,
    pub sights: BTreeMap<ObjectId, Vec<Sight>>,
}

#[derive(Default)]
pub struct Model {
    pub tick: u64,
    /// Despawned ones stay.
    pub objects: BTreeMap<ObjectId, Object>,
    pub connections: BTreeMap<ConnectionId, Connection>,
    pub calls: Calls,
    pub space: Space,
}

impl Object {
    pub fn new(kind: Kind) -> Self {
        let defaults = kind.defaults().into_iter();
        let live: State = Rc::new(defaults.map(|value| Written { value, write: 0 }).collect());
        Self {
            kind,
            previous: kind.defaults(),
            copied: live.clone(),
            live,
            shadow: None,
            despawned: None,
            called_at: 0,
            owner: Owner::Nobody,
            autonomous: false,
            physics: false,
            custom: true,
            dynamic: Condition::None,
            manual: false,
            copy_requested: false,
            paused: false,
        }
    }

    /// An object that `waits` has no turn under its update rate.
    fn copy(&mut self, waits: bool) {
        let spawn = self.shadow.is_none();
        if std::mem::take(&mut self.copy_requested) || spawn || !(self.manual || waits) {
            self.copied = self.live.clone();
        }
        if spawn || !(self.paused || waits) {
            self.shadow = Some(self.copied.clone());
        }
    }

    fn permits(&self, condition: Condition, initial: bool, owner: bool, replay: bool) -> bool {
        let simulated = !(owner && self.autonomous);
        match condition {
            Condition::None => true,
            Condition::InitialOnly => initial,
            Condition::OwnerOnly => owner,
            Condition::SkipOwner => !owner,
            Condition::SimulatedOnly => simulated,
            Condition::AutonomousOnly => !simulated,
            Condition::SimulatedOrPhysics => simulated || self.physics,
            Condition::InitialOrOwner => initial || owner,
            Condition::ReplayOrOwner => replay || owner,
            Condition::ReplayOnly => replay,
            Condition::SkipReplay => !replay,
            Condition::SimulatedOnlyNoReplay => simulated && !replay,
            Condition::SimulatedOrPhysicsNoReplay => (simulated || self.physics) && !replay,
            Condition::Custom => self.custom,
            Condition::Dynamic => self.permits(self.dynamic, initial, owner, replay),
            Condition::Never => false,
            other => panic!("{other} is not a property's condition"),
        }
    }

    fn access(&self, relevant: bool, owner: bool, replay: bool) -> Access {
        let permitted = |initial| {
            let properties = self.kind.properties().iter();
            properties
                .map(|&(_, condition)| relevant && self.permits(condition, initial, owner, replay))
                .collect()
        };
        Access {
            relevant,
            permitted: permitted(false),
            permitted_at_first_sight: permitted(true),
            owner,
            autonomous: owner && self.autonomous,
        }
    }
}

impl Model {
    pub fn object_mut(&mut self, id: ObjectId) -> &mut Object {
        self.objects.get_mut(&id).unwrap()
    }

    pub fn connection_mut(&mut self, id: ConnectionId) -> &mut Connection {
        self.connections.get_mut(&id).unwrap()
    }

    /// An object, the object that owns it, and so on.
    pub fn owning_chain(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |id| match self.objects[id].owner {
            Owner::Object(owner) => Some(owner),
            _ => None,
        })
    }

    /// A connection, or nobody.
    pub fn final_owner(&self, id: ObjectId) -> Owner {
        self.objects[&self.owning_chain(id).last().unwrap()].owner
    }

    fn disown(&mut self, owner: Owner) {
        for object in self.objects.values_mut().filter(|object| object.owner == owner) {
            object.owner = Owner::Nobody;
        }
    }

    pub fn despawn(&mut self, id: ObjectId) {
        let (owner, tick) = (self.final_owner(id), self.tick + 1);
        let is_called = self.objects[&id].called_at == tick;
        self.unsite(id, is_called && self.objects[&id].shadow.is_none());
        let object = self.object_mut(id);
        (object.owner, object.despawned, object.paused) = (owner, Some(tick), false);
        if object.shadow.is_some() || is_called {
            object.copy(false);
        }
        self.disown(Owner::Object(id));
    }

    pub fn close(&mut self, id: ConnectionId) {
        self.connection_mut(id).closed = true;
        self.disown(Owner::Connection(id));
    }

    /// Whether a connection should hold a copy once all has settled, unless it may or may not.
    pub fn is_wanted(&self, connection: ConnectionId, id: ObjectId) -> Option<bool> {
        let tie = self.space.tie(connection, id);
        if self.connections[&connection].closed || self.objects[&id].despawned.is_some() {
            return Some(false);
        }
        match tie.copy {
            _ if tie.answer == Answer::Relevant => Some(true),
            Remnant::Either => None,
            remnant => Some(remnant == Remnant::Kept),
        }
    }

    pub fn advance(&mut self) {
        self.tick += 1;
        for (&id, object) in self.objects.iter_mut().filter(|each| each.1.despawned.is_none()) {
            object.copy(self.space.waits(id, self.tick));
        }
        self.judge();
        for (&id, object) in &self.objects {
            let (Some(state), owner) = (&object.shadow, self.final_owner(id)) else {
                continue;
            };
            for (&peer, connection) in &mut self.connections {
                let is_brief = object.called_at == self.tick;
                let too_late =
                    object.despawned.is_some() && !is_brief && !connection.sights.contains_key(&id);
                if connection.closed || too_late {
                    continue;
                }
                let relevant = self.space.tie(peer, id).answer == Answer::Relevant;
                let access =
                    object.access(relevant, owner == Owner::Connection(peer), connection.replay);
                let sights = connection.sights.entry(id).or_default();
                let same = |last: &Sight| Rc::ptr_eq(&last.state, state) && last.access == access;
                if !sights.last().is_some_and(same) {
                    sights.push(Sight { since: self.tick, state: state.clone(), access });
                }
            }
        }
    }
}
