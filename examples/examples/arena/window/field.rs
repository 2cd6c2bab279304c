//! Draws the arena, as the server has it or as the client does.

use std::f32::consts::TAU;

use glam::Vec2;
use macroquad::prelude::{
    Color, Rect, draw_line, draw_poly, draw_poly_lines, draw_rectangle, draw_rectangle_lines,
};
use replicate_runtime::prelude::*;

use super::paint::{self, DIM, FLOOR, GRID, HEALTHY, OWN, SHOT, STEALTH, TEXT, TURRET, WALL};
use super::session::Session;
use crate::feed;
use crate::maps::{Map, Obstacle};
use crate::objects::{
    Door, FULL_HEALTH, Marker, PICKUP_CULL, PLAYER_CULL, Pickup, Player, SIZE, Shot, TURRET_CULL,
    Turret,
};
use crate::pilot::own_player;
use crate::simulate::RADIUS;

/// The opacity of an object of the server's that the client has no copy of.
const UNSEEN: f32 = 0.45;
const CULL_CIRCLES: [(f32, Color, &str); 3] = [
    (PLAYER_CULL, OWN, "players, shots"),
    (TURRET_CULL, TURRET, "turrets"),
    (PICKUP_CULL, HEALTHY, "pickups"),
];

/// One peer's objects, ready to draw.
pub struct Scene {
    own: Option<Handle<Player>>,
    /// The server's side is too crowded for that.
    names_circles: bool,
    map: Option<&'static Map>,
    doors: Vec<(Handle<Door>, Door)>,
    markers: Vec<(Handle<Marker>, Marker)>,
    pub players: Vec<(Handle<Player>, Player)>,
    pub shots: Vec<(Handle<Shot>, Shot)>,
    pub turrets: Vec<(Handle<Turret>, Turret)>,
    pub pickups: Vec<(Handle<Pickup>, Pickup)>,
    /// Where each parked shot's last life ended.
    pub parked: Vec<Vec2>,
}

impl Scene {
    pub fn of_server(session: &Session) -> Option<Self> {
        fn all<T: Replicated + Clone>(server: &Server) -> Vec<(Handle<T>, T)> {
            server.iter::<T>().map(|(handle, value)| (handle, value.clone())).collect()
        }
        let (server, map, me) = session.server()?;
        let mut players = server.iter::<Player>().map(|(player, _)| player);
        Some(Self {
            own: players.find(|&player| server.owner(player) == Some(me)),
            names_circles: false,
            map: Some(map),
            doors: all(server),
            markers: all(server),
            players: all(server),
            shots: all(server),
            turrets: all(server),
            pickups: all(server),
            parked: server.parked::<Shot>().map(|shot| shot.position).collect(),
        })
    }

    pub fn of_client(session: &Session) -> Self {
        fn all<T: Replicated + Clone + Default>(session: &Session) -> Vec<(Handle<T>, T)> {
            let client = session.client();
            let sample = |handle| Some((handle, client.sample(handle)?));
            match session.interpolates {
                true => client.drawn::<T>().filter_map(sample).collect(),
                false => {
                    client.iter::<T>().map(|(handle, newest)| (handle, newest.clone())).collect()
                }
            }
        }
        Self {
            own: own_player(session.client()).map(|(player, _)| player),
            names_circles: true,
            map: feed::map(session.client()),
            doors: all(session),
            markers: all(session),
            players: all(session),
            shots: all(session),
            turrets: all(session),
            pickups: all(session),
            parked: session.client().parked::<Shot>().map(|shot| shot.position).collect(),
        }
    }

    pub fn draw(&self, area: Rect, client: &Client) {
        let field = Field { area, scale: area.w / SIZE };
        let opacity =
            |id: ObjectId| if client.contains(id) || client.is_drawn(id) { 1.0 } else { UNSEEN };
        let own = self.players.iter().find(|&&(handle, _)| Some(handle) == self.own);
        let eye = own.map(|(_, player)| player.position);

        field.floor();
        self.map.iter().flat_map(|map| map.walls).for_each(|&wall| field.obstacle(wall, WALL));
        for (_, door) in &self.doors {
            let color = HEALTHY.with_alpha(if door.is_open { 0.12 } else { 0.7 });
            field.obstacle(Obstacle::of_door(door), color);
        }
        for (handle, marker) in &self.markers {
            let at = field.at(marker.position);
            draw_poly_lines(at.x, at.y, 3, 7.0, 90.0, 2.0, TEXT.with_alpha(opacity(handle.id())));
        }
        if let Some(eye) = eye {
            for (radius, color, label) in CULL_CIRCLES {
                field.cull_circle(eye, radius, color);
                if self.names_circles {
                    let inwards = if eye.y < SIZE / 2.0 { Vec2::Y } else { Vec2::NEG_Y };
                    let at = field.at(eye + inwards * (radius - 2.4)) + Vec2::Y * 4.0;
                    field.label(label, at, color.with_alpha(0.8));
                }
            }
        }
        // A prewarmed shot has not been anywhere yet.
        for &position in self.parked.iter().filter(|&&position| position != Vec2::ZERO) {
            parked_mark(field.at(position));
        }
        for (handle, pickup) in &self.pickups {
            let color = paint::of_item(pickup.item).with_alpha(opacity(handle.id()));
            pickup_mark(field.at(pickup.position), color);
        }
        for (handle, turret) in &self.turrets {
            field.turret(turret, opacity(handle.id()));
        }
        for (handle, shot) in &self.shots {
            let color = if shot.shooter.is_some() { SHOT } else { TURRET };
            shot_mark(field.at(shot.position), color.with_alpha(opacity(handle.id())));
        }
        for (handle, player) in &self.players {
            field.player(player, paint::of_team(player.team).with_alpha(opacity(handle.id())));
        }
        if let Some(at) = eye.map(|eye| field.at(eye)) {
            draw_poly(at.x, at.y, 12, 3.0, 0.0, TEXT);
        }
    }
}

