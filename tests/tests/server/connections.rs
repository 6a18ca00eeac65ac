//! CLIENT LIST, KILL, REPLY and PAUSE, and MONITOR. Clients of shard 0 use keys of both shards.

use std::time::{Duration, Instant};

use ruvio_tests::{Client, Ruvio, Value, eventually};

fn address(client: &Client) -> String {
    client.socket().local_addr().unwrap().to_string()
}

#[track_caller]
fn await_info(server: &Ruvio, field: &str, value: usize) {
    eventually(field, || server.client().info(field) == value.to_string());
}

#[track_caller]
fn assert_fields(line: &Value, fields: &str) {
    for field in fields.split(' ') {
        assert!(line.text().split_whitespace().any(|it| it == field), "no {field} in {line}");
    }
}

#[test]
fn a_port_lists_its_own_connections_as_they_are() {
    let server = Ruvio::start(2);
    let (mut asker, mut stranger) = (server.client(), server.client_of(1));
    let list = format!("CLIENT LIST ID {}", stranger.run("CLIENT ID").integer());
    assert_eq!(asker.run(&list).text(), "");
    for owner in 0..2 {
        let (mut client, key) = (server.client(), server.key("k", owner));
        let list = format!("CLIENT LIST ID {}", client.run("CLIENT ID").integer());
        client.pipeline([&format!("WATCH {key} {key}"), "MULTI", &format!("GET {key}")]);
        assert_fields(&asker.run(&list), "flags=x multi=1 watch=1 cmd=get");
        assert_eq!([asker.info("watching_clients"), asker.info("total_watched_keys")], ["1", "1"]);
        client.run("EXEC");
        client.send_raw(format!("BLPOP {key} 100\r\nPING\r\n"));
        await_info(&server, "total_blocking_keys", 1);
        assert_fields(&asker.run(&list), "flags=b multi=-1 watch=0 qbuf=6 cmd=blpop");
        assert_eq!(asker.info("clients_in_timeout_table"), "1");

        assert_eq!(asker.run(&format!("CLIENT KILL {}", address(&client))), Value::ok());
        assert!(client.is_closed());
        await_info(&server, "total_blocking_keys", 0);
    }
}

#[test]
fn a_subscriber_is_of_its_own_type_and_hears_without_replies() {
    let server = Ruvio::start(2);
    let (mut asker, mut subscriber) = (server.client(), server.client());
    subscriber.send("CLIENT REPLY OFF");
    assert_eq!(subscriber.run("SUBSCRIBE news").items()[0].text(), "subscribe");
    subscriber.send("PING");
    server.client_of(1).run("PUBLISH news today");
    assert_eq!(subscriber.read().items()[2].text(), "today");
    assert_fields(&asker.run("CLIENT LIST TYPE pubsub"), "flags=P sub=1 psub=0");
    assert_eq!(asker.run("CLIENT KILL TYPE normal").integer(), 0);
    assert_eq!(asker.run("CLIENT KILL TYPE pubsub").integer(), 1);
    assert!(subscriber.is_closed());
}

#[test]
fn a_transaction_lists_and_kills() {
    let server = Ruvio::start(2);
    let (mut asker, mut victim) = (server.client(), server.client());
    let id = victim.run("CLIENT ID").integer();
    let (kill, list) = (format!("CLIENT KILL ID {id}"), format!("CLIENT LIST ID {id}"));
    let queued = ["MULTI", "CLIENT SETNAME me", "CLIENT INFO", &list, &kill, &kill, "EXEC"];
    let replies = asker.pipeline(queued).pop().unwrap();
    let [_, own, other, first, second] = replies.items() else { panic!("{replies}") };
    assert_fields(own, "name=me flags=x multi=5 cmd=exec");
    assert_fields(other, "cmd=client|id tot-cmds=1");
    assert_eq!((first.integer(), second.integer()), (1, 0));
    assert!(victim.is_closed());
}

#[test]
fn a_shared_port_lists_and_kills_on_every_shard() {
    let server = Ruvio::builder().shards(2).env("RUVIO_PORT_MODE", "single").start();
    let mut clients = Vec::from_iter((0..6).map(|_| server.client().resp3()));
    let mut asker = server.client();
    eventually("all are listed", || asker.run("CLIENT LIST").text().lines().count() == 7);
    assert_eq!(clients[0].run("CLIENT LIST TYPE normal").text().matches("resp=3").count(), 6);
    for mut client in clients.drain(..3) {
        let kill = format!("CLIENT KILL {}", address(&client));
        assert_eq!(asker.run(&kill), Value::ok());
        assert!(client.is_closed());
        assert_eq!(asker.run(&kill).error(), "ERR No such client");
    }
    assert_eq!(asker.run("CLIENT KILL USER default MAXAGE 1000").integer(), 0);
    assert_eq!(asker.run("CLIENT KILL USER default SKIPME no").integer(), 4);
    assert!(asker.is_closed() && clients.iter_mut().all(Client::is_closed));
}

