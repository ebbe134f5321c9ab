//! The stream commands. Each parses, makes one engine call and encodes the result.
//!
//! When a command has several faults, the one reported is the one that Redis finds first.

mod append;
mod claim;
mod delete;
mod group;
mod info;
mod pending;
mod policy;
mod prepend;
mod range;
mod read;
mod redrive;
pub mod replay;
mod search;
mod trim;

mod arguments;
mod encode;
mod entry_writer;
mod errors;
mod id_writer;
mod ids;
mod read_request;

pub use append::answer_xadd;
pub use read_request::parse_timeout;

pub use read::{keys_up_to_bad_position, keys_up_to_missing_group};

use super::command::{Command, Handler};
use super::pass_kinds;
use crate::protocol::spec::Flag::{
    Blocking, DenyOom, Fast, Loading, MovableKeys, ReadOnly, Stale, Write,
};
use crate::protocol::spec::KeyFlag::{self, Access, Delete, Insert, ReadWrite, Update};
use crate::protocol::spec::KeyPosition::{AfterStreams, OptionValue};
use crate::protocol::spec::{Category, KeySpec, Pass, Search};

const READ: &[KeyFlag] = &[KeyFlag::ReadOnly, Access];
const READS: &[KeySpec] = &[KeySpec::at(1, READ)];
const UPDATES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Update])];
const DELETES: &[KeySpec] = &[KeySpec::at(1, &[ReadWrite, Delete])];
const NONDETERMINISTIC: &[&str] = &["nondeterministic_output"];

const fn on_streams(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).category(Category::Stream)
}

