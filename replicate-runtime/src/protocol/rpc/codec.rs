//! Calls to messages and back.
//!
//! A message holds the RPC's place in the schema, the object if it has one, the text of each name
//! among the arguments, and each argument whole. So it depends on nothing that was sent before.

use std::any::{TypeId, type_name};

use super::limits;
use crate::base::error::{Error, PacketError, Refusal};
use crate::base::id::ObjectId;
use crate::event::{EventQueue, OverflowWarnings, Queued};
use crate::model::layout::Meaning;
use crate::model::rpc::{Arguments, Destination, Rpc};
use crate::model::value::{Capture, Names, Restore};
use crate::protocol::wire::{
    BitReader, BitWriter, Lead, Message, NameReader, Topic, ValueReader, ValueWriter,
    write_definitions,
};
use crate::schema::Schema;

/// A call that has been decoded.
pub(crate) struct Arrival {
    /// Its place among the schema's RPCs.
    pub rpc: usize,
    pub object: Option<ObjectId>,
    /// That object's root, in whose order the call runs.
    pub root: Option<ObjectId>,
    /// What it counts towards the limit of a queue, where it lies decoded.
    pub weight: usize,
    pub(super) arguments: Arguments,
}

/// The object that a call is made on, and its root.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub object: ObjectId,
    pub root: ObjectId,
}

/// Its buffers serve one call after another.
pub(crate) struct Codec {
    schema: Schema,
    /// Its vocabulary has the names of one call, so that no peer can fill the lasting one.
    capture: Capture,
    out: BitWriter,
    words: Vec<u32>,
    names: Vec<u32>,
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
            warned: OverflowWarnings::default(),
        }
    }

    fn start(&mut self) {
        self.capture.vocabulary.names = Names::default();
        self.out.clear();
        self.words.clear();
        self.names.clear();
    }

    pub fn encode<R: Rpc>(
        &mut self,
        call: &R,
        target: Option<Target>,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        let index = self.schema.rpc_index(TypeId::of::<R>());
        let index = index.ok_or(Error::Unregistered(type_name::<R>()))?;
        self.start();
        self.capture.object(call, None);
        self.check(index, target.map(|target| target.object), events)?;
        self.write(index, target)
    }

    fn check(
        &mut self,
        index: usize,
        object: Option<ObjectId>,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<(), Error> {
        let (rpc, capture) = (&self.schema.rpcs()[index], &self.capture);
        if let Some(error) = capture.overflows().iter().find_map(|&each| limits::refusal(rpc, each))
        {
            return Err(error);
        }
        limits::check(rpc, capture.words(), &capture.vocabulary.names)?;
        for &overflow in capture.overflows() {
            if let Some(warning) = self.warned.once(index, object.unwrap_or_default(), overflow) {
                events.warn(warning);
            }
        }
        Ok(())
    }

    fn write(&mut self, index: usize, target: Option<Target>) -> Result<Message, Error> {
        let (rpc, out) = (&self.schema.rpcs()[index], &mut self.out);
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

    /// No argument is built until all are known to be within their bounds.
    pub fn decode(
        &mut self,
        bytes: &[u8],
        reliable: bool,
        on_server: bool,
    ) -> Result<Arrival, PacketError> {
        self.start();
        let (input, rpcs) = (&mut BitReader::new(bytes), self.schema.rpcs());
        let index = input.small(rpcs.len() as u64)? as usize;
        let rpc = rpcs.get(index).ok_or(PacketError::OutOfBounds)?;
        if (rpc.spec.to == Destination::Server) != on_server || rpc.spec.reliable != reliable {
            return Err(PacketError::UnexpectedKind);
        }
        let object = rpc.target.map(|_| ObjectId::read(input)).transpose()?;
        let root =
            if object.is_some() && input.flag()? { Some(ObjectId::read(input)?) } else { object };
        let (words, names) = (&mut self.words, &mut NameReader::default());
        if rpc.has_names {
            names.read_definitions(input)?;
        }
        let mut reader = ValueReader { input, words, names, lead: Lead::default() };
        rpc.arguments.iter().try_for_each(|node| reader.whole(node))?;
        input.finish()?;
        if names.is_missing || limits::check(rpc, words, &names.table).is_err() {
            return Err(PacketError::InvalidValue);
        }
        self.capture.vocabulary.names = std::mem::take(&mut names.table);
        let arguments = (rpc.vtable.load)(&mut Restore::new(&self.words, &self.capture.vocabulary));
        let weight = Message::weight_of(bytes.len().max(size_of_val(&self.words[..])));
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

/// The key, and whether the client has as many as it may ask for.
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
