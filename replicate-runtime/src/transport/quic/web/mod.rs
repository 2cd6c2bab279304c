//! Takes a browser as far as its join stream: the certificate, WebTransport's handshake, and the
//! page's origin. From there on it is a client like any other.

mod certificates;
mod config;

use std::sync::Arc;

use quinn::Connection;
use quinn::crypto::rustls::HandshakeData;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use web_transport_proto::{ConnectRequest, ConnectResponse, Frame, Settings, VarInt};

use self::certificates::Certificates;
pub use self::certificates::WebFingerprints;
use self::config::Origins;
pub(super) use self::config::WebConfig;
use super::identity::Identity;
use super::path::Path;
use super::session::Session;
use crate::transport::join::{Ending, Error, Goodbye, PROTOCOL};

pub(super) const ALPN: &str = "h3";

#[derive(Debug)]
pub(super) struct Web {
    native: Identity,
    certificates: Arc<Certificates>,
    origins: Origins,
}

impl Web {
    pub fn new(config: &WebConfig, native: &Identity) -> Result<Self, Error> {
        let (certificates, origins) = (Arc::new(config.certificates()?), config.origins()?);
        Ok(Self { native: native.clone(), certificates, origins })
    }

    pub fn fingerprints(&self) -> WebFingerprints {
        WebFingerprints(self.certificates.clone())
    }

    /// Also returns the goodbye for a page that may not join.
    pub async fn open(&self, connection: Connection) -> Result<(Session, Option<Goodbye>), Ending> {
        // The first is HTTP/3's request, and the second the join stream.
        connection.set_max_concurrent_bi_streams(2_u32.into());
        let (mut control, mut settings) = (connection.open_uni().await?, Settings::default());
        settings.enable_webtransport(1);
        settings.write(&mut control).await.map_err(Error::protocol)?;

        let mut connect = connection.accept_bi().await?;
        let request = ConnectRequest::read(&mut connect.1).await.map_err(Error::protocol)?;
        ConnectResponse::OK.write(&mut connect.0).await.map_err(Error::protocol)?;

        let mut stream = connection.accept_bi().await?;
        // The stream begins with its type, and the number of its session.
        for expected in [Frame::WEBTRANSPORT.0, VarInt::from_u32(0)] {
            if VarInt::read(&mut stream.1).await.map_err(Error::protocol)? != expected {
                return Err(Error::protocol("the second stream is not WebTransport's").into());
            }
        }
        let origin = request.headers.get("origin").and_then(|it| it.to_str().ok());
        let refusal = match origin.unwrap_or_default() {
            origin if !self.origins.include(origin) => Some(Goodbye::RefusedOrigin(origin.into())),
            _ if request.url.path().strip_prefix('/') != Some(PROTOCOL) => {
                Some(Goodbye::Rejected("the page is for another version of the server".to_owned()))
            }
            _ => None,
        };
        let held = Box::new((control, connect));
        Ok((Session::new(Path { connection, is_web: true }, stream, Some(held)), refusal))
    }
}

impl ResolvesServerCert for Web {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_native = hello.alpn()?.any(|name| name == PROTOCOL.as_bytes());
        let identity = if is_native { self.native.clone() } else { self.certificates.present()? };
        identity.resolver().resolve(hello)
    }
}

pub(super) fn is_browser(connection: &Connection) -> bool {
    let handshake = connection.handshake_data().and_then(|it| it.downcast::<HandshakeData>().ok());
    handshake.is_some_and(|it| it.protocol.as_deref() == Some(ALPN.as_bytes()))
}
