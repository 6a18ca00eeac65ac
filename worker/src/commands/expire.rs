//! Commands that set, clear and report a key's deadline.

use super::args::integer;
use super::lifetime::TimeForm;
use super::prelude::*;
use crate::keyspace::UnixMs;

const SET_USAGE: &str = "key time [NX | XX | GT | LT]";
const NO_KEY: i64 = -2;
const NO_DEADLINE: i64 = -1;

const NX_WITH_OTHERS: CommandError =
    CommandError::new("ERR NX and XX, GT or LT options at the same time are not compatible");
const GT_WITH_LT: CommandError =
    CommandError::new("ERR GT and LT options at the same time are not compatible");

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "generic", acl: Acl::KEYSPACE, commands: &[
    row("expire",     -3, &[WRITE, FAST],    &[key(1, EDITS)], |db, args, reply| set(db, args, reply, TimeForm::Seconds, "expire"))
        .doc(SET_USAGE, "Has a key removed after so many seconds."),
    row("pexpire",    -3, &[WRITE, FAST],    &[key(1, EDITS)], |db, args, reply| set(db, args, reply, TimeForm::Millis, "pexpire"))
        .doc(SET_USAGE, "Has a key removed after so many milliseconds."),
    row("expireat",   -3, &[WRITE, FAST],    &[key(1, EDITS)], |db, args, reply| set(db, args, reply, TimeForm::UnixSeconds, "expireat"))
        .doc(SET_USAGE, "Has a key removed at a Unix time in seconds."),
    row("pexpireat",  -3, &[WRITE, FAST],    &[key(1, EDITS)], |db, args, reply| set(db, args, reply, TimeForm::UnixMillis, "pexpireat"))
        .doc(SET_USAGE, "Has a key removed at a Unix time in milliseconds."),
    row("persist",     2, &[WRITE, FAST],    &[key(1, EDITS)], persist)
        .doc("key", "Lets a key live on with no deadline."),
    row("ttl",         2, &[READONLY, FAST], &[key(1, READS)], |db, args, reply| report(db, args, reply, TimeForm::Seconds))
        .doc("key", "Says how many seconds a key has left."),
    row("pttl",        2, &[READONLY, FAST], &[key(1, READS)], |db, args, reply| report(db, args, reply, TimeForm::Millis))
        .doc("key", "Says how many milliseconds a key has left."),
    row("expiretime",  2, &[READONLY, FAST], &[key(1, READS)], |db, args, reply| report(db, args, reply, TimeForm::UnixSeconds))
        .doc("key", "Gives a key's deadline in Unix seconds."),
    row("pexpiretime", 2, &[READONLY, FAST], &[key(1, READS)], |db, args, reply| report(db, args, reply, TimeForm::UnixMillis))
        .doc("key", "Gives a key's deadline in Unix milliseconds."),
]};

/// What must hold of the present deadline for a new one to replace it.
#[derive(Default)]
pub(super) struct Conditions {
    has_none: bool,
    has_one: bool,
    extends: bool,
    shortens: bool,
}

impl Conditions {
    #[inline]
    fn read(mut args: Args) -> Result<Self, CommandError> {
        let mut wanted = Self::default();
        while let Some(word) = args.keyword() {
            if !wanted.add(word.upper()) {
                return Err(CommandError::quoting("ERR Unsupported option ", word.text, ""));
            }
        }
        if wanted.has_none && (wanted.has_one || wanted.extends || wanted.shortens) {
            return Err(NX_WITH_OTHERS);
        }
        if wanted.extends && wanted.shortens {
            return Err(GT_WITH_LT);
        }
        Ok(wanted)
    }

    /// Takes the option `word`, in upper case, if it is a condition.
    #[inline]
    pub(super) fn add(&mut self, word: &[u8]) -> bool {
        match word {
            b"NX" => self.has_none = true,
            b"XX" => self.has_one = true,
            b"GT" => self.extends = true,
            b"LT" => self.shortens = true,
            _ => return false,
        }
        true
    }

    pub(super) fn count(&self) -> usize {
        [self.has_none, self.has_one, self.extends, self.shortens].map(usize::from).iter().sum()
    }

    /// Having no deadline counts as having the latest possible.
    #[inline]
    pub(super) fn allow(&self, current: Option<UnixMs>, new: UnixMs) -> bool {
        match current {
            None => !self.has_one && !self.extends,
            Some(current) => {
                !self.has_none
                    && (!self.extends || new > current)
                    && (!self.shortens || new < current)
            }
        }
    }
}

#[inline]
fn set(
    db: &mut Keyspace,
    mut args: Args,
    reply: &mut Reply,
    form: TimeForm,
    command: &str,
) -> Outcome {
    let (key, time) = (args.bytes()?, args.bytes()?);
    let conditions = Conditions::read(args)?;
    let deadline = UnixMs::try_from(form.deadline(integer(time)?, db.now(), command)?).unwrap_or(0);
    let mut door = db.open(key);
    let allowed = door.entry().is_some_and(|entry| conditions.allow(entry.deadline(), deadline));
    if allowed {
        door.set_deadline(Some(deadline));
    }
    reply.integer(allowed);
    Ok(())
}

fn persist(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut door = db.open(args.bytes()?);
    let had_deadline = door.deadline().is_some();
    if had_deadline {
        door.set_deadline(None);
    }
    reply.integer(had_deadline);
    Ok(())
}

fn report(db: &Keyspace, mut args: Args, reply: &mut Reply, form: TimeForm) -> Outcome {
    reply.integer(db.inspect(args.bytes()?).map_or(NO_KEY, |entry| {
        entry.deadline().map_or(NO_DEADLINE, |deadline| form.express(deadline, db.now()))
    }));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn conditions_compare_with_the_present_deadline() {
        transcript(
            r#"
            > EXPIRE a 100
            (integer) 0
            > SET a 1
            OK
            > EXPIRE a 100 GT
            (integer) 0
            > EXPIRE a 100 LT
            (integer) 1
            > EXPIRE a 200 NX
            (integer) 0
            > EXPIRE a 200 XX GT
            (integer) 1
            > TTL a
            (integer) 200
            > EXPIRE a x NX XX
            (error) ERR NX and XX, GT or LT options at the same time are not compatible
            > EXPIRE a 9223372036854775807
            (error) ERR invalid expire time in 'expire' command
            > PERSIST a
            (integer) 1
            > PERSIST a
            (integer) 0
            > EXPIRE a -1
            (integer) 1
            > TTL a
            (integer) -2
        "#,
        );
    }

    #[test]
    fn a_long_unsupported_option_is_repeated_whole() {
        let word = "k".repeat(260);
        transcript(&format!("> EXPIRE a 1 {word}\n(error) ERR Unsupported option {word}"));
    }

    #[test]
    fn times_are_reported_to_the_nearest_unit() {
        transcript(
            r#"
            > SET a 1
            OK
            > PEXPIREAT a 4000000000500
            (integer) 1
            > EXPIRETIME a
            (integer) 4000000001
            > PEXPIRETIME a
            (integer) 4000000000500
            > PEXPIRE a 2000
            (integer) 1
            @advance 501ms
            > PTTL a
            (integer) 1499
            > TTL a
            (integer) 1
        "#,
        );
    }
}
