//! Calls, messages and requests for interest keys.

use crate::base::error::Error;
use crate::base::id::{Handle, ObjectId};
use crate::client::Client;
#[cfg(doc)]
use crate::event::ClientEvent;
use crate::event::DroppedCalls;
use crate::model::rpc::{CallToServer, MessageToServer, Rpc};
use crate::protocol::rpc::key_message;
use crate::protocol::wire::{Message, Topic};

impl Client {
    /// Calls an RPC on the server's object, of which this client has a copy.
    ///
    /// It runs after what this client has [written](Self::has_authority) so far to that object's
    /// family and to those of the objects in its arguments, whatever their update rates. Changes
    /// that are paused, or await a manual copy, stay behind.
    ///
    /// The server drops and counts the call unless it then has this client as the object's
    /// owner, or the RPC is declared `any_caller` and the object was relevant to this client
    /// when it called. It is an error if the queue of reliable calls
    /// is [full](Self::set_call_queue_bytes).
    ///
    /// # Errors
    ///
    /// [`Error::CallTooLarge`] for a call past its limit, or an opaque value over its `max_len`.
    /// [`Error::ValueNotFinite`] for a NaN or an infinity in a field without `non_finite`.
    pub fn call<R: CallToServer>(
        &mut self,
        object: Handle<R::Target>,
        call: R,
    ) -> Result<(), Error> {
        self.get(object).ok_or(Error::NoSuchObject(object.id()))?;
        self.post_call(&call, Some(object.id()))
    }

    /// Sends the server a message. A reliable one waits for the handshake and for admission.
    /// Like a [`call`](Self::call), it follows this client's writes to the objects that it names.
    ///
    /// # Errors
    ///
    /// [`Error::CallTooLarge`] for a call past its limit, or an opaque value over its `max_len`.
    /// [`Error::ValueNotFinite`] for a NaN or an infinity in a field without `non_finite`.
    pub fn send_message<M: MessageToServer>(&mut self, message: M) -> Result<(), Error> {
        self.post_call(&message, None)
    }

    /// Asks to be subscribed to an interest key. Unless the server
    /// [allows it](crate::Server::allow_key_requests), [`ClientEvent::KeyRefused`] follows.
    pub fn request_key(&mut self, key: u64) -> Result<(), Error> {
        self.post(key_message(Topic::KeyRequest, key), &[])
    }

    /// Undoes [`request_key`](Self::request_key). A key that the server's game gave stays.
    pub fn release_key(&mut self, key: u64) -> Result<(), Error> {
        self.post(key_message(Topic::KeyRelease, key), &[])
    }

    /// Whether every call and write has been sent, and the server has taken the reliable ones.
    pub fn is_settled(&self) -> bool {
        let state = self.channel.state();
        state.queued(true) == 0 && state.queued(false) == 0 && self.writer.is_settled(&self.copies)
    }

    /// The calls that this client has dropped, its own and the server's.
    pub fn dropped_calls(&self) -> DroppedCalls {
        let mut dropped = self.channel.dropped;
        dropped.no_object += self.copies.calls().dropped();
        dropped
    }

    /// The bytes of calls at which the queue to the server is full: from 1 KiB to 256 MiB, and
    /// 1 MiB unless set. Each call counts 64 more than its own.
    pub fn set_call_queue_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.channel.set_queue_bytes(bytes)
    }

    /// This client's largest packet: from 256 to 65,507 bytes, and 1,024 unless set. Only calls
    /// make one longer than 256.
    pub fn set_packet_size(&mut self, bytes: usize) -> Result<(), Error> {
        self.channel.set_packet_size(bytes)
    }

    fn post_call<R: Rpc>(&mut self, call: &R, on: Option<ObjectId>) -> Result<(), Error> {
        let message = self.channel.encode(call, on, 0, &mut self.copies.game.events)?;
        self.post_encoded(message, on)
    }

    /// Queues the call that was encoded last, behind the writes to the objects that it concerns.
    pub(super) fn post_encoded(
        &mut self,
        message: Message,
        on: Option<ObjectId>,
    ) -> Result<(), Error> {
        let mut objects = Vec::new();
        if self.schema().has_authority() {
            objects = self.channel.codec.named_objects();
            objects.extend(on);
        }
        self.post(message, &objects)
    }

    /// Queues a message behind this client's writes to the families of `objects`.
    pub(super) fn post(&mut self, message: Message, objects: &[ObjectId]) -> Result<(), Error> {
        if self.disconnect_reason().is_some() {
            return Err(Error::Disconnected);
        }
        self.writer.post(message, objects, &mut self.copies, &mut self.channel)
    }
}
