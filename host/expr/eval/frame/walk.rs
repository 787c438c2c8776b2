//! Walks the tree of a bound expression. It evaluates no operand whose value cannot matter.
//!
//! A value is written where its reader wants it, and is read there. Moving a `Datum` just after it was made stalls the
//! processor, since the wide loads of the move cannot be served from the narrow stores that made it.

use super::{Failed, Frame};
use crate::base::value::Type;
use crate::expr::eval::cast::{cast, small_whole};
use crate::expr::eval::{Fault, Function, MAX_ARGUMENTS, Node, Op, Order, Outcome, append, arithmetic};
use crate::expr::syntax::{Arithmetic, Comparison};
use crate::expr::values::{Datum, Exact, Kind};

impl<'a> Frame<'a> {
    /// Evaluates a node into `out`. Most nodes are leaves, which need no call.
    #[inline(always)]
    pub(super) fn value(&mut self, node: &'a Node, out: &mut Datum<'a>) -> Result<(), Failed> {
        match &node.op {
            Op::Constant(datum) => *out = *datum,
            Op::ConstantBytes(bytes) => *out = Datum::Bytes(bytes),
            Op::Field(input, kind) => return self.read_field(node, *input, *kind, out),
            _ => return self.operate(node, out),
        }
        Ok(())
    }

    /// Each case that takes more than a line has a function of its own, so that a deep tree needs little stack.
    fn operate(&mut self, node: &'a Node, out: &mut Datum<'a>) -> Result<(), Failed> {
        let operands = &node.operands[..];
        match &node.op {
            Op::Cast => self.cast(node, out),
            Op::Call(function) => self.call(node, function, out),
            Op::Arithmetic(operator) => self.arithmetic(node, *operator, out),
            Op::Concat | Op::Join => self.join(node, out),
            Op::Try => self.attempt(&operands[0], out),
            Op::Case { has_subject } => self.case(operands, *has_subject, out),
            Op::Coalesce => self.coalesce(operands, out),
            Op::NullIf(kind) => self.null_if(operands, *kind, out),
            Op::Extreme(comparison, order) => self.extreme(operands, *comparison, *order, out),
            Op::Earlier(output) => {
                *out = self.outputs[*output];
                Ok(())
            }
            _ => self.truth(node).map(|truth| *out = truth.map_or(Datum::Null, Datum::Bool)),
        }
    }

    /// Stores the result of `node`, or notes its fault and its first operand.
    #[inline(always)]
    fn settle(
        &mut self,
        outcome: &Outcome<'a>,
        node: &Node,
        operand: &Datum<'a>,
        out: &mut Datum<'a>,
    ) -> Result<(), Failed> {
        // The usual values are moved field by field.
        match *outcome {
            Ok(Datum::Bytes(bytes)) => *out = Datum::Bytes(bytes),
            Ok(Datum::Bool(truth)) => *out = Datum::Bool(truth),
            Ok(Datum::Int(number)) => *out = Datum::Int(number),
            Ok(Datum::Float(number)) => *out = Datum::Float(number),
            Ok(datum) => *out = datum,
            Err(fault) => return Err(self.fail(fault, node, operand)),
        }
        Ok(())
    }

    #[inline(always)]
    fn read_field(&mut self, node: &Node, input: usize, kind: Option<Type>, out: &mut Datum<'a>) -> Result<(), Failed> {
        let cell = self.input(input);
        let field = self.records.get(cell);
        match kind {
            _ if cell.is_null() => *out = Datum::Null,
            None => *out = Datum::Bytes(field),
            Some(kind) => return self.read_typed(node, field, kind, out),
        }
        Ok(())
    }

    fn read_typed(&mut self, node: &Node, field: &'a [u8], kind: Type, out: &mut Datum<'a>) -> Result<(), Failed> {
        if let Some(number) = (kind == Type::Int).then(|| small_whole(field)).flatten() {
            *out = Datum::Int(number);
            return Ok(());
        }
        let outcome = kind.read(field).map(|value| Datum::of_value(value, field)).ok_or(Fault::NotA(node.kind));
        self.settle(&outcome, node, &Datum::Bytes(field), out)
    }

    fn cast(&mut self, node: &'a Node, out: &mut Datum<'a>) -> Result<(), Failed> {
        let (operand, mut datum) = (&node.operands[0], Datum::Null);
        self.value(operand, &mut datum)?;
        // Most casts bring a small whole number, typed or not, into exact arithmetic.
        let whole = match (&datum, node.kind) {
            (Datum::Bytes(digits), Kind::Number) => small_whole(digits),
            (Datum::Int(number), Kind::Number) => Some(*number),
            _ => None,
        };
        if let Some(number) = whole {
            *out = Datum::Exact(Exact::whole(number));
            return Ok(());
        }
        let outcome = cast(&datum, operand.kind, operand.mark, node.kind, &mut self.workspace);
        self.settle(&outcome, node, &datum, out)
    }

