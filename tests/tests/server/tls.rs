//! TLS on the shard ports: handshakes, client certificates, renewals and closing.

use std::fs;
use std::io::{Read, Write};
use std::time::Duration;

use rustls::ClientConnection;
use rustls::version::{TLS12, TLS13};
use ruvio_tests::{
    Builder, Client, Ruvio, Stream, Tls, Value, certificate, encode, eventually, pem_file,
};
use tempfile::TempDir;

/// The start of a ClientHello that promises 512 bytes.
const HALF_A_HELLO: &[u8] = b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03";

fn secure() -> Builder {
    Ruvio::builder().tls()
}

/// A connection whose records a test makes and sends by itself.
fn bare(port: u16) -> (ClientConnection, std::net::TcpStream) {
    match Stream::connect(port, Some(&Tls::anonymous())).unwrap() {
        Stream::Tls(stream) => stream.into_parts(),
        Stream::Plain(_) => unreachable!("TLS was asked for"),
    }
}

fn record_of(engine: &mut ClientConnection, request: &[u8]) -> Vec<u8> {
    let mut record = Vec::new();
    engine.writer().write_all(request).unwrap();
    engine.write_tls(&mut record).unwrap();
    record
}

fn shows(port: u16, name: &str) -> bool {
    bare(port).0.peer_certificates() == Some(&[certificate(name)])
}

#[test]
fn every_port_serves_every_key_in_both_versions() {
    let server = secure().shards(2).start();
    let mut visits = 0;
    for tls in [Tls::new(&TLS12, None), Tls::new(&TLS13, None)] {
        for port in [server.port_of(0), server.port_of(1)] {
            let mut client = Client::open(port, Some(&tls)).unwrap();
            visits += 1;
            for shard in 0..2 {
                assert_eq!(client.call(&["INCR", &server.key("visits", shard)]).integer(), visits);
            }
        }
    }
    assert!(server.client().run("CLUSTER SHARDS").to_string().contains("tls-port"));
}

#[test]
fn the_key_exchange_is_post_quantum_if_the_client_can() {
    let server = secure().start();
    let group = bare(server.port()).0.negotiated_key_exchange_group().unwrap();
    assert_eq!(group.name(), rustls::NamedGroup::X25519MLKEM768);
}

#[test]
fn rsa_and_ed25519_keys_serve_both_versions() {
    for name in ["rsa", "ed25519"] {
        let [chain, key] = ["crt", "key"].map(|kind| pem_file(&format!("{name}.{kind}")));
        let server = Ruvio::builder().tls_files(chain, key).start();
        assert!(shows(server.port(), name));
        for version in [&TLS12, &TLS13] {
            let mut client = Client::open(server.port(), Some(&Tls::new(version, None))).unwrap();
            assert_eq!(client.run("PING").text(), "PONG");
        }
    }
}

#[test]
fn a_huge_hello_is_cut_off_before_it_is_whole() {
    let server = secure().flag("--read-timeout-ms", 600_000).start();
    let mut client = Client::connect(server.port());
    let full_record = |start: &[u8]| {
        [b"\x16\x03\x01\x40\x00", start, &vec![0; (16 << 10) - start.len()]].concat()
    };
    client.send_raw([full_record(b"\x01\x00\xff\x00"), full_record(b"")].concat());
    assert!(client.is_closed());
}

#[test]
fn big_values_and_long_pipelines_arrive_whole() {
    let server = secure().start();
    let (mut client, mut rng) = (server.client(), fastrand::Rng::with_seed(1));
    let value: String = (0..5 << 20).map(|_| rng.alphabetic()).collect();
    assert_eq!(client.call(&["SET", "big", &value]), Value::ok());
    client.send_raw([encode(&["GET", "big"]).repeat(4), b"INCR n\r\n".repeat(20_000)].concat());
    client.send("QUIT");
    (0..4).for_each(|_| assert!(client.read().text() == value));
    (1..=20_000).for_each(|count| assert_eq!(client.read().integer(), count));
    assert_eq!(client.read(), Value::ok());
    assert!(client.is_closed());
}

#[test]
fn pushes_and_answers_reach_clients_that_wait() {
    let server = secure().start();
    let [mut subscriber, mut waiter, mut other] = [(); 3].map(|()| server.client());
    subscriber.run("SUBSCRIBE news");
    waiter.send("BLPOP jobs 0");
    eventually("the client is blocked", || other.info("blocked_clients") == "1");
    other.pipeline(["PUBLISH news hello", "RPUSH jobs first"]);
    assert!(subscriber.read().to_string().contains("hello"));
    assert!(waiter.read().to_string().contains("first"));
}

