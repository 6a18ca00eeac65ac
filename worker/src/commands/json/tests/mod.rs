//! Tests of the JSON commands. They show double quotes in replies as single ones, to stay readable.

mod commands;
mod limits;
mod model;
mod paths;

use ruvio_shared::settings::Settings;

use crate::commands::transcript::Player;

fn player() -> Player {
    Player::new(Settings::default())
}

/// Plays lines of `command => reply`.
#[track_caller]
fn play(player: &mut Player, lines: &str) {
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (command, expected) = line.split_once(" => ").expect("a line has a reply");
        let reply = player.call_audited(command).replace("\\\"", "'");
        assert_eq!(reply, expected.trim_start(), "{command}");
    }
}

fn joined(count: usize, item: impl FnMut(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(",")
}
