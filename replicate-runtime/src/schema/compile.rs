//! Applies each field's keys to its shape, which gives its node and its line in the manifest.

use std::any::TypeId;

use super::builder::SchemaError;
use super::manifest::Manifest;
use crate::base::error::FieldName;
use crate::base::mask::PropertySet;
use crate::model::declare::{PropertyDescriptor, Shape, Spec, TypeDescriptor};
use crate::model::layout::{ArrayLayout, Content, Form, Layout, ListKind, Meaning, Node, Number};
use crate::model::value::{Defaults, Name, Quantizer, TypeRef, int_range};

/// An array this short is a vector, whose parts tend to change together.
const VECTOR_LEN: usize = 4;

pub(super) struct Compiler<'a> {
    pub defaults: Defaults,
    /// The registered types, in schema order.
    pub types: &'a [(TypeRef, &'a str)],
    pub manifest: Manifest,
    /// The derived types that enclose the field being compiled.
    enclosing: Vec<TypeId>,
    /// Whether the property being compiled can change behind a shared reference.
    needs_sweep: bool,
    /// Whether the nodes are those of the exact form.
    is_exact: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(defaults: Defaults, types: &'a [(TypeRef, &'a str)]) -> Self {
        Self {
            defaults,
            types,
            manifest: Manifest::default(),
            enclosing: Vec::new(),
            needs_sweep: false,
            is_exact: false,
        }
    }

    /// The nodes of the exact form of an object's properties. It adds nothing to the manifest.
    pub fn exact(
        &self,
        properties: &'static [PropertyDescriptor],
    ) -> Result<Vec<Node>, SchemaError> {
        let mut compiler = Self { is_exact: true, ..Self::new(self.defaults, self.types) };
        let compile = |property: &'static PropertyDescriptor| {
            let (field, spec) = (property.field_name(), &property.spec);
            let Shape::FastArray(shape) = property.shape else {
                return compiler.node("", field, &property.shape, spec);
            };
            let id = || number(Number::of_width(Meaning::Unsigned, 64));
            let (mut item, spec) = (vec![id()], &spec.of_items());
            match shape {
                Shape::Entry(key, value) => item.extend([
                    compiler.key("", field, key, spec)?,
                    compiler.node("", field, value, spec)?,
                ]),
                _ => item.push(compiler.node("", field, shape, spec)?),
            }
            let items =
                Form::List { item: record(item).into(), max_len: None, kind: ListKind::Vec };
            Ok(record(vec![id(), Node::new(items)]))
        };
        properties.iter().map(compile).collect()
    }

    /// Lays out the properties of an object.
    pub fn object(
        &mut self,
        properties: &'static [PropertyDescriptor],
    ) -> Result<Layout, SchemaError> {
        let (mut nodes, mut arrays, mut swept) = (Vec::new(), Vec::new(), PropertySet::default());
        for property in properties {
            let (path, spec) = (self.list_field("", property, &property.spec), &property.spec);
            let field = property.field_name();
            self.needs_sweep = false;
            if let Shape::FastArray(item) = property.shape {
                let (key, item) = match item {
                    Shape::Entry(key, value) => (Some(self.key(&path, field, key, spec)?), *value),
                    _ => (None, item),
                };
                let item = self.node(&path, field, item, &spec.of_items())?;
                arrays.push(ArrayLayout::new(property.index(), spec, key, item));
                nodes.push(record(Vec::new()));
            } else {
                nodes.push(self.node(&path, field, &property.shape, spec)?);
            }
            swept.extend(self.needs_sweep.then_some(property.index()));
        }
        Ok(Layout::new(properties, nodes, arrays, swept))
    }

    /// Adds a field to the manifest, and returns its path.
    fn list_field(&mut self, path: &str, field: &PropertyDescriptor, spec: &Spec) -> String {
        let path = join(path, field.name());
        let mut description = self.describe(&field.shape, spec);
        if field.interpolates() {
            description.push_str(" interpolate");
        }
        if field.is_client_written() {
            description.push_str(&format!(" by clients within {}", self.defaults.client_limit));
        }
        if spec.non_finite {
            description.push_str(" non_finite");
        }
        self.manifest.add_field(&path, &format!("{} {description}", field.condition()));
        path
    }

    /// Lays out the fields of a value that is in a field with the keys `outer`.
    pub fn fields(
        &mut self,
        path: &str,
        fields: &'static [PropertyDescriptor],
        outer: &Spec,
    ) -> Result<Vec<Node>, SchemaError> {
        let compile = |field: &'static PropertyDescriptor| {
            let spec = &field.spec.within(outer);
            let path = self.list_field(path, field, spec);
            self.node(&path, field.field_name(), &field.shape, spec)
        };
        fields.iter().map(compile).collect()
    }

    fn key(
        &mut self,
        path: &str,
        field: FieldName,
        shape: &Shape,
        spec: &Spec,
    ) -> Result<Node, SchemaError> {
        self.node(&join(path, "key"), field, shape, &spec.of_keys())
    }

    fn node(
        &mut self,
        path: &str,
        field: FieldName,
        shape: &Shape,
        spec: &Spec,
    ) -> Result<Node, SchemaError> {
        // `bitcode` encodes atomics.
        self.needs_sweep |= matches!(shape, Shape::Shared(_) | Shape::Opaque(_));
        let max_len = spec.max_len.or(self.defaults.max_len);
        let bytes = |content| Node::new(Form::Bytes { max_len, content });
        let is_exact = self.is_exact;
        let mut inner = |shape| self.node(path, field, shape, spec);
        Ok(match *shape {
            Shape::Float { bits } if is_exact => float(bits, &Spec { precision: None, ..*spec }),
            Shape::Name if is_exact => {
                Node::new(Form::Bytes { max_len: Some(Name::MAX_LEN), content: Content::Text })
            }
            Shape::Bool => discrete(2),
            Shape::Int { bits, signed } => integer(bits, signed, spec),
            Shape::Float { bits } => float(bits, spec),
            Shape::Char => number(Number::up_to(Meaning::Char, char::MAX.into(), false)),
            Shape::Text => bytes(Content::Text),
            Shape::Name => number(Number::of_width(Meaning::Name, 32)),
            Shape::Object(_) => number(Number::of_width(Meaning::Object, 64)),
            Shape::Type => discrete(self.types.len() + 1),
            Shape::Connection | Shape::Item => number(Number::of_width(Meaning::Unsigned, 64)),
            Shape::Opaque(shape) => {
                bytes(Content::Opaque { shape, field, must_be_finite: !spec.non_finite })
            }
            Shape::Option(some) => choice(vec![record(Vec::new()), inner(some)?]),
            Shape::Result(ok, error) => choice(vec![inner(ok)?, inner(error)?]),
            Shape::Duration => record(vec![
                number(Number::of_width(Meaning::Unsigned, 64)),
                number(Number::up_to(Meaning::Ranged, 999_999_999, false)),
            ]),
            Shape::Tuple([only]) | Shape::Shared(only) | Shape::NonZero(only) => inner(only)?,
            Shape::Tuple(members) => {
                let member = |(index, member): (usize, _)| {
                    self.node(&join(path, &index.to_string()), field, member, spec)
                };
                record(members.iter().enumerate().map(member).collect::<Result<_, _>>()?)
            }
            Shape::Array(item, len) => match spec.quat_bits {
                Some(bits) if shape.is_four_floats() && !is_exact => quaternion(bits),
                _ if len <= VECTOR_LEN => {
                    record((0..len).map(|_| inner(item)).collect::<Result<_, _>>()?)
                }
                _ => Node::new(Form::Array { item: inner(item)?.into(), len }),
            },
            Shape::Vec(_) if shape.is_byte_vec() && spec.max_len.is_some() => bytes(Content::Blob),
            Shape::Vec(item) | Shape::Queue(item) => Node::new(Form::List {
                item: inner(item)?.into(),
                max_len: spec.array_size.or(self.defaults.array_size),
                kind: if let Shape::Vec(_) = shape { ListKind::Vec } else { ListKind::Queue },
            }),
            Shape::Map(key, value) => {
                let entry =
                    vec![self.key(path, field, key, spec)?, self.node(path, field, value, spec)?];
                Node::new(Form::List {
                    item: record(entry).into(),
                    max_len: None,
                    kind: ListKind::Map,
                })
            }
            Shape::FastArray(_) | Shape::Entry(..) => {
                let (type_name, field) = (spec.owner, spec.field);
                return Err(SchemaError::NestedFastArray { type_name, field });
            }
            Shape::Derived { descriptor, id, .. } => {
                if self.enclosing.contains(&id()) {
                    let (type_name, field) = (spec.owner, spec.field);
                    return Err(SchemaError::Recursive { type_name, field });
                }
                self.enclosing.push(id());
                let node = self.derived(path, descriptor(), spec)?;
                self.enclosing.pop();
                node
            }
        })
    }

    fn derived(
        &mut self,
        path: &str,
        descriptor: &TypeDescriptor,
        outer: &Spec,
    ) -> Result<Node, SchemaError> {
        if descriptor.variants().is_empty() {
            return self.fields(path, descriptor.properties(), outer).map(record);
        }
        let mut variants = Vec::new();
        for variant in descriptor.variants() {
            let path = join(path, variant.name());
            self.manifest.add_field(&path, "variant");
            variants.push(record(self.fields(&path, variant.fields(), outer)?));
        }
        Ok(choice(variants))
    }

    /// Everything about a field that affects the wire, down to the next derived type.
    fn describe(&self, shape: &Shape, spec: &Spec) -> String {
        let max_len = spec.max_len.or(self.defaults.max_len);
        let array_size = spec.array_size.or(self.defaults.array_size);
        let inner = |shape| self.describe(shape, spec);
        match *shape {
            Shape::Bool => "bool".into(),
            Shape::Int { bits, signed } => {
                let range = spec.range.map(|bounds| bounds.int);
                let range = range.map_or(String::new(), |(min, max)| format!("{min}..={max}"));
                format!("int {bits} {signed} {range}")
            }
            Shape::Float { bits } => {
                let (min, max) = spec.range.map_or((1.0, 0.0), |bounds| bounds.float);
                let [min, max, step] = [min, max, spec.precision.unwrap_or(0.0)].map(f64::to_bits);
                format!("float {bits} {min} {max} {step}")
            }
            Shape::Char => "char".into(),
            Shape::Text => format!("text {max_len:?}"),
            Shape::Name => "name".into(),
            Shape::Object(target) => {
                let target = target.map(|id| id());
                let target = self.types.iter().find(|(each, _)| each.id() == target);
                format!("object {}", target.map_or("", |&(_, name)| name))
            }
            Shape::Type => "type".into(),
            Shape::Connection => "connection".into(),
            Shape::Opaque(opaque) => format!("opaque {max_len:?} {}", (opaque.describe)()),
            Shape::Duration => "duration".into(),
            Shape::NonZero(int) => format!("non-zero {}", inner(int)),
            Shape::Result(ok, error) => format!("result({},{})", inner(ok), inner(error)),
            Shape::Map(key, value) => {
                format!("map({})", self.describe(&Shape::Entry(key, value), spec))
            }
            Shape::Entry(key, value) => {
                format!("{}:{}", self.describe(key, &spec.of_keys()), inner(value))
            }
            Shape::Option(some) => format!("option({})", inner(some)),
            Shape::Tuple([only]) | Shape::Shared(only) => inner(only),
            Shape::Tuple(members) => {
                format!("({})", members.iter().map(inner).collect::<Vec<_>>().join(","))
            }
            Shape::Array(item, len) => match spec.quat_bits {
                Some(bits) if shape.is_four_floats() => format!("quaternion {bits}"),
                _ => format!("array {len}({})", inner(item)),
            },
            Shape::Vec(_) if shape.is_byte_vec() && spec.max_len.is_some() => {
                format!("blob {max_len:?}")
            }
            Shape::Vec(item) => format!("list {array_size:?}({})", inner(item)),
            Shape::Queue(item) => format!("queue {array_size:?}({})", inner(item)),
            Shape::Item => "item".into(),
            Shape::FastArray(item) => {
                format!("fast array {:?}({})", spec.max_len, self.describe(item, &spec.of_items()))
            }
            Shape::Derived { .. } => "derived".into(),
        }
    }
}

