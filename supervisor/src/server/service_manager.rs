//! Tells systemd, through the socket that `NOTIFY_SOCKET` names, how far the server has come.
//!
//! Invariant: only a thread of its own sends. So a full socket never holds up the supervisor, and
//! the start timeout is extended even while a promotion occupies the main thread.

use std::ffi::OsStr;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{env, io};

use log::warn;

/// How often a start asks for more time, and a message that failed is tried again.
const REPEAT: Duration = Duration::from_secs(1);

/// The time that a start asks for, and that a stop asks for beyond its grace.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Starting,
    Ready,
    Stopping,
}

pub(super) struct ServiceManager {
    stage: Stage,
    /// Absent when no service manager is listening.
    messenger: Option<(Sender<Stage>, JoinHandle<()>)>,
}

impl ServiceManager {
    /// Reports a start until told otherwise. A stop may take as long as `grace`.
    pub(super) fn attach(grace: Duration) -> Self {
        let name = env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty());
        let messenger = name.and_then(|name| {
            spawn(&name, grace).inspect_err(|error| warn!("cannot use NOTIFY_SOCKET: {error}")).ok()
        });
        Self { stage: Stage::Starting, messenger }
    }

    /// Passes `stage` on, if it is news.
    pub(super) fn report(&mut self, stage: Stage) {
        if std::mem::replace(&mut self.stage, stage) != stage
            && let Some((stages, _)) = &self.messenger
        {
            stages.send(stage).ok();
        }
    }
}

impl Drop for ServiceManager {
    /// Lets the last message leave before the process ends.
    fn drop(&mut self) {
        if let Some((stages, thread)) = self.messenger.take() {
            drop(stages);
            thread.join().ok();
        }
    }
}

fn spawn(name: &OsStr, grace: Duration) -> io::Result<(Sender<Stage>, JoinHandle<()>)> {
    let address = match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(name),
    }?;
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(REPEAT))?;
    let send = move |stage| socket.send_to_addr(message(stage, grace).as_bytes(), &address);
    let (sender, stages) = mpsc::channel();
    let thread = thread::Builder::new().name("notify".into());
    Ok((sender, thread.spawn(move || relay(&stages, send))?))
}

fn relay(stages: &Receiver<Stage>, send: impl Fn(Stage) -> io::Result<usize>) {
    let (mut stage, mut has_warned) = (Stage::Starting, false);
    loop {
        let patience = match send(stage) {
            Ok(_) if stage == Stage::Starting => REPEAT,
            Ok(_) => Duration::MAX,
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    warn!("cannot write to NOTIFY_SOCKET: {error}");
                }
                REPEAT
            }
        };
        match stages.recv_timeout(patience) {
            Ok(next) => stage = next,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

fn message(stage: Stage, grace: Duration) -> String {
    let extend = |time: Duration| format!("EXTEND_TIMEOUT_USEC={}", time.as_micros());
    match stage {
        Stage::Starting => format!("STATUS=Loading the data\n{}", extend(MARGIN)),
        Stage::Ready => "STATUS=Ready to accept connections\nREADY=1".to_owned(),
        Stage::Stopping => format!("STATUS=Shutting down\nSTOPPING=1\n{}", extend(grace + MARGIN)),
    }
}
