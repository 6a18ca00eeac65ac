//! Turns a slice of the log into one subscriber's frames. All of it runs on the helper thread.
//!
//! Invariant: a slice holds all the events of each record that it covers.

use std::io::Write;

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::resp::{Protocol, Reply};

use super::options::{Cursor, Filter};
use crate::acl::User;
use crate::codec::Malformed;
use crate::keyspace::{Digest, Effect};
use crate::persistence::wal::{Lost, Records, Tail};

/// About how much of the log is read for one subscriber before the next has its turn.
const SLICE_BYTES: usize = 256 << 10;

const TRIMMED: &str = "the cursor is older than the retained log";
const UNREADABLE: &str = "the log after the cursor cannot be read";

pub(super) struct Reader {
    files: ShardFiles,
    tail: Option<Tail>,
    pub(super) view: View,
}

/// Decides which events a subscriber is sent, and how they are written.
pub(super) struct View {
    filter: Filter,
    pub(super) protocol: Protocol,
    /// `None` if it may read every key.
    pub(super) user: Option<User>,
}

pub(super) struct Slice {
    pub(super) frames: Vec<u8>,
    /// Behind the last record that it covers.
    pub(super) end: Cursor,
    /// Why the stream cannot go on from there.
    pub(super) loss: Option<&'static str>,
}

impl Reader {
    pub(super) fn new(files: ShardFiles, filter: Filter) -> Self {
        Self { files, tail: None, view: View { filter, protocol: Protocol::default(), user: None } }
    }

    /// Reads on after `from`, no further than record `through`.
    pub(super) fn read(&mut self, from: Cursor, through: u64) -> Slice {
        let mut slice = Slice { frames: Vec::new(), end: from, loss: None };
        match self.fill(&mut slice, through) {
            Ok(()) => {}
            Err(Lost::Trimmed(_)) => slice.loss = Some(TRIMMED),
            Err(Lost::Damage(damage)) => slice.give_up(&damage),
        }
        slice
    }

    fn fill(&mut self, slice: &mut Slice, through: u64) -> Result<(), Lost> {
        let position = slice.end.sequence;
        // It is ahead if its last slice was thrown away.
        let tail = match self.tail.take().filter(|tail| tail.position() == position) {
            Some(tail) => tail,
            None => Tail::open(self.files.clone(), position)?,
        };
        self.tail.insert(tail).read(through, SLICE_BYTES, |records| {
            if slice.loss.is_none()
                && let Err(flaw) = self.view.add(records, slice)
            {
                slice.give_up(&flaw);
            }
        })
    }
}

impl Slice {
    fn give_up(&mut self, cause: &dyn std::fmt::Display) {
        log::warn!("a change stream ends at {}, and its client must reload: {cause}", self.end);
        self.loss = Some(UNREADABLE);
    }
}

impl View {
    fn add(&self, records: Records, slice: &mut Slice) -> Result<(), Malformed> {
        let mut digest = Digest::default();
        for (sequence, record) in records.iter() {
            let effects = digest.of(record)?;
            slice.end.sequence = sequence;
            for effect in effects.filter(|effect| self.shows(effect)) {
                self.write(&effect, slice.end, &mut Reply::new(&mut slice.frames, self.protocol));
            }
        }
        Ok(())
    }

    fn shows(&self, effect: &Effect) -> bool {
        let (command, arguments) = super::subscription();
        self.filter.admits(effect)
            && (self.user.as_ref().zip(effect.key))
                .is_none_or(|(user, key)| user.may_read_key(command, arguments, key))
    }

    fn write(&self, effect: &Effect, cursor: Cursor, frame: &mut Reply) {
        frame.push(6);
        frame.bulk("change");
        frame
            .bulk_from(|text| write!(text.buffer(), "{cursor}").expect("a vector takes any bytes"));
        frame.count(effect.database);
        frame.bulk(effect.kind);
        frame.bulk_or_null(effect.key);
        frame.bulk_or_null(self.filter.wants_values.then(|| effect.value()).flatten());
    }
}
