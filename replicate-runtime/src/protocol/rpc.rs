//! Turns calls into channel messages and back, and runs a call that has arrived.
//!
//! A message holds the RPC's index in the schema, the object if it has one, the text of each name
//! among the arguments, and each argument whole. So it depends on nothing that was sent before.
//! The sender and the receiver apply the same limits to the arguments.
//!
//! `server::rpc` and the client decide when a call is sent, and when it runs.

use std::any::{TypeId, type_name};

use crate::base::error::{Error, PacketError, Refusal};
use crate::base::id::ObjectId;
use crate::event::{Call, EventObject, EventQueue, OverflowWarnings, Queued, Warning};
use crate::model::layout::Meaning;
use crate::model::rpc::{Arguments, Callee, Destination, Rpc};
use crate::model::value::{Bound, Capture, Names, Overflow, Restore};
use crate::protocol::wire::{
    BitReader, BitWriter, Deed, Lead, Message, NameReader, Topic, ValueReader, ValueWriter,
    write_definitions,
};
use crate::schema::{RegisteredRpc, Schema};

/// A call that has been decoded.
pub(crate) struct Arrival {
    /// The RPC's index in the schema.
    pub rpc: usize,
    pub object: Option<ObjectId>,
    /// The root of the object's family. A family's calls run in order.
    pub root: Option<ObjectId>,
    /// What the decoded call counts towards the limit of a queue.
    pub weight: usize,
    arguments: Arguments,
}

/// The object that a call is made on, and its root.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub object: ObjectId,
    pub root: ObjectId,
}

/// Encodes and decodes calls, and reuses its buffers for each.
pub(crate) struct Codec {
    schema: Schema,
    /// Its vocabulary holds the names of one call only, so that a peer's calls cannot fill the
    /// long-lived table of names.
    capture: Capture,
    out: BitWriter,
    words: Vec<u32>,
    names: Vec<u32>,
    name_reader: NameReader,
    warned: OverflowWarnings,
}

