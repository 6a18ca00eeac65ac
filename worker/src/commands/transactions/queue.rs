//! The commands that a client has queued since MULTI.

use ruvio_shared::resp::{Protocol, Reply};
use ruvio_shared::settings::Settings;
use ruvio_shared::slot::hash_slot;
use smallvec::SmallVec;

use crate::commands::{Command, CommandError, Flag, Outcome};

/// A queue that has grown beyond this is not kept for the next transaction.
const MAX_RECYCLED_BYTES: usize = 64 << 10;

const ABORTED: CommandError =
    CommandError::new("EXECABORT Transaction discarded because of previous errors.");
const TOO_LONG: CommandError =
    CommandError::new("ERR transaction is longer than max_connection_buffer_bytes");

#[derive(Default)]
pub(crate) struct Transaction {
    /// Each with its number of arguments.
    commands: Vec<(&'static Command, usize)>,
    argument_lens: Vec<usize>,
    argument_bytes: Vec<u8>,
    /// The slot of its keys, if it has any and there are several shards.
    pub(crate) slot: Option<u16>,
    pub(crate) may_write: bool,
    /// Whether it changes function libraries.
    pub(crate) needs_librarian: bool,
    /// What EXEC will answer instead of running it.
    pub(crate) failure: Option<CommandError>,
}

impl Transaction {
    pub(crate) fn len(&self) -> usize {
        self.commands.len()
    }

    /// The memory that the queue takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&*self.commands) + size_of_val(&*self.argument_lens) + self.argument_bytes.len()
    }

    /// Notes that a command was refused instead of queued.
    pub(crate) fn abort(&mut self) {
        self.failure = Some(ABORTED);
    }

    pub(in crate::commands) fn add(
        &mut self,
        command: &'static Command,
        arguments: &[&[u8]],
        settings: &Settings,
    ) -> Outcome {
        if command.flags.contains(Flag::NO_MULTI) {
            return Err(CommandError::new("ERR Command not allowed inside a transaction"));
        }
        command.check_nesting(settings)?;
        if self.bytes() > settings.protocol.max_connection_buffer_bytes {
            return Err(TOO_LONG);
        }
        if settings.shards > 1
            && command.follows_keys()
            && command
                .find_keys(arguments)
                .map(hash_slot)
                .any(|slot| *self.slot.get_or_insert(slot) != slot)
        {
            self.failure.get_or_insert(CommandError::CROSS_SLOT);
        }
        self.may_write |= command.may_write;
        self.needs_librarian |= command.needs_librarian();
        self.commands.push((command, arguments.len()));
        for argument in arguments {
            self.argument_lens.push(argument.len());
            self.argument_bytes.extend_from_slice(argument);
        }
        Ok(())
    }

    /// Shows `visit` each command with its arguments, until it fails.
    pub(crate) fn each<E>(
        &self,
        mut visit: impl FnMut(&'static Command, &[&[u8]]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut bytes = &self.argument_bytes[..];
        let mut all = self.argument_lens.iter().filter_map(|&len| bytes.split_off(..len));
        let mut arguments = SmallVec::<[_; 16]>::new();
        self.commands.iter().try_for_each(|&(command, count)| {
            arguments.clear();
            arguments.extend(all.by_ref().take(count));
            visit(command, &arguments)
        })
    }

    pub(crate) fn any(&self, mut test: impl FnMut(&Command, &[&[u8]]) -> bool) -> bool {
        self.each(|command, arguments| if test(command, arguments) { Err(()) } else { Ok(()) })
            .is_err()
    }

    /// The requests that have another shard run it. That shard cannot act on the connection.
    pub(crate) fn encode(&self) -> Result<Vec<u8>, CommandError> {
        let mut requests = Vec::with_capacity(2 * self.bytes());
        let mut writer = Reply::new(&mut requests, Protocol::Resp2);
        writer.bulks(["MULTI"].iter());
        self.each(|command, arguments| {
            if command.outlasts_undo() && !command.name.starts_with("script|") {
                let name = command.title();
                return Err(format!(
                    "EXECABORT {name} cannot be in a transaction on another shard's keys"
                ));
            }
            writer.bulks(arguments.iter());
            Ok(())
        })?;
        writer.bulks(["EXEC"].iter());
        Ok(requests)
    }

    /// An empty queue that has this one's room.
    pub(super) fn recycle(mut self: Box<Self>) -> Option<Box<Self>> {
        let is_small = self.bytes() <= MAX_RECYCLED_BYTES;
        self.commands.clear();
        self.argument_lens.clear();
        self.argument_bytes.clear();
        (self.slot, self.failure) = (None, None);
        (self.may_write, self.needs_librarian) = (false, false);
        is_small.then_some(self)
    }
}
