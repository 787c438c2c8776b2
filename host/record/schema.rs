//! What records look like at one point of a job: their columns, and what else a later step must know of them.

use std::ops::{BitOrAssign, Index};

use serde::{Deserialize, Serialize};

use super::dialect::Dialect;
use super::field::{Field, Position};
use super::render::Spelling;
use crate::base::Result;
use crate::base::value::Type;

/// The most schemas that a job's records can have at one point.
const MAX_SCHEMAS: usize = u8::BITS as usize;

/// Says which of a chunk's `Schemas` a row has.
///
/// A step chooses the ids of the schemas that it makes, and they mean nothing before or after that step's output.
/// Sorted runs store each record's id, and `--resume` reads the runs of earlier releases, so an id never changes once
/// it has been released.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SchemaId(u8);

impl SchemaId {
    /// The id of the schema, where records have only one.
    pub const DEFAULT: Self = Self(2);

    /// Returns `None` where `byte` is too large to be an id.
    pub const fn from_byte(byte: u8) -> Option<Self> {
        if (byte as usize) < MAX_SCHEMAS { Some(Self(byte)) } else { None }
    }

    pub(super) fn to_byte(self) -> u8 {
        self.0
    }

    /// The remainder spares every lookup a bounds check.
    #[inline(always)]
    fn index(self) -> usize {
        usize::from(self.0) % MAX_SCHEMAS
    }
}

/// One shape of record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Schema {
    /// The names of the columns. It is empty where they have none.
    pub columns: Vec<String>,
    /// The types of the first fields. A typed field holds its value's canonical text. `None` stands for an untyped
    /// field, as all later ones are: it holds any bytes, which each step reads as it needs to.
    pub types: Vec<Option<Type>>,
    /// Whether a field may be null. It is always set where there are types.
    pub has_nulls: bool,
    /// The paths and types of the nested values that the job names, such as `req.path`. They can be located by name, but
    /// are not among the record's fields.
    pub nested: Vec<(String, Option<Type>)>,
    /// The columns that `--types` has made of nested values, and whose names are thus paths.
    pub path_columns: Vec<String>,
    /// Whether the record's text is more than its fields with separators between them, as JSON or a line that a pattern
    /// has matched is. Such text cannot be made again from the fields, so it is kept.
    pub has_own_syntax: bool,
    /// Whether `columns` names every field, so that a record with fewer fields lacks the last columns.
    pub is_complete: bool,
    /// The number of fields, where they have no names and every record is known to have that many.
    pub width: Option<usize>,
    /// How many of a row's last cells a step has appended to its text. The default writer writes them after the text.
    pub appended_cells: usize,
    /// Whether the default writer leaves tabs as they are, instead of spelling them as `\t`: in the appended cells, or in
    /// all cells if none is appended.
    pub keeps_tabs: bool,
    /// What else the default writer must know to write fields that are read back as they are.
    pub spelling: Spelling,
    /// The names and values of the facts that a plugin can ask for, and that hold for every such record.
    pub facts: Vec<(String, String)>,
    /// What messages call such records, in the plural. It is needed only beside other schemas.
    pub label: String,
}

impl Schema {
    /// Returns the position of `field` in records of this schema.
    pub fn position(&self, field: &Field) -> Result<Position> {
        if let Field::Column(name) = field
            && let Some(index) = self.nested.iter().position(|(path, _)| path == name)
        {
            return Ok(Position::of_nested(index));
        }
        let position = field.resolve(&self.columns)?;
        // If it were counted from its own end, a short record would supply another column.
        let column = self.known_width().and_then(|width| position.index(width));
        Ok(column.map_or(position, Position::of_index))
    }

    /// Returns the number of columns, if no record has more fields than that.
    pub fn known_width(&self) -> Option<usize> {
        self.width.or(self.is_complete.then_some(self.columns.len()))
    }

    /// Whether the records of both schemas are known to have the same columns, as after a step has selected them.
    pub fn has_same_columns(&self, other: &Self) -> bool {
        self.known_width().is_some_and(|width| other.known_width() == Some(width))
            && (&self.columns, &self.types) == (&other.columns, &other.types)
    }

    /// Returns the name of the column or the path of the nested value at `position`, if it has one.
    pub fn name_at(&self, position: Position) -> Option<&str> {
        let nested = position.nested_index().and_then(|index| self.nested.get(index));
        nested
            .map(|(path, _)| path)
            .or_else(|| self.columns.get(position.index(self.columns.len())?))
            .map(String::as_str)
    }

    /// Returns the type of the field at `position`, or `None` if it is untyped or may be any of several columns.
    pub fn type_at(&self, position: Position) -> Option<Type> {
        match position.nested_index() {
            Some(index) => self.nested.get(index)?.1,
            None if position.0.is_positive() => *self.types.get(position.index(usize::MAX)?)?,
            None => *self.types.get(position.index(self.columns.len())?)?,
        }
    }
}

/// All the schemas that records have at one point of a job. The input gives the first such set, and each step makes
/// the next from the one before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schemas {
    /// The ids in use. The first is that of the primary schema.
    ids: Vec<SchemaId>,
    by_id: BySchema<Schema>,
    /// What the default writer starts each file with, line feed included. It describes records as they were read, so
    /// a step that changes their columns leaves it empty.
    pub header: Vec<u8>,
    /// How `header` is split into fields.
    pub header_dialect: Dialect,
    /// The job properties that tell plugins about these records.
    pub properties: Vec<(String, String)>,
    /// What to tell a user who sends records of several schemas to a file that can have only one set of columns.
    pub advice_if_mixed: String,
}

impl Default for Schemas {
    fn default() -> Self {
        Self::single(Schema::default())
    }
}

