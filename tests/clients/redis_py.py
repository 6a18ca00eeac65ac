"""Uses a sharded server through redis-py: `redis_py.py FIRST_PORT SHARDS`."""

import sys

from redis import Redis, RedisCluster

HOST = "127.0.0.1"
VALUES = {f"key:{n}": b"\x00\xff\r\n%d" % n for n in range(200)}


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def use_cluster_client(port: int, shards: int, protocol: int) -> None:
    cluster = RedisCluster(host=HOST, port=port, protocol=protocol)
    ports = sorted(node.port for node in cluster.get_primaries())
    expect(ports, list(range(port, port + shards)))

    cluster.flushall()
    for key, value in VALUES.items():
        expect(cluster.set(key, value, ex=3600), True)
    expect(cluster.mget_nonatomic(list(VALUES)), list(VALUES.values()))
    expect(cluster.dbsize(target_nodes=RedisCluster.PRIMARIES), len(VALUES))
    expect({key.decode() for key in cluster.scan_iter(count=20)}, set(VALUES))

    counters = [f"counter:{n}" for n in range(50)]
    pipeline = cluster.pipeline()
    for amount, counter in enumerate(counters):
        pipeline.incrby(counter, amount)
    expect(pipeline.execute(), list(range(len(counters))))
    expect(cluster.delete(*counters), len(counters))

    expect(cluster.mset({"{user}:name": "Ada", "{user}:born": 1815}), True)
    expect(cluster.mget("{user}:name", "{user}:born"), [b"Ada", b"1815"])


def read_with_plain_client(port: int, protocol: int) -> None:
    with Redis(host=HOST, port=port, protocol=protocol) as client:
        pipeline = client.pipeline(transaction=False)
        for key in VALUES:
            pipeline.get(key)
        expect(pipeline.execute(), list(VALUES.values()))


def main() -> None:
    first_port, shards = map(int, sys.argv[1:])
    for protocol in (2, 3):
        use_cluster_client(first_port, shards, protocol)
        for port in range(first_port, first_port + shards):
            read_with_plain_client(port, protocol)


if __name__ == "__main__":
    main()
