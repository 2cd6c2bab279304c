//! Where a client keeps its copies.

use std::any::TypeId;

use foldhash::HashMap;

use super::calls::HeldCalls;
use super::commit::Notice;
use super::lifetime::{Kin, Kindred};
use super::references::References;
use super::smoothing::Drawing;
use crate::base::error::Error;
use crate::base::id::{BLOCK_SIZE, ObjectId};
use crate::event::{ChangeTicket, ClientEvent, EventObject, EventQueue, Queued};
use crate::model::declare::Replicated;
use crate::model::handler::{GameValues, Role};
use crate::model::row::{Flag, Row, RowId};
use crate::model::value::Capture;
use crate::protocol::wire::Rate;
use crate::schema::Schema;
use crate::store::{Comparer, Table, Values};

/// One of the methods that bracket the writes of an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReceiveHook {
    /// The type's `#[rep(pre_receive)]`.
    Pre,
    /// The type's `#[rep(post_receive)]`.
    Post,
}

/// A slot of the server's that the client has heard of. It outlives its copies, so that a late
/// packet cannot bring one back.
///
/// What every update reads is in its first cache line.
#[repr(C, align(64))]
pub(crate) struct Slot {
    pub(super) head: RowId,
    /// Where the copy's value is, while there is one.
    pub(super) place: Option<u32>,
    /// Whether the latest object in it is known to be gone for good.
    pub(super) destroyed: bool,
    /// Whether the game has had the copy mutably, so that it may differ from its version.
    pub(super) edited: bool,
    /// By [`ReceiveHook`].
    pub hooks_off: [bool; 2],
    pub(super) ticket: ChangeTicket,
    /// The tick of the notice that froze the copy, or 0 if it is not frozen.
    pub frozen_at: u64,
    pub(super) kin: Kin,
    /// The latest object in it.
    pub(super) id: ObjectId,
    pub(super) object_type: usize,
    pub tag: Option<u64>,
    /// The update rate of a smoothed copy, if it is not its type's.
    pub(super) rate: Option<Rate>,
    /// Its entry in `notices`, while a packet is applied.
    pub(super) notice: Option<u32>,
}

/// The slots of one block, each as an index into `Copies::slots`.
pub(super) struct Page {
    pub object_type: usize,
    pub slots: [u32; BLOCK_SIZE],
}

impl Page {
    const VACANT: u32 = u32::MAX;

    #[inline]
    pub fn slot(&self, slot: usize) -> Option<usize> {
        (self.slots[slot] != Self::VACANT).then_some(self.slots[slot] as usize)
    }
}

/// The places of one type's values.
#[derive(Clone, Default)]
pub(super) struct Places {
    used: u32,
    pub free: Vec<u32>,
}

impl Places {
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.used += 1;
            self.used - 1
        })
    }
}

pub(crate) struct Copies {
    pub schema: Schema,
    pub game: GameValues,
    pub events: EventQueue<ClientEvent>,
    pub held: HeldCalls,
    pub(super) tables: Vec<Table>,
    pub(super) places: Vec<Places>,
    /// By block. A map, so that no index from the wire decides how much is allocated.
    pub(super) pages: HashMap<usize, Box<Page>>,
    pub(super) slots: Vec<Slot>,
    pub(super) references: References,
    pub(super) kindred: Kindred,
    pub(super) drawing: Drawing,
    pub(super) capture: Capture,
    pub(super) comparer: Comparer,
    pub(super) notices: Vec<Notice>,
    /// The slots whose frozen copies this packet has updated.
    pub(super) thawed: Vec<usize>,
}

impl Copies {
    pub fn new(schema: Schema) -> Self {
        let mut capture = Capture::new(schema.vocabulary());
        let tables = schema.new_tables(&mut capture).collect();
        Self {
            tables,
            places: vec![Places::default(); schema.types().len()],
            schema,
            game: GameValues::default(),
            events: EventQueue::default(),
            held: HeldCalls::default(),
            pages: HashMap::default(),
            slots: Vec::new(),
            references: References::default(),
            kindred: Kindred::default(),
            drawing: Drawing::default(),
            capture,
            comparer: Comparer::default(),
            notices: Vec::new(),
            thawed: Vec::new(),
        }
    }

