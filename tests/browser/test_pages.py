"""What the pages show."""

import re

from playwright.sync_api import expect

from steps import PENDING, button, column, confirm, enter, follow, open_dialog, preview


def test_streams_are_paged_and_narrowed(page, start):
    daemon = start()
    keys = [f"ticks:{n:02}" for n in range(60)]
    daemon.run(*(f"XADD {key} * a b" for key in keys), "XADD moved * a b", "MOVE moved 15")
    page.goto(daemon.url)
    shown = column(page, "#streams", 1)
    expect(shown).to_have_text(["orders", *keys[:24]])
    enter(page, "Key pattern", "ticks:*")
    expect(page.get_by_role("link", name="Back", exact=True)).to_have_count(0)
    follow(page, "Next")
    follow(page, "Next")
    expect(shown).to_have_text(keys[50:])
    expect(page.get_by_role("link", name="Next")).to_have_count(0)
    follow(page, "Back")
    expect(shown).to_have_text(keys[25:50])
    enter(page, "Key pattern", "tick")
    expect(page.get_by_text("No stream matches")).to_be_visible()
    page.locator("summary").click()
    follow(page, "Database 15 1")
    enter(page, "Key pattern", "")
    follow(page, "moved")
    expect(page.locator("#entries tbody tr")).to_have_count(1)


def test_a_stream_shows_its_entries_groups_policies_and_segments(page, start):
    daemon = start("block-bytes = 256\nsegment-run-bytes = 512")
    ids = [f"{1_767_225_600_000 + n * 1000}-0" for n in range(80)]
    daemon.run(
        *(f"XADD orders {each} item tea-{each}" for each in ids),
        f"XDEL orders {ids[3]}",
        "XPOLICY SET orders MAXLEN 5000",
        "SAVE",
    )
    page.goto(daemon.url + "/stream?stream=orders")
    expect(column(page, "#groups", 4)).to_have_text(["79"])
    expect(column(page, "#consumers", 1)).to_have_text(["alive", "dead"])
    expect(page.locator("#policies")).to_contain_text("Keep the newest 5,000 entries")
    expect(column(page, "#segments", 4)).to_have_text(["85"])
    shown = column(page, "#entries", 1)
    expect(shown).to_have_text(ids[:54:-1])
    follow(page, "Older")
    expect(shown).to_have_text(ids[54:29:-1])
    expect(page.get_by_label("ID or time", exact=True)).to_have_value("")
    follow(page, "Newer")
    expect(shown).to_have_text(ids[:54:-1])
    enter(page, "ID or time", "2026-01-01 00:00:40")
    expect(shown.first).to_have_text(ids[40])
    for time, newest in [("2026-01-01", 79), ("2026-01-01 7:00 +07:00", 59)]:
        enter(page, "ID or time", time)
        expect(shown.first).to_have_text(ids[newest])
    enter(page, "ID or time", "soon")
    expect(page.get_by_role("alert")).to_contain_text("neither an ID nor a time")
    enter(page, "ID or time", "2-0")
    expect(shown).to_have_text(["2-0", "1-0"])
    follow(page, "2-0")
    expect(column(page, "#fields", 2)).to_have_text(["tea-2", "4111-2"])


def test_a_link_opens_on_a_stream_that_the_picker_has_not_reached(page, start):
    daemon = start()
    daemon.run(*(f"XADD a{n:02} * a b" for n in range(30)))
    page.goto(daemon.url + PENDING)
    expect(page.locator(".picker")).not_to_contain_text("orders")
    expect(page.locator("#summary dd")).to_have_text(["6", "1-0", "6-0"])
    expect(page.locator(".owners li")).to_have_text(["dead 4", "alive 2"])
    expect(page.locator(".note")).to_contain_text("Pending is not lost")
    follow(page, "Next")
    expect(column(page, "#pending", 2)).to_have_count(6)
    follow(page, "a29")
    expect(page.get_by_text("This stream has no groups")).to_be_visible()
    follow(page, "orders 6")
    assert page.url.endswith("stream=orders&group=billing")
    daemon.run("XGROUP DESTROY orders billing")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("has no group “billing”")


def test_pending_rows_are_sorted_filtered_and_marked(page, start):
    daemon = start()
    daemon.run(
        "XCLAIM orders billing dead 0 2-0 IDLE 7200000 RETRYCOUNT 5",
        "XCLAIM orders billing dead 0 3-0 IDLE 10800000 RETRYCOUNT 4",
        "XNACK orders billing FAIL IDS 1 6-0",
    )
    page.goto(daemon.url + PENDING)
    suspect, plain = page.locator("tr.suspect"), page.locator("#pending tbody tr").first
    expect(suspect.locator(".id")).to_have_text(["2-0"])
    colour = "row => getComputedStyle(row).backgroundColor"
    assert suspect.evaluate(colour) != plain.evaluate(colour)
    expect(page.locator("#suspects")).to_contain_text("only retries it")
    expect(page.get_by_title("Returned to the group")).to_have_text(["—", "—"])
    for heading, order in [
        ("ID", "654321"),
        ("Owner", "651234"),
        ("Idle", "512346"),
        ("Deliveries", "145632"),
        ("Deliveries", "231456"),
    ]:
        with page.expect_navigation():
            page.locator("th a", has_text=re.compile(f"^{heading}$")).click()
        expect(column(page, "#pending", 2)).to_have_text([f"{n}-0" for n in order])
    enter(page, "Idle at least", "150m")
    expect(column(page, "#pending", 2)).to_have_text(["3-0", "4-0", "6-0"])


