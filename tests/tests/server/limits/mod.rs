//! The stated limits: what happens just past each, and what work costs below them.
//!
//! Costs are the worker's CPU time and peak memory, which a busy machine hardly moves.

mod backlog;
mod fixed;
mod growth;
mod settings;
mod unpacking;

use std::fs;
use std::time::Duration;

use ruvio_tests::{Builder, Client, Ruvio, Value};

const MIB: usize = 1 << 20;

#[derive(Debug)]
struct Cost {
    cpu: Duration,
    /// How far resident memory rose.
    peak_bytes: usize,
}

impl Cost {
    /// What the first worker of `server` spends while `work` runs.
    fn of<T>(server: &Ruvio, work: impl FnOnce() -> T) -> (Self, T) {
        let process = format!("/proc/{}", server.worker_pids()[0]);
        let figure = |file: &str, label: &str| {
            let text = fs::read_to_string(format!("{process}/{file}")).unwrap();
            text.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
        };
        let figures = || -> [u64; 2] { [figure("schedstat", ""), figure("status", "VmHWM:")] };
        // This brings the peak down to what is resident now.
        fs::write(format!("{process}/clear_refs"), "5").unwrap();
        let (before, outcome, after) = (figures(), work(), figures());
        let [nanos, kib] = [0, 1].map(|at| after[at].saturating_sub(before[at]));
        (Self { cpu: Duration::from_nanos(nanos), peak_bytes: kib as usize * 1024 }, outcome)
    }
}

/// Checks that `ask` is refused for `cause` at little cost, and that nothing is lost by it.
#[track_caller]
fn assert_refused(server: &Ruvio, cause: &str, ask: impl FnOnce(&mut Client) -> Value) {
    let state = || (server.worker_pids(), server.client().run("DBSIZE"));
    let before = state();
    let (cost, reply) = Cost::of(server, || ask(&mut server.client()));
    assert!(reply.is_error() && reply.error().contains(cause), "{cause}: {reply}");
    assert!(cost.cpu < Duration::from_secs(2) && cost.peak_bytes < 24 * MIB, "{cause}: {cost:?}");
    assert_eq!(state(), before, "{cause}");
}

fn budgeted(mib: usize) -> Builder {
    Ruvio::builder().flag("--maxmemory", mib * MIB).flag("--memory-headroom-bytes", 0)
}

/// `pattern` once for each number below `count`, with that number in place of `#`.
fn each(count: usize, pattern: &str) -> String {
    (0..count).map(|number| pattern.replace('#', &number.to_string())).collect()
}
