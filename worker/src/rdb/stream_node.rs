//! A run of a stream's entries as Redis stores it: one listpack, filed under a base id.
//!
//! ```text
//! head   | living | deleted | count of names | names... | 0 |
//! entry  | flags | ms - base | sequence - base | values... or (count, (name, value)...) | elements |
//! ```

use super::Error;
use super::error::ensure;
use super::packed::{Element, Elements, Listpack, Packing};
use crate::keyspace::types::stream::{Id, StreamEntry};

const IS_DELETED: i64 = 1;
/// The entry has the names that the head lists, and so only values.
const SHARES_NAMES: i64 = 2;
/// What a field takes while its entry is read: its name and value, and a name of the head.
const FIELD_BYTES: u64 = 3 * size_of::<Element>() as u64;
const DAMAGED: &str = "a node of a stream is damaged";

pub(super) fn id_bytes(id: Id) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.sequence)).to_be_bytes()
}

pub(super) fn id_of(bytes: [u8; 16]) -> Id {
    let wide = u128::from_be_bytes(bytes);
    Id { ms: (wide >> 64) as u64, sequence: wide as u64 }
}

/// Shows `visit` each living entry's id, and its names and values in turn. Listing those takes
/// many times their packed size, and must fit in `room` bytes.
pub(super) fn unpack(
    base: Id,
    node: &[u8],
    room: usize,
    mut visit: impl FnMut(Id, &[Element]) -> Result<(), Error>,
) -> Result<(), Error> {
    let node_bytes = node.len();
    let count_fields = |node: &mut Elements| {
        let count = node.integer()?.cast_unsigned();
        ensure(count <= node_bytes as u64, DAMAGED)?;
        (count * FIELD_BYTES <= room as u64).then_some(count).ok_or(Error::Inflated)
    };
    let node = &mut Elements::open(Packing::Listpack, node)?;
    let (promised, mut found) = ([node.integer()?, node.integer()?], [0, 0]);
    let names: Vec<_> =
        (0..count_fields(node)?).map(|_| node.element()).collect::<Result<_, _>>()?;
    ensure(node.integer()? == 0, DAMAGED)?;
    let mut fields = Vec::new();
    while node.has_more() {
        let flags = node.integer()?;
        let ms = base.ms.wrapping_add_signed(node.integer()?);
        let id = Id { ms, sequence: base.sequence.wrapping_add_signed(node.integer()?) };
        let shares_names = flags & SHARES_NAMES != 0;
        fields.clear();
        if shares_names {
            for &name in &names {
                fields.extend([name, node.element()?]);
            }
        } else {
            for _ in 0..count_fields(node)? {
                fields.extend([node.element()?, node.element()?]);
            }
        }
        let elements = element_count(fields.len() / 2, shares_names);
        ensure(!fields.is_empty() && node.integer()? == elements, DAMAGED)?;
        found[usize::from(flags & IS_DELETED != 0)] += 1;
        if flags & IS_DELETED == 0 {
            visit(id, &fields)?;
        }
    }
    ensure(found == promised, DAMAGED)
}

/// The base is the id of the first of `entries`, of which there must be one.
pub(super) fn pack(entries: &[StreamEntry]) -> Vec<u8> {
    fn names<'a>(entry: &StreamEntry<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        entry.fields.map(|[name, _]| name)
    }
    let (first, mut node) = (&entries[0], Listpack::new());
    node.integer(entries.len() as i64).integer(0).integer(first.fields.len() as i64);
    names(first).for_each(|name| _ = node.string(name));
    node.integer(0);
    for entry @ StreamEntry { id, fields } in entries {
        let shares_names = names(entry).eq(names(first));
        node.integer(if shares_names { SHARES_NAMES } else { 0 });
        node.integer(id.ms.wrapping_sub(first.id.ms).cast_signed());
        node.integer(id.sequence.wrapping_sub(first.id.sequence).cast_signed());
        if !shares_names {
            node.integer(fields.len() as i64);
        }
        for [name, value] in *fields {
            if !shares_names {
                node.string(name);
            }
            node.string(value);
        }
        node.integer(element_count(fields.len(), shares_names));
    }
    node.finish()
}

/// How many elements an entry has before the one that says so.
fn element_count(pairs: usize, shares_names: bool) -> i64 {
    3 + if shares_names { pairs as i64 } else { 1 + 2 * pairs as i64 }
}
