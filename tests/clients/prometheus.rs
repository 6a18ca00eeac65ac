//! Prometheus's own checker on the metrics and the alert rules. Needs `promtool`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use ruvio_tests::{Ports, Ruvio, Value, scrape, wait_for};

use crate::run;

/// Shard 0 of a primary and of its replica, which between them have every metric.
fn pages() -> [String; 2] {
    let ports = Ports::reserve(7);
    let address = |index| format!("127.0.0.1:{}", ports.get(index));
    let node = |role, link, first_port| {
        Ruvio::builder()
            .shards(2)
            .flag("--metrics-address", address(first_port))
            .args(["--maxmemory", "1gb", "--max-shard-bytes", "512mb"])
            .env("RUVIO_HOT_KEYS", "hot:*")
            .env("RUVIO_REPLICATION_ROLE", role)
            .env(link, address(4))
            .start()
    };
    let primary = node("primary", "RUVIO_REPLICATION_LISTEN", 0);
    let _replica = node("replica", "RUVIO_REPLICATION_PRIMARY", 2);
    primary.replace_worker(2);
    let replies = primary.client().pipeline(["SET hot:a 1", "SAVE", "CONFIG GET port"]);
    assert_eq!(replies[..2], [Value::ok(), Value::ok()]);
    [(0, "lag_records"), (2, "lag_seconds")].map(|(index, metric)| {
        let page = || Some(scrape(ports.get(index))).filter(|page| page.contains(metric));
        wait_for("the replica follows", page)
    })
}

fn metrics_named_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("ruvio_")).collect()
}

#[test]
fn the_metrics_are_well_formed_and_are_those_of_the_rules_and_the_manual() {
    let (pages, file) = (pages(), tempfile::NamedTempFile::new().unwrap());
    for page in &pages {
        fs::write(&file, page).unwrap();
        let input = File::open(&file).unwrap();
        let verdict = Command::new("promtool").args(["check", "metrics"]).stdin(input).output();
        assert!(verdict.as_ref().is_ok_and(|it| it.status.success()), "{verdict:?}");
    }
    let types = pages.iter().flat_map(|page| page.lines()).filter(|it| it.starts_with("# TYPE"));
    let exported: BTreeSet<_> = types.flat_map(metrics_named_in).collect();
    let in_rules = metrics_named_in(include_str!("../../packaging/alerts.yml"));
    assert_eq!(&in_rules - &exported, BTreeSet::new());
    assert_eq!(metrics_named_in(include_str!("../../docs/metrics.md")), exported);
}

#[test]
fn the_alert_rules_fire_when_they_should() {
    assert!(run("promtool check rules ../packaging/alerts.yml").contains("SUCCESS"));
    assert!(run("promtool test rules clients/alerts_test.yml").contains("SUCCESS"));
}