impl Schemas {
    /// Describes records that all have `schema`, under the default id.
    pub fn single(schema: Schema) -> Self {
        Self::new((SchemaId::DEFAULT, schema), [])
    }

    pub fn new(primary: (SchemaId, Schema), others: impl IntoIterator<Item = (SchemaId, Schema)>) -> Self {
        let (mut ids, mut by_id) = (Vec::new(), BySchema::<Schema>::default());
        for (id, schema) in std::iter::once(primary).chain(others) {
            ids.push(id);
            by_id.0[id.index()] = schema;
        }
        let (header, header_dialect, properties, advice_if_mixed) = Default::default();
        Self { ids, by_id, header, header_dialect, properties, advice_if_mixed }
    }

    /// Returns these schemas, each changed by `change`, under the same ids.
    pub fn map(&self, change: impl Fn(&Schema) -> Schema) -> Self {
        Self { by_id: self.tabulate(change), ..self.clone() }
    }

    /// Returns the schema whose columns count as the job's. A field that the user names must be in this one.
    pub fn primary(&self) -> &Schema {
        &self[self.ids[0]]
    }

    /// Returns the ids in use, with that of the primary schema first.
    pub fn ids(&self) -> impl Iterator<Item = SchemaId> + Clone {
        self.ids.iter().copied()
    }

    /// Returns the schemas that are in `set`, with the primary one first if it is among them.
    pub fn among(&self, set: SchemaSet) -> impl Iterator<Item = &Schema> {
        self.ids.iter().filter(move |&&id| set.contains(id)).map(|&id| &self[id])
    }

    /// Works out a value for each schema, so that a loop over rows only has to look it up.
    pub fn tabulate<T>(&self, value_of: impl Fn(&Schema) -> T) -> BySchema<T> {
        BySchema(self.by_id.0.each_ref().map(value_of))
    }

    /// Returns what `change` makes of each schema, under the same ids and with the same properties.
    pub fn with_other_columns(&self, change: impl Fn(&Schema) -> Schema) -> Self {
        let mut changed = Self { header: Vec::new(), ..self.clone() };
        self.ids.iter().for_each(|&id| changed.by_id.0[id.index()] = change(&self[id]));
        changed
    }

    /// Like `locate`, but a typed field is missing from the schemas in which its position holds another type, as a named
    /// one is from those that lack the name. It therefore keeps its type.
    pub fn locate_with_type(&self, field: &Field) -> Result<Locator> {
        let primary = self.primary().position(field)?;
        let kind = self.primary().type_at(primary);
        let find =
            |schema: &Schema| schema.position(field).ok().filter(|&it| kind.is_none() || schema.type_at(it) == kind);
        Ok(Locator { primary, by_schema: self.tabulate(find) })
    }

    /// Returns the type of the field that `locator` finds, if all schemas that have the field agree on one.
    pub fn type_of(&self, locator: &Locator) -> Option<Type> {
        let kind = self.ids().find_map(|id| Some(self[id].type_at(locator.by_schema[id]?)))?;
        let agrees = |&id: &SchemaId| locator.by_schema[id].is_none_or(|position| self[id].type_at(position) == kind);
        kind.filter(|_| self.ids.iter().all(agrees))
    }

    /// Returns whether any schema names its columns.
    pub fn has_names(&self) -> bool {
        self.ids.iter().any(|&id| !self[id].columns.is_empty())
    }

    /// Returns the value of the job property `name`.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Whether the user has given `--decimal-mark`.
    pub fn is_mark_stated(&self) -> bool {
        self.property("decimal-mark-stated").is_some()
    }

    /// Finds a column that the primary schema lacks and another has.
    pub fn locate_in_others(&self, name: &str) -> Option<Locator> {
        let by_schema = self.tabulate(|schema| Position::of_column(name, &schema.columns).ok());
        let is_found = by_schema[self.ids[0]].is_none() && self.ids().any(|id| by_schema[id].is_some());
        is_found.then_some(Locator { primary: Position::ABSENT, by_schema })
    }

    /// Finds `field` in every schema. It is an error if the primary one lacks it.
    pub fn locate(&self, field: &Field) -> Result<Locator> {
        Ok(Locator {
            primary: self.primary().position(field)?,
            by_schema: self.tabulate(|schema| schema.position(field).ok()),
        })
    }
}

/// An id that is not in use has an empty schema.
impl Index<SchemaId> for Schemas {
    type Output = Schema;

    #[inline(always)]
    fn index(&self, id: SchemaId) -> &Schema {
        &self.by_id[id]
    }
}

/// A value for each schema id.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BySchema<T>([T; MAX_SCHEMAS]);

impl<T> BySchema<T> {
    pub fn from_fn(value_of: impl Fn(SchemaId) -> T) -> Self {
        Self(std::array::from_fn(|index| value_of(SchemaId(index as u8))))
    }
}

impl<T> Index<SchemaId> for BySchema<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: SchemaId) -> &T {
        &self.0[id.index()]
    }
}

/// Where one field is in the records of each schema.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Locator {
    /// Its position in the primary schema, which is how messages name the field. It is `Position::ABSENT` if only
    /// other schemas have the field.
    pub primary: Position,
    /// It is `None` for a schema that has no such column.
    pub by_schema: BySchema<Option<Position>>,
}

/// The schemas that occur among some records.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SchemaSet(u8);

impl SchemaSet {
    #[inline(always)]
    pub fn of(id: SchemaId) -> Self {
        Self(1 << id.index())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn contains(self, id: SchemaId) -> bool {
        self.0 & Self::of(id).0 != 0
    }
}

impl BitOrAssign for SchemaSet {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
