"""Each action, checked against what the daemon then tells a Redis client."""

import pytest
from playwright.sync_api import expect

from steps import (
    PENDING,
    button,
    column,
    confirm,
    enter,
    expect_stopped_at,
    follow,
    named,
    open_dialog,
    preview,
)


def test_a_claim_says_why_some_entries_did_not_move(page, start):
    daemon = start()
    page.goto(daemon.url + PENDING)
    expect(button(page, "Claim")).to_be_disabled()
    dialog = open_dialog(page, "Claim", "1-0", "2-0", "3-0", "5-0")
    expect(dialog.get_by_label("Minimum idle time")).to_have_value("60")
    expect(dialog).to_contain_text("A safety interlock, not the table’s filter")
    expect(dialog).not_to_contain_text("dead-letter")
    dialog.get_by_label("Minimum idle time").fill("1800")
    dialog.locator("[name=consumer]").fill("rescuer")
    daemon.run("XACK orders billing 2-0", "XDEL orders 3-0")
    confirm(
        page,
        "Claimed 1 of 4 entries for “rescuer”",
        "idle for less than 30m: 1 entry",
        "No longer pending: 1 entry",
        "gone from the stream: 1 entry",
    )
    pending = daemon.pending()
    assert (pending["1-0"], pending["5-0"], len(pending)) == (("rescuer", 2), ("alive", 1), 4)
    page.reload()
    expect(page.locator("#outcome")).to_have_count(0)


@pytest.mark.parametrize("action", ["Claim", "Sweep to a consumer"])
def test_an_interlock_of_zero_must_be_confirmed(page, start, action):
    daemon = start()
    page.goto(daemon.url + PENDING)
    dialog = open_dialog(page, action, "5-0")
    dialog.locator("[name=consumer]").fill("rescuer")
    dialog.get_by_label("Minimum idle time").fill("0")
    expect_stopped_at(page, "confirm-zero")
    dialog.get_by_label("Turn the interlock off").check()
    confirm(page, "Claimed")
    assert daemon.pending()["5-0"] == ("rescuer", 2)


def test_acknowledging_keeps_the_entry(page, start):
    daemon = start()
    page.goto(daemon.url + PENDING)
    page.get_by_label("Tick 1-0").click()
    page.get_by_label("Tick 3-0").click(modifiers=["Shift"])
    dialog = open_dialog(page, "Acknowledge")
    expect(dialog).to_contain_text("stays in the stream, and stays for other groups")
    button(dialog, "Cancel").click()
    assert len(daemon.pending()) == 6
    open_dialog(page, "Acknowledge")
    confirm(page, "Acknowledged 3 of 3 entries")
    assert (list(daemon.pending()), daemon.run("XLEN orders")) == (["4-0", "5-0", "6-0"], 6)


def add_second_group(daemon):
    daemon.run(
        "XGROUP CREATE orders shipping 0",
        "XREADGROUP GROUP shipping packer STREAMS orders >",
    )


@pytest.mark.parametrize(
    ("choice", "outcome", "length", "shipping"),
    [
        ("KEEPREF", "deleted 1 of 1", 5, 6),
        ("DELREF", "deleted 1 of 1", 5, 5),
        ("ACKED", "kept for another group: 1 entry", 6, 6),
    ],
)
def test_ack_and_delete(page, start, choice, outcome, length, shipping):
    daemon = start()
    add_second_group(daemon)
    page.goto(daemon.url + PENDING)
    dialog = open_dialog(page, "Ack & delete", "1-0")
    dialog.locator(f"[value={choice}]").check()
    expect_stopped_at(page, "reason")
    dialog.get_by_label("Reason").fill("a test order")
    confirm(page, outcome)
    assert "1-0" not in daemon.pending()
    assert (daemon.run("XLEN orders"), len(daemon.pending("shipping"))) == (length, shipping)


@pytest.mark.parametrize(("mode", "count"), [("FAIL", 1), ("SILENT", 0), ("FATAL", 2**63 - 1)])
def test_return_to_group(page, start, mode, count):
    daemon = start()
    page.goto(daemon.url + PENDING)
    dialog = open_dialog(page, "Return to group", "1-0", "2-0")
    dialog.locator(f"[value={mode}]").check()
    daemon.run("XACK orders billing 2-0")
    confirm(page, "Returned 1 of 2 entries", "No longer pending: 1 entry")
    assert daemon.pending()["1-0"] == ("", count)


def test_a_sweep_goes_on_from_its_cursor(page, start):
    daemon = start()
    daemon.run("XDEL orders 2-0")
    page.goto(daemon.url + PENDING)
    dialog = open_dialog(page, "Sweep to a consumer")
    dialog.locator("[name=consumer]").fill("rescuer")
    dialog.get_by_label("Most entries").fill("3")
    confirm(page, "Claimed 2 entries", "gone from the stream: 1 entry", "More is left")
    # A pass from the start would take this one again.
    daemon.run("XCLAIM orders billing dead 0 1-0 IDLE 3600000 JUSTID")
    open_dialog(page, "Sweep to a consumer").get_by_label("Minimum idle time").fill("1800")
    confirm(page, "Claimed 1 entry for “rescuer”", "None dropped", "reached the end")
    owners = [owner for owner, _ in daemon.pending().values()]
    assert owners == ["dead", "rescuer", "rescuer", "alive", "alive"]


