//! Reads a trace from CSV. Nothing else sees the file, so all of its rules are here.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::{fmt, fs};

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::columns::{Group, Kind};
use crate::trace::{Row, Trace};

/// Each tick is stepped, so a time stamp in the tick column would run almost for ever.
const MAX_EMPTY_TICKS: u64 = 1_000_000;
const EXPECTED_HEADER: &str = "a header has tick,id,x,y,z, and for bodies also \
    qx,qy,qz,qw,vx,vy,vz,wx,wy,wz";

#[derive(Debug)]
pub struct BadLine {
    line: u64,
    reason: String,
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.reason)
    }
}

impl Error for BadLine {}

pub fn file(path: &Path) -> Result<Trace, Box<dyn Error>> {
    Ok(parse(&decode(&fs::read(path)?))?)
}

/// Spreadsheets also save UTF-16. A byte that cannot be decoded fails later, with its line.
fn decode(bytes: &[u8]) -> String {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xFF, 0xFE, rest @ ..] => (u16::from_le_bytes, rest),
        [0xFE, 0xFF, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units)
}

pub fn parse(text: &str) -> Result<Trace, BadLine> {
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let at = |line| move |reason| BadLine { line, reason };
    let mut records = records(&text);
    let empty = || at(1)(format!("the file is empty; {EXPECTED_HEADER}"));
    let (header_line, names) = records.next().ok_or_else(empty)??;
    let header = Header::parse(&names).map_err(at(header_line))?;
    header.check_comments(&text, header_line)?;
    let mut timeline = Timeline::default();
    for record in records {
        let (line, fields) = record?;
        let row = header.row(&fields).map_err(at(line))?;
        timeline.push(row).map_err(at(line))?;
    }
    if timeline.rows.is_empty() {
        return Err(at(header_line)("no rows follow the header".into()));
    }
    Ok(Trace { kind: header.kind, rows: timeline.rows })
}

/// The one that the header has most of, since the name of a column can hold another.
fn delimiter(text: &str) -> u8 {
    let is_content = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
    let header = text.lines().find(is_content).unwrap_or_default();
    let count = |delimiter: &u8| header.matches(char::from(*delimiter)).count();
    [b'\t', b';', b','].into_iter().max_by_key(count).unwrap_or(b',')
}

/// The records that hold something, each with its line.
fn records(text: &str) -> impl Iterator<Item = Result<(u64, StringRecord), BadLine>> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter(text))
        .comment(Some(b'#'))
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    // `csv` places a record before the empty lines and comments that it skipped to reach it.
    let line_of = |position: Option<&csv::Position>| {
        position.map_or(1, |position| {
            let lines = text[position.byte() as usize..].lines();
            let skipped = lines.take_while(|line| line.is_empty() || line.starts_with('#'));
            position.line() + skipped.count() as u64
        })
    };
    reader.into_records().filter_map(move |record| match record {
        Ok(fields) if fields.iter().all(str::is_empty) => None,
        Ok(fields) => Some(Ok((line_of(fields.position()), fields))),
        Err(error) => {
            Some(Err(BadLine { line: line_of(error.position()), reason: error.to_string() }))
        }
    })
}

/// Where each column is among a row's fields.
struct Header {
    kind: Kind,
    /// In lower case. A spreadsheet's spare columns have empty names.
    names: Vec<String>,
    tick: usize,
    id: usize,
    values: Vec<usize>,
}

impl Header {
    fn parse(fields: &StringRecord) -> Result<Self, String> {
        let names: Vec<_> = fields.iter().map(str::to_lowercase).collect();
        let mut kind = Kind::Point;
        for (place, name) in names.iter().enumerate() {
            let is_of = |kind: Kind| kind.columns().any(|(column, _)| column == name);
            if !(name == "tick" || name == "id" || is_of(Kind::Body)) {
                continue;
            }
            if names[..place].contains(name) {
                return Err(format!("duplicate column {}", quoted(name)));
            }
            if is_of(Kind::Body) && !is_of(Kind::Point) {
                kind = Kind::Body;
            }
        }
        let place = |column: &str| {
            let place = names.iter().position(|name| name == column);
            place.ok_or_else(|| format!("missing column `{column}`; {EXPECTED_HEADER}"))
        };
        let values = kind.columns().map(|(column, _)| place(column));
        Ok(Self {
            kind,
            tick: place("tick")?,
            id: place("id")?,
            values: values.collect::<Result<_, _>>()?,
            names,
        })
    }

