//! Cuts a text into rows, a block at a time.
//!
//! While one thread takes in a block's rows, another reads the next block and does for its rows
//! whatever needs no knowledge of the rows before. That thread is none of the shared ones: a caller that
//! waited for those could take up a task that in turn waits for this map.

use std::borrow::Cow;
use std::io::Read;
use std::ops::{ControlFlow, Range};
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::error::MapError;
use crate::formats::saved_text::with_plain_spaces;
use crate::model::error::Result;
use crate::model::limits;

/// A block and its rows fit a processor's own cache.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_AHEAD: usize = 4;

pub(super) struct Rows<R> {
    source: R,
    row_end: u8,
    /// The start of a row, which came with the last block.
    begun: Vec<u8>,
    has_ended: bool,
}

/// Whole rows, each with what was prepared from it.
struct Block<T> {
    text: Vec<u8>,
    rows: Vec<(Range<usize>, T)>,
}

impl<T> Block<T> {
    fn new() -> Self {
        Self { text: Vec::new(), rows: Vec::new() }
    }
}

impl<R: Read + Send> Rows<R> {
    /// `head` has been read from `source` already.
    pub fn new(head: Vec<u8>, source: R) -> Self {
        let row_end = crate::formats::line_end(&head);
        Self { source, row_end, begun: head, has_ended: false }
    }

    /// Calls `visit` with each row's number from 1, its bytes with their line end, and what `prepare` made of them.
    pub fn each<T: Send>(
        mut self,
        prepare: impl Fn(&[u8]) -> T + Sync,
        mut visit: impl FnMut(u64, &[u8], &T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut line = 0;
        let mut visit_block = |block: &Block<T>| -> Result<ControlFlow<()>> {
            for (range, prepared) in &block.rows {
                line += 1;
                if range.len() > limits::LINE_BYTES {
                    return Err(MapError::LineTooLong { line }.into());
                }
                if visit(line, &block.text[range.clone()], prepared)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };

        let mut block = Block::new();
        // A short map, and a run that is to use one thread, need no second one.
        loop {
            self.fill(&mut block, &prepare)?;
            if visit_block(&block)?.is_break() || self.has_ended {
                return Ok(());
            }
            if rayon::current_num_threads() > 1 {
                break;
            }
        }
        std::thread::scope(|scope| {
            let (send_full, full) = mpsc::sync_channel(BLOCKS_AHEAD);
            let (send_used, used) = mpsc::channel();
            let prepare = &prepare;
            let read_ahead = move || self.send_blocks(prepare, &used, &send_full);
            std::thread::Builder::new().spawn_scoped(scope, read_ahead).map_err(MapError::Unreadable)?;
            for block in full {
                let block = block?;
                if visit_block(&block)?.is_break() {
                    break;
                }
                // The other thread may have ended.
                send_used.send(block).ok();
            }
            Ok(())
        })
    }

    /// Goes on until the text ends, or nobody takes the blocks. Those that come back as `used` are filled again.
    fn send_blocks<T>(
        mut self,
        prepare: &impl Fn(&[u8]) -> T,
        used: &Receiver<Block<T>>,
        full: &SyncSender<Result<Block<T>>>,
    ) {
        while !self.has_ended {
            let mut block = used.try_recv().unwrap_or_else(|_| Block::new());
            let filled = self.fill(&mut block, prepare).map(|()| block);
            if full.send(filled).is_err() {
                return;
            }
        }
    }

    fn fill<T>(&mut self, block: &mut Block<T>, prepare: &impl Fn(&[u8]) -> T) -> Result<()> {
        self.read_whole_rows(&mut block.text)?;
        if let Cow::Owned(plain) = with_plain_spaces(&block.text) {
            block.text = plain;
        }
        block.rows.clear();
        let mut start = 0;
        for end in memchr::memchr_iter(self.row_end, &block.text).map(|at| at + 1).chain([block.text.len()]) {
            if start < end {
                block.rows.push((start..end, prepare(&block.text[start..end])));
            }
            start = end;
        }
        Ok(())
    }

    /// A row that is past the limit ends the text.
    fn read_whole_rows(&mut self, text: &mut Vec<u8>) -> Result<()> {
        text.clear();
        text.append(&mut self.begun);
        let length = (&mut self.source).take(BLOCK_BYTES as u64).read_to_end(text).map_err(MapError::Unreadable)?;
        let whole = memchr::memrchr(self.row_end, text).map_or(0, |at| at + 1);
        // A no-break space will shrink to as little as a third of its length.
        self.has_ended = length < BLOCK_BYTES || text.len() - whole > 3 * limits::LINE_BYTES + 2;
        if !self.has_ended {
            self.begun.extend_from_slice(&text[whole..]);
            text.truncate(whole);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows_of(text: &[u8]) -> Result<Vec<Vec<u8>>> {
        let (head, rest) = text.split_at(text.len().min(100));
        let mut rows = Vec::new();
        Rows::new(head.to_vec(), rest).each(<[u8]>::len, |line, row, &length| {
            rows.push(row.to_vec());
            assert_eq!((line, length), (rows.len() as u64, row.len()));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    #[test]
    fn rows_are_whole_wherever_a_block_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        for end in ["\n", "\r\n", "\r"] {
            let mut lengths: Vec<usize> = (0..3000).map(|_| random.usize(..90)).collect();
            lengths.insert(2000, 2 * BLOCK_BYTES);
            let mut rows: Vec<String> = lengths.iter().map(|&length| format!("{} {end}", "x".repeat(length))).collect();
            rows.push("no line end".to_owned());
            let found = rows_of(rows.concat().replace(' ', "\u{a0}").as_bytes()).unwrap();
            assert!(found.iter().eq(rows.iter().map(String::as_bytes)));
        }
    }

    #[test]
    fn a_row_past_the_limit_is_refused_by_its_number() {
        for length in [limits::LINE_BYTES, 4 * limits::LINE_BYTES] {
            let error = rows_of(format!("a\n{}\nb\n", "x".repeat(length)).as_bytes()).unwrap_err();
            assert!(error.to_string().contains("line 2 is longer"), "{error}");
        }
    }
}
