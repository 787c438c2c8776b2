//! A program at one record: finds its fields, and hands out results and reasons.

mod logic;
mod walk;

use super::{Evaluator, Fault, Input, Node, Op, Program, Workspace, spelling};
use crate::base::decimal::{self, Decimal};
use crate::base::quote;
use crate::expr::values::{Datum, Kind};
use crate::record::{Dialect, Form, Notation, Position, Records, Row, Span, scan};

/// A delimited record is split once if the program reads more fields than this. Otherwise each is found when it is read.
const MOST_FIELDS_ON_DEMAND: usize = 2;

/// A program at one record. Its errors are reasons to reject the record.
pub struct Frame<'a> {
    program: &'a Program,
    records: &'a Records,
    row: &'a Row,
    /// At least the first `Program::width` fields, unless each is to be found in the record's text.
    fields: Option<&'a [Span]>,
    /// The record's nested values, if it has cells.
    nested: &'a [Span],
    workspace: Workspace<'a>,
    /// The outputs that have been evaluated, if the program reuses any.
    outputs: &'a mut [Datum<'a>],
    failure: Option<Failure<'a>>,
}

/// Says that `Frame::failure` is set. It has no size, so a result fits a register.
struct Failed;

struct Failure<'a> {
    fault: Fault,
    /// The part of the expression that failed, and its first operand.
    place: Span,
    operand: Datum<'a>,
}

/// Where the canonical text of a value is.
pub enum Cell {
    /// It is this field of the record, or `Span::NULL`.
    Field(Span),
    /// It has been appended to the buffer.
    Written,
}

impl<'a> Frame<'a> {
    #[inline(always)]
    pub(super) fn new(evaluator: &'a mut Evaluator, records: &'a Records, row: &'a Row) -> Self {
        let Evaluator { program, buffers, fields } = evaluator;
        let mut nested = &[][..];
        let fields = if row.form != Form::Delimited {
            let own;
            (nested, own) = records.cells[row.cells.range()].split_at(records.schemas[row.schema].nested.len());
            Some(own)
        } else if program.required.used.len() > MOST_FIELDS_ON_DEMAND {
            fields.clear();
            records.fields(row).take(program.width).for_each(|field| fields.push(field));
            Some(&fields[..])
        } else {
            None
        };
        let decimal_comma = row.dialect.has(Dialect::DECIMAL_COMMA) | program.assumes_decimal_comma;
        let notation = Notation { decimal_comma, is_stated: program.is_mark_stated, is_plain: false };
        let mut workspace = buffers.workspace(&program.environment, notation);
        let outputs = if program.reuses_outputs { workspace.slots(program.outputs.len()) } else { &mut [] };
        Self { program, records, row, fields, nested, workspace, outputs, failure: None }
    }

    /// Returns whether the condition with the index `output` is true. A null is not.
    #[inline]
    pub fn holds(&mut self, output: usize) -> Result<bool, String> {
        let truth = self.truth(&self.program.outputs[output].0);
        truth.map(|truth| truth == Some(true)).map_err(|Failed| self.reason(output))
    }

    /// Evaluates the expression with the index `output`, and appends its canonical text to `out` unless the record holds
    /// that already. An expression that has an alias must be evaluated before those that follow it.
    #[inline(always)]
    pub fn cell(&mut self, output: usize, out: &mut Vec<u8>) -> Result<Cell, String> {
        match self.program.outputs[output].0.op {
            Op::Field(input, _) => Ok(Cell::Field(self.input(input))),
            _ => self.computed_cell(output, out),
        }
    }

    fn computed_cell(&mut self, output: usize, out: &mut Vec<u8>) -> Result<Cell, String> {
        let (node, mut datum) = (&self.program.outputs[output].0, Datum::Null);
        if let Some(cell) = self.unchanged_timestamp(node) {
            return Ok(Cell::Field(cell));
        }
        self.value(node, &mut datum).map_err(|Failed| self.reason(output))?;
        if let Some(slot) = self.outputs.get_mut(output) {
            *slot = datum;
        }
        if let Err(fault) = spelling::write_canonical(&datum, node.kind, out) {
            self.fail(fault, node, &datum);
            return Err(self.reason(output));
        }
        Ok(if datum.is_null() { Cell::Field(Span::NULL) } else { Cell::Written })
    }

    /// Returns the field that `node` casts to a timestamp, if that holds the result's canonical text, as the times of most
    /// JSON logs do. Checking that is several times quicker than reading the time and writing it again.
    #[inline(always)]
    fn unchanged_timestamp(&self, node: &Node) -> Option<Span> {
        let (Op::Cast, Kind::Timestamp, [Node { op: Op::Field(input, None), kind: Kind::Text | Kind::Untyped, .. }]) =
            (&node.op, node.kind, &node.operands[..])
        else {
            return None;
        };
        let cell = self.input(*input);
        (self.outputs.is_empty() && spelling::is_canonical_timestamp(self.records.get(cell))).then_some(cell)
    }

    /// Works like `cell`, for a new field of the record. Later steps read an untyped number with the record's decimal
    /// mark, so it is written with that.
    #[inline(always)]
    pub fn new_field(&mut self, output: usize, out: &mut Vec<u8>) -> Result<Cell, String> {
        let start = out.len();
        let cell = self.cell(output, out)?;
        if self.workspace.notation.decimal_comma && self.program.outputs[output].0.kind == Kind::Number {
            out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
        }
        Ok(cell)
    }

