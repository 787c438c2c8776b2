//! Converts a value to another type.

use chrono::{NaiveDate, NaiveDateTime};

use super::arithmetic::{exact, int};
use super::{Fault, Mark, Outcome, Workspace, spelling, utf8};
use crate::base::decimal::{self, Decimal, Ungrouped};
use crate::base::timestamp::{self, Moment};
use crate::base::value::{self, Value};
use crate::expr::environment::{Environment, midnight};
use crate::expr::functions::{json, time_format};
use crate::expr::values::{Datum, Exact, Instant, Interval, Kind, Rounding};
use crate::record::{Notation, written_time};

/// Whether any value of the type `from` can be cast to `to`.
pub fn is_possible(from: Kind, to: Kind) -> bool {
    let is_numeric = |kind: Kind| kind.is_number() || kind == Kind::Bool;
    from == to
        || from == Kind::Null
        || from.is_textual()
        || to.is_textual()
        || (is_numeric(from) && is_numeric(to))
        || (from.is_time() && to.is_time())
}

/// Reads a number that is nothing but up to 18 digits, as most are.
#[inline]
pub fn small_whole(digits: &[u8]) -> Option<i64> {
    let push = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    if (1..=18).contains(&digits.len()) { digits.iter().try_fold(0, push) } else { None }
}

#[inline]
pub fn cast<'a>(datum: &Datum<'a>, from: Kind, mark: Mark, to: Kind, workspace: &mut Workspace<'a>) -> Outcome<'a> {
    match datum {
        Datum::Bytes(text) if from.is_textual() => from_text(text, from, mark, to, workspace),
        _ => from_value(*datum, from, to, workspace),
    }
}

fn from_value<'a>(datum: Datum<'a>, from: Kind, to: Kind, workspace: &mut Workspace<'a>) -> Outcome<'a> {
    let environment = workspace.environment;
    let converted = match (datum, to) {
        (Datum::Null, _) => Some(datum),
        (_, Kind::Text | Kind::Untyped) => {
            return workspace.build(|out| spelling::write_text(datum, from, environment, out));
        }
        (_, Kind::Json) => return json::of_value(datum, from, workspace),
        (Datum::Bool(truth), _) => from_exact(Exact::whole(truth), to),
        (Datum::Int(number), Kind::Float) => Some(Datum::Float(number as f64)),
        (Datum::Int(number), _) => from_exact(Exact::whole(number), to),
        (Datum::Exact(number), _) => from_exact(number, to),
        (Datum::Float(number), _) => from_float(number, to),
        (Datum::Date(days), Kind::Timestamp | Kind::TimestampNanos) => {
            environment.instant(midnight(days)).map(Datum::Timestamp)
        }
        (Datum::Timestamp(instant), Kind::Date) => environment.local(instant).and_then(|(local, _)| date(local.date())),
        _ => Some(datum),
    };
    converted.ok_or(Fault::NotA(to))
}

fn from_exact(number: Exact, to: Kind) -> Option<Datum<'static>> {
    match to {
        Kind::Bool => Some(Datum::Bool(number.digits != 0)),
        Kind::Float => Some(Datum::Float(number.to_float())),
        Kind::Number => Some(Datum::Exact(number)),
        _ => exact(number.round(to.digits()?.1.into(), Rounding::Nearest)?, to),
    }
}

fn from_float(number: f64, to: Kind) -> Option<Datum<'static>> {
    match to {
        Kind::Bool => Some(Datum::Bool(number != 0.0)),
        Kind::Float => Some(Datum::Float(number)),
        _ if !number.is_finite() => None,
        Kind::Decimal(_, scale) => {
            let digits = (number * 10_i128.pow(scale.into()) as f64).round() as i128;
            exact(Exact { digits, scale: scale.into() }, to)
        }
        // DuckDB rounds a double's half to the even integer, though a decimal's away from zero.
        _ => int((number.round_ties_even() as i128).try_into().ok()?, to),
    }
}

fn from_text<'a>(text: &'a [u8], from: Kind, mark: Mark, to: Kind, workspace: &mut Workspace<'a>) -> Outcome<'a> {
    let (environment, trimmed) = (workspace.environment, decimal::trim(text));
    let is_untyped = from == Kind::Untyped || (mark == Mark::OfUntyped && to.is_number());
    let converted = match to {
        Kind::Untyped | Kind::Null => Some(Datum::Bytes(text)),
        Kind::Bytes if from == Kind::Untyped => Some(Datum::Bytes(text)),
        Kind::Bytes => return workspace.build(|out| spelling::read_blob(text, out).ok_or(Fault::NotA(to))),
        Kind::Text => return utf8(Datum::Bytes(text)).map(|_| Datum::Bytes(text)),
        _ if from == Kind::Json && to != Kind::Json => {
            let scalar = json::extract(text, &[], workspace)?;
            return cast(&scalar, Kind::Text, Mark::Point, to, workspace);
        }
        _ if is_untyped && is_absent(trimmed, to) => Some(Datum::Null),
        Kind::Json => json::is_valid(text, workspace).then_some(Datum::Bytes(text)),
        Kind::Bool => read_bool(if from == Kind::Untyped { trimmed } else { text }),
        Kind::Interval => Interval::parse(text).map(Datum::Interval),
        _ if to.is_time() && environment.is_strict && is_count(trimmed, to) => {
            return Err(Fault::Because(
                "is a number, and is used as a time; read seconds since 1970 with to_timestamp, and a date in digits \
                 with a cast to date",
            ));
        }
        Kind::Date => read_date(trimmed, environment),
        Kind::Timestamp | Kind::TimestampNanos => read_instant(trimmed, environment).map(Datum::Timestamp),
        _ if is_untyped || mark == Mark::OfText => read_number(trimmed, to, workspace.notation)?,
        _ => read_number(trimmed, to, Notation::default())?,
    };
    converted.ok_or(Fault::NotA(to))
}

