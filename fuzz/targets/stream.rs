//! The stream on which a client joins and either end says goodbye. Its reader is private to the runtime,
//! so its file is compiled here, with stand-ins for the two types that it takes from its parent.

#![no_main]

#[expect(dead_code, reason = "only the reader is fuzzed")]
#[path = "../../replicate-runtime/src/transport/join/stream.rs"]
mod stream;

mod base {
    pub use replicate_runtime as error;
    pub use replicate_runtime as ticket;
}

use stream::{Goodbye, StreamReader};

#[derive(Debug, PartialEq)]
enum Error {
    Protocol(&'static str),
}

impl Error {
    fn protocol(problem: &'static str) -> Self {
        Self::Protocol(problem)
    }
}

#[derive(Debug, PartialEq)]
enum Ending {
    Goodbye(Goodbye),
    Failed(Error),
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Reads the first message as a transport does, from pieces of `piece` bytes, and then any goodbye.
fn read<T>(
    bytes: &[u8],
    piece: usize,
    poll: fn(&mut StreamReader) -> Option<Result<T, Ending>>,
) -> Option<T> {
    let (mut reader, mut pieces) = (StreamReader::default(), bytes.chunks(piece));
    let mut feed = |reader: &mut StreamReader| match pieces.next() {
        Some(piece) => reader.push(piece),
        None => reader.end(),
    };
    let first = loop {
        match poll(&mut reader) {
            Some(outcome) => break outcome.ok()?,
            None => feed(&mut reader),
        }
    };
    let goodbye = loop {
        match reader.poll_goodbye() {
            Some(goodbye) => break goodbye,
            None => feed(&mut reader),
        }
    };
    let (code, payload) = goodbye.to_parts();
    assert_eq!(Goodbye::from_parts(code.into(), payload).encode(), goodbye.encode());
    Some(first)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece, bytes)) = input.split_first() else { return };
    let pieces = [usize::from(piece) + 1, usize::MAX];
    let [split, whole] = pieces.map(|piece| read(bytes, piece, StreamReader::poll_request));
    assert_eq!(split, whole);
    assert!(whole.is_none_or(|request| bytes.starts_with(&request.encode())));
    let [split, whole] = pieces.map(|piece| read(bytes, piece, StreamReader::poll_answer));
    assert_eq!(split, whole);
});
