use std::fs;
use std::io::ErrorKind;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use replicate_runtime::quic::{Error, Fingerprint, Identity, ListenerConfig, Trust};
use replicate_tests::network::{Host, Player, invited};

use crate::process::{Process, peer};

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate and its key.
    fn issue(&self, name: &str, last_year: i32) -> (String, String) {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        let key = KeyPair::generate().unwrap();
        (params.signed_by(&key, &self.0).unwrap().pem(), key.serialize_pem())
    }

    fn host(&self, name: &str, last_year: i32) -> Host {
        let (folder, (chain, key)) = (tempfile::tempdir().unwrap(), self.issue(name, last_year));
        let paths = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
        fs::write(&paths[0], chain).and_then(|()| fs::write(&paths[1], key)).unwrap();
        let identity = Identity::from_pem_files(&paths[0], &paths[1]).unwrap();
        Host::new("127.0.0.1:0", identity, ListenerConfig::default()).unwrap()
    }
}

#[test]
fn an_authority_is_trusted_for_the_right_name_and_dates_only() {
    let authority = Authority::new();
    let trust = Trust::from_pem(authority.0.pem()).unwrap();
    let player = |host: &Host, trust: &Trust, name| {
        Player::new(host.listener.local_addr(), invited(trust.clone()).server_name(name))
    };
    let mut host = authority.host("game.test", 4000);
    player(&host, &trust, "game.test").plays(|| host.frame());

    let stranger = Trust::from_pem(Authority::new().0.pem()).unwrap();
    let (expired, self_signed) = (authority.host("game.test", 2001), Host::default());
    for (mut player, hint) in [
        (player(&host, &trust, "other.test"), "not valid for name"),
        (player(&host, &stranger, "game.test"), "BadSignature"),
        (player(&expired, &trust, "game.test"), "expired"),
        (player(&self_signed, &trust, "localhost"), "UnknownIssuer"),
    ] {
        let error = player.fails(|| host.frame());
        assert!(matches!(&error, Error::Untrusted(why) if why.contains(hint)), "{error}");
    }
    assert_eq!(host.joined.len(), 1, "the token went to a server that was not verified");
}

#[test]
fn the_systems_authorities_can_be_trusted() {
    let (authority, folder) = (Authority::new(), tempfile::tempdir().unwrap());
    let store = folder.path().join("store.pem");
    fs::write(&store, authority.0.pem()).unwrap();
    let mut host = authority.host("127.0.0.1", 4000);
    let mut command = peer(&["client", &host.listener.local_addr().to_string(), "system"]);
    command.env("SSL_CERT_FILE", store);
    assert_eq!(Process::start(command).line(|| host.frame()), "playing");
}

#[test]
fn bad_pem_files_are_named() {
    let (authority, folder) = (Authority::new(), tempfile::tempdir().unwrap());
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let block = |kind, body| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n");
    let (chain_text, key_text) = authority.issue("game.test", 4000);
    let (chain, key) = (file("chain", &chain_text), file("key", &key_text));

    let [not_der, not_base64] = ["AAAA", "!!"].map(|body| block("CERTIFICATE", body));
    for text in ["", "hello", &key_text, &chain_text[..200], &not_der, &not_base64] {
        let bad = file("bad.pem", text);
        for error in [Identity::from_pem_files(&bad, &key).err(), Trust::from_pem_file(&bad).err()]
        {
            let Some(Error::InvalidCertificate { origin, .. }) = error else { panic!("{error:?}") };
            assert!(origin.ends_with("bad.pem"));
        }
    }
    for text in ["", &chain_text, &key_text[..100], &block("PRIVATE KEY", "AAAA")] {
        let error = Identity::from_pem_files(&chain, file("bad.pem", text)).unwrap_err();
        assert!(matches!(&error, Error::InvalidKey { origin, .. } if origin.ends_with("bad.pem")));
    }
    let other_key = file("other", &authority.issue("game.test", 4000).1);
    assert_eq!(Identity::from_pem_files(&chain, other_key).unwrap_err(), Error::KeyMismatch);

    let missing = Identity::from_pem_files(folder.path().join("absent"), &key);
    assert!(matches!(missing, Err(Error::File { kind: ErrorKind::NotFound, .. })));
    let huge = Trust::from_pem_file(file("huge", &" ".repeat(5 << 20)));
    assert!(matches!(huge, Err(Error::File { kind: ErrorKind::FileTooLarge, .. })));
}

#[test]
fn a_kept_identity_is_private_and_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("server.pem");
    let first = Identity::load_or_create(&path).unwrap().fingerprint();
    assert_eq!(Identity::load_or_create(&path).unwrap().fingerprint(), first);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);

    fs::write(&path, "damaged").unwrap();
    assert!(matches!(Identity::load_or_create(&path), Err(Error::InvalidCertificate { .. })));
    assert_eq!(fs::read(&path).unwrap(), b"damaged");
    let nowhere = Identity::load_or_create(folder.path().join("absent/server.pem"));
    assert!(matches!(nowhere, Err(Error::File { kind: ErrorKind::NotFound, .. })));
}

#[test]
fn a_fingerprint_parses_with_or_without_colons() {
    let fingerprint = Identity::self_signed().unwrap().fingerprint();
    let text = fingerprint.to_string();
    let colons = fingerprint.to_bytes().map(|byte| format!("{byte:02X}")).join(":") + "\n";
    assert_eq!([text.parse(), colons.parse()], [Ok(fingerprint), Ok(fingerprint)]);
    for bad in ["", &text[1..], &format!("{text}0"), &"g".repeat(64), &"é".repeat(32)] {
        assert_eq!(bad.parse::<Fingerprint>(), Err(Error::InvalidFingerprint));
    }
}
