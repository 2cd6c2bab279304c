//! One-to-many relations, kept as ordered sets of pairs.

use std::collections::BTreeSet;

/// Every value that is paired with `first`, in order. `B`'s default must be its least value.
pub(crate) fn paired_with<A: Copy + Ord, B: Copy + Default + Ord>(
    pairs: &BTreeSet<(A, B)>,
    first: A,
) -> impl Iterator<Item = B> {
    let from = pairs.range((first, B::default())..);
    from.take_while(move |pair| pair.0 == first).map(|pair| pair.1)
}
