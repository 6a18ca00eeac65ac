//! Writes a row in the forms of COMMAND INFO and COMMAND DOCS.

use ruvio_shared::resp::Reply;

use super::Served;
use super::usage::{self, Argument, Kind};
use crate::commands::key_spec::KeyUse;
use crate::commands::{Command, KeyPosition, KeySpec, Merge, Scope};

pub(super) fn info(served: Served, reply: &mut Reply) {
    let command = served.command;
    let (range, has_other_keys) = simple_range(command.keys);
    let flags = command.flags.iter_names().map(|(name, _)| name.to_lowercase());
    let categories = served.categories().iter_names();

    reply.array(10);
    reply.bulk(command.name);
    reply.integer(command.arity);
    words(flags.chain(has_other_keys.then(|| "movablekeys".to_owned())), reply);
    range.into_iter().for_each(|position| reply.integer(position));
    words(categories.map(|(name, _)| format!("@{}", name.to_lowercase())), reply);
    reply.counted(Reply::set, |reply| tips(command).iter().map(|it| reply.bulk(it)).count());
    reply.set(command.keys.len());
    command.keys.iter().for_each(|spec| key_spec(spec, reply));
    let header = if command.subcommands.is_empty() { Reply::set } else { Reply::array };
    reply.counted(header, |reply| served.subcommands().map(|sub| info(sub, reply)).count());
}

/// The first key, last key and step that older clients read, and whether these miss any key.
fn simple_range(specs: &[KeySpec]) -> ([i64; 3], bool) {
    let (mut range, mut misses_keys) = (None::<[i64; 3]>, false);
    for spec in specs {
        let KeyPosition::Range { first, last, step } = spec.position else {
            misses_keys = true;
            continue;
        };
        let [first, last, step] = [first as i64, last as i64, step as i64];
        match range {
            None => range = Some([first, last, step]),
            Some([start, end, 1]) if step == 1 && first == end + 1 => {
                range = Some([start, last, 1])
            }
            Some(_) => misses_keys = true,
        }
    }
    (range.unwrap_or_default(), misses_keys)
}

const ALL_SHARDS: &str = "request_policy:all_shards";
const ALL_SUCCEEDED: &str = "response_policy:all_succeeded";
const SUM: &str = "response_policy:agg_sum";

/// How a cluster client is to spread a command over the shards.
fn tips(command: &Command) -> &'static [&'static str] {
    const BY_SLOT: &str = "request_policy:multi_shard";
    match command.name {
        // The client may split these, which the server would refuse with CROSSSLOT.
        "mget" => &[BY_SLOT],
        "mset" | "msetex" => &[BY_SLOT, ALL_SUCCEEDED],
        "del" | "unlink" | "exists" | "touch" => &[BY_SLOT, SUM],
        // These are about one connection, and the client has one for each shard.
        "wait" | "waitaof" => &[ALL_SHARDS, "response_policy:agg_min"],
        "ping" => &[ALL_SHARDS, ALL_SUCCEEDED],
        "client|setname" | "client|setinfo" => &["request_policy:all_nodes", ALL_SUCCEEDED],
        _ => tips_of_scope(command.scope),
    }
}

fn tips_of_scope(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::Here | Scope::Connection | Scope::AlwaysEverywhere(_) | Scope::Librarian => &[],
        Scope::Everywhere(Merge::Same) => &[ALL_SHARDS, ALL_SUCCEEDED],
        Scope::Everywhere(Merge::Sum) => &[ALL_SHARDS, SUM],
        Scope::Everywhere(Merge::Top(_) | Merge::Join) => &[ALL_SHARDS],
        Scope::Everywhere(Merge::Any) => &[ALL_SHARDS, "response_policy:special"],
        Scope::Everywhere(Merge::Text | Merge::Found | Merge::Newest) => &[],
        Scope::Cursor => &["request_policy:special", "response_policy:special"],
    }
}

fn key_spec(spec: &KeySpec, reply: &mut Reply) {
    reply.map(3);
    key_use(spec.usage, reply.field("flags"));
    let range = |last, step| ("range", [("lastkey", last), ("keystep", step), ("limit", 0)]);
    let (index, keyword, (kind, fields)) = match spec.position {
        KeyPosition::Range { first, last, step } => {
            let from_first = if last < 0 { last } else { last - first as isize };
            (first, None, range(from_first, step as isize))
        }
        KeyPosition::Counted { count_at, step } => {
            let fields = [("keynumidx", 0), ("firstkey", 1), ("keystep", step as isize)];
            (count_at, None, ("keynum", fields))
        }
        KeyPosition::Option { keyword, from, .. } => (from, Some(keyword), range(0, 1)),
        KeyPosition::Streams { from } => {
            (from, Some("STREAMS"), ("range", [("lastkey", -1), ("keystep", 1), ("limit", 2)]))
        }
        KeyPosition::Derived | KeyPosition::Migrated => {
            search("unknown", &[], reply.field("begin_search"));
            return search("unknown", &[], reply.field("find_keys"));
        }
    };
    match keyword {
        Some(keyword) => keyword_search(keyword, index, reply.field("begin_search")),
        None => search("index", &[("index", index as isize)], reply.field("begin_search")),
    }
    search(kind, &fields, reply.field("find_keys"));
}

