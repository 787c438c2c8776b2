//! Settles a job's columns and their types: from `--types`, then from the output that it adds to, and then from the
//! first lines.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::kinds::Kinds;
use super::sample::Sample;
use super::selection::Dots;
use super::{MAX_COLUMNS, metrics};
use crate::base::value::Type;
use crate::base::{Context, Error, Result, quote};
use crate::input::InputRequest;
use crate::input::file::InputFile;
use crate::input::hive::Partition;
use crate::record::{ColumnType, Field, Position, types_flag};

/// A value that is taken from each line. The manifest records it, so the keys are a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Type,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reading: Reading,
    /// Whether the name is read as a path in a line that has no such key.
    #[serde(default, rename = "path", skip_serializing_if = "is_default")]
    pub is_path: bool,
    /// Whether the name is read as an expression spells it: as one key, or with `is_path` as a key for each part. The
    /// manifest never has this, since it describes one job.
    #[serde(default, rename = "exact", skip_serializing_if = "is_default")]
    pub is_exact: bool,
    /// Whether a step or a plugin only names it, so that it is not among a record's fields.
    #[serde(default, rename = "hidden", skip_serializing_if = "is_default")]
    pub is_hidden: bool,
    /// Whether the user has named it and the first lines lack it, so that it may be misspelt.
    #[serde(default, rename = "unconfirmed", skip_serializing_if = "is_default")]
    pub is_unconfirmed: bool,
    /// Whether only the files' directories are known to give it values, so that it has no type.
    #[serde(default, rename = "untyped", skip_serializing_if = "is_default")]
    pub is_untyped: bool,
    /// Whether neither a record nor the output was there to judge it by.
    #[serde(skip)]
    pub is_unjudged: bool,
    /// Whether its type is that of the output's earlier runs.
    #[serde(skip)]
    pub is_inherited: bool,
}

/// Which values a column takes.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    /// Only those of its type.
    #[default]
    Strict,
    /// Any. The column is text, and a value other than a string is read as it is written.
    Lenient,
    /// Any whose text can be converted to the type, which `--types` has given.
    Stated,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Column {
    pub fn dots(&self) -> Dots {
        match (self.is_path, self.is_exact) {
            (false, _) => Dots::InKey,
            (true, true) => Dots::BetweenKeys,
            (true, false) => Dots::Either,
        }
    }

    /// Returns the type of the decoder's cells. `TypedInput` converts those of a stated column from their text.
    pub fn cell_type(&self) -> Type {
        if self.reading == Reading::Stated && self.kind != Type::Json { Type::Text } else { self.kind }
    }

    /// Returns the column's type in the decoder's schema.
    pub fn schema_type(&self) -> Option<Type> {
        (!self.is_untyped).then(|| self.cell_type())
    }
}