fn join(path: &str, name: &str) -> String {
    match path {
        "" => name.to_owned(),
        _ => format!("{path}.{name}"),
    }
}

fn number(number: Number) -> Node {
    Node::new(Form::Number(number))
}

fn discrete(choices: usize) -> Node {
    number(Number::up_to(Meaning::Discrete, choices as u64 - 1, false))
}

fn integer(bits: u32, signed: bool, spec: &Spec) -> Node {
    let meaning = if signed { Meaning::Signed } else { Meaning::Unsigned };
    if bits == 128 {
        return record([Number::of_width(meaning, 64); 2].map(number).into());
    }
    number(match int_range(spec, bits, signed) {
        Some((min, max)) => Number::up_to(Meaning::Ranged, (max - min) as u64, bits > 32),
        None => Number::of_width(meaning, bits),
    })
}

fn float(bits: u32, spec: &Spec) -> Node {
    number(match Quantizer::of(spec).map(|quantizer| (quantizer.span(), quantizer.is_wide())) {
        Some((Some(span), wide)) => Number::up_to(Meaning::Ranged, span, wide),
        Some((None, _)) => Number::of_width(Meaning::Signed, 64),
        None => {
            Number { must_be_finite: !spec.non_finite, ..Number::of_width(Meaning::Float, bits) }
        }
    })
}

fn quaternion(bits: u32) -> Node {
    let part = || number(Number::up_to(Meaning::Ranged, (1 << bits) - 2, false));
    record(vec![discrete(4), part(), part(), part()])
}

fn record(members: Vec<Node>) -> Node {
    match <[Node; 1]>::try_from(members) {
        Ok([only]) => only,
        Err(members) => Node::new(Form::Record(members.into())),
    }
}

fn choice(variants: Vec<Node>) -> Node {
    match variants.iter().all(|variant| variant.max_words == 0) {
        true => discrete(variants.len()),
        false => Node::new(Form::Choice(variants.into())),
    }
}
