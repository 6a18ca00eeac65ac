//! What each profile brings back after each way of ending, and that it comes back exactly.

use ruvio_tests::{Builder, Ruvio, Value, eventually};

use super::{
    GONE, KEPT, SEGMENT_BYTES, SHARDS, crash_and_restart, holds, save, with_profile, write,
};

const ENDINGS: [fn(&mut Ruvio); 3] = [kill_workers, crash_and_restart, Ruvio::restart];

fn kill_workers(server: &mut Ruvio) {
    for shard in 0..server.shards().len() {
        server.replace_worker(shard);
    }
}

/// Runs `commands`, none of which may fail.
#[track_caller]
fn run_all(server: &Ruvio, commands: &[&str]) {
    for (command, reply) in commands.iter().zip(server.client().pipeline(commands)) {
        assert!(!reply.is_error(), "{command}: {reply}");
    }
}

/// Checks `transcript` against the log's replay, and then against the final checkpoint.
#[track_caller]
fn assert_after_every_ending(server: &mut Ruvio, transcript: &str) {
    server.client().transcript(transcript);
    for end in ENDINGS {
        end(server);
        server.client().transcript(transcript);
    }
}

fn assert_keeps_every_write(builder: Builder) {
    let mut server = builder.start();
    let names = ["first", "second", "third"];
    for (round, end) in ENDINGS.into_iter().enumerate() {
        write(&server, names[round]);
        end(&mut server);
        for name in &names[..=round] {
            assert_eq!(holds(&server, name), KEPT, "{name} after ending {round}");
        }
    }
}

#[test]
fn the_default_profile_is_everysec_and_keeps_every_write() {
    assert_eq!(Ruvio::start(1).client().info("durability"), "everysec");
    assert_keeps_every_write(Ruvio::builder().shards(SHARDS));
}

#[test]
fn always_keeps_every_write() {
    assert_keeps_every_write(with_profile("always"));
}

#[test]
fn memory_keeps_nothing_and_makes_no_directory() {
    let mut server = with_profile("memory").start();
    for end in ENDINGS {
        write(&server, "key");
        end(&mut server);
        assert_eq!(holds(&server, "key"), GONE);
    }
    assert!(!server.data_dir().exists());
}

#[test]
fn snapshot_goes_back_to_its_checkpoint_unless_it_stops_cleanly() {
    let mut server = with_profile("snapshot").start();
    write(&server, "saved");
    save(&server);
    for (end, expected) in ENDINGS.into_iter().zip([GONE, GONE, KEPT]) {
        write(&server, "later");
        end(&mut server);
        assert_eq!([holds(&server, "saved"), holds(&server, "later")], [KEPT, expected]);
    }
}

#[test]
fn always_is_durable_by_the_reply_and_everysec_soon_after() {
    for profile in ["always", "everysec"] {
        let server = with_profile(profile).flag("--wal-sync-interval-ms", 20).start();
        let mut client = server.client();
        let before: u64 = client.info("wal_last_sequence").parse().unwrap();
        write(&server, "key");
        let last = (before + 1).to_string();
        if profile == "everysec" {
            eventually("the log is synced", || client.info("wal_durable_sequence") == last);
        }
        assert_eq!(client.info("wal_durable_sequence"), last);
        assert_eq!(client.info("wal_last_sequence"), last);
    }
}

#[test]
fn deadlines_replay_as_they_were_when_written() {
    let mut server = with_profile("everysec").shards(1).start();
    let mut client = server.client();
    // On a stalled machine the key may expire first.
    eventually("the deadline is lifted in time", || {
        client.pipeline(["SET spared 1 PX 100", "PERSIST spared"])[1] == Value::Integer(1)
    });
    run_all(&server, &["SET counter 41 PX 1", "SET text old PX 1", "SET brief 1 PX 150"]);
    eventually("the deadlines have passed", || client.run("GET brief").is_nil());
    run_all(&server, &["INCR counter", "APPEND text new", "SET far 1 PXAT 4102444800123"]);
    let transcript = r#"
        > MGET spared counter text brief
        1) "1"
        2) "1"
        3) "new"
        4) (nil)
        > TTL spared
        (integer) -1
        > TTL counter
        (integer) -1
        > PEXPIRETIME far
        (integer) 4102444800123
    "#;
    assert_after_every_ending(&mut server, transcript);
}

#[test]
fn a_key_expires_while_the_server_is_down() {
    let mut server = with_profile("everysec").start();
    let timer = with_profile("memory").start();
    run_all(&server, &["SET brief 1 PX 300", "INCR brief"]);
    server.crash();
    run_all(&timer, &["SET brief 1 PX 300"]);
    eventually("the deadline has passed", || timer.client().run("GET brief").is_nil());
    server.restart();
    assert!(server.client().run("GET brief").is_nil());
}

#[test]
fn keys_replay_into_the_databases_they_ended_in() {
    let mut server = with_profile("everysec").shards(1).start();
    run_all(&server, &["SELECT 5", "SET flushed 1", "SAVE"]);
    run_all(&server, &["FLUSHALL", "MSET a 1 b 2 c 3", "PEXPIREAT a 4102444800000"]);
    run_all(&server, &["COPY a copied DB 1", "MOVE b 2", "RENAME a renamed", "APPEND renamed +"]);
    run_all(&server, &["SWAPDB 0 2", "INCR b", "SELECT 3", "SET flushed 1", "FLUSHDB ASYNC"]);
    let transcript = r#"
        > KEYS *
        1) "b"
        > GET b
        "3"
        > SELECT 1
        OK
        > GET copied
        "1"
        > PEXPIRETIME copied
        (integer) 4102444800000
        > SELECT 2
        OK
        > MGET a b c renamed
        1) (nil)
        2) (nil)
        3) "3"
        4) "1+"
        > PEXPIRETIME renamed
        (integer) 4102444800000
        > SELECT 3
        OK
        > DBSIZE
        (integer) 0
        > SELECT 5
        OK
        > DBSIZE
        (integer) 0
    "#;
    assert_after_every_ending(&mut server, transcript);
}

#[test]
fn a_write_larger_than_a_segment_is_refused_whole() {
    let mut server = with_profile("everysec").start();
    let (whole, half) = ("x".repeat(SEGMENT_BYTES), "x".repeat(SEGMENT_BYTES / 2));
    run_all(&server, &["SET {a}old 1"]);
    for port in 0..SHARDS {
        let mut client = server.client_of(port);
        for command in [
            format!("SET {{a}}old {whole}"),
            format!("APPEND {{a}}old {whole}"),
            format!("SETRANGE {{a}}old 0 {whole}"),
            format!("MSET {{a}}old 2 {{a}}new {half} {{a}}other {half}"),
        ] {
            let reply = client.run(&command);
            assert_eq!(reply.error(), "ERR write batch exceeds wal_segment_bytes");
        }
        assert_eq!(client.info("persistence_status"), "ok");
    }
    server.wait_for_log("wal_segment_bytes");
    assert_eq!(server.log().lines().filter(|line| line.contains("wal_segment_bytes")).count(), 1);
    run_all(&server, &[&format!("SET {{a}}fits {half}")]);
    let transcript = format!(
        r#"
        > MGET {{a}}old {{a}}new {{a}}other
        1) "1"
        2) (nil)
        3) (nil)
        > STRLEN {{a}}fits
        (integer) {}
        "#,
        half.len()
    );
    assert_after_every_ending(&mut server, &transcript);
}