impl Codec {
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            capture: Capture::new(schema.vocabulary()),
            out: BitWriter::default(),
            words: Vec::new(),
            names: Vec::new(),
            name_reader: NameReader::default(),
            warned: OverflowWarnings::default(),
        }
    }

    pub fn encode<R: Rpc>(
        &mut self,
        call: &R,
        target: Option<Target>,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        let index = self.schema.rpc_index(TypeId::of::<R>());
        let index = index.ok_or(Error::Unregistered(type_name::<R>()))?;
        if self.schema.rpcs()[index].has_names {
            self.capture.vocabulary.names = Names::default();
        }
        self.capture.object(call, None);
        self.check(index, target.map(|target| target.object), events)?;
        self.write(index, target)
    }

    /// As `encode`, for a call that must also fit a report.
    pub fn encode_effect<E: Rpc>(
        &mut self,
        effect: &E,
        target: Target,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        let (message, max_len) =
            (self.encode(effect, Some(target), events)?, Deed::MAX_EFFECT_BYTES);
        match message.bytes.len() <= max_len {
            true => Ok(message),
            false => Err(Error::CallTooLarge { rpc: E::DESCRIPTOR.name(), max_len }),
        }
    }

    fn check(
        &mut self,
        index: usize,
        object: Option<ObjectId>,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<(), Error> {
        let (rpc, capture) = (&self.schema.rpcs()[index], &self.capture);
        if let Some(error) = capture.overflows().iter().find_map(|&each| overflow_error(rpc, each))
        {
            return Err(error);
        }
        check_arguments(rpc, capture.words(), &capture.vocabulary.names)?;
        for &overflow in capture.overflows() {
            if let Some(warning) = self.warned.once(index, object.unwrap_or_default(), overflow) {
                events.warn(warning);
            }
        }
        Ok(())
    }

    fn write(&mut self, index: usize, target: Option<Target>) -> Result<Message, Error> {
        let (rpc, out) = (&self.schema.rpcs()[index], &mut self.out);
        out.clear();
        self.names.clear();
        out.small(index as u64);
        if let Some(Target { object, root }) = target {
            object.write(out);
            if out.flag(root != object) {
                root.write(out);
            }
        }
        let (names, texts) = (&mut self.names, &self.capture.vocabulary.names);
        if rpc.has_names {
            for (place, node) in rpc.arguments.iter().enumerate() {
                node.find(Meaning::Name, self.capture.property(place), &mut |id| {
                    names.push(id as u32)
                });
            }
            write_definitions(names, texts, out);
        }
        let mut writer = ValueWriter { out, names, texts, lead: Lead::default() };
        for (place, node) in rpc.arguments.iter().enumerate() {
            writer.whole(node, self.capture.property(place));
        }
        let (bytes, reliable) = (out.finish(), rpc.spec.reliable);
        if !reliable && bytes.len() > Message::MAX_UNRELIABLE_BYTES {
            let max_len = Message::MAX_UNRELIABLE_BYTES;
            return Err(Error::CallTooLarge { rpc: rpc.name, max_len });
        }
        Ok(Message::new(Topic::Call, bytes, reliable))
    }

    /// The objects in the arguments of the call that was encoded last, which is an `R`.
    pub fn named_objects<R: Rpc>(&self) -> Vec<ObjectId> {
        let index = self.schema.rpc_index(TypeId::of::<R>()).expect("it has been encoded");
        let (arguments, mut named) = (&self.schema.rpcs()[index].arguments, Vec::new());
        for (place, node) in arguments.iter().enumerate() {
            if node.has(Meaning::Object) {
                let mut note = |bits| named.push(ObjectId::from_bits(bits));
                node.find(Meaning::Object, self.capture.property(place), &mut note);
            }
        }
        named
    }

    /// Reads a call, with the padding of its last byte. No argument is built until all are known to
    /// be within their bounds.
    pub fn decode(
        &mut self,
        input: &mut BitReader<'_>,
        reliable: bool,
        on_server: bool,
    ) -> Result<Arrival, PacketError> {
        let (before, rpcs) = (input.remaining(), self.schema.rpcs());
        let index = input.small(rpcs.len() as u64)? as usize;
        let rpc = rpcs.get(index).ok_or(PacketError::OutOfBounds)?;
        if (rpc.spec.to == Destination::Server) != on_server || rpc.spec.reliable != reliable {
            return Err(PacketError::UnexpectedKind);
        }
        let object = rpc.target.map(|_| ObjectId::read(input)).transpose()?;
        let root =
            if object.is_some() && input.flag()? { Some(ObjectId::read(input)?) } else { object };
        let (words, names) = (&mut self.words, &mut self.name_reader);
        words.clear();
        names.start(0);
        if rpc.has_names {
            names.table = Names::default();
            names.read_definitions(input)?;
        }
        let mut reader =
            ValueReader { input, words, names, lead: Lead::default(), max_words: rpc.max_weight };
        rpc.arguments.iter().try_for_each(|node| reader.whole(node))?;
        let bits = before - input.remaining();
        if input.bits((bits.next_multiple_of(8) - bits) as u32)? != 0 {
            return Err(PacketError::TrailingBytes);
        }
        if names.is_missing || check_arguments(rpc, words, &names.table).is_err() {
            return Err(PacketError::InvalidValue);
        }
        std::mem::swap(&mut self.capture.vocabulary.names, &mut names.table);
        let arguments = (rpc.vtable.load)(&mut Restore::new(&self.words, &self.capture.vocabulary));
        let weight = Message::weight_of(bits.div_ceil(8).max(size_of_val(&self.words[..])));
        Ok(Arrival { rpc: index, object, root, weight, arguments })
    }
}

/// A message about an interest key.
pub(crate) fn key_message(topic: Topic, key: u64) -> Message {
    Message::new(topic, &key.to_le_bytes(), true)
}

pub(crate) fn read_key(bytes: &[u8]) -> Result<u64, PacketError> {
    bytes.try_into().map(u64::from_le_bytes).or(Err(PacketError::InvalidValue))
}

