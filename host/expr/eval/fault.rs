//! Why an expression has no value for a record.

use super::workspace::{MAX_RECORD_BYTES, MAX_VALUE_BYTES};
use crate::base::units::show_size;
use crate::base::{decimal, quote};
use crate::expr::values::{Datum, Kind};
use crate::record::Notation;

pub type Outcome<'a> = Result<Datum<'a>, Fault>;

/// It holds no message, since `try_cast` may drop one for every record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The first operand cannot be converted to this type.
    NotA(Kind),
    /// The first operand is a number whose point may mark thousands.
    Ambiguous,
    NotUtf8,
    /// What is wrong with the first operand, as the rest of a sentence.
    Because(&'static str),
    /// The result does not fit this type.
    Overflow(Kind),
    DivisionByZero,
    ValueTooLarge,
    RecordTooLarge,
}

impl Fault {
    pub const TIME_OUT_OF_RANGE: Self = Self::Overflow(Kind::Timestamp);

    /// Whether it is a limit of ours, which `try` must not turn into a null.
    pub fn is_limit(self) -> bool {
        matches!(self, Self::ValueTooLarge | Self::RecordTooLarge)
    }

    /// `operand` is the text of the first operand, and `notation` is its record's.
    #[cold]
    pub fn describe(self, operand: &[u8], notation: Notation) -> String {
        let quoted = quote(operand);
        match self {
            Self::NotA(kind) if kind.is_number() || decimal::looks_null(operand) => {
                format!("{quoted} is not {}{}", expected(kind), notation.advice(operand))
            }
            Self::NotA(kind) => format!("{quoted} is not {}", expected(kind)),
            Self::Ambiguous => Notation::ambiguity(operand, None),
            Self::NotUtf8 => format!("{quoted} is not UTF-8 text; name the input's encoding with --encoding"),
            Self::Because(cause) => format!("{quoted} {cause}"),
            Self::Overflow(kind) if kind.is_time() => "the result is not in the years 0 to 9999".to_owned(),
            Self::Overflow(kind @ Kind::Int(..64)) => {
                format!("the result is not {}; cast an operand to bigint", expected(kind))
            }
            Self::Overflow(Kind::Interval) => "the interval is too long".to_owned(),
            Self::Overflow(kind) => format!("the result is not {}", expected(kind)),
            Self::DivisionByZero => "division by zero".to_owned(),
            Self::ValueTooLarge => {
                format!("the value is larger than {}, which is the limit", show_size(MAX_VALUE_BYTES as u64))
            }
            Self::RecordTooLarge => {
                format!(
                    "the record's values are larger than {}, which is the limit",
                    show_size(MAX_RECORD_BYTES as u64)
                )
            }
        }
    }
}

fn expected(kind: Kind) -> String {
    match kind {
        Kind::Int(bits) => format!("a whole number of {bits} bits"),
        Kind::Interval => "an interval such as '1 day 2 hours'".to_owned(),
        Kind::Bytes => "a blob, in which a byte that is not ASCII is written as in \\xC3".to_owned(),
        _ => kind.column_type().map_or_else(|| "a number of up to 38 digits".to_owned(), |kind| kind.expected()),
    }
}