def test_a_long_pending_list_is_worked_in_passes(page, start):
    daemon = start()
    daemon.run(
        *(f"XADD orders {n}-0 a b" for n in range(7, 1204)),
        "XREADGROUP GROUP billing alive STREAMS orders >",
    )
    page.goto(daemon.url + PENDING)
    expect(page.locator("#cut")).to_contain_text("the oldest 1,000 of 1,203 entries")
    page.locator("[data-ticks-all]").check()
    page.locator("[data-opens=ack]").click()
    confirm(page, "Acknowledged 1,000 of 1,000 entries")
    expect(page.locator("#pending tbody tr")).to_have_count(203)
    expect(page.locator("#cut")).to_have_count(0)


def test_pages_and_filters_reach_every_pending_row(page, start):
    daemon = start()
    daemon.run(
        *(f"XADD orders {n}-0 a b" for n in range(7, 1501)),
        "XREADGROUP GROUP billing alive STREAMS orders >",
        "XCLAIM orders billing crasher 0 1400-0 RETRYCOUNT 30",
    )
    page.goto(daemon.url + PENDING)
    shown = column(page, "#pending", 2)
    expect(page.locator("#suspects")).to_contain_text("Of the 1,500 pending, 1 entry was delivered")
    page.locator(".toolbar").get_by_text("Next entries").click()
    expect(page.locator("#cut")).to_contain_text("1,001 to 1,500 of 1,500 entries")
    expect(shown.last).to_have_text("1500-0")
    page.locator("#suspects a").click()
    expect(shown).to_have_text(["1400-0"])
    enter(page, "Deliveries at least", "31")
    expect(page.get_by_text("No entry passes the filter")).to_be_visible()
    follow(page, "crasher")
    expect(shown).to_have_text(["1400-0"])
    enter(page, "Owner", "dead")
    expect(shown).to_have_text(["1-0", "2-0", "3-0", "4-0"])


def test_names_and_values_stay_text(page, start):
    daemon = start()
    markup = "<img src=x onerror=alert(1)>\"'&amp;{{7*7}} #?+%41/"
    name, shown = markup.encode() + b"\xff\0\n", markup + r"\xff\x00\x0a"
    daemon.run(
        ["XADD", name, "1-0", name, markup.encode() + b"\xfe"],
        ["XGROUP", "CREATE", name, name, "0"],
        ["XREADGROUP", "GROUP", name, name, "STREAMS", name, ">"],
        ["XCLAIM", name, name, "other", "0", "1-0", "IDLE", "900000", "JUSTID"],
    )
    page.goto(daemon.url)
    enter(page, "Key pattern", r"*\xff\x00?")
    follow(page, shown)
    enter(page, "ID or time", "1-0")
    expect(page.locator("#entries dl")).to_have_text(f"{shown} {markup}\\xfe")
    follow(page, shown)
    enter(page, "Idle at least", "1")
    dialog = open_dialog(page, "Claim", "1-0")
    dialog.locator("[name=consumer]").fill(shown)
    dialog.get_by_label("Reason").fill(markup)
    confirm(page, f"Claimed 1 of 1 entry for “{shown}”")
    assert daemon.client.xpending(name, name)["consumers"][0]["name"] == name
    expect(page.locator("main img")).to_have_count(0)
    follow(page, "Audit trail")
    expect(column(page, "#trail", 5)).to_have_text([markup])
    expect(page.locator("main img")).to_have_count(0)


def test_the_keyboard_is_enough(page, start):
    daemon = start()
    page.goto(daemon.url + PENDING)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    def tab_to(target, key):
        for _ in range(40):
            page.keyboard.press(key)
            if target.evaluate("it => it === document.activeElement"):
                return
        raise AssertionError(f"{target} cannot be reached")

    tab_to(page.get_by_label("Tick 1-0"), "Tab")
    page.keyboard.press("Space")
    tab_to(button(page, "Acknowledge"), "Shift+Tab")
    for key in ("Enter", "Escape", "Enter"):
        page.keyboard.press(key)
    expect(preview(page)).to_contain_text("1-0")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_be_focused()
    assert "1-0" not in daemon.pending()


def test_light_and_dark_need_no_other_host(page, start):
    daemon = start()
    grounds = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        page.goto(daemon.url + "/stream?stream=orders")
        grounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert grounds[0] != grounds[1]
    fetched = page.evaluate("performance.getEntriesByType('resource').map(it => it.name)")
    assert fetched and all(url.startswith(daemon.url + "/") for url in fetched)


def test_values_are_found_paged_and_opened(page, start):
    daemon = start()
    jobs = [f"job-{n}" for n in range(150)]
    daemon.run(["RPUSH", "queue", "<b>" + "x" * 300, *jobs], "SET lock:1 worker-2 EX 7200")
    page.goto(daemon.url)
    follow(page, "Values")
    expect(column(page, "#values", 2)).to_have_text(["String", "List"])
    enter(page, "Key pattern", "q*")
    expect(column(page, "#values", 3)).to_have_text(["151 elements"])
    follow(page, "queue")
    shown = page.locator("#contents .value")
    follow(page, "Next")
    expect(shown).to_have_text(jobs[99:])
    enter(page, "Position", "0")
    with page.expect_navigation():
        page.get_by_label("Show more of element 0").click()
    expect(shown).to_have_text(["<b>" + "x" * 300])
    page.goto(daemon.url + "/stream?stream=lock:1")
    follow(page, "Open the string")
    expect(shown).to_have_text(["worker-2"])
