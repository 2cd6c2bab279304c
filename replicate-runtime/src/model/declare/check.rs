//! The derive's checks that need a field's real type or a constant's value.
//!
//! Each returns what is wrong, if anything, and generated code panics with that in a constant.
//! The derive holds literals to the same limits itself.

use super::descriptor::Placement;
use super::field::{Bounds, Field, Shape, Spec};

type Fault = Option<&'static str>;

const NESTED_ARRAY: &str = "a `FastArray` or `FastMap` works only as a field of an object's own \
    struct, and here it is inside another value; move it out to such a field, or use a `Vec` or a \
    `HashMap`";

/// Checks that the field holds nothing that works only on an object.
pub const fn nesting<V>(field: &Field<V>) -> Fault {
    let parts = Parts::of(field);
    if parts.nested_array {
        return Some(NESTED_ARRAY);
    }
    unless(
        !parts.object_only,
        "this field holds a type with keys that work only on an object (`cond`, `notify`, \
         `notify_always`, `body`, a callback, or any type key but `opt_in`, `name` and `crate`); move \
         those keys out to this field or its type, or spawn the value as an object and hold a \
         `Handle` to it",
    )
}

/// As [`nesting`], for the field of an enum's variant.
pub const fn variant_nesting<V>(field: &Field<V>) -> Fault {
    if is_array(field) { Some(NESTED_ARRAY) } else { nesting(field) }
}

const fn is_array<V>(field: &Field<V>) -> bool {
    matches!(field.shape, Shape::FastArray(_))
}

/// Checks the `array_size` key.
pub const fn array_size<V>(field: &Field<V>) -> Fault {
    let parts = Parts::of(field);
    match field.spec.array_size {
        _ if is_array(field) && !parts.vec => {
            Some("`array_size` applies to a `Vec`; bound a `FastArray` with `max_len`")
        }
        Some(0) => Some("`array_size` must be 1 to 64; to send nothing, write `skip`"),
        Some(65..) => Some("`array_size` must be 1 to 64; for a longer list, remove it"),
        _ if parts.vec => None,
        _ if parts.blob => Some(
            "`max_len` makes this `Vec<u8>` a blob, which takes no `array_size`; keep one of them",
        ),
        _ => Some(
            "`array_size` applies to a `Vec` or a `VecDeque`, and this field has none; remove it",
        ),
    }
}

/// Checks the `max_len` key.
pub const fn max_len<V>(field: &Field<V>) -> Fault {
    const LIMIT: usize = 64 << 20;

    let parts = Parts::of(field);
    match field.spec.max_len {
        Some(1..=LIMIT) if is_array(field) => None,
        Some(1..=LIMIT) => unless(
            parts.text_or_opaque || parts.blob,
            "`max_len` applies to a `String`, a `Vec<u8>`, an opaque value or a `FastArray`, and \
             this field has none; remove it, or bound a `Vec` with `array_size`",
        ),
        _ => Some("`max_len` must be 1 to 67108864 (64 MiB, or items of a `FastArray`)"),
    }
}

/// Checks the `precision` key.
pub const fn precision<V>(field: &Field<V>) -> Fault {
    let parts = Parts::of(field);
    match field.spec.precision {
        Some(step) if !(step > 0.0 && step.is_normal()) => Some(
            "`precision` must be positive and finite, as in `precision = 0.01`; \
             to send exact values, remove it",
        ),
        _ if parts.float => None,
        _ if parts.quaternion => {
            Some("`quat_bits` already sets this quaternion's precision; keep one of the two keys")
        }
        _ => Some(
            "`precision` applies to floats, and this field has none outside a derived type; \
             move it to the field that holds the float, or bound an integer with `range`",
        ),
    }
}

/// Checks the `range` key.
pub const fn range<V>(field: &Field<V>) -> Fault {
    let Some(Bounds { float, int }) = field.spec.range else {
        return None;
    };
    let parts = Parts::of(field);
    // The casts to `i128` lose a fraction, and saturate or wrap what is too large.
    let is_whole = int.0 as f64 == float.0 && int.1 as f64 == float.1;
    if float.0.is_nan() || float.1.is_nan() {
        Some("an end of this `range` is NaN; write a number")
    } else if float.0 > float.1 || (is_whole && int.0 > int.1) {
        Some("this `range` is empty; write the lower end first")
    } else if parts.int && !is_whole {
        Some("the ends of an integer's `range` must be whole numbers that fit an `i128`")
    } else if parts.int_out_of_range {
        Some("this `range` holds no value of the field's integer type; change one of them")
    } else if parts.int || parts.float {
        None
    } else if parts.quaternion {
        Some("a quaternion with `quat_bits` takes no `range`; keep one of the two keys")
    } else if parts.blob {
        Some("`max_len` makes this `Vec<u8>` a blob, which takes no `range`; keep one of them")
    } else {
        Some(
            "`range` applies to integers and floats, and this field has none outside a derived \
             type or a map's keys; move it to the field that holds the number, or remove it",
        )
    }
}

/// Checks the `quat_bits` key.
pub const fn quat_bits<V>(field: &Field<V>) -> Fault {
    match field.spec.quat_bits {
        Some(2..=30) => unless(
            Parts::of(field).quaternion,
            "`quat_bits` applies to a `[f32; 4]` or a `glam::Quat`, and this field has none; \
             remove it, or quantize other floats with `precision`",
        ),
        _ => Some("`quat_bits` must be 2 to 30"),
    }
}

