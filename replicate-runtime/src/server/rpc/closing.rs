//! The calls and messages of a connection that the server is disconnecting.

use std::collections::BTreeSet;

use super::Exchange;
use super::queue::{Follows, Post, Waiting};
use crate::base::id::ObjectId;
use crate::protocol::channel::Channel;
use crate::protocol::wire::{Awaited, Label, Message, Topic};
use crate::server::connection::LastState;

impl Post {
    /// How many reliable calls and messages have yet to enter the channel.
    pub(in crate::server) fn waiting_calls(&self) -> u64 {
        let is_call = |message: &Message| message.reliable && message.label.topic == Topic::Call;
        self.waiting.iter().filter(|waiting| is_call(&waiting.message)).count() as u64
    }

    /// Adds this tick's multicasts on the relevant objects. Returns the objects that the calls and
    /// messages which have yet to run then need.
    pub(in crate::server) fn take_multicasts(
        &mut self,
        exchange: &Exchange,
        last: &mut LastState<'_>,
    ) -> BTreeSet<ObjectId> {
        let is_addressed = |waiting: &&Waiting| {
            let Follows::Family(target, _) = waiting.follows else { return false };
            last.catch_up(target.object);
            last.is_relevant(target.object)
        };
        self.waiting.extend(exchange.multicasts.iter().filter(is_addressed).cloned());
        self.waiting.sort_unstable_by_key(|waiting| waiting.serial);
        let mut needed = BTreeSet::from_iter(self.expectations.objects());
        for waiting in &self.waiting {
            match &waiting.follows {
                Follows::Nothing => {}
                Follows::Family(target, named) => {
                    needed.extend(named.iter().chain([&target.object]))
                }
                Follows::World { named, .. } => needed.extend(named.iter()),
            }
        }
        needed
    }

    /// Moves every message to the channel. Those that follow state wait on the client for the last
    /// state, or for the close that comes after it.
    pub(in crate::server) fn flush(&mut self, last: &LastState<'_>) {
        let mut is_first_message = true;
        for Waiting { message, follows, .. } in self.waiting.drain(..) {
            let mut tick = 0;
            match follows {
                Follows::Nothing => {}
                Follows::Family(target, named)
                    if message.reliable || last.is_relevant(target.object) =>
                {
                    if !named.is_empty() {
                        await_close(&mut self.channel);
                    }
                    self.expectations.last_call(target.object);
                    tick = last.world.tick() + 1;
                }
                Follows::Family(..) => continue,
                Follows::World { .. } if std::mem::take(&mut is_first_message) => {
                    await_close(&mut self.channel);
                }
                Follows::World { .. } => {}
            }
            self.channel.push(Message { label: Label { tick, ..message.label }, ..message });
        }
        self.weight = [0; 2];
        self.expectations.finish(last, &mut self.channel);
    }
}

/// Has the client hold the next reliable call or message until the close, or its own copy's end.
fn await_close(channel: &mut Channel) {
    let never = Awaited { block: 0, objects: 1, tick: Label::NO_STATE };
    channel.push(Message::new(Topic::Await, Awaited::write(&[never]).finish(), true));
}
