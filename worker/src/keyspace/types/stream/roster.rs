//! Named members that also have a number, as groups and consumers do.
//!
//! Changes and pending entries refer to a member by its number, so that their size does not depend
//! on the length of a name.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use crate::codec::{Decoder, Encode, Field, Malformed};

const ENROLLED: &str = "a handle names a member";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(NonZero<u32>);

impl Default for Handle {
    fn default() -> Self {
        Self(NonZero::<u32>::MIN)
    }
}

impl Field<'_> for Handle {
    #[inline]
    fn encode(self, out: &mut Vec<u8>) {
        out.number(self.0.get().into());
    }

    fn decode(fields: &mut Decoder) -> Result<Self, Malformed> {
        let number = fields.number()?.try_into().ok();
        number.and_then(NonZero::new).map(Self).ok_or(Malformed::MISFIT)
    }
}

pub(crate) struct Roster<T> {
    handles: BTreeMap<Rc<[u8]>, Handle>,
    members: BTreeMap<Handle, Box<Member<T>>>,
}

struct Member<T> {
    name: Rc<[u8]>,
    value: T,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { handles: BTreeMap::new(), members: BTreeMap::new() }
    }
}

impl<T> Roster<T> {
    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub(crate) fn find(&self, name: &[u8]) -> Option<(Handle, &T)> {
        self.handles.get(name).map(|&handle| (handle, &self[handle]))
    }

    pub(crate) fn name(&self, handle: Handle) -> &[u8] {
        &self.members.get(&handle).expect(ENROLLED).name
    }

    pub(crate) fn by_name(&self) -> impl ExactSizeIterator<Item = (&[u8], &T)> {
        self.handles.iter().map(|(name, &handle)| (&**name, &self[handle]))
    }

    #[inline]
    pub(super) fn get(&self, handle: Handle) -> Option<&T> {
        self.members.get(&handle).map(|member| &member.value)
    }

    /// In the order of their handles.
    pub(super) fn iter_from(&self, first: Handle) -> impl Iterator<Item = (Handle, &[u8], &T)> {
        self.members.range(first..).map(|(&handle, member)| (handle, &*member.name, &member.value))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Handle, &[u8], &T)> {
        self.iter_from(Handle::default())
    }

    pub(super) fn free_handle(&self) -> Handle {
        let above_last = self.members.last_key_value().and_then(|(last, _)| last.0.checked_add(1));
        let mut all = (1..=u32::MAX).filter_map(NonZero::new).map(Handle);
        let free = above_last.map(Handle).or_else(|| all.find(|&it| self.get(it).is_none()));
        free.expect("memory runs out before handles do")
    }

    pub(super) fn is_free(&self, handle: Handle, name: &[u8]) -> bool {
        self.get(handle).is_none() && self.find(name).is_none()
    }

    pub(super) fn insert(&mut self, handle: Handle, name: &[u8], value: T) {
        let name = Rc::from(name);
        self.handles.insert(Rc::clone(&name), handle);
        self.members.insert(handle, Box::new(Member { name, value }));
    }

    pub(super) fn remove(&mut self, handle: Handle) -> T {
        let member = self.members.remove(&handle).expect(ENROLLED);
        self.handles.remove(&member.name);
        member.value
    }

    /// Takes it apart a member at a time.
    pub(super) fn into_members(self) -> impl Iterator<Item = T> {
        self.handles.into_iter().zip(self.members).map(|(_, (_, member))| member.value)
    }
}

impl<T> Index<Handle> for Roster<T> {
    type Output = T;

    #[inline]
    fn index(&self, handle: Handle) -> &T {
        self.get(handle).expect(ENROLLED)
    }
}

impl<T> IndexMut<Handle> for Roster<T> {
    #[inline]
    fn index_mut(&mut self, handle: Handle) -> &mut T {
        &mut self.members.get_mut(&handle).expect(ENROLLED).value
    }
}
