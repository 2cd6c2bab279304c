//! What a client sends in each tick once it makes inputs, and its list of mispredictions.
//!
//! A message repeats the last few ticks' inputs, newest first, each as a change from the one before.

use std::sync::Arc;

use super::bits::{BitReader, BitWriter, at_most, unzigzag, zigzag};
use super::message::NUMBER_BITS;
use super::names::NameReader;
use super::number::Lead;
use super::value::{ValueReader, ValueWriter};
use crate::base::error::PacketError;
use crate::base::id::ObjectId;
use crate::base::limits::MAX_FRAME_WEIGHT;
use crate::base::mask::below;
use crate::model::value::Names;
use crate::schema::Schema;
use crate::store::Words;

/// A tick that the reader is known to be near travels as this many of its low bits.
const SHORT_TICK_BITS: u32 = 12;
/// A view's age is in sixteenths of a tick.
const AGE_UNIT: f64 = 1.0 / 16.0;
const AGE_LOW_BITS: u32 = 6;

pub(super) fn write_short_tick(tick: u64, out: &mut BitWriter) {
    out.bits(tick & below(SHORT_TICK_BITS), SHORT_TICK_BITS);
}

/// Reads a tick that is less than a quarter of the range after `near`, or else before it.
pub(super) fn read_short_tick(near: u64, input: &mut BitReader<'_>) -> Result<u64, PacketError> {
    let latest = near + below(SHORT_TICK_BITS - 2);
    let back = latest.wrapping_sub(input.bits(SHORT_TICK_BITS)?) & below(SHORT_TICK_BITS);
    latest.checked_sub(back).ok_or(PacketError::Stale)
}

/// Reads a distance of at least `least`, and returns the tick that lies so far before `tick`.
pub(super) fn read_earlier(
    tick: u64,
    least: u64,
    input: &mut BitReader<'_>,
) -> Result<u64, PacketError> {
    tick.checked_sub(least + input.small(tick)?).ok_or(PacketError::OutOfBounds)
}

/// One object's input for one tick.
#[derive(Clone)]
pub(crate) struct ObjectInput {
    pub object: ObjectId,
    pub object_type: usize,
    pub words: Words,
}

impl ObjectInput {
    pub fn is_press(&self, schema: &Schema) -> bool {
        schema.input_layout(self.object_type).is_some_and(|layout| layout.is_press(&self.words))
    }
}

/// A client's inputs for one tick.
#[derive(Clone)]
pub(crate) struct InputFrame {
    pub tick: u64,
    /// How long before `tick` the *view* lies: the render tick that the player was shown.
    age: u16,
    /// In order of object.
    pub inputs: Vec<ObjectInput>,
}

impl InputFrame {
    pub fn new(tick: u64, view: f64, inputs: Vec<ObjectInput>) -> Self {
        Self { tick, age: ((tick as f64 - view) / AGE_UNIT).round() as u16, inputs }
    }

    pub fn view(&self) -> f64 {
        self.tick as f64 - f64::from(self.age) * AGE_UNIT
    }

    pub fn weight(&self) -> usize {
        1 + self.inputs.iter().map(|input| 1 + input.words.len()).sum::<usize>()
    }

    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, usize)> {
        self.inputs.iter().map(|input| (input.object, input.object_type))
    }
}

/// The objects of the newest frame that the server has read, with their types. A message that has
/// the same ones need not name them.
#[derive(Default)]
pub(crate) struct KnownObjects {
    objects: Arc<[(ObjectId, usize)]>,
    /// The first tick that is known to have had them.
    since: u64,
}

impl KnownObjects {
    /// Takes a frame that is newer than all before it.
    pub fn follow(&mut self, frame: &InputFrame) {
        if !frame.objects().eq(self.objects.iter().copied()) {
            *self = Self { objects: frame.objects().collect(), since: frame.tick };
        }
    }

    pub fn since(&self) -> u64 {
        self.since
    }
}

/// `Frame` is an [`InputFrame`] or a reference to one.
pub(crate) struct InputMessage<Frame> {
    /// The tick of the newest report that the client has acted on.
    pub acked: u64,
    /// Whether it has every press that the server has not acknowledged.
    pub is_complete: bool,
    /// Newest first, and never empty.
    pub frames: Vec<Frame>,
}

impl InputMessage<&InputFrame> {
    /// The most that the frames of one message may weigh. They then fit an unreliable message.
    pub const MAX_WEIGHT: usize = 12 * MAX_FRAME_WEIGHT;

    /// `is_near` says that the server's tick is within 256 of the newest frame's, and `is_known` that
    /// the server has that frame's objects as its [`KnownObjects`].
    pub fn write(&self, schema: &Schema, is_near: bool, is_known: bool, out: &mut BitWriter) {
        let newest = self.frames[0];
        match out.flag(is_near) {
            true => write_short_tick(newest.tick, out),
            false => out.sized(newest.tick, NUMBER_BITS),
        }
        out.small(newest.tick - self.acked);
        out.flag(self.is_complete);
        out.small(self.frames.len() as u64 - 1);
        let (names, texts) = (&mut Vec::new(), &Names::default());
        let mut later: Option<&InputFrame> = None;
        for &frame in &self.frames {
            later.into_iter().for_each(|later| out.small(later.tick - 1 - frame.tick));
            match later {
                _ if !schema.rewinds() => {}
                Some(later) => out.small(zigzag(i64::from(frame.age) - i64::from(later.age))),
                None => {
                    out.small(u64::from(frame.age) >> AGE_LOW_BITS);
                    out.bits(u64::from(frame.age) & below(AGE_LOW_BITS), AGE_LOW_BITS);
                }
            }
            let baseline = later.filter(|later| later.objects().eq(frame.objects()));
            if !out.flag(baseline.is_some() || later.is_none() && is_known) {
                out.small(frame.inputs.len() as u64);
                for (object, object_type) in frame.objects() {
                    object.write(out);
                    out.small(object_type as u64);
                }
            }
            let mut writer = ValueWriter { out, names, texts, lead: Lead::default() };
            for (index, input) in frame.inputs.iter().enumerate() {
                let node = &schema.input_layout(input.object_type).expect("it takes input").node;
                match baseline.map(|frame| &frame.inputs[index].words[..]) {
                    Some(baseline) => writer.change(node, &input.words, [baseline; 2]),
                    None => writer.whole(node, &input.words),
                }
            }
            later = Some(frame);
        }
    }
}

