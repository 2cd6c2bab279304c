//! Scores that decide which objects go first when a connection's budget is tight.

use std::collections::BTreeMap;

use super::connections::ConnectionInterest;
use super::objects::Objects;
use super::scene::{Scene, Viewer};
use super::space::{Axes, Viewpoint, distance_squared};
use crate::base::id::ObjectId;
use crate::base::mask::ones;
use crate::server::world::{Point, World};

const VIEW_TARGET_WEIGHT: f64 = 4.0;
/// A higher priority counts as this.
const MAX_PRIORITY: f32 = 1e6;
/// A wait of this many ticks adds 1 to the priority, and the bonus grows with the fourth power of
/// the wait. So no priority, however high, keeps another object waiting for much over a minute.
const AGING_TICKS: f64 = 60.0;
/// A forced update's weighted priority. It is above any other, and a long wait still outgrows it.
const FORCED_PRIORITY: f64 = 2.0 * VIEW_TARGET_WEIGHT * MAX_PRIORITY as f64;

/// A rule of the game's. It gives the factor by which a root's priority counts for a connection.
pub(crate) type PriorityRule = Box<dyn Fn(ObjectId, &Viewer<'_>) -> f32 + Send + Sync>;

/// Scores objects for one connection.
pub(crate) struct Urgency<'a> {
    pub(super) world: &'a World,
    pub(super) objects: &'a Objects,
    pub(super) connection: &'a ConnectionInterest,
    pub(super) axes: Axes,
    /// By type.
    pub(super) rules: &'a BTreeMap<usize, PriorityRule>,
}

impl Urgency<'_> {
    /// Scores some roots of a block whose updates have waited since tick `since`, and shows `add`
    /// each score with the roots that have it. Higher scores go first.
    pub fn rank(&self, block: usize, roots: u64, since: u64, mut add: impl FnMut(f64, u64)) {
        let score = |slot| self.score(self.world.block(block).id(block, slot), since);
        // Without a viewpoint, only the game tells objects of one type apart.
        let target = self.connection.view_target.filter(|id| id.block() == block);
        let apart = match &self.connection.viewpoints[..] {
            [] if self.rule(block).is_none() => {
                self.objects.prioritized[block] | target.map_or(0, |id| id.bit())
            }
            _ => u64::MAX,
        };
        ones(roots & apart).for_each(|slot| add(score(slot), 1 << slot));
        ones(roots & !apart).take(1).for_each(|slot| add(score(slot), roots & !apart));
    }

    /// The same for one root.
    #[inline]
    pub fn score(&self, root: ObjectId, since: u64) -> f64 {
        let waited = (self.world.tick() - since + 1) as f64;
        waited * (self.priority(root, since) + (waited / AGING_TICKS).powi(4))
    }

    #[inline]
    fn rule(&self, block: usize) -> Option<&PriorityRule> {
        self.rules.get(&self.world.block(block).object_type())
    }

    /// An object's priority, weighted by the game's rule and by where it is.
    #[inline]
    fn priority(&self, id: ObjectId, since: u64) -> f64 {
        let Self { world, objects, connection, axes, .. } = *self;
        let (object, viewpoints) = (&objects[id], &connection.viewpoints[..]);
        let position = || {
            let own = objects.position(world, id);
            axes.project(own.or_else(|| objects.position(world, object.parent?))?)
        };
        let weight = match viewpoints.first().and_then(|_| position()) {
            _ if connection.view_target == Some(id) => VIEW_TARGET_WEIGHT,
            Some(position) => {
                let weight = |viewpoint| weight(axes, viewpoint, position, object.cull_distance);
                viewpoints.iter().map(weight).reduce(f64::max).unwrap_or(1.0)
            }
            None => 1.0,
        };
        let viewer = || Viewer::first(Scene::new(world, objects), connection);
        // `max` turns a NaN into 0. An object with no priority still gains by waiting.
        let factor = self.rule(id.block()).map_or(1.0, |rule| rule(id, &viewer()).max(0.0));
        let priority = f64::from((object.priority * factor).min(MAX_PRIORITY)) * weight;
        if object.forced_at >= since { FORCED_PRIORITY } else { priority }
    }
}

/// Falls from 2 at the viewpoint to 0.5 at the cull distance, and is halved straight behind it.
fn weight(axes: Axes, viewpoint: &Viewpoint, position: Point, cull_distance: f32) -> f64 {
    let project = |point| axes.project(point).unwrap_or_default();
    let from = project(viewpoint.position());
    let distance = distance_squared(position, from).sqrt();
    // Zero over zero is a NaN, which `min` ignores.
    let nearness = 2.0 / (1.0 + 3.0 * (distance / f64::from(cull_distance)).min(1.0));
    let cosine = viewpoint.direction().map(project).map_or(1.0, |facing| {
        let along: f64 = (0..3).map(|axis| facing[axis] * (position[axis] - from[axis])).sum();
        along / (distance * distance_squared(facing, [0.0; 3]).sqrt())
    });
    nearness * if cosine.is_nan() { 1.0 } else { 0.75 + 0.25 * cosine.clamp(-1.0, 1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weight_falls_with_distance_and_behind_the_viewer_and_is_never_nan() {
        let viewpoint = Viewpoint::at([0.0; 3]).facing([3.0, 0.0, 0.0]);
        let at = |x, cull| weight(Axes::Xyz, &viewpoint, [x, 0.0, 0.0], cull);
        assert_eq!([0.0, 100.0, 900.0, -100.0].map(|x| at(x, 100.0)), [2.0, 0.5, 0.5, 0.25]);
        assert_eq!(at(0.0, 0.0), 0.5);
    }
}
