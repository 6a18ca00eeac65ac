//! CLIENT INFO and LIST, and the roster through which a command sees connections.
//!
//! Connections belong to the event loop. A row marked `sees` waits a turn, in which the loop draws
//! up a roster. The shard has it only while that command, or the EXEC that holds it, runs.

use std::net::SocketAddr;
use std::time::Duration;

use ruvio_shared::resp::parse_integer;

use crate::commands::args::Keyword;
use crate::commands::prelude::*;
use crate::commands::pubsub::Topic;
use crate::commands::{Client, Modes, Shard};
use crate::keyspace::UnixMs;

/// How much of the roster a command needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sight {
    Itself,
    Identities,
    Descriptions,
}

#[derive(Default)]
pub(crate) struct Roster {
    /// The asker's. The rest of its line is written late, since a transaction can change that.
    pub(crate) own: Vitals,
    /// This shard's connections, oldest first. The asker's description is left empty.
    pub(crate) connections: Vec<(Identity, String)>,
}

/// What a connection can be picked by.
pub(crate) struct Identity {
    pub(crate) id: u64,
    pub(super) kind: Kind,
    pub(super) addresses: Option<(SocketAddr, SocketAddr)>,
    pub(super) connected_at: UnixMs,
    pub(super) user: Box<[u8]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Normal,
    Subscriber,
    Primary,
    Replica,
}

/// What only the event loop and the session know of a connection.
#[derive(Default)]
pub(crate) struct Vitals {
    pub(crate) descriptor: i32,
    pub(crate) idle: Duration,
    pub(crate) wants_to_write: bool,
    pub(crate) received_bytes: u64,
    pub(crate) sent_bytes: u64,
    pub(crate) command: Option<&'static str>,
    pub(crate) is_blocked: bool,
    /// How many commands its open transaction has, and their size.
    pub(crate) queued: Option<(usize, usize)>,
    pub(crate) keys_watched_elsewhere: usize,
    pub(crate) input_bytes: usize,
    pub(crate) input_capacity: usize,
    pub(crate) output_bytes: usize,
    pub(crate) output_capacity: usize,
    /// The requests that are out on other shards, and the replies that wait for their turn.
    pub(crate) forwarded_bytes: usize,
    pub(crate) awaited_replies: usize,
    pub(crate) early_reply_bytes: usize,
    /// What it takes with all its buffers empty.
    pub(crate) fixed_bytes: usize,
}

impl Kind {
    pub(super) fn named(name: &[u8]) -> Result<Self, CommandError> {
        match Keyword::new(name).upper() {
            b"NORMAL" => Ok(Self::Normal),
            b"PUBSUB" => Ok(Self::Subscriber),
            b"MASTER" => Ok(Self::Primary),
            b"REPLICA" | b"SLAVE" => Ok(Self::Replica),
            _ => Err(CommandError::quoting("ERR Unknown client type '", name, "'")),
        }
    }
}

impl Client {
    pub(crate) fn identity(&self) -> Identity {
        let Self { id, addresses, connected_at, .. } = *self;
        let kind =
            if self.modes.contains(Modes::SUBSCRIBED) { Kind::Subscriber } else { Kind::Normal };
        Identity { id, kind, addresses, connected_at, user: self.user_name().into() }
    }
}

pub(super) fn info(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.verbatim(shard.describe(client, &shard.roster.own));
    Ok(())
}

pub(super) fn list(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let Context { shard, client } = context;
    let (all, own) = (&shard.roster.connections, shard.describe(client, &shard.roster.own));
    let mut text = String::new();
    let mut add = |(identity, line): &(Identity, String)| {
        text += if identity.id == client.id { &own } else { line };
    };
    match (args.keyword().as_ref().map(Keyword::upper), args.rest()) {
        (None, _) => all.iter().for_each(add),
        (Some(b"TYPE"), [name]) => {
            let kind = Kind::named(name)?;
            all.iter().filter(|(identity, _)| identity.kind == kind).for_each(add);
        }
        (Some(b"ID"), ids @ [_, ..]) => {
            for id in ids {
                let id = parse_integer(id).ok_or(CommandError::new("ERR Invalid client ID"))?;
                let found = all.binary_search_by_key(&id.cast_unsigned(), |(it, _)| it.id);
                found.into_iter().for_each(|index| add(&all[index]));
            }
        }
        _ => return Err(CommandError::SYNTAX),
    }
    reply.verbatim(text);
    Ok(())
}

