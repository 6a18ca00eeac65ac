//! Measures the resident memory of a connection that has run one command and then fallen silent.

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::memory::settled_resident_bytes;
use crate::options::Options;
use crate::report::{Better, Column, Table};
use crate::scenarios::Setup;
use crate::server::Server;

const NAME: &str = "memory/idle-connections/10k";
const CONNECTIONS: u32 = 10_000;
const COLUMNS: &[Column] = &[("Bytes a connection", Better::Lower), ("Growth MiB", Better::Lower)];

const SETUP: Setup = Setup {
    ruvio_flags: &[
        "--durability=memory",
        "--max-connections=10100",
        "--max-connections-per-ip=10050",
    ],
    peer_flags: &["--maxclients", "10100"],
    ..Setup::IN_MEMORY
};

pub(crate) fn names() -> Vec<String> {
    vec![NAME.to_owned()]
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
    let mut table = Table::begin("Idle connections", COLUMNS, &options.only);
    let mut line = Vec::new();
    for &contender in &options.only {
        let growth = weigh(&Server::start(contender, &SETUP, options)?).context(NAME)?;
        line.push((contender, vec![growth / f64::from(CONNECTIONS), growth / f64::from(1 << 20)]));
    }
    table.add(NAME, &line);
    table.finish();
    Ok(())
}

fn weigh(server: &Server) -> Result<f64> {
    let before = settled_resident_bytes(server)?;
    let connect = |_| {
        let mut client = server.client()?;
        let reply = client.try_call(&["PING"])?;
        ensure!(reply.to_string() == "PONG", "{} answered {reply}", server.contender);
        Ok(client)
    };
    let _clients = (0..CONNECTIONS).map(connect).collect::<Result<Vec<_>>>()?;
    Ok(settled_resident_bytes(server)? as f64 - before as f64)
}