def test_dead_letters_are_warned_of_and_counted_apart(page, start):
    daemon = start()
    daemon.run(
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 3 DEADLETTER graveyard",
        "XCLAIM orders billing dead 0 1-0 4-0 IDLE 3600000 RETRYCOUNT 3 JUSTID",
    )
    page.goto(daemon.url + PENDING)
    for action, ids, done in [
        ("Claim", ["1-0", "2-0"], "Claimed 1 of 2"),
        ("Return to group", ["3-0"], "Returned 0 of 1"),
        ("Sweep to a consumer", [], "Claimed"),
    ]:
        dialog = open_dialog(page, action, *ids)
        expect(dialog).to_contain_text("reached 3 moves to graveyard")
        if action == "Return to group":
            expect(preview(page)).to_contain_text("Will be returned")
            dialog.locator("[value=FATAL]").check()
            expect(preview(page)).to_contain_text("Will be a dead letter")
        else:
            dialog.locator("[name=consumer]").fill("rescuer")
        confirm(page, done, "Moved to the dead-letter stream: 1 entry")
    assert daemon.run("XLEN graveyard") == 3


def test_trims_are_done_and_recorded(page, start):
    daemon = start()
    page.goto(daemon.url + "/stream?stream=orders")
    dialog = open_dialog(page, "Trim")
    dialog.get_by_label("Entries to keep").fill("4")
    expect_stopped_at(page, "reason")
    dialog.get_by_label("Reason").fill("first")
    confirm(page, "Removed 0 entries, leaving 6")
    expect(page.locator("#outcome")).to_contain_class("partial")

    dialog = open_dialog(page, "Trim")
    dialog.get_by_label("Everything from").check()
    dialog.get_by_label("First ID or time").fill("noon")
    dialog.get_by_label("DELREF").check()
    dialog.get_by_label("Reason").fill("second")
    button(dialog, "Trim").click()
    expect(dialog.get_by_role("alert")).to_contain_text("neither an ID nor a time")
    dialog.get_by_label("First ID or time").fill("5-0")
    confirm(page, "Removed 4 entries, leaving 2")
    assert list(daemon.pending()) == ["5-0", "6-0"]

    follow(page, "Audit trail")
    expect(column(page, "#trail", 4)).to_have_text(
        ["Trim keep from 5-0 on, DELREF", "Trim keep the newest 4, ACKED"]
    )
    expect(column(page, "#trail", 5)).to_have_text(["second", "first"])
    enter(page, "Key pattern", "ticks:*")
    expect(page.get_by_text("No records")).to_be_visible()


def test_a_row_whose_entry_is_gone_is_marked_and_reported_as_such(page, start):
    daemon = start()
    add_second_group(daemon)
    daemon.run("XDEL orders 2-0")
    page.goto(daemon.url + PENDING)
    expect(page.locator("#pending .id:has(.tag)")).to_have_text(["2-0 gone"])
    open_dialog(page, "Ack & delete", "1-0", "2-0").get_by_label("Reason").fill("a test order")
    expect(preview(page).locator(".fate")).to_have_text(
        ["Will stay: a group needs it", "Will only be acknowledged"]
    )
    confirm(page, "deleted 0 of 2", "another group: 1 entry", "already gone from the stream: 1")


def test_a_continued_sweep_keeps_its_settings(page, start):
    daemon = start()
    daemon.run("XCLAIM orders billing alive 0 2-0 IDLE 120000 JUSTID")
    page.goto(daemon.url + PENDING)
    dialog = open_dialog(page, "Sweep to a consumer")
    dialog.locator("[name=consumer]").fill(" pad ")
    dialog.get_by_label("Minimum idle time").fill("3599.5")
    dialog.get_by_label("Most entries").fill("1")
    outcome = r"Claimed 1 entry for “\x20pad\x20”, with an interlock of 59m 59.5s"
    confirm(page, outcome, "Sweep again")
    open_dialog(page, "Sweep to a consumer")
    assert named(page) == ["3-0"]
    confirm(page, outcome)
    owners = [owner for owner, _ in daemon.pending().values()]
    assert owners == [" pad ", "alive", " pad ", "dead", "alive", "alive"]


def test_a_row_that_is_out_of_deliveries_says_where_a_claim_moves_it(page, start):
    daemon = start()
    daemon.run(
        "XCLAIM orders billing dead 0 1-0 IDLE 3600000 RETRYCOUNT 7 JUSTID",
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 3 DEADLETTER graveyard",
    )
    page.goto(daemon.url + PENDING)
    expect(page.locator("#spent")).to_contain_text("A claim moves such an entry to graveyard")
    assert "retries" not in page.content()
    open_dialog(page, "Claim", "1-0").locator("[name=consumer]").fill("rescuer")
    expect(preview(page)).to_contain_text("Will be a dead letter")
    confirm(page, "Moved to the dead-letter stream: 1 entry")
    page.locator("#outcome").get_by_role("link", name="graveyard").click()
    expect(page.locator("#entries")).to_contain_text("tea-1")
