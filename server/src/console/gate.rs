//! What every request goes through before a page or an action sees it.

use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use subtle::ConstantTimeEq;
use thalweg::mirror::Phase;
use thalweg::replication::is_closed;
use tokio::sync::Semaphore;

use super::address::{Address, Parameters};
use super::bookmarks::Bookmarks;
use super::problem::{Answer, Problem};
use super::render::Templates;
use super::sessions::Sessions;
use super::standing::{self, Following};
use super::viewer::Viewer;
use super::visit::Visit;
use super::{credentials, origin};
use crate::acl::Account;
use crate::replication::Debt;
use crate::state::Server;

/// Further requests wait, so that they cannot pile up threads on a stuck store.
const MAX_WORKERS: usize = 8;
const MAX_FORM_BYTES: usize = 128 << 10;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// What the console's requests share.
pub struct Console {
    server: OnceLock<Arc<Server>>,
    sessions: Sessions,
    bookmarks: Bookmarks,
    templates: Templates,
    workers: Arc<Semaphore>,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            server: OnceLock::new(),
            sessions: Sessions::new(),
            bookmarks: Bookmarks::default(),
            templates: Templates::new(),
            workers: Arc::new(Semaphore::new(MAX_WORKERS)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Admits {
    Anyone,
    /// Anyone, once the password in their form has been checked.
    SigningIn,
    /// Those who have signed in, or everyone while the console is open.
    Viewers,
    /// Viewers, to a page that reads nothing from the store and so needs none.
    Observers,
}

pub(super) type Handler = fn(&Visit) -> Answer;

pub(super) fn page(admits: Admits, handler: Handler) -> MethodRouter<Arc<Console>> {
    get(move |State(console), request| dispatch(console, admits, handler, request))
}

pub(super) fn write(admits: Admits, handler: Handler) -> MethodRouter<Arc<Console>> {
    post(move |State(console), request| dispatch(console, admits, handler, request))
}

/// Refuses a foreign host, and puts the security headers on every answer.
pub(super) async fn protect(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Response {
    let checked = (console.server())
        .and_then(|server| origin::check_host(request.headers(), &server.config.get()));
    let mut response = match checked {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn dispatch(
    console: Arc<Console>,
    admits: Admits,
    handler: Handler,
    request: Request,
) -> Answer {
    let (request, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_FORM_BYTES).await;
    let body = body.map_err(|_| {
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "The form is larger than 128 KiB.")
    })?;
    let account = match admits {
        Admits::SigningIn => {
            let form = Parameters::parse(&body);
            credentials::account(&console.server()?.users, &request, &form).await
        }
        _ => None,
    };
    let turn = console.workers.clone().acquire_owned().await;
    let work = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        console.answer(admits, handler, &request, &body, account)
    });
    work.await.map_err(Problem::internal)?
}

impl Console {
    /// Says that recovery is over.
    pub fn open(&self, server: Arc<Server>) {
        self.server.get_or_init(|| server);
    }

    fn server(&self) -> Result<&Arc<Server>, Problem> {
        self.server.get().ok_or_else(recovering)
    }

    fn answer(
        &self,
        admits: Admits,
        handler: Handler,
        request: &Parts,
        body: &Bytes,
        account: Option<Arc<Account>>,
    ) -> Answer {
        let server = self.server()?;
        let config = server.config.get();
        let open_store = server.store.latest().map_err(|_| recovering())?;
        // This is read after the store, so that it never vouches for a newer one.
        let following = server.replica_set.as_deref().and_then(Following::of);
        let is_follower =
            following.is_some() || open_store.mirror_phase().is_some_and(Phase::is_following);
        let visit = Visit {
            viewer: Viewer::of(
                &request.headers,
                &self.sessions,
                &server.users,
                &config,
                is_follower,
            ),
            following,
            is_post: request.method == Method::POST,
            address: Address::of(&request.uri),
            form: Parameters::parse(body),
            account,
            headers: &request.headers,
            sessions: &self.sessions,
            bookmarks: &self.bookmarks,
            templates: &self.templates,
            store: open_store.session(),
            open_store,
            server,
            config: &config,
        };
        let answer = if visit.is_post {
            answer_post(&visit, admits, handler)
        } else if let Some(address) = visit.address.unfolded() {
            address.redirect()
        } else if admits != Admits::Anyone && !visit.viewer.is_admitted() {
            let sign_in = Address::new("/sign-in").with("next", visit.address.to_string());
            sign_in.redirect()
        } else if admits == Admits::Viewers {
            with_store(&visit, handler)
        } else {
            handler(&visit)
        };
        answer.or_else(|problem| visit.explain(&problem))
    }
}

/// Runs a page or an action that uses the store.
fn with_store(visit: &Visit, handler: Handler) -> Answer {
    visit.following.as_ref().map_or(Ok(()), Following::require_data)?;
    let led_set = visit.server.replica_set.as_ref().filter(|_| visit.following.is_none());
    let may_write = led_set.filter(|_| visit.is_post);
    let _debt = may_write.map(|set| standing::begin_write(set, &visit.open_store)).transpose()?;
    let _write = visit.is_post.then(|| write_unless_paused(visit.server)).transpose()?;
    let answer = handler(visit);
    // A page's many reads share this one wait for what they saw to be durable.
    let answer = visit.store.commit().wait().map_err(Problem::from).and(answer);
    if may_write.is_some() && answer.is_err() && is_closed(&visit.open_store) {
        return Err(standing::deposed());
    }
    answer
}

/// Has CLIENT PAUSE wait for the write, or refuses the write during a pause.
fn write_unless_paused(server: &Server) -> Result<Debt, Problem> {
    let write = server.pause.count_write();
    if server.pause.is_on() {
        let message =
            "CLIENT PAUSE is holding writes back, so nothing was written. Try again later.";
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    Ok(write)
}

fn recovering() -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The store is recovering. Reload in a moment.")
}

fn answer_post(visit: &Visit, admits: Admits, handler: Handler) -> Answer {
    let is_vouched_for = origin::check_same_site(visit.headers)?;
    let token = visit.form.get("token").unwrap_or_default();
    let has_token = bool::from(token.ct_eq(visit.viewer.form_token.as_bytes()));
    match admits {
        // A restart or another tab outdates the token of a form that signs in or out. The token
        // only has to show that the form is the console's own, and a browser's word does as well.
        Admits::Anyone | Admits::SigningIn if has_token || is_vouched_for => handler(visit),
        Admits::Anyone | Admits::SigningIn => visit.address.at("/sign-in").redirect(),
        _ if !visit.viewer.is_admitted() => {
            Err(Problem::forbidden("You are not signed in. Reload the page to sign in."))
        }
        _ if has_token => with_store(visit, handler),
        _ => Err(Problem::forbidden("The form is out of date. Reload the page and try again.")),
    }
}
