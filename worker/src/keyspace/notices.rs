//! Lists what a group of edits has done that others may want to hear of, in order.
//!
//! Nothing is listed that nobody listens for. The list is read once the group has ended, so what
//! is rolled back is never heard of.

use std::cell::RefCell;

use ruvio_shared::settings::EventClasses;

use super::events::{Draft, Event};
use crate::codec::Encode;
use crate::store::packed::Strings;

/// A group whose notices have grown to this size announces no further events.
pub(crate) const MAX_EVENT_BYTES: usize = 64 << 20;
/// Room for more notices than this is not kept.
const KEPT_NOTICES: usize = 1024;

#[derive(Default)]
pub(crate) struct Notices {
    /// Whether anybody listens for [`Notice::Change`].
    pub(crate) are_wanted: bool,
    /// Empty unless events have a channel to go to.
    classes: EventClasses,
    /// What the running command calls an edit that has no name of its own.
    pub(crate) command_event: &'static str,
    pub(super) draft: Draft,
    /// The keys that reads have missed since the last notice, each with its database at its end.
    misses: RefCell<Vec<u8>>,
    list: Vec<Listed>,
    /// The two texts of each notice, one after another.
    texts: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(crate) enum Notice<'a> {
    Change(Change<'a>),
    /// A client may be caching a key.
    Read {
        client: u64,
        key: &'a [u8],
    },
    /// The edits that follow are those of a client that does not want to hear of its own.
    Author {
        client: u64,
    },
    Event(KeyEvent<'a>),
    /// What PUBLISH or SPUBLISH sent.
    Message {
        is_sharded: bool,
        channel: &'a [u8],
        payload: &'a [u8],
    },
}

/// A key that has changed. Without a key, any in the database may have.
#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub(crate) database: usize,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) cause: Cause,
}

/// Of several causes of one change, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// A stream's groups or counters have changed, and its entries have not.
    Bookkeeping,
    /// The key or some of its members have expired, which is no client's doing.
    Expiry,
    Flush,
    Swap,
    Edit,
}

impl Change<'_> {
    /// Whether it counts for WATCH and for clients' caches. Any change may end a wait.
    pub(crate) fn is_modification(&self) -> bool {
        self.cause != Cause::Bookkeeping
    }
}

/// What a keyspace notification tells.
#[derive(Clone, Copy)]
pub(crate) struct KeyEvent<'a> {
    pub(crate) database: usize,
    pub(crate) key: &'a [u8],
    pub(crate) name: &'static str,
    members: &'a [u8],
}

impl<'a> KeyEvent<'a> {
    /// The fields of a hash that it is about, if a channel names them.
    pub(crate) fn members(&self) -> Strings<'a> {
        Strings::new(self.members)
    }
}

struct Listed {
    head: Head,
    /// Where its first text starts, where the second does, and where that ends.
    bounds: [usize; 3],
    outlasts_undo: bool,
}

#[derive(Clone, Copy)]
enum Head {
    Change { database: usize, cause: Cause },
    Event { database: usize, name: &'static str },
    Message { is_sharded: bool },
    Read { client: u64 },
    Author { client: u64 },
}

impl Notices {
    pub(crate) fn want_events(&mut self, classes: EventClasses) {
        let has_channel = classes.intersects(EventClasses::CHANNELS);
        self.classes = if has_channel { classes } else { EventClasses::empty() };
    }

    /// Stops all events, and gives the classes that were wanted.
    pub(super) fn mute(&mut self) -> EventClasses {
        std::mem::replace(&mut self.classes, EventClasses::empty())
    }

    #[inline(always)]
    pub(super) fn wants_events(&self) -> bool {
        !self.classes.is_empty()
    }

    pub(super) fn wants_members(&self) -> bool {
        self.classes.intersects(EventClasses::SUBKEY_CHANNELS)
    }

    /// A flush or a swap has an empty key.
    #[inline(always)]
    pub(super) fn add_change(&mut self, database: usize, key: &[u8], cause: Cause) {
        if self.are_wanted {
            self.push(Head::Change { database, cause }, key, &[]);
        }
    }

