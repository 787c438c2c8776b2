//! Expressions over groups of records, and lists of what to order records by.
//!
//! A group is a record of its keys and then its aggregates. An expression over groups is rewritten to name those fields
//! by their numbers, and is then bound and evaluated as any other.

use std::collections::HashSet;
use std::sync::Arc;

use sqlparser::keywords::Keyword;

use super::reader::read;
use super::{AGGREGATES, Expression, Syntax, Tree, identifier, usage};
use crate::base::{Result, nearest, quote};
use crate::expr::source::Source;
use crate::record::{Field, Position, RequiredColumns, Span};

#[derive(Clone, Debug)]
pub struct Aggregate {
    /// One of `AGGREGATES`.
    pub function: String,
    pub is_distinct: bool,
    /// What is aggregated of each record. It is `None` in `count(*)`.
    pub argument: Option<Expression>,
}

/// The fields of a group.
pub struct Grouping {
    pub keys: Vec<Expression>,
    pub aggregates: Vec<Aggregate>,
    /// The lower-case names that several of the input's columns have, so that only their case tells them apart.
    shared_names: HashSet<String>,
}

impl Grouping {
    /// `columns` are those of the records that are grouped.
    pub fn new(keys: Vec<Expression>, columns: &[String]) -> Self {
        let mut seen = HashSet::new();
        let shared_names = columns.iter().map(|name| name.to_lowercase()).filter(|name| !seen.insert(name.clone()));
        Self { keys, aggregates: Vec::new(), shared_names: shared_names.collect() }
    }

    /// Whether both trees have the same value. A column may be named in any case, but not the keys of a path into it.
    fn is_same(&self, one: &Tree, other: &Tree) -> bool {
        let is_alike = match (&one.syntax, &other.syntax) {
            (Syntax::Column(one), Syntax::Column(other)) if one != other => {
                let name = one[0].to_lowercase();
                name == other[0].to_lowercase() && !self.shared_names.contains(&name) && one[1..] == other[1..]
            }
            (one, other) => one == other,
        };
        is_alike
            && one.operands.len() == other.operands.len()
            && one.operands.iter().zip(&other.operands).all(|(one, other)| self.is_same(one, other))
    }

    /// Returns `expression` with fields in place of its keys and aggregates, and adds the aggregates that are new. Any
    /// name that is left must be an alias.
    pub fn rewrite(&mut self, expression: &Expression) -> Result<Expression> {
        let mut rewritten = expression.clone();
        self.replace(&mut rewritten.tree, expression)?;
        Ok(rewritten)
    }

    fn replace(&mut self, tree: &mut Tree, whole: &Expression) -> Result<()> {
        let error = |message: String| Err(whole.source.error(tree.place, message));
        let index = match (&tree.syntax, self.keys.iter().position(|key| self.is_same(&key.tree, tree))) {
            (_, Some(index)) => index,
            (Syntax::Call { name, is_distinct }, _) if AGGREGATES.contains(&name.as_str()) => {
                let argument = match &tree.operands[..] {
                    [Tree { syntax: Syntax::Star, .. }] if name == "count" && !is_distinct => None,
                    [argument] if find(argument, &is_aggregate).is_some() => {
                        return error("an aggregate cannot be inside another".to_owned());
                    }
                    [argument] => Some(Expression { source: whole.source.clone(), tree: argument.clone() }),
                    _ => return error(format!("{name} takes one argument")),
                };
                self.keys.len() + self.add(Aggregate { function: name.clone(), is_distinct: *is_distinct, argument })
            }
            (Syntax::Position(_), _) => return error("this field is neither a key nor inside an aggregate".to_owned()),
            _ => return tree.operands.iter_mut().try_for_each(|operand| self.replace(operand, whole)),
        };
        (tree.syntax, tree.operands) = (Syntax::Position(Position::of_index(index)), Vec::new());
        Ok(())
    }

    fn add(&mut self, new: Aggregate) -> usize {
        let is_known = |known: &Aggregate| {
            (&known.function, known.is_distinct) == (&new.function, new.is_distinct)
                && match (&known.argument, &new.argument) {
                    (Some(one), Some(other)) => self.is_same(&one.tree, &other.tree),
                    (one, other) => one.is_none() && other.is_none(),
                }
        };
        self.aggregates.iter().position(is_known).unwrap_or_else(|| {
            self.aggregates.push(new);
            self.aggregates.len() - 1
        })
    }
}

