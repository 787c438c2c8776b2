//! Casts, both those that are written and those that bring operands to one type.

use super::Binder;
use crate::base::value::MAX_PRECISION;
use crate::base::{Error, Result};
use crate::expr::eval::{Node, Op, cast};
use crate::expr::values::{Datum, Kind};
use crate::record::Span;

/// Why several values need one type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Equality,
    Ordering,
    /// Any of them may be the result, as in `coalesce`.
    Choice,
}

/// What a function takes.
#[derive(Clone, Copy)]
pub enum Parameter {
    Text,
    /// Text or a blob.
    Bytes,
    Int,
    Float,
    /// Any type of number. An untyped field becomes an exact one.
    Number,
    /// A date or a timestamp. Text becomes a timestamp.
    Time,
}

impl Binder<'_> {
    pub(super) fn cast(&self, node: Node, to: Kind, place: Span) -> Result<Node> {
        let node = self.before_cast(node, to);
        match node.kind {
            from if from == to => {
                Ok(Node { place: if node.as_constant().is_some() { place } else { node.place }, ..node })
            }
            from if cast::is_possible(from, to) => self.node(Op::Cast, vec![node], to, place),
            from if from.is_number() && to.is_time() => Err(self.error(
                place,
                format!("{from} cannot be cast to {to}; to_timestamp takes seconds, and epoch_ms milliseconds"),
            )),
            from => Err(self.error(place, format!("{from} cannot be cast to {to}"))),
        }
    }

    /// Only a failure of the cast itself gives null, and not one of its operand.
    pub(super) fn try_cast(&self, node: Node, to: Kind, place: Span) -> Result<Node> {
        let node = self.before_cast(node, to);
        let (from, mark) = (node.kind, node.mark);
        if from == to || !cast::is_possible(from, to) {
            return self.cast(node, to, place);
        }
        self.apply(
            Box::new(move |workspace, arguments| {
                let outcome = cast::cast(&arguments[0], from, mark, to, workspace);
                outcome.or_else(|fault| if fault.is_limit() { Err(fault) } else { Ok(Datum::Null) })
            }),
            vec![node],
            to,
            place,
        )
    }

    /// Has a field that is known to have a decimal point read as text is, which no record's mark affects.
    fn before_cast(&self, node: Node, to: Kind) -> Node {
        let has_point = |input: usize| self.with_points.contains(&self.program.inputs[input].locator.primary);
        match node.op {
            Op::Field(input, _) if to.is_number() && has_point(input) => Node { kind: Kind::Text, ..node },
            _ => node,
        }
    }

    /// Returns `node` with values that can be read as `to`. It keeps its own type where they already can.
    pub(super) fn convert(&self, node: Node, to: Kind) -> Result<Node> {
        let place = node.place;
        match (node.kind, to) {
            (Kind::Int(from), Kind::Int(to)) if from <= to => Ok(node),
            (Kind::Decimal(..), Kind::Number) | (Kind::Untyped, Kind::Bytes) => Ok(node),
            (from, Kind::Text | Kind::Untyped) if from.is_textual() => Ok(node),
            (from, to) if from.is_timestamp() && to.is_timestamp() => Ok(node),
            _ => self.cast(node, to, place),
        }
    }

    pub(super) fn convert_all(&self, nodes: Vec<Node>, to: Kind) -> Result<Vec<Node>> {
        nodes.into_iter().map(|node| self.convert(node, to)).collect()
    }

    pub(super) fn truth(&self, node: Node) -> Result<Node> {
        if cast::is_possible(node.kind, Kind::Bool) {
            self.convert(node, Kind::Bool)
        } else {
            Err(self.mismatch(&node, "a condition"))
        }
    }

    pub(super) fn argument(&self, node: Node, parameter: Parameter) -> Result<Node> {
        let kind = node.kind;
        let is_open = node.is_literal() || matches!(kind, Kind::Null | Kind::Untyped | Kind::Json);
        let to = match parameter {
            Parameter::Bytes if kind == Kind::Bytes => kind,
            Parameter::Text | Parameter::Bytes if is_open || kind == Kind::Text => Kind::Text,
            Parameter::Int if is_open || matches!(kind, Kind::Int(_) | Kind::Number) => Kind::BIGINT,
            Parameter::Float if is_open || kind.is_number() => Kind::Float,
            Parameter::Number if kind.is_number() => kind,
            Parameter::Number if is_open => Kind::Number,
            Parameter::Time if kind.is_time() => kind,
            Parameter::Time if is_open || kind == Kind::Text => Kind::Timestamp,
            Parameter::Text | Parameter::Bytes => return Err(self.mismatch(&node, "text")),
            Parameter::Int => return Err(self.mismatch(&node, "a whole number")),
            Parameter::Float | Parameter::Number => return Err(self.mismatch(&node, "a number")),
            Parameter::Time => return Err(self.mismatch(&node, "a time")),
        };
        self.convert(node, to)
    }

    fn mismatch(&self, node: &Node, wanted: &str) -> Error {
        self.error(node.place, format!("expected {wanted}, and this is {}; convert it with a cast", node.kind))
    }

    /// Returns the one type in which all of `nodes` can be had.
    pub(super) fn unify<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>, purpose: Purpose) -> Result<Kind> {
        let (mut common, mut has_literal) = (Kind::Null, false);
        for node in nodes {
            has_literal |= node.is_literal();
            if !node.is_literal() {
                common = common_kind(common, node.kind, purpose).ok_or_else(|| {
                    let verb = if purpose == Purpose::Choice { "mixed" } else { "compared" };
                    self.error(node.place, format!("{common} and {} cannot be {verb}; cast one of them", node.kind))
                })?;
            }
        }
        Ok(if common == Kind::Null && has_literal { Kind::Text } else { common })
    }
}

