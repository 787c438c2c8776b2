//! Binds intervals, arithmetic on times, and the functions of time.

use super::Binder;
use super::coercion::Parameter;
use crate::base::decimal::Decimal;
use crate::base::value::Value;
use crate::base::{Result, nearest, quote};
use crate::expr::eval::arithmetic::negate;
use crate::expr::eval::{Fault, Node, Outcome, Workspace};
use crate::expr::functions::time::{self, timestamp};
use crate::expr::functions::time_format::TimeFormat;
use crate::expr::syntax::Arithmetic;
use crate::expr::values::{Datum, Exact, Kind, Rounding, Unit};
use crate::record::Span;

const TOO_LONG: Fault = Fault::Overflow(Kind::Interval);

impl Binder<'_> {
    /// DuckDB drops the fraction of any unit longer than a second, so that `interval 1.5 hour` is one hour.
    pub(super) fn interval(&self, count: Node, unit: &str, place: Span) -> Result<Node> {
        let unit = self.unit(unit, place)?;
        let keeps_fraction = matches!(unit, Unit::SECOND | Unit::Micros(1000));
        let count = if count.is_literal() { self.convert(count, Kind::Float)? } else { count };
        let count = self.argument(count, Parameter::Number)?;
        self.apply(
            Box::new(move |_, arguments| {
                let count = match arguments[0] {
                    Datum::Exact(count) => Some(count),
                    Datum::Float(count) => Decimal::parse(ryu::Buffer::new().format(count).as_bytes(), false)
                        .and_then(|it| Exact::rounded(it, 12)),
                    count => Some(Exact::whole(count.int())),
                };
                let count = if keeps_fraction { count } else { count.and_then(|it| it.round(0, Rounding::TowardZero)) };
                count.and_then(|count| unit.times(count)).map(Datum::Interval).ok_or(TOO_LONG)
            }),
            vec![count],
            Kind::Interval,
            place,
        )
    }

    fn unit(&self, name: &str, place: Span) -> Result<Unit> {
        Unit::named(name.as_bytes()).ok_or_else(|| {
            let names = Unit::NAMES.map(|(names, _)| names[0]);
            let advice = nearest(name, names).map(|near| format!("did you mean {near}?"));
            let advice = advice.unwrap_or_else(|| format!("the units are {}", names.join(", ")));
            self.error(place, format!("{} is no unit of time; {advice}", quote(name)))
        })
    }

    /// Binds arithmetic in which an operand is a time or an interval.
    pub(super) fn time_arithmetic(&self, operator: Arithmetic, left: Node, right: Node, place: Span) -> Result<Node> {
        use Arithmetic::{Add, Multiply, Subtract};
        let error = self.inapplicable(operator, &left, &right, place);
        let is_count = |node: &Node| matches!(node.kind, Kind::Int(_) | Kind::Number | Kind::Untyped | Kind::Null);
        let is_time = |node: &Node| node.kind.is_time() || node.kind.is_textual() || node.kind == Kind::Null;
        // The operand that sets the type of the result goes first.
        let is_reversed = match operator {
            Add => !left.kind.is_time() && (right.kind.is_time() || (left.kind == Kind::Interval && is_time(&right))),
            Multiply => right.kind == Kind::Interval,
            _ => false,
        };
        let (left, right) = if is_reversed { (right, left) } else { (left, right) };
        let instant = if left.kind == Kind::TimestampNanos { left.kind } else { Kind::Timestamp };
        let is_date = |node: &Node| is_time(node) && !node.kind.is_timestamp();
        let (kinds, subtracts) = match (operator, left.kind, right.kind) {
            (Multiply, Kind::Interval, _) if is_count(&right) => {
                ([Kind::Interval, Kind::BIGINT, Kind::Interval], false)
            }
            (Add | Subtract, Kind::Interval, Kind::Interval) => ([Kind::Interval; 3], operator == Subtract),
            (Add | Subtract, _, Kind::Interval) if is_time(&left) => {
                ([instant, Kind::Interval, instant], operator == Subtract)
            }
            (Subtract, ..) if is_date(&left) && is_date(&right) => ([Kind::Date, Kind::Date, Kind::BIGINT], false),
            (Subtract, ..) if is_time(&left) && is_time(&right) => ([instant, instant, Kind::Interval], false),
            (Add | Subtract, Kind::Date, _) if is_count(&right) => {
                ([Kind::Date, Kind::BIGINT, Kind::Date], operator == Subtract)
            }
            (Add, ..) if left.kind.is_time() && (right.is_literal() || right.kind == Kind::Null) => {
                ([instant, Kind::Interval, instant], false)
            }
            _ => return Err(error),
        };
        let (left, mut right) = (self.convert(left, kinds[0])?, self.convert(right, kinds[1])?);
        if subtracts {
            right = self.apply(Box::new(move |_, it| negate(it[0], kinds[1])), vec![right], kinds[1], place)?;
        }
        self.apply(Box::new(combine_times), vec![left, right], kinds[2], place)
    }

    pub(super) fn now(&self, kind: Kind, place: Span) -> Result<Node> {
        self.cast(Node::constant(Datum::Timestamp(self.program.environment.now), Kind::Timestamp, place), kind, place)
    }

    pub(super) fn date_trunc(&self, mut operands: Vec<Node>, place: Span) -> Result<Node> {
        let time = self.argument(operands.remove(1), Parameter::Time)?;
        let unit = self.unit(self.constant_text(&operands[0], "the unit")?.unwrap_or("null"), operands[0].place)?;
        let operands = vec![time];
        self.apply(
            Box::new(move |workspace, it| time::truncate(it[0], unit, workspace.environment)),
            operands,
            Kind::Timestamp,
            place,
        )
    }

    /// `name_place` is where the part is named.
    pub(super) fn date_part(&self, name: &str, name_place: Span, time: Node, place: Span) -> Result<Node> {
        if name.eq_ignore_ascii_case("epoch") {
            let time = if time.kind == Kind::Interval { time } else { self.argument(time, Parameter::Time)? };
            return self.apply(Box::new(time::epoch), vec![time], Kind::Float, place);
        }
        let Some(part) = time::part(name) else {
            self.unit(name, name_place)?;
            return Err(self.error(name_place, "this part of a time is not supported"));
        };
        self.apply(
            Box::new(move |workspace, it| Ok(Datum::Int(part(time::local(it[0], workspace.environment)?.0)))),
            vec![self.argument(time, Parameter::Time)?],
            Kind::BIGINT,
            place,
        )
    }

    /// An untyped field is taken for the milliseconds.
    pub(super) fn epoch_ms(&self, node: Node, place: Span) -> Result<Node> {
        let is_time = node.kind.is_time() || node.kind == Kind::Text;
        let (parameter, kind) =
            if is_time { (Parameter::Time, Kind::BIGINT) } else { (Parameter::Int, Kind::Timestamp) };
        self.apply(Box::new(time::epoch_ms), vec![self.argument(node, parameter)?], kind, place)
    }

    fn time_format(&self, node: &Node, is_for_reading: bool) -> Result<TimeFormat> {
        let format =
            self.constant_text(node, "the format")?.ok_or_else(|| self.error(node.place, "the format is null"))?;
        TimeFormat::new(format, is_for_reading).map_err(|cause| self.error(node.place, cause))
    }

    pub(super) fn strftime(&self, mut operands: Vec<Node>, place: Span) -> Result<Node> {
        // DuckDB takes the two arguments in either order.
        let format = operands.remove(usize::from(operands[1].is_literal() || !operands[0].is_literal()));
        let format = self.time_format(&format, false)?;
        self.apply(
            Box::new(move |workspace, arguments| {
                let environment = workspace.environment;
                let (local, offset) = time::local(arguments[0], environment)?;
                workspace.build(|out| {
                    format.write(local, offset, &environment.zone_name, out);
                    Ok(())
                })
            }),
            vec![self.argument(operands.remove(0), Parameter::Time)?],
            Kind::Text,
            place,
        )
    }

    pub(super) fn strptime(&self, mut operands: Vec<Node>, is_try: bool, place: Span) -> Result<Node> {
        let format = self.time_format(&operands[1], true)?;
        let kind = if format.has_nanoseconds() { Kind::TimestampNanos } else { Kind::Timestamp };
        let text = self.argument(operands.remove(0), Parameter::Text)?;
        let is_untyped = text.kind == Kind::Untyped;
        self.apply(
            Box::new(move |workspace, arguments| match format.read(arguments[0].bytes(), workspace.environment) {
                Some(instant) => Ok(Datum::Timestamp(instant)),
                None if is_try || (is_untyped && matches!(arguments[0].bytes().trim_ascii(), b"" | b"-")) => {
                    Ok(Datum::Null)
                }
                None => Err(Fault::Because("is not a time in this format")),
            }),
            vec![text],
            kind,
            place,
        )
    }
}

/// Subtracts two times, multiplies an interval by a number, or else adds.
fn combine_times<'a>(workspace: &mut Workspace<'a>, arguments: &[Datum<'a>]) -> Outcome<'a> {
    let environment = workspace.environment;
    match (arguments[0], arguments[1]) {
        (Datum::Interval(interval), Datum::Int(factor)) => interval.times(factor).map(Datum::Interval).ok_or(TOO_LONG),
        (Datum::Interval(one), Datum::Interval(other)) => one.plus(other).map(Datum::Interval).ok_or(TOO_LONG),
        (Datum::Timestamp(instant), Datum::Interval(interval)) => timestamp(environment.add(instant, interval)),
        (Datum::Timestamp(end), Datum::Timestamp(start)) => {
            environment.difference(end, start).map(Datum::Interval).ok_or(Fault::TIME_OUT_OF_RANGE)
        }
        (Datum::Date(end), Datum::Date(start)) => Ok(Datum::Int((end - start).into())),
        (Datum::Date(date), Datum::Int(days)) => {
            let sum = Value::date(days.saturating_add(date.into())).ok_or(Fault::TIME_OUT_OF_RANGE)?;
            Ok(Datum::of_value(sum, &[]))
        }
        _ => Ok(Datum::Null),
    }
}
