//! INFO: one view of the whole server, whichever shard is asked.
//!
//! Invariant: other shards' figures come from the board, so no worker is ever waited for.

use std::fmt::Display;
use std::time::Duration;

use ruvio_shared::board::{Counter, Database, Gauge, Row};
use ruvio_shared::slot::ShardId;
use ruvio_shared::sys;

use super::Shard;
use super::connection::REDIS_VERSION;
use super::footprint::processes;
use super::prelude::*;

type Section = fn(&Shard, &mut Report);

const SECTIONS: &[(&str, Section)] = &[
    ("Server", server),
    ("Clients", clients),
    ("Memory", super::footprint::info),
    ("Persistence", super::persistence::info),
    ("Stats", stats),
    ("Replication", super::replication::info),
    ("CPU", cpu),
    ("Modules", |_, _| {}),
    ("Commandstats", super::statistics::sections::commands),
    ("Errorstats", super::statistics::sections::errors),
    ("Latencystats", super::statistics::sections::latencies),
    ("Cluster", cluster),
    ("Shards", shards),
    ("Keyspace", keyspace),
];

/// The sections that a plain INFO leaves out.
const LONG_SECTIONS: [&str; 2] = ["Commandstats", "Latencystats"];

/// Lines of `name:value`.
#[derive(Default)]
pub(super) struct Report {
    pub(super) text: String,
}

impl Report {
    pub(super) fn field(&mut self, name: impl Display, value: impl Display) {
        self.text += &format!("{name}:{value}\r\n");
    }

    fn heading(&mut self, title: &str) {
        let gap = if self.text.is_empty() { "" } else { "\r\n" };
        self.text += &format!("{gap}# {title}\r\n");
    }

    pub(super) fn size(&mut self, name: &str, bytes: u64) {
        self.field(name, bytes);
        self.field(format_args!("{name}_human"), human_size(bytes));
    }
}

