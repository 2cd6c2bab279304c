//! The values of properties, and the ways in which they change.

use fastrand::Rng;
use replicate_runtime::{Name, ObjectId, Replicated};

use crate::arrays::Wares;

/// Every generated coordinate is a whole number of steps, so it arrives exactly.
#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub struct Cell {
    #[rep(precision = 0.25)]
    at: [f32; 2],
    #[rep(range = -50..=50)]
    height: i16,
}

#[derive(Replicated, Clone, Debug, Default, PartialEq)]
pub enum Stance {
    #[default]
    Idle,
    Walking(Cell),
    Carrying {
        load: Vec<u16>,
        label: Option<Name>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Flag(bool),
    Count(u32),
    Wide(i64),
    Place([f32; 3]),
    Cell(Cell),
    Stance(Stance),
    Stances(Vec<Stance>),
    Text(String),
    Name(Name),
    Target(ObjectId),
    Blob(Vec<u8>),
    Wares(Wares),
}

/// Makes new values.
pub struct Source<'a> {
    pub rng: Rng,
    pub blob_len: usize,
    /// The objects that a reference can name, despawned ones included.
    pub targets: &'a [ObjectId],
}

impl Value {
    /// The value a tick later, if it is one that moves smoothly.
    pub fn drifted(&self) -> Option<Self> {
        Some(match *self {
            Self::Place([x, y, z]) => Self::Place([x + 0.1, y * 0.97 - 0.3, z]),
            Self::Cell(Cell { at: [x, y], height }) => {
                Self::Cell(Cell { at: [x + 0.75, y - 2.0], height })
            }
            Self::Wide(value) => Self::Wide(value.wrapping_add(1000)),
            Self::Wares(ref wares) => Self::Wares(wares.drifted()),
            _ => return None,
        })
    }
}

impl Source<'_> {
    /// A value that is close to `old`.
    pub fn nudge(&mut self, old: &Value) -> Value {
        let mut new = old.clone();
        match &mut new {
            Value::Count(count) => *count = count.wrapping_add(1),
            Value::Stance(stance) => self.nudge_stance(stance),
            Value::Stances(list) => match (self.rng.u8(..4), self.rng.usize(..list.len().max(1))) {
                (0, at) if at < list.len() => drop(list.remove(at)),
                (1 | 2, at) if at < list.len() => self.nudge_stance(&mut list[at]),
                (_, at) if list.len() < 32 => list.insert(at, self.stance()),
                _ => list.clear(),
            },
            Value::Wares(wares) => self.nudge_wares(wares),
            Value::Blob(bytes) if !bytes.is_empty() => {
                let at = self.rng.usize(..bytes.len());
                bytes[at] ^= 1;
            }
            _ => return old.drifted().unwrap_or_else(|| self.jump(old)),
        }
        new
    }

    /// Any value of the same type as `old`.
    pub fn jump(&mut self, old: &Value) -> Value {
        let rng = &mut self.rng;
        match old {
            Value::Flag(_) => Value::Flag(rng.bool()),
            Value::Count(_) => Value::Count(rng.u32(..) >> rng.u32(..32)),
            Value::Wide(_) if rng.u8(..4) == 0 => Value::Wide(i64::MAX - rng.i64(0..5000)),
            Value::Wide(_) => Value::Wide(rng.i64(..) >> rng.u32(..64)),
            Value::Place(_) => {
                Value::Place([1.0, 1e3, 1e30].map(|scale| (rng.f32() - 0.5) * scale))
            }
            Value::Cell(_) => Value::Cell(self.cell()),
            Value::Stance(_) => Value::Stance(self.stance()),
            Value::Stances(_) => Value::Stances((0..self.len(32)).map(|_| self.stance()).collect()),
            Value::Text(_) => Value::Text((0..self.len(60)).map(|_| self.rng.char(..)).collect()),
            Value::Name(_) => Value::Name(self.name()),
            Value::Target(_) => {
                Value::Target(rng.choice(self.targets).copied().unwrap_or_default())
            }
            Value::Wares(_) => Value::Wares(self.wares()),
            Value::Blob(_) => {
                let mut bytes = vec![0; self.len(self.blob_len)];
                self.rng.fill(&mut bytes);
                Value::Blob(bytes)
            }
        }
    }

    /// Mostly short.
    pub fn len(&mut self, max: usize) -> usize {
        self.rng.usize(..=max) >> [0, 2, 5][self.rng.usize(..3)]
    }

    pub fn cell(&mut self) -> Cell {
        Cell {
            at: [(); 2].map(|()| f32::from(self.rng.i16(..)) * 0.25),
            height: self.rng.i16(-50..=50),
        }
    }

    fn name(&mut self) -> Name {
        let number = self.len(500);
        Name::new(&number.to_string().repeat(number % 40))
    }

    pub fn stance(&mut self) -> Stance {
        match self.rng.u8(..3) {
            0 => Stance::Idle,
            1 => Stance::Walking(self.cell()),
            _ => Stance::Carrying {
                load: (0..self.len(8)).map(|_| self.rng.u16(..)).collect(),
                label: self.rng.bool().then(|| self.name()),
            },
        }
    }

    fn nudge_stance(&mut self, stance: &mut Stance) {
        match stance {
            Stance::Walking(cell) => cell.at[0] += 0.25,
            Stance::Carrying { load, .. } if load.len() < 8 => load.push(self.rng.u16(..)),
            _ => *stance = self.stance(),
        }
    }
}
