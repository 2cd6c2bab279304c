//! The arena in a browser. `index.html` has the page's elements, and loads this as wasm.
//!
//! `session` is the game's loop, and the only file here that deals with the network.

mod canvas;
mod controls;
mod dom;
mod panels;
mod session;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use wasm_bindgen::prelude::*;
use web_sys::Event;

use self::canvas::Canvas;
use self::controls::Controls;
use self::panels::Panels;
use self::session::{Session, Status};
use crate::objects::Item;

struct Page {
    session: Session,
    controls: Controls,
    canvas: Canvas,
    panels: Panels,
}

type Shared = Rc<RefCell<Page>>;

#[wasm_bindgen(start)]
fn start() -> Result<(), JsError> {
    let session = Session::new()?;
    let (controls, canvas, panels) = (Controls::default(), Canvas::new(), Panels::default());
    let page = Rc::new(RefCell::new(Page { session, controls, canvas, panels }));
    controls::listen(&page);
    on(&page, "form", "submit", |page, event: Event| {
        event.prevent_default();
        page.session.join(&dom::input("name").value());
    });
    on(&page, "drop", "click", |page, _: Event| page.session.rejoin());
    for (id, item) in ["medkit", "cloak", "nova"].into_iter().zip(Item::ALL) {
        on(&page, id, "pointerdown", move |page, _: Event| page.controls.use_item = Some(item));
    }
    request_frame(page);
    Ok(())
}

/// Has `handle` called for each such event on an element, for as long as the page is open.
fn on<E: JsCast>(page: &Shared, id: &str, event: &str, handle: impl Fn(&mut Page, E) + 'static) {
    let page = page.clone();
    let listener = Closure::<dyn Fn(Event)>::new(move |event: Event| {
        // An event that the page's own frame has caused, such as a loss of focus, needs no answer.
        if let Ok(mut page) = page.try_borrow_mut() {
            handle(&mut page, event.unchecked_into());
        }
    });
    let listener = listener.into_js_value();
    dom::element(id)
        .add_event_listener_with_callback(event, listener.unchecked_ref())
        .unwrap_throw();
}

/// A browser runs no frames while the tab is hidden. The connection lasts, and catches up afterwards.
fn request_frame(page: Shared) {
    let frame = Closure::once_into_js(move |milliseconds: f64| {
        page.borrow_mut().frame(Duration::from_secs_f64(milliseconds.max(0.0) / 1000.0));
        request_frame(page);
    });
    dom::window().request_animation_frame(frame.unchecked_ref()).unwrap_throw();
}

impl Page {
    fn frame(&mut self, now: Duration) {
        let command = self.controls.take_command(now, self.canvas.centre());
        let notes = self.session.frame(now, self.panels.faults(), command);
        self.controls.is_active = self.session.status == Status::Playing;
        self.canvas.draw(now, &self.session.client, &self.controls);
        self.panels.show(now, &self.session, notes);
    }
}
