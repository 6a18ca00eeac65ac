//! Hot keys: what commands do with them, on every port.

mod directory;
mod history;
mod replicas;

use ruvio_tests::{Builder, Client, Ruvio, Signal, Value, eventually, signal};

const SHARDS: usize = 2;
/// The hot partition's place among the workers.
const HOT: usize = SHARDS;

fn with_hot_keys(patterns: &str) -> Builder {
    Ruvio::builder().shards(SHARDS).env("RUVIO_HOT_KEYS", patterns)
}

fn start() -> Ruvio {
    with_hot_keys("lock:*,flag?").start()
}

/// Reads `key` until that takes no request to another worker, and gives the value.
#[track_caller]
fn read_copy(client: &mut Client, key: &str) -> Value {
    let mut value = Value::Null;
    eventually("the key has a copy", || {
        let forwarded = client.info("forwarded_commands");
        value = client.call(&["GET", key]);
        client.info("forwarded_commands") == forwarded
    });
    value
}

#[test]
fn only_get_set_and_del_work() {
    start().client_of(1).transcript(
        r#"
        > SET lock:a 1 NX EX 100
        OK
        > SET lock:a 2 NX
        (nil)
        > SET lock:a 3 XX KEEPTTL
        OK
        > GET lock:a
        "3"
        > INCR lock:a
        (error) ERR hot key does not support incr
        > MGET plain lock:a
        (error) ERR hot key does not support mget
        > RENAME plain flag1
        (error) ERR hot key does not support rename
        > WATCH lock:a
        (error) ERR hot key does not support watch
        > EVAL "return 1" 1 lock:a
        (error) ERR hot key does not support eval
        > EVAL "return redis.pcall('get', 'lock:a')" 0
        (error) ERR hot keys cannot be used inside a script
        > DEL lock:a plain
        (error) CROSSSLOT Keys in request don't hash to the same slot
        > SPUBLISH lock:a hello
        (integer) 0
        > INCR flag12
        (integer) 1
        > MULTI
        OK
        > GET lock:a
        (error) ERR hot keys cannot be used inside MULTI
        > FLUSHALL
        (error) ERR FLUSHALL covers the hot keys, so it cannot be in a transaction or a script
        > EXEC
        (error) EXECABORT Transaction discarded because of previous errors.
        > SET flag1 on
        OK
        > DEL lock:a flag1 lock:b
        (integer) 2
        "#,
    );
}

#[test]
fn one_shard_ignores_the_patterns() {
    let server = Ruvio::builder().env("RUVIO_HOT_KEYS", "lock:*").start();
    assert!(server.log().contains("is ignored, as the one shard has every key"));
    assert_eq!(server.client().run("INCR lock:a").integer(), 1);
    assert_eq!(server.shards().len(), 1);
}

#[test]
fn copies_are_read_while_the_partition_is_stopped() {
    let server = start();
    let mut clients = [server.client_of(0), server.client_of(1).resp3()];
    clients[0].run("SET lock:a held");
    read_copy(&mut clients[0], "lock:a");
    read_copy(&mut clients[0], "lock:none");
    let partition = server.worker_pids()[HOT];
    signal(partition, Signal::SIGSTOP);
    for (client, nil) in clients.iter_mut().zip([Value::NilBulk, Value::Null]) {
        assert_eq!(client.pipeline(["GET lock:a", "GET lock:none"]), [Value::bulk("held"), nil]);
    }
    signal(partition, Signal::SIGCONT);
}

#[test]
fn a_copy_gives_way_to_writes_expiry_and_a_death() {
    let server = with_hot_keys("lock:*").flag("--durability", "memory").start();
    let mut client = server.client_of(1);
    client.run("SET lock:a old");
    read_copy(&mut client, "lock:a");
    let replies = client.pipeline(["GET lock:a", "SET lock:a new PX 300", "GET lock:a"]);
    assert_eq!(replies, [Value::bulk("old"), Value::ok(), Value::bulk("new")]);
    eventually("the key expires", || client.run("GET lock:a").is_nil());

    let long = "x".repeat(100_000);
    client.call(&["SET", "lock:a", &long]);
    assert_eq!(client.run("GET lock:a").text(), long);

    client.run("SET lock:a lost");
    read_copy(&mut client, "lock:a");
    server.replace_worker(HOT);
    assert!(client.run("GET lock:a").is_nil());
}

