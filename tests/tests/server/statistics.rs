//! Command statistics, SLOWLOG and LATENCY, which cover all shards whichever one is asked.

use ruvio_tests::{Client, Ruvio, Signal, Value, encode, eventually, signal};

use crate::pubsub::flat;

const SLOW_SCRIPT: &str = "EVAL 'for i = 1, 2e6 do end' 1";

/// Each command but INFO as `name calls/rejected/failed`, then each error as `CODE count`.
fn counts(client: &mut Client) -> String {
    let info = client.run("INFO commandstats errorstats");
    let lines = info.text().lines().filter_map(|line| {
        let (name, fields) = line.split_once("stat_")?.1.split_once(':')?;
        let counts = fields.split(',').filter(|field| !field.starts_with("usec"));
        let counts = Vec::from_iter(counts.filter_map(|field| Some(field.split_once('=')?.1)));
        (name != "info").then(|| format!("{name} {}", counts.join("/")))
    });
    Vec::from_iter(lines).join(", ")
}

fn logging_everything(shards: usize) -> Ruvio {
    Ruvio::builder().shards(shards).flag("--slowlog-threshold-micros", 0).start()
}

fn logged(client: &mut Client, count: i64) -> Vec<String> {
    let log = client.run(&format!("SLOWLOG GET {count}"));
    log.items().iter().map(|entry| flat(&entry.items()[3])).collect()
}

#[test]
fn a_command_counts_once_wherever_it_runs() {
    let server = Ruvio::start(2);
    for shard in 0..2 {
        let (mut client, key) = (server.client_of(0), server.key("key", shard));
        assert_eq!(server.client_of(1 - shard).run("CONFIG RESETSTAT"), Value::ok());
        let requests = "SET @ v; INCR @; GET; NOTHING; MULTI; GET @; LPOP @; EXEC; SLOWLOG LEN; \
            SLOWLOG GET x; EVAL \"return redis.call('incr', KEYS[1])\" 1 @; \
            EVAL \"return redis.error_reply('MINE no')\" 1 @";
        client.pipeline(requests.replace('@', &key).split("; "));
        assert_eq!(
            counts(&mut client),
            "config|resetstat 1/0/0, eval 2/0/2, exec 1/0/0, get 1/1/0, incr 2/0/2, lpop 1/0/1, \
             multi 1/0/0, set 1/0/0, slowlog|get 1/0/1, slowlog|len 1/0/0, \
             ERR 5, MINE 1, WRONGTYPE 1"
        );
    }
}

#[test]
fn each_error_in_a_scripts_result_counts_once() {
    let server = Ruvio::start(1);
    let mut client = server.client();
    for (script, expected) in [
        ("return {redis.error_reply('A x'), {{err = 'B y'}}}", "eval 1/0/1, A 1, B 1"),
        ("return {map = {field = {err = 'A x'}}}", "eval 1/0/1, A 1"),
        ("local e = redis.pcall('nothing') return {e, e}", "eval 1/0/1, ERR 1"),
        (
            "local e = redis.pcall('nothing') redis.pcall('multi') return e",
            "eval 1/0/1, multi 0/1/0, ERR 2",
        ),
        ("return {err = redis.pcall('nothing').err}", "eval 1/0/1, ERR 2"),
        ("return {redis.pcall('nothing').err}", "eval 1/0/0, ERR 1"),
    ] {
        client.run("CONFIG RESETSTAT");
        client.call(&["EVAL", script, "0"]);
        assert_eq!(counts(&mut client), format!("config|resetstat 1/0/0, {expected}"), "{script}");
    }
}

#[test]
fn a_blocked_command_counts_when_it_is_answered() {
    let server = Ruvio::start(2);
    let (mut waiter, mut other, key) = (server.client_of(0), server.client(), server.key("l", 1));
    other.run("CONFIG RESETSTAT");
    waiter.send_raw(encode(&["BLPOP", &key, "0"]));
    eventually("it waits", || other.run("INFO clients").text().contains("blocked_clients:1"));
    assert_eq!(counts(&mut other), "config|resetstat 1/0/0");
    other.run(&format!("RPUSH {key} a"));
    assert!(other.run(&format!("BLPOP {key} 0.05")).is_nil());
    assert_eq!(counts(&mut other), "blpop 2/0/0, config|resetstat 1/0/0, rpush 1/0/0");
}

