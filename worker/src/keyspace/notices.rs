//! Lists the keys that a group of edits has changed, for those who wait on keys.
//!
//! Nothing is listed while nobody waits. The list is read once the group has ended, so a group that
//! is rolled back is never heard of.

#[derive(Default)]
pub(crate) struct Notices {
    pub(crate) are_wanted: bool,
    /// Each notice's database, and the length of its key if it has one.
    list: Vec<(usize, Option<usize>)>,
    keys: Vec<u8>,
}

/// A key that has changed. Without a key, any in the database may have.
#[derive(Clone, Copy)]
pub(crate) struct Notice<'a> {
    pub(crate) database: usize,
    pub(crate) key: Option<&'a [u8]>,
}

/// Room for more notices than this is not kept.
const KEPT_NOTICES: usize = 1024;

impl Notices {
    #[inline(always)]
    pub(super) fn add(&mut self, database: usize, key: Option<&[u8]>) {
        if self.are_wanted {
            self.push(database, key);
        }
    }

    fn push(&mut self, database: usize, key: Option<&[u8]>) {
        self.list.push((database, key.map(<[u8]>::len)));
        self.keys.extend_from_slice(key.unwrap_or_default());
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Notice<'_>> {
        let mut keys = &self.keys[..];
        self.list.iter().map(move |&(database, len)| Notice {
            database,
            key: len.and_then(|len| keys.split_off(..len)),
        })
    }

    /// Forgets all but the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.list.truncate(len);
        self.keys.truncate(self.list.iter().filter_map(|(_, len)| *len).sum());
        self.list.shrink_to(KEPT_NOTICES);
        self.keys.shrink_to(64 * KEPT_NOTICES);
    }
}
