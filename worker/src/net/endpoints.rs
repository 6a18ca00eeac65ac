//! Every session of a worker, each with its way to its client, and the queue of those with work.
//!
//! Invariant: an endpoint is in the queue at most once, and is removed only when it is not.

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use ruvio_shared::slot::ShardId;
use slab::Slab;

use super::connection::Connection;
use super::pace::Spent;
use super::promises::Debt;
use crate::session::Session;

pub(super) struct Endpoint {
    pub(super) session: Session,
    pub(super) transport: Transport,
    pub(super) debt: Debt,
    pub(super) spent: Spent,
    queued: bool,
}

pub(super) enum Transport {
    Socket(Connection),
    Link(StandIn),
}

/// The way back to a client of another shard.
pub(super) struct StandIn {
    pub(super) origin: ShardId,
    /// How many more bytes of replies may be sent. The last reply can overdraw it.
    pub(super) credit: isize,
    pub(super) is_orphan: bool,
}

/// What an endpoint needs after its turn.
pub(super) enum Next {
    Sleep,
    Again,
    Close,
}

#[derive(Default)]
pub(super) struct Endpoints {
    all: Slab<Endpoint>,
    by_client: HashMap<u64, usize, RandomState>,
    queue: Vec<usize>,
    connections: usize,
}

impl Endpoints {
    /// How many have a socket.
    pub(super) fn connections(&self) -> usize {
        self.connections
    }

    pub(super) fn next_key(&self) -> usize {
        self.all.vacant_key()
    }

    pub(super) fn insert(&mut self, session: Session, transport: Transport) -> usize {
        self.connections += usize::from(matches!(transport, Transport::Socket(_)));
        self.by_client.insert(session.client.id, self.next_key());
        let (debt, spent) = Default::default();
        self.all.insert(Endpoint { session, transport, debt, spent, queued: false })
    }

    /// Removes an endpoint, unless it has been woken again and must have that turn first.
    pub(super) fn remove(&mut self, key: usize) -> Option<Endpoint> {
        let endpoint = (!self.all[key].queued).then(|| self.all.remove(key))?;
        self.connections -= usize::from(matches!(endpoint.transport, Transport::Socket(_)));
        self.by_client.remove(&endpoint.session.client.id);
        Some(endpoint)
    }

    #[inline]
    pub(super) fn key_of(&self, client: u64) -> Option<usize> {
        self.by_client.get(&client).copied()
    }

    #[inline]
    pub(super) fn get(&mut self, key: usize) -> &mut Endpoint {
        &mut self.all[key]
    }

    /// Gives an endpoint a turn soon, if it still exists.
    #[inline]
    pub(super) fn wake(&mut self, key: usize) -> Option<&mut Endpoint> {
        let endpoint = self.all.get_mut(key)?;
        if !std::mem::replace(&mut endpoint.queued, true) {
            self.queue.push(key);
        }
        Some(endpoint)
    }

    pub(super) fn wake_client(&mut self, client: u64) -> Option<&mut Endpoint> {
        self.wake(self.key_of(client)?)
    }

    /// Shows every endpoint to `visit`, and wakes those for which it says so.
    pub(super) fn wake_where(
        &mut self,
        mut visit: impl FnMut(&mut Session, &mut Transport) -> bool,
    ) {
        for (key, endpoint) in &mut self.all {
            if visit(&mut endpoint.session, &mut endpoint.transport)
                && !std::mem::replace(&mut endpoint.queued, true)
            {
                self.queue.push(key);
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Endpoint> {
        self.all.iter().map(|(_, endpoint)| endpoint)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Endpoint> {
        self.all.iter_mut().map(|(_, endpoint)| endpoint)
    }

    pub(super) fn has_work(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Empties the queue into `keys`, but for endpoints whose replies are being held.
    pub(super) fn take_queue(&mut self, keys: &mut Vec<usize>) {
        keys.extend(self.queue.drain(..).filter(|&key| {
            let endpoint = &mut self.all[key];
            endpoint.queued = endpoint.debt.held_since.is_none();
            endpoint.queued
        }));
    }

    /// Must be called for each key taken from the queue.
    #[inline]
    pub(super) fn begin_turn(&mut self, key: usize) -> &mut Endpoint {
        let endpoint = &mut self.all[key];
        endpoint.queued = false;
        endpoint
    }
}
