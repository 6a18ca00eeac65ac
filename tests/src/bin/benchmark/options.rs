//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;

use crate::measure::{bullmq, csharp};
use crate::server::Contender;

/// Compares Ruvio with Redis and Valkey, and prints Markdown tables.
///
/// REDIS_SERVER and VALKEY_SERVER give the paths of the peers. The `bullmq` and `csharp` scenarios
/// run only when named, since they need Node, .NET and the packages that `.ci/run` installs.
#[derive(Parser)]
pub(crate) struct Options {
    /// Runs the scenarios whose names have all the words of some filter: `get/64B/p16`, `memory`
    #[arg(value_name = "FILTER")]
    pub(crate) filters: Vec<String>,
    /// Prints the names of the selected scenarios instead of running them
    #[arg(long)]
    pub(crate) list: bool,
    /// The servers to run; one alone has its process ids printed, for a profiler
    #[arg(
        long,
        value_name = "SERVERS",
        value_delimiter = ',',
        default_value = "ruvio,redis,valkey"
    )]
    pub(crate) only: Vec<Contender>,
    /// Rounds for each server in a speed scenario
    #[arg(long, default_value = "3")]
    pub(crate) rounds: NonZero<usize>,
    /// The length of a round
    #[arg(long, default_value = "0.7", value_parser = parse_seconds)]
    pub(crate) seconds: Duration,
    /// Where the servers get their directories; it must be on a disk
    #[arg(long, default_value = ".")]
    pub(crate) dir: PathBuf,
    /// The core for all processes and threads of the servers
    #[arg(long, value_name = "CORE", default_value_t = 0)]
    pub(crate) server_core: usize,
    /// The core for the load generator
    #[arg(long, value_name = "CORE", default_value_t = 1)]
    pub(crate) load_core: usize,
}

impl Options {
    pub(crate) fn selects(&self, name: &str) -> bool {
        if self.filters.is_empty() {
            return !name.starts_with(bullmq::PREFIX) && !name.starts_with(csharp::PREFIX);
        }
        self.filters.iter().any(|filter| matches(filter, name))
    }
}

/// Whole words only, so that `get/p1` selects neither `getrange` nor `p16`.
pub(crate) fn matches(filter: &str, name: &str) -> bool {
    filter
        .split_terminator('/')
        .all(|wanted| name.split('/').any(|word| word.eq_ignore_ascii_case(wanted)))
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
