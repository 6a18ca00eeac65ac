//! Puts the workers' updates to the state of the whole server in one order, and passes them on.
//!
//! Each update makes a new generation of the state. It is settled, and its author is told so, once
//! no worker can serve without it: each has applied it, or finds it demanded on the board.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ruvio_shared::board::ShardState;
use ruvio_shared::control::{Change, Namespace, Start, ToWorker, Update};
use ruvio_shared::slot::ShardId;

use super::register::Register;
use super::shard::Shard;

/// How long an update waits for a worker that counts as ready.
const PATIENCE: Duration = Duration::from_millis(100);
/// A worker that has left this much unread is sent no more, and later the whole state instead.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

pub(super) struct Relay {
    register: Register,
    generation: u64,
    /// By shard. `None` until its worker may be sent the state.
    followers: Vec<Option<Follower>>,
    /// Oldest first.
    unsettled: VecDeque<Unsettled>,
}

/// The last generations that a worker was sent, and has applied.
#[derive(Default)]
struct Follower {
    sent: u64,
    applied: u64,
}

struct Unsettled {
    generation: u64,
    author: ShardId,
    ticket: u64,
    due: Instant,
}

impl Relay {
    pub(super) fn new(start: &Start) -> Self {
        let mut register = Register::new(start.settings.scripts.max_cached);
        register.apply(Update { namespace: Namespace::Users, changes: start.users.clone() });
        Self {
            register,
            generation: 0,
            followers: (0..start.settings.partitions()).map(|_| None).collect(),
            unsettled: VecDeque::new(),
        }
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation
    }

    /// A worker starts with them, so it never holds a right that was revoked before its time.
    pub(super) fn users(&self) -> Vec<Change> {
        self.register.replacement(Namespace::Users).changes
    }

    /// Lets a new worker proceed, which will serve only once it has the state.
    pub(super) fn admit(&mut self, shard: &mut Shard<'_>) {
        shard.demand(self.generation);
        shard.tell(&ToWorker::Proceed);
        self.followers[usize::from(shard.id)] = Some(Follower::default());
    }

    pub(super) fn went_down(&mut self, id: ShardId) {
        self.followers[usize::from(id)] = None;
        self.unsettled.retain(|update| update.author != id);
    }

    /// Makes `update` the next generation.
    pub(super) fn order(
        &mut self,
        author: ShardId,
        ticket: u64,
        update: Update,
        shards: &mut [Shard<'_>],
    ) {
        self.generation += 1;
        let (generation, is_alone) = (self.generation, shards.len() == 1);
        for (shard, follower) in following(shards, &mut self.followers) {
            if follower.sent + 1 == generation && shard.backlog_bytes() < MAX_BACKLOG_BYTES {
                follower.sent = generation;
                if !is_alone {
                    let ticket = (shard.id == author).then_some(ticket);
                    let updates = vec![update.clone()];
                    shard.tell(&ToWorker::Relayed { generation, ticket, updates });
                }
            }
        }
        // Nobody waits for what a worker has recovered, nor for a lone worker's update.
        if ticket > 0 && !is_alone {
            let due = Instant::now() + PATIENCE;
            self.unsettled.push_back(Unsettled { generation, author, ticket, due });
        }
        self.register.apply(update);
    }

    pub(super) fn applied(&mut self, id: ShardId, generation: u64) {
        self.followers[usize::from(id)].iter_mut().for_each(|it| it.applied = generation);
    }

    /// When [`Self::advance`] will stop waiting for a worker.
    pub(super) fn due(&self) -> Option<Instant> {
        self.unsettled.front().map(|update| update.due)
    }

    /// Sends the state to those who lack it, and settles what can be.
    pub(super) fn advance(&mut self, shards: &mut [Shard<'_>], now: Instant) {
        let generation = self.generation;
        for (shard, follower) in following(shards, &mut self.followers) {
            if follower.sent < generation && shard.backlog_bytes() < MAX_BACKLOG_BYTES {
                follower.sent = generation;
                let updates = self.register.image();
                shard.tell(&ToWorker::Relayed { generation, ticket: None, updates });
            }
        }
        while let Some(&Unsettled { generation, author, ticket, due }) = self.unsettled.front() {
            let lagging: Vec<_> = following(shards, &mut self.followers)
                .filter(|(_, follower)| follower.applied < generation)
                .collect();
            // One that has yet to meet an earlier demand is not waited for again.
            let is_prompt = |shard: &Shard<'_>, follower: &Follower| {
                shard.state() == ShardState::Ready && shard.demanded() <= follower.applied
            };
            if now < due && lagging.iter().any(|(shard, follower)| is_prompt(shard, follower)) {
                return;
            }
            lagging.iter().for_each(|(shard, _)| shard.demand(generation));
            self.unsettled.pop_front();
            shards[usize::from(author)].tell(&ToWorker::Settled { ticket });
        }
    }
}

fn following<'a, 'board>(
    shards: &'a mut [Shard<'board>],
    followers: &'a mut [Option<Follower>],
) -> impl Iterator<Item = (&'a mut Shard<'board>, &'a mut Follower)> {
    shards.iter_mut().zip(followers).filter_map(|(shard, it)| Some((shard, it.as_mut()?)))
}
