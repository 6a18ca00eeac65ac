//! Runs a transaction's commands, and takes them back if the log or the output cannot hold them.
//!
//! Invariant: EXEC's reply tells what stands. Undo reaches only the data, so a command that has acted
//! on the connection or the server keeps its reply even when the rest is undone.

use std::ops::Range;

use super::Transaction;
use crate::commands::dispatch::REPLY_TOO_LONG;
use crate::commands::prelude::*;
use crate::commands::{Client, Command, Occasion, Shard};

/// A command that has run and cannot be undone.
struct Lasting {
    /// Its place in the queue.
    place: usize,
    /// Where its reply is among the results.
    reply: Range<usize>,
}

impl Command {
    /// Whether it concerns the connection or the server, and so is beyond the reach of undo.
    #[inline]
    pub(super) fn outlasts_undo(&self) -> bool {
        self.flags.contains(NOSCRIPT)
            && !self.follows_keys()
            && self.name != "unwatch"
            && !self.name.starts_with("function|")
    }
}

impl Shard {
    pub(super) fn run_transaction(
        &mut self,
        client: &mut Client,
        transaction: &Transaction,
        reply: &mut Reply,
    ) -> Outcome {
        if transaction.may_write {
            self.keyspace.arm_undo();
        }
        reply.array(transaction.len());
        let (out, database, shown) = (reply.buffer(), client.database, self.monitors.mark());
        let max_bytes = self.settings().requests.max_output_buffer_bytes;
        let (first, max_len) = (out.len(), out.len() + max_bytes);
        let (mut lasting, mut next) = (Vec::new(), 0);
        let outcome = transaction.each(|command, arguments| {
            let (place, start) = (next, out.len());
            next += 1;
            if let Err(error) = self.authorize(client, command, arguments, Occasion::Exec) {
                self.count_rejection(command);
                self.refuse(client, &error, out);
                return Ok(());
            }
            // A write's reply cannot be cut, so the only way to bound those is to give up.
            if command.may_write && start > max_len + max_bytes {
                return Err(REPLY_TOO_LONG);
            }
            self.run_nested(client, command, arguments, max_len.saturating_sub(start), out)?;
            if command.outlasts_undo() {
                lasting.push(Lasting { place, reply: start - first..out.len() - first });
            }
            Ok(())
        });
        if !self.keyspace.is_undo_armed() {
            return outcome;
        }
        // A read adds to the record too, when it removes an expired key.
        let Err(error) = outcome.and_then(|()| self.check_record()) else { return Ok(()) };
        // The log might take the first half if it were asked again, so that is not left to it.
        self.keyspace.roll_back();
        self.monitors.take_back(shown);
        client.database = database;
        if lasting.is_empty() {
            return Err(error);
        }
        let results = out.split_off(first);
        self.answer_in_part(client, transaction, &lasting, &results, &error, out)
    }

    /// Gives each `lasting` command its reply from among `results`, and every other one `error`.
    #[cold]
    fn answer_in_part(
        &mut self,
        client: &Client,
        transaction: &Transaction,
        lasting: &[Lasting],
        results: &[u8],
        error: &CommandError,
        out: &mut Vec<u8>,
    ) -> Outcome {
        let (mut lasting, mut place) = (lasting.iter().peekable(), 0);
        transaction.each(|command, arguments| {
            if let Some(Lasting { reply, .. }) = lasting.next_if(|it| it.place == place) {
                out.extend_from_slice(&results[reply.clone()]);
                if self.monitors.are_present() {
                    self.show(client, command, arguments);
                }
            } else {
                self.refuse(client, error, out);
            }
            place += 1;
            Ok(())
        })
    }
}
