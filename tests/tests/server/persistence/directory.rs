//! Who may use a data directory: one server at a time, its owner, and only settings that suit it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ruvio_tests::Ruvio;

use super::files::{Files, paths_under};
use super::{GONE, KEPT, crash_and_restart, holds, refusal, save, with_profile, write};

/// A server that was killed with "saved" in a checkpoint and "logged" in the log only.
fn crashed_with_data() -> Ruvio {
    let server = with_profile("everysec").start();
    write(&server, "saved");
    save(&server);
    write(&server, "logged");
    server.crash();
    server
}

#[test]
fn a_second_server_is_refused_the_directory() {
    for profile in ["snapshot", "everysec"] {
        let owner = with_profile(profile).start();
        write(&owner, "key");
        let data = owner.data_dir();
        let mut second = with_profile(profile).flag("--data-dir", data.display()).spawn();
        let log = refusal(&second);
        assert!(log.contains(data.to_str().unwrap()), "{log}");
        assert!(log.to_lowercase().contains("lock"), "{log}");
        assert!(owner.stop().success());
        second.restart();
        assert_eq!(holds(&second, "key"), KEPT);
    }
}

#[test]
fn only_the_owner_can_read_the_data() {
    let server = crashed_with_data();
    let data = server.data_dir();
    for name in ["CURRENT", "CLOCK", "LOCK", "wal", "checkpoints"] {
        assert!(data.join(name).exists(), "{name} is missing");
    }
    for path in paths_under(&data).into_iter().chain([data]) {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
}

#[test]
fn data_carries_over_between_the_profiles_that_store_it() {
    let mut server = crashed_with_data();
    let mut names = vec!["saved", "logged"];
    for profile in ["always", "snapshot", "everysec"] {
        server.respawn(with_profile(profile));
        assert!(server.comes_up());
        write(&server, profile);
        names.push(profile);
        if profile == "snapshot" {
            save(&server);
        }
        crash_and_restart(&mut server);
        for name in &names {
            assert_eq!(holds(&server, name), KEPT, "{name} under {profile}");
        }
        server.crash();
    }
}

#[test]
fn memory_leaves_stored_data_alone_and_says_so() {
    let mut server = crashed_with_data();
    let before = Files::read(&server.data_dir());
    server.respawn(with_profile("memory"));
    if server.comes_up() {
        assert_eq!(holds(&server, "saved"), GONE);
        write(&server, "passing");
        server.stop();
    }
    let log = server.log();
    assert!(log.lines().any(|line| line.contains("data") && line.contains("memory")), "{log}");
    before.assert_unchanged_in(&server.data_dir());
}

#[test]
fn another_shard_count_is_refused_while_there_are_keys() {
    let only_logged = with_profile("everysec").start();
    write(&only_logged, "logged");
    only_logged.crash();
    for mut server in [only_logged, crashed_with_data()] {
        let before = Files::read(&server.data_dir());
        for shards in [1, 3] {
            server.respawn(with_profile("everysec").shards(shards));
            let log = refusal(&server);
            assert!(log.contains("ruvio-ctl reshard"), "{log}");
            before.assert_unchanged_in(&server.data_dir());
        }
    }
}

#[test]
fn a_directory_without_keys_takes_another_shard_count() {
    let mut server = with_profile("everysec").start();
    for shards in [3, 1, 2] {
        server.client().transcript("> SET gone 1\nOK\n> SAVE\nOK\n> DEL gone\n(integer) 1");
        server.crash();
        server.respawn(with_profile("everysec").shards(shards));
        assert!(server.comes_up());
        assert_eq!(server.shards().len(), shards);
        assert!(server.client().run("GET gone").is_nil());
    }
    write(&server, "key");
    crash_and_restart(&mut server);
    assert_eq!(holds(&server, "key"), KEPT);
}
