//! The static type of an expression.

use std::fmt::{self, Display};

use crate::base::value::{MAX_PRECISION, Type};
use crate::base::{nearest, quote};

/// It has more cases than a column's `Type`, since not every value has to be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The type of `null`, which fits any other.
    Null,
    Bool,
    /// A whole number of so many bits.
    Int(u8),
    Float,
    /// A precision and a scale.
    Decimal(u8, u8),
    /// What an untyped field is in arithmetic: an exact decimal number, at whatever scale it needs.
    Number,
    Date,
    Timestamp,
    TimestampNanos,
    Interval,
    Text,
    Bytes,
    Json,
    /// A field without a type. It becomes a number, a time or text according to where it stands.
    Untyped,
}

/// The names of types in a cast, apart from decimals.
const NAMES: [(&[&str], Kind); 14] = [
    (&["boolean", "bool"], Kind::Bool),
    (&["tinyint"], Kind::Int(8)),
    (&["smallint", "int2"], Kind::Int(16)),
    (&["integer", "int", "int4"], Kind::Int(32)),
    (&["bigint", "int8", "int64", "long"], Kind::BIGINT),
    (&["double", "float", "float8", "double precision"], Kind::Float),
    (&["decimal", "numeric"], Kind::Decimal(18, 3)),
    (&["date"], Kind::Date),
    (&["timestamp", "timestamptz", "datetime", "timestamp with time zone"], Kind::Timestamp),
    (&["timestamp_ns", "timestamp(9)"], Kind::TimestampNanos),
    (&["interval"], Kind::Interval),
    (&["text", "varchar", "string"], Kind::Text),
    (&["blob", "bytes", "bytea"], Kind::Bytes),
    (&["json"], Kind::Json),
];

impl Kind {
    pub const BIGINT: Self = Self::Int(64);

    /// Returns the type that a cast names, in lower case.
    pub fn named(name: &str) -> Result<Self, String> {
        let sizes = ["decimal(", "numeric("].iter().find_map(|start| name.strip_prefix(start)?.strip_suffix(')'));
        if let Some(sizes) = sizes {
            let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
            let kind =
                precision.parse().ok().zip(scale.parse().ok()).and_then(|(all, after)| Type::decimal(all, after));
            let invalid =
                || format!("a decimal has 1 to {MAX_PRECISION} digits, and no more than those after its point");
            return kind.map(|kind| Self::of(Some(kind))).ok_or_else(invalid);
        }
        NAMES.iter().find(|(names, _)| names.contains(&name)).map(|&(_, kind)| kind).ok_or_else(|| {
            let advice = match nearest(name, NAMES.iter().flat_map(|(names, _)| names.iter().copied())) {
                Some(near) => format!("did you mean {near}?"),
                None => format!("the types are {}", NAMES.map(|(names, _)| names[0]).join(", ")),
            };
            format!("the type {} is not supported; {advice}", quote(name))
        })
    }

    pub fn of(column: Option<Type>) -> Self {
        match column {
            None => Self::Untyped,
            Some(Type::Text) => Self::Text,
            Some(Type::Bytes) => Self::Bytes,
            Some(Type::Json) => Self::Json,
            Some(Type::Bool) => Self::Bool,
            Some(Type::Int) => Self::BIGINT,
            Some(Type::Float) => Self::Float,
            Some(Type::Decimal { precision, scale }) => Self::Decimal(precision, scale),
            Some(Type::Date) => Self::Date,
            Some(Type::Timestamp) => Self::Timestamp,
            Some(Type::TimestampNanos) => Self::TimestampNanos,
        }
    }

    /// Returns the type of a column of such values.
    pub fn column_type(self) -> Option<Type> {
        Some(match self {
            Self::Untyped | Self::Number => return None,
            Self::Text | Self::Interval => Type::Text,
            Self::Bytes => Type::Bytes,
            Self::Json => Type::Json,
            Self::Bool => Type::Bool,
            Self::Null | Self::Int(_) => Type::Int,
            Self::Float => Type::Float,
            Self::Decimal(precision, scale) => Type::Decimal { precision, scale },
            Self::Date => Type::Date,
            Self::Timestamp => Type::Timestamp,
            Self::TimestampNanos => Type::TimestampNanos,
        })
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int(_) | Self::Float | Self::Decimal(..) | Self::Number)
    }

    pub fn is_timestamp(self) -> bool {
        matches!(self, Self::Timestamp | Self::TimestampNanos)
    }

    pub fn is_time(self) -> bool {
        self == Self::Date || self.is_timestamp()
    }

    pub fn is_textual(self) -> bool {
        matches!(self, Self::Text | Self::Untyped | Self::Json)
    }

    /// Returns the digits before and after the point of the decimal that holds every value of this type.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::Decimal(precision, scale) => Some((precision - scale, scale)),
            Self::Int(bits) => Some(((1_u64 << (bits - 1)).ilog10() as u8 + 1, 0)),
            _ => None,
        }
    }
}

impl Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Number => formatter.write_str("an untyped number"),
            Self::Untyped => formatter.write_str("an untyped field"),
            Self::Decimal(precision, scale) => write!(formatter, "decimal({precision},{scale})"),
            _ => formatter.write_str(NAMES.iter().find(|(_, kind)| kind == self).map_or("", |(names, _)| names[0])),
        }
    }
}
