//! Under load on every type, with kills, cuts and a skewed clock, replicas end up equal to their
//! primary and never serve a part of a copy.
//!
//! Each shard has witnesses: keys that are only ever set together, to a number that grows. A
//! replica that shows them unequal has served a part, and one that shows a lower number went back.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fastrand::Rng;
use ruvio_tests::{
    Builder, DATABASES, Ruvio, Signal, Traffic, Value, eventually, random_write, signal,
    split_words, wait_for,
};
use tempfile::TempDir;

use super::*;

const WITNESSES: usize = 48;
/// Pads the witnesses, so that a copy takes many reads.
const WITNESS_BYTES: usize = 1024;
const BLOWS: usize = 16;

fn witnesses(tag: &str) -> impl Iterator<Item = String> {
    (0..WITNESSES).map(move |index| format!("witness{index}{tag}"))
}

/// Random writes, and then a transaction that leaves the witnesses at `generation`.
fn batch(rng: &mut Rng, tag: &str, generation: usize, has_databases: bool) -> Vec<Vec<Vec<u8>>> {
    let mut lines = Vec::new();
    if has_databases {
        lines.push(format!("SELECT {}", rng.usize(..DATABASES)));
    }
    lines.extend((0..40).map(|_| random_write(tag, rng)));
    let library = rng.digit(3);
    lines.push(match rng.u8(..16) {
        0 => format!("FUNCTION DELETE l{library}"),
        1 | 2 => format!(
            r##"FUNCTION LOAD REPLACE "#!lua name=l{library}\nredis.register_function('f{library}', function() return {generation} end)""##
        ),
        _ => "SELECT 0".to_owned(),
    });
    lines.extend(["SELECT 0", "MULTI"].map(String::from));
    match rng.u8(..40) {
        0 => lines.push("FLUSHALL".to_owned()),
        1 | 2 if has_databases => lines.push(format!("SWAPDB 0 {}", rng.usize(1..DATABASES))),
        _ => {}
    }
    let mut commands: Vec<_> = lines.iter().map(|line| split_words(line)).collect();
    let value = format!("{generation:WITNESS_BYTES$}");
    let pairs = witnesses(tag).flat_map(|key| [key.into_bytes(), value.clone().into_bytes()]);
    commands.push([b"MSET".to_vec()].into_iter().chain(pairs).collect());
    commands.push(split_words("EXEC"));
    commands
}

fn write(traffic: &Traffic, port: u16, tag: &str, has_databases: bool, mut rng: Rng) {
    let mut generation = 0;
    traffic.repeat(port, |client| {
        generation += 1;
        client.try_pipeline(&batch(&mut rng, tag, generation, has_databases)).ok()?;
        traffic.count_batch();
        Some(())
    });
}

fn watch(traffic: &Traffic, port: u16, tag: &str, sightings: &AtomicUsize) {
    let read: Vec<_> = ["MGET".to_owned()].into_iter().chain(witnesses(tag)).collect();
    let generation_of =
        |value: &Value| if value.is_nil() { 0 } else { value.text().trim().parse().unwrap() };
    let mut latest: usize = 0;
    traffic.repeat(port, |client| {
        let reply = wait_for("the replica serves", || match client.try_call(&read) {
            Ok(reply) if reply.is_error() && !traffic.is_over() => None,
            outcome => Some(outcome.ok().filter(|reply| !reply.is_error())),
        })?;
        let seen: Vec<_> = reply.items().iter().map(generation_of).collect();
        assert!(seen.iter().all(|&generation| generation == seen[0]), "a part: {seen:?}");
        assert!(seen[0] >= latest, "the replica went back from {latest} to {}", seen[0]);
        latest = seen[0];
        sightings.fetch_add(1, Relaxed);
        Some(())
    });
}

/// Kills a worker, the supervisor, or all at once, and has the server come back.
fn strike(server: &mut Ruvio, rng: &mut Rng) {
    match rng.u8(..4) {
        0 => server.crash(),
        1 => {
            let workers = server.worker_pids();
            signal(server.pid(), Signal::SIGKILL);
            eventually("the workers end", || !workers.iter().copied().any(ruvio_tests::is_alive));
        }
        _ => return drop(server.replace_worker(rng.usize(..server.shard_count()))),
    }
    server.restart();
}

