//! The keyboard, the mouse, and two sticks for thumbs.

use std::time::Duration;

use glam::Vec2;
use web_sys::{Event, KeyboardEvent, PointerEvent};

use super::{Shared, dom, on};
use crate::objects::Item;
use crate::pilot::Command;
use crate::simulate::Pad;

/// In CSS pixels, how far a thumb moves for full speed.
pub const STICK_RADIUS: f32 = 48.0;
/// The player tries the doors within reach this often.
const KNOCK_INTERVAL: Duration = Duration::from_millis(300);

/// It appears where a thumb comes down.
#[derive(Clone, Copy)]
pub struct Stick {
    pointer: i32,
    pub centre: Vec2,
    /// At most 1 long.
    pub tilt: Vec2,
}

#[derive(Default)]
pub struct Controls {
    /// False while the form has the keyboard.
    pub is_active: bool,
    pub use_item: Option<Item>,
    /// The one for walking, and the one for firing.
    pub sticks: [Option<Stick>; 2],
    /// By their places on the keyboard, so that any layout works.
    held: Vec<String>,
    /// A quick tap is down and up again within one frame.
    tapped: Vec<String>,
    mouse: Vec2,
    next_knock: Duration,
}

pub fn listen(page: &Shared) {
    on(page, "page", "keydown", |page, event: KeyboardEvent| {
        if page.controls.is_active && !(event.repeat() || event.ctrl_key() || event.meta_key()) {
            page.controls.press(event.code());
        }
    });
    on(page, "page", "keyup", |page, event: KeyboardEvent| page.controls.release(&event.code()));
    // A key that is let go in another window sends no event here.
    on(page, "page", "focusout", |page, _: Event| page.controls.held.clear());
    on(page, "field", "pointerdown", |page, event| page.controls.touch(&event));
    on(page, "field", "pointermove", |page, event| page.controls.drag(&event));
    for name in ["pointerup", "pointercancel"] {
        on(page, "field", name, |page, event| page.controls.lift(&event));
    }
}

fn place(event: &PointerEvent) -> Vec2 {
    Vec2::new(event.client_x() as f32, event.client_y() as f32)
}

impl Controls {
    fn press(&mut self, key: String) {
        self.held.push(key.clone());
        self.tapped.push(key);
    }

    fn release(&mut self, key: &str) {
        self.held.retain(|held| held != key);
    }

    fn touch(&mut self, event: &PointerEvent) {
        let field = dom::element("field");
        _ = field.set_pointer_capture(event.pointer_id());
        if event.pointer_type() == "mouse" {
            self.mouse = place(event);
            self.press("Mouse".to_owned());
        } else {
            let stick =
                Stick { pointer: event.pointer_id(), centre: place(event), tilt: Vec2::ZERO };
            self.sticks[usize::from(2 * event.client_x() > field.client_width())] = Some(stick);
        }
    }

    fn drag(&mut self, event: &PointerEvent) {
        match self.sticks.iter_mut().flatten().find(|it| it.pointer == event.pointer_id()) {
            Some(stick) => {
                stick.tilt = ((place(event) - stick.centre) / STICK_RADIUS).clamp_length_max(1.0);
            }
            None => self.mouse = place(event),
        }
    }

    fn lift(&mut self, event: &PointerEvent) {
        self.release("Mouse");
        for stick in &mut self.sticks {
            stick.take_if(|it| it.pointer == event.pointer_id());
        }
    }

    /// This frame's wishes. The player is drawn at `player`, in CSS pixels.
    pub fn take_command(&mut self, now: Duration, player: Vec2) -> Command {
        let tapped = std::mem::take(&mut self.tapped);
        let is_down = |key: &str| self.held.iter().chain(&tapped).any(|it| it == key);
        let direction = |keys: [&str; 4]| {
            let [up, left, down, right] = keys.map(|key| f32::from(is_down(key)));
            Vec2::new(right - left, down - up).normalize_or_zero()
        };
        let [walk, fire] = self.sticks.map(|stick| stick.map_or(Vec2::ZERO, |it| it.tilt));
        let aim = match is_down("Mouse") {
            true => (self.mouse - player).normalize_or(Vec2::X),
            false => fire + direction(["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"]),
        };
        let direction = (walk + direction(["KeyW", "KeyA", "KeyS", "KeyD"])).clamp_length_max(1.0);
        let mut items = ["Digit1", "Digit2", "Digit3"].into_iter().zip(Item::ALL);
        let by_key = items.find(|(key, _)| tapped.iter().any(|it| it == key)).map(|(_, item)| item);
        let open = now >= self.next_knock;
        if open {
            self.next_knock = now + KNOCK_INTERVAL;
        }
        Command {
            pad: Pad { direction, aim: aim.to_angle(), fire: aim.length() > 0.3 },
            use_item: self.use_item.take().or(by_key),
            mark: None,
            open,
        }
    }
}
