//! Makes sure that each reliable call has a copy to run on, and runs after that copy's state.
//!
//! A call's label names the tick of the newest update that the client is owed. The client holds the
//! call until its copy has reached that tick, or is removed. The server keeps a removal back until
//! the client has the copy's calls.
//!
//! A copy may never arrive, as when its spawn is lost and the object then goes out of range. Two
//! messages deal with that:
//!
//! - A *stand-in* is the object's spawn as of the last call's tick. The server keeps one while the
//!   copy is unconfirmed, and sends it only if the copy may not come.
//! - A *release* tells the client to stop waiting for the object's state.
//!
//! Most calls are on copies that the client has and keeps, and need none of this. Those are only
//! listed, by block. An object gets a record of its own if it leaves or lags while it is listed.

use std::collections::{BTreeMap, VecDeque};

use super::owed::{ByView, OwedTicks};
use super::presence::{Presence, staying};
use crate::base::id::ObjectId;
use crate::base::mask::{assign, ones};
use crate::protocol::channel::Channel;
use crate::protocol::rpc::Target;
use crate::protocol::wire::{Label, Message, Topic, write_release};
use crate::server::connection::last_state::LastState;
use crate::server::send::{Packer, StandIn};
use crate::server::tracking::{View, Views};
use crate::server::world::World;

/// An object whose state the client needs for a reliable call or message.
#[derive(Default)]
struct Expected {
    /// The newest tick of the object that the client waits for, or 0.
    tick: u64,
    /// The client has every message about the object once it has taken this many.
    messages: u64,
    stand_in: Option<StandIn>,
    /// The serial of the newest call on the object.
    last_call: u64,
    /// Whether calls have entered the channel since the stand-in last did.
    lacks_stand_in: bool,
    /// Whether the client has yet to be told to stop waiting for the object.
    lacks_release: bool,
    /// Whether the client is sure to hear that the copy ends, which stops the wait too.
    hears_end: bool,
    /// Whether a message named the object while its copy was ending. The removal may reach the
    /// client before that message does, so it cannot be relied on to stop the wait.
    is_named_late: bool,
    /// Whether a call on the object has entered the channel since the last review.
    is_called: bool,
    /// Whether one has been left in the queue since the last review.
    has_waiting: bool,
}

/// Staying copies in one view that were called reliably in one tick.
#[derive(Clone, Copy)]
struct Called {
    view: u32,
    objects: u64,
    tick: u64,
    /// The client has the calls once it has taken this many messages.
    messages: u64,
}

/// The objects that one client's reliable calls and messages are waiting for.
#[derive(Default)]
pub(super) struct Expectations {
    expected: BTreeMap<ObjectId, Expected>,
    /// Oldest first.
    called: VecDeque<Called>,
}

impl Expectations {
    pub fn is_empty(&self) -> bool {
        self.expected.is_empty() && self.called.is_empty()
    }

    /// Every object that a call or message may still need, for a connection that is closing.
    pub fn objects(&mut self, world: &World, views: &Views) -> impl Iterator<Item = ObjectId> {
        self.called.drain(..).for_each(|called| called.expect(&mut self.expected, world, views));
        self.expected.keys().copied()
    }

    /// Runs before a tick's calls enter the channel. It goes through the copies that were staying when
    /// they were called, and forgets those whose calls have run.
    pub fn check_called(&mut self, packer: &Packer<'_>, channel: &Channel) {
        let answered = packer.outbox.sent_packets.answered_tick(packer.world.tick());
        self.called.retain_mut(|called| {
            let view = &packer.views[called.view];
            let is_over = called.messages <= channel.taken() && called.tick <= answered;
            let sound = match is_over {
                false => staying(view),
                true if packer.steady_tick(view) >= called.tick => staying(view) & view.steady,
                true => 0,
            };
            let others = Called { objects: called.objects & !sound, ..*called };
            others.expect(&mut self.expected, packer.world, packer.views);
            called.objects &= sound;
            !is_over && called.objects != 0
        });
    }

    /// The entry of a call's object. It gets a stand-in unless the client is sure to have a copy.
    fn entry(
        &mut self,
        packer: &Packer<'_>,
        (id, serial): (ObjectId, u64),
        has_copy: bool,
    ) -> &mut Expected {
        let (expected, is_relevant) =
            (self.expected.entry(id).or_default(), packer.is_among(id, View::relevant));
        if serial > expected.last_call {
            expected.last_call = serial;
            // The client may no longer see an irrelevant object, so a stand-in that has been sent
            // is not kept for a later call.
            let is_spent = !expected.lacks_stand_in && !expected.has_waiting;
            expected.stand_in.take_if(|stand_in| match is_relevant {
                true => !has_copy && stand_in.is_outdated(packer.world.tick()),
                false => is_spent,
            });
        }
        if expected.stand_in.is_none() && !has_copy && is_relevant {
            expected.stand_in = Some(StandIn::new(packer.world, id, packer.audience_of(id)));
        }
        expected
    }

    /// Notes a reliable call that stays out of the channel for now.
    pub fn wait(&mut self, packer: &mut Packer<'_>, id: ObjectId, serial: u64) {
        packer.ensure_announced(id);
        self.entry(packer, (id, serial), false).has_waiting = true;
    }