pub const COMMANDS: &[Command] = &[
    on_streams("xadd", -5, append::xadd)
        .in_runs(append::prepare_xadd)
        .flags(&[Write, DenyOom, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Update]).notes("It may trim as well as insert")])
        .tips(NONDETERMINISTIC)
        .docs("5.0.0", "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [IDMPAUTO pid|IDMP pid iid] [<MAXLEN|MINID> [=|~] threshold [LIMIT count]] <*|id> field value [field value ...]", "Appends an entry, creating the stream if need be."),
    on_streams("xsetid", -3, append::xsetid)
        // A lower ID makes the groups and later trims look at the pending entries again.
        .pass(|_| Some(Pass::Pending(u64::MAX)))
        .flags(&[Write, DenyOom, Fast])
        .keys(UPDATES)
        .docs("5.0.0", "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", "Sets a stream's last ID and counters."),
    on_streams("xcfgset", -2, append::xcfgset)
        .flags(&[Write, Fast])
        .keys(UPDATES)
        .docs("8.6.0", "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", "Sets how long and how many idempotency keys a stream remembers."),
    on_streams("xidmprecord", 5, append::xidmprecord)
        .flags(&[Write, DenyOom, Fast])
        .keys(UPDATES)
        .docs("8.6.2", "key pid iid id", "Gives an existing entry an idempotency key."),
    on_streams("xlen", 2, range::xlen)
        .flags(&[ReadOnly, Fast])
        .keys(&[KeySpec::at(1, &[KeyFlag::ReadOnly])])
        .docs("5.0.0", "key", "Counts a stream's entries."),
    on_streams("xcount", 4, range::xcount)
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("8.8.0", "key start end", "Counts the entries in a range of IDs."),
    on_streams("xrange", -4, range::xrange)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("5.0.0", "key start end [COUNT count]", "Returns the entries in a range of IDs, oldest first."),
    on_streams("xrevrange", -4, range::xrevrange)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .docs("5.0.0", "key end start [COUNT count]", "Returns the entries in a range of IDs, newest first."),
    on_streams("xsearch", -7, search::xsearch)
        .long_reply()
        .search(|_| Some(Search::Entries))
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(NONDETERMINISTIC)
        .docs("8.8.0", "key start end [REV] [COUNT count] WHERE field value [field value ...]", "Returns a cursor, and the entries in a range of IDs whose fields have given values."),
    on_streams("xread", -4, read::xread)
        .long_reply()
        .flags(&[ReadOnly, Blocking, MovableKeys])
        .keys(&[KeySpec::new(AfterStreams(1), READ)])
        .docs("5.0.0", "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]", "Returns the entries after given IDs, optionally waiting for some."),
    on_streams("xreadgroup", -7, read::xreadgroup)
        .flags(&[Write, Blocking, MovableKeys])
        .keys(&[KeySpec::new(AfterStreams(4), READ)])
        .docs("5.0.0", "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]", "Delivers new or pending entries to a consumer, optionally waiting for some."),
    on_streams("xack", -4, pending::xack)
        .flags(&[Write, Fast])
        .keys(UPDATES)
        .docs("5.0.0", "key group id [id ...]", "Takes entries off a group's pending list."),
    on_streams("xnack", -7, pending::xnack)
        .flags(&[Write, Fast])
        .keys(UPDATES)
        .docs("8.8.0", "key group <SILENT|FAIL|FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]", "Gives pending entries back, for any consumer to claim."),
    on_streams("xpending", -3, pending::xpending)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(READS)
        .tips(NONDETERMINISTIC)
        .docs("5.0.0", "key group [[IDLE min-idle-time] start end count [consumer]]", "Sums up or lists a group's pending entries."),
    on_streams("xclaim", -6, claim::xclaim)
        .flags(&[Write, Fast])
        .keys(UPDATES)
        .tips(NONDETERMINISTIC)
        .docs("5.0.0", "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]", "Hands the named pending entries to a consumer."),
    on_streams("xautoclaim", -6, claim::xautoclaim)
        .pass(pass_kinds::of_auto_claim)
        .flags(&[Write, Fast])
        .keys(DELETES)
        .tips(NONDETERMINISTIC)
        .docs("6.2.0", "key group consumer min-idle-time start [COUNT count] [JUSTID]", "Scans the pending list, and hands idle entries to a consumer."),
    on_streams("xredrive", -4, redrive::xredrive)
        .pass(|_| Some(Pass::UntilFound))
        .flags(&[Write, DenyOom])
        .keys(&[KeySpec::at(1, &[ReadWrite, Access, Delete]).notes("It also writes to the streams that the letters name")])
        .docs("8.8.0", "key <COUNT count|IDS numids id [id ...]>", "Sends dead letters back to their groups."),
    on_streams("xprepend", 4, prepend::xprepend)
        .pass(|_| Some(Pass::All))
        .flags(&[Write, DenyOom])
        // Like RESTORE, it can put other fields under an ID that clients have already read.
        .category(Category::Dangerous)
        .keys(&[KeySpec::at(1, &[ReadWrite, Update, Delete]), KeySpec::at(2, &[ReadWrite, Access, Delete])])
        .docs("8.8.0", "key source count", "Internal to thalweg-tool restore. Any release may change it."),
    on_streams("xdel", -3, delete::xdel)
        .flags(&[Write, Fast])
        .keys(DELETES)
        .docs("5.0.0", "key id [id ...]", "Deletes entries by ID."),
    on_streams("xdelex", -5, delete::xdelex)
        .flags(&[Write, Fast])
        .keys(DELETES)
        .docs("8.2.0", "key [KEEPREF|DELREF|ACKED] IDS numids id [id ...]", "Deletes entries by ID, with a policy for groups that refer to them."),
    on_streams("xackdel", -6, delete::xackdel)
        .flags(&[Write, Fast])
        .keys(&[KeySpec::at(1, &[ReadWrite, Update, Delete])])
        .docs("8.2.0", "key group [KEEPREF|DELREF|ACKED] IDS numids id [id ...]", "Acknowledges entries and deletes them."),
    on_streams("xtrim", -4, trim::xtrim)
        .flags(&[Write])
        .keys(DELETES)
        .tips(NONDETERMINISTIC)
        .docs("5.0.0", "key <MAXLEN|MINID> [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]", "Removes a stream's oldest entries."),
    Command::container("xgroup", XGROUP).docs("5.0.0", "", "Manages groups and consumers."),
    Command::container("xinfo", XINFO).docs("5.0.0", "", "Describes streams, groups and consumers."),
    Command::container("xpolicy", XPOLICY).docs("8.8.0", "", "Manages retention, dead letters and other limits."),
];

