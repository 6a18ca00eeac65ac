//! Decides whether a client may run a command, and words the refusal.
//!
//! A command is checked where its client is connected, before it is forwarded or queued. Whatever
//! runs later, or is chosen by a script, is checked again on the shard that runs it.

use crate::acl::Denial;
use crate::commands::{Client, Command, CommandError, Flag, Modes, Outcome, Shard, table};

const NO_AUTH: CommandError = CommandError::new("NOAUTH Authentication required.");
const CHANGED_SINCE_QUEUED: &[u8] =
    b"NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC \
      call. This command is no longer allowed for the following reason: ";

/// When a command is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// As it is taken from the client, or goes on after a wait.
    Request,
    Exec,
    Script,
}

impl Client {
    /// Whether its commands need checking at all.
    #[inline(always)]
    pub(in crate::commands) fn is_checked(&self) -> bool {
        self.modes.intersects(Modes::ANONYMOUS | Modes::RESTRICTED)
    }

    /// Says what [`Shard::authorize`] would, and leaves no trace.
    #[inline(always)]
    pub(crate) fn may_run(&self, command: &Command, arguments: &[&[u8]]) -> bool {
        !self.is_checked()
            || self.user.as_ref().is_some_and(|user| user.permits(command, arguments))
            || command.flags.contains(Flag::NO_AUTH)
    }

    /// Whether the running command, which is `name` with `rest`, may read keys that it does not name.
    pub(in crate::commands) fn may_read_all_keys(&self, name: &str, rest: &[&[u8]]) -> bool {
        let Some(user) = self.user.as_ref().filter(|_| self.is_checked()) else { return true };
        let arguments = [&[name.as_bytes()], rest].concat();
        table::resolve(&arguments).is_ok_and(|command| user.may_read_all_keys(command, &arguments))
    }
}

impl Shard {
    /// Refuses a command that `client` may not run, and logs that.
    #[inline]
    pub(crate) fn authorize(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
        occasion: Occasion,
    ) -> Outcome {
        if client.may_run(command, arguments) {
            return Ok(());
        }
        Err(self.deny(client, command, arguments, occasion))
    }

    /// The error for a command that `client` may not run, which is logged.
    #[cold]
    pub(crate) fn deny(
        &mut self,
        client: &Client,
        command: &Command,
        arguments: &[&[u8]],
        occasion: Occasion,
    ) -> CommandError {
        let denial = client.user.as_ref().and_then(|user| user.check(command, arguments).err());
        let Some(denial) = denial else { return NO_AUTH };
        self.log_denial(client, command, &denial, occasion);
        // Only the log names the key or channel.
        let (reason, reason_at_exec): (_, &[u8]) = match denial {
            Denial::Command(_) => (
                denial.explain(client.user_name()),
                b"no permission to execute the command or subcommand",
            ),
            Denial::Key(_) => (
                b"No permissions to access a key".into(),
                b"no permission to touch the specified keys",
            ),
            Denial::Channel(_) => (
                b"No permissions to access a channel".into(),
                b"no permission to access one of the channels used as arguments",
            ),
        };
        match occasion {
            Occasion::Request => CommandError::joining(&[b"NOPERM ", &reason]),
            Occasion::Exec => CommandError::joining(&[CHANGED_SINCE_QUEUED, reason_at_exec]),
            Occasion::Script => CommandError::joining(&[b"ERR ACL failure in script: ", &reason]),
        }
    }
}
