//! The tools that watch or fill a Redis: redis-cli's modes, and the Prometheus exporter.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};

use ruvio_tests::{Ports, Ruvio, Value, encode, wait_for};

use crate::{SHARDS, TIME_LIMIT, run};

/// A program that would run for ever, and is ended when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Has a string on every shard, and the last shard's has a deadline.
fn filled(shards: usize) -> Ruvio {
    let server = Ruvio::start(shards);
    let mut client = server.client();
    for shard in 0..shards {
        assert_eq!(client.call(&["SET", &server.key("k", shard), "value"]), Value::ok());
    }
    client.call(&["EXPIRE", &server.key("k", shards - 1), "1000"]);
    server
}

fn scrape(port: u16) -> Option<String> {
    let (mut socket, mut page) =
        (TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?, String::new());
    socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut page).unwrap();
    Some(page)
}

#[test]
fn the_exporter_scrapes_one_shard_and_four_without_an_error() {
    for shards in [1, SHARDS] {
        let (server, ports) = (filled(shards), Ports::reserve(1));
        let log = server.dir().join("exporter.log");
        let exporter = Command::new("prometheus-redis-exporter")
            .arg(format!("--redis.addr=redis://127.0.0.1:{}", server.port_of(shards - 1)))
            .arg(format!("--web.listen-address=127.0.0.1:{}", ports.get(0)))
            .arg("--include-system-metrics")
            .stderr(File::create(&log).unwrap())
            .spawn();
        let _exporter = Running(exporter.expect("prometheus-redis-exporter is on the PATH"));
        let page = wait_for("the exporter listens", || scrape(ports.get(0)));
        let metric = |name: &str| -> f64 {
            let found = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
            found.unwrap_or_else(|| panic!("no {name} in:\n{page}")).parse().unwrap()
        };
        assert_eq!(metric("redis_up"), 1.0);
        assert_eq!(metric(r#"redis_exporter_last_scrape_error{err=""}"#), 0.0);
        assert_eq!(metric(r#"redis_db_keys{db="db0"}"#), shards as f64);
        assert_eq!(metric(r#"redis_db_keys_expiring{db="db0"}"#), 1.0);
        assert!((900.0..=1000.0).contains(&metric(r#"redis_db_avg_ttl_seconds{db="db0"}"#)));
        assert!(metric("redis_memory_used_peak_bytes") >= metric("redis_memory_used_bytes"));
        assert!(metric("redis_total_system_memory_bytes") > metric("redis_memory_used_rss_bytes"));
        let log = fs::read_to_string(log).unwrap();
        assert!(!log.contains("level=error"), "{log}");
    }
}

#[test]
fn redis_cli_stat_counts_the_keys_of_all_shards() {
    let server = filled(SHARDS);
    let cli = Command::new("stdbuf")
        .args(["-oL", "redis-cli", "--stat", "-i", "0.01", "-p", &server.port().to_string()])
        .stdout(Stdio::piped())
        .spawn();
    let mut cli = Running(cli.unwrap());
    let first_row = BufReader::new(cli.0.stdout.take().unwrap()).lines().nth(2).unwrap().unwrap();
    let columns = Vec::from_iter(first_row.split_whitespace());
    assert_eq!((columns[0], columns[3]), ("4", "0"), "{first_row}");
    // It shows a field that it cannot find as a negative number.
    assert!(columns[1].ends_with(['K', 'M']) && !first_row.contains('-'), "{first_row}");
}

#[test]
fn redis_cli_finds_the_biggest_keys_of_a_shard() {
    for shards in [1, SHARDS] {
        let server = filled(shards);
        let (last, list) = (shards - 1, server.key("list", shards - 1));
        server.client().call(&["RPUSH", &list, "a", "b", "c"]);
        for (mode, unit) in [("--bigkeys", "has 3 items"), ("--memkeys", "bytes")] {
            let report = run(&format!("redis-cli -p {} {mode}", server.port_of(last)));
            let names_list = |line: &str| {
                line.starts_with("Biggest") && line.contains(&list) && line.ends_with(unit)
            };
            assert!(
                report.contains("Sampled 2 keys") && report.lines().any(names_list),
                "{report}"
            );
        }
    }
}

#[test]
fn redis_cli_pipes_keys_to_every_shard_through_one_port() {
    let server = Ruvio::start(SHARDS);
    let input = server.dir().join("commands");
    let commands = (0..10_000).flat_map(|number| encode(&["SET", &format!("key:{number}"), "v"]));
    fs::write(&input, Vec::from_iter(commands)).unwrap();
    let output = Command::new("timeout")
        .args([TIME_LIMIT, "redis-cli", "--pipe", "-p", &server.port().to_string()])
        .stdin(File::open(input).unwrap())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("errors: 0, replies: 10000"), "{report}");
    assert!(server.client().info("db0").starts_with("keys=10000,"));
}
