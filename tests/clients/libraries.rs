//! Job queues and the patterns of redis-py, with default settings on both sides.

use ruvio_tests::{Ruvio, key_for_shard};

use crate::{SHARDS, run};

#[test]
fn bullmq_works_on_one_shard() {
    let server = Ruvio::start(1);
    run(&format!("node clients/bullmq/jobs.js {}", server.port()));
}

#[test]
fn bullmq_works_through_a_forwarding_port_given_a_hash_tag() {
    let server = Ruvio::start(SHARDS);
    let prefix = key_for_shard("bull", SHARDS - 1, SHARDS);
    run(&format!("node clients/bullmq/jobs.js {} {prefix}", server.port()));
}

#[test]
fn celery_works_on_one_shard() {
    let server = Ruvio::start(1);
    run(&format!("python3 -B clients/celery_tasks.py {}", server.port()));
}

#[test]
fn redis_py_locks_watches_and_caches() {
    for shards in [1, SHARDS] {
        let server = Ruvio::start(shards);
        run(&format!("python3 -B clients/redis_py_patterns.py {}", server.port()));
    }
}
