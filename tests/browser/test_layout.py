"""That the pages can be read and worked: on a phone, by keyboard and with long lists."""

import pytest
from playwright.sync_api import expect

from steps import PENDING, STREAM, button, confirm, open_dialog, preview, ticked

# The elements that reach past either side of the window.
OFF_SCREEN = """() => [...document.querySelectorAll("body *")].filter((it) => {
    const box = it.getBoundingClientRect();
    return box.width && (box.left < 0 || box.right > document.documentElement.clientWidth + 0.5);
}).map((it) => it.outerHTML.slice(0, 80))"""
LINES = "it => it.getClientRects().length"
# A canvas blends the backgrounds behind an element, in whatever notation they are.
CONTRAST = """(element) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    const luminance = (colours) => {
        for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((it) => it / 255)
            .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const grounds = [];
    for (let it = element; it; it = it.parentElement) {
        grounds.unshift(getComputedStyle(it).backgroundColor);
    }
    const ratio = luminance(grounds) / luminance([getComputedStyle(element).color]);
    return Math.max(ratio, 1 / ratio);
}"""


def test_everything_fits_a_phone(page, start):
    daemon = start("block-bytes = 256\nsegment-run-bytes = 512")
    key, owner = "payments:captured:eu:settlement", "reconciliation_worker_7f9c"
    daemon.run(
        *(f"XADD orders {1_767_225_600_000 + n}-0 payload {'x' * 300}" for n in range(9)),
        f"XREADGROUP GROUP billing {owner} STREAMS orders >",
        f"XADD {key} * a b",
        f"HSET state:{key} {owner} {'x' * 300}",
        f"SET text {'x' * 40_000} EX 7200",
        "XPOLICY SETGROUP orders billing MAXDELIVERIES 5 DEADLETTER orders:dead",
        "SAVE",
    )
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(daemon.url + PENDING)
    assert page.locator("#pending").get_by_text(owner).first.evaluate(LINES) == 1
    page.get_by_label("Tick 1767225600000-0").check()
    for action in ("Sweep to a consumer", "Claim", "Return to group", "Ack & delete"):
        dialog = open_dialog(page, action)
        expect(preview(page).locator("table")).to_be_visible()
        assert page.evaluate(OFF_SCREEN) == [], action
        button(dialog, "Cancel").click()
    open_dialog(page, "Acknowledge").get_by_label("Reason").fill("refunded by hand, see the ticket")
    confirm(page, "Acknowledged 1 of 1")
    for action in ("Edit policy", "Move cursor"):
        dialog = open_dialog(page, action)
        expect(preview(page)).to_be_visible()
        assert page.evaluate(OFF_SCREEN) == [], action
        button(dialog, "Cancel").click()
    daemon.run("XNACK orders billing FATAL IDS 1 1767225600002-0")
    for path in (
        "/dead-letters?stream=orders:dead",
        "/search?stream=orders&field=item&value=tea-1",
    ):
        page.goto(daemon.url + path)
        assert page.evaluate(OFF_SCREEN) == [], path
    values = ("/values", f"/value?key=state:{key}", "/value?key=text")
    for path in (*values, "/audit", "/entry?stream=orders&id=1767225600001", "/streams"):
        page.goto(daemon.url + path)
        assert page.evaluate(OFF_SCREEN) == [], path
    assert page.get_by_text(key).evaluate(LINES) == 1
    page.goto(daemon.url + STREAM)
    open_dialog(page, "Trim").get_by_label("Entries to keep").fill("0")
    expect(preview(page)).to_contain_text("will be deleted")
    assert page.evaluate(OFF_SCREEN) == []


def test_a_first_shift_click_ticks_one_row(page, start):
    page.goto(start().url + PENDING)
    page.get_by_label("Tick 4-0").click(modifiers=["Shift"])
    assert ticked(page) == ["4-0"]


def test_the_database_menu_closes_on_escape_and_keeps_the_pattern(page, start):
    page.goto(start().url + "/streams?match=ord*")
    menu, choice = page.locator("summary"), page.get_by_role("link", name="Database 3")
    menu.click()
    page.keyboard.press("Escape")
    expect(choice).to_be_hidden()
    expect(menu).to_be_focused()
    menu.click()
    choice.click()
    expect(page.locator("summary")).to_have_text("Database 3")
    expect(page.get_by_label("Key pattern")).to_have_value("ord*")


@pytest.mark.parametrize("path", ["/streams", "/pending"])
def test_the_next_page_is_one_tab_from_the_search(page, start, path):
    daemon = start()
    daemon.run(*(f"XADD ticks:{n} * a b" for n in range(30)))
    page.goto(daemon.url + path)
    button(page, "Find").focus()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Next")).to_be_focused()


def test_long_lists_leave_the_table_and_its_headings_in_view(page, start):
    daemon = start()
    daemon.run(
        *(f"XADD orders {n}-0 a b" for n in range(7, 207)),
        *(f"XREADGROUP GROUP billing worker-{n} COUNT 1 STREAMS orders >" for n in range(200)),
        *(f"XGROUP CREATE orders analytics-{n} 0" for n in range(199)),
    )
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(daemon.url + PENDING)
    expect(page.locator(".tabs [aria-current]")).to_be_in_viewport()
    expect(page.get_by_label("Tick 1-0", exact=True)).to_be_in_viewport()
    page.get_by_label("Tick 150-0").scroll_into_view_if_needed()
    heading = page.get_by_role("link", name="Deliveries")
    expect(heading).to_be_in_viewport(ratio=1)
    toolbar = page.locator(".toolbar").bounding_box()
    assert heading.bounding_box()["y"] >= toolbar["y"] + toolbar["height"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_badges_can_be_read(page, start, scheme):
    daemon = start("console-guarded = true")
    daemon.run("XCLAIM orders billing dead 0 2-0 RETRYCOUNT 5", "XDEL orders 2-0 3-0")
    page.emulate_media(color_scheme=scheme)
    page.goto(daemon.url + PENDING)
    ratios = [badge.evaluate(CONTRAST) for badge in page.locator(".count, .tag").all()]
    assert len(ratios) == 7 and min(ratios) >= 4.5, ratios
