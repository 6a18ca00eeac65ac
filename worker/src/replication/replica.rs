//! A replica's side: applies what its primary sends, and knows whether its data may be shown.
//!
//! ```text
//! Following -> Due -> Receiving -> Installing -> Following
//!                         `-> Broken, if the link ends; then Due again
//! ```
//!
//! Invariant: the files hold one state that the primary has had, or else the marker says that they
//! may not. The old files stay until the whole image has arrived.

use std::io;
use std::time::Instant;

use mio::{Registry, Token};
use ruvio_shared::board::Stored;
use ruvio_shared::control::Start;
use ruvio_shared::data_dir::{DataDir, Lineage, Manifest};
use ruvio_shared::disk::checksum;
use ruvio_shared::settings::Remote;
use ruvio_shared::tls::Credentials;

use super::frame::{Frame, unpack};
use super::handshake::{Offer, Position, out_of_turn};
use super::spool::Spool;
use super::upstream::{Dialer, Upstream};
use super::{Complaints, violation};
use crate::keyspace::{Keyspace, UnixMs};
use crate::persistence::Storage;
use crate::persistence::checkpoint_file::Header;
use crate::persistence::wal::Records;

/// About how much a turn takes from the link. It takes twice that from a spool, which so runs empty.
const TURN_BYTES: usize = 256 << 10;

pub(crate) struct Replica {
    start: Start,
    dir: DataDir,
    origin: Origin,
    registry: Registry,
    token: Token,
    dialer: Dialer,
    link: Option<Upstream>,
    stage: Stage,
    complaints: Complaints,
    /// Since when its data must not be shown.
    pub(crate) incomplete_since: Option<UnixMs>,
    /// When the last frame came.
    pub(crate) heard_at: Option<UnixMs>,
}

/// Where a replica's stored data has come from.
pub(crate) struct Origin {
    history: u64,
    /// `None` until its first copy begins.
    lineage: Option<Lineage>,
}

#[derive(PartialEq)]
enum Stage {
    /// The keyspace is what the files hold.
    Following,
    /// An image is to come, once our own checkpoint is out of the way.
    Due(Header),
    /// Its blocks go into the keyspace and into a checkpoint at this sequence.
    Receiving(u64),
    /// That checkpoint is being published, and there is no log.
    Installing(u64),
    /// The keyspace is of no use.
    Broken,
}

impl Origin {
    /// Must come before the empty `keyspace` is filled from the files.
    pub(crate) fn read(start: &Start, dir: &DataDir, keyspace: &mut Keyspace) -> io::Result<Self> {
        let manifest = dir.read_manifest().map_err(io::Error::other)?;
        let history = manifest.map_or(0, |manifest| manifest.history);
        let lineage = dir.read_lineage(history, start.shard).map_err(io::Error::other)?;
        let lineage = lineage.filter(|lineage| lineage.found_at.is_some());
        keyspace.start_over(seed(lineage.as_ref().map_or(history, |it| it.origin), start));
        Ok(Self { history, lineage })
    }
}

/// That of the primary's tables, whose checkpoints then fill ours from one end to the other.
fn seed(origin: u64, start: &Start) -> u64 {
    origin ^ u64::from(start.shard)
}

impl Replica {
    /// Its link will wake the loop as `token`.
    pub(crate) fn new(
        start: &Start,
        dir: DataDir,
        origin: Origin,
        storage: &Storage,
        (registry, token): (Registry, Token),
    ) -> io::Result<Self> {
        let primary = start.settings.primary_of(start.shard).expect("a replica has a primary");
        let is_incomplete = origin.lineage.is_none() || dir.is_marked_incomplete(start.shard)?;
        let mut replica = Self {
            start: start.clone(),
            dir,
            origin,
            registry,
            token,
            dialer: Dialer::new(primary, storage.helpers.spawn("dialer")),
            link: None,
            stage: Stage::Following,
            complaints: Complaints::default(),
            incomplete_since: is_incomplete.then(crate::clock::now),
            heard_at: None,
        };
        start.tls.iter().try_for_each(|credentials| replica.adopt(credentials))?;
        Ok(replica)
    }

    pub(super) fn adopt(&mut self, credentials: &Credentials) -> io::Result<()> {
        self.dialer.tls = Some(credentials.client_config().map_err(io::Error::other)?);
        Ok(())
    }

    pub(crate) fn primary(&self) -> &Remote {
        &self.dialer.primary
    }

    pub(super) fn origin(&self) -> Option<u64> {
        self.origin.lineage.as_ref().map(|lineage| lineage.origin)
    }

    pub(crate) fn is_linked(&self) -> bool {
        self.link.is_some()
    }

    /// Whether the keyspace is no longer what the files hold, so that there is nothing to save.
    pub(crate) fn is_copying(&self) -> bool {
        self.stage != Stage::Following
    }

