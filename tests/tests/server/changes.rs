//! The change stream: its events, its cursors, and what it rides through.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use ruvio_tests::{
    Builder, Client, PATIENCE, Ports, Ruvio, Signal, Value, eventually, is_alive, signal,
};

use crate::ctl::succeeds;

/// Small segments, quick syncs, and no checkpoint unasked.
fn logged() -> Builder {
    Ruvio::builder()
        .env("RUVIO_WAL_SEGMENT_BYTES", 64 << 10)
        .env("RUVIO_WAL_SYNC_INTERVAL_MS", 5)
        .env("RUVIO_SNAPSHOT_INTERVAL_MS", 0)
}

/// Subscribes, and gives the cursor that the stream starts after.
#[track_caller]
fn subscribe(client: &mut Client, options: &str) -> String {
    client.run(&format!("CHANGES SUBSCRIBE {options}")).text().to_owned()
}

#[track_caller]
fn subscriber(server: &Ruvio, options: &str) -> Client {
    let mut client = server.client();
    subscribe(&mut client, options);
    client
}

/// The cursor of a shard's `record`, counted from the beginning of its data directory.
#[track_caller]
pub(crate) fn cursor_at(server: &Ruvio, shard: usize, record: u64) -> String {
    let mut client = server.client_of(shard % server.shard_count());
    let beginning = subscribe(&mut client, &format!("FROM {shard}:0"));
    format!("{shard}:{}", beginning.split_once(':').unwrap().1.parse::<u64>().unwrap() + record)
}

fn words(frame: &Value) -> Vec<String> {
    let (Value::Array(items) | Value::Push(items)) = frame else { panic!("{frame} is no frame") };
    let word = |item: &Value| match item {
        Value::Integer(number) => number.to_string(),
        _ if item.is_nil() => "nil".to_owned(),
        _ => item.text().to_owned(),
    };
    items.iter().map(word).collect()
}

/// The next frame that is more than a cursor.
#[track_caller]
fn next_frame(client: &mut Client) -> Vec<String> {
    std::iter::repeat_with(|| words(&client.read())).find(|frame| frame[0] != "cursor").unwrap()
}

/// Checks the next events, each written as its database, type, key and value.
#[track_caller]
fn expect(client: &mut Client, events: &[&str]) {
    for event in events {
        assert_eq!(next_frame(client)[2..].join(" "), *event);
    }
}

#[track_caller]
fn expect_resync(server: &Ruvio, cursor: &str, reason: &str) {
    let mut client = subscriber(server, &format!("FROM {cursor}"));
    let frame = words(&client.read());
    assert!(frame[0] == "resync" && frame[1].contains(reason), "{frame:?}");
    assert!(client.is_closed());
}

#[track_caller]
fn run_all(client: &mut Client, lines: &str) {
    for line in lines.split("; ") {
        let reply = client.run(line);
        assert!(!reply.is_error(), "{line}: {reply}");
    }
}

/// Sets `count` keys, which are named by number, to 16 KiB each.
fn fill(client: &mut Client, count: usize) {
    let value = "v".repeat(16 << 10);
    for key in 0..count {
        assert_eq!(client.call(&["SET", &key.to_string(), &value]), Value::ok());
    }
}

#[test]
fn each_write_has_its_type_and_only_a_whole_value_is_shown() {
    let server = logged().start();
    let mut writer = server.client();
    writer.run("SET before 1");
    let mut streams = [server.client(), server.client().resp3()];
    let start = cursor_at(&server, 0, 1);
    streams.iter_mut().for_each(|stream| assert_eq!(subscribe(stream, "VALUES"), start));
    let cases: &[(&str, &[&str])] = &[
        ("SET s 1 EX 100; INCR s", &["0 put s 1", "0 put s 2"]),
        ("MSET a x b y a z", &["0 put b y", "0 put a z"]),
        ("APPEND s 0; SETBIT bits 9 1", &["0 put s nil", "0 put bits nil"]),
        ("EXPIRE a 100; PERSIST a", &["0 expire a nil", "0 expire a nil"]),
        ("RENAME a c; COPY c d DB 2", &["0 rename a nil", "0 rename c nil", "2 other d nil"]),
        ("DEL b missing c", &["0 del b nil", "0 del c nil"]),
        ("JSON.SET j $ '{\"n\": [1]}'", &["0 json j {\"n\":[1]}"]),
        ("JSON.SET j $.n 2", &["0 json j nil"]),
        ("RPUSH l a b; SADD e a", &["0 list l nil", "0 set e nil"]),
        (
            "HSET h f v; ZADD z 1 a; XADD x * f v",
            &["0 hash h nil", "0 zset z nil", "0 stream x nil"],
        ),
        ("MULTI; SET t 1; EXPIRE t 100; EXEC", &["0 put t 1"]),
        ("EVAL \"redis.call('SET', 't', 2) redis.call('DEL', 't')\" 0", &["0 del t nil"]),
        (
            "SWAPDB 2 3; SELECT 3; FLUSHDB",
            &["2 other nil nil", "3 other nil nil", "3 flush nil nil"],
        ),
    ];
    for (lines, events) in cases {
        run_all(&mut writer, lines);
        streams.iter_mut().for_each(|stream| expect(stream, events));
    }
}

