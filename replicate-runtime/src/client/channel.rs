//! The client's end of the message channel: calls, authority orders, clock probes and the like.
//!
//! [`Channel`] does the fragmenting, resending and ordering. This file decodes each message from the
//! server and hands it to the part that it is for, and packs outgoing fragments into packets.

use std::time::Duration;

use super::replica::Copies;
use crate::base::error::{DisconnectReason, Error, PacketError};
use crate::base::id::ObjectId;
use crate::base::limits::{DEFAULT_QUEUE_BYTES, check_packet_size, check_queue_bytes};
use crate::base::progress::SyncProgress;
use crate::event::{ClientEvent, DroppedCalls, EventQueue};
use crate::model::rpc::Rpc;
use crate::protocol::channel::{Channel, fragment_bits};
use crate::protocol::rpc::{Arrival, Codec, Target, read_key_refusal};
use crate::protocol::wire::{
    BitReader, BitWriter, BundleReader, Fragments, Label, Message, Numbering, Order, PoolNotice,
    Probe, Session, Topic, write_empty_ack,
};
use crate::schema::Schema;

/// This fits a QUIC datagram.
const DEFAULT_PACKET_SIZE: usize = 1024;
/// The most packets that one call of `pack` fills.
const MAX_PACKETS: usize = 16;
/// The weight, in bytes, of the reliable calls that can wait for the game to drain them.
pub(super) const MAX_UNDRAINED: usize = 16 << 20;
/// A bound on any message from the server. The longest is a stand-in, which holds a whole object.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub(super) struct ClientChannel {
    channel: Channel,
    pub codec: Codec,
    pub dropped: DroppedCalls,
    /// The authority orders of one packet. They wait until its state has been written.
    pub orders: Vec<Order>,
    /// A clock probe that the server has sent back in that packet.
    pub echo: Option<Probe>,
    /// The reports of one packet, for a client that predicts.
    pub reports: Vec<Vec<u8>>,
    /// The server's last report on the sync. It is set once the client is known to be admitted.
    pub progress: Option<SyncProgress>,
    queue_bytes: usize,
    packet_size: usize,
}

impl ClientChannel {
    pub fn new(schema: &Schema) -> Self {
        Self {
            channel: Channel::default(),
            codec: Codec::new(schema),
            dropped: DroppedCalls::default(),
            orders: Vec::new(),
            echo: None,
            reports: Vec::new(),
            progress: None,
            queue_bytes: DEFAULT_QUEUE_BYTES,
            packet_size: DEFAULT_PACKET_SIZE,
        }
    }

