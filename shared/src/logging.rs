//! Writes log records to stderr, one timestamped line each, naming the process they come from.
//!
//! A line leaves in one write, so lines of different processes do not mix.

use std::io::Write;
use std::time::SystemTime;

use crate::slot::ShardId;

/// Sends the `log` macros' output to stderr, in the name of `shard` or else of the supervisor.
/// Only the first call in a process has an effect.
pub fn init(shard: Option<ShardId>) {
    let process = shard.map_or("supervisor".to_owned(), |shard| format!("shard {shard}"));
    let _already_set = env_logger::Builder::new()
        .filter_level(log::LevelFilter::Info)
        .format(move |line, record| {
            let time = humantime::format_rfc3339_millis(SystemTime::now());
            let text = escape_controls(&record.args().to_string());
            writeln!(line, "{time} {:<5} [{process}] {text}", record.level())
        })
        .try_init();
}

/// Keeps a client's text from forging a log line or driving a terminal.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_are_escaped() {
        assert_eq!(escape_controls("a\r\n\x1b[2J \"é\""), r#"a\r\n\u{1b}[2J "é""#);
    }
}
