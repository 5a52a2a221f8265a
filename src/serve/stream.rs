//! Sends a file in pieces, so that its size costs no memory.

use std::io::{self, Read};

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio::sync::mpsc;

use super::Service;
use super::failure::Failure;

const PIECE_BYTES: u64 = 128 << 10;

/// A response of `length` bytes from a reader that blocks. Call it inside [`Service::work`].
///
/// Each piece is held back until the next is read. So a reader that fails, even at its very end,
/// breaks the response off short of its length, and no client takes the file for whole.
pub(super) fn reader(
    service: &Service,
    contents: impl Read + Send + 'static,
    length: u64,
) -> Result<Response, Failure> {
    let place = service.downloads.clone().try_acquire_owned().map_err(|_| Failure::Busy)?;
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::task::spawn_blocking(move || {
        let _place = place;
        if let Err(error) = send_pieces(contents, &sender) {
            let _ = sender.blocking_send(Err(error));
        }
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |context| receiver.poll_recv(context)));
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream".to_owned()), (header::CONTENT_LENGTH, length.to_string())];
    Ok((headers, body).into_response())
}

fn send_pieces(mut contents: impl Read, sender: &mpsc::Sender<io::Result<Bytes>>) -> io::Result<()> {
    let mut piece = read_piece(&mut contents)?;
    while !piece.is_empty() {
        let next = read_piece(&mut contents)?;
        sender.blocking_send(Ok(piece)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        piece = next;
    }
    Ok(())
}

fn read_piece(contents: &mut impl Read) -> io::Result<Bytes> {
    let mut piece = Vec::new();
    contents.take(PIECE_BYTES).read_to_end(&mut piece)?;
    Ok(piece.into())
}
