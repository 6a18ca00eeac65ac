//! Measures how many jobs real BullMQ adds and completes for a second of the server's CPU time.
//!
//! Node is the bottleneck by far, so jobs a second of the clock would say little of the server.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::by_turns;
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::Setup;
use crate::scenarios::persistence::EVERYSEC;
use crate::server::Server;
use crate::usage;

pub(crate) const PREFIX: &str = "bullmq/";

const SCENARIOS: &[(&str, Setup)] =
    &[("bullmq/in-memory", Setup::IN_MEMORY), ("bullmq/everysec", EVERYSEC)];
const COLUMNS: &[Column] = &[("kjobs/CPU s", Better::Higher)];
const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients/bullmq/load.js");
const JOBS_PER_ROUND: u32 = 10_000;

pub(crate) fn names() -> Vec<String> {
    SCENARIOS.iter().map(|&(name, _)| name.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("BullMQ", COLUMNS, &options.only);
    for (name, setup) in SCENARIOS.iter().filter(|(name, _)| options.selects(name)) {
        let line = by_turns(setup, options, round).context(*name)?;
        table.add(name, &line);
    }
    table.finish();
    Ok(())
}

fn round(server: &Server) -> Result<f64> {
    let cpu_before = usage::cpu_time(server.pid())?;
    let arguments = [server.address().port.into(), JOBS_PER_ROUND].map(|n| n.to_string());
    let status = Command::new("node").arg(PROGRAM).args(arguments).status().context("node")?;
    ensure!(status.success(), "{PROGRAM}: {status}; .ci/run installs what it needs");
    let cpu = usage::cpu_time(server.pid())?.saturating_sub(cpu_before);
    Ok(f64::from(JOBS_PER_ROUND) / 1000.0 / cpu.as_secs_f64())
}
