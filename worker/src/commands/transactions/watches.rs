//! Which clients watch which keys of this shard, and whether one of those has changed.

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use ruvio_shared::board::{Gauge, Row};
use smallvec::SmallVec;

use crate::commands::{CommandError, Outcome};
use crate::keyspace::{Change, Keyspace};

/// About what it takes to file a watch, besides two copies of its key.
const BYTES_PER_WATCH: usize = 80;

const TOO_MANY: CommandError =
    CommandError::new("ERR watched keys take more than max_connection_buffer_bytes");

/// The clients that watch each key.
type ByKey = HashMap<Box<[u8]>, SmallVec<[u64; 2]>, RandomState>;

#[derive(Default)]
pub(crate) struct Watches {
    /// By database.
    clients: Vec<ByKey>,
    watchers: HashMap<u64, Watcher, RandomState>,
}

#[derive(Default)]
struct Watcher {
    keys: Vec<Watched>,
    bytes: usize,
    is_touched: bool,
}

struct Watched {
    database: usize,
    key: Box<[u8]>,
    existed: bool,
}

impl Watched {
    fn exists(&self, keyspace: &Keyspace) -> bool {
        keyspace.has(self.database, &self.key)
    }
}

impl Watches {
    pub(crate) fn is_empty(&self) -> bool {
        self.watchers.is_empty()
    }

    /// How many keys of this shard `client` watches.
    pub(crate) fn count(&self, client: u64) -> usize {
        self.watchers.get(&client).map_or(0, |watcher| watcher.keys.len())
    }

    /// Whether a key that `client` watches is known to have changed.
    pub(crate) fn is_touched(&self, client: u64) -> bool {
        self.watchers.get(&client).is_some_and(|watcher| watcher.is_touched)
    }

    pub(super) fn publish(&self, row: &Row) {
        row.set(Gauge::WatchingClients, self.watchers.len() as u64);
        row.set(Gauge::WatchedKeys, self.clients.iter().map(|keys| keys.len() as u64).sum());
    }

    /// A client that is refused a watch cannot rely on the others, so its next EXEC fails.
    pub(super) fn add(
        &mut self,
        client: u64,
        keys: &[&[u8]],
        max_bytes: usize,
        keyspace: &Keyspace,
    ) -> Outcome {
        let (database, watcher) = (keyspace.selected(), self.watchers.entry(client).or_default());
        self.clients.resize_with(self.clients.len().max(database + 1), HashMap::default);
        for &key in keys {
            if watcher.bytes > max_bytes {
                watcher.is_touched = true;
                return Err(TOO_MANY);
            }
            let clients = self.clients[database].entry_ref(key).or_default();
            if !clients.contains(&client) {
                clients.push(client);
                let existed = keyspace.has(database, key);
                watcher.keys.push(Watched { database, key: key.into(), existed });
                watcher.bytes += 2 * key.len() + BYTES_PER_WATCH;
            }
        }
        Ok(())
    }

    /// Forgets `client`, and says whether a key that it watched has changed or expired.
    pub(super) fn remove(&mut self, client: u64, keyspace: &Keyspace) -> bool {
        let Some(Watcher { keys, mut is_touched, .. }) = self.watchers.remove(&client) else {
            return false;
        };
        for watched in keys {
            is_touched |= watched.existed && !watched.exists(keyspace);
            let by_key = &mut self.clients[watched.database];
            let clients = by_key.get_mut(&watched.key).expect("a watch is filed under its key");
            clients.retain(|other| *other != client);
            if clients.is_empty() {
                by_key.remove(&watched.key);
            }
        }
        is_touched
    }

    pub(crate) fn hear(&mut self, Change { database, key, .. }: Change, keyspace: &Keyspace) {
        let Some(by_key) = self.clients.get(database).filter(|by_key| !by_key.is_empty()) else {
            return;
        };
        let Some(key) = key else {
            // A flush or a swap changes no key that is missing both before and after it.
            let is_hit = |watched: &Watched| {
                watched.database == database && (watched.existed || watched.exists(keyspace))
            };
            return self
                .watchers
                .values_mut()
                .for_each(|watcher| watcher.is_touched |= watcher.keys.iter().any(is_hit));
        };
        for client in by_key.get(key).into_iter().flatten() {
            self.watchers.get_mut(client).expect("a filed client watches").is_touched = true;
        }
    }
}
