//! Real clients against four shards, and the tests that are slow or need a namespace.
//! They need the tools and packages that `.ci/run` installs.

mod full_disk;
mod kills;
mod libraries;
mod migration;
mod monitoring;
mod payloads;
mod prometheus;
mod protected_mode;
mod tls;
mod ui;

use std::process::{Command, Stdio};
use std::{env, thread};

use ruvio_tests::{Ruvio, Value};

const SHARDS: usize = 4;
const TIME_LIMIT: &str = "300s";

/// Runs a command line, split at spaces, and returns what it printed. It must succeed.
#[track_caller]
fn run(line: &str) -> String {
    let output = Command::new("timeout")
        .arg(TIME_LIMIT)
        .args(line.split(' '))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(Stdio::null())
        .output()
        .expect("timeout is on the PATH");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{line}: {}\n{printed}", output.status);
    printed
}

/// Runs the calling test again in a user namespace and one of `kind`, where it runs `body`.
fn in_namespace(kind: &str, body: impl FnOnce()) {
    const INSIDE: &str = "INSIDE_TEST_NAMESPACE";
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    let (program, thread) = (env::current_exe().unwrap(), thread::current());
    let (program, test) = (program.display(), thread.name().expect("a test names its thread"));
    let report = run(&format!("unshare -r {kind} env {INSIDE}=1 {program} --exact {test}"));
    assert!(report.contains("1 passed"), "{report}");
}

#[test]
fn redis_cli_reaches_every_shard_through_every_port() {
    let server = Ruvio::start(SHARDS);
    let keys: Vec<_> = (0..SHARDS).map(|shard| server.key("visits", shard)).collect();
    let mut visits = 0;
    for cli in ["redis-cli", "redis-cli -3", "redis-cli -c"] {
        for port in (0..SHARDS).map(|shard| server.port_of(shard)) {
            visits += 1;
            for key in &keys {
                assert_eq!(run(&format!("{cli} -p {port} INCR {key}")), format!("{visits}\n"));
            }
        }
    }
}

#[test]
fn redis_cli_finds_the_cluster_healthy() {
    let server = Ruvio::start(SHARDS);
    for shard in 0..SHARDS {
        assert_eq!(server.client().call(&["SET", &server.key("k", shard), "v"]), Value::ok());
    }
    let report = run(&format!("redis-cli --cluster check 127.0.0.1:{}", server.port_of(1)));
    for verdict in ["4 keys in 4 masters", "All nodes agree", "All 16384 slots covered"] {
        assert!(report.contains(verdict), "no {verdict:?} in:\n{report}");
    }
    assert!(!report.contains("[ERR]") && !report.contains("[WARNING]"), "{report}");
}

#[test]
fn redis_benchmark_loads_every_shard() {
    let server = Ruvio::start(SHARDS);
    let load = "-t set,get,incr,mset -n 4000 -c 16 -r 1000 --csv";
    let report = run(&format!("redis-benchmark --cluster -p {} {load}", server.port()));
    for row in ["\"SET\",", "\"GET\",", "\"INCR\",", "\"MSET (10 keys)\","] {
        assert!(report.contains(row), "no {row} in:\n{report}");
    }
    assert!(!report.contains("WARNING") && !report.contains("Error"), "{report}");
    for shard in 0..SHARDS {
        assert!(server.client_of(shard).run("DBSIZE").integer() > 0, "shard {shard} is empty");
    }
}

#[test]
fn redis_py_works_as_a_cluster_client_and_as_a_plain_one() {
    let server = Ruvio::start(SHARDS);
    run(&format!("python3 clients/redis_py.py {} {SHARDS}", server.port()));
}

#[test]
fn redis_py_works_on_json_documents() {
    let server = Ruvio::start(SHARDS);
    run(&format!("python3 -B clients/redis_py_json.py {}", server.port()));
}
