//! Runs Lua in a sandbox, within limits. It reaches commands only through a [`Host`].
//!
//! Invariant: a script that has met a limit runs no further, whatever it does to catch the error.

mod api;
mod budget;
mod cache;
mod call;
mod engine;
mod errors;
mod flags;
mod frozen;
mod habits;
mod libraries;
mod library;
mod random;
mod sandbox;
mod stack;
mod to_lua;
mod to_reply;

pub(crate) use budget::{Limits, Stop, expect_slow_work};
pub(crate) use cache::{Cache, Script, Sha};
pub(crate) use call::Host;
pub(crate) use engine::{Callable, Engine, Failure, Job, Passing};
pub(crate) use flags::{ScriptFlags, read_shebang};
pub(crate) use library::{Function, Library, Source};
