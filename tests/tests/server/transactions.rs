//! MULTI, EXEC and WATCH, on the port of the keys' shard and through another's.

use std::thread;

use ruvio_tests::{Client, Ruvio, Signal, Value, encode, eventually, signal};

use crate::faults::stop;

/// Keys tagged `{a}` belong to the second of two shards, and those tagged `{b}` to the first.
const OWNER: usize = 1;

fn two_shards() -> Ruvio {
    Ruvio::start(2)
}

/// Runs `check` on the owner's port and then on the other, each time with no keys on the owner.
fn on_each_port(server: &Ruvio, mut check: impl FnMut(Client)) {
    for port in [OWNER, 0] {
        assert_eq!(server.client_of(OWNER).run("FLUSHALL"), Value::ok());
        check(server.client_of(port));
    }
}

/// Sends `lines` between MULTI and EXEC, and returns what EXEC answers.
#[track_caller]
fn exec(client: &mut Client, lines: &[&str]) -> Value {
    let mut replies = client.pipeline([&["MULTI"], lines, &["EXEC"]].concat());
    let outcome = replies.pop().unwrap();
    assert_eq!(replies[0], Value::ok());
    assert!(replies[1..].iter().all(|reply| reply.text() == "QUEUED"), "{replies:?}");
    outcome
}

fn records(server: &Ruvio) -> u64 {
    server.client_of(OWNER).info("wal_last_sequence").parse().unwrap()
}

#[test]
fn a_transaction_of_any_length_is_one_record() {
    let mut server = two_shards();
    on_each_port(&server, |mut client| {
        let before = records(&server);
        let outcome = exec(&mut client, &["INCR {a}n"; 2001]);
        assert!(outcome.items().iter().map(Value::integer).eq(1..=2001));
        assert_eq!(records(&server), before + 1);
    });
    server.crash();
    server.restart();
    assert_eq!(server.client().run("GET {a}n").text(), "2001");
}

#[test]
fn nobody_sees_half_a_transaction() {
    let server = &two_shards();
    thread::scope(|scope| {
        for port in [0, 1, 0, 1] {
            scope.spawn(move || {
                let mut client = server.client_of(port);
                for _ in 0..200 {
                    exec(&mut client, &["INCR {a}left", "INCR {a}right"]);
                    let pair = client.run("MGET {a}left {a}right");
                    assert_eq!(pair.items()[0], pair.items()[1]);
                }
            });
        }
    });
    assert_eq!(server.client().run("GET {a}left").text(), "800");
}

#[test]
fn a_transaction_that_spans_slots_runs_nothing() {
    on_each_port(&two_shards(), |mut client| {
        let outcome = exec(&mut client, &["SET {a}k 1", "SET {b}k 1"]);
        assert!(outcome.error().starts_with("CROSSSLOT"), "{outcome}");
        client.transcript(
            "
            > MULTI
            OK
            > SET {a}k 1
            QUEUED
            > MSET {a}k 1 {b}k 1
            (error) CROSSSLOT Keys in request don't hash to the same slot
            > EXEC
            (error) EXECABORT Transaction discarded because of previous errors.
            > WATCH {a}k
            OK
            > WATCH {b}k
            (error) CROSSSLOT Keys in request don't hash to the same slot
            ",
        );
        assert!(exec(&mut client, &["SET {b}k 1"]).error().starts_with("CROSSSLOT"));
        assert!(client.pipeline(["GET {a}k", "GET {b}k"]).iter().all(Value::is_nil));
    });
}

#[test]
fn a_watch_holds_until_it_is_ended() {
    let server = two_shards();
    on_each_port(&server, |mut client| {
        for (ending, is_still_watched) in [
            (&[][..], true),
            (&["UNWATCH"], false),
            (&["RESET"], false),
            (&["MULTI", "DISCARD"], false),
            (&["MULTI", "EXEC"], false),
            (&["MULTI", "EXEC now"], false),
            (&["MULTI", "NOPE", "EXEC"], false),
        ] {
            assert_eq!(client.run("WATCH {a}k"), Value::ok());
            client.pipeline(ending);
            server.client().run("INCR {a}k");
            assert_eq!(exec(&mut client, &["GET {a}k"]).is_nil(), is_still_watched, "{ending:?}");
        }
    });
}

