//! The code of function libraries, which is data that belongs to no database.
//!
//! Only shard 0 has any here. The others learn of them through the supervisor.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Keyspace;
use super::edit::Edit;
use super::undo::Undo;

pub(crate) type Text = Rc<[u8]>;

/// Code by library name. A clone is cheap and stays as it was, so whoever follows the libraries
/// keeps one and later asks what has changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Libraries(Rc<BTreeMap<Text, Text>>);

impl Libraries {
    pub(crate) fn get(&self, name: &[u8]) -> Option<&Text> {
        self.0.get(name)
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> {
        self.0.iter()
    }

    /// True only if nothing has changed since `earlier` was cloned from these.
    #[inline]
    pub(crate) fn is(&self, earlier: &Self) -> bool {
        Rc::ptr_eq(&self.0, &earlier.0)
    }

    /// The libraries that are gone since `earlier`, and then those that are new or replaced.
    pub(crate) fn changes_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = (&'a Text, Option<&'a Text>)> {
        let gone = earlier.iter().filter(|(name, _)| self.get(name).is_none());
        let new = self
            .iter()
            .filter(|(name, code)| earlier.get(name).is_none_or(|old| !Rc::ptr_eq(old, code)));
        gone.map(|(name, _)| (name, None)).chain(new.map(|(name, code)| (name, Some(code))))
    }

    /// Adds, replaces or removes a library.
    pub(crate) fn set(&mut self, name: &[u8], code: Option<Text>) {
        let all = Rc::make_mut(&mut self.0);
        match code {
            Some(code) => all.insert(name.into(), code),
            None => all.remove(name),
        };
    }
}

/// Appends the edit that recreates a library.
pub(crate) fn save_library(name: &[u8], code: &[u8], out: &mut Vec<u8>) {
    Edit::Library(Some(code)).encode(0, name, out);
}

impl Keyspace {
    /// The libraries that this shard stores.
    #[inline]
    pub(crate) fn libraries(&self) -> &Libraries {
        &self.libraries
    }

    /// Adds or replaces the library `name`, or removes it if there is no `code`.
    pub(crate) fn set_library(&mut self, name: &[u8], code: Option<Text>) {
        self.log_libraries(name, Edit::Library(code.as_deref()));
        self.libraries.set(name, code);
    }

    pub(crate) fn flush_libraries(&mut self) {
        if self.libraries.iter().len() > 0 {
            self.log_libraries(&[], Edit::FlushLibraries);
            self.libraries = Libraries::default();
        }
    }

    fn log_libraries(&mut self, name: &[u8], edit: Edit) {
        self.journal.add(0, name, edit);
        if let Some(undo) = &mut self.undo {
            undo.push(Undo::Libraries(self.libraries.clone()));
        }
    }
}
