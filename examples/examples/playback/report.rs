//! What a replay that passed its checks has measured.

use std::fmt;

use crate::columns::Kind;
use crate::motion::Accuracy;

pub struct Report {
    pub kind: Kind,
    pub hz: u32,
    pub ticks: usize,
    pub updates: usize,
    /// For each client.
    pub traffic: Vec<Traffic>,
    pub copies_checked: u64,
    pub despawns_checked: u64,
    /// For each of the kind's groups.
    pub largest_errors: Vec<f64>,
    /// Of the newest values and of samples, if the first client drew anything.
    pub accuracy: Option<[Accuracy; 2]>,
    pub warnings: Vec<String>,
}

/// All that the server has sent to one client.
pub struct Traffic {
    pub packets: u64,
    pub bytes: u64,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hz, ticks, updates, .. } = self;
        let kind = self.kind.name();
        writeln!(f, "{updates} {kind} updates in {ticks} ticks at {hz} Hz")?;
        writeln!(f, "\nclient   packets       bytes  bits per update")?;
        for (number, Traffic { packets, bytes }) in (1..).zip(&self.traffic) {
            let bits = 8.0 * *bytes as f64 / *updates as f64;
            writeln!(f, "{number:>6}{packets:>10}{bytes:>12}{bits:>17.2}")?;
        }
        writeln!(f, "\ncolumns        step  largest error")?;
        for (group, error) in self.kind.groups().iter().zip(&self.largest_errors) {
            writeln!(f, "{:<10}{:>9.7}{error:>15.7}", group.name, group.step)?;
        }
        if let Some([newest, interpolated]) = &self.accuracy {
            writeln!(f, "\npositions drawn             newest  interpolated")?;
            let mut row = |name: &str, digits: usize, figure: fn(&Accuracy) -> f64| {
                let (newest, interpolated) = (figure(newest), figure(interpolated));
                writeln!(f, "{name:<24}{newest:>10.digits$}{interpolated:>14.digits$}")
            };
            row("lag in ms", 0, |way| way.lag.as_secs_f64() * 1000.0)?;
            row("mean error at that lag", 4, |way| way.mean_error)?;
            row("99th percentile", 4, |way| way.error_99)?;
            row("error in a frame's step", 4, |way| way.mean_step_error)?;
            row("error from the present", 4, |way| way.mean_error_from_present)?;
        }
        writeln!(
            f,
            "\nAll checks passed: {} copies and {} despawns match the trace.",
            self.copies_checked, self.despawns_checked
        )
    }
}
