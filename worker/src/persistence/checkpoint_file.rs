//! Writes and reads the file that holds one shard's keys at one sequence.
//!
//! ```text
//! file   | magic: 8 | version: 4 | header frame | block frames... | end frame |
//! frame  | kind: 4 | length: 8 | checksum of the body: 4 | checksum of these 16 bytes: 4 | body |
//! ```
//!
//! A frame's last checksum is salted with that of the frame before it, so it also proves the
//! frame's position, and no length is used before it is checked. What blocks hold is not known here.
//!
//! Invariant: a file with a checkpoint's name is complete and synced.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use ruvio_shared::data_dir::{Published, ShardFiles};
use ruvio_shared::disk::{Damage, DiskFile, FORMAT_VERSION, Flaw, checksum};

/// A good size for a block: it takes few calls, and is still in the processor's cache when parsed.
pub(crate) const BLOCK_BYTES: usize = 256 << 10;
/// The most that is left to pile up in the page cache, where it would delay the log's syncs.
const MAX_UNSYNCED_BYTES: u64 = 8 << 20;

const MAGIC: &[u8; 8] = b"RUVIOCKP";
const PREAMBLE_BYTES: usize = 12;
const FRAME_HEAD_BYTES: usize = 20;

type Kind = [u8; 4];
const HEADER: Kind = *b"HEAD";
const BLOCK: Kind = *b"KEYS";
const END: Kind = *b"DONE";

const CUT_SHORT: &str = "the file ends before its end marker";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The last record whose edits the blocks include.
    pub(crate) sequence: u64,
    pub(crate) created_at_ms: u64,
    /// Lets a reader size its tables. It may count expired keys, or be an estimate.
    pub(crate) keys_by_database: Vec<u64>,
}

/// A checkpoint in the making, which is removed if dropped unfinished. A shard has one at a time.
pub(crate) struct Writer {
    files: ShardFiles,
    file: Arc<dyn DiskFile>,
    /// The temporary name, while the file has it.
    partial: Option<PathBuf>,
    published: Published,
    max_bytes: u64,
    synced_bytes: u64,
    salt: u32,
}

impl Writer {
    pub(crate) fn create(files: &ShardFiles, header: Header, max_bytes: u64) -> io::Result<Self> {
        let Header { sequence, created_at_ms, keys_by_database } = header;
        // Every attempt uses one name, so crashes leave at most one such file a shard.
        let partial = files.checkpoint(0).with_extension("partial");
        let keys = keys_by_database.iter().sum();
        let mut writer = Self {
            files: files.clone(),
            file: files.disk.create(&partial)?,
            partial: Some(partial),
            published: Published { sequence, created_at_ms, keys, bytes: 0 },
            max_bytes,
            synced_bytes: 0,
            salt: FORMAT_VERSION,
        };
        writer.append(MAGIC, &FORMAT_VERSION.to_le_bytes())?;
        let fields = [files.history(), files.shard().into(), sequence, created_at_ms];
        let words = fields.into_iter().chain(keys_by_database);
        writer.write_frame(HEADER, &words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())?;
        Ok(writer)
    }

    /// After an error the writer is only good for dropping.
    pub(crate) fn write_block(&mut self, block: &[u8]) -> io::Result<()> {
        self.write_frame(BLOCK, block)?;
        if self.published.bytes - self.synced_bytes >= MAX_UNSYNCED_BYTES {
            self.sync()?;
        }
        Ok(())
    }

    /// Makes the file durable under its final name, and gives its entry for CURRENT.
    pub(crate) fn finish(mut self) -> io::Result<Published> {
        self.write_frame(END, &[])?;
        self.sync()?;
        let partial = self.partial.as_ref().expect("only finishing gives up the temporary name");
        self.files.disk.rename(partial, &self.files.checkpoint(self.published.sequence))?;
        self.partial = None;
        self.files.disk.sync_dir(self.files.checkpoint_dir())?;
        Ok(self.published)
    }

    fn write_frame(&mut self, kind: Kind, body: &[u8]) -> io::Result<()> {
        let mut head = kind.to_vec();
        head.extend((body.len() as u64).to_le_bytes());
        head.extend(checksum(0, body).to_le_bytes());
        self.salt = checksum(self.salt.into(), &head);
        head.extend(self.salt.to_le_bytes());
        self.append(&head, body)
    }