/// Refuses a request for a key. `is_at_quota` says that the client has as many keys as it may ask
/// for.
pub(crate) fn key_refusal(key: u64, is_at_quota: bool) -> Message {
    Message::new(Topic::KeyRefusal, &[&key.to_le_bytes()[..], &[is_at_quota.into()]].concat(), true)
}

pub(crate) fn read_key_refusal(bytes: &[u8]) -> Result<(u64, Refusal), PacketError> {
    match bytes {
        [key @ .., 0] => Ok((read_key(key)?, Refusal::NotAllowed)),
        [key @ .., 1] => Ok((read_key(key)?, Refusal::Quota)),
        _ => Err(PacketError::InvalidValue),
    }
}

/// The error for an overflow that would keep a call from arriving whole. It is no error to cut or
/// clamp a value whose field asks for that.
fn overflow_error(rpc: &RegisteredRpc, overflow: Overflow) -> Option<Error> {
    match overflow.bound {
        Bound::OpaqueLen(max_len) | Bound::Size(max_len) => {
            Some(Error::CallTooLarge { rpc: rpc.name, max_len })
        }
        Bound::Finite if rpc.spec.to == Destination::Server => {
            Some(Error::ValueNotFinite { type_name: overflow.owner, field: overflow.field })
        }
        Bound::RegisteredType => Some(Error::Unregistered("a TypeRef's type")),
        _ => None,
    }
}

/// Checks the arguments, whose wire forms follow each other in `words`.
fn check_arguments(rpc: &RegisteredRpc, mut words: &[u32], names: &Names) -> Result<(), Error> {
    let mut weight = 0;
    for (node, field) in rpc.arguments.iter().zip(rpc.fields) {
        let value = node.take(&mut words);
        weight += node.weight(value);
        if rpc.has_names {
            let mut add_text = |id| weight += names.text_to_send(id as u32).len().div_ceil(4);
            node.find(Meaning::Name, value, &mut add_text);
        }
        if weight > rpc.max_weight {
            return Err(Error::CallTooLarge { rpc: rpc.name, max_len: rpc.limit });
        }
        if rpc.spec.to == Destination::Server && !node.is_finite(value) {
            return Err(Error::ValueNotFinite { type_name: field.spec.owner, field: field.name() });
        }
    }
    Ok(())
}

/// A call that no handler took, with the warning that explains it if one should have.
pub(crate) struct Unhandled(Call, Option<Warning>);

impl Unhandled {
    pub fn queue<E: Queued>(self, events: &mut EventQueue<E>, event: impl FnOnce(Call) -> E) {
        self.1.into_iter().for_each(|warning| events.warn(warning));
        events.push(event(self.0));
    }
}

impl Arrival {
    /// Runs the RPC's validator. The error is the reason to give when disconnecting the caller.
    pub fn validate(&self, rpc: &RegisteredRpc, callee: Option<&Callee<'_>>) -> Result<(), String> {
        (rpc.vtable.validate)(&self.arguments, callee).map_err(|reason| match reason.as_str() {
            "" => format!("`{}`", rpc.name),
            _ => format!("`{}`: {reason}", rpc.name),
        })
    }

    /// The call as the game is shown it, without running it.
    pub fn into_call(self, rpc: &RegisteredRpc, object: EventObject) -> Call {
        Call::new(rpc.name, Some(object), self.arguments, None)
    }

    /// Runs the call's handler. Returns the call if no handler took it, to be queued as an event.
    pub fn run(
        self,
        rpc: &RegisteredRpc,
        target: Option<(EventObject, Callee<'_>)>,
    ) -> Option<Unhandled> {
        let (mut arguments, mut object, mut warning) = (self.arguments, None, None);
        if let Some((target, mut callee)) = target {
            arguments = (rpc.vtable.handle)(arguments, &mut callee)?;
            object = Some(target);
            warning = (callee.missing_context)
                .map(|context| Warning::MissingContext { rpc: rpc.name, context });
        }
        let reliable_weight = rpc.spec.reliable.then_some(self.weight);
        Some(Unhandled(Call::new(rpc.name, object, arguments, reliable_weight), warning))
    }
}
