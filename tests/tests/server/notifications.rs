//! Keyspace notifications. The differential runner compares the events of Redis's own commands, so
//! these tests are about the rest: channels, JSON, expiry, shards and restarts.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ruvio_tests::{Client, Ruvio, Value};

const VARIABLE: &str = "RUVIO_NOTIFY_KEYSPACE_EVENTS";

fn start(classes: &str) -> Ruvio {
    Ruvio::builder().env(VARIABLE, classes).start()
}

fn subscribed(mut client: Client, command: &str) -> Client {
    assert_eq!(client.run(command).items()[2], Value::Integer(1));
    client
}

fn listener(server: &Ruvio) -> Client {
    subscribed(server.client(), "PSUBSCRIBE __*")
}

/// A message's channel and payload, without the start that the usual channels share.
fn describe(message: &Value) -> String {
    let [.., channel, payload] = message.items() else { panic!("{message} is no message") };
    format!("{} {}", channel.text().trim_start_matches("__keyevent@0__:"), payload.text())
}

/// All that has been announced since the last call.
fn heard(listener: &mut Client) -> Vec<String> {
    listener.send("PING");
    let messages = std::iter::repeat_with(|| listener.read());
    messages.take_while(|it| it.items()[0].text() != "pong").map(|it| describe(&it)).collect()
}

#[track_caller]
fn check(classes: &str, cases: &[(&str, &[&str])]) {
    let server = start(classes);
    let (mut client, mut listener) = (server.client(), listener(&server));
    for (commands, events) in cases {
        client.pipeline(commands.split("; "));
        assert_eq!(heard(&mut listener), *events, "{commands}");
    }
}

#[test]
fn an_event_needs_its_class_and_a_kind_of_channel() {
    check("", &[("SET k v", &[])]);
    check("A", &[("SET k v", &[])]);
    check("KE", &[("SET k v", &[])]);
    check("Kg", &[("SET k v; DEL k", &["__keyspace@0__:k del"])]);
    check(
        "KEA",
        &[("SELECT 3; GET k; SET k v", &["__keyspace@3__:k set", "__keyevent@3__:set k"])],
    );
    check(
        "Enmoc",
        &[("GET k; SADD k a; SET k v", &["keymiss k", "new k", "overwritten k", "type_changed k"])],
    );
    start("Exe").client().transcript(
        r#"
        > CONFIG GET notify-keyspace-events
        1) "notify-keyspace-events"
        2) "xeE"
        "#,
    );
}

