//! Memory budgets: what is refused, what is evicted, and who hears of it.

use std::ops::Range;

use ruvio_tests::{Builder, Client, Ruvio, Value, eventually};

const OOM: &str = "OOM command not allowed when used memory > 'maxmemory'.";
const MIB: usize = 1 << 20;
const BUDGET: usize = 4 * MIB;

fn budgeted(policy: &str) -> Builder {
    Ruvio::builder()
        .flag("--maxmemory", "4mb")
        .flag("--memory-headroom-bytes", 0)
        .flag("--maxmemory-policy", policy)
}

fn figure(client: &mut Client, field: &str) -> usize {
    client.info(field).parse().unwrap()
}

/// Stores `bytes` under each of `numbers`, and says how many of those writes were refused.
fn fill(
    client: &mut Client,
    prefix: &str,
    numbers: Range<u32>,
    bytes: usize,
    ttl: &[&str],
) -> usize {
    let value = "v".repeat(bytes);
    let keys = Vec::from_iter(numbers.map(|number| format!("{prefix}{number}")));
    let sets = Vec::from_iter(keys.iter().map(|key| [&["SET", key, &value], ttl].concat()));
    let replies = sets.chunks(32).flat_map(|batch| client.try_pipeline(batch).unwrap());
    replies.filter(Value::is_error).inspect(|reply| assert_eq!(reply.error(), OOM)).count()
}

fn present(client: &mut Client, prefix: &str, numbers: Range<u32>) -> i64 {
    let replies = client.pipeline(numbers.map(|number| format!("EXISTS {prefix}{number}")));
    replies.iter().map(Value::integer).sum()
}

/// Takes `key`'s shard far past the budget, with a request too short to be stopped.
fn overfill(client: &mut Client, key: &str) {
    assert!(!client.run(&format!("SETRANGE {key} {} x", 2 * BUDGET)).is_error());
}

#[test]
fn a_full_server_refuses_what_needs_memory_and_nothing_else() {
    let server = budgeted("noeviction").start();
    let mut client = server.client();
    client.run("RPUSH list a b c");
    overfill(&mut client, "ballast");
    client.transcript(&format!(
        r##"
        > SET key value
        (error) {OOM}
        > LPOP list
        "a"
        > MULTI
        OK
        > SET key value
        (error) {OOM}
        > EXEC
        (error) EXECABORT Transaction discarded because of previous errors.
        > EVAL "return redis.pcall('set', 'key', 1)" 0
        (error) {OOM}
        > EVAL "#!lua\nreturn 1" 0
        (error) {OOM}
        > EVAL "#!lua flags=no-writes\nreturn 1" 0
        (integer) 1
        > EVAL "#!lua flags=allow-oom\nreturn redis.call('incr', 'key')" 0
        (integer) 1
        > EVAL "redis.call('lpop', 'list') return redis.call('incr', 'key')" 0
        (integer) 2
        > DEL ballast
        (integer) 1
        > SET key value
        OK
    "##
    ));
}

