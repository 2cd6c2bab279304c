//! Calls, messages and requests for keys, to the server and from it.

use std::time::Duration;

use super::Client;
use super::replica::Copies;
use crate::base::error::{DisconnectReason, Error};
use crate::base::id::{Handle, ObjectId};
use crate::base::limits::{DEFAULT_QUEUE_BYTES, check_packet_size, check_queue_bytes};
use crate::event::{ClientEvent, DroppedCalls};
use crate::model::rpc::{CallToServer, MessageToServer, Rpc};
use crate::protocol::channel::{Channel, fragment_bits};
use crate::protocol::rpc::{Codec, Target, key_message, read_key_refusal};
use crate::protocol::wire::{
    BitWriter, Fragments, Label, Message, Numbering, Order, PoolNotice, Probe, Session, Topic,
    write_empty_ack,
};
use crate::schema::Schema;

/// It fits a QUIC datagram.
const DEFAULT_PACKET_SIZE: usize = 1024;
/// The most packets of one call of `send`.
const MAX_PACKETS: usize = 16;
/// The weight of reliable calls that can wait for the game to drain them.
const MAX_UNDRAINED: usize = 16 << 20;
/// No less than any message from the server. The longest is a stand-in, which holds a whole object.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// The client's end of the channel.
pub(super) struct Mail {
    pub channel: Channel,
    codec: Codec,
    pub dropped: DroppedCalls,
    /// Set once the server's messages have made it impossible to go on.
    pub failure: Option<DisconnectReason>,
    /// The orders of one packet, which wait for its state to be written.
    pub orders: Vec<Order>,
    /// The probe that a packet has brought back.
    pub echo: Option<Probe>,
    queue_bytes: usize,
    pub packet_size: usize,
}

impl Mail {
    pub fn new(schema: &Schema) -> Self {
        Self {
            channel: Channel::default(),
            codec: Codec::new(schema),
            dropped: DroppedCalls::default(),
            failure: None,
            orders: Vec::new(),
            echo: None,
            queue_bytes: DEFAULT_QUEUE_BYTES,
            packet_size: DEFAULT_PACKET_SIZE,
        }
    }

    /// Takes in fragments that the channel has checked, from a packet of `tick`. While the game has
    /// too many calls to drain, reliable ones stay in the channel, which holds the server back.
    pub fn receive(
        &mut self,
        now: Duration,
        tick: u64,
        fragments: &Fragments,
        copies: &mut Copies,
    ) {
        self.channel.receive(now, fragments);
        while self.channel.has_reliable()
            && self.failure.is_none()
            && copies.events.undrained() < MAX_UNDRAINED
        {
            let message = self.channel.take_reliable(MAX_MESSAGE_BYTES);
            let message = message.or(Err(DisconnectReason::CorruptCall));
            let read = |message| self.read(message, true, tick, copies);
            self.failure = message.and_then(|message| message.map_or(Ok(()), read)).err();
        }
        for (fragment, bytes) in fragments.iter() {
            let message = self.channel.reassemble(fragment, bytes);
            match message.map_or(Ok(()), |message| self.read(message, false, tick, copies)) {
                Ok(()) => {}
                Err(DisconnectReason::CallOverflow) => self.dropped.no_room += 1,
                Err(reason @ DisconnectReason::OpaqueMismatch { .. }) => {
                    self.failure = Some(reason)
                }
                Err(_) => self.dropped.malformed += 1,
            }
        }
    }

    fn read(
        &mut self,
        (label, bytes): (Label, Vec<u8>),
        reliable: bool,
        tick: u64,
        copies: &mut Copies,
    ) -> Result<(), DisconnectReason> {
        let corrupt = DisconnectReason::corrupt_call;
        match label.topic {
            Topic::Call | Topic::Await | Topic::StandIn | Topic::Release
                if !copies.held.has_room() =>
            {
                Err(DisconnectReason::CallOverflow)
            }
            Topic::Call => {
                let arrival = self.codec.decode(&bytes, reliable, false).map_err(corrupt)?;
                copies.hold_call(arrival, label.tick, tick);
                Ok(())
            }
            Topic::Await if reliable => copies.held.take_awaited(&bytes).map_err(corrupt),
            Topic::StandIn if reliable => copies.take_stand_in(&bytes).map_err(corrupt),
            Topic::Release if reliable => copies.held.take_release(&bytes).map_err(corrupt),
            Topic::Authority if !reliable => Err(DisconnectReason::CorruptCall),
            Topic::Authority => {
                self.orders.push(Order::read(&bytes).map_err(corrupt)?);
                Ok(())
            }
            Topic::Clock => {
                let probe = Probe::read(&bytes, reliable).ok_or(DisconnectReason::CorruptCall)?;
                self.echo = Some(probe);
                Ok(())
            }
            Topic::KeyRefusal => {
                let (key, reason) = read_key_refusal(&bytes).map_err(corrupt)?;
                copies.events.push(ClientEvent::KeyRefused { key, reason });
                Ok(())
            }
            Topic::Pool if reliable => {
                let types = copies.schema.types().len();
                let (object_type, notice) = PoolNotice::read(&bytes, types).map_err(corrupt)?;
                copies.take_pool_notice(object_type, notice);
                Ok(())
            }
            Topic::KeyRequest
            | Topic::KeyRelease
            | Topic::Pool
            | Topic::Await
            | Topic::StandIn
            | Topic::Release => Err(DisconnectReason::CorruptCall),
        }
    }

