//! Prints a client's notes at a pace that can be read.

use std::io::{self, Write};
use std::time::Duration;

use crate::feed::{HEALTH, Note};

/// Health changes with every hit, so after one is shown, others are only counted for this long.
const QUIET: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Ticker {
    quiet_until: Duration,
    left_out: usize,
}

impl Ticker {
    pub fn show(&mut self, now: Duration, notes: Vec<Note>, out: &mut dyn Write) -> io::Result<()> {
        for Note { source, text } in notes {
            if source == HEALTH {
                if now < self.quiet_until {
                    self.left_out += 1;
                    continue;
                }
                self.quiet_until = now + QUIET;
            }
            line(now, source, &text, out)?;
        }
        Ok(())
    }

    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        match self.left_out {
            0 => Ok(()),
            count => writeln!(out, "{:9}{HEALTH:<22} {count} more, not shown", ""),
        }
    }
}

pub fn line(now: Duration, source: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:5.1} s  {source:<22} {text}", now.as_secs_f32())
}
