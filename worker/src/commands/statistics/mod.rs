//! What the server notes about the commands that it runs, and the commands that show it.

mod latency;
mod meter;
pub(super) mod sections;
mod slowlog;
mod tallies;

pub(super) use meter::Meters;
pub(super) use slowlog::SlowLog;

use super::Flag;
use super::prelude::*;

const FOR_ADMINS: &[Flag] = &[ADMIN, LOADING, STALE];
const NOT_IN_SCRIPTS: &[Flag] = &[ADMIN, NOSCRIPT, LOADING, STALE];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("latency", &[
        server_row("latency|histogram", -2, NOT_IN_SCRIPTS, latency::histogram).doc("[command ...]", "Gives how the times of commands are distributed."),
        server_row("latency|history",    3, NOT_IN_SCRIPTS, latency::history).doc("event", "Gives the latest spikes of an event."),
        server_row("latency|latest",     2, NOT_IN_SCRIPTS, latency::latest).doc("", "Gives the latest and the longest spike of each event."),
        server_row("latency|reset",     -2, NOT_IN_SCRIPTS, latency::reset).doc("[event ...]", "Forgets the spikes of some events, or of all."),
        server_row("latency|help",       2, &[LOADING, STALE], latency::help).doc("", "Lists the subcommands."),
        refused("latency|doctor",        2, NOT_IN_SCRIPTS, "use LATENCY LATEST and SLOWLOG GET"),
        refused("latency|graph",         3, NOT_IN_SCRIPTS, "use LATENCY HISTORY"),
    ]).doc("", "Groups the commands about how long the server takes."),
    container("slowlog", &[
        server_row("slowlog|get",  -2, FOR_ADMINS, slowlog::get).scope(Scope::AlwaysEverywhere(Merge::Newest))
            .doc("[count]", "Gives the latest slow commands of all shards: 10, or all for -1."),
        server_row("slowlog|len",   2, FOR_ADMINS, slowlog::len).scope(Scope::AlwaysEverywhere(Merge::Sum))
            .doc("", "Counts the slow commands that all shards keep."),
        server_row("slowlog|reset", 2, FOR_ADMINS, slowlog::reset).scope(Scope::AlwaysEverywhere(Merge::Same))
            .doc("", "Forgets the slow commands of all shards."),
        server_row("slowlog|help",  2, &[LOADING, STALE], slowlog::help).doc("", "Lists the subcommands."),
    ]).doc("", "Groups the commands about the log of slow commands."),
]};
