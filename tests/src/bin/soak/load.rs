//! The clients that behave: the ledgers' writers, one of random writes, and one that uses a cache.
//!
//! Only the cache grows without end, and each of its keys has a deadline. So it keeps the budget
//! full, and no key of a ledger may be evicted.

use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use fastrand::Rng;
use ruvio_tests::{Client, Ledger, Traffic, random_write, split_words};

use crate::pests;
use crate::side::{Side, number};

/// Far more than fit the budget.
const CACHE_KEYS: u32 = 1 << 20;
const CACHE_BATCH: usize = 4;
const RANDOM_BATCH: usize = 32;
const RANDOM_TAGS: u8 = 16;

/// `@` is the key and `#` the value.
const CACHE_WRITES: &[&str] =
    &["SET @ #", "RPUSH @ a #", "SADD @ a #", "HSET @ a 1 b #", "ZADD @ 1 a 2 #", "XADD @ * a #"];

/// Holds a client to a number of requests a second. It never makes up for lost time.
struct Pace {
    interval: Duration,
    last: Instant,
}

impl Pace {
    fn new(per_second: u32) -> Self {
        Self { interval: Duration::from_secs(1) / per_second, last: Instant::now() }
    }

    fn after(&mut self, requests: usize) {
        thread::sleep(self.interval.mul_f64(requests as f64).saturating_sub(self.last.elapsed()));
        self.last = Instant::now();
    }
}

/// Fills the budget, so that memory has no reason to grow once it is watched.
pub(crate) fn fill(primary: &Side, rng: &mut Rng) {
    let mut client = primary.client();
    pests::store_baits(&mut client);
    while number(&mut client, "evicted_keys") == 0 {
        for _ in 0..16 {
            use_cache(&mut client, rng).expect("the primary takes the cache's writes");
        }
    }
}

/// Of `rate`, the ledgers get a half, and the random writes and the cache a quarter each.
pub(crate) fn start<'a>(
    scope: &'a Scope<'a, '_>,
    traffic: &'a Traffic,
    primary: &Side,
    ledgers: &'a mut [Ledger],
    rate: u32,
    rng: &mut Rng,
) {
    type Batch<'a> = Box<dyn FnMut(&mut Client) -> Option<usize> + Send + 'a>;
    let spawn = |port, rate, mut batch: Batch<'a>| {
        let mut pace = Pace::new(rate);
        scope.spawn(move || {
            traffic.repeat(port, |client| batch(client).map(|sent| pace.after(sent)))
        });
    };
    let ledger_rate = rate / 2 / ledgers.len() as u32;
    for (shard, ledger) in ledgers.iter_mut().enumerate() {
        spawn(
            primary.server.port_of(shard),
            ledger_rate,
            Box::new(|client| ledger.write_batch(client)),
        );
    }
    for batch in [write_at_random, use_cache] {
        let (port, mut rng) = (primary.random_port(rng), rng.fork());
        spawn(port, rate / 4, Box::new(move |client| batch(client, &mut rng)));
    }
}

fn write_at_random(client: &mut Client, rng: &mut Rng) -> Option<usize> {
    let write = |_| split_words(&random_write(&format!("{{{}}}", rng.u8(..RANDOM_TAGS)), rng));
    let commands: Vec<_> = (0..RANDOM_BATCH).map(write).collect();
    client.try_pipeline(&commands).ok().map(|replies| replies.len())
}

fn use_cache(client: &mut Client, rng: &mut Rng) -> Option<usize> {
    let mut commands = Vec::new();
    for _ in 0..CACHE_BATCH {
        let key = format!("cache{}", rng.u32(..CACHE_KEYS));
        let write = CACHE_WRITES[rng.usize(..CACHE_WRITES.len())].replace('@', &key);
        let lines =
            ["MULTI", &format!("DEL {key}"), &write, &format!("EXPIRE {key} 86400"), "EXEC"];
        commands.extend(lines.map(split_words));
    }
    for word in commands.iter_mut().flatten().filter(|word| *word == b"#") {
        // Sizes on both sides of where values leave the slab.
        let limit = 128 << rng.u8(..9);
        *word = vec![rng.alphanumeric() as u8; rng.usize(limit / 2..limit)];
    }
    client.try_pipeline(&commands).ok().map(|replies| replies.len())
}
