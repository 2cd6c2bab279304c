//! The certificate by which clients know a server.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, fs, io, process};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;

use super::endpoint::provider;
use super::error::Error;

/// Several times a system's whole list of authorities.
const MAX_PEM_BYTES: u64 = 4 << 20;
pub(super) const PEM_TEXT: &str = "the PEM text";

/// The SHA-256 hash of a certificate. It is no secret. It prints and parses as hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(super) fn of(certificate: &CertificateDer<'_>) -> Self {
        let hash = ring::digest::digest(&ring::digest::SHA256, certificate);
        Self(hash.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }

    /// The hash itself.
    pub fn to_bytes(self) -> [u8; 32] {
        self.0
    }

    /// The reverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut digits = text.trim().chars().filter(|&c| c != ':').map(|c| c.to_digit(16));
        let mut bytes = [0; 32];
        for byte in &mut bytes {
            let pair = digits.next().flatten().zip(digits.next().flatten());
            let (high, low) = pair.ok_or(Error::InvalidFingerprint)?;
            *byte = (high << 4 | low) as u8;
        }
        digits.next().map_or(Ok(Self(bytes)), |_| Err(Error::InvalidFingerprint))
    }
}

/// A server's certificate chain and private key.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

impl Identity {
    /// A new self-signed identity. Clients pin its [`fingerprint`](Self::fingerprint).
    pub fn self_signed() -> Result<Self, Error> {
        let pem = generate()?;
        Self::from_pem(&pem, &pem)
    }

    /// A self-signed identity that is kept in one file, so that its fingerprint outlives a
    /// restart. The file is made if it is absent, and never replaced. It holds the private key: on
    /// Unix only its owner can read it.
    pub fn load_or_create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if !path.exists() {
            create_private(path, &generate()?).map_err(|error| Error::file(path, &error))?;
        }
        Self::from_pem_files(path, path)
    }

    /// Reads a certificate chain, the server's own first, and its unencrypted private key.
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        let (chain, key) = (chain.as_ref(), key.as_ref());
        let origins = [chain, key].map(|path| path.display().to_string());
        Self::parse(&read_pem(chain)?, &origins[0], &read_pem(key)?, &origins[1])
    }

    /// As [`from_pem_files`](Self::from_pem_files), from the files' contents.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse(chain.as_ref(), PEM_TEXT, key.as_ref(), PEM_TEXT)
    }

    fn parse(chain: &[u8], origin: &str, key: &[u8], key_origin: &str) -> Result<Self, Error> {
        let chain = certificates(chain, origin)?;
        ParsedCertificate::try_from(&chain[0])
            .map_err(|error| Error::certificate(origin, error))?;
        let invalid = |problem| Error::InvalidKey { origin: key_origin.to_owned(), problem };
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|error| invalid(error.to_string()))?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(certified) => Ok(Self(Arc::new(certified))),
            Err(rustls::Error::InconsistentKeys(_)) => Err(Error::KeyMismatch),
            Err(error) => Err(invalid(error.to_string())),
        }
    }

    /// The fingerprint of the server's own certificate.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.0.cert[0])
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identity").field(&self.fingerprint()).finish()
    }
}

fn generate() -> Result<String, Error> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])
        .map_err(|error| Error::certificate("a new identity", error))?;
    Ok(made.cert.pem() + &made.signing_key.serialize_pem())
}

/// Writes under another name first, so that a crash leaves no half of a file.
fn create_private(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.{:x}", process::id(), unique()));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
    drop(file);
    // Unlike a rename, a link keeps a file that another server has made meanwhile.
    let outcome = written.and_then(|()| match fs::hard_link(&draft, path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => fs::rename(&draft, path),
        _ => Ok(()),
    });
    _ = fs::remove_file(&draft);
    outcome
}

fn unique() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

pub(super) fn read_pem(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_PEM_BYTES).read_to_end(&mut bytes)) {
        Ok(length) if (length as u64) < MAX_PEM_BYTES => Ok(bytes),
        Ok(_) => Err(Error::file(path, &io::ErrorKind::FileTooLarge.into())),
        Err(error) => Err(Error::file(path, &error)),
    }
}

/// The certificates in PEM text, of which there is at least one.
pub(super) fn certificates(
    pem: &[u8],
    origin: &str,
) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(Error::certificate(origin, "no CERTIFICATE block")),
        found => found.map_err(|error| Error::certificate(origin, error)),
    }
}
