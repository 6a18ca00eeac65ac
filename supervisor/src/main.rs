//! The `ruvio` program: the supervisor or, when the supervisor runs it, one worker.

mod cli;
mod config;
mod server;
mod worker_mode;

use std::process::ExitCode;

use ruvio_shared::disk::RealDisk;
use ruvio_shared::logging;

fn main() -> ExitCode {
    let shard = worker_mode::requested_shard();
    logging::init(shard);
    RealDisk::survive_size_limit();
    let outcome = match shard {
        Some(shard) => worker_mode::run(shard),
        None => cli::read().and_then(server::run).map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        // A config file with several mistakes gives a line for each.
        format!("{error:#}").lines().for_each(|line| log::error!("{line}"));
        ExitCode::FAILURE
    })
}
