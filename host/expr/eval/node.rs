//! The tree of a bound expression.

use super::{Outcome, Workspace};
use crate::base::value::Type;
use crate::expr::syntax::{Arithmetic, Comparison};
use crate::expr::values::{Datum, Kind};
use crate::record::Span;

/// The most operands of an `Op::Call`.
pub const MAX_ARGUMENTS: usize = 3;

/// A function, with whatever it has compiled from its constant arguments. It is never given a null.
pub type Function = Box<dyn for<'a> Fn(&mut Workspace<'a>, &[Datum<'a>]) -> Outcome<'a> + Send + Sync>;

/// Its operands already have the types that `op` reads, so evaluation never has to choose by type.
pub struct Node {
    pub op: Op,
    pub operands: Vec<Node>,
    pub kind: Kind,
    pub place: Span,
    pub mark: Mark,
}

/// The decimal mark with which a cast reads a node's text as a number. In a text that is made of several, the last of
/// these cases wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// The text has no mark, as with a whole number.
    None,
    /// The text comes from a `text` column, and has the record's mark.
    OfText,
    /// The text comes from an untyped field. It has the record's mark, and is null if it is blank.
    OfUntyped,
    /// The text has a point, whatever mark the record has.
    Point,
}

/// Its tag is a byte of its own, which is quicker to branch on than one that is packed into a `Datum`.
#[repr(u8)]
pub enum Op {
    Constant(Datum<'static>),
    ConstantBytes(Box<[u8]>),
    /// The index of one of the program's inputs, and its type unless its text is its value.
    Field(usize, Option<Type>),
    /// The value of the program's output with this index, which has been evaluated already.
    Earlier(usize),
    /// Converts its operand to the node's type.
    Cast,
    /// Gives null where its operand fails.
    Try,
    /// `and` if it is false, and `or` if it is true: the value that decides the result.
    Junction(bool),
    Not,
    IsNull,
    IsDistinct,
    Compare(Comparison, Order),
    Between(Order),
    In,
    /// `in`, where the list is constant, sorted, and has had any null taken out.
    InSorted {
        has_null: bool,
    },
    Case {
        has_subject: bool,
    },
    Coalesce,
    /// The first operand is compared as this type, which the second has.
    NullIf(Kind),
    /// `greatest` or `least`: a value wins if it compares so with the best before it.
    Extreme(Comparison, Order),
    Arithmetic(Arithmetic),
    /// `||`, which is null if any operand is.
    Concat,
    /// `concat_ws`, whose first operand goes between the others that are not null.
    Join,
    Call(Function),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    ByType,
    /// For untyped fields: numbers by value, and then other text.
    NumbersFirst,
}

impl Node {
    pub fn constant(datum: Datum, kind: Kind, place: Span) -> Self {
        let op = Op::Constant(match datum {
            Datum::Bytes(bytes) => {
                return Self {
                    op: Op::ConstantBytes(bytes.into()),
                    operands: Vec::new(),
                    kind,
                    place,
                    mark: Mark::None,
                };
            }
            Datum::Null => Datum::Null,
            Datum::Bool(truth) => Datum::Bool(truth),
            Datum::Int(number) => Datum::Int(number),
            Datum::Float(number) => Datum::Float(number),
            Datum::Exact(number) => Datum::Exact(number),
            Datum::Date(days) => Datum::Date(days),
            Datum::Timestamp(instant) => Datum::Timestamp(instant),
            Datum::Interval(interval) => Datum::Interval(interval),
        });
        Self { op, operands: Vec::new(), kind, place, mark: Mark::None }
    }

    #[inline]
    pub fn as_constant(&self) -> Option<Datum<'_>> {
        match &self.op {
            Op::Constant(datum) => Some(*datum),
            Op::ConstantBytes(bytes) => Some(Datum::Bytes(bytes)),
            _ => None,
        }
    }

    /// Returns the index of the program's input that this reads as an exact number, if it does nothing else.
    #[inline(always)]
    pub fn numeric_input(&self) -> Option<usize> {
        match (&self.op, self.kind, &self.operands[..]) {
            (Op::Cast, Kind::Number, [Self { op: Op::Field(input, None), .. }])
            | (Op::Field(input, Some(Type::Int)), ..) => Some(*input),
            _ => None,
        }
    }

    /// Whether this is text in quotes, which takes the type of what it stands beside.
    pub fn is_literal(&self) -> bool {
        self.kind == Kind::Text && matches!(self.op, Op::ConstantBytes(_))
    }
}
