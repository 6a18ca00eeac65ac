//! The offline operations on a simulated disk, with the power cut at each of their steps.

use std::collections::BTreeMap;
use std::path::Path;

use ruvio_shared::data_dir::{Published, ShardFiles};
use ruvio_shared::disk::SimulatedDisk;
use ruvio_shared::slot::{hash_slot, owner};

use super::*;
use crate::keyspace::save_entry;
use crate::persistence::Helpers;
use crate::persistence::checkpoint_file::{Header, Writer};
use crate::persistence::wal::{Options, Wal};

/// When the fixtures were written.
const PAST: UnixMs = 1000;
const FUTURE: UnixMs = 1 << 50;
const KEYS: usize = 30;
const MARKER: &str = "REPLICA_CATCHUP_0001";

/// Values and deadlines, by database and key.
type Model = BTreeMap<(usize, Vec<u8>), (Vec<u8>, Option<UnixMs>)>;

fn model(value: &str, database: usize) -> Model {
    let entry = |index| {
        let deadline = (index % 3 == 0).then_some(FUTURE + index as u64);
        ((database, format!("key{index}").into()), (format!("{value}{index}").into(), deadline))
    };
    (0..KEYS).map(entry).collect()
}

/// Stores `model`, partly in checkpoints and partly in logs, along with keys that have expired.
fn store(disk: &SimulatedDisk, root: &str, shards: u16, model: &Model) -> DataDir {
    let dir = DataDir::new(disk.shared(), root);
    dir.create().unwrap();
    let mut manifest = Manifest::new(shards, 1);
    for shard in 0..shards {
        let files = dir.shard_files(1, shard);
        let mut keyspace = Keyspace::new(4, 0, PAST);
        keyspace.journal.is_kept = true;
        keyspace.open(b"expired").set_string(b"", Some(PAST + 1));
        keyspace.commit();
        let owned = model.iter().filter(|((_, key), _)| owner(hash_slot(key), shards) == shard);
        for (index, ((database, key), (value, deadline))) in owned.enumerate() {
            if index == 4 {
                manifest.shards[usize::from(shard)] = save(&files, &mut keyspace);
            }
            keyspace.select(*database);
            keyspace.open(key).set_string(value, *deadline);
            keyspace.commit();
        }
        let options = Options { segment_bytes: 1 << 20, prefill: false };
        let mut wal = Wal::open(files, 0, options, &Helpers::manual()).unwrap();
        wal.append(keyspace.journal.records(), keyspace.journal.sequence(), PAST).unwrap();
        wal.sync().unwrap();
    }
    dir.write_clock(PAST).unwrap();
    dir.publish(&manifest).unwrap();
    dir
}

fn save(files: &ShardFiles, keyspace: &mut Keyspace) -> Published {
    let keys_by_database = keyspace.sizes().map(|size| size.keys as u64).collect();
    let header =
        Header { sequence: keyspace.journal.sequence(), created_at_ms: PAST, keys_by_database };
    let mut writer = Writer::create(files, header, u64::MAX).unwrap();
    for database in 0..keyspace.database_count() {
        keyspace.select(database);
        let mut block = Vec::new();
        keyspace
            .iter()
            .for_each(|(_, entry)| assert!(save_entry(database, entry, &mut block).is_none()));
        writer.write_block(&block).unwrap();
    }
    writer.finish().unwrap()
}

/// The number of shards and their keys, each of which must be in the shard that owns it.
fn read(dir: &DataDir) -> Result<(u16, Model), Error> {
    let source = Source::open(dir)?;
    let mut model = Model::new();
    for shard in 0..source.partitions() {
        source.visit("reading", shard, &mut |_| {}, |database, key, entry| {
            assert_eq!(owner(hash_slot(key), source.partitions()), shard);
            let value = (entry.string().unwrap().to_vec(), entry.deadline());
            model.insert((database, key.to_vec()), value);
            Ok::<_, Error>(())
        })?;
    }
    Ok((source.partitions(), model))
}

