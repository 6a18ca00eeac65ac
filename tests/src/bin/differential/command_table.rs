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

/// Prints each row that differs, and returns how many did.
pub(crate) fn compare(arena: &Arena) -> usize {
    let (mut redis, mut subject) = arena.connect(Protocol::Resp3);
    let table = subject.run("COMMAND");
    assert!(!table.items().is_empty(), "COMMAND lists nothing");
    let subcommands = table.items().iter().flat_map(|row| row.items()[SUBCOMMANDS_FIELD].items());
    let (mut rows, mut differences) = (0, 0);
    for row in table.items().iter().chain(subcommands) {
        let name = row.items()[0].text();
        if OWN_COMMANDS.iter().any(|own| name.starts_with(own)) {
            continue;
        }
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
