//! Which keys a command reports in `keymiss` events, if they are missing.
//!
//! Redis raises one whenever it looks a key up for reading. So the events follow neither a
//! command's flags nor its key specifications, but where its lookups come among its checks of
//! arguments. All of that is kept here, so that handlers pay nothing while the events are off.

use thalweg::{Database, KeyType};

use super::streams::{keys_up_to_bad_position, keys_up_to_missing_group};
use super::table::CommandRow;
use crate::protocol::spec::Flag;
use crate::resp::Args;

/// Reports the missing keys of a command that has run. `error` is its error line, if it failed.
pub fn report(database: &Database, row: &CommandRow, args: Args<'_>, error: Option<&[u8]>) {
    let named = || row.keys_in(args).map(|(key, _)| key);
    let lacks_group = error.is_some_and(|line| line.starts_with(b"NOGROUP"));
    let looked_up: Vec<&[u8]> = match row.name {
        // These look the key up before they parse their other arguments.
        "xack" | "xackdel" | "xclaim" | "xautoclaim" | "lcs" => named().collect(),
        "xinfo|stream" | "xinfo|groups" | "xinfo|consumers" => named().collect(),
        // Redis looks each key up twice: to resolve its position, and to read.
        "xread" if error.is_none() => named().chain(named()).collect(),
        "xread" if error.is_some_and(|line| line.starts_with(b"WRONGTYPE")) => {
            sources_up_to_wrong_type(database, row, args, &[KeyType::Stream])
        }
        "xread" => keys_up_to_bad_position(args),
        "xreadgroup" if lacks_group => keys_up_to_missing_group(database, args),
        // A store that succeeds has reported its own, because it may change one of its sources.
        "sunion" | "sinter" | "sdiff" | "sintercard" | "sunionstore" | "sinterstore"
        | "sdiffstore"
            if error.is_some_and(|line| line.starts_with(b"WRONGTYPE")) =>
        {
            sources_up_to_wrong_type(database, row, args, &[KeyType::Set])
        }
        // These look their sources up before they parse their options.
        "zunion" | "zinter" | "zdiff" | "zintercard" | "zunionstore" | "zinterstore"
        | "zdiffstore"
            if error.is_some_and(|line| !line.starts_with(b"OOM")) =>
        {
            sources_up_to_wrong_type(database, row, args, &[KeyType::Set, KeyType::SortedSet])
        }
        "copy" if error.is_none() => named().take(1).collect(),
        name if name == "memory|usage" || name.starts_with("object|") => Vec::new(),
        // Only the engine knows the keys that its patterns name, so it reports them all.
        "sort_ro" => Vec::new(),
        _ if row.has(Flag::ReadOnly) && (error.is_none() || lacks_group) => named().collect(),
        _ => Vec::new(),
    };
    for key in looked_up {
        // The command has its answer. This fails only if a transaction has taken the key since
        // then, or the store has stopped, and neither should turn that answer into an error.
        let _ = database.key(key).report_if_missing();
    }
}

/// The keys that a command reads, up to the first whose type is not among `types`.
fn sources_up_to_wrong_type<'a>(
    database: &Database,
    row: &CommandRow,
    args: Args<'a>,
    types: &[KeyType],
) -> Vec<&'a [u8]> {
    let sources = row.keys_in(args).filter(|(_, spec)| spec.needs_read()).map(|(key, _)| key);
    let fits = |found: Option<KeyType>| found.is_none_or(|found| types.contains(&found));
    sources.take_while(|key| database.key(key).key_type().is_ok_and(fits)).collect()
}