#[test]
fn a_full_server_still_moves_items_between_lists() {
    let server = budgeted("noeviction").start();
    let mut client = server.client();
    client.run("RPUSH jobs a b c d e f");
    overfill(&mut client, "ballast");
    for (command, moved) in [
        ("LMOVE jobs taken LEFT LEFT", "a"),
        ("BLMOVE jobs taken LEFT LEFT 0", "b"),
        ("RPOPLPUSH jobs taken", "f"),
        ("BRPOPLPUSH jobs taken 0", "e"),
        (r#"EVAL "return redis.call('rpoplpush', 'jobs', 'taken')" 0"#, "d"),
    ] {
        assert_eq!(client.run(command), Value::bulk(moved), "{command}");
    }
    let replies = client.pipeline(["MULTI", "RPOPLPUSH jobs taken", "EXEC"]);
    assert_eq!(replies[2].items(), [Value::bulk("c")]);
}

#[test]
fn a_script_that_is_refused_takes_its_whole_transaction_with_it() {
    let server = budgeted("noeviction").start();
    let [mut client, mut other] = [(); 2].map(|()| server.client());
    let library = "#!lua name=library\nredis.register_function('one', function() return 1 end)";
    client.call(&["FUNCTION", "LOAD", library]);
    let by_sha =
        format!("EVALSHA {} 0", client.call(&["SCRIPT", "LOAD", "#!lua\nreturn 1"]).text());
    for script in [r##"EVAL "#!lua\nreturn 2" 0"##, &by_sha, "FCALL one 0"] {
        client.pipeline(["DEL ballast", "SET key value", "MULTI", "DEL key", script]);
        overfill(&mut other, "ballast");
        let error = format!("EXECABORT Transaction discarded because of: {OOM}");
        assert_eq!(client.run("EXEC").error(), error, "{script}");
        let replies = client.pipeline(["MULTI", "DEL key", script, "EXEC", "EXISTS key"]);
        assert_eq!((replies[2].error(), replies[4].integer()), (OOM, 1), "{script}");
    }
    let allowed = r##"EVAL "#!lua flags=allow-oom\nreturn 3" 0"##;
    assert_eq!(client.pipeline(["MULTI", allowed, "EXEC"])[2].items(), [Value::Integer(3)]);
}

#[test]
fn nothing_is_evicted_while_writes_are_paused() {
    let server = budgeted("allkeys-lru").start();
    let mut client = server.client();
    overfill(&mut client, "ballast");
    client.run("CLIENT PAUSE 60000 WRITE");
    for command in ["SUBSCRIBE news", r##"EVAL "#!lua flags=no-writes\nreturn 1" 0"##] {
        assert!(!server.client().run(command).is_error());
    }
    assert_eq!(client.run("EXISTS ballast"), Value::Integer(1));
    client.run("CLIENT UNPAUSE");
}

#[test]
fn a_full_shard_refuses_exec_on_any_port_and_leaves_the_others_alone() {
    let server = Ruvio::builder().shards(2).env("RUVIO_MAX_SHARD_BYTES", "8MiB").start();
    assert!(server.log().contains("writes may fill 4194304 bytes"));
    let (key, mut other) = (server.key("key", 1), server.client());
    let mut clients = [server.client_of(0), server.client_of(1)];
    for client in &mut clients {
        client.pipeline(["MULTI", &format!("SET {key} value")]);
    }
    overfill(&mut other, &server.key("ballast", 1));
    for client in &mut clients {
        let error = format!("EXECABORT Transaction discarded because of: {OOM}");
        assert_eq!(client.run("EXEC").error(), error);
        assert_eq!(client.run(&format!("SET {key} value")).error(), OOM);
        assert_eq!(client.run(&format!("SET {} value", server.key("key", 0))), Value::ok());
    }
}

#[test]
fn every_policy_keeps_to_the_budget_and_to_the_keys_it_should() {
    for policy in ["allkeys-lru", "allkeys-lfu", "volatile-lru", "volatile-ttl"] {
        let server = budgeted(policy).start();
        let mut client = server.client();
        fill(&mut client, "hot", 0..50, 1000, &["EX", "9000"]);
        for first in (0..12_000).step_by(300) {
            assert_eq!(fill(&mut client, "cold", first..first + 300, 1000, &["EX", "1000"]), 0);
            client.pipeline((0..50).map(|number| format!("STRLEN hot{number}")));
        }
        assert_eq!(present(&mut client, "hot", 0..50), 50, "{policy}");
        let kept = client.run("DBSIZE").integer() as usize;
        assert!(kept > 2500, "{policy} kept {kept}");
        assert_eq!(kept + figure(&mut client, "evicted_keys"), 12_050);
        assert!(figure(&mut client, "charged_bytes") < BUDGET + BUDGET / 10);
        assert!(figure(&mut client, "index_memory_bytes") > 16 * kept);
        assert_eq!(figure(&mut client, "maxmemory"), BUDGET);
        assert_eq!(client.run("CONFIG GET maxmemory-policy").items()[1].text(), policy);
        assert_eq!(client.run("OBJECT FREQ hot0").is_error(), policy != "allkeys-lfu");
        assert_eq!(client.run("OBJECT IDLETIME hot0").is_error(), policy == "allkeys-lfu");
    }
}

#[test]
fn a_checkpoint_costs_a_full_cache_few_of_its_keys() {
    let server = budgeted("allkeys-lru").start();
    let mut client = server.client();
    fill(&mut client, "old", 0..2000, 4000, &[]);
    let (full, mut written) = (client.run("DBSIZE").integer(), 0);
    client.run("BGSAVE");
    eventually("the checkpoint is published", || {
        for number in written..written + 100 {
            assert_eq!(fill(&mut client, "new", number..number + 1, 4000, &[]), 0);
            let kept = client.run("DBSIZE").integer();
            assert!(kept > full * 9 / 10, "{kept} of {full} keys are left");
        }
        written += 100;
        figure(&mut client, "checkpoint_bytes") > 0
    });
}

#[test]
fn a_volatile_policy_refuses_when_no_key_has_a_deadline() {
    let server = budgeted("volatile-lru").start();
    let mut client = server.client();
    assert!(fill(&mut client, "key", 0..5000, 1000, &[]) > 0);
    assert_eq!(figure(&mut client, "evicted_keys"), 0);
}

#[test]
fn a_big_write_waits_for_room_and_one_beyond_the_budget_evicts_nothing() {
    let server = budgeted("allkeys-lru").flag("--durability", "memory").start();
    let mut client = server.client();
    fill(&mut client, "key", 0..8000, 500, &[]);
    let evicted = figure(&mut client, "evicted_keys");
    assert_eq!(client.call(&["SET", "big", &"v".repeat(BUDGET + 1)]).error(), OOM);
    assert_eq!(figure(&mut client, "evicted_keys"), evicted);
    assert_eq!(client.call(&["SET", "big", &"v".repeat(BUDGET * 5 / 8)]), Value::ok());
    assert!(figure(&mut client, "charged_bytes") < BUDGET + BUDGET / 10);
    assert!(client.run("DBSIZE").integer() > 1000);
}

#[test]
fn the_keys_of_a_command_or_a_transaction_are_spared() {
    let server = budgeted("allkeys-lru").start();
    let mut client = server.client();
    overfill(&mut client, "ballast");
    assert_eq!(client.run("APPEND ballast x").error(), OOM);
    assert!(client.pipeline(["MULTI", "SET key 1", "STRLEN ballast", "EXEC"])[3].is_error());
    assert_eq!(client.run("SET key 1"), Value::ok());
    assert_eq!(client.run("EXISTS ballast"), Value::Integer(0));
}

#[test]
fn what_has_been_flushed_is_freed_before_anything_is_evicted() {
    let server = budgeted("allkeys-lru").start();
    let mut client = server.client();
    fill(&mut client, "old", 0..10_000, 400, &[]);
    let evicted = figure(&mut client, "evicted_keys");
    let big = format!("SETRANGE big {MIB} x");
    client.pipeline(["FLUSHALL", "SET first 1", &big, "SET second 1"]);
    assert_eq!(client.run("DBSIZE"), Value::Integer(3));
    assert_eq!(figure(&mut client, "evicted_keys"), evicted);
}

#[test]
fn subscribers_watchers_and_caches_hear_of_an_eviction() {
    let server = budgeted("allkeys-lru").flag("--notify-keyspace-events", "Ee").start();
    let [mut client, mut subscriber, mut watcher] = [(); 3].map(|()| server.client());
    let mut cache = server.client().resp3();
    subscriber.run("SUBSCRIBE __keyevent@0__:evicted");
    overfill(&mut client, "ballast");
    watcher.run("WATCH ballast");
    cache.pipeline(["CLIENT TRACKING ON", "STRLEN ballast"]);
    assert_eq!(client.run("SET key value"), Value::ok());
    assert_eq!(subscriber.read().items()[2].text(), "ballast");
    assert_eq!(cache.read().items()[1].items(), [Value::bulk("ballast")]);
    assert!(watcher.pipeline(["MULTI", "PING", "EXEC"])[2].is_nil());
}

#[test]
fn evictions_are_logged_and_replay_makes_none() {
    let mut server = budgeted("allkeys-lru").start();
    fill(&mut server.client(), "key", 0..8000, 1000, &[]);
    let keys = |server: &Ruvio| {
        let reply = server.client().run("KEYS *");
        std::collections::BTreeSet::from_iter(reply.items().iter().map(|key| key.text().to_owned()))
    };
    let before = keys(&server);
    assert!(before.len() < 5000);
    server.crash();
    server.respawn(
        Ruvio::builder().flag("--maxmemory", "2mb").flag("--maxmemory-policy", "allkeys-lru"),
    );
    assert!(server.comes_up());
    assert_eq!(keys(&server), before);
}

#[test]
fn shards_share_the_budget_and_one_that_came_first_gives_some_back() {
    let server = budgeted("allkeys-lru").shards(2).start();
    let mut client = server.client();
    let [early, late] = [1, 0].map(|shard| format!("{{{}}}", server.key("tag", shard)));
    assert_eq!(fill(&mut client, &early, 0..6000, 1000, &[]), 0);
    assert!(present(&mut client, &early, 0..6000) > 2500);
    eventually("the late shard has its share", || {
        assert_eq!(fill(&mut client, &late, 0..3000, 1000, &[]), 0);
        present(&mut client, &late, 0..3000) > 1200
    });
    eventually("all is within the budget", || {
        figure(&mut client, "charged_bytes") < BUDGET + BUDGET / 10
    });
}

#[test]
fn a_dead_worker_s_memory_is_free_for_the_others() {
    let server = budgeted("noeviction").shards(2).flag("--durability", "memory").start();
    let (mut client, set) = (server.client(), format!("SET {} value", server.key("key", 0)));
    overfill(&mut client, &server.key("ballast", 1));
    assert_eq!(client.run(&set).error(), OOM);
    server.replace_worker(1);
    assert_eq!(client.run(&set), Value::ok());
}
