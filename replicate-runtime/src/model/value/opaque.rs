//! Values that `bitcode` encodes, and that are sent whole.
//!
//! `bitcode` does not describe a type. All that is known of one here is its name, which bytes decode
//! as it, and which of its values are equal.

use std::any::type_name;
use std::fmt::Write;

use super::capture::{Restore, Sink};
use super::{Bound, MAX_VALUE_BYTES};
use crate::model::declare::{OpaqueShape, Shape, Spec};

/// A type that a `#[rep(opaque)]` field can have.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an opaque value",
    label = "not an opaque value",
    note = "if the type is yours, write `#[derive(PartialEq, bitcode::Encode, bitcode::Decode)]` above it; \
            if it is another crate's, write `with = module` in place of `opaque`"
)]
#[doc(hidden)]
pub trait Opaque: bitcode::Encode + bitcode::DecodeOwned + PartialEq + 'static {}

#[diagnostic::do_not_recommend]
impl<T: bitcode::Encode + bitcode::DecodeOwned + PartialEq + 'static> Opaque for T {}

pub(crate) const fn shape<T: Opaque>() -> Shape {
    Shape::Opaque(OpaqueShape {
        decodes: |bytes| bitcode::decode::<T>(bytes).is_ok(),
        // Equal hash maps can encode differently.
        equal: |a, b| bitcode::decode::<T>(a).ok() == bitcode::decode::<T>(b).ok(),
        is_finite: |bytes| is_finite(bytes, inspect::<T>),
        describe: || describe(type_name::<T>(), |bytes| bitcode::decode::<Vec<T>>(bytes).is_ok()),
    })
}

/// An oversized value is captured whole. The diff then puts the last valid one in its place.
pub(crate) fn capture<T: Opaque>(value: &T, spec: &Spec, out: &mut impl Sink) {
    let bytes = bitcode::encode(value);
    match out.max_len(spec) {
        Some(max_len) if bytes.len() > max_len => out.overflow(spec, Bound::OpaqueLen(max_len)),
        None if bytes.len() > MAX_VALUE_BYTES => out.overflow(spec, Bound::Size(MAX_VALUE_BYTES)),
        _ => {}
    }
    out.bytes(&bytes);
}

pub(crate) fn load<T: Opaque>(_: &Spec, input: &mut Restore<'_>) -> T {
    bitcode::decode(input.bytes()).expect("opaque bytes are validated on receipt")
}

/// A type's part of the schema's fingerprint: the names in it, and which of some sample inputs
/// decode as a list of it. The samples show the kinds, sizes and order of its fields.
fn describe(type_name: &str, decodes: fn(&[u8]) -> bool) -> String {
    const MAX_SAMPLE_LEN: usize = 4096;
    const VARIED_BYTES: usize = 128;

    // Modules differ between crates, and the standard library's names between compilers.
    let paths = type_name.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
    let is_own =
        |path: &&str| !["core::", "alloc::", "std::"].iter().any(|it| path.starts_with(it));
    let names = paths.filter(is_own).filter_map(|path| path.rsplit(':').next());
    let mut text = names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(" ");

    // Small even bytes never spell a `usize` of over 32 bits, which some platforms would refuse. A
    // list of 16 has items with `Some` and with `None`.
    for (items, filling) in [(1, 2), (16, 2), (16, 4)] {
        let mut sample = vec![filling; MAX_SAMPLE_LEN];
        sample[0] = items;
        let len = (1..MAX_SAMPLE_LEN).find(|&len| decodes(&sample[..len])).unwrap_or(0);
        _ = write!(text, " {len} ");
        for position in 1..len.min(VARIED_BYTES) {
            for byte in [6, 14] {
                sample[position] = byte;
                text.push(if decodes(&sample[..len]) { '1' } else { '0' });
            }
            sample[position] = filling;
        }
    }
    text
}

/// What decoding some bytes shows.
#[derive(PartialEq)]
enum Inspected {
    Invalid,
    /// The value does not equal itself.
    Nan,
    /// The length of the value when it is encoded again.
    Len(usize),
}

