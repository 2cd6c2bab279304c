//! What a schema knows of inputs and prediction: the tick rate, and the layouts that they need.

use std::time::Duration;

use super::Schema;
use super::builder::SchemaError;
use super::compile::Compiler;
use crate::base::time::DEFAULT_TICK_RATE;
use crate::model::declare::{Spec, TypeDescriptor};
use crate::model::layout::{Form, Meaning, Node};
use crate::model::stepping::InputKey;
use crate::model::value::{Capture, Names, Vocabulary};
use crate::store::Words;

/// The longest lead and the longest rewind then stay within 1,024 ticks.
pub(super) const MAX_TICK_RATE: u32 = 500;
pub(super) const MAX_INPUT_WORDS: usize = 64;
/// For this long, an object whose inputs are missing is given its last one.
const HOLD: Duration = Duration::from_millis(250);
/// A number in an input is sent as a difference if it has this many bits, since a stick moves little
/// in one tick.
const DIFFERENCE_BITS: u32 = 6;

/// The wire form of an input.
pub(crate) struct InputLayout {
    /// A record of its fields.
    pub node: Node,
    /// The words of its `Default`.
    pub idle: Words,
    pulses: &'static [usize],
}

impl InputLayout {
    fn new(key: InputKey, compiler: &mut Compiler<'_>) -> Result<Self, SchemaError> {
        let fields =
            compiler.fields("#[input]", key.descriptor.properties(), &Spec::new("", ""))?;
        compiler.manifest.add_field("#[input]", &format!("pulses {:?}", key.pulses));
        let mut node = Node::new(Form::Record(fields.into()));
        let is_plain = !node.unbounded && !node.has(Meaning::Name) && !node.has_opaque();
        if !is_plain || node.max_words > MAX_INPUT_WORDS {
            return Err(SchemaError::UnfitInput(key.descriptor.name()));
        }
        prefer_differences(&mut node);
        let types = compiler.types.iter().map(|&(id, _)| id).collect();
        let vocabulary = Vocabulary { defaults: compiler.defaults, types, names: Names::default() };
        let capture = &mut Capture::new(vocabulary);
        (key.capture_default)(capture);
        Ok(Self { node, idle: capture.words().into(), pulses: key.pulses })
    }

    /// The words of each `pulse` field of an input.
    fn pulses<'a>(&'a self, input: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        let fields = self.node.parts(input).enumerate();
        fields.filter(|(index, _)| self.pulses.contains(index)).map(|(_, (_, words))| words)
    }

    pub fn has_same_pulses(&self, a: &[u32], b: &[u32]) -> bool {
        self.pulses(a).eq(self.pulses(b))
    }

    /// Whether any of an input's pulses is set.
    pub fn is_press(&self, input: &[u32]) -> bool {
        !self.has_same_pulses(input, &self.idle)
    }

    pub fn without_pulses(&self, input: &[u32]) -> Words {
        let fields = self.node.parts(input).zip(self.node.parts(&self.idle)).enumerate();
        let choose = |(index, ((_, given), (_, idle)))| match self.pulses.contains(&index) {
            true => idle,
            false => given,
        };
        fields.flat_map(choose).copied().collect()
    }
}

fn prefer_differences(node: &mut Node) {
    match &mut node.form {
        Form::Number(number) if number.meaning == Meaning::Ranged => {
            number.quantity |= number.bits >= DIFFERENCE_BITS;
        }
        Form::Record(members) => members.iter_mut().for_each(prefer_differences),
        _ => {}
    }
}

/// What a type's keys `input`, `predict` and `rewind` add to its layout.
pub(crate) struct StepLayout {
    pub input: Option<InputLayout>,
    /// The nodes of its exact form, if it is predicted.
    pub exact: Option<Vec<Node>>,
}

impl StepLayout {
    pub(super) fn new(
        descriptor: &'static TypeDescriptor,
        compiler: &mut Compiler<'_>,
    ) -> Result<Self, SchemaError> {
        let TypeDescriptor { input, predict, rewinds, .. } = *descriptor;
        if predict.is_some() || rewinds {
            compiler.manifest.add_field("#[rep]", &format!("{} {rewinds}", predict.is_some()));
        }
        Ok(Self {
            input: input.map(|key| InputLayout::new(key, compiler)).transpose()?,
            exact: predict.map(|_| compiler.exact(descriptor.properties())).transpose()?,
        })
    }
}

/// Whether a type has any of the keys `input`, `predict` and `rewind`.
pub(super) fn is_stepped(descriptor: &TypeDescriptor) -> bool {
    descriptor.input.is_some() || descriptor.predict.is_some() || descriptor.rewinds
}

impl Schema {
    /// The ticks in a second, if they have been [set](super::SchemaBuilder::tick_rate).
    pub fn tick_rate(&self) -> Option<u32> {
        self.0.tick_rate
    }

    pub(crate) fn tick_length(&self) -> Duration {
        Duration::from_secs(1) / self.tick_rate().unwrap_or(DEFAULT_TICK_RATE)
    }

    /// The ticks in `time`, rounded up.
    pub(crate) fn ticks(&self, time: Duration) -> u64 {
        let rate = self.tick_rate().unwrap_or(DEFAULT_TICK_RATE);
        (time * rate).as_nanos().div_ceil(1_000_000_000) as u64
    }

    /// Whether any type has one of the keys `input`, `predict` and `rewind`.
    pub(crate) fn is_stepped(&self) -> bool {
        self.0.is_stepped
    }

    pub(crate) fn rewinds(&self) -> bool {
        self.0.rewinds
    }

    pub(crate) fn input_layout(&self, object_type: usize) -> Option<&InputLayout> {
        self.types().get(object_type)?.stepping.input.as_ref()
    }

    pub(crate) fn exact_nodes(&self, object_type: usize) -> Option<&[Node]> {
        self.types().get(object_type)?.stepping.exact.as_deref()
    }

    /// What an object is given `age` ticks after its `last` input, if it has had none since. Both
    /// ends use it, so that a client predicts the ticks for which it has made no input.
    pub(crate) fn held_input(&self, object_type: usize, last: &[u32], age: u64) -> Option<Words> {
        let layout = self.input_layout(object_type)?;
        match age {
            0 => Some(last.into()),
            _ => (age <= self.ticks(HOLD)).then(|| layout.without_pulses(last)),
        }
    }
}
