//! A key with its value, deadline and access time, in one cell.
//!
//! ```text
//! meta   | flags: 1 | last access, in seconds: 3 |
//! value  | deadline: 8, if flagged | the string |
//! ```

use super::UnixMs;
use crate::store::{Cell, Item};

const HAS_DEADLINE: u8 = 0x80;
/// Tells a snapshot whether it has saved the entry.
const MARK: u8 = 0x40;
const DEADLINE_BYTES: usize = size_of::<UnixMs>();
/// The access time wraps after 194 days, as in Redis.
const ACCESS_MASK: u32 = (1 << 24) - 1;

/// The key holds another type of value than the command works on.
#[derive(Debug)]
pub(crate) struct WrongType;

pub(crate) struct Entry(Cell<4>);

impl Entry {
    #[inline]
    pub(super) fn new(key: &[u8], string: &[u8], deadline: Option<UnixMs>) -> Self {
        Self(match deadline {
            None => Cell::new([0; 4], key, &[string]),
            Some(deadline) => {
                Cell::new([HAS_DEADLINE, 0, 0, 0], key, &[&deadline.to_ne_bytes(), string])
            }
        })
    }

    /// The same value and deadline under another key.
    pub(super) fn copy_as(&self, key: &[u8]) -> Self {
        Self::new(key, self.body(), self.deadline())
    }

    #[inline]
    pub(crate) fn string(&self) -> Result<&[u8], WrongType> {
        Ok(self.body())
    }

    /// What TYPE answers.
    pub(crate) fn type_name(&self) -> &'static str {
        "string"
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Option<UnixMs> {
        let bytes = self.flag(HAS_DEADLINE).then(|| self.0.value().first_chunk())??;
        Some(UnixMs::from_ne_bytes(*bytes))
    }

    /// As in Redis, a key still lives in the millisecond of its deadline.
    #[inline]
    pub(super) fn is_expired(&self, now: UnixMs) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now)
    }

    pub(crate) fn idle_seconds(&self, now: UnixMs) -> u32 {
        let [_, low, middle, high] = self.0.meta().each_ref().map(|byte| byte.get());
        ((now / 1000) as u32).wrapping_sub(u32::from_le_bytes([low, middle, high, 0])) & ACCESS_MASK
    }

    #[inline]
    pub(super) fn touch(&self, now_seconds: u32) {
        for (byte, value) in self.0.meta()[1..].iter().zip(now_seconds.to_le_bytes()) {
            byte.set(value);
        }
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
    fn body(&self) -> &[u8] {
        &self.0.value()[self.body_start()..]
    }
}

impl Item for Entry {
    #[inline]
    fn key(&self) -> &[u8] {
        self.0.key()
    }

    #[inline]
    fn word(&self) -> u64 {
        self.0.word()
    }

    #[inline]
    fn set_tag(&mut self, tag: u16) {
        self.0.set_tag(tag);
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}
