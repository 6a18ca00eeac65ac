//! Decides which entries a trim or a deletion takes, and what becomes of groups' claims on them.
//!
//! How far a trim goes may depend on where nodes end. What is recorded does not: it names ids.

use super::{CHANGE_BYTES, Change, Handle, Id, Stream};
use crate::keyspace::types::{Editor, View};

#[derive(Clone, Copy)]
pub(crate) struct Trim {
    pub(crate) threshold: Threshold,
    /// Whether it may stop at the end of a node, short of the threshold.
    pub(crate) is_approximate: bool,
    /// No node is begun that would take the number of removed entries above this.
    pub(crate) limit: usize,
    pub(crate) references: References,
}

#[derive(Clone, Copy)]
pub(crate) enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

/// What to do about groups that still refer to an entry which is to go.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum References {
    /// It goes, and stays pending.
    #[default]
    Keep,
    /// It goes, and is no longer pending.
    Delete,
    /// It stays until every group has read and acknowledged it.
    Respect,
}

/// The entries that a trim takes.
#[derive(Default)]
struct Cut {
    len: usize,
    /// All up to this one.
    through: Option<Id>,
    /// Those that come after one that had to stay.
    strays: Vec<Id>,
}

impl Threshold {
    /// Whether it lets go of the entry `id`, as the first of `len`.
    #[inline]
    fn releases(self, id: Id, len: usize) -> bool {
        match self {
            Self::MaxLen(max) => len > max,
            Self::MinId(min) => id < min,
        }
    }
}

impl View<'_, Stream> {
    fn is_needed(self, id: Id) -> bool {
        self.big().is_some_and(|stream| stream.groups.iter().any(|(.., group)| group.needs(id)))
    }

    #[inline]
    fn cut(self, Trim { threshold, is_approximate, limit, references }: Trim) -> Cut {
        let (entries, mut cut, mut has_spared) = (self.entries(), Cut::default(), false);
        let spares = references == References::Respect;
        let read_by_all = match spares {
            true => self.groups().fold(Id::MAX, |least, (_, it)| least.min(it.position.last_id)),
            false => Id::MAX,
        };
        let mut next = entries.first_node();
        while let Some(node) = next.filter(|node| cut.len + node.len() <= limit) {
            let last = node.last().id;
            let is_due = threshold.releases(last, entries.len - cut.len - node.len() + 1);
            if is_due && !spares {
                (cut.through, cut.len) = (Some(last), cut.len + node.len());
            } else if !is_approximate || references != References::Keep {
                for id in node.walk().map(|entry| entry.id) {
                    if id > read_by_all || !threshold.releases(id, entries.len - cut.len) {
                        return cut;
                    } else if spares && self.is_needed(id) {
                        has_spared = true;
                        continue;
                    }
                    cut.len += 1;
                    if has_spared { cut.strays.push(id) } else { cut.through = Some(id) }
                }
            }
            next = if is_due { entries.node_after(node.base) } else { None };
        }
        cut
    }
}

impl Editor<'_, Stream> {
    /// Must come before the first change of a command that trims.
    #[inline]
    pub(crate) fn foresee_trim(&mut self, trim: Trim) {
        let stream = self.view();
        let changes = match trim.references {
            References::Keep => return,
            References::Delete => stream.groups().map(|(_, group)| group.pending.len()).sum(),
            References::Respect => stream.entries().len.min(trim.limit),
        };
        self.foresee(changes * CHANGE_BYTES);
    }

    /// The same for one that deletes `count` entries.
    pub(crate) fn foresee_deletions(&mut self, count: usize, references: References) {
        if references == References::Delete {
            self.foresee((count * CHANGE_BYTES).saturating_mul(self.view().groups().count()));
        }
    }

    /// Counts the entries that went.
    #[inline]
    pub(crate) fn trim(&mut self, trim: Trim) -> usize {
        let Cut { len, through, strays } = self.view().cut(trim);
        if let Some(through) = through {
            if trim.references == References::Delete {
                let first = self.view().entries().first_id();
                self.drop_references(first, through, |stream, id| stream.entries().contains(id));
            }
            self.make(Change::Trim { through });
        }
        strays.into_iter().for_each(|id| self.make(Change::Evict { id }));
        len
    }

    /// Says whether the entry was there, or nothing if a group needs it and that is to be respected.
    pub(crate) fn delete_with(&mut self, id: Id, references: References) -> Option<bool> {
        match references {
            References::Respect if self.view().is_needed(id) => return None,
            References::Delete => self.drop_references(id, id, |_, _| true),
            _ => {}
        }
        Some(self.delete(id))
    }

    /// Acknowledges, in every group, those from `first` through `last` that `is_meant`.
    fn drop_references(&mut self, first: Id, last: Id, is_meant: fn(View<Stream>, Id) -> bool) {
        let (stream, mut found) = (self.view(), Vec::<(Handle, Id)>::new());
        for (handle, _, group) in stream.big().iter().flat_map(|stream| stream.groups.iter()) {
            let ids = group.pending.range(first..=last).map(|(&id, _)| id);
            found.extend(ids.filter(|&id| is_meant(stream, id)).map(|id| (handle, id)));
        }
        found.into_iter().for_each(|(group, id)| self.make(Change::Acknowledge { group, id }));
    }
}