    /// A value in an ignored first column could make its row look like a comment.
    fn check_comments(&self, text: &str, header_line: u64) -> Result<(), BadLine> {
        if self.tick == 0 || self.id == 0 || self.values.contains(&0) {
            return Ok(());
        }
        let delimiter = char::from(delimiter(text));
        let is_row = |line: &str| line.split(delimiter).count() >= self.names.len();
        let mut lines = (1..).zip(text.lines()).skip(header_line as usize);
        match lines.find(|(_, line)| line.starts_with('#') && is_row(line)) {
            None => Ok(()),
            Some((line, _)) => {
                let reason = "`#` starts a comment; if this is a row, quote its first field";
                Err(BadLine { line, reason: reason.into() })
            }
        }
    }

    fn row(&self, fields: &StringRecord) -> Result<Row, String> {
        self.check_width(fields)?;
        let is_despawn = self.values.iter().all(|&place| fields[place].is_empty());
        Ok(Row {
            tick: whole_number("tick", &fields[self.tick])?,
            id: whole_number("id", &fields[self.id])?,
            values: (!is_despawn).then(|| self.values(fields)).transpose()?,
        })
    }

    fn check_width(&self, fields: &StringRecord) -> Result<(), String> {
        let is_named = |&place: &usize| !self.names[place].is_empty();
        if let Some(place) = (fields.len()..self.names.len()).find(is_named) {
            return Err(format!("the row ends before column `{}`", self.names[place]));
        }
        // A value past the last name means that the row has shifted, as a decimal comma does it.
        let width = (0..self.names.len()).rfind(is_named).map_or(0, |last| last + 1);
        match (width..fields.len()).find(|&place| !fields[place].is_empty()) {
            Some(place) => Err(format!(
                "field {}, {}, has no column in the header",
                place + 1,
                quoted(&fields[place])
            )),
            None => Ok(()),
        }
    }

    fn values(&self, fields: &StringRecord) -> Result<Vec<f64>, String> {
        let values: Vec<_> = (self.kind.columns().zip(&self.values))
            .map(|((column, group), &place)| value(column, group, &fields[place]))
            .collect::<Result<_, _>>()?;
        for (group, parts) in self.kind.split(&values) {
            if group.is_quaternion && parts.iter().all(|part| part.abs() < group.step) {
                return Err("the quaternion is zero; for no rotation, `qw` is 1".into());
            }
        }
        Ok(values)
    }
}

fn whole_number(column: &str, text: &str) -> Result<u64, String> {
    // Tools that keep every column as floats write `7.0`.
    let digits = text.strip_suffix(".0").unwrap_or(text);
    digits.parse().map_err(|_| {
        let text = quoted(text);
        format!("`{column}` is {text}, not a whole number from 0 to 2^64 - 1")
    })
}

fn value(column: &str, group: &Group, text: &str) -> Result<f64, String> {
    let problem = match text.parse::<f64>() {
        Ok(value) if value.abs() < group.limit() => return Ok(value),
        Ok(value) if value.is_finite() => format!(
            "but an f32 keeps a precision of {} only between -{limit} and {limit}",
            group.step as f32,
            limit = group.limit()
        ),
        Ok(_) => "not a finite number".into(),
        Err(_) if text.is_empty() => "but a row has all of its values, or none to despawn".into(),
        Err(_) => "not a number; write it like -1234.5, with a point and no grouping".into(),
    };
    Err(format!("`{column}` is {}, {problem}", quoted(text)))
}

/// A field for a message, cut short because an unclosed quote makes the rest of the file one field.
fn quoted(text: &str) -> String {
    match text.char_indices().nth(40) {
        _ if text.is_empty() => "empty".into(),
        Some((end, _)) => format!("`{}...`", text[..end].escape_debug()),
        None => format!("`{}`", text.escape_debug()),
    }
}

/// The rows so far, and what decides whether another may follow them.
#[derive(Default)]
struct Timeline {
    rows: Vec<Row>,
    /// The tick of each live id's last update.
    live: HashMap<u64, u64>,
    empty_ticks: u64,
}

impl Timeline {
    fn push(&mut self, row: Row) -> Result<(), String> {
        let Row { tick, id, .. } = row;
        let previous = self.rows.last().map_or(tick, |last| last.tick);
        let Some(gap) = tick.checked_sub(previous) else {
            return Err(format!("tick {tick} follows tick {previous}; sort the rows by tick"));
        };
        self.empty_ticks = self.empty_ticks.saturating_add(gap.saturating_sub(1));
        if self.empty_ticks > MAX_EMPTY_TICKS {
            return Err(format!(
                "the gap from tick {previous} to {tick} makes more than {MAX_EMPTY_TICKS} ticks \
                 without rows, and each is stepped; a tick counts frames, not time"
            ));
        }
        if row.values.is_none() {
            if self.live.remove(&id).is_none() {
                return Err(format!("the row despawns id {id}, which is not live"));
            }
        } else if self.live.insert(id, tick) == Some(tick) {
            return Err(format!("id {id} already has values in tick {tick}"));
        }
        self.rows.push(row);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "tick,id,x,y,z\n0,7,1.5,-2,3\n4,7,,,\n";

    #[track_caller]
    fn assert_refused(text: &str, start: &str) {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.starts_with(start), "{text:?} gave: {message}");
    }