    /// Notes a reliable call that enters the channel without a staying copy, and returns its tick.
    pub fn call(
        &mut self,
        packer: &mut Packer<'_>,
        owed: &mut OwedTicks,
        target: Target,
        serial: u64,
    ) -> u64 {
        let id = target.object;
        packer.ensure_announced(id);
        let is_served = matches!(packer.presence(id), Presence::Present | Presence::Ending);
        let view = packer.wanting_view(id).filter(|_| is_served);
        let tick = view.map_or(Label::NO_STATE, |index| owed.needed(packer, target, index));
        let gets_state = view.is_some();
        let expected =
            self.entry(packer, (id, serial), gets_state && packer.is_among(id, View::confirmed));
        (expected.is_called, expected.lacks_stand_in, expected.hears_end) = (true, true, false);
        match gets_state {
            true => expected.tick = expected.tick.max(tick),
            false => expected.lacks_release = true,
        }
        tick
    }

    /// Notes that a call or message waits for a named object to reach `tick`.
    pub fn name(&mut self, id: ObjectId, tick: u64, is_ending: bool) {
        let expected = self.expected.entry(id).or_default();
        expected.is_named_late |= is_ending;
        (expected.tick, expected.hears_end) = (expected.tick.max(tick), false);
    }

    /// Notes a call that goes ahead of a connection's last state.
    pub fn last_call(&mut self, id: ObjectId) {
        self.expected.entry(id).or_default().lacks_stand_in = true;
    }

    /// Sends the stand-ins and releases for the objects that the last state leaves out.
    pub fn finish(&mut self, last: &LastState<'_>, channel: &mut Channel) {
        for (id, mut expected) in std::mem::take(&mut self.expected) {
            if last.is_relevant(id) || !expected.lacks_stand_in && expected.hears_end {
                continue;
            }
            if let Some(mut stand_in) = expected.stand_in.take_if(|_| expected.lacks_stand_in) {
                stand_in.follow_conditions(last.world, id, last.audience(id));
                channel.push(stand_in.message);
            }
            channel.push(release(id));
        }
    }

    /// Runs after a tick's calls have entered the channel. It sends the stand-ins and releases that
    /// have become necessary, keeps back the removals that must wait, and forgets finished objects.
    /// It takes the staying copies that were `called`.
    pub fn review(
        &mut self,
        packer: &mut Packer<'_>,
        called: &mut ByView<u64>,
        channel: &mut Channel,
    ) {
        for (&id, expected) in &mut self.expected {
            let before = channel.pushed();
            expected.follow_up(id, packer, channel);
            expected.is_called |= channel.pushed() > before;
        }
        self.expected.retain(|&id, expected| {
            // At a removal the client runs the family's earlier calls too. So the removal waits for
            // all messages so far, which include those calls' stand-ins.
            if std::mem::take(&mut expected.is_called) {
                expected.messages = channel.pushed();
            }
            let is_lacking = channel.taken() < expected.messages;
            if let Some(view) = packer.view_index(id)
                && packer.views[view].leaving() & id.bit() != 0
            {
                assign(&mut packer.views[view].backlog_mut().called, id.bit(), is_lacking);
            }
            std::mem::take(&mut expected.has_waiting) || is_lacking || !expected.is_met(id, packer)
        });
        let (tick, messages) = (packer.world.tick(), channel.pushed());
        self.called.extend(called.drain().map(|(view, objects)| Called {
            view,
            objects,
            tick,
            messages,
        }));
    }
}

impl Called {
    /// Gives each object the record that [`Expectations::call`] would have made.
    fn expect(self, all: &mut BTreeMap<ObjectId, Expected>, world: &World, views: &Views) {
        for slot in ones(self.objects) {
            let block = views[self.view].block;
            let expected = all.entry(world.block(block).id(block, slot)).or_default();
            expected.tick = expected.tick.max(self.tick);
            expected.messages = expected.messages.max(self.messages);
            (expected.lacks_stand_in, expected.hears_end) = (true, false);
        }
    }
}

impl Expected {
    /// Sends the object's stand-in and release, if they have become necessary.
    fn follow_up(&mut self, id: ObjectId, packer: &Packer<'_>, channel: &mut Channel) {
        let presence = packer.presence(id);
        let is_coming = match presence {
            Presence::Present | Presence::Ending => packer.is_served_with_parents(id),
            Presence::Returning => false,
            // Its removal has been acknowledged, so its calls have run.
            Presence::Gone if self.hears_end => return,
            Presence::Gone => {
                self.lacks_release |= self.tick != 0;
                false
            }
        };
        if presence == Presence::Present && packer.is_among(id, View::confirmed) {
            self.stand_in.take_if(|_| !self.has_waiting);
        }
        if let Some(stand_in) = &mut self.stand_in {
            stand_in.follow_conditions(packer.world, id, packer.audience_of(id));
        }
        if (self.lacks_release || !is_coming) && std::mem::take(&mut self.lacks_stand_in) {
            self.stand_in.iter().for_each(|stand_in| channel.push(stand_in.message.clone()));
        }
        if std::mem::take(&mut self.lacks_release) {
            channel.push(release(id));
            self.tick = 0;
        }
        self.hears_end |=
            !self.is_named_late && packer.is_among(id, |view| view.leaving() & view.announced);
    }

    /// Whether the client needs nothing more, once it has the messages.
    fn is_met(&self, id: ObjectId, packer: &Packer<'_>) -> bool {
        match packer.presence(id) {
            Presence::Present => {
                self.tick < packer.world.tick() && packer.has_reached(id, self.tick)
            }
            Presence::Returning | Presence::Ending => {
                (self.hears_end || self.tick == 0)
                    && !(self.lacks_stand_in && self.stand_in.is_some())
            }
            Presence::Gone => true,
        }
    }
}

fn release(id: ObjectId) -> Message {
    Message::new(Topic::Release, write_release(id).finish(), true)
}