    #[inline(always)]
    pub(super) fn add_event(&mut self, database: usize, key: &[u8], event: Event) {
        self.add_event_about(database, key, event, &[]);
    }

    /// The same for an event with `members`, which are encoded as [`Strings`].
    #[inline(always)]
    pub(super) fn add_event_about(
        &mut self,
        database: usize,
        key: &[u8],
        Event { class, name }: Event,
        members: &[u8],
    ) {
        if self.classes.intersects(class) && self.bytes() < MAX_EVENT_BYTES {
            self.push(Head::Event { database, name }, key, members);
        }
    }

    /// Reads share the keyspace, so a miss waits aside until the next notice or the command's end.
    #[inline(always)]
    pub(super) fn add_miss(&self, database: usize, key: &[u8]) {
        if self.classes.contains(EventClasses::MISS) {
            self.set_aside(database, key);
        }
    }

    #[cold]
    fn set_aside(&self, database: usize, key: &[u8]) {
        let mut misses = self.misses.borrow_mut();
        if misses.len() < MAX_EVENT_BYTES {
            misses.bytes(&[key, &[database as u8]].concat());
        }
    }

    /// Must follow every command.
    #[inline(always)]
    pub(crate) fn list_misses(&mut self) {
        if !self.misses.get_mut().is_empty() {
            self.list_those_set_aside();
        }
    }

    #[cold]
    fn list_those_set_aside(&mut self) {
        for (&database, key) in Strings::new(&self.misses.take()).filter_map(<[u8]>::split_last) {
            self.add_event(database.into(), key, Event::MISS);
        }
    }

    /// Holds a message back until the group has ended.
    pub(crate) fn add_message(&mut self, is_sharded: bool, channel: &[u8], payload: &[u8]) {
        self.push(Head::Message { is_sharded }, channel, payload);
    }

    pub(crate) fn add_read(&mut self, client: u64, key: &[u8]) {
        self.push(Head::Read { client }, key, &[]);
    }

    pub(crate) fn add_author(&mut self, client: u64) {
        self.push(Head::Author { client }, &[], &[]);
    }

    #[inline(never)]
    fn push(&mut self, head: Head, first: &[u8], second: &[u8]) {
        self.list_misses();
        let start = self.texts.len();
        self.texts.extend_from_slice(first);
        self.texts.extend_from_slice(second);
        let bounds = [start, start + first.len(), self.texts.len()];
        self.list.push(Listed { head, bounds, outlasts_undo: false });
    }

    /// Runs `add`, whose notices tell of something that undo does not take back.
    pub(super) fn outlasting_undo(&mut self, add: impl FnOnce(&mut Self)) {
        self.list_misses();
        let first = self.list.len();
        add(self);
        self.list[first..].iter_mut().for_each(|listed| listed.outlasts_undo = true);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.list[..]) + self.texts.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Notice<'_>> {
        self.list.iter().map(|&Listed { head, bounds: [start, middle, end], .. }| {
            let (first, second) = (&self.texts[start..middle], &self.texts[middle..end]);
            match head {
                Head::Change { database, cause } => {
                    let key = Some(first).filter(|_| !matches!(cause, Cause::Flush | Cause::Swap));
                    Notice::Change(Change { database, key, cause })
                }
                Head::Read { client } => Notice::Read { client, key: first },
                Head::Author { client } => Notice::Author { client },
                Head::Event { database, name } => {
                    Notice::Event(KeyEvent { database, key: first, name, members: second })
                }
                Head::Message { is_sharded } => {
                    Notice::Message { is_sharded, channel: first, payload: second }
                }
            }
        })
    }

    /// Forgets what has been undone, which is behind the first `len`.
    pub(super) fn take_back(&mut self, len: usize) {
        let len = len.min(self.list.len());
        self.list.extract_if(len.., |listed| !listed.outlasts_undo).for_each(drop);
        self.truncate(self.list.len());
    }

    /// Forgets all but the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.list.truncate(len);
        self.texts.truncate(self.list.last().map_or(0, |listed| listed.bounds[2]));
        self.list.shrink_to(KEPT_NOTICES);
        self.texts.shrink_to(64 * KEPT_NOTICES);
    }
}
