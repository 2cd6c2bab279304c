//! How a client decides that it has reached the right server.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::endpoint::provider;
use super::identity::{PEM_TEXT, certificates, fingerprint_of, read_pem};
use crate::transport::join::{Error, Fingerprint};

/// The certificates that a client accepts from a server.
///
/// A [`Fingerprint`] converts to one that accepts exactly that certificate, whatever its names and
/// dates. The others check the chain, the dates and the server's name.
#[derive(Clone, Debug)]
pub struct Trust(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Pinned(Fingerprint),
    Authorities(Arc<dyn ServerCertVerifier>),
}

impl From<Fingerprint> for Trust {
    fn from(fingerprint: Fingerprint) -> Self {
        Self(Rule::Pinned(fingerprint))
    }
}

impl Trust {
    /// Leaves the decision to the operating system's verifier, with its authorities and its
    /// policies. Linux and the BSDs have none, so there the system's store of authorities is used.
    pub fn system() -> Result<Self, Error> {
        rustls_platform_verifier::Verifier::new(provider().into())
            .map(|verifier| Self(Rule::Authorities(Arc::new(verifier))))
            .map_err(|error| Error::certificate("the system's store", error))
    }

    /// Trusts the authorities whose certificates are in a PEM file, and no others.
    pub fn from_pem_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::parse(&read_pem(path.as_ref())?, &path.as_ref().display().to_string())
    }

    /// As [`from_pem_file`](Self::from_pem_file), from the file's contents.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse(pem.as_ref(), PEM_TEXT)
    }

    fn parse(pem: &[u8], origin: &str) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for certificate in certificates(pem, origin)? {
            roots.add(certificate).map_err(|error| Error::certificate(origin, error))?;
        }
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider().into())
            .build()
            .map(|verifier| Self(Rule::Authorities(verifier)))
            .map_err(|error| Error::certificate(origin, error))
    }
}

/// Applies a [`Trust`] to one handshake.
#[derive(Debug)]
pub(super) struct Verifier {
    rule: Rule,
    algorithms: WebPkiSupportedAlgorithms,
    /// Kept here, because QUIC reports a refusal only as an alert and some text.
    refusal: OnceLock<Error>,
}

impl Verifier {
    pub fn new(trust: &Trust) -> Self {
        let algorithms = provider().signature_verification_algorithms;
        Self { rule: trust.0.clone(), algorithms, refusal: OnceLock::new() }
    }

    /// Why the certificate was refused, if it was.
    pub fn refusal(&self) -> Option<Error> {
        self.refusal.get().cloned()
    }

    fn note(&self, error: &rustls::Error) {
        _ = self.refusal.set(Error::Untrusted(error.to_string()));
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match &self.rule {
            Rule::Authorities(verifier) => verifier
                .verify_server_cert(certificate, intermediates, name, ocsp, now)
                .inspect_err(|error| self.note(error)),
            &Rule::Pinned(expected) => match fingerprint_of(certificate) {
                found if found == expected => Ok(ServerCertVerified::assertion()),
                found => {
                    _ = self.refusal.set(Error::WrongFingerprint { expected, found });
                    Err(CertificateError::ApplicationVerificationFailure.into())
                }
            },
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    /// Anyone can show a pinned certificate. This proves that the server holds its key.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
            .inspect_err(|error| self.note(error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
