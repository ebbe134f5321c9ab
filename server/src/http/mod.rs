//! The HTTP port: health, readiness, metrics and the console.
//!
//! It has a thread and a runtime of its own, so that it answers during recovery and while the
//! network thread is stuck in a sync. Handlers must keep that true: they call the store only from
//! blocking tasks, except for [`Store::stats`](thalweg::Store::stats).

mod credentials;
mod exposition;
mod following_metrics;
mod health;
mod http_state;
mod listener;
mod metrics;
mod replica_metrics;
mod stream_metrics;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;

pub use http_state::HttpState;

use crate::console;
use crate::tls::Tls;

/// Serves `listeners` until the process ends; over TLS if that is given.
pub fn spawn(
    listeners: Vec<TcpListener>,
    tls: Option<Tls>,
    http_state: Arc<HttpState>,
) -> io::Result<()> {
    let console = console::routes(http_state.console.clone());
    listener::spawn(listeners, tls, routes().with_state(http_state).merge(console))
}

fn routes() -> Router<Arc<HttpState>> {
    Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::scrape))
}
