//! Keeps the clients that wait for a key, and serves them first come, first served.
//!
//! A waiter is its command, kept to be run again. That happens right after the group of edits that
//! made a key ready, so no other command can take the element first. If a checkpoint holds the
//! waiter back, the key is kept for it meanwhile. Invariant: a waiter is in the queue of each of its
//! keys, and in `timeouts` if it has one.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Bound;
use std::time::Duration;

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use ruvio_shared::board::Gauge;
use ruvio_shared::resp::Reply;

use super::{Client, Command, CommandError, Occasion, Shard};
use crate::keyspace::types::Collection;
use crate::keyspace::{Change, Entry, Keyspace, UnixMs};

/// What a blocking handler returns, after it has written the reply of a client that cannot wait.
pub(crate) struct Wait(Box<Terms>);

struct Terms {
    keys: Vec<Box<[u8]>>,
    until: Until,
    timeout: Option<UnixMs>,
    last_arguments: Vec<Box<[u8]>>,
    depends_on_time: bool,
    party: Option<Box<[u8]>>,
    /// How long the command ran before it began to wait.
    spent: Duration,
}

enum Until {
    /// A key holds the type with this number.
    Holds(u8),
    Test(Box<Test>),
}

type Test = dyn Fn(&Keyspace, &[u8]) -> bool;

impl Wait {
    /// Waits until one of `keys` holds a `T`.
    pub(super) fn for_type<T: Collection>(keys: &[&[u8]], timeout: Option<UnixMs>) -> Self {
        Self::new(keys, Until::Holds(T::KIND), timeout)
    }

    /// Waits until `is_ready` for one of `keys`, which it is asked whenever that key has changed.
    pub(super) fn until(
        keys: &[&[u8]],
        timeout: Option<UnixMs>,
        is_ready: impl Fn(&Keyspace, &[u8]) -> bool + 'static,
    ) -> Self {
        Self::new(keys, Until::Test(Box::new(is_ready)), timeout)
    }

    /// Has the command run again with these in place of as many of its last arguments.
    pub(super) fn ending_with(mut self, last_arguments: Vec<Box<[u8]>>) -> Self {
        self.0.last_arguments = last_arguments;
        self
    }

    /// Has the test asked every [`RETEST_MS`] too, if time alone can make it pass.
    pub(super) fn depending_on_time(mut self, depends_on_time: bool) -> Self {
        self.0.depends_on_time = depends_on_time;
        self
    }

    /// Says that, but for time, the test gives the same for all who name this `party`.
    pub(super) fn along_with(mut self, party: &[u8]) -> Self {
        self.0.party = Some(party.into());
        self
    }

    pub(super) fn note_time(&mut self, spent: Duration) {
        self.0.spent = spent;
    }

    fn new(keys: &[&[u8]], until: Until, timeout: Option<UnixMs>) -> Self {
        let keys = keys.iter().map(|&key| key.into()).collect();
        Self(Box::new(Terms {
            keys,
            until,
            timeout,
            last_arguments: Vec::new(),
            depends_on_time: false,
            party: None,
            spent: Duration::ZERO,
        }))
    }
}

struct Waiter {
    client: Client,
    command: &'static Command,
    arguments: Vec<Box<[u8]>>,
    wait: Box<Terms>,
    turn: Turn,
}

impl Waiter {
    /// Those of its keys whose deletion ends its wait, with their database.
    fn needed_keys(&self) -> impl Iterator<Item = (usize, Box<[u8]>)> {
        let keys = if self.command.name == "xreadgroup" { &self.wait.keys[..] } else { &[] };
        keys.iter().map(|key| (self.client.database, key.clone()))
    }
}

/// A waiter's place in a key's queue, where those that wait for one type, or are of one party,
/// stand together.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    kind: u8,
    /// The hash of its party's name.
    party: Option<u64>,
    arrival: u64,
    client: u64,
}

/// The `kind` of those that wait for a test to pass.
const TESTED: u8 = u8::MAX;

const RETEST_MS: u64 = 50;

type Queues = HashMap<Box<[u8]>, BTreeSet<Turn>, RandomState>;

#[derive(Default)]
pub(crate) struct Blocked {
    waiters: HashMap<u64, Waiter, RandomState>,
    /// By database.
    queues: Vec<Queues>,
    /// How many waiters need each key to exist.
    needed: HashMap<(usize, Box<[u8]>), usize, RandomState>,
    timeouts: BTreeSet<(UnixMs, u64)>,
    /// The clients whose test depends on time, and when it is next asked.
    retested: BTreeSet<u64>,
    next_retest: UnixMs,
    arrivals: u64,
    party_hasher: rapidhash::quality::RandomState,
    /// The keys that have changed and have waiters.
    ready: Vec<(usize, Box<[u8]>)>,
    /// Replies for clients that wait no longer, for the event loop to hand to their sessions.
    pub(crate) answers: Vec<(u64, Vec<u8>)>,
}