#[test]
fn watching_clients_lose_no_update() {
    let server = &two_shards();
    let add_one = |client: &mut Client| {
        let count: i64 = client.pipeline(["WATCH {a}n", "GET {a}n"])[1].text().parse().unwrap();
        !exec(client, &[&format!("SET {{a}}n {}", count + 1)]).is_nil()
    };
    server.client().run("SET {a}n 0");
    thread::scope(|scope| {
        for port in [0, 1, 0] {
            let mut client = server.client_of(port);
            scope.spawn(move || (0..100).for_each(|_| while !add_one(&mut client) {}));
        }
    });
    assert_eq!(server.client().run("GET {a}n").text(), "300");
}

#[test]
fn a_restart_of_the_owner_aborts_a_watching_exec_and_no_other() {
    let server = two_shards();
    let (mut watcher, mut other) = (server.client(), server.client());
    assert_eq!(watcher.run("WATCH {a}k"), Value::ok());
    other.pipeline(["MULTI", "INCR {a}k"]);
    server.replace_worker(OWNER);
    assert!(exec(&mut watcher, &["SET {a}k 7"]).is_nil());
    assert_eq!(other.run("EXEC").items(), [Value::Integer(1)]);
    assert_eq!(watcher.run("WATCH {a}k"), Value::ok());
    assert_eq!(exec(&mut watcher, &["INCR {a}k"]).items(), [Value::Integer(2)]);
}

#[test]
fn a_transaction_too_large_for_a_segment_is_undone() {
    let server = Ruvio::builder().shards(2).flag("--wal-segment-bytes", 64 << 10).start();
    let push = format!("RPUSH {{a}}list {}", "x".repeat(4000));
    on_each_port(&server, |mut client| {
        let mut watcher = server.client();
        client.pipeline(["SET {a}k old", "RPUSH {a}list first"]);
        assert_eq!(watcher.run("WATCH {a}k {a}list"), Value::ok());
        let before = records(&server);
        let outcome = exec(&mut client, &[&["DEL {a}k"][..], &[&*push; 20]].concat());
        assert_eq!(outcome.error(), "ERR write batch exceeds wal_segment_bytes");
        assert_eq!(records(&server), before);
        let contents = exec(&mut watcher, &["GET {a}k", "LLEN {a}list"]);
        assert_eq!(contents.items(), [Value::bulk("old"), Value::Integer(1)]);
    });
}

#[test]
fn an_undone_transaction_confirms_the_subscription_that_stands() {
    let server = Ruvio::builder().flag("--wal-segment-bytes", 64 << 10).start();
    let (mut client, mut other) = (server.client(), server.client());
    let set = format!("SET big {}", "x".repeat(70_000));
    let outcome = exec(&mut client, &["SET k v", "SUBSCRIBE early", &set, "SUBSCRIBE late"]);
    let [undone, confirmation, refused, unrun] = outcome.items() else { panic!("{outcome:?}") };
    assert_eq!(confirmation.items()[1], Value::bulk("early"));
    for result in [undone, refused, unrun] {
        assert_eq!(result.error(), "ERR write batch exceeds wal_segment_bytes");
    }
    for (command, count) in [("PUBLISH early m", 1), ("PUBLISH late m", 0), ("DBSIZE", 0)] {
        assert_eq!(other.run(command).integer(), count, "{command}");
    }
}

#[test]
fn a_monitor_sees_nothing_that_was_undone() {
    let builder = Ruvio::builder().shards(2).flag("--wal-segment-bytes", 64 << 10);
    let server = builder.flag("--script-max-calls", 2).start();
    let mut monitor = server.client();
    monitor.run("MONITOR");
    let set = format!("SET {{a}}big {}", "x".repeat(70_000));
    let endless = r#"EVAL "while true do redis.call('INCR', KEYS[1]) end" 1 {a}n"#;
    let mut client = server.client_of(OWNER);
    client.run(endless);
    exec(&mut client, &["DEL {a}k", endless, "GET {a}k"]);
    exec(&mut client, &["DEL {a}k", &set]);
    exec(&mut client, &["DEL {a}k", "CLIENT SETNAME me", &set]);
    client.run("PING");
    let shown = "EVAL  MULTI DEL EVAL GET EXEC  MULTI EXEC  MULTI CLIENT EXEC  PING";
    for name in shown.split_whitespace() {
        assert_eq!(monitor.read().text().split('"').nth(1), Some(name));
    }
}

