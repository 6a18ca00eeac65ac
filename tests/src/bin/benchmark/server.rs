//! Starts any of the three servers on the server core, and gives them one face.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::statfs::{TMPFS_MAGIC, statfs};
use nix::unistd::Pid;
use ruvio_tests::{Client, Peer, Ruvio, Tls, Value, pem_file};

use crate::load::{Address, Load, Picker, Pressure, Step, Tally};
use crate::options::Options;
use crate::scenarios::{Data, Setup};
use crate::usage;

/// Filling is quickest in big batches, but buffers that they grow would count as the data's memory.
const FILL_BATCH_BYTES: usize = 32 << 10;
const FILL_REQUEST_OVERHEAD_BYTES: usize = 64;
const FILL_CONNECTIONS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Contender {
    Ruvio,
    Redis,
    Valkey,
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

/// A running server, which ends when this is dropped.
pub(crate) struct Server {
    pub(crate) contender: Contender,
    process: Process,
    address: Address,
}

enum Process {
    Ruvio(Ruvio),
    Peer(Peer),
}

impl Server {
    /// Leaves the calling thread on the load core.
    pub(crate) fn start(contender: Contender, setup: &Setup, options: &Options) -> Result<Self> {
        Self::start_on(options.server_core, contender, setup, options)
    }

    pub(crate) fn start_on(
        core: usize,
        contender: Contender,
        setup: &Setup,
        options: &Options,
    ) -> Result<Self> {
        // A child inherits this, which confines its helper threads and its forks as well.
        move_to(core)?;
        let (certificate, key) = (pem_file("server.crt"), pem_file("server.key"));
        let tls_flags =
            ["--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
        let peer_flags = [setup.peer_flags, if setup.has_tls { &tls_flags } else { &[] }].concat();
        let process = match contender {
            Contender::Ruvio => {
                let builder = Ruvio::builder().shards(setup.shards).args(setup.ruvio_flags);
                let builder = if setup.has_tls { builder.tls() } else { builder };
                Process::Ruvio(builder.flag("--cpu-set", core).start())
            }
            Contender::Redis => Process::Peer(Peer::redis(&peer_flags)),
            Contender::Valkey => Process::Peer(Peer::valkey(&peer_flags)),
        };
        move_to(options.load_core).context("--load-core")?;
        let port = match &process {
            Process::Ruvio(ruvio) => ruvio.port(),
            Process::Peer(peer) => peer.port(),
        };
        let address = Address { port, tls: setup.has_tls.then(Tls::anonymous) };
        let server = Self { contender, process, address };
        if options.only.len() == 1 {
            let tree = usage::process_tree(server.pid())?;
            let pids: Vec<String> = tree.iter().map(|process| process.pid.to_string()).collect();
            eprintln!("{contender} on port {port}, pids {}", pids.join(","));
        }
        Ok(server)
    }

    pub(crate) fn stop(&self) {
        match &self.process {
            Process::Ruvio(ruvio) => assert!(ruvio.stop().success(), "Ruvio stops cleanly"),
            Process::Peer(peer) => peer.stop(),
        }
    }

    /// Starts a stopped server on the data it left, and does not wait for it.
    pub(crate) fn relaunch(&mut self, options: &Options) -> Result<()> {
        move_to(options.server_core)?;
        match &mut self.process {
            Process::Ruvio(ruvio) => ruvio.relaunch(),
            Process::Peer(peer) => peer.relaunch(),
        }
        move_to(options.load_core)
    }

    pub(crate) fn pid(&self) -> Pid {
        let pid = match &self.process {
            Process::Ruvio(ruvio) => ruvio.pid(),
            Process::Peer(peer) => peer.pid(),
        };
        Pid::from_raw(pid.cast_signed())
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn client(&self) -> Result<Client> {
        Ok(Client::open(self.address.port, self.address.tls.as_ref())?)
    }

    /// Runs `step` once for each of `items`, as quickly as possible.
    pub(crate) fn for_each_item(
        &self,
        data: &Data,
        items: Range<u32>,
        step: Step<'_>,
    ) -> Result<()> {
        let pipeline = FILL_BATCH_BYTES.div_ceil(data.value_bytes + FILL_REQUEST_OVERHEAD_BYTES);
        // One connection keeps a key's members in order, which a list shows and a stream demands.
        let connections = if data.members > 1 { 1 } else { FILL_CONNECTIONS };
        let pressure = Pressure { connections, pipeline };
        let picker = Picker::ascending(items, data.members);
        Load::connect(self.address(), &[step], data.value_bytes, picker, pressure)?
            .run_to_end(&mut Tally::new()?)
            .with_context(|| format!("{} on {}", step.0, self.contender))
    }

    pub(crate) fn reset_statistics(&self) -> Result<()> {
        let reply = self.client()?.try_call(&["CONFIG", "RESETSTAT"])?;
        ensure!(reply == Value::ok(), "CONFIG RESETSTAT answered {reply}");
        Ok(())
    }
}

/// Gives every server that starts from now on a directory under `dir`.
pub(crate) fn store_data_under(dir: &Path) -> Result<()> {
    let dir = dir.canonicalize().with_context(|| format!("--dir {}", dir.display()))?;
    ensure!(
        statfs(&dir)?.filesystem_type() != TMPFS_MAGIC,
        "{} is in memory, where a sync costs nothing; name a directory on a disk with --dir",
        dir.display()
    );
    tempfile::env::override_temp_dir(&dir)
        .map_err(|chosen| anyhow!("data already goes to {}", chosen.display()))
}

pub(crate) fn move_to(core: usize) -> Result<()> {
    let mut cores = CpuSet::new();
    cores
        .set(core)
        .and_then(|()| sched_setaffinity(Pid::from_raw(0), &cores))
        .with_context(|| format!("this process may not run on core {core}"))
}
