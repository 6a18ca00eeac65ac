//! Measures how long a big job holds up a server's clients.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use ruvio_tests::Client;

use crate::load::{Expect, Load, Picker, Pressure, Tally};
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::persistence::SNAPSHOT;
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
const PATIENCE: Duration = Duration::from_secs(120);
/// A server may free a value long after its key has gone. It has done so once its memory in use is
/// less than this much above an empty server's.
const FREED_WITHIN_BYTES: u64 = 16 << 20;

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
        let setup = if matches!(stall.job, Job::Checkpoint) { SNAPSHOT } else { Setup::IN_MEMORY };
        for &contender in &options.only {
            let server = Server::start(contender, &setup, options)?;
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
        Job::Delete => delete(server, &stall.data, &mut tally)?,
        Job::Checkpoint => checkpoint(server, &stall.data, &mut tally)?,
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
    let empty_bytes = used_bytes(&mut server.client()?)?;
    let deadline = fill_with_one_deadline(server, data)?;
    let mut probe = Probe::connect(server)?;
    let lead = (deadline - PROBE_SLICE).duration_since(SystemTime::now());
    sleep(lead.context("keys began to expire before the probe was ready")?);
    probe.run_until(tally, |client| is_emptied(client, empty_bytes))?;
    Ok(deadline.elapsed().unwrap_or_default())
}

/// Returns the deadline. The time that filling took tells how far ahead it has to be.
fn fill_with_one_deadline(server: &Server, data: &Data) -> Result<SystemTime> {
    let start = Instant::now();
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let deadline = SystemTime::now() + 2 * start.elapsed() / data.members + Duration::from_secs(1);
    let command = format!("PEXPIREAT <key> {}", deadline.duration_since(UNIX_EPOCH)?.as_millis());
    server.for_each_item(&Data { members: 1, ..*data }, 0..data.keys, (&command, Expect::ONE))?;
    Ok(deadline)
}

/// The deletions are part of the probe, since a server may do the whole job in them.
fn delete(server: &Server, data: &Data, tally: &mut Tally) -> Result<Duration> {
    let empty_bytes = used_bytes(&mut server.client()?)?;
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let (step, keys) = (("DEL <key>", Expect::ONE), Picker::ascending(0..data.keys, 1));
    let mut deletions = Load::connect(server.address(), &[step], 0, keys, PROBE)?;
    let mut probe = Probe::connect(server)?;
    let start = Instant::now();
    deletions.run_to_end(tally)?;
    probe.run_until(tally, |client| is_emptied(client, empty_bytes))?;
    Ok(start.elapsed())
}

fn checkpoint(server: &Server, data: &Data, tally: &mut Tally) -> Result<Duration> {
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let mut probe = Probe::connect(server)?;
    let start = Instant::now();
    let reply = probe.client.try_call(&["BGSAVE"])?;
    tally.record(start.elapsed(), 1);
    ensure!(!reply.is_error(), "BGSAVE answered {reply}");
    probe.run_until(tally, |client| Ok(client.info("rdb_bgsave_in_progress") == "0"))?;
    ensure!(probe.client.info("rdb_last_bgsave_status") == "ok", "nothing was saved");
    Ok(start.elapsed())
}

fn is_emptied(client: &mut Client, empty_bytes: u64) -> Result<bool> {
    Ok(client.try_call(&["DBSIZE"])?.integer() == 0
        && used_bytes(client)? < empty_bytes + FREED_WITHIN_BYTES)
}

fn used_bytes(client: &mut Client) -> Result<u64> {
    Ok(client.info("used_memory").parse()?)
}

/// Requests that name none of the keys, so the server has to do a job all by itself.
struct Probe {
    load: Load,
    client: Client,
}

impl Probe {
    /// Also makes the server forget the turns that came before.
    fn connect(server: &Server) -> Result<Self> {
        let step = ("EXISTS absent", Expect::Exactly(":0\r\n"));
        let load = Load::connect(server.address(), &[step], 0, Picker::random(1, 1), PROBE)?;
        let client = server.client()?;
        server.reset_statistics()?;
        Ok(Self { load, client })
    }

    fn run_until(
        &mut self,
        tally: &mut Tally,
        is_done: impl Fn(&mut Client) -> Result<bool>,
    ) -> Result<()> {
        let start = Instant::now();
        loop {
            self.load.run_for(PROBE_SLICE, tally)?;
            // A stall may begin between two slices, so this question counts as a probe too.
            let asked_at = Instant::now();
            let is_done = is_done(&mut self.client)?;
            tally.record(asked_at.elapsed(), 1);
            if is_done {
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "the job has not ended after {PATIENCE:?}");
        }
    }
}
