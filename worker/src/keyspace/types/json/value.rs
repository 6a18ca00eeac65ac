//! Reads a part of a document, whether it is packed or a branch of the tree.

use std::iter;

use super::array::{Array, MAX_RUN_LEN};
use super::location::{Location, Step};
use super::object::Object;
use super::packed::{self, Item, Items, Kind};
use crate::keyspace::types::View;

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Number),
    /// Valid UTF-8.
    String(&'a [u8]),
    Array(Elements<'a>),
    Object(Members<'a>),
}

pub(crate) type Elements<'a> = View<'a, Array>;
pub(crate) type Members<'a> = View<'a, Object>;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub(crate) enum Number {
    Integer(i64),
    /// An integer beyond `i64::MAX`.
    Unsigned(u64),
    /// Always finite.
    Float(f64),
}

impl Number {
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Unsigned(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

impl<'a> Value<'a> {
    pub(crate) const EMPTY_ARRAY: Self = Self::Array(View::Packed(&[]));
    pub(crate) const EMPTY_OBJECT: Self = Self::Object(View::Packed(&[]));

    /// The value that [`Self::pack`] or the parser made `packed` of.
    #[inline]
    pub(crate) fn unpack(packed: &'a [u8]) -> Self {
        Self::of(Item::first(packed))
    }

    #[inline]
    pub(super) fn of(item: Item<'a>) -> Self {
        match item.kind {
            Kind::Null => Self::Null,
            Kind::False => Self::Bool(false),
            Kind::True => Self::Bool(true),
            Kind::Integer => {
                let integer = item.integer();
                let signed = i64::try_from(integer).map(Number::Integer);
                Self::Number(signed.unwrap_or(Number::Unsigned(integer as u64)))
            }
            Kind::Float => Self::Number(Number::Float(item.float().expect("a float is whole"))),
            Kind::String => Self::String(item.payload),
            Kind::Array => Self::Array(View::Packed(item.payload)),
            Kind::Object => Self::Object(View::Packed(item.payload)),
        }
    }

    pub(crate) fn packed(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(16);
        self.pack(&mut out);
        out
    }

    #[inline]
    pub(crate) fn pack(self, out: &mut Vec<u8>) {
        match self {
            Self::Null => packed::push(Kind::Null, &[], out),
            Self::Bool(false) => packed::push(Kind::False, &[], out),
            Self::Bool(true) => packed::push(Kind::True, &[], out),
            Self::Number(Number::Integer(integer)) => packed::push_integer(integer.into(), out),
            Self::Number(Number::Unsigned(integer)) => packed::push_integer(integer.into(), out),
            Self::Number(Number::Float(x)) => packed::push(Kind::Float, &x.to_le_bytes(), out),
            Self::String(text) => packed::push(Kind::String, text, out),
            Self::Array(View::Packed(payload)) => packed::push(Kind::Array, payload, out),
            Self::Object(View::Packed(payload)) => packed::push(Kind::Object, payload, out),
            Self::Array(elements) => packed::push_with(Kind::Array, out, |out| {
                elements.iter().for_each(|element| element.pack(out));
            }),
            Self::Object(members) => Self::pack_object(members.iter(), out, Self::pack),
        }
    }

    /// Appends an object of `members`, whose names differ and whose values `pack` appends.
    pub(crate) fn pack_object(
        members: impl Iterator<Item = (&'a [u8], Self)>,
        out: &mut Vec<u8>,
        pack: fn(Self, &mut Vec<u8>),
    ) {
        packed::push_with(Kind::Object, out, |out| {
            for (name, value) in members {
                packed::push(Kind::String, name, out);
                pack(value, out);
            }
        });
    }

    /// What JSON.TYPE answers.
    pub(crate) fn type_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(Number::Float(_)) => "number",
            Self::Number(_) => "integer",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    pub(crate) fn as_string(self) -> Option<&'a [u8]> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_array(self) -> Option<Elements<'a>> {
        if let Self::Array(elements) = self { Some(elements) } else { None }
    }

    pub(crate) fn as_object(self) -> Option<Members<'a>> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    #[inline]
    pub(crate) fn child(self, step: Step) -> Option<Self> {
        match (self, step) {
            (Self::Array(elements), Step::Index(index)) => elements.get(index),
            (Self::Array(elements), Step::Last) => elements.get(elements.len().checked_sub(1)?),
            (Self::Object(members), Step::Name(name)) => members.get(name),
            (Self::Object(View::Big(object)), Step::Last) => Some(object.last()?.value()),
            (Self::Object(members), Step::Last) => members.iter().last().map(|(_, value)| value),
            _ => None,
        }
    }

    pub(crate) fn at(self, location: Location) -> Option<Self> {
        location.steps().try_fold(self, Self::child)
    }

    /// About how many bytes a search for one of its children may have to pass.
    #[inline]
    pub(crate) fn scanned_bytes(self) -> usize {
        match self {
            Self::Array(View::Packed(payload)) | Self::Object(View::Packed(payload)) => {
                payload.len()
            }
            Self::Array(View::Big(_)) => MAX_RUN_LEN,
            _ => 0,
        }
    }

    /// About how much memory it takes.
    pub(crate) fn memory_bytes(self) -> usize {
        match self {
            Self::Array(View::Big(array)) => array.heap_bytes(0),
            Self::Object(View::Big(object)) => object.heap_bytes(0),
            packed => packed.packed().len(),
        }
    }
}

impl<'a> Elements<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(payload) => Items::new(payload).count(),
            Self::Big(array) => array.len(),
        }
    }

    #[inline]
    pub(crate) fn get(self, index: usize) -> Option<Value<'a>> {
        self.iter_from(index).next()
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Value<'a>> {
        self.iter_from(0)
    }

    #[inline]
    pub(crate) fn iter_from(self, index: usize) -> impl Iterator<Item = Value<'a>> {
        let (mut items, mut runs) = match self {
            Self::Packed(payload) => {
                let mut items = Items::new(payload);
                items.advance(index);
                (items, [].iter())
            }
            Self::Big(array) => array.seek(index),
        };
        iter::from_fn(move || {
            items.next().map(Value::of).or_else(|| {
                let node = &runs.next()?.node;
                items = Items::new(node.bytes());
                items.next();
                Some(node.value())
            })
        })
    }
}

impl<'a> Members<'a> {
    pub(crate) fn len(self) -> usize {
        match self {
            Self::Packed(payload) => Items::new(payload).count() / 2,
            Self::Big(object) => object.len(),
        }
    }

    #[inline]
    pub(crate) fn get(self, name: &[u8]) -> Option<Value<'a>> {
        match self {
            Self::Packed(payload) => Some(Value::of(Items::new(payload).find_member(name)?.0)),
            Self::Big(object) => Some(object.get(name)?.value()),
        }
    }

    /// The name of the member that follows the one called `name`.
    pub(super) fn name_after(self, name: &[u8]) -> Option<&'a [u8]> {
        match self {
            Self::Packed(_) => self.iter().map(|(it, _)| it).skip_while(|it| *it != name).nth(1),
            Self::Big(object) => Some(object.after(name)?.name()),
        }
    }

    #[inline]
    pub(crate) fn iter(self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> {
        let (mut items, mut nodes) = match self {
            Self::Packed(payload) => (Items::new(payload), None),
            Self::Big(object) => (Items::new(&[]), Some(object.nodes())),
        };
        iter::from_fn(move || match &mut nodes {
            None => items.next_member().map(|(name, value)| (name, Value::of(value))),
            Some(nodes) => nodes.next().map(|node| (node.name(), node.value())),
        })
    }
}
