//! Declares the commands on streams.

mod acknowledge;
mod add;
mod claim;
mod delete;
mod groups;
mod ids;
mod info;
mod pending;
mod range;
mod read;
mod read_group;
#[cfg(test)]
mod tests;

use super::key_spec::{KeyUse, stream_keys};
use super::prelude::*;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "stream", acl: Acl::STREAM, commands: &[
    row("xadd",       -5, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], add::xadd)
        .doc("key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO producer | IDMP producer message] [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]", "Appends an entry, and may trim the oldest ones."),
    row("xtrim",      -4, &[WRITE],                &[key(1, TRIMS)], add::xtrim)
        .doc("key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]", "Removes a stream's oldest entries."),
    row("xsetid",     -3, &[WRITE, DENYOOM, FAST], &[key(1, EDITS)], add::xsetid)
        .doc("key last-id [ENTRIESADDED count] [MAXDELETEDID id]", "Sets what a stream remembers of its past entries."),
    row("xdel",       -3, &[WRITE, FAST],          &[key(1, TRIMS)], delete::xdel)
        .doc("key id [id ...]", "Removes entries by their ids."),
    row("xdelex",     -5, &[WRITE, FAST],          &[key(1, TRIMS)], delete::xdelex)
        .doc("key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]", "Removes entries, with a choice about those that groups still need."),

    row("xlen",        2, &[READONLY, FAST],       &[key(1, INSPECTS)], range::xlen)
        .doc("key", "Counts a stream's entries."),
    row("xrange",     -4, &[READONLY],             &[key(1, READS)], range::xrange)
        .doc("key start end [COUNT count]", "Gives the entries between two ids, oldest first."),
    row("xrevrange",  -4, &[READONLY],             &[key(1, READS)], range::xrevrange)
        .doc("key end start [COUNT count]", "Gives the entries between two ids, newest first."),
    blocking_row("xread",      -4, &[READONLY],    &[stream_keys(1, READS)], read::xread)
        .doc("[COUNT count] [BLOCK ms] STREAMS key [key ...] id [id ...]", "Gives each stream's entries after an id, and may wait for some."),
    blocking_row("xreadgroup", -7, &[WRITE],       &[stream_keys(4, READS)], read_group::xreadgroup)
        .doc("GROUP group consumer [COUNT count] [BLOCK ms] [CLAIM min-idle-ms] [NOACK] STREAMS key [key ...] id [id ...]", "Hands a consumer new entries or its pending ones, and may wait for some."),

    row("xack",       -4, &[WRITE, FAST],          &[key(1, EDITS)], acknowledge::xack)
        .doc("key group id [id ...]", "Tells a group that pending entries are done."),
    row("xackdel",    -6, &[WRITE, FAST],          &[key(1, EDITS.union(KeyUse::DELETE))], delete::xackdel)
        .doc("key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]", "Acknowledges pending entries and removes them from the stream."),
    row("xnack",      -7, &[WRITE, FAST],          &[key(1, EDITS)], acknowledge::xnack)
        .doc("key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]", "Hands pending entries back for any consumer to claim."),
    row("xclaim",     -6, &[WRITE, FAST],          &[key(1, EDITS)], claim::xclaim)
        .doc("key group consumer min-idle-ms id [id ...] [IDLE ms] [TIME unix-ms] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]", "Takes over the named pending entries if they have been idle long enough."),
    row("xautoclaim", -6, &[WRITE, FAST],          &[key(1, TRIMS)], claim::xautoclaim)
        .doc("key group consumer min-idle-ms start [COUNT count] [JUSTID]", "Looks through the pending entries and takes over the idle ones."),
    row("xpending",   -3, &[READONLY],             &[key(1, READS)], pending::xpending)
        .doc("key group [[IDLE min-idle-ms] start end count [consumer]]", "Sums up a group's pending entries, or lists them."),

    container("xgroup", &[
        row("xgroup|create",        -5, &[WRITE, DENYOOM], &[key(2, EXTENDS)], groups::create)
            .doc("key group <id | $> [MKSTREAM] [ENTRIESREAD count]", "Starts a group that reads on after an id."),
        row("xgroup|setid",         -5, &[WRITE],          &[key(2, EDITS)], groups::setid)
            .doc("key group <id | $> [ENTRIESREAD count]", "Has a group read on after another id."),
        row("xgroup|destroy",        4, &[WRITE],          &[key(2, TRIMS)], groups::destroy)
            .doc("key group", "Removes a group with its consumers and pending entries."),
        row("xgroup|createconsumer", 5, &[WRITE, DENYOOM], &[key(2, EXTENDS)], groups::createconsumer)
            .doc("key group consumer", "Adds a consumer before it has read anything."),
        row("xgroup|delconsumer",    5, &[WRITE],          &[key(2, TRIMS)], groups::delconsumer)
            .doc("key group consumer", "Removes a consumer with its pending entries."),
        row("xgroup|help",           2, &[LOADING, STALE], &[], groups::help).doc("", "Lists the subcommands."),
    ]).doc("subcommand [argument ...]", "Manages a stream's groups and their consumers."),
    container("xinfo", &[
        row("xinfo|stream",         -3, &[READONLY],       &[key(2, READS)], info::stream)
            .doc("key [FULL [COUNT count]]", "Describes a stream, with FULL down to its pending entries."),
        row("xinfo|groups",          3, &[READONLY],       &[key(2, READS)], info::groups)
            .doc("key", "Says how far each group has read."),
        row("xinfo|consumers",       4, &[READONLY],       &[key(2, READS)], info::consumers)
            .doc("key group", "Says how busy each of a group's consumers is."),
        row("xinfo|help",            2, &[LOADING, STALE], &[], info::help).doc("", "Lists the subcommands."),
    ]).doc("subcommand [argument ...]", "Tells about a stream, its groups and their consumers."),
]};
