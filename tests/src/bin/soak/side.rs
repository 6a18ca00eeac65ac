//! One of the two servers: how it is set up, and what it must show of itself.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use fastrand::Rng;
use ruvio_tests::{Builder, Client, Ruvio, Shard, eventually};

use crate::events::{Event, Events};

pub(crate) const SHARDS: usize = 4;

/// The fields of `INFO` that count what clients hold.
const HELD_BY_CLIENTS: &[&str] = &[
    "blocked_clients",
    "pubsub_clients",
    "tracking_clients",
    "watching_clients",
    "total_watched_keys",
    "total_blocking_keys",
    "pubsub_channels",
    "pubsub_patterns",
    "tracking_total_prefixes",
];

/// Limits so small that a minute meets them all. They are variables, which a flag overrides.
pub(crate) fn node() -> Builder {
    Ruvio::builder()
        .shards(SHARDS)
        .env("RUVIO_CPUSET", "none")
        .env("RUVIO_MAXMEMORY", "48mb")
        .env("RUVIO_MAXMEMORY_POLICY", "volatile-lru")
        .env("RUVIO_WAL_SEGMENT_BYTES", "256kb")
        .env("RUVIO_REPLICA_RETAIN_MAX_BYTES", "256kb")
        .env("RUVIO_SNAPSHOT_INTERVAL_MS", 15_000)
        .env("RUVIO_MAX_OUTPUT_BUFFER_BYTES", "512kb")
        .env("RUVIO_WRITE_TIMEOUT_MS", 3000)
}

pub(crate) struct Side {
    pub(crate) name: &'static str,
    pub(crate) server: Ruvio,
    /// The shard whose worker is never killed, since that would hide what it has leaked.
    pub(crate) spared: usize,
    pub(crate) events: Events,
    first_segments: OnceLock<BTreeSet<PathBuf>>,
}

impl Side {
    pub(crate) fn start(name: &'static str, builder: Builder, rng: &mut Rng) -> Self {
        let (server, spared) = (builder.start(), rng.usize(..SHARDS));
        println!(
            "{name}: port {}, in {}, sparing shard {spared}",
            server.port(),
            server.dir().display()
        );
        Self { name, first_segments: OnceLock::new(), server, spared, events: Events::default() }
    }

    /// A connection that no kill breaks.
    pub(crate) fn client(&self) -> Client {
        self.server.client_of(self.spared)
    }

    pub(crate) fn shards(&self) -> Vec<Shard> {
        Shard::all(&mut self.client())
    }

    pub(crate) fn random_port(&self, rng: &mut Rng) -> u16 {
        self.server.port_of(rng.usize(..SHARDS))
    }

    /// Records what the server has done of its own accord.
    pub(crate) fn note_upkeep(&self) {
        self.events.set(Event::Eviction, number(&mut self.client(), "evicted_keys"));
        let checkpoints = self.server.log().matches("keys published").count();
        self.events.set(Event::Checkpoint, checkpoints as u64);
        let segments = segments(&self.server);
        let first = self.first_segments.get_or_init(|| segments.clone());
        self.events.set(Event::FirstLogTrimmed, first.is_disjoint(&segments).into());
    }

    pub(crate) fn missing_events(&self) -> Vec<String> {
        // A replica evicts nothing itself.
        let applies = |event: &Event| self.name == "primary" || *event != Event::Eviction;
        let missing = self.events.missing().filter(applies);
        missing.map(|event| format!("the {} saw no {event:?}", self.name)).collect()
    }

    /// Once the clients are gone, nothing may be left of them.
    pub(crate) fn assert_at_rest(&self) {
        let mut client = self.client();
        for (field, wanted) in
            HELD_BY_CLIENTS.iter().map(|&field| (field, 0)).chain([("connected_clients", 1)])
        {
            let what = format!("the {}'s {field} is {wanted}", self.name);
            eventually(&what, || number(&mut client, field) == wanted);
        }
        assert_eq!(client.info("persistence_status"), "ok", "on the {}", self.name);
        let restarts: u64 = self.shards().iter().map(|shard| shard.restarts).sum();
        assert_eq!(restarts, self.events.count(Event::Kill), "a worker of the {} died", self.name);
    }
}

/// Waits until the replica has the primary's last record, since comparing the two is slow.
pub(crate) fn await_replica(primary: &Side, replica: &Side) {
    for shard in 0..SHARDS {
        let [mut primary, mut replica] =
            [primary, replica].map(|side| side.server.client_of(shard));
        eventually("the replica has caught up", || {
            replica.info("master_link_status") == "up"
                && replica.info("slave_repl_offset") == primary.info("master_repl_offset")
        });
    }
}

pub(crate) fn number(client: &mut Client, field: &str) -> u64 {
    client.info(field).parse().expect("the field is a number")
}

fn segments(server: &Ruvio) -> BTreeSet<PathBuf> {
    let entries = server.data_dir().join("wal").read_dir().expect("the log has a directory");
    entries.flatten().map(|entry| entry.path()).collect()
}
