"""A producer, a worker that dies holding jobs, and one that reclaims them."""

import sys
import threading

import redis

client = redis.Redis(port=int(sys.argv[1]), host="127.0.0.1", decode_responses=True)
client.xgroup_create("jobs", "workers", id="0", mkstream=True)


def read(consumer: str, count: int) -> list:
    reply = client.xreadgroup("workers", consumer, {"jobs": ">"}, count, block=0)
    return reply[0][1]


with client.pipeline() as transaction:
    for number in range(19):
        transaction.xadd("jobs", {"number": number}, maxlen=1000)
    ids = transaction.execute()

abandoned = read("doomed", 5)
assert abandoned == [(ids[n], {"number": str(n)}) for n in range(5)], abandoned
assert client.xack("jobs", "workers", *dict(read("survivor", 100))) == 14

threading.Timer(0.1, client.xadd, ["jobs", {"number": 19}]).start()
[(late_id, late_fields)] = read("survivor", 100)
assert late_fields == {"number": "19"}

cursor, claimed, deleted = client.xautoclaim("jobs", "workers", "survivor", 50)
assert (cursor, claimed, deleted) == ("0-0", abandoned, [])
pending = client.xpending_range("jobs", "workers", "-", "+", 10, "survivor")
assert [row["times_delivered"] for row in pending] == [2, 2, 2, 2, 2, 1]
assert client.xack("jobs", "workers", late_id, *ids[:5]) == 6