pub(super) fn info(Context { shard, .. }: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let asked = |name: &str| args.rest().iter().any(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    let (usual, all) = (args.is_empty() || asked("default"), asked("all") || asked("everything"));
    let is_shown = |title| all || asked(title) || usual && !LONG_SECTIONS.contains(&title);
    shard.publish();
    let mut report = Report::default();
    for (title, section) in SECTIONS.iter().filter(|(title, _)| is_shown(title)) {
        report.heading(title);
        section(shard, &mut report);
    }
    if asked("prometheus") {
        let (start, now) = (&shard.start, shard.keyspace.now());
        report.text += &crate::metrics::render(start, &shard.board, start.shard, now);
    }
    reply.verbatim(report.text);
    Ok(())
}

fn server(shard: &Shard, report: &mut Report) {
    let (start, now) = (&shard.start, shard.keyspace.now());
    let uptime_seconds = now.saturating_sub(start.started_at_ms) / 1000;
    report.field("redis_version", REDIS_VERSION);
    report.field("ruvio_version", env!("CARGO_PKG_VERSION"));
    report.field("ruvio_backend", "evented");
    report.field("redis_mode", shard.mode());
    report.field("os", sys::system_name().unwrap_or_default());
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", "epoll");
    report.field("process_id", start.supervisor_pid);
    report.field("run_id", &start.run_id);
    report.field("tcp_port", start.settings.port_of(start.shard));
    report.field("server_time_usec", now * 1000);
    report.field("uptime_in_seconds", uptime_seconds);
    report.field("uptime_in_days", uptime_seconds / (24 * 60 * 60));
    for (name, path) in [("executable", &start.executable), ("config_file", &start.config_file)] {
        report.field(name, path.replace(char::is_control, " "));
    }
}

fn clients(shard: &Shard, report: &mut Report) {
    report.field("connected_clients", shard.board.total(Gauge::Clients));
    report.field("maxclients", shard.settings().connections.max_global);
    report.field("blocked_clients", shard.board.total(Gauge::BlockedClients));
    report.field("tracking_clients", shard.board.total(Gauge::TrackingClients));
    report.field("pubsub_clients", shard.board.total(Gauge::Subscribers));
    report.field("watching_clients", shard.board.total(Gauge::WatchingClients));
    report.field("clients_in_timeout_table", shard.board.total(Gauge::ClientsWithTimeout));
    report.field("total_watched_keys", shard.board.total(Gauge::WatchedKeys));
    report.field("total_blocking_keys", shard.board.total(Gauge::BlockingKeys));
    report.field("total_blocking_keys_on_nokey", shard.board.total(Gauge::BlockingKeysOnNoKey));
}

fn stats(shard: &Shard, report: &mut Report) {
    let board = &shard.board;
    for (name, counter) in [
        ("total_connections_received", Counter::ConnectionsReceived),
        ("total_commands_processed", Counter::Commands),
        ("total_net_input_bytes", Counter::NetInputBytes),
        ("total_net_output_bytes", Counter::NetOutputBytes),
        ("rejected_connections", Counter::ConnectionsRejected),
        ("sync_full", Counter::FullCopies),
        ("sync_partial_ok", Counter::Resumptions),
        ("expired_subkeys", Counter::ExpiredFields),
        ("expired_keys", Counter::ExpiredKeys),
        ("evicted_keys", Counter::EvictedKeys),
        ("evicted_scripts", Counter::EvictedScripts),
        ("keyspace_hits", Counter::KeyspaceHits),
        ("keyspace_misses", Counter::KeyspaceMisses),
        ("active_defrag_hits", Counter::DefragHits),
        ("active_defrag_misses", Counter::DefragMisses),
        ("total_error_replies", Counter::ErrorReplies),
        ("acl_access_denied_auth", Counter::DeniedSignIns),
        ("acl_access_denied_cmd", Counter::DeniedCommands),
        ("acl_access_denied_key", Counter::DeniedKeys),
        ("acl_access_denied_channel", Counter::DeniedChannels),
        ("forwarded_commands", Counter::ForwardedCommands),
    ] {
        report.field(name, board.since_reset(counter));
    }
    for (name, gauge) in [
        ("pubsub_channels", Gauge::Channels),
        ("pubsub_patterns", Gauge::Patterns),
        ("pubsubshard_channels", Gauge::ShardChannels),
        ("tracking_total_keys", Gauge::TrackedKeys),
        ("tracking_total_items", Gauge::TrackedReads),
        ("tracking_total_prefixes", Gauge::TrackedPrefixes),
    ] {
        report.field(name, board.total(gauge));
    }
    report.field("instantaneous_ops_per_sec", board.total(Gauge::OpsPerSecond));
    for (name, gauge) in [
        ("instantaneous_input_kbps", Gauge::InputBytesPerSecond),
        ("instantaneous_output_kbps", Gauge::OutputBytesPerSecond),
    ] {
        report.field(name, format_args!("{:.2}", board.total(gauge) as f64 / 1024.0));
    }
    report.field("longest_turn_cpu_us", board.longest_turn_cpu_micros());
}

fn cpu(shard: &Shard, report: &mut Report) {
    let (mut system, mut user) = (Duration::ZERO, Duration::ZERO);
    for usage in processes(shard) {
        system += usage.system_time;
        user += usage.user_time;
    }
    report.field("used_cpu_sys", format_args!("{:.6}", system.as_secs_f64()));
    report.field("used_cpu_user", format_args!("{:.6}", user.as_secs_f64()));
}

fn cluster(shard: &Shard, report: &mut Report) {
    report.field("cluster_enabled", u8::from(shard.is_cluster()));
}

fn shards(shard: &Shard, report: &mut Report) {
    let settings = shard.settings();
    for (id, row) in (0..).zip(shard.board.rows()) {
        let (pid, state, restarts) = (row.pid(), row.state(), row.restarts());
        let port = match settings.hot_partition() == Some(id) {
            true => String::new(),
            false => format!(",port={}", settings.port_of(id)),
        };
        let keys: u64 = (0..settings.protocol.databases).map(|db| row.database(db).keys()).sum();
        let exit = row.last_exit().map(|exit| format!(",last_exit={exit}")).unwrap_or_default();
        let status = format!("pid={pid}{port},state={state},restarts={restarts},keys={keys}{exit}");
        let (rate, memory) = (row.get(Gauge::OpsPerSecond), row.get(Gauge::UsedMemory));
        let lag = lag(row, shard.keyspace.now());
        report.field(
            partition_name(shard, id),
            format_args!("{status},ops_per_sec={rate},used_memory={memory}{lag}"),
        );
    }
}

/// How far a replica is behind its primary, or a primary's slowest replica behind it.
fn lag(row: &Row, now: u64) -> String {
    match (row.get(Gauge::FollowedUntilMs), row.progress.unconfirmed()) {
        (then @ 1.., _) => format!(",lag_ms={}", now.saturating_sub(then)),
        (0, Some(records)) => format!(",lag_records={records}"),
        (0, None) => String::new(),
    }
}

fn keyspace(shard: &Shard, report: &mut Report) {
    for db in 0..shard.keyspace.database_count() {
        let [keys, expires, subexpires] = [Database::keys, Database::expires, Database::subexpires]
            .map(|figure| database_total(shard, db, figure));
        let ttl = mean_deadline_ms(shard, db).saturating_sub(shard.keyspace.now());
        if keys > 0 {
            let line =
                format!("keys={keys},expires={expires},avg_ttl={ttl},subexpiry={subexpires}");
            report.field(format_args!("db{db}"), line);
        }
    }
}

/// The sum over all shards of one figure of database `db`.
pub(super) fn database_total(shard: &Shard, db: usize, figure: fn(&Database) -> u64) -> u64 {
    shard.board.rows().iter().map(|row| figure(row.database(db))).sum()
}

/// The mean of the deadlines in database `db`, or 0 if it has none.
fn mean_deadline_ms(shard: &Shard, db: usize) -> u64 {
    let (mut sum, mut count) = (0, 0);
    for database in shard.board.rows().iter().map(|row| row.database(db)) {
        if let mean @ 1.. = u128::from(database.mean_deadline_ms()) {
            let expires = u128::from(database.expires());
            (sum, count) = (sum + mean * expires, count + expires);
        }
    }
    (sum / count.max(1)) as u64
}

pub(super) fn partition_name(shard: &Shard, id: ShardId) -> String {
    let is_hot = shard.settings().hot_partition() == Some(id);
    if is_hot { "hot_partition".to_owned() } else { format!("shard{id}") }
}

/// In Redis's notation, such as `512B` or `1.50M`.
pub(super) fn human_size(bytes: u64) -> String {
    match bytes.max(1).ilog(1024) {
        0 => format!("{bytes}B"),
        power => {
            let unit = char::from(b"BKMGTPE"[power as usize]);
            format!("{:.2}{unit}", bytes as f64 / 1024u64.pow(power) as f64)
        }
    }
}

#[cfg(test)]
mod tests {
    use ruvio_shared::board::{Exit, ShardState};
    use ruvio_shared::settings::Settings;

    use super::*;
    use crate::commands::transcript::Player;

    fn two_shards() -> Player {
        Player::new(Settings { shards: 2, ..Settings::default() })
    }

    #[track_caller]
    fn field(player: &mut Player, name: &str) -> String {
        let info = player.call("INFO");
        let found = info.split(r"\r\n").find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        found.expect("INFO has the field").to_owned()
    }

    #[test]
    fn sections_come_in_one_order_and_cover_all_shards() {
        let mut player = two_shards();
        let other = player.shard.board.row(1);
        other.set_state(ShardState::Ready);
        other.database(0).set(10, 4);
        player.play(
            r##"
            > SET key value
            OK
            > INFO keyspace CLUSTER keyspace
            "# Cluster\r\ncluster_enabled:1\r\n\r\n# Keyspace\r\ndb0:keys=11,expires=4,avg_ttl=0,subexpiry=0\r\n"
            > INFO nothing
            ""
        "##,
        );
        assert_eq!(player.call("INFO everything").matches("# ").count(), SECTIONS.len());
        assert_eq!(field(&mut player, "loading"), "0");
    }

    #[test]
    fn a_shards_line_has_its_state_load_and_lag() {
        let mut player = two_shards();
        player.call("SET key value");
        let other = player.shard.board.row(1);
        other.record_exit(Exit::Signal(9));
        other.record_start(42);
        other.set_state(ShardState::Ready);
        other.database(0).set(10, 4);
        other.set(Gauge::OpsPerSecond, 7);
        other.set(Gauge::UsedMemory, 512);
        other.set(Gauge::FollowedUntilMs, player.shard.keyspace.now() - 250);
        assert_eq!(
            field(&mut player, "shard1"),
            "pid=42,port=6380,state=ready,restarts=1,keys=10,last_exit=signal-9,\
             ops_per_sec=7,used_memory=512,lag_ms=250"
        );
        let own = field(&mut player, "shard0");
        assert!(own.starts_with("pid=0,port=6379,state=starting,restarts=0,keys=1,ops_per_sec="));
        assert!(!own.contains("lag"), "{own}");
    }

    #[test]
    fn memory_is_that_of_all_processes() {
        let mut player = two_shards();
        player.shard.start.supervisor_pid = std::process::id();
        player.shard.board.row(1).set(Gauge::UsedMemory, 1 << 40);
        assert_eq!(field(&mut player, "used_memory_human"), "1.00T");
        assert_ne!(field(&mut player, "used_memory_rss"), "0");
        assert_eq!(field(&mut player, "maxmemory_policy"), "noeviction");
        assert_eq!([0, 1023, 1536].map(human_size), ["0B", "1023B", "1.50K"]);
    }

    #[test]
    fn the_peak_is_of_the_total_and_outlives_a_worker() {
        let mut player = two_shards();
        player.shard.board.row(1).set(Gauge::UsedMemory, 1 << 40);
        assert_eq!(field(&mut player, "used_memory_peak_perc"), "100.00%");
        player.shard.board.rows().iter().for_each(|row| row.record_exit(Exit::Signal(9)));
        assert_eq!(field(&mut player, "used_memory_peak_human"), "1.00T");
        assert_ne!(field(&mut player, "used_memory_human"), "1.00T");
    }

    #[test]
    fn avg_ttl_is_the_mean_over_the_keys_of_all_shards() {
        let mut player = two_shards();
        for command in
            ["SET a 1 PX 1000", "SET b 1 PX 9000", "HSETEX c EX 9 FIELDS 1 f v", "PEXPIRE b 3000"]
        {
            player.call(command);
        }
        assert_eq!(field(&mut player, "db0"), "keys=3,expires=2,avg_ttl=2000,subexpiry=1");
        let other = player.shard.board.row(1).database(0);
        other.set(6, 6);
        other.set_deadlines(player.shard.keyspace.now() + 6000, 2);
        assert_eq!(field(&mut player, "db0"), "keys=9,expires=8,avg_ttl=5000,subexpiry=3");
    }

    #[test]
    fn resetstat_covers_all_shards_at_once() {
        let mut player = two_shards();
        player.shard.board.row(1).add(Counter::KeyspaceMisses, 5);
        player.shard.board.row(1).set(Gauge::LongestTurnCpuMicros, 900);
        player.call("GET missing");
        assert_eq!(field(&mut player, "keyspace_misses"), "6");
        assert_eq!(field(&mut player, "longest_turn_cpu_us"), "900");

        player.call("GET missing");
        assert_eq!(player.call("CONFIG RESETSTAT"), "OK");
        player.shard.board.row(1).add(Counter::KeyspaceMisses, 2);
        assert_eq!(field(&mut player, "keyspace_misses"), "2");
        assert_eq!(field(&mut player, "longest_turn_cpu_us"), "0");
    }
}
