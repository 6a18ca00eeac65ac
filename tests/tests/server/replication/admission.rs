//! Which settings a server starts with, and which replicas a primary takes.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use crc::{CRC_32_ISCSI, Crc};
use ruvio_tests::pem_file;

use super::*;

const SECRET: &str = "a secret that stays at home";

/// Lets a replica dial a few times, and checks that it got nothing.
#[track_caller]
fn assert_turned_away(proxy: &Proxy, builder: Builder) -> Ruvio {
    let replica = following(builder, proxy.port()).start();
    proxy.await_connections(2 * replica.shard_count());
    assert_eq!(replica.client().info("master_link_status"), "down");
    assert!(!proxy.has_carried("treasure"));
    replica.stop();
    replica
}

fn with_treasure(builder: Builder) -> (Primary, Proxy) {
    let primary = Primary::start(builder);
    ok(&mut primary.client(), "SET k treasure");
    let proxy = primary.proxy();
    (primary, proxy)
}

#[test]
fn settings_that_cannot_work_are_refused_with_their_reason() {
    let ports = Ports::reserve(16);
    let port = ports.get(0);
    let role = |role| node(2).env("RUVIO_REPLICATION_ROLE", role);
    let listen = |address: &str| role("primary").env("RUVIO_REPLICATION_LISTEN", address);
    let no_log = "replication requires a WAL-backed durability profile";
    #[rustfmt::skip]
    let cases = [
        (listening(node(1), port).flag("--durability", "memory"), no_log),
        (following(node(1), port).flag("--durability", "snapshot"), no_log),
        (role("primary"), "replication primary requires replication.listen"),
        (role("replica"), "replication replica requires replication.primary"),
        (role("master"), "replication role must be off, primary, or replica"),
        (listen(&format!("localhost:{port}")), "replication.listen must be a numeric socket address"),
        (listen("127.0.0.1:65535"), "replication.listen"),
        (listen(&format!("0.0.0.0:{port}")), "RUVIO_REPLICATION_PASSWORD"),
        (role("replica").env("RUVIO_REPLICATION_PRIMARY", "localhost"), "RUVIO_REPLICATION_PRIMARY"),
        (following(node(1), port).args(["--force-promote-incomplete"]), "--force-promote-incomplete"),
    ];
    for (builder, reason) in cases {
        assert_refuses(&builder.spawn(), reason);
    }

    let mut server = node(2).start();
    server.respawn(listening(node(2), server.port_of(1)));
    assert_refuses(&server, "replication port range overlaps the RESP listener range");
    let _taken = TcpListener::bind(("127.0.0.1", ports.get(1))).unwrap();
    server.respawn(listening(node(2), port));
    assert_refuses(&server, &ports.get(1).to_string());
}

#[test]
fn only_a_primary_listens() {
    let ports = Ports::reserve(1);
    for role in ["off", "replica"] {
        let builder = listening(following(node(1), ports.get(0)), ports.get(0));
        let _server = builder.env("RUVIO_REPLICATION_ROLE", role).start();
        assert!(Client::try_connect(ports.get(0)).is_err(), "{role}");
    }
}

#[test]
fn a_replica_may_name_its_primary_and_start_before_it() {
    let link = Ports::reserve(1);
    let name = format!("localhost:{}", link.get(0));
    let replica = following(node(1), link.get(0)).env("RUVIO_REPLICATION_PRIMARY", name).start();
    let primary = listening(node(1), link.get(0)).start();
    ok(&mut primary.client(), "SET k 1");
    catch_up(&primary, &replica);
}

#[test]
fn a_replica_needs_the_secret_which_never_crosses_the_link() {
    let knowing = |secret| node(1).env("RUVIO_REPLICATION_PASSWORD", secret);
    let (primary, proxy) = with_treasure(knowing(SECRET));
    for builder in [knowing("a guess"), node(1)] {
        assert!(assert_turned_away(&proxy, builder).log().contains("replication_password"));
    }
    primary.wait_for_log("replication_password");
    let replica = following(knowing(SECRET), proxy.port()).start();
    catch_up(&primary, &replica);
    assert!(proxy.has_carried("treasure") && !proxy.has_carried(SECRET));
    assert!(!primary.log().contains(SECRET) && !replica.log().contains(SECRET));

    // Without a secret of its own, the link uses the clients' password.
    let replica = following(node(1).env("RUVIO_REQUIREPASS", SECRET), proxy.port()).start();
    let mut client = replica.client();
    assert_eq!(client.call(&["AUTH", SECRET]), Value::ok());
    eventually("the key arrives", || client.run("GET k") == Value::bulk("treasure"));
}

