//! Saves a big document as changes that each add a leaf, or an empty container for a branch.
//!
//! Each change adds to the last child at every level, so its location takes a byte a level however
//! long the names on the way are.

use std::borrow::Cow;

use super::node::{Branch, Node};
use super::{Change, Json, Step, Value};
use crate::keyspace::types::Chunk;

/// For each open branch from the root down, the run or slot that is being saved.
pub(super) type Cursor = Vec<usize>;

/// Goes on from `cursor`, and says whether the document has been saved to its end.
pub(super) fn save(root: &Node, cursor: &mut Cursor, chunk: &mut Chunk<Json>) -> bool {
    if cursor.is_empty() {
        chunk.add(Change::Document { value: &shell(root) });
    }
    root.branch.as_ref().is_none_or(|branch| save_branch(branch, 0, cursor, chunk))
}

fn save_branch(
    branch: &Branch,
    depth: usize,
    cursor: &mut Cursor,
    chunk: &mut Chunk<Json>,
) -> bool {
    if cursor.len() == depth {
        cursor.push(match branch {
            Branch::Array(_) => 0,
            Branch::Object(object) => object.first_slot() as usize,
        });
    }
    let mut at = Vec::new();
    (0..depth).for_each(|_| Step::Last.pack(&mut at));
    let at_len = at.len();
    while let Some((node, index, next)) = child(branch, cursor[depth]) {
        let is_begun = cursor.len() > depth + 1;
        if !is_begun {
            if chunk.is_full() {
                return false;
            }
            let values = &shell(node);
            if let Some(index) = index {
                chunk.add(Change::Splice { at: &at, index, count: 0, values });
            } else {
                Step::Name(node.name()).pack(&mut at);
                chunk.add(Change::put(&at, values));
                at.truncate(at_len);
            }
        }
        if node.branch.as_ref().is_some_and(|inner| !save_branch(inner, depth + 1, cursor, chunk)) {
            return false;
        }
        cursor[depth] = next;
    }
    cursor.pop();
    true
}

/// The node at a cursor's `position`, its index if it is in an array, and the next position.
fn child(branch: &Branch, position: usize) -> Option<(&Node, Option<usize>, usize)> {
    match branch {
        Branch::Array(array) => {
            array.run(position).map(|(node, index)| (node, Some(index), position + 1))
        }
        Branch::Object(object) => {
            object.member(position as u32).map(|(node, next)| (node, None, next as usize))
        }
    }
}

/// A leaf's bytes, or an empty container of a branch's kind.
fn shell(node: &Node) -> Cow<'_, [u8]> {
    match node.branch.as_deref() {
        None => node.bytes().into(),
        Some(Branch::Array(_)) => Value::EMPTY_ARRAY.packed().into(),
        Some(Branch::Object(_)) => Value::EMPTY_OBJECT.packed().into(),
    }
}
