//! Keyspace events of the commands on strings and collections, and of scripts.

/// In the form of `events::CASES`.
pub const CASES: &[(&str, &str)] = &[
    (
        "GET a; GETDEL b; GETEX c; STRLEN d; DIGEST e",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e",
    ),
    (
        "GETRANGE a 0 1; SUBSTR b 0 1; MGET c s d; LCS e f",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e, keymiss f",
    ),
    ("SET k v XX; SET k v IFEQ w; DELEX k; SETRANGE s 0 v; GET s", ""),
    (
        "SET k v; SET k v EX 100; GETSET j v; SET l v GET",
        "new k, set k, overwritten k, set k, expire k, keymiss j, new j, set j, keymiss l, new l, set l",
    ),
    (
        "SETNX k v; SETNX k v; SETEX j 100 v; PSETEX s 100000 v",
        "new k, set k, new j, set j, expire j, overwritten s, set s, expire s",
    ),
    (
        "MSET k v s v; MSETNX j v k v; MSETEX 1 j v EX 100",
        "new k, set k, overwritten s, set s, new j, expire j, set j",
    ),
    (
        "APPEND k v; SETRANGE j 1 v; INCRBYFLOAT l 1.5",
        "new k, append k, new j, setrange j, new l, incrbyfloat l",
    ),
    (
        "INCR a; DECR b; INCRBY c 2; DECRBY d 2; INCREX e EX 100",
        "new a, incrby a, new b, incrby b, new c, incrby c, new d, incrby d, new e, incrby e, expire e",
    ),
    (
        "HGET a f; HMGET b f; HEXISTS c f; HSTRLEN d f; HLEN e",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e",
    ),
    (
        "HGETALL a; HKEYS b; HVALS c; HRANDFIELD d; HSCAN e 0",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e",
    ),
    ("HDEL k f; HGETDEL k FIELDS 1 f; HSET k f v; HDEL k f", "new k, hset k, hdel k, del k"),
    (
        "HMSET k f v; HSETNX k f v; HSETNX k g v; HGETDEL k FIELDS 2 f g",
        "new k, hset k, hset k, hdel k, del k",
    ),
    ("HGETEX k FIELDS 1 f; HSETEX k FIELDS 1 f v", "new k, hset k"),
    ("HINCRBY k f 1; HINCRBYFLOAT j f 1.5", "new k, hincrby k, new j, hincrbyfloat j"),
    ("LLEN a; LINDEX b 0; LRANGE c 0 1; LPOS d v", "keymiss a, keymiss b, keymiss c, keymiss d"),
    ("LPUSHX k v; RPUSHX k v; LPOP k; RPOP k; LMPOP 1 k LEFT; LREM k 0 v; LTRIM k 0 1", ""),
    ("LSET k 0 v; LINSERT k BEFORE v w; LMOVE k j LEFT LEFT; RPOPLPUSH k j", ""),
    ("BLPOP k 0.001; BRPOP k 0.001; BLMPOP 0.001 1 k LEFT", ""),
    ("BLMOVE k j LEFT LEFT 0.001; BRPOPLPUSH k j 0.001", ""),
    (
        "LPUSH k v; RPUSH k w; LMOVE k j LEFT RIGHT; RPOPLPUSH k j",
        "new k, lpush k, rpush k, new j, rpush j, lpop k, lpush j, rpop k, del k",
    ),
    (
        "SCARD a; SISMEMBER b m; SMISMEMBER c m; SMEMBERS d; SRANDMEMBER e; SSCAN f 0",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e, keymiss f",
    ),
    (
        "SINTER a b; SUNION c d; SDIFF e f; SINTERCARD 2 g h",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e, keymiss f, keymiss g, keymiss h",
    ),
    ("SINTERSTORE k a; SUNIONSTORE k b; SDIFFSTORE s c", "keymiss a, keymiss b, keymiss c, del s"),
    (
        "SREM k m; SPOP k; SMOVE k j m; SADD k m; SMOVE k j m; SPOP j",
        "new k, sadd k, srem k, del k, new j, sadd j, spop j, del j",
    ),
    (
        "ZCARD a; ZSCORE b m; ZMSCORE c m; ZRANK d m; ZREVRANK e m; ZRANDMEMBER f",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e, keymiss f",
    ),
    (
        "ZCOUNT a 0 1; ZLEXCOUNT b - +; ZSCAN c 0; ZRANGE d 0 1; ZREVRANGE e 0 1",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e",
    ),
    (
        "ZRANGEBYSCORE a 0 1; ZREVRANGEBYSCORE b 1 0; ZRANGEBYLEX c - +; ZREVRANGEBYLEX d + -",
        "keymiss a, keymiss b, keymiss c, keymiss d",
    ),
    (
        "ZUNION 2 a b; ZINTER 2 c d; ZDIFF 2 e f; ZINTERCARD 2 g h",
        "keymiss a, keymiss b, keymiss c, keymiss d, keymiss e, keymiss f, keymiss g, keymiss h",
    ),
    (
        "ZUNIONSTORE k 1 a; ZINTERSTORE k 1 b; ZDIFFSTORE k 1 c; ZRANGESTORE s d 0 1",
        "keymiss a, keymiss b, keymiss c, keymiss d, del s",
    ),
    ("ZREM k m; ZREMRANGEBYRANK k 0 1; ZREMRANGEBYSCORE k 0 1; ZREMRANGEBYLEX k - +", ""),
    ("DUMP a; DUMP s; RESTORE k 0 damaged", "keymiss a"),
    ("ZPOPMIN k; ZPOPMAX k; ZMPOP 1 k MIN; ZADD k XX 1 m", ""),
    ("BZPOPMIN k 0.001; BZPOPMAX k 0.001; BZMPOP 0.001 1 k MIN", ""),
    (
        "ZADD k 1 m; ZADD k 1 m; ZINCRBY k 1 m; ZPOPMIN k",
        "new k, zadd k, zincr k, zpopmin k, del k",
    ),
    ("SORT a; SORT_RO b; SORT c STORE s", "keymiss a, keymiss b, keymiss c, del s"),
    (
        "TOUCH a s; COPY b k; COPY s k; COPY s k REPLACE",
        "keymiss a, keymiss b, new k, copy_to k, new k, copy_to k, overwritten k",
    ),
    ("OBJECT ENCODING a; OBJECT REFCOUNT b; OBJECT IDLETIME c; OBJECT FREQ d", ""),
    (
        "EVAL redis.call('SET',KEYS[1],1) 1 k; EVAL_RO redis.call('GET',KEYS[1]) 1 j",
        "new k, set k, keymiss j",
    ),
    ("EVALSHA ffff 1 k; EVALSHA_RO ffff 1 k", ""),
];
