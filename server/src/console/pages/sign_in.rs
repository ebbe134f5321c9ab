//! Signing in and out.

use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::IntoResponse;
use minijinja::context;

use crate::console::address::Address;
use crate::console::problem::Answer;
use crate::console::visit::Visit;
use crate::console::{origin, sessions};

pub fn sign_in_form(visit: &Visit) -> Answer {
    if visit.viewer.is_admitted() {
        return destination(visit).redirect();
    }
    form(visit, false)
}

pub fn sign_in(visit: &Visit) -> Answer {
    // Another tab has signed in meanwhile, and a new session would outdate its forms.
    if let Some((account, user)) = visit.account.as_ref().zip(visit.viewer.user())
        && account.name() == &**user
    {
        return destination(visit).redirect();
    }
    let password = visit.form.get("password").unwrap_or_default();
    let Some(secret) = visit.account.as_ref().and_then(|it| visit.sessions.start(it, password))
    else {
        // Without the name, since people type passwords there by mistake.
        tracing::warn!("a console sign-in failed");
        return Ok((StatusCode::FORBIDDEN, form(visit, true)?).into_response());
    };
    replace_session(visit, Some(&secret), &destination(visit))
}

pub fn sign_out(visit: &Visit) -> Answer {
    replace_session(visit, None, &Address::new("/sign-in"))
}

fn replace_session(visit: &Visit, secret: Option<&str>, next: &Address) -> Answer {
    visit.sessions.end(visit.headers, visit.config);
    let is_secure = origin::is_secure(visit.headers, visit.config);
    let cookie = sessions::cookie(secret, is_secure, visit.config);
    Ok(([(SET_COOKIE, cookie)], next.redirect()?).into_response())
}

fn destination(visit: &Visit) -> Address {
    Address::parse(&visit.address.query.text("next").unwrap_or_default())
}

fn form(visit: &Visit, has_failed: bool) -> Answer {
    let values = context! {
        has_failed,
        has_no_users => visit.server.users.are_open(),
        user => visit.form.text("user").unwrap_or_default(),
        action => visit.address.at("/sign-in"),
    };
    visit.render("sign-in", values)
}
