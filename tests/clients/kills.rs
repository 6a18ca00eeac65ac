//! `kill -9` under load, of single workers and of the whole tree, loses no acknowledged write.

use std::thread;

use fastrand::Rng;
use ruvio_tests::{Ledger, Ruvio, Traffic};

const SHARDS: usize = 2;
const KILLS_PER_PROFILE: usize = 100;
/// Often enough that the supervisor never takes the worker kills between for a crash loop.
const WHOLE_TREE_EVERY: usize = 4;
const ACCOUNTS_PER_WRITER: usize = 2000;

/// Returns whether a checkpoint was under way just before.
fn kill(server: &mut Ruvio, round: usize, rng: &mut Rng) -> bool {
    let mut client = server.client();
    if rng.bool() {
        client.run("BGSAVE");
    }
    let is_saving = client.info("rdb_bgsave_in_progress") == "1";
    if round.is_multiple_of(WHOLE_TREE_EVERY) {
        server.crash();
        server.restart();
    } else {
        server.replace_worker(rng.usize(..SHARDS));
    }
    is_saving
}

fn assert_kills_lose_nothing(profile: &str) {
    let mut server = Ruvio::builder()
        .shards(SHARDS)
        .flag("--durability", profile)
        .flag("--wal-segment-bytes", 64 << 10)
        .flag("--snapshot-interval-ms", 50)
        .start();
    let (mut rng, mut kills_while_saving) = (Rng::with_seed(1), 0);
    let mut ledgers: [_; SHARDS] = std::array::from_fn(|shard| {
        Ledger::new(&shard.to_string(), ACCOUNTS_PER_WRITER, rng.fork())
    });
    let traffic = &Traffic::default();
    thread::scope(|scope| {
        let _ending = traffic.ending();
        for (shard, ledger) in ledgers.iter_mut().enumerate() {
            let port = server.port_of(shard);
            scope.spawn(move || {
                traffic.repeat(port, |client| {
                    ledger.write_batch(client).map(|_| traffic.count_batch())
                })
            });
        }
        for round in 1..=KILLS_PER_PROFILE {
            traffic.await_batches(rng.usize(4..40));
            kills_while_saving += usize::from(kill(&mut server, round, &mut rng));
        }
    });
    server.crash();
    server.restart();
    ledgers.iter_mut().for_each(|ledger| ledger.audit(&mut server.client()));
    assert!(kills_while_saving > 0, "no kill met a checkpoint");
}

#[test]
fn under_everysec() {
    assert_kills_lose_nothing("everysec");
}

#[test]
fn under_always() {
    assert_kills_lose_nothing("always");
}

#[test]
#[should_panic(expected = "lost the acknowledged write")]
fn a_server_without_a_log_is_found_out() {
    let server = Ruvio::builder().flag("--durability", "memory").start();
    let (mut ledger, mut client) =
        (Ledger::new("0", Ledger::BATCH, Rng::with_seed(1)), server.client());
    for _ in 0..3 {
        ledger.write_batch(&mut client).unwrap();
    }
    server.replace_worker(0);
    ledger.audit(&mut server.client());
}
