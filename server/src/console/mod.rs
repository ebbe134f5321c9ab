//! The web console: pages that show stuck work, and audited writes that recover it.
//!
//! A request passes the [`gate`], which checks where it comes from and who makes it, and becomes a
//! [`Visit`](visit::Visit). A page or an action then answers it on a blocking thread.

// Each module uses only those listed after it.
mod gate;

mod actions;
mod pages;

mod letters;

mod visit;

mod audit;
mod bookmarks;
mod origin;
mod render;
mod rows;
mod scan;
mod sessions;
mod settings;
mod standing;
mod viewer;

mod address;
mod credentials;
mod format;
mod kinds;
mod typed;

mod problem;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::get;

use actions::{claim, cursor, dead_letters, delete, group_policy, settle, stream_policy, trim};
pub use gate::Console;
use gate::{Admits, Handler, page, write};
pub use origin::names_own_host;

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each asset's path, media type and text.
const ASSETS: [(&str, &str, &str); 7] = [
    ("/assets/console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("/assets/console.js", SCRIPT, include_str!("assets/console.js")),
    ("/assets/chart.js", SCRIPT, include_str!("assets/chart.js")),
    ("/assets/dialogs.js", SCRIPT, include_str!("assets/dialogs.js")),
    ("/assets/dom.js", SCRIPT, include_str!("assets/dom.js")),
    ("/assets/ticks.js", SCRIPT, include_str!("assets/ticks.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Each action's path, its write, and the preview that its dialog shows first.
const ACTIONS: [(&str, Handler, Handler); 11] = [
    ("/pending/claim", claim::claim, claim::preview),
    ("/pending/sweep", claim::sweep, claim::preview_sweep),
    ("/pending/ack", settle::ack, settle::preview_ack),
    ("/pending/return", settle::release, settle::preview_release),
    ("/pending/delete", delete::ack_and_delete, delete::preview),
    ("/pending/cursor", cursor::set, cursor::preview),
    ("/pending/policy", group_policy::set, group_policy::preview),
    ("/stream/trim", trim::trim, trim::preview),
    ("/stream/policy", stream_policy::set, stream_policy::preview),
    ("/dead-letters/redrive", dead_letters::redrive, dead_letters::preview_redrive),
    ("/dead-letters/discard", dead_letters::discard, dead_letters::preview_discard),
];

pub fn routes(console: Arc<Console>) -> Router {
    use Admits::{Anyone, Observers, SigningIn, Viewers};

    let mut router = Router::new()
        .route("/", get(async || Redirect::to("/streams")))
        .route("/streams", page(Viewers, pages::streams))
        .route("/stream", page(Viewers, pages::stream))
        .route("/stream/activity", page(Viewers, pages::activity))
        .route("/entry", page(Viewers, pages::entry))
        .route("/search", page(Viewers, pages::search))
        .route("/pending", page(Viewers, pages::pending))
        .route("/dead-letters", page(Viewers, pages::dead_letters))
        .route("/values", page(Viewers, pages::values))
        .route("/value", page(Viewers, pages::value))
        .route("/audit", page(Viewers, pages::trail))
        .route("/replica-set", page(Observers, pages::replica_set))
        .route(
            "/sign-in",
            page(Anyone, pages::sign_in_form).merge(write(SigningIn, pages::sign_in)),
        )
        .route("/sign-out", page(Anyone, pages::sign_in_form).merge(write(Anyone, pages::sign_out)))
        .fallback(page(Anyone, pages::not_found));
    for (path, action, preview) in ACTIONS {
        router = router.route(path, write(Viewers, action));
        router = router.route(&format!("{path}/preview"), write(Viewers, preview));
    }
    for (path, media_type, text) in ASSETS {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], text)));
    }
    router.layer(from_fn_with_state(console.clone(), gate::protect)).with_state(console)
}