    /// Returns the canonical text of the expression with the index `output`, or `None` for a null. It may be in `buffer`.
    #[inline]
    pub fn text<'t>(&mut self, output: usize, buffer: &'t mut Vec<u8>) -> Result<Option<&'t [u8]>, String>
    where
        'a: 't,
    {
        buffer.clear();
        let text = match self.cell(output, buffer)? {
            Cell::Field(cell) => (!cell.is_null()).then(|| self.records.get(cell)),
            Cell::Written => Some(buffer.as_slice()),
        };
        if !self.program.ordered.is_empty() {
            self.check_order(output, text.unwrap_or_default());
        }
        Ok(text)
    }

    /// Returns how the record's untyped numbers are written.
    #[inline]
    pub fn notation(&self) -> Notation {
        self.workspace.notation
    }

    /// Warns if `text` is put in order by another value than it would have if its marks separated thousands.
    fn check_order(&self, output: usize, text: &[u8]) {
        let Some((_, warning)) = self.program.ordered.iter().find(|(index, _)| *index == output) else { return };
        let Notation { decimal_comma, is_stated, .. } = self.workspace.notation;
        let doubt = if decimal_comma && Decimal::parse(text, true).is_some_and(|number| number.may_be_grouped) {
            "as a fraction, though in this input its point may mark thousands; \
             remove such points with replace and cast the result, or give --decimal-mark point if it is one"
        } else if !is_stated && decimal::parse_grouped(text, decimal_comma, &mut [0; _]).is_some() {
            "as text; if it is a number with marks of thousands, give --decimal-mark"
        } else {
            return;
        };
        let (context, flag) = (&self.program.environment.context, &self.program.outputs[output].1.flag);
        warning.call_once(|| context.warn(format_args!("{flag}: {} is ordered {doubt}", quote(text))));
    }

    /// Returns the value of the expression with the index `output`, which must have no alias.
    #[inline(always)]
    pub fn datum(&mut self, output: usize) -> Result<Datum<'a>, String> {
        let mut datum = Datum::Null;
        self.value(&self.program.outputs[output].0, &mut datum).map_err(|Failed| self.reason(output))?;
        Ok(datum)
    }

    /// Returns the value of the expression with the index `output`, if that is only a field which holds a few digits, as
    /// most terms of sums are. This is far quicker than `datum`.
    #[inline(always)]
    pub fn short_number(&self, output: usize) -> Option<i64> {
        scan::short_number(&self.records.bytes, self.input(self.program.outputs[output].0.numeric_input()?))
    }

    /// Returns the field at a position that `Binder::copy` was given. It is null if the record lacks it.
    #[inline(always)]
    pub fn field(&self, position: Position) -> Span {
        self.find(position).unwrap_or(Span::NULL)
    }

    /// Evaluates a node whose operands are constant. Returns `None` if it needs more than `room` bytes.
    pub(in crate::expr) fn fold(&mut self, node: &'a Node, room: usize) -> Option<Result<Datum<'a>, String>> {
        self.workspace.room = room;
        let mut datum = Datum::Null;
        match (self.value(node, &mut datum), &self.failure) {
            (Ok(()), _) => Some(Ok(datum)),
            (_, Some(failure)) if failure.fault != Fault::RecordTooLarge => Some(Err(self.cause(failure))),
            _ => None,
        }
    }

    #[cold]
    fn fail(&mut self, fault: Fault, node: &Node, operand: &Datum<'a>) -> Failed {
        self.failure = Some(Failure { fault, place: node.place, operand: *operand });
        Failed
    }

    #[cold]
    fn reason(&self, output: usize) -> String {
        let source = &self.program.outputs[output].1;
        // The operand may have been made with the salt.
        let masked = |it: &Failure| it.fault.describe(b"***", self.workspace.notation);
        let cause = |it: &Failure| if source.has_salt(it.place) { masked(it) } else { self.cause(it) };
        let describe = |it: &Failure| format!("{}: {}: {}", source.flag, source.excerpt(it.place), cause(it));
        self.failure.as_ref().map(describe).unwrap_or_default()
    }

    fn cause(&self, Failure { fault, operand, .. }: &Failure) -> String {
        if let Datum::Bytes(bytes) = operand {
            return fault.describe(bytes, self.workspace.notation);
        }
        let mut text = Vec::new();
        let _ = spelling::write_text(*operand, Kind::Null, self.workspace.environment, &mut text);
        fault.describe(&text, self.workspace.notation)
    }

    #[inline(always)]
    fn find(&self, position: Position) -> Option<Span> {
        match self.fields {
            Some(fields) if position.0.is_positive() => fields.get(position.0.get() as usize - 1).copied(),
            _ => match position.nested_index() {
                Some(index) if self.row.form != Form::Delimited => self.nested.get(index).copied(),
                _ => self.find_in_record(position),
            },
        }
    }

    /// This is kept out of line, so that `find` is small enough to inline everywhere.
    #[inline(never)]
    fn find_in_record(&self, position: Position) -> Option<Span> {
        self.records.field(self.row, position)
    }

    #[inline(always)]
    fn input(&self, index: usize) -> Span {
        let input = &self.program.inputs[index];
        let Some(position) = input.locator.by_schema[self.row.schema] else { return Span::NULL };
        self.find(position).unwrap_or_else(|| self.absent(input))
    }

    #[cold]
    fn absent(&self, Input { locator, warning }: &Input) -> Span {
        if let Some(warning) = warning.as_ref().filter(|_| self.row.schema == self.program.primary) {
            let (context, number) = (&self.program.environment.context, locator.primary.0);
            warning
                .call_once(|| context.warn(format_args!("some records have no field {number}, so #{number} is null")));
        }
        Span::NULL
    }
}
