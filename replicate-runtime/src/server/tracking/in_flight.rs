//! The packets that are on their way to one client, remembered by what they carry.
//!
//! Packets are *resolved*, as delivered or lost, in the order in which they were sent. One that has
//! been overtaken is usually only late, so those after it wait a moment until its fate is known.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::backlog::Ending;
use crate::base::time::{KEEP_ALIVE, Pause};
use crate::protocol::round_trip::RoundTrip;
use crate::protocol::wire::{Ack, Chunks, MAX_TICK_GAP, SEQUENCE_WINDOW, Session};

/// With this many unresolved packets, only probes are sent.
const MAX_IN_FLIGHT: usize = SEQUENCE_WINDOW as usize / 2;
/// With this many, not even those.
const MAX_WITH_PROBES: usize = SEQUENCE_WINDOW as usize - 1;
const ASSUMED_ROUND_TRIP: Duration = Duration::from_millis(100);
const MIN_PROBE_INTERVAL: Duration = Duration::from_millis(10);
/// So that the end of an outage is soon noticed.
const MAX_PROBE_WAIT: Duration = Duration::from_millis(250);
/// These outlast the default time-out. A client that is silent for longer has paused.
const EAGER_PROBES: u32 = 128;
/// For this many packets after a loss, the link counts as lossy.
const LOSSY_PACKETS: u64 = 64;
/// On a lossy link, this many probes follow a burst at once, and take an answer's time together.
const QUICK_PROBES: u32 = 16;
/// A keep-alive is also due after this many ticks, for a game whose clock runs slowly.
const KEEP_ALIVE_TICKS: u64 = MAX_TICK_GAP / 16;

/// Updates of some objects of one view.
#[derive(Clone, Copy)]
pub(crate) struct SentUpdate {
    pub view: u32,
    pub objects: u64,
    /// Those that the client will skip if an earlier spawn or name has not reached it.
    pub dependent: u64,
    pub spawn: bool,
    pub ending: Option<Ending>,
    /// Whether a backlog may be waiting to hear what becomes of it.
    pub tracked: bool,
    pub is_subobject: bool,
}

/// By view, the objects in a connection's unresolved packets, or in those of one tick. They are only
/// looked up once they are asked for.
#[derive(Default)]
pub(crate) struct InFlightObjects {
    /// Each view's objects, and whether any is a subobject.
    by_view: Vec<(u64, bool)>,
    views: Vec<u32>,
    with_subobjects: Vec<u32>,
    /// The ticks whose packets have been read.
    ticks: Option<[u64; 2]>,
}

impl InFlightObjects {
    const ALL: [u64; 2] = [0, u64::MAX];

    /// Must be called once the packets have changed, and for each connection.
    pub fn forget(&mut self) {
        self.ticks = None;
    }

    /// A view's objects in the unresolved packets of one tick.
    pub fn in_tick(&mut self, tick: u64, view: u32, sent: &SentPackets) -> u64 {
        self.read([tick; 2], sent).by_view.get(view as usize).map_or(0, |objects| objects.0)
    }

    /// The same for all ticks.
    pub fn of(&mut self, view: u32, sent: &SentPackets) -> u64 {
        self.read(Self::ALL, sent).by_view.get(view as usize).map_or(0, |objects| objects.0)
    }

    /// One of the views that have a subobject among their objects.
    pub fn with_subobjects(&mut self, turn: usize, sent: &SentPackets) -> Option<u32> {
        self.read(Self::ALL, sent).with_subobjects.get(turn).copied()
    }

