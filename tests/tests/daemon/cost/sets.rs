//! The cases for sets and sorted sets.

use super::cases::Case;

const SET: &[&str] = &["SADD set m#"];
const TINY_SET: &[&str] = &["SADD tiny m1 other"];
const TINY_SETS: &[&str] = &["SADD k# m#"];
/// Few members, so that a transaction of many reads is long in bytes and quick to check.
const WIDE_SET: &[&str] = &["SADD wide <aa> <bb> <cc> <dd>"];
const SORTED: &[&str] = &["ZADD z # m#"];
const TIED: &[&str] = &["ZADD z 0 m#"];
const WIDE_SORTED: &[&str] = &["ZADD wide 0 <aa> 0 <bb> 0 <cc> 0 <dd>"];

pub const CASES: &[Case] = &[
    // Each of these passes over a whole collection. It must not do so for every key that it names,
    // nor for every command of a long transaction.
    (&[SET], "SUNION [set]"),
    (&[SET], "SINTER [set]"),
    (&[SET], "SINTERCARD % [set]"),
    (&[SET, TINY_SETS], "SDIFF set [k#]"),
    (&[SET, TINY_SETS], "SUNIONSTORE set set [k#]"),
    (&[SET, TINY_SETS], "SDIFFSTORE d set [k#]"),
    (&[SORTED], "-ZUNION % [z]"),
    (&[SORTED], "-ZINTERSTORE d % [z]"),
    (&[SORTED], "ZINTERCARD % [z]"),
    (&[TINY_SETS], "ZUNIONSTORE d % [k#] WEIGHTS [#]"),
    (&[SORTED], "ZDIFFSTORE d % [z]"),
    (&[SORTED], "ZRANGESTORE d z 0 -1"),
    // The others go through no more than they list or change.
    (&[SET], "SADD set [new#]"),
    (&[SET], "SREM set [m#]"),
    (&[SET], "SMOVE set other m#"),
    (&[SET], "SPOP set"),
    (&[SET], "SPOP set 2"),
    (&[SET], "SPOP set 999999999999"),
    (&[SET], "SCARD set"),
    (&[SET], "SISMEMBER set m#"),
    (&[SET], "SMISMEMBER set [m#]"),
    (&[WIDE_SET], "SMEMBERS wide"),
    (&[SET], "SRANDMEMBER set 2"),
    (&[SET], "-SRANDMEMBER set -999999999999"),
    (&[WIDE_SET], "SRANDMEMBER wide -4"),
    (&[SET], "SSCAN set #00000"),
    (&[SET], "SSCAN set 0 [COUNT 999999999999] MATCH *nothing"),
    (&[WIDE_SET], "SSCAN wide 0"),
    (&[WIDE_SET], "SUNION wide [wide]"),
    (&[WIDE_SET], "SINTER wide [wide]"),
    (&[WIDE_SET], "SDIFF wide [k#]"),
    (&[SET, TINY_SET], "SINTER set [tiny]"),
    (&[SET, TINY_SET], "SDIFF tiny [set]"),
    (&[SET], "SINTERCARD 2 set set [LIMIT 1]"),
    (&[SET, TINY_SET], "SINTERSTORE d set [tiny]"),
    (&[SORTED], "ZADD z [-# m#]"),
    (&[TIED], "ZADD z GT CH [# same]"),
    (&[SORTED], "ZINCRBY z # m#"),
    (&[SORTED], "ZREM z [m#]"),
    (&[SORTED], "ZCARD z"),
    (&[SORTED], "ZSCORE z m#"),
    (&[SORTED], "ZMSCORE z [m#]"),
    (&[TIED], "ZRANK z m#"),
    (&[SORTED], "ZREVRANK z m#"),
    (&[SORTED], "ZRANDMEMBER z 2 WITHSCORES"),
    (&[SORTED], "-ZRANDMEMBER z -999999999999"),
    (&[WIDE_SORTED], "ZRANDMEMBER wide -4"),
    (&[SORTED], "ZSCAN z #00000"),
    (&[SORTED], "ZSCAN z 0 [COUNT 999999999999] MATCH *nothing"),
    (&[WIDE_SORTED], "ZSCAN wide 0"),
    (&[WIDE_SORTED], "ZRANGE wide 0 -1 [WITHSCORES]"),
    (&[SORTED], "ZREVRANGE z # #"),
    (&[SORTED], "ZRANGEBYSCORE z -inf inf [LIMIT # 1]"),
    (&[SORTED], "ZREVRANGEBYSCORE z inf -inf [LIMIT # 1]"),
    (&[TIED], "ZRANGEBYLEX z (m + [LIMIT # 1]"),
    (&[TIED], "ZREVRANGEBYLEX z + (m [LIMIT # 1]"),
    (&[SORTED], "ZRANGESTORE d z -inf inf BYSCORE [LIMIT # 1]"),
    (&[SORTED], "ZCOUNT z # inf"),
    (&[TIED], "ZLEXCOUNT z (m# +"),
    (&[SORTED], "ZREMRANGEBYRANK z # #"),
    (&[SORTED], "ZREMRANGEBYSCORE z -inf (#"),
    (&[TIED], "ZREMRANGEBYLEX z (m# (m#5"),
    (&[WIDE_SORTED], "ZUNION 1 wide [WEIGHTS #]"),
    (&[WIDE_SORTED], "ZINTER 1 wide"),
    (&[WIDE_SORTED], "ZDIFF 1 wide"),
    (&[SORTED, TINY_SET], "ZINTER 2 z tiny"),
    (&[SORTED, TINY_SET], "ZDIFF 2 tiny z"),
    (&[SORTED, SET], "ZINTERCARD 2 z set LIMIT 1"),
    (&[SORTED, TINY_SET], "ZINTERSTORE d 2 z tiny"),
];
