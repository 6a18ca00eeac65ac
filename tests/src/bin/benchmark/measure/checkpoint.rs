//! Measures what a BGSAVE costs in memory and latency while every key is being overwritten.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::load::{Load, Picker, Pressure, Tally};
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::Data;
use crate::scenarios::persistence::{CHECKPOINTED, CHECKPOINTS};
use crate::server::Server;
use crate::usage;

const COLUMNS: &[Column] = &[
    ("Extra MiB", Better::Lower),
    ("p99.9 us", Better::Lower),
    ("Longest wait us", Better::Lower),
    ("Job seconds", Better::Lower),
    ("kreq/s", Better::Higher),
];

const FULL_LOAD: Pressure = Pressure { connections: 50, pipeline: 16 };
const WARM_UP: Duration = Duration::from_secs(1);
/// Memory is weighed between slices of load, since reading page tables would delay requests.
const SLICE: Duration = Duration::from_millis(100);
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn names() -> Vec<String> {
    CHECKPOINTS.iter().map(|&(name, _)| name.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Checkpoints under write load", COLUMNS, &options.only);
    for (name, setup) in CHECKPOINTS.iter().filter(|(name, _)| options.selects(name)) {
        let mut line = Vec::new();
        for &contender in &options.only {
            let server = Server::start(contender, setup, options)?;
            let figures = measure(&server, &CHECKPOINTED).context(contender).context(name)?;
            line.push((contender, figures));
        }
        table.add(name, &line);
    }
    table.finish();
    Ok(())
}

fn measure(server: &Server, data: &Data) -> Result<Vec<f64>> {
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let picker = Picker::random(data.keys, data.members);
    let mut load =
        Load::connect(server.address(), &[data.fill], data.value_bytes, picker, FULL_LOAD)?;
    load.run_for(WARM_UP, &mut Tally::new()?)?;
    let (mut saver, mut observer) = (server.client()?, server.client()?);
    let saved_before = observer.info("rdb_last_save_time");
    let level_before = usage::proportional_bytes(server.pid())?;

    let (mut tally, mut peak, mut loaded) = (Tally::new()?, level_before, Duration::ZERO);
    let start = Instant::now();
    // The reply is read afterwards, so that the load meets whatever starting the job costs.
    saver.send("BGSAVE");
    loop {
        let slice_start = Instant::now();
        load.run_for(SLICE, &mut tally)?;
        loaded += slice_start.elapsed();
        // A stall may begin between two slices, so this request is timed too.
        let asked_at = Instant::now();
        let is_running = observer.info("rdb_bgsave_in_progress") == "1";
        tally.record(asked_at.elapsed(), 1);
        peak = peak.max(usage::proportional_bytes(server.pid())?);
        if !is_running {
            break;
        }
        ensure!(start.elapsed() < CHECKPOINT_PATIENCE, "no end after {CHECKPOINT_PATIENCE:?}");
    }
    let job_time = start.elapsed();
    let reply = saver.try_read()?;
    ensure!(!reply.is_error(), "BGSAVE answered {reply}");
    ensure!(observer.info("rdb_last_save_time") != saved_before, "nothing was saved");
    Ok(vec![
        (peak - level_before) as f64 / f64::from(1 << 20),
        tally.latency_us(99.9),
        tally.latency_us(100.0),
        job_time.as_secs_f64(),
        tally.requests() as f64 / 1000.0 / loaded.as_secs_f64(),
    ])
}
