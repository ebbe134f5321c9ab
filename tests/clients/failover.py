"""redis-py appends through a failover. Arguments: a member's port, a key, and any Sentinel ports."""

import select
import sys
import time

import redis

port, key, *sentinel_ports = sys.argv[1:]
if sentinel_ports:
    sentinels = [("127.0.0.1", int(number)) for number in sentinel_ports]
    client = redis.Sentinel(sentinels).master_for("mymaster")
else:
    client = redis.Redis(host="127.0.0.1", port=int(port))


def append(number: int) -> bytes:
    """After an error the outcome may be unknown, and IDMP makes it safe to send again."""
    deadline = time.monotonic() + 60
    while True:
        try:
            return client.xadd(key, {"n": number}, idmp=("producer", str(number)))
        except redis.RedisError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


ids = [append(number) for number in range(20)]
print("crash", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    ids.append(append(len(ids)))

# The new leader remembers what the old one acknowledged.
for number in range(len(ids) - 20, len(ids)):
    assert append(number) == ids[number]
for _ in range(20):
    ids.append(append(len(ids)))
assert [entry[0] for entry in client.xrange(key)] == ids
print(len(ids))
