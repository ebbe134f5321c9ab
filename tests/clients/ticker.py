"""One step of a market ticker. It prints the IDs that the step leaves to check."""

import random
import sys

import redis

STREAM, GROUP, WORKER = "market:BBCA", "alerts", "worker-1"
client = redis.Redis(port=int(sys.argv[1]), host="127.0.0.1", decode_responses=True)


def read(position: str) -> list[str]:
    reply = client.xreadgroup(GROUP, WORKER, {STREAM: position}, count=100)
    return [entry_id for _, entries in reply for entry_id, _ in entries]


def produce() -> list[str]:
    walk, price = random.Random(1), 9530
    with client.pipeline(transaction=False) as pipeline:
        for _ in range(1000):
            price += walk.choice([-5, 0, 5])
            pipeline.xadd(STREAM, {"symbol": "BBCA", "price": price})
        return pipeline.execute()


def work() -> list[str]:
    client.xgroup_create(STREAM, GROUP, id="0")
    for _ in range(5):
        client.xack(STREAM, GROUP, *read(">"))
    return read(">")


def resume() -> list[str]:
    handled = []
    while batch := read("0") or read(">"):
        assert client.xack(STREAM, GROUP, *batch) == len(batch)
        handled += batch
    return handled


steps = {"produce": produce, "work": work, "resume": resume}
print(*steps[sys.argv[2]](), sep="\n")
