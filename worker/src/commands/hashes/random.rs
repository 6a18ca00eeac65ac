//! Picks fields by chance, from among those that have not expired.

use std::cell::{Cell, OnceCell};

use fastrand::Rng;

use crate::commands::prelude::*;
use crate::commands::sample::{Population, Sample};
use crate::keyspace::UnixMs;
use crate::keyspace::types::View;
use crate::keyspace::types::hash::{Field, Hash};

struct Living<'a> {
    hash: View<'a, Hash>,
    now: UnixMs,
    /// How many draws have met an expired field.
    misses: Cell<usize>,
    /// The fields, listed once misses have cost as much as that does.
    listed: OnceCell<Vec<Field<'a>>>,
}

impl<'a> Population for Living<'a> {
    type Member = Field<'a>;

    fn size(&self) -> usize {
        self.hash.len(self.now)
    }

    fn members(&self) -> impl Iterator<Item = Field<'a>> {
        self.hash.fields(self.now)
    }

    fn draw(&self, rng: &mut Rng) -> Option<Field<'a>> {
        while self.misses.get() < self.hash.stored_len() {
            match self.hash.draw_stored(rng)? {
                field if field.is_alive(self.now) => return Some(field),
                _ => self.misses.update(|misses| misses + 1),
            }
        }
        rng.choice(self.listed.get_or_init(|| self.members().collect())).copied()
    }

    fn identity(field: Field) -> u64 {
        field.name.as_ptr().addr() as u64
    }
}

pub(super) fn hrandfield(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, sample) = (args.bytes()?, Sample::read(args, Some("WITHVALUES"))?);
    let hash = db.view_or_empty(key)?;
    let living = Living { hash, now: db.now(), misses: Cell::new(0), listed: OnceCell::new() };
    match sample {
        None => reply.bulk_or_null(living.draw(&mut db.rng()).map(|field| field.name)),
        Some(sample) => sample.reply(&living, &mut db.rng(), reply, |reply, field| {
            reply.bulk(field.name);
            if sample.with_values {
                reply.bulk(field.value);
            }
        }),
    }
    Ok(())
}
