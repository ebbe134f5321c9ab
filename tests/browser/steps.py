"""What a person does in the console."""

from playwright.sync_api import expect

PENDING = "/pending?stream=orders&group=billing"
STREAM = "/stream?stream=orders"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).click()


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def column(page, table, number):
    return page.locator(f"{table} tbody td:nth-child({number})")


def open_dialog(page, action, *ids):
    for ticked in ids:
        page.get_by_label(f"Tick {ticked}", exact=True).check()
    button(page, action).click()
    return page.get_by_role("dialog")


def confirm(page, *phrases):
    """Submits the open dialog, and expects an outcome that holds each phrase."""
    with page.expect_navigation():
        submit(page).click()
    expect(page.locator("#outcome")).to_be_focused()
    for phrase in phrases:
        expect(page.locator("#outcome")).to_contain_text(phrase)


def expect_stopped_at(page, field):
    submit(page).click()
    expect(page.locator(f"dialog[open] [name={field}]:invalid")).to_be_focused()


def sign_in(page, user, password="secret"):
    page.get_by_label("User").fill(user)
    enter(page, "Password", password)


def submit(page):
    return page.locator("dialog[open] [type=submit]")


def preview(page):
    """What the open dialog says that it acts on, once that is up to date."""
    return page.locator("dialog[open] [data-preview][aria-busy=false]")


def named(page):
    expect(preview(page)).to_be_visible()
    return preview(page).locator(".id").all_inner_texts()


def refused(page, reason):
    submit(page).click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(reason)


def ticked(page):
    return [tick.input_value() for tick in page.locator("[data-tick]:checked").all()]
