//! Prints a [`Profile`] as tables.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use super::Profile;
use crate::base::columns::{Align, write_columns};

/// A server with more connections lists those that were sent the most.
const MAX_CONNECTIONS: usize = 16;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ticks, {} bytes sent", self.ticks, self.bytes)?;
        write_columns(&self.phase_rows(), Align::Numbers, f)?;
        writeln!(f)?;
        write_columns(&self.connection_rows(), Align::Numbers, f)?;
        if self.connections.len() > MAX_CONNECTIONS {
            write!(f, "\n  and {} more", self.connections.len() - MAX_CONNECTIONS)?;
        }
        writeln!(f)?;
        write_columns(&self.bit_rows(), Align::Numbers, f)?;
        let mispredictions = self.misprediction_rows();
        if mispredictions.len() > 1 {
            writeln!(f)?;
            write_columns(&mispredictions, Align::Numbers, f)?;
        }
        Ok(())
    }
}

impl Profile {
    fn phase_rows(&self) -> Vec<[String; 3]> {
        let micros = |time: Duration, ticks: u64| {
            format!("{:.1}", time.as_secs_f64() * 1e6 / ticks.max(1) as f64)
        };
        let rows = self.phases.iter().map(|each| {
            let name = format!("{:?}", each.phase).to_lowercase();
            [name, micros(each.total, self.ticks), micros(each.longest, 1)]
        });
        headed(["phase", "µs a tick", "longest"], rows)
    }

    fn connection_rows(&self) -> Vec<[String; 8]> {
        let mut connections = self.connections.clone();
        connections.sort_by_key(|each| Reverse(each.bytes));
        let rows = connections.iter().take(MAX_CONNECTIONS).map(|each| {
            let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
            [
                each.connection.to_string(),
                each.round_trip.map_or("-".into(), millis),
                format!("{:.1}%", each.loss() * 100.0),
                each.packets.to_string(),
                each.bytes.to_string(),
                each.packets_in_flight.to_string(),
                each.waiting_objects.to_string(),
                each.waiting_call_bytes.to_string(),
            ]
        });
        let (in_flight, objects, calls) = ("in flight", "objects waiting", "call bytes waiting");
        headed(
            ["connection", "round trip", "loss", "packets", "bytes", in_flight, objects, calls],
            rows,
        )
    }

    /// The most frequent come first.
    fn misprediction_rows(&self) -> Vec<[String; 2]> {
        let all =
            self.types.iter().flat_map(|each| each.properties.iter().map(move |it| (each, it)));
        let mut all: Vec<_> = all.filter(|(_, property)| property.mispredictions > 0).collect();
        all.sort_by_key(|(_, property)| Reverse(property.mispredictions));
        let rows = all.iter().map(|(each, property)| {
            [format!("{}.{}", each.name, property.name), property.mispredictions.to_string()]
        });
        headed(["mispredicted", "times"], rows)
    }

    /// The costliest come first, and what cost nothing is left out.
    fn bit_rows(&self) -> Vec<[String; 5]> {
        let share = |bits: u64| format!("{:.1}%", bits as f64 * 12.5 / self.bytes.max(1) as f64);
        let row = |name: String, updates: u64, bits: u64| {
            let each = format!("{:.1}", bits as f64 / updates as f64);
            [name, updates.to_string(), bits.to_string(), each, share(bits)]
        };
        let mut types: Vec<_> = self.types.iter().filter(|each| each.updates > 0).collect();
        types.sort_by_key(|each| Reverse(each.bits));
        let mut rows = Vec::new();
        for each in types {
            rows.push(row(each.name.clone(), each.updates, each.bits));
            let mut properties: Vec<_> =
                each.properties.iter().filter(|each| each.bits > 0).collect();
            properties.sort_by_key(|each| Reverse(each.bits));
            rows.extend(
                properties
                    .iter()
                    .map(|each| row(format!("  {}", each.name), each.updates, each.bits)),
            );
        }
        let (other, blank) = (self.other_bits(), String::new);
        rows.push(["headers and calls".into(), blank(), other.to_string(), blank(), share(other)]);
        headed(["type and property", "updates", "bits", "each", "share"], rows)
    }
}

fn headed<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<[String; N]> {
    std::iter::once(headings.map(String::from)).chain(rows).collect()
}
