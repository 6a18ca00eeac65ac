//! FUNCTION DUMP and FUNCTION RESTORE, which move all libraries in Redis's payload format.
//!
//! Invariant: a payload is loaded whole or not at all.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ruvio_shared::control::Namespace;

use super::{MAX_LIBRARIES, refusal, too_many_libraries};
use crate::commands::Shard;
use crate::commands::dump::BAD_PAYLOAD;
use crate::commands::prelude::*;
use crate::rdb::{self, payload};
use crate::scripting::Source;

/// That of Redis 7.0, the first to have functions.
const VERSION: u16 = 10;
/// What release candidates of Redis 7.0 wrote in place of [`rdb::LIBRARY`].
const EARLY_LIBRARY: u8 = 0xf6;
const BAD_POLICY: CommandError = CommandError::new(
    "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
);
const TOO_SLOW: CommandError = CommandError::new(
    "ERR the libraries took longer than scripts.max_time_ms to load, so none was restored",
);

/// Code by library name.
type Incoming = BTreeMap<Vec<u8>, Vec<u8>>;

/// What becomes of the libraries that are there.
#[derive(Clone, Copy)]
enum Policy {
    Flush,
    Append,
    Replace,
}

pub(super) fn dump(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_from(|reply| {
        payload::seal(reply.buffer(), VERSION, |out| {
            shard.libraries().iter().for_each(|(_, code)| _ = out.byte(rdb::LIBRARY).string(code));
        });
    });
    Ok(())
}

pub(super) fn restore(
    Context { shard, .. }: &mut Context,
    mut args: Args,
    reply: &mut Reply,
) -> Outcome {
    let (payload, word) = (args.bytes()?, args.keyword());
    args.finish().map_err(|_| CommandError::SUBCOMMAND_SYNTAX)?;
    let policy = match word.as_ref().map(|word| word.upper()) {
        Some(b"FLUSH") => Policy::Flush,
        Some(b"APPEND") | None => Policy::Append,
        Some(b"REPLACE") => Policy::Replace,
        Some(_) => return Err(BAD_POLICY),
    };
    let incoming = read_libraries(payload)?;
    let savepoint = shard.keyspace.savepoint();
    let added = add_libraries(shard, &incoming, policy)
        .inspect_err(|_| shard.keyspace.return_to(savepoint));
    shard.functions();
    added.map(|()| reply.ok())
}

fn read_libraries(payload: &[u8]) -> Result<Incoming, CommandError> {
    let (mut input, _) =
        payload::open(payload, Namespace::Libraries.max_bytes()).ok_or(BAD_PAYLOAD)?;
    let mut incoming = Incoming::new();
    while !input.is_at_end()? {
        let code = match input.byte()? {
            rdb::LIBRARY => {
                input.string().or(Err(CommandError::new("ERR Failed loading library payload")))
            }
            EARLY_LIBRARY => Err(CommandError::new("ERR Pre-GA function format not supported")),
            _ => Err(CommandError::new("ERR given type is not a function")),
        }?;
        let Source { name, .. } = Source::read(code).map_err(refusal)?;
        if incoming.contains_key(&name) {
            return Err(CommandError::quoting("ERR Library '", &name, "' already exists"));
        } else if incoming.len() == MAX_LIBRARIES {
            return Err(too_many_libraries());
        }
        incoming.insert(name, code.to_vec());
    }
    Ok(incoming)
}

fn add_libraries(shard: &mut Shard, incoming: &Incoming, policy: Policy) -> Outcome {
    let known = shard.libraries().clone();
    let mut clashing = incoming.keys().filter(|name| known.get(name).is_some());
    match policy {
        Policy::Flush => shard.keyspace.flush_libraries(),
        // They all go first, since a function may move from one of them to another.
        Policy::Replace => clashing.for_each(|name| shard.keyspace.set_library(name, None)),
        Policy::Append => {
            if let Some(name) = clashing.next() {
                return Err(CommandError::quoting("ERR Library ", name, " already exists"));
            }
        }
    }
    // Each library has a limit of its own, but thousands of them could hold the shard for hours.
    let deadline = Instant::now() + Duration::from_millis(shard.settings().scripts.max_time_ms);
    incoming.values().try_for_each(|code| {
        (Instant::now() <= deadline).then_some(()).ok_or(TOO_SLOW)?;
        let source = Source::read(code).map_err(refusal)?;
        shard.add_library(&source, code)
    })
}
