//! Measures how long a big job holds up a server's clients.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use crate::load::{Expect, Load, Picker, Pressure, Tally};
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::{Data, FAMILIES, Job, Setup, Stall};
use crate::server::{Contender, Server};

const COLUMNS: &[Column] = &[
    ("Longest wait us", Better::Lower),
    ("p99.9 us", Better::Lower),
    ("Job seconds", Better::Lower),
    ("Longest turn CPU us", Better::Neither),
];

/// Light, so that the ordinary work of a turn hides no stall.
const PROBE: Pressure = Pressure { connections: 4, pipeline: 16 };
const PROBE_SLICE: Duration = Duration::from_millis(50);
const EXPIRY_PATIENCE: Duration = Duration::from_secs(120);

fn stalls() -> impl Iterator<Item = &'static Stall> {
    FAMILIES.iter().flat_map(|family| family.stalls)
}

pub(crate) fn names() -> Vec<String> {
    stalls().map(Stall::full_name).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Stalls", COLUMNS, &options.only);
    for stall in stalls().filter(|stall| options.selects(&stall.full_name())) {
        let mut line = Vec::new();
        for &contender in &options.only {
            let server = Server::start(contender, &Setup::IN_MEMORY, options)?;
            let figures = measure(&server, stall).context(contender).context(stall.full_name())?;
            line.push((contender, figures));
        }
        table.add(&stall.full_name(), &line);
    }
    table.finish();
    Ok(())
}

fn measure(server: &Server, stall: &Stall) -> Result<Vec<f64>> {
    let mut tally = Tally::new()?;
    let job_time = match stall.job {
        Job::Grow => grow(server, &stall.data, &mut tally)?,
        Job::ExpireAtOnce => expire_at_once(server, &stall.data, &mut tally)?,
    };
    let mut figures = vec![tally.latency_us(100.0), tally.latency_us(99.9), job_time.as_secs_f64()];
    if server.contender == Contender::Ruvio {
        figures.push(server.client()?.info("longest_turn_cpu_us").parse()?);
    }
    Ok(figures)
}

/// The writes themselves are the probe.
fn grow(server: &Server, data: &Data, tally: &mut Tally) -> Result<Duration> {
    let picker = Picker::ascending(0..data.items(), data.members);
    let mut load = Load::connect(server.address(), &[data.fill], data.value_bytes, picker, PROBE)?;
    server.reset_statistics()?;
    let start = Instant::now();
    load.run_to_end(tally)?;
    Ok(start.elapsed())
}

fn expire_at_once(server: &Server, data: &Data, tally: &mut Tally) -> Result<Duration> {
    let deadline = fill_with_one_deadline(server, data)?;
    // The probe names none of the keys, so the server has to find them all by itself.
    let probe = [("EXISTS absent", Expect::Exactly(":0\r\n"))];
    let mut load = Load::connect(server.address(), &probe, 0, Picker::random(1, 1), PROBE)?;
    let mut client = server.client()?;
    server.reset_statistics()?;
    let lead = (deadline - PROBE_SLICE).duration_since(SystemTime::now());
    sleep(lead.context("keys began to expire before the probe was ready")?);
    loop {
        load.run_for(PROBE_SLICE, tally)?;
        // A stall may begin between two slices, so this request counts as a probe too.
        let asked_at = Instant::now();
        let keys_left = client.try_call(&["DBSIZE"])?.integer();
        tally.record(asked_at.elapsed(), 1);
        let job_time = deadline.elapsed().unwrap_or_default();
        if keys_left == 0 {
            return Ok(job_time);
        }
        ensure!(job_time < EXPIRY_PATIENCE, "{keys_left} keys are left after {EXPIRY_PATIENCE:?}");
    }
}

/// Returns the deadline. The time that filling took tells how far ahead it has to be.
fn fill_with_one_deadline(server: &Server, data: &Data) -> Result<SystemTime> {
    let start = Instant::now();
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let deadline = SystemTime::now() + 2 * start.elapsed() + Duration::from_secs(1);
    let command = format!("PEXPIREAT <key> {}", deadline.duration_since(UNIX_EPOCH)?.as_millis());
    server.for_each_item(&Data { members: 1, ..*data }, 0..data.keys, (&command, Expect::ONE))?;
    Ok(deadline)
}
