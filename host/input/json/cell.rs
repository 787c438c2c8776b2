//! Makes a JSON value into a cell of its column's type. Most values are their own canonical text, and are not copied.

use jiter::NumberFloat;

use super::columns::{Column, Reading};
use super::token::{Shape, Token};
use crate::base::decimal::Decimal;
use crate::base::quote;
use crate::base::value::{MAX_PRECISION, Type, Value, parse_non_finite};
use crate::input::spec::spells_null;
use crate::record::{Span, types_flag};

/// How `jsonl`, Spark and Python spell the floats that JSON lacks.
pub const NON_FINITE: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];
/// The type of integers that need more than 64 bits.
pub const WIDE_INTEGER: Type = Type::Decimal { precision: MAX_PRECISION, scale: 0 };

/// One thread's state for making cells.
pub struct CellWriter<'a> {
    /// The texts of `--null`.
    nulls: &'a [String],
    /// The canonical text of the chunk's values that were written otherwise. It will follow the chunk's bytes.
    pub text: Vec<u8>,
    tape: Vec<u8>,
}

impl<'a> CellWriter<'a> {
    pub fn new(nulls: &'a [String]) -> Self {
        Self { nulls, text: Vec::new(), tape: Vec::new() }
    }

    /// Returns the cell of a token that `as_written` leaves, or `None` if the value does not fit.
    pub fn convert(&mut self, bytes: &[u8], token: &Token, kind: Type, reading: Reading) -> Option<Span> {
        let (raw, start) = (&bytes[token.span.range()], self.text.len());
        match (token.string(bytes, &mut self.tape), kind) {
            (Some(string), Type::Text) => self.text.extend_from_slice(string),
            (Some(string), _) if spells_null(self.nulls, string) => return Some(Span::NULL),
            (Some(string), Type::Float) if NON_FINITE.contains(&string) => self.text.extend_from_slice(string),
            (None, Type::Text) => return (reading != Reading::Strict).then_some(token.span),
            (_, Type::Json) if matches!(token.shape, Shape::NonFinite | Shape::ContainerWithNonFinite) => {
                quote_non_finite(raw, &mut self.text);
            }
            (_, Type::Json) => return Some(token.span),
            (Some(_), _) => return None,
            (None, _) => number(raw, token.shape, kind)?.write(&mut self.text),
        }
        Some(Span::new(bytes.len() + start, bytes.len() + self.text.len()))
    }
}

/// Returns the cell of `token` if it is null, or is its own canonical text. `kind` is the column's `cell_type`.
#[inline(always)]
pub fn as_written(bytes: &[u8], token: &Token, kind: &Type) -> Option<Span> {
    // The commonest case comes before the jump that the others need.
    if token.shape == Shape::PlainString {
        return matches!(kind, Type::Text).then(|| token.inside_quotes());
    }
    match (token.shape, kind) {
        (Shape::Missing | Shape::Null, _) => Some(Span::NULL),
        (Shape::Integer, Type::Int) | (Shape::Bool, Type::Bool) | (Shape::Container, Type::Json) => Some(token.span),
        (Shape::Fraction, Type::Float) if is_shortest(&bytes[token.span.range()]) => Some(token.span),
        _ => None,
    }
}

/// Returns the value of a token as a number of the type `kind`, unless it is no number or does not fit.
#[inline]
pub fn number(raw: &[u8], shape: Shape, kind: Type) -> Option<Value> {
    match (shape, kind) {
        (Shape::NonFinite, Type::Float) => parse_non_finite(raw),
        (Shape::Integer | Shape::Fraction | Shape::Number, Type::Float) => {
            const EXACT: u128 = 1 << f64::MANTISSA_DIGITS;
            if shape != Shape::Fraction
                && is_integer(raw)
                && Decimal::parse(raw, false)?.scaled(0)?.unsigned_abs() > EXACT
            {
                return None;
            }
            NumberFloat::from_bytes(raw, false).ok().filter(|float| float.0.is_finite()).map(|it| Value::Float(it.0))
        }
        (Shape::Integer | Shape::Fraction | Shape::Number, _) => kind.convert(Decimal::parse(raw, false)?),
        _ => None,
    }
}

/// Returns whether a number is written without a point and an exponent.
#[inline]
pub fn is_integer(raw: &[u8]) -> bool {
    raw.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'))
}

/// Returns whether a number with a point and no exponent is certain to be a float's canonical text. No two numbers of
/// up to 15 digits are the same double, so it is unless it has a needless zero or is small enough to get an exponent.
#[inline(always)]
fn is_shortest(raw: &[u8]) -> bool {
    let unsigned = raw.strip_prefix(b"-").unwrap_or(raw);
    unsigned.len() <= 16 && (!raw.ends_with(b"0") || raw.ends_with(b".0")) && !unsigned.starts_with(b"0.00000")
}

/// Appends a value with each `NaN` and infinity in quotes, which makes it valid JSON.
#[cold]
fn quote_non_finite(mut rest: &[u8], out: &mut Vec<u8>) {
    let mut is_in_string = false;
    while let Some(&byte) = rest.first() {
        let word = NON_FINITE.iter().find(|word| !is_in_string && rest.starts_with(word));
        let (taken, after) = rest.split_at(word.map_or(1 + usize::from(byte == b'\\'), |word| word.len()));
        let mark = word.map(|_| b'"');
        out.extend(mark.iter().chain(taken).chain(&mark));
        is_in_string ^= byte == b'"';
        rest = after;
    }
}

/// Returns the reason to reject a record whose `token` does not fit `column`.
#[cold]
pub fn mismatch(bytes: &[u8], token: &Token, column: &Column) -> String {
    let (raw, kind) = (&bytes[token.span.range()], column.kind);
    let fits = |kind| number(raw, token.shape, kind).is_some();
    let (cause, remedy) = match token.shape {
        Shape::PlainString | Shape::EscapedString => ("is a string", Type::Text),
        Shape::Bool => ("is a boolean", Type::Text),
        _ if token.is_container() => ("is a nested value", Type::Json),
        _ if !kind.is_number() => ("is a number", Type::Text),
        _ if is_integer(raw) => (
            if kind == Type::Float { "would be rounded" } else { "is out of range" },
            if kind == Type::Int && fits(WIDE_INTEGER) { WIDE_INTEGER } else { Type::Text },
        ),
        _ if fits(Type::Float) => ("is not a whole number in range", Type::Float),
        _ => ("is out of range", Type::Text),
    };
    let shown = quote(token.string(bytes, &mut Vec::new()).unwrap_or(raw));
    let (name, flag) = (&column.name, types_flag(&column.name, remedy));
    let advice = match column.is_inherited && !column.is_hidden {
        true => {
            format!(" in the output; rewrite that with {flag}, as the manual's recipe \"Change a column's type\" shows")
        }
        false => format!("; give it another, as in {flag}"),
    };
    format!("{name}: {shown} {cause}, and the column has the type {kind}{advice}")
}
