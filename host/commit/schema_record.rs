//! The manifest's record of the format and the columns of a run's files, and the differences between such records.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::base::quote;
use crate::output::UnnamedFields;
use crate::plugin::{FileColumn, FileSchema};
use crate::record::{ColumnType, Field, Position};

/// A `FileSchema` as the manifest stores it. Each list is one text, so that the records of thousands of runs are cheap
/// to hold and to compare. A list has `;` between its items, in which `%` is written `%25` and `;` is written `%3B`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaRecord {
    pub format: String,
    /// A list of `NAME=VALUE`, in the order of the names.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    options: String,
    /// A list of `NAME:TYPE`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    columns: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_position: bool,
    /// One `NAME:TYPE`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    extra_columns: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unnamed: Option<UnnamedFields>,
}

/// The id of a run, and its record.
pub type RunSchema<'a> = (&'a str, &'a SchemaRecord);

impl SchemaRecord {
    pub fn new(
        FileSchema { format, options, columns, by_position, extra_columns }: &FileSchema,
        unnamed: Option<UnnamedFields>,
    ) -> Self {
        let column = |FileColumn { name, kind }: &FileColumn| format!("{name}:{kind}");
        Self {
            format: format.clone(),
            options: join(options.iter().map(|(name, value)| format!("{name}={value}"))),
            columns: join(columns.iter().map(column)),
            by_position: *by_position,
            extra_columns: join(extra_columns.iter().map(column)),
            unnamed,
        }
    }

    /// Returns whether there are columns, and all have the names that a field without one gets.
    pub fn has_only_numbered_columns(&self) -> bool {
        let columns = Columns::of(self);
        !columns.list.is_empty() && columns.list.iter().all(|(name, _)| columns.number_in(name).is_some())
    }

