//! Distances, and where they stand against a cull distance.

use crate::server::world::Point;

/// The axes along which distance is measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Axes {
    /// All three.
    #[default]
    Xyz,
    /// The ground of a world whose z is up.
    Xy,
    /// The ground of a world whose y is up.
    Xz,
    /// All but x.
    Yz,
}

impl Axes {
    pub(crate) fn used(self) -> [bool; 3] {
        [self != Self::Yz, self != Self::Xz, self != Self::Xy]
    }

    /// The point without its unused axis, unless what is left is not finite.
    #[inline]
    pub(crate) fn project(self, [x, y, z]: Point) -> Option<Point> {
        let point = match self {
            Self::Xyz => [x, y, z],
            Self::Xy => [x, y, 0.0],
            Self::Xz => [x, 0.0, z],
            Self::Yz => [0.0, y, z],
        };
        // Zero times a NaN or an infinity is a NaN.
        (point[0] * 0.0 + point[1] * 0.0 + point[2] * 0.0 == 0.0).then_some(point)
    }
}

#[inline]
pub(crate) fn distance_squared(a: Point, b: Point) -> f64 {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    x * x + y * y + z * z
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Zone {
    Inside,
    /// An object that is near stays so, and one that is not does not become so.
    Margin,
    Outside,
}

impl Zone {
    /// `stretch` is the margin's outer radius, as a multiple of the cull distance.
    #[inline]
    pub fn of(distance_squared: f64, cull: f32, stretch: f64) -> Self {
        let inner = f64::from(cull) * f64::from(cull);
        let passed = u8::from(distance_squared >= inner)
            + u8::from(distance_squared >= inner * (stretch * stretch));
        match passed {
            0 => Self::Inside,
            1 => Self::Margin,
            _ => Self::Outside,
        }
    }
}

/// Which crossings between zones can change an object's answer.
#[derive(Clone, Copy)]
pub(crate) struct Edges {
    pub stretch: f64,
    /// Whether objects linger, so that coming back to the margin matters.
    pub lingers: bool,
}

impl Edges {
    /// Whether a move between two distances, each squared, is such a crossing.
    #[inline(always)]
    pub fn matter(self, [from, to]: [f64; 2], cull: f32) -> bool {
        let [from, to] = [from, to].map(|squared| Zone::of(squared, cull, self.stretch));
        (from != to) & ((to != Zone::Margin) | self.lingers & (from == Zone::Outside))
    }

    /// How far the two can move before one can be. An object that is inside stays near until it
    /// is outside, however often it crosses the inner edge.
    #[inline(always)]
    pub fn gap(self, distance_squared: f64, cull: f32) -> f64 {
        let (distance, cull) = (distance_squared.sqrt(), f64::from(cull));
        let to_outer = (distance - cull * self.stretch).abs();
        let to_inner =
            if distance_squared < cull * cull { to_outer } else { (distance - cull).abs() };
        if to_inner < to_outer { to_inner } else { to_outer }
    }
}

/// The distances from which a move of some length can cross the edge of a zone.
#[derive(Clone, Copy)]
pub(crate) struct Band {
    inner_squared: f64,
    outer_squared: f64,
}

impl Band {
    #[inline]
    pub fn new(cull: f32, stretch: f64, length: f64) -> Self {
        // Lengthened by more than rounding can add to it.
        let (cull, length) = (f64::from(cull), length * 1.01 + f64::from(cull) * 1e-9);
        let (inner, outer) = ((cull - length).max(0.0), cull * stretch + length);
        Self { inner_squared: inner * inner, outer_squared: outer * outer }
    }

    #[inline]
    pub fn contains(self, distance_squared: f64) -> bool {
        (distance_squared >= self.inner_squared) & (distance_squared <= self.outer_squared)
    }
}

/// A place from which a connection sees the world.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Viewpoint {
    pub(crate) position: Point,
    pub(crate) facing: Option<Point>,
}

impl Viewpoint {
    /// The most that one connection can have.
    pub const MAX_PER_CONNECTION: usize = 64;

    /// A viewpoint that faces every way.
    pub fn at(position: [impl Into<f64>; 3]) -> Self {
        Self { position: position.map(Into::into), facing: None }
    }

    /// Gives it a direction, of any length. Under a budget, what lies that way goes sooner.
    pub fn facing(self, direction: [impl Into<f64>; 3]) -> Self {
        Self { facing: Some(direction.map(Into::into)), ..self }
    }

    /// Where it is.
    pub fn position(&self) -> [f64; 3] {
        self.position
    }

    /// The way that it faces, if it was given one.
    pub fn direction(&self) -> Option<[f64; 3]> {
        self.facing
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.position.iter().chain(self.facing.iter().flatten()).all(|value| value.is_finite())
    }
}
