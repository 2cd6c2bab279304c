//! Draws what the client has, around its own player.

use std::f64::consts::TAU;
use std::time::Duration;

use glam::Vec2;
use replicate_runtime::prelude::*;
use wasm_bindgen::prelude::*;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use super::controls::{Controls, STICK_RADIUS};
use super::dom;
use crate::feed;
use crate::maps::Obstacle;
use crate::objects::{
    Door, FULL_HEALTH, Item, Marker, PLAYER_CULL, Pickup, Player, SIZE, Shot, Team, Turret,
};
use crate::pilot::own_player;
use crate::simulate::RADIUS;

/// How much of the arena the window's shorter side shows.
const VIEW: f32 = 56.0;
const BACKGROUND: &str = "#0d1117";
const TEXT: &str = "#e6edf3";
const GREEN: &str = "#56d364";
const ORANGE: &str = "#ffa657";

pub struct Canvas {
    element: HtmlCanvasElement,
    pen: CanvasRenderingContext2d,
    /// In CSS pixels.
    size: Vec2,
    eye: Vec2,
}

fn samples<T: Replicated + Default>(client: &Client) -> impl Iterator<Item = T> {
    client.drawn::<T>().filter_map(|handle| client.sample(handle))
}

fn team_color(team: Team) -> &'static str {
    if team == Team::Blue { "#58b6ff" } else { "#ff7b72" }
}

impl Canvas {
    pub fn new() -> Self {
        let element: HtmlCanvasElement = dom::element("field").unchecked_into();
        let pen = element.get_context("2d").unwrap_throw().unwrap_throw().unchecked_into();
        Self { element, pen, size: Vec2::ONE, eye: Vec2::splat(SIZE / 2.0) }
    }

    /// Where the player is drawn, in CSS pixels.
    pub fn centre(&self) -> Vec2 {
        self.size / 2.0
    }

    pub fn draw(&mut self, now: Duration, client: &Client, controls: &Controls) {
        let density = self.fit_window();
        let me = own_player(client).and_then(|(me, _)| client.sample(me));
        self.eye = me.as_ref().map_or(self.eye, |me| me.position);
        self.set_view(density, Vec2::ZERO);
        self.rectangle(self.centre(), self.centre(), BACKGROUND);

        let scale = self.size.min_element() / VIEW;
        self.set_view(density * scale, density * (self.centre() - self.eye * scale));
        self.floor(client);
        samples(client).for_each(|pickup| self.pickup(&pickup, now));
        samples(client).for_each(|turret| self.turret(&turret));
        samples(client).for_each(|shot| self.shot(&shot));
        samples(client).for_each(|player| self.player(&player, scale));
        self.fog();
        // Teammates point out places at any distance.
        for (_, marker) in client.iter::<Marker>() {
            self.ring(marker.position, 1.0 + now.as_secs_f32().fract(), 0.2, "#e6edf380");
        }

        self.set_view(density, Vec2::ZERO);
        for stick in controls.sticks.iter().flatten() {
            self.ring(stick.centre, STICK_RADIUS, 2.0, "#e6edf350");
            self.disc(stick.centre + stick.tilt * STICK_RADIUS, 20.0, "#e6edf350");
        }
    }

    /// Returns the device's pixels for each of CSS.
    fn fit_window(&mut self) -> f32 {
        let density = dom::window().device_pixel_ratio() as f32;
        self.size =
            Vec2::new(self.element.client_width() as f32, self.element.client_height() as f32);
        let [width, height] = (self.size * density).to_array().map(|side| side.round() as u32);
        if [self.element.width(), self.element.height()] != [width, height] {
            self.element.set_width(width);
            self.element.set_height(height);
        }
        density
    }

    fn set_view(&self, scale: f32, origin: Vec2) {
        _ = self.pen.set_transform(
            scale.into(),
            0.0,
            0.0,
            scale.into(),
            origin.x.into(),
            origin.y.into(),
        );
    }

    fn floor(&self, client: &Client) {
        let half = SIZE / 2.0;
        self.rectangle(Vec2::splat(half), Vec2::splat(half + 0.5), "#46536a");
        self.rectangle(Vec2::splat(half), Vec2::splat(half), "#1a2230");
        for line in (1..20).map(|line| line as f32 * SIZE / 20.0) {
            self.rectangle(Vec2::new(line, half), Vec2::new(0.05, half), "#253044");
            self.rectangle(Vec2::new(half, line), Vec2::new(half, 0.05), "#253044");
        }
        for wall in feed::map(client).iter().flat_map(|map| map.walls) {
            self.rectangle(wall.centre, wall.half, "#5a6a86");
        }
        for (_, door) in client.iter::<Door>() {
            let Obstacle { centre, half } = Obstacle::of_door(door);
            self.rectangle(centre, half, if door.is_open { "#56d36420" } else { "#56d364b0" });
        }
    }

