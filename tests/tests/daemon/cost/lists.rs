//! The cases for lists, pops and sorts.

use super::cases::Case;

const LIST: &[&str] = &["RPUSH l #"];
/// Few elements, so that a transaction of many reads is long in bytes and quick to check.
const WIDE: &[&str] = &["RPUSH wide <aa> <bb> <cc> <dd>"];
/// Every other element is the same, so that each is a run of its own when it is removed.
const STRIPED: &[&str] = &["RPUSH l # x # x"];
const SORTED: &[&str] = &["ZADD z # m#"];
const WEIGHTS: &[&str] = &["SET w# -#"];
/// A client that waits for a list at every key.
const WIDE_WAITER: &[&str] = &["BLPOP [k#] 0"];

/// These walk a list until they find an element. EXEC cannot tell beforehand how far that is, so its
/// limit on them is far above these sizes, and `proportion.rs` tests it.
pub const WALKS: &[Case] = &[
    (&[STRIPED], "LPOS l x [RANK -1] COUNT 0"),
    (&[STRIPED], "LREM l 0 x"),
    (&[LIST], "LINSERT l AFTER # x"),
];

pub const CASES: &[Case] = &[
    (&[LIST], "LPUSH l [#]"),
    (&[LIST], "RPUSH l [#]"),
    (&[LIST], "LPUSHX l [#]"),
    (&[LIST], "RPUSHX l [#]"),
    (&[LIST], "LLEN l"),
    (&[LIST], "LINDEX l #"),
    (&[WIDE], "LINDEX wide 1"),
    (&[LIST], "LRANGE l # #"),
    (&[WIDE], "LRANGE wide 0 -1"),
    (&[LIST], "LPOS l x [RANK -1] MAXLEN 2"),
    (&[LIST], "LSET l -# {x}"),
    (&[LIST], "LINSERT l AFTER 1 {x}"),
    (&[LIST], "LREM l 1 #"),
    (&[LIST], "LTRIM l 1 -1"),
    (&[LIST], "LPOP l"),
    (&[LIST], "RPOP l 999999999999"),
    (&[LIST], "LMPOP % [l] LEFT COUNT 2"),
    (&[LIST], "BLPOP [k#] l 0.001"),
    (&[], "BRPOP [k#] 0.001"),
    (&[], "BLMPOP 0.001 % [same] LEFT"),
    (&[LIST], "LMOVE l l LEFT RIGHT"),
    (&[LIST], "RPOPLPUSH l k#"),
    (&[LIST], "BLMOVE l other RIGHT RIGHT 0.001"),
    (&[LIST], "BRPOPLPUSH l l 0.001"),
    (&[SORTED], "ZPOPMIN z"),
    (&[SORTED], "ZPOPMAX z 999999999999"),
    (&[SORTED], "ZMPOP % [z] MAX COUNT 2"),
    (&[SORTED], "BZPOPMIN [k#] z 0.001"),
    (&[], "BZPOPMAX [k#] 0.001"),
    (&[], "BZMPOP 0.001 % [k#] MIN"),
    (&[WIDE_WAITER], "ZADD k# 1 m"),
    (&[LIST, WEIGHTS], "SORT l [BY w*] GET w* STORE l"),
    (&[SORTED], "SORT_RO z [ALPHA] DESC"),
    (&[LIST], "SORT l BY nosort [LIMIT # 1]"),
    (&[WIDE], "SORT_RO wide ALPHA"),
    (&[&["RPUSH l 1"]], "-SORT l [GET w*]"),
    (&[&["RPUSH l 1"]], "-SORT l BY {w}*"),
];
