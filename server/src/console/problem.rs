//! Why a request was refused or failed, in words for the person who made it.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use thalweg::Error;

use super::text::label;

pub(super) type Answer = Result<Response, Problem>;

#[derive(Debug)]
pub(super) struct Problem {
    pub status: StatusCode,
    pub message: String,
    /// The text and address of a link to the page that was probably meant.
    pub way_on: Option<(String, String)>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), way_on: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_leader() -> Self {
        Self::forbidden(
            "This console is read-only while the daemon follows a Redis server, or does not lead \
             the replica set. In a set, use the leader’s.",
        )
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(error: impl Display) -> Self {
        tracing::error!(%error, "a console request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "The console failed. The daemon's log says why.",
        )
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            // The viewer may have no right to know of the value that has the key.
            Error::NoSuchStream(key) | Error::WrongType { key, .. } => {
                return Self::not_found(format!("There is no stream “{}”.", label(key)));
            }
            Error::NoSuchGroup { key, group, .. } => {
                let (key, group) = (label(key), label(group));
                return Self::not_found(format!("The stream “{key}” has no group “{group}”."));
            }
            Error::ReadOnly => return Self::not_leader(),
            Error::InvalidArgument(_) => StatusCode::BAD_REQUEST,
            Error::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Error::Closed => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, format!("The store answered: {error}."))
    }
}

/// As plain text, for a request that gets no page.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, self.message + "\n").into_response()
    }
}

/// A part of a page, or the reason that stands in its place.
#[derive(serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Part<T> {
    Shown(T),
    Problem(String),
}

impl<T, E: Into<Problem>> From<Result<T, E>> for Part<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Problem(error.into().message), Self::Shown)
    }
}
