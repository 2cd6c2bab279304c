//! Finds a server and asks to join it, on the network thread.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use quinn::{Endpoint, Side};
use rustls::pki_types::ServerName;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::carry::carry;
use super::endpoint;
use super::link::NetworkEnd;
use super::meter::Meter;
use super::path::Path;
use super::session::Session;
use super::trust::Verifier;
use crate::base::error::DisconnectReason;
use crate::base::ticket::ResumeTicket;
use crate::transport::join::config::{ConnectionConfig, host_of};
use crate::transport::join::{Ending, Error};

/// How long each of a host's addresses has before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: u32 = 8;

pub(super) struct Target {
    pub address: String,
    server_name: String,
    config: ConnectionConfig,
}

impl Target {
    pub fn new(address: String, config: ConnectionConfig) -> Result<Self, Error> {
        config.check()?;
        let host = host_of(&address)?;
        let server_name = config.server_name.clone().unwrap_or(host);
        ServerName::try_from(&*server_name).map_err(|error| Error::address(&server_name, error))?;
        Ok(Self { address, server_name, config })
    }

    /// Joins, and carries the connection until it ends. A `ticket` replaces that of the settings.
    pub async fn run(self: Arc<Self>, mut network_end: NetworkEnd, ticket: Option<ResumeTicket>) {
        let request = self.config.request(ticket);
        let mut reached = None;
        let join = timeout(self.config.timeout, async {
            let (endpoint, connection, meter) = self.reach().await?;
            reached = Some(endpoint);
            Ok((Session::request(Path::native(connection), &request).await?, meter))
        });
        let joined = tokio::select! {
            joined = join => Some(joined.unwrap_or(Err(Error::NoAnswer.into()))),
            _ = network_end.closed() => None,
        };
        match joined {
            Some(Ok((session, meter))) => carry(session, meter, network_end).await,
            Some(Err(Ending::Failed(Error::Disconnected(DisconnectReason::TimedOut)))) => {
                network_end.end(Error::NoAnswer.into());
            }
            Some(Err(ending)) => network_end.end(ending),
            None => {}
        }
        if let Some(endpoint) = reached {
            endpoint::flush(&endpoint).await;
        }
    }

    /// The first of the host's addresses at which a server answers decides the outcome.
    async fn reach(self: &Arc<Self>) -> Result<(Endpoint, quinn::Connection, Meter), Ending> {
        let found = tokio::net::lookup_host(&self.address).await;
        let found = found.map_err(|error| Error::address(&self.address, error))?;
        let mut attempts = JoinSet::new();
        for (turn, address) in (0..MAX_ADDRESSES).zip(alternate_families(found.collect())) {
            let target = self.clone();
            attempts.spawn(async move {
                sleep(HEAD_START * turn).await;
                target.handshake(address).await
            });
        }
        let mut failure = Error::address(&self.address, "it has no address");
        while let Some(attempt) = attempts.join_next().await {
            match attempt.map_err(Error::protocol)? {
                Err(Ending::Failed(error @ (Error::Io { .. } | Error::InvalidAddress { .. }))) => {
                    failure = error;
                }
                outcome => return outcome,
            }
        }
        Err(failure.into())
    }

    async fn handshake(
        &self,
        address: SocketAddr,
    ) -> Result<(Endpoint, quinn::Connection, Meter), Ending> {
        let endpoint = endpoint::bind(SocketAddr::new(source_for(address.ip()), 0), None)?;
        let (verifier, meter) = (Arc::new(Verifier::new(&self.config.trust)), Meter::default());
        let mut quic = endpoint::client_config(verifier.clone())?;
        quic.transport_config(endpoint::transport(self.config.timeout, &meter, Side::Client));
        let connecting = endpoint.connect_with(quic, address, &self.server_name);
        match connecting.map_err(|error| Error::address(&self.address, error))?.await {
            Ok(connection) => Ok((endpoint, connection, meter)),
            Err(error) => Err(verifier.refusal().map_or(error.into(), Ending::from)),
        }
    }
}

/// Takes IPv6 and IPv4 in turn, starting with the system's first choice. A family that does not
/// work then costs one head start, and cannot crowd out the other.
fn alternate_families(found: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let is_preferred = |address: &SocketAddr| address.is_ipv6() == found[0].is_ipv6();
    let (preferred, others): (Vec<_>, Vec<_>) = found.iter().copied().partition(is_preferred);
    let turns = (0..found.len()).flat_map(|turn| [preferred.get(turn), others.get(turn)]);
    turns.flatten().copied().collect()
}

/// The local address to bind. For a server on this machine it is loopback, so that no port opens to
/// the network.
fn source_for(server: IpAddr) -> IpAddr {
    match (server, server.is_loopback()) {
        (IpAddr::V4(_), true) => Ipv4Addr::LOCALHOST.into(),
        (IpAddr::V4(_), false) => Ipv4Addr::UNSPECIFIED.into(),
        (IpAddr::V6(_), true) => Ipv6Addr::LOCALHOST.into(),
        (IpAddr::V6(_), false) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_and_keep_their_own_order() {
        let four = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let six = |port| SocketAddr::from((Ipv6Addr::LOCALHOST, port));
        assert_eq!(
            alternate_families(vec![six(1), six(2), six(3), six(4), four(5), four(6)]),
            [six(1), four(5), six(2), four(6), six(3), six(4)]
        );
        assert_eq!(alternate_families(vec![four(1), six(2), six(3)]), [four(1), six(2), six(3)]);
        assert_eq!(alternate_families(Vec::new()), []);
    }
}
