//! Finds each command's tally in the shard's ledger, and counts refusals and errors there.

use ruvio_shared::board::{Counter, Ledger, MAX_COMMANDS, MAX_NAME_BYTES, Tally};

use crate::commands::{Client, Command, Shard};

impl Shard {
    /// Counts a call that was answered without its handler.
    #[inline]
    pub(crate) fn count_call(&mut self, command: &Command) {
        self.tally(command).count_call();
    }

    /// Counts a command that was refused before it could run.
    #[cold]
    pub(crate) fn count_rejection(&mut self, command: &Command) {
        self.tally(command).count_rejection();
    }

    /// Notes that a call has ended in an error.
    #[cold]
    pub(in crate::commands) fn count_failure(&mut self, client: &Client, command: &Command) {
        if !self.is_copy(client, command) {
            self.tally(command).count_failure();
        }
    }

    /// Counts an error reply with this `text`.
    #[cold]
    pub(in crate::commands) fn count_error(&self, text: &[u8]) {
        self.row().add(Counter::ErrorReplies, 1);
        self.ledger().count_error(&error_code(text));
    }

    #[inline(always)]
    pub(super) fn ledger(&self) -> &Ledger {
        self.board.ledger(self.start.shard)
    }

    #[inline]
    pub(super) fn tally(&mut self, command: &Command) -> &Tally {
        let line = self.line_of(command);
        self.ledger().tally(line)
    }

    #[inline(always)]
    pub(super) fn line_of(&mut self, command: &Command) -> usize {
        let line = self.meters.lines[command.number()].unwrap_or_else(|| self.add_line(command));
        usize::from(line) % MAX_COMMANDS
    }

    #[cold]
    fn add_line(&mut self, command: &Command) -> u16 {
        let line = self.ledger().line_of(command.name) as u16;
        *self.meters.lines[command.number()].insert(line)
    }
}

/// An error's first word, without anything that means something in INFO. As in Redis, an error
/// that does not begin with a short word is an `ERR`.
fn error_code(text: &[u8]) -> String {
    let end = text.iter().take(MAX_NAME_BYTES).position(|&byte| byte == b' ');
    let word = end.filter(|&end| end > 0).map_or(&b"ERR"[..], |end| &text[..end]);
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"#:,=".contains(&byte);
    word.iter().map(|&byte| if is_plain(byte) { char::from(byte) } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::table;

    #[test]
    fn the_ledger_has_room_for_every_command() {
        let commands = table::all().flat_map(|(_, it)| it.with_subcommands());
        let names = Vec::from_iter(commands.map(|command| command.name));
        assert!(names.len() <= MAX_COMMANDS, "{}", names.len());
        assert!(names.iter().all(|name| name.len() <= MAX_NAME_BYTES));
    }

    #[test]
    fn an_error_code_is_one_plain_word() {
        let texts = ["WRONGTYPE no", "lone", " x", "a:b\0é#= c", &format!("{} x", "A".repeat(32))];
        let codes = texts.map(|text| error_code(text.as_bytes()));
        assert_eq!(codes, ["WRONGTYPE", "ERR", "ERR", "a_b_____", "ERR"]);
    }
}
