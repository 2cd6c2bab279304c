//! Finds which types and properties a tick's packets spent their bits on.
//!
//! Packing only lists what it copies. Each distinct update is then encoded again, with a meter.

use std::cell::Cell;

use foldhash::HashMap;

use super::batch::Batch;
use super::encode::{EncodeKey, Encoder};
use crate::base::mask::ones;
use crate::protocol::wire::BitWriter;
use crate::server::profile::TypeProfile;
use crate::server::world::World;

#[derive(Default)]
pub(crate) struct Tally {
    /// Each section's block, encode key and objects.
    sections: Vec<(usize, EncodeKey, u64)>,
    copies: HashMap<(usize, EncodeKey, u64), u64>,
    bits: BitWriter,
    names: Vec<u32>,
}

impl Tally {
    #[cold]
    pub(super) fn note(&mut self, block: usize, batch: Batch) {
        self.sections.push((block, batch.encode_key, batch.objects));
    }

    /// Takes over what another thread has noted.
    #[cfg(feature = "parallel")]
    pub fn absorb(&mut self, other: &mut Self) {
        self.sections.append(&mut other.sections);
    }

    /// Adds what has been noted in this tick to `types`, which are in the schema's order.
    pub fn charge(&mut self, world: &World, types: &mut [TypeProfile]) {
        self.sections.drain(..).for_each(|section| *self.copies.entry(section).or_default() += 1);
        for ((block, encode_key, objects), copies) in self.copies.drain() {
            let TypeProfile { updates, bits, properties, .. } =
                &mut types[world.block(block).object_type()];
            let properties = Cell::from_mut(&mut properties[..]).as_slice_of_cells();
            let meter = |index: usize, bits: usize| {
                properties[index].update(|property| property.charged(bits as u64, copies));
            };
            let encoder = Encoder::new(encode_key, world, block);
            for slot in ones(objects) {
                self.bits.clear();
                self.names.clear();
                encoder.write(slot, &mut self.bits, &mut self.names, meter);
                *updates += copies;
                *bits += self.bits.len() as u64 * copies;
            }
        }
    }
}