    fn read(&mut self, ticks: [u64; 2], sent: &SentPackets) -> &Self {
        if self.ticks.replace(ticks) == Some(ticks) {
            return self;
        }
        self.views.drain(..).for_each(|view| self.by_view[view as usize] = (0, false));
        self.with_subobjects.clear();
        let start = sent.packets.partition_point(|packet| packet.tick < ticks[0]);
        let end = sent.packets.partition_point(|packet| packet.tick <= ticks[1]);
        sent.updates(start..end).for_each(|update| {
            if self.by_view.len() <= update.view as usize {
                self.by_view.resize(update.view as usize + 1, (0, false));
            }
            let (objects, has_subobjects) = &mut self.by_view[update.view as usize];
            if *objects == 0 {
                self.views.push(update.view);
            }
            if update.is_subobject && !std::mem::replace(has_subobjects, true) {
                self.with_subobjects.push(update.view);
            }
            *objects |= update.objects;
        });
        self
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SentItem {
    Objects(SentUpdate),
    Name(u32),
    Chunks(Chunks),
}

struct SentPacket {
    tick: u64,
    time: Duration,
    /// Its first entry in `items`, counting all there have ever been.
    first_item: u64,
    item_count: u32,
    /// Nothing waits to hear what becomes of its items after this many.
    awaited_len: u32,
    is_acked: bool,
    /// Whether the client may have skipped its dependent updates.
    is_skipped: bool,
}

/// What became of a packet.
#[derive(Clone, Copy)]
pub(crate) struct Fate {
    /// The tick in which it was sent.
    pub tick: u64,
    pub delivered: bool,
    /// Whether its dependent updates may have been skipped.
    pub skipped: bool,
}

/// Counts of a connection's packets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traffic {
    pub packets: u64,
    pub bytes: u64,
    pub lost: u64,
}

#[derive(Default)]
pub(crate) struct SentPackets {
    /// Since the handshake, or since profiling began.
    pub traffic: Traffic,
    /// Those that are unresolved.
    packets: VecDeque<SentPacket>,
    first_sequence: u64,
    items: VecDeque<SentItem>,
    first_item: u64,
    /// Where the items of the packet that is being built start.
    next_item: u64,
    next_awaited_len: u32,
    /// The unresolved packets that have items.
    pub loaded: usize,
    newest_acked: u64,
    /// The tick of the last packet that has been resolved.
    pub resolved_tick: u64,
    /// The last tick in which a subobject was sent.
    last_subobject_tick: u64,
    /// Whether the newest acknowledged packet had no items.
    is_probe_newest: bool,
    last_sent: Option<(Duration, u64)>,
    /// The packets without items since the last acknowledgement.
    probes: u32,
    /// The sequence number at which the link stops counting as lossy.
    lossy_until: u64,
    round_trip: Option<RoundTrip>,
    shortest_trip: Duration,
}

impl SentPackets {
    pub fn new(session: Session) -> Self {
        let first_sequence = session.first_sequence();
        Self { first_sequence, shortest_trip: Duration::MAX, ..Self::default() }
    }

    #[inline]
    pub fn next_sequence(&self) -> u64 {
        self.first_sequence + self.packets.len() as u64
    }

    /// How many more packets with items may be sent.
    pub fn room(&self) -> usize {
        MAX_IN_FLIGHT.saturating_sub(self.packets.len())
    }

    /// Whether not even a probe may be sent.
    pub fn is_exhausted(&self) -> bool {
        self.packets.len() >= MAX_WITH_PROBES
    }

    /// Leaves a pause of the sender's out of the age of each packet.
    pub fn exclude_pause(&mut self, pause: Pause) {
        self.packets.iter_mut().for_each(|packet| pause.exclude_from(&mut packet.time));
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip.map(|round_trip| round_trip.smoothed)
    }

    /// By how much the smoothed round trip is longer than the shortest.
    pub fn jitter(&self) -> Duration {
        self.round_trip().unwrap_or_default().saturating_sub(self.shortest_trip)
    }

    #[inline]
    fn items_of(&self, place: usize) -> Range<usize> {
        let packet = &self.packets[place];
        let start = (packet.first_item - self.first_item) as usize;
        start..start + packet.item_count as usize
    }

    /// The last tick before `tick` whose items have all been resolved, with all earlier ones.
    #[inline]
    pub fn answered_tick(&self, tick: u64) -> u64 {
        self.packets.iter().find(|packet| packet.item_count > 0).map_or(tick, |it| it.tick) - 1
    }

