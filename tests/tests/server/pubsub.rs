//! Messages between the clients of several shards.

use std::time::Duration;

use ruvio_tests::{Client, Ruvio, Signal, Value, eventually, signal, slot_of};

/// A reply or a push on one line, without its types.
pub(crate) fn flat(value: &Value) -> String {
    match value {
        Value::Array(items) | Value::Push(items) => {
            Vec::from_iter(items.iter().map(flat)).join(" ")
        }
        Value::Bulk(_) => value.text().into(),
        Value::Integer(number) => number.to_string(),
        _ => value.to_string(),
    }
}

#[track_caller]
pub(crate) fn hears(client: &mut Client, expected: &str) {
    assert_eq!(flat(&client.read()), expected);
}

#[track_caller]
fn subscribed(mut client: Client, line: &str) -> Client {
    assert_eq!(flat(&client.run(line)), format!("{line} 1"));
    client
}

/// A client of `shard` on a server whose two shards share a port.
fn client_on(server: &Ruvio, shard: i64) -> Client {
    let mut passed_over = Vec::new();
    loop {
        let mut client = server.client();
        if (client.run("CLIENT ID").integer() - 1) % 2 == shard {
            return client;
        }
        passed_over.push(client);
        assert!(passed_over.len() < 100, "shard {shard} takes no clients");
    }
}

#[test]
fn a_message_reaches_every_shard_and_is_counted_on_its_own() {
    let server = Ruvio::start(3);
    let mut near = subscribed(server.client_of(0), "subscribe news");
    let mut far = subscribed(server.client_of(1).resp3(), "subscribe news");
    let mut pattern = subscribed(server.client_of(2), "psubscribe n*");
    let counts = server.client_of(0).pipeline((0..100).map(|n| format!("PUBLISH news {n}")));
    assert!(counts.iter().all(|count| count.integer() == 1));
    for n in 0..100 {
        let words = ["message", "news", &n.to_string()].map(Value::bulk).to_vec();
        assert_eq!((near.read(), far.read()), (Value::Array(words.clone()), Value::Push(words)));
        hears(&mut pattern, &format!("pmessage n* news {n}"));
    }
    assert_eq!(server.client().info("pubsub_clients"), "3");
}

#[test]
fn a_resp2_subscriber_only_listens_until_it_is_reset() {
    let server = Ruvio::start(2);
    let mut client = subscribed(server.client_of(0), "subscribe news");
    let refusal = client.run(&format!("GET {}", server.key("key", 1)));
    assert!(refusal.error().starts_with("ERR Can't execute 'get': only (P|S)SUBSCRIBE"));
    assert_eq!(flat(&client.run("PING hi")), "pong hi");
    assert_eq!(flat(&client.run("RESET")), "RESET");
    assert_eq!(flat(&client.run("PUBLISH news late")), "0");
}

#[test]
fn messages_follow_a_change_of_protocol() {
    let server = Ruvio::start(1);
    let mut client = subscribed(server.client().resp3(), "subscribe news");
    client.run("HELLO 2");
    server.client().run("PUBLISH news a");
    assert!(matches!(client.read(), Value::Array(_)));
}

#[test]
fn a_shard_channel_lives_with_its_owner() {
    let server = Ruvio::start(2);
    let (channel, mut other) = (server.key("news", 1), server.client_of(0));
    let moved = format!("MOVED {} 127.0.0.1:{}", slot_of(&channel), server.port_of(1));
    assert_eq!(other.run(&format!("SSUBSCRIBE {channel}")).error(), moved);
    let mut client = subscribed(server.client_of(1), &format!("ssubscribe {channel}"));
    assert_eq!(other.run(&format!("SPUBLISH {channel} a")).integer(), 1);
    hears(&mut client, &format!("smessage {channel} a"));
    for shard in 0..2 {
        subscribed(server.client_of(shard), "ssubscribe __keyevent@0__:expired");
    }
}

