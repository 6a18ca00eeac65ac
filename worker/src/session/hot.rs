//! Serves the requests that name hot keys.
//!
//! Invariant: a client's requests take effect in order, so it reads no copy while it awaits any
//! reply from the hot partition.
//!
//! Nothing here is inlined into its caller, whose loop must not grow for a server without hot keys.

use ruvio_shared::board::Counter;

use super::{Route, Session, Turn};
use crate::commands::{Command, CommandError, Shard};

pub(super) const IN_MULTI: CommandError =
    CommandError::new("ERR hot keys cannot be used inside MULTI");

/// What a request does with hot keys.
#[derive(Clone, Copy)]
pub(super) enum HotUse {
    Read,
    /// A read that has come to the hot partition, perhaps for want of a copy.
    ForwardedRead,
    Write,
    /// A write that names a shard's key too.
    Mixed,
    Unsupported,
}

/// The route of a client's request, if it names a hot key.
#[inline(never)]
pub(super) fn route(command: &Command, arguments: &[&[u8]], shard: &Shard) -> Option<Route> {
    let is_hot = |key: &[u8]| shard.hot.patterns.cover(key);
    let hot_use = match command.name {
        "get" => is_hot(arguments[1]).then_some(HotUse::Read)?,
        "set" => is_hot(arguments[1]).then_some(HotUse::Write)?,
        _ if !shard.names_hot_key(command, arguments) => return None,
        "del" if command.find_keys(arguments).all(is_hot) => HotUse::Write,
        "del" => HotUse::Mixed,
        _ => HotUse::Unsupported,
    };
    Some(Route::Hot(hot_use))
}

impl Session {
    /// Answers or forwards a request. False if it must wait.
    #[inline(never)]
    pub(super) fn serve_hot(
        &mut self,
        hot_use: HotUse,
        encoded: &[u8],
        command: &'static Command,
        arguments: &[&[u8]],
        turn: &mut Turn,
    ) -> bool {
        match hot_use {
            HotUse::Read
                if !self.awaits_hot_partition && self.get_copy(arguments[1], turn.shard) =>
            {
                turn.shard.row().add(Counter::Commands, 1);
                turn.shard.count_call(command);
            }
            HotUse::Read | HotUse::Write => {
                return self.forward(command, encoded, turn.shard.settings().shards, turn);
            }
            HotUse::ForwardedRead => {
                turn.shard.hot.want(arguments[1]);
                self.execute(command, arguments, turn);
            }
            HotUse::Mixed => self.refuse_command(command, &CommandError::CROSS_SLOT, turn.shard),
            HotUse::Unsupported => {
                self.refuse_command(command, &command.unfit_for_hot_keys(), turn.shard)
            }
        }
        true
    }

    #[inline]
    fn get_copy(&mut self, key: &[u8], shard: &mut Shard) -> bool {
        let mut is_found = false;
        self.reply_if(shard, |shard, client, out| {
            is_found = shard.get_copy(client, key, out);
            is_found
        });
        is_found
    }
}
