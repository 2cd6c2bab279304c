//! A faulty link between one client and a server.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// All but the outages apply in each direction.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub loss: f64,
    pub dark_to_server: bool,
    pub dark_to_client: bool,
    pub delay_ms: u64,
    pub bytes_per_second: Option<u32>,
    /// How long a datagram may wait for a slow link. One that would wait longer is dropped.
    pub queue: Duration,
    pub largest_datagram: Option<usize>,
}

/// A perfect link, behind a router with too large a buffer.
impl Default for Faults {
    fn default() -> Self {
        Self {
            loss: 0.0,
            dark_to_server: false,
            dark_to_client: false,
            delay_ms: 0,
            bytes_per_second: None,
            queue: Duration::from_secs(3),
            largest_datagram: None,
        }
    }
}

struct State {
    faults: Faults,
    seen: Option<Vec<u8>>,
}

/// Its thread stops when it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct Lane {
    free_at: Instant,
    queue: VecDeque<(Instant, Vec<u8>)>,
}

impl Lane {
    fn push(&mut self, datagram: &[u8], faults: Faults, rng: &mut fastrand::Rng) {
        let now = Instant::now();
        let is_too_large = faults.largest_datagram.is_some_and(|most| datagram.len() > most);
        if is_too_large || rng.f64() < faults.loss || self.free_at > now + faults.queue {
            return;
        }
        let seconds =
            faults.bytes_per_second.map_or(0.0, |rate| datagram.len() as f64 / rate as f64);
        self.free_at = self.free_at.max(now) + Duration::from_secs_f64(seconds);
        self.queue
            .push_back((self.free_at + Duration::from_millis(faults.delay_ms), datagram.into()));
    }
}

impl Relay {
    pub fn start(server: SocketAddr, faults: Faults) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_read_timeout(Some(Duration::from_millis(2))).unwrap();
        let state = Arc::new(Mutex::new(State { faults, seen: None }));
        let (address, shared) = (socket.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || {
            let mut lanes = [(); 2].map(|()| Lane { free_at: Instant::now(), queue: [].into() });
            let (mut client, mut rng, mut buffer) = (None, fastrand::Rng::with_seed(1), [0; 2048]);
            while let Some(state) = shared.upgrade() {
                if let Ok((length, from)) = socket.recv_from(&mut buffer) {
                    let mut state = state.lock().unwrap();
                    client = Some(from).filter(|&from| from != server).or(client);
                    state.seen.iter_mut().for_each(|seen| seen.extend(&buffer[..length]));
                    let lane = &mut lanes[usize::from(from == server)];
                    let Faults { dark_to_server, dark_to_client, .. } = state.faults;
                    if !if from == server { dark_to_client } else { dark_to_server } {
                        lane.push(&buffer[..length], state.faults, &mut rng);
                    }
                }
                for (lane, to) in lanes.iter_mut().zip([Some(server), client]) {
                    while let Some(due) = lane.queue.pop_front_if(|next| next.0 <= Instant::now()) {
                        _ = to.map(|to| socket.send_to(&due.1, to));
                    }
                }
            }
        });
        Self { address, state }
    }

    pub fn set(&self, faults: Faults) {
        self.state.lock().unwrap().faults = faults;
    }

    /// The bytes that have passed since the last call. The first call starts the record.
    pub fn overhear(&self) -> Vec<u8> {
        self.state.lock().unwrap().seen.replace(Vec::new()).unwrap_or_default()
    }
}
