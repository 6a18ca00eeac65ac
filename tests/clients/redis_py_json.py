"""Uses JSON documents through redis-py: `redis_py_json.py FIRST_PORT`."""

import sys

from redis import Redis, RedisCluster, ResponseError
from redis.commands.json import JSON
from redis.commands.json._util import JsonType
from redis_py import HOST, expect


def edit_a_document(json: JSON, key: str) -> None:
    books: JsonType = [{"price": 8.5}, {"price": 12}]
    shop: JsonType = {"name": "Café", "open": True, "books": books}
    expect(json.set(key, "$", shop), True)
    expect(json.set(key, "$", {}, nx=True), None)
    expect(json.get(key), shop)
    expect(json.get(key, "$.books[?(@.price > 10)]"), [{"price": 12}])
    expect(json.get(key, ".name", ".open"), {".name": "Café", ".open": True})
    expect(json.type(key, "$..price"), ["number", "integer"])

    expect(json.numincrby(key, "$..price", 1), [9.5, 13])
    expect(json.numincrby(key, ".books[1].price", -3), 10)
    expect(json.toggle(key, ".open"), False)
    expect(json.strappend(key, "!", "$.name"), [6])
    expect(json.strlen(key, ".name"), 6)

    expect(json.arrappend(key, "$.books", "a", None), [4])
    expect(json.arrinsert(key, ".books", 0, 7), 5)
    expect(json.arrindex(key, "$.*", 7), [None, None, 0])
    expect(json.arrpop(key, ".books", 1), {"price": 9.5})
    expect(json.arrtrim(key, ".books", 0, 1), 2)
    expect(json.arrlen(key, ".books"), 2)

    expect(json.merge(key, "$", {"open": None, "city": "Bern"}), True)
    expect(json.objkeys(key), ["name", "books", "city"])
    expect(json.clear(key, "$.books"), 1)
    expect(json.delete(key, "$.name"), 1)
    expect(json.objlen(key), 2)
    expect(json.resp(key), ["{", "books", ["["], "city", "Bern"])
    expect(json.forget(key), 1)
    expect(json.get(key), None)


def write_several_at_once(json: JSON) -> None:
    keys = ["{cart}:1", "{cart}:2"]
    expect(json.mset([(key, "$", {"n": 1}) for key in keys]), True)
    try:
        json.mset([(keys[0], "$.n", 2), ("{cart}:missing", "$.n", 2)])
    except ResponseError as error:
        expect(str(error), "new objects must be created at the root")
    expect(json.mget([*keys, "{cart}:missing"], "$.n"), [[1], [1], None])


def main() -> None:
    port = int(sys.argv[1])
    # By default it speaks RESP3, and turns the replies into the shapes of RESP2.
    for protocol in (2, None):
        for kind in (Redis, RedisCluster):
            client = kind(HOST, port, protocol=protocol, decode_responses=True)
            for number in range(8):
                edit_a_document(client.json(), f"shop:{number}")
            write_several_at_once(client.json())


if __name__ == "__main__":
    main()
