//! Who is signed in. Sessions are kept in memory, so a restart ends them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use parking_lot::Mutex;

use crate::acl::{Account, PasswordHash};
use crate::config::Config;

const LIFETIME: Duration = Duration::from_secs(12 * 3600);
/// One more ends the user's oldest.
const MAX_PER_USER: usize = 64;

#[derive(Clone)]
pub(super) struct Session {
    pub account: Arc<Account>,
    pub form_token: String,
    password: PasswordHash,
    started: Instant,
}

impl Session {
    /// Removing or disabling the user ends it, as does taking its password away. A user that takes
    /// any password cannot have one, since the audit trail would then name no one.
    fn is_valid(&self) -> bool {
        let user = self.account.user();
        self.started.elapsed() < LIFETIME
            && user.accepts(&self.password)
            && !user.takes_any_password()
    }
}

pub(super) struct Sessions {
    by_secret: Mutex<HashMap<String, Session>>,
    /// The form token of those who have no session.
    pub shared_form_token: String,
}

impl Sessions {
    pub fn new() -> Self {
        Self { by_secret: Mutex::default(), shared_form_token: secret() }
    }

    /// Starts a session for an account that `password` has opened, and returns its secret.
    pub fn start(&self, account: &Arc<Account>, password: &[u8]) -> Option<String> {
        let name = account.name();
        let session = Session {
            account: account.clone(),
            form_token: secret(),
            password: PasswordHash::of(password),
            started: Instant::now(),
        };
        if !session.is_valid() {
            return None;
        }
        let mut sessions = self.by_secret.lock();
        sessions.retain(|_, session| session.is_valid());
        let own = || sessions.iter().filter(|(_, it)| it.account.name() == name);
        if own().count() >= MAX_PER_USER {
            let oldest = own().map(|(_, it)| it.started).min();
            sessions.retain(|_, it| it.account.name() != name || Some(it.started) != oldest);
        }
        let secret = secret();
        sessions.insert(secret.clone(), session);
        Some(secret)
    }

    pub fn find(&self, headers: &HeaderMap, config: &Config) -> Option<Session> {
        let secret = secret_in(headers, config)?;
        let mut sessions = self.by_secret.lock();
        let session = sessions.get(secret).filter(|it| it.is_valid()).cloned();
        if session.is_none() {
            sessions.remove(secret);
        }
        session
    }

    pub fn end(&self, headers: &HeaderMap, config: &Config) {
        if let Some(secret) = secret_in(headers, config) {
            self.by_secret.lock().remove(secret);
        }
    }
}

/// The `Set-Cookie` value that gives a browser its secret, or with `None` takes it away.
pub(super) fn cookie(secret: Option<&str>, is_secure: bool, config: &Config) -> String {
    let seconds = secret.map_or(0, |_| LIFETIME.as_secs());
    let secure = if is_secure { "; Secure" } else { "" };
    let (name, secret) = (cookie_name(config), secret.unwrap_or_default());
    format!("{name}={secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
}

/// Browsers share cookies between ports, and a machine may run several daemons.
fn cookie_name(config: &Config) -> String {
    format!("thalweg-{}", config.http_port.unwrap_or_default())
}

fn secret_in<'a>(headers: &'a HeaderMap, config: &Config) -> Option<&'a str> {
    let prefix = cookie_name(config) + "=";
    let lines = headers.get_all(COOKIE).into_iter();
    let mut cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let secret = cookies.find_map(|cookie| cookie.trim_ascii().strip_prefix(prefix.as_bytes()))?;
    str::from_utf8(secret).ok()
}

fn secret() -> String {
    format!("{:032x}", rand::random::<u128>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::acl::{ConfiguredUsers, Users};
    use crate::config::Secret;

    #[test]
    fn a_cookie_that_is_kept_past_its_lifetime_opens_nothing() {
        let config = Config { requirepass: Some(Secret::new("owner")), ..Config::default() };
        let users = Users::new(ConfiguredUsers::from_config(&config, &[]).unwrap(), Box::default());
        let sessions = Sessions::new();
        let secret = sessions.start(users.default_account(), b"owner").unwrap();
        let cookie = cookie(Some(&secret), false, &config);
        let headers = HeaderMap::from_iter([(COOKIE, cookie.parse().unwrap())]);
        let age_by = |hours: u64| {
            let mut by_secret = sessions.by_secret.lock();
            by_secret.get_mut(&secret).unwrap().started -= Duration::from_secs(hours * 3600);
        };
        age_by(11);
        assert!(sessions.find(&headers, &config).is_some());
        age_by(1);
        assert!(sessions.find(&headers, &config).is_none());
    }
}
