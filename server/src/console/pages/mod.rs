//! The console's pages. They only read, and each checks the viewer's rights as it does.

mod pending;
mod replica_set;
mod search;
mod sign_in;
mod stream;
mod streams;
mod value;
mod values;

mod dead_letters;

mod entries;
mod pending_table;
mod picker;
mod policies;
mod trail;
mod value_search;
mod value_summary;

mod groups;

use thalweg::Id;

pub(super) use dead_letters::dead_letters;
pub(super) use entries::entry;
pub(super) use pending::pending;
pub(super) use replica_set::replica_set;
pub(super) use search::search;
pub(super) use sign_in::{sign_in, sign_in_form, sign_out};
pub(super) use stream::{activity, stream};
pub(super) use streams::streams;
pub(super) use trail::trail;
pub(super) use value::value;
pub(super) use values::values;

use super::address::Address;
use super::problem::{Answer, Problem};
use super::typed;
use super::visit::Visit;

/// The rows on one page of streams, values, entries or audit records.
const PAGE_ROWS: usize = 25;

/// Where a list that is newest first starts: at the cursor of a link, or at what someone typed.
fn top(visit: &Visit) -> Result<Id, Problem> {
    let query = &visit.address.query;
    let text = query.text("top").or_else(|| query.text("at"));
    text.map_or(Ok(Id::MAX), |text| Ok(typed::position(&text)?.1))
}

/// The same list from `id` down. The cursor has its own parameter, so that it fills no input box.
fn paged_to(visit: &Visit, id: Id) -> Address {
    visit.here().without(&["at"]).with("top", id.to_string())
}

pub(super) fn not_found(_: &Visit) -> Answer {
    Err(Problem::not_found("There is no page at this address."))
}