fn keyword_search(keyword: &str, from: usize, reply: &mut Reply) {
    reply.map(2);
    reply.field("type").bulk("keyword");
    reply.field("spec").map(2);
    reply.field("keyword").bulk(keyword);
    reply.field("startfrom").count(from);
}

fn search(kind: &str, fields: &[(&str, isize)], reply: &mut Reply) {
    reply.map(2);
    reply.field("type").bulk(kind);
    reply.field("spec").map(fields.len());
    fields.iter().for_each(|&(name, value)| reply.field(name).integer(value as i64));
}

pub(super) fn key_use(usage: KeyUse, reply: &mut Reply) {
    // Redis keeps the abbreviations, such as RW, in capitals.
    let spell = |name: &str| if name.len() == 2 { name.to_owned() } else { name.to_lowercase() };
    words(usage.iter_names().map(|(name, _)| spell(name)), reply);
}

/// A map from each command's name to its documentation.
pub(super) fn docs(commands: impl Iterator<Item = Served>, reply: &mut Reply) {
    let commands = Vec::from_iter(commands);
    reply.map(commands.len());
    for served in commands {
        let Served { family, command } = served;
        let arguments = usage::parse(command.usage);
        let (has_arguments, is_container) =
            (!arguments.is_empty(), !command.subcommands.is_empty());
        reply.field(command.name).map(2 + usize::from(has_arguments) + usize::from(is_container));
        reply.field("summary").bulk(command.summary);
        reply.field("group").bulk(family.group);
        if has_arguments {
            argument_docs(&arguments, reply.field("arguments"));
        }
        if is_container {
            docs(served.subcommands(), reply.field("subcommands"));
        }
    }
}

fn argument_docs(arguments: &[Argument], reply: &mut Reply) {
    reply.array(arguments.len());
    for argument in arguments {
        let (kind, has_detail) = match argument.kind {
            Kind::Value(_) => ("string", false),
            Kind::Token(_) => ("pure-token", true),
            Kind::Block(_) => ("block", true),
            Kind::OneOf(_) => ("oneof", true),
        };
        let has_flags = argument.optional || argument.multiple;
        reply.map(2 + usize::from(has_detail) + usize::from(has_flags));
        reply.field("name").bulk(argument.name());
        reply.field("type").bulk(kind);
        match &argument.kind {
            Kind::Value(_) => {}
            Kind::Token(token) => reply.field("token").bulk(token),
            Kind::Block(parts) | Kind::OneOf(parts) => {
                argument_docs(parts, reply.field("arguments"))
            }
        }
        if has_flags {
            let flags = [(argument.optional, "optional"), (argument.multiple, "multiple")];
            words(
                flags.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| name),
                reply.field("flags"),
            );
        }
    }
}

/// A set of status lines.
fn words(words: impl Iterator<Item: AsRef<str>>, reply: &mut Reply) {
    reply.counted(Reply::set, |reply| words.map(|word| reply.status(word.as_ref())).count());
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use super::*;
    use crate::commands::key_spec::uses::READS;
    use crate::commands::key_spec::{counted_keys, key, keys};
    use crate::commands::transcript::Player;

    #[test]
    fn neighbouring_keys_make_one_range_and_counted_keys_are_movable() {
        assert_eq!(simple_range(&[key(1, READS), keys(2, -1, 1, READS)]), ([1, -1, 1], false));
        assert_eq!(simple_range(&[key(1, READS), counted_keys(2, 1, READS)]), ([1, 1, 1], true));
        assert_eq!(simple_range(&[counted_keys(1, 2, READS)]), ([0, 0, 0], true));
    }

    #[test]
    fn tips_tell_a_cluster_client_how_to_spread_a_command() {
        let mut player = Player::new(Settings::default());
        for (name, tips) in [
            ("mget", r#"["request_policy:multi_shard"]"#),
            ("del", r#"["request_policy:multi_shard", "response_policy:agg_sum"]"#),
            ("wait", r#"["request_policy:all_shards", "response_policy:agg_min"]"#),
            ("client|setname", r#"["request_policy:all_nodes", "response_policy:all_succeeded"]"#),
            ("dbsize", r#"["request_policy:all_shards", "response_policy:agg_sum"]"#),
        ] {
            let info = player.call(&format!("COMMAND INFO {name}"));
            assert!(info.contains(tips), "{info}");
        }
    }
}
