//! A stream's groups, within a bound on how many one request describes.

use axum::http::StatusCode;
use thalweg::{GroupInfo, Stream, StreamLimits};

use crate::console::format::number;
use crate::console::problem::Problem;

/// The most groups, consumers or segments that a page lists.
pub(super) const MAX_LISTED: usize = 200;
/// The store describes all of a stream's groups, or all of a group's consumers, in one step that
/// holds up every client. A page does not ask where there are more than this.
pub(super) const MAX_DESCRIBED: u64 = 5000;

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
