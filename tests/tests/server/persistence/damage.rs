//! Files that a power cut tore, which recovery mends, and files that rotted, which it refuses.

use ruvio_tests::Ruvio;

use super::files::{Files, flip, name_of};
use super::{GONE, KEPT, crash_and_restart, holds, refusal, save, value_of, with_profile, write};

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
