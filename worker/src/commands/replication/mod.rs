//! What clients see of replication: ROLE, INFO, and what a replica refuses.

mod wait;

use ruvio_shared::board::{Counter, Gauge, Row};
pub(crate) use wait::Waits;

use super::info::Report;
use super::prelude::*;
use super::{Command, Flag, Shard};
use crate::replication::Replication;

/// A replica that has been incomplete for so long no longer expects its clients to wait.
const LOADING_MS: u64 = 30_000;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    server_row("role", 1, &[NOSCRIPT, LOADING, STALE, FAST], role).acl(Acl::ADMIN.union(Acl::DANGEROUS))
        .doc("", "Gives the server's part in replication, and how far this shard has come."),
    server_row("wait", 3, &[Flag::BLOCKING], wait::wait).acl(Acl::CONNECTION)
        .doc("numreplicas timeout", "Waits until so many replicas have logged what this connection wrote."),
    server_row("waitaof", 4, &[Flag::BLOCKING], wait::waitaof).acl(Acl::CONNECTION)
        .doc("numlocal numreplicas timeout", "Waits until this server and so many replicas have synced what this connection wrote."),
]};

impl Shard {
    /// What HELLO, ROLE and INFO call this server, the first of which has its own word for a replica.
    pub(super) fn role(&self, replica: &'static str) -> &'static str {
        if self.settings().is_replica() { replica } else { "master" }
    }

    /// Says whether `command` may run, given the shard's role.
    #[inline(always)]
    pub(super) fn check_role(&self, command: &Command) -> Outcome {
        match &self.replication {
            Replication::Replica(replica) => {
                let now = self.keyspace.now();
                check_for_replica(
                    command,
                    replica.incomplete_since.map(|since| now.saturating_sub(since)),
                )
            }
            _ => Ok(()),
        }
    }

    /// Brings the board up to date with this shard's links.
    pub(crate) fn publish_replication(&self) {
        let row = self.row();
        match &self.replication {
            Replication::Off => {}
            Replication::Primary(primary) => {
                row.set(Gauge::Replicas, primary.replicas().len() as u64)
            }
            Replication::Replica(replica) => {
                let is_complete = replica.incomplete_since.is_none();
                row.set(Gauge::IsComplete, is_complete.into());
                row.set(Gauge::IsFollowing, (replica.is_linked() && is_complete).into());
                row.set(Gauge::IsCopying, (replica.is_linked() && !is_complete).into());
                row.set(Gauge::PrimaryHeardAtMs, replica.heard_at.unwrap_or(0));
                row.set(Gauge::FollowedUntilMs, self.keyspace.followed_until());
            }
        }
    }

    /// Whether this is a replica with a shard whose data must not be shown.
    pub(super) fn is_incomplete(&self) -> bool {
        self.settings().is_replica() && self.least(Gauge::IsComplete) == 0
    }

    fn least(&self, gauge: Gauge) -> u64 {
        self.board.rows().iter().map(|row: &Row| row.get(gauge)).min().unwrap_or(0)
    }
}

fn check_for_replica(command: &Command, incomplete_for_ms: Option<u64>) -> Outcome {
    Err(CommandError::new(match incomplete_for_ms {
        _ if command.flags.contains(WRITE) => {
            "READONLY You can't write against a read only replica."
        }
        _ if command.flags.contains(LOADING) => return Ok(()),
        None => return Ok(()),
        Some(..LOADING_MS) => "LOADING Redis is loading the dataset in memory",
        Some(_) => "MASTERDOWN this replica has no complete copy of its primary's data yet",
    }))
}

fn role(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let sequence = shard.keyspace.journal.sequence() as i64;
    if let Replication::Replica(replica) = &shard.replication {
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&replica.primary().host);
        reply.integer(replica.primary().port);
        reply.bulk(match (replica.is_linked(), replica.incomplete_since) {
            (false, _) => "connect",
            (true, Some(_)) => "sync",
            (true, None) => "connected",
        });
        reply.integer(if replica.incomplete_since.is_some() { -1 } else { sequence });
        return Ok(());
    }
    let replicas = shard.replication.replicas();
    let online = Vec::from_iter(replicas.iter().filter_map(|it| Some((it.address, it.stored?))));
    reply.array(3);
    reply.bulk("master");
    reply.integer(sequence);
    reply.array(online.len());
    for (address, stored) in online {
        let fields =
            [address.ip().to_string(), address.port().to_string(), stored.written.to_string()];
        reply.bulks(fields.iter());
    }
    Ok(())
}

