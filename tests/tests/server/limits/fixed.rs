//! The defaults and the fixed limits, each at its edge and just past it.

use std::time::Duration;

use ruvio_tests::{Ruvio, Value};

use super::{Cost, MIB, assert_refused, budgeted, each};

/// A limit, what its refusal says, and a command of a given size.
type Edge = (usize, &'static str, fn(usize) -> String);

#[rustfmt::skip]
const EDGES: &[Edge] = &[
    (MIB,          "max_key_bytes",      |len| format!("SET {} v", "k".repeat(len))),
    (16 * MIB,     "maximum allowed",    |len| format!("SETRANGE range {} v", len - 1)),
    (128 * MIB,    "out of range",       |bits| format!("GETBIT bits {}", bits - 1)),
    (MIB,          "scripts.max_bytes",  |len| format!("EVAL --{} 0", "x".repeat(len - 2))),
    (2000,         "too complex",        |count| format!("EVAL \"return ('a'):rep({count}):find(('a?'):rep({count}))\" 0")),
    (1024,         "1024 prefixes",      |count| format!("CLIENT TRACKING ON BCAST{}", each(count, " PREFIX #:"))),
    (992,          "64 KiB",             |count| format!("ACL SETUSER u reset{}", each(count, " >#"))),
    (65_494,       "64 KiB",             |len| format!("ACL SETUSER u reset ~{}", "k".repeat(len))),
    (128,          "recursion limit",    |depth| format!("JSON.SET deep $ {}{}", "[".repeat(depth), "]".repeat(depth))),
    (64 << 10,     "64 KiB",             |len| format!("JSON.GET json $.{}", "a".repeat(len - 2))),
    (16,           "16 deep",            |depth| format!("JSON.GET json ${}{}", "[?@".repeat(depth), "]".repeat(depth))),
    (4096,         "regular expression", |len| format!("JSON.GET json '$[?@=~\"(?x){}\"]'", " ".repeat(len - 4))),
    (32,           "regular expression", |groups| format!("JSON.GET json '$[?@=~\"{}\"]'", "(a)".repeat(groups))),
];

#[test]
fn each_works_at_its_limit_and_is_refused_just_past_it() {
    let server = Ruvio::start(1);
    server.client().run(r#"JSON.SET json $ '["a"]'"#);
    for &(limit, cause, command) in EDGES {
        assert_refused(&server, cause, |client| client.run(&command(limit + 1)));
        let reply = server.client().run(&command(limit));
        assert!(!reply.is_error(), "{cause} at {limit}: {reply}");
    }
}

#[test]
fn a_request_is_refused_for_the_size_that_it_announces() {
    let server = Ruvio::start(1);
    for (cause, start) in [
        ("max_arguments", "*1048577\r\n".to_owned()),
        ("max_value_bytes", format!("*2\r\n$4\r\nECHO\r\n${}\r\n", 16 * MIB + 1)),
        ("too big inline request", "x".repeat((64 << 10) + 1)),
    ] {
        assert_refused(&server, cause, |client| {
            client.send_raw(start);
            client.read()
        });
    }
}

#[test]
fn a_short_request_cannot_ask_for_unbounded_work() {
    let server = Ruvio::builder().flag("--max-output-buffer-bytes", MIB).start();
    let setup = ["SETRANGE s 17000 x", "SADD set a", "HSET hash a 1", "ZADD zset 1 a"];
    assert!(!server.client().pipeline(setup).iter().any(Value::is_error));
    for (cause, command) in [
        ("max_output_buffer_bytes", format!("MGET{}", " s".repeat(10_000))),
        ("max_output_buffer_bytes", "SRANDMEMBER set -1000000000000".into()),
        ("max_output_buffer_bytes", "HRANDFIELD hash -1000000000000".into()),
        ("max_output_buffer_bytes", "ZRANDMEMBER zset -1000000000000".into()),
        ("32 MiB", "LCS s s".into()),
        ("128 MiB", "EVAL \"return ('x'):rep(2^30)\" 0".into()),
        ("64 KiB", format!("ACL SETUSER u{}", each(10_000, " >#"))),
    ] {
        assert_refused(&server, cause, |client| client.run(&command));
    }
}

#[test]
fn a_script_that_compares_long_strings_is_stopped_in_time() {
    let server = Ruvio::builder().flag("--script-max-time-ms", 50).start();
    // Lua compares zeros one by one.
    server.client().run(&format!("SETRANGE zeros {} x", 4 * MIB));
    for source in ["('\\0'):rep(2^22)", "redis.call('GET', 'zeros')"] {
        let script = format!("local a = {source} while true do local _ = a < a end");
        let (cost, reply) = Cost::of(&server, || server.client().call(&["EVAL", &script, "0"]));
        assert!(reply.error().contains("max_time_ms"), "{source}: {reply}");
        assert!(cost.cpu < Duration::from_millis(500), "{source}: {cost:?}");
    }
}

#[test]
fn a_write_whose_own_key_leaves_it_no_room_evicts_nothing() {
    let server = budgeted(4)
        .flag("--maxmemory-policy", "allkeys-lru")
        .flag("--durability", "memory")
        .start();
    let (mut client, value) = (server.client(), "v".repeat(2 * MIB + MIB / 4));
    assert_eq!(client.call(&["SET", "big", &value]), Value::ok());
    client.pipeline((0..1000).map(|number| format!("SET {number} v")));
    assert!(client.run("DBSIZE").integer() > 100 && client.run("EXISTS big").integer() == 1);
    assert_refused(&server, "OOM", |client| client.call(&["APPEND", "big", &value]));
}

#[test]
fn a_shard_below_its_share_takes_writes_to_a_key_that_outgrows_what_is_free() {
    let server = budgeted(16)
        .shards(2)
        .flag("--maxmemory-policy", "allkeys-lru")
        .flag("--durability", "memory")
        .start();
    let (filler, bits) = (server.key("filler", 1), server.key("bits", 0));
    let mut other = server.client_of(1);
    for number in 0..400 {
        other.run(&format!("SETRANGE {filler}{number} 50000 x"));
    }
    let writes = (0..100).map(|bit| format!("SETBIT {bits} {} 1", 8 * 4 * MIB + bit));
    assert_eq!(server.client().pipeline(writes), vec![Value::Integer(0); 100]);
}
