//! Reaps the children that the supervisor did not start. As a container's process 1 it inherits
//! every orphan, such as what a health check leaves behind.
//!
//! Invariant: a worker's exit is left for its shard to collect.

use nix::libc;
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

/// Stops at a worker that has ended. Its SIGCHLD is still to come, and brings us here again.
pub(super) fn reap(workers: &[u32]) {
    while let Some(child) = ended_child().filter(|child| !workers.contains(&child.cast_unsigned()))
    {
        // nix gives an error for a death by a real-time signal, but has reaped all the same.
        waitpid(Pid::from_raw(child), None).ok();
    }
}

/// Looks without reaping. nix's `waitid` would not name a child that a real-time signal killed.
fn ended_child() -> Option<libc::pid_t> {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeroes are a valid `siginfo_t`. waitid writes one through the pointer and does not
    // keep it. It sets the process id if a child has ended, and else that stays 0.
    let child = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, flags);
        info.si_pid()
    };
    (child != 0).then_some(child)
}
