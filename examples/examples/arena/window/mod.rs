//! `arena play`: the server's truth beside one client's view, or that view alone on a real server.

mod field;
mod graph;
mod keys;
mod paint;
mod panels;
mod session;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use macroquad::prelude::{Conf, KeyCode, get_frame_time, get_time, is_key_pressed, next_frame};

use self::session::Session;
use crate::Result;
use crate::options::Play;

/// After a longer frame than this the game falls behind, rather than run a burst of ticks.
const LONGEST_FRAME: f32 = 0.25;

pub fn run(options: Play) -> Result {
    // The window library panics without one.
    if cfg!(target_os = "linux") && std::env::var_os("DISPLAY").is_none_or(|name| name.is_empty()) {
        return Err("`play` needs an X11 display, and DISPLAY is not set".into());
    }
    let session = Session::new(&options)?;
    let conf = Conf {
        window_title: "replicate: arena".to_owned(),
        window_width: paint::WIDTH as i32,
        window_height: paint::HEIGHT as i32,
        window_resizable: false,
        sample_count: 4,
        ..Conf::default()
    };
    let outcome = Rc::new(RefCell::new(Ok(())));
    let slot = Rc::clone(&outcome);
    macroquad::Window::from_config(conf, async move {
        _ = slot.replace(show(session, options.seconds).await);
    });
    outcome.replace(Ok(()))
}

async fn show(mut session: Session, limit: Option<Duration>) -> Result {
    while !is_key_pressed(KeyCode::Escape) && limit.is_none_or(|it| get_time() < it.as_secs_f64()) {
        keys::read(&mut session)?;
        session.advance(Duration::from_secs_f32(get_frame_time().clamp(0.0, LONGEST_FRAME)))?;
        panels::draw(&session);
        next_frame().await;
    }
    Ok(())
}
