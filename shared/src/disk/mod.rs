//! The file layer under everything that Ruvio stores, so that a test can swap in a disk that fails.
//!
//! Only two calls promise anything after a power cut: [`DiskFile::sync`] for a file's bytes and
//! length, and [`Disk::sync_dir`] for the names in a directory.

mod damage;
mod private;
mod real;
#[cfg(any(test, feature = "simulation"))]
mod simulated;

use std::io;
use std::path::Path;
use std::sync::Arc;

use crc_fast::{CrcAlgorithm, Digest};

pub use damage::{Damage, Flaw};
pub use private::write_private_file;
pub use real::RealDisk;
#[cfg(any(test, feature = "simulation"))]
pub use simulated::SimulatedDisk;

/// The version of the stored formats that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;

pub type SharedDisk = Arc<dyn Disk>;

/// A file system. Its errors, and those of its files, name the path.
pub trait Disk: Send + Sync {
    /// Opens an empty file for reading and writing, by its owner only. Truncates one that exists.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>>;
    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>>;
    /// Opens a file that exists for reading and writing.
    fn open_for_writing(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>>;
    /// The names in a directory, in ascending order.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// Moves a file or directory in one step, replacing a file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file or an empty directory.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Creates whichever of a directory and its parents are missing, for their owner only.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    /// Makes the names in a directory durable. Its own name belongs to its parent.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
}

/// An open file. It has no cursor, so threads can share it.
#[expect(clippy::len_without_is_empty, reason = "the length is a system call, as on `Metadata`")]
pub trait DiskFile: Send + Sync {
    /// Fills `buffer` and gives the number of bytes read, which is less only at the file's end.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Writes all of `head` and then all of `body`. After an error, any prefix may be there.
    fn write_pair_at(&self, head: &[u8], body: &[u8], offset: u64) -> io::Result<()>;
    fn len(&self) -> io::Result<u64>;
    fn set_len(&self, len: u64) -> io::Result<()>;
    /// Grows the file to at least `len` bytes, with zeros for which the disk has set space aside.
    fn reserve(&self, len: u64) -> io::Result<()>;
    /// Makes the bytes and the length durable. After an error they may be lost for good, although
    /// reads still show them and the next sync succeeds.
    fn sync(&self) -> io::Result<()>;
    /// Drops the cached pages that are not waiting to be written, so that reads see the disk.
    fn forget_cache(&self) -> io::Result<()>;

    /// Writes all of `bytes`. After an error, any prefix may be there.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_pair_at(&[], bytes, offset)
    }
}

/// The CRC-32C of `salt`, as eight little-endian bytes, followed by `bytes`.
pub fn checksum(salt: u64, bytes: &[u8]) -> u32 {
    let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
    digest.update(&salt.to_le_bytes());
    digest.update(bytes);
    digest.finalize() as u32
}

/// Says what was being done to which path, and keeps the error's kind.
fn explain(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_crc32c_of_the_salt_and_the_bytes() {
        assert_eq!(checksum(u64::from_le_bytes(*b"12345678"), b"9"), 0xE306_9283);
    }

    fn behaves_as_a_file_system(disk: &dyn Disk, root: &Path) {
        let dir = root.join("a/b");
        let (first, second) = (dir.join("first"), dir.join("second"));
        disk.create_dir(&dir).unwrap();
        disk.create_dir(&dir).unwrap();
        let file = disk.create(&first).unwrap();
        file.write_pair_at(b"ab", b"cd", 1).unwrap();
        file.reserve(7).unwrap();
        file.reserve(2).unwrap();
        file.sync().unwrap();
        file.forget_cache().unwrap();
        disk.rename(&first, &second).unwrap();
        disk.sync_dir(&dir).unwrap();
        assert_eq!(disk.list(&dir).unwrap(), ["second"]);

        let reader = disk.open(&second).unwrap();
        let mut buffer = [9; 8];
        assert_eq!(reader.read_at(&mut buffer, 0).unwrap(), 7);
        assert_eq!(&buffer, b"\0abcd\0\0\x09");
        assert!(reader.write_at(b"x", 0).is_err());
        disk.open_for_writing(&second).unwrap().set_len(3).unwrap();
        assert_eq!(reader.len().unwrap(), 3);
        assert_eq!(disk.create(&second).unwrap().len().unwrap(), 0);

        assert!(disk.remove(&dir).is_err());
        disk.remove(&second).unwrap();
        disk.remove(&dir).unwrap();
        let missing = disk.open(&second).err().unwrap();
        assert_eq!(missing.kind(), io::ErrorKind::NotFound);
        assert!(missing.to_string().contains("a/b/second"), "{missing}");
    }

    #[test]
    fn the_real_and_the_simulated_disk_agree() {
        behaves_as_a_file_system(&RealDisk, tempfile::tempdir().unwrap().path());
        behaves_as_a_file_system(&SimulatedDisk::new(1), Path::new("/"));
    }
}
