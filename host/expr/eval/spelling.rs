//! The two texts of a value: the canonical one of a column, and the one that DuckDB gives it in a cast to `varchar`.

use std::io::Write;

use super::{Fault, utf8};
use crate::base::value::{Type, Value};
use crate::expr::environment::Environment;
use crate::expr::values::{Datum, Instant, Kind};

/// Appends what a column of `kind` holds for `datum`.
#[inline]
pub fn write_canonical(datum: &Datum, kind: Kind, out: &mut Vec<u8>) -> Result<(), Fault> {
    match *datum {
        Datum::Null => {}
        Datum::Bytes(bytes) if kind == Kind::Text && !bytes.is_ascii() => {
            out.extend_from_slice(utf8(*datum)?.as_bytes())
        }
        Datum::Bytes(bytes) => out.extend_from_slice(bytes),
        Datum::Bool(truth) => Value::Bool(truth).write(out),
        Datum::Int(number) => Value::Int(number).write(out),
        Datum::Float(number) => Value::Float(number).write(out),
        Datum::Exact(number) if kind == Kind::Number => number.write_shortest(out),
        Datum::Exact(number) => number.write(out),
        Datum::Date(days) => Value::Date(days).write(out),
        Datum::Timestamp(Instant { seconds, nanos }) => Value::Timestamp { seconds, nanos }.write(out),
        Datum::Interval(interval) => interval.write(out),
    }
    Ok(())
}

/// Whether `text` is a timestamp exactly as `write_canonical` spells it.
#[inline]
pub fn is_canonical_timestamp(text: &[u8]) -> bool {
    const WHOLE: usize = "2016-09-30T08:00:00Z".len();
    let has_no_needless_places =
        text.len() == WHOLE || (text.len() <= WHOLE + 10 && matches!(text, [.., b'1'..=b'9', _]));
    has_no_needless_places && Type::Timestamp.read(text).is_some()
}

/// Appends `datum`, of the type `kind`, as a cast to text spells it.
pub fn write_text(datum: Datum, kind: Kind, environment: &Environment, out: &mut Vec<u8>) -> Result<(), Fault> {
    let start = out.len();
    match datum {
        Datum::Bytes(bytes) => write_blob(bytes, out),
        Datum::Float(number) => write_float(number, out),
        Datum::Exact(number) if kind.digits().is_some_and(|(whole, _)| whole == 0) => {
            number.write(out);
            out.remove(start + usize::from(number.digits < 0));
        }
        Datum::Timestamp(instant) => {
            let (local, offset) = environment.local(instant).ok_or(Fault::TIME_OUT_OF_RANGE)?;
            Value::Timestamp { seconds: local.and_utc().timestamp(), nanos: instant.nanos }.write(out);
            out[start + "2016-09-30".len()] = b' ';
            out.pop();
            write_offset(offset.local_minus_utc(), out);
        }
        _ => write_canonical(&datum, kind, out)?,
    }
    Ok(())
}

/// Appends an offset such as `+08`, with its minutes and seconds only if it has any.
pub fn write_offset(seconds: i32, out: &mut Vec<u8>) {
    let size = seconds.unsigned_abs();
    let _ = write!(out, "{}{:02}", if seconds < 0 { '-' } else { '+' }, size / 3600);
    for (rest, part) in [(size % 3600, size / 60 % 60), (size % 60, size % 60)] {
        if rest > 0 {
            let _ = write!(out, ":{part:02}");
        }
    }
}

fn write_float(number: f64, out: &mut Vec<u8>) {
    if number.is_nan() {
        out.extend_from_slice(b"nan");
    } else if number == 0.0 || number.is_infinite() || (1e-4..1e16).contains(&number.abs()) {
        out.extend_from_slice(ryu::Buffer::new().format(number).as_bytes());
    } else {
        let mut buffer = ryu::Buffer::new();
        let shortest = buffer.format(number);
        // ryu writes a number such as 0.000025 in full.
        let _ = match shortest.split_once('e') {
            Some((digits, exponent)) => write!(out, "{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
            None => {
                let (first, rest) = shortest.trim_start_matches(['-', '0', '.']).split_at(1);
                let (sign, point) = (if number < 0.0 { "-" } else { "" }, if rest.is_empty() { "" } else { "." });
                write!(out, "{sign}{first}{point}{rest}e-05")
            }
        };
    }
}

fn write_blob(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'\\' | b'\'' | b'"') {
            out.push(byte);
        } else {
            let _ = write!(out, "\\x{byte:02X}");
        }
    }
}

/// Appends the bytes that `text` spells, as `write_blob` does.
pub fn read_blob(mut text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    loop {
        let (byte, rest) = match text {
            [] => return Some(()),
            [b'\\', b'x', high, low, rest @ ..] => (hex_byte(*high, *low)?, rest),
            [b'\\' | 0x80.., ..] => return None,
            [byte, rest @ ..] => (*byte, rest),
        };
        out.push(byte);
        text = rest;
    }
}

#[inline]
pub fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}
