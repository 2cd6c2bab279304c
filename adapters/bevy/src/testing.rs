//! Runs a server's app and its clients' apps together, over simulated links and on a virtual clock.

use std::time::Duration;

use bevy_app::App;
use bevy_time::{Fixed, Time, TimeUpdateStrategy};
use replicate_runtime::ConnectionId;
pub use replicate_runtime::sim::Link;
use replicate_runtime::sim::Pipe;

use crate::{Host, Join, NetClient, NetServer};

/// A server and its clients. The same seed gives the same faults.
pub struct Network {
    /// The server's app.
    pub server: App,
    /// The clients' apps, in the order in which they were connected. Do not add or remove any.
    pub clients: Vec<App>,
    /// For each client: its connection, and the pipes to it and from it.
    links: Vec<(ConnectionId, [Pipe; 2])>,
    now: Duration,
    seed: u64,
}

/// Has each update of an app take one fixed step, and runs its first.
fn start(mut app: App) -> App {
    let step = app.world().resource::<Time<Fixed>>().timestep();
    app.insert_resource(TimeUpdateStrategy::ManualDuration(step));
    app.finish();
    app.cleanup();
    app.update();
    app
}

impl Network {
    /// Makes an app the server. It gets a default [`Host`], unless it has one.
    pub fn new(mut server: App, seed: u64) -> Self {
        server.init_resource::<Host>();
        Self {
            server: start(server),
            clients: Vec::new(),
            links: Vec::new(),
            now: Duration::ZERO,
            seed,
        }
    }

    /// Makes an app a client. Returns its index in [`clients`](Self::clients).
    ///
    /// # Panics
    ///
    /// If the server has stopped, or is full.
    pub fn connect(&mut self, mut client: App, link: Link) -> usize {
        client.init_resource::<Join>();
        self.clients.push(start(client));
        let mut net = self.server.world_mut().resource_mut::<NetServer>();
        let id =
            net.connect().and_then(|id| net.admit(id).map(|()| id)).expect("the server has room");
        let seed = |way: usize| self.seed ^ ((2 * self.links.len() + way) as u64) << 32;
        self.links.push((id, [0, 1].map(|way| Pipe::new(link, seed(way)))));
        self.clients.len() - 1
    }

    /// Runs some ticks. In each, the server's app is updated once, and then each client's.
    pub fn run(&mut self, ticks: usize) {
        (0..ticks).for_each(|_| self.tick());
    }

    fn tick(&mut self) {
        self.now += self.server.world().resource::<Time<Fixed>>().timestep();
        let (now, links) = (self.now, &mut self.links);
        self.server.update();
        let mut server = self.server.world_mut().get_resource_mut::<NetServer>();
        if let Some(server) = &mut server {
            server.drain_packets(|to, packet| {
                links
                    .iter_mut()
                    .filter(|link| link.0 == to)
                    .for_each(|(_, [down, _])| down.send(now, packet));
            });
        }
        for (app, (id, [down, up])) in self.clients.iter_mut().zip(links) {
            if let Some(mut client) = app.world_mut().get_resource_mut::<NetClient>() {
                std::iter::from_fn(|| down.receive(now)).for_each(|packet| client.deliver(&packet));
            }
            app.update();
            if let Some(mut client) = app.world_mut().get_resource_mut::<NetClient>() {
                client.drain_packets(|packet| up.send(now, packet));
            }
            while let Some((packet, server)) = up.receive(now).zip(server.as_mut()) {
                // Late and doubled packets are refused, as on a real link.
                _ = server.deliver(*id, &packet);
            }
        }
    }
}