#[test]
fn json_commands_are_announced_by_name() {
    let big = format!("JSON.SET k $ '[{}1]'", "1,".repeat(20_000));
    check(
        "EAno",
        &[
            (r#"JSON.SET k $ '{"a":[1],"n":1,"s":"x","b":true}'"#, &["new k", "json.set k"]),
            ("JSON.SET k $.n 2; JSON.SET k $.n 3 NX; JSON.DEL k $.none", &["json.set k"]),
            (
                "JSON.NUMINCRBY k $.n 1; JSON.NUMMULTBY k $.n 2",
                &["json.numincrby k", "json.nummultby k"],
            ),
            (
                r#"JSON.TOGGLE k $.b; JSON.STRAPPEND k $.s '"y"'"#,
                &["json.toggle k", "json.strappend k"],
            ),
            (
                "JSON.ARRAPPEND k $.a 2 3; JSON.ARRINSERT k $.a 0 0",
                &["json.arrappend k", "json.arrinsert k"],
            ),
            ("JSON.ARRPOP k $.a; JSON.ARRTRIM k $.a 1 1", &["json.arrpop k", "json.arrtrim k"]),
            (
                r#"JSON.MERGE k $ '{"n":null,"m":1}'; JSON.CLEAR k $.*"#,
                &["json.merge k", "json.clear k"],
            ),
            ("JSON.MSET k $.m 5 j $ 1", &["json.mset k", "new j", "json.mset j"]),
            ("JSON.MSET k $.m 6 missing $.m 1", &[]),
            (&big, &["json.set k"]),
            (
                "JSON.SET k $ [1]; JSON.FORGET k $[0]; JSON.DEL k",
                &["json.set k", "json.del k", "json.del k"],
            ),
        ],
    );
}

#[test]
fn the_events_that_differ_from_redis_are_as_the_manual_says() {
    check(
        "EAm",
        &[
            ("MSETEX 1 k v EX 100", &["set k", "expire k"]),
            ("MSETEX 1 k v PXAT 1", &["del k"]),
            ("BITFIELD k OVERFLOW FAIL INCRBY u1 0 5", &["setbit k"]),
            ("XREAD STREAMS s 0", &["keymiss s"]),
        ],
    );
}

#[test]
fn a_waiter_is_announced_after_the_transaction_that_served_it() {
    let server = start("EA");
    let (mut client, mut waiter, mut listener) =
        (server.client(), server.client(), listener(&server));
    waiter.send("BLMOVE a b LEFT RIGHT 0");
    ruvio_tests::eventually("it waits", || client.info("blocked_clients") == "1");
    client.pipeline(["MULTI", "LPUSH a 1", "SET k v", "EXEC"]);
    assert_eq!(heard(&mut listener), ["lpush a", "set k", "rpush b", "lpop a", "del a"]);
}

#[test]
fn a_script_that_is_undone_announces_nothing() {
    let server = Ruvio::builder().env(VARIABLE, "EA").env("RUVIO_SCRIPT_MAX_CALLS", 10).start();
    let (mut client, mut listener) = (server.client(), listener(&server));
    for (calls, events) in [(2, &["incrby k", "incrby k"][..]), (20, &[])] {
        client.run(&format!(r#"EVAL 'for _ = 1, {calls} do redis.call("INCR", "k") end' 0"#));
        assert_eq!(heard(&mut listener), events);
    }
}

#[test]
fn the_bookkeeping_of_a_group_is_no_change_to_watch() {
    let server = start("");
    let (mut client, mut watcher) = (server.client(), server.client());
    client.run("XADD s 1 a b");
    let bookkeeping =
        "XGROUP CREATE s g 0; XREADGROUP GROUP g c STREAMS s >; XCLAIM s g d 0 1; XACK s g 1";
    for (commands, aborts) in [(bookkeeping, false), ("XDEL s 1", true)] {
        watcher.run("WATCH s");
        assert!(!client.pipeline(commands.split("; ")).iter().any(Value::is_error));
        assert_eq!(watcher.pipeline(["MULTI", "EXEC"])[1].is_nil(), aborts, "{commands}");
    }
}

#[test]
fn expired_fields_are_named_and_the_last_takes_the_key() {
    let server = start("EghT");
    let (mut client, mut listener) = (server.client(), listener(&server));
    let long = "v".repeat(1000);
    for value in ["short", &long] {
        client.run(&format!("HSET k a {value} bb {value}"));
        heard(&mut listener);
        for (field, counted) in [("a", "1:a"), ("bb", "2:bb")] {
            client.run(&format!("HPEXPIRE k 1 FIELDS 1 {field}"));
            let events = [(); 4].map(|()| describe(&listener.read()));
            assert_eq!(
                events[2..],
                ["hexpired k".into(), format!("__subkeyevent@0__:hexpired 1:k|{counted}")]
            );
        }
        assert_eq!(heard(&mut listener), ["del k"]);
    }
}

#[test]
fn expired_comes_promptly_on_an_idle_server_among_later_deadlines() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970");
    let server = start("Ex");
    let (mut client, mut listener) = (server.client(), listener(&server));
    client.pipeline((0..20_000).map(|number| format!("SET later:{number} v EX 1000")));
    // They fall differently among the server's ticks, and nothing is sent while they pass.
    let deadlines = [0, 1, 2, 3, 4].map(|round| now().as_millis() as u64 + 300 + 137 * round);
    client.pipeline(deadlines.map(|deadline| format!("SET {deadline} v PXAT {deadline}")));
    let mut delays = deadlines.map(|deadline| {
        assert_eq!(describe(&listener.read()), format!("expired {deadline}"));
        now().checked_sub(Duration::from_millis(deadline)).expect("it is not early")
    });
    // A busy machine may hold either process up once.
    delays.sort();
    assert!(delays[3] < Duration::from_millis(100), "{delays:?}");
}

#[test]
fn an_event_is_heard_on_the_port_of_its_key() {
    let server = Ruvio::builder().shards(2).env(VARIABLE, "E$").start();
    let mut listeners = [0, 1].map(|shard| subscribed(server.client_of(shard), "PSUBSCRIBE __*"));
    let key = server.key("k", 1);
    server.client().run(&format!("SET {key} v"));
    assert_eq!(listeners.each_mut().map(heard), [vec![], vec![format!("set {key}")]]);
}

#[test]
fn on_a_single_port_every_kind_of_subscriber_hears_every_shard() {
    let server =
        Ruvio::builder().shards(2).env("RUVIO_PORT_MODE", "single").env(VARIABLE, "E$").start();
    let mut listeners = ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"]
        .map(|verb| subscribed(server.client(), &format!("{verb} __keyevent@0__:set")));
    for key in [0, 1].map(|shard| server.key("k", shard)) {
        server.client().run(&format!("SET {key} v"));
        for listener in &mut listeners {
            assert_eq!(describe(&listener.read()), format!("set {key}"));
        }
    }
}

#[test]
fn recovery_announces_nothing() {
    let mut server = start("EAn");
    server.client().pipeline(["SET old v", "SAVE", "RPUSH list a"]);
    server.restart();
    let mut listener = listener(&server);
    server.client().run("DEL old");
    assert_eq!(heard(&mut listener), ["del old"]);
}
