//! Accepts connections until it is told to stop, and then lets the running requests end.
//!
//! `axum::serve` has no time limits, so a client that sends or reads nothing would hold its connection for ever.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutStream;

use super::{Service, limits, routes};

/// How long running requests get to end. Container managers wait ten seconds or more before they kill.
const TIME_TO_STOP: Duration = Duration::from_secs(8);
/// After a failure to accept, as when no file can be opened.
const PAUSE: Duration = Duration::from_millis(100);
/// Bounds a request's headers, and what is buffered for each connection.
const BUFFER_BYTES: usize = 64 << 10;

/// Stops the server, from any thread.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<Notify>);

impl Stop {
    pub fn ask(&self) {
        self.0.notify_one();
    }
}

pub(crate) struct Listener(std::net::TcpListener);

struct Connection {
    stream: TcpStream,
    client: SocketAddr,
    place: OwnedSemaphorePermit,
}

impl Listener {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        std::net::TcpListener::bind(address).map(Self)
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    pub fn serve(self, service: Service, stop: &Stop) -> io::Result<()> {
        // It is held here too, because the clients inside it must not be dropped in async code.
        let service = Arc::new(service);
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let served = runtime.block_on(self.accept_until(stop, service.clone()));
        runtime.shutdown_background();
        // A job that outlasted the stop may still use it, and the process is about to end.
        std::mem::forget(service);
        served
    }

    async fn accept_until(self, stop: &Stop, service: Arc<Service>) -> io::Result<()> {
        self.0.set_nonblocking(true)?;
        let listener = TcpListener::from_std(self.0)?;
        let patience = service.limits.time;
        let router = routes::router(service);
        let places = Arc::new(Semaphore::new(limits::CONNECTIONS));
        let connections = GracefulShutdown::new();
        loop {
            tokio::select! {
                () = stop.0.notified() => break,
                accepted = accept(&listener, &places) => match accepted {
                    Ok(connection) => drop(tokio::spawn(connection.serve(router.clone(), patience, connections.watcher()))),
                    Err(_) => tokio::time::sleep(PAUSE).await,
                },
            }
        }
        drop(listener);
        let _ = tokio::time::timeout(TIME_TO_STOP, connections.shutdown()).await;
        Ok(())
    }
}

async fn accept(listener: &TcpListener, places: &Arc<Semaphore>) -> io::Result<Connection> {
    let place = places.clone().acquire_owned().await.map_err(io::Error::other)?;
    let (stream, client) = listener.accept().await?;
    Ok(Connection { stream, client, place })
}

impl Connection {
    async fn serve(self, router: axum::Router, patience: Duration, watcher: Watcher) {
        let Self { stream, client, place: _place } = self;
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(patience));
        let router = TowerToHyperService::new(router);
        let answer = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(client);
            router.call(request)
        });
        let connection = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Box::pin(stream)), answer);
        // A client that breaks off is no fault of the server's.
        let _ = watcher.watch(connection).await;
    }
}
