//! Sockets, and the settings of QUIC and TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn::{AckFrequencyConfig, Endpoint, EndpointConfig, Side, TokioRuntime, TransportConfig};
use rustls::server::ResolvesServerCert;
use rustls::version::TLS13;
use socket2::{Domain, Protocol, Socket, Type};

use super::meter::Meter;
use super::trust::Verifier;
use crate::base::limits::MAX_PACKET_SIZE;
use crate::transport::join::{Error, PROTOCOL};

/// Room for a tick's burst. The system may grant less.
const SOCKET_BUFFER_BYTES: usize = 4 << 20;
/// Room for two datagrams. Further packets wait in the link's queue, where they can expire.
const SEND_BUFFER_BYTES: usize = 3000;
const RECEIVE_BUFFER_BYTES: usize = 512 << 10;
const MAX_STREAMS: u32 = 64;
/// Decides how soon a lost handshake packet is resent.
const ASSUMED_ROUND_TRIP: Duration = Duration::from_millis(100);
/// A peer acknowledges at once when it has more datagrams than this to acknowledge. Otherwise the
/// acknowledgement rides on its next packet, and saves a datagram.
const MAX_UNACKNOWLEDGED: u32 = 9;
/// How long a server may wait for that packet: a tick at 20 Hz. QUIC lowers it to the round trip,
/// but not below 25 ms. A client keeps to 25 ms, since more would look like a queue to the server.
const SERVER_ACK_DELAY: Duration = Duration::from_millis(55);
/// The longest that an endpoint stays open for its last datagrams to leave.
const FLUSH_WAIT: Duration = Duration::from_millis(20);

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
pub(super) fn provider() -> rustls::crypto::CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};
    // A handshake holds up every other client's packets, and P-384 is by far the slowest.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    rustls::crypto::CryptoProvider { kx_groups, ..default_provider() }
}

/// Must be called within the network thread's runtime.
pub(super) fn bind(
    address: SocketAddr,
    server: Option<quinn::ServerConfig>,
) -> Result<Endpoint, Error> {
    let bind = || -> io::Result<Endpoint> {
        let socket = Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
        if address.is_ipv6()
            && let Err(error) = socket.set_only_v6(false)
        {
            tracing::warn!("the socket for {address} will not take IPv4: {error}");
        }
        _ = socket.set_recv_buffer_size(SOCKET_BUFFER_BYTES);
        _ = socket.set_send_buffer_size(SOCKET_BUFFER_BYTES);
        socket.bind(&address.into())?;
        Endpoint::new(EndpointConfig::default(), server, socket.into(), Arc::new(TokioRuntime))
    };
    bind().map_err(|error| Error::io(format!("bind {address}"), &error))
}

/// Binds the first of a name's addresses that the system accepts. If all fail, a port in use is
/// reported in preference to other errors.
pub(super) fn bind_first(
    name: &str,
    addresses: impl IntoIterator<Item = SocketAddr>,
    server: &quinn::ServerConfig,
) -> Result<Endpoint, Error> {
    let mut failure = Error::address(name, "it has no address");
    for address in addresses {
        match bind(address, Some(server.clone())) {
            Ok(endpoint) => return Ok(endpoint),
            Err(_) if matches!(failure, Error::Io { kind: io::ErrorKind::AddrInUse, .. }) => {}
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

pub(super) async fn flush(endpoint: &Endpoint) {
    _ = tokio::time::timeout(FLUSH_WAIT, endpoint.wait_idle()).await;
}

/// Gives an IPv4 peer of an IPv6 socket its IPv4 address, and not the mapped one.
pub(super) fn peer_address(connection: &quinn::Connection) -> SocketAddr {
    let mut address = connection.remote_address();
    address.set_ip(address.ip().to_canonical());
    address
}

/// The settings of one side of a connection.
pub(super) fn transport(timeout: Duration, meter: &Meter, side: Side) -> Arc<TransportConfig> {
    let (mut config, mut peer_acks) = (TransportConfig::default(), AckFrequencyConfig::default());
    peer_acks
        .ack_eliciting_threshold(MAX_UNACKNOWLEDGED.into())
        .max_ack_delay(side.is_client().then_some(SERVER_ACK_DELAY));
    config
        .ack_frequency_config(Some(peer_acks))
        .max_idle_timeout(timeout.try_into().ok())
        .keep_alive_interval(Some((timeout / 4).min(Duration::from_secs(1))))
        .initial_rtt(ASSUMED_ROUND_TRIP)
        // Only a client opens such a stream, to join.
        .max_concurrent_bidi_streams(u32::from(side.is_server()).into())
        .max_concurrent_uni_streams(MAX_STREAMS.into())
        .receive_window((4 * MAX_PACKET_SIZE as u32).into())
        .stream_receive_window((MAX_PACKET_SIZE as u32).into())
        .send_window(2 * MAX_PACKET_SIZE as u64)
        .datagram_send_buffer_size(SEND_BUFFER_BYTES)
        .datagram_receive_buffer_size(Some(RECEIVE_BUFFER_BYTES))
        .congestion_controller_factory(Arc::new(meter.clone()));
    Arc::new(config)
}

/// `others` are the protocols that it takes besides its own.
pub(super) fn server_config(
    certificates: Arc<dyn ResolvesServerCert>,
    others: &[&str],
) -> Result<quinn::ServerConfig, Error> {
    let mut tls = rustls::ServerConfig::builder_with_provider(provider().into())
        .with_protocol_versions(&[&TLS13])
        .map_err(Error::protocol)?
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    tls.alpn_protocols = [PROTOCOL].iter().chain(others).map(|&name| name.into()).collect();
    // Clients verify the certificate afresh each time.
    tls.send_tls13_tickets = 0;
    let tls = QuicServerConfig::try_from(tls).map_err(Error::protocol)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.max_incoming(4096).incoming_buffer_size(16 << 10).incoming_buffer_size_total(16 << 20);
    Ok(config)
}

pub(super) fn client_config(verifier: Arc<Verifier>) -> Result<quinn::ClientConfig, Error> {
    let mut tls = rustls::ClientConfig::builder_with_provider(provider().into())
        .with_protocol_versions(&[&TLS13])
        .map_err(Error::protocol)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    tls.alpn_protocols = vec![PROTOCOL.into()];
    let tls = QuicClientConfig::try_from(tls).map_err(Error::protocol)?;
    Ok(quinn::ClientConfig::new(Arc::new(tls)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::quic::Identity;
    use crate::transport::quic::thread::NetworkThread;

    #[test]
    fn a_listener_takes_the_first_address_that_can_be_bound() {
        let server = server_config(Identity::self_signed().unwrap().resolver(), &[]).unwrap();
        let thread = NetworkThread::start(Duration::ZERO).unwrap();
        let bind = |all: &[SocketAddr]| thread.within(|| bind_first("", all.to_vec(), &server));
        let free = SocketAddr::from(([127, 0, 0, 1], 0));
        let other_program = std::net::UdpSocket::bind(free).unwrap();
        let taken = other_program.local_addr().unwrap();

        assert_ne!(bind(&[taken, free]).unwrap().local_addr().unwrap(), taken);
        assert!(matches!(bind(&[taken]), Err(Error::Io { kind: io::ErrorKind::AddrInUse, .. })));
        assert!(matches!(bind(&[]), Err(Error::InvalidAddress { .. })));
    }
}