/// Builds the library that moves a server's clock, in `dir`.
fn skewed(builder: Builder, seconds: i32, dir: &Path) -> Builder {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/replication/skew.c");
    let library = dir.join(format!("skew{seconds}.so"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", &format!("-DSKEW_SECONDS={seconds}"), source, "-o"]);
    assert!(compiler.arg(&library).status().expect("cc is on the PATH").success());
    builder.env("LD_PRELOAD", library.display())
}

fn storm(shards: usize, skew_seconds: i32, seed: u64) {
    let seed = std::env::var("STORM_SEED").map_or(seed, |text| text.parse().unwrap());
    let (mut rng, dir) = (Rng::with_seed(seed), TempDir::new().unwrap());
    let mut primary = Primary::start(node(shards));
    let proxy = primary.proxy();
    let mut replicas = [
        skewed(following(node(shards), proxy.port()), skew_seconds, dir.path()).start(),
        following(node(shards), primary.link_port()).start(),
    ];
    let (traffic, sightings) = (&Traffic::default(), &AtomicUsize::new(0));
    thread::scope(|scope| {
        let _ending = traffic.ending();
        for shard in 0..shards {
            let (port, tag, rng) = (primary.port_of(shard), primary.key("", shard), rng.fork());
            for replica in &replicas {
                let (port, tag) = (replica.port(), tag.clone());
                scope.spawn(move || watch(traffic, port, &tag, sightings));
            }
            scope.spawn(move || write(traffic, port, &tag, shards == 1, rng));
        }
        for blow in 0..BLOWS {
            traffic.await_batches(rng.usize(1..8));
            let is_mid_copy = blow % 4 == 0;
            if is_mid_copy {
                proxy.close();
                traffic.await_batches(12 * shards);
                ok(&mut primary.client(), "SAVE");
                proxy.allow(rng.usize(1..WITNESSES * WITNESS_BYTES));
                proxy.await_stall();
            }
            replicas[rng.usize(..2)].client().run("BGSAVE");
            match rng.u8(..6) {
                0 | 1 => strike(&mut primary.server, &mut rng),
                2 | 3 => strike(&mut replicas[0], &mut rng),
                4 => strike(&mut replicas[1], &mut rng),
                _ => proxy.cut(),
            }
            proxy.open();
        }
        traffic.await_batches(4);
    });
    replicas.iter().for_each(|replica| catch_up(&primary, replica));
    assert!(sightings.load(Relaxed) > 0 && primary.client().run("DBSIZE").integer() > 0);
    // What a replica has stored must be what it served.
    proxy.close();
    replicas[0].restart();
    converge(&primary, &replicas[0]);
}

#[test]
fn one_shard_with_databases_and_a_replica_an_hour_ahead() {
    storm(1, 3600, 1);
}

#[test]
fn two_shards_and_a_replica_an_hour_behind() {
    storm(2, -3600, 2);
}

#[test]
fn a_replica_whose_clock_is_ahead_hides_a_key_but_keeps_it_for_a_later_deadline() {
    let (primary, dir) = (Primary::start(node(1)), TempDir::new().unwrap());
    let mut replica = skewed(following(node(1), primary.link_port()), 3600, dir.path()).start();
    catch_up(&primary, &replica);
    let (mut writer, mut reader) = (primary.client(), replica.client());
    let copies = number(&mut writer, "sync_full");
    writer.pipeline(["RPUSH list a", "EXPIRE list 600", "HSET hash kept 1 brief 2"]);
    writer.pipeline(["HEXPIRE hash 600 FIELDS 1 brief", "WAIT 1 0"]);
    reader.transcript(
        r#"
        > LLEN list
        (integer) 0
        > KEYS *
        1) "hash"
        > HKEYS hash
        1) "kept"
        > HLEN hash
        (integer) 1
    "#,
    );
    ok(&mut reader, "SAVE");
    replica.restart();
    writer.pipeline(["RPUSH list b", "PERSIST list", "HPERSIST hash FIELDS 1 brief"]);
    converge(&primary, &replica);
    assert_eq!(number(&mut writer, "sync_full"), copies);
}
