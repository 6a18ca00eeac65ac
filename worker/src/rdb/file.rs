//! Reads what surrounds the values in an RDB file.
//!
//! ```text
//! file   | REDIS0014 or VALKEY080 | records... | END | CRC-64 of all before it: 8 |
//! key    | deadline, idle time and such, each optional | type: 1 | key | value |
//! ```
//!
//! Invariant: [`Record::End`] is given only for a file that is whole, and holds nothing else.

use std::io::{self, Read};

use super::module::{ModuleType, skip_fields};
use super::{Dialect, Error, Input, LIBRARY, read_value};
use crate::keyspace::{Keyspace, UnixMs};

/// In Redis, what modules have attached to the next key. In Valkey, slots that are on their way in.
const KEY_METADATA_OR_SLOT_IMPORT: u8 = 0xf3;
const SLOT_SIZES: u8 = 0xf4;
const DRAFT_LIBRARY: u8 = 0xf6;
const MODULE_DATA: u8 = 0xf7;
const IDLE_TIME: u8 = 0xf8;
const FREQUENCY: u8 = 0xf9;
pub(super) const AUXILIARY: u8 = 0xfa;
pub(super) const DATABASE_SIZES: u8 = 0xfb;
pub(super) const DEADLINE_MS: u8 = 0xfc;
const DEADLINE_SECONDS: u8 = 0xfd;
pub(super) const SELECT: u8 = 0xfe;
pub(super) const END: u8 = 0xff;

const FIRST_WITH_CHECKSUM: u16 = 5;
/// `redis-cli --rdb -` passes on the hexadecimal mark with which a server ends a transfer.
const TRANSFER_MARK_BYTES: usize = 40;

const AN_AOF: &str = "an AOF, or a part of one; let Redis load it, and take an RDB file with SAVE";

/// How other files begin, and what they are.
const LOOKALIKES: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"BZh", "compressed with bzip2; unpack it first"),
    (b"PK\x03\x04", "a zip archive; unpack it first"),
    (b"*", AN_AOF),
    (b"#TS:", AN_AOF),
    (b"file ", AN_AOF),
    (b"RUVIO", "a file of a Ruvio data directory; see ruvio-ctl restore"),
];

/// Each text goes on from the file's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("is {0}")]
    Other(&'static str),
    #[error("is in version {0} of the format, which is newer than Redis 8.8's and Valkey 9.1's")]
    Newer(u16),
    #[error("is cut short: it ends before its end marker and checksum")]
    Truncated,
    #[error("is damaged: its checksum is wrong")]
    Checksum,
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("cannot be read past byte {0}: {1}")]
    Unreadable(u64, Error),
}

pub(crate) enum Record {
    /// Its value must be read next.
    Key(Key),
    Library(Vec<u8>),
    /// What the module of this name stores outside any key.
    ModuleData(String),
    End,
}

#[derive(Default)]
pub(crate) struct Key {
    pub(crate) database: u64,
    pub(crate) deadline: Option<UnixMs>,
    /// Whether a module has attached data to it, which was skipped.
    pub(crate) has_metadata: bool,
    code: u8,
}

pub(crate) struct FileReader<R> {
    input: Input<R>,
    dialect: Dialect,
    database: u64,
    /// How many keys the file claims for database 0.
    pub(crate) claimed_keys: u64,
}

impl<R: Read> FileReader<R> {
    pub(crate) fn open(source: R) -> Result<Self, FileError> {
        let mut input = Input::new(source);
        let mut magic = Vec::new();
        while magic.len() < b"REDIS0014".len() {
            match input.byte() {
                Err(Error::Truncated) => break,
                byte => magic.push(byte.map_err(|error| FileError::at(&input, error))?),
            }
        }
        Ok(Self { input, dialect: identify(&magic)?, database: 0, claimed_keys: 0 })
    }

    pub(crate) fn position(&self) -> u64 {
        self.input.position()
    }

    /// The name of a key is left in `name`.
    pub(crate) fn next(&mut self, name: &mut Vec<u8>) -> Result<Record, FileError> {
        match self.read_record(name).map_err(|error| FileError::at(&self.input, error))? {
            Some(Record::End) => self.read_end().map(|()| Record::End),
            Some(record) => Ok(record),
            None => Err(FileError::Other(AN_AOF)),
        }
    }