#[test]
fn every_orderly_end_sends_close_notify() {
    let server = secure().start();
    let ends_in_order = |client: &mut Client| {
        assert_eq!(client.try_read().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
        assert!(client.is_closed());
    };
    let [mut killed, mut rude, mut last] = [(); 3].map(|()| server.client());
    last.run(&format!("CLIENT KILL ID {}", killed.run("CLIENT ID").integer()));
    ends_in_order(&mut killed);
    rude.send_raw("*x\r\n");
    assert!(rude.read().error().contains("Protocol error"));
    ends_in_order(&mut rude);
    assert!(server.stop().success());
    ends_in_order(&mut last);
}

#[test]
fn requests_ahead_of_a_clients_close_notify_are_answered() {
    let server = secure().start();
    let (mut engine, mut socket) = bare(server.port());
    engine.writer().write_all(b"PING\r\n").unwrap();
    engine.send_close_notify();
    let mut replies = String::new();
    rustls::Stream::new(&mut engine, &mut socket).read_to_string(&mut replies).unwrap();
    assert_eq!(replies, "+PONG\r\n");
}

#[test]
fn plaintext_and_damaged_records_end_the_connection_and_run_nothing() {
    let server = secure().start();
    let (mut engine, tampered) = bare(server.port());
    let mut record = record_of(&mut engine, b"SET planted 1\r\n");
    *record.last_mut().unwrap() ^= 1;
    let plain = Client::connect(server.port());
    for (mut socket, bytes) in [(&tampered, record), (plain.socket(), b"SET planted 1\r\n".into())]
    {
        socket.write_all(&bytes).unwrap();
        socket.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(server.client().run("GET planted").is_nil());
    assert_eq!(server.shards()[0].restarts, 0);
}

#[test]
fn slow_handshakes_stall_nobody() {
    let server = secure().start();
    let mut slow: Vec<_> = (0..100).map(|_| Client::connect(server.port())).collect();
    slow.iter_mut().for_each(|client| client.send_raw(HALF_A_HELLO));
    assert_eq!(server.client().run("PING").text(), "PONG");
    assert!(slow[0].is_silent_for(Duration::from_millis(1)));
}

#[test]
fn a_handshake_or_a_record_that_is_left_unfinished_ends_at_read_ms() {
    let server = secure().flag("--read-timeout-ms", 1000).start();
    let mut idle = server.client();
    let [mut silent, mut dripping] = [(); 2].map(|()| Client::connect(server.port()));
    let (mut engine, mut halting) = bare(server.port());
    halting.write_all(&record_of(&mut engine, b"PING\r\n")[..9]).unwrap();

    dripping.send_raw(HALF_A_HELLO);
    let is_cut_off = (0..400).any(|_| {
        !dripping.is_silent_for(Duration::from_millis(20)) || dripping.try_send_raw([0]).is_err()
    });
    assert!(is_cut_off && silent.is_closed());
    halting.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(idle.run("PING").text(), "PONG");
}

#[test]
fn a_full_server_says_so_after_the_handshake() {
    let server = secure().toml("[connections]\nmax_global = 1").start();
    let mut admitted = server.client();
    for _ in 0..20 {
        let mut refused = server.client();
        assert_eq!(refused.run("PING").error(), "ERR max number of clients reached");
        assert!(refused.is_closed());
    }
    assert_eq!(admitted.info("rejected_connections"), "20");
}

#[test]
fn a_client_certificate_must_chain_to_the_issuer_and_can_be_required() {
    for is_required in [false, true] {
        let builder = secure().flag("--tls-client-ca", pem_file("ca.crt"));
        let server = builder.flag("--tls-client-auth", is_required).start();
        for version in [&TLS12, &TLS13] {
            let gets_in = |identity| {
                let client = Client::open(server.port(), Some(&Tls::new(version, identity)));
                client.and_then(|mut client| client.try_call(&["PING"])).is_ok()
            };
            let verdicts = [Some("client"), Some("stranger"), None].map(gets_in);
            assert_eq!(verdicts, [true, false, !is_required]);
        }
    }
}

#[test]
fn a_bad_file_is_named_with_its_cause_and_nothing_starts() {
    let cases = [
        (["absent.crt", "server.key", "ca.crt"], "absent.crt cannot be read: No such file"),
        (["server.key", "server.key", "ca.crt"], "server.key holds no PEM certificate"),
        (["server.crt", "server.crt", "ca.crt"], "server.crt holds no PEM private key"),
        (["server.crt", "client.key", "ca.crt"], "client.key does not match the first certificate"),
        (["server.crt", "server.key", "generate"], "generate holds no PEM certificate"),
        (["server.crt", "", "ca.crt"], "certificates/ cannot be read: it is not a regular file"),
    ];
    let builders = cases.map(|(files, complaint)| {
        let flags = ["--tls-cert", "--tls-key", "--tls-client-ca"].into_iter().zip(files);
        let arguments = flags.flat_map(|(flag, file)| [flag.to_owned(), pem_file(file)]);
        (Ruvio::builder().args(arguments), complaint)
    });
    let incomplete = [
        (Ruvio::builder().flag("--tls-cert", pem_file("server.crt")), "needs security.tls_key"),
        (secure().flag("--tls-client-auth", true), "needs security.tls_client_ca"),
    ];
    for (builder, complaint) in builders.into_iter().chain(incomplete) {
        let server = builder.spawn();
        assert!(!server.wait_for_exit().success());
        assert!(server.log().contains(complaint), "no {complaint:?}");
        assert!(!server.data_dir().exists());
    }
}

#[test]
fn renewed_files_are_used_and_broken_ones_are_not_even_by_a_new_worker() {
    const COMPLAINT: &str = "keeping the TLS files";
    let dir = TempDir::new().unwrap();
    let install = |name: &str, kind: &str| {
        let path = dir.path().join(kind);
        fs::copy(pem_file(&format!("{name}.{kind}")), &path).unwrap();
        path.display().to_string()
    };
    let server =
        Ruvio::builder().shards(2).tls_files(install("server", "crt"), install("server", "key"));
    let server = server.start();
    let all_show = |name| (0..2).all(|shard| shows(server.port_of(shard), name));
    let mut old_client = server.client();
    assert!(all_show("server"));

    install("renewed", "crt");
    install("renewed", "key");
    eventually("every shard shows the new certificate", || all_show("renewed"));
    assert_eq!(old_client.run("PING").text(), "PONG");

    install("server", "crt");
    server.wait_for_log(COMPLAINT);
    server.replace_worker(1);
    assert!(all_show("renewed"));
    assert!(old_client.is_silent_for(Duration::from_millis(1200)), "the files are looked at again");

    install("server", "key");
    eventually("every shard shows the mended pair", || all_show("server"));
    assert_eq!(server.log().matches(COMPLAINT).count(), 1);
}
