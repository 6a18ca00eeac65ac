//! The libraries that a shard has loaded into its Lua state, and their functions by name.
//!
//! Invariant: it only ever follows the libraries' code, so it needs no log and no undo.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashMap;
use rapidhash::fast::RandomState;
use smallvec::SmallVec;

use crate::commands::Shard;
use crate::keyspace::{Libraries, Text};
use crate::scripting::{Function, Library, Limits, Source};

/// For the names and descriptions of all functions.
const MAX_BYTES: usize = 16 << 20;
/// Code that has loaded once gets far longer, since failing here would set this shard apart.
const RELOAD_TIME_MS: u64 = 10 * super::LOAD_TIME_MS;
/// With so much of Lua's memory in use, what a removed library has held is freed at once.
const CROWDED_HEAP_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Registry {
    /// The code that the rest was made from.
    pub(super) code: Libraries,
    pub(super) libraries: BTreeMap<Text, Library>,
    /// By name in lower case.
    functions: HashMap<Box<[u8]>, Rc<Function>, RandomState>,
    bytes: usize,
}

impl Registry {
    #[inline]
    pub(in crate::commands) fn function(&self, name: &[u8]) -> Option<&Rc<Function>> {
        let mut name = SmallVec::<[u8; 64]>::from_slice(name);
        name.make_ascii_lowercase();
        self.functions.get(&name[..])
    }

    pub(super) fn function_count(&self) -> usize {
        self.functions.len()
    }

    /// How much the library `name` may take, in place of any that has its name.
    pub(super) fn room_for(&self, name: &[u8]) -> usize {
        MAX_BYTES - self.bytes + self.libraries.get(name).map_or(0, |library| library.bytes)
    }

    /// A function of `library` whose name belongs to a library other than `name`.
    pub(super) fn clash<'a>(&self, name: &[u8], library: &'a Library) -> Option<&'a [u8]> {
        let replaced = self.libraries.get(name);
        let stays = |known: &Rc<Function>| {
            replaced.is_none_or(|replaced| !replaced.functions.contains_key(&known.name))
        };
        library
            .functions
            .keys()
            .map(|name| &**name)
            .find(|name| self.function(name).is_some_and(stays))
    }

    pub(super) fn insert(&mut self, name: &[u8], library: Library) {
        for (name, function) in &library.functions {
            self.functions.entry(name.to_ascii_lowercase().into()).or_insert(function.clone());
        }
        self.bytes += library.bytes;
        self.libraries.insert(name.into(), library);
    }

    pub(super) fn remove(&mut self, name: &[u8]) {
        let Some(library) = self.libraries.remove(name) else { return };
        self.bytes -= library.bytes;
        for name in library.functions.keys() {
            self.functions.remove(&name.to_ascii_lowercase()[..]);
        }
    }
}

impl Shard {
    /// The registry, brought up to date.
    #[inline]
    pub(in crate::commands) fn functions(&mut self) -> &mut Registry {
        if !self.libraries().is(&self.functions.code) {
            self.reload_functions();
        }
        &mut self.functions
    }

    #[cold]
    fn reload_functions(&mut self) {
        let code = self.libraries().clone();
        let earlier = std::mem::replace(&mut self.functions.code, code.clone());
        let count_before = self.functions.libraries.len();
        // A function's name may have moved from one library to another.
        code.changes_since(&earlier).for_each(|(name, _)| self.functions.remove(name));
        // Lua 5.1 does not collect when an allocation fails, so a full heap would stay full.
        if self.functions.libraries.len() < count_before
            && self.scripts.engine().heap_bytes() > CROWDED_HEAP_BYTES
        {
            self.scripts.engine().collect_garbage();
        }
        let limits =
            Limits { time_ms: RELOAD_TIME_MS, instructions: u64::MAX, ..self.settings().into() };
        for (name, code) in code.changes_since(&earlier).filter_map(|(name, it)| Some((name, it?)))
        {
            let (engine, room) = (self.scripts.engine(), self.functions.room_for(name));
            match Source::read(code).and_then(|source| source.load(&engine, &limits, room)) {
                Ok(library) => self.functions.insert(name, library),
                Err(cause) => log::error!(
                    "this shard lacks the functions of library {} until it is loaded again: {}",
                    name.escape_ascii(),
                    cause.escape_ascii()
                ),
            }
        }
    }
}
