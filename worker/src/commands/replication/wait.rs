//! WAIT and WAITAOF: holds a client until its records have got as far as it asks.
//!
//! Every shard shows its progress on the board, so a wait for forwarded writes needs no state on
//! their shard, and outlives its restart. The shard is only told that it is watched.

use arrayvec::ArrayVec;
use ruvio_shared::board::{Board, Counter, Stored};
use ruvio_shared::resp::Protocol;
use ruvio_shared::settings::MAX_REPLICAS;
use ruvio_shared::slot::ShardId;
use smallvec::SmallVec;

use crate::commands::mail::News;
use crate::commands::prelude::*;
use crate::commands::{Client, Shard};
use crate::keyspace::UnixMs;
use crate::replication::Replication;

/// A shard hurries its replicas for so long after it last heard of a wait.
const HURRY_MS: u64 = 1000;

#[derive(Default)]
pub(crate) struct Waits {
    waiters: Vec<Waiter>,
    /// The shard's sequence when the running session's turn began.
    pub(in crate::commands) turn_began_after: u64,
    hurries_until: UnixMs,
    /// The shards that have waiters for this one, until then.
    watchers: Vec<ShardId>,
    /// The shards that have been told of our waiters, and since when.
    watched: Vec<ShardId>,
    watched_since: UnixMs,
}

struct Waiter {
    client: u64,
    /// The last record that matters on each shard, of which there is at least one.
    targets: SmallVec<[(ShardId, u64); 2]>,
    goal: Goal,
    timeout: Option<UnixMs>,
}

#[derive(Clone, Copy)]
enum Goal {
    Logged { replicas: i64 },
    Synced { local: i64, replicas: i64 },
}

impl Waits {
    pub(crate) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(crate) fn next_timeout(&self) -> Option<UnixMs> {
        self.waiters.iter().filter_map(|waiter| waiter.timeout).min()
    }
}

impl Waiter {
    /// How many replicas have come far enough on all shards. Two that each have a part are none.
    fn count_replicas(&self, board: &Board, reach: fn(Stored) -> u64) -> usize {
        let names_at = |&(shard, sequence): &(ShardId, u64)| {
            let replicas = board.row(shard).progress.replicas();
            replicas.filter(move |&(_, stored)| reach(stored) >= sequence).map(|(name, _)| name)
        };
        let mut names: ArrayVec<u64, MAX_REPLICAS> = names_at(&self.targets[0]).collect();
        for target in &self.targets[1..] {
            names.retain(|name| names_at(target).any(|other| other == *name));
        }
        (0..names.len()).filter(|&index| !names[..index].contains(&names[index])).count()
    }

    /// Appends the reply as things stand, and says whether it meets the goal.
    fn answer(&self, board: &Board, has_log: bool, out: &mut Vec<u8>) -> bool {
        // Integers and arrays are the same in both protocols.
        let mut reply = Reply::new(out, Protocol::Resp2);
        match self.goal {
            Goal::Logged { replicas } => {
                let logged = self.count_replicas(board, |stored| stored.written);
                reply.count(logged);
                logged as i64 >= replicas
            }
            Goal::Synced { local, replicas } => {
                let is_durable =
                    |&(shard, sequence): &_| board.row(shard).progress.durable() >= sequence;
                let is_synced_here = has_log && self.targets.iter().all(is_durable);
                let synced = self.count_replicas(board, |stored| stored.durable);
                reply.array(2);
                reply.integer(is_synced_here);
                reply.count(synced);
                i64::from(is_synced_here) >= local && synced as i64 >= replicas
            }
        }
    }
}

pub(super) fn wait(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    if context.shard.settings().is_replica() {
        return Err(CommandError::new("ERR WAIT cannot be used with replica instances."));
    }
    let goal = Goal::Logged { replicas: args.integer()? };
    begin(context, goal, args, reply)
}

