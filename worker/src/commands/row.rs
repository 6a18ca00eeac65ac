//! The row that declares a command. Dispatch, routing and COMMAND all read it.

use bitflags::bitflags;
use ruvio_shared::resp::Reply;
use ruvio_shared::settings::{PortMode, Settings};

use super::{Args, Attempt, Context, KeySpec, Outcome, Sight};
use crate::keyspace::Keyspace;

/// Commands that belong together, such as those on strings.
pub(crate) struct Family {
    /// The group that COMMAND DOCS names.
    pub(crate) group: &'static str,
    /// The ACL categories that all its commands are in.
    pub(crate) acl: Acl,
    pub(crate) commands: &'static [Command],
}

#[derive(Clone, Copy)]
pub(crate) struct Command {
    /// In lower case. A subcommand's is written `container|subcommand`.
    pub(crate) name: &'static str,
    /// How many arguments it takes, its name included. Negative means at least so many.
    pub(crate) arity: i16,
    pub(crate) flags: Flag,
    /// Whether it writes, or runs commands that may.
    pub(crate) may_write: bool,
    /// How many of the arguments are its name: two for a subcommand.
    pub(crate) name_words: u8,
    /// The ACL categories that follow from neither its flags nor its family.
    pub(crate) acl: Acl,
    pub(crate) keys: &'static [KeySpec],
    /// Which argument is looked up inside the first key's value, counting from the end if negative.
    pub(crate) member_at: Option<i8>,
    pub(crate) scope: Scope,
    /// Whether it is always over so soon that the clock need not be read after it.
    pub(crate) is_quick: bool,
    /// What it needs to know of connections.
    pub(crate) sees: Option<Sight>,
    /// Says whether the argument that follows the given ones must never be shown.
    precedes_secret: fn(&[&[u8]]) -> bool,
    /// The keyspace event of those of its edits that have no name of their own.
    pub(crate) event: &'static str,
    pub(crate) handler: Handler,
    pub(crate) subcommands: &'static [Command],
    /// Its arguments and a sentence on what it does, for HELP and COMMAND DOCS.
    pub(crate) usage: &'static str,
    pub(crate) summary: &'static str,
}

pub(crate) type DataHandler = fn(&mut Keyspace, Args, &mut Reply) -> Outcome;
pub(crate) type BlockingHandler = fn(&mut Keyspace, Args, &mut Reply) -> Attempt;
pub(crate) type ServerHandler = fn(&mut Context, Args, &mut Reply) -> Outcome;

/// A handler checks its arguments before its first change, so that an error leaves nothing behind.
/// What it wrote to the reply before an error is dropped.
#[derive(Clone, Copy)]
pub(crate) enum Handler {
    /// Needs nothing but the data.
    Data(DataHandler),
    /// Needs nothing but the data, and may have to wait for it.
    Blocking(BlockingHandler),
    /// Needs the client or the server too.
    Server(ServerHandler),
    /// A Redis command that Ruvio does not serve, and what to do instead.
    Refused(&'static str),
    /// Only its subcommands can be run.
    Container,
}

/// Where a command runs that has no keys to go by.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// On the shard that received it.
    Here,
    /// The same, whichever shard owns the channels or keys that it names.
    Connection,
    /// On every shard, if they share one port.
    Everywhere(Merge),
    /// On every shard, whatever their ports.
    AlwaysEverywhere(Merge),
    /// On the shard that its first argument, a SCAN cursor, has reached, if they share one port.
    Cursor,
    /// On the shard that stores the function libraries and changes users.
    Librarian,
}

/// How the replies of all shards become one. But for `Found`, an error from any shard wins.
#[derive(Clone, Copy)]
pub(crate) enum Merge {
    /// They are all the same.
    Same,
    /// Integers are added.
    Sum,
    /// Arrays are joined.
    Join,
    /// Arrays of entries, each a name and integers, are ranked by the last of those and cut to so
    /// many. The ranks of entries that are otherwise the same are added.
    Top(u8),
    /// Texts are joined.
    Text,
    /// An OK from any shard wins. Otherwise as `Sum`.
    Found,
    /// Each is a limit, then bulk strings that each hold an array with an id in front. Of those
    /// arrays, the ones with the highest ids are listed.
    Newest,
    /// Any that is not null.
    Any,
}

