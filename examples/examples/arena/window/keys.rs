//! The keyboard.

use glam::Vec2;
use macroquad::input::{KeyCode as Key, is_key_down, is_key_pressed};

use super::session::Session;
use crate::Result;
use crate::objects::Item;
use crate::pilot::{Command, own_player};
use crate::simulate::Pad;

pub fn read(session: &mut Session) -> Result {
    if !session.autopilot {
        let aim = direction([Key::Up, Key::Left, Key::Down, Key::Right]);
        let direction = direction([Key::W, Key::A, Key::S, Key::D]);
        let mut items = [Key::Key1, Key::Key2, Key::Key3].into_iter().zip(Item::ALL);
        let here = own_player(session.client()).map(|(_, player)| player.position);
        session.command = Command {
            pad: Pad { direction, aim: aim.to_angle(), fire: aim != Vec2::ZERO },
            use_item: items.find(|&(key, _)| is_key_pressed(key)).map(|(_, item)| item),
            mark: here.filter(|_| is_key_pressed(Key::Q)),
            open: is_key_pressed(Key::E),
        };
    }

    let faults = &mut session.faults;
    adjust(&mut faults.latency_ms, [Key::R, Key::T], 25, 500);
    adjust(&mut faults.jitter_ms, [Key::F, Key::G], 20, 200);
    adjust(&mut faults.loss_percent, [Key::V, Key::B], 5, 60);

    session.interpolates ^= is_key_pressed(Key::I);
    session.predicts ^= is_key_pressed(Key::Z);
    session.compensates ^= is_key_pressed(Key::X);
    session.autopilot ^= is_key_pressed(Key::O);
    session.paused ^= is_key_pressed(Key::P);
    if is_key_pressed(Key::L) {
        session.reconnect();
    }
    if is_key_pressed(Key::N) { session.next_map() } else { Ok(()) }
}

/// From the keys for up, left, down and right.
fn direction(keys: [Key; 4]) -> Vec2 {
    // A quick tap is down and up again within one frame.
    let [up, left, down, right] =
        keys.map(|key| f32::from(is_key_down(key) || is_key_pressed(key)));
    Vec2::new(right - left, down - up).normalize_or_zero()
}

fn adjust(value: &mut u32, [less, more]: [Key; 2], step: u32, most: u32) {
    if is_key_pressed(less) {
        *value = value.saturating_sub(step);
    }
    if is_key_pressed(more) {
        *value = most.min(*value + step);
    }
}
