//! What clients see when a worker dies or stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use ruvio_tests::{Client, Ruvio, Signal, Value, eventually, is_alive, signal};

const UNKNOWN_OUTCOME: &str =
    "ERR shard 1 went down before it replied; the outcome of the command is unknown";

/// Sends SIGSTOP and waits for it to take hold.
pub(crate) fn stop(pid: u32) {
    signal(pid, Signal::SIGSTOP);
    let status = || fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    eventually("the process has stopped", || status().contains("State:\tT"));
}

/// Kills a worker and keeps the supervisor from replacing it until it gets SIGCONT.
fn begin_outage(server: &Ruvio, worker: u32) {
    stop(server.pid());
    signal(worker, Signal::SIGKILL);
    eventually("the worker is dead", || !is_alive(worker));
}

/// Counts on shards 0, 1 and 2 until `is_over`. Only shard 1 may fail, and no count goes back.
fn count_on_three_shards(server: &Ruvio, mut client: Client, name: &str, is_over: &AtomicBool) {
    let round = [0, 1, 2].map(|shard| format!("INCR {}", server.key(name, shard)));
    let (mut steady, mut shaky, mut unknown) = (0, 0, 0);
    while !is_over.load(Ordering::Relaxed) {
        for replies in client.pipeline(round.iter().cycle().take(90)).chunks(3) {
            steady += 1;
            assert_eq!([replies[0].integer(), replies[2].integer()], [steady; 2]);
            if replies[1].is_error() {
                assert_eq!(replies[1].error(), UNKNOWN_OUTCOME);
                unknown += 1;
            } else {
                assert!((1..=1 + unknown).contains(&(replies[1].integer() - shaky)));
                (shaky, unknown) = (replies[1].integer(), 0);
            }
        }
    }
}

#[test]
fn kills_under_load_drop_no_other_connection_and_misorder_nothing() {
    let (server, is_over) = (&Ruvio::start(3), &AtomicBool::new(false));
    thread::scope(|scope| {
        for (name, port) in [("a", 0), ("b", 0), ("c", 2)] {
            let client = server.client_of(port);
            scope.spawn(move || count_on_three_shards(server, client, name, is_over));
        }
        let killer = scope.spawn(|| {
            for _ in 0..3 {
                let count = || server.client_of(1).call(&["GET", &server.key("a", 1)]);
                let before = count();
                eventually("the load reaches shard 1", || count() != before);
                let worker = server.worker_pids()[1];
                signal(worker, Signal::SIGKILL);
                eventually("the worker is dead", || !is_alive(worker));
                assert_eq!(server.client_of(1).run("PING").text(), "PONG");
            }
        });
        let outcome = killer.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn commands_in_flight_have_an_unknown_outcome_and_are_not_sent_again() {
    let server = Ruvio::start(2);
    let (near, far) = (server.key("n", 0), server.key("n", 1));
    let (mut client, mut observer) = (server.client(), server.client());
    assert_eq!(client.call(&["INCR", &far]).integer(), 1);
    let worker = server.worker_pids()[1];
    stop(worker);
    client.send_raw(format!("INCR {far}\r\nINCR {far}\r\nINCR {near}\r\n"));
    eventually("all are under way", || !observer.call(&["GET", &near]).is_nil());
    signal(worker, Signal::SIGKILL);
    assert_eq!([client.read().error(), client.read().error()], [UNKNOWN_OUTCOME; 2]);
    assert_eq!(client.read().integer(), 1);
    assert_eq!(client.call(&["INCR", &far]).integer(), 2);
}

#[test]
fn a_command_waits_a_bounded_time_for_a_restart() {
    let server = Ruvio::start(2);
    let (mut client, incr) = (server.client(), format!("INCR {}", server.key("n", 1)));
    begin_outage(&server, server.worker_pids()[1]);
    eventually("the wait ends", || client.run(&incr).error().starts_with("TRYAGAIN shard 1"));
    client.send(&incr);
    server.signal(Signal::SIGCONT);
    assert_eq!(client.read().integer(), 1);
}

#[test]
fn a_stopped_worker_delays_only_the_commands_for_its_slots() {
    let server = Ruvio::start(3);
    let incr = |shard| format!("INCR {}", server.key("n", shard));
    let (mut delayed, worker) = (server.client(), server.worker_pids()[1]);
    stop(worker);
    delayed.send_raw(format!("{}\r\n{}\r\nPING\r\n", incr(0), incr(1)));
    assert_eq!(delayed.read().integer(), 1);
    for port in [0, 2] {
        let replies = server.client_of(port).pipeline([incr(0), incr(2)]);
        assert!(replies.iter().all(|reply| reply.integer() > 0));
    }
    signal(worker, Signal::SIGCONT);
    assert_eq!(delayed.read(), Value::Integer(1));
    assert_eq!(delayed.read().text(), "PONG");
}
