//! The families of commands, with a weighted template for each form. `grammar.rs` has the notation.

use rand::prelude::*;

use super::arguments::KEYS;

pub struct Family {
    pub name: &'static str,
    /// The keys that it mostly works on. With none, it works on all.
    pub keys: &'static [&'static str],
    pub templates: &'static [(u32, &'static str)],
}

impl Family {
    /// Now and then a key of another family, so that every command meets every type.
    pub fn key(&self, rng: &mut StdRng) -> &'static str {
        let own = self.keys.choose(rng).filter(|_| rng.random_bool(0.93));
        own.copied().unwrap_or_else(|| any_key(rng))
    }
}

pub fn any_key(rng: &mut StdRng) -> &'static str {
    let typed = [&STREAM, &STRING, &HASH, &LIST, &SET, &SORTED_SET];
    typed.choose(rng).and_then(|family| family.keys.choose(rng)).expect("some keys")
}

/// Those that `DIFFERENTIAL_FAMILIES` can name. [`GENERIC`] is part of every run.
pub static FAMILIES: [&Family; 9] =
    [&STREAM, &STRING, &HASH, &LIST, &SET, &SORTED_SET, &SORT, &COPY, &SCRIPT];

/// `commands.rs` makes these, since they need the IDs of live entries.
pub static STREAM: Family = Family { name: "stream", keys: &KEYS, templates: &[] };

pub static GENERIC: Family = Family {
    name: "generic",
    keys: &[],
    templates: &[
        (6, "EXISTS <key> [{<any>}]"),
        (4, "KEYS (<glob>|odd*|s*)"),
        (6, "SCAN <scan> [TYPE (stream|string|hash|list|set|zset|ZSET|none)]"),
        (3, "DBSIZE"),
        (30, "(TYPE|TTL|PTTL|EXPIRETIME|PEXPIRETIME|PERSIST) <key>"),
        // Whether one relative time is greater than another depends on the clock.
        (8, "(EXPIRE <key> <seconds>|PEXPIRE <key> <milliseconds>) [NX|XX]"),
        (2, "(EXPIRE <key> 360000000|PEXPIRE <key> 3600000) (NX GT|NX LT)"),
        (6, "EXPIREAT <key> <unix-seconds> [NX|XX|GT|LT]"),
        (6, "PEXPIREAT <key> <unix-milliseconds> [NX|XX|GT|LT]"),
        (1, "(EXPIRE|PEXPIRE) <key> (0|-1) [GT|LT]"),
        (4, "(DEL|UNLINK) <key> [<any>]"),
        (6, "(RENAME|RENAMENX) <key> (<any>|<sibling>|<sibling>)"),
        (4, "MOVE <key> <database>"),
        (1, "(SWAPDB 0 <database>|SWAPDB 1 0|(FLUSHDB|FLUSHALL) [ASYNC|SYNC])"),
    ],
};

static COPY: Family = Family {
    name: "copy",
    keys: &[],
    templates: &[
        (5, "COPY <key> (<any>|<sibling>|<sibling>) [DB <database>] [REPLACE]"),
        (2, "COPY (a|b) (a|b|c) [DB <database>] [REPLACE]"),
        (2, "RANDOMKEY"),
        (2, "TOUCH <key> [{<any>}]"),
    ],
};