/// Returns the job's columns, with the hidden ones first as in a row's cells.
pub fn settle(
    files: &[InputFile],
    partitions: &[Vec<Partition>],
    request: InputRequest,
    context: &Context,
) -> Result<Vec<Column>> {
    let InputRequest { spec, required, threads, .. } = request;
    let (earlier, listed) = (earlier_columns(request)?, spec.column_names());
    let listed = Vec::from_iter(listed.iter().map(String::as_str));
    if listed.contains(&"") || distinct(listed.iter().copied()).len() < listed.len() {
        return Err(Error::usage("--columns lists the keys to read from JSON, so each needs a name, and only once"));
    }
    let stated =
        spec.types.iter().filter_map(|it| if let Field::Column(name) = &it.field { Some(&**name) } else { None });
    let given = distinct(listed.iter().copied().chain(stated));
    let named = distinct(given.iter().copied().chain(required.names()));
    // The sample notes the keys of the lines themselves anyway, so it is asked for a path wherever one is meant.
    let dots_in = |name| match name {
        _ if required.has_path(name) && !listed.contains(&name) => Dots::BetweenKeys,
        _ if required.has_word(name) && !given.contains(&name) => Dots::InKey,
        _ => Dots::Either,
    };
    let sample = Sample::read(files, spec, &Vec::from_iter(named.iter().map(|&name| (name, dots_in(name)))), threads)?;
    if let Some((input, offset, reason)) = sample.first_fault.as_ref().filter(|_| !sample.has_objects)
        && earlier.is_empty()
    {
        let error = Error::input(format!("{}: {reason}", files[*input].describe(*offset)));
        return Err(error.with_line(match spec.format {
            Some(_) => "None of the first lines is a JSON object.",
            None => "None of the first lines is a JSON object. To split them as text, give --format or --separator.",
        }));
    }

    let inherited = earlier.iter().filter(|column| listed.is_empty() && !column.is_hidden).map(|it| it.name.as_str());
    let sampled = sample.keys.iter().map(|(key, _)| key.as_str());
    let in_paths = distinct(partitions.iter().flatten().map(|(name, _)| name.as_str()));
    let found = sampled.chain(in_paths.iter().copied().filter(|_| listed.is_empty()));
    let visible =
        Vec::from_iter(distinct(inherited.chain(found).chain(given.iter().copied())).into_iter().map(String::from));
    if visible.len() > MAX_COLUMNS {
        let message = format!("there are {} columns, and the limit is {MAX_COLUMNS}", visible.len());
        return Err(Error::input(message).with_line("List the keys to read with --columns."));
    }
    let index_of = |field: &Field| field.resolve(&visible).ok()?.index(visible.len());
    let earlier: HashMap<&str, &Column> = earlier.iter().map(|column| (column.name.as_str(), column)).collect();
    let keys: HashMap<&str, Kinds> = sample.keys.iter().map(|(key, kinds)| (key.as_str(), *kinds)).collect();
    let is_path_into_json = |name: &str| {
        let root = name.split('.').next().unwrap_or(name);
        let sampled = || sample.named.get(root).and_then(|kinds| kinds.common_type());
        required.has_path(name) && earlier.get(root).map(|column| column.kind).or_else(sampled) == Some(Type::Json)
    };
    // Any other name is left for its step to refuse, since it may be misspelt. Without a record, none can be judged.
    let hidden = Vec::from_iter(named.iter().copied().filter(|&name| {
        let is_column = || Position::of_column(name, &visible).is_ok();
        let is_known = sample.named.contains_key(name)
            || earlier.contains_key(name)
            || in_paths.contains(&name)
            || is_path_into_json(name);
        let is_needless = required.is_only_root(name) || visible.iter().any(|column| column == name);
        !is_needless && (is_known || !(sample.has_objects || is_column()))
    }));

    let types: HashMap<usize, Type> =
        spec.types.iter().filter_map(|it| Some((index_of(&it.field)?, it.kind))).collect();
    let is_compared = |field: &&Field| !matches!(field, Field::Column(name) if required.is_only_root(name));
    let used: HashSet<usize> =
        required.used.iter().chain(&required.used_later).filter(is_compared).filter_map(index_of).collect();
    let (mut columns, mut mixed, mut unwritten) = (Vec::new(), Vec::new(), Vec::new());
    let indexed = visible.iter().enumerate().map(|(index, name)| (Some(index), name.as_str()));
    for (index, name) in hidden.into_iter().map(|name| (None, name)).chain(indexed) {
        let is_key = keys.contains_key(name) || earlier.get(name).is_some_and(|it| !(it.is_path || it.is_hidden));
        let (is_word, is_given) = (required.has_word(name), given.contains(&name));
        let dots = match index {
            None => dots_in(name),
            // The expression takes its value from the column in which the path starts.
            Some(_) if is_path_into_json(name) && (is_key || is_word) => Dots::InKey,
            Some(_) if is_path_into_json(name) => dots_in(name),
            Some(_) if is_word && !is_given && is_key => Dots::InKey,
            Some(_) if named.contains(&name) || earlier.get(name).is_some_and(|column| column.is_path) => Dots::Either,
            Some(_) => Dots::InKey,
        };
        let (as_named, as_key) = (sample.named.get(name), keys.get(name));
        let kinds = if dots == dots_in(name) { as_named.or(as_key) } else { as_key.or(as_named) }.copied();
        // `TypedInput` converts no hidden value.
        let before = earlier.get(name).filter(|column| index.is_some() || column.reading != Reading::Stated);
        let (kind, reading) = match (index.and_then(|index| types.get(&index)), before) {
            (Some(&kind), _) => (kind, Reading::Stated),
            (None, Some(column)) => (column.kind, column.reading),
            (None, None) => infer(kinds.unwrap_or_default(), index.is_none_or(|index| used.contains(&index))),
        };
        if (kind, reading) == (Type::Json, Reading::Strict) && kinds.is_some_and(Kinds::is_mixed) && required.all {
            mixed.push(name);
        }
        let is_only_in_paths = kinds.is_none() && in_paths.contains(&name);
        if is_only_in_paths && required.line && !required.all && !named.contains(&name) {
            unwritten.push(name);
        }
        columns.push(Column {
            name: name.to_owned(),
            kind,
            reading,
            is_path: name.contains('.') && dots != Dots::InKey,
            is_exact: dots == Dots::BetweenKeys || (is_word && dots == Dots::InKey),
            is_hidden: index.is_none(),
            is_unconfirmed: kinds.is_none() && before.is_none() && sample.has_objects && !is_only_in_paths,
            is_untyped: is_only_in_paths && reading == Reading::Lenient,
            is_unjudged: !sample.has_objects && before.is_none(),
            is_inherited: before.is_some(),
        });
    }
    if !unwritten.is_empty() {
        context.warn(format_args!(
            "lines of JSON are written as they came, without the columns that their directories give: {}; to keep \
             those, add a format such as --plugin jsonl",
            metrics::list(unwritten.into_iter())
        ));
    }
    if let Some(first) = mixed.first() {
        context.note(format_args!(
            "keys with values of several kinds have the type json, in which strings keep their quotes: {}; \
             to choose another, give {}",
            metrics::list(mixed.iter().copied()),
            types_flag(first, Type::Text)
        ));
    }
    Ok(columns)
}

