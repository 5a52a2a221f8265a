//! Sends a request through all of the server's routes and guards, without a socket.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use tokio::runtime::Runtime;

use crate::resolve::{ResolveOptions, Resolver};
use crate::serve::{self, Access, Limits, Service, Setup, Token};
use crate::store::Store;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));

static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let store = Store::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-2/store"));
    serve::router(Arc::new(Service::new(Setup {
        resolver: Resolver::new(store.clone()),
        store,
        options: ResolveOptions::default(),
        access: Access::WithToken(Token::new("open").expect("this is a token")),
        limits: Limits::default(),
        log: Box::new(|_| {}),
    })))
});

/// A line with the method and the path, lines with headers, an empty line, and the body.
fn request(bytes: &[u8]) -> Option<Request<Body>> {
    let (head, body) = match memchr::memmem::find(bytes, b"\n\n") {
        Some(end) => (&bytes[..end], &bytes[end + 2..]),
        None => (bytes, &[][..]),
    };
    let head = String::from_utf8_lossy(head);
    let mut lines = head.lines();
    let (method, path) = lines.next()?.split_once(' ')?;
    let mut request = Request::builder().method(method).uri(path);
    for (name, value) in lines.filter_map(|line| line.split_once(": ")) {
        request = request.header(name, value);
    }
    request.extension(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).body(Body::from(body.to_vec())).ok()
}

/// `None` if the bytes are no request.
fn status(bytes: &[u8]) -> Option<StatusCode> {
    let request = request(bytes)?;
    RUNTIME.block_on(async {
        let Ok(response) = TowerToHyperService::new(ROUTER.clone()).call(request).await;
        let status = response.status();
        axum::body::to_bytes(response.into_body(), usize::MAX).await.expect("a download of a sound file ends well");
        Some(status)
    })
}

/// The store is sound, so a failure on the server's side is a finding. A panic in a job is one of those.
pub(super) fn ask(bytes: &[u8]) {
    assert!(!status(bytes).is_some_and(|status| status.is_server_error()), "{}", String::from_utf8_lossy(bytes));
}

#[test]
fn every_seed_reaches_its_answer() {
    for seed in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/requests").read_dir().unwrap() {
        let path = seed.unwrap().path();
        let status = status(&std::fs::read(&path).unwrap()).unwrap();
        assert!(status.is_success() || status.is_redirection(), "{status} for {}", path.display());
    }
}