static STRING: Family = Family {
    name: "string",
    keys: &["string1", "string2", "string3"],
    templates: &[
        (10, "SET <key> <value> [NX|XX|<condition>] [GET] [<expiry>|<expiry>|KEEPTTL]"),
        (2, "SET <key> <value> {(NX|XX|GET|KEEPTTL|<expiry>|<condition>)}"),
        (3, "(SETNX|GETSET|APPEND) <key> <value>"),
        (2, "(SETEX <key> <seconds>|PSETEX <key> <milliseconds>) <value>"),
        (2, "(MSET|MSETNX) {<other> <value>}"),
        (3, "MSETEX <pairs> [NX|XX] [<expiry>|<expiry>|KEEPTTL]"),
        (6, "(GET|GET|STRLEN|DIGEST|GETDEL) <key>"),
        (3, "GETEX <key> [<expiry>|<expiry>|PERSIST]"),
        (2, "MGET {<other>}"),
        (2, "DELEX <key> [<condition>]"),
        (3, "(GETRANGE|SUBSTR) <key> <index> <index>"),
        (2, "SETRANGE <key> <offset> <value>"),
        (5, "(INCR <key>|DECR <key>|INCRBY <key> <amount>|DECRBY <key> <amount>)"),
        (3, "INCRBYFLOAT <key> <score>"),
        (3, "INCREX <key> [BYINT <amount>] [SATURATE] [LBOUND <amount>] [UBOUND <amount>] <renew>"),
        (3, "INCREX <key> BYFLOAT <score> [SATURATE] [LBOUND <score>] [UBOUND <score>] <renew>"),
        (3, "LCS <key> <other> [LEN|IDX|IDX] [IDX] [MINMATCHLEN <index>] [WITHMATCHLEN]"),
    ],
};

static HASH: Family = Family {
    name: "hash",
    keys: &["hash1", "hash2", "hash3"],
    templates: &[
        (10, "(HSET|HSET|HMSET) <key> {<element> <value>}"),
        (1, "HSET <key> <many-fields>"),
        (2, "HSETNX <key> <element> <value>"),
        (6, "(HGET|HEXISTS|HSTRLEN) <key> <element>"),
        (6, "(HMGET|HDEL|HDEL) <key> {<element>}"),
        (1, "HDEL <key> <many-elements>"),
        (2, "HGETDEL <key> FIELDS <elements>"),
        (1, "HGETEX <key> [PERSIST] FIELDS <elements>"),
        (2, "HSETEX <key> [FNX|FXX] [KEEPTTL] FIELDS <fields>"),
        (6, "(HGETALL|HKEYS|HVALS|HLEN) <key>"),
        (3, "HINCRBY <key> <element> <amount>"),
        (3, "HINCRBYFLOAT <key> <element> <score>"),
        (3, "HRANDFIELD <key> (|<signed-count>|<signed-count> WITHVALUES)"),
        (3, "HSCAN <key> <scan> [NOVALUES]"),
    ],
};

static LIST: Family = Family {
    name: "list",
    keys: &["list1", "list2", "list3"],
    templates: &[
        (14, "(LPUSH|RPUSH|LPUSH|RPUSH|LPUSHX|RPUSHX) <key> {<element>}"),
        (1, "(LPUSH|RPUSH) <key> <many-elements>"),
        (5, "(LPOP|RPOP) <key> [<count>]"),
        (2, "LMPOP <keys> <side> [COUNT <count>]"),
        (4, "(LMOVE <key> <other> <side> <side>|RPOPLPUSH <key> <other>)"),
        (4, "(LLEN <key>|LINDEX <key> <index>)"),
        (5, "LRANGE <key> (0 -1|<index> <index>|<index> <index>)"),
        (2, "LTRIM <key> <index> <index>"),
        (2, "LSET <key> <index> <element>"),
        (3, "LINSERT <key> (BEFORE|AFTER) <element> <element>"),
        (3, "LREM <key> (0|<signed-count>) <element>"),
        (4, "LPOS <key> <element> [RANK <index>] [COUNT <count>] [MAXLEN <count>]"),
        (3, "(BLPOP|BRPOP) <key> [{<other>}] <timeout>"),
        (3, "(BLMOVE <key> <other> <side> <side>|BRPOPLPUSH <key> <other>) <timeout>"),
        (2, "BLMPOP <timeout> <keys> <side> [COUNT <count>]"),
    ],
};

