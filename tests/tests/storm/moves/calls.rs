//! Calls and messages, in both directions.

use replicate_runtime::Error;
use replicate_runtime::Recipients::{All, AllBut, Group, One};
use replicate_runtime::prelude::*;

use crate::calls::*;
use crate::objects::Kind;
use crate::run::Storm;
use crate::values::{Mark, Origin};

moves! {
    multicast: 8,
    multicast_unreliably: 2,
    call_owner: 2,
    message_clients: 3,
    call_server: 5,
    message_server: 3,
}

/// Whether a client has queued a letter. Only the end of its connection is a reason not to.
pub fn posted(outcome: Result<(), Error>) -> Option<()> {
    (outcome != Err(Error::Disconnected)).then(|| outcome.unwrap())
}

impl Storm<'_> {
    /// The argument of the next call that is recorded.
    fn argument(&mut self) -> Mark {
        self.pen.origin = Origin::Call(self.calls.len());
        self.pen.new_value()
    }

    fn record(&mut self, way: Way, object: Option<usize>, reliable: bool) -> Option<()> {
        self.trace(format_args!("  call {}", self.calls.len()));
        if reliable && !matches!(way, Way::From(_)) {
            object.into_iter().for_each(|index| self.need(index));
        }
        let tick = self.truth.tick + 1;
        self.calls.push(Made { way, object, reliable, immediate: false, named: None, tick });
        Some(())
    }

    fn need(&mut self, index: usize) {
        for member in self.truth.lineage(index).collect::<Vec<_>>() {
            self.truth.objects[member].needed_at = self.truth.tick + 1;
        }
    }

    pub(super) fn message(&mut self, to: Recipients, reliable: bool) -> Option<()> {
        let mark = self.argument();
        let immediate = reliable && self.rare_flag();
        let named = self.object(|object| object.kind == Kind::Pawn);
        let named = named.filter(|_| reliable && !immediate && self.pen.one_in(2));
        match (reliable, named) {
            (_, Some((index, id))) => {
                self.server().send_message(to, Behold(mark, id.into())).unwrap();
                self.need(index);
            }
            _ if immediate => self.server().send_message(to, Hint(mark)).unwrap(),
            (true, _) => self.server().send_message(to, Notice(mark)).unwrap(),
            (false, _) => self.server().send_message(to, Gossip(mark)).unwrap(),
        }
        let recipients = self.truth.outlooks.iter().filter(|outlook| match to {
            One(one) => outlook.id == one,
            AllBut(one) => outlook.admitted && outlook.id != one,
            Group(group) => outlook.admitted && outlook.groups.contains(&group),
            _ => outlook.admitted,
        });
        self.record(Way::To(recipients.map(|outlook| outlook.id).collect()), None, reliable);
        let made = self.calls.last_mut()?;
        (made.immediate, made.named) = (immediate, named.map(|(index, _)| index));
        Some(())
    }

    pub(super) fn multicast(&mut self, index: usize) -> Option<()> {
        let (mark, id) = (self.argument(), self.truth.objects[index].id);
        match self.truth.objects[index].kind {
            Kind::Pawn => self.server().call(id.into(), Shout(mark)),
            Kind::Gear => self.server().call(id.into(), Clank(mark)),
            Kind::Bolt => self.server().call(id.into(), Burst(mark)),
            Kind::Chest => self.server().call(id.into(), Creak(mark)),
            _ => return None,
        }
        .unwrap();
        self.record(Way::Multicast, Some(index), true)
    }
}

fn multicast(storm: &mut Storm<'_>) -> Option<()> {
    let (index, _) = storm.object(|object| object.kind.is_ruled() || object.kind == Kind::Bolt)?;
    storm.multicast(index)
}

fn multicast_unreliably(storm: &mut Storm<'_>) -> Option<()> {
    let ((index, id), mark) = (storm.object(|object| object.kind == Kind::Pawn)?, storm.argument());
    storm.server().call(id.into(), Spark(mark)).unwrap();
    storm.record(Way::Multicast, Some(index), false)
}

fn call_owner(storm: &mut Storm<'_>) -> Option<()> {
    let (index, id) = storm.object(|object| object.kind == Kind::Pawn)?;
    let (owner, mark) = (storm.truth.owner(index)?, storm.argument());
    storm.server().call(id.into(), Whisper(mark)).unwrap();
    storm.record(Way::To(vec![owner]), Some(index), true)
}

fn message_clients(storm: &mut Storm<'_>) -> Option<()> {
    let (_, one) = storm.player()?;
    let (to, reliable) =
        (storm.choose(&[One(one), All, AllBut(one), Group(1)]), !storm.rare_flag());
    storm.message(to, reliable)
}

/// Clients also call what they do not own, and what the server has despawned.
fn call_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((player, connection), mark) = (storm.any_player(), storm.argument());
    let held = storm.players[player].watcher.held();
    let callable: Vec<_> =
        held.filter(|&index| storm.truth.objects[index].kind.is_ruled()).collect();
    let index = storm.pen.random.choice(callable)?;
    let (client, object) = (storm.sim.client_mut(connection), &storm.truth.objects[index]);
    posted(match object.kind {
        Kind::Pawn => client.call(object.id.into(), Command(mark)),
        Kind::Gear => client.call(object.id.into(), Adjust(mark)),
        _ => client.call(object.id.into(), Open(mark)),
    })?;
    storm.record(Way::From(connection), Some(index), true)
}

fn message_server(storm: &mut Storm<'_>) -> Option<()> {
    let ((_, connection), reliable, mark) =
        (storm.any_player(), !storm.rare_flag(), storm.argument());
    let client = storm.sim.client_mut(connection);
    posted(if reliable {
        client.send_message(Say(mark))
    } else {
        client.send_message(Mutter(mark))
    })?;
    storm.record(Way::From(connection), None, reliable)
}
