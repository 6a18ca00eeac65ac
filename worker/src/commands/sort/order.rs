//! Picks the elements that SORT gives, and puts them in order. Text is ordered by its bytes.

use std::borrow::Cow;
use std::ops::Range;

use super::Sort;
use crate::commands::prelude::*;
use crate::keyspace::types::list::List;
use crate::keyspace::types::set::{Member, Set};
use crate::keyspace::types::sorted_set::SortedSet;
use crate::long_double::parse_double;

const NOT_A_NUMBER: CommandError =
    CommandError::new("ERR One or more scores can't be converted into double");

/// Only the integers of a set have no bytes to borrow.
type Element<'a> = Cow<'a, [u8]>;

impl Sort<'_> {
    pub(super) fn elements<'db>(
        &self,
        db: &'db Keyspace,
    ) -> Result<Vec<Element<'db>>, CommandError> {
        let Some(entry) = db.read(self.key) else { return Ok(Vec::new()) };
        if let Ok(list) = entry.view::<List>() {
            return self.of_sequence(db, list.len(), |range| list.items(range));
        }
        if let Ok(set) = entry.view::<SortedSet>() {
            return self
                .of_sequence(db, set.len(), |range| set.range(range).map(|member| member.name));
        }
        let set = entry.view::<Set>()?;
        let wanted = self.wanted(set.len());
        let members = set.iter().map(|member| match member {
            Member::Bytes(bytes) => Cow::Borrowed(bytes),
            integer => Cow::Owned(integer.with_bytes(<[u8]>::to_vec)),
        });
        match (self.keeps_order, self.store.is_some() || self.is_in_script) {
            (false, _) => self.sorted(db, members, wanted),
            (true, false) => Ok(members.take(wanted.end).skip(wanted.start).collect()),
            // A set has no order to keep, and neither a store nor a script should get one by chance.
            (true, true) => self.by_weight(members.map(|member| Ok(((), member))), wanted),
        }
    }

    /// For a value with an order of its own, whose `len` elements `slice` gives by their indices.
    fn of_sequence<'db, I: DoubleEndedIterator<Item = &'db [u8]>>(
        &self,
        db: &'db Keyspace,
        len: usize,
        slice: impl Fn(Range<usize>) -> I,
    ) -> Result<Vec<Element<'db>>, CommandError> {
        let wanted = self.wanted(len);
        if !self.keeps_order {
            self.sorted(db, slice(0..len).map(Cow::Borrowed), wanted)
        } else if self.is_descending {
            Ok(slice(len - wanted.end..len - wanted.start).rev().map(Cow::Borrowed).collect())
        } else {
            Ok(slice(wanted).map(Cow::Borrowed).collect())
        }
    }

    /// What LIMIT leaves of `len` elements.
    fn wanted(&self, len: usize) -> Range<usize> {
        let start = usize::try_from(self.offset).unwrap_or(0).min(len);
        start..start + usize::try_from(self.count).unwrap_or(len).min(len - start)
    }

    fn sorted<'db>(
        &self,
        db: &'db Keyspace,
        elements: impl Iterator<Item = Element<'db>>,
        wanted: Range<usize>,
    ) -> Result<Vec<Element<'db>>, CommandError> {
        let mut name = Vec::new();
        match (self.by, self.is_alpha) {
            (None, true) => self.by_weight(elements.map(|element| Ok(((), element))), wanted),
            (Some(by), true) => {
                // Equal weights stay in the order in which they came, in either direction.
                let step = if self.is_descending { -1 } else { 1 };
                let weigh = |(element, index): (Element<'db>, isize)| {
                    Ok(((by.stored(db, &element, &mut name), index * step), element))
                };
                self.by_weight(elements.zip(0..).map(weigh), wanted)
            }
            (by, false) => {
                let weigh = |element: Element<'db>| {
                    let text = by.map_or(Some(&*element), |by| by.stored(db, &element, &mut name));
                    Ok((text.map_or(Some(0.0), parse_double).ok_or(NOT_A_NUMBER)?, element))
                };
                self.by_weight(elements.map(weigh), wanted)
            }
        }
    }

    /// Sorts no more than is `wanted`. Elements of equal weight are compared themselves.
    fn by_weight<'db, Weight: PartialOrd>(
        &self,
        weighed: impl Iterator<Item = Result<(Weight, Element<'db>), CommandError>>,
        wanted: Range<usize>,
    ) -> Result<Vec<Element<'db>>, CommandError> {
        let compare = |left: &(Weight, Element<'db>), right: &(Weight, Element<'db>)| {
            let order = left.partial_cmp(right).expect("no weight is NaN");
            if self.is_descending { order.reverse() } else { order }
        };
        let mut weighed = weighed.collect::<Result<Vec<_>, _>>()?;
        if wanted.end < weighed.len() {
            weighed.select_nth_unstable_by(wanted.end, compare);
            weighed.truncate(wanted.end);
        }
        weighed.sort_unstable_by(compare);
        Ok(weighed.into_iter().skip(wanted.start).map(|(_, element)| element).collect())
    }
}
