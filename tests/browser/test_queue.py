"""An operator's way through a failed order, a policy and a cursor."""

from collections.abc import Callable

from playwright.sync_api import Page, expect

from harness import Daemon, wait_until
from steps import PENDING, STREAM, button, confirm, enter, follow, open_dialog, preview, refused

Start = Callable[..., Daemon]


def test_an_order_is_found_seen_dead_and_redriven(page: Page, start: Start) -> None:
    daemon = start("[[mask]]\nkeys = 'orders'\nfields = 'card'")
    daemon.run(
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 3 DEADLETTER dead",
        "XNACK orders billing FATAL IDS 3 1-0 2-0 3-0",
    )
    page.goto(daemon.url + STREAM)
    page.get_by_label("Field", exact=True).fill("item")
    enter(page, "Value", "tea-2")
    expect(page.locator("#results tbody .id")).to_have_text(["2-0"])
    expect(page.locator("#reach")).to_have_text("Searched the whole stream: 6 entries.")
    follow(page, "dead")
    follow(page, "Redrive or discard")
    first = page.locator("#letters tbody tr").first
    expect(first).to_contain_text("tea-2")
    assert "4111" not in page.content()
    first.get_by_role("checkbox").check()
    open_dialog(page, "Redrive")
    expect(preview(page)).to_contain_text("1 entry will go back to “billing” on “orders”")
    confirm(page, "Sent 1 of 1 entry back")
    follow(page, "its pending entries")
    expect(page.locator("#pending tbody tr").first).to_contain_text("due now")
    [(_, entries)] = daemon.client.xreadgroup("billing", "worker", {"orders": ">"})
    assert entries == [(b"2-0", {b"item": b"tea-2", b"card": b"4111-2"})]

    follow(page, "See its dead letters")
    dialog = open_dialog(page, "Discard a batch")
    dialog.get_by_label("Most letters").fill("1")
    expect(preview(page)).to_contain_text("1 entry will be deleted, and 1 will stay")
    dialog.get_by_label("Reason").fill("refunded")
    confirm(page, "Discarded 1 of 1")
    assert [fields[b"item"] for _, fields in daemon.client.xrange("dead")] == [b"tea-3"]


def test_a_policy_is_previewed_as_it_is_typed(page: Page, start: Start) -> None:
    daemon = start()
    page.goto(daemon.url + STREAM)
    dialog = open_dialog(page, "Edit the stream’s policy")
    dialog.get_by_label("Maximum length").fill("4")
    expect(preview(page)).to_contain_text("will remove 2 entries now")
    dialog.get_by_role("combobox").select_option("ACKED")
    expect(preview(page)).to_contain_text("removes nothing now")
    dialog.get_by_label("Reason").fill("keep it short")
    daemon.run("XACK orders billing 1-0")
    refused(page, "have gone from 0 to 1")
    expect(preview(page)).to_contain_text("will remove 1 entry now")
    confirm(page, "Changed the stream’s policy")
    wait_until(lambda: daemon.client.xlen("orders") == 5)


def test_a_group_gets_a_time_limit_and_a_new_cursor(page: Page, start: Start) -> None:
    daemon = start()
    page.goto(daemon.url + PENDING)
    open_dialog(page, "Edit policy").get_by_label("Time to acknowledge").fill("1d")
    expect(preview(page)).to_contain_text("not set → 1d")
    confirm(page, "Changed the group’s policy")
    expect(page.locator("#pending tbody tr").last).to_contain_text("times out in 23h")
    dialog = open_dialog(page, "Edit policy")
    expect(dialog.get_by_label("Time to acknowledge")).to_have_value("1d")
    button(dialog, "Cancel").click()

    dialog = open_dialog(page, "Move cursor")
    dialog.get_by_label("First ID or time to deliver").fill("5-0")
    expect(preview(page)).to_contain_text("2 entries will be delivered again")
    dialog.get_by_label("Reason").fill("replay")
    confirm(page, "2 entries will be delivered again")
    [(_, entries)] = daemon.client.xreadgroup("billing", "worker", {"orders": ">"})
    assert [each for each, _ in entries] == [b"5-0", b"6-0"]