pub(super) fn info(shard: &Shard, report: &mut Report) {
    let sequence = shard.keyspace.journal.sequence();
    report.field("role", shard.role("slave"));
    report.field("replication_role", shard.settings().replication.role);
    if let Replication::Replica(replica) = &shard.replication {
        let is_up = shard.least(Gauge::IsFollowing) > 0;
        let silence = match shard.least(Gauge::PrimaryHeardAtMs) {
            0 => -1,
            heard_at => (shard.keyspace.now().saturating_sub(heard_at) / 1000) as i64,
        };
        report.field("master_host", &replica.primary().host);
        report.field("master_port", replica.primary().port - shard.start.shard);
        report.field("master_link_status", if is_up { "up" } else { "down" });
        report.field("master_last_io_seconds_ago", silence);
        report.field("master_sync_in_progress", u8::from(shard.board.total(Gauge::IsCopying) > 0));
        report.field("slave_repl_offset", sequence);
        report.field("slave_read_only", 1);
    }
    let (replicas, on_every_shard) = (shard.replication.replicas(), shard.least(Gauge::Replicas));
    let logged = |index: usize| replicas[index].stored.map_or(0, |stored| stored.written);
    report.field("connected_slaves", on_every_shard);
    for (index, replica) in replicas.iter().enumerate() {
        let (ip, port, offset) = (replica.address.ip(), replica.address.port(), logged(index));
        let state = if replica.stored.is_some() { "online" } else { "send_bulk" };
        let lag = replica.heard_at.elapsed().as_secs();
        report.field(
            format_args!("slave{index}"),
            format_args!("ip={ip},port={port},state={state},offset={offset},lag={lag}"),
        );
    }
    // A history also seeds the hash tables, so only its digest is shown.
    let history = shard.replication.origin().unwrap_or(shard.start.hash_seed);
    report.field("master_replid", sha1_smol::Sha1::from(history.to_le_bytes()).digest());
    report.field("master_repl_offset", sequence);
    if let Replication::Primary(_) = shard.replication {
        let unsent = replicas.iter().map(|replica| sequence.saturating_sub(replica.sent)).max();
        report.field("replication_replicas", on_every_shard);
        report.field(
            "replication_replica_sequence",
            (0..replicas.len()).map(logged).min().unwrap_or(0),
        );
        report.field("replication_send_lag", unsent.unwrap_or(0));
    }
    report.field("replica_retain_dropped", shard.board.since_reset(Counter::HoldsDropped));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::table;
    use crate::commands::transcript::transcript;

    #[test]
    fn an_incomplete_replica_is_loading_for_half_a_minute_and_then_down() {
        for (name, incomplete_for_ms, expected) in [
            ("get", None, ""),
            ("get", Some(29_999), "LOADING"),
            ("get", Some(30_000), "MASTERDOWN"),
            ("info", Some(30_000), ""),
            ("set", None, "READONLY"),
            ("flushall", Some(0), "READONLY"),
        ] {
            let checked =
                check_for_replica(table::find(name.as_bytes()).unwrap(), incomplete_for_ms);
            let text = checked.err().map(|error| error.text().escape_ascii().to_string());
            assert_eq!(text.unwrap_or_default().split(' ').next(), Some(expected), "{name}");
        }
    }

    #[test]
    fn a_server_without_replicas_or_a_log_says_so() {
        transcript(
            r#"
            > ROLE
            ["master", (integer) 0, []]
            > WAIT 0 0
            (integer) 0
            > WAIT 1 -1
            (error) ERR timeout is negative
            > WAITAOF 0 0 0
            [(integer) 0, (integer) 0]
            > WAITAOF 1 0 0
            (error) ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.
        "#,
        );
    }
}
