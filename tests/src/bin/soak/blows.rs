//! Kills and stops a server's workers at random, and sees that no other worker dies.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use ruvio_tests::{Shard, Signal, Traffic, signal, wait_for};

use crate::events::Event;
use crate::side::{SHARDS, Side};

const LONGEST_CALM_MS: u64 = 6000;
const LONGEST_USUAL_STOP_MS: u64 = 1000;
/// Longer than `write_ms`, and than a command waits for a restart.
const LONG_STOP_MS: u64 = 6000;

pub(crate) fn strike(traffic: &Traffic, side: &Side, mut rng: Rng) {
    let mut kills = [0; SHARDS];
    // In turn, so that even a short run has each: a kill during a stop, kills alone, a stop alone.
    let mut blows = [(true, 1), (false, 1), (true, 0), (false, 2)].into_iter().cycle();
    let mortals: Vec<_> = (0..SHARDS).filter(|&shard| shard != side.spared).collect();
    traffic.keep(|| {
        pause(rng.u64(..LONGEST_CALM_MS));
        let (stops, victims) = blows.next().expect("a cycle has no end");
        let workers = await_workers(side, &kills);
        let stopped = stops.then(|| rng.usize(..SHARDS));
        let victims = rng.choose_multiple(mortals.iter().copied(), victims);
        if rng.u8(..4) == 0 {
            side.client().run("BGSAVE");
            pause(rng.u64(..20));
        }
        if let Some(shard) = stopped {
            signal(workers[shard].pid, Signal::SIGSTOP);
            side.events.note(Event::Stop);
            pause(if rng.u8(..8) == 0 { LONG_STOP_MS } else { rng.u64(..LONGEST_USUAL_STOP_MS) });
        }
        for &shard in &victims {
            signal(workers[shard].pid, Signal::SIGKILL);
            side.events.note(Event::Kill);
            kills[shard] += 1;
        }
        if let Some(shard) = stopped.filter(|shard| !victims.contains(shard)) {
            pause(rng.u64(..LONGEST_USUAL_STOP_MS));
            signal(workers[shard].pid, Signal::SIGCONT);
        }
        await_workers(side, &kills);
    });
}

/// Waits until each shard is ready, and has restarted once for each of its kills.
fn await_workers(side: &Side, kills: &[u64; SHARDS]) -> Vec<Shard> {
    let mut client = side.client();
    wait_for("the killed workers are back", || {
        let shards = Shard::all(&mut client);
        let mut pairs = shards.iter().zip(kills);
        let is_back = pairs.all(|(shard, &kills)| {
            assert!(shard.restarts <= kills, "a worker of the {} died: {shard:?}", side.name);
            shard.restarts == kills && shard.state == "ready"
        });
        is_back.then_some(shards)
    })
}

fn pause(milliseconds: u64) {
    thread::sleep(Duration::from_millis(milliseconds));
}
