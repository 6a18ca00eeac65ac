//! `GET /metrics` and `INFO prometheus`, of shards that are well and of those that are not.

use std::net::{Ipv4Addr, TcpListener};

use ruvio_tests::{
    Builder, Client, Ports, Ruvio, Signal, Value, eventually, http, is_alive, sample, scrape,
    signal, wait_for,
};

fn scraped(builder: Builder) -> (Ruvio, Ports) {
    let ports = Ports::reserve(4);
    (builder.flag("--metrics-address", format!("127.0.0.1:{}", ports.get(0))).start(), ports)
}

#[track_caller]
fn await_sample(port: u16, series: &str, value: f64) {
    eventually(&format!("{series} is {value}"), || sample(&scrape(port), series) == Some(value));
}

#[test]
fn each_port_and_each_info_describe_one_shard() {
    let (server, ports) = scraped(Ruvio::builder().shards(2).env("RUVIO_HOT_KEYS", "hot:*"));
    let (first, second) = (server.key("a", 1), server.key("b", 1));
    for key in [first.as_str(), &second, "hot:c"] {
        assert_eq!(server.client().call(&["SET", key, "v"]), Value::ok());
    }
    for (shard, keys) in [(0, [Some(0.), None, Some(1.)]), (1, [None, Some(2.), None])] {
        let clients = [server.client_of(shard), server.client_of(shard).resp3()];
        let [resp2, resp3] = clients.map(|mut it| it.run("INFO prometheus").text().to_owned());
        for page in [resp2, resp3, scrape(ports.get(shard))] {
            let keys_of = |name| sample(&page, &format!(r#"keys{{shard="{name}",db="0"}}"#));
            assert_eq!(["0", "1", "hot"].map(keys_of), keys, "{page}");
            assert_eq!(sample(&page, "server_shards"), (shard == 0).then_some(2.));
        }
    }
    assert!(!server.client().run("INFO everything").text().contains("# HELP"));
}

#[test]
fn commands_are_counted_and_timed_where_they_run() {
    let (server, ports) = scraped(Ruvio::builder().shards(2));
    let key = server.key("k", 1);
    let lines = ["SET # v", "GET #", "GET #", "INCR #"].map(|line| line.replace('#', &key));
    server.client().pipeline(lines);
    for (series, value) in [
        (r#"command_calls_total{shard="1",command="get"}"#, 2.),
        (r#"command_failed_calls_total{shard="1",command="incr"}"#, 1.),
        (r#"command_duration_seconds_count{shard="1",command="get"}"#, 2.),
        (r#"command_duration_seconds_bucket{shard="1",command="get",le="17.179869184"}"#, 2.),
    ] {
        await_sample(ports.get(1), series, value);
    }
    assert!(!scrape(ports.get(0)).contains(r#"command="get""#));
}

#[test]
fn shards_that_share_a_client_port_have_a_metrics_port_each() {
    let (_server, ports) = scraped(Ruvio::builder().shards(2).flag("--port-mode", "single"));
    await_sample(ports.get(1), r#"shard_up{shard="1"}"#, 1.);
}

#[test]
fn a_scrape_tells_of_a_stall_and_of_a_restart() {
    let (server, ports) = scraped(Ruvio::builder().shards(2));
    let (port, worker) = (ports.get(1), server.worker_pids()[1]);
    server.client_of(1).call(&["GET", &server.key("missing", 1)]);
    await_sample(port, r#"keyspace_misses_total{shard="1"}"#, 1.);

    signal(worker, Signal::SIGSTOP);
    await_sample(port, r#"shard_state{shard="1",state="stalled"}"#, 1.);
    await_sample(port, r#"shard_up{shard="1"}"#, 0.);
    server.replace_worker(1);
    await_sample(port, r#"shard_up{shard="1"}"#, 1.);
    await_sample(port, r#"worker_restarts_total{shard="1"}"#, 1.);
    await_sample(port, r#"worker_last_exit_info{shard="1",exit="signal-9"}"#, 1.);
    await_sample(port, r#"keyspace_misses_total{shard="1"}"#, 1.);
}

#[test]
fn a_shard_in_a_crash_loop_is_restarting_and_has_no_levels() {
    let (server, ports) = scraped(Ruvio::builder().shards(2));
    let page = wait_for("a scrape falls between two workers", || {
        let shard = server.shards().remove(1);
        if shard.state == "ready" && is_alive(shard.pid) {
            signal(shard.pid, Signal::SIGKILL);
        }
        let state = r#"shard_state{shard="1",state="restarting"}"#;
        Some(scrape(ports.get(1))).filter(|page| sample(page, state) == Some(1.))
    });
    assert_eq!(sample(&page, r#"shard_up{shard="1"}"#), Some(0.));
    assert!(page.contains("ruvio_keyspace_hits_total{") && !page.contains("ruvio_keys{"), "{page}");
}

#[test]
fn the_misconf_gauge_is_up_while_the_log_cannot_be_written() {
    let builder = Ruvio::builder().flag("--durability", "always");
    let (server, ports) = scraped(builder.env("RUVIO_WAL_SEGMENT_BYTES", 1 << 20));
    let (port, gauge) = (ports.get(0), r#"persistence_write_failed{shard="0"}"#);
    await_sample(port, gauge, 0.);

    let (wal, aside) = (server.data_dir().join("wal"), server.dir().join("aside"));
    std::fs::rename(&wal, &aside).unwrap();
    let set = || server.client().call(&["SET", "key", &"v".repeat(300 << 10)]);
    let refusal =
        wait_for("the log needs a segment", || Some(set()).filter(|it| *it != Value::ok()));
    assert!(refusal.error().starts_with("MISCONF"), "{refusal:?}");
    await_sample(port, gauge, 1.);
    await_sample(port, r#"persistence_sync_failed{shard="0"}"#, 0.);

    std::fs::rename(&aside, &wal).unwrap();
    await_sample(port, gauge, 0.);
    assert_eq!(set(), Value::ok());
}

#[test]
fn a_shard_that_is_given_up_on_says_so_and_has_no_levels() {
    let (server, ports) = scraped(Ruvio::builder().shards(2));
    server.client().call(&["SET", &server.key("k", 1), "v"]);
    assert_eq!(server.client().run("SAVE"), Value::ok());
    for entry in server.data_dir().join("checkpoints").read_dir().unwrap() {
        std::fs::write(entry.unwrap().path(), "damaged").unwrap();
    }
    signal(server.worker_pids()[1], Signal::SIGKILL);
    await_sample(ports.get(1), r#"shard_state{shard="1",state="failed"}"#, 1.);
    let page = scrape(ports.get(1));
    assert_eq!(sample(&page, r#"shard_up{shard="1"}"#), Some(0.));
    assert!(!page.contains("ruvio_keys{") && !page.contains("ruvio_memory"), "{page}");
}

#[test]
fn a_replica_that_hears_nothing_falls_behind_on_both_sides() {
    let link = Ports::reserve(1);
    let node = |role, key| {
        let builder = Ruvio::builder().env("RUVIO_REPLICATION_ROLE", role);
        scraped(builder.env(key, format!("127.0.0.1:{}", link.get(0))))
    };
    let (primary, primary_ports) = node("primary", "RUVIO_REPLICATION_LISTEN");
    let (replica, replica_ports) = node("replica", "RUVIO_REPLICATION_PRIMARY");
    let (of_primary, of_replica) = (primary_ports.get(0), replica_ports.get(0));
    let (primary_pid, replica_pid) = (primary.worker_pids()[0], replica.worker_pids()[0]);
    let lag = || sample(&scrape(of_replica), r#"replication_lag_seconds{shard="0"}"#);
    await_sample(of_replica, r#"replication_link_up{shard="0"}"#, 1.);
    await_sample(of_primary, r#"replication_lag_records{shard="0"}"#, 0.);
    eventually("the replica knows its primary's time", || lag().is_some());

    signal(replica_pid, Signal::SIGSTOP);
    await_sample(of_replica, r#"shard_up{shard="0"}"#, 0.);
    primary.client().pipeline(["SET a 1", "SET b 2"]);
    await_sample(of_primary, r#"replication_lag_records{shard="0"}"#, 2.);
    assert!(lag() > Some(0.5));
    signal(replica_pid, Signal::SIGCONT);
    await_sample(of_primary, r#"replication_lag_records{shard="0"}"#, 0.);
    eventually("the replica has caught up", || lag().is_some_and(|seconds| seconds < 0.5));

    signal(primary_pid, Signal::SIGSTOP);
    eventually("the replica is behind", || lag() > Some(1.));
    primary.stop();
    await_sample(of_replica, r#"replication_link_up{shard="0"}"#, 0.);
}

#[test]
fn the_token_is_asked_for_and_never_shown() {
    let (server, ports) = scraped(Ruvio::builder().env("RUVIO_METRICS_TOKEN", "sesame"));
    for (header, status) in [
        ("Host: localhost", 401),
        ("Authorization: Bearer", 401),
        ("Authorization: Bearer sesam", 401),
        ("Authorization: Bearer sesame2", 401),
        ("Authorization: Basic sesame", 401),
        ("Authorization: Bearer sesame", 200),
        ("authorization: bearer  sesame ", 200),
    ] {
        let response = http(ports.get(0), &format!("GET /metrics HTTP/1.1\r\n{header}\r\n\r\n"));
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{header}: {response}");
        assert_eq!(response.contains("ruvio_"), status == 200);
    }
    assert_eq!(server.client().run("CONFIG GET metrics-token").items()[1].text(), "(redacted)");
    assert!(!server.log().contains("sesame"));
}

#[test]
fn other_requests_get_a_status_that_names_their_fault() {
    let (_server, ports) = scraped(Ruvio::builder());
    let get = |rest: &str| format!("GET /metrics HTTP/1.1\r\n{rest}");
    for (request, status) in [
        ("GET /metrics?name=x HTTP/1.0\r\n\r\n".to_owned(), 200),
        ("GET http://localhost:1/metrics?to=a://b/c HTTP/1.1\r\n\r\n".to_owned(), 200),
        ("GET http://metrics HTTP/1.1\r\n\r\n".to_owned(), 404),
        ("GET /a://b/metrics HTTP/1.1\r\n\r\n".to_owned(), 404),
        ("GET / HTTP/1.1\r\n\r\n".to_owned(), 404),
        (format!("GET /{}", "x".repeat(32 << 10)), 414),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\nx".to_owned(), 405),
        ("*1\r\n$4\r\nPING\r\n".to_owned(), 400),
        (get(&"x".repeat(32 << 10)), 431),
        (get(&"a: b\r\n".repeat(100)), 431),
    ] {
        let response = http(ports.get(0), &request);
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{request:.40}: {response}");
    }
    assert!(http(ports.get(0), "HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("close\r\n\r\n"));
}

#[test]
fn slow_requests_hold_up_nothing_and_are_closed() {
    let (server, ports) = scraped(Ruvio::builder().shards(2));
    let begin = |_| {
        let mut client = Client::connect(ports.get(1));
        client.send_raw("GET /metrics HT");
        client
    };
    let mut slow: Vec<_> = (0..100).map(begin).collect();
    server.replace_worker(1);
    await_sample(ports.get(1), r#"worker_restarts_total{shard="1"}"#, 1.);

    // The oldest have made way, the newest may still finish, and the rest run out of time.
    let mut newest = slow.pop().unwrap();
    newest.send_raw("TP/1.1\r\n\r\n");
    assert!(std::io::read_to_string(newest.socket()).unwrap().contains("ruvio_shard_up"));
    assert!(slow.iter_mut().all(Client::is_closed));
}

#[test]
fn a_taken_port_is_named_at_startup() {
    let ports = Ports::reserve(1);
    let address = format!("127.0.0.1:{}", ports.get(0));
    let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, ports.get(0))).unwrap();
    let server = Ruvio::builder().flag("--metrics-address", &address).spawn();
    assert!(!server.wait_for_exit().success());
    server.wait_for_log(&format!("cannot listen on {address}"));
    server.wait_for_log("--metrics-address");
}
