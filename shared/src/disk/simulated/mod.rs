//! A disk in memory that loses, at a power cut, whatever a real one is allowed to lose.
//!
//! The same seed and the same calls give the same result. Only `/` exists at first.

mod content;
mod names;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;

use self::content::{Content, Luck};
use self::names::{Names, Node};
use super::{Disk, DiskFile, SharedDisk, explain};

/// Clones are handles to one disk.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

struct State {
    rng: Rng,
    names: Names,
    files: Vec<Content>,
    operations: u64,
    /// The number of the last operation that has power.
    power_until: u64,
    boots: u64,
    capacity: Option<u64>,
    failing_writes: bool,
    failing_syncs: bool,
}

struct SimulatedFile {
    disk: SimulatedDisk,
    path: PathBuf,
    file: usize,
    boot: u64,
    writable: bool,
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            rng: Rng::with_seed(seed),
            names: Names::default(),
            files: Vec::new(),
            operations: 0,
            power_until: u64::MAX,
            boots: 0,
            capacity: None,
            failing_writes: false,
            failing_syncs: false,
        })))
    }

    pub fn shared(&self) -> SharedDisk {
        Arc::new(self.clone())
    }

    /// How many calls the disk and its files have had so far.
    pub fn operations(&self) -> u64 {
        self.state().operations
    }

    /// Lets this many more calls through. All later ones fail until [`Self::reboot`].
    pub fn cut_power_after(&self, operations: u64) {
        let mut state = self.state();
        state.power_until = state.operations.saturating_add(operations);
    }

    /// Drops, keeps or tears each unsynced page, and drops or keeps each unsynced change of a name
    /// or a length. Then the power is back, and the files that were open are dead.
    pub fn reboot(&self) {
        let state = &mut *self.state();
        state.names.lose_power(&mut Luck::new(state.rng.fork()));
        for file in &mut state.files {
            file.lose_power(&mut Luck::new(state.rng.fork()));
        }
        state.power_until = u64::MAX;
        state.boots += 1;
    }

    /// While on, each write stores a random prefix of its bytes and fails.
    pub fn fail_writes(&self, failing: bool) {
        self.state().failing_writes = failing;
    }

    /// While on, each sync fails. A file's unsynced pages then stay readable but are never stored.
    pub fn fail_syncs(&self, failing: bool) {
        self.state().failing_syncs = failing;
    }

    /// Refuses to let the files grow beyond `bytes` in all.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.state().capacity = bytes;
    }

    /// The total length of the files that have a name.
    pub fn used_bytes(&self) -> u64 {
        self.state().used_bytes()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no disk operation panics")
    }

    fn operate<T>(
        &self,
        action: &str,
        path: &Path,
        operation: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut state = self.state();
        state.operations += 1;
        let powered = state.operations <= state.power_until;
        let result = if powered { operation(&mut state) } else { Err(power_cut()) };
        result.map_err(|error| explain(action, path, error))
    }

    fn open_file(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn DiskFile>> {
        self.operate("open", path, |state| match state.names.get(&state.names.name(path)?) {
            Some(Node::File(file)) => Ok(self.handle(path, file, state.boots, writable)),
            Some(Node::Dir(_)) => Err(ErrorKind::IsADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        })
    }

    fn handle(&self, path: &Path, file: usize, boot: u64, writable: bool) -> Arc<dyn DiskFile> {
        Arc::new(SimulatedFile { disk: self.clone(), path: path.to_owned(), file, boot, writable })
    }
}

fn power_cut() -> io::Error {
    io::Error::other("the power was cut")
}

fn input_output_error() -> io::Error {
    nix::errno::Errno::EIO.into()
}

impl State {
    fn used_bytes(&self) -> u64 {
        let length = |node| match node {
            Node::File(file) => self.files[file].bytes().len() as u64,
            Node::Dir(_) => 0,
        };
        self.names.nodes().map(length).sum()
    }

    /// The greatest length that `file` has room for.
    fn room(&self, file: usize) -> u64 {
        let len = self.files[file].bytes().len() as u64;
        self.capacity.map_or(u64::MAX, |capacity| len + capacity.saturating_sub(self.used_bytes()))
    }

    fn set_len(&mut self, file: usize, len: u64) -> io::Result<()> {
        if len > self.room(file) {
            return Err(nix::errno::Errno::ENOSPC.into());
        }
        self.files[file].set_len(len as usize);
        Ok(())
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        self.operate("create", path, |state| {
            let name = state.names.name(path)?;
            let file = match state.names.get(&name) {
                Some(Node::File(file)) => file,
                Some(Node::Dir(_)) => return Err(ErrorKind::IsADirectory.into()),
                None => {
                    state.names.change(vec![(name, Some(Node::File(state.files.len())))]);
                    state.files.push(Content::default());
                    state.files.len() - 1
                }
            };
            state.files[file].set_len(0);
            Ok(self.handle(path, file, state.boots, true))
        })
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        self.open_file(path, false)
    }

    fn open_for_writing(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>> {
        self.open_file(path, true)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.operate("list", dir, |state| Ok(state.names.list(state.names.dir(dir)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.operate("rename", from, |State { names, .. }| {
            let (from, to) = (names.name(from)?, names.name(to)?);
            let node = names.get(&from).ok_or(ErrorKind::NotFound)?;
            names.check_removable(&to)?;
            names.change(vec![(from, None), (to, Some(node))]);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.operate("remove", path, |State { names, .. }| {
            let name = names.name(path)?;
            names.get(&name).ok_or(ErrorKind::NotFound)?;
            names.check_removable(&name)?;
            names.change(vec![(name, None)]);
            Ok(())
        })
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.operate("create", dir, |state| state.names.create_dir(dir))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.operate("sync", dir, |state| {
            if state.failing_syncs {
                return Err(input_output_error());
            }
            state.names.sync(state.names.dir(dir)?);
            Ok(())
        })
    }
}

impl SimulatedFile {
    fn operate<T>(
        &self,
        action: &str,
        operation: impl FnOnce(&mut State) -> io::Result<T>,
    ) -> io::Result<T> {
        self.disk.operate(action, &self.path, |state| {
            if state.boots == self.boot { operation(state) } else { Err(power_cut()) }
        })
    }

    fn modify(
        &self,
        action: &str,
        operation: impl FnOnce(&mut State) -> io::Result<()>,
    ) -> io::Result<()> {
        self.operate(action, |state| {
            if self.writable { operation(state) } else { Err(ErrorKind::PermissionDenied.into()) }
        })
    }
}

impl DiskFile for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.operate("read", |state| {
            let mut rest = state.files[self.file].bytes().get(offset as usize..).unwrap_or(&[]);
            io::Read::read(&mut rest, buffer)
        })
    }

    fn write_pair_at(&self, head: &[u8], body: &[u8], offset: u64) -> io::Result<()> {
        let bytes = [head, body].concat();
        self.modify("write", |state| {
            let room = state.room(self.file).saturating_sub(offset) as usize;
            let (taken, result) = if state.failing_writes {
                (state.rng.usize(..=bytes.len().min(room)), Err(input_output_error()))
            } else if bytes.len() > room {
                (room, Err(nix::errno::Errno::ENOSPC.into()))
            } else {
                (bytes.len(), Ok(()))
            };
            if taken > 0 {
                state.files[self.file].write(&bytes[..taken], offset as usize);
            }
            result
        })
    }

    fn len(&self) -> io::Result<u64> {
        self.operate("measure", |state| Ok(state.files[self.file].bytes().len() as u64))
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.modify("resize", |state| state.set_len(self.file, len))
    }

    fn reserve(&self, len: u64) -> io::Result<()> {
        self.modify("reserve space in", |state| {
            state.set_len(self.file, len.max(state.files[self.file].bytes().len() as u64))
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.operate("sync", |state| {
            if state.failing_syncs {
                state.files[self.file].fail_sync();
                return Err(input_output_error());
            }
            state.files[self.file].sync();
            Ok(())
        })
    }

    fn forget_cache(&self) -> io::Result<()> {
        self.operate("drop the cache of", |state| {
            state.files[self.file].forget_cache();
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn read(disk: &SimulatedDisk, path: &str) -> Option<Vec<u8>> {
        let file = disk.open(path.as_ref()).ok()?;
        let mut bytes = vec![0; file.len().unwrap() as usize];
        file.read_at(&mut bytes, 0).unwrap();
        Some(bytes)
    }

    #[test]
    fn a_power_cut_keeps_what_was_synced_and_any_part_of_the_rest() {
        let mut outcomes = BTreeSet::new();
        for seed in 0..300 {
            let disk = SimulatedDisk::new(seed);
            let file = disk.create("/kept".as_ref()).unwrap();
            file.write_at(&[1; 100], 0).unwrap();
            file.sync().unwrap();
            disk.sync_dir("/".as_ref()).unwrap();
            disk.create("/unsynced".as_ref()).unwrap();
            disk.cut_power_after(1);
            file.write_at(&[2; 200], 100).unwrap();
            assert!(file.sync().is_err());
            disk.reboot();
            assert!(file.len().is_err());
            let bytes = read(&disk, "/kept").unwrap();
            assert_eq!(bytes[..100], [1; 100]);
            let survived = |offset| bytes.get(offset) == Some(&2);
            outcomes.insert((survived(100), survived(299), read(&disk, "/unsynced").is_some()));
        }
        assert_eq!(outcomes.len(), 8);
    }

    #[test]
    fn a_failed_sync_leaves_the_pages_in_the_cache_only() {
        let disk = SimulatedDisk::new(1);
        let file = disk.create("/file".as_ref()).unwrap();
        file.write_at(b"lost", 0).unwrap();
        disk.fail_syncs(true);
        assert!(file.sync().is_err());
        disk.fail_syncs(false);
        file.sync().unwrap();
        assert_eq!(read(&disk, "/file").unwrap(), b"lost");
        file.forget_cache().unwrap();
        assert_eq!(read(&disk, "/file").unwrap(), [0; 4]);
    }

    #[test]
    fn a_full_disk_still_takes_writes_into_reserved_space() {
        let disk = SimulatedDisk::new(1);
        disk.set_capacity(Some(10));
        let file = disk.create("/file".as_ref()).unwrap();
        file.reserve(10).unwrap();
        assert_eq!(file.reserve(11).unwrap_err().kind(), ErrorKind::StorageFull);
        file.write_at(&[1; 10], 0).unwrap();
        assert_eq!(file.write_at(&[1; 2], 9).unwrap_err().kind(), ErrorKind::StorageFull);
    }
}
