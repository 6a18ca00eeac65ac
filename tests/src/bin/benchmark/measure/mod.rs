//! The measurements, a module and a table each.

pub(crate) mod acl;
pub(crate) mod bullmq;
pub(crate) mod checkpoint;
pub(crate) mod csharp;
pub(crate) mod eviction;
pub(crate) mod idle;
pub(crate) mod import;
pub(crate) mod memory;
pub(crate) mod recovery;
pub(crate) mod release;
pub(crate) mod replication;
pub(crate) mod restart;
pub(crate) mod rust_client;
pub(crate) mod speed;
pub(crate) mod stall;

use anyhow::{Context, Result};

use crate::options::Options;
use crate::report::{Figures, median};
use crate::scenarios::Setup;
use crate::server::Server;

/// Starts the servers, has them take turns at `round`, and gives the median of each one's figures.
fn by_turns(
    setup: &Setup,
    options: &Options,
    round: impl Fn(&Server) -> Result<f64>,
) -> Result<Vec<Figures>> {
    let mut runners = Vec::new();
    for &contender in &options.only {
        runners.push((Server::start(contender, setup, options)?, Vec::new()));
    }
    for _ in 0..options.rounds.get() {
        for (server, figures) in &mut runners {
            figures.push(round(server).context(server.contender)?);
        }
    }
    let medians = runners
        .into_iter()
        .map(|(server, figures)| (server.contender, vec![median(figures.into_iter())]));
    Ok(medians.collect())
}
