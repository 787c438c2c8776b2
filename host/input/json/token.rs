//! Finds where one JSON value ends, and what kind it is. The usual values are recognised here, and jiter checks the
//! rest.

use jiter::Jiter;
use wide::u8x16;

use crate::record::Span;
use crate::record::scan::sixteen;

/// One valid value, as it is written.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Token {
    pub span: Span,
    pub shape: Shape,
}

/// It is as wide as an offset, so that a token has no padding, which is slow to copy.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Shape {
    /// The line has no such value.
    Missing,
    Null,
    Bool,
    /// A string without escapes.
    PlainString,
    EscapedString,
    /// A number that is the canonical text of an `int`.
    Integer,
    /// A number with a point and no exponent.
    Fraction,
    /// Any number that is not known to be one of those two.
    Number,
    /// An object or an array.
    Container,
    /// The `NaN`, `Infinity` or `-Infinity` that Python writes, although JSON has none.
    NonFinite,
    /// An object or an array with such a number in it.
    ContainerWithNonFinite,
}

impl Token {
    pub const MISSING: Self = Self { span: Span::NULL, shape: Shape::Missing };

    /// Reads the value at `at`, after any white space. Returns `None` if it is not valid, or does not end by `end`.
    ///
    /// `bytes` must have a line break at `end`, or end there. That stops the searches, which look 16 bytes ahead.
    #[inline(always)]
    pub fn read(bytes: &[u8], at: usize, end: usize) -> Option<Self> {
        let at = past_white_space(bytes, at);
        let (len, shape) = match plain_scalar(&bytes[at..]) {
            Some(found) => found,
            None => flat_container(&bytes[at..]).or_else(|| any_value(&bytes[at..end]))?,
        };
        Some(Self { span: Span::new(at, at + len), shape })
    }

    /// Like `read`, but returns `None` too for white space, a container, a string with escapes, or an unusual number.
    #[inline(always)]
    pub fn read_plain(bytes: &[u8], at: usize) -> Option<Self> {
        let (len, shape) = plain_scalar(&bytes[at..])?;
        Some(Self { span: Span::new(at, at + len), shape })
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self.shape, Shape::Missing | Shape::Null)
    }

    #[inline]
    pub fn is_container(self) -> bool {
        matches!(self.shape, Shape::Container | Shape::ContainerWithNonFinite)
    }

    /// Returns the text between a string's quotes.
    #[inline(always)]
    pub fn inside_quotes(self) -> Span {
        Span { start: self.span.start + 1, end: self.span.end - 1 }
    }

    /// Returns the value of a string, or `None` for any other token. `tape` holds it if it has escapes.
    pub fn string<'a>(self, bytes: &'a [u8], tape: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        match self.shape {
            Shape::PlainString => Some(&bytes[self.inside_quotes().range()]),
            Shape::EscapedString => {
                // jiter decodes a string with escapes onto its tape, which it clears first.
                let mut jiter = Jiter::with_tape(&bytes[self.span.range()], std::mem::take(tape));
                let len = jiter.known_str().ok()?.len();
                *tape = jiter.into_tape();
                tape.get(..len)
            }
            _ => None,
        }
    }
}

#[inline(always)]
pub fn past_white_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

#[inline(always)]
fn plain_scalar(text: &[u8]) -> Option<(usize, Shape)> {
    if text.first() == Some(&b'"') {
        return plain_string(text);
    }
    match text.first()? {
        b'0'..=b'9' | b'-' => plain_number(text),
        b'n' if text.starts_with(b"null") => Some((4, Shape::Null)),
        b't' if text.starts_with(b"true") => Some((4, Shape::Bool)),
        b'f' if text.starts_with(b"false") => Some((5, Shape::Bool)),
        _ => None,
    }
}

