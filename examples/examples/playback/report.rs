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
        if let Some(accuracy) = &self.accuracy {
            writeln!(
                f,
                "\npositions drawn  lag in ms  mean error  99th percentile  from the present"
            )?;
            for (name, way) in ["newest", "interpolated"].iter().zip(accuracy) {
                let Accuracy { lag, mean_error, error_99, mean_error_from_present: present } = way;
                let lag = lag.as_millis();
                writeln!(
                    f,
                    "{name:<15}{lag:>11}{mean_error:>12.4}{error_99:>17.4}{present:>18.4}"
                )?;
            }
        }
        writeln!(
            f,
            "\nAll checks passed: {} copies and {} despawns match the trace.",
            self.copies_checked, self.despawns_checked
        )
    }
}
