//! `struct`: values to and from the bytes of a C structure, as a format describes them.
//!
//! Sizes are those of 64-bit Linux, and the byte order is little-endian until the format says `>`.

use super::frame::{Frame, GLOBALS, Library, Results, native};
use super::output::Output;

const MAX_INTEGER_BYTES: usize = 32;
/// What `!` stands for without a number.
const NATURAL_ALIGNMENT: usize = 8;

const FUNCTIONS: &Library =
    &[(c"pack", native!(pack)), (c"unpack", native!(unpack)), (c"size", native!(size))];

pub(super) fn open(frame: &Frame) {
    frame.push_table(0, 0);
    frame.define(FUNCTIONS);
    frame.set_field(GLOBALS, c"struct");
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// With a size of zero: a whole string, whose length is the value unpacked before it.
    Bytes,
    Terminated,
    /// Any other letter, which is for [`Format::control`].
    Control(u8),
}

struct Field {
    kind: Kind,
    size: usize,
    /// The bytes to skip before it.
    gap: usize,
}

struct Format<'a> {
    frame: &'a Frame,
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(frame: &'a Frame) -> Self {
        Self { frame, rest: frame.c_string(1), is_big_endian: false, alignment: 1 }
    }

    /// The next field, when those before it end at `offset`.
    fn next(&mut self, offset: usize) -> Option<Field> {
        self.frame.charge(4);
        let letter = *self.rest.split_off_first()?;
        let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
        let (kind, size) = match letter {
            b'b' | b'B' => (integer, 1),
            b'h' | b'H' => (integer, 2),
            b'l' | b'L' | b'T' => (integer, 8),
            b'i' | b'I' => (integer, self.integer_size()),
            b'f' => (Kind::Float, 4),
            b'd' => (Kind::Float, 8),
            b'x' => (Kind::Padding, 1),
            b'c' => (Kind::Bytes, self.count_or(1)),
            b's' => (Kind::Terminated, 0),
            _ => (Kind::Control(letter), 0),
        };
        let unit = if kind == Kind::Bytes { 1 } else { size.clamp(1, self.alignment) };
        // Odd sizes get the same gaps as in Redis.
        Some(Field { kind, size, gap: (unit - (offset & (unit - 1))) & (unit - 1) })
    }

    /// Changes how later fields are laid out.
    fn control(&mut self, letter: u8) {
        match letter {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = letter == b'>',
            b'!' => match self.count_or(NATURAL_ALIGNMENT) {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                other => self.frame.fail(format_args!("alignment {other} is not a power of 2")),
            },
            _ => self.frame.bad_option(1, "invalid format option", &[letter]),
        }
    }

    fn integer_size(&mut self) -> usize {
        let size = self.count_or(4);
        if size > MAX_INTEGER_BYTES {
            self.frame.fail(format_args!(
                "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
            ));
        }
        size
    }

    fn count_or(&mut self, default: usize) -> usize {
        let digits;
        let length = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits, self.rest) = self.rest.split_at(length);
        let count = digits.iter().try_fold(0i32, |count, digit| {
            count.checked_mul(10)?.checked_add((digit - b'0').into())
        });
        match count {
            _ if digits.is_empty() => default,
            Some(count) => count as usize,
            None => self.frame.fail("integral size overflow"),
        }
    }

    fn write(&self, output: &mut Output<'_>, bits: u64, size: usize) {
        let mut bytes = [0; MAX_INTEGER_BYTES];
        bytes[..8].copy_from_slice(&bits.to_le_bytes());
        if self.is_big_endian {
            bytes[..size].reverse();
        }
        output.extend(&bytes[..size]);
    }

    /// The low 64 bits.
    fn read(&self, bytes: &[u8]) -> u64 {
        let append = |bits, &byte| bits << 8 | u64::from(byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        }
    }
}

/// What Redis gets from C's casts on x86-64, also for a number out of range.
fn integer_bits(number: f64) -> u64 {
    match number {
        _ if number >= u64::MAX as f64 => 0,
        0.0.. => number as u64,
        _ if number.is_nan() => 1 << 63,
        _ => (number as i64).cast_unsigned(),
    }
}

