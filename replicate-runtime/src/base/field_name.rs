use std::fmt;

/// A field, with the type that declares it. It prints as `Type.field`.
#[derive(Clone, Copy)]
pub struct FieldName(&'static [&'static str; 2]);

impl FieldName {
    /// Takes the type's name and the field's behind one pointer, which keeps errors small.
    pub(crate) fn new(path: &'static [&'static str; 2]) -> Self {
        Self(path)
    }

    /// The type that declares the field, which may be nested in an object or an RPC.
    pub fn type_name(self) -> &'static str {
        self.0[0]
    }

    /// The field's name, or its position in a tuple struct.
    pub fn field(self) -> &'static str {
        self.0[1]
    }
}

impl PartialEq for FieldName {
    fn eq(&self, other: &Self) -> bool {
        (self.type_name(), self.field()) == (other.type_name(), other.field())
    }
}

impl Eq for FieldName {}

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.type_name(), self.field())
    }
}

impl fmt::Debug for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
