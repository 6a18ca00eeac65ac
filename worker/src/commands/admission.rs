//! Lets a write run only if the log can take it, and ends its record afterwards.
//!
//! Invariant: a write that is refused leaves nothing behind, in memory or in the log. Most writes
//! log little more than their arguments, so room is found beforehand. The others run with undo
//! armed and are judged by the record they made.

use ruvio_shared::board::Counter;

use super::{Client, Command, CommandError, Outcome, Shard};
use crate::keyspace::FORESEEN_BYTES;
use crate::persistence::Refusal;

/// What a record may need for each argument besides its bytes, and once for a computed value.
const BYTES_PER_ARGUMENT: usize = 32;
const COMPUTED_BYTES: usize = (32 << 10) + FORESEEN_BYTES;

impl Shard {
    /// Whether `command` must wait for a running checkpoint.
    #[inline(always)]
    pub(crate) fn holds_back(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) -> bool {
        self.keyspace.snapshot.room.is_some()
            && command.may_write
            && self.disturbs_checkpoint(client, command, arguments)
    }

    #[inline(never)]
    fn disturbs_checkpoint(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
    ) -> bool {
        let mut is_in_the_way = |command: &Command, arguments: &[&[u8]]| {
            command.may_write
                && self.is_in_the_way_of_checkpoint(client.database, command.find_keys(arguments))
        };
        match &client.transaction {
            None => is_in_the_way(command, arguments),
            Some(queued) if command.name == "exec" => queued.any(is_in_the_way),
            Some(_) => false,
        }
    }

    /// Whether the checkpoint's writer has fallen behind, or one of `keys` is being saved.
    fn is_in_the_way_of_checkpoint<'a>(
        &mut self,
        database: usize,
        mut keys: impl Iterator<Item = &'a [u8]>,
    ) -> bool {
        let is_full = self.keyspace.snapshot.is_full();
        if is_full && !self.has_waiting_writers {
            self.row().add(Counter::CheckpointOverloads, 1);
        }
        let must_wait = is_full || keys.any(|key| self.keyspace.is_being_saved(database, key));
        self.has_waiting_writers |= must_wait;
        must_wait
    }

    #[inline]
    pub(super) fn admit(&mut self, arguments: &[&[u8]]) -> Outcome {
        let Some(log) = self.storage.as_mut().and_then(|storage| storage.log.as_mut()) else {
            return Ok(());
        };
        // A key is repeated when a command makes two edits to it.
        let most_bytes = arguments
            .iter()
            .fold(COMPUTED_BYTES, |sum, argument| sum + 2 * argument.len() + BYTES_PER_ARGUMENT);
        let is_bounded = most_bytes <= log.wal.max_record_bytes();
        log.make_room(&self.keyspace, if is_bounded { most_bytes } else { 0 })?;
        if !is_bounded {
            self.keyspace.arm_undo();
        }
        Ok(())
    }

    /// Ends the record of the command that has just run, or takes the command back.
    #[inline]
    pub(super) fn settle(&mut self) -> Outcome {
        if self.keyspace.is_undo_armed() {
            self.check_record().inspect_err(|_| self.keyspace.roll_back())?;
        }
        self.keyspace.commit();
        Ok(())
    }

    /// Says whether the log can take what the running group has written so far.
    pub(super) fn check_record(&mut self) -> Outcome {
        match self.storage.as_mut().and_then(|storage| storage.log.as_mut()) {
            Some(log) if self.keyspace.journal.open_bytes() > 0 => {
                Ok(log.check_open_record(&self.keyspace)?)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_log(&self) -> bool {
        self.storage.as_ref().is_some_and(|storage| storage.log.is_some())
    }
}

impl From<Refusal> for CommandError {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::TooLarge => Self::new("ERR write batch exceeds wal_segment_bytes"),
            Refusal::Fault => Self::new(
                "MISCONF persistence error: the log cannot be stored, so writes are refused; the server's log says why",
            ),
        }
    }
}
