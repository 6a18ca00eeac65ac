//! A user's rights hold wherever its commands run, and follow changes at once.

use ruvio_tests::{Client, Ruvio, Value, eventually};

use crate::auth::{all_commands, shortest_call};

const NO_KEY: &str = "NOPERM No permissions to access a key";

fn set_user(server: &Ruvio, rules: &str) {
    assert_eq!(server.client().run(&format!("ACL SETUSER app {rules}")), Value::ok());
}

/// A client of the first port, signed in as a new user `app` with `rules`.
fn app(server: &Ruvio, rules: &str) -> Client {
    set_user(server, &format!("on >secret {rules}"));
    let mut client = server.client();
    assert_eq!(client.run("AUTH app secret"), Value::ok());
    client
}

/// Of each entry of ACL LOG: its count, reason, context and object.
fn refusals(client: &mut Client) -> Vec<String> {
    let summary = |entry: &Value| {
        let [reason, context, object] =
            ["reason", "context", "object"].map(|name| entry.field(name).text());
        format!("{} {reason} {context} {object}", entry.field("count").integer())
    };
    client.run("ACL LOG").items().iter().map(summary).collect()
}

#[test]
fn each_key_of_every_command_is_checked() {
    let server = Ruvio::start(2);
    let (mut admin, mut client) = (server.client(), app(&server, "+@all ~2 ~STORE*"));
    let endings: [&[&str]; 4] = [&[], &["2"; 4], &["STORE", "2"], &["STOREDIST", "2"]];
    for row in all_commands(&mut admin) {
        let shortest = match row.items()[0].text() {
            "xread" => vec!["XREAD", "STREAMS", "2", "2"],
            "xreadgroup" => vec!["XREADGROUP", "GROUP", "2", "2", "STREAMS", "2", "2"],
            _ => shortest_call(&row),
        };
        let mut places = 0;
        for words in endings.map(|ending| [&shortest, ending].concat()) {
            for place in 1..words.len() {
                let mut words = words.clone();
                words[place] = "foreign";
                let keys = admin.call(&[&["COMMAND", "GETKEYS"], &words[..]].concat());
                if !keys.is_error() && keys.items().contains(&Value::bulk("foreign")) {
                    assert_eq!(client.call(&words).error(), NO_KEY, "{words:?}");
                    places += 1;
                }
            }
        }
        let specs = row.items()[8].items().iter().map(Value::to_string);
        let specs = specs.filter(|spec| !spec.contains("not_key") && !spec.contains("unknown"));
        assert!(places >= specs.count(), "a key of {shortest:?} was not tried");
    }
}

#[test]
fn rights_hold_in_scripts_transactions_and_sort_on_any_shard() {
    let server = Ruvio::start(2);
    let mut client = app(&server, "+@all -incr ~*:mine &news (+ttl ~*)");
    for shard in 0..2 {
        let tag = format!("{{{}}}", server.key("tag", shard));
        client.transcript(&format!(
            r#"
            > RPUSH {tag}:mine 1
            (integer) 1
            > GET {tag}:other
            (error) {NO_KEY}
            > EVAL "return redis.pcall('GET', ARGV[1])" 1 {tag}:mine {tag}:other
            (error) ERR ACL failure in script: No permissions to access a key
            > EVAL "return redis.pcall('PUBLISH', 'gossip', 1)" 1 {tag}:mine
            (error) ERR ACL failure in script: No permissions to access a channel
            > EVAL "return redis.acl_check_cmd('INCR', KEYS[1])" 1 {tag}:mine
            (nil)
            > EVAL "return redis.acl_check_cmd('LLEN', KEYS[1])" 1 {tag}:mine
            (integer) 1
            > SORT {tag}:mine BY {tag}:*
            (error) ERR BY option of SORT denied due to insufficient ACL permissions.
            > SORT_RO {tag}:mine GET {tag}:*
            (error) ERR GET option of SORT denied due to insufficient ACL permissions.
            > SORT {tag}:mine STORE {tag}:other
            (error) {NO_KEY}
            > MULTI
            OK
            > INCR {tag}:mine
            (error) NOPERM User app has no permissions to run the 'incr' command
            > EXEC
            (error) EXECABORT Transaction discarded because of previous errors.
            "#
        ));
    }
    let counts =
        ["cmd", "key", "channel"].map(|it| client.info(&format!("acl_access_denied_{it}")));
    assert_eq!(counts, ["2", "6", "2"]);
    assert!(refusals(&mut client).contains(&"2 channel lua gossip".to_owned()));
    assert!(refusals(&mut server.client_of(1)).is_empty());
}

