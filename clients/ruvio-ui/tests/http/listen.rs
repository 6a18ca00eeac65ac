//! Streams of messages and of keyspace events.

use ruvio_tests::{Ruvio, eventually};
use serde_json::{Value, json};

use crate::browser::{Ui, assert_error};

#[test]
fn a_stream_carries_messages_until_its_session_ends() {
    let server = Ruvio::start(2);
    let ui = Ui::start(&server, &[]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    let mut events = browser.listen("channel=caf%C3%A9&pattern=log.*");
    admin.run(r#"PUBLISH "caf\xe9" "\xff\n\ndata""#);
    assert_eq!(events.next(), json!({ "channel": "café", "payload": "\u{ff}\n\ndata" }));
    admin.run("PUBLISH log.web up");
    assert_eq!(events.next(), json!({ "channel": "log.web", "payload": "up" }));

    browser.post("/api/sign-out", &json!({}));
    assert_error(&events.next(), "not signed in");
    assert_eq!(events.next(), Value::Null);
}

#[test]
fn expired_keys_are_heard_on_all_shards_or_on_one() {
    let server = Ruvio::builder().shards(2).env("RUVIO_NOTIFY_KEYSPACE_EVENTS", "Exe").start();
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    let mut all = browser.listen("event=expired&database=0");
    let mut second = browser.listen("event=expired&database=0&shard=1");
    for key in [server.key("k", 0), server.key("k", 1)] {
        server.client().run(&format!("SET {key} v PX 1"));
        assert_eq!(all.next(), json!({ "channel": "__keyevent@0__:expired", "payload": key }));
    }
    assert_eq!(second.next()["payload"], server.key("k", 1));
}

#[test]
fn a_refusal_is_an_event() {
    let server = Ruvio::start(1);
    server.client().run("ACL SETUSER deaf on >secret resetchannels +@all");
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("deaf", "secret");
    for (query, reason) in [
        ("channel=news", "NOPERM"),
        ("", "name a channel"),
        ("event=born&database=0", "expired or evicted"),
        ("event=evicted&database=0&shard=1", "no shard 1"),
    ] {
        assert_error(&browser.listen(query).next(), reason);
    }
}

#[test]
fn streams_are_bounded_and_one_that_is_left_unsubscribes() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    let streams: Vec<_> = (0..32).map(|_| browser.listen("channel=c")).collect();
    assert_error(&browser.listen("channel=c").next(), "too many listeners");
    drop(streams);
    eventually("the subscribers to go", || admin.run("PUBSUB CHANNELS").items().is_empty());
}
