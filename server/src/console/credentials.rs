//! Checks the sign-in form's password. This comes before a request takes a worker thread, because
//! after wrong passwords it has to wait its turn.

use std::sync::Arc;

use axum::http::request::Parts;

use super::address::Parameters;
use super::origin;
use crate::acl::{Account, DEFAULT_USER, Source, Users};

/// The account that the form's user and password open.
pub(super) async fn account(
    users: &Arc<Users>,
    request: &Parts,
    form: &Parameters,
) -> Option<Arc<Account>> {
    // The gate refuses such a form later. Another site's page must not use up its visitor's turns.
    if origin::check_same_site(&request.headers).is_err() {
        return None;
    }
    let source = request.extensions.get::<Source>().copied().unwrap_or_default();
    let name = form.text("user");
    let name = name.as_ref().map_or(DEFAULT_USER, |name| name.as_bytes());
    users.authenticate(source, name, form.get("password").unwrap_or_default()).outcome().await
}
