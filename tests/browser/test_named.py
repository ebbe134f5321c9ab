"""The console never destroys what the operator did not see named, whatever the action."""

import pytest
from playwright.sync_api import expect

from steps import (
    PENDING,
    STREAM,
    button,
    confirm,
    expect_stopped_at,
    follow,
    named,
    open_dialog,
    preview,
    refused,
    sign_in,
    submit,
    ticked,
)

ON_TICKS = ["Claim", "Acknowledge", "Return to group", "Ack & delete"]
SWEEP = "Sweep to a consumer"
ACTIONS = [*ON_TICKS, SWEEP, "Trim"]


def fill_in(page, action):
    """Opens the dialog and completes it. Gives the IDs that it names."""
    dialog = open_dialog(page, action)
    dialog.get_by_label("Reason").fill("a test")
    if action in ("Claim", SWEEP):
        dialog.locator("[name=consumer]").fill("rescuer")
    if action == "Trim":
        dialog.get_by_label("DELREF").check()
        dialog.get_by_label("Entries to keep").fill("4")
        expect(preview(page)).to_contain_text("runs from 1-0 to 2-0")
        return ["1-0", "2-0"]
    return named(page)


def prepare(page, daemon, action):
    page.goto(daemon.url + (STREAM if action == "Trim" else PENDING))
    if action in ON_TICKS:
        page.get_by_label("Tick 3-0").check()
    return fill_in(page, action)


def lose_the_answer(route):
    route.fetch(max_redirects=0)
    route.abort()


def changed(before, after):
    return [each for each in before if before[each] != after.get(each)]


@pytest.mark.parametrize("action", ON_TICKS)
def test_ticks_follow_their_ids_through_back_and_reload(page, start, action):
    daemon = start()
    page.goto(daemon.url + PENDING)
    page.get_by_label("Tick 3-0").check()
    follow(page, "3-0")
    daemon.run("XACK orders billing 1-0")
    page.go_back()
    expect(page.locator("[data-tick]")).to_have_count(5)
    expect(page.get_by_label("Tick 3-0")).to_be_checked()
    assert ticked(page) == ["3-0"]
    daemon.run("XACK orders billing 2-0")
    page.reload()
    assert ticked(page) == ["3-0"]

    before = daemon.entries()
    assert fill_in(page, action) == ["3-0"]
    confirm(page, "1 of 1")
    assert changed(before, daemon.entries()) == ["3-0"]
    assert ticked(page) == []
    # Going back past the write offers neither its ticks nor its dialog again.
    page.go_back()
    assert page.url == "about:blank"


@pytest.mark.parametrize("action", ACTIONS)
def test_an_open_dialog_does_not_outlive_back_or_a_reload(page, start, action):
    daemon = start()
    prepare(page, daemon, action)
    page.goto(daemon.url + "/audit")
    daemon.run("XACK orders billing 4-0")
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    fill_in(page, action)
    daemon.run("XCLAIM orders billing alive 0 2-0")
    page.reload()
    expect(page.get_by_role("dialog")).to_have_count(0)

    before, ids = daemon.entries(), fill_in(page, action)
    assert ids == {SWEEP: ["1-0", "3-0"], "Trim": ["1-0", "2-0"]}.get(action, ["3-0"])
    confirm(page)
    # Reloading the outcome does not make the write again.
    page.reload()
    assert changed(before, daemon.entries()) == ids
    follow(page, "Audit trail")
    expect(page.locator("#trail tbody tr")).to_have_count(1)


