//! `ruvio-ctl import` and `export`, on files that are spelled out here.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ruvio_tests::{Builder, Ruvio};

use crate::ctl::{refuses, report, succeeds};

const FUTURE_MS: u64 = 4_000_000_000_000;
const GOOD_LIBRARY: &[u8] =
    b"#!lua name=good\nredis.register_function('f', function() return 7 end)";

fn string(bytes: &[u8]) -> Vec<u8> {
    [&[0x80], &(bytes.len() as u32).to_be_bytes()[..], bytes].concat()
}

fn pair(key: &str, value: &[u8]) -> Vec<u8> {
    [vec![0], string(key.as_bytes()), string(value)].concat()
}

/// With the checksum that stands for none.
fn rdb(records: &[&[u8]]) -> Vec<u8> {
    [b"REDIS0014", &records.concat()[..], b"\xff\0\0\0\0\0\0\0\0"].concat()
}

/// A stopped server, for the sake of its directory.
fn with_file(bytes: &[u8]) -> Ruvio {
    let server = Ruvio::start(1);
    server.stop();
    fs::write(server.dir().join("in.rdb"), bytes).unwrap();
    server
}

fn serve(beside: &Ruvio, builder: Builder) -> Ruvio {
    builder.flag("--data-dir", beside.dir().join("new").display()).start()
}

#[track_caller]
fn assert_nothing_imported(server: &Ruvio) {
    refuses(server, "check --data-dir new", "is not a data directory");
}

#[test]
fn every_record_around_the_keys_is_understood() {
    let file = rdb(&[
        b"\xfa\x08aof-base\xc0\x00\xf5",
        &string(GOOD_LIBRARY),
        // The database, its absurd size, and the size of a slot.
        b"\xfe\x00\xfb\x81\xff\xff\xff\xff\xff\xff\xff\xff\x01\xf4\x05\x01\x00",
        b"\xfc",
        &FUTURE_MS.to_le_bytes(),
        b"\xf8\x09",
        &pair("dated", b"1"),
        b"\xf9\xff",
        &pair("lock:1", b"2"),
        b"\xfd\xff\xff\xff\x7f",
        &pair("seconds", b"3"),
        b"\xfc\0\0\0\0\0\0\0\0",
        &pair("expired", b"4"),
    ]);
    let place = with_file(&[file, vec![b'a'; 40]].concat());
    let printed = succeeds(&place, "import in.rdb --data-dir new --shards 3 --hot-keys lock:*");
    assert!(printed.starts_with("1 key had expired\nimported 3 keys in 3 shards and 1 library"));
    let inspection = report(&place, "inspect --data-dir new");
    assert_eq!(inspection["shards"][3]["checkpoint"]["keys"], 1);
    serve(&place, Ruvio::builder().shards(3).flag("--hot-keys", "lock:*")).client().transcript(
        r#"
        > PEXPIRETIME dated
        (integer) 4000000000000
        > EXPIRETIME seconds
        (integer) 2147483647
        > GET lock:1
        "2"
        > FCALL f 0
        (integer) 7
        "#,
    );
}

#[test]
fn what_cannot_be_carried_is_named_and_stops_the_import() {
    let place = with_file(&rdb(&[
        b"\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x02\x02\x05\x01x\x00\xf5",
        &string(b"#!lua name=bad\nnot Lua"),
        &pair("kept", b"v"),
        &pair(&"k".repeat((1 << 20) + 1), b"v"),
        &pair("long", &vec![0; (16 << 20) + 1]),
        b"\x02\x06lock:1\x01\x01m",
        b"\xf3\x01abcd\x02\x07\x00",
        &pair("annotated", b"v"),
        b"\xfe\x14",
        &(0..12).flat_map(|index| pair(&format!("far{index}"), b"v")).collect::<Vec<_>>(),
    ]));
    let import = "import in.rdb --data-dir new --shards 2 --hot-keys lock:*";
    refuses(&place, import, "--leave-out");
    assert_nothing_imported(&place);
    let refusal = report(&place, import);
    let omissions = refusal["omissions"].as_array().unwrap();
    let names = ["ReJSON-RL", "name=bad", "kkk", "long", "lock:1", "annotated", "far9"];
    assert_eq!(omissions.len(), names.len(), "{refusal}");
    for (omission, name) in omissions.iter().zip(names) {
        assert!(omission["examples"].to_string().contains(name), "{omission}");
    }
    let printed = succeeds(&place, &format!("{import} --leave-out"));
    assert!(
        printed.contains("\"far9\" in database 20\n  and 2 more\nimported 2 keys"),
        "{printed}"
    );

    let limits = "--databases 21 --max-key-bytes 2mb --max-value-bytes 17mb";
    let raised = format!("import in.rdb --data-dir raised --shards 1 --leave-out {limits}");
    assert_eq!(report(&place, &raised)["keys"], 17);
}

