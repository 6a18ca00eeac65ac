//! A key with its value, deadline and access time, in one cell.
//!
//! ```text
//! meta   | flags: 1 | access: 3 |
//! value  | deadline: 8, if flagged | body |
//! ```
//!
//! The body is a string, a packed collection or, if flagged, the bytes of a [`Big`] that it owns.

use std::mem::ManuallyDrop;
use std::ops::Range;

use super::UnixMs;
use super::big::Big;
use super::types::{self, AnyType, Collection, View};
use crate::store::{Cell, Effort, Item, Stage, Wrapper};

const HAS_DEADLINE: u8 = 0x80;
/// Tells a snapshot whether it has saved the entry.
const MARK: u8 = 0x40;
const IS_BIG: u8 = 0x20;
/// Some members of the collection have deadlines of their own.
const HAS_MEMBER_DEADLINES: u8 = 0x10;
/// The bits that name the collection's type. A string has none set.
const KIND: u8 = 0x0f;
const DEADLINE_BYTES: usize = size_of::<UnixMs>();

/// The key holds another type of value than the command works on.
#[derive(Debug)]
pub(crate) struct WrongType;

pub(crate) struct Entry(Cell<4>);

impl Entry {
    /// The number that no collection has.
    pub(super) const STRING_KIND: u8 = 0;

    #[inline]
    pub(super) fn new(key: &[u8], string: &[u8], deadline: Option<UnixMs>) -> Self {
        Self::with_body(0, key, string, deadline)
    }

    /// A string of `len` bytes that is computed where it will stay. See [`Cell::extend_with`].
    pub(crate) fn computed(key: &[u8], len: usize, fill: impl FnMut(usize, &mut [u8])) -> Self {
        let mut entry = Self::new(key, &[], None);
        entry.0.extend_with(len, fill);
        entry
    }

    /// A packed collection with no bytes yet.
    #[inline]
    pub(super) fn empty(kind: u8, key: &[u8], deadline: Option<UnixMs>) -> Self {
        Self::with_body(kind, key, &[], deadline)
    }

    #[inline]
    fn with_body(kind: u8, key: &[u8], body: &[u8], deadline: Option<UnixMs>) -> Self {
        Self(match deadline {
            None => Cell::new([kind, 0, 0, 0], key, &[body]),
            Some(deadline) => {
                Cell::new([kind | HAS_DEADLINE, 0, 0, 0], key, &[&deadline.to_ne_bytes(), body])
            }
        })
    }

    /// The same entry under another key. A big value is shared, so one of the two must leave the
    /// tables.
    pub(super) fn copy_as(&self, key: &[u8]) -> Self {
        let meta = self.0.meta().each_ref().map(|byte| byte.get());
        std::mem::forget(self.share_big());
        Self(Cell::new(meta, key, &[self.0.value()]))
    }

    #[inline]
    pub(crate) fn string(&self) -> Result<&[u8], WrongType> {
        if self.kind() == Self::STRING_KIND { Ok(self.body()) } else { Err(WrongType) }
    }

    /// The number of its collection's type, or zero for a string.
    #[inline]
    pub(crate) fn kind(&self) -> u8 {
        self.0.meta()[0].get() & KIND
    }

    #[inline]
    pub(crate) fn holds<T: Collection>(&self) -> bool {
        self.kind() == T::KIND
    }

