//! Measures the time from a server's start until it serves the keys of its checkpoint.
//!
//! The files have just been written, so they are read from the page cache.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use ruvio_tests::{Value, wait_for};

use crate::load::Expect;
use crate::options::Options;
use crate::report::{Better, Column, Table, median};
use crate::scenarios::Data;
use crate::scenarios::persistence::{CHECKPOINTED, EVERYSEC_AGAINST_NO_LOG};
use crate::server::Server;

const NAME: &str = "restart/checkpoint/4M";
const COLUMNS: &[Column] = &[("Median ms", Better::Lower)];

pub(crate) fn names() -> Vec<String> {
    vec![NAME.to_owned()]
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("Starting from a checkpoint", COLUMNS, &options.only);
    let mut line = Vec::new();
    for &contender in &options.only {
        let mut server = Server::start(contender, &EVERYSEC_AGAINST_NO_LOG, options)?;
        let figure = measure(&mut server, &CHECKPOINTED, options);
        line.push((contender, vec![figure.context(contender).context(NAME)?]));
    }
    table.add(NAME, &line);
    table.finish();
    Ok(())
}

fn measure(server: &mut Server, data: &Data, options: &Options) -> Result<f64> {
    server.for_each_item(data, 0..data.items(), data.fill)?;
    let reply = server.client()?.try_call(&["SAVE"])?;
    ensure!(reply == Value::ok(), "SAVE answered {reply}");
    let mut milliseconds = Vec::new();
    for _ in 0..options.rounds.get() {
        server.stop();
        let start = Instant::now();
        server.relaunch(options)?;
        // Until then, the port is closed or a peer answers LOADING.
        wait_for("a GET is answered", || {
            let reply = server.client().ok()?.try_call(&["GET", "absent"]).ok()?;
            reply.is_nil().then_some(())
        });
        milliseconds.push(start.elapsed().as_secs_f64() * 1000.0);
    }
    server.for_each_item(data, 0..data.items(), ("GET <key>", Expect::Value))?;
    Ok(median(milliseconds.into_iter()))
}
