//! Parsers of the commonest forms of a time, which are many times faster than a pattern. They are compiled wherever
//! `timestamp.rs` is.

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

use super::value::{fraction_to_nanos, small_number};

const MONTHS: [[u8; 3]; 12] =
    [*b"Jan", *b"Feb", *b"Mar", *b"Apr", *b"May", *b"Jun", *b"Jul", *b"Aug", *b"Sep", *b"Oct", *b"Nov", *b"Dec"];

/// Parses from 8 to 18 digits, as seconds since 1970 usually are.
#[inline]
pub fn parse_count(text: &[u8]) -> Option<i64> {
    let (first, rest) = text.split_first_chunk().filter(|(_, rest)| rest.len() <= 10)?;
    let add_digit = |count: i64, digit: &u8| digit.is_ascii_digit().then(|| count * 10 + i64::from(digit - b'0'));
    rest.iter().try_fold(eight_digits(*first)?, add_digit)
}

/// Parses eight digits at once, by adding neighbours into pairs, then into fours, and then into one number.
#[inline]
pub fn eight_digits(digits: [u8; 8]) -> Option<i64> {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let values = u64::from_le_bytes(digits) ^ (0x30 * EACH_BYTE);
    if (values | values.wrapping_add(0x06 * EACH_BYTE)) & (0xf0 * EACH_BYTE) != 0 {
        return None;
    }
    let pairs = (values * 10 + (values >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32)) as i64)
}

/// Parses a date with its year first, and any time of day after it. Returns the rest too, which may name a zone.
#[inline]
pub fn parse_iso(text: &[u8]) -> Option<(NaiveDateTime, &[u8])> {
    let [_, _, _, _, first @ (b'-' | b'/'), _, _, second, _, _, rest @ ..] = text else { return None };
    let (year, month, day) = (small_number(&text[..4])?, small_number(&text[5..7])?, small_number(&text[8..10])?);
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| first == second)?;
    let (time, rest) = match rest {
        [] => (NaiveTime::MIN, rest),
        [b'T' | b't' | b' ', after @ ..] => time_of_day(after)?,
        _ => return None,
    };
    Some((date.and_time(time), rest.trim_ascii_start()))
}

/// Parses `30/Sep/2016:08:00:00 +0800`.
#[inline]
pub fn parse_apache(text: &[u8]) -> Option<(NaiveDateTime, FixedOffset)> {
    let [_, _, b'/', _, _, _, b'/', _, _, _, _, b':', rest @ ..] = text else { return None };
    let (year, day) = (small_number(&text[7..11])?, small_number(&text[..2])?);
    let date = NaiveDate::from_ymd_opt(year as i32, month(&text[3..6])?, day)?;
    let (time, rest) = time_of_day(rest)?;
    Some((date.and_time(time), parse_offset(rest.strip_prefix(b" ")?)?))
}

/// Parses `Mar  3 10:00:00`, and returns the month, the day and the time of day.
#[inline]
pub fn parse_syslog(text: &[u8]) -> Option<(u32, u32, NaiveTime)> {
    let [_, _, _, b' ', rest @ ..] = text else { return None };
    let (day, rest) = match rest.strip_prefix(b" ").unwrap_or(rest) {
        rest @ [_, b' ', after @ ..] => (&rest[..1], after),
        rest @ [_, _, b' ', after @ ..] => (&rest[..2], after),
        _ => return None,
    };
    let (time, rest) = time_of_day(rest)?;
    rest.is_empty().then_some((month(&text[..3])?, small_number(day)?, time))
}

/// Parses `+0800` or `+08:00`.
#[inline]
pub fn parse_offset(text: &[u8]) -> Option<FixedOffset> {
    let ([sign @ (b'+' | b'-'), _, _, _, _] | [sign @ (b'+' | b'-'), _, _, b':', _, _]) = text else { return None };
    let (hours, minutes) = (small_number(&text[1..3])?, small_number(&text[text.len() - 2..])?);
    let seconds = (minutes < 60).then_some(hours * 3600 + minutes * 60)? as i32;
    FixedOffset::east_opt(if *sign == b'-' { -seconds } else { seconds })
}

#[inline]
fn month(name: &[u8]) -> Option<u32> {
    let name: [u8; 3] = name.try_into().ok()?;
    MONTHS.iter().position(|month| *month == name).map(|index| index as u32 + 1)
}

/// Parses `08:00`, `08:00:00` or `08:00:00.25`, and returns the rest too.
#[inline]
fn time_of_day(text: &[u8]) -> Option<(NaiveTime, &[u8])> {
    let [_, _, b':', _, _, rest @ ..] = text else { return None };
    let (hour, minute) = (small_number(&text[..2])?, small_number(&text[3..5])?);
    let (second, nanos, rest) = match rest {
        [b':', _, _, b'.' | b',', after @ ..] => {
            let (places, after) = after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count());
            (small_number(&rest[1..3])?, fraction_to_nanos(places).filter(|_| !places.is_empty())?, after)
        }
        [b':', _, _, after @ ..] => (small_number(&rest[1..3])?, 0, after),
        _ => (0, 0, rest),
    };
    // A leap second is taken for the second before it.
    Some((NaiveTime::from_hms_nano_opt(hour, minute, second - u32::from(second == 60), nanos)?, rest))
}
