//! One shard of a Ruvio server. Each layer uses only those below it:
//!
//! | Layer | Job |
//! | --- | --- |
//! | `net` | The event loop, client sockets and links to other workers |
//! | `session` | A client's requests and replies, and where each request runs |
//! | `commands` | The command table and its handlers |
//! | `keyspace` | Databases, expiry and the one door for changes |
//! | `store` | Tables, cells and their allocator |
//!
//! `persistence` stands beside them: it takes the keyspace's records and images to the disk.

mod buffer;
mod clock;
mod codec;
mod commands;
mod glob;
mod keyspace;
mod long_double;
mod memory;
mod net;
pub mod offline;
mod persistence;
mod session;
mod store;

use std::error::Error;
use std::io;
use std::os::fd::OwnedFd;
use std::process::ExitCode;
use std::sync::Arc;

use mio::{Events, Interest, Poll, Token};
use ruvio_shared::board::Board;
use ruvio_shared::control::{EXIT_FATAL, Start, ToWorker, WorkerChannel};
use ruvio_shared::data_dir::DataDir;
use ruvio_shared::disk::RealDisk;
use ruvio_shared::settings::Profile;
use ruvio_shared::sys;

use crate::commands::Shard;
use crate::net::Worker;
use crate::persistence::{Helpers, Storage};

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
    let (start, listener) = await_start(&mut control)?;
    let board = Board::open(&start.board)?;
    let (poll, cores) = (Poll::new()?, sys::allowed_cores()?);
    if let Some(core) = start.core
        && let Err(error) = sys::pin_thread(core)
    {
        log::warn!("running unpinned, because core {core} cannot be used: {error}");
    }
    let mut shard = Shard::new(start, board, clock::now());
    let Start { settings, shard: id, .. } = &shard.start;
    if settings.persistence.profile != Profile::Memory {
        let dir = DataDir::new(Arc::new(RealDisk), &settings.persistence.data_dir);
        let helpers = Helpers::threads(cores, Arc::new(net::waker(&poll)?));
        shard.storage = Some(Storage::open(&dir, *id, settings, &helpers, &mut shard.keyspace)?);
    }
    Ok(Worker::new(shard, poll, control, listener)?)
}

fn await_start(control: &mut WorkerChannel) -> io::Result<(Start, OwnedFd)> {
    let mut poll = Poll::new()?;
    poll.registry().register(control, Token(0), Interest::READABLE)?;
    loop {
        match control.receive()? {
            Some((ToWorker::Start(start), Some(listener))) => {
                poll.registry().deregister(control)?;
                return Ok((*start, listener));
            }
            Some(_) => {
                return Err(io::Error::other("the first control message must bring the listener"));
            }
            None => match poll.poll(&mut Events::with_capacity(1), None) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                polled => polled?,
            },
        }
    }
}
