//! Takes the channel messages out of an honest client's packets, and wraps any bytes as a message.
//! Calls and writes can then be mutated and reordered without breaking their framing.

const FRAGMENT_BYTES: usize = 192;
const KIND_AND_SESSION_BITS: usize = 34;
/// The widths of the fields that give the width of a number, and of a count of bytes.
const NUMBER: u32 = 6;
const COUNT: u32 = 4;
const RELIABLE: u64 = 0;
const UNRELIABLE: u64 = 1;
const RECEIPT: u64 = 2;
/// A whole message of inputs, without a number or a label. It is wrapped as an unreliable message.
const STEP: u64 = 3;
const STEP_TOPIC: u8 = 10;

pub fn unpack(bytes: &[u8]) -> Vec<bool> {
    bytes.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1)).collect()
}

pub fn pack(bits: &[bool]) -> Vec<u8> {
    bits.chunks(8).map(|byte| number(byte) as u8).collect()
}

fn number(bits: &[bool]) -> u64 {
    bits.iter().rev().fold(0, |number, &bit| number << 1 | u64::from(bit))
}

struct Reader<'a>(&'a [bool]);

impl Reader<'_> {
    fn bits(&mut self, len: u32) -> u64 {
        number(self.0.split_off(..len as usize).expect("the packet is an honest one"))
    }

    fn flag(&mut self) -> bool {
        self.bits(1) == 1
    }

    fn small(&mut self) -> u64 {
        let len = (0..).find(|_| self.flag()).unwrap();
        (1 << len | self.bits(len)) - 1
    }

    fn sized(&mut self, field: u32) -> u64 {
        (self.bits(field) as u32).checked_sub(1).map_or(0, |len| 1 << len | self.bits(len))
    }

    fn bytes(&mut self) -> Vec<u8> {
        (0..self.sized(COUNT)).map(|_| self.bits(8) as u8).collect()
    }

    fn topic(&mut self) -> u8 {
        let topic = self.small() as u8;
        // A resent call has its age in place of a tick.
        self.flag().then(|| self.sized(NUMBER));
        topic
    }

    fn skip_acknowledgement(&mut self) {
        self.bits(KIND_AND_SESSION_BITS as u32);
        if self.flag() {
            self.bits(16);
            self.flag().then(|| self.small());
            self.small();
            while self.flag() {
                _ = [self.small(), self.small()];
            }
        }
    }
}

struct Writer(Vec<bool>);

impl Writer {
    fn bits(&mut self, value: u64, len: u32) {
        self.0.extend((0..len).map(|bit| value >> bit & 1 == 1));
    }

    fn small(&mut self, value: u64) {
        let len = (value + 1).ilog2();
        self.bits(1 << len, len + 1);
        self.bits(value + 1, len);
    }

    fn sized(&mut self, value: u64, field: u32) {
        let width = u64::BITS - value.leading_zeros();
        self.bits(width.into(), field);
        self.bits(value, width.saturating_sub(1));
    }

    fn start_fragment(&mut self, form: u64, number: u64) {
        self.bits(1 | form << 1 | 1 << 3, 4);
        self.sized(number, NUMBER);
    }

    fn end_fragment(&mut self, bytes: &[u8]) {
        self.sized(bytes.len() as u64, COUNT);
        self.0.extend(unpack(bytes));
    }

    fn finish(mut self) -> Vec<u8> {
        self.bits(0, 1);
        pack(&self.0)
    }
}

/// A client's end of the channel. Here a message is one byte, `topic * 2 + form`, and then its
/// payload. The form is `RELIABLE` or `UNRELIABLE`.
#[derive(Clone, Default)]
pub struct Channel {
    /// An acknowledgement of no packets.
    empty: Vec<bool>,
    /// By form, the number of the next fragment and the message so far.
    next: [u64; 2],
    partial: [Vec<u8>; 2],
}

impl Channel {
    /// Splits a packet in two: a packet with only its acknowledgement and receipts, and the
    /// messages that it completes.
    pub fn split(&mut self, packet: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
        let bits = unpack(packet);
        if number(&bits[..2]) != 2 {
            return (packet.to_vec(), Vec::new());
        }
        let input = &mut Reader(&bits);
        input.skip_acknowledgement();
        let mut rest = Writer(bits[..bits.len() - input.0.len()].to_vec());
        if !bits[KIND_AND_SESSION_BITS] {
            self.empty = rest.0.clone();
        }
        let (mut expected, mut messages) = ([0; 3], Vec::new());
        while input.flag() {
            let form = input.bits(2);
            if form == STEP {
                messages.push([vec![STEP_TOPIC * 2 + UNRELIABLE as u8], input.bytes()].concat());
                continue;
            }
            let fragment = if input.flag() { input.sized(NUMBER) } else { expected[form as usize] };
            expected[form as usize] = fragment + 1;
            let topic = match form {
                RELIABLE => input.flag().then(|| input.topic()),
                UNRELIABLE => {
                    let (_, after, topic) = (input.small(), input.small(), input.topic());
                    (after == 0).then_some(topic)
                }
                _ => None,
            };
            let bytes = input.bytes();
            if form == RECEIPT {
                rest.start_fragment(form, fragment);
                rest.end_fragment(&bytes);
            } else if fragment == self.next[form as usize] {
                self.next[form as usize] += 1;
                let message = &mut self.partial[form as usize];
                message.extend(bytes);
                if let Some(topic) = topic {
                    message.insert(0, topic * 2 + form as u8);
                    messages.push(std::mem::take(message));
                }
            }
        }
        // The server reads the reliable ones first.
        messages.sort_by_key(|message| message[0] % 2);
        (rest.finish(), messages)
    }

    /// A packet with this message as the next of its form.
    pub fn wrap(&mut self, message: &[u8]) -> Vec<u8> {
        let (&label, bytes) = message.split_first().unwrap_or((&0, &[]));
        let (topic, form) = (u64::from(label / 2 % 16), u64::from(label % 2));
        let (mut out, count) =
            (Writer(self.empty.clone()), bytes.len().div_ceil(FRAGMENT_BYTES).max(1));
        for before in 0..count {
            let after = count - 1 - before;
            out.start_fragment(form, self.next[form as usize]);
            self.next[form as usize] += 1;
            match form {
                RELIABLE => out.bits((after == 0).into(), 1),
                _ => [before, after].into_iter().for_each(|fragments| out.small(fragments as u64)),
            }
            if form == UNRELIABLE || after == 0 {
                out.small(topic);
                out.bits(0, 1);
            }
            out.end_fragment(bytes.chunks(FRAGMENT_BYTES).nth(before).unwrap_or_default());
        }
        out.finish()
    }
}
