//! Processor time and memory, from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use crate::Outcome;

fn read(path: &str) -> Outcome<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?)
}

fn time_of(thread: &str) -> Outcome<Duration> {
    let text = read(&format!("{thread}/schedstat"))?;
    let nanoseconds = text.split(' ').next().unwrap_or_default();
    Ok(Duration::from_nanos(nanoseconds.parse()?))
}

/// The processor time of the calling thread so far, in the kernel too.
pub fn game_time() -> Outcome<Duration> {
    time_of("/proc/thread-self")
}

/// The same for this process's one network thread.
pub fn network_time() -> Outcome<Duration> {
    for thread in fs::read_dir("/proc/self/task")? {
        let thread = thread?.path().display().to_string();
        if read(&format!("{thread}/comm"))?.trim() == "replicate-quic" {
            return time_of(&thread);
        }
    }
    Err("there is no network thread".into())
}

pub fn resident_mb(process: u32) -> Outcome<f64> {
    let status = read(&format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kib = line
        .and_then(|line| line.split_whitespace().next())
        .ok_or("a process has ended")?;
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
}
