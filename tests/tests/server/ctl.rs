//! `ruvio-ctl` on the directories of real servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::thread;

use ruvio_tests::{Ruvio, binary};
use serde_json::{Value, json};

const KEYS: usize = 200;
const DEADLINE_MS: i64 = 4_000_000_000_000;

fn command(server: &Ruvio, line: &str) -> Command {
    let mut command = Command::new(binary("ruvio-ctl"));
    command.current_dir(server.dir()).env_remove("RUVIO_DATA_DIR").args(line.split(' '));
    command
}

fn ctl(server: &Ruvio, line: &str) -> Output {
    command(server, line).output().unwrap()
}

/// Standard output. Without a terminal there is no progress bar, so nothing else may appear.
#[track_caller]
pub(crate) fn succeeds(server: &Ruvio, line: &str) -> String {
    let output = ctl(server, line);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(crate) fn refuses(server: &Ruvio, line: &str, reason: &str) {
    let output = ctl(server, line);
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(reason), "{output:?}");
}

pub(crate) fn report(server: &Ruvio, line: &str) -> Value {
    let output = ctl(server, &format!("{line} --json"));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["ok"], output.status.success());
    report
}

/// A server with half of its keys in checkpoints and half only in the logs.
fn filled(shards: usize) -> Ruvio {
    let server = Ruvio::builder().shards(shards).flag("--durability", "always").start();
    let mut client = server.client();
    for index in 0..KEYS {
        let set = format!("SET key{index} value{index} PXAT {DEADLINE_MS}");
        assert_eq!(client.run(&set).text(), "OK");
        if index == KEYS / 2 {
            assert_eq!(client.run("SAVE").text(), "OK");
        }
    }
    server
}

fn assert_filled(server: &Ruvio) {
    let mut client = server.client();
    for index in 0..KEYS {
        assert_eq!(client.run(&format!("GET key{index}")).text(), format!("value{index}"));
        assert_eq!(client.run(&format!("PEXPIRETIME key{index}")).integer(), DEADLINE_MS);
    }
}

fn files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.is_dir() {
        true => files(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(below).collect()
}

/// Flips a bit in shard 0's checkpoint, and gives that file's name.
fn damage_checkpoint(root: &Path) -> String {
    let (path, mut bytes) = files(&root.join("checkpoints")).pop_first().unwrap();
    bytes[200] ^= 1;
    fs::write(&path, bytes).unwrap();
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn check_and_inspect_describe_a_directory_and_change_nothing() {
    let server = filled(2);
    server.crash();
    let before = files(server.dir());
    assert!(succeeds(&server, "check").ends_with("ok: 200 keys in 2 shards\n"));
    assert!(succeeds(&server, "inspect").contains("  database 0: "));
    let report = report(&server, "inspect");
    let total = |pointer| -> u64 {
        let shards = report["shards"].as_array().unwrap().iter();
        shards.map(|shard| shard.pointer(pointer).unwrap().as_u64().unwrap()).sum()
    };
    let totals = ["/checkpoint/keys", "/log/records", "/databases/0/expires"].map(total);
    assert_eq!(totals, [101, 99, 200]);
    assert!(files(server.dir()) == before);
}

#[test]
fn check_passes_while_a_server_writes_and_trims() {
    let server = filled(2);
    let mut client = server.client();
    thread::scope(|scope| {
        let writer = scope.spawn(move || {
            for _ in 0..30 {
                client.run("INCR counter");
                assert_eq!(client.run("SAVE").text(), "OK");
            }
        });
        loop {
            succeeds(&server, "check");
            if writer.is_finished() {
                break;
            }
        }
    });
}

#[test]
fn damage_is_named_and_stops_a_backup_and_a_resharding() {
    let server = filled(2);
    server.crash();
    let name = damage_checkpoint(&server.dir().join("data"));
    let before = files(&server.dir().join("data"));
    for line in ["check", "inspect", "backup copy", "reshard --shards 3"] {
        refuses(&server, line, &format!("{name}, at byte "));
    }
    let shards = &report(&server, "check")["shards"];
    assert!(shards[0]["damage"]["path"].as_str().unwrap().ends_with(&name));
    assert!(shards[1]["keys"].as_u64().unwrap() > 0);
    assert!(files(&server.dir().join("data")) == before);
    refuses(&server, "check --data-dir copy", "no CURRENT");
}

#[test]
fn a_backup_brings_back_the_data_of_its_time() {
    let mut server = filled(2);
    refuses(&server, "backup copy", "LOCK");
    server.crash();
    assert_eq!(report(&server, "backup copy")["keys"], KEYS);
    refuses(&server, "backup copy", "never overwrites");

    server.restart();
    server.client().run("SET key1 later");
    refuses(&server, "restore copy --force", "LOCK");
    server.stop();
    refuses(&server, "restore copy", "--force");
    refuses(&server, "restore data --force", "both");
    fs::write(server.dir().join("data/CURRENT"), "damaged").unwrap();
    succeeds(&server, "restore copy --force");
    server.restart();
    assert_filled(&server);

    server.stop();
    fs::remove_dir_all(server.dir().join("data")).unwrap();
    succeeds(&server, "restore copy");
    refuses(&server, "restore copy --force --data-dir copy", "both");
    let name = damage_checkpoint(&server.dir().join("copy"));
    refuses(&server, "restore copy --force", &name);
    server.restart();
    assert_filled(&server);
}

#[test]
fn resharding_converts_a_directory_that_the_server_refuses() {
    let mut server = filled(2);
    refuses(&server, "reshard --shards 3", "LOCK");
    server.crash();
    for shards in [3, 1] {
        server.respawn(Ruvio::builder().shards(shards));
        server.wait_for_log("ruvio-ctl reshard");
        assert!(!server.wait_for_exit().success());
        assert_eq!(report(&server, &format!("reshard --shards {shards}"))["shard_count"], shards);
        server.restart();
        assert_filled(&server);
        server.stop();
    }
}

#[test]
fn the_directory_comes_from_the_flag_or_the_environment() {
    let server = filled(1);
    let elsewhere = |line| command(&server, line).env("RUVIO_DATA_DIR", "typo").output().unwrap();
    assert!(elsewhere("--data-dir data check").status.success());
    assert!(String::from_utf8(elsewhere("check").stderr).unwrap().contains("typo is not a data"));
    assert_eq!(
        report(&server, "reshard --shards 2 --data-dir typo"),
        json!({ "ok": false, "error": "typo is not a data directory or a backup: it has no CURRENT" })
    );
    assert!(!server.dir().join("typo").exists());
    assert_eq!(ctl(&server, "reshard --shards 0").status.code(), Some(2));
}