    /// Darkens what lies beyond the distance at which players are sent.
    fn fog(&self) {
        let ([x, y], reach) = (self.eye.to_array().map(f64::from), f64::from(PLAYER_CULL));
        let Ok(fog) = self.pen.create_radial_gradient(x, y, 0.75 * reach, x, y, reach) else {
            return;
        };
        _ = fog.add_color_stop(0.0, "#0d111700").and(fog.add_color_stop(1.0, "#0d1117a0"));
        self.pen.set_fill_style_canvas_gradient(&fog);
        self.pen.fill_rect(-1.0, -1.0, f64::from(SIZE) + 2.0, f64::from(SIZE) + 2.0);
    }

    fn pickup(&self, pickup: &Pickup, now: Duration) {
        let color = match pickup.item {
            Item::Medkit => GREEN,
            Item::Cloak => "#c79bff",
            Item::Nova => "#f2d04b",
        };
        self.disc(pickup.position, 0.7, color);
        self.ring(pickup.position, 1.2 + 0.15 * (4.0 * now.as_secs_f32()).sin(), 0.12, color);
    }

    fn turret(&self, turret: &Turret) {
        let (at, color) = (turret.position, if turret.alert { ORANGE } else { "#6e7b90" });
        self.line(at, at + Vec2::from_angle(turret.aim) * RADIUS * 1.8, 0.8, color);
        self.rectangle(at, Vec2::splat(RADIUS * 0.85), color);
        self.health(at, turret.health);
    }

    fn shot(&self, shot: &Shot) {
        self.disc(shot.position, 0.75, shot.team.map_or(ORANGE, team_color));
        self.disc(shot.position, 0.4, "#fff8dc");
    }

    fn player(&self, player: &Player, scale: f32) {
        let (at, color) = (player.position, team_color(player.team));
        self.pen.set_global_alpha(if player.stealthy { 0.35 } else { 1.0 });
        self.line(at, at + Vec2::from_angle(player.heading) * RADIUS * 1.7, 0.7, color);
        self.disc(at, RADIUS, color);
        self.disc(at, RADIUS * 0.45, if at == self.eye { TEXT } else { "#0d111760" });
        self.health(at, player.health);

        // Some browsers round the size of a font, so the name is drawn in pixels.
        self.pen.save();
        _ = self.pen.translate(at.x.into(), (at.y - RADIUS - 1.6).into());
        _ = self.pen.scale(scale.recip().into(), scale.recip().into());
        self.pen.set_font("600 13px system-ui, sans-serif");
        self.pen.set_text_align("center");
        self.pen.set_fill_style_str(TEXT);
        _ = self.pen.fill_text(&player.name, 0.0, 0.0);
        self.pen.restore();
        self.pen.set_global_alpha(1.0);
    }

    fn health(&self, of: Vec2, health: u8) {
        if health < FULL_HEALTH {
            let left = of + Vec2::new(-RADIUS, RADIUS + 1.5);
            let to = |share: f32| left + Vec2::X * 2.0 * RADIUS * share;
            self.line(left, to(1.0), 0.35, "#ffffff30");
            self.line(left, to(f32::from(health) / f32::from(FULL_HEALTH)), 0.35, GREEN);
        }
    }
}

/// Shapes.
impl Canvas {
    fn rectangle(&self, centre: Vec2, half: Vec2, color: &str) {
        let (corner, size) = (centre - half, 2.0 * half);
        self.pen.set_fill_style_str(color);
        self.pen.fill_rect(corner.x.into(), corner.y.into(), size.x.into(), size.y.into());
    }

    fn circle(&self, centre: Vec2, radius: f32) {
        self.pen.begin_path();
        _ = self.pen.arc(centre.x.into(), centre.y.into(), radius.into(), 0.0, TAU);
    }

    fn disc(&self, centre: Vec2, radius: f32, color: &str) {
        self.circle(centre, radius);
        self.pen.set_fill_style_str(color);
        self.pen.fill();
    }

    fn ring(&self, centre: Vec2, radius: f32, width: f32, color: &str) {
        self.circle(centre, radius);
        self.stroke(width, color);
    }

    fn line(&self, from: Vec2, to: Vec2, width: f32, color: &str) {
        self.pen.begin_path();
        self.pen.move_to(from.x.into(), from.y.into());
        self.pen.line_to(to.x.into(), to.y.into());
        self.stroke(width, color);
    }

    fn stroke(&self, width: f32, color: &str) {
        self.pen.set_line_width(width.into());
        self.pen.set_stroke_style_str(color);
        self.pen.stroke();
    }
}
