//! Both sides of starting a worker: this same program is run as `ruvio --worker SHARD`, with its
//! control socket as standard input.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode};

use anyhow::{Context, Result};
use nix::sys::signal::{SigHandler, Signal, signal};
use ruvio_shared::control::Channel;
use ruvio_shared::slot::ShardId;
use ruvio_shared::sys;

const FLAG: &str = "--worker";

/// Starts a worker for `shard`, which takes its orders from `control`.
pub(crate) fn spawn(shard: ShardId, control: UnixStream) -> io::Result<Child> {
    let program = if cfg!(feature = "valgrind") {
        std::env::current_exe()?
    } else {
        sys::OWN_EXECUTABLE.into()
    };
    let mut command = Command::new(program);
    command.arg0("ruvio").arg(FLAG).arg(shard.to_string()).stdin(OwnedFd::from(control));
    // SAFETY: `prepare_child` only makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(prepare_child) };
    command.spawn()
}

/// A terminal and systemd signal the whole group, but the supervisor leads the shutdown. Ignoring
/// the signals before `exec` leaves no moment in which they could end a worker.
fn prepare_child() -> io::Result<()> {
    for ignored in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        // SAFETY: ignoring a signal installs no handler code.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    sys::continue_when_orphaned()
}

/// The shard that this process was started to serve, if it is a worker.
pub(crate) fn requested_shard() -> Option<ShardId> {
    match std::env::args_os().collect::<Vec<_>>().as_slice() {
        [_, flag, shard] if flag == FLAG => shard.to_str()?.parse().ok(),
        _ => None,
    }
}

pub(crate) fn run(shard: ShardId) -> Result<ExitCode> {
    // The kernel has named the process `exe`, after the path it was started by.
    sys::name_thread(&format!("ruvio-shard-{shard}"))?;
    // Running a program that has file capabilities undoes this; see PR_SET_PDEATHSIG in prctl(2).
    sys::continue_when_orphaned()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr().with_context(|| format!("only the supervisor may run ruvio {FLAG}"))?;
    Ok(ruvio_worker::run(Channel::new(socket)?))
}
