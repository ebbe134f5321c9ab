//! For each command, the requests that ask the most of it, and the stores that they meet.

/// Lines that fill the store, and a request. All are [templates](super::template). A line
/// with a number is run once for each. A request starts with `-` if its widest form is refused.
pub type Case = (&'static [&'static [&'static str]], &'static str);

const KEYS: &[&str] = &["XADD k# 1 f v"];
const LONG_KEY: &[&str] = &["XADD {a} 1 f v"];
const ENTRIES: &[&str] = &["XADD s # f v"];
/// Eight kilobytes in the block that appends go into.
const OPEN_BLOCK: &[&str] = &["XADD open 1 a <xx> b <xx> c <xx> d <xx>"];
const STORED: &[&str] = &["SAVE"];
/// Every other entry is deleted: those whose last digit is even.
const GAPS: &[&str] = &["XADD s # f v", "XDEL s #0 #2 #4 #6 #8"];
const GROUP: &[&str] = &["XGROUP CREATE s g 0 MKSTREAM"];
const PENDING: &[&str] =
    &["XADD s # f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >"];
/// Four groups whose names, like their consumer's, are 1,000 bytes long.
const LONG_NAMES: &[&str] = &[
    "XADD s # f v",
    "XGROUP CREATE s <g> 0",
    "XREADGROUP GROUP <g> <c> STREAMS s >",
    "XGROUP CREATE s <h> 0",
    "XREADGROUP GROUP <h> <c> STREAMS s >",
    "XGROUP CREATE s <i> 0",
    "XREADGROUP GROUP <i> <c> STREAMS s >",
    "XGROUP CREATE s <j> 0",
    "XREADGROUP GROUP <j> <c> STREAMS s >",
];
/// As many entries again, after the others, which another consumer has left idle for a day.
const LATER_IDLE: &[&str] =
    &["XADD s 99999-# f v", "XCLAIM s g d 0 99999-# IDLE 86400000 FORCE JUSTID"];
/// Every pending entry is spent, and the dead-letter target takes none.
const HELD: &[&str] = &[
    "XADD dead 1 f v",
    "XPOLICY SET dead QUOTA 1",
    "XPOLICY SETGROUP s g MAXDELIVERIES 1 DEADLETTER dead",
];
/// Every entry has been released, and waits for an hour.
const BACKED_OFF: &[&str] =
    &["XPOLICY SETGROUP s g ACKWAIT 3600000 BACKOFF 3600000 3600000", "XNACK s g FAIL IDS 1 #"];
const LETTERS: &[&str] = &[
    "XADD dead # f v dead-letter-stream s dead-letter-id #-0 dead-letter-group g dead-letter-consumer c dead-letter-deliveries 1",
];
/// Every group has the one entry pending.
const BUSY_GROUPS: &[&str] =
    &["XADD s 1 f v", "XGROUP CREATE s g# 0", "XREADGROUP GROUP g# c STREAMS s >"];
const TRIMMED: &[&str] = &["XTRIM s MAXLEN 0"];
/// Every pending entry is above the last ID, in a group that must know which of them have entries.
const AHEAD: &[&str] = &["XTRIM s MAXLEN 0", "XSETID s 0-1", "XPOLICY SETGROUP s g MAXPENDING 9"];
const GROUPS: &[&str] = &["XGROUP CREATE s g# $ MKSTREAM"];
const CONSUMERS: &[&str] = &["XGROUP CREATECONSUMER s g c#"];
const KEYED_GROUPS: &[&str] = &["XGROUP CREATE k# g $ MKSTREAM"];
/// A reader that waits on every key, and that an append does not satisfy.
const WIDE_READER: &[&str] = &["XREAD BLOCK 0 STREAMS [k#] [99999999999999]"];
const LIMITED_AND_AWAITED: &[&str] = &["XPOLICY SET s MAXLEN 999999", "XREAD BLOCK 0 STREAMS s $"];
const CHANNELS: &[&str] = &["SUBSCRIBE c#"];
const PATTERNS: &[&str] = &["PSUBSCRIBE p#:*"];
const SHARD_CHANNELS: &[&str] = &["SSUBSCRIBE c#"];
const WATCHED: &[&str] = &["WATCH w#"];
const SCRIPT: &[&str] = &["SCRIPT LOAD return(ARGV)"];
const SCRIPTS: &[&str] = &["SCRIPT LOAD return(#)"];
const USERS: &[&str] = &["ACL SETUSER u#"];
const LARGE_USER: &[&str] = &["ACL SETUSER large ~{key}"];
const NAMED_CLIENT: &[&str] = &["CLIENT SETNAME <nnnnnnnnnnnnnnnn>"];
const SLOW: &[&str] = &["CONFIG SET slowlog-log-slower-than 0", "EXISTS # <a> <b> <c>"];

/// Writes whose replies are as long as the pending list. A transaction that has written runs to its
/// end, so its memory follows its reply, and the reply of thousands of these would take too long.
pub const LONG_WRITES: &[Case] = &[
    (&[PENDING], "XREADGROUP GROUP g c STREAMS s 0"),
    (&[PENDING], "XAUTOCLAIM s g d 0 0 COUNT 999999999999 JUSTID"),
    (&[LONG_NAMES], "XREADGROUP GROUP <g> <c> STREAMS s 0"),
    (&[LONG_NAMES], "XAUTOCLAIM s <g> <d> 0 0 COUNT 999999999999 JUSTID"),
];

/// Reads whose replies are streamed, and as long as their own count says. Thousands of those would
/// take too long to receive.
pub const LONG_READS: &[Case] = &[
    (&[&["SADD set m#"]], "SRANDMEMBER set -99#"),
    (&[&["HSET wide a <xx> b <xx>"]], "HRANDFIELD wide -# WITHVALUES"),
];

pub const CASES: &[Case] = &[
    (&[], "XADD s * [f v]"),
    (&[], "XADD s IDMPAUTO p# * [f# v]"),
    (&[PENDING, STORED], "XADD s MINID # 99999-* f v"),
    (&[PENDING], "XADD s ACKED MAXLEN 1 * f v"),
    (&[WIDE_READER], "XADD k# * f v"),
    (&[ENTRIES], "XSETID s 99999-# [ENTRIESADDED 99999]"),
    (&[ENTRIES], "XCFGSET s IDMP-DURATION #"),
    (&[ENTRIES, STORED], "XIDMPRECORD s p i# #"),
    (&[GAPS], "XLEN s"),
    (&[KEYS], "COPY k# c# [REPLACE]"),
    (&[PENDING], "COPY s c# [REPLACE]"),
    (&[&["XADD old# 1 f v", "XADD new# 2 f v"]], "XPREPEND new# old# 1"),
    (&[KEYS], "DUMP k#"),
    (&[PENDING], "DUMP s"),
    (&[], "RESTORE k# 0 \0\x01v\x0e\0\0\0\0\0\0\0\0\0 [REPLACE]"),
    (&[KEYS], "TOUCH [k#]"),
    (&[KEYS], "RANDOMKEY"),
    (&[LONG_KEY], "RANDOMKEY"),
    (&[GAPS, STORED], "XCOUNT s # +"),
    (&[OPEN_BLOCK], "XRANGE open - + [COUNT 999999999999]"),
    (&[GAPS, STORED], "XRANGE s # + COUNT 1"),
    (&[OPEN_BLOCK], "XREVRANGE open + - [COUNT 999999999999]"),
    (&[GAPS, STORED], "XREVRANGE s # - COUNT 1"),
    (&[GAPS, STORED], "XSEARCH s # + [REV] [COUNT 1] WHERE f missing"),
    (&[OPEN_BLOCK], "-XSEARCH open - + WHERE [a <xx>]"),
    (&[OPEN_BLOCK], "XREAD STREAMS [open] [0]"),
    (&[GAPS, STORED], "XREAD COUNT 1 STREAMS [s] [#]"),
    (&[], "XREAD BLOCK 1 STREAMS [k#] [$]"),
    (&[KEYED_GROUPS], "XREADGROUP GROUP g c BLOCK 1 STREAMS [k#] [>]"),
    (&[ENTRIES, GROUP, STORED], "-XREADGROUP GROUP g c COUNT 1 STREAMS [s] [>]"),
    (&[PENDING], "XREADGROUP GROUP g d COUNT 999999999999 CLAIM 9999999 STREAMS s >"),
    (&[PENDING, TRIMMED], "XREADGROUP GROUP g d COUNT 1 CLAIM 0 STREAMS s >"),
    (&[PENDING, AHEAD], "XREADGROUP GROUP g d COUNT 1 CLAIM 0 STREAMS s >"),
    (&[PENDING, HELD], "XREADGROUP GROUP g d COUNT 1 CLAIM 0 STREAMS s >"),
    (&[PENDING, HELD], "XREADGROUP GROUP g c COUNT 1 STREAMS s 0"),
    (&[PENDING], "XACK s g [#]"),
    (&[PENDING], "XNACK s g FAIL IDS % [#] FORCE"),
    (&[PENDING, CONSUMERS], "XPENDING s g"),
    (&[PENDING, LATER_IDLE], "XPENDING s g IDLE 9999999 - + 1"),
    (&[PENDING, LATER_IDLE], "XPENDING s g IDLE 9999999 - + 1 c"),
    (&[PENDING], "XPENDING s g - + 999999999999"),
    (&[PENDING], "XPENDING s g IDLE 9999999 - + 999999999999 c"),
    (&[PENDING, STORED], "XCLAIM s g d 0 [#]"),
    (&[PENDING], "XCLAIM s g <d> 0 [#] JUSTID"),
    (&[PENDING, STORED], "XAUTOCLAIM s g d 9999999 # COUNT 1"),
    (&[ENTRIES, STORED], "XDEL s [#]"),
    (&[ENTRIES, GROUPS], "XDEL s [#]"),
    (&[ENTRIES, GROUPS, LIMITED_AND_AWAITED], "XDEL s [#]"),
    (&[ENTRIES, GROUPS], "XDELEX s ACKED IDS % [#]"),
    (&[ENTRIES, GROUPS], "XDELEX s DELREF IDS % [#]"),
    (&[PENDING, GROUPS], "XACKDEL s g ACKED IDS % [#]"),
    (&[BUSY_GROUPS], "XDELEX s ACKED IDS % [1]"),
    (&[BUSY_GROUPS], "XACKDEL s g# ACKED IDS % [1]"),
    (&[PENDING, STORED], "XDELEX s DELREF IDS % [#]"),
    (&[PENDING, STORED], "XACKDEL s g ACKED IDS % [#]"),
    (&[LONG_NAMES], "XDELEX s DELREF IDS % [#]"),
    (&[LONG_NAMES], "XACKDEL s <g> DELREF IDS % [#]"),
    (&[LONG_NAMES], "XTRIM s MINID # DELREF"),
    (&[LONG_NAMES], "XNACK s <g> FAIL IDS % [#]"),
    (&[LONG_NAMES, TRIMMED], "XCLAIM s <g> <d> 0 [#]"),
    (&[PENDING, STORED], "XTRIM s MINID # DELREF"),
    (&[PENDING, GROUPS], "XTRIM s MINID # DELREF"),
    (&[PENDING], "XTRIM s MAXLEN 0 ACKED"),
    (&[PENDING, GROUPS], "XTRIM s MAXLEN 0 ACKED"),
    (&[ENTRIES], "XGROUP CREATE s g# 0 MKSTREAM"),
    (&[PENDING], "XGROUP SETID s g #"),
    (&[GROUPS], "XGROUP DESTROY s g#"),
    (&[GROUP], "XGROUP CREATECONSUMER s g c#"),
    (&[PENDING, CONSUMERS], "XGROUP DELCONSUMER s g c#"),
    (&[GAPS, GROUPS], "XINFO STREAM s"),
    (&[OPEN_BLOCK], "XINFO STREAM open"),
    (&[PENDING, CONSUMERS], "XINFO STREAM s FULL COUNT 0"),
    (&[GROUPS], "XINFO GROUPS s"),
    (&[GROUP, CONSUMERS], "XINFO CONSUMERS s g"),
    (&[ENTRIES], "XPOLICY SET s MAXLEN 99999#"),
    (&[GROUPS], "XPOLICY SETGROUP s g# MAXPENDING 1"),
    (&[GROUPS], "XPOLICY RESET s g#"),
    (&[GROUPS], "XPOLICY GET s"),
    (&[PENDING, BACKED_OFF], "XREADGROUP GROUP g c COUNT 1 STREAMS s >"),
    (&[GROUP, LETTERS], "XREDRIVE dead COUNT 1"),
    (&[GROUP, LETTERS], "XREDRIVE dead IDS 1 #"),
    // Keys and databases.
    (&[KEYS], "DEL [k#]"),
    (&[KEYS], "UNLINK [k#]"),
    (&[KEYS], "EXISTS [k#]"),
    (&[KEYS], "TYPE k#"),
    (&[KEYS], "RENAME k# r#"),
    (&[KEYS], "RENAMENX k# r#"),
    (&[KEYS], "MOVE k# 1"),
    (&[KEYS], "KEYS *"),
    (&[KEYS], "KEYS k#"),
    (&[KEYS], "KEYS k"),
    (&[KEYS], "KEYS *nothing"),
    (&[KEYS], "SCAN 0 [COUNT 999999999999] MATCH *nothing"),
    (&[LONG_KEY], "-KEYS *{a}b"),
    (&[LONG_KEY], "-SCAN 0 MATCH *{a}b"),
    (&[ENTRIES], "MEMORY USAGE s [SAMPLES 0]"),
    (&[KEYS], "EXPIRE k# 9999 [NX]"),
    (&[KEYS], "PEXPIRE k# 9999999 [NX]"),
    (&[KEYS], "EXPIREAT k# 99999999999 [NX]"),
    (&[KEYS], "PEXPIREAT k# 99999999999999 [NX]"),
    (&[KEYS], "TTL k#"),
    (&[KEYS], "PTTL k#"),
    (&[KEYS], "EXPIRETIME k#"),
    (&[KEYS], "PEXPIRETIME k#"),
    (&[KEYS], "PERSIST k#"),
    (&[], "SELECT 1"),
    (&[KEYS], "DBSIZE"),
    (&[KEYS], "SWAPDB 0 1"),
    (&[WIDE_READER], "SWAPDB 0 1"),
    (&[WATCHED], "SWAPDB 0 1"),
    (&[KEYS], "FLUSHDB"),
    (&[KEYS], "FLUSHALL"),
    // Transactions and connections.
    (&[], "MULTI"),
    (&[], "-EXEC"),
    (&[], "-DISCARD"),
    (&[], "WATCH [k#]"),
    (&[], "UNWATCH"),
    (&[], "PING {a}"),
    (&[], "ECHO {a}"),
    (&[], "AUTH default {a}"),
    (&[], "HELLO 2 [SETNAME n#]"),
    (&[], "RESET"),
    (&[], "QUIT [a]"),
    (&[], "CLIENT ID"),
    (&[], "CLIENT GETNAME"),
    (&[], "-CLIENT SETNAME {nnnnnnnnnnnnnnnn}"),
    (&[], "-CLIENT SETINFO LIB-NAME {nnnnnnnnnnnnnnnn}"),
    (&[], "CLIENT INFO"),
    (&[NAMED_CLIENT], "CLIENT LIST"),
    (&[NAMED_CLIENT], "-CLIENT LIST ID [1]"),
    (&[], "CLIENT KILL [ID 99999#]"),
    (&[], "CLIENT UNBLOCK 99999#"),
    (&[], "CLIENT PAUSE 0 WRITE"),
    (&[], "CLIENT UNPAUSE"),
    (&[], "CLIENT REPLY ON"),
    (&[], "CLIENT NO-EVICT ON"),
    (&[], "CLIENT NO-TOUCH ON"),
    (&[], "MONITOR"),
    // Publishing.
    (&[CHANNELS], "PUBLISH c# {a}"),
    (&[PATTERNS], "PUBLISH p#:news a"),
    (&[&["PSUBSCRIBE *p#"]], "PUBLISH news a"),
    (&[], "SUBSCRIBE [c#]"),
    (&[], "PSUBSCRIBE [p#*]"),
    (&[], "-PSUBSCRIBE *{a}b"),
    (&[CHANNELS], "UNSUBSCRIBE [c#]"),
    (&[CHANNELS], "PUNSUBSCRIBE [p#*]"),
    (&[CHANNELS], "PUBSUB CHANNELS"),
    (&[CHANNELS], "PUBSUB CHANNELS *nothing"),
    (&[CHANNELS], "-PUBSUB CHANNELS {*}b"),
    (&[CHANNELS], "PUBSUB NUMSUB [c#]"),
    (&[CHANNELS], "PUBSUB NUMPAT"),
    (&[SHARD_CHANNELS], "SPUBLISH c# {a}"),
    (&[], "SSUBSCRIBE [c#]"),
    (&[SHARD_CHANNELS], "SUNSUBSCRIBE [c#]"),
    (&[SHARD_CHANNELS], "PUBSUB SHARDCHANNELS *nothing"),
    (&[SHARD_CHANNELS], "PUBSUB SHARDNUMSUB [c#]"),
    // The daemon itself.
    (&[KEYS], "INFO [all]"),
    (&[WIDE_READER], "INFO cluster"),
    (&[], "TIME"),
    (&[], "ROLE"),
    (&[], "REPLICAOF NO ONE"),
    (&[], "-SLAVEOF {a} 0"),
    (&[], "-READONLY"),
    (&[], "-READWRITE"),
    (&[KEYS], "WAIT 0 0"),
    (&[KEYS], "WAITAOF 1 0 0"),
    (&[KEYS], "SAVE"),
    (&[KEYS], "BGSAVE"),
    (&[KEYS], "PURGE"),
    (&[KEYS], "BGREWRITEAOF"),
    (&[], "LASTSAVE"),
    (&[], "MODULE LIST"),
    (&[&["HSET h f# v"]], "OBJECT ENCODING h"),
    (&[KEYS], "OBJECT REFCOUNT k#"),
    (&[KEYS], "OBJECT IDLETIME k#"),
    (&[KEYS], "-OBJECT FREQ k#"),
    (&[], "-BACKUP b [LINK]"),
    (&[], "-SHUTDOWN [ABORT]"),
    (&[], "-REPLICASET STATUS"),
    (&[], "-REPLICASET ADD {a}:1 [STANDBY]"),
    (&[], "-REPLICASET REMOVE {a}:1"),
    (&[], "-REPLICASET TRANSFER [a:#]"),
    (&[], "FUNCTION FLUSH"),
    (&[], "EVAL return(KEYS) % [k#] [a#]"),
    (&[], "EVAL redis.call('xadd','s','*','f',table.concat(ARGV)) 0 [a#]"),
    (&[ENTRIES], "EVAL_RO return(redis.call('xrange','s',#,#)) 0"),
    (&[], "EVAL_RO return(string.rep(1,1e5)) 0"),
    (&[SCRIPT], "EVALSHA 3fed5f8f0f6177b7248b5f6400068d88da6bf751 % [k#] [a#]"),
    (&[SCRIPT], "EVALSHA_RO 3fed5f8f0f6177b7248b5f6400068d88da6bf751 % [k#] [a#]"),
    (&[], "SCRIPT LOAD {f();}return(#)"),
    (&[SCRIPTS], "SCRIPT EXISTS [3fed5f8f0f6177b7248b5f6400068d88da6bf751]"),
    (&[SCRIPTS], "SCRIPT FLUSH"),
    (&[], "-SCRIPT KILL"),
    (&[], "SCRIPT DEBUG NO"),
    (&[], "CONFIG GET [*]"),
    (&[], "-CONFIG GET {*}b"),
    (&[], "-CONFIG SET [timeout 0]"),
    (&[], "CONFIG RESETSTAT"),
    (&[SLOW], "SLOWLOG GET -1"),
    (&[SLOW], "SLOWLOG LEN"),
    (&[SLOW], "SLOWLOG RESET"),
    (&[], "COMMAND"),
    (&[], "COMMAND COUNT"),
    (&[], "COMMAND INFO client acl"),
    (&[], "COMMAND DOCS"),
    (&[], "COMMAND LIST"),
    (&[], "-COMMAND LIST FILTERBY PATTERN {*}b"),
    (&[], "COMMAND GETKEYS DEL [k#]"),
    (&[], "COMMAND GETKEYSANDFLAGS XREAD STREAMS [k#] [0]"),
    (&[], "ACL SETUSER u# [~k#* &c#]"),
    (&[], "-ACL SETUSER u# [>a# >b# >c#]"),
    (&[USERS], "ACL DELUSER [u#]"),
    (&[], "ACL DRYRUN default DEL [k#]"),
    (&[LARGE_USER], "ACL GETUSER large"),
    (&[USERS], "ACL LIST"),
    (&[USERS], "ACL USERS"),
    (&[], "ACL CAT slow"),
    (&[], "ACL GENPASS 4096"),
    (&[], "ACL WHOAMI"),
    (&[], "ACL LOG"),
    (&[], "-ACL LOAD"),
    (&[], "-ACL SAVE"),
];
