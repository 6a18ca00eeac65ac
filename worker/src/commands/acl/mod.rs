//! The ACL command.

mod change;
mod inspect;
#[cfg(test)]
mod tests;

use super::Flag;
use super::access::log::log;
use super::prelude::*;

const MANAGES: &[Flag] = &[ADMIN, NOSCRIPT, LOADING, STALE];
const TELLS: &[Flag] = &[NOSCRIPT, LOADING, STALE];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("acl", &[
        server_row("acl|cat",     -2, TELLS,   inspect::cat).doc("[category]", "Lists the categories, or the commands in one."),
        server_row("acl|deluser", -3, MANAGES, change::deluser).scope(Scope::Librarian)
            .doc("username [username ...]", "Deletes users and closes their connections."),
        server_row("acl|dryrun",  -4, MANAGES, inspect::dryrun).secret_after(|before| before.len() > 3)
            .doc("username command [arg [arg ...]]", "Says whether a user may run a command."),
        server_row("acl|genpass", -2, TELLS,   inspect::genpass).doc("[bits]", "Makes a random password, of 256 bits by default."),
        server_row("acl|getuser",  3, MANAGES, inspect::getuser).doc("username", "Gives a user's flags, password hashes and rights."),
        server_row("acl|list",     2, MANAGES, inspect::list).doc("", "Lists the users with their rules, but not their passwords."),
        server_row("acl|load",     2, MANAGES, change::load).scope(Scope::Librarian).doc("", "Replaces all users with those of the ACL file."),
        server_row("acl|log",     -2, MANAGES, log).scope(Scope::Everywhere(Merge::Same))
            .doc("[count | RESET]", "Lists the latest refusals and failed sign-ins, or forgets them."),
        server_row("acl|save",     2, MANAGES, change::save).scope(Scope::Librarian).doc("", "Writes all users to the ACL file."),
        server_row("acl|setuser", -3, MANAGES, change::setuser).scope(Scope::Librarian).secret_after(|_| true)
            .doc("username [rule [rule ...]]", "Creates a user, or applies rules to one."),
        server_row("acl|users",    2, MANAGES, inspect::users).doc("", "Lists the users' names."),
        server_row("acl|whoami",   2, TELLS,   inspect::whoami).doc("", "Names this connection's user."),
        server_row("acl|help",     2, &[LOADING, STALE], inspect::help).doc("", "Lists the subcommands."),
    ]).doc("", "Groups the commands on users and their rights."),
]};