    fn append(&mut self, head: &[u8], body: &[u8]) -> io::Result<()> {
        let end = self.published.bytes + (head.len() + body.len()) as u64;
        if end > self.max_bytes {
            let text = format!("the checkpoint exceeds snapshot_max_bytes ({})", self.max_bytes);
            return Err(io::Error::new(ErrorKind::FileTooLarge, text));
        }
        self.file.write_pair_at(head, body, self.published.bytes)?;
        self.published.bytes = end;
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.sync()?;
        self.synced_bytes = self.published.bytes;
        self.file.forget_cache()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.partial.as_ref().map(|path| self.files.disk.remove(path)) {
            log::warn!("an unfinished checkpoint stays until the next one replaces it: {error}");
        }
    }
}

/// Hands out a checkpoint's blocks, each verified, and holds only one in memory.
pub(crate) struct Reader {
    path: PathBuf,
    file: Arc<dyn DiskFile>,
    file_bytes: u64,
    frame_start: u64,
    position: u64,
    salt: u32,
    body: Vec<u8>,
}

impl Reader {
    /// Opens the checkpoint at `sequence`.
    ///
    /// Its size and time may differ from those in CURRENT: a shard that saves twice at one sequence
    /// replaces the file first. Both files give the same keys.
    pub(crate) fn open(files: &ShardFiles, sequence: u64) -> Result<(Self, Header), Damage> {
        let path = files.checkpoint(sequence);
        let opened = files.disk.open(&path).and_then(|file| Ok((file.len()?, file)));
        let (file_bytes, file) = opened.map_err(|error| match error.kind() {
            ErrorKind::NotFound => Damage::new(&path, 0, "CURRENT names this missing checkpoint"),
            _ => Damage::new(&path, 0, error),
        })?;
        let (salt, body) = (FORMAT_VERSION, Vec::new());
        let mut reader = Self { path, file, file_bytes, frame_start: 0, position: 0, salt, body };
        reader.read_preamble()?;
        let header = reader.read_header(files, sequence)?;
        Ok((reader, header))
    }

    /// The next block, or `None` once the file has proved complete.
    pub(crate) fn next_block(&mut self) -> Result<Option<&[u8]>, Damage> {
        match self.read_frame()? {
            BLOCK => Ok(Some(&self.body)),
            END if self.position == self.file_bytes => Ok(None),
            END => Err(Damage::new(&self.path, self.position, "bytes follow the end marker")),
            _ => Err(self.damage("a frame is neither a block nor the end marker")),
        }
    }

    pub(crate) fn file_bytes(&self) -> u64 {
        self.file_bytes
    }

    /// Blames the frame that was read last.
    pub(crate) fn damage(&self, what: impl Into<Flaw>) -> Damage {
        Damage::new(&self.path, self.frame_start, what)
    }

    fn read_preamble(&mut self) -> Result<(), Damage> {
        let preamble: [u8; PREAMBLE_BYTES] = self.read_array()?;
        match u32::from_le_bytes(field(&preamble, MAGIC.len())) {
            _ if !preamble.starts_with(MAGIC) => Err(self.damage("this is not a checkpoint")),
            FORMAT_VERSION => Ok(()),
            version => Err(self.damage(Flaw::UnknownVersion(version))),
        }
    }

    fn read_header(&mut self, files: &ShardFiles, expected: u64) -> Result<Header, Damage> {
        let kind = self.read_frame()?;
        let (words, rest) = self.body.as_chunks();
        let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
        let (HEADER, [], Some((&[history, shard, sequence, created_at_ms], keys))) =
            (kind, rest, words.split_first_chunk())
        else {
            return Err(self.damage("the first frame is not a header"));
        };
        if (history, shard, sequence) != (files.history(), files.shard().into(), expected) {
            return Err(self.damage(format!(
                "the file has the wrong name, for it holds shard {shard} of history {history:016x} \
                 at sequence {sequence}"
            )));
        }
        Ok(Header { sequence, created_at_ms, keys_by_database: keys.to_vec() })
    }

    /// Leaves the frame's body in `self.body`.
    fn read_frame(&mut self) -> Result<Kind, Damage> {
        self.frame_start = self.position;
        let head: [u8; FRAME_HEAD_BYTES] = self.read_array()?;
        self.salt = checksum(self.salt.into(), &head[..16]);
        if self.salt != u32::from_le_bytes(field(&head, 16)) {
            return Err(self.damage("the checksum of a frame's head is wrong"));
        }
        self.read_body(u64::from_le_bytes(field(&head, 4)))?;
        if checksum(0, &self.body) != u32::from_le_bytes(field(&head, 12)) {
            return Err(self.damage("the checksum of a frame's body is wrong"));
        }
        Ok(field(&head, 0))
    }

