//! COMMAND: tells clients what the table says. Refused commands are left out.

mod describe;
#[cfg(test)]
mod manual;
pub(crate) mod usage;

use std::collections::HashMap;

use super::prelude::*;
use super::{Command, Flag, table};
use crate::glob;

const ANY_TIME: &[Flag] = &[LOADING, STALE];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::CONNECTION, commands: &[
    server_row("command", -1, ANY_TIME, info).acl(Acl::CONNECTION).subcommands(&[
        server_row("command|count",            2, ANY_TIME, count).doc("", "Says how many commands there are."),
        server_row("command|docs",            -2, ANY_TIME, docs).doc("[command ...]", "Gives the summary and arguments of some commands, or of all."),
        server_row("command|getkeys",         -3, ANY_TIME, getkeys).doc("command [argument ...]", "Picks the keys out of a command line."),
        server_row("command|getkeysandflags", -3, ANY_TIME, getkeysandflags).doc("command [argument ...]", "Picks the keys out of a command line and says how each is used."),
        server_row("command|info",            -2, ANY_TIME, info).doc("[command ...]", "Gives the arity, flags and key positions of some commands, or of all."),
        server_row("command|list",            -2, ANY_TIME, list).doc("[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]", "Gives the names of commands and subcommands."),
        server_row("command|help",             2, ANY_TIME, help).doc("", "Lists the subcommands."),
    ]).doc("", "Describes every command, as COMMAND INFO does."),
]};

/// A command or subcommand that Ruvio serves.
#[derive(Clone, Copy)]
struct Served {
    family: &'static Family,
    command: &'static Command,
}

impl Served {
    fn new(family: &'static Family, command: &'static Command) -> Option<Self> {
        command.is_served().then_some(Self { family, command })
    }

    fn commands() -> impl Iterator<Item = Self> {
        table::all().filter_map(|(family, command)| Self::new(family, command))
    }

    fn commands_and_subcommands() -> impl Iterator<Item = Self> {
        Self::commands().flat_map(|served| [served].into_iter().chain(served.subcommands()))
    }

    fn subcommands(self) -> impl Iterator<Item = Self> {
        self.command.subcommands.iter().filter_map(move |sub| Self::new(self.family, sub))
    }

    /// The one for each name, such as `get` or `config|get`. No names stand for all commands.
    fn named(names: &[&[u8]]) -> Vec<Option<Self>> {
        if names.is_empty() {
            return Self::commands().map(Some).collect();
        }
        let by_name: HashMap<_, _> = Self::commands_and_subcommands()
            .map(|served| (served.command.name.as_bytes(), served))
            .collect();
        names.iter().map(|name| by_name.get(&name.to_ascii_lowercase()[..]).copied()).collect()
    }

    fn categories(self) -> Acl {
        self.command.categories(self.family)
    }
}

fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("command", reply);
    Ok(())
}

fn count(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.count(Served::commands().count());
    Ok(())
}

