//! The `[protocol]`, `[timeouts]` and `[requests]` settings at their edges.

use std::time::Duration;

use ruvio_tests::{Client, Ruvio, Signal, Value, encode, eventually, signal};

/// Far more than the kernel buffers for a connection.
const FLOOD_REPLIES: usize = 200;
const FLOOD_VALUE_BYTES: usize = 256 << 10;

fn start(variable: &str, limit: usize) -> Ruvio {
    Ruvio::builder().shards(2).env(variable, limit).start()
}

/// Checks, directly and forwarded, that `request(key, size)` is served at `limit` and ends the
/// connection just above it.
fn assert_edge(server: &Ruvio, limit: usize, setting: &str, request: fn(&str, usize) -> Vec<u8>) {
    for owner in 0..2 {
        let (mut client, key) = (server.client(), server.key("k", owner));
        client.send_raw([request(&key, limit), request(&key, limit + 1)].concat());
        assert!(!client.read().is_error());
        let refusal = client.read();
        assert!(refusal.error().contains(setting), "{refusal}");
        assert!(client.is_closed());
    }
}

fn set_of_total_size(key: &str, size: usize) -> Vec<u8> {
    let mut requests = (0..size).map(|len| encode(&["SET", key, &"v".repeat(len)]));
    requests.find(|request| request.len() == size).unwrap()
}

/// A client of shard 0 that has asked `owner` for many large replies and read none.
fn flood(server: &Ruvio, owner: usize) -> Client {
    let (mut client, key) = (server.client(), server.key("large", owner));
    assert_eq!(client.call(&["SET", &key, &"v".repeat(FLOOD_VALUE_BYTES)]), Value::ok());
    client.send_raw(encode(&["GET", &key]).repeat(FLOOD_REPLIES));
    client
}

#[test]
fn max_arguments() {
    assert_edge(&start("RUVIO_MAX_ARGUMENTS", 5), 5, "max_arguments", |key, count| {
        encode(&[vec!["EXISTS"], vec![key; count - 1]].concat())
    });
}

#[test]
fn max_value_bytes() {
    let server = start("RUVIO_MAX_VALUE_BYTES", 100);
    assert_edge(&server, 100, "max_value_bytes", |key, len| {
        encode(&["SET", key, &"v".repeat(len)])
    });
    assert!(server.client().call(&["APPEND", &server.key("k", 1), "v"]).is_error());
}

#[test]
fn max_command_bytes() {
    let server = start("RUVIO_MAX_COMMAND_BYTES", 300);
    assert_edge(&server, 300, "max_command_bytes", set_of_total_size);
}

#[test]
fn max_connection_buffer_bytes_bounds_a_command_but_not_a_pipeline() {
    let server = start("RUVIO_MAX_CONNECTION_BUFFER_BYTES", 300);
    assert_edge(&server, 300, "command longer than", set_of_total_size);
    assert_eq!(server.client().pipeline(["INCR n"; 5000])[4999].integer(), 5000);
}

#[test]
fn max_key_bytes_refuses_the_command_alone() {
    let server = start("RUVIO_MAX_KEY_BYTES", 20);
    for mut client in [server.client_of(0), server.client_of(1)] {
        assert!(client.call(&["SET", &"k".repeat(21), "v"]).error().contains("max_key_bytes"));
        assert_eq!(client.call(&["SET", &"k".repeat(20), &"v".repeat(21)]), Value::ok());
    }
}

#[test]
fn databases() {
    let server = Ruvio::builder().env("RUVIO_DATABASES", 3).start();
    assert_eq!(server.client().run("SELECT 2"), Value::ok());
    assert_eq!(server.client().run("SELECT 3").error(), "ERR DB index is out of range");
}

#[test]
fn the_tightest_pipeline_limits_pause_and_never_refuse() {
    for variable in ["RUVIO_MAX_PIPELINE_COMMANDS", "RUVIO_MAX_QUEUED_REQUESTS"] {
        let server = start(variable, 1);
        let lines = (0..400).map(|index| format!("INCR {}", server.key("n", index % 2)));
        for (reply, index) in server.client().pipeline(lines).iter().zip(0..) {
            assert_eq!(reply.integer(), index / 2 + 1, "{variable}");
        }
    }
}

#[test]
fn max_queued_requests_holds_back_what_follows() {
    let server = start("RUVIO_MAX_QUEUED_REQUESTS", 3);
    let (near, far) = (server.key("n", 0), server.key("n", 1));
    let (mut client, mut observer) = (server.client(), server.client());
    let worker = server.worker_pids()[1];
    crate::faults::stop(worker);
    client.send_raw(format!("INCR {far}\r\n{}", format!("INCR {near}\r\n").repeat(5)));
    eventually("two have run", || observer.call(&["GET", &near]) == Value::bulk("2"));
    signal(worker, Signal::SIGCONT);
    assert_eq!([(); 6].map(|()| client.read().integer()), [1, 1, 2, 3, 4, 5]);
}

#[test]
fn max_output_buffer_bytes_bounds_a_reply_but_not_a_pipeline() {
    let server = start("RUVIO_MAX_OUTPUT_BUFFER_BYTES", 1000);
    let fitting = "v".repeat(1000 - "$992\r\n\r\n".len());
    for owner in 0..2 {
        let (mut client, key) = (server.client(), server.key("k", owner));
        assert_eq!(client.call(&["SET", &key, &fitting]), Value::ok());
        let replies = client.pipeline(vec![format!("GET {key}"); 100]);
        assert!(replies.iter().all(|reply| reply.text() == fitting));
        assert_eq!(client.call(&["SET", &key, &"v".repeat(1001)]), Value::ok());
        assert!(client.call(&["GET", &key]).error().contains("max_output_buffer_bytes"));
    }
}

#[test]
fn idle_ms_closes_a_silent_connection() {
    let server = start("RUVIO_IDLE_TIMEOUT_MS", 50);
    assert!(server.client().is_closed());
}

#[test]
fn read_ms_closes_only_a_connection_with_half_a_command() {
    let server = start("RUVIO_READ_TIMEOUT_MS", 50);
    let (mut idle, mut halting) = (server.client(), server.client());
    halting.send_raw("*2\r\n$3\r\nGET\r\n");
    assert!(halting.is_closed());
    assert!(idle.is_silent_for(Duration::from_millis(1)));
}

#[test]
fn write_ms_closes_only_a_connection_that_does_not_read() {
    let server = start("RUVIO_WRITE_TIMEOUT_MS", 50);
    let mut observer = server.client();
    for owner in 0..2 {
        let _deaf = flood(&server, owner);
        eventually("it is closed", || observer.info("connected_clients") == "1");
    }
}

#[test]
fn a_client_that_does_not_read_is_paused_and_stalls_nobody() {
    let server = start("RUVIO_MAX_OUTPUT_BUFFER_BYTES", 1 << 20);
    for owner in 0..2 {
        let (mut deaf, counter) = (flood(&server, owner), server.key("n", owner));
        deaf.send(&format!("INCR {counter}"));
        let mut other = server.client();
        (1..=500).for_each(|count| assert_eq!(other.call(&["INCR", &counter]).integer(), count));
        (0..FLOOD_REPLIES).for_each(|_| assert_eq!(deaf.read().bytes().len(), FLOOD_VALUE_BYTES));
        assert_eq!(deaf.read().integer(), 501);
    }
}
