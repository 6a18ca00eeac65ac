//! Measures the resident memory that an item costs beyond the user's own bytes.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::options::Options;
use crate::report::{Better, Column, Figures, Table};
use crate::scenarios::{FAMILIES, MemorySeries, Setup};
use crate::server::Server;
use crate::usage;

const COLUMNS: &[Column] =
    &[("Overhead bytes an item", Better::Lower), ("Growth MiB", Better::Lower)];

/// Servers give memory back from timers, which run several times in this interval.
const SETTLE_INTERVAL: Duration = Duration::from_millis(300);
const SETTLED_CHANGE_BYTES: u64 = 64 << 10;
const MAX_SETTLE_INTERVALS: usize = 50;

fn all_series() -> impl Iterator<Item = &'static MemorySeries> {
    FAMILIES.iter().flat_map(|family| family.memory)
}

pub(crate) fn names() -> Vec<String> {
    all_series()
        .flat_map(|series| series.counts.iter().map(|&count| series.name_at(count)))
        .collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Memory", COLUMNS, &options.only);
    for series in all_series() {
        let mut counts = series.counts.to_vec();
        counts.retain(|&count| options.selects(&series.name_at(count)));
        if counts.is_empty() {
            continue;
        }
        let mut lines: Vec<Vec<Figures>> = vec![Vec::new(); counts.len()];
        // One server at a time, so that the machine need not hold the data three times.
        for &contender in &options.only {
            let server = Server::start(contender, &Setup::IN_MEMORY, options)?;
            let weights = weigh(&server, series, &counts).context(series.name)?;
            for (line, figures) in lines.iter_mut().zip(weights) {
                line.push((contender, figures));
            }
        }
        for (&count, line) in counts.iter().zip(&lines) {
            table.add(&series.name_at(count), line);
        }
    }
    table.finish();
    Ok(())
}

fn weigh(server: &Server, series: &MemorySeries, counts: &[u32]) -> Result<Vec<Vec<f64>>> {
    let idle_bytes = settled_resident_bytes(server)?;
    let mut stored = 0;
    let mut weights = Vec::new();
    for &count in counts {
        server.for_each_item(&series.data, stored..count, series.data.fill)?;
        server.for_each_item(&series.data, stored..count, series.lookup)?;
        stored = count;
        let growth = settled_resident_bytes(server)? as f64 - idle_bytes as f64;
        let overhead = growth / f64::from(count) - series.payload_bytes as f64;
        weights.push(vec![overhead, growth / f64::from(1 << 20)]);
    }
    Ok(weights)
}

pub(super) fn settled_resident_bytes(server: &Server) -> Result<u64> {
    let mut previous = usage::resident_bytes(server.pid())?;
    for _ in 0..MAX_SETTLE_INTERVALS {
        sleep(SETTLE_INTERVAL);
        let current = usage::resident_bytes(server.pid())?;
        if current.abs_diff(previous) <= SETTLED_CHANGE_BYTES {
            return Ok(current);
        }
        previous = current;
    }
    bail!("the memory of an idle {} does not settle", server.contender)
}
