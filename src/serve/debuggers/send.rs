//! Sends a file that has been chosen. While a client is slow, the file waits on disk and not in memory.

use std::io::{self, Cursor, Read, Seek, Write};

use axum::http::HeaderValue;
use axum::response::Response;
use tempfile::SpooledTempFile;

use crate::files;
use crate::formats::cabinet::{self, CompressedFile};
use crate::model::error::{Error, InFile};
use crate::serve::failure::Failure;
use crate::serve::service::Shared;
use crate::serve::stream;
use crate::store::Original;

/// So much is read before the status is sent, and so much of a file that is made here stays in memory.
const HEAD_BYTES: usize = 128 << 10;

pub(super) fn original(service: &Shared, original: &Original) -> Result<Response, Failure> {
    let mut rest = service.store.open_original(original)?;
    let mut head = Vec::new();
    rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).map_err(|error| unreadable(original, &error))?;
    if cabinet::has_magic(&head) {
        return unpacked(service, original, head.chain(rest));
    }
    let rest = Logged { contents: rest, service: service.clone(), original: original.clone() };
    let mut response = stream::reader(service, Cursor::new(head).chain(rest), original.file.bytes)?;
    let headers = response.headers_mut();
    headers.insert("x-debuginfod-size", original.file.bytes.into());
    if let Ok(name) = HeaderValue::from_str(&original.file.name) {
        headers.insert("x-debuginfod-file", name);
    }
    Ok(response)
}

pub(super) fn text(service: &Shared, text: &str) -> Result<Response, Failure> {
    let mut file = SpooledTempFile::new(HEAD_BYTES);
    file.write_all(text.as_bytes()).map_err(no_room)?;
    from_start(service, file)
}

/// A PDB that was archived as `a.pd_` is kept so, but asked for as `a.pdb`.
fn unpacked(service: &Shared, original: &Original, mut contents: impl Read) -> Result<Response, Failure> {
    let mut packed = tempfile::tempfile().map_err(no_room)?;
    io::copy(&mut contents, &mut packed).map_err(|error| unreadable(original, &error))?;
    let packed = files::map_file(&packed).map_err(no_room)?;
    let mut plain = SpooledTempFile::new(HEAD_BYTES);
    CompressedFile::open(&packed).and_then(|mut file| file.unpack_to(&mut plain)).in_file(&original.stored)?;
    from_start(service, plain)
}

fn from_start(service: &Shared, mut file: SpooledTempFile) -> Result<Response, Failure> {
    let length = file.stream_position().map_err(no_room)?;
    file.rewind().map_err(no_room)?;
    stream::reader(service, file, length)
}

fn no_room(error: io::Error) -> Failure {
    Failure::Internal(format!("cannot use a temporary file: {error}"))
}

fn unreadable(original: &Original, error: &io::Error) -> Error {
    original.damage(error).unwrap_or_else(|| files::unreadable(&original.stored, error))
}

/// Logs why a download broke off. The request's own line already has the status 200.
struct Logged<R> {
    contents: R,
    service: Shared,
    original: Original,
}

impl<R: Read> Read for Logged<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let log = |error: &io::Error| {
            (self.service.log)(&format!("a download broke off ({})", unreadable(&self.original, error)));
        };
        self.contents.read(buffer).inspect_err(log)
    }
}