/// Checks the `non_finite` key.
pub const fn non_finite<V>(field: &Field<V>) -> Fault {
    let parts = Parts::of(field);
    match field.shape {
        Shape::Opaque(_) => None,
        _ if parts.float && field.spec.precision.is_none() => None,
        _ if parts.float || parts.quaternion => Some(
            "a float with `precision` or `quat_bits` is always sent finite; remove that key or \
             `non_finite`",
        ),
        _ => Some(
            "`non_finite` applies to floats and opaque values, and this field has none outside a \
             derived type; move it to the field that holds the float, or remove it",
        ),
    }
}

/// Checks the `cull_distance` key.
pub const fn cull_distance(placement: &Placement) -> Fault {
    unless(
        placement.cull_distance >= 0.0,
        "`cull_distance` must be zero or more, as in `cull_distance = 150.0`; \
         for no limit, write `f32::INFINITY`",
    )
}

/// `rewind` needs a field that is smoothed.
pub const fn rewind(is_smoothed: &bool) -> Option<&'static str> {
    match is_smoothed {
        true => None,
        false => Some(
            "`rewind` is for objects that clients draw in the past; mark the field that moves with \
             `interpolate`, or remove `rewind`",
        ),
    }
}

/// Checks the `priority` key.
pub const fn priority(placement: &Placement) -> Fault {
    unless(
        placement.priority > 0.0 && placement.priority.is_finite(),
        "`priority` must be positive and finite as an `f32`, as in `priority = 3.0`",
    )
}

/// Checks the `update_hz` key.
pub const fn update_hz(placement: &Placement) -> Fault {
    let Some(rate) = placement.update_hz else {
        return None;
    };
    let (lowest, highest) = Placement::UPDATE_HZ;
    unless(
        lowest <= rate && rate <= highest,
        "`update_hz` must be 0.001 to 1000, as in `update_hz = 10`; for no limit, remove it",
    )
}

const fn unless(sound: bool, fault: &'static str) -> Fault {
    if sound { None } else { Some(fault) }
}

/// What a field's type is made of once its keys are applied, as far as those reach.
struct Parts {
    vec: bool,
    blob: bool,
    text_or_opaque: bool,
    float: bool,
    quaternion: bool,
    int: bool,
    int_out_of_range: bool,
    object_only: bool,
    nested_array: bool,
}

impl Parts {
    const NONE: Self = Self {
        vec: false,
        blob: false,
        text_or_opaque: false,
        float: false,
        quaternion: false,
        int: false,
        int_out_of_range: false,
        object_only: false,
        nested_array: false,
    };

    const fn of<V>(field: &Field<V>) -> Self {
        let mut parts = Self::NONE;
        match field.shape {
            Shape::FastArray(item) => parts.add(item, &field.spec.of_items()),
            _ => parts.add(&field.shape, &field.spec),
        }
        parts
    }

    const fn add(&mut self, shape: &Shape, spec: &Spec) {
        match *shape {
            _ if shape.is_byte_vec() && spec.max_len.is_some() => self.blob = true,
            _ if shape.is_four_floats() && spec.quat_bits.is_some() => self.quaternion = true,
            Shape::Int { bits, signed } => {
                self.int = true;
                if let Some(bounds) = spec.range {
                    self.int_out_of_range |= !overlaps(bounds.int, bits, signed);
                }
            }
            Shape::Float { .. } => self.float = true,
            Shape::Text | Shape::Opaque(_) => self.text_or_opaque = true,
            Shape::Derived { nests, has_array, generic, .. } => {
                self.object_only |= !nests;
                self.nested_array |= has_array;
                let mut inner = Self::NONE;
                inner.add(&Shape::Tuple(generic), &spec.of_items());
                self.float |= inner.float;
                self.quaternion |= inner.quaternion;
                self.int |= inner.int;
                self.int_out_of_range |= inner.int_out_of_range;
            }
            Shape::Map(key, value) | Shape::Entry(key, value) => {
                let mut inner = Self::NONE;
                inner.add(key, &spec.of_keys());
                self.object_only |= inner.object_only;
                self.nested_array |= inner.nested_array;
                self.add(value, spec);
            }
            Shape::Result(ok, error) => {
                self.add(ok, spec);
                self.add(error, spec);
            }
            Shape::FastArray(item) => {
                self.nested_array = true;
                self.add(item, spec);
            }
            Shape::Option(item)
            | Shape::Array(item, _)
            | Shape::Shared(item)
            | Shape::NonZero(item) => self.add(item, spec),
            Shape::Vec(item) | Shape::Queue(item) => {
                self.vec = true;
                self.add(item, spec);
            }
            Shape::Tuple(mut members) => {
                while let [member, rest @ ..] = members {
                    self.add(member, spec);
                    members = rest;
                }
            }
            Shape::Bool
            | Shape::Char
            | Shape::Duration
            | Shape::Name
            | Shape::Object(_)
            | Shape::Type
            | Shape::Item
            | Shape::Connection => {}
        }
    }
}

const fn overlaps((min, max): (i128, i128), bits: u32, signed: bool) -> bool {
    let value_bits = if signed { bits - 1 } else { bits };
    let highest = i128::MAX >> 127u32.saturating_sub(value_bits);
    let lowest = if signed { -highest - 1 } else { 0 };
    min <= highest && max >= lowest
}

/// The `timeout` of a request, in seconds.
pub const fn timeout(seconds: &f32) -> Fault {
    match *seconds >= 0.001 && *seconds <= 3600.0 {
        true => None,
        false => Some("`timeout` must be 0.001 to 3600 seconds, as in `timeout = 5`"),
    }
}
