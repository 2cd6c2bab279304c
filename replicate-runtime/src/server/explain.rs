//! Why a connection has, or does not have, an object or a property.

use std::cmp::Reverse;
use std::fmt;

use crate::base::condition::Condition;
use crate::base::error::Error;
use crate::base::id::{ConnectionId, ObjectId};
use crate::server::connection::Connection;
use crate::server::interest::{Answer, Relevancy, RelevancyReason};
use crate::server::stepping::Stepping;
use crate::server::tracking::Subscriptions;
use crate::server::world::{Audience, World};

/// How far an object has come on its way to a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Delivery {
    /// The connection gets nothing until it has passed the handshake and been admitted.
    NotAdmitted,
    /// The client has no copy, and none is on its way.
    NoCopy,
    /// Its spawn or a change waits for room in the connection's budget or packets.
    Queued,
    /// Its spawn or a change has been sent, and is not yet acknowledged.
    InFlight,
    /// The client has acknowledged every change that has been copied to the shadow.
    UpToDate,
    /// The same, and the object is dormant for the connection.
    Asleep,
    /// A write to the dormant object waits for a flush.
    AwaitingFlush,
    /// A write waits for the object's turn under its update rate.
    AwaitingTurn,
    /// A write waits for [`request_copy`](crate::Server::request_copy).
    AwaitingCopy,
    /// The object is [paused](crate::Server::pause).
    Paused,
    /// A property that the connection may see is too large to send, so the copy keeps its last whole
    /// value. [`explain_property`](crate::Server::explain_property) tells which.
    TooLarge,
    /// The client keeps its copy without updates: it is asleep, or of a type that is kept.
    Kept,
    /// The client is being told that its copy ends or freezes.
    Leaving,
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAdmitted => {
                "the connection has not yet passed the handshake and been admitted"
            }
            Self::NoCopy => "the client has no copy",
            Self::Queued => "an update waits for bandwidth",
            Self::InFlight => "an update is on its way",
            Self::UpToDate => "the copy is up to date",
            Self::Asleep => "the copy is up to date and asleep",
            Self::AwaitingFlush => "a write waits for `flush_dormancy`",
            Self::AwaitingTurn => "a write waits for the object's update rate",
            Self::AwaitingCopy => "a write waits for `request_copy`",
            Self::Paused => "the object is paused",
            Self::TooLarge => "a property is too large to send, and keeps its last whole value",
            Self::Kept => "the client keeps its copy without updates",
            Self::Leaving => "the client is being told",
        })
    }
}

/// Why a connection has or lacks an object. It prints as a sentence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The connection that was asked about.
    pub connection: ConnectionId,
    /// The object.
    pub object: ObjectId,
    /// Whether it is relevant by the settings as they are now, which the next tick acts on.
    pub relevant: bool,
    /// The rule that decides that.
    pub reason: RelevancyReason,
    /// What the client has of it, as of the last tick.
    pub delivery: Delivery,
    /// Whether the client predicts it.
    pub is_predicted: bool,
    /// The property that the client has mispredicted most often while it has predicted the object,
    /// and how often. A client says so about once a second.
    pub most_mispredicted: Option<(&'static str, u64)>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { connection, object, relevant, reason, delivery, .. } = self;
        let not = if *relevant { "" } else { "not " };
        write!(
            f,
            "object {object} is {not}relevant to connection {connection}: {reason}; {delivery}"
        )?;
        match self.most_mispredicted {
            Some((name, count)) => {
                write!(f, "; the client has mispredicted `{name}` {count} times")
            }
            None if self.is_predicted => f.write_str("; the client predicts it"),
            None => Ok(()),
        }
    }
}

/// Why a connection gets or does not get a property. It prints as two sentences.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PropertyExplanation {
    /// The answer for the property's object.
    pub object: Explanation,
    /// The property's name.
    pub property: &'static str,
    /// The condition in force. A `Custom` one that is off, or a `Dynamic` one, shows as what it
    /// has been set to. It is the subobject's, or a parent's, if only that withholds the changes.
    pub condition: Condition,
    /// Whether the condition lets the connection have the property's changes.
    pub permitted: bool,
    /// Whether it lets the connection have the property at first sight.
    pub permitted_at_first_sight: bool,
    /// Whether the connection writes the property itself, and so is not sent its changes.
    pub is_own_write: bool,
    /// Whether its value is past its limit, or holds an opaque one past its `max_len`, so that
    /// copies keep its last whole value.
    pub is_too_large: bool,
    /// How often the client has mispredicted it, while it has predicted the object.
    pub mispredictions: u64,
}

impl PropertyExplanation {
    /// Whether the connection gets the property's changes.
    pub fn is_sent(&self) -> bool {
        let is_admitted = self.object.delivery != Delivery::NotAdmitted;
        self.object.relevant && self.permitted && is_admitted && !self.is_too_large
    }
}

