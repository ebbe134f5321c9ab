"""Starts the daemon that THALWEG_TEST_SERVER names, and the Chromium on PATH."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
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

    def is_ready(self):
        connection = http.client.HTTPConnection("127.0.0.1", int(self.http_port))
        with contextlib.closing(connection):
            connection.request("GET", "/readyz")
            return connection.getresponse().status == http.HTTPStatus.OK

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


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextlib.contextmanager
def replica_set(folder):
    """Three members that are ready, with the leader first."""
    with contextlib.ExitStack() as stack:
        ports, daemons = [], []
        for _ in range(3):
            # A socket that does not listen keeps its port from others, but not from the daemon.
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            ports.append(holder.getsockname()[1])
        listed = ",".join(f"127.0.0.1:{port}" for port in ports)
        for port in ports:
            (home := folder / str(port)).mkdir()
            daemons.append(Daemon(home, f'replica-set = "{listed}"\npeer-port = {port}'))
            stack.callback(daemons[-1].stop)
        wait_until(lambda: all(map(Daemon.is_ready, daemons)))
        yield sorted(daemons, key=lambda each: each.client.info()["role"] != "master")