    fn call(&mut self, node: &'a Node, function: &Function, out: &mut Datum<'a>) -> Result<(), Failed> {
        let mut arguments = [Datum::Null; MAX_ARGUMENTS];
        let arguments = &mut arguments[..node.operands.len()];
        for (argument, operand) in arguments.iter_mut().zip(&node.operands) {
            self.value(operand, argument)?;
        }
        if arguments.iter().any(Datum::is_null) {
            *out = Datum::Null;
            return Ok(());
        }
        let outcome = function(&mut self.workspace, arguments);
        self.settle(&outcome, node, &arguments[0], out)
    }

    fn arithmetic(&mut self, node: &'a Node, operator: Arithmetic, out: &mut Datum<'a>) -> Result<(), Failed> {
        let (mut left, mut right) = (Datum::Null, Datum::Null);
        self.value(&node.operands[0], &mut left)?;
        self.value(&node.operands[1], &mut right)?;
        self.settle(&arithmetic::apply(operator, &left, &right, node.kind), node, &left, out)
    }

    fn attempt(&mut self, operand: &'a Node, out: &mut Datum<'a>) -> Result<(), Failed> {
        self.value(operand, out).or_else(|failed| {
            *out = Datum::Null;
            self.failure.take_if(|failure| !failure.fault.is_limit()).map(drop).ok_or(failed)
        })
    }

    fn case(&mut self, operands: &'a [Node], has_subject: bool, out: &mut Datum<'a>) -> Result<(), Failed> {
        let (mut subject, mut rest) = (Datum::Bool(true), &operands[has_subject.into()..]);
        if has_subject {
            self.value(&operands[0], &mut subject)?;
        }
        while let [when, then, later @ ..] = rest {
            self.value(when, out)?;
            if self.test(&subject, Comparison::Equal, out, Order::ByType) == Some(true) {
                return self.value(then, out);
            }
            rest = later;
        }
        self.value(&rest[0], out)
    }

    fn coalesce(&mut self, operands: &'a [Node], out: &mut Datum<'a>) -> Result<(), Failed> {
        for operand in operands {
            self.value(operand, out)?;
            if !out.is_null() {
                break;
            }
        }
        Ok(())
    }

    fn null_if(&mut self, operands: &'a [Node], kind: Kind, out: &mut Datum<'a>) -> Result<(), Failed> {
        let mut other = Datum::Null;
        self.value(&operands[0], out)?;
        self.value(&operands[1], &mut other)?;
        let (from, mut compared) = (operands[0].kind, *out);
        if from != kind && !kind.is_textual() {
            let outcome = cast(out, from, operands[0].mark, kind, &mut self.workspace);
            self.settle(&outcome, &operands[0], out, &mut compared)?;
        }
        if self.test(&compared, Comparison::Equal, &other, Order::ByType) == Some(true) {
            *out = Datum::Null;
        }
        Ok(())
    }

    fn extreme(
        &mut self,
        operands: &'a [Node],
        comparison: Comparison,
        order: Order,
        out: &mut Datum<'a>,
    ) -> Result<(), Failed> {
        let mut datum = Datum::Null;
        *out = Datum::Null;
        for operand in operands {
            self.value(operand, &mut datum)?;
            if self.test(&datum, comparison, out, order).unwrap_or(out.is_null()) {
                *out = datum;
            }
        }
        Ok(())
    }

    fn join(&mut self, node: &'a Node, out: &mut Datum<'a>) -> Result<(), Failed> {
        let parts = self.workspace.slots(node.operands.len());
        for (part, operand) in parts.iter_mut().zip(&node.operands) {
            self.value(operand, part)?;
        }
        let mut join = |separator: &[u8], parts: &[Datum]| {
            self.workspace.build(|text| {
                parts.iter().filter(|part| !part.is_null()).enumerate().try_for_each(|(index, part)| {
                    append(text, if index > 0 { separator } else { &[] })?;
                    append(text, part.bytes())
                })
            })
        };
        let outcome = match (&node.op, &*parts) {
            (Op::Join, [separator, parts @ ..]) if !separator.is_null() => join(separator.bytes(), parts),
            (Op::Concat, parts) if !parts.iter().any(Datum::is_null) => join(&[], parts),
            _ => Ok(Datum::Null),
        };
        self.settle(&outcome, node, &Datum::Null, out)
    }
}
