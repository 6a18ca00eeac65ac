//! Reads fields, one or all. A missing key is an empty hash.

use crate::commands::prelude::*;
use crate::commands::scan::{Page, scan_members};
use crate::keyspace::types::View;
use crate::keyspace::types::hash::{Field, Hash};

/// The value that `key field` names.
#[inline]
fn value<'a>(db: &'a Keyspace, mut args: Args) -> Result<Option<&'a [u8]>, CommandError> {
    let hash = db.view_or_empty::<Hash>(args.bytes()?)?;
    Ok(hash.get(args.bytes()?, db.now()).map(|field| field.value))
}

pub(super) fn hget(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(value(db, args)?);
    Ok(())
}

pub(super) fn hexists(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.integer(value(db, args)?.is_some());
    Ok(())
}

pub(super) fn hstrlen(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.count(value(db, args)?.map_or(0, <[u8]>::len));
    Ok(())
}

pub(super) fn hmget(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let hash = db.view_or_empty::<Hash>(args.bytes()?)?;
    reply.array(args.rest().len());
    for name in args.rest() {
        reply.bulk_or_null(hash.get(name, db.now()).map(|field| field.value));
    }
    Ok(())
}

pub(super) fn hlen(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.count(db.view_or_empty::<Hash>(args.bytes()?)?.len(db.now()));
    Ok(())
}

pub(super) fn hgetall(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, reply, Reply::map, |reply, field| reply.field(field.name).bulk(field.value))
}

pub(super) fn hkeys(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, reply, Reply::array, |reply, field| reply.bulk(field.name))
}

pub(super) fn hvals(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    list(db, args, reply, Reply::array, |reply, field| reply.bulk(field.value))
}

#[inline]
fn list<'out>(
    db: &Keyspace,
    mut args: Args,
    reply: &mut Reply<'out>,
    header: impl FnOnce(&mut Reply<'out>, usize),
    write: impl Fn(&mut Reply, Field),
) -> Outcome {
    let hash = db.view_or_empty::<Hash>(args.bytes()?)?;
    header(reply, hash.len(db.now()));
    hash.fields(db.now()).all(|field| {
        write(reply, field);
        !reply.overflowed()
    });
    Ok(())
}

pub(super) fn hscan(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let now = db.now();
    let add = |page: &mut Page, field: Field| {
        if field.is_alive(now) {
            page.add_pair(field.name, |reply| reply.bulk(field.value));
        }
    };
    scan_members::<Hash>(db, args, reply, |hash, page| match hash {
        View::Packed(_) => hash.fields(now).for_each(|field| add(page, field)),
        View::Big(big) => page.walk(hash.stored_len(), |from, count| big.walk(from, count), add),
    })
}
