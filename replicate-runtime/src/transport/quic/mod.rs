//! Carries a game's packets over QUIC, always encrypted. It needs the feature `quic`.
//!
//! A [`Listener`] serves a [`Server`](crate::Server), and a [`Connection`] a
//! [`Client`](crate::Client). Each has a network thread, and is driven from an ordinary game loop
//! by calls that do not wait.
//!
//! ```
//! use std::time::{Duration, Instant};
//!
//! use replicate_runtime::prelude::*;
//! use replicate_runtime::quic::{Connection, Identity, Listener};
//!
//! #[derive(Replicated, Default)]
//! struct Door(bool);
//!
//! let schema = Schema::builder().register::<Door>().build()?;
//! let (mut server, mut client) = (Server::new(schema.clone()), Client::new(schema));
//! let door = server.spawn(Door(true))?;
//!
//! let identity = Identity::self_signed()?;
//! let mut listener = Listener::bind("127.0.0.1:0", &identity)?;
//! let mut connection = Connection::open(listener.local_addr(), identity.fingerprint())?;
//!
//! let start = Instant::now();
//! while !client.contains(door) {
//!     while let Some(request) = listener.poll_join() {
//!         listener.accept(&mut server, request)?;
//!     }
//!     listener.receive(start.elapsed(), &mut server);
//!     listener.tick(start.elapsed(), &mut server);
//!
//!     connection.update(start.elapsed(), &mut client)?;
//!     std::thread::sleep(Duration::from_secs(1) / 30);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accept;
mod carry;
mod config;
mod connection;
mod dial;
mod endpoint;
mod error;
mod identity;
mod leaving;
mod link;
mod listener;
mod meter;
mod outage;
mod protocol;
mod queue;
mod rate;
mod thread;
mod trust;

pub use accept::JoinRequest;
pub use config::{ConnectionConfig, ListenerConfig};
pub use connection::Connection;
pub use error::Error;
pub use identity::{Fingerprint, Identity};
pub use link::Stats;
pub use listener::Listener;
pub use trust::Trust;