pub(super) fn waitaof(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let local = args.integer()?;
    if !(0..=1).contains(&local) {
        return Err(CommandError::new("ERR value is out of range, value must between 0 and 1"));
    }
    let replicas = args.integer().ok().filter(|&replicas| replicas >= 0);
    let replicas = replicas.ok_or(CommandError::NOT_POSITIVE)?;
    if context.shard.settings().is_replica() {
        return Err(CommandError::new("ERR WAITAOF cannot be used with replica instances."));
    } else if local > 0 && !context.shard.has_log() {
        return Err(CommandError::new(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    begin(context, Goal::Synced { local, replicas }, args, reply)
}

fn begin(context: &mut Context, goal: Goal, mut args: Args, reply: &mut Reply) -> Outcome {
    let Context { shard, client } = context;
    let timeout = args.timeout_ms(shard.keyspace.now())?;
    let waiter = Waiter { client: client.id, targets: shard.targets_of(client), goal, timeout };
    let start = reply.position();
    if !waiter.answer(&shard.board, shard.has_log(), reply.buffer()) && !shard.is_nested {
        reply.buffer().truncate(start);
        client.is_parked = true;
        shard.waits.waiters.push(waiter);
        shard.count_waiters();
    }
    Ok(())
}

impl Shard {
    /// Which record of another shard was the client's is not known here, so it is that shard's last.
    fn targets_of(&self, client: &Client) -> SmallVec<[(ShardId, u64); 2]> {
        let (here, sequence) = (self.start.shard, self.keyspace.journal.sequence());
        let own =
            if sequence > self.waits.turn_began_after { sequence } else { client.last_record };
        let others = (0..self.settings().partitions())
            .filter(|&shard| {
                shard != here && (self.shares_port() || client.visited.contains(&shard))
            })
            .map(|shard| (shard, self.board.row(shard).progress.made()));
        others.chain([(here, own)]).collect()
    }

    /// Notes that somebody on shard `watcher` waits for this shard's records.
    pub(crate) fn hurry_for(&mut self, watcher: ShardId) {
        self.waits.hurries_until = self.keyspace.now() + HURRY_MS;
        if watcher != self.start.shard && !self.waits.watchers.contains(&watcher) {
            self.waits.watchers.push(watcher);
            self.tell(Some(watcher), News::Orders {});
        }
    }

    /// Tells replicas and waiters how far the log has come. That ends every turn. While anybody
    /// waits it also begins one, so that an acknowledgement is answered in the turn that it woke.
    pub(crate) fn report_progress(&mut self) {
        if !self.waits.waiters.is_empty() {
            self.watch_targets();
        }
        let is_awaited = self.keyspace.now() < self.waits.hurries_until;
        if !is_awaited {
            self.waits.watchers.clear();
        }
        if self.publish_progress(is_awaited) {
            for index in 0..self.waits.watchers.len() {
                self.tell(Some(self.waits.watchers[index]), News::Orders {});
            }
        }
        let (now, has_log, before) = (self.keyspace.now(), self.has_log(), self.waits.len());
        self.waits.waiters.retain(|waiter| {
            let mut out = Vec::new();
            let is_over = waiter.answer(&self.board, has_log, &mut out)
                || waiter.timeout.is_some_and(|timeout| timeout < now);
            self.blocked.answers.extend(is_over.then_some((waiter.client, out)));
            !is_over
        });
        if self.waits.len() < before {
            self.count_waiters();
        }
    }

    /// Tells each shard that is waited for, and reminds it before it forgets.
    fn watch_targets(&mut self) {
        let (here, now, waits) = (self.start.shard, self.keyspace.now(), &mut self.waits);
        if now - waits.watched_since > HURRY_MS / 2 {
            (waits.watched, waits.watched_since) = (Vec::new(), now);
        }
        let told = waits.watched.len();
        for &(shard, _) in waits.waiters.iter().flat_map(|waiter| &waiter.targets) {
            if shard != here && !waits.watched.contains(&shard) {
                waits.watched.push(shard);
            }
        }
        for index in told..self.waits.watched.len() {
            self.tell(Some(self.waits.watched[index]), News::Watching { from: here.into() });
        }
        self.hurry_for(here);
    }

    /// Says whether the board has changed.
    fn publish_progress(&self, is_awaited: bool) -> bool {
        let Some((storage, log)) =
            self.storage.as_ref().and_then(|it| Some((it, it.log.as_ref()?)))
        else {
            return false;
        };
        let row = self.row();
        let is_news = row.progress.set_durable(log.wal.durable());
        let Replication::Primary(primary) = &self.replication else { return is_news };
        let (starts, replicas) = primary.announce(&self.keyspace, storage, is_awaited);
        row.add(Counter::FullCopies, starts.copies);
        row.add(Counter::Resumptions, starts.resumptions);
        row.add(Counter::HoldsDropped, log.wal.retention.take_dropped());
        row.progress.set_replicas(replicas.iter().filter_map(|it| Some((it.name, it.stored?))))
            | is_news
    }

    /// Ends the wait of `client`, and gives its reply as things stand.
    pub(in crate::commands) fn end_wait_for_replicas(&mut self, client: u64) -> Option<Vec<u8>> {
        let index = self.waits.waiters.iter().position(|waiter| waiter.client == client)?;
        let mut out = Vec::new();
        self.waits.waiters.swap_remove(index).answer(&self.board, self.has_log(), &mut out);
        self.count_waiters();
        Some(out)
    }
}
