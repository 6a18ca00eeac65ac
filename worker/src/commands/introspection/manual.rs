//! Keeps the reference in the manual's page on commands equal to the table.

use std::collections::BTreeMap;
use std::fs;

use super::Served;
use crate::commands::{Handler, table};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
const REFERENCE_HEADING: &str = "## Reference\n";

#[test]
fn generated_manual_matches_the_table() {
    let committed = fs::read_to_string(PAGE).unwrap();
    let (prose, _) = committed.split_once(REFERENCE_HEADING).expect("the page has a reference");
    let page = [prose, REFERENCE_HEADING, &served(), &refused()].concat();
    if std::env::var_os("REGENERATE").is_some() {
        return fs::write(PAGE, page).unwrap();
    }
    assert!(
        committed == page,
        "docs/commands.md is out of date; run REGENERATE=1 cargo test -p ruvio-worker generated"
    );
}

fn served() -> String {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for Served { family, command } in Served::commands_and_subcommands() {
        assert!(!command.summary.is_empty(), "{} has no summary", command.name);
        if !matches!(command.handler, Handler::Container) {
            groups.entry(family.group).or_default().push(command);
        }
    }
    let mut text = String::new();
    for (group, mut commands) in groups {
        text += &format!("\n### Group `{group}`\n\n| Command | Meaning |\n| --- | --- |\n");
        commands.sort_by_key(|command| command.title());
        for command in commands {
            let syntax = format!("{} {}", command.title(), command.usage).replace('|', r"\|");
            text += &format!("| `{}` | {} |\n", syntax.trim_end(), command.summary);
        }
    }
    text
}

fn refused() -> String {
    let mut by_advice = BTreeMap::<_, Vec<_>>::new();
    for (_, command) in table::all() {
        for command in [command].into_iter().chain(command.subcommands) {
            if let Handler::Refused(advice) = command.handler {
                by_advice.entry(advice).or_default().push(command.title());
            }
        }
    }
    let rows =
        by_advice.iter().map(|(advice, all)| format!("| `{}` | {advice} |\n", all.join("`, `")));
    "\n### Refused\n\n| Commands | What the error says |\n| --- | --- |\n".to_owned()
        + &rows.collect::<String>()
}
