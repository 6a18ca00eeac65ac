//! The Redis commands that Ruvio does not serve. Their rows let an error say what to do instead.

use super::prelude::*;
use super::{Command, Flag};

const NO_REPLICATION: &str = "it takes no part in Redis's replication";
const REDIS_INTERNAL: &str = "it belongs to the inner workings of Redis";
const DESTRUCTIVE: Acl = Acl::KEYSPACE.union(Acl::DANGEROUS);

const SETS_PRIMARY: &[Flag] = &[ADMIN, NOSCRIPT, STALE, Flag::NO_ASYNC_LOADING];
const STARTS_REPLICA: &[Flag] = &[ADMIN, NOSCRIPT, Flag::NO_ASYNC_LOADING, Flag::NO_MULTI];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    refused("debug",          -2, &[ADMIN, NOSCRIPT, LOADING, STALE], "use INFO to look into the server"),
    refused("failover",       -1, &[ADMIN, NOSCRIPT, STALE], NO_REPLICATION),
    refused("hotkeys",        -2, &[], "use INFO shards to see how keys are spread"),
    refused("lolwut",         -1, &[READONLY, FAST], "INFO server gives the version"),
    refused("migrate",        -6, &[WRITE], "copy the keys with a client").acl(DESTRUCTIVE),
    refused("pfdebug",         3, &[WRITE, DENYOOM, ADMIN], REDIS_INTERNAL).acl(Acl::HYPERLOGLOG),
    refused("pfselftest",      1, &[ADMIN], REDIS_INTERNAL).acl(Acl::HYPERLOGLOG),
    refused("psync",          -3, STARTS_REPLICA, NO_REPLICATION),
    refused("replconf",       -1, &[ADMIN, NOSCRIPT, LOADING, STALE, Flag::ALLOW_BUSY], NO_REPLICATION),
    refused("replicaof",       3, SETS_PRIMARY, NO_REPLICATION),
    refused("restore-asking", -4, &[WRITE, DENYOOM, Flag::ASKING], "slots never move").acl(DESTRUCTIVE),
    refused("slaveof",         3, SETS_PRIMARY, NO_REPLICATION),
    refused("sync",            1, STARTS_REPLICA, NO_REPLICATION),
    refused("trimslots",      -5, &[WRITE], "slots never move").acl(DESTRUCTIVE),
    refused("xcfgset",        -2, &[WRITE, FAST], "drop repeated entries in the client").acl(Acl::STREAM),
    refused("xidmprecord",     5, &[WRITE, DENYOOM, FAST], REDIS_INTERNAL).acl(Acl::STREAM),
    array("arcount",      2, &[READONLY, FAST]),
    array("ardel",       -3, &[WRITE, FAST]),
    array("ardelrange",  -4, &[WRITE]),
    array("arget",        3, &[READONLY, FAST]),
    array("argetrange",   4, &[READONLY]),
    array("argrep",      -6, &[READONLY]),
    array("arinfo",      -2, &[READONLY]),
    array("arinsert",    -3, &[WRITE, DENYOOM, FAST]),
    array("arlastitems", -3, &[READONLY]),
    array("arlen",        2, &[READONLY, FAST]),
    array("armget",      -3, &[READONLY, FAST]),
    array("armset",      -4, &[WRITE, DENYOOM, FAST]),
    array("arnext",       2, &[READONLY, FAST]),
    array("arop",        -5, &[READONLY]),
    array("arring",      -4, &[WRITE, DENYOOM]),
    array("arscan",      -4, &[READONLY]),
    array("arseek",       3, &[WRITE, FAST]),
    array("arset",       -4, &[WRITE, DENYOOM, FAST]),
]};

const fn array(name: &'static str, arity: i16, flags: &[Flag]) -> Command {
    refused(name, arity, flags, "there is no array type").acl(Acl::ARRAY)
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn a_refusal_gives_advice_and_the_connection_goes_on() {
        transcript(
            "
            > debug sleep 0
            (error) ERR Ruvio does not support DEBUG: use INFO to look into the server
            > ARGET key 0
            (error) ERR Ruvio does not support ARGET: there is no array type
            > REPLICAOF no
            (error) ERR wrong number of arguments for 'replicaof' command
            > PING
            PONG
        ",
        );
    }
}
