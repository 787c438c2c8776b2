//! Gives expressions their static types, finds their columns, and works out whatever is constant.

mod arithmetic;
mod calls;
mod coercion;
mod columns;
mod marks;
mod patterns;
mod predicates;
mod times;

use std::fmt::Display;
use std::sync::{Arc, Once, OnceLock};

use self::coercion::Parameter;
use super::environment::{Environment, TimeSettings};
use super::eval::{Function, Mark, Node, Op, Program};
use super::source::Source;
use super::syntax::{Expression, Syntax, Tree};
use super::values::{Datum, Kind};
use crate::base::value::Type;
use crate::base::{Context, Error, Result};
use crate::record::{Dialect, Locator, Origin, Position, Records, RequiredColumns, Row, SchemaId, Schemas, Span};

/// The most text that working out a constant may make. A longer one is made for each record, within that one's limits.
const MAX_FOLDED_BYTES: usize = 16 << 10;

/// Builds a program for records of the given schemas. A column is null in any of them that lacks it.
pub struct Binder<'a> {
    schemas: &'a Schemas,
    program: Program,
    /// The names by which later expressions can use earlier ones, with the indices of those.
    aliases: Vec<(String, usize)>,
    /// The text of the expression that is being bound.
    source: Arc<Source>,
    /// The number of `try` calls around the current place.
    tries: usize,
    /// The number of regular expressions so far, and the memory that they take.
    patterns: (usize, usize),
    /// The untyped fields whose numbers have a decimal point, whatever mark the record's others have.
    with_points: Vec<Position>,
}

/// An expression of a program.
#[derive(Clone, Copy)]
pub struct Output {
    /// What a `Frame` knows it by.
    pub index: usize,
    /// The type of a column of its values.
    pub column_type: Option<Type>,
    /// Whether its values are untyped numbers that are worked out. Their canonical text has a decimal point.
    pub is_untyped_number: bool,
    /// The field that it is, if it is nothing more.
    pub field: Option<Locator>,
    /// The field that it reads as a number, if it is nothing more. Where that holds only digits, they are its value.
    pub numeric_field: Option<Locator>,
}

impl<'a> Binder<'a> {
    pub fn new(schemas: &'a Schemas, time: &TimeSettings, context: &Context) -> Result<Self> {
        let program = Program {
            environment: Environment::new(time, context)?,
            inputs: Vec::new(),
            outputs: Vec::new(),
            required: RequiredColumns { fields: true, ..RequiredColumns::default() },
            primary: schemas.ids().next().unwrap_or(SchemaId::DEFAULT),
            width: 0,
            reuses_outputs: false,
            ordered: Vec::new(),
            doubt: OnceLock::new(),
            is_mark_stated: schemas.is_mark_stated(),
            assumes_decimal_comma: false,
        };
        let source = Arc::default();
        Ok(Self { schemas, program, aliases: Vec::new(), source, tries: 0, patterns: (0, 0), with_points: Vec::new() })
    }

    /// Says that these untyped fields hold the canonical text of numbers, and so do not follow the record's decimal mark.
    pub fn with_points(self, with_points: Vec<Position>) -> Self {
        Self { with_points, ..self }
    }

    /// Says that the untyped fields come from records of `source`, and have their decimal mark. With `rows_have_mark`,
    /// each row still says which that is.
    pub fn with_mark_of(mut self, source: &Schemas, rows_have_mark: bool) -> Self {
        self.program.is_mark_stated = source.is_mark_stated();
        self.program.assumes_decimal_comma = !rows_have_mark && source.property("decimal-comma").is_some();
        self
    }

    /// Makes a program that guesses nothing. It compares texts that spell numbers or times by value, and reads no number
    /// as a time. Ask `Program::doubt` after each evaluation.
    pub fn strict(mut self) -> Self {
        self.program.environment.is_strict = true;
        self
    }

    /// Adds an expression, for `Frame::cell`.
    pub fn value(&mut self, expression: &Expression) -> Result<Output> {
        self.source = Arc::clone(&expression.source);
        let node = self.bind(&expression.tree)?;
        Ok(self.add(node))
    }

    /// Adds a condition, for `Frame::holds`.
    pub fn condition(&mut self, expression: &Expression) -> Result<Output> {
        self.source = Arc::clone(&expression.source);
        let node = self.bind(&expression.tree)?;
        let node = self.truth(node)?;
        Ok(self.add(node))
    }

    /// Adds an expression whose values are put in order by their canonical texts and their type.
    pub fn ordered(&mut self, expression: &Expression) -> Result<Output> {
        let output = self.value(expression)?;
        let kind = self.program.outputs[output.index].0.kind;
        if kind == Kind::Interval {
            return Err(expression.error("an interval cannot be ordered here; take its seconds with epoch"));
        } else if kind == Kind::Untyped && !output.field.is_some_and(|it| self.with_points.contains(&it.primary)) {
            self.program.ordered.push((output.index, Once::new()));
        }
        Ok(output)
    }

    /// Adds the argument of a sum, for `Frame::datum`. Its values are `Int`, `Exact` or `Float`.
    pub fn term(&mut self, expression: &Expression) -> Result<Output> {
        self.source = Arc::clone(&expression.source);
        let node = match self.bind(&expression.tree)? {
            node if node.kind == Kind::Bool => self.convert(node, Kind::BIGINT)?,
            node => self.argument(node, Parameter::Number)?,
        };
        Ok(self.add(node))
    }

    /// Adds the field that `locator` finds, which messages show as `expression`.
    pub fn located(&mut self, expression: &Expression, locator: Locator) -> Output {
        self.source = Arc::clone(&expression.source);
        let node = self.field(locator, expression.tree.place);
        self.add(node)
    }