/// Chooses how to read a column whose first values have `kinds`. `is_used` is whether a step or a plugin names it.
///
/// Mixed kinds stay JSON, which loses nothing, unless they are to be compared, looked up or added: there, a string must
/// not keep its quotes.
fn infer(kinds: Kinds, is_used: bool) -> (Type, Reading) {
    match kinds.common_type() {
        Some(kind) => (kind, Reading::Strict),
        None if kinds.is_mixed() && !is_used => (Type::Json, Reading::Strict),
        None => (Type::Text, Reading::Lenient),
    }
}

/// Returns the columns that the output's runs have recorded, in the order of their first use and as they were last
/// read.
fn earlier_columns(request: InputRequest) -> Result<Vec<Column>> {
    let (mut columns, mut indices) = (Vec::<Column>::new(), HashMap::default());
    for &recorded in request.earlier_columns {
        let column = Column::deserialize(recorded).map_err(|cause| {
            let name = quote(recorded["name"].as_str().unwrap_or_default());
            Error::output(format!("the output's manifest has a JSON column {name} that this host cannot read: {cause}"))
        })?;
        let index = *indices.entry(column.name.clone()).or_insert(columns.len());
        match columns.get_mut(index) {
            Some(known) if column.is_hidden && !known.is_hidden => {}
            Some(known) => *known = column,
            None => columns.push(column),
        }
    }
    Ok(columns)
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::default();
    names.filter(|&name| seen.insert(name)).collect()
}

/// Returns the types that `TypedInput` is to give `columns`: those of `--types`, in this job or in an earlier run.
pub fn stated_types(columns: &[Column]) -> impl Iterator<Item = ColumnType> {
    let visible = columns.iter().filter(|column| !column.is_hidden).enumerate();
    let stated = visible.filter(|(_, column)| column.reading == Reading::Stated);
    stated.map(|(index, column)| ColumnType { field: Field::Position(Position::of_index(index)), kind: column.kind })
}
