//! The scripts that a shard knows, found by their SHA-1 or by their text.
//!
//! Invariant: it holds at most `max_scripts` scripts and [`MAX_BYTES`], or else a single script. A
//! script that was used since eviction last came by gets another round.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::HashTable;
use rapidhash::fast::RandomState;

use super::flags::read_shebang;
use super::{Callable, ScriptFlags};

/// For texts and compiled code together. It leaves most of Lua's memory to running scripts.
const MAX_BYTES: usize = 32 << 20;

/// A SHA-1 in lower-case hex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sha([u8; 40]);

impl Sha {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let digest = sha1_smol::Sha1::from(bytes).digest().bytes();
        let digit = |at: usize| digest[at / 2] >> (4 - at % 2 * 4) & 15;
        Self(std::array::from_fn(|at| b"0123456789abcdef"[usize::from(digit(at))]))
    }

    /// Takes any text of the right length. One that is no SHA-1 names no script.
    #[inline]
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let mut sha = Self(text.try_into().ok()?);
        sha.0.make_ascii_lowercase();
        Some(sha)
    }
}

impl AsRef<[u8]> for Sha {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) struct Script {
    pub(crate) sha: Sha,
    pub(crate) body: Box<[u8]>,
    /// `None` without a shebang line.
    pub(crate) flags: Option<ScriptFlags>,
    code_at: usize,
    compiled: OnceCell<Callable>,
    was_used: Cell<bool>,
}

impl Script {
    /// A script that is not compiled yet. The error is the text of a reply.
    pub(crate) fn new(body: &[u8]) -> Result<Self, Vec<u8>> {
        let (flags, code_at) = read_shebang(body)?;
        let (compiled, was_used) = Default::default();
        Ok(Self { sha: Sha::of(body), body: body.into(), flags, code_at, compiled, was_used })
    }

    /// Its body without the shebang.
    pub(crate) fn code(&self) -> &[u8] {
        &self.body[self.code_at..]
    }

    #[inline]
    pub(crate) fn compiled(&self) -> Option<&Callable> {
        self.compiled.get()
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.body.len() + self.compiled().map_or(0, |code| code.heap_bytes)
    }
}

#[derive(Default)]
pub(crate) struct Cache {
    max_scripts: usize,
    by_sha: HashTable<Rc<Script>>,
    by_body: HashTable<Rc<Script>>,
    hasher: RandomState,
    /// In the order in which eviction comes to them.
    queue: VecDeque<Rc<Script>>,
    bytes: usize,
    /// How many were evicted since the count was last taken.
    pub(crate) evicted: Cell<u64>,
}

impl Cache {
    pub(crate) fn new(max_scripts: usize) -> Self {
        Self { max_scripts, ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.queue.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Finds a script, which counts as a use of it.
    #[inline]
    pub(crate) fn by_sha(&self, sha: &Sha) -> Option<Rc<Script>> {
        let hash = self.hasher.hash_one(sha.as_ref());
        self.by_sha.find(hash, |script| script.sha == *sha).map(used)
    }

    #[inline]
    pub(crate) fn by_body(&self, body: &[u8]) -> Option<Rc<Script>> {
        self.by_body.find(self.hasher.hash_one(body), |script| *script.body == *body).map(used)
    }

    /// Adds `script`, unless one with its SHA-1 is there, and returns the one that is cached.
    pub(crate) fn insert(&mut self, script: Script) -> Rc<Script> {
        if let Some(known) = self.by_sha(&script.sha) {
            return known;
        }
        let script = Rc::new(script);
        let sha_hash = |script: &Rc<Script>| self.hasher.hash_one(script.sha.as_ref());
        let body_hash = |script: &Rc<Script>| self.hasher.hash_one(&*script.body);
        self.by_sha.insert_unique(sha_hash(&script), script.clone(), sha_hash);
        self.by_body.insert_unique(body_hash(&script), script.clone(), body_hash);
        self.queue.push_back(script.clone());
        self.bytes += script.bytes();
        self.evict_for(&script);
        script
    }

    /// Keeps the code of a cached script that had none.
    pub(crate) fn set_compiled<'a>(
        &mut self,
        script: &'a Rc<Script>,
        code: Callable,
    ) -> &'a Callable {
        self.bytes += code.heap_bytes;
        let code = script.compiled.get_or_init(|| code);
        self.evict_for(script);
        code
    }

    pub(crate) fn flush(&mut self) {
        *self = Self { evicted: self.evicted.clone(), ..Self::new(self.max_scripts) };
    }

    fn evict_for(&mut self, kept: &Rc<Script>) {
        while self.len() > self.max_scripts || self.bytes > MAX_BYTES && self.len() > 1 {
            let script = self.queue.pop_front().expect("the cache is not empty");
            if script.was_used.take() || Rc::ptr_eq(&script, kept) {
                self.queue.push_back(script);
                continue;
            }
            for (table, key) in
                [(&mut self.by_sha, script.sha.as_ref()), (&mut self.by_body, &script.body)]
            {
                let entry =
                    table.find_entry(self.hasher.hash_one(key), |it| Rc::ptr_eq(it, &script));
                entry.ok().expect("a queued script is in both tables").remove();
            }
            self.bytes -= script.bytes();
            self.evicted.update(|count| count + 1);
        }
    }
}

#[inline]
fn used(script: &Rc<Script>) -> Rc<Script> {
    script.was_used.set(true);
    script.clone()
}
