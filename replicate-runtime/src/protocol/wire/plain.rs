//! A fast path for the commonest delta, which carries only plain numbers. The bits are the same as
//! those of `update`.

use super::bits::{BitReader, BitWriter, Code, WORD_BITS};
use super::number::Lead;
use super::value::Listing;
use crate::base::mask::ones;
use crate::model::layout::{Number, Property};

/// Writes what `UpdateWriter::delta` would, for a type of one group whose `carried` properties
/// are all plain numbers, and none of whose properties has returned to its baseline's value.
///
/// Returns `None`, having written nothing, if a change does not fit in one word.
#[inline(always)]
pub(crate) fn write_plain_delta(
    properties: &[Property],
    [new, baseline, older]: [&[u32]; 3],
    (listed, carried): (u64, u64),
    lead: Lead,
    out: &mut BitWriter,
) -> Option<()> {
    let (baseline, older) = (&baseline[..new.len()], &older[..new.len()]);
    // Each word can take two codes: one in the listing, and its change.
    let (mut cursor, mut next) = (out.cursor((2 * new.len() + 1) * WORD_BITS as usize), 0);
    let (set, clear) = (Code { bits: 1, len: 1 }, Code { bits: 0, len: 1 });
    for position in ones(listed) {
        cursor.put(set.and(Code::small((position - next) as u64)).and(clear));
        next = position + 1;
    }
    cursor.put(clear);
    for position in ones(carried) {
        let property = &properties[position];
        if property.is_whole_words {
            for offset in property.words.clone() {
                let values = [new[offset], baseline[offset], older[offset]].map(u64::from);
                let [head, rest] = Number::WHOLE_WORD.change_code(values, lead)?;
                cursor.put(head.and(rest));
            }
            continue;
        }
        for &(offset, ref number) in &property.numbers {
            let word =
                |offset: usize| [new[offset], baseline[offset], older[offset]].map(u64::from);
            let mut values = word(offset);
            if number.wide {
                let high = word(offset + 1);
                values = std::array::from_fn(|row| values[row] | high[row] << 32);
            }
            let [head, rest] = number.change_code(values, lead)?;
            if head.len + rest.len > WORD_BITS {
                return None;
            }
            cursor.put(head.and(rest));
        }
    }
    cursor.commit();
    Some(())
}

/// Reads such a delta into `new`, which starts as a copy of `baseline`.
///
/// Returns `None`, having read nothing, if the delta is malformed or needs the general path: it
/// carries an `excluded` property, or a property has returned to its baseline's value.
#[inline(always)]
pub(super) fn read_plain_delta(
    properties: &[Property],
    (new, [baseline, older]): (&mut [u32], [&[u32]; 2]),
    (moving, excluded): (u64, u64),
    lead: Lead,
    source: &mut BitReader<'_>,
) -> Option<()> {
    let (baseline, older) = (&baseline[..new.len()], &older[..new.len()]);
    // A copy of the reader can stay in registers.
    let (mut input, mut listing, mut carried) = (*source, Listing::default(), moving);
    while let Some(position) = listing.read(properties.len(), &mut input).ok()? {
        carried |= 1 << position;
        input.flag().ok().filter(|returned| !returned)?;
    }
    if carried & excluded != 0 {
        return None;
    }
    for position in ones(carried) {
        for &(offset, ref number) in &properties[position].numbers {
            if number.wide {
                let baselines = [number.get(&baseline[offset..]), number.get(&older[offset..])];
                number
                    .put(number.read_change(baselines, lead, &mut input).ok()?, &mut new[offset..]);
            } else {
                let baselines = [baseline[offset].into(), older[offset].into()];
                new[offset] = number.read_change(baselines, lead, &mut input).ok()? as u32;
            }
        }
    }
    *source = input;
    Some(())
}
