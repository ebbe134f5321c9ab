//! Checks the sign-in form's password. This comes before a request takes a worker thread, because
//! after wrong passwords it has to wait its turn.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::request::Parts;
use tokio::sync::Semaphore;

use super::address::Parameters;
use super::origin;
use super::problem::Problem;
use crate::acl::{Account, DEFAULT_USER, QueueFull, Source, Users};

/// Requests that wait their turn hold connections, most of which must stay free for others.
static WAITING: Semaphore = Semaphore::const_new(32);

/// The account that the form's user and password open.
pub(super) async fn account(
    users: &Arc<Users>,
    request: &Parts,
    form: &Parameters,
) -> Result<Option<Arc<Account>>, Problem> {
    // The gate refuses such a form later. Another site's page must not use up its visitor's turns.
    if origin::check_same_site(&request.headers).is_err() {
        return Ok(None);
    }
    let source = request.extensions.get::<Source>().copied().unwrap_or_default();
    let name = form.text("user");
    let name = name.as_ref().map_or(DEFAULT_USER, |name| name.as_bytes());
    let attempt = users.authenticate(source, name, form.get("password").unwrap_or_default());
    attempt.outcome(&WAITING).await.map_err(|QueueFull| {
        let advice = "Too many wrong passwords have come from your address. Try again in a moment.";
        Problem::new(StatusCode::TOO_MANY_REQUESTS, advice)
    })
}
