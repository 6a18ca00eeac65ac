//! Runs one command for one client.

use ruvio_shared::board::Counter;
use ruvio_shared::resp::Reply;

use super::{Args, Attempt, Client, Command, CommandError, Context, Flag, Handler, Shard, Wait};

pub(super) const REPLY_TOO_LONG: CommandError =
    CommandError::new("ERR reply is longer than max_output_buffer_bytes; ask for less at a time");

impl Shard {
    /// Runs `command`, which `table::resolve` found for `arguments`, and appends its reply to `out`.
    /// If it must wait, the client is parked instead.
    #[inline]
    pub(crate) fn execute(
        &mut self,
        client: &mut Client,
        command: &'static Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) {
        self.keyspace.sweep(self.start.settings.memory.active_expire_keys);
        let start = out.len();
        if let Some(wait) = self.run(client, command, arguments, out) {
            out.truncate(start);
            self.block(client, command, arguments, wait);
        }
        self.announce();
    }

    /// Runs `command` as one group of edits.
    #[inline]
    pub(super) fn run(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        out: &mut Vec<u8>,
    ) -> Option<Wait> {
        let settings = &self.start.settings;
        self.keyspace.select(client.database);
        self.keyspace.touching = !client.no_touch;

        let start = out.len();
        // A write's reply may be the only copy of what it removed, so it is never cut.
        let is_write = command.flags.contains(Flag::WRITE);
        let max_bytes =
            if is_write { usize::MAX } else { settings.requests.max_output_buffer_bytes };
        let mut reply = Reply::bounded(out, client.protocol, max_bytes);
        let admitted = if is_write { self.admit(arguments) } else { Ok(()) };
        let outcome = admitted.and_then(|()| self.call(client, command, arguments, &mut reply));
        let error = match self.settle().and(outcome) {
            Ok(wait) if !reply.overflowed() => return wait,
            Ok(_) => REPLY_TOO_LONG,
            Err(error) => error,
        };
        out.truncate(start);
        self.refuse(client, &error, out);
        None
    }

    /// Appends an error reply to `out`.
    #[cold]
    pub(crate) fn refuse(&self, client: &Client, error: &CommandError, out: &mut Vec<u8>) {
        self.row().add(Counter::ErrorReplies, 1);
        Reply::new(out, client.protocol).error(error.text());
    }

    #[inline]
    pub(super) fn call(
        &mut self,
        client: &mut Client,
        command: &Command,
        arguments: &[&[u8]],
        reply: &mut Reply,
    ) -> Attempt {
        let args = Args::new(&arguments[command.name_words.into()..]);
        match command.handler {
            Handler::Data(handler) => handler(&mut self.keyspace, args, reply).map(|()| None),
            Handler::Blocking(handler) => handler(&mut self.keyspace, args, reply),
            Handler::Server(handler) => {
                handler(&mut Context { shard: self, client }, args, reply).map(|()| None)
            }
            Handler::Refused(advice) => {
                let name = command.name.replace('|', " ").to_uppercase();
                Err(format!("ERR Ruvio does not support {name}: {advice}").into())
            }
            Handler::Container => Err(CommandError::wrong_arity(command.name)),
        }
    }
}