/// Whether an untyped field says that it has no value, by the rule of `--types`.
fn is_absent(trimmed: &[u8], to: Kind) -> bool {
    trimmed.is_empty() || (trimmed == b"-" && (to.is_number() || to.is_time()))
}

fn read_bool(text: &[u8]) -> Option<Datum<'static>> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let is_true = is_among(["true", "t", "yes", "y", "1"]);
    (is_true || is_among(["false", "f", "no", "n", "0"])).then_some(Datum::Bool(is_true))
}

fn read_number(text: &[u8], to: Kind, notation: Notation) -> Result<Option<Datum<'static>>, Fault> {
    let convert = |number: Decimal| match to {
        Kind::Float => {
            let infinity = if number.is_negative { f64::NEG_INFINITY } else { f64::INFINITY };
            Some(Datum::Float(number.to_float().unwrap_or(infinity)))
        }
        Kind::Number => Exact::of(number).map(Datum::Exact),
        _ => exact(Exact::rounded(number, to.digits()?.1.into())?, to),
    };
    Ok(match Decimal::parse(text, notation.decimal_comma) {
        Some(number) if notation.decimal_comma && number.may_be_grouped => return Err(Fault::Ambiguous),
        Some(number) => convert(number),
        None => {
            let grouped = || convert(decimal::parse_grouped(text, notation.decimal_comma, &mut [0; _])?);
            let other = || match to {
                // Only a cast reads DuckDB's other spellings. In arithmetic, `2024_01` is no number.
                Kind::Number => None,
                Kind::Float if text.last().is_some_and(u8::is_ascii_alphabetic) => {
                    value::parse_non_finite(text).map(|value| Datum::of_value(value, &[]))
                }
                Kind::Int(_) if matches!(text, [b'0', b'x' | b'X' | b'b' | b'B', ..]) => int(read_in_radix(text)?, to),
                _ => convert(Decimal::parse(without_underscores(text, &mut [0; _])?, false)?),
            };
            notation.is_stated.then(grouped).flatten().or_else(other)
        }
    })
}

/// Reads `0x1F` or `0b11`.
fn read_in_radix(text: &[u8]) -> Option<i64> {
    let digits = str::from_utf8(&text[2..]).ok().filter(|digits| !digits.starts_with(['+', '-']))?;
    i64::from_str_radix(digits, if text[1].eq_ignore_ascii_case(&b'x') { 16 } else { 2 }).ok()
}

/// Removes the underscores of `1_000`, each of which must be between two digits.
fn without_underscores<'a>(text: &[u8], buffer: &'a mut Ungrouped) -> Option<&'a [u8]> {
    let is_digit = |index: usize| text.get(index).is_some_and(u8::is_ascii_digit);
    let is_mark = |index: usize| text[index] == b'_' && is_digit(index.wrapping_sub(1)) && is_digit(index + 1);
    let kept = (0..text.len()).filter(|&index| !is_mark(index));
    let len = buffer.get_mut(..text.len())?.iter_mut().zip(kept).map(|(to, index)| *to = text[index]).count();
    Some(&buffer[..len])
}

#[inline]
fn read_moment(text: &[u8], environment: &Environment) -> Option<Moment> {
    let rare_form = || time_format::read_unpadded(text).or_else(|| written_time::parse(text));
    environment.read_moment(text).or_else(|| rare_form().map(Moment::Local))
}

#[inline]
pub(super) fn read_instant(text: &[u8], environment: &Environment) -> Option<Instant> {
    match read_moment(text, environment)? {
        Moment::Local(local) => environment.read_local(local),
        Moment::Utc(utc) => Instant::at(utc, 0),
    }
}

fn eight_digits(text: &[u8]) -> Option<u32> {
    (text.len() == "20160930".len()).then(|| value::small_number(text)).flatten()
}

/// Reads a date from 1900 to 2099 such as `20160930`.
pub(super) fn date_in_digits(text: &[u8]) -> Option<NaiveDate> {
    timestamp::date_in_digits(eight_digits(text).filter(|number| (19_000_000..21_000_000).contains(number))?)
}

/// Whether `text` is a number that could become a time of the type `to` only as a count since 1970.
fn is_count(text: &[u8], to: Kind) -> bool {
    Decimal::parse(text, false).is_some() && !(to == Kind::Date && date_in_digits(text).is_some())
}

fn read_date(text: &[u8], environment: &Environment) -> Option<Datum<'static>> {
    if let Some(number) = eight_digits(text) {
        return date(timestamp::date_in_digits(number)?);
    }
    let local: NaiveDateTime = match read_moment(text, environment)? {
        Moment::Local(local) => local,
        Moment::Utc(utc) => environment.local(Instant::at(utc, 0)?)?.0,
    };
    date(local.date())
}

fn date(date: NaiveDate) -> Option<Datum<'static>> {
    Value::date(date.to_epoch_days().into()).map(|value| Datum::of_value(value, &[]))
}
