//! Has a script run commands of any family. Its reply is judged as the command's own would be.

use fastrand::Rng;

use crate::generator::Step;
use crate::transaction;

/// How rarely a template's commands are run by a script.
pub(crate) const ONE_IN: u8 = 8;

/// Each gives back what its command did, by way of Lua's values.
const SOURCES: &[&str] =
    &["return redis.pcall(unpack(ARGV))", "redis.setresp(3) return redis.pcall(unpack(ARGV))"];

/// Has a script that declares the first of `keys` run `step`, if it can.
pub(crate) fn wrap(rng: &mut Rng, step: &mut Step, keys: &[Vec<u8>], is_sharded: bool) {
    if transaction::can_nest(step, keys, is_sharded) {
        let source = SOURCES[rng.usize(..SOURCES.len())].as_bytes();
        step.wrapper = [b"EVAL", source, b"1", &keys[0]].map(Vec::from).into();
    }
}
