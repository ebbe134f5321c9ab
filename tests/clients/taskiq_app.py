"""A taskiq worker dies with a task, the daemon is killed, and a new worker finishes everything."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from redis.asyncio import Redis
from taskiq import AsyncTaskiqTask
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

URL = os.environ.get("BROKER_URL") or f"redis://127.0.0.1:{sys.argv[1]}"
ROLE = os.environ.get("WORKER_ROLE")
WORKER_ARGUMENTS = ["taskiq_app:broker", "--workers=1", "--log-level=WARNING"]
FATAL = 99

results = RedisAsyncResultBackend(URL, result_ex_time=3600)
options = {"idle_timeout": 200} if ROLE == "survivor" else {}
broker = RedisStreamBroker(URL, **options).with_result_backend(results)
redis = Redis.from_url(URL, decode_responses=True)


@broker.task(task_name="square")
async def square(number: int) -> int:
    await redis.hincrby("runs", str(number))
    if ROLE == "doomed" and number == FATAL:
        await asyncio.Event().wait()
    return number**2


@contextlib.contextmanager
def worker(role: str) -> Iterator[None]:
    """Runs taskiq's own worker command, and ends it with kill -9."""
    process = subprocess.Popen(
        [sys.executable, "-B", "-m", "taskiq", "worker", *WORKER_ARGUMENTS],
        cwd=Path(__file__).parent,
        env={**os.environ, "BROKER_URL": URL, "WORKER_ROLE": role},
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


async def pending() -> int:
    return (await redis.xpending("taskiq", "taskiq"))["pending"]


async def check(tasks: dict[int, AsyncTaskiqTask[int]]) -> None:
    for number, task in tasks.items():
        assert (await task.wait_result(0.02)).return_value == number**2


async def main() -> None:
    await broker.startup()
    with worker("doomed"):
        finished = {number: await square.kiq(number) for number in range(10)}
        await check(finished)
        abandoned = await square.kiq(FATAL)
        while not await redis.hexists("runs", str(FATAL)) or await pending() > 1:
            await asyncio.sleep(0.02)
    queued = {number: await square.kiq(number) for number in range(10, 20)}

    print("crash", flush=True)
    input()
    for pool in [broker.connection_pool, results.redis_pool, redis.connection_pool]:
        await pool.disconnect()

    await check(finished)
    with worker("survivor"):
        await check(queued)
        # A worker looks for abandoned tasks only after it has received a new one.
        while not await abandoned.is_ready():
            await check({20: await square.kiq(20)})
        await check({FATAL: abandoned})
        while await pending() > 0:
            await asyncio.sleep(0.02)
    runs = await redis.hgetall("runs")
    assert [runs[str(number)] for number in finished] == ["1"] * len(finished), runs
    assert int(runs[str(FATAL)]) >= 2, runs


if __name__ == "__main__":
    asyncio.run(asyncio.wait_for(main(), 120))
