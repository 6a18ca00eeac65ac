//! Hands a target of [`ruvio_worker::fuzzing`] to libFuzzer: its seeds, its body and its mutation.

use std::path::Path;
use std::{env, fs};

use ruvio_worker::fuzzing::Target;

#[macro_export]
macro_rules! target {
    ($name:ident) => {
        use ruvio_worker::fuzzing::$name as TARGET;

        libfuzzer_sys::fuzz_target!(init: $crate::sow(&TARGET), |input: &[u8]| TARGET.run(input));
        libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::mutate(&TARGET, room, len, max_len, seed)
        });
    };
}

/// Writes the seeds to the directory `$FUZZ_SEEDS`, if that is set.
pub fn sow(target: &Target) {
    let Some(dir) = env::var_os("FUZZ_SEEDS") else { return };
    for (number, seed) in target.seeds().iter().enumerate() {
        let path = Path::new(&dir).join(format!("seed-{number}"));
        fs::write(&path, seed).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    }
}

/// Changes the `len` bytes at the start of `room`, and gives their new length. Half the changes are
/// libFuzzer's own.
pub fn mutate(target: &Target, room: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    if seed.count_ones().is_multiple_of(2) {
        return libfuzzer_sys::fuzzer_mutate(room, len, max_len);
    }
    let mut input = room[..len].to_vec();
    target.mutate(&mut input, seed.into());
    input.truncate(max_len);
    room[..input.len()].copy_from_slice(&input);
    input.len()
}
