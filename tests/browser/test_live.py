"""The figures that a stream's page keeps up to date."""

import re

from playwright.sync_api import expect

from steps import STREAM, column, sign_in


def latest(page, series):
    return page.locator(f"[data-series={series}] [data-latest]")


def test_the_chart_follows_appends_acks_and_backlog(page, start):
    daemon = start()
    page.goto(daemon.url + STREAM)
    expect(latest(page, "acked")).to_have_text("0")
    daemon.run(*["XADD orders * a b"] * 30, "XACK orders billing 1-0 2-0 3-0 4-0 5-0 6-0")
    expect(latest(page, "backlog")).to_have_text("30")
    expect(page.locator("[data-length]")).to_have_text("36")
    for series in ("appended", "acked"):
        panel = page.locator(f"[data-series={series}]")
        expect(panel).to_contain_text(re.compile(r"peak [\d.]*[1-9]"))
        assert len(panel.locator("polyline").get_attribute("points").split()) > 1


def test_the_groups_agree_with_the_chart(page, start):
    daemon = start()
    page.goto(daemon.url + STREAM)
    link = page.locator("#groups").get_by_role("link", name="billing")
    link.focus()
    daemon.run(
        *["XADD orders * a b"] * 30,
        "XGROUP CREATE orders shipping 0",
        "XREADGROUP GROUP shipping packer COUNT 2 STREAMS orders >",
    )
    expect(latest(page, "backlog")).to_have_text("64")
    assert column(page, "#groups", 4).all_inner_texts() == ["30", "34"]
    assert column(page, "#consumers", 3).all_inner_texts() == ["2", "4", "2"]
    expect(link).to_be_focused()


def test_stale_figures_say_so_and_why(page, start):
    daemon = start('requirepass = "owner"', password="owner")
    page.goto(daemon.url + STREAM)
    sign_in(page, "", "owner")
    status = page.locator("#freshness")
    expect(latest(page, "appended")).to_have_text("0")
    with daemon.paused():
        expect(status).to_contain_text(re.compile(r"Stale: .*\d UTC\. The daemon is not answering"))
        expect(latest(page, "appended")).to_have_text("—")
    expect(status).to_be_empty()
    expect(latest(page, "appended")).to_have_text("0")
    daemon.run("DEL orders")
    expect(status).to_contain_text("There is no stream “orders”")
    daemon.stop()
    expect(status).to_contain_text("The daemon cannot be reached")
    daemon.start()
    expect(status).to_contain_text("Your session has ended")
