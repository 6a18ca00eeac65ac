//! Commands that save the data, and INFO's account of it.

use ruvio_shared::board::{Counter, Gauge, Row, ShardState};
use ruvio_shared::control::ToSupervisor;

use super::info::Report;
use super::prelude::*;
use super::{Client, Flag, Shard};
use crate::persistence::Fault;

const SAVES: &[Flag] = &[ADMIN, NOSCRIPT, Flag::NO_ASYNC_LOADING];
/// The ticket of a save that no client waits for. Client ids start at 1.
const NOBODY: u64 = 0;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    server_row("save", 1, &[ADMIN, NOSCRIPT, Flag::NO_ASYNC_LOADING, Flag::NO_MULTI], save)
        .doc("", "Checkpoints every shard, and replies once all are published."),
    server_row("bgsave", -1, SAVES, bgsave).doc("[SCHEDULE]", "Starts a checkpoint of every shard."),
    server_row("bgrewriteaof", 1, SAVES, bgrewriteaof).doc("", "Starts a checkpoint of every shard, after which the logs are trimmed."),
    server_row("lastsave", 1, &[LOADING, STALE, FAST], lastsave).acl(Acl::ADMIN.union(Acl::DANGEROUS))
        .doc("", "Gives the Unix time of the oldest among the shards' checkpoints."),
]};

fn save(Context { shard, client }: &mut Context, _: Args, _: &mut Reply) -> Outcome {
    shard.start_save(client.id)?;
    client.is_parked = true;
    Ok(())
}

fn bgsave(Context { shard, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let may_queue = args.accept("SCHEDULE");
    args.finish()?;
    let is_saving = shard.saves_pending > 0;
    if is_saving && !may_queue {
        return Err(CommandError::new("ERR Background save already in progress"));
    }
    shard.start_save(NOBODY)?;
    reply.status(if is_saving {
        "Background saving scheduled"
    } else {
        "Background saving started"
    });
    Ok(())
}

fn bgrewriteaof(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.start_save(NOBODY)?;
    reply.status("Background append only file rewriting started");
    Ok(())
}

fn lastsave(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.integer(shard.last_save_seconds() as i64);
    Ok(())
}

impl Shard {
    fn start_save(&mut self, ticket: u64) -> Outcome {
        if self.storage.is_none() {
            return Err(CommandError::new(
                "ERR the memory durability profile saves nothing; choose another persistence.profile",
            ));
        }
        self.saves_pending += 1;
        self.messages.push(ToSupervisor::Save { ticket: Some(ticket) });
        self.publish();
        Ok(())
    }

    /// Writes the reply that SAVE has been waiting for.
    pub(crate) fn answer_save(&self, client: &Client, succeeded: bool, out: &mut Vec<u8>) {
        if succeeded {
            Reply::new(out, client.protocol).ok();
        } else {
            self.refuse(
                client,
                &CommandError::new(
                    "MISCONF persistence error: the checkpoint failed; the server's log says why",
                ),
                out,
            );
        }
    }

    /// As in Redis, a server that has never saved gives the time of its start.
    fn last_save_seconds(&self) -> u64 {
        let oldest = self.board.rows().iter().map(Row::saved_at_ms).min();
        oldest.filter(|&saved_at| saved_at > 0).unwrap_or(self.start.started_at_ms) / 1000
    }

    /// Brings the board up to date with this shard's files.
    pub(super) fn publish_storage(&self) {
        let (Some(storage), row) = (&self.storage, self.row()) else { return };
        let (checkpoints, fault) = (&storage.checkpoints, storage.fault());
        row.set(
            Gauge::UnsavedChanges,
            self.keyspace.journal.sequence().saturating_sub(checkpoints.published.sequence),
        );
        row.set(Gauge::IsSaving, (self.saves_pending > 0 || checkpoints.is_busy()).into());
        row.set(Gauge::SaveFailed, checkpoints.has_failed.into());
        row.set(Gauge::WriteFailed, matches!(fault, Some(Fault::Write(_))).into());
        row.set(Gauge::SyncFailed, matches!(fault, Some(Fault::Sync(_))).into());
        row.set(Gauge::CheckpointBytes, checkpoints.published.bytes);
        row.set(Gauge::WalBytes, storage.log.as_ref().map_or(0, |log| log.wal.bytes_on_disk()));
    }
}

pub(super) fn info(shard: &Shard, report: &mut Report) {
    let (board, profile) = (&shard.board, shard.settings().persistence.profile);
    let any = |gauge| board.total(gauge) > 0;
    let verdict = |has_failed| if has_failed { "err" } else { "ok" };
    // The supervisor may not have heard yet that this shard is ready, but it is answering.
    let mut others = (0..).zip(board.rows()).filter(|(id, _)| *id != shard.start.shard);
    report.field(
        "loading",
        u8::from(
            shard.is_incomplete()
                || others.any(|(_, row): (u16, _)| row.state() == ShardState::Starting),
        ),
    );
    report.field("durability", profile);
    let faults = [(Gauge::SyncFailed, "sync-failed"), (Gauge::WriteFailed, "write-failed")];
    let fault = faults.into_iter().find(|&(gauge, _)| any(gauge));
    report.field("persistence_status", fault.map_or("ok", |(_, name)| name));
    report.field("rdb_changes_since_last_save", board.total(Gauge::UnsavedChanges));
    report.field("rdb_bgsave_in_progress", u8::from(any(Gauge::IsSaving)));
    report.field("rdb_last_save_time", shard.last_save_seconds());
    report.field("rdb_last_bgsave_status", verdict(any(Gauge::SaveFailed)));
    report.field("aof_enabled", u8::from(profile.has_wal()));
    report.field("aof_rewrite_in_progress", u8::from(profile.has_wal() && any(Gauge::IsSaving)));
    report.field("aof_last_write_status", verdict(fault.is_some()));
    if profile.has_wal() {
        let base = board.total(Gauge::CheckpointBytes);
        report.field("aof_last_bgrewrite_status", verdict(any(Gauge::SaveFailed)));
        report.field("aof_current_size", base + board.total(Gauge::WalBytes));
        report.field("aof_base_size", base);
    }
    report.field("checkpoint_bytes", board.total(Gauge::CheckpointBytes));
    report.field("wal_bytes", board.total(Gauge::WalBytes));
    report.field("snapshot_aborts_total", board.since_reset(Counter::CheckpointsFailed));
    report.field("snapshot_overload_skips_total", board.since_reset(Counter::CheckpointOverloads));
    let wal = shard.storage.as_ref().and_then(|storage| Some(&storage.log.as_ref()?.wal));
    report.field("wal_last_sequence", wal.map_or(0, |wal| wal.written()));
    report.field("wal_durable_sequence", wal.map_or(0, |wal| wal.durable()));
    if let Some(wal) = wal {
        for (name, syncs) in
            [("wal_inline", wal.inline_syncs()), ("wal_worker", wal.helper_syncs())]
        {
            report.field(format_args!("{name}_syncs"), syncs.count);
            report.field(format_args!("{name}_sync_usec"), syncs.time.as_micros());
        }
    }
}
