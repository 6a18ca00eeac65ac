//! A hash that has outgrown its entry: a table of cells, each a field's name and value.
//!
//! Deadlines are kept apart, so that fields without one pay nothing for them. Invariant: there is
//! a list of deadlines only while a field has one, and it names only fields of the table.

use super::Field;
use super::expiring::Expiring;
use crate::keyspace::UnixMs;
use crate::store::{Cell, Item, Place, Stage, Table};

pub(crate) struct Hash {
    cells: Table<Cell<0>>,
    expiring: Option<Box<Expiring>>,
}

/// Where a field is, or would go.
#[derive(Clone, Copy)]
pub(super) enum Position {
    Taken(Place),
    Free { hash: u64 },
}

impl Hash {
    pub(super) fn new(seed: u64) -> Self {
        Self { cells: Table::new(seed), expiring: None }
    }

    pub(super) fn with_room(seed: u64, len: usize) -> Self {
        Self { cells: Table::with_room(seed, len), expiring: None }
    }

    pub(super) fn seed(&self) -> u64 {
        self.cells.seed()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.find(name).1
    }

    #[inline]
    pub(super) fn find(&self, name: &[u8]) -> (Position, Option<Field<'_>>) {
        let hash = self.cells.hash(name);
        match self.cells.find(hash, name) {
            Some((place, cell)) => (Position::Taken(place), Some(self.field(cell))),
            None => (Position::Free { hash }, None),
        }
    }

    #[inline]
    pub(super) fn at(&self, place: Place) -> Field<'_> {
        self.field(self.cells.at(place))
    }

    #[inline]
    pub(super) fn value_at(&self, place: Place) -> &[u8] {
        self.cells.at(place).value()
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.cells.iter().map(|cell| self.field(cell))
    }

    /// See [`Table::walk`]. Expired fields are among those it gives.
    pub(crate) fn walk(
        &self,
        cursor: u64,
        count: usize,
    ) -> (impl Iterator<Item = Field<'_>>, Option<u64>) {
        let (cells, next) = self.cells.walk(cursor, count);
        (cells.map(|cell| self.field(cell)), next)
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        self.cells.random(rng).map(|cell| self.field(cell))
    }

    #[inline]
    pub(super) fn prefetch_field(&self, name: &[u8], stage: Stage) {
        self.cells.prefetch(name, stage);
        self.expiring.iter().for_each(|expiring| expiring.prefetch(name, stage));
    }

    /// Stores `field` at the position that was found for it. `epoch` is the keyspace's.
    #[inline]
    pub(super) fn put(&mut self, position: Position, field: Field, epoch: UnixMs) {
        match position {
            Position::Taken(place) => {
                let cell = self.cells.at_mut(place);
                cell.splice(0..cell.value().len(), &[field.value]);
            }
            Position::Free { hash } => {
                self.cells.insert(hash, Cell::new([], field.name, &[field.value]));
            }
        }
        self.set_deadline(field.name, field.deadline, epoch);
    }

    #[inline]
    pub(super) fn remove(&mut self, place: Place) {
        let cell = self.cells.remove(place);
        self.clear_deadline(cell.key());
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, name: &[u8], deadline: Option<UnixMs>, epoch: UnixMs) {
        let Some(deadline) = deadline else { return self.clear_deadline(name) };
        // Fields that come in the order of this table would clump in one with the same seed.
        let seed = !self.seed();
        let expiring = self.expiring.get_or_insert_with(|| Box::new(Expiring::new(seed, epoch)));
        expiring.set(name, deadline);
    }

    #[inline]
    fn clear_deadline(&mut self, name: &[u8]) {
        self.expiring.take_if(|expiring| {
            expiring.remove(name);
            expiring.len() == 0
        });
    }

    /// See [`Expiring::first_deadline`].
    #[inline]
    pub(super) fn first_deadline(&self) -> Option<UnixMs> {
        self.expiring.as_ref()?.first_deadline()
    }

    /// The field that expires first, if it does so earlier than `before`.
    pub(super) fn first_expired(&self, before: UnixMs) -> Option<Place> {
        let name = self.expiring.as_ref()?.first_expired(before)?;
        self.cells.find(self.cells.hash(name), name).map(|(place, _)| place)
    }

    #[inline]
    pub(super) fn count_expired(&self, now: UnixMs) -> usize {
        self.expiring.as_ref().map_or(0, |expiring| expiring.count_expired(now))
    }

    pub(super) fn has_perished(&self, now: UnixMs) -> bool {
        let expiring = self.expiring.as_ref();
        expiring.is_some_and(|all| all.len() == self.len() && all.have_all_expired(now))
    }

    pub(super) fn held_bytes(&self, samples: usize) -> usize {
        let deadlines = self.expiring.as_ref().map_or(0, |expiring| expiring.heap_bytes(samples));
        self.cells.heap_bytes(samples, Cell::capacity) + deadlines
    }

    /// Table 0 has the fields, and table 1 their deadlines.
    pub(super) fn table_mut(&mut self, number: usize) -> Option<&mut Table<Cell<0>>> {
        if number == 0 { Some(&mut self.cells) } else { Some(&mut self.expiring.as_mut()?.cells) }
    }

    pub(super) fn into_pieces(self) -> impl Iterator<Item = ()> {
        let deadlines = self.expiring.into_iter().flat_map(|expiring| expiring.into_pieces());
        self.cells.into_items().map(drop).chain(deadlines)
    }

    #[inline]
    fn field<'a>(&self, cell: &'a Cell<0>) -> Field<'a> {
        let deadline = self.expiring.as_ref().and_then(|expiring| expiring.get(cell.key()));
        Field { name: cell.key(), value: cell.value(), deadline }
    }
}
