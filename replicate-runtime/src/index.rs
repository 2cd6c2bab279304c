//! `server[handle]` and `client[handle]`, for objects that the game knows to be there.

use std::any::type_name;
use std::ops::{Index, IndexMut};

use crate::{Client, Handle, Replicated, Server};

#[cold]
#[track_caller]
fn absent<T>(peer: &str, object: Handle<T>) -> ! {
    panic!("the {peer} has no object {object} of type `{}`", type_name::<T>())
}

macro_rules! index_by_handle {
    ($peer:ty, $name:literal) => {
        /// As [`get`](Self::get), but it panics if the object is absent.
        impl<T: Replicated> Index<Handle<T>> for $peer {
            type Output = T;

            #[inline]
            #[track_caller]
            fn index(&self, object: Handle<T>) -> &T {
                let Some(value) = self.get(object) else { absent($name, object) };
                value
            }
        }

        /// As [`get_mut`](Self::get_mut), but it panics if the object is absent.
        impl<T: Replicated> IndexMut<Handle<T>> for $peer {
            #[inline]
            #[track_caller]
            fn index_mut(&mut self, object: Handle<T>) -> &mut T {
                let Some(value) = self.get_mut(object) else { absent($name, object) };
                value
            }
        }
    };
}

index_by_handle!(Server, "server");
index_by_handle!(Client, "client");