/// Recognises an object or an array that holds only plain scalars, and no white space but a space after a comma or a
/// colon.
#[inline(never)]
fn flat_container(text: &[u8]) -> Option<(usize, Shape)> {
    let (has_keys, closing) = match text.first()? {
        b'{' => (true, b'}'),
        b'[' => (false, b']'),
        _ => return None,
    };
    let past = |mark: u8, at: usize| {
        (text.get(at) == Some(&mark)).then(|| at + 1 + usize::from(text.get(at + 1) == Some(&b' ')))
    };
    let mut at = 1;
    loop {
        if has_keys {
            at = past(b':', at + plain_key(&text[at..])?.len() + 2)?;
        }
        at += plain_scalar(&text[at..])?.0;
        if text.get(at) == Some(&closing) {
            return Some((at + 1, Shape::Container));
        }
        at = past(b',', at)?;
    }
}

/// Returns the text between the quotes of the string that `text` starts with, if it has no escapes.
#[inline(always)]
pub fn plain_key(text: &[u8]) -> Option<&[u8]> {
    let (len, _) = (text.first() == Some(&b'"')).then(|| plain_string(text))??;
    Some(&text[1..len - 1])
}

#[inline(always)]
fn plain_string(text: &[u8]) -> Option<(usize, Shape)> {
    let [quote, backslash, control] = [b'"', b'\\', 0x1f].map(u8x16::splat);
    let specials = |lanes: u8x16| {
        (lanes.simd_eq(quote) | lanes.simd_eq(backslash) | lanes.min(control).simd_eq(lanes)).to_bitmask()
    };
    // Most strings end within 32 bytes, which are compared at once where there is AVX2.
    let mut at = 1;
    let end = loop {
        let Some(window) = text[at..].first_chunk::<32>() else { break find(text, at, specials) };
        let half = |index: usize| specials(u8x16::from_array(window.as_chunks().0[index]));
        match half(0) | half(1) << 16 {
            0 => at += 32,
            mask => break at + mask.trailing_zeros() as usize,
        }
    };
    (text.get(end) == Some(&b'"')).then_some((end + 1, Shape::PlainString))
}

#[inline(always)]
fn plain_number(text: &[u8]) -> Option<(usize, Shape)> {
    let start = usize::from(text[0] == b'-');
    let point = end_of_digits(text, start);
    let first = match text[start..point] {
        [] | [b'0', _, ..] => return None,
        [first, ..] => first,
    };
    // Nineteen digits fit in 64 bits unless they start with a 9.
    if point - start + usize::from(first == b'9') > 19 {
        return None;
    }
    let (end, shape) = match text.get(point) {
        Some(b'.') => (Some(end_of_digits(text, point + 1)).filter(|&end| end > point + 1)?, Shape::Fraction),
        _ if start == 1 && first == b'0' => return None,
        _ => (point, Shape::Integer),
    };
    (!matches!(text.get(end), Some(b'e' | b'E'))).then_some((end, shape))
}

#[inline(always)]
fn end_of_digits(text: &[u8], start: usize) -> usize {
    let [zero, nine] = b"09".map(u8x16::splat);
    find(text, start, |lanes| !lanes.max(zero).min(nine).simd_eq(lanes).to_bitmask() & 0xffff)
}

/// Returns the offset of the first byte from `at` on that `matches` marks. It must mark zeros, which pad the text.
#[inline(always)]
fn find(text: &[u8], mut at: usize, matches: impl Fn(u8x16) -> u32) -> usize {
    loop {
        match matches(u8x16::from_array(sixteen(&text[at..]))) {
            0 => at += 16,
            mask => return at + mask.trailing_zeros() as usize,
        }
    }
}

fn any_value(text: &[u8]) -> Option<(usize, Shape)> {
    let skip = |mut jiter: Jiter| jiter.next_skip().ok().map(|()| jiter.current_index());
    let (shape, if_non_finite) = match text.first()? {
        b'"' => (Shape::EscapedString, Shape::EscapedString),
        b'{' | b'[' => (Shape::Container, Shape::ContainerWithNonFinite),
        _ => (Shape::Number, Shape::NonFinite),
    };
    match skip(Jiter::new(text)) {
        Some(len) => Some((len, shape)),
        None => Some((skip(Jiter::new(text).with_allow_inf_nan())?, if_non_finite)),
    }
}