#[test]
fn frames_are_arrays_in_resp2_and_pushes_in_resp3() {
    let server = logged().start();
    let (mut old, mut new) = (subscriber(&server, ""), server.client().resp3());
    assert_eq!(new.run("CHANGES SUBSCRIBE FROM NOW"), Value::bulk(cursor_at(&server, 0, 0)));
    let first = cursor_at(&server, 0, 1);
    server.client().run("SET k v");
    let [change, at, put, key, cursor] = ["change", &first, "put", "k", "cursor"].map(Value::bulk);
    let event =
        |nil| vec![change.clone(), at.clone(), Value::Integer(0), put.clone(), key.clone(), nil];
    assert_eq!(old.read(), Value::Array(event(Value::NilBulk)));
    assert_eq!(new.read(), Value::Push(event(Value::Null)));
    assert_eq!(old.read(), Value::Array(vec![cursor.clone(), at.clone()]));
    assert_eq!(new.read(), Value::Push(vec![cursor, at]));

    assert!(old.run("GET k").error().contains("allowed in this context"));
    assert_eq!(new.run("GET k").text(), "v");
    assert!(new.run("CHANGES SUBSCRIBE").error().contains("already"));
    assert_eq!(old.run("RESET").text(), "RESET");
    assert_eq!(old.run("SET k w"), Value::ok());
    expect(&mut new, &["0 put k nil"]);
    assert_eq!(old.run("GET k").text(), "w");
}

#[test]
fn filters_drop_events_but_the_cursor_moves() {
    let server = logged().start();
    let mut stream = subscriber(&server, "FROM 0:0 MATCH user:* TYPES DEL,put,flush");
    run_all(&mut server.client(), "SET other 1; SET user:1 a; SADD user:2 a; DEL user:2; FLUSHDB");
    expect(&mut stream, &["0 put user:1 nil", "0 del user:2 nil", "0 flush nil nil"]);
    assert_eq!(words(&stream.read()), ["cursor", &cursor_at(&server, 0, 5)]);
    server.client().run("SET other 2");
    assert_eq!(words(&stream.read()), ["cursor", &cursor_at(&server, 0, 6)]);
}

#[test]
fn only_what_is_durable_is_streamed_or_named() {
    let server = logged().env("RUVIO_WAL_SYNC_INTERVAL_MS", 3_600_000).start();
    let (mut stream, mut writer) = (subscriber(&server, ""), server.client());
    writer.run("SET k v");
    assert!(stream.is_silent_for(Duration::from_millis(300)));
    // A new subscriber's first cursor forces a sync.
    assert_eq!(subscribe(&mut server.client(), ""), cursor_at(&server, 0, 1));
    expect(&mut stream, &["0 put k nil"]);
}

#[test]
fn each_shard_has_its_own_stream_whichever_port_took_the_write() {
    let server = logged().shards(2).start();
    let (mut stream, key) = (server.client_of(1), server.key("k", 1));
    assert!(stream.run("CHANGES SUBSCRIBE FROM 0:0").error().contains("this is shard 1"));
    assert_eq!(subscribe(&mut stream, "FROM 1:NOW"), cursor_at(&server, 1, 0));
    run_all(&mut server.client(), &format!("SET {} v; SET {key} v", server.key("k", 0)));
    assert_eq!(
        next_frame(&mut stream),
        ["change", &cursor_at(&server, 1, 1), "0", "put", &key, "nil"]
    );
}

