//! The log against a simulated disk: power cuts, damage, failing calls and a full disk.

use std::path::Path;

use fastrand::Rng;
use ruvio_shared::data_dir::{DataDir, ShardFiles};
use ruvio_shared::disk::{Damage, Disk, Flaw, RealDisk, SharedDisk, SimulatedDisk};
use ruvio_shared::sys;

use super::format::{BATCH_HEADER_BYTES, SEGMENT_HEADER_BYTES, record_ends};
use super::*;
use crate::persistence::background::Helpers;

const SMALL_SEGMENT: u64 = 600;
const BIG_SEGMENT: u64 = 256 << 20;

/// A log, and all that its owner has given it.
struct Rig {
    disk: SimulatedDisk,
    files: ShardFiles,
    options: Options,
    helpers: Helpers,
    rng: Rng,
    /// With their length prefixes.
    records: Vec<Vec<u8>>,
    checkpoint: u64,
    /// The last sequence that must outlive a power cut.
    promised: u64,
}

fn shard_files(disk: SharedDisk, root: &Path) -> ShardFiles {
    let dir = DataDir::new(disk, root);
    dir.create().unwrap();
    dir.shard_files(7, 3)
}

fn record(rng: &mut Rng, len: usize) -> Vec<u8> {
    let bytes = std::iter::repeat_with(|| rng.u8(..)).take(len);
    (len as u32).to_le_bytes().into_iter().chain(bytes).collect()
}

fn read_back(files: &ShardFiles, after: u64) -> Result<(Replayed, Vec<u8>), Damage> {
    let (mut seen, mut due, mut progress) = (Vec::new(), after + 1, 0);
    let mut visit = |first, _, records: &[u8]| {
        assert_eq!(first, due);
        due += record_ends(records).count() as u64;
        seen.extend(records);
        Ok(())
    };
    let replayed = replay(files, after, &mut |bytes| progress += bytes, &mut visit)?;
    assert_eq!((replayed.last_sequence, replayed.records), (due - 1, due - 1 - after));
    assert_eq!(replayed.bytes, progress);
    Ok((replayed, seen))
}

impl Rig {
    fn new(seed: u64, segment_bytes: u64) -> Self {
        let disk = SimulatedDisk::new(seed);
        Self {
            files: shard_files(disk.shared(), Path::new("/data")),
            disk,
            options: Options { segment_bytes, prefill: seed % 2 == 1 },
            helpers: Helpers::manual(),
            rng: Rng::with_seed(seed),
            records: Vec::new(),
            checkpoint: 0,
            promised: 0,
        }
    }

    /// Replays, and checks that the result is a prefix with all that was promised.
    fn replay(&self) -> Result<Replayed, Damage> {
        let (replayed, seen) = read_back(&self.files, self.checkpoint)?;
        let range = self.checkpoint as usize..replayed.last_sequence as usize;
        assert!(seen == self.records[range].concat(), "replay gave other records");
        assert!(replayed.last_sequence >= self.promised, "{} was promised", self.promised);
        Ok(replayed)
    }

    /// Starts as a new process does. Gives `None` when the disk fails.
    fn try_start(&mut self) -> Option<Wal> {
        self.helpers = Helpers::manual();
        let replayed = match self.replay() {
            Err(Damage { what: Flaw::Io(_), .. }) => return None,
            replayed => replayed.unwrap(),
        };
        repair(&self.files, &replayed).ok()?;
        self.promised = replayed.last_sequence;
        self.records.truncate(self.promised as usize);
        Wal::open(self.files.clone(), self.promised, self.options, &self.helpers).ok()
    }

    fn start(&mut self) -> Wal {
        self.try_start().unwrap()
    }

    /// Appends new records of these lengths, after any that a failure left over.
    fn append(&mut self, wal: &mut Wal, lengths: &[usize]) -> Result<(), Fault> {
        self.records.extend(lengths.iter().map(|&len| record(&mut self.rng, len)));
        let (first, bytes_before) = (wal.written() as usize, wal.bytes_appended());
        let pending = &self.records[first..];
        let appended = wal.append(&pending.concat(), pending.len() as u64, 1000 + first as u64);
        let taken = self.records[first..wal.written() as usize].concat();
        assert_eq!(wal.bytes_appended() - bytes_before, taken.len() as u64);
        appended
    }

    fn commit(&mut self, wal: &mut Wal, lengths: &[usize]) {
        self.append(wal, lengths).unwrap();
        wal.sync().unwrap();
    }

