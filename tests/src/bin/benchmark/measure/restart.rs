//! Measures how soon an empty shard answers again after its worker is killed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ruvio_tests::{PATIENCE, Shard, Signal, is_alive, signal};

use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::Setup;
use crate::server::{Contender, Server};

const NAME: &str = "restart/empty-shard";
const COLUMNS: &[Column] = &[("Median ms", Better::Neither), ("Worst ms", Better::Neither)];
const KILLS: usize = 20;

pub(crate) fn names() -> Vec<String> {
    vec![NAME.to_owned()]
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // A peer has no supervisor to bring it back.
    if !options.only.contains(&Contender::Ruvio) {
        return Ok(());
    }
    let mut table = Table::begin("Answering again after kill -9", COLUMNS, &[Contender::Ruvio]);
    let mut milliseconds = Vec::new();
    for _ in 0..KILLS {
        // A server of its own for each kill, so that the supervisor sees no crash loop.
        let server = Server::start(Contender::Ruvio, &Setup::IN_MEMORY, options)?;
        milliseconds.push(outage(&server).context(NAME)?.as_secs_f64() * 1000.0);
    }
    let worst = milliseconds.iter().copied().fold(0.0, f64::max);
    table.add(NAME, &[(Contender::Ruvio, vec![median(milliseconds.into_iter()), worst])]);
    table.finish();
    Ok(())
}

fn outage(server: &Server) -> Result<Duration> {
    let worker = Shard::all(&mut server.client()?).first().context("INFO lists no shard")?.pid;
    let killed_at = Instant::now();
    signal(worker, Signal::SIGKILL);
    loop {
        // The dying worker may still accept a connection, or even answer on it.
        let mut client = server.client()?;
        if let Ok(reply) = client.try_call(&["GET", "absent"]) {
            let outage = killed_at.elapsed();
            ensure!(reply.is_nil(), "GET answered {reply}");
            if !is_alive(worker) && client.try_call(&["PING"]).is_ok() {
                return Ok(outage);
            }
        }
        ensure!(killed_at.elapsed() < PATIENCE, "the shard did not answer again");
    }
}