#[test]
fn counts_and_spikes_outlive_a_worker() {
    let server = logging_everything(2);
    let (mut client, key) = (server.client_of(0).resp3(), server.key("key", 1));
    client.run("CONFIG RESETSTAT");
    client.run(&format!("{SLOW_SCRIPT} {key}"));
    client.pipeline(vec![format!("GET {key}"); 3000]);
    signal(server.worker_pids()[1], Signal::SIGKILL);
    eventually("it is back", || {
        let shard = &server.shards()[1];
        shard.restarts == 1 && shard.state == "ready"
    });
    server.client_of(1).run(&format!("GET {key}"));
    let histograms = client.run("LATENCY HISTOGRAM GET nothing");
    assert_eq!(histograms.field("get").field("calls").integer(), 3001);
    assert!(client.run("INFO latencystats").text().contains("latency_percentiles_usec_eval:p50="));
    assert!(flat(&client.run("LATENCY LATEST")).starts_with("command "));
    assert!(client.run("LATENCY HISTORY command").items()[0].items()[1].integer() >= 1);
    assert_eq!(client.run("LATENCY RESET command nothing").integer(), 1);
}

#[test]
fn the_slow_log_is_one_list_with_the_newest_first() {
    for port_mode in ["per-shard", "single"] {
        let builder = Ruvio::builder().shards(3).flag("--port-mode", port_mode);
        let server =
            builder.flag("--slowlog-threshold-micros", 0).flag("--slowlog-max-len", 2).start();
        let mut client = server.client();
        let mut sets =
            Vec::from_iter((0..9).map(|n| format!("SET {} {n}", server.key("k", n % 3))));
        sets.iter().for_each(|set| _ = client.run(set));
        sets.reverse();
        assert_eq!(logged(&mut client, 4), sets[..4]);
        assert_eq!(logged(&mut client, -1).len(), 6);
        assert_eq!(client.run("SLOWLOG LEN").integer(), 6);
        assert_eq!(client.run("SLOWLOG RESET"), Value::ok());
        assert_eq!(logged(&mut client, 10), ["SLOWLOG RESET"]);
    }
}

#[test]
fn the_slow_log_has_every_slow_call_of_a_busy_quick_command() {
    let builder = Ruvio::builder().shards(2).flag("--max-value-bytes", 64 << 20);
    let server = builder.flag("--slowlog-threshold-micros", 1000).start();
    for shard in 0..2 {
        let (mut client, key) = (server.client_of(0), server.key("huge", shard));
        let get = format!("GET {key}");
        (0..1100).for_each(|_| _ = client.run(&get));
        assert_eq!(client.call(&["SET", &key, &"v".repeat(40 << 20)]), Value::ok());
        client.run("SLOWLOG RESET");
        (0..3).for_each(|_| _ = client.run(&get));
        assert_eq!(logged(&mut client, -1).iter().filter(|it| **it == get).count(), 3);
    }
}

#[test]
fn the_slow_log_cuts_long_commands_and_hides_secrets() {
    let server = logging_everything(1);
    let mut client = server.client();
    for (request, shown) in [
        (
            "CONFIG SET requirepass hunter2".to_owned(),
            "CONFIG SET requirepass (redacted)".to_owned(),
        ),
        ("AUTH hunter2".to_owned(), "AUTH (redacted)".to_owned()),
        (format!("GET {}", "k".repeat(130)), format!("GET {}... (2 more bytes)", "k".repeat(128))),
        (
            format!("DEL{}", " k".repeat(32)),
            format!("DEL{} ... (2 more arguments)", " k".repeat(30)),
        ),
    ] {
        client.run(&request);
        assert_eq!(logged(&mut client, 1), [shown]);
    }
}

#[test]
fn with_timing_off_calls_are_still_counted() {
    let settings = "slowlog_threshold_micros = -1\nlatency_histograms = false";
    let server = Ruvio::builder().toml(settings).start();
    let mut client = server.client();
    client.pipeline([&format!("{SLOW_SCRIPT} key"), "GET key", "GET key"]);
    assert!(client.run("INFO commandstats").text().contains("cmdstat_get:calls=2,usec=0,"));
    for request in ["SLOWLOG GET", "LATENCY LATEST", "LATENCY HISTOGRAM"] {
        assert!(client.run(request).items().is_empty(), "{request}");
    }
}
