//! Tells how memory is used.

use super::help::help;
use super::prelude::*;

/// How many members of a big value MEMORY USAGE weighs, unless it is told.
const DEFAULT_SAMPLES: usize = 5;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("memory", &[
        row("memory|usage", -3, &[READONLY], &[key(2, INSPECTS)], usage)
            .doc("key [SAMPLES count]", "Estimates a key's bytes from so many of its members, or from all if that is 0."),
        row("memory|help",   2, &[LOADING, STALE], &[], memory_help)
            .doc("", "Lists these subcommands."),
    ]).doc("subcommand [argument ...]", "Tells how memory is used."),
]};

fn usage(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut samples) = (args.bytes()?, DEFAULT_SAMPLES);
    while args.accept("SAMPLES") {
        samples = usize::try_from(args.integer()?).map_err(|_| CommandError::SYNTAX)?;
    }
    args.finish()?;
    reply.integer_or_null(db.peek(key).map(|entry| entry.memory_bytes(samples) as i64));
    Ok(())
}

fn memory_help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    help("memory", reply);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::{Player, transcript};
    use crate::store::slab;

    #[test]
    fn a_small_key_takes_its_slot_and_its_cell() {
        transcript(
            "
            > SET key value
            OK
            > MEMORY USAGE key SAMPLES 0
            (integer) 22
            > MEMORY USAGE missing
            (nil)
            > MEMORY USAGE missing SAMPLES -1
            (error) ERR syntax error
        ",
        );
    }

    #[test]
    fn the_estimate_for_a_big_value_is_close_to_what_it_took() {
        let (mut player, before) = (Player::new(Settings::default()), slab::used_bytes());
        for member in 10_000..30_000 {
            player.call(&format!("SADD key member:{member}"));
        }
        let taken = slab::used_bytes() - before;
        for samples in ["", "SAMPLES 0"] {
            let reply = player.call(&format!("MEMORY USAGE key {samples}"));
            let estimate: usize = reply.strip_prefix("(integer) ").unwrap().parse().unwrap();
            assert!(estimate.abs_diff(taken) < taken / 50, "{estimate} for {taken}");
        }
    }
}
