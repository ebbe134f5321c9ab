import subprocess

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
    tab.unroute_all()
    tab.set_viewport_size({"width": 1280, "height": 720})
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
    try:
        page.goto("about:blank")
    finally:
        for daemon in daemons:
            daemon.stop()


@pytest.fixture(scope="session")
def spare_tab(tab):
    return tab.context.new_page()


@pytest.fixture
def second_tab(spare_tab):
    yield spare_tab
    spare_tab.goto("about:blank")


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """The settings that serve the console over HTTPS."""
    folder = tmp_path_factory.mktemp("tls")
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    files = ["-subj", "/CN=console test", "-keyout", key, "-out", certificate]
    subprocess.run(command.split() + files, check=True, capture_output=True)
    return f'http-tls = true\ntls-key-file = "{key}"\ntls-cert-file = "{certificate}"\n'
