//! Reads a stream: its entries, counters, groups and idempotent producers. Each version of the type
//! has a higher number than the one before, and only adds to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use super::Reader;
use crate::codec::{Decoder, Encode};
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;
use crate::keyspace::types::stream::{
    Activity, Counters, Delivery, Fields, Handle, Id, Position, RECEIPT_SECONDS,
    RECEIPTS_PER_PRODUCER, Stream,
};
use crate::rdb::code::{STREAM_2, STREAM_3, STREAM_4, STREAM_5};
use crate::rdb::error::ensure;
use crate::rdb::{Error, stream_node};

const BAD_PENDING: &str = "a group's pending entries do not match its consumers'";

/// A pending entry whose owner may be yet to come.
struct Pending {
    owner: Option<Handle>,
    time: UnixMs,
    count: u64,
}

impl<R: Read> Reader<'_, R> {
    pub(super) fn stream(&mut self, code: u8, stream: &mut Editor<Stream>) -> Result<(), Error> {
        let mut top = Id::ZERO;
        let len = (0..self.input.length()?)
            .try_fold(0, |len, _| self.node(&mut top, stream).map(|more| len + more))?;
        ensure(self.input.length()? == len, "a stream's length is not that of its entries")?;
        let mut counters = Counters { last_id: self.id()?, added: len, max_deleted: Id::ZERO };
        if code >= STREAM_2 {
            let _first_id = self.id()?;
            (counters.max_deleted, counters.added) = (self.id()?, self.input.length()?);
        }
        ensure(top <= counters.last_id, "a stream has an entry above its last id")?;
        stream.set_counters(counters);
        (0..self.input.length()?).try_for_each(|_| self.group(code, stream))?;
        if code >= STREAM_4 { self.producers(stream) } else { Ok(()) }
    }

    /// Adds a node's entries, which must lie above `top`, and counts them.
    fn node(&mut self, top: &mut Id, stream: &mut Editor<Stream>) -> Result<u64, Error> {
        let base = self.input.string()?.try_into();
        let base = base.map_err(|_| Error::Damaged("a node of a stream has no id"))?;
        let (node, mut pairs, mut len) = (self.input.string()?.to_vec(), Vec::new(), 0);
        let mut spelled_bytes = node.len();
        stream_node::unpack(stream_node::id_of(base), &node, self.input.room(), |id, fields| {
            ensure(std::mem::replace(top, id) < id, "a stream's entries are out of order")?;
            let mut is_admitted = true;
            pairs.clear();
            for string in fields {
                string.with_bytes(|string| {
                    is_admitted &= self.tally.admits(string);
                    pairs.bytes(string);
                });
            }
            // The log repeats the names that the node has only once.
            self.input.inflate(pairs.len().saturating_sub(spelled_bytes))?;
            spelled_bytes = spelled_bytes.saturating_sub(pairs.len());
            if is_admitted {
                stream.add(id, Fields::Listed { len: fields.len() / 2, pairs: Decoder(&pairs) });
            }
            len += 1;
            Ok(())
        })?;
        Ok(len)
    }

    fn group(&mut self, code: u8, stream: &mut Editor<Stream>) -> Result<(), Error> {
        let (name, last_id) = (self.name()?, self.id()?);
        let entries_read = match code >= STREAM_2 {
            true => Some(self.input.length()?).filter(|read| read.cast_signed() >= 0),
            false => stream.view().entries().estimate_read(last_id),
        };
        ensure(stream.view().group(&name).is_none(), "a group comes twice")?;
        stream.create_group(&name, Position { last_id, entries_read });
        let (group, _) = stream.view().group(&name).expect("it was just created");

        let mut pending = BTreeMap::new();
        for _ in 0..self.input.length()? {
            let (id, time) = (self.raw_id()?, self.time()?.unwrap_or(0));
            let count = self.input.length()?.min(Delivery::MAX_COUNT);
            let is_new = pending.insert(id, Pending { owner: None, time, count }).is_none();
            ensure(is_new, "a pending entry comes twice")?;
        }
        for _ in 0..self.input.length()? {
            let consumer = self.consumer(code, group, stream)?;
            for _ in 0..self.input.length()? {
                let entry = pending.get_mut(&self.raw_id()?);
                ensure(entry.is_some_and(|it| it.owner.replace(consumer).is_none()), BAD_PENDING)?;
            }
        }
        for _ in 0..if code >= STREAM_5 { self.input.length()? } else { 0 } {
            let id = self.raw_id()?;
            let entry = pending.remove(&id).filter(|entry| entry.owner.is_none());
            stream.hand_back(group, id, entry.ok_or(Error::Damaged(BAD_PENDING))?.count);
        }
        for (id, Pending { owner, time, count }) in pending {
            ensure(owner.is_some(), BAD_PENDING)?;
            stream.pend(group, id, owner, time, count);
        }
        Ok(())
    }

    fn consumer(
        &mut self,
        code: u8,
        group: Handle,
        stream: &mut Editor<Stream>,
    ) -> Result<Handle, Error> {
        let (name, seen) = (self.name()?, self.time()?.unwrap_or(0));
        let active = if code >= STREAM_3 { self.time()? } else { Some(seen) };
        ensure(stream.group(group).consumers.find(&name).is_none(), "a consumer comes twice")?;
        Ok(stream.create_consumer(group, &name, Activity { seen, active }))
    }

    fn producers(&mut self, stream: &mut Editor<Stream>) -> Result<(), Error> {
        let limits = [self.input.length()?, self.input.length()?];
        if limits != [RECEIPT_SECONDS, RECEIPTS_PER_PRODUCER as u64] {
            self.omission = Some("a stream's own IDMP-DURATION and IDMP-MAXSIZE");
        }
        let (mut names, mut receipts) = (Vec::new(), BTreeSet::new());
        for _ in 0..self.input.length()? {
            let producer = self.name()?;
            for _ in 0..self.input.length()? {
                self.input.inflate(producer.len())?;
                let message = self.name()?;
                receipts.insert((self.id()?, names.len(), message));
            }
            names.push(producer);
        }
        // They are forgotten in the order in which they came.
        for (id, producer, message) in receipts {
            stream.remember(&names[producer], &message, id);
        }
        let (added, duplicates) = (self.input.length()?, self.input.length()?);
        if added.max(duplicates) > 0 || stream.view().producers().is_some() {
            stream.set_tally(added, duplicates);
        }
        Ok(())
    }

    fn name(&mut self) -> Result<Vec<u8>, Error> {
        let name = self.input.string()?;
        self.tally.admits(name);
        Ok(name.to_vec())
    }

    fn id(&mut self) -> Result<Id, Error> {
        Ok(Id { ms: self.input.length()?, sequence: self.input.length()? })
    }

    fn raw_id(&mut self) -> Result<Id, Error> {
        self.input.array().map(stream_node::id_of)
    }

    /// A negative time stands for never.
    fn time(&mut self) -> Result<Option<UnixMs>, Error> {
        self.input.time().map(|time| time.try_into().ok())
    }
}
