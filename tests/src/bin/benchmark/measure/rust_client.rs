//! Measures `ruvio-client` beside the `redis` crate: one connection each, to the same server.
//!
//! The two take turns in every round, so that they meet the same noise.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::Commands;
use ruvio_client::{Client, Pipeline};

use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::Setup;
use crate::server::Server;

/// A name, and whether a batch is one pipeline. A batch has a SET and a GET for each of its keys.
const SCENARIOS: &[(&str, bool)] =
    &[("clients/rust/plain", false), ("clients/rust/pipelined", true)];
const COLUMNS: &[Column] = &[
    ("ruvio-client kop/s", Better::Higher),
    ("redis crate kop/s", Better::Higher),
    ("Ours, % of theirs", Better::Neither),
];
const HOST: &str = "127.0.0.1";
const VALUE: &[u8] = &[b'x'; 64];
const KEYS_PER_BATCH: usize = 50;

pub(crate) fn names() -> Vec<String> {
    SCENARIOS.iter().map(|&(name, _)| name.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("The Rust client", COLUMNS, &options.only);
    for &(name, is_pipelined) in SCENARIOS.iter().filter(|(name, _)| options.selects(name)) {
        let mut line = Vec::new();
        for &contender in &options.only {
            let server = Server::start(contender, &Setup::IN_MEMORY, options)?;
            line.push((contender, compare(server.address().port, is_pipelined, options)?));
        }
        table.add(name, &line);
    }
    table.finish();
    Ok(())
}

fn compare(port: u16, is_pipelined: bool, options: &Options) -> Result<Vec<f64>> {
    let keys = Vec::from_iter((0..KEYS_PER_BATCH).map(|number| format!("key:{number:08}")));
    let mut ours = Client::connect(HOST, port)?;
    let mut theirs = redis::Client::open((HOST, port))?.get_connection()?;
    let mut rounds = Vec::new();
    for _ in 0..options.rounds.get() {
        rounds.push([
            rate(options.seconds, || our_batch(&mut ours, &keys, is_pipelined))?,
            rate(options.seconds, || their_batch(&mut theirs, &keys, is_pipelined))?,
        ]);
    }
    let [ours, theirs] = [0, 1].map(|side| median(rounds.iter().map(|rates| rates[side])));
    Ok(vec![ours, theirs, 100.0 * ours / theirs])
}

/// Thousands of commands a second. A batch returns the value that it read last.
fn rate(period: Duration, mut batch: impl FnMut() -> Result<Option<Vec<u8>>>) -> Result<f64> {
    let (start, mut commands) = (Instant::now(), 0);
    while start.elapsed() < period {
        ensure!(batch()?.as_deref() == Some(VALUE), "a GET missed what was just SET");
        commands += 2 * KEYS_PER_BATCH;
    }
    Ok(commands as f64 / 1000.0 / start.elapsed().as_secs_f64())
}

fn our_batch(client: &mut Client, keys: &[String], is_pipelined: bool) -> Result<Option<Vec<u8>>> {
    if !is_pipelined {
        let step = |_, key| client.set(key, VALUE).and_then(|()| client.get(key));
        return Ok(keys.iter().try_fold(None, step)?);
    }
    let mut pipeline = Pipeline::new();
    for key in keys {
        pipeline.set(key, VALUE).get(key);
    }
    Ok(client.run(&pipeline)?.pop().map(ruvio_client::Value::parse).transpose()?)
}

fn their_batch(
    connection: &mut redis::Connection,
    keys: &[String],
    is_pipelined: bool,
) -> Result<Option<Vec<u8>>> {
    if !is_pipelined {
        let step = |_, key| connection.set(key, VALUE).and_then(|()| connection.get(key));
        return Ok(keys.iter().try_fold(None, step)?);
    }
    let mut pipeline = redis::Pipeline::with_capacity(2 * keys.len());
    for key in keys {
        pipeline.set(key, VALUE).get(key);
    }
    let mut replies: Vec<redis::Value> = pipeline.query(connection)?;
    Ok(replies.pop().map(redis::from_redis_value).transpose()?)
}
