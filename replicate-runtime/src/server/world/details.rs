//! What is seldom read of an object, and for most is never set.

use std::ops::{Index, IndexMut};

use super::access::Access;
use super::birth::SpawnState;
use super::ownership::Owner;
use crate::base::id::BLOCK_SIZE;
use crate::base::update_rate::UpdateRate;
use crate::model::row::RowId;
use crate::protocol::wire::{SpawnOrigin, Timing};

pub(crate) struct Details {
    pub access: Access,
    pub owner: Owner,
    pub tag: Option<u64>,
    pub origin: SpawnOrigin,
    /// Its unit of delivery, if it shares one.
    pub family: Option<u32>,
    pub spawn_state: Option<Box<SpawnState>>,
    /// The last tick in which a subobject's seal stopped applying to some connection.
    pub initial_only_ended_at: u64,
    /// The last copy that was made while the object was paused.
    pub(super) held_copy: Option<RowId>,
    pub(super) pace: Option<UpdateRate>,
    /// The tick that last published a client's write, and when that was written.
    pub(super) written: Option<(u64, Timing)>,
}

impl Details {
    const NONE: Self = Self {
        access: Access::NONE,
        owner: Owner::None,
        tag: None,
        origin: SpawnOrigin::None,
        family: None,
        spawn_state: None,
        initial_only_ended_at: 0,
        held_copy: None,
        pace: None,
        written: None,
    };
}

/// A block's details, by slot. They take no memory until one is written.
#[derive(Default)]
pub(crate) struct DetailTable(Option<Box<[Details; BLOCK_SIZE]>>);

impl DetailTable {
    /// Resets a slot, and returns what it had.
    pub(super) fn take(&mut self, slot: usize) -> Details {
        let taken = self.0.as_mut().map(|table| std::mem::replace(&mut table[slot], Details::NONE));
        taken.unwrap_or(Details::NONE)
    }
}

impl Index<usize> for DetailTable {
    type Output = Details;

    #[inline]
    fn index(&self, slot: usize) -> &Details {
        static NONE: Details = Details::NONE;
        self.0.as_ref().map_or(&NONE, |table| &table[slot])
    }
}

impl IndexMut<usize> for DetailTable {
    #[inline]
    fn index_mut(&mut self, slot: usize) -> &mut Details {
        &mut self.0.get_or_insert_with(|| Box::new([const { Details::NONE }; _]))[slot]
    }
}
