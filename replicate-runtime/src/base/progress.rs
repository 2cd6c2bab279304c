//! How far a client has come with the objects that it starts with.

/// How far a client's sync has come: the first, or the one that follows a change of map.
///
/// The sync covers the objects that are relevant to the client by the time it has heard of its
/// admission and has loaded its levels, so the total can grow for one round trip. An object is done
/// once the client has acknowledged it, or once it has ended or stopped being relevant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncProgress {
    pub(crate) done: u32,
    pub(crate) total: u32,
    pub(crate) is_complete: bool,
}

impl SyncProgress {
    /// How many objects are done, subobjects included.
    pub fn done(self) -> usize {
        self.done as usize
    }

    /// How many objects the sync covers.
    pub fn total(self) -> usize {
        self.total as usize
    }

    /// Whether the total is final, and every object is done.
    pub fn is_complete(self) -> bool {
        self.is_complete
    }

    /// The share that is done, for a loading bar. It is 1 only once the sync is complete.
    pub fn fraction(self) -> f32 {
        match self.is_complete {
            true => 1.0,
            false => (self.done as f32 / self.total.max(1) as f32).min(1f32.next_down()),
        }
    }
}
