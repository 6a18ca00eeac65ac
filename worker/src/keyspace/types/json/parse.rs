//! Turns JSON text straight into packed bytes, with no tree in between.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::{fmt, iter};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

use super::packed::{self, Items, Kind};
use super::{MAX_DEPTH, Number, Value};

/// Packed values, one after another.
#[derive(Default)]
pub(crate) struct Parsed {
    pub(crate) bytes: Vec<u8>,
    /// How deep the containers of the deepest are nested.
    pub(crate) depth: usize,
}

impl Parsed {
    /// Adds the value that `text` spells.
    pub(crate) fn push(&mut self, text: &[u8]) -> serde_json::Result<()> {
        let mut reader = serde_json::Deserializer::from_slice(text);
        // Its own limit is one level short of ours.
        reader.disable_recursion_limit();
        self.bytes.reserve(text.len() + 16);
        let deepest = Cell::from_mut(&mut self.depth);
        Packer { out: &mut self.bytes, depth: 0, deepest }.deserialize(&mut reader)?;
        reader.end()
    }

    /// The first value.
    pub(crate) fn value(&self) -> Value<'_> {
        Value::unpack(&self.bytes)
    }
}

/// Appends one value that lies inside `depth` containers.
struct Packer<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
    deepest: &'a Cell<usize>,
}

impl Packer<'_> {
    #[inline]
    fn scalar<E>(self, value: Value) -> Result<(), E> {
        value.pack(self.out);
        Ok(())
    }

    /// Appends a container, whose children `fill` packs.
    fn container<E: Error>(
        self,
        kind: Kind,
        fill: impl FnOnce(Packer) -> Result<(), E>,
    ) -> Result<(), E> {
        let (depth, deepest) = (self.depth + 1, self.deepest);
        if depth > MAX_DEPTH {
            return Err(E::custom("recursion limit exceeded"));
        }
        deepest.update(|deepest| deepest.max(depth));
        packed::push_with(kind, self.out, |out| fill(Packer { out, depth, deepest }))
    }

    fn again(&mut self) -> Packer<'_> {
        Packer { out: self.out, depth: self.depth, deepest: self.deepest }
    }
}

impl<'de> DeserializeSeed<'de> for Packer<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Packer<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<(), E> {
        self.scalar(Value::Bool(truth))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<(), E> {
        self.scalar(Value::Number(Number::Integer(integer)))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<(), E> {
        packed::push_integer(integer.into(), self.out);
        Ok(())
    }

    fn visit_f64<E>(self, float: f64) -> Result<(), E> {
        self.scalar(Value::Number(Number::Float(float)))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.scalar(Value::String(text.as_bytes()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        self.container(Kind::Array, |mut inner| {
            while elements.next_element_seed(inner.again())?.is_some() {}
            Ok(())
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.container(Kind::Object, |mut inner| {
            let start = inner.out.len();
            while members.next_key_seed(inner.again())?.is_some() {
                members.next_value_seed(inner.again())?;
            }
            if repeats_a_name(&inner.out[start..]) {
                let all = inner.out.split_off(start);
                push_each_name_once(&all, inner.out);
            }
            Ok(())
        })
    }
}

fn members(payload: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut items = Items::new(payload);
    iter::from_fn(move || items.next_member().map(|(name, value)| (name, value.bytes)))
}

fn repeats_a_name(payload: &[u8]) -> bool {
    let mut names: SmallVec<[_; 16]> = members(payload).map(|(name, _)| name).collect();
    // Lengths settle most comparisons without a look at the bytes.
    names.sort_unstable_by_key(|name| (name.len(), *name));
    names.array_windows().any(|[left, right]| left == right)
}

/// A name that is given twice stays where it first stood, with the value that it was given last.
#[cold]
fn push_each_name_once(payload: &[u8], out: &mut Vec<u8>) {
    let mut values = BTreeMap::new();
    values.extend(members(payload));
    for (name, _) in members(payload) {
        if let Some(value) = values.remove(name) {
            packed::push(Kind::String, name, out);
            out.extend_from_slice(value);
        }
    }
}
