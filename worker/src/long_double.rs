//! Reads and prints the 80-bit floats in which Redis does INCRBYFLOAT's arithmetic.
//!
//! Their extra precision shows in replies: 0.1 + 0.2 is `0.3`, where a double has a stray digit.

use std::io::Write;

use num_bigint::BigUint;
pub(crate) use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;
pub(crate) use rustc_apfloat::ieee::X87DoubleExtended as LongDouble;
use rustc_apfloat::{FloatConvert, Round, Status};

/// Redis's limit, which also bounds the work of rounding.
const MAX_TEXT_BYTES: usize = 5 * 1024 - 1;
const PRINTED_DECIMALS: usize = 17;
const SCALE: u128 = 10u128.pow(PRINTED_DECIMALS as u32);
/// A number is its 64-bit significand times two to the power of its stored exponent less this.
const EXPONENT_BIAS: i32 = 16383 + 63;
/// No significand within the length limit brings a larger exponent back into range.
const MAX_EXPONENT: i32 = 100_000;

/// Reads what C's `strtold` does, except for NaN, spaces and numbers out of range.
pub(crate) fn parse(text: &[u8]) -> Option<LongDouble> {
    let text = str::from_utf8(text).ok().filter(|text| text.len() <= MAX_TEXT_BYTES)?;
    let (negative, unsigned) = split_sign(text);
    let magnitude = parse_short(unsigned).or_else(|| parse_any(&unsigned.to_ascii_lowercase()))?;
    Some(if negative { -magnitude } else { magnitude })
}

/// Reads what C's `strtod` does, with the same exceptions.
#[inline]
pub(crate) fn parse_double(text: &[u8]) -> Option<f64> {
    match str::from_utf8(text).ok()?.parse::<f64>() {
        Ok(number) if number.is_normal() => Some(number),
        _ if text == b"0" => Some(0.0),
        _ => {
            let wide = parse(text)?;
            let narrow: Double = wide.convert(&mut false).value;
            let is_in_range =
                narrow.is_zero() == wide.is_zero() && narrow.is_finite() == wide.is_finite();
            is_in_range.then(|| f64::from_bits(narrow.to_bits() as u64))
        }
    }
}

/// An everyday decimal is a quotient of two exact numbers, so one division rounds it correctly.
fn parse_short(text: &str) -> Option<LongDouble> {
    let (whole, fraction) = split_digits(text, 10)?;
    let digits = whole.bytes().chain(fraction.bytes()).try_fold(0u64, |total, digit| {
        total.checked_mul(10)?.checked_add(u64::from(digit - b'0'))
    })?;
    let divisor = 10u64.checked_pow(fraction.len() as u32)?;
    let exact = |number: u64| LongDouble::from_u128(number.into()).value;
    Some((exact(digits) / exact(divisor)).value)
}

fn parse_any(text: &str) -> Option<LongDouble> {
    if matches!(text, "inf" | "infinity") {
        return Some(LongDouble::INFINITY);
    }
    let (prefix, radix, marker) =
        if text.starts_with("0x") { ("0x", 16, 'p') } else { ("", 10, 'e') };
    let text = &text[prefix.len()..];
    let (significand, exponent) = text.split_once(marker).unwrap_or((text, "0"));
    let (whole, fraction) = split_digits(significand, radix)?;
    // The library's grammar differs from C's at the edges, so it gets one plain spelling.
    let plain = format!("{prefix}0{whole}.{fraction}0{marker}{}", parse_exponent(exponent)?);
    let read = LongDouble::from_str_r(&plain, Round::NearestTiesToEven).ok()?;
    let vanished = read.value.is_zero() && read.status.contains(Status::INEXACT);
    (read.value.is_finite() && !vanished).then_some(read.value)
}

fn parse_exponent(text: &str) -> Option<i32> {
    let (negative, digits) = split_sign(text);
    let magnitude = digits.chars().try_fold(0, |total, digit| {
        Some(MAX_EXPONENT.min(total * 10 + digit.to_digit(10)?.cast_signed()))
    })?;
    (!digits.is_empty()).then_some(if negative { -magnitude } else { magnitude })
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The digits before and after the point, if there are any and nothing else.
fn split_digits(text: &str, radix: u32) -> Option<(&str, &str)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let all_digits = whole.chars().chain(fraction.chars()).all(|digit| digit.is_digit(radix));
    (all_digits && whole.len() + fraction.len() > 0).then_some((whole, fraction))
}

/// Prints a finite number rounded to 17 decimals, with no exponent and no trailing zeros.
pub(crate) fn format(number: LongDouble) -> Vec<u8> {
    let bits = number.abs().to_bits();
    let (significand, exponent) = (bits as u64, (bits >> 64) as i32 - EXPONENT_BIAS);
    let sign = if number.is_negative() { "-" } else { "" };
    if exponent >= 0 {
        return format!("{sign}{}", BigUint::from(significand) << exponent).into_bytes();
    }
    let scaled = shift_rounding(u128::from(significand) * SCALE, exponent.unsigned_abs());
    if scaled == 0 {
        return b"0".into();
    }
    let mut text = Vec::with_capacity(40);
    write!(text, "{sign}{}.{:0PRINTED_DECIMALS$}", scaled / SCALE, scaled % SCALE)
        .expect("a vector takes any write");
    while text.pop_if(|byte| *byte == b'0').is_some() {}
    text.pop_if(|byte| *byte == b'.');
    text
}

/// Divides by two to the power of `bits`, rounding a tie to the even number.
fn shift_rounding(number: u128, bits: u32) -> u128 {
    let Some(quotient) = number.checked_shr(bits) else { return 0 };
    let (remainder, half) = (number - (quotient << bits), 1 << (bits - 1));
    quotient + u128::from(remainder > half || remainder == half && quotient % 2 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_print_as_they_do_in_c() {
        for (text, printed) in [
            ("+.5", "0.5"),
            ("-5.", "-5"),
            ("1000.1", "1000.09999999999999998"),
            ("5.0E3", "5000"),
            ("0x.8p1", "1"),
            ("0X1e", "30"),
            ("0x1p-18", "0.00000381469726562"),
            ("-1e-4940", "0"),
            ("0e99999999999999999999", "0"),
            ("1e30", "1000000000000000000024696061952"),
        ] {
            assert_eq!(format(parse(text.as_bytes()).unwrap()), printed.as_bytes(), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let long = "0".repeat(MAX_TEXT_BYTES + 1);
        for text in ["", ".", " 1", "1 ", "1e", "--1", "0x", "nan", "1e5000", "1e-5000", &long] {
            assert!(parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
