//! Numbers the rows, so that arrays and bit sets can be kept by command.

use std::sync::LazyLock;

use ruvio_shared::board::MAX_COMMANDS;

use super::all;
use crate::commands::Command;

/// Rows do not overlap, so an address in units of a row's size tells one from all the others.
static NUMBERS: LazyLock<Numbers> = LazyLock::new(|| {
    let places = Vec::from_iter(all().flat_map(|(_, it)| it.with_subcommands()).map(place_of));
    let first_place = *places.iter().min().expect("there are commands");
    let mut by_place = Vec::new();
    for (number, place) in (0..).zip(places) {
        by_place.resize(by_place.len().max(place - first_place + 1), 0);
        by_place[place - first_place] = number;
    }
    Numbers { first_place, by_place }
});

struct Numbers {
    first_place: usize,
    by_place: Vec<u16>,
}

#[inline]
fn place_of(command: &Command) -> usize {
    std::ptr::from_ref(command).addr() / size_of::<Command>()
}

impl Command {
    /// Its position among all commands and subcommands, which is below [`MAX_COMMANDS`].
    #[inline(always)]
    pub(crate) fn number(&self) -> usize {
        let Numbers { first_place, by_place } = &*NUMBERS;
        usize::from(by_place[place_of(self) - first_place]) % MAX_COMMANDS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_has_a_number_of_its_own() {
        let rows = all().flat_map(|(_, command)| command.with_subcommands());
        assert!(rows.enumerate().all(|(position, row)| row.number() == position));
    }
}
