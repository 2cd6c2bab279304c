//! A fast path for the commonest delta, which carries only plain numbers. The bits are the same as
//! those of `update`.

use super::bits::BitReader;
use super::number::Lead;
use super::value::Listing;
use crate::base::mask::ones;
use crate::model::layout::Property;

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
