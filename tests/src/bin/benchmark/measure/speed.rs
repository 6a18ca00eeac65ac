//! Measures request rates and latency.
//!
//! The servers take turns in short rounds and each figure is a median, so a passing disturbance
//! on the machine does not fall on one server alone.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::time::ClockId;

use crate::load::{Load, Picker, Tally};
use crate::options::Options;
use crate::report::{Better, Column, Figures, Table, median};
use crate::scenarios::{Data, FAMILIES, SpeedGroup, SpeedRow};
use crate::server::{Contender, Server};
use crate::usage;

const COLUMNS: &[Column] = &[
    ("kreq/CPU s", Better::Higher),
    ("kreq/s", Better::Higher),
    ("p99 us", Better::Lower),
    ("p99.9 us", Better::Lower),
    ("Generator CPU %", Better::Neither),
];

/// Long enough for both ends to accept the connections and size their buffers.
const WARM_UP: Duration = Duration::from_millis(50);

fn groups() -> impl Iterator<Item = &'static SpeedGroup> {
    FAMILIES.iter().flat_map(|family| family.speed)
}

pub(crate) fn names() -> Vec<String> {
    groups().flat_map(|group| group.rows.iter().map(|row| group.name_of(row))).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Speed", COLUMNS, &options.only);
    for group in groups() {
        let rows: Vec<&SpeedRow> =
            group.rows.iter().filter(|row| options.selects(&group.name_of(row))).collect();
        if rows.is_empty() {
            continue;
        }
        let mut servers = Vec::new();
        let takes_part = |contender| group.setup.has_peers || contender == Contender::Ruvio;
        for &contender in options.only.iter().filter(|&&contender| takes_part(contender)) {
            let server = Server::start(contender, &group.setup, options)?;
            server.for_each_item(&group.data, 0..group.data.items(), group.data.fill)?;
            servers.push(server);
        }
        for row in rows {
            let name = group.name_of(row);
            let mut line = measure(&servers, &group.data, row, options).context(name.clone())?;
            for (column, &contender) in options.only.iter().enumerate() {
                if !takes_part(contender) {
                    line.insert(column, (contender, Vec::new()));
                }
            }
            table.add(&name, &line);
        }
    }
    table.finish();
    Ok(())
}

fn measure(
    servers: &[Server],
    data: &Data,
    row: &SpeedRow,
    options: &Options,
) -> Result<Vec<Figures>> {
    let mut runners = Vec::new();
    for server in servers {
        let picker = Picker::random(data.keys, data.members);
        let mut load =
            Load::connect(server.address(), row.steps, data.value_bytes, picker, row.pressure)?;
        round(server, &mut load, WARM_UP)?;
        runners.push((server, load, Vec::new()));
    }
    for _ in 0..options.rounds.get() {
        for (server, load, rounds) in &mut runners {
            rounds.push(round(server, load, options.seconds)?);
        }
    }
    let medians = runners.iter().map(|(server, _, rounds)| {
        let of_column = |column: usize| median(rounds.iter().map(|round| round[column]));
        (server.contender, (0..COLUMNS.len()).map(of_column).collect())
    });
    Ok(medians.collect())
}

pub(super) fn round(
    server: &Server,
    load: &mut Load,
    duration: Duration,
) -> Result<[f64; COLUMNS.len()]> {
    let own_cpu_time = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
    let mut tally = Tally::new()?;
    let server_cpu_before = usage::cpu_time(server.pid())?;
    let own_cpu_before = own_cpu_time()?;
    let start = Instant::now();
    load.run_for(duration, &mut tally).context(server.contender)?;
    let wall = start.elapsed();
    let own_cpu = own_cpu_time()? - own_cpu_before;
    let server_cpu = usage::cpu_time(server.pid())?.saturating_sub(server_cpu_before);
    let thousands = tally.requests() as f64 / 1000.0;
    Ok([
        thousands / server_cpu.as_secs_f64(),
        thousands / wall.as_secs_f64(),
        tally.latency_us(99.0),
        tally.latency_us(99.9),
        100.0 * own_cpu.div_duration_f64(server_cpu),
    ])
}
