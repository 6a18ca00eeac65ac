//! The wire: framing, pipelines, large values and the ways a conversation ends.
//!
//! Clients use shard 0's port, so a key of shard 0 is served directly and one of shard 1 is forwarded.

use std::net::Shutdown;

use ruvio_tests::{Ruvio, Value, encode, eventually};

const OWNERS: [usize; 2] = [0, 1];

#[test]
fn hello_switches_the_protocol_in_the_middle_of_a_pipeline() {
    let server = Ruvio::start(2);
    for owner in OWNERS {
        let get = format!("GET {}", server.key("missing", owner));
        let replies = server.client().pipeline([&get, "HELLO 3", &get, "RESET", &get]);
        assert!(matches!(replies[1], Value::Map(_)));
        assert_eq!(replies[0], Value::NilBulk);
        assert_eq!(replies[2], Value::Null);
        assert_eq!(replies[4], Value::NilBulk);
    }
}

#[test]
fn inline_commands_are_served_and_empty_requests_are_skipped() {
    let server = Ruvio::start(2);
    for owner in OWNERS {
        let (mut client, key) = (server.client(), server.key("k", owner));
        client.send_raw(format!("\r\n*0\r\n*-1\r\n set  {key} \"a b\\x21\"\r\n\nGET '{key}'\n"));
        assert_eq!([client.read(), client.read()], [Value::ok(), Value::bulk("a b!")]);
    }
}

#[test]
fn requests_may_arrive_a_byte_at_a_time() {
    let server = Ruvio::start(2);
    let mut observer = server.client();
    for owner in OWNERS {
        let (mut client, key) = (server.client(), server.key("k", owner));
        let value = "line\r\n".repeat(20);
        for byte in [encode(&["SET", &key, &value]), format!("GET {key}\r\n").into()].concat() {
            client.send_raw([byte]);
            // A turn of the loop between two bytes keeps them from being read together.
            observer.run("PING");
        }
        assert_eq!([client.read(), client.read()], [Value::ok(), Value::bulk(value)]);
    }
}

#[test]
fn a_malformed_frame_ends_its_own_connection_after_the_earlier_replies() {
    let server = Ruvio::start(2);
    let mut bystander = server.client();
    let endless = |start: &str| format!("{start}{}", "1".repeat(70_000));
    for (frame, error) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*3000000000\r\n", "invalid multibulk length"),
        ("*1\r\nPING\r\n", "expected '$', got 'P'"),
        ("*1\r\n\r\n", "expected '$', got ' '"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$99999999999999999999\r\n", "invalid bulk length"),
        ("*1\r\n$4\r\nPINGPONG\r\n", "invalid CRLF in request"),
        ("GET \"key\r\n", "unbalanced quotes in request"),
        (&endless("*"), "too big mbulk count string"),
        (&endless("*1\r\n$"), "too big bulk count string"),
        (&endless(""), "too big inline request"),
    ] {
        let mut client = server.client();
        client.send_raw(format!("SET {} 1\r\n{frame}", server.key("k", 1)));
        assert_eq!(client.read(), Value::ok());
        assert_eq!(client.read().error(), format!("ERR Protocol error: {error}"));
        assert!(client.is_closed(), "{error}");
        assert_eq!(bystander.run("PING").text(), "PONG");
    }
}

#[test]
fn a_half_closed_connection_gets_every_reply() {
    let server = Ruvio::start(2);
    for owner in OWNERS {
        let mut client = server.client();
        client.send_raw(encode(&["INCR", &server.key("n", owner)]).repeat(5000));
        client.send_raw("*2\r\n$4\r\nINCR\r\n");
        client.socket().shutdown(Shutdown::Write).unwrap();
        (1..=5000).for_each(|count| assert_eq!(client.read().integer(), count));
        assert!(client.is_closed());
    }
}

#[test]
fn quit_answers_what_came_before_and_runs_nothing_after() {
    let server = Ruvio::start(2);
    for owner in OWNERS {
        let (mut client, key) = (server.client(), server.key("n", owner));
        client.send_raw(format!("INCR {key}\r\nQUIT\r\nINCR {key}\r\n"));
        assert_eq!([client.read(), client.read()], [Value::Integer(1), Value::ok()]);
        assert!(client.is_closed());
        assert_eq!(server.client().call(&["GET", &key]), Value::bulk("1"));
    }
}

#[test]
fn half_a_request_after_quit_harms_nobody() {
    let server = Ruvio::start(1);
    let (mut client, mut bystander) = (server.client(), server.client());
    client.send_raw("QUIT\r\n*2\r\n$3\r\nGET\r\n");
    assert_eq!(client.read(), Value::ok());
    drop(client);
    eventually("the client is gone", || bystander.info("connected_clients") == "1");
}

#[test]
fn the_body_of_an_http_request_is_never_run() {
    let server = Ruvio::start(1);
    for start in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nHost: localhost\r\n"] {
        let mut client = server.client();
        client.send_raw(format!("{start}\r\nSET planted 1\r\n"));
        while !client.is_closed() {
            assert!(client.read().is_error());
        }
        assert_eq!(server.client().run("EXISTS planted").integer(), 0);
    }
}

#[test]
fn a_long_pipeline_may_be_written_before_any_reply_is_read() {
    const PAIRS: usize = 50_000;
    let server = Ruvio::start(2);
    // Requests and replies both exceed what the kernel buffers.
    let value = "v".repeat(400);
    for owner in OWNERS {
        let mut client = server.client();
        let (counter, key) = (server.key("n", owner), server.key("k", owner));
        assert_eq!(client.call(&["SET", &key, &value]), Value::ok());
        let pair = [encode(&["INCR", &counter]), encode(&["GETSET", &key, &value])].concat();
        client.send_raw(pair.repeat(PAIRS));
        for count in (1..).take(PAIRS) {
            assert_eq!(client.read().integer(), count);
            assert_eq!(client.read().text(), value);
        }
    }
}

#[test]
fn the_largest_values_travel_whole() {
    let server = Ruvio::start(2);
    let mut value = vec![0; 16 << 20];
    fastrand::Rng::with_seed(1).fill(&mut value);
    for owner in OWNERS {
        let (mut client, key) = (server.client(), server.key("k", owner));
        assert_eq!(client.call(&[b"SET", key.as_bytes(), &value]), Value::ok());
        // Together these are more than max_output_buffer_bytes.
        client.send_raw(encode(&["GET", &key]).repeat(6));
        (0..6).for_each(|_| assert!(client.read().bytes() == value));
    }
}