bitflags! {
    /// In the order in which COMMAND INFO lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Flag: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 11;
        const FAST = 1 << 12;
        const NO_AUTH = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_ASYNC_LOADING = 1 << 15;
        const NO_MULTI = 1 << 16;
        const ALLOW_BUSY = 1 << 17;
    }

    /// In the order in which ACL CAT lists them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Acl: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const ARRAY = 1 << 8;
        const BITMAP = 1 << 9;
        const HYPERLOGLOG = 1 << 10;
        const GEO = 1 << 11;
        const STREAM = 1 << 12;
        const PUBSUB = 1 << 13;
        const ADMIN = 1 << 14;
        const FAST = 1 << 15;
        const SLOW = 1 << 16;
        const BLOCKING = 1 << 17;
        const DANGEROUS = 1 << 18;
        const CONNECTION = 1 << 19;
        const TRANSACTION = 1 << 20;
        const SCRIPTING = 1 << 21;
        const JSON = 1 << 22;
    }
}

/// Short names for the flags, so that a row fits a line.
pub(crate) mod flags {
    use super::Flag;

    pub(crate) const WRITE: Flag = Flag::WRITE;
    pub(crate) const READONLY: Flag = Flag::READONLY;
    pub(crate) const DENYOOM: Flag = Flag::DENYOOM;
    pub(crate) const ADMIN: Flag = Flag::ADMIN;
    pub(crate) const NOSCRIPT: Flag = Flag::NOSCRIPT;
    pub(crate) const LOADING: Flag = Flag::LOADING;
    pub(crate) const STALE: Flag = Flag::STALE;
    pub(crate) const FAST: Flag = Flag::FAST;
}

/// A command on the data.
pub(crate) const fn row(
    name: &'static str,
    arity: i16,
    flags: &[Flag],
    keys: &'static [KeySpec],
    handler: DataHandler,
) -> Command {
    Command::new(name, arity, flags, Handler::Data(handler)).keys(keys)
}

/// A command on the data that may wait for it.
pub(crate) const fn blocking_row(
    name: &'static str,
    arity: i16,
    flags: &[Flag],
    keys: &'static [KeySpec],
    handler: BlockingHandler,
) -> Command {
    let command = Command::new(name, arity, flags, Handler::Blocking(handler)).keys(keys);
    Command { flags: command.flags.union(Flag::BLOCKING), ..command }
}

/// A command on the client or the server.
pub(crate) const fn server_row(
    name: &'static str,
    arity: i16,
    flags: &[Flag],
    handler: ServerHandler,
) -> Command {
    Command::new(name, arity, flags, Handler::Server(handler))
}

pub(crate) const fn container(name: &'static str, subcommands: &'static [Command]) -> Command {
    Command { subcommands, ..Command::new(name, -2, &[], Handler::Container) }
}

pub(crate) const fn refused(
    name: &'static str,
    arity: i16,
    flags: &[Flag],
    advice: &'static str,
) -> Command {
    Command::new(name, arity, flags, Handler::Refused(advice))
}

impl Command {
    const fn new(name: &'static str, arity: i16, mut list: &[Flag], handler: Handler) -> Self {
        let mut flags = Flag::empty();
        while let [flag, rest @ ..] = list {
            (flags, list) = (flags.union(*flag), rest);
        }
        let (mut name_words, mut letters) = (1, name.as_bytes());
        while let [letter, rest @ ..] = letters {
            (name_words, letters) = (name_words + (*letter == b'|') as u8, rest);
        }
        let (acl, scope) = (Acl::empty(), Scope::Here);
        let is_quick = flags.contains(Flag::FAST);
        Self {
            name,
            arity,
            flags,
            may_write: flags.contains(Flag::WRITE),
            name_words,
            acl,
            keys: &[],
            member_at: None,
            scope,
            is_quick,
            sees: None,
            precedes_secret: |_| false,
            event: name,
            handler,
            subcommands: &[],
            usage: "",
            summary: "",
        }
    }

    pub(crate) const fn doc(self, usage: &'static str, summary: &'static str) -> Self {
        Self { usage, summary, ..self }
    }

    pub(crate) const fn acl(self, acl: Acl) -> Self {
        Self { acl: self.acl.union(acl), ..self }
    }

