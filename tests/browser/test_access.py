"""Who may see and do what."""

import http.server
import threading

import pytest
from playwright.sync_api import expect

from harness import FOREIGN_HOST
from steps import PENDING, button, column, confirm, expect_stopped_at, follow, open_dialog, sign_in

RIGHTS = {
    "viewer": ["view"],
    "writer": ["view", "write"],
    "operator": ["view", "read", "write"],
    "auditor": ["view", "read", "unmasked"],
}
USERS = 'requirepass = "owner"\n[[mask]]\nkeys = "orders"\nfields = "card*"\n' + "".join(
    f'[[user]]\nname = "{name}"\npassword = "secret"\n'
    + "".join(f'console-{right} = "orders*"\n' for right in rights)
    for name, rights in RIGHTS.items()
)


@pytest.fixture
def enter_as(page, start):
    def enter_as(user):
        daemon = start(USERS, password="owner")
        page.goto(daemon.url + PENDING)
        sign_in(page, user)
        return daemon

    return enter_as


def test_signing_in_and_out(page, start):
    daemon = start(USERS, password="owner")
    page.goto(daemon.url + PENDING)
    sign_in(page, "operator", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    sign_in(page, "operator")
    assert page.url == daemon.url + PENDING
    assert page.evaluate("document.cookie") == ""
    with page.expect_navigation():
        button(page, "Sign out").click()
    page.goto(daemon.url + PENDING)
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_view_alone_shows_no_contents_and_no_actions(page, enter_as):
    daemon = enter_as("viewer")
    daemon.run("XADD payroll * a b")
    expect(page.locator("#pending tbody tr")).to_have_count(6)
    expect(page.locator("dialog, [data-opens], [type=checkbox]")).to_have_count(0)
    follow(page, "Streams")
    expect(column(page, "#streams", 1)).to_have_text(["orders"])
    follow(page, "orders")
    expect(page.locator("#entries")).to_contain_text("needs the “read contents” right")
    expect(button(page, "Trim")).to_have_count(0)
    assert "tea-1" not in page.content()
    page.goto(daemon.url + "/pending?stream=payroll&group=any")
    expect(page.get_by_role("alert")).to_contain_text("needs the “view” right")


def test_claim_and_sweep_need_read_contents(page, enter_as):
    enter_as("writer")
    page.get_by_label("Tick 1-0").check()
    for name in ("Claim", "Sweep to a consumer"):
        expect(button(page, name)).to_be_disabled()
    expect(page.get_by_text("needs the “read contents” right")).to_be_visible()
    open_dialog(page, "Acknowledge")
    confirm(page, "Acknowledged 1 of 1")
    follow(page, "Audit trail")
    expect(column(page, "#trail", 2)).to_have_text(["writer"])


def test_a_masked_entry_can_be_claimed_and_stays_masked_as_a_dead_letter(page, enter_as):
    daemon = enter_as("operator")
    daemon.run("XPOLICY SETGROUP orders billing MAXDELIVERIES 5 DEADLETTER orders:dead")
    open_dialog(page, "Claim", "1-0").locator("[name=consumer]").fill("rescuer")
    confirm(page, "Claimed 1 of 1")
    daemon.run("XNACK orders billing FATAL IDS 1 1-0")
    for key in ("orders", "orders:dead"):
        page.goto(f"{daemon.url}/stream?stream={key}")
        expect(page.locator("#entries")).to_contain_text("item tea-1 card masked")
        assert "4111-" not in page.content()
    with page.expect_navigation():
        button(page, "Sign out").click()
    sign_in(page, "auditor")
    follow(page, "orders:dead")
    expect(page.locator("#entries")).to_contain_text("card 4111-1")


def test_a_removed_user_is_refused_in_an_open_dialog(page, enter_as):
    daemon = enter_as("operator")
    dialog = open_dialog(page, "Acknowledge", "1-0")
    daemon.run("ACL DELUSER operator")
    button(dialog, "Acknowledge").click()
    expect(dialog.get_by_role("alert")).to_contain_text("not signed in")
    assert len(daemon.pending()) == 6


def test_read_only_offers_no_write(page, start):
    daemon = start("console-read-only = true")
    for path in (PENDING, "/stream?stream=orders"):
        page.goto(daemon.url + path)
        expect(page.get_by_text("Read-only")).to_be_visible()
        expect(page.locator("dialog, [data-opens]")).to_have_count(0)


def test_guarded_asks_for_a_reason_for_every_write(page, start):
    daemon = start("console-guarded = true")
    page.goto(daemon.url + PENDING)
    expect(page.locator("dialog [name=reason]:required")).to_have_count(7)
    dialog = open_dialog(page, "Acknowledge", "1-0")
    expect_stopped_at(page, "reason")
    dialog.get_by_label("Reason").fill("   ")
    button(dialog, "Acknowledge").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Give a reason")
    dialog.get_by_label("Reason").fill("refunded")
    confirm(page, "Acknowledged 1 of 1")


def test_a_foreign_host_is_refused(page, start):
    response = page.goto(start().url.replace("127.0.0.1", FOREIGN_HOST) + PENDING)
    assert response.status == 421
    expect(page.locator("body")).to_contain_text("does not answer to this host name")


def test_a_form_on_another_site_is_refused_even_with_the_token(page, start):
    daemon = start()
    page.goto(daemon.url + PENDING)
    token = page.locator("#ack [name=token]").input_value()
    form = f"""<form method=post action="{daemon.url}/pending/ack?stream=orders&group=billing">
        <input name=token value={token}><input name=ids value=1-0><button>Go</button></form>"""

    class OtherSite(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(form.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}")
        site.shutdown()
    button(page, "Go").click()
    expect(page.get_by_role("alert")).to_contain_text("came from another site")
    assert len(daemon.pending()) == 6


def test_https_uses_the_daemons_certificate(page, start, tls):
    daemon = start(tls + USERS, scheme="https", password="owner")
    assert page.goto(daemon.url + PENDING).security_details()["subjectName"] == "console test"
    sign_in(page, "", "owner")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    open_dialog(page, "Acknowledge", "1-0")
    confirm(page, "Acknowledged 1 of 1")


def test_a_second_tab_signs_in_without_disturbing_the_first(page, second_tab, start):
    daemon = start(USERS, password="owner")
    page.goto(daemon.url + PENDING)
    second_tab.goto(daemon.url + "/audit")
    sign_in(page, "operator")
    sign_in(second_tab, "operator")
    expect(second_tab.get_by_role("heading")).to_have_text("Audit trail")
    open_dialog(page, "Acknowledge", "1-0")
    confirm(page, "Acknowledged 1 of 1")
    # The second of these signs out of a session that has ended.
    for tab in (page, second_tab):
        with tab.expect_navigation():
            button(tab, "Sign out").click()
        expect(tab.get_by_role("heading")).to_have_text("Sign in")
    sign_in(page, "operator")
    sign_in(second_tab, "viewer")
    expect(second_tab.locator(".account bdi")).to_have_text("viewer")


def test_forms_from_before_a_restart_sign_out_and_in(page, enter_as):
    daemon = enter_as("operator")
    daemon.stop()
    daemon.start()
    with page.expect_navigation():
        button(page, "Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    page.goto(daemon.url + PENDING)
    daemon.stop()
    daemon.start()
    sign_in(page, "operator")
    assert page.url == daemon.url + PENDING
