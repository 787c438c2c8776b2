//! Evaluates conditions. Their values stay in registers, and `None` stands for null.

use std::cmp::Ordering;

use super::{Failed, Frame};
use crate::base::decimal::Decimal;
use crate::expr::eval::{Node, Op, Order, strict};
use crate::expr::syntax::Comparison;
use crate::expr::values::{Datum, Exact};
use crate::record::Notation;

type Truth = Result<Option<bool>, Failed>;

impl<'a> Frame<'a> {
    /// Evaluates a node of the type `Bool`. It has a case for each operator that `operate` lacks.
    pub(super) fn truth(&mut self, node: &'a Node) -> Truth {
        let (operands, mut first) = (&node.operands[..], Datum::Null);
        let evaluated = match &node.op {
            Op::Junction(decisive) => return self.junction(operands, *decisive),
            Op::Not => return Ok(self.truth(&operands[0])?.map(|truth| !truth)),
            Op::Compare(..) | Op::IsNull | Op::IsDistinct | Op::Between(_) | Op::In | Op::InSorted { .. } => {
                &operands[0]
            }
            _ => node,
        };
        self.value(evaluated, &mut first)?;
        match (&node.op, &first) {
            (Op::Compare(comparison, order), _) => self.compare(&first, *comparison, &operands[1], *order),
            (Op::IsNull, _) => Ok(Some(first.is_null())),
            (Op::IsDistinct, _) => self.is_distinct(&first, &operands[1]),
            (Op::Between(order), _) => {
                let low = self.compare(&first, Comparison::GreaterOrEqual, &operands[1], *order)?;
                let high = self.compare(&first, Comparison::LessOrEqual, &operands[2], *order)?;
                Ok(if low == Some(false) || high == Some(false) { Some(false) } else { low.and(high) })
            }
            (_, Datum::Null) => Ok(None),
            (Op::In, _) => self.is_in(&first, &operands[1..]),
            (Op::InSorted { has_null }, _) => {
                let compare = |item: &Node| item.as_constant().map_or(Ordering::Equal, |item| item.compare(&first));
                let is_found = operands[1..].binary_search_by(compare).is_ok();
                Ok((is_found || !has_null).then_some(is_found))
            }
            _ => Ok(Some(matches!(first, Datum::Bool(true)))),
        }
    }

    fn junction(&mut self, operands: &'a [Node], decisive: bool) -> Truth {
        let mut result = Some(!decisive);
        for operand in operands {
            match self.truth(operand)? {
                Some(truth) if truth == decisive => return Ok(Some(decisive)),
                Some(_) => {}
                None => result = None,
            }
        }
        Ok(result)
    }

    #[inline(always)]
    pub(super) fn test(&self, left: &Datum, comparison: Comparison, right: &Datum, order: Order) -> Option<bool> {
        Some(match (left, right, comparison) {
            (Datum::Null, ..) | (_, Datum::Null, _) => return None,
            (Datum::Bytes(left), Datum::Bytes(right), _) if self.program.environment.is_strict => {
                return self.test_strictly(left, comparison, right);
            }
            (Datum::Bytes(left), Datum::Bytes(right), Comparison::Equal) => left == right,
            (Datum::Bytes(left), Datum::Bytes(right), Comparison::NotEqual) => left != right,
            (Datum::Bytes(left), Datum::Bytes(right), _) if order == Order::NumbersFirst => {
                comparison.holds(compare_untyped(left, right, self.workspace.notation))
            }
            _ => comparison.holds(left.compare(right)),
        })
    }

    #[cold]
    fn test_strictly(&self, left: &[u8], comparison: Comparison, right: &[u8]) -> Option<bool> {
        strict::test(left, comparison, right, &self.program.environment).map_err(|it| self.program.doubt.set(it)).ok()
    }

    #[inline]
    fn compare(&mut self, left: &Datum, comparison: Comparison, right: &'a Node, order: Order) -> Truth {
        let mut datum = Datum::Null;
        self.value(right, &mut datum)?;
        Ok(self.test(left, comparison, &datum, order))
    }

    fn is_distinct(&mut self, left: &Datum, right: &'a Node) -> Truth {
        let mut datum = Datum::Null;
        self.value(right, &mut datum)?;
        Ok(self.test(left, Comparison::NotEqual, &datum, Order::ByType).or(Some(left.is_null() != datum.is_null())))
    }

    fn is_in(&mut self, subject: &Datum, items: &'a [Node]) -> Truth {
        let mut result = Some(false);
        for item in items {
            match self.compare(subject, Comparison::Equal, item, Order::ByType)? {
                Some(true) => return Ok(Some(true)),
                Some(false) => {}
                None => result = None,
            }
        }
        Ok(result)
    }
}

/// Orders two untyped fields: numbers by their values, and before any other text.
fn compare_untyped(left: &[u8], right: &[u8], notation: Notation) -> Ordering {
    match [notation.number_in(left, &mut [0; _]), notation.number_in(right, &mut [0; _])] {
        [Some(left), Some(right)] => match (Exact::of(left), Exact::of(right)) {
            (Some(left), Some(right)) => left.compare(right),
            _ => magnitude(left).total_cmp(&magnitude(right)),
        },
        [Some(_), None] => Ordering::Less,
        [None, Some(_)] => Ordering::Greater,
        [None, None] => left.cmp(right),
    }
}

/// Returns the nearest float to a number that has too many digits to be compared exactly.
fn magnitude(number: Decimal) -> f64 {
    number.to_float().unwrap_or(if number.is_negative { f64::NEG_INFINITY } else { f64::INFINITY })
}
