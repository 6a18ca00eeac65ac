"""Locks, transactions and client-side caching in redis-py: `redis_py_patterns.py PORT`."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from redis import Redis, WatchError
from redis.cache import CacheConfig
from redis.client import Pipeline
from redis_py import HOST, expect

PATIENCE_SECONDS = 30
THREADS = 4
ROUNDS = 25

# On four shards these tags have one each, so any port forwards three.
TAGS = ["{a}", "{b}", "{c}", "{d}"]


def race(work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(THREADS) as pool:
        for future in [pool.submit(work) for _ in range(THREADS * ROUNDS)]:
            future.result()


def locks_exclude(client: Redis, tag: str) -> None:
    name, count = f"{tag}lock", f"{tag}locked"

    def add_one() -> None:
        with client.lock(name, timeout=PATIENCE_SECONDS, sleep=0.001) as lock:
            expect(client.lock(name).acquire(blocking=False), False)
            expect(lock.extend(1), True)
            client.set(count, int(client.get(count) or 0) + 1)

    client.delete(count)
    race(add_one)
    expect(client.get(count), b"%d" % (THREADS * ROUNDS))
    expect(client.exists(name), 0)


def pipelines_are_transactions(client: Redis, tag: str) -> None:
    double = client.register_script("return 2 * redis.call('LLEN', KEYS[1])")
    pipeline = client.pipeline()
    pipeline.delete(f"{tag}list")
    for number in range(2000):
        pipeline.rpush(f"{tag}list", number)
    double(keys=[f"{tag}list"], client=pipeline)
    expect(pipeline.execute()[1:], [*range(1, 2001), 4000])


def watches_lose_no_update(client: Redis, tag: str) -> None:
    count = f"{tag}watched"

    def add_one(pipeline: Pipeline) -> None:
        before = int(pipeline.get(count) or 0)
        pipeline.multi()
        pipeline.set(count, before + 1)

    client.delete(count)
    race(lambda: client.transaction(add_one, count))
    expect(client.get(count), b"%d" % (THREADS * ROUNDS))

    with client.pipeline() as pipeline:
        pipeline.watch(count)
        client.incr(count)
        add_one(pipeline)
        try:
            pipeline.execute()
        except WatchError:
            return
    raise AssertionError("the watch missed a change")


def caches_are_invalidated(port: int, tag: str) -> None:
    key = f"{tag}cached"
    writer = Redis(host=HOST, port=port)
    reader = Redis(host=HOST, port=port, protocol=3, cache_config=CacheConfig())

    def hits() -> int:
        return int(writer.info("stats")["keyspace_hits"])

    for value in (b"first", b"second", b"third"):
        writer.set(key, value)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while reader.get(key) != value:
            expect(time.monotonic() < deadline, True)
        before = hits()
        expect([reader.get(key) for _ in range(10)], [value] * 10)
        expect(hits(), before)


def main() -> None:
    port = int(sys.argv[1])
    for tag in TAGS:
        for protocol in (2, 3):
            with Redis(host=HOST, port=port, protocol=protocol) as client:
                watches_lose_no_update(client, tag)
                locks_exclude(client, tag)
                pipelines_are_transactions(client, tag)
        caches_are_invalidated(port, tag)


if __name__ == "__main__":
    main()
