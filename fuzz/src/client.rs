//! A client receives from the server, and its game reads and writes the copies.

use std::time::Duration;

use crate::fix_length;
use crate::input::{Input, Step};
use crate::recording::{Recording, SEED_TICKS, Subject, starts};

#[derive(Clone, Copy)]
enum Action {
    Packet,
    /// A packet that is given the next sequence number, and a tick this far past the newest. One
    /// from another time or game then gets past the checks of the header.
    Renumbered(u16),
    Frame,
    /// A frame that takes a second.
    Wait,
}

const ACTIONS: [Action; 6] = [
    Action::Packet,
    Action::Frame,
    Action::Wait,
    Action::Renumbered(0),
    Action::Renumbered(1),
    Action::Renumbered(40),
];
const PACKET: u8 = 0;
const FRAME: u8 = 1;

/// The header of the newest packet that the client has taken.
struct Newest {
    session: u8,
    sequence: u16,
}

impl Newest {
    fn of(packet: &[u8]) -> Option<Self> {
        let &[first, low, high] = packet.first_chunk().filter(|start| start[0] & 2 == 0)?;
        Some(Self { session: first & !3, sequence: u16::from_le_bytes([low, high]) })
    }
}

fn receive(subject: &mut Subject, newest: &mut Option<Newest>, packet: &[u8]) {
    fix_length::deliver(packet, |packet| {
        subject.client.receive(subject.now, packet)?;
        let headers = newest.take().into_iter().chain(Newest::of(packet));
        *newest = headers.max_by_key(|header| header.sequence);
        Ok(())
    });
}

pub fn run(input: &Input) {
    let (past, _) = Recording::of(input.game).split(input.start);
    let (subject, newest) = (&mut Subject::new(input.game), &mut None);
    for exchange in past {
        exchange.to_client.iter().for_each(|packet| receive(subject, newest, packet));
        subject.frame(|_| {});
    }
    for step in &input.steps {
        match step.action(&ACTIONS) {
            Action::Packet => receive(subject, newest, &step.bytes),
            Action::Renumbered(ahead) => {
                let mut packet = step.bytes.clone();
                if let (Some(header), Some(newest), Some(tick)) =
                    (packet.get_mut(..5), &newest, subject.client.server_tick())
                {
                    header[0] = header[0] & 1 | newest.session;
                    header[1..3].copy_from_slice(&newest.sequence.wrapping_add(1).to_le_bytes());
                    header[3..].copy_from_slice(&(tick as u16).wrapping_add(ahead).to_le_bytes());
                }
                receive(subject, newest, &packet);
            }
            Action::Frame => subject.frame(|_| {}),
            Action::Wait => {
                subject.now += Duration::from_secs(1);
                subject.frame(|_| {});
            }
        }
    }
    subject.frame(|_| {});
    subject.client.disconnect();
    subject.frame(|_| {});
}

pub fn seeds() -> Vec<Input> {
    let seed = |(game, start)| {
        let mut steps = Vec::new();
        for exchange in &Recording::of(game).split(start).1[..SEED_TICKS] {
            steps.extend(exchange.to_client.iter().map(|packet| Step::new(PACKET, packet)));
            steps.push(Step::new(FRAME, &[]));
        }
        Input { game, start, steps }
    };
    starts().map(seed).collect()
}