fn common_kind(one: Kind, other: Kind, purpose: Purpose) -> Option<Kind> {
    use Kind::*;
    let is_choice = purpose == Purpose::Choice;
    let ordered = |one: Kind, other: Kind| {
        Some(match (one, other) {
            _ if one == other => one,
            (Null, _) => other,
            (Untyped, Text | Json) => Text,
            (Text, Json) if is_choice => Json,
            (Text, Json) => Text,
            (Untyped | Json, Int(_) | Decimal(..)) => Number,
            // A field that holds a time of day must not lose it to a comparison with a date.
            (Untyped | Json | Text, Date) if !is_choice => Timestamp,
            (Untyped | Json, _) if !other.is_textual() && other != Null => other,
            (Text, _) if other.is_time() && !is_choice => other,
            (Text, _) if purpose == Purpose::Equality && !other.is_textual() && other != Null => other,
            (Bool, Int(_)) | (Date, Timestamp | TimestampNanos) | (Timestamp, TimestampNanos) => other,
            (Int(one), Int(other)) => Int(one.max(other)),
            (Int(_) | Decimal(..) | Number, Float) | (Int(_) | Decimal(..), Number) => other,
            (Int(_) | Decimal(..), Decimal(..)) if !is_choice => Number,
            (Int(_) | Decimal(..), Decimal(..)) => common_decimal(one, other)?,
            _ => return None,
        })
    };
    ordered(one, other).or_else(|| ordered(other, one))
}

/// Where two decimals need more than 38 digits together, DuckDB gives up decimal places.
fn common_decimal(one: Kind, other: Kind) -> Option<Kind> {
    let ((one_whole, one_scale), (other_whole, other_scale)) = (one.digits()?, other.digits()?);
    let (whole, scale) = (one_whole.max(other_whole), one_scale.max(other_scale));
    let scale = if matches!(one, Kind::Int(_)) { scale } else { scale.min(MAX_PRECISION - whole) };
    Some(Kind::Decimal((whole + scale).min(MAX_PRECISION), scale))
}
