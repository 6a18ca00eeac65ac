//! Runs a primary and a replica for a long time under mixed load, bad clients, kills and stops.
//!
//! It passes only if nothing acknowledged is lost, the two end equal, their use of resources levels
//! off, and each of the hardships really happened. Any failure is a panic, which prints their logs.

mod blows;
mod events;
mod levels;
mod load;
mod pests;
mod side;
mod usage;

use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use ruvio_tests::{Ledger, PATIENCE, Ports, Traffic, converge, following, listening};

use crate::levels::Levels;
use crate::side::{SHARDS, Side};

const ACCOUNTS_PER_WRITER: usize = 84;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);
const MINUTE: Duration = Duration::from_secs(60);

/// Soaks the `ruvio` that lies beside this program: four shards and their replica.
#[derive(Parser)]
struct Options {
    /// How long the load lasts
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Chooses the writes, the blows and the workers that are spared
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The most requests a second that the writers send together
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1000..))]
    rate: u32,
    /// Further flags for both servers, as in `-- --durability always`
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() {
    let options = Options::parse();
    let (mut rng, link) = (Rng::with_seed(options.seed), Ports::reserve(SHARDS));
    let node = side::node().args(&options.flags);
    let mut sides = [
        Side::start("primary", listening(node.clone(), link.get(0)), &mut rng),
        Side::start("replica", following(node, link.get(0)), &mut rng),
    ];
    let mut ledgers: [_; SHARDS] = std::array::from_fn(|shard| {
        Ledger::new(&format!("ledger{shard}"), ACCOUNTS_PER_WRITER, rng.fork())
    });
    load::fill(&sides[0], &mut rng);

    let traffic = Traffic::default();
    let levels = thread::scope(|scope| {
        let _ending = traffic.ending();
        load::start(scope, &traffic, &sides[0], &mut ledgers, options.rate, &mut rng);
        sides.iter().for_each(|side| harass(scope, &traffic, side, &mut rng));
        watch(&traffic, &sides, MINUTE * options.minutes)
    });
    for (shard, ledger) in ledgers.iter().enumerate() {
        println!("the ledger on the port of shard {shard}: {:?}", ledger.outcomes);
    }
    sides.iter().for_each(|side| println!("{}: {}", side.name, side.events));
    levels.iter().for_each(|levels| print!("\n{levels}"));

    sides.iter().for_each(Side::assert_at_rest);
    assert_whole(&sides, &mut ledgers);
    // The spared workers have yet to show that their files hold what they served.
    sides.iter().for_each(|side| side.server.crash());
    sides.iter_mut().for_each(|side| side.server.restart());
    assert_whole(&sides, &mut ledgers);

    let missing = sides.iter().flat_map(Side::missing_events);
    let faults: Vec<_> = missing.chain(levels.iter().flat_map(Levels::rises)).collect();
    assert!(faults.is_empty(), "the soak failed:\n{}", faults.join("\n"));
    println!("\npassed");
}

fn harass<'a>(scope: &'a Scope<'a, '_>, traffic: &'a Traffic, side: &'a Side, rng: &mut Rng) {
    for harm in [blows::strike, pests::read_slowly, pests::vanish] {
        let rng = rng.fork();
        scope.spawn(move || harm(traffic, side, rng));
    }
}

/// Samples both sides for `duration`, and a little longer if a busy machine has left events to come.
fn watch(traffic: &Traffic, sides: &[Side; 2], duration: Duration) -> [Levels; 2] {
    let mut levels = sides.each_ref().map(|side| Levels::new(side.name));
    let (start, mut minute) = (Instant::now(), 1);
    let is_complete = || sides.iter().all(|side| side.missing_events().is_empty());
    while !traffic.is_over() {
        thread::sleep(SAMPLE_INTERVAL);
        for (side, levels) in sides.iter().zip(&mut levels) {
            side.note_upkeep();
            levels.push(usage::sample(side));
        }
        let elapsed = start.elapsed();
        if elapsed >= MINUTE * minute {
            println!("{minute:3} min  {}  |  {}", levels[0].latest(), levels[1].latest());
            minute += 1;
        }
        if elapsed >= duration + PATIENCE || (elapsed >= duration && is_complete()) {
            break;
        }
    }
    levels
}

fn assert_whole([primary, replica]: &[Side; 2], ledgers: &mut [Ledger]) {
    ledgers.iter_mut().for_each(|ledger| ledger.audit(&mut primary.server.client()));
    side::await_replica(primary, replica);
    converge(&primary.server, &replica.server);
}
