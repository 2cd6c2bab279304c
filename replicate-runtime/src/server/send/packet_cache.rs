//! Editions: all of a tick's packets, kept for the other connections that are owed the same.
//!
//! Where everyone sees everything, most connections are. Their packets differ only in the header.

use std::ops::Range;

use super::batch::TickBaselines;
use super::packer::Packer;

/// Enough for the round trips that a server's connections commonly have between them.
const MAX_EDITIONS: usize = 12;

/// The steady objects of one view that have changed, with all that their updates depend on.
#[derive(Clone, Copy)]
pub(super) struct Fresh {
    pub block: u32,
    pub view: u32,
    pub objects: u64,
    pub owned: u64,
    /// The first tick that can be a baseline.
    pub since: u64,
}

impl Fresh {
    /// Whether two connections are owed the same. Each numbers its own views.
    #[inline]
    fn are_alike(a: &[Self], b: &[Self]) -> bool {
        let key = |fresh: &Self| (fresh.block, fresh.objects, fresh.owned, fresh.since);
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| key(a) == key(b))
    }
}

#[derive(Default)]
pub(crate) struct Edition {
    key: Option<(TickBaselines, usize)>,
    fresh: Vec<Fresh>,
    bytes: Vec<u8>,
    /// Each packet's bytes, and how many sections it has.
    packets: Vec<(usize, usize)>,
    /// Each section's block and objects.
    sections: Vec<(usize, u64)>,
    sections_in_packets: usize,
    /// Its entries in the profiler's tally.
    tallied: Range<usize>,
}

impl Edition {
    pub(super) fn note_section(&mut self, block: usize, objects: u64) {
        self.sections.push((block, objects));
    }

    pub(super) fn note_packet(&mut self, packet: &[u8]) {
        let before = std::mem::replace(&mut self.sections_in_packets, self.sections.len());
        self.bytes.extend_from_slice(packet);
        self.packets.push((packet.len(), self.sections.len() - before));
    }
}

/// This tick's editions come first. The buffers of the others wait to be reused.
#[derive(Default)]
pub(super) struct Editions {
    editions: Vec<Edition>,
    used: usize,
    tick: u64,
}

impl Packer<'_> {
    /// Sends the steady changes as another connection was sent them, if one was. Otherwise it
    /// starts an edition, if there is room for one.
    #[inline]
    pub(super) fn reprint(&mut self) -> bool {
        let (workspace, outbox) = (&mut *self.workspace, &mut self.outbox);
        let Editions { editions, used, tick } = &mut workspace.editions;
        if std::mem::replace(tick, self.world.tick()) != self.world.tick() {
            *used = 0;
        }
        // Near the end of a budget, packets are cut short.
        let whole_packets = outbox.packets_left.min(outbox.bytes_left / outbox.packet_size);
        let key = Some((self.tick_baselines, outbox.packet_size));
        let is_same = |edition: &&mut Edition| {
            edition.key == key && Fresh::are_alike(&edition.fresh, &workspace.fresh)
        };
        let Some(edition) = editions[..*used].iter_mut().find(is_same) else {
            if *used < MAX_EDITIONS && whole_packets == outbox.packets_left {
                editions.resize_with(editions.len().max(*used + 1), Edition::default);
                let mut edition = std::mem::take(&mut editions[*used]);
                (edition.key, edition.sections_in_packets) = (key, 0);
                edition.fresh.clone_from(&workspace.fresh);
                edition.bytes.clear();
                edition.packets.clear();
                edition.sections.clear();
                edition.tallied.start = outbox.tally.as_ref().map_or(0, |tally| tally.len());
                outbox.edition = Some(edition);
            }
            return false;
        };
        if edition.packets.len() > whole_packets {
            return false;
        }
        if let Some(tally) = &mut outbox.tally {
            tally.repeat(edition.tallied.clone());
        }
        let (mut bytes, mut sections, mut place) =
            (&mut edition.bytes[..], edition.sections.iter(), 0);
        for &(len, count) in &edition.packets {
            outbox.flight.load_steady(sections.by_ref().take(count).map(|&(block, objects)| {
                place += usize::from(workspace.fresh[place].block as usize != block);
                (workspace.fresh[place].view, objects)
            }));
            outbox
                .send_reprint(bytes.split_off_mut(..len).expect("an edition has all its packets"));
        }
        true
    }

    /// Ends the edition that `reprint` started. It serves others if nothing was deferred.
    pub(super) fn finish_edition(&mut self, is_complete: bool) {
        if let Some(mut edition) = self.outbox.edition.take() {
            edition.tallied.end = self.outbox.tally.as_ref().map_or(0, |tally| tally.len());
            let Editions { editions, used, .. } = &mut self.workspace.editions;
            editions[*used] = edition;
            *used += usize::from(is_complete);
        }
    }
}