const XPOLICY: &[Command] = &[
    on_streams("xpolicy|set", -3, policy::set)
        .flags(&[Write])
        .keys(&[KeySpec::at(2, &[ReadWrite, Update, Delete])])
        .docs(
            "8.8.0",
            "key [MAXAGE ms] [MAXBYTES n] [MAXLEN n] [KEEPREF|DELREF|ACKED] [QUOTA bytes]",
            "Sets a stream's retention and quota; 0 turns a limit off.",
        ),
    on_streams("xpolicy|setgroup", -4, policy::set_group)
        .flags(&[Write, MovableKeys])
        .keys(&[
            KeySpec::at(2, &[ReadWrite, Access, Update]).notes("Dead letters copy its entries"),
            KeySpec::new(OptionValue("DEADLETTER", 4), &[ReadWrite, Insert]),
        ])
        .docs(
            "8.8.0",
            "key group [MAXDELIVERIES n DEADLETTER target] [CONSUMERIDLE ms] [MAXPENDING n] [ACKWAIT ms] [BACKOFF first-ms longest-ms]",
            "Sets a group's limits; 0 turns a limit off.",
        ),
    on_streams("xpolicy|reset", -3, policy::reset)
        .flags(&[Write])
        .keys(&[KeySpec::at(2, &[ReadWrite, Update, Delete])])
        .docs(
            "8.8.0",
            "key [group]",
            "Forgets a stream's or a group's own policy, so that the configured ones apply.",
        ),
    on_streams("xpolicy|get", 3, policy::get)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(&[KeySpec::at(2, READ)])
        .docs(
            "8.8.0",
            "key",
            "Shows the limits in force on a stream and its groups, and where each comes from.",
        ),
    Command::help("xpolicy|help", "8.8.0").category(Category::Stream),
];

const XGROUP: &[Command] = &[
    on_streams("xgroup|create", -5, group::create)
        .flags(&[Write, DenyOom])
        .keys(&[KeySpec::at(2, &[ReadWrite, Insert])])
        .docs("5.0.0", "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read]", "Adds a group."),
    on_streams("xgroup|setid", -5, group::set_id)
        .flags(&[Write])
        .keys(&[KeySpec::at(2, &[ReadWrite, Update])])
        .docs("5.0.0", "key group <id|$> [ENTRIESREAD entries-read]", "Moves a group's cursor."),
    on_streams("xgroup|destroy", 4, group::destroy)
        .flags(&[Write])
        .keys(&[KeySpec::at(2, &[ReadWrite, Delete])])
        .docs("5.0.0", "key group", "Drops a group."),
    on_streams("xgroup|createconsumer", 5, group::create_consumer)
        .flags(&[Write, DenyOom])
        .keys(&[KeySpec::at(2, &[ReadWrite, Insert])])
        .docs("6.2.0", "key group consumer", "Adds a consumer."),
    on_streams("xgroup|delconsumer", 5, group::delete_consumer)
        .flags(&[Write])
        .keys(&[KeySpec::at(2, &[ReadWrite, Delete])])
        .docs("5.0.0", "key group consumer", "Drops a consumer and its pending list."),
    on_streams("xgroup|help", 2, group::help).long_reply().flags(&[Loading, Stale]).docs(
        "5.0.0",
        "",
        "Lists the subcommands.",
    ),
];

const XINFO: &[Command] = &[
    on_streams("xinfo|stream", -3, info::stream)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(&[KeySpec::at(2, READ)])
        .docs("5.0.0", "key [FULL [COUNT count]]", "Describes a stream."),
    on_streams("xinfo|groups", 3, info::groups)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(&[KeySpec::at(2, READ)])
        .docs("5.0.0", "key", "Lists a stream's groups."),
    on_streams("xinfo|consumers", 4, info::consumers)
        .long_reply()
        .flags(&[ReadOnly])
        .keys(&[KeySpec::at(2, READ)])
        .tips(NONDETERMINISTIC)
        .docs("5.0.0", "key group", "Lists a group's consumers."),
    on_streams("xinfo|help", 2, info::help).long_reply().flags(&[Loading, Stale]).docs(
        "5.0.0",
        "",
        "Lists the subcommands.",
    ),
];
