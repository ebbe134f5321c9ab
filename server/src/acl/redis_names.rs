//! What a rule may name although the daemon does not serve it, so that rules written for Redis load.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Redis 8.8's COMMAND LIST, in lower case: a command to a line, followed by its subcommands.
const REDIS_COMMANDS: &str = include_str!("redis_commands.txt");

/// Commands that only Redis 6.2 or Valkey has.
const OTHER_COMMANDS: &str = "\
    host: post stralgo client|capa client|import-source clusterscan cluster|cancelslotmigrations \
    cluster|flushslot cluster|getslotmigrations cluster|migrateslots commandlog commandlog|get \
    commandlog|help commandlog|len commandlog|reset delifeq script|show";

/// How the commands of Redis 8's bundled modules start, up to a dot.
const MODULE_PREFIXES: [&str; 11] =
    ["json", "ft", "_ft", "search", "ts", "timeseries", "bf", "cf", "cms", "topk", "tdigest"];

/// Redis's categories for other key types.
pub const EMPTY_CATEGORIES: [&str; 4] = ["array", "bitmap", "hyperloglog", "geo"];

/// The categories of those modules. As in a Redis without them, ACL CAT does not list these.
const MODULE_CATEGORIES: [&str; 8] =
    ["json", "search", "timeseries", "bloom", "cuckoo", "cms", "topk", "tdigest"];

static COMMANDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    REDIS_COMMANDS.split_whitespace().chain(OTHER_COMMANDS.split_whitespace()).collect()
});

static CONTAINERS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| COMMANDS.iter().filter_map(|it| Some(it.split_once('|')?.0)).collect());

/// Whether `name`, in lower case, is a command or a `command|subcommand` of Redis.
pub fn is_redis_command(name: &str) -> bool {
    let is_word = |text: &str| {
        !text.is_empty() && text.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let is_of_module = |(module, own)| MODULE_PREFIXES.contains(&module) && is_word(own);
    COMMANDS.contains(name) || name.split_once('.').is_some_and(is_of_module)
}

pub(super) fn has_subcommands(command: &str) -> bool {
    CONTAINERS.contains(command)
}

pub(super) fn is_redis_category(name: &str) -> bool {
    EMPTY_CATEGORIES.contains(&name) || MODULE_CATEGORIES.contains(&name)
}
