//! Accepts HTTP connections, and bounds their number and their lives.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::acl::Source;
use crate::tls::Tls;

/// Further connections wait in the kernel, so this port cannot take the store's descriptors.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// For a handshake and for a request's headers, and so also for an idle connection.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// After this a connection takes no new request, and has as long again to finish its last.
const LIFETIME: Duration = Duration::from_secs(60);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(super) fn spawn(
    listeners: Vec<std::net::TcpListener>,
    tls: Option<Tls>,
    routes: Router,
) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_name("http-worker")
        .build()?;
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    for listener in listeners {
        let _context = runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        runtime.spawn(accept(listener, slots.clone(), tls.clone(), routes.clone()));
    }
    let thread = std::thread::Builder::new().name("http".into());
    thread.spawn(move || runtime.block_on(std::future::pending::<()>())).map(drop)
}

async fn accept(listener: TcpListener, slots: Arc<Semaphore>, tls: Option<Tls>, routes: Router) {
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (socket, address) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!(%error, "cannot accept an HTTP connection");
                sleep(ACCEPT_RETRY).await;
                continue;
            }
        };
        let (tls, routes, source) = (tls.clone(), routes.clone(), address.ip().into());
        tokio::spawn(async move {
            let served = async {
                socket.set_nodelay(true)?;
                match tls {
                    Some(tls) => {
                        serve(timeout(HEADER_TIMEOUT, tls.accept(socket)).await??, source, routes)
                            .await
                    }
                    None => serve(socket, source, routes).await,
                }
            };
            if let Err(error) = served.await {
                tracing::debug!(%error, "an HTTP connection ended badly");
            }
            drop(slot);
        });
    }
}

/// Every request carries its [`Source`] as an extension.
async fn serve(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    source: Source,
    routes: Router,
) -> io::Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request| {
        request.extensions_mut().insert(source);
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    let mut connection = pin!(connection);
    let outcome = match timeout(LIFETIME, connection.as_mut()).await {
        Ok(outcome) => outcome,
        Err(_) => {
            connection.as_mut().graceful_shutdown();
            timeout(LIFETIME, connection).await?
        }
    };
    outcome.map_err(io::Error::other)
}
