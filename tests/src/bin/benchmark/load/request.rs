//! Turns command templates into request bytes.
//!
//! Every placeholder has a fixed width, so a batch is rendered once and only its digits are
//! overwritten before each send.
//!
//! | Placeholder | Becomes |
//! | --- | --- |
//! | `<key>` | `key:000000001234`, picked anew at each mention |
//! | `<same-key>` | The key picked last |
//! | `<member>` | `10001234`, picked anew at each mention; also valid as an integer or a score |
//! | `<same-member>` | The member picked last |
//! | `<value>` | The data set's value |

use std::ops::Range;

const DIGITS: usize = 8;
const BLANK_KEY: &[u8] = b"key:000000000000";
const FIRST_MEMBER: u32 = 10_000_000;

/// The length of a `<key>`.
pub(crate) const KEY_BYTES: usize = BLANK_KEY.len();

/// Chooses the keys and members that requests name.
pub(crate) struct Picker {
    members: u32,
    order: Order,
    key: u32,
    member: u32,
}

enum Order {
    Random { keys: u32, rng: fastrand::Rng },
    Ascending(Range<u32>),
}

impl Picker {
    /// Picks uniformly and without end, in the same sequence for every server.
    pub(crate) fn random(keys: u32, members: u32) -> Self {
        let order = Order::Random { keys, rng: fastrand::Rng::with_seed(1) };
        Self { members, order, key: 0, member: 0 }
    }

    /// Visits each of `items` once. Items count through the members of one key, then the next.
    pub(crate) fn ascending(items: Range<u32>, members: u32) -> Self {
        Self { members, order: Order::Ascending(items), key: 0, member: 0 }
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
        match (hole, &mut self.order) {
            (Hole::Key, Order::Random { keys, rng }) => self.key = rng.u32(..*keys),
            (Hole::Member, Order::Random { rng, .. }) => self.member = rng.u32(..self.members),
            _ => {}
        }
        match hole {
            Hole::Key | Hole::SameKey => self.key,
            Hole::Member | Hole::SameMember => FIRST_MEMBER + self.member,
        }
    }
}

#[derive(Clone, Copy)]
enum Hole {
    Key,
    SameKey,
    Member,
    SameMember,
}

/// A sequence of commands in RESP, and the offsets of the numbers that vary.
#[derive(Default)]
pub(super) struct Template {
    bytes: Vec<u8>,
    holes: Vec<(usize, Hole)>,
}

impl Template {
    /// Adds a command whose arguments are separated by spaces.
    pub(super) fn push_command(&mut self, command: &str, value: &[u8]) {
        let arguments: Vec<&str> = command.split_whitespace().collect();
        self.bytes.extend(format!("*{}\r\n", arguments.len()).bytes());
        for argument in arguments {
            let (text, hole) = match argument {
                "<key>" => (BLANK_KEY, Some(Hole::Key)),
                "<same-key>" => (BLANK_KEY, Some(Hole::SameKey)),
                "<member>" => (&[b'0'; DIGITS][..], Some(Hole::Member)),
                "<same-member>" => (&[b'0'; DIGITS][..], Some(Hole::SameMember)),
                "<value>" => (value, None),
                literal => (literal.as_bytes(), None),
            };
            self.bytes.extend(bulk_string(text));
            if let Some(hole) = hole {
                self.holes.push((self.bytes.len() - "\r\n".len() - DIGITS, hole));
            }
        }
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
            for &(offset, hole) in &self.holes {
                copy[offset..offset + DIGITS].copy_from_slice(&decimal(picker.pick(hole)));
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
}
