"""A worker that outlasts a crash and an outage. Run it as `python reliable_worker.py [PORT]`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import redis

ORDERS, DEAD, GROUP = "example:orders", "example:dead", "billing"
PORT = int(sys.argv[1]) if len(sys.argv) > 1 else 6379

client = redis.Redis(host="127.0.0.1", port=PORT, decode_responses=True)


def call(*words: str | int) -> Any:
    """Sends a command that redis-py has no method for."""
    return client.execute_command(*words)  # type: ignore[no-untyped-call]


def read(consumer: str) -> list[tuple[str, dict[str, str]]]:
    """The next entry, if one comes: a retry that is due, or else a new one."""
    reply: Any = client.xreadgroup(GROUP, consumer, {ORDERS: ">"}, count=1, block=100)
    return reply[0][1] if reply else []


class Billing:
    """Stands in for your own work, which must be safe to do twice."""

    def __init__(self) -> None:
        self.is_bank_down = True
        self.attempts: Counter[str] = Counter()
        self.charged: set[str] = set()

    def charge(self, order: dict[str, str]) -> Iterator[None]:
        """Yields after each step of a long job."""
        self.attempts[order["order"]] += 1
        if order["pay"] == "bank" and self.is_bank_down:
            raise ConnectionError("the bank does not answer")
        for _ in range(6 if order["pay"] == "invoice" else 0):
            time.sleep(0.25)
            yield
        self.charged.add(order["order"])


def work(consumer: str, billing: Billing) -> None:
    while not is_drained():  # A real worker loops for ever.
        for entry_id, order in read(consumer):
            try:
                for _ in billing.charge(order):
                    # Still at work: start ACKWAIT again.
                    client.xclaim(ORDERS, GROUP, consumer, 0, [entry_id], justid=True)
            except ConnectionError:
                call("XNACK", ORDERS, GROUP, "FAIL", "IDS", 1, entry_id)
            else:
                client.xack(ORDERS, GROUP, entry_id)


def is_drained() -> bool:
    [group] = client.xinfo_groups(ORDERS)
    return bool(group["pending"] == 0 and group["lag"] == 0)


def search(key: str, field: str, value: str) -> Iterator[str]:
    """The IDs of the entries that have this field."""
    cursor = "-"
    while cursor != "0-0":
        cursor, entries = call("XSEARCH", key, cursor, "+", "WHERE", field, value)
        yield from (entry_id for entry_id, _ in entries)


def main() -> None:
    client.delete(ORDERS, DEAD)
    client.xgroup_create(ORDERS, GROUP, id="0", mkstream=True)
    call("XPOLICY", "SETGROUP", ORDERS, GROUP, "ACKWAIT", 1000, "BACKOFF", 100, 5000)
    call("XPOLICY", "SETGROUP", ORDERS, GROUP, "MAXDELIVERIES", 3, "DEADLETTER", DEAD)
    for number, pay in [("1001", "card"), ("1002", "bank"), ("1003", "invoice")]:
        client.xadd(ORDERS, {"order": number, "pay": pay})

    read("worker-1")  # It takes 1001, and is never heard from again.
    billing = Billing()
    work("worker-2", billing)
    print("charged during the outage:", *sorted(billing.charged))

    billing.is_bank_down = False
    [letter] = search(DEAD, "order", "1002")
    print("attempts before 1002 became a dead letter:", billing.attempts["1002"])
    print("redriven:", call("XREDRIVE", DEAD, "IDS", 1, letter))
    work("worker-2", billing)
    print("charged in the end:", *sorted(billing.charged))


if __name__ == "__main__":
    main()
