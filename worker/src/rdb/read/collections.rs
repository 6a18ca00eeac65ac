//! Reads lists, sets and sorted sets.

use std::io::Read;

use super::{Reader, Tally};
use crate::keyspace::types::Editor;
use crate::keyspace::types::list::{End, List};
use crate::keyspace::types::set::Set;
use crate::keyspace::types::sorted_set::{Put, Scoring, SortedSet};
use crate::rdb::error::ensure;
use crate::rdb::packed::{Element, Elements, Packing};
use crate::rdb::{Error, Input};

/// What a node of a quicklist holds: one long item, or a listpack.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;
const NO_NUMBER: Error = Error::Damaged("a score is not a number");
const REPEATED: &str = "a member comes twice";

impl<R: Read> Reader<'_, R> {
    pub(super) fn list(&mut self, list: &mut Editor<List>) -> Result<(), Error> {
        (0..self.input.length()?).try_for_each(|_| self.item(list))
    }

    pub(super) fn packed_list(
        &mut self,
        packing: Packing,
        list: &mut Editor<List>,
    ) -> Result<(), Error> {
        let mut items = Elements::open(packing, self.input.string()?)?;
        while items.has_more() {
            items.element()?.with_bytes(|item| self.tally.push(list, item));
        }
        Ok(())
    }

    pub(super) fn ziplist_chain(&mut self, list: &mut Editor<List>) -> Result<(), Error> {
        (0..self.input.length()?).try_for_each(|_| self.packed_list(Packing::Ziplist, list))
    }

    pub(super) fn listpack_chain(&mut self, list: &mut Editor<List>) -> Result<(), Error> {
        (0..self.input.length()?).try_for_each(|_| match self.input.length()? {
            PLAIN_NODE => self.item(list),
            PACKED_NODE => self.packed_list(Packing::Listpack, list),
            _ => Err(Error::Damaged("a list has a node of an unknown kind")),
        })
    }

    fn item(&mut self, list: &mut Editor<List>) -> Result<(), Error> {
        self.input.string().map(|item| self.tally.push(list, item))
    }

    pub(super) fn set(&mut self, set: &mut Editor<Set>) -> Result<(), Error> {
        (0..self.input.length()?).try_for_each(|_| self.tally.add(set, self.input.string()?))
    }

    pub(super) fn packed_set(
        &mut self,
        packing: Packing,
        set: &mut Editor<Set>,
    ) -> Result<(), Error> {
        let mut members = Elements::open(packing, self.input.string()?)?;
        while members.has_more() {
            members.element()?.with_bytes(|member| self.tally.add(set, member))?;
        }
        Ok(())
    }

    pub(super) fn sorted_set(
        &mut self,
        read_score: fn(&mut Input<R>) -> Result<f64, Error>,
        set: &mut Editor<SortedSet>,
    ) -> Result<(), Error> {
        let mut name = Vec::new();
        (0..self.input.length()?).try_for_each(|_| {
            self.input.string_into(&mut name)?;
            self.tally.rank(set, &name, read_score(self.input)?)
        })
    }

    pub(super) fn packed_sorted_set(
        &mut self,
        packing: Packing,
        set: &mut Editor<SortedSet>,
    ) -> Result<(), Error> {
        let mut members = Elements::open(packing, self.input.string()?)?;
        while members.has_more() {
            let name = members.element()?;
            let score = match members.element()? {
                Element::Integer(score) => score as f64,
                Element::Bytes(text) => parse_score(text)?,
            };
            name.with_bytes(|name| self.tally.rank(set, name, score))?;
        }
        Ok(())
    }
}

impl Tally {
    fn push(&mut self, list: &mut Editor<List>, item: &[u8]) {
        if self.admits(item) {
            list.push(End::Back, item);
        }
    }

    fn add(&mut self, set: &mut Editor<Set>, member: &[u8]) -> Result<(), Error> {
        ensure(!self.admits(member) || set.add(member), REPEATED)
    }

    fn rank(&mut self, set: &mut Editor<SortedSet>, name: &[u8], score: f64) -> Result<(), Error> {
        if score.is_nan() {
            return Err(NO_NUMBER);
        }
        let is_sound =
            !self.admits(name) || set.put(name, Scoring::Set, |_| Some(score)) == Put::Added;
        ensure(is_sound, REPEATED)
    }
}

pub(super) fn binary_score(input: &mut Input<impl Read>) -> Result<f64, Error> {
    input.array().map(f64::from_le_bytes)
}

pub(super) fn text_score(input: &mut Input<impl Read>) -> Result<f64, Error> {
    match input.byte()? {
        253 => Err(NO_NUMBER),
        254 => Ok(f64::INFINITY),
        255 => Ok(f64::NEG_INFINITY),
        len => parse_score(&(0..len).map(|_| input.byte()).collect::<Result<Vec<_>, _>>()?),
    }
}

fn parse_score(text: &[u8]) -> Result<f64, Error> {
    str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or(NO_NUMBER)
}