#[test]
fn queues_and_watches_are_bounded() {
    let limit = "RUVIO_MAX_CONNECTION_BUFFER_BYTES";
    let server = Ruvio::builder().shards(2).env(limit, 64 << 10).start();
    on_each_port(&server, |mut client| {
        client.run("MULTI");
        let replies = client.pipeline(["INCR {a}n"; 2000]);
        assert!(replies[1999].error().ends_with("max_connection_buffer_bytes"));
        assert!(client.run("EXEC").error().starts_with("EXECABORT"));
        let replies = client.pipeline((0..2000).map(|number| format!("WATCH {{a}}{number}")));
        assert!(replies[1999].error().ends_with("max_connection_buffer_bytes"));
        assert!(exec(&mut client, &["INCR {a}n"]).is_nil());
        assert_eq!(exec(&mut client, &["INCR {a}n"]).items(), [Value::Integer(1)]);
    });
}

#[test]
fn pipelined_transactions_keep_their_order() {
    let server = Ruvio::start(3);
    let (mut random, mut counts) = (fastrand::Rng::with_seed(5), [0; 3]);
    let (mut lines, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..1500 {
        let shard = random.usize(..3);
        let increment = format!("INCR {}", server.key("n", shard));
        counts[shard] += 1;
        let count = Value::Integer(counts[shard]);
        if random.bool() {
            lines.extend(["MULTI".to_owned(), increment, "EXEC".to_owned()]);
            expected.extend([
                Value::ok(),
                Value::Status("QUEUED".into()),
                Value::Array(vec![count]),
            ]);
        } else {
            lines.push(increment);
            expected.push(count);
        }
    }
    assert_eq!(server.client().pipeline(lines), expected);
}

#[test]
fn transactions_overlap_unless_they_hold_a_keyless_command() {
    let server = two_shards();
    let (mut client, mut observer) = (server.client(), server.client());
    let worker = server.worker_pids()[OWNER];
    stop(worker);
    for body in ["INCR {a}n", "INCR {a}n", "INCR {b}n", "INCR {b}n\r\nDBSIZE"] {
        client.send_raw(format!("MULTI\r\n{body}\r\nEXEC\r\n"));
    }
    eventually("the third has run", || !observer.run("GET {b}n").is_nil());
    assert_eq!(observer.run("GET {b}n").text(), "1");
    signal(worker, Signal::SIGCONT);
    let replies: Vec<_> = (0..13).map(|_| client.read()).collect();
    assert_eq!([2, 5, 8, 12].map(|at| replies[at].items()[0].integer()), [1, 2, 1, 2]);
}

#[test]
fn a_command_for_the_connection_cannot_travel() {
    let server = two_shards();
    let lines = ["INCR {a}n", "CLIENT SETNAME x"];
    let refusal = "EXECABORT CLIENT SETNAME cannot be in a transaction on another shard's keys";
    assert_eq!(exec(&mut server.client(), &lines).error(), refusal);
    assert_eq!(
        exec(&mut server.client_of(OWNER), &lines).items(),
        [Value::Integer(1), Value::ok()]
    );
}

#[test]
fn an_exec_that_its_owner_is_too_slow_for_ends_the_watches() {
    let server = Ruvio::builder().shards(2).flag("--durability", "memory").start();
    let (mut client, worker) = (server.client(), server.worker_pids()[OWNER]);
    client.run("WATCH {a}watched");
    stop(worker);
    // Together they fill the link to the owner.
    let (request, mut observer) =
        (encode(&["SET", "{a}big", &"x".repeat(15 << 20)]), server.client());
    let mut fillers = [(); 5].map(|()| server.client());
    fillers.iter_mut().for_each(|filler| filler.send_raw(&request));
    eventually("it is full", || observer.info("forwarded_commands") == "6");
    assert!(exec(&mut client, &["INCR {a}n"]).error().starts_with("TRYAGAIN shard 1"));

    signal(worker, Signal::SIGCONT);
    fillers.iter_mut().for_each(|filler| assert_eq!(filler.read(), Value::ok()));
    // The read follows whatever the client's shard has still to send for it.
    client.run("GET {a}n");
    observer.run("SET {a}watched changed");
    assert_eq!(exec(&mut client, &["INCR {a}n"]).items(), [Value::Integer(1)]);
}
