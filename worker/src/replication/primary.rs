//! A primary's side, as its loop sees it: takes replicas in, and tells their threads of the log.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustls::ServerConfig;
use ruvio_shared::board::Stored;
use ruvio_shared::control::Start;
use ruvio_shared::data_dir::{DataDir, Lineage, Published, ShardFiles};
use ruvio_shared::settings::{MAX_REPLICAS, Settings};
use ruvio_shared::tls::Credentials;

use super::{Complaints, feeder};
use crate::keyspace::{Keyspace, UnixMs};
use crate::persistence::wal::Retention;
use crate::persistence::{Helpers, Storage};

/// Connections beyond so many, replicas or not, are closed unheard.
const MAX_THREADS: usize = 2 * MAX_REPLICAS;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Primary(Arc<Feed>);

/// What the loop shares with the threads.
pub(super) struct Feed {
    pub(super) settings: Settings,
    pub(super) files: ShardFiles,
    pub(super) lineage: Lineage,
    pub(super) retention: Arc<Retention>,
    pub(super) helpers: Helpers,
    threads: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) head: Head,
    pub(super) seats: slab::Slab<Seat>,
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) starts: Starts,
    pub(super) complaints: Complaints,
}

/// How far the shard has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Head {
    pub(super) written: u64,
    /// No later record is made before this.
    pub(super) time_ms: UnixMs,
    pub(super) checkpoint: Published,
    /// Whether somebody waits for the replicas, so that nothing should be held back to save work.
    pub(super) is_awaited: bool,
}

/// How replicas have begun since the counts were last taken.
#[derive(Default)]
pub(crate) struct Starts {
    pub(crate) copies: u64,
    pub(crate) resumptions: u64,
}

pub(super) struct Seat {
    pub(super) replica: Follower,
    pub(super) waker: mio::Waker,
    /// Whether its thread sleeps until it is told of a record.
    pub(super) is_idle: bool,
    /// Whether its replica has come back on another link, before this one was known to be dead.
    pub(super) is_forsaken: bool,
}

/// What a primary knows of a replica.
#[derive(Clone, Copy)]
pub(crate) struct Follower {
    /// The same on all its shards, and never 0.
    pub(crate) name: u64,
    /// Where it serves its clients.
    pub(crate) address: SocketAddr,
    pub(crate) sent: u64,
    /// `None` while its copy is incomplete.
    pub(crate) stored: Option<Stored>,
    pub(crate) heard_at: Instant,
}

pub(crate) type Followers = arrayvec::ArrayVec<Follower, MAX_REPLICAS>;

impl Feed {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic ends the worker")
    }
}

impl State {
    fn replicas(&self) -> impl Iterator<Item = Follower> {
        self.seats.iter().filter(|(_, seat)| !seat.is_forsaken).map(|(_, seat)| seat.replica)
    }

    /// Gives `replica` a seat, in place of any that it has, unless all are taken.
    pub(super) fn seat(&mut self, replica: Follower, waker: mio::Waker) -> Option<usize> {
        for (_, seat) in &mut self.seats {
            seat.is_forsaken |= seat.replica.name == replica.name;
        }
        let seat = Seat { replica, waker, is_idle: false, is_forsaken: false };
        (self.replicas().count() < MAX_REPLICAS).then(|| self.seats.insert(seat))
    }
}

impl Primary {
    /// Begins an era. It must come before the shard's first write.
    pub(crate) fn new(start: &Start, dir: &DataDir, storage: &Storage) -> io::Result<Self> {
        let wal = &storage.log.as_ref().expect("replication needs a log").wal;
        let (files, history) = (wal.files().clone(), wal.files().history());
        let stored = dir.read_lineage(history, start.shard).map_err(io::Error::other)?;
        let mut lineage =
            stored.unwrap_or(Lineage { origin: history, found_at: None, eras: Vec::new() });
        let name = getrandom::u64().map_err(io::Error::other)?;
        lineage.begin_era(wal.written(), name);
        if let Err(error) = dir.write_lineage(history, start.shard, &lineage) {
            log::warn!("replicas will need a full copy after the next restart: {error}");
            dir.remove_lineage(start.shard)?;
        }
        // A replica may be heard before the loop has ended its first turn.
        let (written, checkpoint) = (wal.written(), storage.checkpoints.published);
        let head = Head { written, checkpoint, ..Head::default() };
        let mut primary = Self(Arc::new(Feed {
            settings: start.settings.clone(),
            files,
            lineage,
            retention: wal.retention.clone(),
            helpers: storage.helpers.clone(),
            threads: AtomicUsize::new(0),
            state: Mutex::new(State { head, ..State::default() }),
        }));
        start.tls.iter().try_for_each(|credentials| primary.adopt(credentials))?;
        Ok(primary)
    }

    pub(super) fn adopt(&mut self, credentials: &Credentials) -> io::Result<()> {
        self.0.state().tls = Some(credentials.server_config().map_err(io::Error::other)?);
        Ok(())
    }

    /// Takes replicas from `listener`, which blocks, for as long as the worker lives.
    pub(crate) fn listen(&self, listener: TcpListener) {
        let feed = self.0.clone();
        self.0.helpers.spawn("replicas").run(move || {
            loop {
                match listener.accept() {
                    Ok(_) if feed.threads.load(Ordering::Relaxed) >= MAX_THREADS => {}
                    Ok((socket, peer)) => {
                        feed.threads.fetch_add(1, Ordering::Relaxed);
                        let (thread, feed) = (feed.helpers.spawn("feeder"), feed.clone());
                        thread.run(move || {
                            feeder::serve(&feed, socket, peer);
                            feed.threads.fetch_sub(1, Ordering::Relaxed);
                        });
                    }
                    Err(error) => {
                        feed.state().complaints.warn(format!("cannot accept a replica: {error}"));
                        std::thread::sleep(ACCEPT_RETRY);
                    }
                }
            }
        });
    }

    /// Lets the threads send what has been written, and takes their news under the same lock.
    pub(crate) fn announce(
        &self,
        keyspace: &Keyspace,
        storage: &Storage,
        is_awaited: bool,
    ) -> (Starts, Followers) {
        let written = storage.log.as_ref().expect("replication needs a log").wal.written();
        let mut state = self.0.state();
        let State { head, seats, starts, .. } = &mut *state;
        let (has_grown, is_urgent) = (written > head.written, is_awaited && !head.is_awaited);
        let is_all_written = written == keyspace.journal.sequence();
        let time_ms = if is_all_written { keyspace.now() } else { head.time_ms };
        *head = Head { written, time_ms, checkpoint: storage.checkpoints.published, is_awaited };
        for (_, seat) in seats {
            if is_urgent || has_grown && std::mem::take(&mut seat.is_idle) {
                seat.waker.wake().expect("an eventfd that we hold open can be written");
            }
        }
        (std::mem::take(starts), state.replicas().collect())
    }

    pub(super) fn origin(&self) -> u64 {
        self.0.lineage.origin
    }

    pub(crate) fn replicas(&self) -> Followers {
        self.0.state().replicas().collect()
    }
}
