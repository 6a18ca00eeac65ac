//! Reads and changes integers of any width at any bit of a string.
//!
//! The operations are parsed twice, so that all are checked before the first runs and none is kept.

use std::ops::Range;

use ruvio_shared::resp::parse_integer;

use super::bits::{BAD_OFFSET, offset};
use crate::commands::prelude::*;

const BAD_TYPE: CommandError = CommandError::new(
    "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
);
const BAD_OVERFLOW: CommandError = CommandError::new("ERR Invalid OVERFLOW type specified");
const ONLY_GET: CommandError =
    CommandError::new("ERR BITFIELD_RO only supports the GET subcommand");

#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    bits: u32,
    is_signed: bool,
}

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64, Overflow),
    Increase(i64, Overflow),
}

#[derive(Clone, Copy)]
enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

impl Field {
    fn parse(args: &mut Args, max_bytes: usize) -> Result<Self, CommandError> {
        let (sign, bits) = args.bytes()?.split_first().ok_or(BAD_TYPE)?;
        let (is_signed, bits) = match (sign, parse_integer(bits)) {
            (b'i', Some(bits @ 1..=64)) => (true, bits as u32),
            (b'u', Some(bits @ 1..=63)) => (false, bits as u32),
            _ => return Err(BAD_TYPE),
        };
        let offset = match args.bytes()? {
            [b'#', fields @ ..] => offset(fields, bits as usize, max_bytes),
            text => offset(text, 1, max_bytes),
        };
        Ok(Self { offset: offset?, bits, is_signed })
    }

    /// The bytes that it touches, nine at most.
    fn bytes(self) -> Range<usize> {
        self.offset / 8..(self.offset + self.bits as usize).div_ceil(8)
    }

    /// Those bytes of `string`, which goes on in zeros, as the top of a big-endian number.
    fn window(self, string: &[u8]) -> u128 {
        let rest = string.get(self.offset / 8..).unwrap_or_default();
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut window = [0; _];
            window[..rest.len()].copy_from_slice(rest);
            window
        });
        u128::from_be_bytes(window)
    }

    /// How far the field lies from the low end of its window.
    fn shift(self) -> u32 {
        u128::BITS - self.bits - (self.offset % 8) as u32
    }

    fn read(self, window: u128) -> i64 {
        self.wrap((window >> self.shift()) as i64)
    }

    fn write(self, window: u128, value: i64) -> u128 {
        let mask = ((1 << self.bits) - 1) << self.shift();
        window & !mask | (value as u128) << self.shift() & mask
    }

    /// The value that has the same low bits.
    fn wrap(self, value: i64) -> i64 {
        let spare = i64::BITS - self.bits;
        if self.is_signed { value << spare >> spare } else { value & (u64::MAX >> spare) as i64 }
    }

    fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let max = (1 << (self.bits - u32::from(self.is_signed))) - 1;
        let nearest = value.clamp(if self.is_signed { -max - 1 } else { 0 }, max);
        match overflow {
            Overflow::Wrap => Some(self.wrap(value as i64)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(nearest as i64),
        }
    }

    /// What `action` stores in place of `old` and what it answers, unless it fails.
    fn after(self, action: Action, old: i64) -> Option<(i64, i64)> {
        match action {
            Action::Get => Some((old, old)),
            Action::Set(value, overflow) => {
                // To an unsigned field, a negative value is a very large one.
                let value =
                    if self.is_signed { value.into() } else { value.cast_unsigned().into() };
                Some((self.fit(value, overflow)?, old))
            }
            Action::Increase(step, overflow) => {
                self.fit(i128::from(old) + i128::from(step), overflow).map(|new| (new, new))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Operations<'a> {
    args: Args<'a>,
    max_bytes: usize,
    overflow: Overflow,
}

impl<'a> Operations<'a> {
    fn new(args: Args<'a>, db: &Keyspace) -> Self {
        Self { args, max_bytes: db.limits.string_bytes, overflow: Overflow::Wrap }
    }

    fn next(&mut self) -> Result<Option<(Field, Action)>, CommandError> {
        let Self { args, max_bytes, overflow } = self;
        while let Some(word) = args.keyword() {
            let write = match (word.upper(), args.rest().len()) {
                (b"GET", 2..) => return Ok(Some((Field::parse(args, *max_bytes)?, Action::Get))),
                (b"SET", 3..) => Action::Set,
                (b"INCRBY", 3..) => Action::Increase,
                (b"OVERFLOW", 1..) => {
                    *overflow = match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
                        b"WRAP" => Overflow::Wrap,
                        b"SAT" => Overflow::Saturate,
                        b"FAIL" => Overflow::Fail,
                        _ => return Err(BAD_OVERFLOW),
                    };
                    continue;
                }
                _ => return Err(CommandError::SYNTAX),
            };
            return Ok(Some((Field::parse(args, *max_bytes)?, write(args.integer()?, *overflow))));
        }
        Ok(None)
    }

    /// How many there are, and how long the string must be for those that write, if any does.
    fn check(mut self) -> Result<(usize, Option<usize>), CommandError> {
        let (mut count, mut len) = (0, None);
        while let Some((field, action)) = self.next()? {
            count += 1;
            if !matches!(action, Action::Get) {
                len = len.max(Some(field.bytes().end));
            }
        }
        if len > Some(self.max_bytes) { Err(BAD_OFFSET) } else { Ok((count, len)) }
    }

    fn only_read(mut self, string: &[u8], reply: &mut Reply) -> Outcome {
        while let Some((field, _)) = self.next()? {
            reply.integer(field.read(field.window(string)));
        }
        Ok(())
    }
}

pub(super) fn bitfield_ro(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, operations) = (args.bytes()?, Operations::new(args, db));
    let (count, None) = operations.check()? else { return Err(ONLY_GET) };
    reply.array(count);
    operations.only_read(db.string(key)?.unwrap_or_default(), reply)
}

