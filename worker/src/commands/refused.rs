//! The Redis commands that Ruvio does not serve. Their rows let an error say what to do instead.

use super::key_spec::migrated_keys;
use super::prelude::*;
use super::{Command, Flag};

const NO_REPLICATION: &str = "set replication.role and restart; it does not replicate with Redis";
const REDIS_INTERNAL: &str = "it belongs to the inner workings of Redis";
const NO_HOT_KEYS: &str = "use INFO shards to see how keys are spread";
const DESTRUCTIVE: Acl = Acl::KEYSPACE.union(Acl::DANGEROUS);

const SETS_PRIMARY: &[Flag] = &[ADMIN, NOSCRIPT, STALE, Flag::NO_ASYNC_LOADING];
const FOR_ADMINS: &[Flag] = &[ADMIN, NOSCRIPT];
const STARTS_REPLICA: &[Flag] = &[ADMIN, NOSCRIPT, Flag::NO_ASYNC_LOADING, Flag::NO_MULTI];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    refused("debug",          -2, &[ADMIN, NOSCRIPT, LOADING, STALE], "use INFO to look into the server"),
    refused("failover",       -1, &[ADMIN, NOSCRIPT, STALE], NO_REPLICATION),
    refused("hotkeys",        -2, &[], NO_HOT_KEYS).subcommands(&[
        refused("hotkeys|get",    2, FOR_ADMINS, NO_HOT_KEYS),
        refused("hotkeys|help",   2, &[LOADING, STALE], NO_HOT_KEYS),
        refused("hotkeys|reset",  2, FOR_ADMINS, NO_HOT_KEYS),
        refused("hotkeys|start", -2, FOR_ADMINS, NO_HOT_KEYS),
        refused("hotkeys|stop",   2, FOR_ADMINS, NO_HOT_KEYS),
    ]),
    refused("lolwut",         -1, &[READONLY, FAST], "INFO server gives the version"),
    refused("migrate",        -6, &[WRITE], "copy the keys with a client").acl(DESTRUCTIVE)
        .keys(&[migrated_keys(TAKES)]).scope(Scope::Connection).secret_after(ends_in_login),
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
    vector("vadd",        -5, &[WRITE, DENYOOM]),
    vector("vcard",        2, &[READONLY, FAST]),
    vector("vdim",         2, &[READONLY, FAST]),
    vector("vemb",        -3, &[READONLY, FAST]),
    vector("vgetattr",     3, &[READONLY, FAST]),
    vector("vinfo",        2, &[READONLY, FAST]),
    vector("vismember",    3, &[READONLY]),
    vector("vlinks",      -3, &[READONLY, FAST]),
    vector("vrandmember", -2, &[READONLY]),
    vector("vrange",      -4, &[READONLY]),
    vector("vrem",         3, &[WRITE]),
    vector("vsetattr",     4, &[WRITE, FAST]),
    vector("vsim",        -4, &[READONLY]),
]};

const fn array(name: &'static str, arity: i16, flags: &[Flag]) -> Command {
    refused(name, arity, flags, "there is no array type").acl(Acl::ARRAY)
}

const fn vector(name: &'static str, arity: i16, flags: &[Flag]) -> Command {
    refused(name, arity, flags, "there is no vector set type")
}

/// Whether MIGRATE's next argument belongs to its AUTH or AUTH2.
fn ends_in_login(before: &[&[u8]]) -> bool {
    let is = |back, name: &[u8]| {
        before.iter().nth_back(back).is_some_and(|word| word.eq_ignore_ascii_case(name))
    };
    is(0, b"AUTH") || is(0, b"AUTH2") || is(1, b"AUTH2")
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

    #[test]
    fn rules_may_name_refused_commands_and_cover_their_keys() {
        transcript(
            r#"
            > ACL SETUSER app +@all ~mine* -module|load -hotkeys|start -vadd
            OK
            > ACL DRYRUN app MODULE LOAD x
            "User app has no permissions to run the \'module|load\' command"
            > ACL DRYRUN app MIGRATE host 1 theirs 0 5
            "User app has no permissions to access the \'theirs\' key"
            > ACL DRYRUN app MIGRATE host 1 "" 0 5 COPY AUTH2 KEYS KEYS KEYS mine
            OK
            > ACL DRYRUN app MIGRATE host 1 "" 0 5 AUTH KEYS KEYS mine theirs
            "User app has no permissions to access the \'theirs\' key"
        "#,
        );
    }

    #[test]
    fn the_login_of_migrate_is_never_shown() {
        let request = "MIGRATE host 1 k 0 5 auth a AUTH2 b c COPY".split(' ').map(str::as_bytes);
        let request = Vec::from_iter(request);
        let migrate = crate::commands::table::find(b"migrate").unwrap();
        assert_eq!(
            Vec::from_iter(migrate.redact(&request)).join(&b' '),
            b"MIGRATE host 1 k 0 5 auth (redacted) AUTH2 (redacted) (redacted) COPY"
        );
    }
}