fn inspect<T: Opaque>(bytes: &[u8]) -> Inspected {
    match bitcode::decode::<T>(bytes) {
        Ok(value) if value.eq(&value) => Inspected::Len(bitcode::encode(&value).len()),
        Ok(_) => Inspected::Nan,
        Err(_) => Inspected::Invalid,
    }
}

/// Whether an encoded value is free of NaNs and infinities.
///
/// A NaN shows, since it does not equal itself. Adding one to the fraction turns an infinity into a
/// NaN, and no finite float. So this adds one wherever the bytes look like an infinity.
fn is_finite(bytes: &[u8], inspect: fn(&[u8]) -> Inspected) -> bool {
    /// Bounds the work for bytes that were made to look like many infinities.
    const MAX_TRIES: usize = 32;

    let original @ Inspected::Len(_) = inspect(bytes) else { return false };
    let suspects = suspects(bytes);
    let mut groups = Vec::from_iter((!suspects.is_empty()).then_some(&suspects[..]));
    for _ in 0..MAX_TRIES {
        let Some(group) = groups.pop() else { return true };
        let mut changed = bytes.to_vec();
        for &position in group {
            for byte in &mut changed[position..] {
                *byte = byte.wrapping_add(1);
                if *byte != 0 {
                    break;
                }
            }
        }
        match inspect(&changed) {
            Inspected::Nan => return false,
            // One of them was a length or a key, and may have hidden what the others did.
            other if other != original && group.len() > 1 => {
                groups.extend(group.chunks(group.len().div_ceil(2)));
            }
            _ => {}
        }
    }
    groups.is_empty()
}

/// The position of a byte of the fraction, in each run of bytes that may belong to an infinity.
fn suspects(bytes: &[u8]) -> Vec<usize> {
    // A float's top byte comes after its others, though for an `f32` not always directly.
    let end = bytes.iter().rposition(|&byte| byte & 0x7f == 0x7f).map_or(0, |last| last + 1);
    let suspect = |start: usize| match bytes[start..end] {
        [0, 0, 0x80, _, ..] => Some(start + 2),
        [0, 0, 0, 0, 0, 0, 0xf0, 0x7f | 0xff, ..] => Some(start),
        // Close `f64`s are coded as the least of them, and offsets from that.
        [_, _, _, _, 0xff, 0xff, 0xef, 0x7f | 0xff, ..] => Some(start),
        _ => None,
    };
    (0..end).filter_map(suspect).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn passes<T: Opaque>(value: T) -> bool {
        is_finite(&bitcode::encode(&value), inspect::<T>)
    }

    #[test]
    fn an_infinity_is_found_among_values_that_look_like_one() {
        type Mixed = (Vec<f32>, Vec<f64>, Vec<Vec<u8>>, BTreeMap<u32, Option<f32>>);
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..600 {
            let singles = [0.0, 1.0, -4.0, f32::MAX, f32::MIN, 1.8e38, rng.f32()];
            let doubles = [f64::MAX, f64::MAX, f64::MIN, 1.0, rng.f64()];
            let doubles = &doubles[..rng.usize(1..=5)];
            let mut value: Mixed = (
                (0..rng.usize(1..40)).map(|_| singles[rng.usize(..7)]).collect(),
                (0..rng.usize(1..12)).map(|_| doubles[rng.usize(..doubles.len())]).collect(),
                vec![vec![], vec![], vec![0xff; 128], vec![0, 0, 0x80, 0x7f]],
                [(0x7f80_0000, Some(1.0)), (0x7f81_0000, None)].into(),
            );
            assert!(passes(value.clone()), "{value:?}");
            let bad = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN][round % 3];
            match rng.u8(..3) {
                0 => *rng.choice(&mut value.0).unwrap() = bad,
                1 => *rng.choice(&mut value.1).unwrap() = bad.into(),
                _ => _ = value.3.insert(0x7f80_0000, Some(bad)),
            }
            assert!(!passes(value.clone()), "{value:?}");
        }
    }
}
