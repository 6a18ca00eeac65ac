//! The commands: a module a family, each with its rows and their handlers.

mod access;
mod acl;
mod admission;
mod args;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod audit;
mod bitmaps;
mod blocking;
mod budget;
mod changes;
mod client;
mod cluster;
mod connection;
mod context;
mod databases;
mod dispatch;
mod dump;
mod error;
mod expire;
mod footprint;
mod functions;
mod geo;
mod hashes;
mod help;
mod hot;
mod hyperloglog;
mod info;
pub(crate) mod introspection;
mod json;
mod key_spec;
mod key_stats;
mod keys;
mod lifetime;
mod listeners;
mod lists;
mod mail;
mod memory;
mod multi_pop;
mod notifications;
mod persistence;
mod pubsub;
mod refused;
mod relay;
mod repeats;
mod replication;
mod row;
mod sample;
mod scan;
mod scripts;
mod seats;
mod server;
mod sets;
mod shard;
mod sort;
mod sorted_sets;
mod statistics;
mod streams;
mod strings;
pub(crate) mod table;
mod tracking;
mod transactions;
#[cfg(test)]
pub(crate) mod transcript;

pub(crate) use access::Occasion;
use args::Args;
use blocking::Wait;
pub(crate) use changes::Mailbox;
pub(crate) use client::{Roster, Sight, Vitals};
pub(crate) use context::{Client, Context, Modes};
pub(crate) use error::CommandError;
pub(crate) use functions::Shelf;
pub(crate) use key_spec::{KeyPosition, KeySpec, KeyUse};
pub(crate) use relay::LIBRARIAN;
pub(crate) use row::{Acl, Command, Family, Flag, Handler, Merge, Scope};
pub(crate) use scan::shard_of_cursor;
pub(crate) use seats::Seats;
pub(crate) use shard::Shard;
pub(crate) use tracking::Invalidation;

/// What a handler returns. Its reply has been written if this is `Ok`.
type Outcome = Result<(), CommandError>;

/// What a blocking handler returns: a wait, if it found nothing to reply with.
type Attempt = Result<Option<Wait>, CommandError>;

static FAMILIES: &[&Family] = &[
    &strings::FAMILY,
    &hashes::FAMILY,
    &sets::FAMILY,
    &lists::FAMILY,
    &sorted_sets::FAMILY,
    &streams::FAMILY,
    &bitmaps::FAMILY,
    &hyperloglog::FAMILY,
    &geo::FAMILY,
    &json::FAMILY,
    &keys::FAMILY,
    &dump::FAMILY,
    &expire::FAMILY,
    &scan::FAMILY,
    &sort::FAMILY,
    &databases::FAMILY,
    &transactions::FAMILY,
    &scripts::FAMILY,
    &functions::FAMILY,
    &pubsub::FAMILY,
    &changes::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &client::monitor::FAMILY,
    &acl::FAMILY,
    &server::FAMILY,
    &memory::FAMILY,
    &key_stats::FAMILY,
    &statistics::FAMILY,
    &persistence::FAMILY,
    &replication::FAMILY,
    &introspection::FAMILY,
    &cluster::FAMILY,
    &refused::FAMILY,
];

/// What every family needs to declare and handle its commands.
mod prelude {
    pub(super) use ruvio_shared::resp::Reply;

    pub(super) use super::key_spec::uses::*;
    pub(super) use super::key_spec::{counted_keys, derived_keys, key, keys, option_key};
    pub(super) use super::row::flags::*;
    pub(super) use super::row::{Acl, blocking_row, container, refused, row, server_row};
    pub(super) use super::{
        Args, Attempt, CommandError, Context, Family, Merge, Outcome, Scope, Wait,
    };
    pub(super) use crate::keyspace::Keyspace;
}
