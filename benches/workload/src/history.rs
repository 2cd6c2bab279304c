/// How many poses are kept: a quarter of a second's.
const POSES: usize = 8;

/// An object's last poses with their ticks, for a library that has no interpolation of its own.
/// It is the least that a client needs to draw the object between two updates.
#[derive(Clone, Default)]
pub struct History {
    poses: [(u32, [f32; 3], f32); POSES],
    newest: usize,
}

impl History {
    #[inline]
    pub fn push(&mut self, tick: u32, pos: [f32; 3], yaw: f32) {
        self.newest = (self.newest + 1) % POSES;
        self.poses[self.newest] = (tick, pos, yaw);
    }

    /// The position and yaw.
    pub fn newest(&self) -> ([f32; 3], f32) {
        let (_, pos, yaw) = self.poses[self.newest];
        (pos, yaw)
    }
}
