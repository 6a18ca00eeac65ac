//! The sparse form of the registers: runs of equal ones, which must add up to all of them.
//!
//! ```text
//! 00llllll            1 to 64 zeros
//! 01llllll llllllll   1 to 16384 zeros
//! 1vvvvvll            1 to 4 registers with a value from 1 to 32
//! ```
//!
//! Lengths and values are stored less one. Runs are split and joined as Redis does it, so the same
//! elements give the same bytes.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::layout::{CORRUPT, HEADER_BYTES, REGISTERS};
use crate::commands::{CommandError, Outcome};

/// A string that would grow past this, its header included, becomes dense.
const MAX_STRING_BYTES: usize = 3000;
const MAX_VALUE: u8 = 32;
const MAX_VALUE_RUN: usize = 4;
const MAX_SHORT_RUN: usize = 64;
const VALUES: u8 = 0x80;
const LONG_ZEROS: u8 = 0x40;

/// How many runs are looked at, from the one before a change, for neighbours to join.
const JOIN_STEPS: usize = 5;
/// The run before a change, the three that it may leave, and the runs that joining can reach.
type Window = ArrayVec<u8, { 2 + 5 + 2 * JOIN_STEPS }>;

#[derive(Clone, Copy)]
struct Run {
    value: u8,
    len: usize,
}

impl Run {
    /// The run that `bytes` start with, and how many of them it takes.
    #[inline(always)]
    fn decode(bytes: &[u8]) -> Option<(Self, usize)> {
        let run = |value, len_less_one| Self { value, len: usize::from(len_less_one) + 1 };
        match *bytes {
            [code @ VALUES..=u8::MAX, ..] => {
                Some((run((code >> 2) % MAX_VALUE + 1, (code & 3).into()), 1))
            }
            [code @ 0..LONG_ZEROS, ..] => Some((run(0, code.into()), 1)),
            [code, low, ..] => Some((run(0, u16::from_be_bytes([code - LONG_ZEROS, low])), 2)),
            _ => None,
        }
    }

    fn encode(self, out: &mut impl Extend<u8>) {
        let [high, low] = (self.len.wrapping_sub(1) as u16).to_be_bytes();
        match (self.value, self.len) {
            (_, 0) => {}
            (0, ..=MAX_SHORT_RUN) => out.extend([low]),
            (0, _) => out.extend([LONG_ZEROS | high, low]),
            (value, _) => out.extend([VALUES | (value - 1) << 2 | low]),
        }
    }
}

/// Tells `visit` each run's registers and their value.
#[inline]
pub(super) fn for_each_run(mut bytes: &[u8], mut visit: impl FnMut(Range<usize>, u8)) -> Outcome {
    let mut first = 0;
    while let Some((run, size)) = Run::decode(bytes).filter(|(run, _)| first + run.len <= REGISTERS)
    {
        visit(first..first + run.len, run.value);
        (bytes, first) = (&bytes[size..], first + run.len);
    }
    if bytes.is_empty() && first == REGISTERS { Ok(()) } else { Err(CORRUPT) }
}

/// None if the registers need the dense form.
pub(super) fn encode(registers: &[u8; REGISTERS]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for equal in registers.chunk_by(u8::eq) {
        let value = equal[0];
        if value > MAX_VALUE {
            return None;
        }
        let runs = equal.chunks(if value == 0 { REGISTERS } else { MAX_VALUE_RUN });
        runs.for_each(|run| Run { value, len: run.len() }.encode(&mut bytes));
    }
    (HEADER_BYTES + bytes.len() <= MAX_STRING_BYTES).then_some(bytes)
}

/// What it takes for a register to have some value.
pub(super) enum Raise {
    Nothing,
    Replace(Range<usize>, Window),
    MakeDense,
}

