//! A value's type, size and expiry, as its row and its page give them.

use std::time::SystemTime;

use jiff::Timestamp;
use minijinja::{Value, context};
use thalweg::collections::KeySummary;
use thalweg::{KeyType, Name};

use crate::console::format::{span, time};
use crate::console::kinds::Kind;
use crate::console::text::label;
use crate::console::visit::Visit;

pub(super) fn describe(visit: &Visit, key: &Name, summary: &KeySummary) -> Value {
    // A mask hides lengths too, and the memory of a small collection would give them away.
    let is_masked = !visit.viewer.masks_on(vec![key.clone()]).is_empty();
    let hides_length = is_masked && summary.key_type == KeyType::String;
    let expiry = summary.expires_at.map(|at| {
        context! {
            left => span(at.duration_since(SystemTime::now()).unwrap_or_default()),
            time => Timestamp::try_from(at).ok().map(time),
        }
    });
    context! {
        name => label(key),
        kind => Kind::of(summary.key_type),
        length => (!hides_length).then_some(summary.len),
        bytes => (!is_masked).then_some(summary.bytes),
        expiry,
    }
}
