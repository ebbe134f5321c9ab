"""Starts the daemon that THALWEG_TEST_SERVER names, and the Chromium on PATH."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time

import redis

PATIENCE_SECONDS = 30
# Resolves to loopback, and is no name of the daemon's.
FOREIGN_HOST = "foreign.test"


def launch_chromium(playwright):
    # The headless shell is Chromium without the browser's own interface, and is lighter.
    names = [os.environ.get("CHROMIUM", ""), "chromium-headless-shell", "chromium"]
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "put chromium on PATH, or name it in CHROMIUM"
    hosts = f"MAP {FOREIGN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        f"--host-resolver-rules={hosts}",
    ]
    return playwright.chromium.launch(executable_path=path, args=flags)


class Daemon:
    def __init__(self, folder, config="", scheme="http", **credentials):
        (folder / "thalweg.toml").write_text(config)
        self.folder, self.scheme, self.credentials = folder, scheme, credentials
        self.http_port = "0"
        self.start()

    def start(self):
        """After a stop, the console comes back at the same address."""
        log = self.folder / "log"
        command = [os.environ["THALWEG_TEST_SERVER"], self.folder / "thalweg.toml"]
        command += ["--dir", self.folder / "store", "--port", "0", "--http-port", self.http_port]
        command += ["--log-file-bytes", "1mb"]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + PATIENCE_SECONDS
        ready = r"ready.* port=(\d+).* http_port=(\d+).*\n"
        while not (ports := re.search(ready, log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise AssertionError(log.read_text())
            time.sleep(0.02)
        self.http_port = ports[2]
        self.url = f"{self.scheme}://127.0.0.1:{ports[2]}"
        self.client = redis.Redis("127.0.0.1", int(ports[1]), **self.credentials)

    def run(self, *lines):
        """Runs commands, each a line or a list of arguments, and gives the last reply."""
        pipeline = self.client.pipeline(transaction=False)
        for line in lines:
            command, *arguments = line.split() if isinstance(line, str) else line
            # As bytes, which redis-py has no reply parser for.
            pipeline.execute_command(command.encode(), *arguments)
        return pipeline.execute()[-1]

    def pending(self, group="billing", stream="orders"):
        """The owner and delivery count of each pending ID."""
        rows = self.client.xpending_range(stream, group, "-", "+", 10_000)
        return {
            row["message_id"].decode(): (row["consumer"].decode(), row["times_delivered"])
            for row in rows
        }

    def entries(self):
        """Each ID that is in `orders` or pending in `billing`, with all that a write can change."""
        live = [each.decode() for each, _ in self.client.xrange("orders")]
        pending = self.pending()
        ids = sorted({*live, *pending}, key=lambda each: int(each.split("-")[0]))
        return {each: (each in live, pending.get(each)) for each in ids}

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        self.process.kill()
        self.process.wait()
