//! Measures how much memory a server still holds a while after keys were deleted at random.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::memory::settled_resident_bytes;
use crate::load::Expect;
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::{Data, Setup};
use crate::server::Server;
use crate::usage;

const COLUMNS: &[Column] =
    &[("Resident MiB", Better::Lower), ("Times a fresh load", Better::Lower)];

const SETUP: Setup = Setup {
    peer_flags: &["--activedefrag", "yes", "--active-defrag-ignore-bytes", "1mb"],
    ..Setup::IN_MEMORY
};
const DATA: Data =
    Data { keys: 1_000_000, members: 1, value_bytes: 64, fill: ("SET <key> <value>", Expect::OK) };
const KEYS_PER_DELETE: usize = 1000;

/// A name, how many keys are kept, and how long the server is then left alone.
const ROWS: &[(&str, u32, Duration)] = &[
    ("release/most-keys/20s", DATA.keys / 5, Duration::from_secs(20)),
    ("release/all-keys/10s", 0, Duration::from_secs(10)),
];

pub(crate) fn names() -> Vec<String> {
    ROWS.iter().map(|row| row.0.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Memory after deleting", COLUMNS, &options.only);
    for &(name, kept, wait) in ROWS.iter().filter(|row| options.selects(row.0)) {
        // The servers do their waiting side by side.
        let mut waiting = Vec::new();
        for &contender in &options.only {
            let server = Server::start(contender, &SETUP, options)?;
            server.for_each_item(&DATA, 0..kept, DATA.fill)?;
            let fresh_bytes = settled_resident_bytes(&server)?;
            server.for_each_item(&DATA, kept..DATA.keys, DATA.fill)?;
            delete_all_but(&server, kept)?;
            waiting.push((server, fresh_bytes, Instant::now() + wait));
        }
        let mut line = Vec::new();
        for (server, fresh_bytes, due) in &waiting {
            sleep(due.saturating_duration_since(Instant::now()));
            let bytes = usage::resident_bytes(server.pid())? as f64;
            line.push((
                server.contender,
                vec![bytes / f64::from(1 << 20), bytes / *fresh_bytes as f64],
            ));
        }
        table.add(name, &line);
    }
    table.finish();
    Ok(())
}

fn delete_all_but(server: &Server, kept: u32) -> Result<()> {
    let (mut client, mut numbers) = (server.client()?, Vec::from_iter(0..DATA.keys));
    fastrand::Rng::with_seed(1).shuffle(&mut numbers);
    for batch in numbers[kept as usize..].chunks(KEYS_PER_DELETE) {
        let keys = Vec::from_iter(batch.iter().map(|number| format!("key:{number:012}")));
        let command = Vec::from_iter(["DEL"].into_iter().chain(keys.iter().map(String::as_str)));
        let reply = client.try_call(&command)?.to_string();
        ensure!(reply == format!("(integer) {}", batch.len()), "DEL answered {reply}");
    }
    Ok(())
}
