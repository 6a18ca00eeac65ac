//! XGROUP, and the errors of the commands that name a group.

use super::ids;
use crate::commands::prelude::*;
use crate::keyspace::types::stream::{Group, Handle, Id, Position, Reader, Stream};
use crate::keyspace::types::{Editor, View};

const NO_KEY: CommandError = CommandError::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.",
);

/// The group, for a command that does not tell a missing key from a missing group.
#[inline]
pub(super) fn require<'a>(
    stream: View<'a, Stream>,
    key: &[u8],
    name: &[u8],
    ending: &str,
) -> Result<(Handle, &'a Group), CommandError> {
    let parts =
        [b"NOGROUP No such key '", key, b"' or consumer group '", name, b"'", ending.as_bytes()];
    stream.group(name).ok_or_else(|| CommandError::joining(&parts))
}

/// The group, for a command that has found the key.
pub(super) fn find<'a>(
    stream: View<'a, Stream>,
    key: &[u8],
    name: &[u8],
) -> Result<(Handle, &'a Group), CommandError> {
    let parts = [b"NOGROUP No such consumer group '", name, b"' for key name '", key, b"'"];
    stream.group(name).ok_or_else(|| CommandError::joining(&parts))
}

pub(super) fn unrecognized(command: &str, option: &[u8]) -> CommandError {
    CommandError::joining(&[b"ERR Unrecognized ", command.as_bytes(), b" option '", option, b"'"])
}

/// The arguments of CREATE and SETID.
struct Placing<'a> {
    key: &'a [u8],
    name: &'a [u8],
    id: &'a [u8],
    option_words: usize,
    makes_stream: bool,
    entries_read: Option<u64>,
}

impl<'a> Placing<'a> {
    fn read(mut args: Args<'a>, subcommand: &str) -> Result<Self, CommandError> {
        let [key, name, id] = [args.bytes()?, args.bytes()?, args.bytes()?];
        let (option_words, mut makes_stream, mut entries_read) = (args.rest().len(), false, None);
        while let Some(word) = args.keyword() {
            match word.upper() {
                b"MKSTREAM" if subcommand == "create" => makes_stream = true,
                b"ENTRIESREAD" if !args.is_empty() => {
                    let count @ -1.. = args.integer()? else {
                        return Err(CommandError::new(
                            "ERR value for ENTRIESREAD must be positive or -1",
                        ));
                    };
                    entries_read = count.try_into().ok();
                }
                _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
            }
        }
        Ok(Self { key, name, id, option_words, makes_stream, entries_read })
    }

    fn position(
        &self,
        stream: View<Stream>,
        parse: fn(&[u8]) -> Result<Id, CommandError>,
    ) -> Result<Position, CommandError> {
        let counters = stream.entries().counters;
        let last_id = if self.id == b"$" { counters.last_id } else { parse(self.id)? };
        Ok(Position {
            last_id,
            entries_read: self.entries_read.map(|read| read.min(counters.added)),
        })
    }
}

fn existing<'a>(db: &'a mut Keyspace, key: &'a [u8]) -> Result<Editor<'a, Stream>, CommandError> {
    Some(db.edit::<Stream>(key)?).filter(Editor::exists).ok_or(NO_KEY)
}

pub(super) fn create(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let placing @ Placing { key, name, .. } = Placing::read(args, "create")?;
    let mut stream = if placing.makes_stream { db.edit(key)? } else { existing(db, key)? };
    if placing.option_words > 3 {
        return Err(CommandError::SUBCOMMAND_SYNTAX);
    }
    let position = placing.position(stream.view(), ids::exact)?;
    if stream.view().group(name).is_some() {
        return Err(CommandError::new("BUSYGROUP Consumer Group name already exists"));
    }
    stream.create_group(name, position);
    reply.ok();
    Ok(())
}

pub(super) fn setid(db: &mut Keyspace, args: Args, reply: &mut Reply) -> Outcome {
    let placing @ Placing { key, name, .. } = Placing::read(args, "setid")?;
    let mut stream = existing(db, key)?;
    let (group, _) = find(stream.view(), key, name)?;
    if placing.option_words > 2 {
        return Err(CommandError::SUBCOMMAND_SYNTAX);
    }
    stream.set_position(group, placing.position(stream.view(), |id| ids::bound(id, 0))?);
    reply.ok();
    Ok(())
}

pub(super) fn destroy(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut stream = existing(db, args.bytes()?)?;
    let group = stream.view().group(args.bytes()?).map(|(group, _)| group);
    reply.integer(group.map(|group| stream.destroy_group(group)).is_some());
    Ok(())
}

pub(super) fn createconsumer(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let [key, name, consumer] = [args.bytes()?, args.bytes()?, args.bytes()?];
    let mut stream = existing(db, key)?;
    let (handle, group) = find(stream.view(), key, name)?;
    let is_new = group.consumers.find(consumer).is_none();
    if is_new {
        stream.meet(handle, consumer);
    }
    reply.integer(is_new);
    Ok(())
}

pub(super) fn delconsumer(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let [key, name, consumer] = [args.bytes()?, args.bytes()?, args.bytes()?];
    let mut stream = existing(db, key)?;
    let (handle, group) = find(stream.view(), key, name)?;
    let found = group.consumers.find(consumer);
    reply.count(found.map_or(0, |(_, consumer)| consumer.pending.len()));
    if let Some((consumer, _)) = found {
        stream.delete_consumer(Reader { group: handle, consumer });
    }
    Ok(())
}

pub(super) fn help(_: &mut Keyspace, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("xgroup", reply);
    Ok(())
}
