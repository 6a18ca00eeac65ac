//! Writes an RDB file, laid out as [`super::file`] reads it.
//!
//! Invariant: the file claims the oldest version that holds its values, so the most servers load it.

use std::io::{self, Write};

use super::file::{AUXILIARY, DATABASE_SIZES, DEADLINE_MS, END, SELECT};
use super::{Encoding, LIBRARY, Output, write_value};
use crate::keyspace::{Entry, UnixMs};

const OLDEST_WRITTEN: u16 = 9;
const FIRST_WITH_LIBRARIES: u16 = 10;

/// What must be known of all keys before the first is written.
pub(crate) struct Survey {
    /// The oldest version of the format that can hold everything.
    pub(crate) version: u16,
    /// How many keys each database has, and how many of them have deadlines.
    sizes: Vec<(u64, u64)>,
}

impl Survey {
    pub(crate) fn new() -> Self {
        Self { version: OLDEST_WRITTEN, sizes: Vec::new() }
    }

    pub(crate) fn add_library(&mut self) {
        self.version = self.version.max(FIRST_WITH_LIBRARIES);
    }

    pub(crate) fn add_key(&mut self, database: usize, entry: &Entry, now: UnixMs) {
        self.version = self.version.max(Encoding::of(entry, now).version);
        self.sizes.resize(self.sizes.len().max(database + 1), (0, 0));
        self.sizes[database].0 += 1;
        self.sizes[database].1 += u64::from(entry.deadline().is_some());
    }
}

pub(crate) struct FileWriter<'a, W> {
    output: Output<W>,
    survey: &'a Survey,
    database: Option<usize>,
}

impl<'a, W: Write> FileWriter<'a, W> {
    pub(crate) fn new(sink: W, survey: &'a Survey) -> Self {
        let mut output = Output::new(sink);
        output.raw(format!("REDIS{:04}", survey.version).as_bytes());
        output.byte(AUXILIARY).string(b"ruvio-ver").string(env!("CARGO_PKG_VERSION").as_bytes());
        Self { output, survey, database: None }
    }

    pub(crate) fn add_library(&mut self, code: &[u8]) {
        self.output.byte(LIBRARY).string(code);
    }

    pub(crate) fn add_key(&mut self, database: usize, key: &[u8], entry: &Entry, now: UnixMs) {
        if self.database.replace(database) != Some(database) {
            let (keys, deadlines) = self.survey.sizes[database];
            self.output.byte(SELECT).count(database);
            self.output.byte(DATABASE_SIZES).length(keys).length(deadlines);
        }
        if let Some(deadline) = entry.deadline() {
            self.output.byte(DEADLINE_MS).time(deadline);
        }
        let encoding = Encoding::of(entry, now);
        self.output.byte(encoding.code).string(key);
        write_value(&mut self.output, entry, encoding, now);
    }

    /// Whether [`Self::finish`] will fail.
    pub(crate) fn has_failed(&self) -> bool {
        self.output.has_failed()
    }

    pub(crate) fn finish(mut self) -> io::Result<W> {
        self.output.byte(END);
        self.output.finish()
    }
}
