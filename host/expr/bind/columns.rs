//! Finds the fields that names, paths and numbers stand for.

use std::sync::{Arc, Once};

use super::Binder;
use crate::base::units::show_count;
use crate::base::value::Type;
use crate::base::{Error, Result, mask_passwords, nearest, quote};
use crate::expr::eval::{Input, Mark, Node, Op};
use crate::expr::functions::json;
use crate::expr::syntax::{Expression, Syntax, identifier};
use crate::expr::values::{Datum, Kind};
use crate::record::{Field, Locator, Position, Schema, Span};

/// The most columns that a message lists.
const LISTED_COLUMNS: usize = 30;

fn has_column(schema: &Schema, name: &str) -> bool {
    let name = name.to_lowercase();
    schema.columns.iter().any(|column| column.to_lowercase() == name)
}

impl Binder<'_> {
    /// Finds a column that a star excludes or replaces. The program does not read it.
    pub fn locate(&mut self, column: &Expression) -> Result<Locator> {
        self.source = Arc::clone(&column.source);
        match &column.tree.syntax {
            Syntax::Position(position) => self.locate_number(*position, column.tree.place),
            Syntax::Column(path) if path.len() == 1 => self.locate_name(&path[0], column.tree.place),
            _ => Err(column.error("expected a column")),
        }
    }

    /// Notes that the field at `position` in the primary schema is read, as `Frame::field` requires.
    pub fn copy(&mut self, position: Position) {
        let schema = self.schemas.primary();
        // A name means the same before any step that adds columns, which a number may not.
        let named = schema.name_at(position).map(|name| Field::Column(name.to_owned()));
        let field = named.filter(|name| schema.position(name).ok() == Some(position));
        self.program.required.used.push(field.unwrap_or(Field::Position(position)));
        self.program.width = self.program.width.max(position.0.get().max(0) as usize);
    }

    /// Notes that every field is read.
    pub fn copy_all(&mut self) {
        self.program.required.all = true;
    }

    pub(super) fn numbered_field(&mut self, position: Position, place: Span) -> Result<Node> {
        let locator = self.locate_number(position, place)?;
        Ok(self.field(locator, place))
    }

    /// Binds a name, or a path into a nested value. A flat column that is spelt like the path is the last resort, since
    /// quotes can name that.
    pub(super) fn column(&mut self, path: &[String], place: Span) -> Result<Node> {
        let (schema, spelling) = (self.schemas.primary(), path.join("."));
        let alias = self.aliases.iter().rfind(|(alias, _)| alias.to_lowercase() == spelling.to_lowercase());
        if let Some(&(_, output)) = alias.filter(|_| path.len() == 1 && !has_column(schema, &spelling)) {
            return Ok(self.earlier(output, place));
        }
        let [root, keys @ ..] = path else { return Err(self.unknown_column(&spelling, place)) };
        if !keys.is_empty() && !path.iter().any(|key| key.contains('.')) {
            let is_supplied = match has_column(schema, &spelling) {
                true => schema.path_columns.contains(&spelling),
                false => schema.nested.iter().any(|(nested, _)| *nested == spelling),
            };
            if is_supplied {
                return Ok(self.field(self.schemas.locate(&Field::Column(spelling))?, place));
            }
        }
        if !keys.is_empty() && (has_column(schema, root) || self.is_hidden_key(root)) {
            let locator = self.locate_key(root, place)?;
            let kind = Kind::of(self.schemas.type_of(&locator));
            if kind == Kind::Json || (kind.is_textual() && !has_column(schema, &spelling)) {
                return self.extraction(locator, keys.to_vec(), place);
            } else if !has_column(schema, &spelling) {
                return Err(self.error(place, format!("the column {} is {kind}, and has no parts", quote(root))));
            }
        }
        let locator = self.locate_key(&spelling, place)?;
        Ok(self.field(locator, place))
    }

    /// Whether `name` is a key that the input supplies beside its columns, as JSON does for one that `--columns` leaves
    /// out. A name with a dot would be that of a path, unless the input has no columns because it has no records.
    fn is_hidden_key(&self, name: &str) -> bool {
        let schema = self.schemas.primary();
        (!name.contains('.') || schema.columns.is_empty()) && schema.nested.iter().any(|(nested, _)| nested == name)
    }

    fn locate_key(&self, name: &str, place: Span) -> Result<Locator> {
        if self.is_hidden_key(name) {
            return self.schemas.locate(&Field::Column(name.to_owned()));
        }
        self.locate_name(name, place)
    }

    fn extraction(&mut self, locator: Locator, keys: Vec<String>, place: Span) -> Result<Node> {
        let column = self.field(locator, place);
        let json = if column.kind == Kind::Json { column } else { self.cast(column, Kind::Json, place)? };
        let value = self.apply(
            Box::new(move |workspace, arguments: &[Datum]| json::extract(arguments[0].bytes(), &keys, workspace)),
            vec![json],
            Kind::Untyped,
            place,
        )?;
        Ok(Node { mark: Mark::OfUntyped, ..value })
    }

    fn earlier(&mut self, output: usize, place: Span) -> Node {
        let node = &self.program.outputs[output].0;
        let (kind, mark) = (node.kind, node.mark);
        let op = match (&node.op, node.as_constant()) {
            (_, Some(datum)) => return Node { mark, ..Node::constant(datum, kind, place) },
            (Op::Field(input, kind), _) => Op::Field(*input, *kind),
            _ => {
                self.program.reuses_outputs = true;
                Op::Earlier(output)
            }
        };
        Node { op, operands: Vec::new(), kind, place, mark }
    }

    pub(super) fn field(&mut self, locator: Locator, place: Span) -> Node {
        let positions = |locator: &Locator| Vec::from_iter(self.schemas.ids().map(|id| locator.by_schema[id]));
        let known = self.program.inputs.iter().position(|input| positions(&input.locator) == positions(&locator));
        let input = known.unwrap_or_else(|| {
            let last = self.schemas.ids().filter_map(|id| locator.by_schema[id]).map(|it| it.0.get().max(0)).max();
            let is_unnamed = self.schemas.primary().name_at(locator.primary).is_none();
            if locator.primary != Position::ABSENT {
                self.copy(locator.primary);
            }
            self.program.width = self.program.width.max(last.unwrap_or(0) as usize);
            self.program.inputs.push(Input { locator, warning: is_unnamed.then(Once::new) });
            self.program.inputs.len() - 1
        });
        let column_type = self.schemas.type_of(&locator);
        let op = Op::Field(input, column_type.filter(|&kind| !Type::is_verbatim(kind)));
        let mark = match column_type {
            None if !self.with_points.contains(&locator.primary) => Mark::OfUntyped,
            Some(Type::Text) => Mark::OfText,
            _ => Mark::Point,
        };
        Node { op, operands: Vec::new(), kind: Kind::of(column_type), place, mark }
    }

    fn locate_number(&self, position: Position, place: Span) -> Result<Locator> {
        match self.schemas.primary().known_width().filter(|&width| position.index(width).is_none()) {
            Some(width) => {
                let count = show_count(width as u64, "field");
                Err(self.error(place, format!("there is no {position}, since the records have {count}")))
            }
            None => self.schemas.locate(&Field::Position(position)),
        }
    }

    /// Finds a column, and never a nested value.
    fn locate_name(&self, name: &str, place: Span) -> Result<Locator> {
        let schema = self.schemas.primary();
        if !has_column(schema, name) {
            return self.schemas.locate_in_others(name).ok_or_else(|| self.unknown_column(name, place));
        }
        Ok(Locator {
            primary: Position::of_column(name, &schema.columns)
                .map_err(|it| self.error(place, format!("{it}, as in #3")))?,
            by_schema: self.schemas.tabulate(|schema| Position::of_column(name, &schema.columns).ok()),
        })
    }

    fn unknown_column(&self, name: &str, place: Span) -> Error {
        let columns = &self.schemas.primary().columns;
        let aliases = self.aliases.iter().map(|(alias, _)| alias);
        let root = name.split('.').next().unwrap_or(name);
        let near =
            [name, root].into_iter().find_map(|it| nearest(it, columns.iter().chain(aliases.clone()).map(|it| &**it)));
        let advice = match near {
            Some(near) => format!("did you mean {}?", identifier(near)),
            None if columns.is_empty() => {
                "the records have no column names, so write a field as #3, or give --header or --columns".to_owned()
            }
            None => {
                let listed = Vec::from_iter(columns.iter().take(LISTED_COLUMNS).map(|it| identifier(it))).join(", ");
                format!("the columns are {listed}{}", if columns.len() > LISTED_COLUMNS { ", …" } else { "" })
            }
        };
        let error = self.error(place, format!("there is no column {}; {}", quote(name), mask_passwords(&advice)));
        if near.is_none() && self.source.get(place).starts_with('"') {
            return error.with_line("Double quotes name a column. Text goes in single quotes.");
        }
        error
    }
}
