//! One shard on a simulated disk, with the test standing in for its event loop and supervisor.
//!
//! Invariant: after every start, the data is what a prefix of the commands gives in memory alone.

use std::time::{Duration, Instant};

use fastrand::Rng;
use ruvio_shared::control::ToSupervisor;
use ruvio_shared::data_dir::{DataDir, Manifest, Published, ShardFiles};
use ruvio_shared::disk::SimulatedDisk;
use ruvio_shared::settings::{Profile, Settings};

use super::{READS, WRITES};
use crate::commands::transcript::Player;
use crate::keyspace::UnixMs;
use crate::persistence::{Helpers, Loaded, Storage};

const HISTORY: u64 = 7;
const DATABASES: usize = 2;
const KEYS: usize = 12;

pub(super) struct Server {
    pub(super) disk: SimulatedDisk,
    pub(super) settings: Settings,
    pub(super) player: Player,
    pub(super) rng: Rng,
    /// The checkpoint that waits for the supervisor.
    pub(super) offered: Option<Published>,
    dir: DataDir,
    helpers: Helpers,
    now: Instant,
    /// The command behind each record, with its time and database.
    history: Vec<(UnixMs, usize, String)>,
}

impl Server {
    pub(super) fn new(profile: Profile, seed: u64, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::default();
        settings.persistence.profile = profile;
        settings.persistence.snapshot_interval_ms = 0;
        adjust(&mut settings);
        let disk = SimulatedDisk::new(seed);
        let dir = DataDir::new(disk.shared(), "/data");
        dir.create().unwrap();
        dir.publish(&Manifest::new(1, HISTORY)).unwrap();
        let mut server = Self {
            player: Player::new(settings.clone()),
            rng: Rng::with_seed(seed),
            offered: None,
            helpers: Helpers::manual(),
            now: Instant::now(),
            history: Vec::new(),
            disk,
            settings,
            dir,
        };
        server.restart();
        server
    }

    pub(super) fn storage(&mut self) -> &mut Storage {
        self.player.shard.storage.as_mut().unwrap()
    }

    pub(super) fn sequence(&self) -> u64 {
        self.player.shard.keyspace.journal.sequence()
    }

    pub(super) fn files(&self) -> ShardFiles {
        self.dir.shard_files(HISTORY, 0)
    }

    /// The sequence of the checkpoint that CURRENT names.
    pub(super) fn current(&self) -> u64 {
        self.dir.read_manifest().unwrap().unwrap().shards[0].sequence
    }

    pub(super) fn call(&mut self, command: &str) -> String {
        let (before, reply) = (self.sequence(), self.player.call(command));
        if self.sequence() > before {
            let time = self.player.shard.keyspace.now();
            self.history.push((time, self.player.client.database, command.to_owned()));
        }
        reply
    }

    pub(super) fn write_at_random(&mut self) {
        let rng = &mut self.rng;
        self.player.client.database = rng.usize(..DATABASES);
        let command = WRITES[rng.usize(..WRITES.len())]
            .replace("$key", &format!("k{}", rng.usize(..KEYS)))
            .replace("$other", &format!("k{}", rng.usize(..KEYS)))
            .replace("$number", &rng.u8(1..).to_string())
            .replace("$text", &rng.alphabetic().to_string().repeat(rng.usize(1..600)));
        self.call(&command);
    }

    pub(super) fn pass(&mut self, span_ms: u64) {
        self.now += Duration::from_millis(span_ms);
        let keyspace = &mut self.player.shard.keyspace;
        keyspace.advance(keyspace.now() + span_ms);
    }

    /// Does what the loop does after commands, and says whether it has more to do at once.
    pub(super) fn end_turn(&mut self) -> bool {
        let shard = &mut self.player.shard;
        let storage = shard.storage.as_mut().unwrap();
        storage.write(&mut shard.keyspace);
        let due = storage.end_turn(&mut shard.keyspace, self.now, &mut shard.messages);
        for message in shard.messages.drain(..) {
            if let ToSupervisor::Checkpointed { checkpoint, .. } = message {
                self.offered = Some(checkpoint);
            }
        }
        due == Some(self.now)
    }

    pub(super) fn tick(&mut self) {
        let shard = &mut self.player.shard;
        shard.storage.as_mut().unwrap().tick(&mut shard.keyspace);
    }

    /// Runs one job of a helper thread, if there is any.
    pub(super) fn help(&mut self) -> bool {
        self.helpers.step(&mut self.rng)
    }

    /// Publishes the checkpoint on offer, if there is one.
    pub(super) fn supervise(&mut self) -> bool {
        let Some(checkpoint) = self.offered.take() else { return false };
        let manifest = Manifest { shards: vec![checkpoint], ..Manifest::new(1, HISTORY) };
        let clock = self.dir.write_clock(self.player.shard.keyspace.now());
        let (published, now) = (clock.and_then(|()| self.dir.publish(&manifest)), self.now);
        self.storage().conclude_checkpoint(published.is_ok(), now);
        true
    }

    /// Goes on until nothing is left to do at this time.
    pub(super) fn settle(&mut self) {
        while self.end_turn() || self.help() || self.supervise() {}
    }

    /// Takes a checkpoint, and says whether it was published.
    pub(super) fn save(&mut self) -> bool {
        self.storage().checkpoints.request(None);
        self.settle();
        !self.storage().checkpoints.has_failed
    }

    pub(super) fn cut_power(&mut self) {
        self.disk.cut_power_after(0);
        self.kill();
        self.disk.reboot();
    }

    /// Ends the process. Its successor's wall clock is back where the test began.
    fn kill(&mut self) {
        (self.player, self.helpers) = (Player::new(self.settings.clone()), Helpers::manual());
        self.offered = None;
    }

    pub(super) fn try_restart(&mut self) -> Result<(), Box<dyn std::error::Error>> {
        self.kill();
        let shard = &mut self.player.shard;
        let keyspace = &mut shard.keyspace;
        let loaded = Loaded::read(&self.dir, 0, keyspace)?;
        shard.storage =
            Some(Storage::open(&self.dir, loaded, &self.settings, &self.helpers, keyspace)?);
        self.now = Instant::now();
        Ok(())
    }

    /// Starts a new process, checks its data, and gives the last record that it has.
    pub(super) fn restart(&mut self) -> u64 {
        self.try_restart().unwrap();
        let sequence = self.sequence();
        assert!(sequence as usize <= self.history.len(), "records came from nowhere");
        self.history.truncate(sequence as usize);
        let mut model = Player::new(Settings::default());
        for (time, database, command) in &self.history {
            model.shard.keyspace.advance(*time);
            model.client.database = *database;
            model.call(command);
        }
        let now = self.player.shard.keyspace.now();
        assert!(now >= model.shard.keyspace.now(), "the clock is behind a stored write");
        model.shard.keyspace.advance(now);
        assert_eq!(dump(&mut self.player), dump(&mut model));
        sequence
    }
}

fn dump(player: &mut Player) -> Vec<String> {
    let mut lines = Vec::new();
    // Ending on database 0 leaves the client as it began.
    for database in (0..DATABASES).rev() {
        player.client.database = database;
        for key in 0..KEYS {
            for read in READS.iter().map(|read| read.replace("$key", &format!("k{key}"))) {
                lines.push(format!("{database} {read}: {}", player.call(&read)));
            }
        }
    }
    lines
}
