//! HTTP Basic authentication against the daemon's users.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use data_encoding::BASE64;

use crate::acl::{Account, DEFAULT_USER, Source, Users};

/// The account that a request acts as. It needs credentials once there is a password or a user.
pub(super) async fn account(
    users: &Arc<Users>,
    source: Source,
    headers: &HeaderMap,
) -> Option<Arc<Account>> {
    if users.are_open() {
        return Some(users.default_account().clone());
    }
    let (name, password) = name_and_password(headers)?;
    users.authenticate(source, &name, &password).outcome().await
}

fn name_and_password(headers: &HeaderMap) -> Option<(Vec<u8>, Vec<u8>)> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("basic") {
        return None;
    }
    let pair = BASE64.decode(token.trim().as_bytes()).ok()?;
    let (name, password) = pair.split_at(memchr::memchr(b':', &pair)?);
    Some((if name.is_empty() { DEFAULT_USER } else { name }.to_vec(), password[1..].to_vec()))
}
