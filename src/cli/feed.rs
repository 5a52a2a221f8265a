//! Input that may be a list of addresses, and then is handed out as it comes.
//!
//! A crash text must be read whole, since its end can change what its start means. So input counts as
//! a list only when it has had nothing but addresses, and either is longer than any stack, or has
//! paused after a whole line. A thread does the reading, because only so can a pause be seen on every system.

use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use encoding_rs::{Decoder, Encoding};

use crate::files::{self, FileError};
use crate::formats::crash;
use crate::model::error::{Error, Result};
use crate::model::limits;

/// So many bytes of addresses are a list. It is also about the most that is handed out at a time.
pub(super) const LONG_LIST_BYTES: usize = 256 << 10;
/// A writer that is silent for this long may be waiting for an answer.
pub(super) const PAUSE: Duration = Duration::from_millis(100);

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 8;
const LINE_ENDS: [char; 2] = ['\n', '\r'];

pub(super) struct Feed<'a> {
    /// What errors call the input.
    pub name: &'a Path,
    chunks: Receiver<io::Result<Vec<u8>>>,
    encoding: &'static Encoding,
    decoder: Decoder,
    /// What has come, and has not been decoded.
    bytes: Vec<u8>,
    /// What has been decoded, and has not been handed out.
    text: String,
}

#[derive(PartialEq)]
enum Arrival {
    Bytes,
    Pause,
    End,
}

fn send_chunks(mut source: impl Read, chunks: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        let chunk = match source.read(&mut buffer) {
            Ok(0) => return,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.map(|length| buffer[..length].to_vec()),
        };
        let has_failed = chunk.is_err();
        if chunks.send(chunk).is_err() || has_failed {
            return;
        }
    }
}

/// The length of the whole lines. A CR counts only without any LF, since the two may come apart.
fn whole_lines(text: &str) -> Option<usize> {
    text.rfind('\n').or_else(|| text.rfind('\r')).map(|at| at + 1)
}

impl<'a> Feed<'a> {
    pub fn new(source: impl Read + Send + 'static, name: &'a Path, encoding: &'static Encoding) -> Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        let reader = std::thread::Builder::new().spawn(move || send_chunks(source, &sender));
        reader.map_err(|error| files::unreadable(name, &error))?;
        Ok(Self { name, chunks, encoding, decoder: encoding.new_decoder(), bytes: Vec::new(), text: String::new() })
    }

    /// Without `patience` it waits for ever.
    fn receive(&mut self, patience: Option<Duration>) -> Result<Arrival> {
        let received = match patience {
            Some(patience) => self.chunks.recv_timeout(patience),
            None => self.chunks.recv().map_err(RecvTimeoutError::from),
        };
        match received {
            Ok(chunk) => self.bytes.extend(chunk.map_err(|error| files::unreadable(self.name, &error))?),
            Err(RecvTimeoutError::Timeout) => return Ok(Arrival::Pause),
            Err(RecvTimeoutError::Disconnected) => return Ok(Arrival::End),
        }
        if (self.bytes.len() + self.text.len()) as u64 > limits::TEXT_BYTES {
            return Err(Error::in_file(self.name, FileError::TooLarge { limit: limits::TEXT_BYTES }));
        }
        Ok(Arrival::Bytes)
    }

    /// Reads until that is clear. Input that ends first is no list here, since it can be read whole.
    pub fn is_list(&mut self, pause: Option<Duration>) -> Result<bool> {
        let mut patience = None;
        while self.bytes.len() < LONG_LIST_BYTES {
            match self.receive(patience)? {
                Arrival::Bytes => patience = pause,
                Arrival::Pause => {
                    let text = self.encoding.decode(&self.bytes).0;
                    if text.ends_with(LINE_ENDS) && crash::is_short_list(&text) {
                        return Ok(true);
                    }
                    patience = None;
                }
                Arrival::End => return Ok(false),
            }
        }
        let text = self.encoding.decode(&self.bytes[..LONG_LIST_BYTES]).0;
        Ok(whole_lines(&text).is_some_and(|length| crash::is_long_list(&text[..length])))
    }

    /// All of an input that is no list.
    pub fn into_bytes(mut self) -> Result<Vec<u8>> {
        while self.receive(None)? != Arrival::End {}
        Ok(self.bytes)
    }

    /// The lines that are ready. It waits only while there is none. `None` at the end.
    pub fn lines(&mut self) -> Result<Option<String>> {
        loop {
            let patience = (!self.bytes.is_empty()).then_some(Duration::ZERO);
            let arrival = self.receive(patience)?;
            if arrival == Arrival::Bytes && self.bytes.len() < LONG_LIST_BYTES {
                continue;
            }
            let begun = self.text.len();
            self.decode();
            if arrival == Arrival::End {
                return Ok(Some(std::mem::take(&mut self.text)).filter(|text| !text.is_empty()));
            }
            if let Some(length) = whole_lines(&self.text[begun..]) {
                let rest = self.text.split_off(begun + length);
                return Ok(Some(std::mem::replace(&mut self.text, rest)));
            }
        }
    }

    /// All that `lines` has not handed out.
    pub fn rest(&mut self) -> Result<String> {
        while self.receive(None)? != Arrival::End {}
        self.decode();
        Ok(std::mem::take(&mut self.text))
    }

    fn decode(&mut self) {
        self.text.reserve(self.decoder.max_utf8_buffer_length(self.bytes.len()).unwrap_or_default());
        // With that much room, it takes all the bytes.
        let _ = self.decoder.decode_to_string(&self.bytes, &mut self.text, false);
        self.bytes.clear();
    }
}
