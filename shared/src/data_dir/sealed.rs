//! Small files that are replaced whole: a magic, the format version, 64-bit words and a checksum.
//!
//! Invariant: after a power cut the file holds either its old words or its new ones.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::disk::{Damage, Disk, FORMAT_VERSION, Flaw, checksum};

pub(super) type Magic = [u8; 8];

/// Above CURRENT with the most shards and patterns. Of a longer file, the part that is read fails its
/// checksum.
const MAX_BYTES: usize = 16 << 10;
const VERSION_OFFSET: u64 = size_of::<Magic>() as u64;
const WORDS_OFFSET: u64 = VERSION_OFFSET + 4;

pub(super) fn write(disk: &dyn Disk, path: &Path, magic: Magic, words: &[u64]) -> io::Result<()> {
    let mut bytes = magic.to_vec();
    bytes.extend(FORMAT_VERSION.to_le_bytes());
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    bytes.extend(checksum(0, &bytes).to_le_bytes());

    let draft = path.with_extension("new");
    let file = disk.create(&draft)?;
    file.write_at(&bytes, 0)?;
    file.sync()?;
    disk.rename(&draft, path)?;
    // Sync the directory too, or a power cut can undo the rename.
    disk.sync_dir(super::parent(path))
}

/// What `decode` makes of the file's words, or `None` if there is no such file.
pub(super) fn read<T>(
    disk: &dyn Disk,
    path: &Path,
    magic: Magic,
    decode: impl FnOnce(&[u64]) -> Option<T>,
) -> Result<Option<T>, Damage> {
    let mut bytes = vec![0; MAX_BYTES];
    match disk.open(path).and_then(|file| file.read_at(&mut bytes, 0)) {
        Ok(length) => bytes.truncate(length),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Damage::new(path, 0, error)),
    }
    let cut_short = || Damage::new(path, bytes.len() as u64, "the file ends too early");
    let (covered, &stored) = bytes.split_last_chunk().ok_or_else(cut_short)?;
    let (&found, rest) = covered.split_first_chunk().ok_or_else(cut_short)?;
    let (&version, words) = rest.split_first_chunk().ok_or_else(cut_short)?;
    if magic != found {
        return Err(Damage::new(path, 0, "it does not begin as Ruvio's file of this name does"));
    }
    // The checksum comes before the version, so that a flipped bit does not pass for an upgrade.
    if checksum(0, covered) != u32::from_le_bytes(stored) {
        return Err(Damage::new(path, covered.len() as u64, "the file's checksum is wrong"));
    }
    let version = u32::from_le_bytes(version);
    if version != FORMAT_VERSION {
        return Err(Damage::new(path, VERSION_OFFSET, Flaw::UnknownVersion(version)));
    }
    let (words, remainder) = words.as_chunks();
    let words: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
    match decode(&words) {
        Some(value) if remainder.is_empty() => Ok(Some(value)),
        _ => Err(Damage::new(path, WORDS_OFFSET, "its fields do not fit its length")),
    }
}
