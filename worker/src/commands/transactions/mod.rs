//! MULTI, EXEC and WATCH. A transaction is queued where its client is, and runs where its keys are.

mod queue;
mod run;
#[cfg(test)]
mod tests;
mod watches;

pub(crate) use queue::Transaction;
pub(super) use watches::Watches;

use super::prelude::*;
use super::{Client, Command, Flag, Modes, Shard};

const STEERS: &[Flag] = &[NOSCRIPT, LOADING, STALE, FAST, Flag::ALLOW_BUSY];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "transactions", acl: Acl::TRANSACTION, commands: &[
    server_row("multi",   1, STEERS, multi).doc("", "Begins to queue commands."),
    server_row("exec",    1, &[NOSCRIPT, LOADING, STALE, Flag::SKIP_SLOWLOG], exec).runs_others()
        .doc("", "Runs the queued commands as one, unless a watched key has changed."),
    server_row("discard", 1, STEERS, discard).doc("", "Drops the queued commands."),
    server_row("watch",  -2, STEERS, watch).keys(&[keys(1, -1, 1, INSPECTS)])
        .doc("key [key ...]", "Has the next EXEC fail if one of the keys changes first."),
    server_row("unwatch", 1, STEERS, unwatch).doc("", "Forgets the watched keys."),
]};

fn multi(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    if client.transaction.is_some() {
        return Err(CommandError::new("ERR MULTI calls can not be nested"));
    }
    client.transaction = Some(shard.spare_transaction.take().unwrap_or_default());
    client.modes.insert(Modes::QUEUING);
    reply.ok();
    Ok(())
}

fn exec(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let transaction =
        client.end_transaction().ok_or(CommandError::new("ERR EXEC without MULTI"))?;
    let is_touched = shard.unwatch(client);
    let outcome = match &transaction.failure {
        Some(error) => Err(error.clone()),
        None if is_touched => {
            reply.null_array();
            Ok(())
        }
        None => shard.run_transaction(client, &transaction, reply),
    };
    shard.spare_transaction = transaction.recycle();
    outcome
}

fn discard(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    if client.transaction.is_none() {
        return Err(CommandError::new("ERR DISCARD without MULTI"));
    }
    shard.discard(client);
    reply.ok();
    Ok(())
}

fn watch(Context { shard, client }: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    if client.transaction.is_some() {
        return Err(CommandError::new("ERR WATCH inside MULTI is not allowed"));
    }
    // A key that has expired already must not count as changing when it is removed.
    shard.keyspace.touching = false;
    args.rest().iter().for_each(|key| _ = shard.keyspace.open(key));
    shard.spread_notices();
    let max_bytes = shard.settings().protocol.max_connection_buffer_bytes;
    let added = shard.watches.add(client.id, args.rest(), max_bytes, &shard.keyspace);
    client.modes.insert(Modes::WATCHING);
    shard.watches.publish(shard.row());
    shard.review_listeners();
    added?;
    reply.ok();
    Ok(())
}

fn unwatch(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.unwatch(client);
    reply.ok();
    Ok(())
}

impl Command {
    /// Whether it runs at once even while its client is queuing.
    pub(crate) fn is_never_queued(&self) -> bool {
        self.frames_transaction() || matches!(self.name, "watch" | "quit" | "reset")
    }

    pub(crate) fn frames_transaction(&self) -> bool {
        matches!(self.name, "multi" | "exec" | "discard")
    }
}

impl Client {
    pub(crate) fn end_transaction(&mut self) -> Option<Box<Transaction>> {
        self.modes.remove(Modes::QUEUING);
        self.transaction.take()
    }
}

impl Shard {
    /// Forgets the commands that `client` has queued, and the keys that it watches.
    pub(crate) fn discard(&mut self, client: &mut Client) {
        if let Some(transaction) = client.end_transaction() {
            self.spare_transaction = transaction.recycle();
        }
        self.unwatch(client);
    }

    /// Forgets the keys that `client` watches, and says whether any has changed.
    pub(super) fn unwatch(&mut self, client: &mut Client) -> bool {
        if !client.modes.contains(Modes::WATCHING) {
            return false;
        }
        let was_lost = client.modes.contains(Modes::WATCH_LOST);
        client.modes.remove(Modes::WATCHING | Modes::WATCH_LOST);
        self.spread_notices();
        let is_touched = self.watches.remove(client.id, &self.keyspace);
        self.watches.publish(self.row());
        self.review_listeners();
        is_touched || was_lost
    }
}
