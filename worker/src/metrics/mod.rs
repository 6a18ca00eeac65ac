//! A shard's figures as Prometheus reads them, for `INFO prometheus` and for `GET /metrics`.
//!
//! Invariant: they come from the board and not from the worker, so any process can render them
//! and none is waited for. Each figure is on one shard's page only, so that sums are true.

mod commands;
mod page;
mod words;

use std::time::Duration;

pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use ruvio_shared::board::{Board, Gauge, Row, ShardState};
use ruvio_shared::control::Start;
use ruvio_shared::settings::{Profile, Role, Settings};
use ruvio_shared::slot::ShardId;
use ruvio_shared::sys;

use self::page::Value::{self, Count, Level, Spent, Time};
use self::page::{Labels, Page};
use self::words::Table;
use crate::clock::UnixMs;

/// The page of `shard`. That of shard 0 also has the hot partition and the server as a whole.
pub fn render(start: &Start, board: &Board, shard: ShardId, now: UnixMs) -> String {
    let (settings, mut page) = (&start.settings, Page::default());
    let mut add_row = |id, name: String| {
        let (page, labels) = (&mut page, vec![("shard", name)]);
        let mut samples = Samples { page, labels };
        samples.of_row(board.row(id), settings, now);
        samples.of_commands(board, id);
    };
    add_row(shard, shard.to_string());
    if shard == 0 {
        settings.hot_partition().into_iter().for_each(|id| add_row(id, "hot".to_owned()));
        Samples { page: &mut page, labels: Labels::new() }.of_server(start, board);
    }
    page.into_text()
}

/// Adds samples that have the same labels.
struct Samples<'a> {
    page: &'a mut Page,
    labels: Labels,
}