#[test]
fn unwanted_replies_are_dropped_wherever_they_come_from() {
    let server = Ruvio::start(2);
    for owner in 0..2 {
        let (mut client, key) = (server.client(), server.key("k", owner));
        let incr = format!("INCR {key}");
        let script = format!(r#"EVAL "return redis.call('incr',KEYS[1])" 1 {key}"#);
        let (skip, wait) = ("CLIENT REPLY SKIP", format!("BLPOP {} 0.01", server.key("l", owner)));
        let off = ["CLIENT REPLY OFF", &incr, "NONSENSE", &wait, "MULTI", &incr, "EXEC"];
        let skips =
            ["CLIENT REPLY ON", skip, &script, &incr, skip, &wait, &incr, skip, skip, &incr];
        client.send_raw([&off[..], &skips, &[&incr, ""]].concat().join("\r\n"));
        assert_eq!(client.read(), Value::ok());
        assert_eq!([(); 3].map(|()| client.read().integer()), [4, 5, 7]);
    }
}

#[test]
fn a_pause_holds_writes_on_every_port_and_outlasts_its_worker() {
    let server = Ruvio::start(2);
    assert_eq!(server.client_of(1).run("CLIENT PAUSE 100000 WRITE"), Value::ok());
    server.replace_worker(1);
    let writers = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(port, owner)| {
        let (mut client, key) = (server.client_of(port), server.key(&format!("k{port}"), owner));
        assert!(client.call(&["GET", &key]).is_nil());
        client.send(&format!("INCR {key}"));
        client
    });
    let mut leaver = server.client();
    leaver.send("SET left behind");
    await_info(&server, "blocked_clients", 5);
    drop(leaver);
    await_info(&server, "blocked_clients", 4);

    assert_eq!(server.client().run("CLIENT UNPAUSE"), Value::ok());
    assert_eq!(writers.map(|mut writer| writer.read().integer()), [1; 4]);
    assert!(server.client().run("GET left").is_nil());
    await_info(&server, "blocked_clients", 0);
}

#[test]
fn a_full_pause_holds_everything_until_its_time() {
    let server = Ruvio::start(2);
    let started = Instant::now();
    server.client().run("CLIENT PAUSE 200");
    assert_eq!(server.client_of(1).run("PING").text(), "PONG");
    assert!(started.elapsed() >= Duration::from_millis(200));
}

#[test]
fn a_monitor_sees_each_command_once_with_its_clients_address() {
    let server = Ruvio::start(2);
    let mut client = server.client();
    client.call(&["GET", &server.key("k", 1)]);
    server.replace_worker(1);
    let mut monitors = [0, 1].map(|port| server.client_of(port));
    monitors.iter_mut().for_each(|monitor| assert_eq!(monitor.run("MONITOR"), Value::ok()));
    let mut expect = |client: &mut Client, commands: &[&str], shown: &[&str]| {
        client.pipeline(commands);
        for monitor in &mut monitors {
            for command in shown {
                let line = monitor.read();
                let (_, rest) = line.text().split_once(' ').unwrap();
                let source = format!("[0 {}] ", address(client));
                assert_eq!(rest.strip_prefix(&source).unwrap_or(rest), *command);
            }
        }
    };
    for key in [0, 1].map(|owner| server.key("k", owner)) {
        let set = format!(r#"SET {key} "\xff\x07'\"\n""#);
        let shown = format!(r#""SET" "{key}" "\xff\a'\"\n""#);
        expect(&mut client, &[&set, "CLIENT LIST"], &[&shown]);
        expect(&mut client, &["MULTI"], &[r#""MULTI""#]);
        expect(&mut client, &[&set, "EXEC"], &[&shown, r#""EXEC""#]);
        let script = "redis.call('get',KEYS[1])";
        let shown = format!(r#""EVAL" "{script}" "1" "{key}""#);
        let inner = format!(r#"[0 lua] "get" "{key}""#);
        expect(&mut client, &[&format!(r#"EVAL "{script}" 1 {key}"#)], &[&shown, &inner]);
    }
    let hidden = r#""(redacted)" "(redacted)""#;
    expect(&mut client, &["AUTH a b"], &[&format!(r#""AUTH" {hidden}"#)]);
    expect(&mut client, &["HELLO 9 auth a b"], &[&format!(r#""HELLO" "9" "auth" {hidden}"#)]);
    let refusal = monitors[0].call(&["GET", &server.key("k", 1)]);
    assert_eq!(refusal.error(), "ERR Replica can't interact with the keyspace");
    assert_eq!(monitors[0].run("RESET").text(), "RESET");
    client.run("PING");
    assert_eq!(monitors[0].run("PING").text(), "PONG");
}

#[test]
fn a_monitor_may_be_idle_but_must_read() {
    let builder = Ruvio::builder().shards(2).env("RUVIO_IDLE_TIMEOUT_MS", 1000);
    let server = builder.env("RUVIO_MAX_OUTPUT_BUFFER_BYTES", 1 << 20).start();
    let mut monitor = server.client();
    monitor.run("MONITOR");
    assert!(server.client().is_closed());
    let (mut writer, key, value) = (server.client_of(1), server.key("k", 1), "v".repeat(256 << 10));
    writer.run("PING");
    assert!(monitor.read().text().ends_with(r#""PING""#));
    eventually("the monitor is cut off", || {
        assert_eq!(writer.call(&["SET", &key, &value]), Value::ok());
        writer.info("connected_clients") == "1"
    });
}
