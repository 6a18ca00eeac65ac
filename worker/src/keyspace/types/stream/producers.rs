//! Remembers what idempotent producers have sent, so that a retry adds no second entry.
//!
//! A receipt that is too old counts for nothing, and later additions to the stream remove it.
//! Invariant: each receipt's serial is in the list of its producer, and those lists ascend.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use rapidhash::v3::rapidhash_v3;

use super::{Change, Id, Stream, tree_bytes};
use crate::keyspace::UnixMs;
use crate::keyspace::types::Editor;
use crate::store::Debris;

pub(crate) const RECEIPT_SECONDS: u64 = 100;
pub(crate) const RECEIPTS_PER_PRODUCER: usize = 100;
/// More than an addition makes, so that old receipts cannot pile up.
const EXPIRED_PER_ADDITION: usize = 4;

#[derive(Default)]
pub(crate) struct Producers {
    /// By serial, which is the order in which they came.
    pub(super) receipts: BTreeMap<u64, Receipt>,
    /// Each producer's serials, with a hash of the message to search by.
    lists: BTreeMap<Rc<[u8]>, VecDeque<(u64, u64)>>,
    pub(crate) added: u64,
    pub(crate) duplicates: u64,
}

pub(super) struct Receipt {
    producer: Rc<[u8]>,
    /// What the producer calls the message.
    message: Box<[u8]>,
    id: Id,
}

impl Receipt {
    pub(super) fn change(&self, serial: u64) -> Change<'_> {
        Change::Remember { serial, producer: &self.producer, message: &self.message, id: self.id }
    }

    fn is_live(&self, now: UnixMs) -> bool {
        self.id.ms.saturating_add(RECEIPT_SECONDS * 1000) > now
    }
}

impl Producers {
    /// How many producers and messages it knows at `now`.
    pub(crate) fn tracked(&self, now: UnixMs) -> (usize, usize) {
        let live = || self.receipts.values().filter(|receipt| receipt.is_live(now));
        (BTreeSet::from_iter(live().map(|receipt| &receipt.producer)).len(), live().count())
    }

    /// The producer, the message and the entry's id of each receipt, one producer after another.
    pub(crate) fn live_receipts(&self, now: UnixMs) -> impl Iterator<Item = (&[u8], &[u8], Id)> {
        let receipts = self.lists.values().flatten().map(|(serial, _)| &self.receipts[serial]);
        receipts.filter(move |it| it.is_live(now)).map(|it| (&*it.producer, &*it.message, it.id))
    }

    pub(super) fn tally(&self) -> Change<'static> {
        Change::Tally { added: self.added, duplicates: self.duplicates }
    }

    fn find(&self, producer: &[u8], message: &[u8], now: UnixMs) -> Option<Id> {
        let hash = rapidhash_v3(message);
        let alike = self.lists.get(producer)?.iter().filter(|(_, listed)| *listed == hash);
        let mut receipts = alike.map(|(serial, _)| &self.receipts[serial]);
        Some(receipts.find(|receipt| *receipt.message == *message && receipt.is_live(now))?.id)
    }

    pub(super) fn remember(&mut self, serial: u64, producer: &[u8], message: &[u8], id: Id) {
        let known = self.lists.get_key_value(producer).map(|(name, _)| Rc::clone(name));
        let producer = known.unwrap_or_else(|| producer.into());
        let list = self.lists.entry(Rc::clone(&producer)).or_default();
        let at = list.partition_point(|&(listed, _)| listed < serial);
        list.insert(at, (serial, rapidhash_v3(message)));
        self.receipts.insert(serial, Receipt { producer, message: message.into(), id });
    }

    pub(super) fn forget(&mut self, serial: u64) {
        let Receipt { producer, .. } = self.receipts.remove(&serial).expect("the receipt is kept");
        let list = self.lists.get_mut(&producer).expect("a receipt is listed");
        list.remove(list.partition_point(|&(listed, _)| listed < serial));
        if list.is_empty() {
            self.lists.remove(&producer);
        }
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of::<Self>() + tree_bytes::<(u64, Receipt, u64, u64)>(self.receipts.len())
    }

    pub(super) fn into_debris(self) -> Debris {
        Box::new(self.receipts.into_iter().map(drop).chain(self.lists.into_iter().map(drop)))
    }
}

impl Editor<'_, Stream> {
    /// The entry that this message became, if it has come before. That counts as a duplicate.
    pub(crate) fn recognise(&mut self, producer: &[u8], message: &[u8]) -> Option<Id> {
        let producers = self.view().producers()?;
        let id = producers.find(producer, message, self.now())?;
        let duplicates = producers.duplicates.wrapping_add(1);
        self.make(Change::Tally { added: producers.added, duplicates });
        Some(id)
    }

    pub(crate) fn set_tally(&mut self, added: u64, duplicates: u64) {
        self.make(Change::Tally { added, duplicates });
    }

    pub(crate) fn remember(&mut self, producer: &[u8], message: &[u8], id: Id) {
        let none = Producers::default();
        let Producers { receipts, lists, added, duplicates } =
            self.view().producers().unwrap_or(&none);
        let serial = receipts.last_key_value().map_or(0, |(last, _)| last + 1);
        let full_list = lists.get(producer).filter(|list| list.len() >= RECEIPTS_PER_PRODUCER);
        let oldest = full_list.map(|list| list[0].0);
        self.make(Change::Tally { added: added.wrapping_add(1), duplicates: *duplicates });
        self.make(Change::Remember { serial, producer, message, id });
        oldest.inspect(|&serial| self.make(Change::Forget { serial }));
    }

    #[inline]
    pub(super) fn forget_old_receipts(&mut self) {
        for _ in 0..EXPIRED_PER_ADDITION {
            match self.view().producers().and_then(|it| it.receipts.first_key_value()) {
                Some((&serial, receipt)) if !receipt.is_live(self.now()) => {
                    self.make(Change::Forget { serial });
                }
                _ => return,
            }
        }
    }
}
