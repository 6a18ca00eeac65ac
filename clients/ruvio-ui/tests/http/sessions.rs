//! Signing in and out, and what a session may do.

use ruvio_tests::{Ruvio, eventually, pem_file};
use serde_json::json;

use crate::browser::{Ui, assert_error};

#[test]
fn signing_in_is_the_servers_auth() {
    let server = Ruvio::builder().flag("--requirepass", "sésame").start();
    let ui = Ui::start(&server, &[]);
    let stranger = ui.browser().with("Cookie", &format!("ruvio-ui-{}=guess", ui.port));
    stranger.get("/api/session").assert_refused(401, "not signed in");
    stranger.get("/api/listen?channel=c").assert_refused(401, "not signed in");
    stranger.batch(0, None, &["PING"]).assert_refused(401, "not signed in");
    stranger.sign_in("", "").assert_refused(401, "NOAUTH");
    stranger.sign_in("", "mistake").assert_refused(401, "WRONGPASS");
    stranger.sign_in("", &"x".repeat(16 << 10)).assert_refused(413, "over 16 KiB");

    let answer = stranger.sign_in("", "sésame");
    assert!(answer.header("set-cookie").ends_with("; HttpOnly; SameSite=Strict"));
    let address = format!("127.0.0.1:{}", server.port());
    let facts = json!({ "server": address, "user": "default", "shards": 1, "databases": 16 });
    assert_eq!(answer.json(), facts);

    let browser = ui.signed_in("default", "sésame");
    assert_eq!(browser.get("/api/session").json(), facts);
    assert!(browser.post("/api/sign-out", &json!({})).header("set-cookie").contains("Max-Age=0"));
    browser.get("/api/session").assert_refused(401, "not signed in");
    assert!(["sésame", "mistake"].iter().all(|secret| !ui.process.log().contains(secret)));
}

#[test]
fn a_session_has_its_users_rights_and_ends_with_the_user() {
    let server = Ruvio::start(2);
    let mut admin = server.client();
    admin.run("ACL SETUSER reader on >secret ~public:* +get +cluster|slots");
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("reader", "secret");
    let replies = browser.run(&["GET public:a", "GET private", "FLUSHALL"]);
    assert_eq!(replies[0], json!(null));
    assert_error(&replies[1], "NOPERM");
    assert_error(&replies[2], "NOPERM");

    admin.run("ACL DELUSER reader");
    eventually("the session to end", || browser.batch(0, None, &["GET public:a"]).status == 401);
    browser.get("/api/session").assert_refused(401, "not signed in");
}

#[test]
fn a_disabled_users_session_lasts_until_its_connections_are_killed() {
    let server = Ruvio::start(2);
    let mut admin = server.client();
    admin.run("ACL SETUSER ann on >secret +@all");
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("ann", "secret");
    let status = || browser.batch(0, None, &["PING"]).status;
    admin.run("ACL SETUSER ann off");
    assert_eq!(status(), 200);
    ui.browser().sign_in("ann", "secret").assert_refused(401, "WRONGPASS");

    for shard in 0..2 {
        server.client_of(shard).run("CLIENT KILL USER ann");
    }
    eventually("the session to end", || status() == 401);
    browser.get("/api/session").assert_refused(401, "not signed in");
}

#[test]
fn a_session_expires_and_lets_go_of_its_connections() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &["--session-lifetime", "1s"]);
    let (browser, mut admin) = (ui.signed_in("", ""), server.client());
    eventually("the connections to close", || admin.info("connected_clients") == "1");
    browser.get("/api/session").assert_refused(401, "not signed in");
}

#[test]
fn one_session_too_many_ends_the_stalest() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let browsers: Vec<_> = (0..32).map(|_| ui.signed_in("", "")).collect();
    browsers[0].get("/api/session");
    ui.signed_in("", "");
    let statuses = [0, 1, 2].map(|index| browsers[index].get("/api/session").status);
    assert_eq!(statuses, [200, 401, 200]);
}

#[test]
fn a_request_cannot_name_another_server() {
    let (server, other) = (Ruvio::start(1), Ruvio::start(1));
    other.client().run("SET k other");
    let ui = Ui::start(&server, &[]);
    let mut browser = ui.signed_in("", "");
    browser.host = format!("127.0.0.1:{}", other.port());
    let batch = json!({ "server": browser.host, "database": 0, "commands": [["GET", "k"]] });
    assert_eq!(browser.post("/api/commands", &batch).replies(), json!([null]));
    let beyond = other.port().wrapping_sub(server.port()).into();
    browser.batch(0, Some(beyond), &["GET k"]).assert_refused(400, "no shard");
}

#[test]
fn it_speaks_tls_to_the_server_and_lends_its_certificate_to_no_stranger() {
    let [ca, certificate, key] = ["ca.crt", "client.crt", "client.key"].map(pem_file);
    let server = Ruvio::builder().shards(2).tls().flag("--tls-client-ca", &ca);
    let server = server.toml("[[security.users]]\nname = 'ann'\nrules = 'on >secret +@all'");
    let server = server.env("RUVIO_TLS_CLIENT_AUTH", true).start();
    let ui = Ui::start(&server, &["--tls-ca", &ca, "--tls-cert", &certificate, "--tls-key", &key]);
    let replies = ui.signed_in("ann", "secret").batch(0, Some(1), &["PING"]).replies();
    assert_eq!(replies, json!([{ "status": "PONG" }]));
    ui.browser().sign_in("", "").assert_refused(403, "needs no password");

    let uncertified = Ui::start(&server, &["--tls-ca", &ca]);
    uncertified.browser().sign_in("ann", "secret").assert_refused(502, "cannot connect");
}
