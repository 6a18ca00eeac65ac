//! The bodies of the fuzz targets in `fuzz/`, with their seeds and their mutations.
//!
//! Invariant: a body panics only on a fault of ours, and touches no file and no socket. `cargo test`
//! runs each on its seeds and on a few mutations. One that needs a module's private parts lives there.

mod acl;
mod checkpoint;
mod commands;
mod glob;
mod grammar;
mod lua;
mod rdb;
mod resp;
pub(crate) mod rig;
pub(crate) mod stored;

use fastrand::Rng;

pub use self::acl::ACL;
pub use self::checkpoint::CHECKPOINT;
pub use self::commands::COMMANDS;
pub use self::glob::GLOB;
pub use self::lua::{CMSGPACK, STRUCT};
pub use self::rdb::RDB;
pub use self::resp::RESP;
use crate::codec::Encode;
pub use crate::persistence::wal::fuzzing::WAL;
pub use crate::replication::fuzzing::REPLICATION;
use crate::store::debris;

pub struct Target {
    pub(crate) body: fn(&[u8]),
    pub(crate) seeds: fn() -> Vec<Vec<u8>>,
    /// A change that a fuzzer which knows only bytes would seldom hit on.
    pub(crate) mutation: fn(&mut Vec<u8>, &mut Rng),
}

impl Target {
    pub fn run(&self, input: &[u8]) {
        (self.body)(input);
        debris::clear(usize::MAX);
    }

    pub fn seeds(&self) -> Vec<Vec<u8>> {
        (self.seeds)()
    }

    pub fn mutate(&self, input: &mut Vec<u8>, seed: u64) {
        (self.mutation)(input, &mut Rng::with_seed(seed));
    }
}

/// Changes a byte, or puts a number at the edge of some range in its place.
pub(crate) fn mutate_bytes(input: &mut Vec<u8>, rng: &mut Rng) {
    let edge = (u64::MAX >> rng.choice([0, 1, 16, 32, 33, 48, 57]).unwrap()) - rng.u64(..2);
    let new = match rng.u8(..8) {
        0 | 1 => Vec::new().number(edge).clone(),
        2 => edge.to_le_bytes().into(),
        3 => [&[0x81], &edge.to_be_bytes()[..]].concat(),
        4 => edge.to_string().into(),
        5 => vec![rng.u8(..)],
        _ => vec![rng.u8(..16)],
    };
    let at = rng.usize(..=input.len());
    let replaced = if rng.u8(..4) == 0 { new.len() } else { 1 };
    input.splice(at..input.len().min(at + replaced), new);
}

/// Inserts one of the words of `vocabulary`, anywhere.
fn insert_word(vocabulary: &str, input: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.usize(..=input.len());
    input.splice(at..at, pick(vocabulary, rng).bytes());
}

fn pick<'a>(words: &'a str, rng: &mut Rng) -> &'a str {
    rng.choice(Vec::from_iter(words.split_ascii_whitespace())).expect("there are words")
}

/// The first line, and all that follows it.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', input).map_or((input, &[]), |at| (&input[..at], &input[at + 1..]))
}

fn owned(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|&seed| seed.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rehearse(target: &Target, mutants: usize) {
        let (seeds, mut rng) = (target.seeds(), Rng::with_seed(1));
        seeds.iter().for_each(|seed| target.run(seed));
        for _ in 0..mutants {
            let mut input = rng.choice(&seeds).expect("a target has seeds").clone();
            (0..rng.u8(1..4)).for_each(|_| target.mutate(&mut input, rng.u64(..)));
            // Shown only if the test fails.
            println!("{}", input.escape_ascii());
            target.run(&input);
        }
    }

    macro_rules! rehearse {
        ($($name:ident: $target:expr, $mutants:expr;)*) => {$(
            #[test]
            fn $name() {
                rehearse(&$target, $mutants);
            }
        )*};
    }

    rehearse! {
        acl: ACL, 50;
        checkpoint: CHECKPOINT, 50;
        cmsgpack: CMSGPACK, 200;
        commands: COMMANDS, 20;
        glob: GLOB, 500;
        rdb: RDB, 50;
        replication: REPLICATION, 50;
        resp: RESP, 50;
        structs: STRUCT, 200;
        wal: WAL, 50;
    }
}
