//! Turns command templates into request bytes.
//!
//! Every placeholder has a fixed width, so a batch is rendered once and only its digits are
//! overwritten before each send. It may be part of an argument, as in `(<member>` or `2.<random>`.
//!
//! | Placeholder | Becomes |
//! | --- | --- |
//! | `<key>` | `key:000000001234`, picked anew at each mention |
//! | `<same-key>` | The key picked last |
//! | `<member>` | `10001234`, picked anew at each mention; also valid as an integer or a score |
//! | `<same-member>` | The member picked last |
//! | `<index>` | A position from 100000 to 999900 in a value of a million members, picked anew |
//! | `<index+9>`, `<index+99>` | The end of a range that starts at the index picked last |
//! | `<random>` | Any number of eight digits, also while filling |
//! | `<serial>` | A number of eight digits that is no member, and one more at each mention |
//! | `<value>` | The data set's value |

use std::ops::Range;

const DIGITS: usize = 8;
const BLANK_KEY: &[u8] = b"key:000000000000";
const FIRST_MEMBER: u32 = 10_000_000;
const SERIALS: Range<u32> = 30_000_000..100_000_000;
const INDEX_DIGITS: usize = 6;
const INDEXES: Range<u32> = 100_000..999_901;

const PLACEHOLDERS: &[(&str, Hole)] = &[
    ("<key>", Hole::Key),
    ("<same-key>", Hole::SameKey),
    ("<member>", Hole::Member),
    ("<same-member>", Hole::SameMember),
    ("<index>", Hole::Index),
    ("<index+9>", Hole::AfterIndex(9)),
    ("<index+99>", Hole::AfterIndex(99)),
    ("<random>", Hole::Random),
    ("<serial>", Hole::Serial),
];

/// The length of a `<key>`.
pub(crate) const KEY_BYTES: usize = BLANK_KEY.len();

/// Chooses the keys and members that requests name.
pub(crate) struct Picker {
    members: u32,
    order: Order,
    rng: fastrand::Rng,
    key: u32,
    member: u32,
    index: u32,
    serials: u32,
}

enum Order {
    Random { keys: u32 },
    Ascending(Range<u32>),
}

impl Picker {
    /// Picks uniformly and without end, in the same sequence for every server.
    pub(crate) fn random(keys: u32, members: u32) -> Self {
        Self::new(Order::Random { keys }, members, 1)
    }

    /// Visits each of `items` once. Items count through the members of one key, then the next.
    pub(crate) fn ascending(items: Range<u32>, members: u32) -> Self {
        let seed = 2 + u64::from(items.start);
        Self::new(Order::Ascending(items), members, seed)
    }

    fn new(order: Order, members: u32, seed: u64) -> Self {
        let rng = fastrand::Rng::with_seed(seed);
        Self { members, order, rng, key: 0, member: 0, index: INDEXES.start, serials: 0 }
    }

    /// Moves on to the next item, if one is left.
    fn advance(&mut self) -> bool {
        if let Order::Ascending(items) = &mut self.order {
            let Some(item) = items.next() else { return false };
            (self.key, self.member) = (item / self.members, item % self.members);
        }
        true
    }

    fn pick(&mut self, hole: Hole) -> u32 {
        match (hole, &self.order) {
            (Hole::Key, Order::Random { keys }) => self.key = self.rng.u32(..keys),
            (Hole::Member, Order::Random { .. }) => self.member = self.rng.u32(..self.members),
            (Hole::Index, _) => self.index = self.rng.u32(INDEXES),
            (Hole::Serial, _) => self.serials = (self.serials + 1) % SERIALS.len() as u32,
            _ => {}
        }
        match hole {
            Hole::Key | Hole::SameKey => self.key,
            Hole::Member | Hole::SameMember => FIRST_MEMBER + self.member,
            Hole::Index => self.index,
            Hole::AfterIndex(distance) => self.index + u32::from(distance),
            Hole::Random => self.rng.u32(FIRST_MEMBER..10 * FIRST_MEMBER),
            Hole::Serial => SERIALS.start + self.serials,
        }
    }
}

#[derive(Clone, Copy)]
enum Hole {
    Key,
    SameKey,
    Member,
    SameMember,
    Index,
    AfterIndex(u8),
    Random,
    Serial,
}

impl Hole {
    /// What stands in its place until the number is written over the end of it.
    fn blank(self) -> &'static [u8] {
        match self {
            Self::Key | Self::SameKey => BLANK_KEY,
            Self::Index | Self::AfterIndex(_) => &[b'0'; INDEX_DIGITS],
            _ => &[b'0'; DIGITS],
        }
    }

    #[inline]
    fn fill(self, before_end: &mut [u8], number: u32) {
        let (end, digits) = (before_end.len(), decimal(number));
        match self {
            Self::Index | Self::AfterIndex(_) => {
                before_end[end - INDEX_DIGITS..].copy_from_slice(&digits[DIGITS - INDEX_DIGITS..])
            }
            _ => before_end[end - DIGITS..].copy_from_slice(&digits),
        }
    }
}

