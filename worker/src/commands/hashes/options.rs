//! Reads `FIELDS numfields field ...` and the options around it.
//!
//! Redis has three grammars for this, each with its own errors: one without options, one for HEXPIRE
//! and its kin, and one for HGETEX and HSETEX. Options may stand on either side of the fields.

use ruvio_shared::resp::parse_integer;

use crate::commands::args::integer;
use crate::commands::expire::Conditions;
use crate::commands::lifetime::{Lifetime, TimeForm, invalid_time};
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;
use crate::keyspace::types::hash::MAX_DEADLINE;

const FIELDS_MISPLACED: CommandError =
    CommandError::new("ERR Mandatory argument FIELDS is missing or not at the right position");
const COUNT_NOT_POSITIVE: CommandError =
    CommandError::new("ERR Number of fields must be a positive integer");
const COUNT_MISMATCH: CommandError =
    CommandError::new("ERR The `numfields` parameter must match the number of arguments");

const FIELDS_MISSING: CommandError = CommandError::new("ERR missing FIELDS argument");
const FIELDS_REPEATED: CommandError =
    CommandError::new("ERR FIELDS keyword specified multiple times");
const TOO_FEW_FIELDS: CommandError = CommandError::new("ERR wrong number of arguments");
const INVALID_COUNT: CommandError = CommandError::new("ERR invalid number of fields");

const EXPIRE_WITHOUT_FIELD: CommandError =
    CommandError::new("ERR FIELDS requires at least numfields and one field argument");
const EXPIRE_INVALID_COUNT: CommandError =
    CommandError::new("ERR Parameter `numFields` should be greater than 0");
const SEVERAL_CONDITIONS: CommandError =
    CommandError::new("ERR Multiple condition flags specified");

const TIME_MISSING: CommandError = CommandError::new("ERR missing expire time");
const NEGATIVE_TIME: CommandError = CommandError::new("ERR invalid expire time, must be >= 0");

type Words<'a> = &'a [&'a [u8]];

/// The fields of a command that has no options.
pub(super) fn read_fields(mut args: Args<'_>) -> Result<Words<'_>, CommandError> {
    if !args.accept("FIELDS") {
        return Err(FIELDS_MISPLACED);
    }
    match parse_integer(args.bytes()?) {
        Some(count) if count == args.rest().len() as i64 => Ok(args.rest()),
        Some(1..) => Err(COUNT_MISMATCH),
        _ => Err(COUNT_NOT_POSITIVE),
    }
}

/// What follows the time in HEXPIRE and its kin.
pub(super) fn read_expire_options(args: Args<'_>) -> Result<(Conditions, Words<'_>), CommandError> {
    let mut conditions = Conditions::default();
    let count = |args: &mut Args| match args.optional() {
        Some(count) if !args.is_empty() => parse_count(count).ok_or(EXPIRE_INVALID_COUNT),
        _ => Err(EXPIRE_WITHOUT_FIELD),
    };
    let names = read_around_fields(args, count, |word, _| Ok(conditions.add(word)))?;
    if conditions.count() > 1 { Err(SEVERAL_CONDITIONS) } else { Ok((conditions, names)) }
}

/// What follows the key in HGETEX or HSETEX, where a field takes `N` arguments. `option` is offered
/// every other word, in upper case, and says whether it knows it.
pub(super) fn read_options<'a, const N: usize>(
    args: Args<'a>,
    command: &str,
    option: impl FnMut(&[u8], &mut Args) -> Result<bool, CommandError>,
) -> Result<&'a [[&'a [u8]; N]], CommandError> {
    let count = |args: &mut Args| {
        let count = args.optional().ok_or_else(|| CommandError::wrong_arity(command))?;
        Ok(N * parse_count(count).ok_or(INVALID_COUNT)?)
    };
    Ok(read_around_fields(args, count, option)?.as_chunks().0)
}

/// `count` reads how many arguments the fields take.
fn read_around_fields<'a>(
    mut args: Args<'a>,
    count: impl Fn(&mut Args) -> Result<usize, CommandError>,
    mut option: impl FnMut(&[u8], &mut Args) -> Result<bool, CommandError>,
) -> Result<Words<'a>, CommandError> {
    let mut fields = None;
    while let Some(word) = args.keyword() {
        match word.upper() {
            b"FIELDS" if fields.is_some() => return Err(FIELDS_REPEATED),
            b"FIELDS" => {
                let count = count(&mut args)?;
                let (listed, rest) = args.rest().split_at_checked(count).ok_or(TOO_FEW_FIELDS)?;
                (fields, args) = (Some(listed), Args::new(rest));
            }
            other if option(other, &mut args)? => {}
            _ => return Err(CommandError::quoting("ERR unknown argument: ", word.text, "")),
        }
    }
    fields.ok_or(FIELDS_MISSING)
}

fn parse_count(text: &[u8]) -> Option<usize> {
    parse_integer(text).filter(|count| (1..=i32::MAX.into()).contains(count))?.try_into().ok()
}

pub(super) fn read_deadline(
    time: &[u8],
    form: TimeForm,
    now: UnixMs,
    command: &str,
) -> Result<UnixMs, CommandError> {
    let time @ 0.. = integer(time)? else { return Err(NEGATIVE_TIME) };
    let deadline = form.deadline(time, now, command)?.cast_unsigned();
    if deadline <= MAX_DEADLINE { Ok(deadline) } else { Err(invalid_time(command)) }
}

/// The lifetime option of HGETEX or HSETEX. Unlike a key's, it is checked at once and never repeated.
pub(super) struct LifetimeChoice {
    default: Lifetime,
    given: Option<Lifetime>,
    command: &'static str,
}

impl LifetimeChoice {
    /// Of KEEPTTL and PERSIST, a command takes the one that is not its default.
    pub(super) fn new(default: Lifetime, command: &'static str) -> Self {
        Self { default, given: None, command }
    }

    /// Takes `word`, in upper case, and its time, if it is such an option.
    pub(super) fn read(
        &mut self,
        word: &[u8],
        args: &mut Args,
        now: UnixMs,
    ) -> Result<bool, CommandError> {
        let (untimed, name) = match self.default {
            Lifetime::Keep => (Lifetime::Persist, "PERSIST"),
            _ => (Lifetime::Keep, "KEEPTTL"),
        };
        let form = TimeForm::of_option(word);
        if form.is_none() && word != name.as_bytes() {
            return Ok(false);
        }
        if self.given.is_some() {
            let names = format!("EX, PX, EXAT, PXAT or {name}");
            return Err(format!("ERR Only one of {names} arguments can be specified").into());
        }
        self.given = Some(match form {
            Some(form) => {
                let time = args.optional().ok_or(TIME_MISSING)?;
                Lifetime::Until(read_deadline(time, form, now, self.command)?)
            }
            None => untimed,
        });
        Ok(true)
    }

    pub(super) fn chosen(&self) -> Lifetime {
        self.given.unwrap_or(self.default)
    }
}
