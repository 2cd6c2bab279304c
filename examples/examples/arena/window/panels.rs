//! Lays out the window: the two fields, and the panels below them.

use glam::Vec2;
use macroquad::prelude::{Rect, clear_background};

use super::field::{self, Scene};
use super::paint::{self, BACKGROUND, DIM, HEALTHY, OWN, SHOT, TEXT, WIDTH};
use super::session::Session;
use crate::objects::{Item, Scoreboard};
use crate::pilot::own_player;

const MARGIN: f32 = 16.0;
const SIDE: f32 = (WIDTH - 3.0 * MARGIN) / 2.0;
const RIGHT: f32 = 2.0 * MARGIN + SIDE;
const TOP: f32 = 42.0;
const ROW: f32 = 18.0;
/// The baseline of the panels' first row.
const PANELS: f32 = TOP + SIDE + 50.0;

pub fn draw(session: &Session) {
    clear_background(BACKGROUND);
    match Scene::of_server(session) {
        Some(scene) => {
            side(MARGIN, "Server", "the truth; faded if your client lacks it", &scene, session)
        }
        None => {
            paint::centred("The server is in another process.", RIGHT / 2.0, TOP + SIDE / 2.0, DIM)
        }
    }
    let source = if session.interpolates { "interpolated" } else { "newest values" };
    side(RIGHT, "Your client", source, &Scene::of_client(session), session);

    session.traffic.draw(Rect::new(MARGIN, PANELS + 8.0, 310.0, 9.0 * ROW - 4.0));
    settings(MARGIN + 326.0, session);
    notes(RIGHT, session);
    footer(session);
}

fn side(x: f32, title: &str, subtitle: &str, scene: &Scene, session: &Session) {
    let end = paint::heading(title, x, TOP - 12.0);
    paint::text(subtitle, end + 12.0, TOP - 12.0, DIM);
    scene.draw(Rect::new(x, TOP, SIDE, SIDE), session.client());

    let y = TOP + SIDE + 20.0;
    let (players, turrets, pickups) =
        (scene.players.len(), scene.turrets.len(), scene.pickups.len());
    paint::text(&format!("players {players}  turrets {turrets}  pickups {pickups}"), x, y, TEXT);
    let pool = x + SIDE - 270.0;
    paint::text("shots:", pool, y, TEXT);
    field::shot_mark(Vec2::new(pool + 56.0, y - 4.0), SHOT);
    paint::text(&format!("{} in flight", scene.shots.len()), pool + 66.0, y, TEXT);
    field::parked_mark(Vec2::new(pool + 180.0, y - 4.0));
    paint::text(&format!("{} parked", scene.parked.len()), pool + 190.0, y, TEXT);
}

fn settings(x: f32, session: &Session) {
    let switch = |is_on| if is_on { "on" } else { "off" }.to_owned();
    // These two are the server's to decide.
    let aid = |is_on| switch(is_on || session.server().is_none());
    let round_trip = session.client().server_clock().map(|clock| clock.round_trip());
    let rows = [
        ("R T", "latency", format!("{} ms", session.faults.latency_ms)),
        ("F G", "jitter", format!("{} ms", session.faults.jitter_ms)),
        ("V B", "loss", format!("{}%", session.faults.loss_percent)),
        (
            "",
            "round trip",
            round_trip.map_or("-".to_owned(), |it| format!("{} ms", it.as_millis())),
        ),
        ("I", "interpolation", switch(session.interpolates)),
        ("Z", "prediction", aid(session.predicts)),
        ("X", "compensation", aid(session.compensates)),
        ("O", "autopilot", switch(session.autopilot)),
        ("P", "pause", switch(session.paused)),
    ];
    paint::text("Settings", x, PANELS, DIM);
    for (y, (keys, name, value)) in baselines().zip(rows) {
        paint::text(keys, x, y, OWN);
        paint::text(name, x + 36.0, y, DIM);
        paint::text(&value, x + 144.0, y, TEXT);
    }
}

fn notes(x: f32, session: &Session) {
    paint::text("Handlers and events", x, PANELS, DIM);
    for (y, note) in baselines().zip(&session.notes) {
        paint::text(note.source, x, y, HEALTHY);
        paint::text(&note.text, x + 160.0, y, TEXT);
    }

    let x = WIDTH - MARGIN - 70.0;
    paint::text("Knockouts", x, PANELS, DIM);
    let board = session.client().singleton::<Scoreboard>();
    let mut scores: Vec<_> = board.iter().flat_map(|(_, board)| board.rows.values()).collect();
    scores.sort_by_key(|score| std::cmp::Reverse(score.knockouts));
    for (y, score) in baselines().zip(scores) {
        paint::text(
            &format!("{:<5}{:>4}", score.name, score.knockouts),
            x,
            y,
            paint::of_team(score.team),
        );
    }
}

fn footer(session: &Session) {
    let (mut x, y) = (MARGIN, paint::HEIGHT - 16.0);
    for (keys, action) in [
        ("WASD", "move"),
        ("arrows", "fire"),
        ("E", "open"),
        ("Q", "mark"),
        ("N", "next map"),
        ("L", "drop link"),
    ] {
        x = paint::text(keys, x, y, OWN);
        x = paint::text(action, x + 8.0, y, DIM) + 14.0;
    }
    let Some((_, player)) = own_player(session.client()) else { return };
    x = paint::text(&format!("health {:<3}", player.health), RIGHT, y, TEXT);
    for (key, item) in (1..).zip(Item::ALL) {
        let count = player.stack_of(item).map_or(0, |(_, stack)| stack.count);
        x = paint::text(&key.to_string(), x + 28.0, y, OWN);
        field::pickup_mark(Vec2::new(x + 12.0, y - 4.0), paint::of_item(item));
        x = paint::text(
            &format!("{item} x{count}"),
            x + 24.0,
            y,
            if count > 0 { TEXT } else { DIM },
        );
    }
}

/// The rows under a panel's title.
fn baselines() -> impl Iterator<Item = f32> {
    (1..=9).map(|row| PANELS + 2.0 + row as f32 * ROW)
}
