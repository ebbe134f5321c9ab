"""Pictures of each page, light and dark, with realistic data: screenshots.py FOLDER [WIDTH]."""

import functools
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from harness import Daemon, launch_chromium, replica_set, wait_until
from steps import button, confirm, follow, open_dialog, preview, sign_in

CONFIG = """
requirepass = "owner"
segment-run-bytes = "16kb"
[[user]]
name = "on-call"
password = "secret"
rules = "%R~* +@read"
console-view = "*"
console-read = "*"
console-write = "*"
[[mask]]
keys = "orders:*"
fields = ["card", "email"]
[[policy]]
keys = "orders:*"
maxage = "7d"
maxdeliveries = 10
deadletter = "dead:{key}"
"""
PENDING = "/pending?stream=orders:eu&group=billing"
OTHERS = [
    "emails:outbound",
    "inventory:changes",
    "market:BBCA",
    "market:BBRI",
    "market:TLKM",
    "orders:apac",
    "orders:us",
    "payments:captured",
    "payments:refunded",
    "search:reindex",
    "webhooks:outbound",
]


def order(entry_id):
    items = [{"sku": f"TEA-{random.randrange(999):03}", "quantity": random.randint(1, 4)}]
    fields = ["order", random.randrange(10**5, 10**6), "total", random.randrange(9999) / 100]
    fields += ["card", "4111111111111111", "items", json.dumps(items)]
    return ["XADD", "orders:eu", entry_id, *fields]


def fill(daemon):
    now = int(time.time() * 1000)
    ids = [f"{now - n * 2400 + random.randrange(999)}-0" for n in range(3000, 0, -1)]
    daemon.run(*map(order, ids))
    for group, cursor in [("billing", "$"), ("shipping", ids[-320]), ("analytics", "$")]:
        daemon.run(f"XGROUP CREATE orders:eu {group} {cursor}")
    daemon.run("XREADGROUP GROUP shipping packer-1 COUNT 12 STREAMS orders:eu >")
    stuck = sorted(random.sample(ids[-1500:], 38))
    for each, count in zip(stuck, [1, 2, 7, 1, 1, 3, 5] + [1] * 31, strict=True):
        idle, owner = (now - int(each[:-2])) // count, f"worker-{random.choice('22231')}"
        daemon.run(
            f"XCLAIM orders:eu billing {owner} 0 {each} FORCE IDLE {idle} RETRYCOUNT {count}"
        )
    daemon.run(f"XNACK orders:eu billing FAIL IDS 1 {stuck[4]}")
    for key in OTHERS:
        daemon.run(
            *(f"XADD {key} * n {n}" for n in range(random.randrange(40, 400))),
            f"XGROUP CREATE {key} workers 0",
        )
    for key in OTHERS[::4]:
        daemon.run(f"XREADGROUP GROUP workers worker-1 COUNT {len(key)} STREAMS {key} >")
    daemon.run(
        *(f"SET lock:order:{n} worker-{n % 3} EX {n * 7 % 900 + 60}" for n in range(48210, 48216)),
        ["SET", "settings", json.dumps({"currency": "EUR", "retries": [1, 5, 30]}, indent=2)],
        ["HSET", "orders:eu:48213", "state", "paid", "card", "4111", "note", "Ring twice. " * 30],
        "SET orders:eu:token 4111",
        "RPUSH emails:retry 48190 48207 48211",
        "SADD workers worker-1 worker-2 worker-3",
        *(f"ZADD schedule {now + n * 9000} invoice:{48000 + n}" for n in range(1200)),
    )
    daemon.run("SAVE")
    return stuck


def shoot_both(page, folder, name, **options):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=folder / f"{name}-{scheme}.png", **options)


