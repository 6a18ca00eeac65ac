//! INFO, MEMORY and the key statistics: one view of the whole server on every port.

use std::path::Path;

use ruvio_tests::{Client, Ruvio, Value, binary, eventually};

const BIG_BYTES: usize = 1 << 20;

/// Each entry's key and figures.
fn entries(client: &mut Client, command: &str) -> Vec<(String, Vec<i64>)> {
    let entry = |entry: &Value| {
        let (key, figures) = entry.items().split_first().unwrap();
        (key.text().to_owned(), figures.iter().map(Value::integer).collect())
    };
    client.run(command).items().iter().map(entry).collect()
}

fn read_often(client: &mut Client, key: &str, times: usize) {
    client.pipeline(std::iter::repeat_n(format!("GET {key}"), times));
}

fn set_string(client: &mut Client, key: &str, bytes: usize) {
    assert_eq!(client.call(&["SET", key, &"x".repeat(bytes)]), Value::ok());
}

#[test]
fn info_names_the_program_its_file_and_the_machine() {
    let server = Ruvio::start(2);
    let (mut first, mut second) = (server.client(), server.client_of(1));
    assert_eq!(Path::new(&first.info("executable")), binary("ruvio").canonicalize().unwrap());
    assert!(Path::new(&first.info("config_file")).is_file());
    assert!(first.info("total_system_memory").parse::<u64>().unwrap() > 1 << 26);
    assert_eq!(first.info("master_replid").len(), 40);
    assert_eq!(first.info("master_replid"), second.info("master_replid"));
}

#[test]
fn memory_and_traffic_on_one_shard_show_on_another() {
    let server = Ruvio::start(2);
    let (mut watcher, mut writer) = (server.client().resp3(), server.client_of(1));
    let key = server.key("big", 1);
    let figure = |client: &mut Client, name| client.info(name).parse::<f64>().unwrap();
    eventually("the traffic shows", || {
        set_string(&mut writer, &key, 8 * BIG_BYTES);
        figure(&mut watcher, "instantaneous_input_kbps") > 100.0
    });
    let stats = watcher.run("MEMORY STATS");
    assert_eq!(stats.field("keys.count").integer(), 1);
    assert!(stats.field("dataset.bytes").integer() >= 8 << 20);
    writer.call(&["DEL", &key]);
    assert_eq!(watcher.run("MEMORY PURGE"), Value::ok());
    assert!(figure(&mut watcher, "used_memory_peak") >= f64::from(8 << 20));
    assert!(watcher.run("MEMORY MALLOC-STATS").text().contains("shard1:heap="));
    assert!(watcher.run("MEMORY DOCTOR").text().ends_with(".\n"));
}

#[test]
fn hotkeys_adds_up_the_requests_through_all_ports() {
    let server = Ruvio::builder().shards(2).flag("--hot-keys", "lock:*").start();
    let key = server.key("busy", 1);
    for mut client in [server.client(), server.client_of(1)] {
        read_often(&mut client, &key, 30_000);
        read_often(&mut client, "lock:1", 5000);
    }
    for mut client in [server.client(), server.client_of(1).resp3()] {
        let ranking = entries(&mut client, "RUVIO HOTKEYS");
        let places = Vec::from_iter(ranking.iter().map(|(key, it)| (key.as_str(), it[0], it[1])));
        assert_eq!(places, [(key.as_str(), 0, 1), ("lock:1", 0, 2)]);
        assert!((35_000..95_000).contains(&ranking[0].1[2]), "{ranking:?}");
    }
}

#[test]
fn bigkeys_lists_the_big_strings_that_the_running_workers_stored() {
    for port_mode in ["per-shard", "single"] {
        let server = Ruvio::builder().shards(2).flag("--port-mode", port_mode).start();
        let (mut client, keys) = (server.client(), [0, 1].map(|shard| server.key("big", shard)));
        set_string(&mut client, "smaller", BIG_BYTES - 1);
        keys.iter().for_each(|key| set_string(&mut client, key, BIG_BYTES));
        let mut listed = entries(&mut client, "RUVIO BIGKEYS");
        assert!(listed.len() == 2 && listed[0].1[3] >= listed[1].1[3], "{listed:?}");
        listed.sort_by_key(|(_, figures)| figures[1]);
        for (shard, (key, figures)) in listed.iter().enumerate() {
            assert_eq!((key, &figures[..3]), (&keys[shard], &[0, shard as i64, 1 << 20][..]));
        }
        server.replace_worker(1);
        assert_eq!(entries(&mut server.client(), "RUVIO BIGKEYS"), listed[..1]);
    }
}

#[test]
fn key_statistics_are_for_admins_and_can_be_turned_off() {
    let server = Ruvio::builder().flag("--key-stats", false).start();
    let (mut admin, mut user) = (server.client(), server.client());
    assert_eq!(admin.run("ACL SETUSER app on >secret ~* +@all -@admin"), Value::ok());
    assert_eq!(user.run("AUTH app secret"), Value::ok());
    for command in ["RUVIO HOTKEYS", "RUVIO BIGKEYS"] {
        assert!(admin.run(command).error().contains("key_stats"));
        assert!(user.run(command).error().starts_with("NOPERM"));
    }
}
