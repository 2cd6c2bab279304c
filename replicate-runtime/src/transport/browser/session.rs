//! Opens a WebTransport session, speaks the join protocol on it, and queues the packets that arrive.

use std::time::Duration;

use js_sys::{Array, Date, Object, Uint8Array};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};

use super::bindings::{Duplex, Readable, Reader, WebTransport, ignore, message, set, sleep};
use super::link::Shared;
use crate::base::error::DisconnectReason;
use crate::base::limits::MAX_PACKET_SIZE;
use crate::transport::join::config::ConnectionConfig;
use crate::transport::join::{
    CLOSING_FRAME, Close, Ending, Error, GOODBYE_WAIT, Goodbye, MAX_WAIT, PACKETS_TO_CLIENT,
    PACKETS_TO_SERVER, PROTOCOL, Request, StreamReader,
};

/// A browser that gives up later than this has heard nothing. It refuses a certificate at once.
const SLOWEST_REFUSAL: Duration = Duration::from_secs(3);

/// Starts to join, and returns at once.
pub(super) fn start(shared: Shared, address: String, config: ConnectionConfig, request: Request) {
    let (watched, timeout) = (shared.clone(), config.timeout);
    spawn_local(async move {
        let Err(ending) = run(&shared, &address, &config, &request).await;
        shared.borrow_mut().end(ending);
    });
    spawn_local(async move {
        sleep(timeout).await;
        if watched.borrow().datagrams.is_none() {
            watched.borrow_mut().end(Error::NoAnswer.into());
        }
    });
}

async fn run(
    shared: &Shared,
    address: &str,
    config: &ConnectionConfig,
    request: &Request,
) -> Result<std::convert::Infallible, Ending> {
    let transport = connect(shared, address, config).await?;
    let stream: Duplex =
        JsFuture::from(transport.open_stream()).await.map_err(lost)?.unchecked_into();
    shared.borrow_mut().stream.insert(stream.writable().writer()).send(&request.encode());
    let (incoming, reader) = (stream.readable().reader(), &mut StreamReader::default());
    read(&incoming, reader, StreamReader::poll_answer).await?;

    let datagrams = transport.datagrams();
    // A browser's own queues hold only a few datagrams. The standard has renamed their limits.
    for (names, count) in [
        (["incomingHighWaterMark", "incomingMaxBufferedDatagrams"], PACKETS_TO_CLIENT),
        (["outgoingHighWaterMark", "outgoingMaxBufferedDatagrams"], PACKETS_TO_SERVER),
    ] {
        names.into_iter().for_each(|name| set(&datagrams, name, count as f64));
    }
    set(&datagrams, "outgoingMaxAge", MAX_WAIT.as_millis() as f64);
    spawn_local(receive_datagrams(shared.clone(), datagrams.readable().reader()));
    spawn_local(receive_streams(shared.clone(), transport.incoming_streams().reader()));
    let writer = datagrams.create_writable().unwrap_or_else(|_| datagrams.writable()).writer();
    shared.borrow_mut().datagrams = Some((datagrams, writer));
    Err(Ending::Goodbye(read(&incoming, reader, |it| it.poll_goodbye().map(Ok)).await?))
}

async fn connect(
    shared: &Shared,
    address: &str,
    config: &ConnectionConfig,
) -> Result<WebTransport, Ending> {
    let (options, hashes) = (Object::new(), Array::new());
    for fingerprint in config.trust.fingerprints().await? {
        let hash = Object::new();
        set(&hash, "algorithm", "sha-256");
        set(&hash, "value", Uint8Array::from(&fingerprint.to_bytes()[..]));
        hashes.push(&hash);
        set(&options, "serverCertificateHashes", &hashes);
    }
    if let Some(ending) = shared.borrow().ending.clone() {
        return Err(ending);
    }
    let transport = WebTransport::new(&format!("https://{address}/{PROTOCOL}"), &options);
    let transport = transport.map_err(|error| Error::address(address, message(&error)))?;
    ignore(&transport.closed());
    shared.borrow_mut().transport = Some(transport.clone());
    let start = Date::now();
    match JsFuture::from(transport.ready()).await {
        Ok(_) => Ok(transport),
        Err(_) if since(start) > SLOWEST_REFUSAL => Err(Error::NoAnswer.into()),
        Err(error) => Err(Error::BrowserHandshake(message(&error)).into()),
    }
}

/// Feeds the reader until `poll` has a result.
async fn read<T>(
    incoming: &Reader,
    reader: &mut StreamReader,
    poll: fn(&mut StreamReader) -> Option<Result<T, Ending>>,
) -> Result<T, Ending> {
    loop {
        if let Some(outcome) = poll(reader) {
            return outcome;
        }
        match incoming.next::<Uint8Array>().await.map_err(lost)? {
            Some(chunk) => reader.push(&chunk.to_vec()),
            None => reader.end(),
        }
    }
}

async fn receive_datagrams(shared: Shared, datagrams: Reader) {
    while let Ok(Some(datagram)) = datagrams.next::<Uint8Array>().await {
        shared.borrow_mut().push(datagram.to_vec());
    }
}

/// The server sends a packet on a stream of its own if it does not fit a datagram.
async fn receive_streams(shared: Shared, streams: Reader) {
    while let Ok(Some(stream)) = streams.next::<Readable>().await {
        let (chunks, mut packet) = (stream.reader(), Vec::new());
        while packet.len() <= MAX_PACKET_SIZE {
            match chunks.next::<Uint8Array>().await {
                Ok(Some(chunk)) => packet.extend(chunk.to_vec()),
                Ok(None) => {
                    shared.borrow_mut().push(packet);
                    break;
                }
                Err(_) => break,
            }
        }
    }
}

/// Delivers what the server must have, says goodbye, and waits for the server to close.
pub(super) async fn leave(shared: Shared, close: Close) {
    let goodbye = match close {
        Close::Now(goodbye) | Close::AfterRepeat(goodbye) => goodbye,
        Close::AfterClient(mut client) => {
            let start = Date::now();
            loop {
                let arrived = std::mem::take(&mut shared.borrow_mut().incoming);
                match client.step(since(start), arrived, |packet| shared.borrow_mut().send(packet))
                {
                    Some(goodbye) => break goodbye,
                    None => sleep(CLOSING_FRAME).await,
                }
            }
        }
    };
    let stream = shared.borrow_mut().stream.take();
    if let Some(stream) = stream {
        stream.send(&goodbye.encode());
        ignore(&stream.finish());
        sleep(GOODBYE_WAIT).await;
    }
    shared.borrow_mut().end(Ending::Goodbye(Goodbye::LEFT));
}

/// A browser does not say why a session has failed. The server closes one only after its goodbye.
fn lost(_error: JsValue) -> Ending {
    Error::Disconnected(DisconnectReason::TimedOut).into()
}

/// `start` is in the milliseconds of [`Date::now`].
fn since(start: f64) -> Duration {
    Duration::try_from_secs_f64((Date::now() - start) / 1000.0).unwrap_or_default()
}
