use std::time::Duration;

use replicate_runtime::prelude::*;
use replicate_runtime::sim::{Link, Simulation};
use replicate_runtime::smooth::Body;
use replicate_tests::{Script, delayed, simulate};

pub const TICK: Duration = Duration::from_nanos(33_333_333);
pub const FRAMES_PER_TICK: u32 = 4;

#[derive(Replicated, Default)]
pub struct Mover {
    #[rep(interpolate)]
    pub x: f32,
    pub lap: u32,
}

#[derive(Replicated, Default)]
pub struct Crate {
    #[rep(body = "position")]
    pub position: [f32; 3],
    #[rep(body = "rotation", quat_bits = 20)]
    pub rotation: glam::Quat,
    #[rep(body = "velocity")]
    pub velocity: glam::Vec3,
    #[rep(body = "spin")]
    pub spin: [f32; 3],
}

/// It changes in every tick of a stage that is kept busy.
#[derive(Replicated, Default)]
pub struct Traffic(pub u64);

pub fn rough() -> Link {
    delayed().jitter_ms(60).loss(0.1).duplicate(0.05)
}

pub fn distance(a: [f32; 3], b: [f32; 3]) -> f32 {
    glam::Vec3::from(a).distance(b.into())
}

pub fn angle_between(a: &Body, b: &Body) -> f32 {
    let turn = glam::Quat::from_array(a.rotation).inverse() * glam::Quat::from_array(b.rotation);
    2.0 * turn.xyz().length().atan2(turn.w.abs())
}

/// One client that draws four frames in each tick, and one object.
pub struct Stage<T> {
    pub sim: Simulation,
    pub viewer: ConnectionId,
    pub object: Handle<T>,
    tick_length: Duration,
    traffic: Vec<Handle<Traffic>>,
}

impl<T: Replicated + Default> Stage<T> {
    pub fn new(link: Link, value: T) -> Self {
        Self::seeded(1, link, value)
    }

    /// The handshake meets no faults, so that its round trip is the link's.
    pub fn seeded(seed: u64, link: Link, value: T) -> Self {
        let mut sim = simulate!(seed seed; T, Traffic);
        let viewer = sim.connect(if link == Link::default() { link } else { delayed() });
        let object = sim.spawn(value);
        sim.sync();
        sim.set_link(viewer, link);
        Self { sim, viewer, object, tick_length: TICK, traffic: Vec::new() }
    }

    pub fn client(&self) -> &Client {
        self.sim.client(self.viewer)
    }

    pub fn client_mut(&mut self) -> &mut Client {
        self.sim.client_mut(self.viewer)
    }

    pub fn set_tick_rate(&mut self, hertz: u32) {
        self.sim.set_tick_rate(hertz);
        self.tick_length = Duration::from_secs(1) / hertz;
    }

    /// Adds objects that change in every tick.
    pub fn keep_busy(&mut self, objects: usize) {
        self.traffic.extend((0..objects).map(|_| self.sim.spawn(Traffic::default())));
    }

    /// Edits the object for the tick that `edit` is given, runs that, and draws its frames.
    /// `draw` gets the server's true tick.
    pub fn tick(&mut self, edit: impl FnOnce(&mut T, u64), draw: impl FnMut(&mut Self, f64)) {
        let tick = self.sim.server().current_tick() + 1;
        edit(self.sim.edit(self.object), tick);
        self.frames(draw);
    }

    /// The same without the edit, so that the object need not be live.
    pub fn frames(&mut self, mut draw: impl FnMut(&mut Self, f64)) {
        let tick = self.sim.server().current_tick() + 1;
        for &traffic in &self.traffic {
            self.sim.edit(traffic).0 = fastrand::Rng::with_seed(tick).u64(..1 << 24);
        }
        self.sim.step();
        for frame in 0..FRAMES_PER_TICK {
            let now = self.sim.now() + self.tick_length * frame / FRAMES_PER_TICK;
            self.client_mut().begin_frame(now);
            draw(self, tick as f64 + f64::from(frame) / f64::from(FRAMES_PER_TICK));
        }
    }

    pub fn run(&mut self, ticks: usize, mut edit: impl FnMut(&mut T, u64)) {
        (0..ticks).for_each(|_| self.tick(&mut edit, |_, _| {}));
    }

    pub fn rest(&mut self, ticks: usize) {
        self.run(ticks, |_, _| {});
    }

    /// Runs some ticks, and returns what `read` finds in each frame.
    pub fn film<R>(
        &mut self,
        ticks: usize,
        mut edit: impl FnMut(&mut T, u64),
        read: impl Fn(&Self, f64) -> R,
    ) -> Vec<R> {
        let mut frames = Vec::new();
        for _ in 0..ticks {
            self.tick(&mut edit, |stage, tick| frames.push(read(stage, tick)));
        }
        frames
    }

    pub fn sample(&self) -> T {
        self.client().sample(self.object).expect("the client has a copy")
    }

    pub fn render_tick(&self) -> f64 {
        self.client().render_tick(self.object).expect("a frame has begun")
    }
}

/// Moves one unit a tick, so that its place is the tick.
pub fn walk(mover: &mut Mover, tick: u64) {
    mover.x = tick as f32;
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(f64::abs).max_by(f64::total_cmp).expect("there are values")
}

/// The share of frames in which something that walks did not move about a frame's worth.
pub fn uneven_share(places: &[f64]) -> f64 {
    let speeds = places.windows(2).map(|pair| (pair[1] - pair[0]) * f64::from(FRAMES_PER_TICK));
    speeds.filter(|speed| !(0.6..=1.2).contains(speed)).count() as f64 / places.len() as f64
}