@pytest.mark.parametrize("action", ACTIONS)
def test_a_write_keeps_to_what_it_named_while_a_second_tab_and_clients_change_the_list(
    page, second_tab, start, action
):
    daemon = start()
    ids = prepare(page, daemon, action)
    second_tab.goto(daemon.url + PENDING)
    assert ticked(second_tab) == []
    open_dialog(second_tab, "Ack & delete", "1-0").get_by_label("Reason").fill("another tab")
    confirm(second_tab, "deleted 1 of 1")
    daemon.run(
        *(f"XADD orders {n}-0 a b" for n in range(7, 20)),
        "XREADGROUP GROUP billing alive STREAMS orders >",
        "XCLAIM orders billing dead 0 5-0 9-0 IDLE 3600000 JUSTID",
        "XDEL orders 6-0",
    )
    before = daemon.entries()
    confirm(page)
    assert changed(before, daemon.entries()) == [each for each in ids if each != "1-0"]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_hung_write_shows_as_under_way_and_cannot_be_cancelled(page, start, action):
    daemon = start()
    before, ids = daemon.entries(), prepare(page, daemon, action)
    dialog = page.get_by_role("dialog")
    with daemon.paused():
        submit(page).click()
        expect(dialog.get_by_role("status")).to_contain_text("under way, and cannot be cancelled")
        for control in (button(dialog, "Cancel"), submit(page), dialog.get_by_label("Reason")):
            expect(control).to_be_disabled()
        for key in ("Escape", "Escape", "Escape", "Enter"):
            page.keyboard.press(key)
        expect(dialog.get_by_role("status")).to_be_visible()
        if action == "Trim":
            expect(dialog.get_by_text("The daemon is slow to answer")).to_be_visible()
    expect(page.locator("#outcome")).to_be_visible()
    assert changed(before, daemon.entries()) == ids
    follow(page, "Audit trail")
    expect(page.locator("#trail tbody tr")).to_have_count(1)


def test_a_write_whose_answer_is_lost_takes_no_more_when_it_is_repeated(page, start):
    daemon = start()
    prepare(page, daemon, "Trim")
    page.route("**/stream/trim?*", lose_the_answer, times=1)
    refused(page, "The audit trail shows whether the write was made")
    expect(preview(page)).to_contain_text("0 entries will be deleted, and 4 will stay")
    daemon.run("XADD orders 7-0 a b")
    confirm(page, "Removed 0 entries, leaving 5")


@pytest.mark.parametrize("action", [*ON_TICKS, SWEEP])
def test_a_lost_answer_is_admitted_and_a_repeat_keeps_to_a_new_preview(page, start, action):
    daemon = start()
    before, ids = daemon.entries(), prepare(page, daemon, action)
    page.route("**/pending/*?*", lose_the_answer, times=1)
    refused(page, "The audit trail shows whether the write was made")
    assert changed(before, daemon.entries()) == ids
    # The sweep has just delivered its entries, so the interlock now protects them.
    assert named(page) == ([] if action == SWEEP else ids)
    daemon.run("XCLAIM orders billing dead 0 5-0 IDLE 3600000 JUSTID")
    after = daemon.entries()
    confirm(page)
    assert daemon.entries() == after


def test_nothing_is_confirmed_while_its_preview_is_slow_or_missing(page, start):
    daemon = start()
    before = daemon.entries()
    prepare(page, daemon, "Trim")
    length = page.get_by_label("Entries to keep")
    with daemon.paused():
        length.fill("1")
        expect(submit(page)).to_be_disabled()
        length.press("Enter")
    expect(preview(page)).to_contain_text("5 entries will be deleted")

    page.route("**/preview?*", lambda route: route.abort(), times=1)
    length.fill("2")
    expect(page.get_by_role("alert")).to_contain_text("nothing can be confirmed yet")
    submit(page).dblclick()
    expect(preview(page)).to_contain_text("4 entries will be deleted")
    assert daemon.entries() == before


def test_enter_does_not_confirm_a_preview_that_is_out_of_view(page, start):
    daemon = start()
    page.set_viewport_size({"width": 390, "height": 500})
    page.goto(daemon.url + PENDING)
    consumer = open_dialog(page, SWEEP).locator("[name=consumer]")
    assert len(named(page)) == 4
    consumer.fill("rescuer")
    consumer.press("Enter")
    expect(preview(page)).to_be_in_viewport()
    expect(button(page, "Cancel")).to_be_enabled()
    assert daemon.pending()["1-0"] == ("dead", 1)
    confirm(page, "Claimed 4 entries")


