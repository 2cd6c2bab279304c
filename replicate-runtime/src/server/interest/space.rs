//! Viewpoints, distances, and the zones around an object.

use crate::base::id::ObjectId;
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
    pub(super) fn used(self) -> [bool; 3] {
        [self != Self::Yz, self != Self::Xz, self != Self::Xy]
    }

    /// Sets the unused coordinate to zero. Returns `None` if a used coordinate is not finite.
    pub(super) fn project(self, [x, y, z]: Point) -> Option<Point> {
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

pub(super) fn distance_squared(a: Point, b: Point) -> f64 {
    let [x, y, z] = [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
    x * x + y * y + z * z
}

/// Where a viewer is, relative to an object's cull distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Inside,
    /// Just past the cull distance. Here an object keeps its answer, so that it does not flicker.
    Margin,
    Outside,
}

impl Zone {
    /// `stretch` is the margin's outer radius, as a multiple of the cull distance.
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

/// The two edges between the zones. Only some crossings can change an object's answer.
#[derive(Clone, Copy)]
pub(super) struct Edges {
    /// The margin's outer radius, as a multiple of the cull distance.
    pub stretch: f64,
    /// Whether objects linger, so that a return from outside to the margin changes a verdict.
    pub lingers: bool,
}

impl Edges {
    /// Whether a change between two squared distances crosses an edge in a way that matters.
    #[inline(always)]
    pub fn crossed(self, [from, to]: [f64; 2], cull: f32) -> bool {
        let [from, to] = [from, to].map(|squared| Zone::of(squared, cull, self.stretch));
        (from != to) & ((to != Zone::Margin) | self.lingers & (from == Zone::Outside))
    }

    /// How much the distance can change before a crossing matters. For an object that is inside,
    /// only the outer edge counts: it stays near however often it crosses the inner edge.
    #[inline(always)]
    pub fn gap(self, distance_squared: f64, cull: f32) -> f64 {
        let (distance, cull) = (distance_squared.sqrt(), f64::from(cull));
        let to_outer = (distance - cull * self.stretch).abs();
        let to_inner =
            if distance_squared < cull * cull { to_outer } else { (distance - cull).abs() };
        if to_inner < to_outer { to_inner } else { to_outer }
    }
}

/// The range of distances from which a move of a given length can cross an edge.
#[derive(Clone, Copy)]
pub(super) struct Band {
    inner_squared: f64,
    outer_squared: f64,
}

impl Band {
    pub fn new(cull: f32, stretch: f64, length: f64) -> Self {
        // The length is padded by more than its rounding error.
        let (cull, length) = (f64::from(cull), length * 1.01 + f64::from(cull) * 1e-9);
        let (inner, outer) = ((cull - length).max(0.0), cull * stretch + length);
        Self { inner_squared: inner * inner, outer_squared: outer * outer }
    }

    pub fn contains(self, distance_squared: f64) -> bool {
        (distance_squared >= self.inner_squared) & (distance_squared <= self.outer_squared)
    }
}

/// A place from which a connection sees the world.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Viewpoint {
    position: Point,
    facing: Option<Point>,
    followed: Option<ObjectId>,
}

impl Viewpoint {
    /// The most that one connection can have.
    pub const MAX_PER_CONNECTION: usize = 64;

    /// A viewpoint that faces every way.
    pub fn at(position: [impl Into<f64>; 3]) -> Self {
        Self { position: position.map(Into::into), facing: None, followed: None }
    }

    /// A viewpoint that each tick moves to where an object is. A subobject is where its root is, and
    /// an attached object without a position is where its parent is.
    ///
    /// When the object ends or loses its position, the viewpoint stays where it was.
    pub fn following(object: impl Into<ObjectId>) -> Self {
        Self { followed: Some(object.into()), ..Self::at([0.0; 3]) }
    }

    /// Gives it a direction, of any length. Under a budget, objects in that direction are sent
    /// sooner.
    pub fn facing(self, direction: [impl Into<f64>; 3]) -> Self {
        Self { facing: Some(direction.map(Into::into)), ..self }
    }

    /// Where it is. One that follows an object is at the origin until a server is given it.
    pub fn position(&self) -> [f64; 3] {
        self.position
    }

    /// The way that it faces, if it was given one.
    pub fn direction(&self) -> Option<[f64; 3]> {
        self.facing
    }

    /// The object that it follows.
    pub fn followed(&self) -> Option<ObjectId> {
        self.followed
    }

    pub(crate) fn moved(self, position: Point) -> Self {
        Self { position, ..self }
    }

    /// The same place, without the object that it has followed there.
    pub(super) fn left_behind(self) -> Self {
        Self { followed: None, ..self }
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.position.iter().chain(self.facing.iter().flatten()).all(|value| value.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_axes_in_use_must_be_finite() {
        assert_eq!(Axes::Xz.project([1.0, f64::NAN, 3.0]), Some([1.0, 0.0, 3.0]));
        assert_eq!(Axes::Xz.project([1.0, 2.0, f64::INFINITY]), None);
    }

    #[test]
    fn entering_the_margin_matters_only_to_a_lingering_object() {
        let [inside, margin, outside] = [9.0, 10.0, 15.0].map(|distance| distance * distance);
        for lingers in [false, true] {
            let crossed = |from, to| Edges { stretch: 1.5, lingers }.crossed([from, to], 10.0);
            assert!(crossed(margin, inside) && crossed(margin, outside));
            assert!(!crossed(inside, margin));
            assert_eq!(crossed(outside, margin), lingers);
        }
    }
}