#[test]
fn shard_0_streams_the_hot_partition_through_checkpoints_and_kills() {
    let server = logged().shards(2).env("RUVIO_HOT_KEYS", "*").start();
    assert!(server.client_of(1).run("CHANGES SUBSCRIBE FROM 2:NOW").error().contains("shard 1"));
    let (mut stream, mut writer) = (server.client(), server.client_of(1));
    assert_eq!(subscribe(&mut stream, "FROM 2:NOW VALUES"), cursor_at(&server, 2, 0));
    expect_resync(&server, &cursor_at(&server, 2, 1), "beyond");
    fill(&mut writer, 1000);
    writer.run("SAVE");
    (0..1000).for_each(|key| assert_eq!(next_frame(&mut stream)[4], key.to_string()));

    let partition = writer.info("hot_partition");
    let pid = partition.split(['=', ',']).nth(1).unwrap().parse().unwrap();
    signal(pid, Signal::SIGKILL);
    eventually("the worker is dead", || !is_alive(pid));
    eventually("the partition is back", || !server.client().run("GET 0").is_error());
    run_all(&mut server.client(), "SET lock a; DEL lock");
    let cursor = cursor_at(&server, 2, 1001);
    assert_eq!(next_frame(&mut stream), ["change", &cursor, "0", "put", "lock", "a"]);
    expect(&mut stream, &["0 del lock nil"]);
    expect(&mut subscriber(&server, &format!("FROM {cursor}")), &["0 del lock nil"]);
}

#[test]
fn what_cannot_be_served_is_refused_and_the_connection_goes_on() {
    for (builder, reason) in [
        (logged().flag("--durability", "memory"), "with a WAL"),
        (logged().flag("--durability", "snapshot"), "with a WAL"),
        (logged().shards(2).env("RUVIO_PORT_MODE", "single"), "port_mode single"),
    ] {
        assert!(builder.start().client().run("CHANGES SUBSCRIBE").error().contains(reason));
    }
    let server = logged().start();
    let mut client = server.client();
    for (options, reason) in [
        ("FROM", "syntax"),
        ("LATER", "syntax"),
        ("FROM 7", "invalid cursor"),
        ("FROM 0:-1", "invalid cursor"),
        ("FROM 0:18446744073709551616", "invalid cursor"),
        ("TYPES put,", "unknown change type"),
    ] {
        assert!(client.run(&format!("CHANGES SUBSCRIBE {options}")).error().contains(reason));
    }
    run_all(&mut client, "MULTI; CHANGES SUBSCRIBE");
    assert!(client.run("EXEC").items()[0].error().contains("transaction"));
    assert!(client.run("EVAL \"return redis.call('CHANGES', 'SUBSCRIBE')\" 0").is_error());
    assert!(client.run("GET k").is_nil());
}

#[test]
fn a_replica_refuses_and_once_promoted_knows_no_old_cursor() {
    let (link, builder) = (Ports::reserve(1), logged().env("RUVIO_CDC_RETAIN_BYTES", 1 << 30));
    let address = format!("127.0.0.1:{}", link.get(0));
    let start_as = |role: &str, variable: &str| {
        builder.clone().env("RUVIO_REPLICATION_ROLE", role).env(variable, &address).start()
    };
    let mut replica = start_as("replica", "RUVIO_REPLICATION_PRIMARY");
    let refuses = |replica: &Ruvio| {
        assert!(replica.client().run("CHANGES SUBSCRIBE").error().contains("on a replica"));
    };
    refuses(&replica);
    let primary = start_as("primary", "RUVIO_REPLICATION_LISTEN");
    primary.client().run("SET k old");
    let cursor = subscribe(&mut primary.client(), "");
    eventually("the replica has it", || replica.client().run("GET k") == Value::bulk("old"));
    refuses(&replica);

    primary.stop();
    replica.respawn(builder);
    assert!(replica.comes_up());
    replica.client().run("SET k new");
    expect_resync(&replica, &cursor, "older");
}

#[test]
fn a_cursor_outside_the_log_gets_resync() {
    let server = logged().start();
    run_all(&mut server.client(), "SET a 1; SET b 2; SAVE");
    let first = cursor_at(&server, 0, 1);
    eventually("the log is trimmed", || {
        words(&subscriber(&server, &format!("FROM {first}")).read())[0] == "resync" || {
            run_all(&mut server.client(), "SET a 1; SAVE");
            false
        }
    });
    expect_resync(&server, &first, "older");
    expect_resync(&server, "0:0", "older");
    expect_resync(&server, &cursor_at(&server, 0, 1_000_000), "beyond");
    expect_resync(&server, &format!("0:{}", u64::MAX), "beyond");
}