    fn read_array<const N: usize>(&mut self) -> Result<[u8; N], Damage> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn read_body(&mut self, length: u64) -> Result<(), Damage> {
        if length > self.file_bytes.saturating_sub(self.position) {
            return Err(self.damage(CUT_SHORT));
        }
        let mut body = std::mem::take(&mut self.body);
        body.resize(length as usize, 0);
        self.fill(&mut body)?;
        self.body = body;
        Ok(())
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<(), Damage> {
        let read = self.file.read_at(buffer, self.position).map_err(|error| self.damage(error))?;
        self.position += read as u64;
        if read < buffer.len() { Err(self.damage(CUT_SHORT)) } else { Ok(()) }
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    *bytes[offset..].first_chunk().expect("a field lies inside its fixed-size structure")
}

#[cfg(test)]
mod tests {
    use ruvio_shared::data_dir::DataDir;
    use ruvio_shared::disk::SimulatedDisk;

    use super::*;

    const BLOCKS: [&[u8]; 3] = [b"first", b"", b"third"];

    fn header() -> Header {
        Header { sequence: 7, created_at_ms: 1000, keys_by_database: vec![2, 0, 1] }
    }

    fn shard(disk: &SimulatedDisk, history: u64, shard: u16) -> ShardFiles {
        let files = DataDir::new(disk.shared(), "/").shard_files(history, shard);
        files.disk.create_dir(files.checkpoint_dir()).unwrap();
        files.disk.sync_dir("/".as_ref()).unwrap();
        files
    }

    fn write(files: &ShardFiles, max_bytes: u64) -> io::Result<Published> {
        let mut writer = Writer::create(files, header(), max_bytes)?;
        BLOCKS.iter().try_for_each(|block| writer.write_block(block))?;
        writer.finish()
    }

    fn read(files: &ShardFiles, sequence: u64) -> Result<Vec<Vec<u8>>, Damage> {
        let (mut reader, found) = Reader::open(files, sequence)?;
        assert_eq!(found, header());
        let mut blocks = Vec::new();
        while let Some(block) = reader.next_block()? {
            blocks.push(block.to_vec());
        }
        Ok(blocks)
    }

    #[test]
    fn a_power_cut_leaves_a_whole_checkpoint_or_none() {
        for cut in 0..100 {
            let disk = SimulatedDisk::new(cut);
            let files = shard(&disk, 1, 0);
            disk.cut_power_after(cut % 20);
            let finished = write(&files, u64::MAX).is_ok();
            assert!(finished || cut % 20 < 19);
            disk.reboot();
            if finished || !files.checkpoints().unwrap().is_empty() {
                assert_eq!(read(&files, 7).unwrap(), BLOCKS);
            }
        }
    }

    #[test]
    fn every_changed_missing_added_or_moved_byte_is_damage() {
        let files = shard(&SimulatedDisk::new(1), 1, 0);
        let mut whole = vec![0; write(&files, u64::MAX).unwrap().bytes as usize];
        files.disk.open(&files.checkpoint(7)).unwrap().read_at(&mut whole, 0).unwrap();
        let refused = |bytes: &[u8]| {
            files.disk.create(&files.checkpoint(7)).unwrap().write_at(bytes, 0).unwrap();
            read(&files, 7).is_err()
        };
        assert!(!refused(&whole));
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1 << (index % 8);
            assert!(refused(&flipped) && refused(&whole[..index]), "byte {index}");
        }
        assert!(refused(&[&whole[..], &[0]].concat()));

        let end = whole.len() - FRAME_HEAD_BYTES;
        let last_block = end - FRAME_HEAD_BYTES - BLOCKS[2].len();
        assert!(refused(&[&whole[..last_block], &whole[end..]].concat()));
    }

    #[test]
    fn a_checkpoint_under_another_name_is_damage() {
        let disk = SimulatedDisk::new(1);
        let files = shard(&disk, 1, 0);
        for (history, number, sequence) in [(2, 0, 7), (1, 1, 7), (1, 0, 8)] {
            write(&files, u64::MAX).unwrap();
            let other = shard(&disk, history, number);
            files.disk.rename(&files.checkpoint(7), &other.checkpoint(sequence)).unwrap();
            let damage = read(&other, sequence).unwrap_err().to_string();
            assert!(damage.contains("the wrong name"), "{damage}");
        }
    }

    #[test]
    fn a_checkpoint_over_the_limit_leaves_no_file() {
        let files = shard(&SimulatedDisk::new(1), 1, 0);
        assert_eq!(write(&files, 120).unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert!(files.disk.list(files.checkpoint_dir()).unwrap().is_empty());
    }
}
