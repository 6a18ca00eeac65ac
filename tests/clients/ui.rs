//! The operator UI's screens, driven in headless Chromium.

use ruvio_tests::{Ruvio, binary};

use crate::{SHARDS, run};

fn drive(server: &Ruvio, script: &str) {
    let (port, ui) = (server.port(), binary("ruvio-ui"));
    run(&format!("env PORT={port} RUVIO_UI={} node clients/ui/{script}.js", ui.display()));
}

#[test]
fn every_screen_works_in_a_browser() {
    let server = Ruvio::builder()
        .shards(SHARDS)
        .flag("--notify-keyspace-events", "Exe")
        .flag("--hot-keys", "hot:*")
        .flag("--max-shard-bytes", 48 << 20)
        .flag("--maxmemory-policy", "allkeys-lru")
        .flag("--slowlog-threshold-micros", 200)
        .start();
    drive(&server, "screens");
}

#[test]
fn the_screens_keep_databases_apart() {
    drive(&Ruvio::builder().shards(1).flag("--notify-keyspace-events", "Ex").start(), "databases");
}
