//! Sets, clears and reports the deadlines of fields. Each reply has an element for every field.

use super::options::{
    LifetimeChoice, read_deadline, read_expire_options, read_fields, read_options,
};
use crate::commands::lifetime::{Lifetime, TimeForm};
use crate::commands::prelude::*;
use crate::commands::repeats::{check_reply, may_repeat};
use crate::keyspace::types::hash::Hash;

const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const NOT_ALLOWED: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

pub(super) fn set(
    db: &mut Keyspace,
    mut args: Args,
    reply: &mut Reply,
    form: TimeForm,
    command: &str,
) -> Outcome {
    let mut hash = db.edit::<Hash>(args.bytes()?)?;
    let now = hash.now();
    let deadline = read_deadline(args.bytes()?, form, now, command)?;
    let (conditions, names) = read_expire_options(args)?;
    reply.array(names.len());
    for name in names {
        let slot = hash.slot(name);
        reply.integer(if !slot.is_taken() {
            NO_FIELD
        } else if conditions.allow(slot.deadline(), deadline) {
            slot.set_deadline(Some(deadline));
            if deadline > now { CHANGED } else { REMOVED }
        } else {
            NOT_ALLOWED
        });
    }
    Ok(())
}

pub(super) fn hpersist(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (mut hash, names) = (db.edit::<Hash>(args.bytes()?)?, read_fields(args)?);
    reply.array(names.len());
    for name in names {
        let slot = hash.slot(name);
        let outcome = slot.deadline().map_or(NO_DEADLINE, |_| CHANGED);
        reply.integer(if slot.set_deadline(None) { outcome } else { NO_FIELD });
    }
    Ok(())
}

pub(super) fn hgetex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let max_bytes = db.limits.reply_bytes;
    let mut hash = db.edit::<Hash>(args.bytes()?)?;
    let mut lifetime = LifetimeChoice::new(Lifetime::Keep, "hgetex");
    let names = read_options(args, "hgetex", |word, args| lifetime.read(word, args, hash.now()))?;
    if may_repeat(names.as_flattened()) {
        let fields = names.iter().filter_map(|[name]| hash.view().get(name, hash.now()));
        check_reply(fields.map(|field| field.value.len()), max_bytes)?;
    }
    reply.array(names.len());
    for [name] in names {
        let slot = hash.slot(name);
        reply.bulk_or_null(slot.value());
        if lifetime.chosen() != Lifetime::Keep {
            slot.set_deadline(lifetime.chosen().deadline(None));
        }
    }
    Ok(())
}

pub(super) fn report(db: &Keyspace, mut args: Args, reply: &mut Reply, form: TimeForm) -> Outcome {
    let (hash, names) = (db.view_or_empty::<Hash>(args.bytes()?)?, read_fields(args)?);
    reply.array(names.len());
    for name in names {
        reply.integer(hash.get(name, db.now()).map_or(NO_FIELD, |field| {
            field.deadline.map_or(NO_DEADLINE, |at| form.express_rounding_up(at, db.now()))
        }));
    }
    Ok(())
}
