//! How modules' data is framed: a number that spells the type's name, then tagged fields.

use std::fmt;
use std::io::Read;

use super::{Error, Input};

pub(super) const END: u64 = 0;
const SIGNED: u64 = 1;
const UNSIGNED: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
pub(super) const STRING: u64 = 5;

const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const VERSION_BITS: u32 = 10;

/// Nine letters of six bits each, and the version of the type's encoding.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ModuleType(pub(crate) u64);

impl ModuleType {
    /// `ReJSON-RL`, version 3.
    pub(super) const JSON: Self = Self(0x45e2_5238_df91_2c03);

    pub(crate) fn name(self) -> String {
        let letter = |at: u32| LETTERS[(self.0 >> (VERSION_BITS + 6 * at)) as usize % 64];
        (0..9).rev().map(letter).map(char::from).collect()
    }
}

impl fmt::Display for ModuleType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.name().as_str(), self.0 % (1 << VERSION_BITS)) {
            ("vectorset", _) => write!(out, "a vector set"),
            (name, version) => write!(out, "of the module type {name}, version {version}"),
        }
    }
}

/// Passes over the fields of a module's value, or of its data outside keys, and their end.
pub(crate) fn skip_fields(input: &mut Input<impl Read>) -> Result<(), Error> {
    loop {
        match input.length()? {
            END => return Ok(()),
            SIGNED | UNSIGNED => _ = input.length()?,
            FLOAT => _ = input.array::<4>()?,
            DOUBLE => _ = input.array::<8>()?,
            STRING => _ = input.string()?,
            _ => return Err(Error::Damaged("a module's data has a field of an unknown kind")),
        }
    }
}
