//! `arena serve`: a server for other processes to join.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use replicate_runtime::quic::Identity;

use super::host::Host;
use super::pace::Pace;
use crate::options::Serve;
use crate::{Result, bot, ticker};

/// `announce` gets the host and its token, once the server listens.
pub fn run(
    options: &Serve,
    out: &mut dyn Write,
    announce: impl FnOnce(&Host, &str, &mut dyn Write) -> Result,
) -> Result {
    let identity = match &options.identity {
        Some(path) => Identity::load_or_create(path)?,
        None => Identity::self_signed()?,
    };
    let token = options.token.clone().map_or_else(super::new_token, Ok)?;
    let mut host = Host::bind(&options.bind, &identity, &token, options.seed)?;
    for (name, number) in bot::NAMES.iter().zip(1..=options.bots) {
        host.add_bot(name, options.seed.wrapping_add(number.into()))?;
    }

    let (address, fingerprint) = (host.address(), identity.fingerprint());
    writeln!(out, "address      {address}\nfingerprint  {fingerprint}\n\nJoin with:\n")?;
    let (command, server) = ("cargo run --release --example arena", as_argument(address));
    writeln!(out, "  {command} -- join {server} {fingerprint} --token={token}")?;
    writeln!(
        out,
        "  {command} --features window -- play {server} {fingerprint} --token={token}\n"
    )?;
    if address.ip().is_unspecified() {
        writeln!(out, "On another machine, give this one's address in place of loopback.\n")?;
    }
    announce(&host, &token, out)?;

    let pace = Pace::start();
    while options.seconds.is_none_or(|limit| pace.now() < limit) {
        let now = pace.wait_for(&host.server);
        for news in host.play(now)? {
            ticker::line(now, "server", &news, out)?;
        }
    }
    write!(out, "\n{}", host.report()?)?;
    host.shut_down();
    Ok(())
}

/// An address that a client on this machine can dial, as a shell needs it written.
fn as_argument(address: SocketAddr) -> String {
    let address = dialable(address);
    if address.is_ipv4() { address.to_string() } else { format!("\"{address}\"") }
}

pub fn dialable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let is_v4 = address.is_ipv4();
        address.set_ip(if is_v4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

#[test]
fn the_printed_address_can_be_dialled() {
    let printed = ["0.0.0.0:9", "[::]:9", "192.0.2.1:9"].map(|at| as_argument(at.parse().unwrap()));
    assert_eq!(printed, ["127.0.0.1:9", "\"[::1]:9\"", "192.0.2.1:9"]);
}
