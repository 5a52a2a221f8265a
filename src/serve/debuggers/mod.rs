//! Symbols for debuggers: Microsoft's symbol-server protocol, debuginfod, and Breakpad's `.sym` files.
//!
//! Only the store is read, so no file that was fetched from another server is passed on. A key leads
//! straight to its folders: a debugger asks for every module of a process, and most of those are misses.

mod builds;
mod key;
mod miss;
mod originals;
mod send;
mod sym;

use axum::Router;
use axum::extract::State;
use axum::http::Uri;
use axum::response::Response;
use axum::routing::get;

use self::key::Wanted;
use self::miss::Miss;
use super::failure::Failure;
use super::service::Shared;

pub(super) fn routes() -> Router<Shared> {
    Router::new().route("/symbols/{*path}", get(download)).route("/buildid/{*path}", get(download))
}

async fn download(State(service): State<Shared>, uri: Uri) -> Result<Response, Failure> {
    let wanted = Wanted::at(uri.path()).ok_or(Miss::NoKey)?;
    let shared = service.clone();
    service.work(move |_| answer(&shared, &wanted)).await
}

fn answer(service: &Shared, wanted: &Wanted) -> Result<Response, Failure> {
    let answer = match wanted {
        Wanted::Pe(key) => originals::pe(service, key),
        Wanted::Pdb { name, id } => originals::pdb(service, name, id),
        Wanted::Elf { ids, part } => originals::elf(service, ids, *part),
        Wanted::Sym { name, id, code } => sym::sym(service, name, id, code.as_ref()),
    };
    // Clients remember a miss, so a store that has gone must not give one.
    if matches!(answer, Err(Failure::NotFound(_))) {
        service.check_store()?;
    }
    answer
}
