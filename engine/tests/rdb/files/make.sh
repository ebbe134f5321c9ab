#!/usr/bin/env bash
# Has a real server write one of the files in this folder. The tests assert what is in them.
#
#     make.sh PATH_TO_SERVER FILE [MAXMEMORY_POLICY]
#
# The policy adds idle times or frequencies: 7.0's file has allkeys-lru, and 8.8's allkeys-lfu.#
# A server refuses the commands that it is too old for, so each file has what its release can hold.
set -euo pipefail
dir=$(mktemp -d)
"$1" --port 0 --unixsocket "$dir/socket" --dir "$dir" --save '' --databases 20 \
    --stream-node-max-entries 10 --list-max-ziplist-size 4 --list-compress-depth 1 \
    --hash-max-ziplist-entries 8 --zset-max-ziplist-entries 8 --maxmemory-policy "${3:-noeviction}" \
    >/dev/null &
trap 'kill $!; wait; rm -r "$dir"' EXIT
until [ -S "$dir/socket" ]; do sleep 0.1; done

repeat() { printf "$1%.0s" $(seq "$2"); }
commands() {
    cat <<END
SET text hello
SET empty ""
SET binary "\x00\xff\r\n"
MSET int8 -7 int16 300 int32 -70000 int64 12345678901 padded 007
SET compressed $(repeat ab 100)
SET expiring soon PXAT 4102444800000
RPUSH list a 1 -100 4000 -30000 8000000 -2000000000 9000000000 $(repeat x 70) $(repeat y 5000) z
SADD integers -5 3 70000
SADD small-set a b 3
SADD large-set $(repeat m 70) n
HSET small-hash a 1 b two
HSET large-hash $(for n in $(seq 10); do printf 'f%s v%s ' "$n" "$n"; done)
ZADD small-zset -inf low 1 one 2.5 half inf high
ZADD large-zset $(for n in $(seq 10); do printf '%s.25 m%s ' "$n" "$n"; done)
$(for n in $(seq 25); do echo "XADD orders 1700000000$((100 + n))-$((n % 3)) item tea count $n"; done)
XADD orders 1700000000200-0 note other
XDEL orders 1700000000112-0
XGROUP CREATE orders billing 0
XREADGROUP GROUP billing alice COUNT 5 STREAMS orders >
XCLAIM orders billing alice 0 1700000000101-1 1700000000102-2 1700000000103-0 1700000000104-1 TIME 1700000001000 JUSTID
XCLAIM orders billing bob 0 1700000000105-2 TIME 1700000002000 RETRYCOUNT 7 JUSTID
XNACK orders billing FAIL IDS 2 1700000000104-1 1700000000103-0
XGROUP CREATECONSUMER orders billing $(repeat c 1100)
XGROUP CREATE orders audit \$
XTRIM orders MINID 1700000000102
PEXPIREAT orders 4102444800000
XGROUP CREATE no-entries g 0 MKSTREAM
XADD odd 4-0 a b
XADD odd 5-0 a b
XGROUP CREATE odd g 0
XREADGROUP GROUP g c STREAMS odd >
XTRIM odd MAXLEN 0
XSETID odd 2-0
XSETID odd 2-0 ENTRIESADDED 1
XADD once 4102444800000-0 a b
XCFGSET once IDMP-DURATION 86400 IDMP-MAXSIZE 5
XADD once IDMP producer first * a b
XADD once IDMP producer second * a b
XADD once IDMP producer first * a b
HSET field-expiry a 1 b 2
HPEXPIREAT field-expiry 4102444800000 FIELDS 1 a
HSET large-field-expiry a $(repeat v 70) b 2
HPEXPIREAT large-field-expiry 4102444800000 FIELDS 1 b
HSET persisted a 1
HPEXPIREAT persisted 4102444800000 FIELDS 1 a
HPERSIST persisted FIELDS 1 a
ARINSERT array a 300 2.25 longer-than-eight
VADD vectors VALUES 2 0.5 1.5 point
FUNCTION LOAD "#!lua name=helpers\nredis.register_function('one', function() return 1 end)"
SELECT 3
SET elsewhere three
SELECT 17
SET too-high seventeen
SAVE
END
}
commands | redis-cli -s "$dir/socket" >/dev/null
cp "$dir/dump.rdb" "$2"