    /// Returns how this record differs from those of `runs`, which are in order from the latest.
    ///
    /// The latest run sets the format, and the latest that has any sets the columns. A column's type is that of the
    /// latest run which has the column. A change that was forced therefore holds from then on.
    pub fn differences<'a>(&self, runs: &[RunSchema<'a>]) -> Vec<Difference<'a>> {
        let Some(&(run, latest)) = runs.first().filter(|(_, latest)| *latest != self) else { return Vec::new() };
        if self.format != latest.format {
            return vec![Difference { run, what: What::Format(self.format.clone(), latest.format.clone()) }];
        }
        let alike = &runs[..runs.iter().take_while(|(_, record)| record.format == self.format).count()];
        let (naming_run, naming) = self.latest_with_columns(runs).unwrap_or(runs[0]);
        let (ours, theirs) = (Columns::of(self), Columns::of(naming));
        let mut differences =
            Vec::from_iter(self.other_options(latest).into_iter().map(|what| Difference { run, what }));
        let lost = ours.lost_from(&theirs, self.by_position);
        differences.extend(lost.into_iter().map(|what| Difference { run: naming_run, what }));
        differences.extend(self.other_numbering(alike));

        let mut seen = HashSet::new();
        let names = ours.list.iter().chain(&theirs.list).map(|(name, _)| name).filter(|name| seen.insert(*name));
        let mut unsettled = Vec::from_iter(names.filter_map(|name| Some((name, ours.type_of(name)?))));
        let mut compared = HashSet::new();
        for &(run, record) in runs.iter().filter(|(_, it)| it.format == self.format && compared.insert(&it.columns)) {
            if unsettled.is_empty() {
                break;
            }
            let earlier = Columns::of(record);
            unsettled.retain(|&(name, now)| {
                let Some(before) = earlier.type_of(name) else { return true };
                if before != now {
                    let field = ours.number_in(name).map_or_else(
                        || Field::Column(name.clone()),
                        |number| Field::Position(Position::of_index(number - 1)),
                    );
                    let what = What::Type { name: name.clone(), field, now: now.to_owned(), before: before.to_owned() };
                    differences.push(Difference { run, what });
                }
                false
            });
        }
        differences
    }

    /// Returns the columns that the latest of `runs` to name any does not have, with the id of that run.
    pub fn new_columns<'a>(&self, runs: &[RunSchema<'a>]) -> Option<(&'a str, Vec<String>)> {
        let (run, naming) = self.latest_with_columns(runs).filter(|(_, it)| it.columns != self.columns)?;
        let theirs = Columns::of(naming);
        let names = Columns::of(self).list.into_iter().map(|(name, _)| name);
        let new = Vec::from_iter(names.filter(|name| theirs.type_of(name).is_none()));
        (!new.is_empty()).then_some((run, new))
    }

    /// Returns the latest run that names its columns, among those since the last run in another format.
    fn latest_with_columns<'a>(&self, runs: &[RunSchema<'a>]) -> Option<RunSchema<'a>> {
        let mut alike = runs.iter().copied().take_while(|(_, record)| record.format == self.format);
        alike.find(|(_, record)| !record.columns.is_empty())
    }

    /// Returns a sign that fields without names have other numbers than in the files of `runs`.
    fn other_numbering<'a>(&self, runs: &[RunSchema<'a>]) -> Option<Difference<'a>> {
        let omitted = |record: &Self| record.unnamed.as_ref().map(|fields| fields.omitted.clone());
        let &(run, latest) = runs.first()?;
        if let Some((now, before)) = omitted(self).zip(omitted(latest)).filter(|(now, before)| now != before) {
            return Some(Difference { run, what: What::Omitted { now, before } });
        }
        let (now, is_fixed) = self.width()?;
        let is_alike = |record: &Self| record.unnamed.is_none() || omitted(record) == omitted(latest);
        let mut alike = runs.iter().take_while(|(_, record)| latest.unnamed.is_none() || is_alike(record));
        let (run, earlier, (before, was_fixed)) = alike.find_map(|&(run, it)| Some((run, it, it.width()?)))?;
        // An input that has grown wider is taken to have new fields at its end. A job that picks its fields may have
        // put them anywhere.
        let differs = now < before || (now > before && (is_fixed || was_fixed));
        (differs && (self.unnamed.is_some() || earlier.unnamed.is_some()))
            .then_some(Difference { run, what: What::Width { now, before } })
    }

    /// Returns the number of fields that readers find by their positions, and whether the job set it.
    fn width(&self) -> Option<(usize, bool)> {
        match &self.unnamed {
            Some(fields) => Some((fields.width?, fields.is_fixed)),
            None => (self.by_position && !self.columns.is_empty()).then(|| (self.columns.split(';').count(), false)),
        }
    }

    /// Compares the options that both records have, so that a later version of a plugin can declare more.
    fn other_options(&self, earlier: &Self) -> Vec<What> {
        let options = |record: &Self| BTreeMap::from_iter(split(&record.options, |item| item.split_once('=')));
        let mut earlier = options(earlier);
        let compare = |(name, now): (String, String)| {
            earlier.remove(&name).filter(|before| *before != now).map(|before| What::Option { name, now, before })
        };
        options(self).into_iter().filter_map(compare).collect()
    }
}

fn join(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items.map(|item| item.replace('%', "%25").replace(';', "%3B"))).join(";")
}

/// Returns the items of `list`, each cut in two by `cut`.
fn split(list: &str, cut: fn(&str) -> Option<(&str, &str)>) -> impl Iterator<Item = (String, String)> {
    let unescape = |text: &str| text.replace("%3B", ";").replace("%25", "%");
    list.split(';').filter_map(cut).map(move |(left, right)| (unescape(left), unescape(right)))
}

/// The names and types in a record.
struct Columns {
    list: Vec<(String, String)>,
    /// The index of the first column of each name.
    indices: HashMap<String, usize>,
    extra: Option<(String, String)>,
}

impl Columns {
    fn of(record: &SchemaRecord) -> Self {
        let parse = |list| split(list, |item| item.rsplit_once(':'));
        let list = Vec::from_iter(parse(&record.columns));
        let indices = list.iter().enumerate().rev().map(|(index, (name, _))| (name.clone(), index)).collect();
        Self { list, indices, extra: parse(&record.extra_columns).next() }
    }

