//! Compares what COMMAND says of every command and subcommand with what Redis says of it.

use std::collections::BTreeSet;

use ruvio_tests::Value;

use crate::arena::{Arena, Protocol};

/// How the names of the commands start that Ruvio has on top of Redis's.
const OWN_COMMANDS: &[&str] = &["changes", "json.", "ruvio"];
const SUBCOMMANDS_FIELD: usize = 9;

#[derive(Debug, PartialEq)]
struct Facts<'a> {
    arity: i64,
    flags: BTreeSet<&'a str>,
    first_last_step: [i64; 3],
    categories: BTreeSet<&'a str>,
}

impl<'a> Facts<'a> {
    fn of(row: &'a Value) -> Option<Self> {
        let Value::Array(fields) = row else { return None };
        let [_, arity, flags, first, last, step, categories, ..] = &fields[..] else { return None };
        let names = |list: &'a Value| list.items().iter().map(Value::text).collect();
        Some(Self {
            arity: arity.integer(),
            flags: names(flags),
            first_last_step: [first, last, step].map(Value::integer),
            categories: names(categories),
        })
    }
}

/// The commands and subcommands in a reply to COMMAND that Redis has too, with their names.
fn shared_rows(table: &Value) -> impl Iterator<Item = (&str, &Value)> {
    assert!(!table.items().is_empty(), "COMMAND lists nothing");
    let subcommands = table.items().iter().flat_map(|row| row.items()[SUBCOMMANDS_FIELD].items());
    let rows = table.items().iter().chain(subcommands).map(|row| (row.items()[0].text(), row));
    rows.filter(|(name, _)| !OWN_COMMANDS.iter().any(|own| name.starts_with(own)))
}

/// Prints each row that differs, and returns how many did.
pub(crate) fn compare(arena: &Arena) -> usize {
    let (mut redis, mut subject) = arena.connect(Protocol::Resp3);
    let table = subject.run("COMMAND");
    let (mut rows, mut differences) = (0, 0);
    for (name, row) in shared_rows(&table) {
        rows += 1;
        let reply = redis.call(&["COMMAND", "INFO", name]);
        let (expected, actual) = (Facts::of(&reply.items()[0]), Facts::of(row));
        if expected != actual {
            differences += 1;
            println!("DIFFERENCE in COMMAND INFO {name}");
            println!("Redis:   {expected:?}\nsubject: {actual:?}");
        }
    }
    println!("command table: {rows} rows, {differences} differed");
    differences
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::families::FAMILIES;
    use crate::generator::Generator;
    use crate::layout::Layout;

    /// Enough to meet the rarest template of a family many times.
    const STEPS: usize = 20_000;

    /// What cannot be compared in a sequence. A container stands for all its subcommands.
    #[rustfmt::skip]
    const UNCOMPARED: &[&str] = &[
        // These tell of the server itself.
        "acl", "client", "command", "config", "info", "lastsave", "monitor", "time",
        "latency", "module", "slowlog",
        // Servers spell one value differently. The client tests move payloads between them.
        "dump", "restore", "function|dump", "function|restore",
        // These tell of replicas and of a log, which Redis runs without.
        "role", "wait", "waitaof",
        // It covers every shard, so a transaction refuses it.
        "memory|purge",
        // Redis runs without its cluster mode.
        "asking", "cluster", "readonly", "readwrite",
        // These are the runner's own business.
        "auth", "bgrewriteaof", "bgsave", "hello", "quit", "reset", "save", "shutdown",
        // A subscriber gets replies that nobody asked for.
        "psubscribe", "ssubscribe", "subscribe",
    ];

    /// The first word of each command that the templates give, alone and with the second.
    fn generated_names() -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for family in FAMILIES {
            let generator = Generator::new(Layout::Direct, &[family.name.into()], &[]).unwrap();
            for step in generator.sequence(1, STEPS) {
                let name = step.name().to_lowercase();
                let second = step.words.get(1).map(|word| String::from_utf8_lossy(word));
                names.extend(second.map(|word| format!("{name}|{}", word.to_lowercase())));
                names.insert(name);
            }
        }
        names
    }

    #[test]
    fn every_served_command_that_redis_has_is_in_a_template() {
        let (table, generated) =
            (Layout::Direct.start().client().run("COMMAND"), generated_names());
        let is_excused = |name: &str| {
            let container = name.split_once('|').map_or(name, |(container, _)| container);
            UNCOMPARED.contains(&name) || UNCOMPARED.contains(&container)
        };
        let names = shared_rows(&table).map(|(name, _)| name);
        let missing =
            Vec::from_iter(names.filter(|&name| !generated.contains(name) && !is_excused(name)));
        assert!(missing.is_empty(), "no template has {missing:?}");
    }
}
