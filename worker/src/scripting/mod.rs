//! Runs Lua scripts.

mod libraries;
