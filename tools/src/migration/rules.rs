//! Which keys a move refuses. `check` asks the same question, so its answer is the move's.

use thalweg::Name;
use thalweg::rdb::MAX_NAME_BYTES;

use super::model::{Found, Outline};

/// Why the source's key is not carried, if it is not. `has_database` is about the target.
pub fn refusal(key: &Name, found: &Found, has_database: bool) -> Option<String> {
    let reason = match found {
        Found::Nothing => return None,
        Found::Foreign { reason, .. } => reason,
        Found::Hidden(reason) => return Some(format!("the source does not show it: {reason}")),
        Found::Held(_) if !has_database => "the target has no such database",
        Found::Held(held) if held.is_draft(key) => {
            "an interrupted move left it half copied; finish that move, or delete the key"
        }
        Found::Held(held) if held.stream().is_some_and(has_long_name) => {
            "the name of a group or consumer is over 64 KiB"
        }
        Found::Held(_) => return None,
    };
    Some(reason.into())
}

fn has_long_name(outline: &Outline) -> bool {
    let consumers = outline.groups.iter().flat_map(|group| &group.consumers);
    let mut names = outline.groups.iter().map(|it| &it.name).chain(consumers.map(|it| &it.name));
    names.any(|name| name.len() > MAX_NAME_BYTES)
}
