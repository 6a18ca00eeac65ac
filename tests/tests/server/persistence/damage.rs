//! Files that a power cut tore, which recovery mends, and files that rotted, which it refuses.

use std::fs;
use std::path::Path;

use ruvio_tests::Ruvio;

use super::files::{Files, flip, name_of};
use super::{
    GONE, KEPT, SHARDS, crash_and_restart, holds, refusal, save, value_of, with_profile, write,
};

const FLIPS_PER_FILE: usize = 8;
const SETTLED: [&str; 3] = ["saved", "logged", "witness"];

/// A server that was killed with a checkpoint and a log. Each later write says that those before
/// it were synced, so only "last" could pass for a torn one.
fn crashed_with_synced_data() -> Ruvio {
    let server = with_profile("always").start();
    write(&server, "saved");
    save(&server);
    for name in ["logged", "witness", "last"] {
        write(&server, name);
    }
    server.crash();
    server
}

/// Starts the server on what is there now, and gives its line about `file`, which it must refuse.
#[track_caller]
fn complaint_about(server: &mut Ruvio, file: &Path) -> String {
    let before = Files::read(&server.data_dir());
    server.relaunch();
    let log = refusal(server);
    before.assert_unchanged_in(&server.data_dir());
    let line = log.lines().find(|line| line.contains(name_of(file)));
    line.unwrap_or_else(|| panic!("{} is not named", file.display())).to_owned()
}

#[test]
fn damage_in_one_shard_leaves_the_files_of_all_as_they_were() {
    let mut server = crashed_with_synced_data();
    let data = server.data_dir();
    // The damaged shard has far more to replay, so the healthy one is ready to write long before.
    server.restart();
    server.client_of(1).pipeline(vec![format!("INCR {}", server.key("count", 1)); 20_000]);
    for name in ["damaged", "later", "torn"] {
        write(&server, name);
    }
    server.crash();
    let files = Files::read(&data);
    let (torn, offset) = files.find("wal", &value_of("torn", 0)).unwrap();
    flip(&data.join(torn), offset, 1);
    let (damaged, offset) = files.find("wal", &value_of("damaged", 1)).unwrap();
    flip(&data.join(&damaged), offset, 1);

    let complaint = complaint_about(&mut server, &damaged);
    let (_, rest) = complaint.split_once(", at byte ").unwrap();
    let named_offset: usize = rest.split_once(':').unwrap().0.parse().unwrap();
    assert!((offset.saturating_sub(200)..=offset).contains(&named_offset), "{complaint}");
}

#[test]
fn a_missing_file_stops_the_start_and_is_named() {
    let mut server = with_profile("always").start();
    write(&server, "saved");
    save(&server);
    server.stop();
    let data = server.data_dir();
    // Each start begins a segment, so a shard's only, first, middle and newest one go in turn.
    for segments in 1..=3 {
        server.restart();
        write(&server, "logged");
        server.crash();
        let intact = Files::read(&data);
        assert_eq!(intact.count_in("wal"), segments * SHARDS);
        let needed = ["CURRENT", "checkpoints", "wal"];
        for file in intact.0.keys().filter(|file| needed.iter().any(|at| file.starts_with(at))) {
            fs::remove_file(data.join(file)).unwrap();
            assert!(complaint_about(&mut server, file).contains("missing"));
            intact.write(&data);
        }
    }
}

#[test]
fn a_log_that_was_never_saved_is_missed_with_its_folder() {
    let mut server = with_profile("everysec").start();
    write(&server, "logged");
    server.crash();
    fs::remove_dir_all(server.data_dir().join("wal")).unwrap();
    server.relaunch();
    assert!(refusal(&server).contains(".wal, at byte 0: the newest segment"));
}

#[test]
fn a_torn_tail_is_cut_and_reported_and_later_writes_survive() {
    let lose_pages: fn(&mut Vec<u8>, usize) = |bytes, offset| bytes[offset..].fill(0);
    for tear in [lose_pages, Vec::truncate] {
        let mut server = with_profile("everysec").start();
        write(&server, "whole");
        write(&server, "torn");
        server.crash();
        let mut files = Files::read(&server.data_dir());
        let (segment, offset) = files.find("wal", &value_of("torn", 1)).unwrap();
        tear(files.0.get_mut(&segment).unwrap(), offset + 5);
        files.write(&server.data_dir());

        server.restart();
        let is_report = |line: &str| line.contains(name_of(&segment)) && line.contains("torn");
        assert!(server.log().lines().any(is_report));
        write(&server, "later");
        crash_and_restart(&mut server);
        assert!(!server.log().lines().any(is_report));
        assert_eq!(holds(&server, "torn"), [true, false]);
        assert_eq!([holds(&server, "whole"), holds(&server, "later")], [KEPT; 2]);
    }
}

#[test]
fn no_flipped_byte_yields_wrong_data() {
    let mut server = crashed_with_synced_data();
    let (data, intact) = (server.data_dir(), Files::read(&server.data_dir()));
    let mut rng = fastrand::Rng::with_seed(1);
    for (file, bytes) in &intact.0 {
        // A segment is mostly space that was reserved and not yet written.
        let Some(last_used) = bytes.iter().rposition(|&byte| byte != 0) else { continue };
        for _ in 0..FLIPS_PER_FILE {
            let (offset, bits) = (rng.usize(..=last_used), rng.u8(1..));
            println!("{} at byte {offset}, bits {bits:#x}", file.display());
            intact.write(&data);
            flip(&data.join(file), offset, bits);
            server.relaunch();
            if server.comes_up() {
                assert_eq!(SETTLED.map(|name| holds(&server, name)), [KEPT; 3]);
                let last = holds(&server, "last");
                assert!(last == KEPT || last != GONE && server.log().contains(name_of(file)));
                server.crash();
            } else {
                assert!(refusal(&server).contains(name_of(file)));
            }
        }
    }
}