    pub(crate) const fn keys(self, keys: &'static [KeySpec]) -> Self {
        Self { keys, ..self }
    }

    pub(crate) const fn member(self, at: i8) -> Self {
        Self { member_at: Some(at), ..self }
    }

    pub(crate) const fn runs_others(self) -> Self {
        Self { may_write: true, ..self }
    }

    pub(crate) const fn sees(self, sight: Sight) -> Self {
        Self { sees: Some(sight), ..self }
    }

    pub(crate) const fn secret_after(self, precedes_secret: fn(&[&[u8]]) -> bool) -> Self {
        Self { precedes_secret, ..self }
    }

    pub(crate) const fn event(self, event: &'static str) -> Self {
        Self { event, ..self }
    }

    pub(crate) const fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }

    pub(crate) const fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    pub(crate) const fn subcommands(self, subcommands: &'static [Command]) -> Self {
        Self { subcommands, ..self }
    }

    #[inline]
    pub(crate) fn accepts(&self, arguments: usize) -> bool {
        let needed = usize::from(self.arity.unsigned_abs());
        arguments == needed || self.arity < 0 && arguments > needed
    }

    #[inline]
    pub(crate) fn may_block(&self) -> bool {
        self.flags.contains(Flag::BLOCKING)
    }

    /// Whether it runs on the shard that owns its keys.
    #[inline]
    pub(crate) fn follows_keys(&self) -> bool {
        !self.keys.is_empty() && !matches!(self.scope, Scope::Connection)
    }

    /// Redis counts a message and a cached cardinality among the writes.
    pub(crate) fn has_effects(&self) -> bool {
        self.flags.contains(Flag::WRITE) || matches!(self.name, "publish" | "spublish" | "pfcount")
    }

    /// The arguments as others may see them.
    pub(crate) fn redact<'a>(&self, arguments: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
        arguments.iter().enumerate().map(move |(index, &argument)| {
            let is_name = index < self.name_words.into();
            let is_secret = !is_name && (self.precedes_secret)(&arguments[..index]);
            if is_secret { b"(redacted)" } else { argument }
        })
    }

    /// Its name as the manual writes it.
    pub(crate) fn title(&self) -> String {
        self.name.replace('|', " ").to_uppercase()
    }

    /// How its replies become one, if it must run on every shard.
    #[inline]
    pub(crate) fn merge(&self, port_mode: PortMode) -> Option<Merge> {
        match (self.scope, port_mode) {
            (Scope::Everywhere(merge), PortMode::Single) | (Scope::AlwaysEverywhere(merge), _) => {
                Some(merge)
            }
            _ => None,
        }
    }

    /// A transaction or a script runs on one shard, so it cannot hold a command that needs them all.
    pub(super) fn check_nesting(&self, settings: &Settings) -> Outcome {
        let walks_all =
            matches!((self.scope, settings.port_mode), (Scope::Cursor, PortMode::Single));
        if settings.shards > 1 && (walks_all || self.merge(settings.port_mode).is_some()) {
            let name = self.title();
            return Err(format!(
                "ERR {name} covers every shard, so it cannot be in a transaction or a script"
            )
            .into());
        }
        self.check_reach_of_nested(settings)
    }

    /// All its ACL categories, given the family it is in.
    pub(crate) fn categories(&self, family: &Family) -> Acl {
        let implied = [
            (Flag::WRITE, Acl::WRITE),
            (Flag::READONLY, Acl::READ),
            (Flag::ADMIN, Acl::ADMIN | Acl::DANGEROUS),
            (Flag::PUBSUB, Acl::PUBSUB),
            (Flag::BLOCKING, Acl::BLOCKING),
        ];
        let speed = if self.flags.contains(Flag::FAST) { Acl::FAST } else { Acl::SLOW };
        let inherited = if self.subcommands.is_empty() { family.acl } else { Acl::empty() };
        // Redis keeps read-only scripts out of @read.
        let flags =
            if family.acl == Acl::SCRIPTING { self.flags - Flag::READONLY } else { self.flags };
        let implied = implied.into_iter().filter(|(flag, _)| flags.contains(*flag));
        implied.fold(self.acl | inherited | speed, |all, (_, acl)| all | acl)
    }
}
