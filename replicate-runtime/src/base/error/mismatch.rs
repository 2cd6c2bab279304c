//! How two peers' schemas differ.

use std::fmt;

/// The first place at which a server's schema and a client's differ, with types in order of
/// name and fields in their own order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaMismatch {
    pub(crate) type_name: String,
    pub(crate) server_field: String,
    pub(crate) client_field: String,
}

impl SchemaMismatch {
    /// The registered type that differs, or that one side lacks.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The path of the field that differs, such as `stats.armor`: the server's, if it has one
    /// in that place. It is `None` if one side lacks the whole type.
    pub fn field(&self) -> Option<&str> {
        let fields = [self.server_field.as_str(), self.client_field.as_str()];
        fields.into_iter().find(|field| !field.is_empty())
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.type_name;
        match (self.server_field.as_str(), self.client_field.as_str()) {
            ("", "") => write!(f, "only one side registers the type `{name}`"),
            (field, "") => write!(f, "only the server has `{name}.{field}`"),
            ("", field) => write!(f, "only the client has `{name}.{field}`"),
            (server, client) if server == client => {
                write!(f, "`{name}.{server}` differs in its type, bounds or condition")
            }
            (server, client) => {
                write!(f, "the server has `{name}.{server}` where the client has `{name}.{client}`")
            }
        }
    }
}
