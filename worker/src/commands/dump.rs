//! DUMP and RESTORE, which move one key's value in Redis's payload format.

use super::prelude::*;
use crate::keyspace::{UnixMs, Usage};
use crate::rdb::{self, Encoding, payload};

pub(super) const BAD_PAYLOAD: CommandError =
    CommandError::new("ERR DUMP payload version or checksum are wrong");
const BAD_DATA: CommandError = CommandError::new("ERR Bad data format");
const BAD_TTL: CommandError = CommandError::new("ERR Invalid TTL value, must be >= 0");
const BAD_IDLE_TIME: CommandError = CommandError::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: CommandError =
    CommandError::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
const TAKEN: CommandError = CommandError::new("BUSYKEY Target key name already exists.");

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "generic", acl: Acl::KEYSPACE, commands: &[
    row("dump",     2, &[READONLY], &[key(1, READS)], dump)
        .doc("key", "Gives a key's value in the form that RESTORE takes, here or on Redis."),
    row("restore", -4, &[WRITE, DENYOOM], &[key(1, OVERWRITES)], restore).acl(Acl::DANGEROUS)
        .doc("key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds | FREQ count]", "Makes a key from what DUMP gave, here or on Redis or Valkey."),
]};

fn dump(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let Some(entry) = db.read(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    let encoding = Encoding::of(entry, db.now());
    reply.bulk_from(|reply| {
        payload::seal(reply.buffer(), encoding.version, |out| {
            rdb::write_value(out.byte(encoding.code), entry, encoding, db.now());
        });
    });
    Ok(())
}

fn restore(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, ttl, payload) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let options = Options::read(args)?;
    if !options.replaces && db.peek(key).is_some() {
        return Err(TAKEN);
    }
    let deadline = options.deadline(super::args::integer(ttl)?, db.now())?;
    let (mut input, dialect) =
        payload::open(payload, db.limits.inflation_bytes).ok_or(BAD_PAYLOAD)?;
    db.implant(key, |db| -> Outcome {
        let code = input.byte()?;
        rdb::read_value(&mut input, dialect, code, db, key, deadline)?;
        input.is_at_end()?.then_some(()).ok_or(BAD_DATA)
    })?;
    if let Some((entry, usage)) = db.peek(key).zip(options.usage) {
        db.set_usage(entry, usage);
    }
    reply.ok();
    Ok(())
}

#[derive(Default)]
struct Options {
    replaces: bool,
    is_absolute: bool,
    usage: Option<Usage>,
}

impl Options {
    fn read(mut args: Args) -> Result<Self, CommandError> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match (word.upper(), options.usage) {
                (b"REPLACE", _) => options.replaces = true,
                (b"ABSTTL", _) => options.is_absolute = true,
                (b"IDLETIME", None | Some(Usage::IdleSeconds(_))) => {
                    let seconds = args.integer()?.try_into().map_err(|_| BAD_IDLE_TIME)?;
                    options.usage = Some(Usage::IdleSeconds(seconds));
                }
                (b"FREQ", None | Some(Usage::Frequency(_))) => {
                    let count = args.integer()?.try_into().map_err(|_| BAD_FREQUENCY)?;
                    options.usage = Some(Usage::Frequency(count));
                }
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(options)
    }

    fn deadline(&self, ttl_ms: i64, now: UnixMs) -> Result<Option<UnixMs>, CommandError> {
        let ttl_ms = UnixMs::try_from(ttl_ms).map_err(|_| BAD_TTL)?;
        let start = if self.is_absolute { 0 } else { now };
        Ok((ttl_ms > 0).then(|| (start + ttl_ms).min(i64::MAX.cast_unsigned())))
    }
}

impl From<rdb::Error> for CommandError {
    #[cold]
    fn from(error: rdb::Error) -> Self {
        match error {
            rdb::Error::Foreign(_) | rdb::Error::TooLong(_) | rdb::Error::Inflated => {
                format!("ERR {error}").into()
            }
            _ => BAD_DATA,
        }
    }
}
