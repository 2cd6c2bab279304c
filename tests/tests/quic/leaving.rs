//! What each way of leaving still delivers, over a link that loses packets.

use std::time::{Duration, Instant};

use replicate_runtime::DisconnectReason::{self, ClosedByClient, ClosedByServer};
use replicate_runtime::prelude::*;
use replicate_runtime::quic::{Connection, Identity, Listener};
use replicate_tests::network::wait_for;

use crate::relay::{Faults, Relay};

const LINK: Faults = Faults {
    loss: 0.0,
    dark_to_server: false,
    dark_to_client: false,
    delay_ms: 10,
    bytes_per_second: None,
    queue: Duration::from_secs(3),
    largest_datagram: None,
};
/// They fill several packets.
const MESSAGES: u32 = 60;

#[derive(Replicated, Default)]
#[rep(authority = "Request")]
struct Sheet {
    by_client: u32,
    #[rep(server)]
    by_server: u32,
}

#[derive(Rpc)]
#[rpc(to = "Server")]
struct Up(u32, String);

#[derive(Rpc)]
#[rpc(to = "Client")]
struct Down(u32, String);

/// What one side's game has had, in order.
#[derive(Debug, PartialEq)]
enum Heard {
    Message(u32),
    /// A copy has ended, with the server's value.
    LastValue(u32),
    End(DisconnectReason),
}

fn messages_then(rest: impl IntoIterator<Item = Heard>) -> Vec<Heard> {
    (0..MESSAGES).map(Heard::Message).chain(rest).collect()
}

struct Host {
    server: Server,
    listener: Listener,
    start: Instant,
    heard: Vec<Heard>,
}

impl Host {
    fn frame(&mut self) {
        while let Some(request) = self.listener.poll_join() {
            self.listener.accept(&mut self.server, request).unwrap();
        }
        self.listener.receive(self.start.elapsed(), &mut self.server);
        self.heard.extend(self.server.drain_events().filter_map(|event| match event {
            ServerEvent::Call { call, .. } => Some(Heard::Message(call.get::<Up>()?.0)),
            ServerEvent::Disconnected { reason, .. } => Some(Heard::End(reason)),
            _ => None,
        }));
        self.listener.tick(self.start.elapsed(), &mut self.server);
    }

    fn play_to_the_end(&mut self) {
        wait_for("the player to leave", || {
            self.frame();
            matches!(self.heard.last()?, Heard::End(_)).then_some(())
        });
    }

    fn say_last_words(&mut self, to: ConnectionId, sheet: Handle<Sheet>) {
        self.server[sheet].by_server = 7;
        for number in 0..MESSAGES {
            self.server.send_message(to, Down(number, "x".repeat(100))).unwrap();
        }
    }
}

struct Guest {
    client: Client,
    connection: Connection,
    start: Instant,
}

impl Guest {
    fn frame(&mut self) -> bool {
        self.connection.update(self.start.elapsed(), &mut self.client).is_ok()
    }

    fn play_to_the_end(&mut self, mut others: impl FnMut()) -> Vec<Heard> {
        wait_for("the connection to end", || {
            others();
            (!self.frame()).then_some(())
        });
        let heard = self.client.drain_events().filter_map(|event| match event {
            ClientEvent::Call { call, .. } => Some(Heard::Message(call.get::<Down>()?.0)),
            ClientEvent::Despawned { value, .. } => {
                Some(Heard::LastValue(value.get::<Sheet>()?.by_server))
            }
            ClientEvent::Disconnected { reason, .. } => Some(Heard::End(reason)),
            _ => None,
        });
        heard.collect()
    }

    fn say_last_words(&mut self, sheet: Handle<Sheet>) {
        self.client[sheet].by_client = 7;
        for number in 0..MESSAGES {
            self.client.send_message(Up(number, "x".repeat(100))).unwrap();
        }
    }
}

