//! Verbs: the operation that an effect on a value came from.
//!
//! Different operations can make the same change, and subscribers are told which it was.

use super::codec::{Decoded, Malformed};
use crate::types::KeyType;

macro_rules! verbs {
    ($($code:literal => $verb:ident($key_type:ident, $name:literal),)*) => {
        /// The numbers are stored.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Verb {
            /// The change says all that there is to say, or it raises no event of its own.
            None = 0,
            /// The effect makes a value of any type as a whole, or gives it its expiry time.
            Restore = 1,
            $($verb = $code,)*
        }

        impl Verb {
            pub(super) fn decode(code: u8) -> Decoded<Self> {
                match code {
                    0 => Ok(Self::None),
                    1 => Ok(Self::Restore),
                    $($code => Ok(Self::$verb),)*
                    _ => Err(Malformed("a record has an unknown verb")),
                }
            }

            /// The type of value that the operation is for, and Redis's name for its event.
            pub fn event(self) -> Option<(KeyType, &'static str)> {
                match self {
                    Self::None | Self::Restore => None,
                    $(Self::$verb => Some((KeyType::$key_type, $name)),)*
                }
            }
        }
    };
}

verbs! {
    16 => Set(String, "set"),
    17 => Incrby(String, "incrby"),
    18 => Incrbyfloat(String, "incrbyfloat"),
    19 => Append(String, "append"),
    20 => Setrange(String, "setrange"),
    21 => Mset(String, "set"),
    32 => Hset(Hash, "hset"),
    33 => Hdel(Hash, "hdel"),
    34 => Hincrby(Hash, "hincrby"),
    35 => Hincrbyfloat(Hash, "hincrbyfloat"),
    48 => Lpush(List, "lpush"),
    49 => Rpush(List, "rpush"),
    50 => Lpop(List, "lpop"),
    51 => Rpop(List, "rpop"),
    52 => Linsert(List, "linsert"),
    53 => Lset(List, "lset"),
    54 => Lrem(List, "lrem"),
    55 => Ltrim(List, "ltrim"),
    56 => Sortstore(List, "sortstore"),
    64 => Sadd(Set, "sadd"),
    65 => Srem(Set, "srem"),
    66 => Spop(Set, "spop"),
    67 => Sinterstore(Set, "sinterstore"),
    68 => Sunionstore(Set, "sunionstore"),
    69 => Sdiffstore(Set, "sdiffstore"),
    80 => Zadd(SortedSet, "zadd"),
    81 => Zincr(SortedSet, "zincr"),
    82 => Zrem(SortedSet, "zrem"),
    83 => Zremrangebyscore(SortedSet, "zremrangebyscore"),
    84 => Zremrangebyrank(SortedSet, "zremrangebyrank"),
    85 => Zremrangebylex(SortedSet, "zremrangebylex"),
    86 => Zpopmin(SortedSet, "zpopmin"),
    87 => Zpopmax(SortedSet, "zpopmax"),
    88 => Zunionstore(SortedSet, "zunionstore"),
    89 => Zinterstore(SortedSet, "zinterstore"),
    90 => Zdiffstore(SortedSet, "zdiffstore"),
    91 => Zrangestore(SortedSet, "zrangestore"),
}
