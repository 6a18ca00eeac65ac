//! Reads a script's bytecode for what it can never do, so that its runs need not guard against that.
//!
//! Invariant: in doubt, a script is taken to do it.

use crate::codec::{Decoder, Malformed};

const HEADER_BYTES: usize = 12;

const GET_GLOBAL: u32 = 5;
const GET_TABLE: u32 = 6;
const SET_GLOBAL: u32 = 7;
const LENGTH: u32 = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Habits {
    /// It assigns to no global, so it needs no read-only view of them.
    pub(super) spares_globals: bool,
    /// It only ever looks into `KEYS` and `ARGV`, so their tables can serve again.
    pub(super) spares_lists: bool,
}

impl Habits {
    /// `dump` is a chunk as Lua 5.1 dumps it on this machine.
    pub(super) fn of(dump: &[u8]) -> Self {
        let mut habits = Self { spares_globals: true, spares_lists: true };
        let read = habits.read_function(&mut Decoder(&dump[HEADER_BYTES..]));
        read.map_or_else(|_| Self::default(), |()| habits)
    }

    /// Lua's compiler nests functions 200 deep at most.
    fn read_function(&mut self, dump: &mut Decoder) -> Result<(), Malformed> {
        let (_source, _lines_and_sizes) = (string(dump)?, dump.take(12)?);
        let code = list(dump, |dump| dump.array().map(u32::from_ne_bytes))?;
        let constants = list(dump, |dump| match dump.array()? {
            [0] => Ok(&[][..]),
            [1] => dump.take(1),
            [3] => dump.take(size_of::<f64>()),
            _ => string(dump),
        })?;
        list(dump, |dump| self.read_function(dump))?;
        let _lines = list(dump, |dump| dump.take(4))?;
        let _locals = list(dump, |dump| string(dump).and_then(|_| dump.take(8)))?;
        let _upvalues = list(dump, string)?;

        for pair in code.windows(2) {
            let (name, register) = (constants.get((pair[0] >> 14) as usize), target(pair[0]));
            match (operation(pair[0]), name.copied()) {
                (SET_GLOBAL, _) => self.spares_globals = false,
                (GET_GLOBAL, Some(b"_G\0" | b"load\0" | b"loadstring\0")) => {
                    self.spares_lists = false
                }
                (GET_GLOBAL, Some(b"KEYS\0" | b"ARGV\0")) => {
                    self.spares_lists &= is_looked_into_and_lost(register, pair[1])
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether `instruction` replaces the table in `register` with its length or one of its items.
fn is_looked_into_and_lost(register: u32, instruction: u32) -> bool {
    matches!(operation(instruction), GET_TABLE | LENGTH)
        && [target(instruction), instruction >> 23] == [register; 2]
}

fn operation(instruction: u32) -> u32 {
    instruction & 63
}

fn target(instruction: u32) -> u32 {
    instruction >> 6 & 255
}

/// With the zero that ends it.
fn string<'a>(dump: &mut Decoder<'a>) -> Result<&'a [u8], Malformed> {
    let len = usize::from_ne_bytes(dump.array()?);
    dump.take(len)
}

fn list<'a, T>(
    dump: &mut Decoder<'a>,
    mut item: impl FnMut(&mut Decoder<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    (0..u32::from_ne_bytes(dump.array()?)).map(|_| item(dump)).collect()
}

#[cfg(test)]
mod tests {
    use super::Habits;

    #[test]
    fn only_what_is_proven_harmless_is_spared_its_guard() {
        let lua = mlua::Lua::new();
        for (source, spares_globals, spares_lists) in [
            (
                "local i = 2 return redis.call('SET', KEYS[1], ARGV[i], #ARGV, 1.5, true)",
                true,
                true,
            ),
            ("local function f() return function() x = 1 end end", false, true),
            ("KEYS = {}", false, true),
            ("KEYS[1] = 'a'", true, false),
            ("local x local t = ARGV x = t[1] t[1] = 0", true, false),
            ("local function f() table.remove(ARGV) end", true, false),
            ("return _G.KEYS", true, false),
            ("loadstring('KEYS[2] = 1')()", true, false),
        ] {
            let dump = lua.load(source).into_function().unwrap().dump(false);
            assert_eq!(Habits::of(&dump), Habits { spares_globals, spares_lists }, "{source}");
        }
    }
}
