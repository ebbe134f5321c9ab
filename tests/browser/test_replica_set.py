"""The console of a replica set: from a follower to the leader, and the loss of a member."""

import pytest
from playwright.sync_api import expect

from harness import replica_set, wait_until
from steps import PENDING, button
from test_layout import OFF_SCREEN


@pytest.fixture
def members(tmp_path, page):
    with replica_set(tmp_path) as daemons:
        yield daemons
        page.goto("about:blank")


def test_a_follower_leads_the_way_to_the_leader(page, members):
    leader, follower, other = members
    leader.run(
        "XADD orders 1-0 item tea",
        "XGROUP CREATE orders billing 0",
        "XREADGROUP GROUP billing worker STREAMS orders >",
    )
    wait_until(lambda: "worker" in page.request.get(follower.url + PENDING).text())
    page.goto(follower.url + PENDING)
    expect(page.locator("#following")).to_contain_text("This member is a follower")
    expect(page.get_by_label("Tick 1-0")).to_have_count(0)
    page.get_by_role("link", name="Open the leader").click()
    expect(page).to_have_url(leader.url + PENDING)
    page.get_by_label("Tick 1-0").check()
    expect(button(page, "Acknowledge")).to_be_enabled()

    other.stop()
    wait_until(lambda: "unreachable" in page.request.get(leader.url + "/replica-set").text())
    page.get_by_role("link", name="Replica set").click()
    expect(page.locator("#role")).to_have_text("Leader")
    expect(page.locator("#members .failed")).to_have_text(["unreachable"])
    expect(page.locator("#warnings")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 844})
    assert page.evaluate(OFF_SCREEN) == []
