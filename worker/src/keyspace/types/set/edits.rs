//! The ways to change a set, and the changes that record them.

use super::packed::{self, Insertion, MAX_STRING_BYTES, Small};
use super::{Member, Set};
use crate::codec::coded;
use crate::keyspace::types::{Body, Editor, View};
use crate::store::Item;

/// The most that a change takes besides its member: a code and a length.
const CHANGE_BYTES: usize = 6;

coded! {
    enum Change<'a> {
        1 => Add { member: &'a [u8] },
        2 => Remove { member: &'a [u8] },
        /// The member was picked by chance.
        3 => Pop { member: &'a [u8] },
        /// Gives an empty set a table with room for `len` members.
        4 => MakeTable { seed: u64, len: usize },
    }
}

impl Editor<'_, Set> {
    /// Adds `member` unless it is there, and says whether it did.
    #[inline]
    pub(crate) fn add(&mut self, member: &[u8]) -> bool {
        let (max_integers, seed) = (self.limits().intset_entries, self.seed());
        let (body, mut record) = self.parts();
        let is_new = match body {
            Body::Big(set) => set.insert(member),
            Body::Packed(mut body) => match packed::insert(&mut body, member, max_integers) {
                Insertion::Added => true,
                Insertion::Present => false,
                Insertion::TooLarge => {
                    let set = unpack(Small::of(&body), seed);
                    body.grow_into(set).insert(member)
                }
            },
        };
        if is_new {
            record.change(Change::Add { member });
            record.inverse(Change::Remove { member });
        }
        is_new
    }

    /// Removes `member`, and says whether it was there.
    #[inline]
    pub(crate) fn remove(&mut self, member: &[u8]) -> bool {
        if self.view().len() == 0 {
            return false;
        }
        let (body, mut record) = self.parts();
        match body {
            Body::Packed(mut body) => {
                let Some(range) = Small::of(&body).find(Member::Bytes(member)) else {
                    return false;
                };
                packed::remove(&mut body, range);
            }
            Body::Big(Set { table, .. }) => {
                let Some((place, _)) = table.find(table.hash(member), member) else { return false };
                table.remove(place);
            }
        }
        record.change(Change::Remove { member });
        record.inverse(Change::Add { member });
        true
    }

    /// Removes `count` members by chance, showing each to `show`. The set must have so many.
    #[inline]
    pub(crate) fn pop(&mut self, count: usize, mut show: impl FnMut(&[u8])) {
        let longest_bytes = match self.view() {
            View::Packed(_) => MAX_STRING_BYTES,
            View::Big(set) => set.longest_bytes,
        };
        self.foresee(count.saturating_mul(CHANGE_BYTES + longest_bytes));
        let mut rng = self.rng().fork();
        for _ in 0..count {
            let (body, mut record) = self.parts();
            let mut report = |member: &[u8]| {
                record.change(Change::Pop { member });
                record.inverse(Change::Add { member });
                show(member);
            };
            match body {
                Body::Packed(mut body) => {
                    let (member, range) = Small::of(&body).random(&mut rng).expect("one is left");
                    member.with_bytes(report);
                    packed::remove(&mut body, range);
                }
                Body::Big(Set { table, .. }) => {
                    let place = table.random_place(&mut rng).expect("one is left");
                    report(table.remove(place).key());
                }
            }
        }
    }

    /// Readies an empty set for `len` different members, which then need no moving about.
    pub(crate) fn reserve(&mut self, len: usize) {
        if packed::is_too_many(len, self.limits().intset_entries) {
            self.make_table(self.seed(), len);
        }
    }

    /// False unless the set is empty and has no table yet.
    pub(super) fn make_table(&mut self, seed: u64, len: usize) -> bool {
        match self.parts() {
            (Body::Packed(body), mut record) if body.is_empty() => {
                record.change(Change::MakeTable { seed, len });
                body.grow_into(Set::new(seed, len));
                true
            }
            _ => false,
        }
    }
}

#[cold]
fn unpack(small: Small, seed: u64) -> Set {
    let mut set = Set::new(seed, small.len());
    small.for_each(|member| _ = member.with_bytes(|member| set.insert(member)));
    set
}
