//! Chooses a column's type from the kinds of value that the first lines have in it.

use super::cell::{NON_FINITE, WIDE_INTEGER, is_integer, number};
use super::token::{Shape, Token};
use crate::base::value::Type;
use crate::input::spec::spells_null;

/// A set of kinds of value. Null is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Kinds(u8);

const STRING: u8 = 1;
/// A string that is also how `jsonl` writes a float.
const NON_FINITE_STRING: u8 = 2;
const BOOL: u8 = 4;
/// An integer that a float holds exactly.
const SMALL_INTEGER: u8 = 8;
/// Any other of up to 64 bits.
const INTEGER: u8 = 16;
/// Any other of up to 38 digits.
const LONG_INTEGER: u8 = 32;
const FLOAT: u8 = 64;
/// An object, an array, or a number that no type holds.
const ONLY_JSON: u8 = 128;

impl Kinds {
    /// Adds the kind of `token`. A string among `nulls` has none.
    pub fn add(&mut self, bytes: &[u8], token: Token, nulls: &[String], tape: &mut Vec<u8>) {
        if token.is_null() {
            return;
        }
        let raw = &bytes[token.span.range()];
        let fits = |kind| number(raw, token.shape, kind).is_some();
        self.0 |= match token.string(bytes, tape) {
            Some(string) if spells_null(nulls, string) => 0,
            Some(string) if NON_FINITE.contains(&string) => NON_FINITE_STRING,
            Some(_) => STRING,
            None if token.shape == Shape::Bool => BOOL,
            None if fits(Type::Float) && is_integer(raw) => SMALL_INTEGER,
            None if fits(Type::Float) => FLOAT,
            None if fits(Type::Int) => INTEGER,
            None if fits(WIDE_INTEGER) => LONG_INTEGER,
            None => ONLY_JSON,
        };
    }

    pub fn is_mixed(self) -> bool {
        self.0 != 0 && self.common_type().is_none()
    }

    /// Returns the narrowest type that holds every value exactly, or `None` if there are no values or their kinds are
    /// mixed.
    pub fn common_type(self) -> Option<Type> {
        let types = [
            (STRING | NON_FINITE_STRING, Type::Text),
            (BOOL, Type::Bool),
            (SMALL_INTEGER | INTEGER, Type::Int),
            (SMALL_INTEGER | INTEGER | LONG_INTEGER, WIDE_INTEGER),
            (SMALL_INTEGER | FLOAT | NON_FINITE_STRING, Type::Float),
            (ONLY_JSON, Type::Json),
        ];
        types.into_iter().find(|(held, _)| self.0 != 0 && self.0 & !held == 0).map(|(_, kind)| kind)
    }
}