impl InputMessage<InputFrame> {
    /// `tick` is the server's. The error is `Stale` for a message from before the `known` objects.
    pub fn read(
        bytes: &[u8],
        schema: &Schema,
        tick: u64,
        known: &KnownObjects,
    ) -> Result<Self, PacketError> {
        let input = &mut BitReader::new(bytes);
        let mut tick =
            if input.flag()? { read_short_tick(tick, input)? } else { input.sized(NUMBER_BITS)? };
        let (acked, is_complete) = (read_earlier(tick, 0, input)?, input.flag()?);
        let (mut frames, mut objects, mut weight) =
            (Vec::<InputFrame>::new(), known.objects.clone(), 0);
        let (words, names) = (&mut Vec::new(), &mut NameReader::default());
        let (max_weight, max_age) = (InputMessage::MAX_WEIGHT as u64, u64::from(u16::MAX));
        for _ in 0..=input.small(max_weight)? {
            let later = frames.last();
            if later.is_some() {
                tick = read_earlier(tick, 1, input)?;
            }
            let age = match later {
                _ if !schema.rewinds() => 0,
                Some(later) => {
                    u64::from(later.age).wrapping_add_signed(unzigzag(input.small(2 * max_age)?))
                }
                None => input.small(max_age)? << AGE_LOW_BITS | input.bits(AGE_LOW_BITS)?,
            };
            let is_same = input.flag()?;
            if !is_same {
                let count = input.small(MAX_FRAME_WEIGHT as u64)?;
                let read = |_| Ok((ObjectId::read(input)?, input.small(u32::MAX.into())? as usize));
                objects = (0..count).map(read).collect::<Result<_, _>>()?;
            } else if later.is_none() && tick < known.since {
                return Err(PacketError::Stale);
            }
            let mut frame =
                InputFrame { tick, age: at_most(age, max_age)? as u16, inputs: Vec::new() };
            for (index, &(object, object_type)) in objects.iter().enumerate() {
                let node = &schema.input_layout(object_type).ok_or(PacketError::OutOfBounds)?.node;
                words.clear();
                let mut reader = ValueReader {
                    input,
                    words,
                    names,
                    lead: Lead::default(),
                    max_words: node.max_words,
                };
                match later.filter(|_| is_same).map(|later| &later.inputs[index].words[..]) {
                    Some(baseline) => reader.change(node, [baseline; 2])?,
                    None => reader.whole(node)?,
                }
                node.is_finite(words).then_some(()).ok_or(PacketError::InvalidValue)?;
                frame.inputs.push(ObjectInput { object, object_type, words: words[..].into() });
            }
            let own = at_most(frame.weight() as u64, 1 + MAX_FRAME_WEIGHT as u64)?;
            weight = at_most(weight + own, max_weight)?;
            frames.push(frame);
        }
        input.finish().map(|()| Self { acked, is_complete, frames })
    }
}

/// How often a client has mispredicted one property of one object, since it last said.
pub(crate) struct Misprediction {
    pub object: ObjectId,
    pub object_type: usize,
    pub property: usize,
    pub count: u16,
}

impl Misprediction {
    /// So many fit in [`MAX_MISPREDICTIONS_BYTES`](crate::base::limits::MAX_MISPREDICTIONS_BYTES).
    pub const MAX_IN_MESSAGE: usize = 64;

    pub fn write_all(all: &[Self], out: &mut BitWriter) {
        out.small(all.len() as u64);
        for &Self { object, object_type, property, count } in all {
            object.write(out);
            [object_type, property, count.into()].into_iter().for_each(|it| out.small(it as u64));
        }
    }

    pub fn read_all(bytes: &[u8], schema: &Schema) -> Result<Vec<Self>, PacketError> {
        let input = &mut BitReader::new(bytes);
        let mut all = Vec::new();
        for _ in 0..input.small(Self::MAX_IN_MESSAGE as u64)? {
            let (object, object_type) =
                (ObjectId::read(input)?, input.small(u32::MAX.into())? as usize);
            let (property, count) =
                (input.small(u32::MAX.into())? as usize, input.small(u16::MAX.into())? as u16);
            schema
                .exact_nodes(object_type)
                .and_then(|nodes| nodes.get(property))
                .ok_or(PacketError::OutOfBounds)?;
            all.push(Self { object, object_type, property, count });
        }
        input.finish().map(|()| all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_tick_reaches_a_little_ahead_and_far_back_across_a_wrap() {
        let near = (1 << 32) - 5;
        for tick in [near - 3072, near, near + 1023] {
            let mut out = BitWriter::default();
            write_short_tick(tick, &mut out);
            assert_eq!(read_short_tick(near, &mut BitReader::new(out.finish())), Ok(tick));
        }
    }
}
