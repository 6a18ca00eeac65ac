//! The operator UI's screens, driven in headless Chromium.

use ruvio_tests::{Ruvio, binary};

use crate::{SHARDS, run};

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
    let (port, ui) = (server.port(), binary("ruvio-ui"));
    run(&format!("env PORT={port} RUVIO_UI={} node clients/ui/screens.js", ui.display()));
}