    /// Returns the field's number, from 1, if `name` has the form of an extra column's.
    fn number_in(&self, name: &str) -> Option<usize> {
        let number: i32 = name.strip_prefix(&self.extra.as_ref()?.0)?.parse().ok()?;
        usize::try_from(number).ok().filter(|&number| number > 0)
    }

    /// Returns `None` if the files cannot have a column called `name`.
    fn type_of(&self, name: &str) -> Option<&str> {
        let extra = || self.extra.as_ref().filter(|_| self.number_in(name).is_some_and(|it| it > self.list.len()));
        self.indices.get(name).map(|&index| &self.list[index]).or_else(extra).map(|(_, kind)| kind.as_str())
    }

    /// Returns the columns of `earlier` that a reader would not find among these. Unknown columns lack nothing.
    fn lost_from(&self, earlier: &Self, by_position: bool) -> Vec<What> {
        let check = |(before, (name, _)): (usize, &(String, String))| match self.indices.get(name) {
            None if self.type_of(name).is_none() => Some(What::Missing(name.clone())),
            Some(&now) if by_position && self.list.get(before).is_none_or(|(there, _)| there != name) => {
                Some(What::Moved { name: name.clone(), now, before })
            }
            _ => None,
        };
        earlier.list.iter().enumerate().filter(|_| !self.list.is_empty()).filter_map(check).collect()
    }
}

/// One way in which a job's files differ from those of `run`.
pub struct Difference<'a> {
    run: &'a str,
    what: What,
}

enum What {
    /// The job's format, and the run's.
    Format(String, String),
    Option {
        name: String,
        now: String,
        before: String,
    },
    Missing(String),
    Width {
        now: usize,
        before: usize,
    },
    Omitted {
        now: BTreeSet<i32>,
        before: BTreeSet<i32>,
    },
    /// The positions count from 0.
    Moved {
        name: String,
        now: usize,
        before: usize,
    },
    /// `field` is how `--types` names the column.
    Type {
        name: String,
        field: Field,
        now: String,
        before: String,
    },
}

impl Difference<'_> {
    /// Whether the difference may come only of the job's columns having no names.
    pub fn may_come_of_no_names(&self) -> bool {
        matches!(self.what, What::Option { .. } | What::Missing(_))
    }

    pub fn is_of_type(&self) -> bool {
        matches!(self.what, What::Type { .. })
    }

    /// Returns what to add to the description, to tell how the job can match the files.
    pub fn advice(&self) -> Option<String> {
        let What::Type { field, before, .. } = &self.what else { return None };
        let flag = ColumnType { field: field.clone(), kind: before.parse().ok()? }.flag();
        Some(format!("; give {flag} to match them, or change the cast or the plugin's setting that types it"))
    }
}

impl Display for Difference<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut contrast = |subject: &str, now: &str, before: &str| {
            write!(formatter, "{subject} is {now} in this job, and {before} in the files of {}", self.run)
        };
        let column = |name: &str| format!("the column {}", quote(name));
        match &self.what {
            What::Format(now, before) => contrast("the format", now, before),
            What::Option { name, now, before } => contrast(&format!("the option {name}"), &quote(now), &quote(before)),
            What::Missing(name) => contrast(&column(name), "missing", "present"),
            What::Width { now, before } => contrast("the number of fields", &now.to_string(), &before.to_string()),
            What::Omitted { now, before } => {
                let [now, before] = [now, before].map(|numbers| {
                    let fields = Vec::from_iter(numbers.iter().map(|number| format!("field {number}")));
                    if fields.is_empty() { "nothing".to_owned() } else { fields.join(" and ") }
                });
                contrast("what is left out of each record", &now, &before)
            }
            What::Moved { name, now, before } => {
                contrast(&column(name), &format!("field {}", now + 1), &format!("field {}", before + 1))
            }
            What::Type { name, now, before, .. } => {
                let [now, shown] = [now, before].map(|kind| if kind.is_empty() { "untyped" } else { kind.as_str() });
                contrast(&column(name), now, shown)
            }
        }
    }
}
