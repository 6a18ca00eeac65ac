//! One shard of a Ruvio server.
//!
//! Invariant: a module uses only its own layer and those below. `docs/architecture.md` has the
//! table of layers, and a test holds the code to it.

mod acl;
mod buffer;
mod clock;
mod codec;
mod commands;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod glob;
mod hot;
mod key_stats;
mod keyspace;
mod long_double;
pub mod metrics;
mod net;
pub mod offline;
mod persistence;
mod rdb;
mod replication;
mod scripting;
mod session;
mod store;

use std::error::Error;
use std::io;
use std::os::fd::OwnedFd;
use std::process::ExitCode;
use std::sync::Arc;

use mio::{Events, Interest, Poll, Token};
use ruvio_shared::board::Board;
use ruvio_shared::control::{EXIT_FATAL, Start, ToSupervisor, ToWorker, WorkerChannel};
use ruvio_shared::data_dir::DataDir;
use ruvio_shared::disk::RealDisk;
use ruvio_shared::settings::Profile;
use ruvio_shared::sys;

pub use crate::acl::{InvalidUsers, Listing};
use crate::commands::Shard;
use crate::net::Worker;
use crate::persistence::{Helpers, Loaded, Storage};
use crate::replication::{Origin, Replication};

/// Serves the shard that the supervisor names on `control`, and gives the process's exit code.
pub fn run(control: WorkerChannel) -> ExitCode {
    let mut worker = match start(control) {
        Ok(worker) => worker,
        Err(error) => {
            log::error!("cannot start: {error}");
            return EXIT_FATAL.into();
        }
    };
    let served = worker.serve();
    // Freeing millions of keys one by one would only delay the exit.
    std::mem::forget(worker);
    served
        .inspect_err(|error| log::error!("cannot go on: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn start(mut control: WorkerChannel) -> Result<Worker, Box<dyn Error>> {
    let (ToWorker::Start(start), listener) = await_message(&mut control)? else {
        return Err("the first control message must say how to start".into());
    };
    let board = Board::open(&start.board, &start.settings)?;
    let (poll, cores) = (Poll::new()?, sys::allowed_cores()?);
    if let Some(core) = start.core
        && let Err(error) = sys::pin_thread(core)
    {
        log::warn!("running unpinned, because core {core} cannot be used: {error}");
    }
    let mut shard = Shard::new(*start, board, clock::now());
    shard.publish_startup_memory();
    let Start { settings, shard: id, .. } = &shard.start.clone();
    let dir = DataDir::new(Arc::new(RealDisk), &settings.persistence.data_dir);
    let origin =
        settings.is_replica().then(|| Origin::read(&shard.start, &dir, &mut shard.keyspace));
    let origin = origin.transpose()?;
    let loaded = (settings.persistence.profile != Profile::Memory)
        .then(|| Loaded::read(&dir, *id, &mut shard.keyspace))
        .transpose()?;
    shard.report_libraries().map_or(Ok(()), |report| control.send(&report, None))?;
    // Not before now, so that recovery announces nothing.
    shard.keyspace.notices.want_events(settings.announced_events());
    shard.start_key_stats();
    shard.review_listeners();
    await_leave(&mut control)?;
    if let Some(loaded) = loaded {
        let helpers = Helpers::threads(cores, Arc::new(net::waker(&poll)?));
        let storage = Storage::open(&dir, loaded, settings, &helpers, &mut shard.keyspace)?;
        shard.replication =
            Replication::new(&shard.start, dir, origin, &storage, net::doorbell(&poll)?)?;
        shard.storage = Some(storage);
    }
    Ok(Worker::new(shard, poll, control, listener)?)
}

/// Reports the recovery, and waits for leave to change files. After a restart it is there already.
fn await_leave(control: &mut WorkerChannel) -> io::Result<()> {
    control.send(&ToSupervisor::Recovered, None)?;
    match await_message(control)? {
        (ToWorker::Proceed, _) => Ok(()),
        _ => Err(io::Error::other("the second control message must say to proceed")),
    }
}

fn await_message(control: &mut WorkerChannel) -> io::Result<(ToWorker, Option<OwnedFd>)> {
    let mut poll = Poll::new()?;
    poll.registry().register(control, Token(0), Interest::READABLE | Interest::WRITABLE)?;
    loop {
        control.flush()?;
        if let Some(received) = control.receive()? {
            poll.registry().deregister(control)?;
            return Ok(received);
        }
        match poll.poll(&mut Events::with_capacity(1), None) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            polled => polled?,
        }
    }
}
