//! The certificate by which clients know a server.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use rcgen::CertificateParams;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ParsedCertificate, ResolvesServerCert};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tempfile::NamedTempFile;

use super::endpoint::provider;
use crate::transport::join::{Error, Fingerprint};

/// Several times a system's whole list of authorities.
const MAX_PEM_BYTES: u64 = 4 << 20;
pub(super) const PEM_TEXT: &str = "the PEM text";

/// A server's certificate chain and private key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// A new self-signed identity. Clients pin its [`fingerprint`](Self::fingerprint).
    pub fn self_signed() -> Result<Self, Error> {
        Self::generate(|_| {})
    }

    pub(super) fn generate(edit: impl FnOnce(&mut CertificateParams)) -> Result<Self, Error> {
        let pem = generate(edit)?;
        Self::from_pem(&pem, &pem)
    }

    /// A self-signed identity that is kept in one file, so that its fingerprint outlives a
    /// restart. The file is made if it is absent, and never replaced. It holds the private key: on
    /// Unix only its owner can read it.
    pub fn load_or_create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if !path.exists() {
            create_private(path, &generate(|_| {})?).map_err(|error| Error::file(path, &error))?;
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
        fingerprint_of(&self.0.cert[0])
    }

    /// Gives this identity to every client.
    pub(super) fn resolver(&self) -> Arc<dyn ResolvesServerCert> {
        Arc::new(SingleCertAndKey::from(self.0.clone()))
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identity").field(&self.fingerprint()).finish()
    }
}

/// The key is P-256, which signs a handshake many times as fast as rcgen's default.
fn generate(edit: impl FnOnce(&mut CertificateParams)) -> Result<String, Error> {
    let generate = || -> Result<String, rcgen::Error> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let mut fields = CertificateParams::new(["localhost".to_owned()])?;
        edit(&mut fields);
        Ok(fields.self_signed(&key)?.pem() + &key.serialize_pem())
    };
    generate().map_err(|error| Error::certificate("a new identity", error))
}

/// Writes a temporary file and renames it, so that a crash leaves no partial file. On Unix,
/// `tempfile` makes files that only their owner can read.
fn create_private(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut file = NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(()),
        // Another server has made the file meanwhile, and both will use that one.
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        // Some file systems have only the kind of rename that may replace a file.
        Err(failure) => failure.file.persist(path).map(drop).map_err(io::Error::from),
    }
}

pub(super) fn fingerprint_of(certificate: &CertificateDer<'_>) -> Fingerprint {
    let hash = ring::digest::digest(&ring::digest::SHA256, certificate);
    Fingerprint::from_bytes(hash.as_ref().try_into().expect("SHA-256 gives 32 bytes"))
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_second_server_to_make_a_file_keeps_the_first_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("server.pem");
        create_private(&path, "first").unwrap();
        create_private(&path, "second").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
