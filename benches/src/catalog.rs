//! The rows of the benchmark, by the names that choose them and that saved results use.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// In running order: rows that share the stored ticks come before those that change them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Row {
    /// XADD ticks, 1 client
    XaddSingle,
    /// XADD ticks, 50 clients
    XaddClients,
    /// XADD ticks, 50 clients, pipeline 32
    XaddPipelined,
    /// The same over 10,000 streams
    XaddStreams,
    /// The same over 100 streams with MAXLEN ~ 1000
    XaddCapped,
    /// The pipelined row with each pipeline in a MULTI, as redis-py sends it
    XaddMulti,
    /// XADD 1 KB JSON, 50 clients, pipeline 32
    XaddJson,
    /// The pipelined row at appendfsync everysec
    Everysec,
    /// The pipelined row with a password and an ACL user
    Acl,
    /// The pipelined row, driven by redis-benchmark
    CrossCheck,
    /// Append to delivery, for a blocked group reader
    Delivery,
    /// A queue that XACKDELs every entry
    Queue,
    /// SET, 50 clients, pipeline 32
    Set,
    /// ZADD, 50 clients, pipeline 32
    Zadd,
    /// 8 consumers that count and acknowledge each entry in a transaction
    WorkerLoop,
    /// BullMQ's jobs a second (needs Node with bullmq and ioredis)
    Bullmq,
    /// Heap with a million small keys
    SmallKeys,
    /// Heap with a sorted set of a million members
    SortedSet,
    /// Heap, disk and start after kill -9, with 10 million ticks
    Footprint,
    /// XRANGE replay, COUNT 1000, after a restart
    Replay,
    /// The same over half a million ticks
    ShortReplay,
    /// XSEARCH of the 10 million ticks, beside XRANGE with a filter in the client
    Search,
    /// 8 consumers, XREADGROUP COUNT 100 and XACK
    Consume,
    /// 100,000 streams of 10 ticks, under ulimit -n 1024
    ManyStreams,
    /// A million streams: other clients' longest pause, and the start beside that of 100,000
    MillionStreams,
    /// Heap 20 seconds after FLUSHALL of 200,000 streams
    Flush,
    /// A million pending entries: heap, commands and checkpoints
    Pending,
    /// CPU for XCLAIM and XDEL of scattered IDs in a million entries
    Scattered,
    /// 5,000 blocked readers
    Blocked,
    /// 100 million ticks beside 10 million
    Growth,
    /// Other clients' latency during a cold replay, a checkpoint and a large trim
    Interference,
    /// Other clients' latency while a million streams or 10 million pending entries are rewritten
    Compaction,
    /// Disk, heap and other clients' latency as all but 500 of a million entries are deleted
    Stragglers,
    /// 4 GiB on disk in a 512 MiB cgroup (needs the right to make one)
    Confined,
    /// XADD ticks on three servers, 50 clients, with WAITAOF
    ReplicatedClients,
    /// The same with pipeline 32
    ReplicatedPipelined,
    /// From kill -9 of the leader to the next acknowledged write
    Failover,
    /// Gaps in acknowledged writes while each member is restarted by SIGTERM
    RollingRestart,
    /// Elections in ten minutes at full load (runs only when named)
    Elections,
    /// Copying 4 GiB to a wiped member under load (runs only when named)
    Seeding,
    /// Each way to move 3 million ticks from Redis and back (runs only when named)
    Moving,
}

impl Row {
    /// The headline table.
    pub const THROUGHPUT: [Self; 9] = [
        Self::XaddSingle,
        Self::XaddClients,
        Self::XaddPipelined,
        Self::XaddStreams,
        Self::XaddCapped,
        Self::XaddMulti,
        Self::XaddJson,
        Self::Consume,
        Self::Replay,
    ];

    /// The rows about the keys beside the streams.
    pub const VALUES: [Self; 6] =
        [Self::Set, Self::Zadd, Self::WorkerLoop, Self::Bullmq, Self::SmallKeys, Self::SortedSet];

    /// The quick rows about replica sets.
    pub const REPLICAS: [Self; 4] =
        [Self::ReplicatedClients, Self::ReplicatedPipelined, Self::Failover, Self::RollingRestart];