static SET: Family = Family {
    name: "set",
    keys: &["set1", "set2", "set3"],
    templates: &[
        (12, "SADD <key> {<element>}"),
        (2, "(SADD|SADD|SREM) <key> <many-elements>"),
        (6, "(SREM|SMISMEMBER) <key> {<element>}"),
        (2, "SISMEMBER <key> <element>"),
        (6, "(SMEMBERS|SMEMBERS|SCARD) <key>"),
        (3, "SMOVE <key> <other> <element>"),
        (3, "SPOP <key> [<count>]"),
        (3, "SRANDMEMBER <key> [<signed-count>|<signed-count>]"),
        (6, "(SINTER|SUNION|SDIFF) {<other>}"),
        (4, "(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) <key> {<other>}"),
        (2, "SINTERCARD <keys> [LIMIT <count>]"),
        (3, "SSCAN <key> <scan>"),
    ],
};

static SORTED_SET: Family = Family {
    name: "zset",
    keys: &["zset1", "zset2", "zset3"],
    templates: &[
        (16, "ZADD <key> [NX|XX] [GT|LT] [CH] {<score> <element>}"),
        (3, "ZADD <key> [NX|XX] [GT|LT] [CH] INCR <score> <element>"),
        (8, "ZADD <key> {<score> <element>}"),
        (2, "(ZADD <key> <many-scores>|ZADD <key> <many-scores>|ZREM <key> <many-elements>)"),
        (3, "ZINCRBY <key> <score> <element>"),
        (5, "(ZREM|ZMSCORE) <key> {<element>}"),
        (4, "(ZCARD <key>|ZSCORE <key> <element>)"),
        (4, "(ZRANK|ZREVRANK) <key> <element> [WITHSCORE]"),
        (3, "(ZCOUNT <key> <scores>|ZLEXCOUNT <key> <names>)"),
        (8, "ZRANGE <key> <range> [WITHSCORES]"),
        (3, "ZRANGESTORE <other> <key> <range>"),
        (2, "ZREVRANGE <key> <index> <index> [WITHSCORES]"),
        (4, "(ZRANGEBYSCORE|ZREVRANGEBYSCORE) <key> <scores> [WITHSCORES] [<limit>]"),
        (2, "(ZRANGEBYLEX|ZREVRANGEBYLEX) <key> <names> [<limit>]"),
        (1, "ZREMRANGEBYRANK <key> <index> <index>"),
        (2, "(ZREMRANGEBYSCORE <key> <scores>|ZREMRANGEBYLEX <key> <names>)"),
        (3, "(ZPOPMIN|ZPOPMAX) <key> [<count>]"),
        (2, "ZMPOP <keys> (MIN|MAX) [COUNT <count>]"),
        (3, "(BZPOPMIN|BZPOPMAX) <key> [{<other>}] <timeout>"),
        (2, "BZMPOP <timeout> <keys> (MIN|MAX) [COUNT <count>]"),
        (3, "ZRANDMEMBER <key> (|<signed-count>|<signed-count> WITHSCORES)"),
        (6, "((ZUNION|ZINTER) <sources> <combine>|ZDIFF <sources>) [WITHSCORES]"),
        (4, "((ZUNIONSTORE|ZINTERSTORE) <key> <sources> <combine>|ZDIFFSTORE <key> <sources>)"),
        (2, "ZINTERCARD <sources> [LIMIT <count>]"),
        (3, "ZSCAN <key> <scan>"),
    ],
};

/// It sorts what the other families have made.
static SORT: Family = Family {
    name: "sort",
    keys: &["list1", "list2", "list2", "list3", "set1", "set2", "set3", "zset1", "zset2", "zset3"],
    templates: &[
        (3, "SORT <key> <sorting> [STORE (list1|list2|<any>)]"),
        (1, "SORT_RO <key> <sorting>"),
    ],
};

/// `scripts.rs` makes the scripts that call other families' commands. These call none.
pub static SCRIPT: Family = Family {
    name: "script",
    keys: &[],
    templates: &[
        (12, "(EVAL|EVAL_RO) <lua> <keys> {<value>}"),
        (3, "(EVALSHA|EVALSHA_RO) <sha> <keys> {<value>}"),
        (3, "SCRIPT LOAD <lua>"),
        (2, "SCRIPT EXISTS {<sha>}"),
        (1, "SCRIPT FLUSH [ASYNC|SYNC]"),
    ],
};
