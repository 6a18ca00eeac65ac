//! Collects commands to be sent together, already encoded.
//!
//! Invariant: what passes [`Pipeline::check`] gets one reply a command, and leaves the login, the
//! database and the protocol of its sockets as they were.

use std::ops::Range;

use crate::args::encode;
use crate::route::Name;
use crate::{Args, Error, Result};

/// Commands for [`Client::run`](crate::Client::run) or
/// [`Client::transaction`](crate::Client::transaction). It can be run again, or cleared and refilled.
#[derive(Clone, Default)]
pub struct Pipeline {
    bytes: Vec<u8>,
    /// Where each command ends in `bytes`.
    ends: Vec<usize>,
    /// The commands from each `MULTI` to its `EXEC` or `DISCARD`.
    pub(crate) transactions: Vec<Range<usize>>,
    open_multi: Option<usize>,
    /// A `WATCH` has no transaction yet. A later run could find a new socket, and go unguarded.
    open_watch: bool,
    refusal: Option<String>,
}

impl Pipeline {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds any command. One that [`Client::call`](crate::Client::call) refuses makes the whole
    /// pipeline fail unsent, but for a `WATCH` or `MULTI` that is closed again.
    pub fn call(&mut self, command: impl Args) -> &mut Self {
        let index = self.len();
        let command = self.push(command).command(index);
        let name = Name::of(command);
        if let Some(why) = refusal(&name, command) {
            self.refusal = Some(format!("{} {why}", name.bytes().escape_ascii()).trim().into());
        }
        match name.bytes() {
            b"multi" => self.open_multi = self.open_multi.or(Some(index)),
            b"watch" => self.open_watch = true,
            // With an argument they are refused, and the transaction stays open.
            b"exec" | b"discard" if self.command(index).starts_with(b"*1\r") => {
                self.open_watch &= self.open_multi.is_none();
                self.transactions.extend(self.open_multi.take().map(|start| start..index + 1));
            }
            _ => {}
        }
        self
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Removes the commands and keeps their memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
        self.transactions.clear();
        (self.open_multi, self.open_watch, self.refusal) = (None, false, None);
    }

    /// Adds a command that is known to be harmless to its socket.
    pub(crate) fn push(&mut self, command: impl Args) -> &mut Self {
        encode(&command, &mut self.bytes);
        self.ends.push(self.bytes.len());
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        match (&self.refusal, self.open_multi) {
            (Some(why), _) => Err(Error::Usage(why.clone())),
            (_, Some(_)) => Err(Error::Usage("MULTI needs its EXEC in the same pipeline".into())),
            _ if self.open_watch => {
                Err(Error::Usage("WATCH needs its transaction in the same pipeline".into()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_for_transaction(&self) -> Result<()> {
        let ends_it = |index| matches!(Name::of(self.command(index)).bytes(), b"exec" | b"discard");
        if (0..self.len()).any(ends_it) {
            return Err(Error::Usage("a transaction cannot hold EXEC or DISCARD".into()));
        }
        self.check()
    }

    /// Adds commands that have passed [`Self::check_for_transaction`].
    pub(crate) fn push_all(&mut self, other: &Self) -> &mut Self {
        self.ends.extend(other.ends.iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes);
        self
    }

    pub(crate) fn command(&self, index: usize) -> &[u8] {
        self.span(index..index + 1)
    }

    pub(crate) fn span(&self, commands: Range<usize>) -> &[u8] {
        &self.bytes[self.start(commands.start)..self.start(commands.end)]
    }

    /// Splits the commands into runs of at most `max_bytes`, or else of one command.
    pub(crate) fn rounds(&self, max_bytes: usize) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let (first, limit) = (next, self.ends.get(next).map(|_| self.start(next) + max_bytes)?);
            next = self.ends.partition_point(|&end| end <= limit).max(first + 1);
            Some(first..next)
        })
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

/// Why a command cannot be sent raw, if so.
fn refusal(name: &Name, command: &[u8]) -> Option<&'static str> {
    const BREAKS_REPLIES: &str = "would leave commands without one reply each";
    Some(match name.bytes() {
        b"" => "a command needs a name",
        b"select" => "would not outlast the socket: use Client::select",
        b"auth" | b"hello" | b"reset" => "would not outlast the socket: use Options",
        b"subscribe" | b"psubscribe" | b"ssubscribe" | b"unsubscribe" | b"punsubscribe"
        | b"sunsubscribe" => "needs a socket of its own: use Client::subscriber",
        b"monitor" | b"sync" | b"psync" | b"quit" => BREAKS_REPLIES,
        b"client" | b"changes" => match Name::with_subcommand(command).bytes() {
            b"client|reply" => BREAKS_REPLIES,
            b"changes|subscribe" => "needs a socket of its own: use Client::changes",
            _ => return None,
        },
        _ => return None,
    })
}
