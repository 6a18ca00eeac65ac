//! Compares Ruvio with Redis and Valkey on speed, memory, stalls and persistence.
//!
//! `scenarios` says what is measured, `measure` how, and `load` sends the requests.

mod load;
mod measure;
mod options;
mod report;
mod scenarios;
mod server;
mod usage;

use anyhow::{Result, ensure};
use clap::Parser;

use measure::{
    acl, bullmq, checkpoint, csharp, eviction, idle, import, memory, recovery, release,
    replication, restart, rust_client, speed, stall,
};
use options::Options;

/// The names of a table's scenarios, and the function that measures the selected ones.
type Section = (Vec<String>, fn(&Options) -> Result<()>);

fn main() -> Result<()> {
    let options = Options::parse();
    let sections: [Section; _] = [
        (speed::names(), speed::run),
        (acl::names(), acl::run),
        (memory::names(), memory::run),
        (idle::names(), idle::run),
        (release::names(), release::run),
        (eviction::names(), eviction::run),
        (stall::names(), stall::run),
        (checkpoint::names(), checkpoint::run),
        (recovery::names(), recovery::run),
        (import::names(), import::run),
        (restart::names(), restart::run),
        (replication::names(), replication::run),
        (bullmq::names(), bullmq::run),
        (rust_client::names(), rust_client::run),
        (csharp::names(), csharp::run),
    ];
    let names = || sections.iter().flat_map(|(names, _)| names);
    for filter in &options.filters {
        ensure!(
            names().any(|name| options::matches(filter, name)),
            "no scenario has all the words of {filter:?}; --list shows their names"
        );
    }
    if options.list {
        names().filter(|name| options.selects(name)).for_each(|name| println!("{name}"));
        return Ok(());
    }
    server::store_data_under(&options.dir)?;
    println!("A ratio is how many times better Ruvio is than the better peer.");
    println!("The generator's CPU time is given as a share of the server's.");
    for (names, run) in &sections {
        if names.iter().any(|name| options.selects(name)) {
            run(&options)?;
        }
    }
    Ok(())
}