fn scan(client: &mut Client) -> Vec<Value> {
    let (mut cursor, mut keys) = ("0".to_owned(), Vec::new());
    loop {
        let page = client.call(&["SCAN", &cursor]);
        keys.extend_from_slice(page.items()[1].items());
        cursor = page.items()[0].text().to_owned();
        if cursor == "0" {
            return keys;
        }
    }
}

#[test]
fn keyless_commands_cover_hot_keys_through_shard_0() {
    for (port_mode, covered) in [("per-shard", 2), ("single", 3)] {
        let server = with_hot_keys("lock:*").flag("--port-mode", port_mode).start();
        let mut client = server.client();
        for key in ["lock:a", &server.key("k", 0), &server.key("k", 1)] {
            client.call(&["SET", key, "v"]);
        }
        read_copy(&mut client, "lock:a");
        assert_eq!(client.run("DBSIZE").integer(), covered as i64);
        for keys in [client.run("KEYS *").items().to_vec(), scan(&mut client)] {
            assert!(keys.len() == covered && keys.contains(&Value::bulk("lock:a")), "{keys:?}");
        }
        assert_eq!(client.info("db0"), "keys=3,expires=0,avg_ttl=0,subexpiry=0");
        if port_mode == "per-shard" {
            assert_eq!(server.client_of(1).run("DBSIZE").integer(), 1);
        }
        assert_eq!(client.pipeline(["FLUSHALL", "GET lock:a"]), [Value::ok(), Value::NilBulk]);
        assert!(client.info("hot_partition").contains(",keys=0,"));
    }
}

#[test]
fn rights_tracking_and_notifications_cover_hot_keys() {
    let server = with_hot_keys("lock:*").flag("--notify-keyspace-events", "E$").start();
    let (mut writer, mut subscriber) = (server.client_of(1), server.client());
    subscriber.run("SUBSCRIBE __keyevent@0__:set");
    writer.run("SET lock:a 1");
    assert_eq!(subscriber.read().items()[2], Value::bulk("lock:a"));
    read_copy(&mut writer, "lock:a");

    writer.run("ACL SETUSER guest on nopass ~other:* +@all");
    let mut guest = server.client();
    guest.run("AUTH guest x");
    assert!(guest.run("GET lock:a").error().starts_with("NOPERM"));

    let mut cache = server.client().resp3();
    cache.run("CLIENT TRACKING ON");
    assert_eq!(cache.run("GET lock:a").text(), "1");
    writer.run("SET lock:a 2");
    assert_eq!(cache.read().items()[1].items(), [Value::bulk("lock:a")]);
}

#[test]
fn shard_0_streams_the_changes_of_hot_keys() {
    let mut server = with_hot_keys("lock:*").env("RUVIO_CDC_RETAIN_BYTES", "1mb").start();
    assert!(server.client_of(1).run("CHANGES SUBSCRIBE FROM 2:NOW").is_error());
    let mut stream = server.client();
    let [start, first] = [0, 1].map(|record| crate::changes::cursor_at(&server, 2, record));
    assert_eq!(stream.run("CHANGES SUBSCRIBE FROM 2:NOW").text(), start);
    server.client_of(1).run("SET lock:a 1");
    let event = stream.read();
    assert_eq!([1, 4].map(|field| event.items()[field].text()), [&first, "lock:a"]);

    server.client().run("SET lock:b 2");
    server.restart();
    let mut stream = server.client();
    stream.run(&format!("CHANGES SUBSCRIBE FROM {first}"));
    assert_eq!(stream.read().items()[4].text(), "lock:b");
}
