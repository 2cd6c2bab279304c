//! Turns calls into channel messages and back, and runs a call that has arrived.
//!
//! A message holds the RPC's index in the schema, the object if it has one, the number of a request
//! or reply, the text of each name among the arguments, and each argument whole. So it depends on
//! nothing that was sent before.
//! The sender and the receiver apply the same limits to the arguments.
//!
//! `server::rpc` and the client decide when a call is sent, and when it runs.

use crate::base::error::{Error, PacketError, Refusal};
use crate::base::id::ObjectId;
use crate::event::{
    Call, EventObject, EventQueue, Origin, OverflowWarnings, Queued, ReturnAddress, Warning,
};
use crate::model::callee::Callee;
use crate::model::declare::Spec;
use crate::model::layout::Meaning;
use crate::model::request::Failure;
use crate::model::rpc::{Arguments, Destination, Rpc};
use crate::model::value::{Bound, Capture, Names, Overflow, Restore};
use crate::protocol::wire::{
    BitReader, BitWriter, Deed, Lead, Message, NameReader, Topic, ValueReader, ValueWriter,
    write_definitions,
};
use crate::schema::{RegisteredRpc, Schema};

/// No connection lasts long enough to use up the numbers of requests.
const NUMBER_BITS: u32 = 55;

/// A call that has been decoded.
pub(crate) struct Arrival {
    /// The RPC's index in the schema.
    pub rpc: usize,
    pub object: Option<ObjectId>,
    /// The root of the object's family. A family's calls run in order.
    pub root: Option<ObjectId>,
    /// Pairs a request with its reply. Other calls have 0.
    pub number: u64,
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
    /// The index of the RPC that was captured last.
    last: usize,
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
            last: 0,
            out: BitWriter::default(),
            words: Vec::new(),
            names: Vec::new(),
            name_reader: NameReader::default(),
            warned: OverflowWarnings::default(),
        }
    }

    /// `number` is sent only with a request.
    pub fn encode<R: Rpc>(
        &mut self,
        call: &R,
        target: Option<Target>,
        number: u64,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        self.begin(self.schema.rpc_index::<R>()?).object(call, None);
        self.check(target.map(|target| target.object), events)?;
        self.write(target, number)
    }

    /// As `encode`, for a call that must also fit a report.
    pub fn encode_effect<E: Rpc>(
        &mut self,
        effect: &E,
        target: Target,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        let (message, max_len) =
            (self.encode(effect, Some(target), 0, events)?, Deed::MAX_EFFECT_BYTES);
        match message.bytes.len() <= max_len {
            true => Ok(message),
            false => Err(Error::CallTooLarge { rpc: E::DESCRIPTOR.name(), max_len }),
        }
    }

    pub fn encode_reply(
        &mut self,
        to: ReturnAddress,
        reply: &Arguments,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<Message, Error> {
        let index = self.schema.reply_index(to.rpc);
        (self.schema.rpcs()[index].vtable.capture)(reply, self.begin(index));
        self.check(to.object, events)?;
        self.write(None, to.number)
    }

    /// Encodes the reply that a handler gave, or else the news that it cannot be sent.
    pub fn encode_answer(
        &mut self,
        Answer { to, reply }: &Answer,
        events: &mut EventQueue<impl Queued>,
    ) -> Message {
        self.encode_reply(*to, reply, events).unwrap_or_else(|error| {
            let rpc = &self.schema.rpcs()[to.rpc];
            events.warn(Warning::UnsendableResponse { rpc: rpc.name, error: error.into() });
            let failure = Answer::failed(rpc, *to, Failure::Unsendable);
            self.encode_reply(*to, &failure.reply, events).expect("a failure has no bounds")
        })
    }

    fn begin(&mut self, index: usize) -> &mut Capture {
        self.last = index;
        if self.schema.rpcs()[index].has_names {
            self.capture.vocabulary.names = Names::default();
        }
        &mut self.capture
    }

    fn check(
        &mut self,
        object: Option<ObjectId>,
        events: &mut EventQueue<impl Queued>,
    ) -> Result<(), Error> {
        let (rpc, capture) = (&self.schema.rpcs()[self.last], &self.capture);
        if let Some(error) = capture.overflows().iter().find_map(|&each| overflow_error(rpc, each))
        {
            return Err(error);
        }
        check_arguments(rpc, capture.words(), &capture.vocabulary.names)?;
        for &overflow in capture.overflows() {
            if let Some(warning) = self.warned.once(self.last, object.unwrap_or_default(), overflow)
            {
                events.warn(warning);
            }
        }
        Ok(())
    }

    fn write(&mut self, target: Option<Target>, number: u64) -> Result<Message, Error> {
        let (rpc, out) = (&self.schema.rpcs()[self.last], &mut self.out);
        out.clear();
        self.names.clear();
        out.small(self.last as u64);
        if let Some(Target { object, root }) = target {
            object.write(out);
            if out.flag(root != object) {
                root.write(out);
            }
        }
        if rpc.spec.is_numbered() {
            out.sized(number, NUMBER_BITS);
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
        let (bytes, reliable) = (out.finish(), !rpc.spec.unreliable);
        if !reliable && bytes.len() > Message::MAX_UNRELIABLE_BYTES {
            let max_len = Message::MAX_UNRELIABLE_BYTES;
            return Err(Error::CallTooLarge { rpc: rpc.name, max_len });
        }
        Ok(Message::new(Topic::Call, bytes, reliable))
    }

    /// The objects in the arguments of the call that was encoded last.
    pub fn named_objects(&self) -> Vec<ObjectId> {
        let (arguments, mut named) = (&self.schema.rpcs()[self.last].arguments, Vec::new());
        for (place, node) in arguments.iter().enumerate() {
            if node.has(Meaning::Object) {
                let mut note = |bits| named.push(ObjectId::from_bits(bits));
                node.find(Meaning::Object, self.capture.property(place), &mut note);
            }
        }
        named
    }

    /// The call that was encoded last, as its receivers will have it: rounded, clamped and cut.
    pub fn as_received<R: Rpc>(&self) -> R {
        let input = &mut Restore::new(self.capture.words(), &self.capture.vocabulary);
        R::load(&Spec::new("", ""), input)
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
        if (rpc.spec.to == Destination::Server) != on_server || rpc.spec.unreliable == reliable {
            return Err(PacketError::UnexpectedKind);
        }
        let object = rpc.target.map(|_| ObjectId::read(input)).transpose()?;
        let root =
            if object.is_some() && input.flag()? { Some(ObjectId::read(input)?) } else { object };
        let number = if rpc.spec.is_numbered() { input.sized(NUMBER_BITS)? } else { 0 };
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
        Ok(Arrival { rpc: index, object, root, number, weight, arguments })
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

/// A reply that has yet to be encoded.
pub(crate) struct Answer {
    pub to: ReturnAddress,
    pub reply: Arguments,
}

impl Answer {
    pub fn failed(request: &RegisteredRpc, to: ReturnAddress, failure: Failure) -> Self {
        Self { to, reply: (request.spec.reply.expect("it is a request").failed)(failure) }
    }
}

/// What is left to do after a call has met its handler.
#[must_use]
pub(crate) enum Outcome {
    Handled,
    Answered(Answer),
    /// No handler took it. The warning explains that, if one should have.
    Unhandled(Call, Option<Warning>),
}

impl Outcome {
    /// Queues an unhandled call as an event. Returns the answer that is to be sent, if any.
    pub fn finish<E: Queued>(
        self,
        events: &mut EventQueue<E>,
        event: impl FnOnce(Call) -> E,
    ) -> Option<Answer> {
        match self {
            Self::Handled => {}
            Self::Answered(answer) => return Some(answer),
            Self::Unhandled(call, warning) => {
                warning.into_iter().for_each(|warning| events.warn(warning));
                events.push(event(call));
            }
        }
        None
    }
}

impl Arrival {
    /// The call as the game is shown it, without running it.
    pub fn into_call(self, rpc: &RegisteredRpc, object: EventObject) -> Call {
        Call::new(rpc.name, Some(object), self.arguments, None, None)
    }

    pub fn into_arguments(self) -> Arguments {
        self.arguments
    }

    /// Where to send the reply, if this is a request that came from `origin`.
    pub fn return_address(&self, rpc: &RegisteredRpc, origin: Origin) -> Option<ReturnAddress> {
        let Self { rpc: index, number, object, .. } = *self;
        rpc.spec.reply.map(|_| ReturnAddress { origin, rpc: index, number, object })
    }

    /// Runs the RPC's validator. The error is the reason to give when disconnecting the caller.
    pub fn validate(&self, rpc: &RegisteredRpc, callee: Option<&Callee<'_>>) -> Result<(), String> {
        (rpc.vtable.validate)(&self.arguments, callee).map_err(|reason| match reason.as_str() {
            "" => format!("`{}`", rpc.name),
            _ => format!("`{}`: {reason}", rpc.name),
        })
    }

    /// Runs the handler of a call that came from `origin`.
    pub fn run(
        self,
        rpc: &RegisteredRpc,
        origin: Origin,
        target: Option<(EventObject, &mut Callee<'_>)>,
    ) -> Outcome {
        let address = self.return_address(rpc, origin);
        let (mut arguments, mut object, mut warning) = (self.arguments, None, None);
        if let Some((target, callee)) = target {
            arguments =
                match ((rpc.vtable.handle)(arguments, callee), address.zip(callee.reply.take())) {
                    (Some(arguments), _) => arguments,
                    (None, Some((to, reply))) => return Outcome::Answered(Answer { to, reply }),
                    (None, None) => return Outcome::Handled,
                };
            object = Some(target);
            warning = (callee.missing_context)
                .map(|context| Warning::MissingContext { rpc: rpc.name, context });
        }
        let reliable_weight = (!rpc.spec.unreliable).then_some(self.weight);
        Outcome::Unhandled(
            Call::new(rpc.name, object, arguments, reliable_weight, address),
            warning,
        )
    }
}
