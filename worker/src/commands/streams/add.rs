//! XADD and XTRIM, which share their options, and XSETID.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::delete::references;
use super::ids::{self, Sequence, StreamReply};
use crate::commands::args::{Keyword, integer};
use crate::commands::prelude::*;
use crate::keyspace::UnixMs;
use crate::keyspace::types::stream::{
    Counters, Fields, Id, MAX_NODE_ENTRIES, References, Stream, Threshold, Trim,
};

/// How many entries a trim with `~` takes at most, unless it is told a LIMIT.
const DEFAULT_LIMIT: usize = 100 * MAX_NODE_ENTRIES;
/// Redis stores no larger entry.
const MAX_ENTRY_BYTES: usize = 1 << 30;

const NOT_ABOVE_LAST: CommandError = CommandError::new(
    "ERR The ID specified in XADD is equal or smaller than the target stream top item",
);

#[derive(Default)]
struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Reads the option that `word` begins, if it is one of these.
    #[inline]
    fn read(&mut self, word: &Keyword, args: &mut Args) -> Result<bool, CommandError> {
        match word.upper() {
            name @ (b"MAXLEN" | b"MINID") if !args.is_empty() => {
                if self.threshold.is_some() {
                    return Err(syntax(
                        "MAXLEN and MINID options at the same time are not compatible",
                    ));
                }
                if let [b"~" | b"=", _, ..] = args.rest() {
                    self.is_approximate = args.bytes()? == b"~";
                }
                self.threshold = Some(match name {
                    b"MAXLEN" => Threshold::MaxLen(not_negative(args, "MAXLEN")?),
                    _ => Threshold::MinId(ids::exact(args.bytes()?)?),
                });
            }
            b"LIMIT" if !args.is_empty() => self.limit = Some(not_negative(args, "LIMIT")?),
            name if self.references.is_none() => {
                self.references = references(name);
                return Ok(self.references.is_some());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn finish(self, is_required: bool) -> Result<Option<Trim>, CommandError> {
        let Self { threshold, is_approximate, limit, references } = self;
        let limit = match (threshold, limit) {
            (None, Some(1..)) => {
                return Err(syntax("LIMIT cannot be used without specifying a trimming strategy"));
            }
            (None, _) if is_required => {
                return Err(syntax("XTRIM must be called with a trimming strategy"));
            }
            (_, Some(_)) if !is_approximate => {
                return Err(syntax("LIMIT cannot be used without the special ~ option"));
            }
            (_, None) if is_approximate => DEFAULT_LIMIT,
            (_, None | Some(0)) => usize::MAX,
            (_, Some(limit)) => limit,
        };
        let references = references.unwrap_or_default();
        Ok(threshold.map(|threshold| Trim { threshold, is_approximate, limit, references }))
    }
}

#[cold]
fn syntax(detail: &str) -> CommandError {
    format!("ERR syntax error, {detail}").into()
}

#[inline]
fn not_negative(args: &mut Args, option: &str) -> Result<usize, CommandError> {
    args.integer()?
        .try_into()
        .map_err(|_| format!("ERR The {option} argument must be >= 0.").into())
}

/// Who sends the entry, and what they call it unless its fields are to tell.
struct Idempotency<'a> {
    producer: &'a [u8],
    message: Option<&'a [u8]>,
}

impl<'a> Idempotency<'a> {
    fn read(args: &mut Args<'a>, option: &str) -> Result<Self, CommandError> {
        let mut name = |what| match args.bytes()? {
            b"" => Err(syntax(&format!("{option} requires a non-empty {what} ID"))),
            name => Ok(name),
        };
        let producer = name("producer")?;
        Ok(Self { producer, message: (option == "IDMP").then(|| name("idempotent")).transpose()? })
    }
}

/// The same for the same fields in any order.
fn digest(fields: Fields) -> [u8; 16] {
    let hashes = fields.map(|[name, value]| xxh3_128_with_seed(value, xxh3_64(name)));
    hashes.fold(0, u128::wrapping_add).to_le_bytes()
}

#[derive(Default)]
struct Addition<'a> {
    must_exist: bool,
    idempotency: Option<Idempotency<'a>>,
    /// Nothing for `*`.
    id: Option<(u64, Sequence)>,
    trim: Option<Trim>,
}

impl<'a> Addition<'a> {
    /// Reads up to the fields.
    #[inline]
    fn read(args: &mut Args<'a>) -> Result<Self, CommandError> {
        let (mut addition, mut trim) = (Self::default(), TrimOptions::default());
        while let Some(text) = args.optional().filter(|&text| text != b"*") {
            let word = Keyword::new(text);
            match (word.upper(), args.rest().len()) {
                (b"NOMKSTREAM", _) => addition.must_exist = true,
                (b"IDMP", 2..) | (b"IDMPAUTO", 1..) if addition.idempotency.is_some() => {
                    return Err(syntax("IDMP/IDMPAUTO specified multiple times"));
                }
                (b"IDMP", 2..) => addition.idempotency = Some(Idempotency::read(args, "IDMP")?),
                (b"IDMPAUTO", 1..) => {
                    addition.idempotency = Some(Idempotency::read(args, "IDMPAUTO")?)
                }
                _ if trim.read(&word, args)? => {}
                _ => {
                    addition.id = Some(ids::split(text)?);
                    break;
                }
            }
        }
        if addition.id.is_some() && addition.idempotency.is_some() {
            return Err(syntax("IDMP/IDMPAUTO can be used only with auto-generated IDs"));
        }
        Ok(Self { trim: trim.finish(false)?, ..addition })
    }