def tour(page, daemon, folder):
    shoot = functools.partial(shoot_both, page, folder)
    stuck = fill(daemon)
    page.goto(daemon.url + PENDING)
    shoot("sign-in")
    sign_in(page, "on-call")
    for ticked in (stuck[0], stuck[1], stuck[3]):
        page.get_by_label(f"Tick {ticked}").check()
    page.mouse.move(0, 0)
    shoot("pending")
    for action in ("Ack & delete", "Return to group", "Sweep to a consumer"):
        dialog = open_dialog(page, action)
        preview(page).wait_for()
        shoot(action.split()[0].lower())
        button(dialog, "Cancel").click()
    dialog = open_dialog(page, "Claim")
    dialog.locator("[name=consumer]").fill("worker-1")
    dialog.get_by_label("Reason").fill("worker-2 ran out of memory")
    shoot("claim")
    daemon.run(f"XACK orders:eu billing {stuck[1]}")
    confirm(page)
    shoot("outcome", full_page=True)
    for name, query in [("streams", ""), ("audit", ""), ("entry", f"&id={stuck[0]}")]:
        page.goto(f"{daemon.url}/{name}?stream=orders:eu{query}")
        shoot(name)
    page.goto(daemon.url + "/values")
    shoot("values")
    for name, key in [("hash", "orders:eu:48213"), ("string", "settings"), ("zset", "schedule")]:
        page.goto(f"{daemon.url}/value?key={key}")
        shoot(name)
    page.goto(daemon.url + "/stream?stream=orders:eu")
    for _ in range(15):
        daemon.run(*(order("*") for _ in range(random.randint(20, 50))))
        daemon.run("XREADGROUP GROUP billing worker-3 COUNT 30 STREAMS orders:eu >")
        daemon.client.xack("orders:eu", "billing", *list(daemon.pending(stream="orders:eu"))[-20:])
        page.wait_for_timeout(800)
    shoot("stream", full_page=True)
    dialog = open_dialog(page, "Trim")
    dialog.get_by_label("Entries to keep").fill("1000")
    preview(page).wait_for()
    shoot("trim")


def tour_of_queue(page: Page, daemon: Daemon, folder: Path) -> None:
    shoot = functools.partial(shoot_both, page, folder)
    stuck = list(daemon.pending(stream="orders:eu"))
    packed = list(daemon.pending("shipping", "orders:eu"))
    daemon.run(
        "XPOLICY SETGROUP orders:eu billing ACKWAIT 7200000 BACKOFF 60000 900000",
        *(f"XCLAIM orders:eu billing worker-2 0 {each} RETRYCOUNT 10" for each in stuck[:8]),
        ["XNACK", "orders:eu", "billing", "FAIL", "IDS", 10, *stuck[:10]],
        ["XNACK", "orders:eu", "shipping", "FATAL", "IDS", 2, *packed[:2]],
    )
    page.goto(daemon.url + PENDING)
    shoot("due")
    for action, label, text in [
        ("Edit policy", "Time to acknowledge", "10m"),
        ("Move cursor", "First ID or time to deliver", stuck[0]),
    ]:
        dialog = open_dialog(page, action)
        dialog.get_by_label(label).fill(text)
        preview(page).wait_for()
        shoot(action.split()[1])
        button(dialog, "Cancel").click()
    follow(page, "See its dead letters")
    page.locator("[data-tick]").first.check()
    shoot("dead-letters", full_page=True)
    open_dialog(page, "Redrive a batch")
    preview(page).wait_for()
    shoot("redrive")
    page.goto(daemon.url + "/search?stream=dead:orders:eu&field=dead-letter-group&value=shipping")
    shoot("search", full_page=True)
    page.goto(daemon.url + "/stream?stream=orders:eu")
    open_dialog(page, "Edit the stream’s policy").get_by_label("Maximum length").fill("1000")
    preview(page).wait_for()
    shoot("retention")


def tour_of_set(page, members, folder):
    leader, follower, lost = members
    lost.stop()
    for _ in range(40):
        leader.run(order("*"))
    for name, daemon in [("leader", leader), ("follower", follower)]:
        url = daemon.url + "/replica-set"
        wait_until(lambda url=url: "unreachable" in page.request.get(url).text())
        page.goto(url)
        shoot_both(page, folder, f"replica-set-{name}", full_page=True)


if __name__ == "__main__":
    random.seed(1)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        daemon = Daemon(Path(scratch), CONFIG, password="owner")
        try:
            browser = launch_chromium(playwright)
            width = int(sys.argv[2]) if len(sys.argv) > 2 else 1280
            page = browser.new_page(viewport={"width": width, "height": 800})
            tour(page, daemon, Path(sys.argv[1]))
            tour_of_queue(page, daemon, Path(sys.argv[1]))
            with replica_set(Path(scratch)) as members:
                tour_of_set(page, members, Path(sys.argv[1]))
            browser.close()
        finally:
            daemon.stop()
