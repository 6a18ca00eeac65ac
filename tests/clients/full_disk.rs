//! A file system that is really full: a small tmpfs in a mount namespace that the test makes for
//! itself. Needs `unshare` and `mount`.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use ruvio_tests::{Client, Ruvio, Value, eventually};
use tempfile::TempDir;

use crate::{in_namespace, run};

const DISK_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 4000;

fn value_of(number: usize) -> String {
    format!("{number:VALUE_BYTES$}")
}

fn set(client: &mut Client, number: usize) -> Value {
    client.call(&["SET", &format!("{{a}}{number}"), &value_of(number)])
}

#[track_caller]
fn assert_all_readable(client: &mut Client, acknowledged: usize) {
    for number in 0..acknowledged {
        let reply = client.call(&["GET", &format!("{{a}}{number}")]);
        assert!(reply == Value::bulk(value_of(number)), "write {number} is lost");
    }
}

fn use_up_the_disk(ballast: &Path) {
    let error = io::copy(&mut io::repeat(1), &mut File::create(ballast).unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StorageFull);
}

/// The keys belong to shard 1, so writes through `port` 0 are forwarded.
fn ride_out_a_full_disk(disk: &Path, profile: &str, port: usize) {
    let (data, ballast) = (disk.join("data"), disk.join("ballast"));
    let mut server = Ruvio::builder()
        .shards(2)
        .flag("--durability", profile)
        .flag("--data-dir", data.display())
        .flag("--wal-segment-bytes", 1 << 20)
        .start();
    let (mut client, mut owner) = (server.client_of(port), server.client_of(1));
    assert_eq!(set(&mut client, 0), Value::ok());
    use_up_the_disk(&ballast);

    // Space that the log has reserved lasts a while.
    let mut replies =
        (1..DISK_BYTES / VALUE_BYTES).map(|number| (number, set(&mut client, number)));
    let (refused, reply) = replies.find(|(_, reply)| *reply != Value::ok()).unwrap();
    assert!(reply.error().starts_with("MISCONF"), "{reply}");
    assert!(set(&mut client, refused).error().starts_with("MISCONF"));
    let replies = client.pipeline(["MULTI", "DEL {a}0", "SET {a}1 other", "EXEC"]);
    assert!(replies[3].error().starts_with("MISCONF"), "{replies:?}");
    let replies = client.pipeline(["MULTI", "EXISTS {a}0", "EXEC"]);
    assert_eq!(replies[2].items(), [Value::Integer(1)]);
    assert_eq!(owner.info("persistence_status"), "write-failed");
    assert!(client.run("SAVE").error().starts_with("MISCONF"));
    assert_all_readable(&mut client, refused);

    fs::remove_file(&ballast).unwrap();
    eventually("the shard resumes unasked", || owner.info("persistence_status") == "ok");
    assert_eq!(set(&mut client, refused), Value::ok());
    assert!(server.shards().iter().all(|shard| shard.restarts == 0));
    server.crash();
    server.restart();
    assert_all_readable(&mut server.client(), refused + 1);
    assert!(server.stop().success());
    fs::remove_dir_all(data).unwrap();
}

#[test]
fn writes_are_refused_until_space_returns_and_none_is_lost() {
    in_namespace("--mount", || {
        let disk = TempDir::new().unwrap();
        run(&format!("mount -t tmpfs -o size={DISK_BYTES} tmpfs {}", disk.path().display()));
        for profile in ["everysec", "always"] {
            for port in [0, 1] {
                println!("{profile}, through port {port}");
                ride_out_a_full_disk(disk.path(), profile, port);
            }
        }
        run(&format!("umount {}", disk.path().display()));
    });
}
