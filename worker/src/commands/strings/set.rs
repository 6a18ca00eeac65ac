//! Stores whole strings.

use ruvio_shared::resp::parse_integer;

use super::compare::Comparison;
use crate::commands::lifetime::{Lifetime, LifetimeOption, TimeForm};
use crate::commands::prelude::*;

const BAD_KEY_COUNT: CommandError = CommandError::new("ERR invalid numkeys value");
const TOO_FEW_PAIRS: CommandError = CommandError::new("ERR wrong number of key-value pairs");

/// The options that SET and MSETEX share.
struct Options<'a> {
    /// False for NX, true for XX.
    must_exist: Option<bool>,
    lifetime: LifetimeOption<'a>,
}

impl<'a> Options<'a> {
    fn new() -> Self {
        Self { must_exist: None, lifetime: LifetimeOption::defaulting_to(Lifetime::Persist) }
    }

    #[inline]
    fn read(&mut self, word: &[u8], args: &mut Args<'a>) -> Outcome {
        match word {
            b"NX" if self.must_exist != Some(true) => self.must_exist = Some(false),
            b"XX" if self.must_exist != Some(false) => self.must_exist = Some(true),
            _ => self.lifetime.read(word, args)?,
        }
        Ok(())
    }
}

pub(super) fn set(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, value) = (args.bytes()?, args.bytes()?);
    if !args.is_empty() {
        return set_with_options(db, key, value, args, reply);
    }
    db.open(key).set_string(value, None);
    reply.ok();
    Ok(())
}

#[inline(never)]
fn set_with_options(
    db: &mut Keyspace,
    key: &[u8],
    value: &[u8],
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    let (mut options, mut wants_old, mut test) = (Options::new(), false, None);
    while let Some(word) = args.keyword() {
        if word.upper() == b"GET" {
            wants_old = true;
        } else if let Some(comparison) = Comparison::named(word.upper()) {
            // Redis refuses NX or XX before a comparison, but not after one.
            if options.must_exist.is_some() || test.is_some_and(|(other, _)| other != comparison) {
                return Err(CommandError::SYNTAX);
            }
            test = Some((comparison, args.bytes()?));
        } else {
            options.read(word.upper(), &mut args)?;
        }
    }
    let lifetime = options.lifetime.resolve(db.now(), "set")?;

    let mut door = db.open(key);
    if wants_old {
        reply.bulk_or_null(door.read_string()?);
    }
    let mut allowed = options.must_exist.is_none_or(|wanted| wanted == door.entry().is_some());
    if let (true, Some((comparison, operand))) = (allowed, test) {
        allowed = comparison.holds(door.string()?, operand)?;
    }
    if allowed {
        door.set_string(value, lifetime);
    }
    match (wants_old, allowed) {
        (true, _) => {}
        (false, true) => reply.ok(),
        (false, false) => reply.null(),
    }
    Ok(())
}

pub(super) fn setnx(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut door = db.open(args.bytes()?);
    let free = door.entry().is_none();
    if free {
        door.set_string(args.bytes()?, None);
    }
    reply.integer(free);
    Ok(())
}

pub(super) fn setex(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    set_expiring(db, args, reply, TimeForm::Seconds, "setex")
}

pub(super) fn psetex(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    set_expiring(db, args, reply, TimeForm::Millis, "psetex")
}

fn set_expiring(
    db: &mut Keyspace,
    mut args: Args,
    reply: &mut Reply,
    form: TimeForm,
    command: &str,
) -> Outcome {
    let (key, time, value) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let deadline = form.positive_deadline(time, db.now(), command)?;
    db.open(key).set_string(value, Some(deadline));
    reply.ok();
    Ok(())
}

pub(super) fn getset(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut door = db.open(args.bytes()?);
    reply.bulk_or_null(door.read_string()?);
    door.set_string(args.bytes()?, None);
    Ok(())
}

pub(super) fn mset(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    store_all(db, args.pairs("mset")?, None, Lifetime::Persist);
    reply.ok();
    Ok(())
}

pub(super) fn msetnx(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    reply.integer(store_all(db, args.pairs("msetnx")?, Some(false), Lifetime::Persist));
    Ok(())
}

pub(super) fn msetex(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let count = parse_integer(args.bytes()?).filter(|count| (1..=i32::MAX.into()).contains(count));
    let words = 2 * count.ok_or(BAD_KEY_COUNT)? as usize;
    let (pairs, rest) = args.rest().split_at_checked(words).ok_or(TOO_FEW_PAIRS)?;
    let (mut options, mut args) = (Options::new(), Args::new(rest));
    while let Some(word) = args.keyword() {
        options.read(word.upper(), &mut args)?;
    }
    let lifetime = options.lifetime.resolve(db.now(), "msetex")?;
    reply.integer(store_all(db, pairs.as_chunks().0, options.must_exist, lifetime));
    Ok(())
}

/// Stores every pair, or none if a key fails the condition, and says which it did.
#[inline]
fn store_all(
    db: &mut Keyspace,
    pairs: &[[&[u8]; 2]],
    must_exist: Option<bool>,
    lifetime: Lifetime,
) -> bool {
    if must_exist
        .is_some_and(|wanted| pairs.iter().any(|[key, _]| db.peek(key).is_some() != wanted))
    {
        return false;
    }
    for [key, value] in pairs {
        db.open(key).set_string(value, lifetime);
    }
    true
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn conditions_decide_whether_set_stores() {
        transcript(
            r#"
            > SET a 1 XX
            (nil)
            > SET a 1 nx
            OK
            > SET a 2 NX GET
            "1"
            > SET a 2 NX XX
            (error) ERR syntax error
            > SET a 2 IFEQ 0
            (nil)
            > SET a 2 IFEQ 1 GET
            "1"
            > SETNX a 3
            (integer) 0
            > GETSET a 4
            "2"
            > SET b 1 IFNE 1
            OK
        "#,
        );
    }

    #[test]
    fn a_deadline_is_set_kept_or_dropped() {
        transcript(
            r#"
            > SET a 1 EX 0 nonsense
            (error) ERR syntax error
            > SET a 1 EX 0
            (error) ERR invalid expire time in 'set' command
            > SET a 1 EX 1 PX 1
            (error) ERR syntax error
            > SETEX a 100 1
            OK
            > SET a 2 KEEPTTL
            OK
            > TTL a
            (integer) 100
            > SET a 3
            OK
            > TTL a
            (integer) -1
            > PSETEX a 500 4
            OK
            @advance 501ms
            > GET a
            (nil)
        "#,
        );
    }

    #[test]
    fn several_keys_are_stored_together_or_not_at_all() {
        transcript(
            r#"
            > MSET a 1 b
            (error) ERR wrong number of arguments for 'mset' command
            > MSET a 1 b 2
            OK
            > MSETNX c 3 b 3
            (integer) 0
            > MSETEX 2 a 4 c 4 XX
            (integer) 0
            > MSETEX 2 a 4
            (error) ERR wrong number of key-value pairs
            > MSETEX 2 a 5 b 6 XX EX 100
            (integer) 1
            > MGET a b c
            ["5", "6", (nil)]
            > TTL b
            (integer) 100
        "#,
        );
    }
}