impl Samples<'_> {
    fn add(&mut self, name: &'static str, help: &'static str, value: Value) {
        self.page.add(name, help, self.labels.clone(), value);
    }

    fn with(&mut self, label: &'static str, value: impl ToString) -> Samples<'_> {
        let labels = [&self.labels[..], &[(label, value.to_string())]].concat();
        Samples { page: self.page, labels }
    }

    fn gauges(&mut self, row: &Row, table: Table<Gauge>) {
        for &(gauge, name, help) in table {
            self.add(name, help, Level(row.get(gauge)));
        }
    }

    fn of_server(&mut self, start: &Start, board: &Board) {
        let settings = &start.settings;
        self.with("version", env!("CARGO_PKG_VERSION"))
            .with("role", settings.replication.role)
            .with("durability", settings.persistence.profile)
            .add("server_info", "Always 1.", Level(1));
        let started_at = Time(Duration::from_millis(start.started_at_ms));
        self.add("server_start_time_seconds", "When the server started.", started_at);
        self.add("server_shards", "How many shards it has.", Level(settings.shards.into()));
        let max_clients = Level(settings.connections.max_global as u64);
        self.add("server_max_clients", "How many connections it admits.", max_clients);
        let used = Level(board.total(Gauge::UsedMemory));
        self.add("server_memory_used_bytes", "Memory that all shards are charged.", used);
        let help = "How much of max_process_bytes writes may fill.";
        self.limit("server_memory_limit_bytes", help, settings, settings.memory.max_process_bytes);
    }

    /// A replica keeps to no budget.
    fn limit(
        &mut self,
        name: &'static str,
        help: &'static str,
        settings: &Settings,
        budget: usize,
    ) {
        let memory = &settings.memory;
        if let Some(limit) = memory.limit_under(budget).filter(|_| !settings.is_replica()) {
            self.with("policy", memory.maxmemory_policy).add(name, help, Level(limit as u64));
        }
    }

    fn of_row(&mut self, row: &Row, settings: &Settings, now: UnixMs) {
        let state = row.state();
        self.life(row, state);
        self.counters(row);
        // A worker that is gone or recovering has no levels, and zeroes would pass for real ones.
        if matches!(state, ShardState::Ready | ShardState::Stalled) {
            self.gauges(row, words::GAUGES);
            let help = "How much of max_shard_bytes writes may fill.";
            self.limit("memory_limit_bytes", help, settings, settings.memory.max_shard_bytes);
            self.keyspace(row, settings.protocol.databases);
            self.storage(row, settings.persistence.profile);
            match settings.replication.role {
                Role::Off => {}
                Role::Primary => self.primary(row),
                Role::Replica => self.replica(row, now),
            }
        }
    }

    fn life(&mut self, row: &Row, state: ShardState) {
        let is_up = Level((state == ShardState::Ready).into());
        self.add("shard_up", "1 while the shard serves.", is_up);
        for each in ShardState::ALL {
            let help = "1 for the state that the shard is in.";
            self.with("state", each).add("shard_state", help, Level((each == state).into()));
        }
        let restarts = Count(row.restarts().into());
        self.add("worker_restarts", "Workers that were started in place of a dead one.", restarts);
        if let Some(exit) = row.last_exit() {
            let help = "Always 1. Its label says how the last worker ended.";
            self.with("exit", exit).add("worker_last_exit_info", help, Level(1));
        }
        let pid = Some(row.pid()).filter(|&pid| pid != 0);
        if let Some(usage) = pid.and_then(|pid| sys::usage(pid).ok()) {
            let resident = Level(usage.resident_bytes);
            self.add("memory_resident_bytes", "The worker's resident memory.", resident);
            for (mode, time) in [("user", usage.user_time), ("system", usage.system_time)] {
                let help = "CPU time of the present worker.";
                self.with("mode", mode).add("worker_cpu_seconds", help, Spent(time));
            }
        }
    }

    fn counters(&mut self, row: &Row) {
        for &(counter, name, help) in words::COUNTERS {
            self.add(name, help, Count(row.get(counter)));
        }
        for (counter, reason) in words::DENIALS {
            let help = "Sign-ins and commands that access control refused.";
            self.with("reason", reason).add("acl_denials", help, Count(row.get(counter)));
        }
    }

    fn keyspace(&mut self, row: &Row, databases: usize) {
        for db in (0..databases).filter(|&db| db == 0 || row.database(db).keys() > 0) {
            let (mut samples, database) = (self.with("db", db), row.database(db));
            samples.add(
                "keys",
                "Keys in database 0, and in each that has any.",
                Level(database.keys()),
            );
            samples.add("expiring_keys", "Those with a deadline.", Level(database.expires()));
        }
    }

    fn storage(&mut self, row: &Row, profile: Profile) {
        if profile != Profile::Memory {
            self.gauges(row, words::STORAGE);
        }
        if let saved_at_ms @ 1.. = row.saved_at_ms() {
            let saved_at = Time(Duration::from_millis(saved_at_ms));
            self.add(
                "checkpoint_time_seconds",
                "When the published checkpoint was taken.",
                saved_at,
            );
        }
        if profile.has_wal() {
            let (durable, made) = (row.progress.durable(), row.progress.made());
            self.add("wal_last_sequence", "The last record.", Level(made));
            self.add("wal_durable_sequence", "The last record that is synced.", Level(durable));
        }
    }

    fn primary(&mut self, row: &Row) {
        self.gauges(row, words::PRIMARY);
        if let Some(behind) = row.progress.unconfirmed() {
            let help =
                "On a primary, the records that its slowest whole replica has not confirmed.";
            self.add("replication_lag_records", help, Level(behind));
        }
    }

    fn replica(&mut self, row: &Row, now: UnixMs) {
        self.gauges(row, words::REPLICA);
        let mut add_age = |gauge, name, help| {
            if let then @ 1.. = row.get(gauge) {
                self.add(name, help, Time(Duration::from_millis(now.saturating_sub(then))));
            }
        };
        let help = "On a replica, how long ago the primary was last heard.";
        add_age(Gauge::PrimaryHeardAtMs, "replication_last_io_seconds", help);
        let help = "On a replica, how far its data is behind the primary's.";
        add_age(Gauge::FollowedUntilMs, "replication_lag_seconds", help);
    }
}
