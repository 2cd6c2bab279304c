//! Both sides of a new connection receive, with the same schema or another, admitted or not,
//! and with a grace period or none.

use std::sync::LazyLock;
use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::{DisconnectReason, PacketError, ServerConfig};

use crate::fix_length;
use crate::game::{self, Host};
use crate::input::{Input, Step};

#[derive(Clone, Copy)]
enum Action {
    ToServer,
    ToClient,
    /// A tick whose packets are lost.
    Tick,
    /// A tick whose packets arrive.
    Exchange,
    /// A lost tick that takes a second.
    Wait,
    Reconnect,
    /// One side closes, for a reason that the step's length chooses.
    Close,
}

const ACTIONS: [Action; 7] = {
    use Action::*;
    [ToServer, ToClient, Tick, Exchange, Wait, Reconnect, Close]
};

#[derive(Replicated, Default)]
struct Stranger(u8);

struct Pair {
    sim: Simulation,
    client: Client,
    connection: ConnectionId,
    rng: fastrand::Rng,
}

impl Pair {
    fn new(game: u8) -> Self {
        static OTHERS: LazyLock<[Schema; 2]> = LazyLock::new(|| {
            [game::schema_builder().register::<Stranger>(), Schema::builder()]
                .map(|schema| schema.build().unwrap())
        });
        let schema = OTHERS.get(usize::from(game % 4)).cloned().unwrap_or_else(game::schema);
        let grace = Duration::from_secs(if game % 8 < 4 { 0 } else { 5 });
        let (_, mut server) = Host::new(0, ServerConfig::default().grace_period(grace));
        let connection = server.connect_resumable([0; 16]).unwrap();
        if game % 4 != 3 {
            server.admit(connection).unwrap();
        }
        let (sim, rng) = (Simulation::with_server(server, 0), fastrand::Rng::with_seed(0));
        Self { sim, client: Client::new(schema), connection, rng }
    }

    fn receive(&mut self, action: Action, packet: &[u8]) -> Result<(), PacketError> {
        let now = self.sim.now();
        match action {
            Action::ToServer => self.sim.server_mut().receive(now, self.connection, packet),
            _ => self.client.receive(now, packet),
        }
    }

    /// Runs both sides, and returns the steps that would deliver their packets.
    fn tick(&mut self) -> Vec<Step> {
        let (mut sent, now) = (Vec::new(), self.sim.now());
        game::play(&mut self.client, now, &mut self.rng);
        self.client.send(now, |packet| sent.push(Step::new(Action::ToServer as u8, packet)));
        self.sim.step_with(|_, packet| sent.push(Step::new(Action::ToClient as u8, packet)));
        sent
    }

    fn take(&mut self, step: &Step) {
        match step.action(&ACTIONS) {
            action @ (Action::ToServer | Action::ToClient) => {
                fix_length::deliver(&step.bytes, |packet| self.receive(action, packet));
            }
            Action::Tick => _ = self.tick(),
            Action::Exchange => self.tick().iter().for_each(|step| self.take(step)),
            Action::Wait => {
                self.sim.set_tick_rate(1);
                self.tick();
                self.sim.set_tick_rate(30);
            }
            Action::Reconnect => {
                self.client.reconnect();
                if let Some(ticket) = self.client.resume_ticket() {
                    _ = self
                        .sim
                        .server_mut()
                        .resume_connection(ticket, self.rng.u128(..).to_le_bytes());
                }
            }
            Action::Close => {
                let reason = match step.bytes.len() % 6 {
                    0 => return self.client.disconnect(),
                    1 => DisconnectReason::ClosedByServer("żegnaj".into()),
                    2 => DisconnectReason::TransportFailed("no route".into()),
                    3 => DisconnectReason::Stalled,
                    // These two have something left to deliver.
                    4 => {
                        _ = self.client.send_message(game::Chat("bye".into()));
                        return self.client.disconnect();
                    }
                    _ => {
                        let (server, to) = (self.sim.server_mut(), self.connection);
                        _ = server.send_message(to, game::News("bye".into(), Vec::new()));
                        _ = server.disconnect(to, "bye");
                        return;
                    }
                };
                _ = self.sim.server_mut().end_connection(self.connection, reason);
            }
        }
    }
}

pub fn run(input: &Input) {
    let mut pair = Pair::new(input.game);
    input.steps.iter().for_each(|step| pair.take(step));
    let reason = pair.client.disconnect_reason().map(ToString::to_string);
    std::hint::black_box((reason, pair.tick()));

    // An honest client can still join.
    let honest = pair.sim.connect(Link::default());
    (0..6).for_each(|_| pair.sim.step());
    game::assert_converged(pair.sim.server(), pair.sim.client(honest));
}

/// Each kind of handshake, ended at each of several points and in each way.
pub fn seeds() -> Vec<Input> {
    let seed = |game: u8, ticks: usize, ending: Step| {
        let (mut pair, mut steps) = (Pair::new(game), Vec::new());
        for tick in 0..ticks + 3 {
            if tick == ticks {
                pair.take(&ending);
                steps.push(ending.clone());
            }
            steps.push(Step::new(Action::Tick as u8, &[]));
            for step in pair.tick() {
                pair.take(&step);
                steps.push(step);
            }
        }
        Input { game, start: 0, steps }
    };
    let closes = (0..6).map(|len| Step::new(Action::Close as u8, &vec![0; len]));
    let endings = closes.chain([Step::new(Action::Reconnect as u8, &[])]);
    let cases =
        [0, 1, 2, 3, 6].into_iter().flat_map(|game| [1, 2, 4, 20].map(|ticks| (game, ticks)));
    cases.flat_map(|(game, ticks)| endings.clone().map(move |end| seed(game, ticks, end))).collect()
}
