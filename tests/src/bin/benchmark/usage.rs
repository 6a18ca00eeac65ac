//! What a process and all of its descendants use, as the kernel counts it.

use std::time::Duration;

use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::process::Process;

/// `root` and its descendants, parents first.
pub(crate) fn process_tree(root: Pid) -> Result<Vec<Process>> {
    let mut tree = vec![Process::new(root.as_raw()).context("the server has ended")?];
    let mut visited = 0;
    while let Some(parent) = tree.get(visited) {
        // A thread or a child that ends during the walk is no longer part of the tree.
        let threads = parent.tasks().into_iter().flatten().flatten();
        let children: Vec<u32> = threads.flat_map(|thread| thread.children()).flatten().collect();
        tree.extend(children.into_iter().flat_map(|child| Process::new(child.cast_signed())));
        visited += 1;
    }
    Ok(tree)
}

/// User and system time of all threads, to the nanosecond. Children that have ended, such as a
/// peer's fork, are included, though the kernel reports those in ticks only.
pub(crate) fn cpu_time(root: Pid) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for process in process_tree(root)? {
        total += Duration::from(clock_getcpuclockid(Pid::from_raw(process.pid))?.now()?);
        let stat = process.stat()?;
        let ticks_of_ended_children = (stat.cutime + stat.cstime) as f64;
        total +=
            Duration::from_secs_f64(ticks_of_ended_children / procfs::ticks_per_second() as f64);
    }
    Ok(total)
}

/// Counted from the page tables, since the kernel's running totals are only approximate.
pub(crate) fn resident_bytes(root: Pid) -> Result<u64> {
    mapped_bytes(root, "Rss")
}

/// Like [`resident_bytes`], but a page that a peer shares with its fork counts once.
pub(crate) fn proportional_bytes(root: Pid) -> Result<u64> {
    mapped_bytes(root, "Pss")
}

fn mapped_bytes(root: Pid, field: &str) -> Result<u64> {
    let mut total = 0;
    for process in process_tree(root)? {
        let rollup = match process.smaps_rollup() {
            // A fork may have ended since the walk.
            Err(_) if process.pid != root.as_raw() => continue,
            rollup => rollup?,
        };
        for summary in rollup.memory_map_rollup {
            let bytes = summary.extension.map.get(field);
            total += bytes.with_context(|| format!("smaps_rollup has no {field}"))?;
        }
    }
    Ok(total)
}
