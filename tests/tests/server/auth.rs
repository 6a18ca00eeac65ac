//! Signing in, and what a client can do and make the server hold before it has.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use ruvio_tests::{Client, Ruvio, Value, encode};

const PASSWORD: &str = "open-sesame";

fn locked(shards: usize) -> Ruvio {
    Ruvio::builder().shards(shards).env("RUVIO_REQUIREPASS", PASSWORD).start()
}

fn locked_with_tls() -> Ruvio {
    Ruvio::builder().tls().env("RUVIO_REQUIREPASS", PASSWORD).start()
}

fn signed_in(server: &Ruvio) -> Client {
    let mut client = server.client();
    assert_eq!(client.call(&["AUTH", PASSWORD]), Value::ok());
    client
}

/// What COMMAND says of each command that can be run, subcommands in place of their containers.
pub(crate) fn all_commands(client: &mut Client) -> Vec<Value> {
    let runnable = |row: &Value| match row.items()[9].items() {
        [] => vec![row.clone()],
        subcommands => subcommands.to_vec(),
    };
    client.run("COMMAND").items().iter().flat_map(runnable).collect()
}

/// The shortest request for the command of `row`, with every argument `2`.
pub(crate) fn shortest_call(row: &Value) -> Vec<&str> {
    let mut words = Vec::from_iter(row.items()[0].text().split('|'));
    words.resize(row.items()[1].integer().unsigned_abs() as usize, "2");
    words
}

#[test]
fn every_command_is_refused_before_auth() {
    let server = locked(2);
    let (commands, mut allowed) = (all_commands(&mut signed_in(&server)), Vec::new());
    assert!(commands.len() > 250);
    for row in &commands {
        let reply = server.client().call(&shortest_call(row));
        if !reply.to_string().ends_with("NOAUTH Authentication required.") {
            allowed.push(row.items()[0].text());
        }
    }
    allowed.sort_unstable();
    assert_eq!(allowed, ["auth", "hello", "quit", "reset"]);
}

#[test]
fn auth_and_hello_sign_in_and_reset_signs_out() {
    let server = locked(2);
    let (mut client, key) = (server.client(), server.key("k", 1));
    assert!(client.run("HELLO 3").error().starts_with("NOAUTH HELLO must be called"));
    client.transcript(&format!(
        r#"
        > AUTH wrong
        (error) WRONGPASS invalid username-password pair or user is disabled.
        > AUTH nobody {PASSWORD}
        (error) WRONGPASS invalid username-password pair or user is disabled.
        > AUTH {PASSWORD}
        OK
        > AUTH wrong
        (error) WRONGPASS invalid username-password pair or user is disabled.
        > INCR {key}
        (integer) 1
        > RESET
        RESET
        > INCR {key}
        (error) NOAUTH Authentication required.
        "#
    ));
    let hello = client.call(&["HELLO", "3", "AUTH", "default", PASSWORD]);
    assert_eq!(hello.field("proto").integer(), 3);
    assert_eq!(client.call(&["INCR", &key]).integer(), 2);
    assert_eq!(client.info("acl_access_denied_auth"), "3");
}

#[test]
fn only_small_requests_are_read_before_auth() {
    [locked(1), locked_with_tls()].iter().for_each(refuses_large_requests);
}

fn refuses_large_requests(server: &Ruvio) {
    let bulk = format!("$16000\r\n{}\r\n", "x".repeat(16_000));
    for (request, cause) in [
        ("*11\r\n".to_owned(), "multibulk"),
        ("*1\r\n$16385\r\n".to_owned(), "bulk"),
        (format!("*3\r\n{bulk}$16000\r\n"), "bulk"),
        ("x".repeat(18 << 10), "bulk"),
    ] {
        let mut client = server.client();
        client.send_raw(request);
        let expected = format!("ERR Protocol error: unauthenticated {cause} length");
        assert_eq!(client.read().error(), expected);
        assert!(client.is_closed());
    }
}

#[test]
fn a_large_request_may_come_right_behind_auth() {
    let server = locked(1);
    let value = "x".repeat(100_000);
    let many = [&["DEL"][..], &["absent"; 20]].concat();
    let requests = [vec!["AUTH", PASSWORD], many, vec!["SET", "k", &value]];
    let replies = server.client().try_pipeline(&requests).unwrap();
    assert_eq!(replies, [Value::ok(), Value::Integer(0), Value::ok()]);
}

#[test]
fn a_client_that_neither_signs_in_nor_reads_is_not_buffered_for() {
    [locked(1), locked_with_tls()].iter().for_each(stops_reading_a_flood);
}

fn stops_reading_a_flood(server: &Ruvio) {
    let mut client = server.client();
    client.socket().set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    // The error for an unknown command quotes it, so the replies soon fill the socket.
    let requests = encode(&["x".repeat(100), "y".repeat(100)]).repeat(1000);
    assert!((0..256).any(|_| client.try_send_raw(&requests).is_err()), "it was all read");

    let list = signed_in(server).run("CLIENT LIST");
    let first = |field| list.text().split(' ').find_map(|word| word.strip_prefix(field)).unwrap();
    let bytes = |field| first(field).parse::<usize>().unwrap();
    assert!(bytes("qbuf=") <= 32 << 10 && bytes("obl=") <= 2 << 10, "{list}");
}

#[test]
fn no_password_is_shown() {
    let builder = Ruvio::builder().shards(2).flag("--requirepass", PASSWORD);
    let server = builder.args(["--write-config"]).start();
    let (mut monitor, mut client) = (signed_in(&server), server.client_of(1));
    assert_eq!(monitor.run("MONITOR"), Value::ok());
    client.pipeline([
        "AUTH wrong-sesame",
        "AUTH default open-sesame",
        "HELLO 2 AUTH default wrong-sesame",
        "ACL SETUSER app on >app-sesame",
        "MULTI",
        "AUTH open-sesame",
        "EXEC",
    ]);
    let asked =
        ["CONFIG GET *", "ACL LOG", "ACL LIST", "CLIENT LIST", "INFO everything", "ECHO end"];
    let mut shown = String::from_iter(client.pipeline(asked).iter().map(Value::to_string));
    while !shown.ends_with(r#""ECHO" "end""#) {
        shown += monitor.read().text();
    }
    assert!(server.stop().success());
    shown += &server.log();
    assert!(shown.contains(r#""AUTH" "(redacted)""#) && !shown.contains("sesame"), "{shown}");

    let config = server.dir().join("ruvio.toml");
    assert!(std::fs::read_to_string(&config).unwrap().contains(PASSWORD));
    assert_eq!(config.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
