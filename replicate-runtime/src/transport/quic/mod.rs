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

// On the game's thread, `listener` and `connection` are thin fronts over `transport::join`. On the
// network thread, `accept` and `dial` open a `session`, and `carry` then moves its packets. The two
// threads meet only in a `link`, whose queues are bounded, and in a `JoinRequest`. `meter`, `outage`
// and `rate` turn what QUIC sees of a path into a limit for the server, and `loss` decides which
// losses slow QUIC itself down. A browser differs only in its handshake, which is in `web`, and in
// the few bytes that its `path` puts in front of each packet.

mod accept;
mod carry;
mod config;
mod connection;
mod dial;
mod endpoint;
mod identity;
mod link;
mod listener;
mod loss;
mod meter;
mod outage;
mod path;
mod queue;
mod rate;
mod session;
mod thread;
mod trust;
#[cfg(feature = "web")]
mod web;

pub use accept::JoinRequest;
pub use config::ListenerConfig;
pub use connection::Connection;
pub use identity::Identity;
pub use link::Stats;
pub use listener::Listener;
pub use trust::Trust;

#[cfg(feature = "web")]
pub use web::WebFingerprints;

pub use super::join::config::ConnectionConfig;
pub use super::join::{Error, Fingerprint};
