//! Users: where they come from, and that they are the same on every shard whatever befalls it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::thread;

use ruvio_tests::{Ruvio, Value};

const SHARDS: usize = 3;
const APP: &str = "[[security.users]]\nname = 'app'\nrules = 'on >hunter2 ~app:* +@read'";

fn field(server: &Ruvio, shard: usize, user: &str, name: &str) -> String {
    let mut client = server.client_of(shard).resp3();
    client.run(&format!("ACL GETUSER {user}")).field(name).text().to_owned()
}

fn names(server: &Ruvio, shard: usize) -> String {
    let users = server.client_of(shard).run("ACL USERS");
    Vec::from_iter(users.items().iter().map(Value::text)).join(" ")
}

fn with_acl_file(shards: usize) -> Ruvio {
    Ruvio::builder().shards(shards).toml(APP).env("RUVIO_ACL_FILE", "users.acl").start()
}

#[test]
fn a_change_on_any_port_is_in_force_on_all_once_it_is_answered() {
    let server = Ruvio::start(SHARDS);
    let mut clients = Vec::from_iter((0..SHARDS).map(|shard| server.client_of(shard)));
    for round in 0..30 {
        let check = format!("ACL DRYRUN u GET k{round}");
        let change = format!("ACL SETUSER u reset +get ~k{round}");
        let replies = clients[round % SHARDS].pipeline([&change, &check]);
        assert_eq!(replies, [Value::ok(), Value::ok()]);
        clients.iter_mut().for_each(|client| assert_eq!(client.run(&check), Value::ok()));
    }
}

#[test]
fn concurrent_changes_to_one_user_lose_no_rule() {
    const RULES: usize = 50;
    let server = Ruvio::start(SHARDS);
    thread::scope(|scope| {
        for shard in 0..SHARDS {
            let mut client = server.client_of(shard);
            scope.spawn(move || {
                for rule in 0..RULES {
                    // Another namespace's updates come between those of the user.
                    client.run(&format!("SCRIPT LOAD 'return {shard}{rule}'"));
                    assert_eq!(client.run(&format!("ACL SETUSER u ~{shard}:{rule}")), Value::ok());
                }
            });
        }
    });
    for shard in 0..SHARDS {
        assert_eq!(field(&server, shard, "u", "keys").split(' ').count(), SHARDS * RULES);
    }
}

#[test]
fn changes_outlive_every_worker_but_not_the_server() {
    for shards in [1, SHARDS] {
        let mut server = Ruvio::builder().shards(shards).toml(APP).start();
        let mut client = server.client_of(shards - 1);
        assert_eq!(client.run("ACL SETUSER new on ~a (~b +get)"), Value::ok());
        assert_eq!(client.run("ACL DELUSER app").integer(), 1);
        for shard in 0..shards {
            server.replace_worker(shard);
        }
        assert_eq!(server.client().run("ACL SETUSER new ~c"), Value::ok());
        for shard in 0..shards {
            assert_eq!(names(&server, shard), "default new");
            assert_eq!(field(&server, shard, "new", "keys"), "~a ~c");
        }
        server.restart();
        assert_eq!(names(&server, 0), "app default");
    }
}

#[test]
fn a_saved_file_is_private_holds_no_password_and_is_the_next_list() {
    let mut server = with_acl_file(SHARDS);
    let mut client = server.client_of(1);
    assert_eq!(client.run("ACL SETUSER new on >hunter2 (~b +get)"), Value::ok());
    assert_eq!(client.run("ACL DELUSER app").integer(), 1);
    assert_eq!(client.run("ACL SAVE"), Value::ok());
    let (path, saved) = (server.dir().join("users.acl"), client.run("ACL GETUSER new"));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(&path).unwrap().contains("hunter2"));
    server.restart();
    assert_eq!(names(&server, 2), "default new");
    assert_eq!(server.client_of(2).run("ACL GETUSER new"), saved);
}

#[test]
fn a_file_loads_however_it_was_typed_and_only_as_a_whole() {
    let server = with_acl_file(SHARDS);
    let load = |text: &str| {
        fs::write(server.dir().join("users.acl"), text).unwrap();
        server.client_of(1).run("ACL LOAD")
    };
    let mut lists = [
        "user a on >pw ~a (+get ~b)\nuser b off\n",
        "\u{feff}user a on >pw ~a (+get ~b)\r\n\r\nuser b off",
        "# Users\r  USER\ta  on >pw ~a ( +get ~b ) # ours\r#user c\ruser b off \r",
    ]
    .map(|text| {
        assert_eq!(load(text), Value::ok());
        server.client_of(2).pipeline(["ACL LIST", "ACL GETUSER a"])
    })
    .to_vec();
    lists.dedup();
    assert_eq!(lists.len(), 1);
    let refusal = load("user c on\nuser c off\nuser d +nothing");
    assert!(refusal.error().contains("line 2: Duplicate user 'c' found"), "{refusal}");
    assert!(refusal.error().contains("line 3: user 'd', rule 1 (+nothing)"), "{refusal}");
    assert_eq!(names(&server, 0), "a b default");
}

#[test]
fn a_bad_user_stops_the_start_and_no_password_is_logged() {
    for (rules, complaint) in [
        ("on >hunter2 ~a +gte", "user 'bad', rule 4 (+gte): Unknown command"),
        ("on hunter2", "user 'bad', rule 2: Syntax error"),
        (">my -hunter2", "user 'bad', rule 2: Unknown command"),
        ("(+get >hunter2)", "user 'bad', rule 1: Syntax error"),
    ] {
        let entry = format!("[[security.users]]\nname = 'bad'\nrules = '{rules}'");
        let server = Ruvio::builder().toml(APP).toml(&entry).spawn();
        assert!(!server.wait_for_exit().success());
        let log = server.log();
        assert!(log.contains(&format!("line 4: {complaint}")) && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn a_monitor_sees_no_rule() {
    let server = Ruvio::start(1);
    let mut monitor = server.client();
    assert_eq!(monitor.run("MONITOR"), Value::ok());
    server.client().pipeline(["ACL SETUSER u >hunter2", "ECHO end"]);
    loop {
        let line = monitor.read().to_string();
        assert!(!line.contains("hunter2"), "{line}");
        if line.contains("end") {
            break;
        }
    }
}
