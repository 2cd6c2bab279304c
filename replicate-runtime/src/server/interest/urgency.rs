//! The order in which objects go when a budget is tight.

use super::Relevancy;
use super::connection::Outlook;
use super::space::{Viewpoint, distance_squared};
use crate::base::id::ObjectId;
use crate::server::world::{Point, World};

const VIEW_TARGET_WEIGHT: f64 = 4.0;
/// A higher priority counts as this.
const MAX_PRIORITY: f32 = 1e6;
/// After this many ticks a wait adds 1 to the priority, and it grows with the fourth power. So no
/// priority, however high, keeps another object waiting for much more than a minute.
const PATIENCE_TICKS: f64 = 60.0;
/// A forced update's weighted priority. It is above any other, and a wait still outgrows it.
const FORCED: f64 = 2.0 * VIEW_TARGET_WEIGHT * MAX_PRIORITY as f64;

pub(crate) struct Urgency<'a> {
    relevancy: &'a Relevancy,
    world: &'a World,
    outlook: &'a Outlook,
}

impl Urgency<'_> {
    #[inline]
    pub fn of(&self, id: ObjectId, since: u64) -> f64 {
        self.relevancy.urgency(self.world, self.outlook, id, since)
    }
}

impl Relevancy {
    pub fn urgency_for<'a>(&'a self, world: &'a World, connection: usize) -> Urgency<'a> {
        Urgency { relevancy: self, world, outlook: &self.outlooks[connection] }
    }

    /// The score of an object that has waited since `since`.
    #[inline]
    pub fn urgency(&self, world: &World, outlook: &Outlook, id: ObjectId, since: u64) -> f64 {
        let (site, tick) = (&self.sites[id], world.tick());
        let position = || {
            let own = self.sites.position(world, id);
            self.settings.axes.project(own.or_else(|| self.sites.position(world, site.parent?))?)
        };
        let weight = match outlook.viewpoints.first().and_then(|_| position()) {
            _ if outlook.view_target == Some(id) => VIEW_TARGET_WEIGHT,
            Some(position) => {
                let weight = |viewpoint| self.weight(viewpoint, position, site.cull_distance);
                outlook.viewpoints.iter().map(weight).reduce(f64::max).unwrap_or(1.0)
            }
            None => 1.0,
        };
        let waited = (tick - since + 1) as f64;
        let priority = f64::from(site.priority.min(MAX_PRIORITY)) * weight;
        let priority = if site.forced_at >= since { FORCED } else { priority };
        waited * (priority + (waited / PATIENCE_TICKS).powi(4))
    }

    /// From 2 at the viewer to 0.5 at the cull distance, and half of that straight behind it.
    fn weight(&self, viewpoint: &Viewpoint, position: Point, cull_distance: f32) -> f64 {
        let project = |point| self.settings.axes.project(point).unwrap_or_default();
        let from = project(viewpoint.position);
        let distance = distance_squared(position, from).sqrt();
        // `min` passes over a NaN, as zero over zero gives.
        let nearness = 2.0 / (1.0 + 3.0 * (distance / f64::from(cull_distance)).min(1.0));
        let cosine = viewpoint.facing.map(project).map_or(1.0, |facing| {
            let along: f64 = (0..3).map(|axis| facing[axis] * (position[axis] - from[axis])).sum();
            along / (distance * distance_squared(facing, [0.0; 3]).sqrt())
        });
        nearness * if cosine.is_nan() { 1.0 } else { 0.75 + 0.25 * cosine.clamp(-1.0, 1.0) }
    }
}