    /// Adds the fragments that are due to `packet`, which is empty or has an acknowledgement, and
    /// sends any that it fills. The last is left in it.
    pub fn pack(
        &mut self,
        now: Duration,
        session: Session,
        packet: &mut BitWriter,
        send: &mut dyn FnMut(&[u8]),
    ) {
        self.dropped.no_room += self.channel.expire(now);
        let (mut numbering, mut packets) = (Numbering::default(), 1);
        let mut carry = |fragment, bytes: &[u8]| {
            if packet.len() + 2 + fragment_bits(bytes) > self.packet_size * 8 {
                if packets == MAX_PACKETS {
                    return false;
                }
                send(finish_packet(packet));
                packet.clear();
                (numbering, packets) = (Numbering::default(), packets + 1);
            }
            if packet.len() == 0 {
                write_empty_ack(session, packet);
            }
            packet.flag(true);
            numbering.write(fragment, bytes, packet);
            true
        };
        while self.channel.send_one(now, &mut carry) == Some(true) {}
    }
}

/// Ends the fragments that follow an acknowledgement, of which there may be none.
pub(super) fn finish_packet(packet: &mut BitWriter) -> &[u8] {
    packet.flag(false);
    packet.finish()
}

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
        // The server runs calls in the order in which they come, whatever their roots.
        let target = Target { object: object.id(), root: object.id() };
        let message = self.mail.codec.encode(&call, Some(target), &mut self.copies.events)?;
        if R::__SPEC.any_caller {
            self.mail.channel.send_call_ages();
        }
        self.post_call::<R>(message, Some(object.id()))
    }

    /// Sends the server a message. A reliable one waits for the handshake and for admission.
    /// Like a [`call`](Self::call), it follows this client's writes to the objects that it names.
    ///
    /// # Errors
    ///
    /// [`Error::CallTooLarge`] for a call past its limit, or an opaque value over its `max_len`.
    /// [`Error::ValueNotFinite`] for a NaN or an infinity in a field without `non_finite`.
    pub fn send_message<M: MessageToServer>(&mut self, message: M) -> Result<(), Error> {
        let message = self.mail.codec.encode(&message, None, &mut self.copies.events)?;
        self.post_call::<M>(message, None)
    }

    /// Asks to be subscribed to an interest key. Unless the server
    /// [allows it](crate::Server::allow_key_requests), [`ClientEvent::KeyRefused`] follows.
    pub fn request_key(&mut self, key: u64) -> Result<(), Error> {
        self.post(key_message(Topic::KeyRequest, key))
    }

    /// Undoes [`request_key`](Self::request_key). A key that the server's game gave stays.
    pub fn release_key(&mut self, key: u64) -> Result<(), Error> {
        self.post(key_message(Topic::KeyRelease, key))
    }

    /// Posts the call that was encoded last, after this client's writes to the objects in it.
    fn post_call<R: Rpc>(&mut self, message: Message, on: Option<ObjectId>) -> Result<(), Error> {
        let mut objects = Vec::new();
        if self.schema().has_authority() {
            objects = self.mail.codec.named_objects::<R>();
            objects.extend(on);
        }
        self.post_naming(message, &objects)
    }

    pub(super) fn post(&mut self, message: Message) -> Result<(), Error> {
        self.post_naming(message, &[])
    }

    fn post_naming(&mut self, message: Message, objects: &[ObjectId]) -> Result<(), Error> {
        if self.disconnect_reason().is_some() {
            return Err(Error::Disconnected);
        }
        match self.queued(message.reliable) < self.mail.queue_bytes {
            true => self.post_after_writes(message, objects),
            false if message.reliable => return Err(Error::QueueFull),
            false => self.mail.dropped.no_room += 1,
        }
        Ok(())
    }

    /// Whether every call and write has been sent, and the server has taken the reliable ones.
    pub fn is_settled(&self) -> bool {
        self.queued(true) == 0 && self.queued(false) == 0 && self.writer.is_settled(&self.copies)
    }

    /// The calls that this client has dropped, its own and the server's.
    pub fn dropped_calls(&self) -> DroppedCalls {
        let mut dropped = self.mail.dropped;
        dropped.no_object += self.copies.held.dropped;
        dropped
    }

    /// The bytes of calls at which the queue to the server is full: from 1 KiB to 256 MiB, and
    /// 1 MiB unless set. Each call counts 64 more than its own.
    pub fn set_call_queue_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        check_queue_bytes(bytes).map(|()| self.mail.queue_bytes = bytes)
    }

    /// This client's largest packet: from 256 to 65,507 bytes, and 1,024 unless set. Only calls
    /// make one longer than 256.
    pub fn set_packet_size(&mut self, bytes: usize) -> Result<(), Error> {
        check_packet_size(bytes).map(|()| self.mail.packet_size = bytes)
    }
}
