//! Lists what a group of edits has done that others may want to hear of, in order.
//!
//! Nothing is listed that nobody listens for. The list is read once the group has ended, so a group
//! that is rolled back is never heard of.

#[derive(Default)]
pub(crate) struct Notices {
    /// Whether anybody listens for [`Notice::Change`].
    pub(crate) are_wanted: bool,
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Edit,
    /// A stream's groups have changed, and its entries have not.
    Bookkeeping,
    /// The key or some of its members have expired, which is no client's doing.
    Expiry,
    Flush,
    Swap,
}

impl Change<'_> {
    /// Whether it counts for WATCH and for clients' caches. Any change may end a wait.
    pub(crate) fn is_modification(&self) -> bool {
        self.cause != Cause::Bookkeeping
    }
}

struct Listed {
    head: Head,
    /// Where its first text starts, where the second does, and where that ends.
    bounds: [usize; 3],
}

#[derive(Clone, Copy)]
enum Head {
    Change { database: usize, cause: Cause },
    Message { is_sharded: bool },
    Read { client: u64 },
    Author { client: u64 },
}

/// Room for more notices than this is not kept.
const KEPT_NOTICES: usize = 1024;

impl Notices {
    /// A flush or a swap has an empty key.
    #[inline(always)]
    pub(super) fn add_change(&mut self, database: usize, key: &[u8], cause: Cause) {
        if self.are_wanted {
            self.push(Head::Change { database, cause }, key, &[]);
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

    fn push(&mut self, head: Head, first: &[u8], second: &[u8]) {
        let start = self.texts.len();
        self.texts.extend_from_slice(first);
        self.texts.extend_from_slice(second);
        self.list.push(Listed { head, bounds: [start, start + first.len(), self.texts.len()] });
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Notice<'_>> {
        self.list.iter().map(|&Listed { head, bounds: [start, middle, end] }| {
            let (first, second) = (&self.texts[start..middle], &self.texts[middle..end]);
            match head {
                Head::Change { database, cause } => {
                    let key = Some(first).filter(|_| !matches!(cause, Cause::Flush | Cause::Swap));
                    Notice::Change(Change { database, key, cause })
                }
                Head::Read { client } => Notice::Read { client, key: first },
                Head::Author { client } => Notice::Author { client },
                Head::Message { is_sharded } => {
                    Notice::Message { is_sharded, channel: first, payload: second }
                }
            }
        })
    }

    /// Forgets all but the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.list.truncate(len);
        self.texts.truncate(self.list.last().map_or(0, |listed| listed.bounds[2]));
        self.list.shrink_to(KEPT_NOTICES);
        self.texts.shrink_to(64 * KEPT_NOTICES);
    }
}
