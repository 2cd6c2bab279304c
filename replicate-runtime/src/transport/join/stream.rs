//! The bytes on the reliable stream that a client opens to join.
//!
//! | From | Message | Bytes |
//! |---|---|---|
//! | Client | Request | A 16-bit little-endian length, then the token. If the length's top bit is set, a ticket follows. |
//! | Server | Answer | A zero byte to accept the client, or a goodbye to refuse it |
//! | Either, later | Goodbye | A code, a payload, then the end of the stream |

use super::{Ending, Error};
use crate::base::error::DisconnectReason;
use crate::base::ticket::ResumeTicket;

/// A native peer gives this as QUIC's ALPN, and a browser as its path. Raise the number with any change
/// to this format, or to how packets travel beside it.
pub(crate) const PROTOCOL: &str = "replicate/2";
pub(crate) const MAX_TOKEN_BYTES: usize = 8192;
/// The answer that accepts a client. No goodbye has this code.
pub(crate) const ACCEPTED: u8 = 0;
/// A reader stops waiting for the end of a goodbye that is longer than this.
const MAX_GOODBYE_BYTES: usize = 1024;
const HAS_TICKET: u16 = 1 << 15;

/// What a client says to join.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Request {
    pub token: Vec<u8>,
    pub ticket: Option<ResumeTicket>,
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        debug_assert!(self.token.len() <= MAX_TOKEN_BYTES, "the settings have been checked");
        let length = self.token.len() as u16 | self.ticket.map_or(0, |_| HAS_TICKET);
        let ticket = self.ticket.map(ResumeTicket::to_bytes);
        [&length.to_le_bytes(), &self.token[..], ticket.as_slice().as_flattened()].concat()
    }
}

/// Why one end is closing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Goodbye {
    /// The game has left, or has dropped its listener or connection.
    Left(String),
    /// The `Server` or `Client` has closed the connection. This is its close packet.
    Closed(Vec<u8>),
    Rejected(String),
    Full,
    /// The player goes on over another link, or means to.
    Replaced,
    /// The listener takes no page of this origin.
    RefusedOrigin(String),
}

impl Goodbye {
    /// A goodbye that gives no reason.
    pub const LEFT: Self = Self::Left(String::new());

    pub fn encode(&self) -> Vec<u8> {
        let (code, payload) = self.to_parts();
        [&[code], payload].concat()
    }

    /// The code and the payload. A long text is cut short.
    pub fn to_parts(&self) -> (u8, &[u8]) {
        fn cut(text: &str) -> &[u8] {
            &text.as_bytes()[..text.floor_char_boundary(DisconnectReason::MAX_MESSAGE_LEN)]
        }
        match self {
            Self::Left(message) => (1, cut(message)),
            Self::Closed(packet) => (2, packet),
            Self::Rejected(message) => (3, cut(message)),
            Self::Full => (4, &[]),
            Self::Replaced => (5, &[]),
            Self::RefusedOrigin(origin) => (6, cut(origin)),
        }
    }

    /// An unknown code reads as `Left`.
    pub fn from_parts(code: u64, payload: &[u8]) -> Self {
        let text = || String::from_utf8_lossy(payload).into_owned();
        match code {
            2 => Self::Closed(payload.to_vec()),
            3 => Self::Rejected(text()),
            4 => Self::Full,
            5 => Self::Replaced,
            6 => Self::RefusedOrigin(text()),
            _ => Self::Left(text()),
        }
    }
}

/// Parses the peer's side of the stream, however its bytes are split.
///
/// Each `poll` method returns `None` while it needs more bytes. The buffer stays bounded if the
/// caller pushes only then.
#[derive(Default)]
pub(crate) struct StreamReader {
    unread: Vec<u8>,
    has_ended: bool,
}

impl StreamReader {
    pub fn push(&mut self, bytes: &[u8]) {
        debug_assert!(!self.has_ended);
        self.unread.extend_from_slice(bytes);
    }

    /// Notes that the peer has finished its side of the stream.
    pub fn end(&mut self) {
        self.has_ended = true;
    }

    /// On the server: takes the client's request.
    pub fn poll_request(&mut self) -> Option<Result<Request, Ending>> {
        let Some((length, rest)) = self.unread.split_first_chunk() else {
            return self.incomplete();
        };
        let length = u16::from_le_bytes(*length);
        let ticket_length = if length & HAS_TICKET == 0 { 0 } else { ResumeTicket::LEN };
        let length = usize::from(length & !HAS_TICKET);
        if length > MAX_TOKEN_BYTES {
            return Some(Err(Error::protocol("the token is too long").into()));
        }
        let Some((request, rest)) = rest.split_at_checked(length + ticket_length) else {
            return self.incomplete();
        };
        let (token, ticket) = request.split_at(length);
        let request = Request { token: token.to_vec(), ticket: ResumeTicket::from_bytes(ticket) };
        self.unread = rest.to_vec();
        Some(Ok(request))
    }

