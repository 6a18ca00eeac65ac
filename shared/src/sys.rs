//! The calls and paths that only Linux has.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::sys::socket::{Backlog, ControlMessageOwned, MsgFlags, listen, recvmsg};
use nix::unistd::Pid;
use procfs::process::Process;

/// The running program, even after an upgrade has replaced its file.
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// Where named shared-memory segments appear as files.
pub const SEGMENT_DIRECTORY: &str = "/dev/shm";

const THIS_THREAD: Pid = Pid::from_raw(0);

/// What a process has used, as the kernel counts it.
pub struct Usage {
    pub resident_bytes: u64,
    pub user_time: Duration,
    pub system_time: Duration,
}

/// Asks the kernel about process `pid`, which need not be running at this moment.
pub fn usage(pid: u32) -> procfs::ProcResult<Usage> {
    // That is what the board says of a worker that is down.
    if pid == 0 {
        return Err(procfs::ProcError::NotFound(None));
    }
    let stat = Process::new(pid.cast_signed())?.stat()?;
    let time = |ticks: u64| Duration::from_millis(ticks * 1000 / procfs::ticks_per_second());
    Ok(Usage {
        resident_bytes: stat.rss * procfs::page_size(),
        user_time: time(stat.utime),
        system_time: time(stat.stime),
    })
}

/// The machine's memory, whatever limit a container sets.
pub fn total_memory_bytes() -> io::Result<u64> {
    Ok(nix::sys::sysinfo::sysinfo()?.ram_total())
}

/// The kernel's name and release and the kind of processor, such as `Linux 6.1.0 x86_64`.
pub fn system_name() -> io::Result<String> {
    let system = nix::sys::utsname::uname()?;
    let parts = [system.sysname(), system.release(), system.machine()];
    Ok(parts.map(|part| part.to_string_lossy()).join(" "))
}

/// Keeps the calling thread on `core`. Threads that it starts afterwards inherit that.
pub fn pin_thread(core: usize) -> io::Result<()> {
    confine_thread(&[core])
}

/// Lets the calling thread run on `cores` and no others.
pub fn confine_thread(cores: &[usize]) -> io::Result<()> {
    let mut set = CpuSet::new();
    cores.iter().try_for_each(|&core| set.set(core))?;
    Ok(sched_setaffinity(THIS_THREAD, &set)?)
}

/// The cores that the calling thread may run on, in ascending order.
pub fn allowed_cores() -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(THIS_THREAD)?;
    Ok((0..CpuSet::count()).filter(|&core| set.is_set(core) == Ok(true)).collect())
}

/// The core that the calling thread is on at this moment.
pub fn current_core() -> io::Result<usize> {
    Ok(sched_getcpu()?)
}

/// Sets the name that `ps` and `top` show, of which the kernel keeps 15 bytes.
pub fn name_thread(name: &str) -> io::Result<()> {
    Ok(prctl::set_name(&CString::new(name)?)?)
}

/// Has this process continued when its parent dies, so that it notices even if it was stopped.
/// Safe to call between `fork` and `exec`.
pub fn continue_when_orphaned() -> io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGCONT)?)
}

/// Lets as many clients wait on `listener` as `net.core.somaxconn` allows.
pub fn maximize_backlog(listener: &TcpListener) -> io::Result<()> {
    Ok(listen(listener, Backlog::MAXALLOWABLE)?)
}

/// Backs the first `bytes` of `file` now, so that a full file system is an error here and not a
/// SIGBUS when a mapping is first touched.
pub(crate) fn reserve(file: &File, bytes: usize) -> io::Result<()> {
    let bytes = bytes.try_into().map_err(io::Error::other)?;
    Ok(nix::fcntl::posix_fallocate(file, 0, bytes)?)
}

/// What one read from a Unix socket brought.
pub(crate) struct Received {
    pub(crate) bytes: usize,
    /// Close-on-exec.
    pub(crate) descriptor: Option<OwnedFd>,
    /// The kernel discards a descriptor that this process has no room for.
    pub(crate) lost_descriptor: bool,
}

/// Reads from a Unix socket, along with the descriptor that was sent with those bytes.
pub(crate) fn receive_with_descriptor(
    socket: impl AsFd,
    buffer: &mut [u8],
) -> io::Result<Received> {
    let mut parts = [IoSliceMut::new(buffer)];
    let mut space = nix::cmsg_space!(RawFd);
    let socket = socket.as_fd().as_raw_fd();
    let received = recvmsg::<()>(socket, &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut descriptor = None;
    for message in received.cmsgs().into_iter().flatten() {
        if let ControlMessageOwned::ScmRights(numbers) = message {
            for number in numbers {
                // SAFETY: the kernel has just opened this descriptor for us; nothing else owns it.
                descriptor = Some(unsafe { OwnedFd::from_raw_fd(number) });
            }
        }
    }
    let lost_descriptor = received.flags.contains(MsgFlags::MSG_CTRUNC);
    Ok(Received { bytes: received.bytes, descriptor, lost_descriptor })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinned_thread_runs_on_its_core_until_released() {
        let cores = allowed_cores().unwrap();
        let last = *cores.last().unwrap();
        pin_thread(last).unwrap();
        assert_eq!((allowed_cores().unwrap(), current_core().unwrap()), (vec![last], last));
        confine_thread(&cores).unwrap();
        assert_eq!(allowed_cores().unwrap(), cores);
    }

    #[test]
    fn a_core_that_cannot_exist_is_an_error() {
        assert!(pin_thread(usize::MAX).is_err());
    }
}