    /// Ends every copy, and forgets all that the server said.
    pub fn clear(&mut self) {
        self.end_all();
        let drawing = self.stop_drawing();
        let (game, events) = (std::mem::take(&mut self.game), std::mem::take(&mut self.events));
        *self = Self { game, events, drawing, ..Self::new(self.schema.clone()) };
    }

    /// The slot at an index of the server's, which is added if it is new.
    pub(super) fn slot_at(&mut self, block: usize, slot: usize, object_type: usize) -> usize {
        let new_page = || Box::new(Page { object_type, slots: [Page::VACANT; _] });
        let page = self.pages.entry(block).or_insert_with(new_page);
        page.slot(slot).unwrap_or_else(|| {
            page.slots[slot] = self.slots.len() as u32;
            self.slots.push(Slot {
                id: ObjectId::new(block, slot, 0),
                object_type,
                head: RowId::DEFAULTS,
                place: None,
                destroyed: false,
                edited: false,
                frozen_at: 0,
                kin: Kin::default(),
                hooks_off: [false; 2],
                tag: None,
                rate: None,
                ticket: ChangeTicket::default(),
                notice: None,
            });
            self.events.fit(self.slots.len());
            self.slots.len() - 1
        })
    }

    pub(super) fn event_object(&self, index: usize) -> EventObject {
        let Slot { id, object_type, tag, .. } = self.slots[index];
        EventObject { id, object_type: self.tables[object_type].object_type, tag }
    }

    pub fn poll_event(&mut self) -> Option<ClientEvent> {
        let mut event = self.events.pop()?;
        event.refresh_tag(|id| self.slot(id).ok()?.tag);
        Some(event)
    }

    #[inline]
    pub(super) fn find(&self, id: ObjectId) -> Result<usize, Error> {
        let index = self.pages.get(&id.block()).and_then(|page| page.slot(id.slot()));
        let holds =
            |&index: &usize| self.slots[index].id == id && self.slots[index].place.is_some();
        index.filter(holds).ok_or(Error::NoSuchObject(id))
    }

    /// The slot of a copy.
    #[inline]
    pub fn slot(&self, id: ObjectId) -> Result<&Slot, Error> {
        Ok(&self.slots[self.find(id)?])
    }

    pub fn slot_mut(&mut self, id: ObjectId) -> Result<&mut Slot, Error> {
        let index = self.find(id)?;
        Ok(&mut self.slots[index])
    }

    /// The newest version of a copy.
    pub fn version(&self, id: ObjectId) -> Option<Row<'_>> {
        let slot = self.slot(id).ok()?;
        Some(self.tables[slot.object_type].history.row(slot.head))
    }

    pub fn role(version: Row<'_>) -> Role {
        if version.has(Flag::Owned) { Role::Owner } else { Role::Remote }
    }

    #[inline]
    pub fn get<T: Replicated>(&self, id: ObjectId) -> Option<&T> {
        let slot = self.slot(id).ok()?;
        self.tables[slot.object_type].values()?.get(slot.place? as usize)
    }

    pub fn get_mut<T: Replicated>(&mut self, id: ObjectId) -> Option<&mut T> {
        let slot = self.slot_mut(id).ok()?;
        slot.edited = true;
        let Slot { object_type, place, .. } = *slot;
        self.tables[object_type].values_mut()?.get_mut(place? as usize)
    }

    pub fn values<T: Replicated>(&self) -> Option<&Values<T>> {
        self.tables[self.schema.index_of(TypeId::of::<T>())?].values()
    }

    pub fn values_mut<T: Replicated>(&mut self) -> Option<&mut Values<T>> {
        let table = &mut self.tables[self.schema.index_of(TypeId::of::<T>())?];
        table.disable_fast_apply();
        table.values_mut()
    }

    /// Drops the versions that no packet from `horizon` on can name as a baseline.
    pub fn expire(&mut self, horizon: u64) {
        for (object_type, Table { history, .. }) in self.tables.iter_mut().enumerate() {
            // A copy with a low update rate is drawn from further back.
            let drawn_from = horizon.saturating_sub(self.drawing.extra_history(object_type));
            history.expire(drawn_from.max(history.horizon()));
        }
        self.expire_endings();
    }
}