#[test]
fn one_port_counts_for_the_whole_server_across_a_restart() {
    let server = Ruvio::builder().shards(2).flag("--port-mode", "single").start();
    let channel = server.key("news", 1);
    let mut classic = subscribed(client_on(&server, 0), "psubscribe n*");
    let mut sharded = subscribed(client_on(&server, 0), &format!("ssubscribe {channel}"));
    let _doomed = subscribed(client_on(&server, 1), "subscribe news");
    let mut publisher = client_on(&server, 1);
    let requests = ["PUBLISH news a", &format!("SPUBLISH {channel} b"), "PUBSUB NUMPAT"];
    assert_eq!(flat(&Value::Array(publisher.pipeline(requests))), "2 1 1");
    hears(&mut classic, "pmessage n* news a");
    hears(&mut sharded, &format!("smessage {channel} b"));

    server.replace_worker(1);
    for mut client in [client_on(&server, 0), client_on(&server, 1)] {
        eventually("only the survivor counts", || client.run("PUBLISH news c").integer() == 1);
        assert_eq!(flat(&client.run("PUBSUB SHARDCHANNELS")), channel);
    }
}

#[test]
fn a_stopped_shard_holds_up_no_publisher_and_catches_up() {
    let server = Ruvio::start(2);
    let (mut client, mut publisher) =
        (subscribed(server.client_of(1), "subscribe news"), server.client_of(0));
    let worker = server.worker_pids()[1];
    signal(worker, Signal::SIGSTOP);
    let count = publisher.run("PUBLISH news a");
    signal(worker, Signal::SIGCONT);
    assert_eq!(count.integer(), 0);
    hears(&mut client, "message news a");
}

#[test]
fn a_transaction_that_is_undone_publishes_nothing() {
    let server = Ruvio::builder().shards(2).flag("--wal-segment-bytes", 64 << 10).start();
    let mut client = subscribed(server.client_of(0), "subscribe news");
    let set = format!("SET {} {}", server.key("key", 1), "x".repeat(40 << 10));
    let mut publisher = server.client_of(0);
    assert!(publisher.pipeline(["MULTI", "PUBLISH news undone", &set, &set, "EXEC"])[4].is_error());
    publisher.pipeline(["MULTI", "PUBLISH news kept", &set, "EXEC"]);
    hears(&mut client, "message news kept");
}

#[test]
fn a_script_that_is_stopped_publishes_nothing() {
    let server = Ruvio::builder().shards(2).env("RUVIO_SCRIPT_MAX_INSTRUCTIONS", 100_000).start();
    let (mut client, mut publisher) =
        (subscribed(server.client_of(1), "subscribe news"), server.client_of(0));
    let endless = "redis.call('PUBLISH', 'news', 'undone') while true do end";
    assert!(publisher.call(&["EVAL", endless, "0"]).is_error());
    publisher.call(&["EVAL", "redis.call('PUBLISH', 'news', 'kept')", "0"]);
    hears(&mut client, "message news kept");
}

#[test]
fn a_subscriber_that_does_not_read_is_cut_off() {
    let server = Ruvio::builder().flag("--max-output-buffer-bytes", 1 << 20).start();
    let _deaf = subscribed(server.client(), "subscribe news");
    let (mut reader, mut publisher) =
        (subscribed(server.client(), "subscribe news"), server.client());
    let payload = "x".repeat(100 << 10);
    eventually("the subscriber is cut off", || {
        let count = publisher.call(&["PUBLISH", "news", &payload]).integer();
        assert_eq!(reader.read().items()[2].text(), payload);
        count == 1
    });
}

#[test]
fn listeners_are_never_idle() {
    let server = Ruvio::builder().flag("--idle-timeout-ms", 300).start();
    let subscriber = subscribed(server.client(), "subscribe news");
    let (mut target, mut tracker) = (server.client(), server.client());
    tracker.run(&format!("CLIENT TRACKING ON REDIRECT {}", target.run("CLIENT ID").integer()));
    assert!(server.client().is_closed());
    for mut client in [subscriber, target, tracker] {
        assert!(client.is_silent_for(Duration::from_millis(100)));
    }
}