impl Expression {
    /// Returns the expression that names `field`, which was given to `flag`.
    pub fn of_field(flag: &str, field: &Field) -> Self {
        let source = Arc::new(Source { flag: flag.to_owned(), text: field.to_string(), salts: Vec::new() });
        let syntax = match field {
            Field::Position(position) => Syntax::Position(*position),
            Field::Column(name) => Syntax::Column(name.split('.').map(str::to_owned).collect()),
        };
        Self { tree: Tree { syntax, operands: Vec::new(), place: Span::new(0, source.text.len()) }, source }
    }

    /// Returns the field at `position`, which messages show as this expression.
    pub fn with_position(&self, position: Position) -> Self {
        let tree = Tree { syntax: Syntax::Position(position), operands: Vec::new(), place: self.tree.place };
        Self { source: Arc::clone(&self.source), tree }
    }

    /// Returns what the aggregates in the expression ask of records whose columns are not known yet.
    pub fn required_by_aggregates(&self) -> RequiredColumns {
        let (mut required, mut pending) = (RequiredColumns::default(), vec![&self.tree]);
        while let Some(tree) = pending.pop() {
            if is_aggregate(tree) {
                required.merge(usage::required_columns(tree));
            } else {
                pending.extend(&tree.operands);
            }
        }
        required
    }

    /// Refuses a name in a rewritten expression that is not among `names`, which are those of keys and aliases.
    pub fn check_names(&self, names: &[&str]) -> Result<()> {
        let is_known = |name: &str| names.iter().any(|known| known.to_lowercase() == name.to_lowercase());
        let is_unknown = |tree: &Tree| match &tree.syntax {
            Syntax::Column(path) => !is_known(&path[0]) && !is_known(&path.join(".")),
            _ => false,
        };
        let Some(Tree { syntax: Syntax::Column(path), place, .. }) = find(&self.tree, &is_unknown) else {
            return Ok(());
        };
        let name = path.join(".");
        let advice = nearest(&name, names.iter().copied()).map(|near| format!("; did you mean {}?", identifier(near)));
        let message = format!("{} is not a key, an alias or inside an aggregate", quote(&name));
        Err(self.source.error(*place, message + &advice.unwrap_or_default()))
    }
}

fn is_aggregate(tree: &Tree) -> bool {
    matches!(&tree.syntax, Syntax::Call { name, .. } if AGGREGATES.contains(&name.as_str()))
}

fn find<'t>(tree: &'t Tree, is_wanted: &impl Fn(&Tree) -> bool) -> Option<&'t Tree> {
    if is_wanted(tree) { Some(tree) } else { tree.operands.iter().find_map(|operand| find(operand, is_wanted)) }
}

/// One item of a list such as `n desc, name`.
#[derive(Clone, Debug)]
pub struct SortKey {
    pub expression: Expression,
    pub is_descending: bool,
    /// Nulls come last by default, in either direction.
    pub has_nulls_first: bool,
}

impl SortKey {
    /// Returns the column of the results that the key stands for, if it is just a number, a `#2` or one of their `names`.
    /// As in SQL, such a name wins over a column of the input.
    pub fn result_column(&self, names: &[&str]) -> Result<Option<Position>> {
        match &self.expression.tree.syntax {
            Syntax::Position(position) => Ok(Some(*position)),
            Syntax::Column(path) => {
                let name = path.join(".");
                let in_other_case = || names.iter().rposition(|known| known.to_lowercase() == name.to_lowercase());
                Ok(names.iter().rposition(|known| *known == name).or_else(in_other_case).map(Position::of_index))
            }
            _ => self.ordinal(),
        }
    }

    /// Returns the column that the key stands for if it is just a number, as in `2 desc`. Refuses any other constant.
    pub fn ordinal(&self) -> Result<Option<Position>> {
        let error = |message| Err(self.expression.error(message));
        match &self.expression.tree.syntax {
            Syntax::Number(digits) => match digits.parse() {
                Ok(Field::Position(position)) if position.0.is_positive() => Ok(Some(position)),
                _ => error("columns count from 1"),
            },
            Syntax::Text(_) => error("text in single quotes orders nothing; double quotes name a column"),
            _ => Ok(None),
        }
    }

    /// Parses all of `text`, which is the value of `flag`.
    pub fn parse_list(flag: &str, text: &str) -> Result<Vec<Self>> {
        read(flag, text, |reader| {
            reader.list(|reader| {
                let (expression, parser) = (reader.expression()?, &mut reader.parser);
                let is_descending = !parser.parse_keyword(Keyword::ASC) && parser.parse_keyword(Keyword::DESC);
                let has_nulls_first = !parser.parse_keywords(&[Keyword::NULLS, Keyword::LAST])
                    && parser.parse_keywords(&[Keyword::NULLS, Keyword::FIRST]);
                Ok(Self { expression, is_descending, has_nulls_first })
            })
        })
    }
}
