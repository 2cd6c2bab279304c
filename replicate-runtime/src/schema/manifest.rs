//! A schema as a list of types and fields, in which two peers can find their first difference.

use crate::base::error::SchemaMismatch;
use crate::base::hash::stable_hash;

/// One type or field. The handshake sends these, so long names are cut to fit any packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Line {
    pub type_name: String,
    /// The path to a field, such as `stats.armor`. It is empty for the type itself.
    pub field: String,
    /// A hash of this line and all before it. So once two manifests differ, all their later hashes
    /// do.
    pub hash: u64,
}

impl Line {
    pub const MAX_NAME_LEN: usize = 72;

    /// Whether this stands for the end of the manifest.
    fn is_end(&self) -> bool {
        self.type_name.is_empty()
    }
}

/// One line for each type and each field, in the schema's order.
#[derive(Default)]
pub(crate) struct Manifest {
    lines: Vec<Line>,
}

impl Manifest {
    pub fn add_type(&mut self, name: &str) {
        self.add(name, "", "type");
    }

    /// Adds a field of the last type.
    pub fn add_field(&mut self, path: &str, description: &str) {
        let type_name = self.lines.last().map(|line| line.type_name.clone());
        self.add(&type_name.unwrap_or_default(), path, description);
    }

    fn add(&mut self, type_name: &str, field: &str, description: &str) {
        let text = format!("{}\0{type_name}\0{field}\0{description}", self.fingerprint());
        let cut = |name: &str| name[..name.floor_char_boundary(Line::MAX_NAME_LEN)].to_owned();
        self.lines.push(Line {
            type_name: cut(type_name),
            field: cut(field),
            hash: stable_hash(text.as_bytes()),
        });
    }

    pub fn fingerprint(&self) -> u64 {
        self.lines.last().map_or(0, |line| line.hash)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// The line at `index`. Past the end it is an empty line.
    pub fn line(&self, index: usize) -> Line {
        self.lines.get(index).cloned().unwrap_or_default()
    }
}

impl SchemaMismatch {
    /// Describes the mismatch, given the first lines in which the two manifests differ.
    pub(crate) fn between(server: &Line, client: &Line) -> Self {
        // The side whose type sorts first has something that the other has already passed.
        let lines = [server, client].into_iter().filter(|line| !line.is_end());
        let type_name = lines.map(|line| line.type_name.clone()).min().unwrap_or_default();
        let field = |line: &Line| match line.type_name == type_name {
            true => line.field.clone(),
            false => String::new(),
        };
        Self { server_field: field(server), client_field: field(client), type_name }
    }
}
