//! The certificates that browsers are shown.
//!
//! A page can pin a certificate only if that is valid for under two weeks. So time is cut into
//! periods, and each has its own. The next period's is published with the present one, so that a page
//! which has just read them cannot be overtaken by a change. Open connections notice nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::transport::join::Fingerprint;
use crate::transport::quic::Identity;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub(super) const MAX_PERIOD: Duration = DAY.saturating_mul(5);
/// A certificate is valid for this long before and after its period, for players whose clocks are wrong.
const SLACK: Duration = DAY.saturating_mul(4);

#[derive(Debug)]
pub(super) enum Certificates {
    Given(Identity),
    /// Periods are counted from 1970, and their certificates are made on demand.
    Rotating {
        seconds: u64,
        made: Mutex<BTreeMap<u64, Identity>>,
    },
}

impl Certificates {
    pub fn rotating(period: Duration) -> Self {
        Self::Rotating { seconds: period.as_secs(), made: Mutex::default() }
    }

    pub fn present(&self) -> Option<Identity> {
        self.present_and_next().into_iter().next()
    }

    fn present_and_next(&self) -> Vec<Identity> {
        let (seconds, mut made) = match self {
            Self::Given(identity) => return vec![identity.clone()],
            Self::Rotating { seconds, made } => (seconds, made.lock()),
        };
        let present = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / seconds;
        let start =
            |period| rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(period * seconds);
        made.retain(|period, _| (present..=present + 1).contains(period));
        for period in [present, present + 1] {
            if made.contains_key(&period) {
                continue;
            }
            let dates = (start(period) - SLACK, start(period + 1) + SLACK);
            match Identity::generate(|it| (it.not_before, it.not_after) = dates) {
                Ok(identity) => _ = made.insert(period, identity),
                Err(error) => tracing::warn!("browsers cannot join: {error}"),
            }
        }
        made.values().cloned().collect()
    }
}

/// The fingerprints that a page must trust to join a [`Listener`](crate::quic::Listener). It stays up
/// to date, and can go to the thread of a web server.
///
/// It prints one to a line, which is the text that a page's `Trust::published_at` reads.
#[derive(Clone, Debug)]
pub struct WebFingerprints(pub(super) Arc<Certificates>);

impl WebFingerprints {
    /// That of the present certificate, and that of the next.
    pub fn current(&self) -> Vec<Fingerprint> {
        self.0.present_and_next().iter().map(Identity::fingerprint).collect()
    }
}

impl fmt::Display for WebFingerprints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.current().iter().try_for_each(|fingerprint| writeln!(f, "{fingerprint}"))
    }
}
