//! Simulated delay and loss on top of a real link.

use std::time::Duration;

use super::{Ending, Link};
use crate::base::error::PacketError;
use crate::protocol::wire::Control;
use crate::transport::sim::{self, Pipe};

/// Until it is [`set`](Self::set), packets pass straight through.
#[derive(Default)]
pub(super) struct Faults {
    /// From the peer, and to it.
    pipes: Option<[Pipe; 2]>,
}

impl Faults {
    pub fn set(&mut self, faults: sim::Link) {
        let pipes = self.pipes.get_or_insert_with(|| [1, 2].map(|seed| Pipe::new(faults, seed)));
        pipes.iter_mut().for_each(|pipe| pipe.link = faults);
    }

    pub fn send(&mut self, now: Duration, link: &mut impl Link, packet: &[u8]) {
        match &mut self.pipes {
            Some([_, outgoing]) => outgoing.send(now, packet),
            None => link.send(packet),
        }
    }

    /// Gives the link the packets whose delay is over.
    pub fn flush(&mut self, now: Duration, link: &mut impl Link) {
        while let Some(packet) = self.pipes.as_mut().and_then(|[_, pipe]| pipe.receive(now)) {
            link.send(&packet);
        }
    }

    pub fn receive(
        &mut self,
        now: Duration,
        link: &mut impl Link,
        mut deliver: impl FnMut(&[u8]) -> Result<(), PacketError>,
    ) -> Option<Ending> {
        let Some([incoming, _]) = &mut self.pipes else { return link.receive(deliver) };
        let ending = link.receive(|packet| match Control::is_close(packet) {
            // It comes in the goodbye, and so cannot be lost.
            true => deliver(packet),
            false => {
                incoming.send(now, packet);
                Ok(())
            }
        });
        while let Some(packet) = incoming.receive(now) {
            _ = deliver(&packet);
        }
        ending
    }
}