#[inline]
pub(super) fn raise(bytes: &[u8], index: usize, rank: u8) -> Result<Raise, CommandError> {
    if rank > MAX_VALUE {
        return Ok(Raise::MakeDense);
    }
    let Found { run, place, previous_at, registers_before } = find(bytes, index).ok_or(CORRUPT)?;
    if rank <= run.value {
        return Ok(Raise::Nothing);
    }
    let mut window = Window::from_iter(bytes[previous_at..place.start].iter().copied());
    Run { len: registers_before, ..run }.encode(&mut window);
    Run { value: rank, len: 1 }.encode(&mut window);
    Run { len: run.len - registers_before - 1, ..run }.encode(&mut window);
    let growth = window.len().saturating_sub(place.end - previous_at);
    if growth > 0 && HEADER_BYTES + bytes.len() + growth > MAX_STRING_BYTES {
        return Ok(Raise::MakeDense);
    }
    let end = bytes.len().min(place.end + 2 * JOIN_STEPS);
    window.extend(bytes[place.end..end].iter().copied());
    join_neighbours(&mut window);
    Ok(Raise::Replace(previous_at..end, window))
}

fn join_neighbours(window: &mut Window) {
    let mut at = 0;
    for _ in 0..JOIN_STEPS {
        let Some((run, size)) = Run::decode(&window[at..]) else { return };
        let joins = |(next, _): &(Run, usize)| {
            run.value > 0 && next.value == run.value && run.len + next.len <= MAX_VALUE_RUN
        };
        match Run::decode(&window[at + size..]).filter(joins) {
            Some((next, _)) => {
                window.remove(at + 1);
                window[at] += next.len as u8;
            }
            None => at += size,
        }
    }
}

/// The run that holds a register.
struct Found {
    run: Run,
    place: Range<usize>,
    /// Where the run before it starts, or itself if it is the first.
    previous_at: usize,
    /// How many of the run's registers come before that one.
    registers_before: usize,
}

#[inline]
fn find(bytes: &[u8], index: usize) -> Option<Found> {
    let (mut previous_at, mut at, mut ahead) = (0, 0, index);
    loop {
        while let Some((size, len)) = bytes[at..].first_chunk().and_then(short_runs)
            && len <= ahead
        {
            (previous_at, at, ahead) = (at + size - 1, at + size, ahead - len);
        }
        let (run, size) = Run::decode(&bytes[at..])?;
        if ahead < run.len {
            return Some(Found { run, place: at..at + size, previous_at, registers_before: ahead });
        }
        (previous_at, at, ahead) = (at, at + size, ahead - run.len);
    }
}

/// How many one-byte runs these bytes start with, if any, and the sum of their lengths. Adding
/// them up in one word spares a branch for each, which no processor could predict.
#[inline(always)]
fn short_runs(bytes: &[u8; 8]) -> Option<(usize, usize)> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    const EACH_PAIR: u64 = u64::MAX / 0xffff;
    let word = u64::from_le_bytes(*bytes);
    let (values, long_zeros) = (word >> 7 & EACH_BYTE, (word & !(word >> 1)) >> 6 & EACH_BYTE);
    let mut lens = word & (EACH_BYTE * 0x3f - values * 0x3c);
    let mut size = bytes.len();
    if long_zeros != 0 {
        size = long_zeros.trailing_zeros() as usize / 8;
        lens &= (1 << (size * 8)) - 1;
    }
    let pairs = (lens + (lens >> 8)) & (EACH_PAIR * 0xff);
    (size > 0).then_some((size, size + (pairs.wrapping_mul(EACH_PAIR) >> 48) as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> [u8; REGISTERS] {
        let mut registers = [0; REGISTERS];
        for_each_run(bytes, |run, value| registers[run].fill(value)).unwrap();
        registers
    }

    #[test]
    fn runs_follow_the_registers_until_they_are_too_many() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut model = [0; REGISTERS];
        let mut bytes = encode(&model).unwrap();
        loop {
            // Some places are crowded, so that runs are joined.
            let (index, rank) = match rng.u8(..3) {
                0 => ((rng.usize(..200) + REGISTERS - 100) % REGISTERS, rng.u8(1..3)),
                _ => (rng.usize(..REGISTERS), rng.u8(1..=MAX_VALUE)),
            };
            match raise(&bytes, index, rank).unwrap() {
                Raise::Nothing => assert!(rank <= model[index]),
                Raise::Replace(range, window) => drop(bytes.splice(range, window)),
                Raise::MakeDense => break,
            }
            model[index] = rank.max(model[index]);
            assert!(decode(&bytes) == model);
        }
        assert!(HEADER_BYTES + bytes.len() > MAX_STRING_BYTES - 3);
        assert!(decode(&encode(&model).unwrap()) == model);
    }
}
