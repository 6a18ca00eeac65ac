//! Density, walks and fair draws, while a table grows and shrinks.

use std::collections::HashSet;
use std::ops::Range;

use super::*;
use crate::store::{Cell, slab};

fn contains(table: &Table<Cell<0>>, number: u32) -> Option<Place> {
    let key = number.to_le_bytes();
    table.find(table.hash(&key), &key).map(|(place, _)| place)
}

fn insert(table: &mut Table<Cell<0>>, numbers: Range<u32>) {
    for key in numbers.map(u32::to_le_bytes) {
        let place = table.insert(table.hash(&key), Cell::new([], &key, &[]));
        assert_eq!(table.at(place).key(), key);
    }
}

fn remove(table: &mut Table<Cell<0>>, numbers: Range<u32>) {
    for number in numbers {
        let place = contains(table, number).unwrap();
        assert_eq!(table.remove(place).key(), number.to_le_bytes());
    }
}

fn slots(table: &Table<Cell<0>>) -> usize {
    table.segments.iter().map(|segment| segment.slots.len()).sum()
}

#[test]
fn it_stays_dense_while_growing_and_shrinks_back_to_nothing() {
    let mut table = Table::new(1);
    for end in (5_000..=50_000).step_by(5_000) {
        insert(&mut table, end - 5_000..end);
        assert!(slots(&table) * 70 < table.len() * 100);
    }
    assert!((0..60_000).all(|number| contains(&table, number).is_some() == (number < 50_000)));
    remove(&mut table, 1_000..50_000);
    assert!(slots(&table) < table.len() * 3);
    assert_eq!(table.iter().count(), 1_000);
    remove(&mut table, 0..1_000);
    assert_eq!((table.directory.len(), table.segments.len()), (1, 1));
    assert!(table.random(&mut fastrand::Rng::with_seed(1)).is_none());
}

#[test]
fn a_walk_meets_every_lasting_item_while_the_table_grows_and_shrinks() {
    let mut table = Table::new(2);
    insert(&mut table, 0..2_000);
    let (mut seen, mut cursor, mut grown) = (HashSet::new(), Some(0), false);
    while let Some(from) = cursor {
        let (items, next) = table.walk(from, 300);
        seen.extend(items.map(|item| item.key().to_vec()));
        cursor = next;
        if grown {
            remove(&mut table, 2_000..9_000)
        } else {
            insert(&mut table, 2_000..9_000)
        }
        grown = !grown;
    }
    assert!((0..2_000u32).all(|number| seen.contains(&number.to_le_bytes()[..])));
}

#[test]
fn deleting_in_the_order_of_a_walk_never_needs_more_slots() {
    let mut table = Table::new(4);
    insert(&mut table, 0..20_000);
    let mut keys: Vec<_> = (0..20_000u32).collect();
    keys.sort_by_key(|key| table.hash(&key.to_le_bytes()));
    for key in keys {
        remove(&mut table, key..key + 1);
        assert!(table.segments.iter().all(|segment| segment.slots.len() <= MAX_SLOTS));
    }
    assert_eq!(slots(&table), 4);
}

#[test]
fn draws_are_fair_between_full_and_thinned_segments() {
    let mut table = Table::new(5);
    insert(&mut table, 0..8_000);
    let is_thinned = |table: &Table<Cell<0>>, key: &[u8]| table.hash(key) < 1 << 63;
    for number in (0..8_000u32).filter(|number| number % 10 > 0) {
        if is_thinned(&table, &number.to_le_bytes()) {
            remove(&mut table, number..number + 1);
        }
    }
    let mut rng = fastrand::Rng::with_seed(1);
    let draws = (0..10 * table.len()).map(|_| table.random(&mut rng).unwrap());
    let drawn = draws.filter(|item| is_thinned(&table, item.key())).count();
    let expected = 10 * table.iter().filter(|item| is_thinned(&table, item.key())).count();
    assert!(drawn.abs_diff(expected) < expected / 20, "{drawn} for {expected}");
}

#[test]
fn an_item_is_found_from_the_first_bits_of_its_hash() {
    let mut table = Table::new(3);
    insert(&mut table, 0..5_000);
    for key in (0..5_000).map(u32::to_le_bytes) {
        let (hash, unknown) = (table.hash(&key), u64::MAX >> 24);
        assert!(table.near(hash & !unknown, hash | unknown).any(|(_, item)| item.key() == key));
    }
}

#[test]
fn room_is_not_made_on_trust() {
    let table = Table::<Cell<0>>::with_room(1, usize::MAX);
    assert!((MAX_RESERVED_MEMBERS..2 * MAX_RESERVED_MEMBERS).contains(&slots(&table)));
}

#[test]
fn growing_leaves_few_holes_in_the_slab() {
    let mut table = Table::new(6);
    insert(&mut table, 0..600_000);
    let holes = slab::touched_bytes() - slab::used_bytes();
    assert!(holes < 2 * table.len(), "{holes}");
}
