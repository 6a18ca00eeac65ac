//! Measures the commands a second that the C# client completes, from one task and from many.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::by_turns;
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::Setup;
use crate::server::Server;

pub(crate) const PREFIX: &str = "clients/csharp/";

/// Each with the number of tasks that share the client.
const SCENARIOS: &[(&str, u32)] = &[("clients/csharp/plain", 1), ("clients/csharp/concurrent", 64)];
const COLUMNS: &[Column] = &[("kops/s", Better::Higher)];
const INSTALLED_DOTNET: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../target/ci/dotnet/lib/dotnet");
const PROGRAM: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../target/csharp/bin/Ruvio.Client.Benchmark/release/Ruvio.Client.Benchmark.dll"
);

pub(crate) fn names() -> Vec<String> {
    SCENARIOS.iter().map(|&(name, _)| name.to_owned()).collect()
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut table = Table::begin("The C# client", COLUMNS, &options.only);
    for &(name, tasks) in SCENARIOS.iter().filter(|(name, _)| options.selects(name)) {
        let line = by_turns(&Setup::IN_MEMORY, options, |server| round(server, tasks, options))
            .context(name)?;
        table.add(name, &line);
    }
    table.finish();
    Ok(())
}

fn round(server: &Server, tasks: u32, options: &Options) -> Result<f64> {
    let root = env::var_os("DOTNET_ROOT").map_or(INSTALLED_DOTNET.into(), PathBuf::from);
    let output = Command::new(root.join("dotnet"))
        .arg(PROGRAM)
        .arg(format!("127.0.0.1:{}", server.address().port))
        .args([tasks.to_string(), options.seconds.as_secs_f64().to_string()])
        .stderr(Stdio::inherit())
        .output()
        .context("dotnet, which .ci/run installs")?;
    ensure!(output.status.success(), "{PROGRAM}: {}; .ci/run builds it", output.status);
    Ok(str::from_utf8(&output.stdout)?.trim().parse::<f64>()? / 1000.0)
}