impl Shard {
    /// The line that CLIENT LIST has for `client`.
    pub(crate) fn describe(&self, client: &Client, vitals: &Vitals) -> String {
        let Identity { id, addresses, connected_at, user, .. } = client.identity();
        let addresses = addresses.map(|(peer, local)| (peer.to_string(), local.to_string()));
        let remote = client.remote_address.map(|peer| (peer.to_string(), String::new()));
        let (peer, local) = addresses.or(remote).unwrap_or_default();
        let (queued, queued_bytes) = vitals.queued.map_or((-1, 0), |(n, bytes)| (n as i64, bytes));
        let reply_bytes = vitals.output_capacity + vitals.early_reply_bytes;
        let fields: &[(&str, &dyn std::fmt::Display)] = &[
            ("id", &id),
            ("addr", &peer),
            ("laddr", &local),
            ("fd", &vitals.descriptor),
            ("name", &client.name),
            ("age", &(self.keyspace.now().saturating_sub(connected_at) / 1000)),
            ("idle", &vitals.idle.as_secs()),
            ("flags", &self.flags_of(client, vitals)),
            ("db", &client.database),
            ("sub", &client.subscription_count(Topic::Channel)),
            ("psub", &client.subscription_count(Topic::Pattern)),
            ("ssub", &client.subscription_count(Topic::ShardChannel)),
            ("multi", &queued),
            ("watch", &(self.watches.count(id) + vitals.keys_watched_elsewhere)),
            ("qbuf", &vitals.input_bytes),
            ("qbuf-free", &(vitals.input_capacity - vitals.input_bytes)),
            ("argv-mem", &vitals.forwarded_bytes),
            ("multi-mem", &queued_bytes),
            ("obl", &vitals.output_bytes),
            ("oll", &vitals.awaited_replies),
            ("omem", &reply_bytes),
            ("tot-mem", &(vitals.fixed_bytes + vitals.input_capacity + queued_bytes + reply_bytes)),
            ("events", &if vitals.wants_to_write { "rw" } else { "r" }),
            ("cmd", &vitals.command.unwrap_or("NULL")),
            ("user", &String::from_utf8_lossy(&user)),
            ("redir", &client.redirection()),
            ("resp", &client.protocol.version()),
            ("lib-name", &client.library_name),
            ("lib-ver", &client.library_version),
            ("tot-net-in", &vitals.received_bytes),
            ("tot-net-out", &vitals.sent_bytes),
            ("tot-cmds", &client.commands.saturating_sub(client.is_parked.into())),
        ];
        let fields = fields.iter().map(|(name, value)| format!("{name}={value}"));
        Vec::from_iter(fields).join(" ") + "\n"
    }

    fn flags_of(&self, client: &Client, vitals: &Vitals) -> String {
        let is_touched =
            client.modes.contains(Modes::WATCH_LOST) || self.watches.is_touched(client.id);
        let flags = [
            ('O', client.modes.contains(Modes::MONITORING)),
            ('P', client.modes.contains(Modes::SUBSCRIBED)),
            ('x', vitals.queued.is_some()),
            ('b', vitals.is_blocked || self.pause.holds(client.id)),
            ('t', client.tracker.is_some()),
            ('R', client.tracker.as_ref().is_some_and(|tracker| tracker.is_broken)),
            ('B', client.has_prefixes()),
            ('d', is_touched),
            ('c', client.closing),
            ('e', client.no_evict),
            ('T', client.no_touch),
        ];
        let set = String::from_iter(flags.iter().filter(|(_, is_set)| *is_set).map(|it| it.0));
        if set.is_empty() { "N".into() } else { set }
    }
}
