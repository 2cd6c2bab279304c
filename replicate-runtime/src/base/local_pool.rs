//! A pool for objects that never replicate.

/// Keeps values for reuse on one peer, such as a client's sparks and shell casings. Nothing of it
/// is sent.
///
/// ```
/// use replicate_runtime::LocalPool;
///
/// let mut trails = LocalPool::<Vec<[f32; 3]>>::new(64);
/// let mut trail = trails.acquire();
/// trail.push([0.0; 3]);
/// trails.release(trail);
/// assert_eq!(trails.acquire().len(), 1);
/// ```
#[derive(Clone, Debug)]
pub struct LocalPool<T> {
    parked: Vec<T>,
    limit: usize,
}

impl<T> LocalPool<T> {
    /// An empty pool that parks at most `limit` values.
    pub fn new(limit: usize) -> Self {
        Self { parked: Vec::new(), limit }
    }

    /// The last value to be released, as it was then, or else a default one.
    pub fn acquire(&mut self) -> T
    where
        T: Default,
    {
        self.acquire_or_else(T::default)
    }

    /// As [`acquire`](Self::acquire), with `make` in place of the default.
    pub fn acquire_or_else(&mut self, make: impl FnOnce() -> T) -> T {
        self.parked.pop().unwrap_or_else(make)
    }

    /// Parks a value, or gives it back if the pool is full.
    pub fn release(&mut self, value: T) -> Option<T> {
        if self.parked.len() >= self.limit {
            return Some(value);
        }
        self.parked.push(value);
        None
    }

    /// Parks values from `make` until there are `count`, or as many as the limit allows.
    pub fn prewarm(&mut self, count: usize, make: impl FnMut() -> T) {
        self.parked.resize_with(count.min(self.limit).max(self.parked.len()), make);
    }

    /// Drops all but `keep` of the parked values.
    pub fn trim(&mut self, keep: usize) {
        self.parked.truncate(keep);
    }

    /// The parked values.
    pub fn parked(&self) -> &[T] {
        &self.parked
    }
}