impl fmt::Display for PropertyExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { object, property, condition, .. } = self;
        if self.is_own_write {
            return write!(f, "`{property}` is written by this connection. Its {object}");
        }
        if self.is_too_large && self.permitted {
            return write!(
                f,
                "`{property}` is too large to send, so copies keep its last whole value. Its {object}"
            );
        }
        let outcome = match (self.permitted, self.permitted_at_first_sight) {
            (true, _) => "permitted",
            (false, true) => "permitted only at first sight",
            (false, false) => "withheld",
        };
        write!(f, "`{property}` is {outcome} by its condition `{condition}`. Its {object}")
    }
}

/// Answers for one open connection.
pub(super) struct Explainer<'a> {
    pub world: &'a World,
    pub relevancy: &'a Relevancy,
    pub subscriptions: &'a Subscriptions,
    pub connection: &'a Connection,
    pub stepping: &'a Stepping,
}

impl Explainer<'_> {
    pub fn object(&self, object: ObjectId) -> Result<Explanation, Error> {
        self.world.block_of(object)?;
        let (connection, delivery) = (self.connection.id, self.delivery(object));
        let has_copy = !matches!(delivery, Delivery::NotAdmitted | Delivery::NoCopy);
        let verdict = self.relevancy.preview(self.world, connection.index(), object, has_copy);
        let (relevant, reason) = (verdict.answer == Answer::Relevant, verdict.reason);
        let is_predicted = self.stepping.predicts(connection, object, self.world);
        let properties = self.world.table_of(object)?.descriptor.properties();
        let most = self.stepping.mispredictions(connection, object).min_by_key(|it| Reverse(it.1));
        let most_mispredicted = most.map(|(index, count)| (properties[index].name(), count));
        Ok(Explanation {
            connection,
            object,
            relevant,
            reason,
            delivery,
            is_predicted,
            most_mispredicted,
        })
    }

    pub fn property(&self, id: ObjectId, property: &str) -> Result<PropertyExplanation, Error> {
        let object = self.object(id)?;
        let (table, access) = (self.world.table_of(id)?, &self.world.details(id)?.access);
        let (property, layout) = (table.property(property)?, &table.layout);
        let (index, audience) = (property.index(), self.audience(id));
        let permits = access.permits(layout, index, audience);
        let condition = access.condition(layout, index);
        let is_initial_only = access.initial_only.applies_to(audience)
            && condition.holds(access.facts(audience, false));
        let mut counts = self.stepping.mispredictions(self.connection.id, id);
        Ok(PropertyExplanation {
            mispredictions: counts.find(|it| it.0 == property.index()).map_or(0, |it| it.1),
            object,
            property: property.name(),
            condition: if is_initial_only { access.initial_only.condition() } else { condition },
            is_own_write: access.writer_since(audience) != 0 && property.is_client_written(),
            is_too_large: self.world.oversized(id).contains(index),
            permitted: permits && !is_initial_only,
            permitted_at_first_sight: access.permits_at_first_sight(layout, index, audience),
        })
    }

    fn audience(&self, id: ObjectId) -> Audience {
        self.relevancy.audience(self.world, self.connection.id.index(), id)
    }

    /// Whether the connection lacks a property of a live object only because it is too large.
    fn lacks_oversized(&self, id: ObjectId) -> bool {
        let layout = &self.world.table(self.world.type_of(id)).layout;
        let (access, audience) = (self.world.access(id), self.audience(id));
        self.world.oversized(id).iter().any(|index| {
            access.permits(layout, index, audience)
                || access.writer_since(audience) != 0 && layout.client_written.contains(index)
        })
    }

    fn delivery(&self, id: ObjectId) -> Delivery {
        let Self { world, connection, .. } = *self;
        let index = connection.id.index();
        let Some(sent_packets) = connection.sent_packets().filter(|_| connection.admitted) else {
            return Delivery::NotAdmitted;
        };
        let Some(view_index) = self.subscriptions.view(id.block(), index) else {
            return Delivery::NoCopy;
        };
        let (view, among) = (&connection.views[view_index], |set: u64| set & id.bit() != 0);
        let backlog = view.backlog.as_deref().filter(|_| among(view.tracked()));
        let unconfirmed = match backlog {
            Some(backlog) => !among(backlog.ack_history.held_at(world.tick())),
            None => {
                sent_packets.unresolved().any(|(_, it)| it.view == view_index && among(it.objects))
            }
        };
        match backlog {
            _ if !among(view.interest()) => Delivery::NoCopy,
            _ if among(view.leaving()) => Delivery::Leaving,
            _ if !among(view.wanted) => Delivery::Kept,
            _ if among(view.stale | backlog.map_or(0, |backlog| backlog.held)) => {
                Delivery::AwaitingFlush
            }
            Some(backlog) if among(backlog.pending) => Delivery::Queued,
            _ if unconfirmed => Delivery::InFlight,
            _ if world.is_paused(id) => Delivery::Paused,
            _ if among(world.block(id.block()).awaiting_request()) => Delivery::AwaitingCopy,
            _ if among(world.block(id.block()).awaiting_turn()) => Delivery::AwaitingTurn,
            _ if self.lacks_oversized(id) => Delivery::TooLarge,
            _ if self.relevancy.dormant_since(index, world.root_of(id)).is_some() => {
                Delivery::Asleep
            }
            _ => Delivery::UpToDate,
        }
    }
}
