//! Mutations that keep an input's steps apart, and that know a packet for a string of bits.

use fastrand::Rng;

use crate::input::{Input, Step};
use crate::messages::{pack, unpack};

pub fn mutate(bytes: &[u8], seed: u32) -> Input {
    let (mut input, rng) = (Input::from_bytes(bytes), &mut Rng::with_seed(seed.into()));
    let steps = &mut input.steps;
    if steps.is_empty() {
        steps.push(Step::new(rng.u8(..), &[]));
    }
    let [one, other] = [(); 2].map(|()| rng.usize(..steps.len()));
    let with_bytes = (one..steps.len()).find(|&step| !steps[step].bytes.is_empty()).unwrap_or(one);
    match rng.u8(..32) {
        0 => input.game = rng.u8(..),
        1 => input.start = input.start.wrapping_add_signed(rng.i8(-3..=3)),
        2 => steps[one].code = rng.u8(..),
        3 => steps.insert(one, Step::new(rng.u8(..), &[])),
        4 => steps.insert(one, steps[other].clone()),
        5 => steps.swap(one, other),
        6..8 => _ = steps.remove(one),
        8..14 => mutate_bytes(&mut steps[with_bytes].bytes),
        _ => {
            let donor = unpack(&steps[other].bytes);
            let mut bits = unpack(&steps[with_bytes].bytes);
            mutate_bits(&mut bits, &donor, rng);
            steps[with_bytes].bytes = pack(&bits);
        }
    }
    input
}

fn mutate_bytes(bytes: &mut Vec<u8>) {
    let len = bytes.len();
    bytes.resize(len + 32, 0);
    let len = libfuzzer_sys::fuzzer_mutate(bytes, len, len + 32);
    bytes.truncate(len);
}

fn mutate_bits(bits: &mut Vec<bool>, donor: &[bool], rng: &mut Rng) {
    let start = rng.usize(..=bits.len());
    let mut len = || {
        let scale = rng.u8(..7);
        rng.usize(1..=1 << scale)
    };
    let (span, new_len) = (start..bits.len().min(start + len()), len());
    let from = rng.usize(..=donor.len());
    match rng.u8(..8) {
        0..3 => bits.iter_mut().skip(start).take(1).for_each(|bit| *bit = !*bit),
        3 => bits[span].fill(rng.bool()),
        4 => _ = bits.drain(span),
        5 => _ = bits.splice(span, (0..new_len).map(|_| rng.bool())),
        // A small number's code becomes a large one's.
        6 => {
            let wide = (0..=2 * new_len).map(|place| place >= new_len);
            bits.splice(start..bits.len().min(start + 1), wide);
        }
        _ => _ = bits.splice(start.., donor[from..].iter().copied()),
    }
}

/// Puts some steps of the other input among those of the first.
pub fn cross(one: &[u8], other: &[u8], seed: u32) -> Input {
    let (mut input, rng) = (Input::from_bytes(one), &mut Rng::with_seed(seed.into()));
    let donor = Input::from_bytes(other).steps;
    let (place, from) = (rng.usize(..=input.steps.len()), rng.usize(..=donor.len()));
    input.steps.splice(place..place, donor.into_iter().skip(from).take(rng.usize(1..6)));
    input
}
