//! The pages, and who may ask for them.

use std::fs;

use ruvio_tests::Ruvio;
use serde_json::json;

use crate::browser::Ui;

#[test]
fn every_asset_is_served_and_nothing_else() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let page = ui.browser().get("/");
    assert_eq!(page.header("content-type"), "text/html; charset=utf-8");
    assert_eq!(page.header("x-frame-options"), "DENY");
    assert!(page.header("content-security-policy").starts_with("default-src 'self';"));
    for file in fs::read_dir("assets").unwrap().map(Result::unwrap) {
        let path = format!("/{}", file.file_name().display());
        assert_eq!(
            ui.browser().get(&path).body,
            fs::read_to_string(file.path()).unwrap(),
            "{path}"
        );
    }
    for path in ["/missing.js", "/../Cargo.toml", "/../assets/index.html", "/api", "//index.html"] {
        ui.browser().get(path).assert_refused(404, "no such page");
    }
}

#[test]
fn only_its_own_host_names_are_answered() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &["--allow-host", "ops.example,db.example"]);
    let mut browser = ui.browser();
    for (status, hosts) in [
        (401, ["localhost:1", "[::1]:8379", "127.0.0.1", "OPS.example", "db.example:443"]),
        (403, ["other.example", "localhost.other.example", "192.0.2.1", "", "ö"]),
    ] {
        for host in hosts {
            browser.host = host.to_owned();
            assert_eq!(browser.get("/api/session").status, status, "{host}");
        }
    }
}

#[test]
fn other_sites_are_refused_even_with_the_cookie() {
    let server = Ruvio::start(1);
    let ui = Ui::start(&server, &[]);
    let browser = ui.signed_in("", "");
    for (name, value) in [
        ("Origin", "http://other.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ] {
        let stranger = browser.with(name, value);
        stranger.batch(0, None, &["SET k v"]).assert_refused(403, "other sites");
        stranger.get("/api/listen?channel=c").assert_refused(403, "other sites");
    }
    let form = browser.with("Content-Type", "text/plain");
    form.send("POST /api/sign-out", "").assert_refused(415, "application/json");

    let own = browser.with("Origin", &format!("http://{}", browser.host));
    assert_eq!(own.with("Sec-Fetch-Site", "same-origin").run(&["GET k"]), json!([null]));
}

#[test]
fn beyond_this_host_nobody_gets_in_without_a_password() {
    let server = Ruvio::start(1);
    let mut admin = server.client();
    admin.run("ACL SETUSER ann on >secret ~* +@all");
    admin.run("ACL SETUSER open on nopass ~* +@all");
    let uis = [["--allow-host", "ops.example"], ["--listen", "0.0.0.0:0"]]
        .map(|flags| Ui::start(&server, &flags));
    for ui in &uis {
        for (user, password) in [("", ""), ("default", "any"), ("ann", "secret")] {
            ui.browser().sign_in(user, password).assert_refused(403, "needs no password");
        }
    }
    admin.run("ACL SETUSER default >other");
    for ui in &uis {
        ui.browser().sign_in("open", "any").assert_refused(403, "needs no password");
        assert_eq!(ui.signed_in("ann", "secret").run(&["ACL WHOAMI"]), json!(["ann"]));
    }
}
