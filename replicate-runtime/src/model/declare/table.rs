//! Prints a [`TypeDescriptor`] as a table.

use std::fmt;

use super::descriptor::{CopyMode, PropertyDescriptor, TypeDescriptor};
use super::placement::Placement;
use crate::base::columns::{Align, write_columns};

type Row = [String; 6];

const HEADINGS: [&str; 6] = ["#", "name", "type", "condition", "notify", "bounds"];
const EMPTY: &str = "-";

impl fmt::Display for TypeDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        let keys = type_keys(self);
        if !keys.is_empty() {
            write!(f, " ({})", keys.join(", "))?;
        }
        if self.properties().is_empty() {
            return f.write_str("\n  no properties");
        }

        let mut rows = vec![HEADINGS.map(String::from)];
        rows.extend(self.properties().iter().map(|property| property_row(self, property)));
        for variant in self.variants() {
            let mut heading = Row::default();
            heading[1] = format!("  {}", variant.name());
            rows.push(heading);
            rows.extend(variant.fields().iter().map(variant_field_row));
        }
        write_columns(&rows, Align::Text, f)
    }
}

/// What the type sets to other than its default.
fn type_keys(descriptor: &TypeDescriptor) -> Vec<String> {
    fn changed<T: PartialEq + fmt::Debug>(name: &str, value: T, default: T) -> Option<String> {
        (value != default).then(|| format!("{name} = {value:?}"))
    }

    let flag = |name: &str, is_set: bool| is_set.then(|| name.into());
    let default = Placement::DEFAULT;
    let keys = [
        changed("copy", descriptor.copy_mode(), CopyMode::default()),
        key("authority", descriptor.transfer().map(|transfer| format!("{transfer:?}"))),
        flag("always_relevant", descriptor.is_always_relevant()),
        flag("owner_only", descriptor.is_owner_only()),
        flag("use_owner_relevancy", descriptor.uses_owner_relevancy()),
        flag("keep_when_irrelevant", descriptor.is_kept_when_irrelevant()),
        changed("cull_distance", descriptor.cull_distance(), default.cull_distance),
        changed("priority", descriptor.priority(), default.priority),
        key("update_hz", descriptor.update_hz()),
        changed("dormancy", descriptor.dormancy(), default.dormancy),
        key("position", descriptor.position().map(PropertyDescriptor::name)),
    ];
    keys.into_iter().flatten().collect()
}

fn key(name: &str, value: Option<impl fmt::Display>) -> Option<String> {
    value.map(|value| format!("{name} = {value}"))
}

fn property_row(owner: &TypeDescriptor, property: &PropertyDescriptor) -> Row {
    let notify = match (property.notifies(), property.notifies_always()) {
        (_, true) => "always",
        (true, false) => "on change",
        (false, false) => EMPTY,
    };
    [
        property.index().to_string(),
        property.name().into(),
        property.type_name().into(),
        property.condition().to_string(),
        notify.into(),
        bounds(property, owner.transfer().is_some() && !property.shared),
    ]
}

/// A variant's field is no property, so it has no index, condition or handler of its own.
fn variant_field_row(field: &PropertyDescriptor) -> Row {
    [
        String::new(),
        format!("    {}", field.name()),
        field.type_name().into(),
        String::new(),
        String::new(),
        bounds(field, false),
    ]
}

/// The keys that bound the property, as they are written.
fn bounds(property: &PropertyDescriptor, has_server_key: bool) -> String {
    let range = property.spec.range.map(|bounds| {
        let min = end(bounds.float.0, bounds.int.0);
        format!("{min}..={}", end(bounds.float.1, bounds.int.1))
    });
    let keys = [
        property.is_opaque().then(|| "opaque".into()),
        key("array_size", property.array_size()),
        key("max_len", property.max_len()),
        key("precision", property.precision()),
        key("range", range),
        key("quat_bits", property.quat_bits()),
        property.allows_non_finite().then(|| "non_finite".into()),
        property.interpolates().then(|| "interpolate".into()),
        has_server_key.then(|| "server".into()),
    ];
    let given: Vec<_> = keys.into_iter().flatten().collect();
    match given.is_empty() {
        true => EMPTY.into(),
        false => given.join(", "),
    }
}

/// A whole end prints from its integer, since a float rounds large ones.
fn end(float: f64, int: i128) -> String {
    match int as f64 == float {
        true => int.to_string(),
        false => format!("{float:?}"),
    }
}
