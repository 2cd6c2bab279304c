//! The server receives from an admitted client, while an honest one plays on.

use crate::fix_length;
use crate::input::{Input, Step};
use crate::recording::{Recording, SEED_TICKS, Stage, Subject, starts};

#[derive(Clone, Copy)]
enum Action {
    Packet,
    Message,
    Tick,
    /// A tick that takes a second.
    Wait,
}

const ACTIONS: [Action; 4] = [Action::Packet, Action::Message, Action::Tick, Action::Wait];

pub fn run(input: &Input) {
    play(input).assert_bystander_converges();
}

fn play(input: &Input) -> Stage {
    let (past, future) = Recording::of(input.game).split(input.start);
    let (mut stage, mut channel) = (Stage::new(input.game), future[0].channel.clone());
    let receive = |stage: &mut Stage, packet: &[u8]| {
        let now = stage.sim.now();
        stage.sim.server_mut().receive(now, stage.subject, packet)
    };
    for exchange in past {
        exchange.to_server.iter().for_each(|packet| receive(&mut stage, packet).unwrap());
        stage.tick(|_| {});
    }
    for step in &input.steps {
        match step.action(&ACTIONS) {
            Action::Packet => {
                fix_length::deliver(&step.bytes, |packet| receive(&mut stage, packet))
            }
            Action::Message => _ = receive(&mut stage, &channel.wrap(&step.bytes)),
            Action::Tick => stage.tick(|_| {}),
            Action::Wait => {
                stage.sim.set_tick_rate(1);
                stage.tick(|_| {});
                stage.sim.set_tick_rate(30);
            }
        }
    }
    stage
}

/// The client leaves, with the writes of a frame whose packets were lost.
fn disconnect((game, start): (u8, u8)) -> Input {
    let ((past, future), mut subject) = (Recording::of(game).split(start), Subject::new(game));
    for exchange in past.iter().chain(&future[..1]) {
        exchange
            .to_client
            .iter()
            .for_each(|packet| _ = subject.client.receive(subject.now, packet));
        subject.frame(|_| {});
    }
    subject.client.disconnect();
    let mut steps = Vec::new();
    subject.frame(|packet| steps.push(Step::new(Action::Packet as u8, packet)));
    Input { game, start, steps }
}

/// Three seeds for each stretch of play: as it was sent, with its messages split out, and with a
/// disconnect at its start.
pub fn seeds() -> Vec<Input> {
    let seed = |(game, start)| {
        let (_, future) = Recording::of(game).split(start);
        let (mut whole, mut apart, mut channel) =
            (Vec::new(), Vec::new(), future[0].channel.clone());
        for exchange in &future[..SEED_TICKS] {
            for packet in &exchange.to_server {
                let (rest, messages) = channel.split(packet);
                whole.push(Step::new(Action::Packet as u8, packet));
                apart.push(Step::new(Action::Packet as u8, &rest));
                apart.extend(
                    messages.iter().map(|message| Step::new(Action::Message as u8, message)),
                );
            }
            whole.push(Step::new(Action::Tick as u8, &[]));
            apart.push(Step::new(Action::Tick as u8, &[]));
        }
        let inputs = [whole, apart].map(|steps| Input { game, start, steps });
        let [whole, apart] = inputs.each_ref().map(|input| play(input).carts());
        assert_eq!(whole, apart, "`messages` no longer matches the wire format");
        inputs
    };
    starts().flat_map(seed).chain(starts().map(disconnect)).collect()
}
