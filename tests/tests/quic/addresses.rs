use std::io::Write;
use std::net::UdpSocket;

use replicate_runtime::quic::{Connection, Error, Identity, Listener, ListenerConfig};
use replicate_tests::network::{Host, Player, invited};

fn host(address: &str) -> Result<Host, Error> {
    Host::new(address, Identity::self_signed().unwrap(), ListenerConfig::default())
}

#[test]
fn ipv6_works_and_an_ipv6_socket_takes_ipv4() {
    if let Err(error) = UdpSocket::bind("[::1]:0") {
        // The test harness would swallow `eprintln!`.
        let notice = format!("\nNOT TESTED: IPv6, since this machine cannot bind [::1]: {error}\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
        assert!(matches!(host("[::1]:0"), Err(Error::Io { .. })));
        return;
    }
    let mut six = host("[::1]:0").unwrap();
    six.player().plays(|| six.frame());
    assert!(six.listener.stats(six.joined[0]).unwrap().address.is_ipv6());

    // As `[::]` would, but on loopback only.
    let mut both = host("[::ffff:127.0.0.1]:0").unwrap();
    let address = format!("127.0.0.1:{}", both.listener.local_addr().port());
    let mut player = Player::new(address, invited(both.identity.fingerprint()));
    player.plays(|| both.frame());
    assert!(both.listener.stats(both.joined[0]).unwrap().address.is_ipv4());
}

#[test]
fn a_name_reaches_the_one_of_its_addresses_that_answers() {
    let mut host = Host::default();
    let port = host.listener.local_addr().port();
    let _silent = UdpSocket::bind(("::1", port));
    let config = invited(host.identity.fingerprint());
    Player::new(format!("localhost:{port}"), config).plays(|| host.frame());
}

#[test]
fn a_malformed_address_is_refused_at_once() {
    let identity = Identity::self_signed().unwrap();
    for address in ["", "localhost", "127.0.0.1", "127.0.0.1:99999", "::1", ":1", "a b:1", "[::1]"]
    {
        let error = Connection::open(address, identity.fingerprint()).unwrap_err();
        assert!(matches!(error, Error::InvalidAddress { .. }), "{address}: {error}");
    }
    assert!(matches!(Listener::bind("127.0.0.1", &identity), Err(Error::InvalidAddress { .. })));
}