    /// See [`read_value`]. After the inner error, the file can be read on.
    pub(crate) fn value(
        &mut self,
        key: &Key,
        name: &[u8],
        keyspace: &mut Keyspace,
    ) -> Result<Result<Option<&'static str>, Error>, FileError> {
        match read_value(&mut self.input, self.dialect, key.code, keyspace, name, key.deadline) {
            Err(error) if !error.is_skipped() => Err(FileError::at(&self.input, error)),
            outcome => Ok(outcome),
        }
    }

    /// Gives `None` if the file says that it is the base of an AOF, and so lacks later writes.
    fn read_record(&mut self, name: &mut Vec<u8>) -> Result<Option<Record>, Error> {
        let (input, mut key) = (&mut self.input, Key::default());
        Ok(Some(loop {
            match input.byte()? {
                END => break Record::End,
                SELECT => self.database = input.length()?,
                DEADLINE_MS => key.deadline = deadline(input.time()?),
                DEADLINE_SECONDS => {
                    key.deadline = deadline(i64::from(i32::from_le_bytes(input.array()?)) * 1000);
                }
                DATABASE_SIZES => {
                    let (keys, _deadlines) = (input.length()?, input.length()?);
                    if self.database == 0 {
                        self.claimed_keys = keys;
                    }
                }
                AUXILIARY => {
                    let is_about_aof = matches!(input.string()?, b"aof-base" | b"aof-preamble");
                    if input.string()? == b"1" && is_about_aof {
                        return Ok(None);
                    }
                }
                FREQUENCY => _ = input.byte()?,
                IDLE_TIME => skip_lengths(input, 1)?,
                SLOT_SIZES => skip_lengths(input, 3)?,
                KEY_METADATA_OR_SLOT_IMPORT if matches!(self.dialect, Dialect::Valkey(_)) => {
                    let _job = input.string()?;
                    let ranges = input.length()?;
                    skip_lengths(input, ranges.saturating_mul(2))?;
                }
                KEY_METADATA_OR_SLOT_IMPORT => {
                    for _ in 0..input.length()? {
                        let _class: [u8; 4] = input.array()?;
                        skip_fields(input)?;
                        key.has_metadata = true;
                    }
                }
                MODULE_DATA => {
                    let id = input.length()?;
                    skip_fields(input)?;
                    break Record::ModuleData(ModuleType(id).name());
                }
                DRAFT_LIBRARY => {
                    return Err(Error::Damaged("a function is from a preview of Redis 7.0"));
                }
                LIBRARY => break Record::Library(input.string()?.to_vec()),
                code => {
                    input.string_into(name)?;
                    break Record::Key(Key { database: self.database, code, ..key });
                }
            }
        }))
    }

    fn read_end(&mut self) -> Result<(), FileError> {
        if !matches!(self.dialect, Dialect::Redis(..FIRST_WITH_CHECKSUM)) {
            let computed = self.input.checksum();
            let stored = self.input.array().map_err(|error| FileError::at(&self.input, error))?;
            if ![0, computed].contains(&u64::from_le_bytes(stored)) {
                return Err(FileError::Checksum);
            }
        }
        match self.is_all_read() {
            Ok(true) => Ok(()),
            Ok(false) | Err(Error::Truncated) => {
                Err(FileError::Other("more than an RDB file: bytes follow its checksum"))
            }
            Err(error) => Err(FileError::at(&self.input, error)),
        }
    }

    fn is_all_read(&mut self) -> Result<bool, Error> {
        if self.input.is_at_end()? {
            return Ok(true);
        }
        let mark: [u8; TRANSFER_MARK_BYTES] = self.input.array()?;
        Ok(mark.iter().all(u8::is_ascii_hexdigit) && self.input.is_at_end()?)
    }
}

impl FileError {
    fn at(input: &Input<impl Read>, error: Error) -> Self {
        match error {
            Error::Truncated => Self::Truncated,
            Error::Io(error) => Self::Io(error),
            error => Self::Unreadable(input.position(), error),
        }
    }
}

fn identify(magic: &[u8]) -> Result<Dialect, FileError> {
    let Some(digits) = magic.strip_prefix(b"REDIS").or(magic.strip_prefix(b"VALKEY")) else {
        let lookalike = LOOKALIKES.iter().find(|(start, _)| magic.starts_with(start));
        let unknown = if magic.is_empty() { "empty" } else { "not an RDB file" };
        return Err(FileError::Other(lookalike.map_or(unknown, |(_, what)| what)));
    };
    match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
        _ if magic.len() < b"REDIS0014".len() => Err(FileError::Truncated),
        None | Some(0) => Err(FileError::Other("not an RDB file")),
        Some(version) => Dialect::of_version(version).ok_or(FileError::Newer(version)),
    }
}

/// As in Redis, -1 means none, and any other time before 1970 has passed.
fn deadline(unix_ms: i64) -> Option<UnixMs> {
    (unix_ms != -1).then_some(unix_ms.max(1).cast_unsigned())
}

fn skip_lengths(input: &mut Input<impl Read>, count: u64) -> Result<(), Error> {
    (0..count).try_for_each(|_| input.length().map(drop))
}