/// A player who writes a sheet, and whose link has just begun to lose packets.
fn game() -> (Host, Guest, ConnectionId, Handle<Sheet>, Relay) {
    let schema = Schema::builder().register::<Sheet>().register_rpc::<Up>().register_rpc::<Down>();
    let (schema, identity) = (schema.build().unwrap(), Identity::self_signed().unwrap());
    let (listener, start) = (Listener::bind("127.0.0.1:0", &identity).unwrap(), Instant::now());
    let relay = Relay::start(listener.local_addr(), LINK);
    let connection = Connection::open(relay.address, identity.fingerprint()).unwrap();
    let mut host = Host { server: Server::new(schema.clone()), listener, start, heard: Vec::new() };
    let mut guest = Guest { client: Client::new(schema), connection, start };
    let sheet = host.server.spawn(Sheet::default()).unwrap();
    let id = wait_for("the player to write", || {
        host.frame();
        assert!(guest.frame());
        let id = guest.client.connection_id()?;
        host.server.set_owner(sheet, Some(id)).unwrap();
        guest.client.has_authority(sheet).then_some(id)
    });
    relay.set(Faults { loss: 0.2, ..LINK });
    (host, guest, id, sheet, relay)
}

#[test]
fn a_client_that_disconnects_and_exits_delivers_its_calls_and_writes() {
    let (mut host, mut guest, _, sheet, _relay) = game();
    guest.say_last_words(sheet);
    guest.client.disconnect();
    assert!(!guest.frame() && !guest.client.is_closing());
    std::thread::scope(|scope| {
        scope.spawn(|| drop(guest));
        host.play_to_the_end();
    });
    assert_eq!(host.heard, messages_then([Heard::End(ClosedByClient)]));
    assert_eq!(host.server[sheet].by_client, 7);
}

#[test]
fn a_client_that_reconnects_delivers_them_on_its_old_connection() {
    let (mut host, mut guest, _, sheet, _relay) = game();
    guest.say_last_words(sheet);
    guest.connection.reconnect(&mut guest.client);
    host.play_to_the_end();
    assert_eq!(host.heard, messages_then([Heard::End(ClosedByClient)]));
    assert_eq!(host.server[sheet].by_client, 7);
}

#[test]
fn a_dropped_connection_delivers_what_it_has_sent_once() {
    let (mut host, mut guest, _, sheet, _relay) = game();
    guest.say_last_words(sheet);
    // The write waits for its update rate.
    guest.client.force_update(sheet).unwrap();
    assert!(guest.frame());
    drop(guest);
    host.play_to_the_end();
    assert_eq!(host.heard, messages_then([Heard::End(ClosedByClient)]));
    assert_eq!(host.server[sheet].by_client, 7);
}

fn last_words_and(message: &str) -> Vec<Heard> {
    messages_then([Heard::LastValue(7), Heard::End(ClosedByServer(message.into()))])
}

#[test]
fn a_player_who_is_disconnected_gets_the_calls_and_the_last_state() {
    let (mut host, mut guest, id, sheet, _relay) = game();
    host.say_last_words(id, sheet);
    host.server.disconnect(id, "match over").unwrap();
    assert_eq!(guest.play_to_the_end(|| host.frame()), last_words_and("match over"));
    wait_for("the listener to let go", || {
        host.frame();
        (!host.server.is_closing(id) && host.listener.stats(id).is_none()).then_some(())
    });
}

#[test]
fn a_shutdown_delivers_them_without_another_tick() {
    let (mut host, mut guest, id, sheet, _relay) = game();
    host.say_last_words(id, sheet);
    let Host { mut server, listener, .. } = host;
    let last_tick = server.current_tick();
    std::thread::scope(|scope| {
        scope.spawn(|| listener.shutdown(&mut server, "closing time"));
        assert_eq!(guest.play_to_the_end(|| {}), last_words_and("closing time"));
    });
    assert_eq!((server.current_tick(), server.is_closing(id)), (last_tick, false));
}

#[test]
fn a_shutdown_delivers_them_to_a_player_who_is_loading() {
    let (mut host, mut guest, id, sheet, relay) = game();
    relay.set(LINK);
    host.say_last_words(id, sheet);
    host.listener.shutdown(&mut host.server, "closing time");
    assert_eq!(guest.play_to_the_end(|| {}), last_words_and("closing time"));
}

#[test]
fn a_dropped_listener_delivers_what_it_has_sent_once() {
    let (mut host, mut guest, id, sheet, _relay) = game();
    host.say_last_words(id, sheet);
    host.frame();
    drop(host);
    assert_eq!(guest.play_to_the_end(|| {}), last_words_and("the server shut down"));
}