#[test]
fn a_cursor_of_a_directory_that_was_wiped_and_refilled_gets_resync() {
    let mut server = logged().start();
    fill(&mut server.client(), 2);
    let cursor = subscribe(&mut server.client(), "");
    server.stop();
    std::fs::remove_dir_all(server.data_dir()).unwrap();
    server.restart();
    fill(&mut server.client(), 5);
    expect_resync(&server, &cursor, "the cursor is");
    expect(&mut subscriber(&server, "FROM 0:0"), &["0 put 0 nil"]);
}

#[test]
fn a_cursor_from_before_a_restore_or_a_reshard_gets_resync() {
    let builder = logged().env("RUVIO_CDC_RETAIN_BYTES", 1 << 30);
    let mut server = builder.clone().shards(2).start();
    let key = server.key("k", 0);
    let steps = [(&["backup copy", "restore copy --force"][..], 2), (&["reshard --shards 1"], 1)];
    for (lines, shards) in steps {
        server.client().call(&["SET", &key, "old"]);
        let cursor = subscribe(&mut server.client(), "");
        server.stop();
        for line in lines {
            succeeds(&server, line);
        }
        server.respawn(builder.clone().shards(shards));
        assert!(server.comes_up());
        expect_resync(&server, &cursor, "older");
        server.client().call(&["SET", &key, "new"]);
        expect_resync(&server, &cursor, "older");
    }
}

#[test]
fn the_retained_window_outlasts_checkpoints_and_restarts() {
    let mut server = logged().env("RUVIO_CDC_RETAIN_BYTES", 1 << 20).start();
    fill(&mut server.client(), 20);
    server.client().run("SAVE");
    server.restart();
    let mut stream = subscriber(&server, &format!("FROM {}", cursor_at(&server, 0, 5)));
    (5..20).for_each(|key| expect(&mut stream, &[&format!("0 put {key} nil")]));
}

#[test]
fn a_long_backlog_is_paced_and_outlasts_checkpoints_with_nothing_retained() {
    let server = logged().env("RUVIO_MAX_OUTPUT_BUFFER_BYTES", 128 << 10).start();
    let (mut stream, mut writer) = (subscriber(&server, "VALUES"), server.client());
    fill(&mut writer, 1500);
    for key in 0..1500 {
        if key % 500 == 0 {
            run_all(&mut writer, "SET later 1; SAVE");
        }
        assert_eq!(next_frame(&mut stream)[4], key.to_string());
    }
    expect(&mut stream, &["0 put later 1"; 3]);
}

#[test]
fn one_that_stops_reading_is_disconnected_and_one_that_waits_is_spared() {
    let server =
        logged().env("RUVIO_WRITE_TIMEOUT_MS", 500).env("RUVIO_IDLE_TIMEOUT_MS", 1000).start();
    let mut waiting = subscriber(&server, "MATCH wanted");
    let (mut stuck, mut idle) = (subscriber(&server, "VALUES"), server.client());
    fill(&mut server.client(), 1500);
    assert!(idle.is_closed());
    eventually("only the one that waits is left", || {
        server.client().info("connected_clients") == "2"
    });
    let received = std::iter::from_fn(|| stuck.try_read().ok());
    let last = received.map(|frame| words(&frame)).filter(|frame| frame[0] == "change").last();
    let last = last.unwrap();
    let next = next_frame(&mut subscriber(&server, &format!("FROM {}", last[1])));
    assert_eq!(next[4].parse::<u32>().unwrap(), last[4].parse::<u32>().unwrap() + 1);

    assert!(server.client().is_closed());
    server.client().run("SET wanted 1");
    expect(&mut waiting, &["0 put wanted nil"]);
}

#[test]
fn a_user_sees_only_the_keys_that_it_may_read_now() {
    let server = logged().start();
    let (mut admin, mut stream) = (server.client(), server.client());
    run_all(&mut admin, "ACL SETUSER app on >secret +@read %R~a* %W~b* (+get ~c*)");
    run_all(&mut stream, "AUTH app secret; CHANGES SUBSCRIBE VALUES");
    run_all(&mut admin, "MSET b 1 c 1 a 1; RENAME a b; SET a 2");
    expect(&mut stream, &["0 put a 1", "0 rename a nil", "0 put a 2"]);
    run_all(&mut admin, "ACL SETUSER app resetkeys ~b*; MSET a 3 b 3");
    expect(&mut stream, &["0 put b 3"]);
    assert_eq!(words(&stream.read())[0], "cursor");
    run_all(&mut admin, "ACL SETUSER app -changes; SET b 4");
    assert!(stream.is_closed());
}

