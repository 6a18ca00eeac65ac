//! Builds a data directory from an RDB file, in one pass and with one value in memory at a time.
//!
//! Invariant: CURRENT is written last, once the file's checksum has held, and whatever the file
//! holds is then in the directory, has expired, or has been named.

use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::path::Path;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry::{Occupied, Vacant};
use rapidhash::quality::RandomState;
use ruvio_shared::data_dir::{CURRENT, DataDir, Manifest};
use ruvio_shared::settings::Settings;

use super::layout::quoted;
use super::rewrite::Output;
use super::{Error, Layout, Omissions, Progress, Step, occupant};
use crate::clock;
use crate::commands::Shelf;
use crate::keyspace::{Entry, Keyspace};
use crate::persistence::checkpoint_file::Header;
use crate::rdb;
use crate::rdb::file::{FileError, FileReader, Key, Record};
use crate::store::debris;

/// How much of the file is read between two reports of progress.
const STEP_BYTES: u64 = 1 << 20;

/// An RDB file that is yet to be read.
pub struct RdbFile<'a> {
    path: &'a Path,
    reader: FileReader<File>,
    /// Zero for a pipe.
    bytes: u64,
}

/// How an import is to be done.
pub struct Import<'a> {
    pub layout: &'a Layout,
    /// Those of the server to be, for its limits.
    pub settings: &'a Settings,
    /// Whether to go on without what cannot be carried.
    pub leaves_out: bool,
    /// Names the new history.
    pub random: u64,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub keys: u64,
    pub expired_keys: u64,
    pub libraries: u64,
    pub written_bytes: u64,
    pub omissions: Omissions,
}

impl<'a> RdbFile<'a> {
    /// Refuses what does not begin as one.
    pub fn open(path: &'a Path) -> Result<Self, Error> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (bytes, file) = opened.map_err(|error| bad_file(path, &FileError::Io(error)))?;
        let reader = FileReader::open(file).map_err(|error| bad_file(path, &error))?;
        Ok(Self { path, reader, bytes })
    }
}

fn bad_file(path: &Path, error: &FileError) -> Error {
    Error::BadFile(path.to_owned(), error.to_string())
}

impl Import<'_> {
    /// Fills `dir`, which must hold no data, and holds none after an error.
    pub fn run(&self, file: RdbFile, dir: &DataDir, progress: Progress) -> Result<Imported, Error> {
        if let Some(found) = occupant(dir)? {
            return Err(Error::ImportExists(found));
        }
        dir.create()?;
        let outcome = Importer::new(self, file, dir).run(progress);
        if outcome.is_err() {
            // Should this fail too, a server refuses the directory, and the first error says more.
            _ = clear(dir);
        }
        outcome
    }
}

fn clear(dir: &DataDir) -> io::Result<()> {
    match dir.disk().remove(&dir.root().join(CURRENT)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => dir.stored_files()?.iter().try_for_each(|path| dir.disk().remove(path)),
    }
}

struct Importer<'a> {
    import: &'a Import<'a>,
    file: RdbFile<'a>,
    target: Target<'a>,
    /// Holds each value between its reading and its writing.
    scratch: Keyspace,
    shelf: Shelf<'a>,
    seen: SeenKeys,
    imported: Imported,
}

impl<'a> Importer<'a> {
    fn new(import: &'a Import, file: RdbFile<'a>, dir: &'a DataDir) -> Self {
        let (&Import { layout, settings, random, .. }, now) = (import, clock::now());
        let mut scratch = Keyspace::new(1, fastrand::u64(..), now);
        scratch.limits = settings.into();
        let mut manifest = Manifest::successor(layout.partitions(), 0, random);
        manifest.hot_keys.clone_from(&layout.hot_keys);
        let target = Target { dir, manifest, created_at_ms: now, outputs: Vec::new() };
        let (shelf, imported) = (Shelf::new(settings), Imported::default());
        Self { import, file, target, scratch, shelf, seen: SeenKeys::default(), imported }
    }

    fn run(mut self, progress: Progress) -> Result<Imported, Error> {
        let (mut name, mut next_step) = (Vec::new(), 0);
        loop {
            let RdbFile { path, reader, bytes } = &mut self.file;
            let done_bytes = reader.position();
            if done_bytes >= next_step {
                next_step = done_bytes + STEP_BYTES;
                let total_bytes = done_bytes.max(*bytes);
                progress(Step { task: "importing", shard: None, done_bytes, total_bytes });
            }
            match reader.next(&mut name).map_err(|error| bad_file(path, &error))? {
                Record::Key(key) => self.add_key(&key, &name)?,
                Record::Library(code) => self.add_library(&code),
                Record::ModuleData(module) => {
                    self.imported.omissions.add("a module has data outside any key", || module);
                }
                Record::End => return self.finish(),
            }
        }
    }