fn inspected(dir: &DataDir) -> Inspection {
    inspect(dir, &mut |_| {}).unwrap()
}

fn flip(dir: &DataDir, path: &Path, offset: u64) {
    let (file, mut byte) = (dir.disk().open_for_writing(path).unwrap(), [0]);
    file.read_at(&mut byte, offset).unwrap();
    file.write_at(&[byte[0] ^ 1], offset).unwrap();
}

/// Runs `trial` with the power cut after 0, 1, 2... operations, until it says that its work ended.
/// It is handed a disk, and a function that arms the cut.
fn at_every_step(trial: impl Fn(&SimulatedDisk, &dyn Fn()) -> bool) {
    for round in 0..2 {
        let ends_within = |operations| {
            let disk = SimulatedDisk::new(operations * 2 + round);
            trial(&disk, &|| disk.cut_power_after(operations))
        };
        assert!((0..1000).find(|&operations| ends_within(operations)) > Some(10));
    }
}

#[test]
fn resharding_keeps_keys_and_deadlines_and_moves_the_sequences_on() {
    let keys = model("value", 0);
    let dir = store(&SimulatedDisk::new(1), "/data", 2, &keys);
    for (shards, random) in [(5, 10), (64, 11), (1, 12), (2, 13)] {
        let transfer = reshard(&dir, &Layout::new(shards, &[]), random, &mut |_| {}).unwrap();
        assert_eq!(read(&dir).unwrap(), (shards, keys.clone()));
        let manifest = manifest_of(&dir).unwrap();
        assert_eq!(count_keys(&dir, &manifest).unwrap(), KEYS as u64);
        assert!(transfer.source.iter().all(|old| old.sequence < manifest.shards[0].sequence));
        assert_eq!(dir.stored_files().unwrap().len(), usize::from(shards));
    }
}

#[test]
fn resharding_refuses_other_databases_and_incomplete_replicas() {
    let dir = store(&SimulatedDisk::new(1), "/data", 1, &model("value", 3));
    let files = dir.stored_files().unwrap();
    assert!(matches!(
        reshard(&dir, &Layout::new(2, &[]), 9, &mut |_| {}),
        Err(Error::OtherDatabase(3))
    ));
    dir.disk().create(&dir.root().join(MARKER)).unwrap();
    assert!(matches!(
        reshard(&dir, &Layout::new(2, &[]), 9, &mut |_| {}),
        Err(Error::CatchingUp(_))
    ));
    assert_eq!(dir.stored_files().unwrap(), files);
}

#[test]
fn a_power_cut_in_resharding_leaves_the_old_or_the_new_and_a_rerun_finishes() {
    let keys = model("value", 0);
    at_every_step(|disk, arm| {
        let dir = store(disk, "/data", 2, &keys);
        arm();
        let ended = reshard(&dir, &Layout::new(3, &[]), 10, &mut |_| {}).is_ok();
        disk.reboot();
        let (shards, found) = read(&dir).unwrap();
        assert!(found == keys && (shards == 3 || shards == 2 && !ended));
        reshard(&dir, &Layout::new(3, &[]), 11, &mut |_| {}).unwrap();
        assert_eq!(read(&dir).unwrap(), (3, keys.clone()));
        assert_eq!(dir.stored_files().unwrap().len(), 3);
        ended
    });
}

#[test]
fn a_power_cut_in_a_backup_leaves_a_whole_one_or_none() {
    let keys = model("value", 2);
    at_every_step(|disk, arm| {
        let dir = store(disk, "/data", 1, &keys);
        let copy = DataDir::new(disk.shared(), "/backups/monday");
        arm();
        let ended = backup(&dir, &copy, &mut |_| {}).is_ok();
        disk.reboot();
        match read(&copy) {
            Err(Error::NoData(_) | Error::Incomplete(_)) if !ended => {}
            found => assert_eq!(found.unwrap(), (1, keys.clone())),
        }
        ended
    });
}

