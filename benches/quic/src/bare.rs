//! The least that a server could do with a tick's packets: encrypt each, and send it.

use std::net::UdpSocket;
use std::time::{Duration, Instant};

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};

use crate::usage::game_time;
use crate::{Metronome, Outcome};

/// What QUIC puts before a packet.
const HEADER_BYTES: usize = 13;

/// The packets of one tick: for each, the number of its client and its length.
pub type Tick = Vec<(usize, usize)>;

/// Returns the processor time of one tick. Each client is a thread that waits on a socket, because
/// on loopback the sender pays for waking it.
pub fn time(clients: usize, ticks: &[Tick]) -> Outcome<Duration> {
    let mut addresses = Vec::new();
    for _ in 0..clients {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_read_timeout(Some(Duration::from_secs(5)))?;
        addresses.push(socket.local_addr()?);
        std::thread::spawn(move || while socket.recv(&mut [0; 2048]).is_ok() {});
    }
    let key = UnboundKey::new(&AES_256_GCM, &[0; 32]).map_err(|_| "no key")?;
    let (key, socket) = (LessSafeKey::new(key), UdpSocket::bind("127.0.0.1:0")?);
    let (mut metronome, mut datagram) = (Metronome(Instant::now()), Vec::new());
    let before = game_time()?;
    for tick in ticks {
        metronome.wait();
        for &(client, len) in tick {
            datagram.resize(HEADER_BYTES + len, 0);
            let nonce = Nonce::assume_unique_for_key([0; 12]);
            key.seal_in_place_append_tag(nonce, Aad::empty(), &mut datagram)
                .map_err(|_| "cannot encrypt")?;
            socket.send_to(&datagram, addresses[client])?;
        }
    }
    Ok((game_time()? - before) / ticks.len() as u32)
}