#[test]
fn the_owner_follows_a_client_from_user_to_user() {
    let server = Ruvio::start(2);
    let (mut client, key) = (app(&server, "+@all -incr ~*"), server.key("k", 1));
    let count = format!(r#"EVAL "return redis.pcall('INCR', KEYS[1])" 1 {key}"#);
    let replies = client.pipeline([
        &count,
        "AUTH default x",
        &count,
        "AUTH app secret",
        &count,
        "RESET",
        &count,
    ]);
    let refused = Vec::from_iter(replies.iter().step_by(2).map(Value::is_error));
    assert_eq!(refused, [true, false, true, false]);

    assert_eq!(client.run("AUTH app secret"), Value::ok());
    server.replace_worker(1);
    assert!(client.run(&count).error().starts_with("ERR ACL failure in script: User app"));
}

#[test]
fn a_right_that_is_revoked_stops_what_was_queued_or_is_waiting() {
    let server = Ruvio::start(2);
    for key in [server.key("k", 0), server.key("k", 1)] {
        let (mut queuer, mut waiter) = (app(&server, "+@all ~*"), app(&server, ""));
        queuer.pipeline(["MULTI".to_owned(), format!("DEL {key}"), format!("LLEN {key}")]);
        waiter.send_raw(format!("BLPOP {key} 0\r\nDEL {key}\r\n"));
        let mut admin = server.client();
        eventually("the client waits", || admin.info("blocked_clients") == "1");
        set_user(&server, "-del -blpop");
        assert_eq!(admin.call(&["RPUSH", &key, "x"]).integer(), 1);

        assert!(waiter.read().error().ends_with("run the 'blpop' command"));
        assert!(waiter.read().error().ends_with("run the 'del' command"));
        let results = queuer.run("EXEC");
        assert!(results.items()[0].error().starts_with("NOPERM ACLs rules changed"));
        assert_eq!(results.items()[1].integer(), 1);
    }
}

#[test]
fn a_client_is_under_its_own_new_rules_at_once() {
    let server = Ruvio::start(2);
    let mut client = app(&server, "+@all ~* &*");
    let replies = client.pipeline(["ACL SETUSER app -ping", "PING", "ACL DELUSER app"]);
    assert!(replies[1].error().starts_with("NOPERM"));
    assert_eq!(replies[2].integer(), 1);
    assert!(client.is_closed());
}

#[test]
fn connections_end_with_their_user_or_channel() {
    let server = Ruvio::start(2);
    let (mut kept, mut lost) = (app(&server, "+@all &kept &lost"), app(&server, ""));
    kept.run("SUBSCRIBE kept");
    lost.run("SUBSCRIBE kept lost");
    lost.read();
    let mut admin = server.client_of(1);
    assert_eq!(admin.run("ACL SETUSER app resetchannels &kept"), Value::ok());
    assert!(lost.is_closed());
    assert!(!kept.run("PING").is_error());
    assert!(server.client().run("CLIENT LIST TYPE pubsub").text().contains(" user=app "));

    // A namesake does not inherit them.
    admin.pipeline(["ACL DELUSER app", "ACL SETUSER app on nopass +@all &*"]);
    assert!(kept.is_closed());

    let mut killed = app(&server, "");
    assert_eq!(server.client().run("CLIENT KILL USER app").integer(), 1);
    assert!(killed.is_closed());
}

#[test]
fn a_restarted_worker_asks_for_a_password_that_was_set_at_run_time() {
    let server = Ruvio::start(2);
    let (pid, mut admin) = (server.worker_pids()[1], server.client());
    assert_eq!(admin.run("ACL SETUSER default >secret"), Value::ok());
    ruvio_tests::signal(pid, ruvio_tests::Signal::SIGKILL);
    eventually("the new worker answers", || {
        let reply = server.client_of(1).try_call(&["PING"]);
        reply.inspect(|reply| assert!(reply.error().starts_with("NOAUTH"))).is_ok()
    });
}

#[test]
fn a_shared_port_has_one_bounded_log() {
    let server = Ruvio::builder().shards(2).flag("--port-mode", "single").start();
    let mut client = app(&server, "+get");
    client.pipeline((0..200).map(|number| format!("GET {number}")).chain(["GET 198".to_owned()]));
    // Connections are spread over the workers.
    let mut admins = [(); 4].map(|()| server.client());
    for admin in &mut admins {
        eventually("it is listed", || refusals(admin).contains(&"2 key toplevel 198".to_owned()));
        assert_eq!(admin.run("ACL LOG 1000").items().len(), 128);
    }
    assert_eq!(admins[0].run("ACL LOG RESET"), Value::ok());
    assert!(admins.iter_mut().all(|admin| refusals(admin).is_empty()));
}
