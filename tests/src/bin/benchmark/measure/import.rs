//! Measures `ruvio-ctl import` of a file that Redis wrote, beside the peers' time to load it.
//!
//! The file has just been written, so it is read from the page cache. The import ends with its
//! checkpoint synced; a peer ends with the keys in memory.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ruvio_tests::{Value, binary};
use tempfile::TempDir;

use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::Setup;
use crate::scenarios::persistence::CHECKPOINTED;
use crate::server::{Contender, Server, move_to};

const NAME: &str = "import/4M";
const COLUMNS: &[Column] = &[("Median ms", Better::Lower)];

pub(crate) fn names() -> Vec<String> {
    vec![NAME.to_owned()]
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Importing an RDB file", COLUMNS, &options.only);
    let dir = TempDir::new()?;
    let peer_flags = &["--dir", dir.path().to_str().context("--dir is not UTF-8")?];
    let setup = Setup { peer_flags, ..Setup::IN_MEMORY };
    write_file(&setup, options).context(NAME)?;
    let mut line = Vec::new();
    for &contender in &options.only {
        let round = |_| match contender {
            Contender::Ruvio => import(&dir.path().join("dump.rdb"), options),
            peer => load(peer, &setup, options),
        };
        let rounds: Result<Vec<_>> = (0..options.rounds.get()).map(round).collect();
        line.push((contender, vec![median(rounds.context(contender).context(NAME)?.into_iter())]));
    }
    table.add(NAME, &line);
    table.finish();
    Ok(())
}

fn write_file(setup: &Setup, options: &Options) -> Result<()> {
    let server = Server::start(Contender::Redis, setup, options)?;
    server.for_each_item(&CHECKPOINTED, 0..CHECKPOINTED.items(), CHECKPOINTED.fill)?;
    let reply = server.client()?.try_call(&["SAVE"])?;
    ensure!(reply == Value::ok(), "SAVE answered {reply}");
    Ok(())
}

fn import(file: &Path, options: &Options) -> Result<f64> {
    let data = TempDir::new()?;
    let mut command = Command::new(binary("ruvio-ctl"));
    command.args(["import", "--shards", "1"]).arg(file).arg("--data-dir").arg(data.path());
    move_to(options.server_core)?;
    let start = Instant::now();
    let output = command.output()?;
    let elapsed = start.elapsed();
    move_to(options.load_core)?;
    let expected = format!("imported {} keys", CHECKPOINTED.keys);
    ensure!(String::from_utf8_lossy(&output.stdout).contains(&expected), "{output:?}");
    Ok(elapsed.as_secs_f64() * 1000.0)
}

fn load(peer: Contender, setup: &Setup, options: &Options) -> Result<f64> {
    // Valkey refuses the version that Redis writes, unless it is told to try.
    let leniency: &[&str] =
        if peer == Contender::Valkey { &["--rdb-version-check", "relaxed"] } else { &[] };
    let setup = Setup { peer_flags: &[setup.peer_flags, leniency].concat(), ..Setup::IN_MEMORY };
    let start = Instant::now();
    let server = Server::start(peer, &setup, options)?;
    let elapsed = start.elapsed();
    let keys = server.client()?.try_call(&["DBSIZE"])?;
    ensure!(keys == Value::Integer(CHECKPOINTED.keys.into()), "DBSIZE answered {keys}");
    Ok(elapsed.as_secs_f64() * 1000.0)
}