/// Follows two counters that every record raises by one, and keeps only whole records.
struct Consumer {
    cursor: String,
    count: i64,
}

impl Consumer {
    /// Reads at most `frames` frames over one connection.
    fn visit(&mut self, port: u16, frames: usize) -> io::Result<()> {
        let mut client = Client::try_connect(port)?;
        client.socket().set_read_timeout(Some(Duration::from_millis(200)))?;
        let start = client.try_call(&["CHANGES", "SUBSCRIBE", "FROM", &self.cursor, "VALUES"])?;
        assert_eq!(start.text(), self.cursor);
        let mut record: Vec<Vec<String>> = Vec::new();
        for _ in 0..frames {
            let frame = words(&client.try_read()?);
            assert_ne!(frame[0], "resync", "{frame:?}");
            if record.first().is_some_and(|event| frame[0] == "cursor" || frame[1] != event[1]) {
                self.count += 1;
                let values = Vec::from_iter(record.iter().map(|event| event[5].parse()));
                assert_eq!(values, [Ok(self.count), Ok(self.count)], "{record:?}");
                self.cursor = std::mem::take(&mut record)[0][1].clone();
            }
            record.extend((frame[0] == "change").then_some(frame));
        }
        Ok(())
    }
}

#[test]
fn a_consumer_sees_every_change_once_through_disconnects_kills_and_restarts() {
    let mut server = logged().shards(2).env("RUVIO_CDC_RETAIN_BYTES", 1 << 30).start();
    let (ports, mut rng) = ([0, 1].map(|shard| server.port_of(shard)), fastrand::Rng::with_seed(7));
    let keys = [0, 1].map(|shard| server.key("counter", shard));
    let beginnings = [0, 1].map(|shard| cursor_at(&server, shard, 0));
    let (is_writing, seen) = (AtomicBool::new(true), [0, 1].map(|_| AtomicI64::new(0)));
    let totals = [0, 1].map(|_| AtomicI64::new(i64::MAX));
    // If one thread fails, the others end by this time.
    let deadline = Instant::now() + 2 * PATIENCE;

    let write = || -> io::Result<()> {
        let mut client = Client::try_connect(ports[0])?;
        for key in keys.iter().cycle().take(200) {
            let twin = format!("{key}twin");
            client.try_pipeline(&[
                vec!["MULTI"],
                vec!["INCR", key],
                vec!["INCR", &twin],
                vec!["EXEC"],
            ])?;
        }
        Ok(())
    };
    let consume = |shard: usize, mut rng: fastrand::Rng| {
        let mut consumer = Consumer { cursor: beginnings[shard].clone(), count: 0 };
        while consumer.count < totals[shard].load(Relaxed) && Instant::now() < deadline {
            if consumer.visit(ports[shard], rng.usize(1..400)).is_err() {
                thread::sleep(Duration::from_millis(5));
            }
            seen[shard].store(consumer.count, Relaxed);
        }
    };
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            while is_writing.load(Relaxed) && Instant::now() < deadline {
                _ = write();
                thread::sleep(Duration::from_millis(5));
            }
        });
        for shard in 0..2 {
            let (consume, rng) = (&consume, rng.fork());
            scope.spawn(move || consume(shard, rng));
        }
        for round in 0..15 {
            let (shard, more) = (rng.usize(..2), rng.i64(50..400));
            let goal = seen[shard].load(Relaxed) + more;
            eventually("the consumer moves on", || seen[shard].load(Relaxed) >= goal);
            match round % 5 {
                0 | 3 => _ = server.replace_worker(shard),
                1 => assert_eq!(server.client().run("SAVE"), Value::ok()),
                2 => server.restart(),
                _ => {
                    server.crash();
                    server.restart();
                }
            }
        }
        is_writing.store(false, Relaxed);
        writer.join().unwrap();
        for (key, total) in keys.iter().zip(&totals) {
            let count = server.client().call(&["GET", key]).text().parse().unwrap();
            total.store(count, Relaxed);
        }
    });
    assert_eq!(seen.map(AtomicI64::into_inner), totals.map(AtomicI64::into_inner));
}