    /// Does a slice of work, and says whether more is waiting. `has_data` is for the whole server.
    /// An error is the disk's, and ends the worker.
    pub(crate) fn advance(
        &mut self,
        keyspace: &mut Keyspace,
        storage: &mut Storage,
        has_data: impl FnOnce() -> bool,
        now: Instant,
    ) -> io::Result<bool> {
        self.advance_copy(keyspace, storage, now)?;
        if self.link.is_none() && !matches!(self.stage, Stage::Installing(_)) {
            let position = self.position(keyspace);
            let dialed = self.dialer.advance(&self.start, position, now);
            if let Some(Err(error)) = dialed.map(|link| self.accept(link?, has_data)) {
                let primary = self.primary();
                self.complaints.warn(format!("not following the primary at {primary}: {error}"));
            }
        }
        let Some(mut link) = self.link.take() else { return Ok(false) };
        let received = self.receive(&mut link, keyspace, storage, now);
        storage.write(keyspace);
        let is_caught_up = link.offer.last_sequence <= keyspace.journal.sequence();
        if received.is_ok() && link.has_base && is_caught_up && !self.is_copying() {
            self.complete(storage)?;
        }
        self.link = Some(link);
        Ok(received.unwrap_or_else(|error| self.hang_up(&error, storage)))
    }

    /// Tells the primary how far the log has come. It follows the turn's sync.
    pub(crate) fn acknowledge(&mut self, storage: &mut Storage, now: Instant) {
        // Until a full copy begins, the log may be that of another history.
        let is_theirs = self.link.as_ref().is_some_and(|link| link.has_base);
        let wal = storage.log.as_ref().map(|log| &log.wal);
        let wal = wal.filter(|_| is_theirs && self.incomplete_since.is_none());
        let stored = wal.map(|wal| Stored { written: wal.written(), durable: wal.durable() });
        if let Some(Err(error)) = self.link.as_mut().map(|link| link.acknowledge(stored, now)) {
            self.hang_up(&error, storage);
        }
    }

    fn position(&self, keyspace: &Keyspace) -> Option<Position> {
        let lineage = self.origin.lineage.as_ref().filter(|_| self.incomplete_since.is_none())?;
        let sequence = keyspace.journal.sequence();
        Some(Position { origin: lineage.origin, era: lineage.era_at(sequence)?, sequence })
    }

    fn accept(&mut self, mut link: Upstream, has_data: impl FnOnce() -> bool) -> io::Result<()> {
        let found_at = Some(checksum(0, self.primary().to_string().as_bytes()));
        let Offer { lineage, last_sequence, resumes } = &mut link.offer;
        lineage.found_at = found_at;
        let has_lost_all = self
            .origin
            .lineage
            .as_ref()
            .is_some_and(|ours| ours.found_at == found_at && ours.origin != lineage.origin)
            && Manifest::is_in_first_history(*last_sequence);
        // A broken copy has emptied the keyspace, but not the files.
        if has_lost_all && (self.stage == Stage::Broken || has_data()) {
            return Err(violation(
                "it has started afresh, without the data that this replica holds and keeps. To \
                 save that data, promote this replica; to give it up, empty its data directory",
            ));
        }
        if *resumes {
            self.adopt_lineage(lineage)?;
            log::info!("following the primary at {}", self.primary());
        }
        link.wire.register(&self.registry, self.token)?;
        self.link = Some(link);
        Ok(())
    }

    fn adopt_lineage(&mut self, lineage: &Lineage) -> io::Result<()> {
        if self.origin.lineage.as_ref() != Some(lineage) {
            self.dir.write_lineage(self.origin.history, self.start.shard, lineage)?;
            self.origin.lineage = Some(lineage.clone());
        }
        Ok(())
    }

    /// Always says that no more work is waiting.
    fn hang_up(&mut self, error: &io::Error, storage: &mut Storage) -> bool {
        self.complaints.warn(format!("lost the primary at {}: {error}", self.primary()));
        self.link = None;
        if let Stage::Due(_) | Stage::Receiving(_) = self.stage {
            storage.checkpoints.abandon_copy();
            self.stage = Stage::Broken;
        }
        false
    }

