//! The JSON document: packed in its entry while it is small, and a tree of packed pieces after.
//!
//! Invariant: strings and names are UTF-8, floats are finite, and containers are nested at most
//! [`MAX_DEPTH`] deep, which bounds every recursion over a document.

mod array;
mod batch;
mod change;
mod location;
mod node;
mod object;
mod packed;
mod parse;
mod print;
mod saving;
mod splice;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use batch::Batch;
pub(crate) use change::Change;
pub(crate) use location::{Location, Step};
use node::Node;
pub(crate) use parse::Parsed;
pub(crate) use print::Layout;
use ruvio_shared::settings::EventClasses;
pub(crate) use value::{Elements, Members, Number, Value};

use super::{Chunk, Collection, Editor, View};
use crate::codec::{Coded, Decoder, Malformed};
use crate::store::Debris;

pub(crate) const MAX_DEPTH: usize = 128;
/// A container is packed up to this size.
const PACKED_BYTES: usize = 1024;

pub(crate) struct Json {
    root: Node,
}

impl<'a> View<'a, Json> {
    /// `None` if the key is missing.
    #[inline]
    pub(crate) fn root(self) -> Option<Value<'a>> {
        match self {
            Self::Packed([]) => None,
            Self::Packed(bytes) => Some(Value::unpack(bytes)),
            Self::Big(json) => Some(json.root.value()),
        }
    }
}

/// The document's text after a stored run of `changes`, if the last of them replaces it whole.
pub(crate) fn text_after(changes: &[u8]) -> Option<Vec<u8>> {
    let (mut changes, mut text) = (Decoder(changes), Vec::new());
    let last = std::iter::from_fn(|| Change::decode(&mut changes).ok()).last()?;
    let Change::Document { value } = last else { return None };
    let document = last.fits(None).then(|| Value::unpack(value))?;
    Layout::default().print(&document, &mut text).ok().map(|()| text)
}

impl Collection for Json {
    const KIND: u8 = 6;
    const NAME: &'static str = "ReJSON-RL";
    const CLASS: EventClasses = EventClasses::MODULE;

    type Change<'a> = Change<'a>;
    type Cursor = saving::Cursor;

    fn is_empty(value: View<Self>) -> bool {
        matches!(value, View::Packed([]))
    }

    fn encoding(_: View<Self>) -> &'static str {
        "raw"
    }

    fn apply(editor: &mut Editor<Self>, change: Change) -> Result<(), Malformed> {
        change.fits(editor.view().root()).then(|| editor.make(change)).ok_or(Malformed::MISFIT)
    }

    fn event(_: &Self::Change<'_>, command: &'static str) -> Option<&'static str> {
        Some(command)
    }

    fn save(value: View<Self>, cursor: &mut Self::Cursor, chunk: &mut Chunk<Self>) -> bool {
        match value {
            View::Packed(value) => {
                chunk.add(Change::Document { value });
                true
            }
            View::Big(json) => saving::save(&json.root, cursor, chunk),
        }
    }

    fn heap_bytes(&self, samples: usize) -> usize {
        self.root.heap_bytes(samples)
    }

    /// Each branch that is dropped hands its own children to the debris.
    fn into_debris(self) -> Debris {
        Box::new(std::iter::once(self).map(drop))
    }

    #[cfg(any(test, feature = "fuzzing"))]
    fn describe(value: View<Self>, _: crate::keyspace::UnixMs) -> String {
        serde_json::to_string(&value.root()).unwrap()
    }
}
