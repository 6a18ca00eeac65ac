//! Turns a slice of the log into one subscriber's frames. All of it runs on the helper thread.
//!
//! Invariant: slices follow each other without a gap, and end between two events.

use std::collections::VecDeque;
use std::io::Write;

use ruvio_shared::data_dir::ShardFiles;
use ruvio_shared::resp::{Protocol, Reply};

use super::options::{Cursor, Filter};
use crate::acl::User;
use crate::codec::Malformed;
use crate::keyspace::{Digest, Effect};
use crate::persistence::wal::{Lost, Records, Tail};

/// About how much of the log is read for one subscriber before the next has its turn, and about
/// how much it is handed at a time.
const SLICE_BYTES: usize = 256 << 10;

const TRIMMED: &str = "the cursor is older than the retained log";
const UNREADABLE: &str = "the log after the cursor cannot be read";

pub(super) struct Reader {
    files: ShardFiles,
    tail: Option<Tail>,
    view: View,
    /// What the last read made beyond its first slice.
    ready: VecDeque<Slice>,
}

/// Decides which events a subscriber is sent, and how they are written.
struct View {
    filter: Filter,
    protocol: Protocol,
    /// `None` if it may read every key.
    user: Option<User>,
}

/// A point in the stream, which may lie inside a huge record.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// Behind the last record that is complete.
    pub(super) cursor: Cursor,
    /// How many effects of the next one have been dealt with.
    pub(super) effects: usize,
}

pub(super) struct Slice {
    pub(super) frames: Vec<u8>,
    pub(super) end: Place,
    /// Why the stream cannot go on from there.
    pub(super) loss: Option<&'static str>,
}

impl Reader {
    pub(super) fn new(files: ShardFiles, filter: Filter) -> Self {
        let view = View { filter, protocol: Protocol::default(), user: None };
        Self { files, tail: None, view, ready: VecDeque::new() }
    }

    pub(super) fn change_view(&mut self, protocol: Protocol, user: Option<User>) {
        (self.view.protocol, self.view.user) = (protocol, user);
        self.forget_slices();
    }

    /// Must follow a slice that was thrown away, since these would go on from its end.
    pub(super) fn forget_slices(&mut self) {
        self.ready.clear();
    }

    /// Reads on after `from`, no further than record `through`.
    pub(super) fn read(&mut self, from: Place, through: u64) -> Slice {
        if self.ready.is_empty() {
            let mut slice = Slice::at(from);
            match self.fill(&mut slice, through) {
                Ok(()) => {}
                Err(Lost::Trimmed(_)) => slice.loss = Some(TRIMMED),
                Err(Lost::Damage(damage)) => slice.give_up(&damage),
            }
            self.ready.push_back(slice);
        }
        self.ready.pop_front().expect("a read makes a slice")
    }

    fn fill(&mut self, slice: &mut Slice, through: u64) -> Result<(), Lost> {
        let position = slice.end.cursor.sequence;
        // It is ahead if its last slice was thrown away.
        let tail = match self.tail.take().filter(|tail| tail.position() == position) {
            Some(tail) => tail,
            None => Tail::open(self.files.clone(), position)?,
        };
        self.tail.insert(tail).read(through, SLICE_BYTES, |records| {
            if slice.loss.is_none()
                && let Err(flaw) = self.view.add(records, slice, &mut self.ready)
            {
                slice.give_up(&flaw);
            }
        })
    }
}

impl Slice {
    fn at(end: Place) -> Self {
        Self { frames: Vec::new(), end, loss: None }
    }

    fn give_up(&mut self, cause: &dyn std::fmt::Display) {
        log::warn!(
            "a change stream ends at {}, and its client must reload: {cause}",
            self.end.cursor
        );
        self.loss = Some(UNREADABLE);
    }
}

impl View {
    /// Whenever `slice` is full, it goes to `full` and begins anew.
    fn add(
        &self,
        records: Records,
        slice: &mut Slice,
        full: &mut VecDeque<Slice>,
    ) -> Result<(), Malformed> {
        let mut digest = Digest::default();
        for (sequence, record) in records.iter() {
            let cursor = Cursor { sequence, ..slice.end.cursor };
            for effect in digest.of(record)?.skip(slice.end.effects) {
                if slice.frames.len() >= SLICE_BYTES {
                    slice.frames.shrink_to_fit();
                    full.push_back(std::mem::replace(slice, Slice::at(slice.end)));
                }
                if self.shows(&effect) {
                    self.write(&effect, cursor, &mut Reply::new(&mut slice.frames, self.protocol));
                }
                slice.end.effects += 1;
            }
            slice.end = Place { cursor, effects: 0 };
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
