//! Reads numbers and times that are known to be canonical text, which needs no trimming and few checks.

use outform_values::value::{Type, Value};

/// Returns what [`Type::read`] does for canonical text.
#[inline(always)]
pub fn read(kind: Type, text: &[u8]) -> Option<Value> {
    let (is_negative, unsigned) = match text {
        [b'-', rest @ ..] => (true, rest),
        _ => (false, text),
    };
    let signed = |size: u64| if is_negative { size.wrapping_neg() as i64 } else { size as i64 };
    match kind {
        Type::Bool => Some(Value::Bool(text.len() == "true".len())),
        Type::Int => Some(Value::Int(signed(append_digits(0, unsigned)))),
        Type::Decimal { precision: ..=18, scale } => {
            let (whole, fraction) = unsigned.split_at(unsigned.len().checked_sub(scale.into())?);
            let size = append_digits(append_digits(0, whole.strip_suffix(b".").unwrap_or(whole)), fraction);
            Some(Value::Decimal { digits: signed(size).into(), scale })
        }
        Type::Float => {
            read_float(is_negative, unsigned).or_else(|| str::from_utf8(text).ok()?.parse().ok()).map(Value::Float)
        }
        Type::Date => Some(Value::Date(read_days(text.first_chunk()?))),
        Type::Timestamp | Type::TimestampNanos => read_timestamp(text),
        _ => kind.read(text),
    }
}

/// Returns `None` unless the text is up to 15 digits and a point.
#[inline(always)]
fn read_float(is_negative: bool, unsigned: &[u8]) -> Option<f64> {
    static POWERS_OF_TEN: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    if unsigned.len() > POWERS_OF_TEN.len() {
        return None;
    }
    let (mut digits, mut point) = (0_i64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' => point = Some(at),
            _ => return None,
        }
    }
    // Both operands are exact, so the division rounds once, and correctly.
    let size = digits as f64 / POWERS_OF_TEN[unsigned.len() - 1 - point?];
    Some(if is_negative { -size } else { size })
}

/// Returns the days since 1970 of a date such as `2016-09-30`.
#[inline(always)]
fn read_days(date: &[u8; 10]) -> i32 {
    const DAYS_TO_1970: i32 = 865_565;
    let (year, month, day) = (pair_at(date, 0) * 100 + pair_at(date, 2), pair_at(date, 5), pair_at(date, 8));
    // Years are counted from March, so that a leap day is the last, and from the year -400, so that none is negative.
    let (year, month) = if month > 2 { (year + 400, month - 3) } else { (year + 399, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    days as i32 - 1 - DAYS_TO_1970
}

/// Reads an instant such as `2016-09-30T08:00:00.25Z`.
#[inline(always)]
fn read_timestamp(text: &[u8]) -> Option<Value> {
    static SCALES: [u32; 10] = [1_000_000_000, 100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let (start, rest) = text.split_first_chunk::<20>()?;
    let second = pair_at(start, 11) * 3600 + pair_at(start, 14) * 60 + pair_at(start, 17);
    let seconds = i64::from(read_days(start.first_chunk()?)) * 86_400 + i64::from(second);
    let places = rest.strip_suffix(b"Z").unwrap_or(rest);
    let scale = SCALES.get(places.len())?;
    Some(Value::Timestamp { seconds, nanos: append_digits(0, places) as u32 * scale })
}

/// Returns the number that two digits spell.
#[inline(always)]
fn pair_at(text: &[u8], at: usize) -> u32 {
    u32::from(text[at] & 0xf) * 10 + u32::from(text[at + 1] & 0xf)
}

/// Returns the number that `digits` spell when they follow those of `number`.
#[inline(always)]
fn append_digits(mut number: u64, digits: &[u8]) -> u64 {
    let (blocks, rest) = digits.as_chunks();
    for &block in blocks {
        // Neighbouring digits are joined in pairs, then in fours, and then all eight.
        let pairs = (u64::from_le_bytes(block) & 0x0f0f_0f0f_0f0f_0f0f).wrapping_mul(10 << 8 | 1) >> 8;
        let fours = (pairs & 0x00ff_00ff_00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
        let eight = (fours & 0x0000_ffff_0000_ffff).wrapping_mul(10_000 << 32 | 1) >> 32;
        number = number.wrapping_mul(100_000_000).wrapping_add(eight);
    }
    rest.iter().fold(number, |number, digit| number.wrapping_mul(10).wrapping_add((digit & 0xf).into()))
}