    /// On the client: takes the server's answer. A refusal is an error.
    pub fn poll_answer(&mut self) -> Option<Result<(), Ending>> {
        match self.unread.first() {
            None => self.incomplete(),
            Some(&ACCEPTED) => {
                self.unread.remove(0);
                Some(Ok(()))
            }
            Some(_) => Some(Err(Ending::Goodbye(self.poll_goodbye()?))),
        }
    }

    /// After the request or the answer: reads the peer's goodbye.
    pub fn poll_goodbye(&self) -> Option<Goodbye> {
        let is_complete = self.has_ended || self.unread.len() > MAX_GOODBYE_BYTES;
        is_complete.then(|| match self.unread.split_first() {
            Some((&code, payload)) => Goodbye::from_parts(code.into(), payload),
            None => Goodbye::LEFT,
        })
    }

    fn incomplete<T>(&self) -> Option<Result<T, Ending>> {
        self.has_ended.then(|| Err(Error::protocol("the stream ended early").into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended_after(bytes: &[u8]) -> StreamReader {
        StreamReader { unread: bytes.to_vec(), has_ended: true }
    }

    fn request(token: &[u8]) -> Request {
        Request { token: token.to_vec(), ticket: None }
    }

    fn is_protocol_error<T>(outcome: Option<Result<T, Ending>>) -> bool {
        matches!(outcome, Some(Err(Ending::Failed(Error::Protocol(_)))))
    }

    #[test]
    fn the_bytes_are_those_that_released_peers_expect() {
        assert_eq!(request(b"key").encode(), b"\x03\x00key");
        assert_eq!(Goodbye::Left("a".to_owned()).encode(), b"\x01a");
        assert_eq!(Goodbye::Closed(vec![9]).encode(), [2, 9]);
        assert_eq!(Goodbye::Rejected("b".to_owned()).encode(), b"\x03b");
        assert_eq!(Goodbye::Full.encode(), [4]);
    }

    #[test]
    fn a_request_is_read_once_its_last_byte_has_come() {
        let requests = [0, 3, MAX_TOKEN_BYTES].map(|length| request(&vec![7; length]));
        let ticket = ResumeTicket::from_bytes(&[9; ResumeTicket::LEN]);
        let returning = requests.clone().map(|request| Request { ticket, ..request });
        for request in requests.into_iter().chain(returning) {
            let mut reader = StreamReader::default();
            for byte in request.encode() {
                assert_eq!(reader.poll_request(), None);
                reader.push(&[byte]);
            }
            assert_eq!(reader.poll_request(), Some(Ok(request)));
        }
    }

    #[test]
    fn a_long_token_is_refused_by_its_length_alone() {
        let mut reader = StreamReader::default();
        reader.push(&(MAX_TOKEN_BYTES as u16 + 1).to_le_bytes());
        assert!(is_protocol_error(reader.poll_request()));
    }

    #[test]
    fn a_stream_that_ends_early_is_an_error() {
        assert!(is_protocol_error(ended_after(b"\x03").poll_request()));
        assert!(is_protocol_error(ended_after(b"\x03\x00ke").poll_request()));
        assert!(is_protocol_error(ended_after(b"").poll_answer()));
    }

    #[test]
    fn a_goodbye_can_arrive_together_with_the_message_before_it() {
        let goodbye = Goodbye::Closed(vec![1, 2, 3]);
        let mut server = ended_after(&[request(b"key").encode(), goodbye.encode()].concat());
        assert_eq!(server.poll_request(), Some(Ok(request(b"key"))));
        assert_eq!(server.poll_goodbye(), Some(goodbye.clone()));

        let mut client = ended_after(&[vec![ACCEPTED], goodbye.encode()].concat());
        assert_eq!(client.poll_answer(), Some(Ok(())));
        assert_eq!(client.poll_goodbye(), Some(goodbye));
    }

    #[test]
    fn a_rejection_waits_for_the_end_and_is_cut_between_characters() {
        let mut reader = StreamReader::default();
        reader.push(&Goodbye::Rejected("€".repeat(100)).encode());
        assert_eq!(reader.poll_answer(), None);
        reader.end();
        let cut = Goodbye::Rejected("€".repeat(DisconnectReason::MAX_MESSAGE_LEN / 3));
        assert_eq!(reader.poll_answer(), Some(Err(Ending::Goodbye(cut))));
    }

    #[test]
    fn an_endless_goodbye_is_not_waited_for() {
        let mut reader = StreamReader::default();
        reader.push(&[4; MAX_GOODBYE_BYTES]);
        assert_eq!(reader.poll_goodbye(), None);
        reader.push(&[4]);
        assert_eq!(reader.poll_goodbye(), Some(Goodbye::Full));
    }
}
