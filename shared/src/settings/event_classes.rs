//! Which keyspace events are published and on which channels, in Redis's letters.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

use super::syntax::Syntax;

/// Classes of events, and kinds of channel. An event is published only if there is one of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventClasses(u32);

bitflags! {
    impl EventClasses: u32 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        /// JSON is a module's type in Redis.
        const MODULE = 1 << 9;
        const ARRAY = 1 << 10;
        /// All of the above.
        const USUAL = (1 << 11) - 1;
        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const MISS = 1 << 14;

        const KEYSPACE = 1 << 15;
        const KEYEVENT = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
        /// The channels that name a hash's fields.
        const SUBKEY_CHANNELS = 0b1111 << 17;
        const CHANNELS = 0b11_1111 << 15;
    }
}

/// In the order in which Redis writes them.
const LETTERS: [(char, EventClasses); 22] = [
    ('A', EventClasses::USUAL),
    ('g', EventClasses::GENERIC),
    ('$', EventClasses::STRING),
    ('l', EventClasses::LIST),
    ('s', EventClasses::SET),
    ('h', EventClasses::HASH),
    ('z', EventClasses::SORTED_SET),
    ('x', EventClasses::EXPIRED),
    ('e', EventClasses::EVICTED),
    ('t', EventClasses::STREAM),
    ('d', EventClasses::MODULE),
    ('a', EventClasses::ARRAY),
    ('n', EventClasses::NEW),
    ('o', EventClasses::OVERWRITTEN),
    ('c', EventClasses::TYPE_CHANGED),
    ('K', EventClasses::KEYSPACE),
    ('E', EventClasses::KEYEVENT),
    ('m', EventClasses::MISS),
    ('S', EventClasses::SUBKEYSPACE),
    ('T', EventClasses::SUBKEYEVENT),
    ('I', EventClasses::SUBKEYSPACE_ITEM),
    ('V', EventClasses::SUBKEYSPACE_EVENT),
];

pub(super) struct Letters;

impl Syntax<EventClasses> for Letters {
    fn parse(&self, text: &str) -> Option<EventClasses> {
        let class = |given| LETTERS.iter().find(|(letter, _)| *letter == given).map(|pair| pair.1);
        text.chars().map(class).collect()
    }

    fn to_toml(&self, classes: &EventClasses) -> Option<toml::Value> {
        let (mut left, mut text) = (*classes, String::new());
        for (letter, class) in LETTERS {
            if left.contains(class) {
                left.remove(class);
                text.push(letter);
            }
        }
        Some(text.into())
    }

    fn describe(&self) -> String {
        format!("any of the letters {}", String::from_iter(LETTERS.map(|(letter, _)| letter)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_are_written_in_one_order_and_unknown_ones_refused() {
        let respell = |text| Letters.to_toml(&Letters.parse(text)?);
        for (given, written) in
            [("", ""), ("Exe", "xeE"), ("mKg$lshzxetadn", "AnKm"), ("VAg", "AV")]
        {
            assert_eq!(respell(given), Some(written.into()));
        }
        assert_eq!(respell("Ek"), None);
    }
}