    /// Has a backlog hear what becomes of the unresolved updates of some objects of a view, and shows
    /// `visit` each one's tick and objects.
    pub(super) fn track(&mut self, view: u32, objects: u64, mut visit: impl FnMut(u64, u64)) {
        let mut items = self.items.iter_mut();
        for packet in &mut self.packets {
            for (len, item) in (1..=packet.item_count).zip(&mut items) {
                if let SentItem::Objects(sent) = item
                    && sent.view == view
                    && sent.objects & objects != 0
                {
                    sent.tracked = true;
                    packet.awaited_len = packet.awaited_len.max(len);
                    visit(packet.tick, sent.objects & objects);
                }
            }
        }
    }

    /// The updates in the unresolved packets, each with its tick.
    pub fn unresolved(&self) -> impl Iterator<Item = (u64, &SentUpdate)> {
        self.packets.iter().enumerate().flat_map(|(place, packet)| {
            self.updates(place..place + 1).map(|sent| (packet.tick, sent))
        })
    }

    /// One of the items of the oldest unresolved packet.
    pub(super) fn oldest_item(&self, place: usize) -> Option<SentItem> {
        (place < self.packets[0].item_count as usize).then(|| self.items[place])
    }

    /// The updates in the packets at some places.
    fn updates(&self, places: Range<usize>) -> impl Iterator<Item = &SentUpdate> {
        let items = match places.is_empty() {
            true => 0..0,
            false => self.items_of(places.start).start..self.items_of(places.end - 1).end,
        };
        self.items.range(items).filter_map(|item| match item {
            SentItem::Objects(sent) => Some(sent),
            SentItem::Name(_) | SentItem::Chunks(_) => None,
        })
    }

    /// Whether an unresolved packet may have an update of a subobject.
    pub fn has_unresolved_subobjects(&self) -> bool {
        self.last_subobject_tick >= self.resolved_tick.max(1)
    }

    /// Notes an update in the packet that is being built.
    #[inline]
    pub fn add_update(&mut self, tick: u64, sent: SentUpdate) {
        if sent.is_subobject {
            self.last_subobject_tick = tick;
        }
        self.load(SentItem::Objects(sent));
    }

    /// Notes an item of the packet that is being built.
    #[inline]
    pub fn load(&mut self, item: SentItem) {
        self.items.push_back(item);
        if !matches!(item, SentItem::Objects(SentUpdate { tracked: false, .. })) {
            self.next_awaited_len =
                (self.first_item + self.items.len() as u64 - self.next_item) as u32;
        }
    }

    /// Notes that the packet that was being built has been sent.
    #[inline]
    pub fn launch(&mut self, tick: u64, time: Duration, bytes: usize) {
        self.traffic.packets += 1;
        self.traffic.bytes += bytes as u64;
        let end = self.first_item + self.items.len() as u64;
        let first_item = std::mem::replace(&mut self.next_item, end);
        let item_count = (end - first_item) as u32;
        self.packets.push_back(SentPacket {
            tick,
            time,
            first_item,
            item_count,
            awaited_len: std::mem::take(&mut self.next_awaited_len),
            is_acked: false,
            is_skipped: false,
        });
        self.last_sent = Some((time, tick));
        match item_count {
            0 => self.probes += 1,
            _ => self.loaded += 1,
        }
    }

    /// Whether to send a packet without items. A packet is only known to be lost once a later
    /// one is acknowledged, so the last of a burst needs a probe after it.
    pub fn needs_probe(&self, tick: u64, now: Duration) -> bool {
        let Some((sent_time, sent_tick)) = self.last_sent else {
            return true;
        };
        let interval = match self.loaded {
            0 => KEEP_ALIVE,
            _ if self.probes >= EAGER_PROBES => KEEP_ALIVE,
            // Waiting for the answer first would double the time that a repair takes.
            _ if self.probes < QUICK_PROBES && self.next_sequence() < self.lossy_until => {
                (self.patience() / QUICK_PROBES).clamp(MIN_PROBE_INTERVAL, MAX_PROBE_WAIT)
            }
            // A few at full speed, in case probes are lost too, and then more slowly.
            _ => self.patience().saturating_mul(1 << (self.probes / 4).min(8)).min(MAX_PROBE_WAIT),
        };
        let due = now.saturating_sub(sent_time) >= interval || tick - sent_tick >= KEEP_ALIVE_TICKS;
        due && !self.is_exhausted()
    }