    #[test]
    fn every_spelling_gives_the_same_rows() {
        let rows = [(0, Some(vec![1.5, -2.0, 3.0])), (4, None)];
        let rows = rows.map(|(tick, values)| Row { tick, id: 7, values });
        for text in [
            PLAIN,
            "\u{feff}tick,id,x,y,z\r\n0,7,1.5,-2,3\r\n4,7,,,",
            "tick,id,x,y,z\r0,7,1.5,-2,3\r4,7,,,\r",
            "# a, b\n\n Tick ; ID;X;Y;Z\n  \n0; 7;1.5 ;-2;3\n;;;;\n4;7; ; ;\n",
            "z\ty\tx\tid\ttick\n3\t-2\t1.5\t7\t0\n\t\t\t7\t4\n",
            "\"tick\",id,x,y,z,\n0.0,7.0,\"15e-1\",-2,+3,\n4,7,,,\n",
        ] {
            assert_eq!(parse(text).unwrap().rows, rows, "{text:?}");
        }
    }

    #[test]
    fn an_unknown_column_is_ignored() {
        for text in [
            "tick,id,x,y,z,hp\n0,7,1.5,-2,3,90\n4,7,,,,0\n",
            ",note,tick,id,x,Note,y,z\n0,\"a, b\",0,7,1.5,,-2,3\n1,gone,4,7,,NaN,,\n",
            "tick;id;name, short;x;y;z\n0;7;Åsa;1.5;-2;3\n4;7;Åsa;;;\n",
            "colour,tick,id,x,y,z\n# a note\n\"#f00\",0,7,1.5,-2,3\nred,4,7,,,\n",
        ] {
            assert_eq!(parse(text).unwrap().rows, parse(PLAIN).unwrap().rows, "{text:?}");
        }
        assert_refused("colour,tick,id,x,y,z\n#f00,0,7,1,2,3\n", "line 2: `#` starts a comment");
        assert_refused("tick,id,x,y,z,hp\n0,7,1,2,90\n", "line 2: the row ends before column `hp`");
    }

    #[test]
    fn utf16_is_decoded() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let units = [0xFEFF].into_iter().chain(PLAIN.encode_utf16());
            assert_eq!(decode(&units.flat_map(to_bytes).collect::<Vec<_>>()), PLAIN);
        }
    }

    #[test]
    fn a_bad_header_is_refused() {
        assert_refused("\n", "line 1: the file is empty");
        assert_refused("tick,id,x,y,z\n", "line 1: no rows");
        assert_refused("tick,id,x,y\n", "line 1: missing column `z`");
        assert_refused("tick,id,x,y,z,vx\n", "line 1: missing column `qx`");
        assert_refused("\ntick,id,x,y,zz\n", "line 2: missing column `z`");
        assert_refused("tick,id,x,y,z,X\n", "line 1: duplicate column `x`");
    }

    #[test]
    fn a_bad_row_is_refused_with_its_line() {
        for (row, reason) in [
            ("6,1,abc,0,0", "`x` is `abc`, not a number"),
            ("6,1,\"1,5\",0,0", "`x` is `1,5`, not a number"),
            ("6,1,0,NaN,0", "`y` is `NaN`, not a finite"),
            ("6,1,0,0,-16384", "`z` is `-16384`, but an f32"),
            ("6,1,0,,0", "`y` is empty"),
            ("6,1", "the row ends before column `x`"),
            ("6,1,0,0,0,9", "field 6, `9`, has no column"),
            ("6.5,1,0,0,0", "`tick` is `6.5`"),
            ("6,-1,0,0,0", "`id` is `-1`"),
            ("4,1,0,0,0", "tick 4 follows tick 5"),
            ("5,1,0,0,0", "id 1 already has values"),
            ("6,2,,,", "the row despawns id 2"),
            ("18446744073709551615,1,0,0,0", "the gap from tick 5"),
        ] {
            let text = format!("tick,id,x,y,z\r\n5,1,0,0,0\r\n\r\n# note\r\n{row}\r\n");
            assert_refused(&text, &format!("line 5: {reason}"));
        }
    }

    #[test]
    fn a_zero_quaternion_is_refused() {
        let text = "tick,id,x,y,z,qx,qy,qz,qw,vx,vy,vz,wx,wy,wz\n0,1,1,1,1,0,0,0,0,1,1,1,1,1,1";
        assert_refused(text, "line 2: the quaternion is zero");
    }
}