pub(super) fn bitfield(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut operations) = (args.bytes()?, Operations::new(args, db));
    let (count, needed) = operations.check()?;
    reply.array(count);
    let Some(needed) = needed else {
        return operations.only_read(db.string(key)?.unwrap_or_default(), reply);
    };
    // Each write's edit names the key again.
    db.foresee(count * key.len());
    let mut door = db.open(key);
    // As in Redis, the string grows even for a write that fails.
    if door.string()?.is_none_or(|string| string.len() < needed) {
        door.write_string(needed, &[]);
    }
    while let Some((field, action)) = operations.next()? {
        let window = field.window(door.string()?.unwrap_or_default());
        let old = field.read(window);
        let outcome = field.after(action, old);
        if let Some((new, _)) = outcome.filter(|&(new, _)| new != old) {
            let (bytes, window) = (field.bytes(), field.write(window, new).to_be_bytes());
            door.write_string(bytes.start, &window[..bytes.len()]);
        }
        reply.integer_or_null(outcome.map(|(_, answer)| answer));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn fields_have_any_width_and_offset() {
        transcript(
            r#"
            > BITFIELD a GET u8 100
            [(integer) 0]
            > EXISTS a
            (integer) 0
            > BITFIELD a SET u4 #1 15 SET i64 7 -2 GET u8 0 GET i3 68 INCRBY i64 7 3
            [(integer) 0, (integer) -9223372036854775808, (integer) 15, (integer) -2, (integer) 1]
            > GET a
            "\x0e\x00\x00\x00\x00\x00\x00\x00\x02"
            > BITFIELD_RO a GET u63 64
            [(integer) 72057594037927936]
            > BITFIELD_RO a SET u8 0 1
            (error) ERR BITFIELD_RO only supports the GET subcommand
        "#,
        );
    }

    #[test]
    fn an_overflow_wraps_saturates_or_fails() {
        transcript(
            "
            > BITFIELD a INCRBY i8 0 200 OVERFLOW SAT INCRBY i8 0 -200 SET u8 0 -1 GET u8 0
            [(integer) -56, (integer) -128, (integer) 128, (integer) 255]
            > BITFIELD a OVERFLOW SAT SET i8 0 -9223372036854775808 GET i8 0
            [(integer) -1, (integer) -128]
            > BITFIELD a OVERFLOW FAIL INCRBY i8 0 -1 SET u2 30 4
            [(nil), (nil)]
            > STRLEN a
            (integer) 4
        ",
        );
    }

    #[test]
    fn a_bad_operation_stops_those_before_it() {
        transcript(
            "
            > BITFIELD a SET u8 0 1 OVERFLOW never
            (error) ERR Invalid OVERFLOW type specified
            > BITFIELD a SET u8 0 1 GET u8 #2305843009213693952
            (error) ERR bit offset is not an integer or out of range
            > BITFIELD a SET u8 0 1 SET u8 134217721 1
            (error) ERR bit offset is not an integer or out of range
            > EXISTS a
            (integer) 0
        ",
        );
    }
}