    /// Rows that take too long to run unless they are named.
    pub const LONG: [Self; 3] = [Self::Elections, Self::Seeding, Self::Moving];

    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

/// Names for the figures of a row that measures several things.
pub mod case {
    pub const PLAIN: &str = "";
    pub const ACL: &str = "acl";
    /// The two sizes that a scaling row compares.
    pub const SMALL: &str = "small";
    pub const LARGE: &str = "large";

    pub const QUIET: &str = "Quiet";
    pub const DISTURBANCES: [&str; 4] = [COLD_REPLAY, CHECKPOINT, WIDE_CHECKPOINT, TRIM];
    pub const COLD_REPLAY: &str = "Cold replay";
    pub const CHECKPOINT: &str = "Checkpoint";
    pub const WIDE_CHECKPOINT: &str = "Checkpoint of 10,000 streams";
    pub const TRIM: &str = "Large trim";

    pub const MANY_STREAMS: &str = "streams";
    pub const MANY_PENDING: &str = "pending entries";

    pub const COMPACTING: &str = "During compaction";
    pub const STREAM_ALONE: &str = "the stream alone";

    /// What happens to a million streams.
    pub const FATES: [&str; 5] = [CREATED, CHECKPOINTED, COMPACTED, EXPIRING, FLUSHED];
    pub const CREATED: &str = "are created";
    pub const CHECKPOINTED: &str = "are appended to and checkpointed";
    pub const COMPACTED: &str = "are compacted";
    pub const EXPIRING: &str = "expire at once";
    pub const FLUSHED: &str = "are flushed";

    pub const APPEND: &str = "append";
    pub const REPLAY: &str = "replay";

    pub const RARE: &str = "A value that one tick has";
    pub const COMMON: &str = "A value that one tick in 500 has";

    pub const CLAIM: &str = "XCLAIM";
    pub const DELETE: &str = "XDEL";

    pub const ONE_GROUP: &str = "in one group";
    pub const OWN_STREAMS: &str = "on a stream each";

    /// Each server's quickest way to know that a write is on two disks.
    pub const AT_ITS_BEST: &str = "at its best";

    /// The members of a rolling restart, in its order.
    pub const RESTARTED: [&str; 3] = ["First follower", "Second follower", "Leader"];

    pub const BEFORE: &str = "before";
    pub const SENDER: &str = "sender";
    pub const RECEIVER: &str = "receiver";

    pub const REPLICAOF: &str = "`REPLICAOF`, until the snapshot is loaded";
    pub const IMPORT_FILE: &str = "`import` from an RDB file";
    pub const IMPORT_SERVER: &str = "`import` from a server";
    pub const EXPORT_FILE: &str = "`export` to an RDB file";
    pub const EXPORT_SERVER: &str = "`export` to a server";
    pub const CUTOVER: &str = "`cutover`, under 50 writers";
    pub const FINAL_PASS: &str = "The final pass of `import --follow`";

    pub const QUEUE_PERIODS: usize = 5;

    pub fn at(size: &str, case: &str) -> String {
        format!("{size}: {case}")
    }
}

/// The commands that are timed against a long pending list.
#[derive(Clone, Copy)]
pub enum PendingCommand {
    Summary,
    Page,
    ConsumerPage,
    Claim,
    AutoClaim,
    ReadClaim,
    ReadClaimNothing,
    Acknowledge,
}

impl PendingCommand {
    /// Acknowledging comes last, since it shortens the list.
    pub const ALL: [Self; 8] = [
        Self::Summary,
        Self::Page,
        Self::ConsumerPage,
        Self::Claim,
        Self::AutoClaim,
        Self::ReadClaim,
        Self::ReadClaimNothing,
        Self::Acknowledge,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Summary => "XPENDING summary",
            Self::Page => "XPENDING, 10 rows from a random ID",
            Self::ConsumerPage => "XPENDING, the newest consumer's 10 rows",
            Self::Claim => "XCLAIM, 10 random IDs",
            Self::AutoClaim => "XAUTOCLAIM, 10 from a random ID",
            Self::ReadClaim => "XREADGROUP CLAIM, 10 entries",
            Self::ReadClaimNothing => "XREADGROUP CLAIM, none idle enough",
            Self::Acknowledge => "XACK, 10 random IDs",
        }
    }
}