impl Blocked {
    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub(crate) fn next_timeout(&self) -> Option<UnixMs> {
        let retest = self.retested.first().map(|_| self.next_retest);
        self.timeouts.first().map(|&(timeout, _)| timeout).into_iter().chain(retest).min()
    }

    pub(super) fn hear(&mut self, Change { database, key, .. }: Change) {
        let Some(queues) = self.queues.get(database) else { return };
        match key {
            Some(key) if queues.contains_key(key) => self.ready.push((database, key.into())),
            Some(_) => {}
            None => self.ready.extend(queues.keys().map(|key| (database, key.clone()))),
        }
    }

    fn add(&mut self, waiter: Waiter) {
        let (id, database) = (waiter.client.id, waiter.client.database);
        self.queues.resize_with(self.queues.len().max(database + 1), Queues::default);
        for key in &waiter.wait.keys {
            self.queues[database].entry(key.clone()).or_default().insert(waiter.turn);
        }
        waiter.needed_keys().for_each(|key| *self.needed.entry(key).or_default() += 1);
        self.timeouts.extend(waiter.wait.timeout.map(|timeout| (timeout, id)));
        self.retested.extend(waiter.wait.depends_on_time.then_some(id));
        self.waiters.insert(id, waiter);
    }

    fn remove(&mut self, client: u64) -> Option<Waiter> {
        let waiter = self.waiters.remove(&client)?;
        let queues = &mut self.queues[waiter.client.database];
        for key in &waiter.wait.keys {
            if queues
                .get_mut(key)
                .is_some_and(|queue| queue.remove(&waiter.turn) && queue.is_empty())
            {
                queues.remove(key);
            }
        }
        for key in waiter.needed_keys() {
            self.needed.entry(key).and_replace_entry_with(|_, n| (n > 1).then(|| n - 1));
        }
        waiter.wait.timeout.inspect(|&timeout| _ = self.timeouts.remove(&(timeout, client)));
        self.retested.remove(&client);
        Some(waiter)
    }

    /// The first waiter behind `last` that can go on, with the key as it is now.
    fn next_ready(&self, keyspace: &Keyspace, key: &[u8], last: Turn) -> Option<Turn> {
        let queue = self.queues[keyspace.selected()].get(key)?;
        let next = |kind, after: Turn| {
            let from = after.max(Turn { kind, ..Turn::default() });
            let mut later = queue.range((Bound::Excluded(from), Bound::Unbounded));
            later.next().copied().filter(|turn| turn.kind == kind)
        };
        let passes = |turn: &Turn| matches!(&self.waiters[&turn.client].wait.until, Until::Test(test) if test(keyspace, key));
        // One member that fails speaks for its whole party.
        let after_failure = |&turn: &Turn| match turn.party.is_some() && self.retested.is_empty() {
            true => next(TESTED, Turn { arrival: u64::MAX, ..turn }),
            false => next(TESTED, turn),
        };
        let typed = keyspace.peek(key).map(Entry::kind).and_then(|kind| next(kind, last));
        typed.or_else(|| std::iter::successors(next(TESTED, last), after_failure).find(passes))
    }
}

impl Shard {
    /// Parks `client` until its command can go on, which `wait` describes.
    pub(super) fn block(
        &mut self,
        client: &mut Client,
        command: &'static Command,
        arguments: &[&[u8]],
        Wait(mut wait): Wait,
    ) {
        let kept = &arguments[..arguments.len() - wait.last_arguments.len()];
        let mut arguments = Vec::from_iter(kept.iter().map(|&argument| argument.into()));
        arguments.append(&mut wait.last_arguments);
        self.blocked.arrivals += 1;
        let kind = if let Until::Holds(kind) = wait.until { kind } else { TESTED };
        let party = wait.party.as_ref().map(|name| self.blocked.party_hasher.hash_one(name));
        let turn = Turn { kind, party, arrival: self.blocked.arrivals, client: client.id };
        client.is_parked = true;
        let client = Client { is_parked: true, ..client.deputy() };
        self.blocked.add(Waiter { client, command, arguments, wait, turn });
        self.count_waiters();
    }

