//! The text of an expression, and errors that point into it.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use crate::base::Error;
use crate::record::Span;

/// The most characters that a message shows before a place, of it, and after it.
const SHOWN: usize = 60;

/// A flag's value. Every place in an expression is a range of its bytes.
#[derive(Debug, Default)]
pub struct Source {
    /// The flag's name, such as `--where`.
    pub flag: String,
    pub text: String,
    /// The places of the constants that go into a hash, in order.
    pub salts: Vec<Span>,
}

impl Source {
    pub fn get(&self, place: Span) -> &str {
        self.text.get(place.range()).unwrap_or_default()
    }

    /// Returns the start of the text at `place`, on one line and without any salt.
    pub fn excerpt(&self, place: Span) -> String {
        head(self.without_salts(place).as_deref().unwrap_or(self.get(place)))
    }

    fn salts_in(&self, place: Span) -> impl Iterator<Item = &Span> {
        self.salts.iter().filter(move |salt| place.start < salt.end && salt.start < place.end)
    }

    pub fn has_salt(&self, place: Span) -> bool {
        self.salts_in(place).next().is_some()
    }

    /// Returns the text at `place` with `'***'` for each salt, or `None` if it has none.
    pub fn without_salts(&self, place: Span) -> Option<String> {
        let (mut text, mut start) = (String::new(), place.start);
        for salt in self.salts_in(place) {
            text.extend([self.get(Span { start, end: salt.start.max(start) }), "'***'"]);
            start = salt.end.min(place.end);
        }
        (!text.is_empty()).then(|| text + self.get(Span { start, end: place.end }))
    }

    /// Returns an error that shows the line with `place`, and carets under that.
    pub fn error(&self, place: Span, message: impl Display) -> Error {
        let (before, rest) = self.text.split_at_checked(place.start as usize).unwrap_or((&self.text, ""));
        let (before, rest) = (before.rsplit('\n').next().unwrap_or(""), rest.lines().next().unwrap_or(""));
        let (marked, after) = rest.split_at_checked(place.len()).unwrap_or((rest, ""));
        let (before, marked) = (tail(before), head(marked));
        let after = if marked.ends_with('…') { String::new() } else { head(after) };
        let carets = " ".repeat(before.width()) + &"^".repeat(marked.width().max(1));
        Error::usage(format!("{}: {message}", self.flag)).with_line(before + &marked + &after).with_line(carets)
    }
}

fn printable(character: char) -> char {
    if character.is_control() { ' ' } else { character }
}

fn head(text: &str) -> String {
    text.chars().take(SHOWN).map(printable).chain(text.chars().nth(SHOWN).map(|_| '…')).collect()
}

fn tail(text: &str) -> String {
    let skipped = text.chars().count().saturating_sub(SHOWN);
    (skipped > 0).then_some('…').into_iter().chain(text.chars().skip(skipped).map(printable)).collect()
}