    fn add_key(&mut self, key: &Key, name: &[u8]) -> Result<(), Error> {
        let read = self.file.reader.value(key, name, &mut self.scratch);
        let read = read.map_err(|error| bad_file(self.file.path, &error))?;
        let mut omit = |cause: &str| {
            self.imported.omissions.add(cause, || match key.database {
                0 => quoted(name),
                database => format!("{} in database {database}", quoted(name)),
            });
        };
        let has_expired = key.deadline.is_some_and(|deadline| deadline < self.scratch.now());
        match (read, self.scratch.peek(name)) {
            (Err(rdb::Error::Empty), _) => {}
            (Err(rdb::Error::TooLong(_)), _) if !has_expired => {
                omit("the value, or a member of it, is longer than --max-value-bytes");
            }
            (Err(error), _) if !has_expired => omit(&error.to_string()),
            (Err(_), _) | (_, None) => self.imported.expired_keys += 1,
            (Ok(lost), Some(entry)) => match self.import.partition_for(key, name, entry) {
                Err(cause) => omit(cause),
                Ok(_) if !self.seen.insert(key.database, name) => {
                    omit("the key has come before, and only its first value can be carried");
                }
                Ok(partition) => {
                    let lost = lost
                        .into_iter()
                        .chain(key.has_metadata.then_some("what a module has attached"));
                    lost.for_each(|it| omit(&format!("the key can be carried, but not {it}")));
                    let outputs = self.target.outputs(self.file.reader.claimed_keys)?;
                    outputs[partition].add(key.database as usize, entry)?;
                    self.imported.keys += 1;
                }
            },
        }
        self.scratch.open(name).remove();
        debris::clear(usize::MAX);
        Ok(())
    }

    fn add_library(&mut self, code: &[u8]) {
        if let Err(refusal) = self.shelf.add(code) {
            let first_line = code.split(|&byte| byte == b'\n').next().unwrap_or_default();
            let example = || format!("{}: {}", quoted(first_line), quoted(refusal.text()));
            self.imported.omissions.add("the library does not load", example);
        }
    }

    fn finish(mut self) -> Result<Imported, Error> {
        if !self.import.leaves_out && !self.imported.omissions.is_empty() {
            return Err(Error::Uncarried(self.imported.omissions));
        }
        let outputs = self.target.outputs(0)?;
        outputs[0].add_libraries(self.shelf.libraries())?;
        self.imported.libraries = self.shelf.libraries().iter().len() as u64;
        self.imported.written_bytes = self.target.publish()?;
        Ok(self.imported)
    }
}

impl Import<'_> {
    /// Where the key goes, or else why a server could not serve it.
    fn partition_for(&self, key: &Key, name: &[u8], entry: &Entry) -> Result<usize, &'static str> {
        let (protocol, partition) = (&self.settings.protocol, self.layout.partition_of(name));
        if key.database > 0 && self.layout.shards > 1 {
            Err("the key is outside database 0, the only one that several shards have")
        } else if key.database >= protocol.databases as u64 {
            Err("the key is in a database beyond --databases")
        } else if name.len() > protocol.max_key_bytes {
            Err("the key is longer than --max-key-bytes")
        } else if partition == self.layout.shards && entry.string().is_err() {
            Err("the key matches --hot-keys, but is no string")
        } else {
            Ok(partition.into())
        }
    }
}

/// A fingerprint of each key, of 128 bits, so that no two of any real file are the same by chance.
#[derive(Default)]
struct SeenKeys {
    hashers: [RandomState; 2],
    fingerprints: HashTable<[u64; 2]>,
}

impl SeenKeys {
    /// Whether the key is new.
    fn insert(&mut self, database: u64, name: &[u8]) -> bool {
        let ours = self.hashers.each_ref().map(|hasher| hasher.hash_one((database, name)));
        match self.fingerprints.entry(ours[0], |theirs| *theirs == ours, |theirs| theirs[0]) {
            Vacant(place) => place.insert(ours),
            Occupied(_) => return false,
        };
        true
    }
}

/// The directory, with the checkpoints that are being written.
struct Target<'a> {
    dir: &'a DataDir,
    manifest: Manifest,
    created_at_ms: u64,
    outputs: Vec<Output>,
}

impl Target<'_> {
    /// They are begun as late as this, when the file has said how many keys to expect.
    fn outputs(&mut self, claimed_keys: u64) -> io::Result<&mut [Output]> {
        if self.outputs.is_empty() {
            let (created_at_ms, shards) = (self.created_at_ms, self.manifest.shard_count());
            for (shard, empty) in self.manifest.entries() {
                let share = if shard < shards { claimed_keys / u64::from(shards) } else { 0 };
                let header = Header {
                    sequence: empty.sequence,
                    created_at_ms,
                    keys_by_database: vec![share],
                };
                let files = self.dir.shard_files(self.manifest.history, shard);
                self.outputs.push(Output::begin(&files, header)?);
            }
        }
        Ok(&mut self.outputs)
    }

    /// Gives the size of the checkpoints.
    fn publish(mut self) -> io::Result<u64> {
        self.manifest.shards =
            self.outputs.into_iter().map(Output::finish).collect::<io::Result<_>>()?;
        self.dir.publish(&self.manifest)?;
        Ok(self.manifest.shards.iter().map(|shard| shard.bytes).sum())
    }
}