    /// Runs the commands of those whose keys have become ready, which may make more keys so.
    pub(super) fn serve_waiters(&mut self) {
        while !self.blocked.ready.is_empty() {
            for (database, key) in std::mem::take(&mut self.blocked.ready) {
                let mut last = Turn::default();
                while let Some(turn) = self
                    .keyspace
                    .in_database(database, |keyspace| self.blocked.next_ready(keyspace, &key, last))
                {
                    if !self.retry(turn.client) {
                        self.keyspace.snapshot.kept_for_waiters.push((database, key));
                        break;
                    }
                    last = turn;
                }
            }
        }
    }

    /// False if a checkpoint holds the command back.
    fn retry(&mut self, client: u64) -> bool {
        let mut waiter = self.blocked.remove(client).expect("a queued client waits");
        let (arguments, mut out) =
            (Vec::from_iter(waiter.arguments.iter().map(|argument| &**argument)), Vec::new());
        if self.holds_back(&waiter.client, waiter.command, &arguments) {
            self.blocked.add(waiter);
            return false;
        }
        let (deputy, command) = (&mut waiter.client, waiter.command);
        self.renew_rights(deputy);
        let must_wait = match self.authorize(deputy, command, &arguments, Occasion::Request) {
            Ok(()) => self.run(deputy, command, &arguments, &mut out).is_some(),
            Err(error) => {
                self.count_rejection(command);
                self.refuse(deputy, &error, &mut out);
                false
            }
        };
        let ready = self.blocked.ready.len();
        self.spread_notices();
        if must_wait {
            // What a waiter changed in vain must not wake it again.
            self.blocked.ready.truncate(ready);
            self.blocked.add(waiter);
        } else {
            self.blocked.answers.push((client, out));
            self.count_waiters();
        }
        true
    }

    /// Answers the clients that a checkpoint holds back no longer, and those whose time is up.
    pub(crate) fn time_out_waiters(&mut self) {
        if !self.has_waiting_writers {
            self.blocked.ready.append(&mut self.keyspace.snapshot.kept_for_waiters);
            self.serve_waiters();
        }
        if self.blocked.next_retest < self.keyspace.now() {
            self.retest_waiters();
        }
        while let Some(&(timeout, client)) = self.blocked.timeouts.first()
            && timeout < self.keyspace.now()
        {
            self.unblock(client, None);
        }
    }

    fn retest_waiters(&mut self) {
        let Blocked { waiters, retested, next_retest, ready, .. } = &mut self.blocked;
        *next_retest = self.keyspace.now() + RETEST_MS;
        let keys = retested.iter().map(|client| &waiters[client]).flat_map(|waiter| {
            waiter.wait.keys.iter().map(|key| (waiter.client.database, key.clone()))
        });
        ready.extend(BTreeSet::from_iter(keys));
        self.serve_waiters();
    }

    /// Ends the wait of `client` with `error`, or else as a timeout does. False if it does not wait.
    pub(super) fn unblock(&mut self, client: u64, error: Option<&CommandError>) -> bool {
        let timed_out = self.blocked.remove(client).map(|waiter| {
            let arguments = Vec::from_iter(waiter.arguments.iter().map(|argument| &**argument));
            self.count_timed(&waiter.client, waiter.command, &arguments, waiter.wait.spent);
            error.inspect(|_| self.count_failure(&waiter.client, waiter.command));
            let mut out = Vec::new();
            Reply::new(&mut out, waiter.client.protocol).null_array();
            out
        });
        let Some(mut out) = timed_out.or_else(|| self.end_wait_for_replicas(client)) else {
            return false;
        };
        if let Some(error) = error {
            out.clear();
            self.refuse(&Client::default(), error, &mut out);
        }
        self.blocked.answers.push((client, out));
        self.count_waiters();
        true
    }

    /// Ends the wait of a client that has gone, with no reply. False if it does not wait.
    pub(crate) fn abandon_wait(&mut self, client: u64) -> bool {
        self.blocked.remove(client).inspect(|_| self.count_waiters()).is_some()
            || self.end_wait_for_replicas(client).is_some()
    }

    pub(super) fn count_waiters(&mut self) {
        let (row, Blocked { waiters, queues, needed, timeouts, .. }) = (self.row(), &self.blocked);
        row.set(
            Gauge::BlockedClients,
            (waiters.len() + self.waits.len() + self.pause.held_clients()) as u64,
        );
        row.set(Gauge::ClientsWithTimeout, timeouts.len() as u64);
        row.set(Gauge::BlockingKeys, queues.iter().map(|queues| queues.len() as u64).sum());
        row.set(Gauge::BlockingKeysOnNoKey, needed.len() as u64);
        self.review_listeners();
    }
}
