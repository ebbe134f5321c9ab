//! A Redis server as a side of a move. It is read and written with plain commands on keys, which
//! managed services allow too.

mod source;
mod target;

mod cluster;
mod commands;
mod describe;
mod health;
mod ledger_file;
mod records;

mod entries;
mod pending;
mod values;

pub use source::ServerSource;
pub use target::ServerTarget;

/// Whether an error says that the key, or the group, is not here any more.
fn is_absence(message: &str) -> bool {
    let code = message.split(' ').next().unwrap_or_default();
    matches!(code, "WRONGTYPE" | "NOGROUP") || message.starts_with("ERR no such key")
}

/// Whether an error says that another shard of a cluster has the key by now.
fn is_redirection(message: &str) -> bool {
    matches!(message.split(' ').next(), Some("MOVED" | "ASK" | "TRYAGAIN"))
}

/// How many items to ask for next, given that `count` of them took `bytes`. Pages start small, and
/// grow only while they stay short, so that the server never buffers much or stalls for long.
fn next_count(count: usize, bytes: usize) -> usize {
    const PAGE_BYTES: usize = 512 << 10;
    const MAX_COUNT: usize = 4096;
    (count * PAGE_BYTES / bytes.max(1)).min(count * 8).clamp(1, MAX_COUNT)
}