/// A sequence of commands in RESP, and where the numbers that vary end.
#[derive(Default)]
pub(super) struct Template {
    bytes: Vec<u8>,
    holes: Vec<(usize, Hole)>,
}

impl Template {
    /// Adds a command whose arguments are separated by spaces, except between backticks.
    pub(super) fn push_command(&mut self, command: &str, value: &[u8]) {
        let mut arguments = Vec::new();
        for (index, part) in command.split('`').enumerate() {
            if index % 2 == 0 {
                arguments.extend(part.split_whitespace())
            } else {
                arguments.push(part)
            }
        }
        self.bytes.extend(format!("*{}\r\n", arguments.len()).bytes());
        arguments.into_iter().for_each(|argument| self.push_argument(argument, value));
    }

    fn push_argument(&mut self, mut rest: &str, value: &[u8]) {
        let (mut text, mut holes) = (Vec::new(), Vec::new());
        while !rest.is_empty() {
            let placeholder = PLACEHOLDERS.iter().find(|(name, _)| rest.starts_with(name));
            let (name, piece) = match placeholder {
                Some(&(name, hole)) => (name, hole.blank()),
                None if rest.starts_with("<value>") => ("<value>", value),
                None => (&rest[..1], &rest.as_bytes()[..1]),
            };
            text.extend(piece);
            holes.extend(placeholder.map(|&(_, hole)| (text.len(), hole)));
            rest = &rest[name.len()..];
        }
        self.bytes.extend(bulk_string(&text));
        let start = self.bytes.len() - "\r\n".len() - text.len();
        self.holes.extend(holes.into_iter().map(|(end, hole)| (start + end, hole)));
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn batch(&self, copies: usize) -> Vec<u8> {
        self.bytes.repeat(copies)
    }

    /// Writes fresh numbers into a [`batch`](Self::batch) and returns how many copies got them:
    /// all, unless the picker ran out.
    pub(super) fn refill(&self, batch: &mut [u8], picker: &mut Picker) -> usize {
        let mut filled = 0;
        for copy in batch.chunks_exact_mut(self.len()) {
            if !picker.advance() {
                break;
            }
            for &(end, hole) in &self.holes {
                hole.fill(&mut copy[..end], picker.pick(hole));
            }
            filled += 1;
        }
        filled
    }
}

/// `text` as a RESP bulk string.
pub(super) fn bulk_string(text: &[u8]) -> Vec<u8> {
    [format!("${}\r\n", text.len()).as_bytes(), text, b"\r\n"].concat()
}

/// The last eight decimal digits of `number`.
fn decimal(number: u32) -> [u8; DIGITS] {
    let pairs = [number / 1_000_000, number / 10_000, number / 100, number].map(|part| part % 100);
    let mut digits = [0; DIGITS];
    for (place, pair) in digits.chunks_exact_mut(2).zip(pairs) {
        place.copy_from_slice(&DIGIT_PAIRS[pair as usize]);
    }
    digits
}

const DIGIT_PAIRS: [[u8; 2]; 100] = {
    let mut pairs = [[0; 2]; 100];
    let mut number = 0;
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};

#[cfg(test)]
mod tests {
    use super::*;

    fn render(command: &str, copies: usize, mut picker: Picker) -> String {
        let mut template = Template::default();
        template.push_command(command, b"abc");
        let mut batch = template.batch(copies);
        let filled = template.refill(&mut batch, &mut picker);
        String::from_utf8_lossy(&batch[..filled * template.len()]).replace("\r\n", " ")
    }

    #[test]
    fn an_ascending_picker_visits_each_item_once() {
        assert_eq!(
            render(
                "HSET <key> <member> <value>",
                16,
                Picker::ascending(12_345_679..12_345_681, 10)
            ),
            "*4 $4 HSET $16 key:000001234567 $8 10000009 $3 abc \
             *4 $4 HSET $16 key:000001234568 $8 10000000 $3 abc "
        );
    }

    #[test]
    fn only_same_key_repeats_a_random_key() {
        let request = render("MGET <key> <same-key> <key>", 1, Picker::random(1_000_000, 1));
        let keys: Vec<&str> = request.split(' ').filter(|word| word.starts_with("key:")).collect();
        assert_eq!(keys[0], keys[1]);
        assert_ne!(keys[1], keys[2]);
    }

    #[test]
    fn backticks_make_one_argument() {
        assert_eq!(
            render("EVAL `return 1` 0", 1, Picker::random(1, 1)),
            "*3 $4 EVAL $8 return 1 $1 0 "
        );
    }

    #[test]
    fn placeholders_may_stand_inside_an_argument() {
        assert_eq!(
            render(r#"(<member>-0 {"<serial>":"<value><serial>"}"#, 1, Picker::random(1, 1)),
            r#"*2 $11 (10000000-0 $26 {"30000001":"abc30000002"} "#
        );
    }

    #[test]
    fn a_range_ends_after_its_index() {
        let request = render("<index> <index+9>", 1, Picker::random(1, 1));
        let numbers: Vec<u32> = request.split(' ').flat_map(str::parse).collect();
        assert!(INDEXES.contains(&numbers[0]) && numbers[1] == numbers[0] + 9, "{request}");
    }
}
