//! Measures what a replica costs its primary, a full copy, and the wait for an acknowledgement.
//!
//! The replica shares the generator's core, so the primary has its own to itself.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ruvio_tests::{Ports, Value, wait_for};

use crate::load::{Expect, Load, Picker, Pressure, Step, Tally};
use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::persistence::{CHECKPOINTED, EVERYSEC};
use crate::scenarios::{Data, Setup};
use crate::server::{Contender, Server};
use crate::usage;

struct Row {
    name: &'static str,
    title: &'static str,
    columns: &'static [Column],
    data: Data,
    /// One round's figures.
    round: fn(&mut Pair, &Data, &Options) -> Result<Vec<f64>>,
}

const ROWS: &[Row] = &[
    Row {
        name: "replication/set",
        title: "SET with a replica attached",
        columns: &[("kreq/CPU s", Better::Higher), ("kreq/s", Better::Higher)],
        data: Data { keys: 1_000_000, ..CHECKPOINTED },
        round: set,
    },
    Row {
        name: "replication/copy",
        title: "A full copy of 4 million keys",
        columns: &[("Median ms", Better::Lower)],
        data: CHECKPOINTED,
        round: copy,
    },
    Row {
        name: "replication/wait",
        title: "SET, then WAIT 1",
        columns: &[("p50 us", Better::Lower), ("p99 us", Better::Lower)],
        data: Data { keys: 1000, ..CHECKPOINTED },
        round: wait,
    },
];

const WAIT: Step = ("WAIT 1 0", Expect::ONE);

pub(crate) fn names() -> Vec<String> {
    ROWS.iter().map(|row| row.name.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    for row in ROWS.iter().filter(|row| options.selects(row.name)) {
        let mut table = Table::begin(row.title, row.columns, &options.only);
        let mut line = Vec::new();
        for &contender in &options.only {
            let figures = measure(contender, row, options).context(contender).context(row.name)?;
            line.push((contender, figures));
        }
        table.add(row.name, &line);
        table.finish();
    }
    Ok(())
}

fn measure(contender: Contender, row: &Row, options: &Options) -> Result<Vec<f64>> {
    let mut pair = Pair::start(contender, &row.data, options)?;
    let rounds = (0..options.rounds.get()).map(|_| (row.round)(&mut pair, &row.data, options));
    let rounds: Vec<_> = rounds.collect::<Result<_>>()?;
    let of_column = |column: usize| median(rounds.iter().map(|round| round[column]));
    Ok((0..row.columns.len()).map(of_column).collect())
}

/// The round lasts until the replica has everything, so no side leaves its sending for later.
fn set(pair: &mut Pair, data: &Data, options: &Options) -> Result<Vec<f64>> {
    let mut load = pair.load(data, &[data.fill], Pressure { connections: 50, pipeline: 16 })?;
    let mut last = pair.load(data, &[data.fill, WAIT], Pressure { connections: 1, pipeline: 2 })?;
    let (mut tally, copies) = (Tally::new()?, pair.copies()?);
    let cpu_before = usage::cpu_time(pair.primary.pid())?;
    let start = Instant::now();
    load.run_for(options.seconds, &mut tally)?;
    last.run_for(Duration::ZERO, &mut Tally::new()?)?;
    let wall = start.elapsed();
    let cpu = usage::cpu_time(pair.primary.pid())?.saturating_sub(cpu_before);
    ensure!(pair.copies()? == copies, "the replica fell behind and took a full copy");
    let thousands = tally.requests() as f64 / 1000.0;
    Ok(vec![thousands / cpu.as_secs_f64(), thousands / wall.as_secs_f64()])
}

fn copy(pair: &mut Pair, data: &Data, options: &Options) -> Result<Vec<f64>> {
    pair.replica = None;
    let start = Instant::now();
    pair.attach(data, options)?;
    Ok(vec![start.elapsed().as_secs_f64() * 1000.0])
}

fn wait(pair: &mut Pair, data: &Data, options: &Options) -> Result<Vec<f64>> {
    let mut load = pair.load(data, &[data.fill, WAIT], Pressure { connections: 1, pipeline: 2 })?;
    let mut tally = Tally::new()?;
    load.run_for(options.seconds, &mut tally)?;
    Ok(vec![tally.latency_us(50.0), tally.latency_us(99.0)])
}

/// A primary and its replica, both with a log that is synced every second.
struct Pair {
    replica: Option<Server>,
    primary: Server,
    /// Where Ruvio listens for replicas.
    link: Ports,
}

impl Pair {
    /// Fills the primary, saves it, and then gives it a replica.
    fn start(contender: Contender, data: &Data, options: &Options) -> Result<Self> {
        let link = Ports::reserve(1);
        let listen = format!("127.0.0.1:{}", link.get(0));
        let ruvio_flags = ["--replication-role", "primary", "--replication-listen", &listen];
        let peer_flags = ["--repl-diskless-sync-delay", "0"];
        let primary = start(contender, options.server_core, &ruvio_flags, &peer_flags, options)?;
        primary.for_each_item(data, 0..data.items(), data.fill)?;
        let reply = primary.client()?.try_call(&["SAVE"])?;
        ensure!(reply == Value::ok(), "SAVE answered {reply}");
        let mut pair = Self { replica: None, primary, link };
        pair.attach(data, options)?;
        Ok(pair)
    }

    /// Starts an empty replica, and waits until it serves all of `data`.
    fn attach(&mut self, data: &Data, options: &Options) -> Result<()> {
        let link = format!("127.0.0.1:{}", self.link.get(0));
        let ruvio_flags = ["--replication-role", "replica", "--replication-primary", &link];
        let peer_flags = ["--replicaof", "127.0.0.1", &self.primary.address().port.to_string()];
        let contender = self.primary.contender;
        let replica = start(contender, options.load_core, &ruvio_flags, &peer_flags, options)?;
        let mut client = replica.client()?;
        wait_for("the replica has every key", || {
            (client.run("DBSIZE") == Value::Integer(data.keys.into())).then_some(())
        });
        self.replica = Some(replica);
        Ok(())
    }

    fn load(&self, data: &Data, steps: &[Step], pressure: Pressure) -> Result<Load> {
        let picker = Picker::random(data.keys, data.members);
        Load::connect(self.primary.address(), steps, data.value_bytes, picker, pressure)
    }

    fn copies(&self) -> Result<String> {
        Ok(self.primary.client()?.info("sync_full"))
    }
}

fn start(
    contender: Contender,
    core: usize,
    ruvio_flags: &[&str],
    peer_flags: &[&str],
    options: &Options,
) -> Result<Server> {
    let ruvio_flags = &[EVERYSEC.ruvio_flags, ruvio_flags].concat();
    let peer_flags = &[EVERYSEC.peer_flags, peer_flags].concat();
    Server::start_on(core, contender, &Setup { ruvio_flags, peer_flags, ..EVERYSEC }, options)
}
