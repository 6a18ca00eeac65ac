"""Runs Celery with the server as broker and result store: `celery_tasks.py PORT`."""

import subprocess
import sys

from celery import Celery, chain, chord, group
from redis_py import HOST, expect

PATIENCE_SECONDS = 60
URL = f"redis://{HOST}:{sys.argv[1]}/0"

app = Celery("tasks", broker=URL, backend=URL)


@app.task(name="add")
def add(left: int, right: int) -> int:
    return left + right


@app.task(name="total")
def total(parts: list[int]) -> int:
    return sum(parts)


@app.task(name="fail")
def fail(reason: str) -> None:
    raise ValueError(reason)


def send_tasks() -> None:
    expect(add.delay(2, 3).get(timeout=PATIENCE_SECONDS), 5)
    expect(add.apply_async((4, 5), countdown=0.2).get(timeout=PATIENCE_SECONDS), 9)
    expect(
        repr(fail.delay("no").get(timeout=PATIENCE_SECONDS, propagate=False)),
        "ValueError('no')",
    )

    doubles = [add.s(n, n) for n in range(100)]
    expect(group(doubles).delay().get(timeout=PATIENCE_SECONDS), list(range(0, 200, 2)))
    expect(chord(doubles, total.s()).delay().get(timeout=PATIENCE_SECONDS), 9900)
    expect(
        chain(add.s(1, 2), add.s(3), add.s(4)).delay().get(timeout=PATIENCE_SECONDS), 10
    )

    # Remote control goes out by Pub/Sub.
    expect(len(app.control.ping(timeout=PATIENCE_SECONDS, limit=1) or []), 1)


def main() -> None:
    if sys.argv[2:] == ["worker"]:
        app.worker_main(["--quiet", "worker", "--concurrency", "2"])
        return
    with subprocess.Popen([sys.executable, "-B", *sys.argv, "worker"]) as worker:
        try:
            send_tasks()
        finally:
            worker.terminate()


if __name__ == "__main__":
    main()
