//! Stores and removes fields.

use super::options::{LifetimeChoice, read_fields, read_options};
use crate::commands::lifetime::Lifetime;
use crate::commands::prelude::*;
use crate::keyspace::types::hash::Hash;

const TWO_CONDITIONS: CommandError =
    CommandError::new("ERR Only one of FXX or FNX arguments can be specified");

pub(super) fn hset(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(store(db, args, "hset")?);
    Ok(())
}

pub(super) fn hmset(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    store(db, args, "hmset")?;
    reply.ok();
    Ok(())
}

/// Says how many of the fields are new.
#[inline]
fn store(db: &mut Keyspace, mut args: Args, command: &str) -> Result<usize, CommandError> {
    let (key, pairs) = (args.bytes()?, args.pairs(command)?);
    let mut hash = db.edit::<Hash>(key)?;
    Ok(pairs.iter().filter(|[name, value]| hash.slot(name).put(value, None)).count())
}

pub(super) fn hsetnx(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut hash = db.edit::<Hash>(args.bytes()?)?;
    let (slot, value) = (hash.slot(args.bytes()?), args.bytes()?);
    reply.integer(!slot.is_taken() && slot.put(value, None));
    Ok(())
}

pub(super) fn hsetex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, now) = (args.bytes()?, db.now());
    let (mut lifetime, mut must_exist) = (LifetimeChoice::new(Lifetime::Persist, "hsetex"), None);
    let pairs = read_options(args, "hsetex", |word, args| match word {
        b"FNX" | b"FXX" if must_exist.replace(word == b"FXX").is_some() => Err(TWO_CONDITIONS),
        b"FNX" | b"FXX" => Ok(true),
        _ => lifetime.read(word, args, now),
    })?;
    let mut hash = db.edit::<Hash>(key)?;
    let is_allowed = must_exist.is_none_or(|must_exist| {
        pairs.iter().all(|[name, _]| hash.view().get(name, now).is_some() == must_exist)
    });
    for [name, value] in if is_allowed { pairs } else { &[] } {
        let slot = hash.slot(name);
        match lifetime.chosen() {
            // As in Redis, listeners hear of the field's coming and going.
            Lifetime::Until(deadline) if deadline <= now => {
                slot.put(value, None);
                hash.slot(name).remove();
            }
            Lifetime::Until(deadline) => {
                slot.put(value, Some(deadline));
                hash.restate_deadline(name, deadline);
            }
            lifetime => {
                let deadline = lifetime.deadline(slot.deadline());
                slot.put(value, deadline);
            }
        }
    }
    reply.integer(is_allowed);
    Ok(())
}

pub(super) fn hdel(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut hash = db.edit::<Hash>(args.bytes()?)?;
    reply.count(args.rest().iter().filter(|name| hash.slot(name).remove()).count());
    Ok(())
}

pub(super) fn hgetdel(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (mut hash, names) = (db.edit::<Hash>(args.bytes()?)?, read_fields(args)?);
    reply.array(names.len());
    for name in names {
        let slot = hash.slot(name);
        reply.bulk_or_null(slot.value());
        slot.remove();
    }
    Ok(())
}
