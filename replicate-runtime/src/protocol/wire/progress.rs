//! What the server tells a client about its sync, in reliable messages.

use super::bits::{BitReader, BitWriter};
use super::message::{Message, Topic};
use crate::base::error::PacketError;
use crate::base::progress::SyncProgress;

impl SyncProgress {
    pub(crate) fn message(self) -> Message {
        let mut out = BitWriter::default();
        out.small(self.total.into());
        if !out.flag(self.is_complete) {
            out.small(self.done.into());
        }
        Message::new(Topic::Sync, out.finish(), true)
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, PacketError> {
        let input = &mut BitReader::new(bytes);
        let (total, is_complete) = (input.small(u32::MAX.into())?, input.flag()?);
        let done = if is_complete { total } else { input.small(total)? };
        input.finish().map(|()| Self { done: done as u32, total: total as u32, is_complete })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_reads_back_unless_more_is_done_than_there_is() {
        let read_back = |done, total, is_complete| {
            let progress = SyncProgress { done, total, is_complete };
            SyncProgress::read(&progress.message().bytes).map(|read| read == progress)
        };
        assert_eq!(read_back(0, 0, false), Ok(true));
        assert_eq!(read_back(u32::MAX, u32::MAX, true), Ok(true));
        assert_eq!(read_back(8, 7, false), Err(PacketError::OutOfBounds));
    }
}
