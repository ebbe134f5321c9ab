//! The web console: pages that show stuck work, and audited writes that recover it.
//!
//! A request passes the [`gate`], which checks where it comes from and who makes it, and becomes a
//! [`Visit`](visit::Visit). A page or an action then answers it on a blocking thread.

// Each module uses only those listed after it.
mod gate;

mod actions;
mod pages;

mod visit;

mod audit;
mod origin;
mod render;
mod sessions;
mod viewer;

mod address;
mod credentials;
mod format;

mod problem;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::get;

pub use gate::Console;
use gate::{Admits, page, write};
pub use origin::names_own_host;

/// Each asset's path, media type and text.
const ASSETS: [(&str, &str, &str); 4] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("/assets/console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("/assets/chart.js", "text/javascript; charset=utf-8", include_str!("assets/chart.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn routes(console: Arc<Console>) -> Router {
    use Admits::{Anyone, SigningIn, Viewers};

    let mut router = Router::new()
        .route("/", get(async || Redirect::to("/streams")))
        .route("/streams", page(Viewers, pages::streams))
        .route("/stream", page(Viewers, pages::stream))
        .route("/stream/activity", page(Viewers, pages::activity))
        .route("/stream/trim", write(Viewers, actions::trim))
        .route("/entry", page(Viewers, pages::entry))
        .route("/pending", page(Viewers, pages::pending))
        .route("/pending/claim", write(Viewers, actions::claim))
        .route("/pending/sweep", write(Viewers, actions::sweep))
        .route("/pending/ack", write(Viewers, actions::ack))
        .route("/pending/delete", write(Viewers, actions::ack_and_delete))
        .route("/pending/return", write(Viewers, actions::release))
        .route("/audit", page(Viewers, pages::trail))
        .route(
            "/sign-in",
            page(Anyone, pages::sign_in_form).merge(write(SigningIn, pages::sign_in)),
        )
        .route("/sign-out", write(Viewers, pages::sign_out))
        .fallback(page(Anyone, pages::not_found));
    for (path, media_type, text) in ASSETS {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], text)));
    }
    router.layer(from_fn_with_state(console.clone(), gate::protect)).with_state(console)
}
