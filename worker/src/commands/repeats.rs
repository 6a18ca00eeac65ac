//! Bounds the reply of a write that can name one value many times.
//!
//! A write's reply is never cut, so such a command must be refused before its first change.

use super::Outcome;
use super::dispatch::REPLY_TOO_LONG;

/// Refuses a reply whose `parts`, given in bytes, come to more than `max_bytes`.
#[inline]
pub(super) fn check_reply(mut parts: impl Iterator<Item = usize>, max_bytes: usize) -> Outcome {
    parts.try_fold(max_bytes, usize::checked_sub).map(drop).ok_or(REPLY_TOO_LONG)
}

/// False only if all `names` differ. Many are not worth comparing.
#[inline]
pub(super) fn may_repeat(names: &[&[u8]]) -> bool {
    const MAX_COMPARED: usize = 16;
    names.len() > MAX_COMPARED || (1..names.len()).any(|at| names[..at].contains(&names[at]))
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::Player;

    #[test]
    fn a_write_that_repeats_a_value_too_often_is_refused_and_changes_nothing() {
        let mut settings = Settings::default();
        settings.requests.max_output_buffer_bytes = 2000;
        let (mut player, value) = (Player::new(settings), "v".repeat(500));
        player.call(&format!("HSET h f {value}"));
        player.call(&format!("XADD s 1 f {value}"));
        player.call("XGROUP CREATE s g 0");
        let writes: [fn(usize) -> String; 4] = [
            |n| format!("HGETEX h EX 100 FIELDS {n} {}", "f ".repeat(n)),
            |n| format!("XREADGROUP GROUP g a STREAMS s {}> {}", "s ".repeat(n), "0 ".repeat(n)),
            |n| {
                format!("XREADGROUP GROUP g b CLAIM 0 STREAMS {}{}", "s ".repeat(n), "> ".repeat(n))
            },
            |n| format!("XCLAIM s g c 0 {}", "1 ".repeat(n)),
        ];
        for write in writes {
            let before = player.shard.keyspace.describe();
            for times in [10, 100] {
                assert!(player.call(&write(times)).starts_with("(error) ERR reply is longer"));
                assert_eq!(player.shard.keyspace.describe(), before);
            }
            assert!(player.call_audited(&write(2)).matches(&value).count() >= 2);
        }
    }
}