#[test]
fn a_key_that_comes_twice_in_a_database_is_named() {
    let [first, second] = [b"1", b"2"].map(|value| pair("twin", value));
    let place = with_file(&rdb(&[&first, b"\xfe\x01", &second, b"\xfe\x00", &second]));
    let import = "import in.rdb --data-dir new --shards 1";
    refuses(&place, import, "--leave-out");
    assert_nothing_imported(&place);
    let printed = succeeds(&place, &format!("{import} --leave-out"));
    assert!(
        printed.contains("come before") && printed.contains("\"twin\"\nimported 2"),
        "{printed}"
    );
    assert_eq!(serve(&place, Ruvio::builder()).client().run("GET twin").text(), "1");
}

#[test]
fn a_file_that_is_no_whole_rdb_is_called_what_it_is() {
    let whole = rdb(&[&pair("key", &vec![7; 300_000]), &pair("other", b"v")]);
    let (place, command) = (with_file(b""), b"*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n");
    let files: [(&[u8], &str); _] = [
        (b"", "in.rdb is empty"),
        (b"port 6379\n", "not an RDB file"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "gzip"),
        (command, "an AOF"),
        (&[&rdb(&[b"\xfa\x0caof-preamble\xc0\x01"])[..], command].concat(), "an AOF"),
        (b"REDIS0015\xff", "version 15"),
        (&whole[..7], "cut short"),
        (&whole[..1000], "cut short"),
        (&whole[..whole.len() - 9], "cut short"),
        (&whole[..whole.len() - 1], "cut short"),
        (&[&whole[..whole.len() - 1], b"x"].concat(), "checksum is wrong"),
        (&whole.repeat(2), "bytes follow"),
        (&rdb(&[b"\x63\x01k"]), "type 99"),
    ];
    for (bytes, complaint) in files {
        fs::write(place.dir().join("in.rdb"), bytes).unwrap();
        refuses(&place, "import in.rdb --data-dir new --shards 2", complaint);
        assert_nothing_imported(&place);
    }
    refuses(&place, "import absent.rdb --shards 1", "absent.rdb cannot be read");
}

#[test]
fn an_export_imports_again_and_neither_overwrites() {
    let server = Ruvio::builder().shards(2).flag("--hot-keys", "lock:*").start();
    let writes = ["SET lock:1 v", "RPUSH list a b", "JSON.SET doc $ [1.0]", "HSET hash f v"];
    assert!(!server.client().pipeline(writes).iter().any(|reply| reply.is_error()));
    refuses(&server, "export out.rdb", "held by a running ruvio");
    server.stop();
    let printed = succeeds(&server, "export out.rdb");
    assert!(
        printed.contains("exported 4 keys") && printed.contains("1 JSON document"),
        "{printed}"
    );
    let mode = fs::metadata(server.dir().join("out.rdb")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    refuses(&server, "export out.rdb", "never overwrites");
    refuses(&server, "export absent/out.rdb", "cannot write absent/out.rdb");
    refuses(&server, "import out.rdb --shards 2", "never overwrites");
    assert_eq!(report(&server, "check")["keys"], 4);

    succeeds(&server, "import out.rdb --data-dir new --shards 1");
    serve(&server, Ruvio::builder()).client().transcript(
        r#"
        > GET lock:1
        "v"
        > LINDEX list 1
        "b"
        > JSON.GET doc
        "[1.0]"
        "#,
    );
}