#[test]
fn a_power_cut_in_a_restore_leaves_the_old_or_the_new_and_a_rerun_finishes() {
    let (old, new) = ((2, model("old", 0)), (1, model("new", 2)));
    at_every_step(|disk, arm| {
        let (dir, saved) = (store(disk, "/data", 2, &old.1), store(disk, "/saved", 1, &new.1));
        arm();
        let ended = restore(&saved, &dir, true, 10, &mut |_| {}).is_ok();
        disk.reboot();
        let found = read(&dir).unwrap();
        assert!(found == new || found == old && !ended);
        restore(&saved, &dir, true, 11, &mut |_| {}).unwrap();
        assert_eq!(read(&dir).unwrap(), new);
        assert_eq!(dir.stored_files().unwrap().len(), 1);
        ended
    });
}

#[test]
fn the_clock_and_the_markers_follow_the_data_through_backup_and_restore() {
    let (disk, keys) = (SimulatedDisk::new(1), model("value", 0));
    let dir = store(&disk, "/data", 2, &keys);
    let copy = DataDir::new(disk.shared(), "/copy");
    dir.disk().create(&dir.root().join(MARKER)).unwrap();
    backup(&dir, &copy, &mut |_| {}).unwrap();
    assert!(matches!(backup(&dir, &copy, &mut |_| {}), Err(Error::BackupExists(_))));

    dir.disk().rename(&dir.root().join(MARKER), Path::new("/data/REPLICA_CATCHUP_0000")).unwrap();
    dir.write_clock(FUTURE * 2).unwrap();
    assert_eq!(read(&dir).unwrap().1.len(), KEYS * 2 / 3, "CLOCK is a floor for expiry");
    assert!(matches!(restore(&copy, &dir, false, 9, &mut |_| {}), Err(Error::Occupied(_))));
    restore(&copy, &dir, true, 9, &mut |_| {}).unwrap();
    assert_eq!(read(&dir).unwrap(), (2, keys));
    assert_eq!(inspected(&dir).markers, [MARKER]);
}

#[test]
fn a_torn_tail_is_reported_and_damage_in_one_shard_does_not_hide_another() {
    let dir = store(&SimulatedDisk::new(1), "/data", 2, &model("value", 0));
    let checkpoint =
        dir.shard_files(1, 1).checkpoint(manifest_of(&dir).unwrap().shards[1].sequence);
    flip(&dir, &checkpoint, 150);
    let segment = dir.shard_files(1, 0).segment(1);
    flip(&dir, &segment, 20_000);
    let shards = inspected(&dir).shards;
    assert_eq!(shards[0].as_ref().unwrap().torn_tail.as_ref().unwrap().path, segment);
    assert_eq!(shards[1].as_ref().unwrap_err().path, checkpoint);
}

#[test]
fn a_shard_is_read_again_when_a_server_trims_it_meanwhile() {
    let dir = store(&SimulatedDisk::new(1), "/data", 2, &model("value", 0));
    let mut manifest = manifest_of(&dir).unwrap();
    let (files, mut keyspace) = (dir.shard_files(1, 1), Keyspace::new(1, 0, PAST));
    recover(&dir, &manifest, 1, &mut keyspace, &mut |_, _| {}).unwrap();
    let old_checkpoint = files.checkpoint(manifest.shards[1].sequence);
    let mut covered = vec![old_checkpoint, files.head(1), files.segment(1)];
    manifest.shards[1] = save(&files, &mut keyspace);

    let mut trim = |_| {
        dir.publish(&manifest).unwrap();
        covered.drain(..).for_each(|path| dir.disk().remove(&path).unwrap());
    };
    let shards = inspect(&dir, &mut trim).unwrap().shards;
    assert_eq!(shards.iter().map(|shard| shard.as_ref().unwrap().keys()).sum::<u64>(), KEYS as u64);
    assert_eq!(shards[1].as_ref().unwrap().checkpoint, manifest.shards[1]);
}
