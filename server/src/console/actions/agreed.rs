//! The checks that a write destroys no more than its preview showed.
//!
//! The write is held to the hidden fields of its form, however long the dialog stays open and
//! whatever happens to the stream meanwhile. Each is checked in the write's transaction, so nothing
//! can change between the check and the write.

use axum::http::StatusCode;
use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use serde::Serialize;
use thalweg::{Id, Stream};

use super::form;
use crate::console::address::Parameters;
use crate::console::format::{entries, number};
use crate::console::problem::Problem;

pub(super) const STREAM_FIELD: &str = "stream-number";
pub(super) const APPENDS_FIELD: &str = "appends";

/// Refuses a write to a stream that took the key after the form's preview. Its IDs may be the same,
/// but its entries are not the ones that were shown.
pub(super) fn check_stream(stream: &Stream, form: &Parameters) -> Result<(), Problem> {
    match form.text(STREAM_FIELD) {
        Some(shown) if shown != stream.stats()?.number.to_string() => {
            Err(changed("another stream has taken this key"))
        }
        _ => Ok(()),
    }
}

/// Refuses a write that reaches the ID `last`, if an entry up to there is newer than the form's
/// preview. A stream that is rewound and filled again has such entries under IDs that were shown.
pub(super) fn check_entries(stream: &Stream, last: Id, form: &Parameters) -> Result<(), Problem> {
    let Some(appends) = form::count(form, APPENDS_FIELD)? else {
        return Ok(());
    };
    match stream.first_id_since(appends)? {
        Some(id) if id <= last => {
            Err(changed(&format!("the entries from {id} on are not the ones that you were shown")))
        }
        _ => Ok(()),
    }
}

/// Stands in a form for what may be too long to put there, such as a key.
pub(super) fn digest_of(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

/// The refusal of a write that its preview no longer describes. The dialog then asks for a new one.
pub(super) fn changed(how: &str) -> Problem {
    Problem::new(
        StatusCode::CONFLICT,
        format!("Nothing was changed: {how}. Check the new preview."),
    )
}

/// What a delete would take from its stream.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Toll {
    pub deleted: u64,
    /// Named, but kept because a group still needs them.
    pub spared: u64,
    /// All that stay in the stream, the spared ones included.
    pub left: u64,
}

impl Toll {
    pub fn headline(self) -> String {
        format!("{} will be deleted, and {} will stay.", entries(self.deleted), number(self.left))
    }

    /// Refuses a delete that goes beyond what its form agreed to. A form with no count comes from a
    /// script, which needs no confirmation to empty the stream if it `names_all` that goes.
    pub fn check(self, form: &Parameters, names_all: bool) -> Result<(), Problem> {
        let counted = form::count(form, "counted")?;
        if let Some(counted) = counted
            && self.deleted > counted
            && !form.is_ticked("allow-more")
        {
            let (now, counted) = (entries(self.deleted), number(counted));
            return Err(changed(&format!("{now} would go now, where you were shown {counted}")));
        }
        let is_confirmed = form.is_ticked("confirm-empty") || (counted.is_none() && names_all);
        if self.deleted > 0 && self.left == 0 && !is_confirmed {
            return Err(Problem::invalid(
                "Nothing was deleted: this would empty the stream. Confirm that you mean it.",
            ));
        }
        Ok(())
    }
}