struct Field {
    area: Rect,
    scale: f32,
}

impl Field {
    fn at(&self, position: Vec2) -> Vec2 {
        Vec2::new(self.area.x, self.area.y) + position * self.scale
    }

    fn floor(&self) {
        let Rect { x, y, w, h } = self.area;
        draw_rectangle(x, y, w, h, FLOOR);
        for line in 1..10 {
            let offset = (line as f32 * w / 10.0).round();
            draw_rectangle(x + offset, y, 1.0, h, GRID);
            draw_rectangle(x, y + offset, w, 1.0, GRID);
        }
    }

    fn obstacle(&self, Obstacle { centre, half }: Obstacle, color: Color) {
        let (corner, size) = (self.at(centre - half), 2.0 * half * self.scale);
        draw_rectangle(corner.x, corner.y, size.x, size.y, color);
    }

    /// Dashes make it easy to leave out what lies beyond the walls.
    fn cull_circle(&self, eye: Vec2, radius: f32, color: Color) {
        let is_inside = |point: Vec2| point.min_element() >= 0.0 && point.max_element() <= SIZE;
        let dashes = (radius * 2.5).round();
        for dash in 0..dashes as u32 {
            let ends = [0.0, 0.6]
                .map(|part| eye + Vec2::from_angle((dash as f32 + part) * TAU / dashes) * radius);
            if ends.into_iter().all(is_inside) {
                line(self.at(ends[0]), self.at(ends[1]), 1.5, color.with_alpha(0.55));
            }
        }
    }

    fn turret(&self, turret: &Turret, opacity: f32) {
        let (at, half) = (self.at(turret.position), RADIUS * self.scale);
        let color = if turret.alert { TURRET } else { DIM }.with_alpha(opacity);
        line(at, at + Vec2::from_angle(turret.aim) * half * 1.8, 4.0, color);
        draw_rectangle(at.x - half, at.y - half, 2.0 * half, 2.0 * half, FLOOR);
        if turret.alert {
            draw_rectangle(at.x - half, at.y - half, 2.0 * half, 2.0 * half, color);
        } else {
            draw_rectangle_lines(at.x - half, at.y - half, 2.0 * half, 2.0 * half, 4.0, color);
        }
        health_bar(at + Vec2::Y * (half + 4.0), turret.health, opacity);
        let state = if turret.alert { "awake" } else { "dormant" };
        self.label(state, at - Vec2::Y * (half + 6.0), color);
    }

    fn player(&self, player: &Player, color: Color) {
        let (at, radius) = (self.at(player.position), RADIUS * self.scale);
        let facing = Vec2::from_angle(player.heading) * radius;
        let above = at - Vec2::Y * (radius + 8.0);
        if player.stealthy {
            let color = STEALTH.with_alpha(color.a.max(0.7));
            draw_poly_lines(at.x, at.y, 32, radius - 2.0, 0.0, 2.0, color);
            line(at + facing, at + facing * 1.7, 3.0, color);
            self.label(&format!("{} (stealthy)", player.name), above, color);
        } else {
            draw_poly(at.x, at.y, 32, radius, 0.0, color);
            line(at + facing, at + facing * 1.7, 3.0, color);
            self.label(&player.name, above, color.with_alpha(color.a.max(0.7)));
        }
        health_bar(at + Vec2::Y * (radius + 4.0), player.health, color.a);
    }

    /// Centred text that stays within the walls.
    fn label(&self, text: &str, at: Vec2, color: Color) {
        let half = paint::width(text) / 2.0 + 2.0;
        let x = at.x.clamp(self.area.x + half, self.area.right() - half);
        paint::centred(text, x, at.y.max(self.area.y + 11.0), color);
    }
}

fn line(from: Vec2, to: Vec2, thickness: f32, color: Color) {
    draw_line(from.x, from.y, to.x, to.y, thickness, color);
}

fn health_bar(at: Vec2, health: u8, opacity: f32) {
    if health < FULL_HEALTH {
        let (x, y, share) =
            (at.x.round() - 11.0, at.y.round(), f32::from(health) / f32::from(FULL_HEALTH));
        draw_rectangle(x, y, 22.0, 3.0, DIM.with_alpha(0.35 * opacity));
        draw_rectangle(x, y, 22.0 * share, 3.0, HEALTHY.with_alpha(opacity));
    }
}

pub fn pickup_mark(at: Vec2, color: Color) {
    draw_poly(at.x, at.y, 4, 6.0, 0.0, color);
}

pub fn shot_mark(at: Vec2, color: Color) {
    draw_poly(at.x, at.y, 12, 3.0, 0.0, color);
}

pub fn parked_mark(at: Vec2) {
    for arm in [Vec2::new(2.5, 2.5), Vec2::new(2.5, -2.5)] {
        line(at - arm, at + arm, 1.2, DIM.with_alpha(0.7));
    }
}
