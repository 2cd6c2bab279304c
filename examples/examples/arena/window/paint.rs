//! The window's colours and text.

use macroquad::prelude::{Color, draw_text, measure_text};

use crate::objects::{Item, Team};

pub const WIDTH: f32 = 1120.0;
pub const HEIGHT: f32 = 836.0;
/// The built-in font is a pixel font, and is sharp only at multiples of this.
const FONT: f32 = 16.0;

pub const BACKGROUND: Color = Color::from_hex(0x0d1117);
pub const FLOOR: Color = Color::from_hex(0x161c26);
pub const GRID: Color = Color::from_hex(0x212937);
pub const WALL: Color = Color::from_hex(0x46536a);
pub const TEXT: Color = Color::from_hex(0xe6edf3);
pub const DIM: Color = Color::from_hex(0x97a3b4);
pub const OWN: Color = Color::from_hex(0x58b6ff);
const RED: Color = Color::from_hex(0xff7b72);
pub const TURRET: Color = Color::from_hex(0xffa657);
pub const SHOT: Color = Color::from_hex(0xfff0b3);
pub const HEALTHY: Color = Color::from_hex(0x56d364);
pub const STEALTH: Color = Color::from_hex(0xc79bff);

pub fn of_item(item: Item) -> Color {
    match item {
        Item::Medkit => HEALTHY,
        Item::Cloak => STEALTH,
        Item::Nova => Color::from_hex(0xf2d04b),
    }
}

pub fn of_team(team: Team) -> Color {
    if team == Team::Blue { OWN } else { RED }
}

/// Returns where the text ends.
pub fn text(text: &str, x: f32, y: f32, color: Color) -> f32 {
    x + draw_text(text, x.round(), y.round(), FONT, color).width
}

pub fn heading(text: &str, x: f32, y: f32) -> f32 {
    x + draw_text(text, x, y, 2.0 * FONT, TEXT).width
}

pub fn width(text: &str) -> f32 {
    measure_text(text, None, FONT as u16, 1.0).width
}

pub fn centred(label: &str, x: f32, y: f32, color: Color) {
    text(label, x - width(label) / 2.0, y, color);
}
