import pytest
from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE_SECONDS, Daemon, launch_chromium

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="session")
def tab():
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        context = browser.new_context(ignore_https_errors=True)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        yield context.new_page()
        browser.close()


@pytest.fixture
def page(tab):
    """Fails a test in which a script throws, or the content security policy is broken."""
    faults = []

    def on_error(error):
        faults.append(str(error))

    def on_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    tab.on("pageerror", on_error)
    tab.on("console", on_message)
    yield tab
    tab.remove_listener("pageerror", on_error)
    tab.remove_listener("console", on_message)
    tab.goto("about:blank")
    tab.context.clear_cookies()
    assert not faults


@pytest.fixture
def start(tmp_path, page):
    """Starts a daemon with six entries pending: 1-0 to 4-0 for hours, 5-0 and 6-0 just now."""
    daemons = []

    def start(config="", **options):
        daemon = Daemon(tmp_path, config, **options)
        daemons.append(daemon)
        daemon.run(
            *(f"XADD orders {n}-0 item tea-{n} card 4111-{n}" for n in range(1, 7)),
            "XGROUP CREATE orders billing 0",
            "XREADGROUP GROUP billing alive STREAMS orders >",
            *(
                f"XCLAIM orders billing dead 0 {n}-0 IDLE {n * 3_600_000} JUSTID"
                for n in range(1, 5)
            ),
        )
        return daemon

    yield start
    # A chart must not go on polling a port that the daemon has given up.
    page.goto("about:blank")
    for daemon in daemons:
        daemon.stop()