    pub fn set_queue_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        check_queue_bytes(bytes).map(|()| self.queue_bytes = bytes)
    }

    pub fn set_packet_size(&mut self, bytes: usize) -> Result<(), Error> {
        check_packet_size(bytes).map(|()| self.packet_size = bytes)
    }

    /// The queues and counters of the present connection.
    pub fn state(&self) -> &Channel {
        &self.channel
    }

    /// Forgets the messages of a connection. The settings and the counts of dropped calls stay.
    pub fn reset(&mut self) {
        self.channel = Channel::default();
        self.orders.clear();
        self.reports.clear();
        self.progress = None;
    }

    /// Moves the unsent messages to `other`, which then sends them in packets of this size.
    #[cfg(feature = "quic")]
    pub fn move_to(&mut self, other: &mut Self) {
        (other.channel, other.packet_size) = (std::mem::take(&mut self.channel), self.packet_size);
    }

    // Receiving.

    /// Notes a packet that has more than a keep-alive, which only an admitted client is sent.
    #[inline]
    pub fn note_admitted(&mut self, events: &mut EventQueue<ClientEvent>) {
        if self.progress.is_none() {
            self.progress = Some(SyncProgress::default());
            events.push(ClientEvent::Admitted);
        }
    }

    /// Takes in the fragments of a packet. `tick` is the newest tick of any packet. Returns a
    /// reason if a message makes it impossible to go on.
    ///
    /// While the game has too many calls to drain, reliable messages stay in the channel, which
    /// holds the server back.
    pub fn receive(
        &mut self,
        now: Duration,
        tick: u64,
        fragments: &Fragments,
        copies: &mut Copies,
    ) -> Result<Option<DisconnectReason>, PacketError> {
        self.channel.check(fragments)?;
        self.note_admitted(&mut copies.game.events);
        self.channel.receive(now, fragments);
        let mut failure = None;
        while self.channel.has_reliable()
            && failure.is_none()
            && copies.game.events.undrained() < MAX_UNDRAINED
        {
            let message = self.channel.take_reliable(MAX_MESSAGE_BYTES);
            let message = message.or(Err(DisconnectReason::CorruptCall));
            let read = |message| self.read(message, true, tick, copies);
            failure = message.and_then(|message| message.map_or(Ok(()), read)).err();
        }
        for (fragment, bytes) in fragments.iter() {
            let message = self.channel.reassemble(fragment, bytes);
            match message.map_or(Ok(()), |message| self.read(message, false, tick, copies)) {
                Ok(()) => {}
                Err(reason @ DisconnectReason::OpaqueMismatch { .. }) => failure = Some(reason),
                Err(_) => self.dropped.malformed += 1,
            }
        }
        Ok(failure)
    }

    /// Takes only the receipts among a packet's fragments, for a client that is closing.
    pub fn receive_receipts(
        &mut self,
        now: Duration,
        fragments: &Fragments,
    ) -> Result<(), PacketError> {
        self.channel.check(fragments)?;
        self.channel.receive_receipts(now, fragments);
        Ok(())
    }

    /// Decodes an effect, unless it is malformed or the game has too many calls to drain.
    pub fn decode_effect(
        &mut self,
        bytes: &[u8],
        reliable: bool,
        copies: &Copies,
    ) -> Option<Arrival> {
        if copies.game.events.undrained() >= MAX_UNDRAINED {
            self.dropped.no_room += 1;
            return None;
        }
        let effect = self.codec.decode(&mut BitReader::new(bytes), reliable, false).ok();
        self.dropped.malformed += u64::from(effect.is_none());
        effect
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
            Topic::Call => {
                let mut bundle = BundleReader::new(label, &bytes);
                while let Some(needs_tick) = bundle.next_tick().map_err(corrupt)? {
                    let call = self.codec.decode(&mut bundle.input, reliable, false);
                    match (call.map_err(corrupt)?, copies.calls().has_room()) {
                        (call, true) => copies.hold_call(call, needs_tick, tick),
                        _ if reliable => return Err(DisconnectReason::CallOverflow),
                        _ => self.dropped.no_room += 1,
                    }
                }
                Ok(())
            }
            Topic::Await | Topic::StandIn | Topic::Release if reliable => {
                copies.calls().has_room().then_some(()).ok_or(DisconnectReason::CallOverflow)?;
                copies.take_call_support(label.topic, &bytes).map_err(corrupt)
            }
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
            Topic::Step if !reliable && copies.schema().is_stepped() => {
                self.reports.push(bytes);
                Ok(())
            }
            Topic::KeyRefusal => {
                let (key, reason) = read_key_refusal(&bytes).map_err(corrupt)?;
                copies.game.events.push(ClientEvent::KeyRefused { key, reason });
                Ok(())
            }
            Topic::Level if reliable => copies.take_level_notice(&bytes).map_err(corrupt),
            Topic::Pool if reliable => {
                let types = copies.schema().types().len();
                let (object_type, notice) = PoolNotice::read(&bytes, types).map_err(corrupt)?;
                copies.take_pool_notice(object_type, notice);
                Ok(())
            }
            Topic::Sync if reliable => {
                if self.progress.insert(SyncProgress::read(&bytes).map_err(corrupt)?).is_complete {
                    copies.game.events.push(ClientEvent::Synced);
                }
                Ok(())
            }
            Topic::KeyRequest
            | Topic::KeyRelease
            | Topic::Level
            | Topic::Pool
            | Topic::Sync
            | Topic::Await
            | Topic::StandIn
            | Topic::Release
            | Topic::Step => Err(DisconnectReason::CorruptCall),
        }
    }

    // Sending.

    /// Encodes a call on `object`, or a message if there is no object. Only a request has a `number`.
    pub fn encode<R: Rpc>(
        &mut self,
        call: &R,
        object: Option<ObjectId>,
        number: u64,
        events: &mut EventQueue<ClientEvent>,
    ) -> Result<Message, Error> {
        // The server runs a client's calls in the order of arrival, so the root does not matter.
        let target = object.map(|object| Target { object, root: object });
        let message = self.codec.encode(call, target, number, events)?;
        if object.is_some() && R::__SPEC.any_caller {
            self.channel.send_call_ages();
        }
        Ok(message)
    }

    /// Encodes an effect that this client predicts.
    pub fn encode_effect<E: Rpc>(
        &mut self,
        effect: &E,
        object: ObjectId,
        events: &mut EventQueue<ClientEvent>,
    ) -> Result<Message, Error> {
        self.codec.encode_effect(effect, Target { object, root: object }, events)
    }

    /// Whether the queue of one kind is full. `waiting` is the weight that is yet to be pushed.
    pub fn is_full(&self, reliable: bool, waiting: usize) -> bool {
        self.channel.queued(reliable) + waiting >= self.queue_bytes
    }

    pub fn push(&mut self, message: Message) {
        self.channel.push(message);
    }

    /// Queues a message of inputs, in place of the last if that is unsent.
    pub fn push_inputs(&mut self, bytes: &[u8]) {
        self.channel.push_step(bytes);
    }

    /// Adds the fragments that are due to `packet`, which is empty or holds an acknowledgement.
    /// Packets that fill up go to `send`. The last packet stays in `packet`, unfinished.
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

/// Ends a packet's list of fragments, which may be empty.
pub(super) fn finish_packet(packet: &mut BitWriter) -> &[u8] {
    packet.flag(false);
    packet.finish()
}