    /// Takes a turn's share of frames, and says whether more may be waiting.
    fn receive(
        &mut self,
        link: &mut Upstream,
        keyspace: &mut Keyspace,
        storage: &mut Storage,
        now: Instant,
    ) -> io::Result<bool> {
        let is_ready = !keyspace.snapshot.is_full() && storage.fault().is_none();
        let has_spooled =
            is_ready && !self.is_copying() && self.unspool(link, keyspace, storage)?;
        let mut bytes = 0;
        while bytes < TURN_BYTES {
            if !is_ready || matches!(self.stage, Stage::Due(_)) || storage.checkpoints.lags() {
                link.heard_at = now;
                return Ok(has_spooled || bytes > 0);
            } else if !link.wire.has_frame()? {
                return link.check_pulse(now).map(|()| has_spooled);
            }
            (link.heard_at, self.heard_at) = (now, Some(keyspace.now()));
            let (frame, len) = link.wire.take()?;
            bytes += len;
            match (frame, &mut link.spool, &self.stage) {
                (Frame::Image { sequence, keys_by_database }, ..) if !link.has_base => {
                    log::warn!("replacing this shard's data with a full copy of the primary's");
                    self.give_up_data(keyspace, storage)?;
                    self.adopt_lineage(&link.offer.lineage)?;
                    let (created_at_ms, mut keys_by_database) =
                        (keyspace.now(), unpack(keys_by_database));
                    keys_by_database.truncate(keyspace.database_count());
                    self.stage = Stage::Due(Header { sequence, created_at_ms, keys_by_database });
                    let max_bytes = self.start.settings.persistence.snapshot_max_bytes as u64;
                    link.spool = Some(Spool::new(self.dir.root(), max_bytes)?);
                    link.has_base = true;
                }
                (Frame::Block { edits }, _, Stage::Receiving(_)) => {
                    keyspace.follow_edits(edits).map_err(violation)?;
                    storage.checkpoints.add_to_copy(edits.to_vec(), false);
                }
                (Frame::ImageEnd {}, _, &Stage::Receiving(sequence)) => {
                    storage.discard_log()?;
                    storage.checkpoints.add_to_copy(Vec::new(), true);
                    self.stage = Stage::Installing(sequence);
                }
                (Frame::Records { .. }, Some(spool), _) => spool.push(frame)?,
                (Frame::Records { .. }, None, Stage::Following) if link.has_base => {
                    self.apply(frame, keyspace, storage)?
                }
                (Frame::Heartbeat { time_ms, is_awaited }, spool, _) => {
                    link.is_awaited = is_awaited;
                    if spool.is_none() && link.has_base {
                        keyspace.follow_time(time_ms);
                        self.complaints = Complaints::default();
                        self.dialer.take_heart();
                    }
                }
                _ => return Err(out_of_turn()),
            }
        }
        Ok(true)
    }

    /// Applies a slice of the spool, and says whether more is left.
    fn unspool(
        &mut self,
        link: &mut Upstream,
        keyspace: &mut Keyspace,
        storage: &mut Storage,
    ) -> io::Result<bool> {
        let mut bytes = 0;
        while let Some(spool) = link.spool.as_mut().filter(|_| bytes < 2 * TURN_BYTES) {
            match spool.pop()? {
                Some((frame, len)) => {
                    bytes += self.apply(frame, keyspace, storage).map(|()| len)?
                }
                None => link.spool = None,
            }
        }
        Ok(link.spool.is_some())
    }

    fn apply(
        &mut self,
        frame: Frame,
        keyspace: &mut Keyspace,
        storage: &mut Storage,
    ) -> io::Result<()> {
        let Frame::Records { first_sequence, count, time_ms, bytes } = frame else {
            return Err(out_of_turn());
        };
        let records = Records { first_sequence, count, time_ms, bytes };
        if first_sequence != keyspace.journal.sequence() + 1 || !records.are_whole() {
            return Err(out_of_turn());
        }
        if let Err(what) = keyspace.follow_records(bytes, count) {
            self.give_up_data(keyspace, storage)?;
            return Err(violation(format!("{what}, from record {first_sequence} on")));
        }
        keyspace.follow_time(time_ms);
        Ok(())
    }

    /// From now on nothing of the keyspace is shown or saved, until a full copy has replaced it.
    fn give_up_data(&mut self, keyspace: &Keyspace, storage: &mut Storage) -> io::Result<()> {
        self.incomplete_since.get_or_insert(keyspace.now());
        (self.stage, storage.checkpoints.is_suspended) = (Stage::Broken, true);
        self.dir.mark_incomplete(self.start.shard)
    }

    /// Takes the steps of a full copy that wait for the checkpoints and not for the link.
    fn advance_copy(
        &mut self,
        keyspace: &mut Keyspace,
        storage: &mut Storage,
        now: Instant,
    ) -> io::Result<()> {
        match &self.stage {
            Stage::Due(header) if storage.checkpoints.is_at_rest() => {
                let lineage = self.origin.lineage.as_ref().expect("a copy brings its lineage");
                keyspace.start_over(seed(lineage.origin, &self.start));
                for (database, &keys) in header.keys_by_database.iter().enumerate() {
                    keyspace.reserve(database, keys);
                }
                storage.checkpoints.begin_copy(header.clone(), now);
                self.stage = Stage::Receiving(header.sequence);
            }
            &Stage::Installing(sequence) if storage.checkpoints.is_at_rest() => {
                if storage.checkpoints.has_failed {
                    return Err(io::Error::other(
                        "the full copy could not be stored, as logged above",
                    ));
                }
                keyspace.end_replay(sequence, 0);
                storage.open_log(keyspace, &self.start.settings)?;
                (self.stage, storage.checkpoints.is_suspended) = (Stage::Following, false);
            }
            _ => {}
        }
        Ok(())
    }

    /// Lifts the marker once the log has all that the primary had when the copy began.
    fn complete(&mut self, storage: &mut Storage) -> io::Result<()> {
        let Some(log) = storage.log.as_mut().filter(|_| self.incomplete_since.is_some()) else {
            return Ok(());
        };
        if log.wal.sync().is_ok() && log.wal.fault().is_none() {
            self.dir.mark_complete(self.start.shard)?;
            self.incomplete_since = None;
            log::info!("the full copy is complete; following the primary at {}", self.primary());
        }
        Ok(())
    }
}
