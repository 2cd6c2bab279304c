//! The page's elements. Text only ever goes in as text, so a player's name cannot become markup.

use wasm_bindgen::prelude::*;
use web_sys::{Document, Element, HtmlInputElement, Storage, Window};

pub fn window() -> Window {
    web_sys::window().unwrap_throw()
}

fn document() -> Document {
    window().document().unwrap_throw()
}

pub fn element(id: &str) -> Element {
    document().get_element_by_id(id).unwrap_throw()
}

pub fn input(id: &str) -> HtmlInputElement {
    element(id).unchecked_into()
}

/// What the server has written into the page.
pub fn setting(name: &str) -> String {
    element("page").get_attribute(&format!("data-{name}")).unwrap_or_default()
}

/// It lasts for as long as the tab. A browser can refuse it.
pub fn storage() -> Option<Storage> {
    window().session_storage().ok().flatten()
}

pub fn set_text(id: &str, text: &str) {
    // A screen reader announces each write.
    if element(id).text_content().as_deref() != Some(text) {
        element(id).set_text_content(Some(text));
    }
}

pub fn set_attribute(id: &str, name: &str, value: &str) {
    element(id).set_attribute(name, value).unwrap_throw();
}

pub fn append(parent: &Element, tag: &str, class: &str, text: &str) -> Element {
    let child = document().create_element(tag).unwrap_throw();
    child.set_class_name(class);
    child.set_text_content(Some(text));
    parent.append_child(&child).unwrap_throw();
    child
}
