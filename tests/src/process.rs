//! Runs a server as a child with a captured log, and ends all its processes afterwards.
//!
//! The child leads its own process group and is reaped only on drop, so its id cannot pass to a
//! stranger while we may still signal it.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::wait::{PATIENCE, poll};

/// How long a dropped server may take to clean up before it is killed.
const DROP_GRACE: Duration = Duration::from_secs(3);

/// Sends `signal` to a process of a server that this test started.
#[track_caller]
pub fn signal(pid: u32, signal: Signal) {
    kill(to_pid(pid), signal).expect("the process exists");
}

/// Whether the process exists and has a thread that has not yet exited, and so may hold a lock.
pub fn is_alive(pid: u32) -> bool {
    let has_exited =
        |status: &str| status.contains("State:\tZ") && status.contains("Threads:\t1\n");
    fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|status| !has_exited(&status))
}

fn to_pid(pid: u32) -> Pid {
    assert_ne!(pid, 0, "0 would name our own process group");
    Pid::from_raw(pid.try_into().expect("a process id fits pid_t"))
}

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// The child gets SIGTERM when the calling thread ends, so a killed test leaves no server.
    pub fn spawn(mut command: Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().expect("a log can be created");
        let output = || log.as_file().try_clone().expect("a descriptor is free");
        command.stdin(Stdio::null()).stdout(output()).stderr(output()).process_group(0);
        // SAFETY: the closure makes one system call; it neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        match command.spawn() {
            Ok(child) => Self { child, log },
            Err(error) => panic!("cannot run {}: {error}", command.get_program().display()),
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).expect("the log exists")).into_owned()
    }

    pub(crate) fn exit_status(&self) -> Option<ExitStatus> {
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        match waitid(Id::Pid(to_pid(self.pid())), flags).expect("the child is not reaped yet") {
            WaitStatus::Exited(_, code) => Some(ExitStatus::from_raw(code << 8)),
            WaitStatus::Signaled(_, signal, _) => Some(ExitStatus::from_raw(signal as i32)),
            _ => None,
        }
    }

    /// Panics with the log if the server exits, or takes too long, before writing `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        poll(PATIENCE, || {
            (self.exit_status().is_some() || self.log().contains(text)).then_some(())
        });
        let log = self.log();
        assert!(log.contains(text), "the server never logged {text:?}:\n{log}");
    }

    /// Signals the child and its descendants. Some or all may be gone already.
    pub(crate) fn signal_group(&self, signal: Signal) {
        killpg(to_pid(self.pid()), signal).ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal_group(Signal::SIGCONT);
        kill(to_pid(self.pid()), Signal::SIGTERM).ok();
        poll(DROP_GRACE, || self.exit_status());
        self.signal_group(Signal::SIGKILL);
        self.child.wait().ok();
    }
}
