//! Picks members of a set by chance.

use fastrand::Rng;

use super::members::{write_member, write_set};
use crate::commands::prelude::*;
use crate::commands::sample::{Population, Sample};
use crate::keyspace::types::View;
use crate::keyspace::types::set::{Member, Set};

impl<'a> Population for View<'a, Set> {
    type Member = Member<'a>;

    fn size(&self) -> usize {
        self.len()
    }

    fn members(&self) -> impl Iterator<Item = Member<'a>> {
        self.iter()
    }

    #[inline]
    fn draw(&self, rng: &mut Rng) -> Option<Member<'a>> {
        self.random(rng)
    }

    fn identity(member: Member) -> u64 {
        match member {
            Member::Integer(number) => number.cast_unsigned(),
            Member::Bytes(bytes) => bytes.as_ptr().addr() as u64,
        }
    }
}

pub(super) fn srandmember(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (key, count) = key_and_count(args)?;
    let sample = Sample::read(count, None)?;
    let (set, mut rng) = (db.view_or_empty::<Set>(key)?, db.rng());
    match sample {
        Some(sample) => sample.reply(&set, &mut rng, reply, write_member),
        None => match set.random(&mut rng) {
            Some(member) => write_member(reply, member),
            None => reply.null(),
        },
    }
    Ok(())
}

pub(super) fn spop(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut count) = key_and_count(args)?;
    let count =
        (!count.is_empty()).then(|| count.at_least(0, CommandError::NOT_POSITIVE)).transpose()?;
    let mut set = db.edit::<Set>(key)?;
    match count {
        None if !set.exists() => reply.null(),
        None => set.pop(1, |member| reply.bulk(member)),
        Some(count) if count < set.view().len() => {
            reply.set(count);
            set.pop(count, |member| reply.bulk(member));
        }
        // Removing the key logs no member, and frees them in slices.
        Some(_) => {
            write_set(reply, set.view());
            drop(set);
            db.open(key).empty::<Set>();
        }
    }
    Ok(())
}

/// Redis refuses a third argument before it looks at the count.
#[inline]
fn key_and_count(mut args: Args<'_>) -> Result<(&[u8], Args<'_>), CommandError> {
    if args.rest().len() > 2 {
        return Err(CommandError::SYNTAX);
    }
    Ok((args.bytes()?, args))
}