@pytest.mark.parametrize("action", ACTIONS)
def test_over_https_an_expired_session_writes_nothing_and_the_work_can_go_on(
    page, start, tls, action
):
    daemon = start(tls + 'requirepass = "owner"', scheme="https", password="owner")
    page.goto(daemon.url)
    sign_in(page, "", "owner")
    before, ids = daemon.entries(), prepare(page, daemon, action)
    # This is what the browser does when the session's time is up.
    page.context.clear_cookies()
    refused(page, "You are not signed in")
    assert daemon.entries() == before
    page.reload()
    sign_in(page, "", "owner")
    assert prepare(page, daemon, action) == ids
    confirm(page)
    assert changed(before, daemon.entries()) == ids


def test_keeping_the_newest_keeps_them_when_older_entries_are_spared(page, start):
    daemon = start()
    daemon.run(
        *(f"XADD orders {n}-0 a b" for n in range(7, 1001)),
        "XREADGROUP GROUP billing alive STREAMS orders >",
        ["XACK", "orders", "billing", *(f"{n}-0" for n in range(201, 1001))],
    )
    page.goto(daemon.url + STREAM)
    dialog = open_dialog(page, "Trim")
    dialog.get_by_label("Entries to keep").fill("100")
    dialog.get_by_label("Reason").fill("too long")
    expect(preview(page)).to_contain_text("700 entries will be deleted, and 300 will stay")
    confirm(page, "Removed 700 entries, leaving 300", "Kept 200 entries that a group still needs")
    assert list(daemon.entries()) == [f"{n}-0" for n in [*range(1, 201), *range(901, 1001)]]


def test_what_was_counted_as_staying_goes_only_by_consent(page, start):
    daemon = start()
    daemon.run("XACK orders billing 1-0")
    page.goto(daemon.url + STREAM)
    dialog = open_dialog(page, "Trim")
    dialog.get_by_label("Entries to keep").fill("2")
    dialog.get_by_label("Reason").fill("too long")
    expect(preview(page)).to_contain_text("1 entry will be deleted")
    daemon.run("XACK orders billing 2-0")
    refused(page, "2 entries would go now, where you were shown 1")
    assert daemon.run("XLEN orders") == 6
    expect(preview(page)).to_contain_text("2 entries will be deleted")
    dialog.get_by_label("Also delete any of the 2").check()
    daemon.run("XACK orders billing 3-0 5-0")
    confirm(page, "Removed 3 entries, leaving 3")


def test_a_trim_counts_afresh_and_emptying_needs_its_own_confirmation(page, start):
    daemon = start()
    daemon.run("XGROUP DESTROY orders billing", "XTRIM orders MAXLEN 0")
    page.goto(daemon.url + STREAM)
    daemon.run(*["XADD orders * a b"] * 5)
    dialog = open_dialog(page, "Trim")
    expect(preview(page)).to_contain_text("The stream has 5 entries")
    dialog.get_by_label("Everything from").check()
    dialog.get_by_label("First ID or time").fill("2999-01-01 9:30 +07:00")
    dialog.get_by_label("Reason").fill("a slip")
    expect(preview(page)).to_contain_text("5 entries will be deleted, and 0 will stay")
    expect(preview(page)).to_contain_text("2999-01-01 02:30:00 UTC is in the future")
    expect_stopped_at(page, "confirm-empty")
    dialog.get_by_label("Empty the stream").check()
    daemon.run("XADD orders * came later")
    confirm(page, "Removed 5 entries, leaving 1")
    follow(page, "Audit trail")
    expect(page.locator("#trail")).to_contain_text("(2999-01-01 02:30:00 UTC) on")


def test_deleting_every_entry_needs_the_same_confirmation(page, start):
    daemon = start()
    page.goto(daemon.url + PENDING)
    page.get_by_label("Tick all").check()
    assert len(fill_in(page, "Ack & delete")) == 6
    expect(preview(page)).to_contain_text("6 entries will be deleted, and 0 will stay")
    expect_stopped_at(page, "confirm-empty")
    page.get_by_label("Empty the stream").check()
    confirm(page, "deleted 6 of 6")
