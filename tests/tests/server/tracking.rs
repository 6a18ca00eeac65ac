//! Client-side caching. Clients read through shard 0, and most keys are shard 1's.

use ruvio_tests::{Client, Ruvio, Signal, Value, encode, eventually, signal};

use crate::pubsub::{flat, hears};

fn tracking(server: &Ruvio, options: &str) -> Client {
    let mut client = server.client_of(0).resp3();
    assert_eq!(client.run(&format!("CLIENT TRACKING ON {options}")), Value::ok());
    client
}

fn set(server: &Ruvio, key: &str) {
    assert_eq!(server.client_of(1).run(&format!("SET {key} 1")), Value::ok());
}

#[test]
fn a_read_is_invalidated_once_by_a_write_an_expiry_or_a_flush() {
    let server = Ruvio::start(2);
    for shard in 0..2 {
        let (mut client, key) = (tracking(&server, ""), server.key("key", shard));
        client.run(&format!("GET {key}"));
        set(&server, &key);
        set(&server, &key);
        hears(&mut client, &format!("invalidate {key}"));
        let replies = client.pipeline([format!("PEXPIRE {key} 200"), format!("GET {key}")]);
        assert_eq!(flat(&Value::Array(replies)), "1 1");
        hears(&mut client, &format!("invalidate {key}"));
        server.client_of(shard).run("FLUSHALL");
        hears(&mut client, "invalidate (nil)");
        assert_eq!(flat(&client.run("PING")), "PONG");
    }
}

#[test]
fn reads_inside_a_transaction_count_in_their_order() {
    let server = Ruvio::start(2);
    for shard in 0..2 {
        let (mut client, key) = (tracking(&server, "NOLOOP"), server.key("key", shard));
        let (get, incr) = (format!("GET {key}"), format!("INCR {key}"));
        client.pipeline(["MULTI", &get, &incr, &get, "EXEC"]);
        assert_eq!(flat(&client.run("PING")), "PONG");
        set(&server, &key);
        hears(&mut client, &format!("invalidate {key}"));
    }
}

#[test]
fn a_script_is_tracked_by_the_keys_that_it_reads() {
    let server = Ruvio::start(2);
    for shard in 0..2 {
        let (read, unread) = (server.key("read", shard), server.key("unread", shard));
        let mut client = tracking(&server, "");
        client.call(&["EVAL_RO", "return redis.call('GET', KEYS[1])", "2", &read, &unread]);
        set(&server, &unread);
        set(&server, &read);
        hears(&mut client, &format!("invalidate {read}"));
    }
}

#[test]
fn caching_applies_to_one_request_of_a_forwarded_pipeline() {
    let server = Ruvio::start(2);
    let (first, second) = (server.key("first", 1), server.key("second", 1));
    for (options, word, tracked) in [("OPTIN", "YES", &first), ("OPTOUT", "NO", &second)] {
        let mut client = tracking(&server, options);
        client.pipeline([
            format!("CLIENT CACHING {word}"),
            format!("GET {first}"),
            format!("GET {second}"),
        ]);
        set(&server, &first);
        set(&server, &second);
        hears(&mut client, &format!("invalidate {tracked}"));
        assert_eq!(flat(&client.run(&format!("GET {first}"))), "1");
        assert_eq!(flat(&client.run("PING")), "PONG");
    }
}

#[test]
fn no_invalidation_overtakes_the_reply_that_it_outdates() {
    let server = Ruvio::start(3);
    let mut client = tracking(&server, "");
    let slow = server.key("slow", 2);
    for shard in 0..2 {
        let (key, worker) = (server.key("key", shard), server.worker_pids()[2]);
        let mut writer = server.client_of(shard);
        signal(worker, Signal::SIGSTOP);
        client.send_raw(format!("STRLEN {slow}\r\nGET {key}\r\n"));
        eventually("the key is read", || {
            writer.info("keyspace_misses") == (2 * shard + 1).to_string()
        });
        writer.run(&format!("SET {key} new"));
        signal(worker, Signal::SIGCONT);
        for expected in ["0", "(nil)", &format!("invalidate {key}")] {
            hears(&mut client, expected);
        }
    }
}