    #[inline]
    pub(crate) fn view<T: Collection>(&self) -> Result<View<'_, T>, WrongType> {
        if !self.holds::<T>() {
            return Err(WrongType);
        }
        let Some(big) = self.big() else { return Ok(View::Packed(self.body())) };
        // SAFETY: the entry keeps the value alive, and it is changed only through `big_mut`.
        Ok(View::Big(unsafe { &*big.address() }.as_ref().expect("the value is held")))
    }

    /// What TYPE answers.
    pub(crate) fn type_name(&self) -> &'static str {
        self.collection().map_or("string", AnyType::name)
    }

    /// What OBJECT ENCODING answers, unless it is a string.
    pub(crate) fn collection_encoding(&self) -> Option<&'static str> {
        Some(self.collection()?.encoding(self))
    }

    /// About how much memory the key takes. See [`Collection::heap_bytes`].
    pub(crate) fn memory_bytes(&self, samples: usize) -> usize {
        let outside = self.collection().map_or(0, |of_type| of_type.heap_bytes(self, samples));
        size_of::<Self>() + self.0.capacity() + outside
    }

    /// Moves its own cell if that helps to empty a page. A big value stays where it is.
    #[inline]
    pub(super) fn defragment(&mut self, effort: &mut Effort) {
        self.0.defragment(effort);
    }

    /// Starts loading what a lookup of `member` in its value needs.
    #[inline]
    pub(crate) fn prefetch_member(&self, member: &[u8], stage: Stage) {
        if self.is_big() {
            self.collection().inspect(|of_type| of_type.prefetch(self, member, stage));
        }
    }

    pub(super) fn collection(&self) -> Option<&'static dyn AnyType> {
        types::of_kind(self.kind())
    }

    #[inline]
    pub(crate) fn is_big(&self) -> bool {
        self.flag(IS_BIG)
    }

    #[inline]
    pub(super) fn big(&self) -> Option<ManuallyDrop<Big>> {
        // SAFETY: `set_big` put a `Big` there, and this copy of it is not dropped.
        self.is_big()
            .then(|| unsafe { self.body().as_ptr().cast::<ManuallyDrop<Big>>().read_unaligned() })
    }

    pub(super) fn share_big(&self) -> Option<Big> {
        self.big().as_deref().cloned()
    }

    #[inline]
    pub(super) fn big_mut<T: Collection>(&mut self) -> &mut T {
        let address = self.big().expect("the value is big").address();
        // SAFETY: the entry is borrowed exclusively, and those who share the value keep off it
        // meanwhile, as `Big` requires.
        unsafe { &mut *address }.as_mut().expect("the value is held")
    }

    /// Puts `value` in place of a packed body.
    pub(super) fn set_big<T: Collection>(&mut self, value: T) {
        assert!(self.holds::<T>() && !self.is_big(), "a value grows once, into its own type");
        self.splice_body(0..self.body().len(), &[&[0; size_of::<Big>()]]);
        // SAFETY: the body was just given that size.
        unsafe { self.body_mut().as_mut_ptr().cast::<Big>().write_unaligned(Big::new(value)) };
        self.set_flag(IS_BIG, true);
    }

    #[inline]
    pub(super) fn body_mut(&mut self) -> &mut [u8] {
        debug_assert!(!self.is_big());
        let start = self.body_start();
        &mut self.0.value_mut()[start..]
    }

    #[inline]
    pub(super) fn splice_body(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        debug_assert!(!self.is_big());
        let start = self.body_start();
        self.0.splice(start + range.start..start + range.end, parts);
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMs> {
        let bytes = self.flag(HAS_DEADLINE).then(|| self.0.value().first_chunk())??;
        Some(UnixMs::from_ne_bytes(*bytes))
    }

    /// Whether its deadline has passed, or those of all its members have.
    #[inline]
    pub(super) fn is_expired(&self, now: UnixMs) -> bool {
        self.flag(HAS_DEADLINE | HAS_MEMBER_DEADLINES)
            && (self.is_overdue(now) || self.perished_members(now).is_some())
    }

    /// As in Redis, a key still lives in the millisecond of its deadline.
    #[inline]
    pub(super) fn is_overdue(&self, now: UnixMs) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now)
    }

    /// See [`Collection::member_deadline`].
    #[inline]
    pub(super) fn member_deadline(&self) -> Option<UnixMs> {
        self.flag(HAS_MEMBER_DEADLINES).then(|| self.collection()?.member_deadline(self))?
    }

    /// See [`Collection::perished_members`].
    #[inline]
    pub(super) fn perished_members(&self, now: UnixMs) -> Option<usize> {
        self.flag(HAS_MEMBER_DEADLINES).then(|| self.collection()?.perished_members(self, now))?
    }

    pub(super) fn set_has_member_deadlines(&self, has_any: bool) {
        self.set_flag(HAS_MEMBER_DEADLINES, has_any);
    }

    /// The 24 bits that tell how it has been used. See [`super::access`].
    #[inline]
    pub(super) fn access(&self) -> u32 {
        u32::from_le_bytes(self.0.meta().each_ref().map(|byte| byte.get())) >> 8
    }

    #[inline]
    pub(super) fn set_access(&self, access: u32) {
        for (byte, value) in self.0.meta()[1..].iter().zip(access.to_le_bytes()) {
            byte.set(value);
        }
    }

    /// Starts loading its flags and its access, and no more.
    #[inline]
    pub(super) fn prefetch_header(&self) {
        crate::store::prefetch(self.0.meta());
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, deadline: Option<UnixMs>) {
        let old = 0..self.body_start();
        match deadline {
            Some(deadline) => self.0.splice(old, &[&deadline.to_ne_bytes()]),
            None => self.0.splice(old, &[]),
        }
        self.set_flag(HAS_DEADLINE, deadline.is_some());
    }

    #[inline]
    pub(super) fn mark(&self) -> bool {
        self.flag(MARK)
    }

    #[inline]
    pub(super) fn set_mark(&self, mark: bool) {
        self.set_flag(MARK, mark);
    }

    pub(super) fn truncate_string(&mut self, len: usize) {
        self.0.splice(self.body_start() + len..self.0.value().len(), &[]);
    }

    /// Overwrites the string from `offset`, padding it with zeros as far as needed.
    #[inline]
    pub(super) fn write_string(&mut self, offset: usize, bytes: &[u8]) {
        let (start, len) = (self.body_start() + offset, self.0.value().len());
        if let Some(inside) = self.0.value_mut().get_mut(start..start + bytes.len()) {
            return inside.copy_from_slice(bytes);
        }
        self.0.pad(start.saturating_sub(len));
        self.0.splice(start..len.max(start), &[bytes]);
    }

    #[inline]
    fn flag(&self, flag: u8) -> bool {
        self.0.meta()[0].get() & flag != 0
    }

    #[inline]
    fn set_flag(&self, flag: u8, is_set: bool) {
        self.0.meta()[0].update(|flags| if is_set { flags | flag } else { flags & !flag });
    }

    #[inline]
    fn body_start(&self) -> usize {
        if self.flag(HAS_DEADLINE) { DEADLINE_BYTES } else { 0 }
    }

    #[inline]
    pub(super) fn body(&self) -> &[u8] {
        &self.0.value()[self.body_start()..]
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        if let Some(big) = self.big() {
            drop(ManuallyDrop::into_inner(big));
        }
    }
}

impl Wrapper for Entry {
    fn inner(&self) -> &impl Item {
        &self.0
    }

    fn inner_mut(&mut self) -> &mut impl Item {
        &mut self.0
    }
}
