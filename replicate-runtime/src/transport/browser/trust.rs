//! How a page verifies its server.

use super::bindings::{fetch_text, message};
use crate::transport::join::{Error, Fingerprint};

/// The certificates that a page accepts from a server.
#[derive(Clone, Debug)]
pub struct Trust(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Pinned(Vec<Fingerprint>),
    PublishedAt(String),
    Authorities,
}

impl From<Fingerprint> for Trust {
    fn from(fingerprint: Fingerprint) -> Self {
        Self::any_of([fingerprint])
    }
}

impl Trust {
    /// Trusts the browser's authorities. The listener needs a `web_identity` from one of them.
    pub fn system() -> Result<Self, Error> {
        Ok(Self(Rule::Authorities))
    }

    /// Trusts a listener's `web_fingerprints`. They are good for five days, or until it restarts.
    pub fn any_of(fingerprints: impl IntoIterator<Item = Fingerprint>) -> Self {
        Self(Rule::Pinned(fingerprints.into_iter().collect()))
    }

    /// Fetches a listener's `web_fingerprints` as text, afresh for each attempt to join. The `url` can
    /// be relative to the page.
    pub fn published_at(url: impl Into<String>) -> Self {
        Self(Rule::PublishedAt(url.into()))
    }

    /// None if the authorities decide.
    pub(super) async fn fingerprints(&self) -> Result<Vec<Fingerprint>, Error> {
        let (origin, found) = match &self.0 {
            Rule::Authorities => return Ok(Vec::new()),
            Rule::Pinned(pinned) => ("`Trust::any_of`", Ok(pinned.clone())),
            Rule::PublishedAt(url) => {
                let text = fetch_text(url).await.map_err(|error| {
                    Error::io(format!("fetch {url}"), &std::io::Error::other(message(&error)))
                })?;
                (url.as_str(), text.split_whitespace().map(str::parse).collect())
            }
        };
        match found {
            Ok(found) if found.is_empty() => {
                Err(Error::certificate(origin, "it has no fingerprint"))
            }
            found => found.map_err(|error| Error::certificate(origin, error)),
        }
    }
}
