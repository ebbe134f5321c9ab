//! A stream's groups, within a bound on how many one request describes.

use axum::http::StatusCode;
use thalweg::{GroupInfo, Stream, StreamLimits};

use crate::console::format::number;
use crate::console::problem::Problem;
use crate::console::rows::MAX_DESCRIBED;

/// The most groups, consumers or segments that a page lists.
pub(super) const MAX_LISTED: usize = 200;

pub(super) fn groups(stream: &Stream) -> Result<Vec<GroupInfo>, Problem> {
    check_count(stream)?;
    Ok(stream.groups()?)
}

pub(super) fn limits(stream: &Stream) -> Result<StreamLimits, Problem> {
    check_count(stream)?;
    Ok(stream.limits()?)
}

fn check_count(stream: &Stream) -> Result<(), Problem> {
    match stream.stats()?.groups {
        ..=MAX_DESCRIBED => Ok(()),
        count => Err(Problem::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("{} groups are too many to list. Each opens by its address.", number(count)),
        )),
    }
}
