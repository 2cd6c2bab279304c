//! A listener's settings for browsers.

use std::time::Duration;

use url::{Host, Url};

use super::certificates::{Certificates, MAX_PERIOD};
use crate::transport::join::Error;
use crate::transport::join::config::check_range;
use crate::transport::quic::{Identity, ListenerConfig};

#[derive(Clone, Debug, Default)]
pub(crate) struct WebConfig {
    origins: Vec<String>,
    allows_any_origin: bool,
    identity: Option<Identity>,
    period: Option<Duration>,
}

/// The settings for browsers, which need the feature `web`.
impl ListenerConfig {
    /// Lets the pages of one origin join, such as `"https://game.example"`. Call it once for each.
    /// Until then, only pages that the player's own machine serves can join.
    ///
    /// This keeps other sites from using the server through their visitors' browsers. A program can
    /// claim any origin, so it takes a token to keep players out.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.web.origins.push(origin.into());
        self
    }

    /// Lets every page join.
    pub fn allow_any_origin(mut self) -> Self {
        self.web.allows_any_origin = true;
        self
    }

    /// Shows browsers a certificate from an authority that they trust, so that pages need no
    /// fingerprints. Native clients still see the listener's own identity, which can be the same.
    pub fn web_identity(mut self, identity: &Identity) -> Self {
        self.web.identity = Some(identity.clone());
        self
    }

    /// How often a listener without a [`web_identity`](Self::web_identity) changes the certificate
    /// that it makes for browsers: from 1 second to 5 days, and 5 days unless set. Fingerprints that
    /// it has published are good for at least this long.
    pub fn web_rotation(mut self, period: Duration) -> Self {
        self.web.period = Some(period);
        self
    }
}

impl WebConfig {
    pub(super) fn certificates(&self) -> Result<Certificates, Error> {
        let period = self.period.unwrap_or(MAX_PERIOD);
        check_range(
            "`web_rotation` in seconds",
            period.as_secs_f64(),
            1.0,
            MAX_PERIOD.as_secs_f64(),
        )?;
        Ok(self
            .identity
            .clone()
            .map_or_else(|| Certificates::rotating(period), Certificates::Given))
    }

    pub(super) fn origins(&self) -> Result<Origins, Error> {
        let parse = |text: &String| {
            let url =
                Url::parse(text).ok().filter(|url| url.origin().is_tuple() && url.path() == "/");
            let origin = url.map(|url| url.origin().ascii_serialization());
            origin.filter(|it| !it.contains('*')).ok_or_else(|| Error::InvalidOrigin(text.clone()))
        };
        Ok(match self.origins.iter().map(parse).collect::<Result<Vec<_>, _>>()? {
            _ if self.allows_any_origin => Origins::Any,
            listed if listed.is_empty() => Origins::Loopback,
            listed => Origins::Listed(listed),
        })
    }
}

/// The pages that may join.
#[derive(Debug)]
pub(super) enum Origins {
    Loopback,
    /// Each as a browser writes it.
    Listed(Vec<String>),
    Any,
}

impl Origins {
    pub fn include(&self, origin: &str) -> bool {
        match self {
            Self::Loopback => Url::parse(origin).is_ok_and(|url| match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                None => false,
            }),
            Self::Listed(origins) => origins.iter().any(|it| it == origin),
            Self::Any => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_only_pages_from_loopback_join() {
        let origins = WebConfig::default().origins().unwrap();
        for origin in ["http://localhost:8080", "https://127.0.0.1", "http://[::1]:1"] {
            assert!(origins.include(origin), "{origin}");
        }
        for origin in [
            "",
            "null",
            "https://localhost.example",
            "http://127.0.0.1.example",
            "http://192.168.0.2",
        ] {
            assert!(!origins.include(origin), "{origin}");
        }
    }

    #[test]
    fn a_listed_origin_is_matched_as_a_browser_writes_it() {
        let origins = ListenerConfig::default()
            .allow_origin("HTTPS://Game.example:443/")
            .web
            .origins()
            .unwrap();
        assert!(origins.include("https://game.example"));
        for origin in ["http://game.example", "https://game.example:8443", "http://localhost"] {
            assert!(!origins.include(origin), "{origin}");
        }
    }
}