    fn finish_jobs(&mut self) {
        while self.helpers.step(&mut self.rng) {}
    }

    /// Starts, and does a random mix of all that a shard does, whatever fails.
    fn live(&mut self, steps: usize) {
        let Some(mut wal) = self.try_start() else { return };
        for _ in 0..steps {
            match self.rng.u8(..16) {
                0 => _ = wal.sync(),
                1 => wal.request_sync(),
                2 => wal.seal(),
                3 => wal.rotate(),
                4..=5 => _ = self.helpers.step(&mut self.rng),
                6 if self.rng.bool() => {
                    self.checkpoint = self.rng.u64(self.checkpoint..=wal.written());
                    wal.trim(self.checkpoint);
                }
                7 => {
                    self.disk.fail_writes(true);
                    _ = self.append(&mut wal, &[30]);
                    self.disk.fail_writes(false);
                }
                _ => {
                    let lengths = [(); 4].map(|()| self.rng.usize(..150));
                    let count = self.rng.usize(1..=lengths.len());
                    _ = wal.reserve(lengths.iter().sum());
                    _ = self.append(&mut wal, &lengths[..count]);
                }
            }
            self.promised = wal.durable();
        }
    }

    fn read(&self, path: &Path) -> Vec<u8> {
        let file = self.disk.open(path).unwrap();
        let mut bytes = vec![0; file.len().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        bytes
    }

    fn overwrite(&self, segment: u64, offset: usize, bytes: &[u8]) {
        let file = self.disk.open_for_writing(&self.files.segment(segment)).unwrap();
        file.write_at(bytes, offset as u64).unwrap();
    }

    /// A log that starts segments at records 1, 5 and 9, has synced each batch and is not sealed.
    fn with_three_segments() -> (Self, Wal) {
        let mut rig = Self::new(0, SMALL_SEGMENT);
        let mut wal = rig.start();
        for _ in 0..6 {
            rig.commit(&mut wal, &[90, 90]);
        }
        assert_eq!(rig.files.segments().unwrap(), [1, 5, 9]);
        (rig, wal)
    }
}

#[test]
fn a_power_cut_at_any_operation_keeps_a_prefix_with_all_that_was_durable() {
    for seed in 0..12 {
        let mut uncut = Rig::new(seed, SMALL_SEGMENT);
        uncut.live(40);
        for cut in 0..uncut.disk.operations() {
            let mut rig = Rig::new(seed, SMALL_SEGMENT);
            rig.disk.cut_power_after(cut);
            rig.live(40);
            rig.disk.reboot();
            let mut wal = rig.start();
            rig.commit(&mut wal, &[20]);
            rig.promised = wal.durable();
            rig.disk.reboot();
            rig.replay().unwrap();
        }
    }
}

#[test]
fn a_log_outlives_many_crashes_even_during_repair() {
    for seed in 0..150 {
        let mut rig = Rig::new(seed, [SMALL_SEGMENT, 3000][seed as usize / 2 % 2]);
        for _ in 0..12 {
            let longest_life = [30, 300][rig.rng.usize(..2)];
            rig.disk.cut_power_after(rig.rng.u64(..longest_life));
            rig.live(30);
            // Without a reboot it was the process that died, and the cache lives on.
            rig.disk.cut_power_after(u64::MAX);
            if rig.rng.bool() {
                rig.disk.reboot();
            }
        }
        rig.replay().unwrap();
    }
}

#[test]
fn every_flipped_byte_is_damage_or_a_reported_tail() {
    for is_sealed in [false, true] {
        let (mut rig, mut wal) = Rig::with_three_segments();
        if is_sealed {
            wal.seal();
        }
        rig.promised = if is_sealed { 12 } else { 10 };
        let mut refused = 0;
        for segment in [1, 5, 9] {
            let path = rig.files.segment(segment);
            for (offset, byte) in rig.read(&path).into_iter().enumerate() {
                rig.overwrite(segment, offset, &[byte ^ 1 << (offset % 8)]);
                match rig.replay() {
                    Ok(replayed) => assert!(replayed.torn.is_some(), "{segment} at {offset}"),
                    Err(damage) => {
                        assert!(damage.path == path && damage.offset <= offset as u64, "{damage}");
                        refused += 1;
                    }
                }
                rig.overwrite(segment, offset, &[byte]);
            }
        }
        assert!(refused > 1000);
    }
}

#[test]
fn a_torn_tail_is_reported_and_set_aside() {
    let (rig, _) = Rig::with_three_segments();
    let batch_bytes = BATCH_HEADER_BYTES + 2 * 94;
    let last_batch = SEGMENT_HEADER_BYTES + batch_bytes;
    rig.overwrite(9, last_batch + batch_bytes - 2, b"ha");
    rig.overwrite(9, last_batch, &[0; 10]);
    let path = rig.files.segment(9);
    let tail = rig.read(&path)[last_batch..][..batch_bytes].to_vec();

    let replayed = rig.replay().unwrap();
    assert_eq!((replayed.last_sequence, replayed.last_time_ms), (10, 1008));
    let torn = replayed.torn.as_ref().unwrap();
    assert_eq!(
        (&torn.path, torn.offset, torn.bytes),
        (&path, last_batch as u64, tail.len() as u64)
    );
    let set_aside = repair(&rig.files, &replayed).unwrap();
    assert_eq!(set_aside, [path.with_extension("torn-1")]);
    assert_eq!(rig.read(&set_aside[0]), tail);
    assert!(rig.replay().unwrap().torn.is_none());
}

#[test]
fn missing_and_foreign_segments_are_damage() {
    let refusal = |harm: &dyn Fn(&Rig)| {
        let (rig, mut wal) = Rig::with_three_segments();
        wal.seal();
        harm(&rig);
        rig.replay().unwrap_err().to_string()
    };
    let remove = |segment| move |rig: &Rig| rig.disk.remove(&rig.files.segment(segment)).unwrap();
    assert!(refusal(&remove(1)).contains("records 1 to 4 are missing"));
    assert!(refusal(&remove(9)).contains("09.wal, at byte 0: the newest segment"));
    assert!(refusal(&remove(5)).contains("record 5 is missing"));
    assert!(refusal(&|rig| rig.overwrite(9, 0, &[0; 200])).contains("record 9 is missing"));
    assert!(refusal(&|rig| rig.overwrite(9, 8, &[2])).contains("format version is 2"));
    let misplace = |rig: &Rig| rig.overwrite(5, 0, &rig.read(&rig.files.segment(1)));
    assert!(refusal(&misplace).contains("another history, shard or sequence"));
}

#[test]
fn the_head_outlives_a_power_cut_with_the_records_that_it_guards() {
    for seed in 0..20 {
        let mut rig = Rig::new(seed, SMALL_SEGMENT);
        let mut wal = rig.start();
        (0..=seed % 5).for_each(|_| rig.commit(&mut wal, &[90, 90]));
        rig.disk.reboot();
        assert_eq!(rig.files.heads().unwrap().last(), rig.files.segments().unwrap().last());
    }
}

#[test]
fn a_record_that_its_reader_refuses_is_damage_at_its_batch() {
    let (rig, _) = Rig::with_three_segments();
    let mut visit =
        |first, _, _: &[u8]| if first == 7 { Err("no such edit".into()) } else { Ok(()) };
    let damage = replay(&rig.files, 0, &mut |_| {}, &mut visit).unwrap_err();
    assert_eq!((damage.path, damage.offset), (rig.files.segment(5), 292));
    assert_eq!(damage.what.to_string(), "no such edit");
}

#[test]
fn a_failed_sync_is_final_and_recovery_reads_the_disk() {
    let mut rig = Rig::new(0, BIG_SEGMENT);
    let mut wal = rig.start();
    rig.commit(&mut wal, &[100]);
    rig.append(&mut wal, &[100]).unwrap();
    wal.request_sync();
    rig.disk.fail_syncs(true);
    rig.finish_jobs();
    rig.disk.fail_syncs(false);
    wal.retry();
    for refused in [wal.reserve(1), rig.append(&mut wal, &[1]), wal.sync()] {
        assert!(matches!(refused, Err(Fault::Sync(_))));
    }
    assert_eq!((wal.durable(), rig.start().written()), (1, 1));
}

#[test]
fn a_full_disk_refuses_before_the_write_and_the_log_resumes() {
    for segment_bytes in [SMALL_SEGMENT, BIG_SEGMENT] {
        let mut rig = Rig::new(0, segment_bytes);
        rig.disk.set_capacity(Some(100_000));
        let mut wal = rig.start();
        while wal.reserve(304).is_ok() {
            rig.append(&mut wal, &[300]).unwrap();
        }
        wal.sync().unwrap();
        rig.disk.set_capacity(Some(0));
        wal.retry();
        let operations = rig.disk.operations();
        assert!(wal.reserve(0).unwrap_err().to_string().contains("No space left"));
        assert_eq!(rig.disk.operations(), operations);

        wal = rig.start();
        assert!(wal.written() > 100 && wal.reserve(1).is_err());
        rig.disk.set_capacity(None);
        wal.retry();
        assert_eq!((wal.fault(), wal.reserve(304)), (None, Ok(())));
    }
}

#[test]
fn a_failed_append_refuses_writes_until_it_is_repeated() {
    let mut rig = Rig::new(0, SMALL_SEGMENT);
    let mut wal = rig.start();
    rig.disk.fail_writes(true);
    assert!(matches!(rig.append(&mut wal, &[200; 5]), Err(Fault::Write(_))));
    rig.disk.fail_writes(false);
    assert!(wal.reserve(1).is_err());
    rig.commit(&mut wal, &[]);
    assert_eq!((wal.reserve(1), wal.durable()), (Ok(()), 5));
    assert_eq!(rig.replay().unwrap().last_sequence, 5);
}

#[test]
fn the_loop_thread_syncs_nothing_and_requests_coalesce() {
    let mut rig = Rig::new(0, SMALL_SEGMENT);
    let mut wal = rig.start();
    let longest = wal.max_record_bytes();
    rig.disk.fail_syncs(true);
    for _ in 0..5 {
        rig.append(&mut wal, &[longest]).unwrap();
        wal.request_sync();
    }
    rig.disk.fail_syncs(false);
    assert_eq!((wal.durable(), wal.fault()), (0, None));
    rig.finish_jobs();
    wal.request_sync();
    assert!(!rig.helpers.step(&mut rig.rng));
    assert_eq!((wal.durable(), wal.helper_syncs().count, wal.inline_syncs().count), (5, 1, 0));
    assert_eq!(wal.bytes_on_disk(), 5 * SMALL_SEGMENT);
}

#[test]
fn trimming_deletes_only_segments_that_are_covered_whole() {
    let (mut rig, mut wal) = Rig::with_three_segments();
    wal.rotate();
    for (checkpoint, left) in [(3, &[1, 5, 9, 13][..]), (7, &[5, 9, 13]), (12, &[13])] {
        rig.checkpoint = checkpoint;
        wal.trim(checkpoint);
        rig.finish_jobs();
        assert_eq!(rig.files.segments().unwrap(), left);
        assert_eq!(wal.bytes_on_disk(), rig.disk.used_bytes());
        assert_eq!(rig.replay().unwrap().last_sequence, 12);
    }
}

#[test]
fn restarts_pile_up_nothing_and_an_idle_log_is_small() {
    let mut rig = Rig::new(1, BIG_SEGMENT);
    let mut wal = rig.start();
    rig.commit(&mut wal, &[10]);
    assert!(rig.disk.used_bytes() < 100_000);
    for _ in 0..5 {
        rig.finish_jobs();
        assert!(rig.replay().unwrap().torn.is_none());
        wal = rig.start();
        wal.seal();
        let operations = rig.disk.operations();
        wal.seal();
        wal.rotate();
        assert_eq!(rig.disk.operations(), operations);
    }
    assert_eq!(rig.disk.list(rig.files.wal_dir()).unwrap().len(), 2);
}

#[test]
fn real_files_and_threads_keep_every_record_while_a_check_reads_along() {
    let root = tempfile::tempdir().unwrap();
    let files = shard_files(Arc::new(RealDisk), root.path());
    let helpers = Helpers::threads(sys::allowed_cores().unwrap(), Arc::new(|| {}));
    let options = Options { segment_bytes: 1 << 20, prefill: true };
    let mut wal = Wal::open(files.clone(), 0, options, &helpers).unwrap();
    let mut rng = Rng::with_seed(1);
    let batch = [40, 9000, 0].map(|len| record(&mut rng, len)).concat();
    let long = record(&mut rng, 700_000);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..400 {
                wal.reserve(batch.len()).unwrap();
                wal.append(&batch, 3, 1).unwrap();
                wal.request_sync();
            }
            wal.append(&long, 1, 2).unwrap();
            wal.sync().unwrap();
        });
        while !writer.is_finished() {
            read_back(&files, 0).unwrap();
        }
    });
    let (replayed, seen) = read_back(&files, 0).unwrap();
    assert!(seen == [batch.repeat(400), long].concat() && replayed.torn.is_none());
    assert_eq!((wal.durable(), replayed.last_time_ms), (1201, 2));
}
