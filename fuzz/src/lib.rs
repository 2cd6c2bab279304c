//! Feeds packets to a peer in the middle of a game, in process. `README.md` has the commands.

pub mod client;
mod fix_length;
#[path = "../../tests/tests/bad_input/game/mod.rs"]
mod game;
pub mod handshake;
mod input;
mod messages;
pub mod mutate;
mod recording;
pub mod server;

pub use input::Input;

/// What a whole run may hold at once, besides what its input pays for. A game takes up to 1.3 MB alone.
const BASE_BYTES: usize = 2 << 20;
/// A few bytes can name a block of 64 objects, and each has a slot and a version.
const BYTES_PER_INPUT_BYTE: usize = 4 << 10;

/// Runs an input, and checks that the memory it takes is in proportion to its length.
pub fn run_bounded(bytes: &[u8], run: fn(&Input)) {
    let input = Input::from_bytes(bytes);
    // A game is recorded on first use, which is no part of the run.
    recording::Recording::of(input.game);
    let peak = allocation_counter::measure(|| run(&input)).bytes_max as usize;
    let bound = BASE_BYTES + BYTES_PER_INPUT_BYTE * bytes.len();
    assert!(peak <= bound, "an input of {} bytes took {peak} of memory", bytes.len());
}

/// Gives libFuzzer the entry points for one of the modules.
#[macro_export]
macro_rules! target {
    ($module:ident) => {
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            $crate::run_bounded(bytes, $crate::$module::run)
        });
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, max: usize, seed: u32| {
            $crate::mutate::mutate(&buffer[..len], seed).write_within(buffer, max)
        });
        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::mutate::cross(one, other, seed).write_within(out, usize::MAX)
        });
    };
}
