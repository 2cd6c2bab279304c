//! The hash behind the schema's fingerprint and the ids of names.

/// FNV-1a, which is the same on every compiler and platform. The standard hashers are not.
pub(crate) fn stable_hash(bytes: &[u8]) -> u64 {
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    // Multiplying leaves the low bits weak, and callers truncate.
    hash ^ hash >> 32
}
