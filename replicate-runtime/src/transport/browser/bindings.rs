//! The browser's objects that the transport uses.
//!
//! `web-sys` has them too, but only behind a compiler flag that every game would have to set.

use std::time::Duration;

use js_sys::{Function, Object, Promise, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    #[derive(Clone)]
    pub type WebTransport;
    #[wasm_bindgen(constructor, catch)]
    pub fn new(url: &str, options: &Object) -> Result<WebTransport, JsValue>;
    #[wasm_bindgen(method, getter)]
    pub fn ready(this: &WebTransport) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub fn closed(this: &WebTransport) -> Promise;
    #[wasm_bindgen(method, getter)]
    pub fn datagrams(this: &WebTransport) -> Duplex;
    #[wasm_bindgen(method, getter, js_name = incomingUnidirectionalStreams)]
    pub fn incoming_streams(this: &WebTransport) -> Readable;
    #[wasm_bindgen(method, js_name = createBidirectionalStream)]
    pub fn open_stream(this: &WebTransport) -> Promise;
    #[wasm_bindgen(method, catch)]
    pub fn close(this: &WebTransport) -> Result<(), JsValue>;

    /// A stream that goes both ways, or the datagrams.
    pub type Duplex;
    #[wasm_bindgen(method, getter)]
    pub fn readable(this: &Duplex) -> Readable;
    #[wasm_bindgen(method, getter)]
    pub fn writable(this: &Duplex) -> Writable;
    /// What the standard now has in place of the datagrams' `writable`.
    #[wasm_bindgen(method, catch, js_name = createWritable)]
    pub fn create_writable(this: &Duplex) -> Result<Writable, JsValue>;
    #[wasm_bindgen(method, getter, js_name = maxDatagramSize)]
    pub fn max_datagram_size(this: &Duplex) -> usize;

    pub type Readable;
    #[wasm_bindgen(method, js_name = getReader)]
    pub fn reader(this: &Readable) -> Reader;

    pub type Reader;
    #[wasm_bindgen(method)]
    fn read(this: &Reader) -> Promise;

    pub type Writable;
    #[wasm_bindgen(method, js_name = getWriter)]
    pub fn writer(this: &Writable) -> Writer;

    #[derive(Clone)]
    pub type Writer;
    #[wasm_bindgen(method)]
    fn write(this: &Writer, chunk: &Uint8Array) -> Promise;
    #[wasm_bindgen(method, js_name = close)]
    pub fn finish(this: &Writer) -> Promise;
    #[wasm_bindgen(method, getter, js_name = desiredSize)]
    pub fn room(this: &Writer) -> Option<f64>;

    type Response;
    fn fetch(url: &str, options: &Object) -> Promise;
    #[wasm_bindgen(method, getter)]
    fn status(this: &Response) -> u16;
    #[wasm_bindgen(method)]
    fn text(this: &Response) -> Promise;

    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &Function, milliseconds: f64);
}

impl Reader {
    /// The next chunk, or `None` at the stream's end.
    pub async fn next<T: JsCast>(&self) -> Result<Option<T>, JsValue> {
        let chunk = Reflect::get(&JsFuture::from(self.read()).await?, &"value".into())?;
        Ok((!chunk.is_undefined()).then(|| chunk.unchecked_into()))
    }
}

impl Writer {
    /// Does not wait. If the write fails, so does the reading of the join stream.
    pub fn send(&self, bytes: &[u8]) {
        ignore(&self.write(&bytes.into()));
    }
}

pub fn has_web_transport() -> bool {
    Reflect::has(&js_sys::global(), &"WebTransport".into()).unwrap_or(false)
}

/// Keeps a promise's failure out of the console.
pub fn ignore(promise: &Promise) {
    thread_local!(static NOTHING: Closure<dyn FnMut(JsValue)> = Closure::new(drop));
    NOTHING.with(|nothing| _ = promise.catch(nothing));
}

pub fn set(object: &JsValue, name: &str, value: impl Into<JsValue>) {
    _ = Reflect::set(object, &name.into(), &value.into());
}

pub async fn sleep(time: Duration) {
    let timer = Promise::new(&mut |wake, _| set_timeout(&wake, time.as_secs_f64() * 1000.0));
    _ = JsFuture::from(timer).await;
}

pub async fn fetch_text(url: &str) -> Result<String, JsValue> {
    let options = Object::new();
    set(&options, "cache", "no-store");
    let response: Response = JsFuture::from(fetch(url, &options)).await?.unchecked_into();
    match response.status() {
        200 => Ok(JsFuture::from(response.text()).await?.as_string().unwrap_or_default()),
        status => Err(format!("its status is {status}").into()),
    }
}

/// The text of an exception.
pub fn message(error: &JsValue) -> String {
    let message = Reflect::get(error, &"message".into()).ok().and_then(|it| it.as_string());
    message.or_else(|| error.as_string()).unwrap_or_default()
}
