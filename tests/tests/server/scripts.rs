//! Scripts among shards, the log and other clients.

use std::time::Duration;

use ruvio_tests::{Ruvio, eventually};

#[test]
fn a_script_runs_where_its_keys_are_and_may_use_any_key_of_that_shard() {
    let server = Ruvio::start(2);
    let (declared, undeclared, foreign) =
        (server.key("a", 1), server.key("b", 1), server.key("c", 0));
    let mut client = server.client();
    let mut count = |key: &str| {
        client.call(&["EVAL", "return redis.pcall('INCR', ARGV[1])", "1", &declared, key])
    };
    assert_eq!(count(&undeclared).integer(), 1);
    let refusal = count(&foreign);
    assert!(refusal.error().contains("non local key") && refusal.error().contains(&foreign));
    assert!(
        client
            .call(&["EVAL", "return 1", "2", &declared, &foreign])
            .error()
            .starts_with("CROSSSLOT")
    );
    assert!(
        client
            .call(&["EVAL", "#!lua flags=no-cluster\nreturn 1", "0"])
            .error()
            .contains("no-cluster")
    );
}

#[test]
fn a_script_too_large_for_a_segment_is_undone_in_memory_and_in_the_log() {
    let server = Ruvio::builder().env("RUVIO_WAL_SEGMENT_BYTES", 64 << 10).start();
    let mut client = server.client();
    let flood =
        r#"EVAL "for i = 1, 100 do redis.pcall('RPUSH', KEYS[1], ('x'):rep(1000)) end" 1 list"#;
    let replies =
        client.pipeline([flood, "MULTI", "RPUSH list before", flood, "RPUSH list after", "EXEC"]);
    for refusal in [&replies[0], &replies[5].items()[1]] {
        assert_eq!(refusal.error(), "ERR write batch exceeds wal_segment_bytes");
    }
    let list = client.run("LRANGE list 0 -1");
    assert_eq!(Vec::from_iter(list.items().iter().map(|item| item.text())), ["before", "after"]);
    server.replace_worker(0);
    assert_eq!(server.client().run("LRANGE list 0 -1"), list);
}

#[test]
fn nobody_hears_of_a_stopped_script() {
    let server = Ruvio::builder().env("RUVIO_SCRIPT_MAX_CALLS", 3).start();
    let [mut client, mut watcher, mut waiter, mut subscriber] = [(); 4].map(|()| server.client());
    watcher.run("WATCH list");
    subscriber.run("SUBSCRIBE news");
    waiter.send("BLPOP list 0");
    eventually("the waiter blocks", || client.info("blocked_clients") == "1");

    let script =
        "while true do redis.call('RPUSH', 'list', 1) redis.call('PUBLISH', 'news', 1) end";
    assert!(client.call(&["EVAL", script, "0"]).error().contains("scripts.max_calls"));
    assert!(!watcher.pipeline(["MULTI", "EXEC"])[1].is_nil());
    assert!(waiter.is_silent_for(Duration::from_millis(20)));

    client.call(&["EVAL", "redis.call('RPUSH', 'list', 2) redis.call('PUBLISH', 'news', 2)", "0"]);
    assert_eq!(waiter.read().items()[1].text(), "2");
    assert_eq!(subscriber.read().items()[2].text(), "2");
}

#[test]
fn lua_starts_on_first_use_and_logs_on_one_line() {
    let server = Ruvio::start(1);
    let mut client = server.client();
    assert_eq!(client.info("used_memory_lua"), "0");
    client.call(&["EVAL", r"redis.log(redis.LOG_WARNING, 'two\nlines', 2)", "0"]);
    server.wait_for_log(r"script: two\nlines 2");
    assert_ne!(client.info("used_memory_lua"), "0");
    assert_eq!(client.info("number_of_cached_scripts"), "1");
}

#[test]
fn what_a_script_replaces_or_publishes_is_bounded_without_a_log() {
    let server = Ruvio::builder()
        .flag("--durability", "memory")
        .env("RUVIO_SCRIPT_MAX_TIME_MS", 600_000)
        .start();
    let mut client = server.client();
    client.run("SET k before");
    for round in
        ["redis.call('FLUSHDB') redis.call('SET', 'k', big)", "redis.call('PUBLISH', 'c', big)"]
    {
        let script = format!("local big = ('x'):rep(2^10):rep(2^13) for i = 1, 80 do {round} end");
        let reply = client.call(&["EVAL", &script, "0"]);
        assert!(reply.error().contains("undone: it took more than 512 MiB"), "{reply}");
        assert_eq!(client.run("GET k").text(), "before");
    }
}