fn pack(frame: &Frame) -> Results {
    let (mut format, mut slot) = (Format::new(frame), 1);
    // A missing argument must not be taken from the output's slot.
    frame.push_nil();
    let mut output = Output::new(frame);
    while let Some(Field { kind, size, gap }) = format.next(output.len()) {
        output.extend(&[0; MAX_INTEGER_BYTES][..gap]);
        slot += i32::from(!matches!(kind, Kind::Padding | Kind::Control(_)));
        match kind {
            Kind::Signed | Kind::Unsigned => {
                format.write(&mut output, integer_bits(frame.to_float(slot)), size);
            }
            Kind::Float if size == 4 => {
                format.write(&mut output, (frame.to_float(slot) as f32).to_bits().into(), size);
            }
            Kind::Float => format.write(&mut output, frame.to_float(slot).to_bits(), size),
            Kind::Padding => output.push(0),
            Kind::Bytes if size == 0 => output.extend(frame.to_bytes(slot)),
            Kind::Bytes => match frame.to_bytes(slot).get(..size) {
                Some(bytes) => output.extend(bytes),
                // Redis names the argument after the short one.
                None => frame.bad_argument(slot + 1, "string too short"),
            },
            Kind::Terminated => {
                output.extend(frame.to_bytes(slot));
                output.push(0);
            }
            Kind::Control(letter) => format.control(letter),
        }
    }
    output.finish()
}

fn unpack(frame: &Frame) -> Results {
    let (mut format, data) = (Format::new(frame), frame.to_bytes(2));
    let Some(mut offset) = (frame.optional_integer_argument(3, 1) as usize).checked_sub(1) else {
        frame.bad_argument(3, "offset must be 1 or greater");
    };
    let take = |offset: usize, size: usize| {
        let bytes = data.get(offset..).and_then(|rest| rest.get(..size));
        bytes.unwrap_or_else(|| frame.bad_argument(2, "data string too short"))
    };
    let below = frame.top();
    while let Some(Field { kind, mut size, gap }) = format.next(offset) {
        offset = offset.wrapping_add(gap);
        let bytes = take(offset, size);
        frame.make_room(2, "too many results");
        match kind {
            Kind::Signed => frame.push_number(extend_sign(format.read(bytes), size) as f64),
            Kind::Unsigned => frame.push_number(format.read(bytes) as f64),
            Kind::Float if size == 4 => {
                frame.push_number(f32::from_bits(format.read(bytes) as u32).into());
            }
            Kind::Float => frame.push_number(f64::from_bits(format.read(bytes))),
            Kind::Bytes if size == 0 => {
                if frame.top() == below || !frame.is_number(-1) {
                    frame.fail("format 'c0' needs a previous size");
                }
                size = integer_bits(frame.to_float(-1)) as usize;
                frame.pop(1);
                frame.push_bytes(take(offset, size));
            }
            Kind::Bytes => frame.push_bytes(bytes),
            Kind::Terminated => {
                let length = memchr::memchr(0, &data[offset..]);
                let length = length.unwrap_or_else(|| frame.fail("unfinished string in data"));
                frame.push_bytes(take(offset, length));
                size = length + 1;
            }
            Kind::Padding => {}
            Kind::Control(letter) => format.control(letter),
        }
        offset += size;
    }
    frame.push_number((offset + 1).cast_signed() as f64);
    frame.top() - below
}

/// Beyond eight bytes the place of the sign wraps around, as it does in Redis.
fn extend_sign(bits: u64, size: usize) -> i64 {
    let high = u64::MAX.wrapping_shl((size as u32 * 8).wrapping_sub(1));
    (if bits & high == 0 { bits } else { bits | high }).cast_signed()
}

fn size(frame: &Frame) -> Results {
    let (mut format, mut total) = (Format::new(frame), 0);
    while let Some(Field { kind, size, gap }) = format.next(total) {
        match kind {
            Kind::Terminated => frame.bad_argument(1, "option 's' has no fixed size"),
            Kind::Bytes if size == 0 => frame.bad_argument(1, "option 'c0' has no fixed size"),
            Kind::Control(letter) if !letter.is_ascii_alphanumeric() => format.control(letter),
            _ => total += gap + size,
        }
    }
    frame.push_count(total);
    1
}
