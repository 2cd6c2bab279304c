//! One connection's views, and the order in which they are served.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use super::View;

#[derive(Default)]
pub(crate) struct Views {
    views: Vec<View>,
    /// The views that have something ready, each once.
    queue: VecDeque<u32>,
    /// The bulky updates that wait for the stream, each as a view and an object.
    pub bulky: VecDeque<(u32, u64)>,
}

impl Views {
    pub fn add(&mut self, block: usize) -> u32 {
        self.views.push(View { block, ..View::default() });
        self.views.len() as u32 - 1
    }

    /// Each view's index and block.
    pub fn blocks(&self) -> impl Iterator<Item = (u32, usize)> {
        (0..).zip(self.views.iter().map(|view| view.block))
    }

    /// Changes a view, and queues it if it then has something ready.
    #[inline]
    pub fn edit(&mut self, index: u32, edit: impl FnOnce(&mut View)) {
        let view = &mut self.views[index as usize];
        edit(view);
        if view.ready() != 0 && !std::mem::replace(&mut view.queued, true) {
            self.queue.push_back(index);
        }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.bulky.is_empty()
    }

    /// The view whose turn it is.
    #[inline]
    pub fn next(&self) -> Option<u32> {
        self.queue.front().copied()
    }

    /// Ends that view's turn. It goes to the back if it still has something ready.
    #[inline]
    pub fn end_turn(&mut self) {
        if let Some(index) = self.queue.pop_front() {
            self.edit(index, |view| view.queued = false);
        }
    }
}

impl Index<u32> for Views {
    type Output = View;

    #[inline]
    fn index(&self, index: u32) -> &View {
        &self.views[index as usize]
    }
}

impl IndexMut<u32> for Views {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut View {
        &mut self.views[index as usize]
    }
}