#[test]
fn a_blocked_read_is_tracked_when_it_is_answered() {
    let server = Ruvio::start(2);
    let (mut client, key) = (tracking(&server, ""), server.key("stream", 1));
    let mut writer = server.client_of(1);
    client.send(&format!("XREAD BLOCK 0 STREAMS {key} 0"));
    eventually("it waits", || writer.info("blocked_clients") == "1");
    writer.pipeline([format!("XADD {key} 1 a b"), format!("DEL {key}")]);
    while matches!(client.read(), Value::Push(_)) {}
    hears(&mut client, &format!("invalidate {key}"));
}

#[test]
fn prefixes_hear_every_shard_across_a_restart_until_reset() {
    let server = Ruvio::start(2);
    let keys = [server.key("key", 0), server.key("key", 1)];
    let mut client =
        tracking(&server, &format!("BCAST NOLOOP PREFIX {} PREFIX {}", keys[0], keys[1]));
    for key in &keys {
        client.run(&format!("SET {key}:own 1"));
        set(&server, &server.key("other", 1));
        set(&server, key);
        hears(&mut client, &format!("invalidate {key}"));
    }
    // Once for the death, and once when the new worker has the prefixes.
    server.replace_worker(1);
    (0..2).for_each(|_| hears(&mut client, "invalidate (nil)"));
    set(&server, &keys[1]);
    hears(&mut client, &format!("invalidate {}", keys[1]));

    client.run("RESET");
    set(&server, &keys[1]);
    assert_eq!(flat(&client.run(&format!("GET {}", keys[1]))), "1");
    assert_eq!(client.info("tracking_clients"), "0");
}

#[test]
fn a_restart_invalidates_what_was_read_from_that_shard() {
    let server = Ruvio::start(2);
    let (mut reader, mut other) = (tracking(&server, ""), tracking(&server, ""));
    let key = server.key("key", 1);
    reader.run(&format!("GET {key}"));
    server.replace_worker(1);
    hears(&mut reader, "invalidate (nil)");
    assert_eq!(flat(&other.run("PING")), "PONG");
    reader.run(&format!("GET {key}"));
    set(&server, &key);
    hears(&mut reader, &format!("invalidate {key}"));
}

#[test]
fn invalidations_are_redirected_to_another_shard_until_that_client_goes() {
    let server = Ruvio::start(3);
    let mut target = server.client_of(2);
    let (id, key) = (target.run("CLIENT ID").integer(), server.key("key", 1));
    target.run("SUBSCRIBE __redis__:invalidate");
    let mut client = tracking(&server, &format!("REDIRECT {id}"));
    assert!(client.run(&format!("CLIENT TRACKING ON REDIRECT {}", id + 3000)).is_error());
    client.run(&format!("GET {key}"));
    set(&server, &key);
    hears(&mut target, &format!("message __redis__:invalidate {key}"));

    target.run("QUIT");
    client.run(&format!("GET {key}"));
    set(&server, &key);
    hears(&mut client, &format!("tracking-redir-broken {id}"));
}

#[test]
fn a_full_table_invalidates_what_it_drops() {
    let server = Ruvio::start(1);
    let (mut client, mut dropped) = (tracking(&server, ""), 0);
    let padding = "x".repeat(1_000_000);
    for number in 0..150 {
        client.send_raw(encode(&["EXISTS", &format!("{number}{padding}")]));
        client.send("PING");
        dropped += std::iter::repeat_with(|| client.read())
            .take_while(|reply| !matches!(reply, Value::Status(_)))
            .filter(|reply| matches!(reply, Value::Push(_)))
            .count();
    }
    assert!(dropped > 0);
    assert_eq!(client.info("tracking_total_keys"), (150 - dropped).to_string());
}
