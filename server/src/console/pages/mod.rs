//! The console's pages. They only read, and each checks the viewer's rights as it does.

mod pending;
mod sign_in;
mod stream;
mod streams;

mod entries;
mod picker;
mod policies;
mod trail;

pub(super) use entries::entry;
pub(super) use pending::pending;
pub(super) use sign_in::{sign_in, sign_in_form, sign_out};
pub(super) use stream::{activity, stream};
pub(super) use streams::streams;
pub(super) use trail::trail;

use super::problem::{Answer, Problem};
use super::visit::Visit;

/// The rows on one page of streams, entries or audit records.
const PAGE_ROWS: usize = 25;

pub(super) fn not_found(_: &Visit) -> Answer {
    Err(Problem::not_found("There is no page at this address."))
}
