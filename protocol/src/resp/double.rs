//! Prints a double with the very bytes that Redis prints, which always read back as the same double.
//!
//! The digits come from Loitsch's Grisu2. A library that finds the shortest digits would end about
//! one long number in a thousand differently, and clients do compare scores as text.

/// Up to here a whole number is printed with all its digits.
const MAX_WHOLE: f64 = (1u64 << 62) as f64;
/// Room for a sign, 17 digits, and seven zeros or a point and an exponent.
const MAX_TEXT_BYTES: usize = 32;

/// A printed double.
pub struct DoubleText {
    bytes: [u8; MAX_TEXT_BYTES],
    len: usize,
}

impl DoubleText {
    #[inline]
    pub fn new(number: f64) -> Self {
        let mut text = Self { bytes: [0; _], len: 0 };
        let magnitude = number.abs();
        if number.is_sign_negative() && !number.is_nan() {
            text.push(b"-");
        }
        if magnitude <= MAX_WHOLE && magnitude as i64 as f64 == magnitude {
            text.push(itoa::Buffer::new().format(magnitude as i64).as_bytes());
        } else if magnitude.is_finite() {
            text.push_decimal(grisu2(magnitude));
        } else {
            text.push(if number.is_nan() { b"nan" } else { b"inf" });
        }
        text
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
        self
    }

    /// Prints `digits` times ten to the `power`.
    fn push_decimal(&mut self, (digits, power): (u64, i32)) {
        let zeros = |count: i32| &b"0000000"[..count as usize];
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(digits).as_bytes();
        let whole_digits = digits.len() as i32 + power;
        let exponent = whole_digits - 1;
        if (0..=7).contains(&power) {
            self.push(digits).push(zeros(power));
        } else if power > 7 || power <= -7 && exponent.abs() >= 4 {
            let (first, rest) = digits.split_at(1);
            self.push(first).push(if rest.is_empty() { b"" } else { b"." }).push(rest);
            self.push(if exponent < 0 { b"e" } else { b"e+" });
            self.push(itoa::Buffer::new().format(exponent).as_bytes());
        } else if whole_digits > 0 {
            let (whole, fraction) = digits.split_at(whole_digits as usize);
            self.push(whole).push(b".").push(fraction);
        } else {
            self.push(b"0.").push(zeros(-whole_digits)).push(digits);
        }
    }
}

impl AsRef<[u8]> for DoubleText {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;

/// Every eighth power of ten, as a 64-bit significand and a binary exponent.
static POWERS: [(u64, i32); 87] = {
    let (mut powers, mut index) = ([(0, 0); _], 0);
    while index < powers.len() {
        powers[index] = power_of_ten(FIRST_POWER + index as i32 * POWER_STEP);
        index += 1;
    }
    powers
};

/// Works with 124 bits, so that the errors of its steps stay far below the 64 that are kept.
const fn power_of_ten(mut power: i32) -> (u64, i32) {
    let (mut significand, mut exponent) = (1u128 << 123, -123);
    while power != 0 {
        let next = if power > 0 { significand * 10 } else { (significand << 4) / 10 };
        let excess = next.ilog2() - 123;
        significand = next >> excess;
        exponent += excess as i32 - if power > 0 { 0 } else { 4 };
        power -= power.signum();
    }
    (((significand + (1 << 59)) >> 60) as u64, exponent + 60)
}

/// Digits and a power of ten that lie closer to a positive `number` than to any other double.
fn grisu2(number: f64) -> (u64, i32) {
    let (significand, exponent) = match (number.to_bits() % (1 << 52), number.to_bits() >> 52) {
        (fraction, 0) => (fraction, -1074),
        (fraction, biased) => (fraction | 1 << 52, biased as i32 - 1075),
    };
    // The midpoints to its neighbours. Below a power of two the neighbour is half as far.
    let shift = significand.leading_zeros();
    let (exact, exponent) = (significand << shift, exponent - shift as i32);
    let above = 1 << (shift - 1);
    let below = if significand == 1 << 52 { above / 2 } else { above };

    // A power of ten that leaves from 32 to 60 bits behind the binary point.
    let guess = (-f64::from(exponent + 87) * std::f64::consts::LOG10_2) as i32;
    let mut index = ((guess - FIRST_POWER) / POWER_STEP) as usize;
    let point = loop {
        match -(exponent + POWERS[index].1 + 64) {
            61.. => index += 1,
            ..32 => index -= 1,
            point => break point,
        }
    };
    let scale =
        |value: u64| ((u128::from(value) * u128::from(POWERS[index].0) + (1 << 63)) >> 64) as u64;
    let (low, high) = (scale(exact - below) + 1, scale(exact + above) - 1);
    let (digits, power) = cut_digits(high, high - low, high - scale(exact), point);
    (digits, power - FIRST_POWER - index as i32 * POWER_STEP)
}

/// The fewest digits of `high`, which has `point` binary places, that fall at most `room` short of
/// it. Their last is then lowered toward the number that lies `aim` below `high`.
fn cut_digits(high: u64, mut room: u64, mut aim: u64, point: i32) -> (u64, i32) {
    let (mut digits, mut power, mut unit) = (high >> point, 0, 1 << point);
    let mut rest = high % unit;
    if rest <= room {
        while rest + digits % 10 * unit <= room {
            (rest, unit) = (rest + digits % 10 * unit, unit * 10);
            (digits, power) = (digits / 10, power + 1);
        }
    } else {
        while rest >= room {
            (rest, room, aim) = (rest * 10, room * 10, aim * 10);
            (digits, power) = (digits * 10 + (rest >> point), power - 1);
            rest &= unit - 1;
        }
    }
    while rest < aim && room - rest >= unit && 2 * u128::from(aim - rest) > u128::from(unit) {
        (digits, rest) = (digits - 1, rest + unit);
    }
    (digits, power)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(number: f64) -> String {
        String::from_utf8(DoubleText::new(number).as_ref().to_vec()).unwrap()
    }

    #[test]
    fn doubles_print_as_in_redis() {
        let texts = "0 -0 3 -2.5 inf -inf nan 4611686018427387904 4611686018427389000 5e+18
            1.2345678e+20 99999999999999990000000 0.000001 1e-7 0.000015 1.5e-6 0.0012345678
            1.2345678e-4 1234.12345678 1.234512345678e+4 12345.123456 4.4019297781530774e+5
            1.0054001984315844e-7 5e-324 1.7976931348623157e+308 -1.2345678901234567e-100";
        for text in texts.split_whitespace() {
            assert_eq!(printed(text.parse().unwrap()), text);
        }
    }

    #[test]
    fn every_double_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let powers_of_two =
            (0..2047).map(|exponent| exponent << 52).chain((0..52).map(|bit| 1 << bit));
        for number in powers_of_two.chain((0..50_000).map(|_| rng.u64(..))).map(f64::from_bits) {
            assert!(number.is_nan() || printed(number).parse() == Ok(number), "{number:e}");
        }
    }
}
