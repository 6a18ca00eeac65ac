//! Pipelines: their replies, where they go, what they may not do, and their bounds.

use std::thread;

use ruvio_tests::{Ruvio, eventually};
use serde_json::json;

use crate::browser::{Ui, assert_error};

#[test]
fn replies_keep_their_shape_and_their_bytes() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    let replies = browser.run(&[
        r#"SET k "\x00\xff<b>""#,
        "MGET k missing",
        "INCRBY n 9223372036854775807",
        "INCR k",
    ]);
    let error = json!({ "error": "ERR value is not an integer or out of range" });
    let integer = json!({ "integer": "9223372036854775807" });
    assert_eq!(replies, json!([{ "status": "OK" }, ["\0\u{ff}<b>", null], integer, error]));
    assert_eq!(server.client().run("GET k").bytes(), b"\0\xff<b>");

    assert_eq!(browser.batch(1, None, &["GET k"]).replies(), json!([null]));
    assert_eq!(browser.run(&["STRLEN k"]), json!([{ "integer": "5" }]));
    browser.batch(16, None, &["GET k"]).assert_refused(400, "out of range");
    let wide = json!({ "database": 0, "commands": [["GET", "€"]] });
    browser.post("/api/commands", &wide).assert_refused(400, "0 to 255");
}

#[test]
fn commands_go_to_the_shard_that_is_named_or_that_owns_the_key() {
    let server = Ruvio::start(4);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    let facts = browser.get("/api/session").json();
    assert_eq!((&facts["shards"], &facts["databases"]), (&json!(4), &json!(1)));
    for shard in 0..4 {
        let key = server.key("k", shard);
        let replies =
            browser.run(&["MULTI", &format!("SET {key} v"), &format!("GET {key}"), "EXEC"]);
        assert_eq!(replies[3], json!([{ "status": "OK" }, "v"]));
        assert_eq!(browser.run(&[&format!("GET {key}")]), json!(["v"]));
        assert_eq!(browser.batch(0, Some(shard), &["KEYS *"]).replies(), json!([[key]]));
    }
    browser.batch(0, Some(4), &["PING"]).assert_refused(400, "no shard 4");
    assert_eq!(browser.batch(1, None, &["PING"]).status, 400);

    server.replace_worker(2);
    let keys = || browser.batch(0, Some(2), &["DBSIZE"]).json()["replies"][0].take();
    eventually("the shard to answer", || keys().get("integer").is_some());
}

#[test]
fn nothing_changes_a_shared_connection() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    browser.run(&["SET k v"]);
    for line in [
        "select 1",
        "AUTH default x",
        "HELLO 3",
        "SUBSCRIBE c",
        "MONITOR",
        "RESET",
        "QUIT",
        "WATCH k",
        "Client Reply OFF",
        "CHANGES SUBSCRIBE",
        "",
    ] {
        let replies = browser.run(&[line, "GET k"]);
        assert_error(&replies[0], "not sent");
        assert_eq!(replies[1], "v");
    }
    for lines in [
        &["MULTI", "DEL k"][..],
        &["MULTI", "DEL k", "EXEC now"],
        &["MULTI", "SELECT 1", "DEL k", "EXEC"],
    ] {
        let replies = browser.run(lines);
        (0..lines.len()).for_each(|index| assert_error(&replies[index], "not sent"));
        assert_eq!(browser.run(&["GET k"]), json!(["v"]));
    }
}

#[test]
fn a_transaction_that_could_not_be_closed_is_not_inherited() {
    let server = Ruvio::start(1);
    server.client().run("ACL SETUSER ann on >secret +@all -discard");
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("ann", "secret");
    assert_error(&browser.run(&["MULTI", "DISCARD"])[1], "NOPERM");
    assert_eq!(browser.run(&["ECHO next"]), json!(["next"]));
}

#[test]
fn a_long_request_keeps_its_order_and_has_a_bound() {
    let server = Ruvio::start(2);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    let counts = ["INCR n"; 40];
    let replies = browser.run(&[&counts[..], &["MULTI"], &counts, &["EXEC"], &counts].concat());
    let ends = [&replies[39], &replies[81][39], &replies[121]].map(|reply| &reply["integer"]);
    assert_eq!(ends, ["40", "80", "120"]);
    browser.batch(0, None, &["PING"; 10_001]).assert_refused(400, "over 10000 commands");
}

#[test]
fn a_huge_reply_becomes_an_error() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    for part in 0..9 {
        server.client().run(&format!("SETRANGE {{big}} {} x", part << 20));
    }
    assert_error(&browser.run(&["GET {big}"])[0], "8 MiB");
    assert_eq!(browser.run(&["GETRANGE {big} 0 0"]), json!(["x"]));
}

#[test]
fn a_blocked_command_holds_up_no_other() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    thread::scope(|scope| {
        let blocked = scope.spawn(|| browser.run(&["BLPOP jobs 0"]));
        eventually("BLPOP to block", || admin.info("blocked_clients") == "1");
        assert_eq!(browser.run(&["RPUSH jobs a"]), json!([{ "integer": "1" }]));
        assert_eq!(blocked.join().unwrap(), json!([["jobs", "a"]]));
    });
}

#[test]
fn a_long_request_stops_at_a_sign_out() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    let commands = [&["BLPOP jobs 0"][..], &["PING"; 15], &["SET late 1"]].concat();
    thread::scope(|scope| {
        let blocked = scope.spawn(|| browser.batch(0, None, &commands));
        eventually("BLPOP to block", || admin.info("blocked_clients") == "1");
        browser.post("/api/sign-out", &json!({}));
        admin.run("RPUSH jobs a");
        blocked.join().unwrap().assert_refused(401, "after 16 commands");
    });
    assert_eq!(ui.signed_in("", "").run(&["GET late"]), json!([null]));
}

#[test]
fn a_command_that_blocks_for_too_long_is_given_up() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &["--command-timeout", "1s"]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    browser.batch(0, None, &["BLPOP jobs 0"]).assert_refused(502, "unknown");
    eventually("the wait to end", || admin.info("blocked_clients") == "0");
    assert_eq!(browser.run(&["ECHO next"]), json!(["next"]));
}
