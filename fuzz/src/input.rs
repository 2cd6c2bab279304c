//! What an input's bytes mean. Any bytes are an input.

/// A point in one of the recorded games, and what happens from there.
#[derive(Default)]
pub struct Input {
    pub(crate) game: u8,
    pub(crate) start: u8,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone)]
pub(crate) struct Step {
    /// Which of its target's actions this is.
    pub code: u8,
    pub bytes: Vec<u8>,
}

impl Step {
    pub fn new(code: u8, bytes: &[u8]) -> Self {
        Self { code, bytes: bytes.to_vec() }
    }

    pub fn action<A: Copy>(&self, actions: &[A]) -> A {
        actions[usize::from(self.code) % actions.len()]
    }
}

impl Input {
    /// Keeps a run short.
    const MAX_STEPS: usize = 64;

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let Some((&[game, start], mut rest)) = bytes.split_first_chunk() else {
            return Self::default();
        };
        let mut steps = Vec::new();
        while let Some((&[code, low, high], tail)) = rest.split_first_chunk()
            && steps.len() < Self::MAX_STEPS
        {
            let len = usize::from(u16::from_le_bytes([low, high])).min(tail.len());
            steps.push(Step::new(code, &tail[..len]));
            rest = &tail[len..];
        }
        Self { game, start, steps }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![self.game, self.start];
        for step in &self.steps {
            bytes.push(step.code);
            bytes.extend((step.bytes.len() as u16).to_le_bytes());
            bytes.extend(&step.bytes);
        }
        bytes
    }

    /// Writes as much of it as fits, and returns that length.
    pub fn write_within(&self, out: &mut [u8], max: usize) -> usize {
        let bytes = self.to_bytes();
        let len = bytes.len().min(out.len()).min(max);
        out[..len].copy_from_slice(&bytes[..len]);
        len
    }
}