#[test]
fn a_replica_with_a_secret_takes_nothing_from_a_primary_without_it() {
    let (_primary, proxy) = with_treasure(node(1));
    assert_turned_away(&proxy, node(1).env("RUVIO_REPLICATION_PASSWORD", SECRET));
}

#[test]
fn another_shard_count_is_refused_and_both_sides_say_so() {
    let (primary, proxy) = with_treasure(node(2));
    assert!(assert_turned_away(&proxy, node(1)).log().contains("shards"));
    primary.wait_for_log("shards");
}

#[test]
fn another_version_is_refused_and_both_sides_say_so() {
    let body = [&b"\x01\x0599.99\x20"[..], &[0; 32]].concat();
    let checksum = Crc::<u32>::new(&CRC_32_ISCSI).checksum(&[&[0; 8][..], &body].concat());
    let greeting =
        [&(body.len() as u64).to_le_bytes()[..], &checksum.to_le_bytes(), &body].concat();
    let (primary, ports) = (Primary::start(node(1)), Ports::reserve(1));
    let listener = TcpListener::bind(("127.0.0.1", ports.get(0))).unwrap();
    let replica = following(node(1), ports.get(0)).start();
    let to_primary = TcpStream::connect(("127.0.0.1", primary.link_port())).unwrap();
    for (mut socket, server) in [(to_primary, &*primary), (listener.accept().unwrap().0, &replica)]
    {
        socket.write_all(&greeting).unwrap();
        server.wait_for_log("it runs Ruvio 99.99");
    }
}

#[test]
fn under_tls_the_link_is_encrypted_and_the_replica_verifies_its_primary() {
    let trusting = |builder: Builder| builder.flag("--tls-client-ca", pem_file("ca.crt"));
    let (primary, proxy) = with_treasure(trusting(node(1).tls()));
    assert_turned_away(&proxy, node(1));
    outrun_the_log(&primary, "ballast");
    let replica = following(trusting(node(1).tls()), proxy.port()).start();
    catch_up(&primary, &replica);
    assert_eq!(primary.client().pipeline(["SET k2 treasure", "WAIT 1 0"])[1].integer(), 1);
    assert!(!proxy.has_carried("treasure"));

    let stranger = node(1).tls_files(pem_file("stranger.crt"), pem_file("stranger.key"));
    let stranger = Primary::start(stranger);
    let replica = assert_turned_away(&stranger.proxy(), trusting(node(1).tls()));
    assert!(replica.log().contains("certificate"));
}

#[test]
fn sixteen_replicas_are_fed_and_a_seventeenth_waits_for_a_place() {
    let (primary, proxy) = with_treasure(node(1));
    let mut replicas: Vec<_> =
        (0..16).map(|_| following(node(1), primary.link_port()).spawn()).collect();
    let mut client = primary.client();
    assert_eq!(client.pipeline(["SET k2 1", "WAIT 16 0"])[1].integer(), 16);
    let grants =
        |client: &mut Client| number(client, "sync_full") + number(client, "sync_partial_ok");
    let granted = grants(&mut client);
    let mut late = assert_turned_away(&proxy, node(1));
    assert_eq!(client.pipeline(["SET k2 2", "WAIT 16 0"])[1].integer(), 16);
    assert_eq!((grants(&mut client), number(&mut client, "replication_replicas")), (granted, 16));

    replicas.pop();
    late.restart();
    catch_up(&primary, &late);
}

#[test]
fn silent_and_garbled_connections_keep_no_replica_out() {
    let (primary, _) = with_treasure(node(1));
    let connect = || TcpStream::connect(("127.0.0.1", primary.link_port())).unwrap();
    let _silent: Vec<_> = (0..8).map(|_| connect()).collect();
    for garbage in [&b"PING\r\n"[..], &[0xff; 4096], &[0; 4096]] {
        connect().write_all(garbage).unwrap();
    }
    let _replica = primary.replica();
    assert_eq!(number(&mut primary.client(), "replication_replicas"), 1);
    assert_eq!(primary.shards()[0].restarts, 0);
}