fn info(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let found = Served::named(args.rest());
    reply.array(found.len());
    for served in found {
        match served {
            Some(served) => describe::info(served, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

fn docs(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    describe::docs(Served::named(args.rest()).into_iter().flatten(), reply);
    Ok(())
}

fn list(_: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let mut listed = Vec::from_iter(Served::commands_and_subcommands());
    if args.accept("FILTERBY") {
        let filter = args.keyword().ok_or(CommandError::SYNTAX)?;
        let value = args.bytes()?.to_ascii_lowercase();
        let is_wanted = |(name, _): (&str, Acl)| value.eq_ignore_ascii_case(name.as_bytes());
        match filter.upper() {
            b"MODULE" => listed.clear(),
            b"ACLCAT" => listed.retain(|served| served.categories().iter_names().any(is_wanted)),
            b"PATTERN" => listed.retain(|it| glob::matches(&value, it.command.name.as_bytes())),
            _ => return Err(CommandError::SYNTAX),
        }
    }
    args.finish()?;
    reply.bulks(listed.iter().map(|served| served.command.name));
    Ok(())
}

fn getkeys(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let keys = Vec::from_iter(command_with_keys(args.rest())?.find_keys(args.rest()));
    reply.bulks(keys.iter());
    Ok(())
}

fn getkeysandflags(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let command = command_with_keys(args.rest())?;
    reply.array(command.find_keys(args.rest()).count());
    for spec in command.keys {
        for key in spec.find(args.rest()) {
            reply.array(2);
            reply.bulk(key);
            describe::key_use(command.key_use(spec, args.rest()), reply);
        }
    }
    Ok(())
}

/// The command that `line` calls, if its keys can be found. redis-py matches on these errors.
fn command_with_keys(line: &[&[u8]]) -> Result<&'static Command, CommandError> {
    let command = table::find(line[0]).and_then(|command| match (command.subcommands, line) {
        ([_, ..], [_, name, ..]) => command.subcommand(name).ok(),
        _ => Some(command),
    });
    let Some(command) = command.filter(|command| command.is_served()) else {
        return Err(CommandError::new("ERR Invalid command specified"));
    };
    if command.keys.is_empty() || command.flags.contains(Flag::PUBSUB) {
        return Err(CommandError::new("ERR The command has no key arguments"));
    }
    if !command.accepts(line.len()) {
        return Err(CommandError::new("ERR Invalid number of arguments specified for command"));
    }
    if command.find_keys(line).next().is_none() && !command.flags.contains(Flag::NO_MANDATORY_KEYS)
    {
        return Err(CommandError::new("ERR Invalid arguments specified for command"));
    }
    Ok(command)
}

#[cfg(test)]
mod tests {
    use crate::commands::transcript::transcript;

    #[test]
    fn info_has_the_shape_that_redis_gives_it() {
        transcript(
            r#"
            > COMMAND INFO GET nothing debug config|set
            [["get", (integer) 2, [readonly, fast], (integer) 1, (integer) 1, (integer) 1, [@read, @string, @fast], [], [["flags", [RO, access], "begin_search", ["type", "index", "spec", ["index", (integer) 1]], "find_keys", ["type", "range", "spec", ["lastkey", (integer) 0, "keystep", (integer) 1, "limit", (integer) 0]]]], []], (nil), (nil), (nil)]
            > COMMAND INFO config|get
            [["config|get", (integer) -3, [admin, noscript, loading, stale], (integer) 0, (integer) 0, (integer) 0, [@admin, @slow, @dangerous], [], [], []]]
        "#,
        );
    }

    #[test]
    fn docs_give_the_arguments_that_redis_cli_hints_at() {
        transcript(
            r#"
            > COMMAND DOCS ping nothing
            ["ping", ["summary", "Answers PONG, or the message if there is one.", "group", "connection", "arguments", [["name", "message", "type", "string", "flags", [optional]]]]]
        "#,
        );
    }

    #[test]
    fn list_filters_what_is_served() {
        transcript(
            r#"
            > COMMAND LIST FILTERBY PATTERN CONFIG*
            ["config", "config|get", "config|resetstat", "config|help"]
            > COMMAND LIST FILTERBY ACLCAT array
            []
            > COMMAND LIST FILTERBY MODULE json
            []
            > COMMAND LIST FILTERBY colour red
            (error) ERR syntax error
        "#,
        );
    }

    #[test]
    fn getkeys_finds_keys_or_says_why_not() {
        transcript(
            r#"
            > COMMAND GETKEYS SET key value
            ["key"]
            > COMMAND GETKEYSANDFLAGS GET key
            [["key", [RO, access]]]
            > COMMAND GETKEYS CONFIG nothing
            (error) ERR Invalid command specified
            > COMMAND GETKEYS PING
            (error) ERR The command has no key arguments
            > COMMAND GETKEYS GET
            (error) ERR Invalid number of arguments specified for command
        "#,
        );
    }
}
