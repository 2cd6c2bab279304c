//! A listener's side for browsers, as far as it shows without one. `tests/browser` has the rest.

use std::time::Duration;

use replicate_runtime::quic::{Error, Fingerprint, Identity, Listener, ListenerConfig};
use replicate_tests::network::wait_for;

fn bind(config: ListenerConfig) -> Result<Listener, Error> {
    Listener::with_config("127.0.0.1:0", &Identity::self_signed().unwrap(), config)
}

#[test]
fn the_next_certificate_is_published_before_it_is_used() {
    let listener = bind(ListenerConfig::default().web_rotation(Duration::from_secs(2))).unwrap();
    let published = listener.web_fingerprints();
    let first = published.current();
    let second = wait_for("a rotation", || Some(published.current()).filter(|now| *now != first));
    assert_eq!((first.len(), second.len(), second[0]), (2, 2, first[1]));
}

#[test]
fn a_given_identity_is_published_as_it_is() {
    let identity = Identity::self_signed().unwrap();
    let listener = bind(ListenerConfig::default().web_identity(&identity)).unwrap();
    assert_eq!(
        listener.web_fingerprints().to_string().parse::<Fingerprint>(),
        Ok(identity.fingerprint())
    );
}

#[test]
fn bad_settings_are_refused_by_name() {
    for origin in
        ["game.example", "https://game.example/play", "*", "https://*.example", "file:///", ""]
    {
        let outcome = bind(ListenerConfig::default().allow_origin(origin));
        assert_eq!(outcome.unwrap_err(), Error::InvalidOrigin(origin.to_owned()));
    }
    let outcome = bind(ListenerConfig::default().web_rotation(Duration::from_secs(14 * 86_400)));
    assert!(outcome.unwrap_err().to_string().contains("`web_rotation`"));
}