    /// Lets later expressions use the value of `output` as `name`, unless a column has that name.
    pub fn alias(&mut self, name: &str, output: Output) {
        self.aliases.push((name.to_owned(), output.index));
    }

    pub fn finish(self) -> Program {
        self.program
    }

    fn add(&mut self, node: Node) -> Output {
        let field = if let Op::Field(input, _) = node.op { Some(self.program.inputs[input].locator) } else { None };
        let output = Output {
            index: self.program.outputs.len(),
            column_type: node.kind.column_type(),
            is_untyped_number: node.kind == Kind::Number,
            field,
            numeric_field: node.numeric_input().map(|input| self.program.inputs[input].locator),
        };
        self.program.outputs.push((node, Arc::clone(&self.source)));
        output
    }

    fn error(&self, place: Span, message: impl Display) -> Error {
        self.source.error(place, message)
    }

    /// Only this function recurses, and it holds little, so that a deep tree needs little stack.
    fn bind(&mut self, tree: &Tree) -> Result<Node> {
        if let Syntax::Call { name, is_distinct } = &tree.syntax {
            self.check_call(name, *is_distinct, tree)?;
        }
        let is_try = usize::from(matches!(&tree.syntax, Syntax::Call { name, .. } if name == "try"));
        let mut operands = Vec::with_capacity(tree.operands.len());
        self.tries += is_try;
        for operand in &tree.operands {
            operands.push(self.bind(operand)?);
        }
        self.tries -= is_try;
        self.combine(tree, operands)
    }

    fn combine(&mut self, tree: &Tree, operands: Vec<Node>) -> Result<Node> {
        let mark = marks::of_result(&tree.syntax, &operands);
        let node = self.operation(tree, operands)?;
        Ok(Node { mark: mark.unwrap_or(node.mark), ..node })
    }

    fn operation(&mut self, tree: &Tree, mut operands: Vec<Node>) -> Result<Node> {
        let (syntax, place) = (&tree.syntax, tree.place);
        match syntax {
            Syntax::Null => Ok(Node::constant(Datum::Null, Kind::Null, place)),
            Syntax::Bool(truth) => Ok(Node::constant(Datum::Bool(*truth), Kind::Bool, place)),
            Syntax::Text(text) => Ok(Node::constant(Datum::Bytes(text.as_bytes()), Kind::Text, place)),
            Syntax::Number(digits) => self.number(digits, place),
            Syntax::Column(path) => self.column(path, place),
            Syntax::Position(position) => self.numbered_field(*position, place),
            Syntax::Star => Err(self.error(place, "* cannot be an argument")),
            Syntax::Cast { to, is_try: false, .. } => self.cast(operands.remove(0), *to, place),
            Syntax::Cast { to, is_try: true, .. } => self.try_cast(operands.remove(0), *to, place),
            Syntax::Call { name, .. } => self.call(name, operands, place),
            Syntax::Interval(unit) => self.interval(operands.remove(0), unit, place),
            Syntax::Case { has_subject } => self.case(operands, *has_subject, place),
            Syntax::And | Syntax::Or | Syntax::Not => {
                let operands = operands.into_iter().map(|operand| self.truth(operand)).collect::<Result<_>>()?;
                let op = if *syntax == Syntax::Not { Op::Not } else { Op::Junction(*syntax == Syntax::Or) };
                self.node(op, operands, Kind::Bool, place)
            }
            Syntax::Sign { is_minus } => self.sign(operands.remove(0), *is_minus, place),
            Syntax::Concat => self.concat(operands, place),
            Syntax::Arithmetic(operator) => self.arithmetic(*operator, operands, tree),
            Syntax::Compare(comparison) => self.comparison(*comparison, operands, place),
            Syntax::Test { test, is_negated } => {
                let node = self.test(*test, operands, place)?;
                if *is_negated { self.node(Op::Not, vec![node], Kind::Bool, place) } else { Ok(node) }
            }
        }
    }

    /// Returns the node, or its value if its operands are constant. A constant that has no value is an error.
    fn node(&self, op: Op, operands: Vec<Node>, kind: Kind, place: Span) -> Result<Node> {
        let node = Node { op, operands, kind, place, mark: Mark::None };
        if node.operands.iter().any(|operand| operand.as_constant().is_none()) {
            return Ok(node);
        }
        let row = Row::delimited(Span::default(), Origin { input: Row::NO_INPUT, offset: 0 }, Dialect::TABS);
        let (records, mut evaluator) = (Records::default(), self.program.evaluator());
        let folded = evaluator.frame(&records, &row).fold(&node, MAX_FOLDED_BYTES);
        match folded.map(|outcome| outcome.map(|datum| Node::constant(datum, kind, place))) {
            Some(Ok(constant)) => Ok(constant),
            Some(Err(cause)) if self.tries == 0 => Err(self.error(place, cause)),
            _ => Ok(node),
        }
    }

    fn apply(&self, function: Function, operands: Vec<Node>, kind: Kind, place: Span) -> Result<Node> {
        self.node(Op::Call(function), operands, kind, place)
    }

    /// Returns the text of an argument that must be constant, or `None` if it is null. `role` is what a message calls it.
    fn constant_text<'n>(&self, node: &'n Node, role: &str) -> Result<Option<&'n str>> {
        match node.as_constant() {
            Some(Datum::Null) => Ok(None),
            Some(Datum::Bytes(text)) if node.kind == Kind::Text => Ok(str::from_utf8(text).ok()),
            _ => Err(self.error(node.place, format!("{role} must be constant text, in single quotes"))),
        }
    }
}
