//! Clients on all ports race over hot keys while workers are killed.
//!
//! The register only ever goes from a number to the next, by `SET IFEQ`, so even a write of unknown
//! outcome has one possible place. A history is then linearizable if each step has one winner, and
//! each read lies between what was known when it began and what had been tried when it ended.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use ruvio_tests::{Client, Value, eventually};

use super::{HOT, SHARDS, with_hot_keys};

const REGISTER: &str = "lock:register";
const STEPS_BETWEEN_KILLS: u64 = 100;

#[derive(Default)]
struct History {
    /// The highest number that any reply has shown to be stored.
    known: AtomicU64,
    tried: AtomicU64,
    /// The steps and the locks that have been won.
    won: Mutex<HashSet<String>>,
    is_over: AtomicBool,
}

/// Its length and all its bytes follow from the number, so no part of another can hide in it.
fn value(number: u64) -> String {
    format!("{number} ").repeat(1 + (number * 997 % 8000) as usize)
}

impl History {
    fn take_part(&self, port: u16, writes: bool) {
        let mut client = Client::connect(port);
        while !self.is_over.load(SeqCst) {
            if self.step(&mut client, writes).is_err() {
                client = Client::connect(port);
            }
        }
    }

    fn step(&self, client: &mut Client, writes: bool) -> io::Result<()> {
        let known = self.known.load(SeqCst);
        let read = client.try_call(&["GET", REGISTER])?;
        if read.is_error() {
            return Ok(());
        }
        let number = read.text().split(' ').next().unwrap().parse().unwrap();
        assert!(read.text() == value(number), "the value {number} is torn");
        assert!((known..=self.tried.load(SeqCst)).contains(&number), "{number} after {known}");
        self.known.fetch_max(number, SeqCst);
        if !writes {
            return Ok(());
        }
        let lock = format!("lock:{number}");
        if client.try_call(&["SET", &lock, "held", "NX"])? == Value::ok() {
            self.win(lock);
        }
        let next = number + 1;
        self.tried.fetch_max(next, SeqCst);
        if client.try_call(&["SET", REGISTER, &value(next), "IFEQ", read.text()])? == Value::ok() {
            self.known.fetch_max(next, SeqCst);
            self.win(format!("step {next}"));
        }
        Ok(())
    }

    fn win(&self, prize: String) {
        assert!(self.won.lock().unwrap().insert(prize.clone()), "{prize} has two winners");
    }
}

/// Ends the history even if the test fails, so that its threads can be joined.
struct Ending<'a>(&'a History);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

#[test]
fn a_history_with_killed_workers_is_linearizable() {
    for profile in ["everysec", "always"] {
        let server = with_hot_keys("lock:*").flag("--durability", profile).start();
        let history = &History::default();
        server.client().call(&["SET", REGISTER, &value(0)]);
        thread::scope(|scope| {
            let _ending = Ending(history);
            for port in (0..SHARDS).map(|shard| server.port_of(shard)) {
                for writes in [true, false] {
                    scope.spawn(move || history.take_part(port, writes));
                }
            }
            let goes_on = || {
                let goal = history.known.load(SeqCst) + STEPS_BETWEEN_KILLS;
                eventually("the register goes on", || history.known.load(SeqCst) >= goal);
            };
            for victim in [HOT, 0, HOT, 1, HOT] {
                goes_on();
                server.replace_worker(victim);
            }
            goes_on();
        });
        let mut client = server.client();
        let stat = |client: &mut Client, name| client.info(name).parse::<u64>().unwrap();
        let hits = stat(&mut client, "keyspace_hits");
        let commands = stat(&mut client, "total_commands_processed");
        let from_copies = commands.saturating_sub(stat(&mut client, "forwarded_commands"));
        assert!(from_copies > hits / 10, "only {from_copies} of {hits} reads tested the copies");
    }
}
