//! Declares the commands that treat a string as bits. Bit 0 is the highest bit of the first byte.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod bitfield;
mod bitop;
mod bits;
mod bulk;
mod ranges;

use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "bitmap", acl: Acl::BITMAP, commands: &[
    row("getbit",       3, &[READONLY, FAST], &[key(1, READS)], bits::getbit)
        .doc("key offset", "Gives one bit of a string."),
    row("setbit",       4, &[WRITE, DENYOOM], &[key(1, UPDATES)], bits::setbit).quick()
        .doc("key offset value", "Changes one bit of a string and gives what it was."),
    row("bitcount",    -2, &[READONLY],       &[key(1, READS)], ranges::bitcount)
        .doc("key [start end [BYTE | BIT]]", "Counts the bits of a string that are 1."),
    row("bitpos",      -3, &[READONLY],       &[key(1, READS)], ranges::bitpos)
        .doc("key bit [start [end [BYTE | BIT]]]", "Finds a string's first 0 or 1."),
    row("bitop",       -4, &[WRITE, DENYOOM], &[key(2, OVERWRITES), keys(3, -1, 1, READS)], bitop::bitop).event("set")
        .doc("operator destination key [key ...]", "Combines strings by AND, OR, XOR, NOT, DIFF, DIFF1, ANDOR or ONE, and stores the result."),
    row("bitfield",    -2, &[WRITE, DENYOOM], &[key(1, UPDATES)], bitfield::bitfield).quick().event("setbit")
        .doc("key [GET type offset | SET type offset value | INCRBY type offset increment | OVERFLOW mode ...]", "Reads and changes integers of any width inside a string."),
    row("bitfield_ro", -2, &[READONLY, FAST], &[key(1, READS)], bitfield::bitfield_ro)
        .doc("key [GET type offset ...]", "Reads integers of any width inside a string."),
]};
