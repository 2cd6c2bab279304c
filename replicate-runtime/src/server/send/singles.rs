//! Packs the commonest section of a large world: the change of one steady object of a block.
//!
//! It writes what `Packer::pack_steady` would, with all that the sections share taken out of the
//! loop.

use super::batch::Batch;
use super::encode::Start;
use super::packer::Packer;
use super::packet_cache::Fresh;
use crate::protocol::wire::Sections;

impl Packer<'_> {
    /// Packs the fresh sets from `first` on, for as long as they are such and the open packet has
    /// room. Returns the place of the next.
    #[inline(never)]
    pub(super) fn pack_singles(&mut self, first: usize) -> usize {
        let (outbox, runs) = (&mut self.outbox, &self.workspace.runs);
        let (since, start) =
            (self.tick_baselines.baselines.older, self.tick_baselines.steady_start(0));
        let batch = self.tick_baselines.one_audience(0, 1, start, None);
        let is_delta = matches!(start, Start::Baselines { .. });
        let open = outbox.open.as_mut().filter(|open| is_delta && open.is_under(batch.heading(0)));
        let (Some(sections), Some((prepared, offsets, source))) =
            (open, runs.prepared(self.world.tick(), batch.encode_key))
        else {
            return first;
        };
        let size = outbox.packet_size.min(outbox.bytes_left) * 8;
        let (mut cursor, mut next) = (outbox.packet.cursor(size), first);
        for &Fresh { block, objects, owned, since: held_since, .. } in
            &self.workspace.fresh[first..]
        {
            let is_single = objects & objects.wrapping_sub(1) | owned | held_since ^ since == 0;
            let found = is_single.then(|| prepared.find(block as usize, objects, offsets));
            let fits = |len: usize| cursor.len() + len + Sections::MAX_OVERHEAD_BITS <= size;
            let Some(bits) = found.flatten().filter(|bits| fits(bits.len())) else {
                break;
            };
            cursor.put(sections.single(block as usize, objects));
            cursor.copy(source, bits);
            next += 1;
        }
        cursor.commit();
        let packed = self.workspace.fresh[first..next].iter();
        outbox.flight.load_steady(packed.map(|fresh| (fresh.view, fresh.objects)));
        if outbox.edition.is_some() || outbox.tally.is_some() {
            for &Fresh { block, objects, .. } in &self.workspace.fresh[first..next] {
                outbox
                    .edition
                    .iter_mut()
                    .for_each(|edition| edition.note_section(block as usize, objects));
                outbox.note(block as usize, Batch { objects, ..batch });
            }
        }
        next
    }
}