    /// How long an acknowledgement can take, reordering included.
    fn patience(&self) -> Duration {
        let patience = |trip: RoundTrip| trip.smoothed + trip.smoothed / 8 + trip.variation * 3;
        self.round_trip.map_or(ASSUMED_ROUND_TRIP, patience).max(MIN_PROBE_INTERVAL)
    }

    /// How old an overtaken packet must be to count as lost. Overtaken by a probe, it was the last
    /// of its burst: the link is idle, and a needless resend costs less than a wait.
    fn time_until_lost(&self) -> Duration {
        match self.round_trip.filter(|_| self.is_probe_newest) {
            Some(trip) => (trip.smoothed + trip.variation).max(MIN_PROBE_INTERVAL),
            None => self.patience(),
        }
    }

    /// Marks the packets that `ack` covers. If any was new, returns the tick of the newest such.
    #[inline]
    pub fn acknowledge(&mut self, ack: &Ack, now: Duration) -> Option<u64> {
        let mut newest = None;
        for range in ack.ranges.iter().rev() {
            for sequence in range.start.max(self.first_sequence)..range.end {
                let packet = &mut self.packets[(sequence - self.first_sequence) as usize];
                if !std::mem::replace(&mut packet.is_acked, true) {
                    packet.is_skipped = sequence <= ack.skipped_through;
                    newest = Some((sequence, packet.tick, packet.time, packet.item_count));
                }
            }
        }
        let (sequence, tick, time, item_count) = newest?;
        if sequence > self.newest_acked {
            (self.newest_acked, self.is_probe_newest) = (sequence, item_count == 0);
        }
        self.probes = 0;
        self.measure(now.saturating_sub(time));
        Some(tick)
    }

    /// What has become of the oldest unresolved packet, if that is known. It is lost if a later one has
    /// overtaken it for too long by `now`. Without `now`, more acknowledgements may be about to be read.
    #[inline]
    pub fn oldest_fate(&self, now: Option<Duration>) -> Option<Fate> {
        let &SentPacket { tick, time, is_acked, is_skipped, .. } = self.packets.front()?;
        let is_known = is_acked
            || self.first_sequence < self.newest_acked
                && now?.saturating_sub(time) >= self.time_until_lost();
        is_known.then_some(Fate { tick, delivered: is_acked, skipped: is_skipped })
    }

    /// Forgets the oldest packet, and shows `report` those of its items that something waits for.
    #[inline]
    pub fn resolve_oldest(&mut self, report: impl FnMut(SentItem)) {
        let SentPacket { tick, item_count, awaited_len, is_acked, .. } =
            self.packets.pop_front().expect("its fate is known");
        self.first_sequence += 1;
        self.first_item += u64::from(item_count);
        self.loaded -= usize::from(item_count > 0);
        self.resolved_tick = tick;
        if !is_acked {
            self.traffic.lost += 1;
            self.lossy_until = self.next_sequence() + LOSSY_PACKETS;
        }
        let needed = self.items.len();
        self.items.drain(..item_count as usize).take(awaited_len as usize).for_each(report);
        // A join leaves far more room than is needed afterwards.
        if self.items.capacity() > 256 + 8 * needed {
            self.items.shrink_to(256.max(2 * needed));
        }
    }

    fn measure(&mut self, sample: Duration) {
        // The cap keeps sums of these from overflowing, whatever the game's clock does.
        let sample = sample.min(Duration::from_secs(3600));
        self.shortest_trip = self.shortest_trip.min(sample);
        self.round_trip = Some(RoundTrip::after(self.round_trip, sample));
    }
}
