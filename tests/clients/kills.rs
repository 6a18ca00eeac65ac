//! `kill -9` under load, of single workers and of the whole tree, loses no acknowledged write.
//!
//! Every write adds one to a count and answers with the sum, so each reply shows whether an earlier
//! write was lost or replayed twice. A transfer, made by MULTI or by a script, also takes one from
//! a second count, which shows if only half of it survived.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use fastrand::Rng;
use ruvio_tests::{Client, Ruvio, Value, encode, eventually, wait_for};

const SHARDS: usize = 2;
const KILLS_PER_PROFILE: usize = 100;
/// Often enough that the supervisor never takes the worker kills between for a crash loop.
const WHOLE_TREE_EVERY: usize = 4;
const KEYS_PER_WRITER: usize = 2000;
const PIPELINE: usize = 32;
const TRANSFER: &str =
    "return {redis.call('DECRBY', KEYS[1], ARGV[1]), redis.call('INCRBY', KEYS[2], ARGV[1])}";

/// A client of one port. Its keys spread over all shards, so some writes are forwarded.
struct Writer {
    port: u16,
    /// What each key may count by now, given the writes whose outcome is unknown.
    counts: Vec<RangeInclusive<i64>>,
}

impl Writer {
    /// The commands that add `amount` to key `index`, in one of four ways. The last gives the count.
    fn add(&self, index: usize, amount: usize) -> Vec<Vec<String>> {
        let key = &format!("{}:{index}", self.port);
        let (source, number) = (&format!("{{{key}}}source"), &amount.to_string());
        let commands: &[&[&str]] = match index % 4 {
            0 => &[&["INCRBY", key, number]],
            1 => &[&["APPEND", key, &"x".repeat(amount)]],
            2 => &[&["MULTI"], &["DECRBY", source, number], &["INCRBY", key, number], &["EXEC"]],
            _ => &[&["EVAL", TRANSFER, "2", source, key, number]],
        };
        commands.iter().map(|words| words.iter().map(|&word| word.to_owned()).collect()).collect()
    }

    fn write_until(&mut self, is_over: &AtomicBool, batches: &AtomicUsize) {
        let mut rng = Rng::with_seed(self.port.into());
        while !is_over.load(Ordering::Relaxed) {
            let mut client = wait_for("the port is open", || Client::try_connect(self.port).ok());
            while !is_over.load(Ordering::Relaxed) && self.write_batch(&mut client, &mut rng) {
                batches.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Returns whether the connection is still good.
    fn write_batch(&mut self, client: &mut Client, rng: &mut Rng) -> bool {
        let first = rng.usize(..=KEYS_PER_WRITER - PIPELINE);
        let indices = first..first + PIPELINE;
        let writes: Vec<_> = indices.clone().map(|index| self.add(index, 1)).collect();
        let requests = writes.iter().flatten().flat_map(|words| encode(words));
        let mut is_open = client.try_send_raw(requests.collect::<Vec<_>>()).is_ok();
        for (index, commands) in indices.zip(writes) {
            let mut read_last = || commands.iter().try_fold(Value::Null, |_, _| client.try_read());
            let reply = if is_open { read_last().ok() } else { None };
            is_open = reply.is_some();
            let (least, most) = self.counts[index].clone().into_inner();
            self.counts[index] = match reply {
                Some(reply) if !reply.is_error() => {
                    let count = count_in(&reply);
                    self.assert_possible(index, count - 1);
                    count..=count
                }
                Some(reply) if reply.error().starts_with("TRYAGAIN") => least..=most,
                Some(reply) => {
                    assert!(reply.error().ends_with("is unknown"), "{reply}");
                    least..=most + 1
                }
                None => least..=most + 1,
            };
        }
        is_open
    }

    fn assert_possible(&self, index: usize, count: i64) {
        let possible = &self.counts[index];
        assert!(possible.contains(&count), "{}:{index} was {count}, not {possible:?}", self.port);
    }

    fn check_every_key(&self) {
        let mut client = Client::connect(self.port);
        for index in 0..KEYS_PER_WRITER {
            let replies = client.try_pipeline(&self.add(index, 0)).unwrap();
            self.assert_possible(index, count_in(replies.last().unwrap()));
        }
    }
}

fn count_in(reply: &Value) -> i64 {
    let Value::Array(counts) = reply else { return reply.integer() };
    assert_eq!(counts[0].integer(), -counts[1].integer(), "half a transfer survived");
    counts[1].integer()
}

/// Lets the writers end even when the killer panics.
struct RaiseOnDrop<'a>(&'a AtomicBool);

impl Drop for RaiseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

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
    let mut writers: [_; SHARDS] = std::array::from_fn(|shard| Writer {
        port: server.port_of(shard),
        counts: vec![0..=0; KEYS_PER_WRITER],
    });
    let (is_over, batches) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    let (mut rng, mut kills_while_saving) = (Rng::with_seed(1), 0);
    thread::scope(|scope| {
        let _finish = RaiseOnDrop(is_over);
        let threads =
            writers.each_mut().map(|writer| scope.spawn(|| writer.write_until(is_over, batches)));
        for round in 1..=KILLS_PER_PROFILE {
            let goal = batches.load(Ordering::Relaxed) + rng.usize(4..40);
            eventually("the load makes progress", || {
                assert!(!threads.iter().any(|thread| thread.is_finished()), "a writer failed");
                batches.load(Ordering::Relaxed) >= goal
            });
            kills_while_saving += usize::from(kill(&mut server, round, &mut rng));
        }
    });
    server.crash();
    server.restart();
    writers.iter().for_each(Writer::check_every_key);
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