    #[inline]
    fn id_after(&self, last: Id, now: UnixMs) -> Result<Id, CommandError> {
        let next = last.next().ok_or(CommandError::new(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        ))?;
        let id = match self.id {
            None => next.max(Id { ms: now, sequence: 0 }),
            Some((ms, Sequence::Free)) if ms == next.ms => next,
            Some((ms, Sequence::Free | Sequence::Missing)) => Id { ms, sequence: 0 },
            Some((ms, Sequence::Given(sequence))) => Id { ms, sequence },
        };
        if id > last { Ok(id) } else { Err(NOT_ABOVE_LAST) }
    }
}

pub(super) fn xadd(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, addition) = (args.bytes()?, Addition::read(&mut args)?);
    let fields = match args.pairs("xadd")? {
        [] => return Err(CommandError::wrong_arity("xadd")),
        pairs => Fields::Given(pairs),
    };
    if let Some((0, Sequence::Missing | Sequence::Given(0))) = addition.id {
        return Err(CommandError::new("ERR The ID specified in XADD must be greater than 0-0"));
    }
    let mut stream = db.edit::<Stream>(key)?;
    if addition.must_exist && !stream.exists() {
        reply.null();
        return Ok(());
    }
    let mut content = None;
    let receipt = addition.idempotency.as_ref().map(|&Idempotency { producer, message }| {
        (producer, message.unwrap_or_else(|| content.insert(digest(fields))))
    });
    if let Some(id) = receipt.and_then(|(producer, message)| stream.recognise(producer, message)) {
        reply.id(id);
        return Ok(());
    }
    let id = addition.id_after(stream.view().entries().counters.last_id, stream.now())?;
    if args.rest().iter().map(|word| word.len()).sum::<usize>() > MAX_ENTRY_BYTES {
        return Err(CommandError::new("ERR Elements are too large to be stored"));
    }

    addition.trim.inspect(|&trim| stream.foresee_trim(trim));
    stream.add(id, fields);
    receipt.inspect(|(producer, message)| stream.remember(producer, message, id));
    addition.trim.inspect(|&trim| _ = stream.trim(trim));
    reply.id(id);
    Ok(())
}

pub(super) fn xtrim(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, mut options) = (args.bytes()?, TrimOptions::default());
    while let Some(word) = args.keyword() {
        if !options.read(&word, &mut args)? {
            return Err(CommandError::SYNTAX);
        }
    }
    let trim = options.finish(true)?.expect("a threshold is required");
    let mut stream = db.edit::<Stream>(key)?;
    stream.foresee_trim(trim);
    reply.count(stream.trim(trim));
    Ok(())
}

pub(super) fn xsetid(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let too_small = |what, than| {
        Err(format!("ERR The {what} specified in XSETID is smaller than {than}").into())
    };
    let (key, last_id) = (args.bytes()?, ids::exact(args.bytes()?)?);
    let (mut added, mut max_deleted) = (None, Id::ZERO);
    while let Some(option) = args.keyword() {
        match (option.upper(), args.bytes()?) {
            (b"ENTRIESADDED", count) => {
                let negative = CommandError::new("ERR entries_added must be positive");
                added = Some(u64::try_from(integer(count)?).map_err(|_| negative)?);
            }
            (b"MAXDELETEDID", id) => max_deleted = ids::exact(id)?,
            _ => return Err(CommandError::SYNTAX),
        }
        if last_id < max_deleted {
            return too_small("ID", "the provided max_deleted_entry_id");
        }
    }
    let mut stream = db.edit::<Stream>(key)?;
    let entries = stream.view().entries();
    if !stream.exists() {
        return Err(CommandError::NO_SUCH_KEY);
    } else if last_id < entries.counters.max_deleted {
        return too_small("ID", "current max_deleted_entry_id");
    } else if entries.has_any_after(last_id) {
        return too_small("ID", "the target stream top item");
    } else if added.is_some_and(|added| added < entries.len as u64) {
        return too_small("entries_added", "the target stream length");
    }
    let max_deleted =
        if max_deleted == Id::ZERO { entries.counters.max_deleted } else { max_deleted };
    let added = added.unwrap_or(entries.counters.added);
    stream.set_counters(Counters { last_id, added, max_deleted });
    reply.ok();
    Ok(())
}
