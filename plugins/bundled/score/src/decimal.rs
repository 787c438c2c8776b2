//! Decimal numbers of any length, compared exactly.

use std::cmp::Ordering;

/// Without leading or trailing zeros, and never a negative zero, so that equal numbers have equal parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Decimal<Digits> {
    negative: bool,
    whole: Digits,
    fraction: Digits,
}

impl<'a> Decimal<&'a [u8]> {
    /// Reads a number such as `-012.50`, with or without blanks around it.
    pub fn parse(text: &'a [u8], decimal_comma: bool) -> Option<Self> {
        let (negative, digits) = match text.trim_ascii() {
            [b'-', digits @ ..] => (true, digits),
            [b'+', digits @ ..] | digits => (false, digits),
        };
        let (mut whole, rest) = digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let mut fraction = match rest {
            [] => rest,
            [b'.', fraction @ ..] => fraction,
            [b',', fraction @ ..] if decimal_comma => fraction,
            _ => return None,
        };
        if whole.len() + fraction.len() == 0 || !fraction.iter().all(u8::is_ascii_digit) {
            return None;
        }
        while let [b'0', rest @ ..] = whole {
            whole = rest;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        Some(Self { negative: negative && whole.len() + fraction.len() > 0, whole, fraction })
    }

    pub fn into_owned(self) -> Decimal<Vec<u8>> {
        Decimal { negative: self.negative, whole: self.whole.to_vec(), fraction: self.fraction.to_vec() }
    }
}

impl<Digits: AsRef<[u8]>> Decimal<Digits> {
    pub fn is_below(&self, other: &Decimal<Vec<u8>>) -> bool {
        let (whole, fraction) = (self.whole.as_ref(), self.fraction.as_ref());
        let magnitude = (whole.len().cmp(&other.whole.len()))
            .then_with(|| whole.iter().cmp(&other.whole))
            .then_with(|| fraction.iter().cmp(&other.fraction));
        match (self.negative, other.negative) {
            (false, false) => magnitude == Ordering::Less,
            (true, true) => magnitude == Ordering::Greater,
            (negative, _) => negative,
        }
    }
}
