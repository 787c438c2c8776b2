//! Warns where a level has the name of a column in the files, and other engines would refuse or misread them.

use outform_sdk::{Field, Job, Result};
use outform_values::JobTypes;

use crate::level::{Level, Period};

/// The extensions of the formats that give their columns names, which readers match with those of the directories.
const NAMED_FORMATS: [&str; 5] = [".avro", ".csv", ".json", ".jsonl", ".parquet"];

/// Fails if a level has a name such as `field2` in a job that leaves fields out. A format numbers the unnamed fields
/// that remain, so it would give that name to another, whose values readers would then replace.
pub fn check_numbered_names(levels: &[Level], job: &Job) -> Result<()> {
    let numbers_fields = job.property("extension").is_some_and(|it| it != ".csv" && NAMED_FORMATS.contains(&it));
    let is_numbered = |level: &&Level| {
        level.name.strip_prefix("field").is_some_and(|number| number.parse::<u32>().is_ok())
            && !job.columns.contains(&level.name)
    };
    let Some(Level { name, source, .. }) = levels.iter().find(is_numbered).filter(|_| numbers_fields) else {
        return Ok(());
    };
    Err(format!(
        "with partition.keep=false, the files would give the name {name} to another field; name the level, as in \
         NAME={source}, or name the columns with --header or --columns"
    )
    .into())
}

pub fn warn_of_clashes(levels: &[Level], keeps: bool, job: &Job) {
    let Some(extension) = job.property("extension").filter(|it| NAMED_FORMATS.contains(it)) else { return };
    let columns = job.columns.as_slice();
    let whole_column = |level: &Level| JobTypes::index_of(level.field.as_ref().filter(|_| level.is_whole)?, columns);
    let is_in_files = |index: &usize| keeps || levels.iter().all(|level| whole_column(level) != Some(*index));
    // DuckDB and Spark ignore letter case.
    let namesakes = |name: &str| {
        let name = name.to_lowercase();
        (0..columns.len()).filter(move |&index| columns[index].to_lowercase() == name).filter(is_in_files)
    };

    let mut repeated = Vec::new();
    for level in levels {
        for index in namesakes(&level.name) {
            if whole_column(level) == Some(index) {
                repeated.push((index, level));
            } else {
                let Level { name, source, .. } = level;
                warn_of_replacement(&columns[index], &format!("rename the level, as in {name}_dir={source}"));
            }
        }
    }
    if let Some(index) = namesakes("hour").next().filter(|_| levels.iter().any(|it| it.period == Some(Period::Hour))) {
        warn_of_replacement(&columns[index], "truncate the time to :day, or rename the input's column with --columns");
    }

    let (names, harm): (Vec<_>, _) = match extension {
        ".parquet" => {
            let exact = repeated.iter().filter(|(index, level)| columns[*index] == level.name).map(|(_, level)| *level);
            let unnamed = levels.iter().filter(|level| keeps && is_unnamed_column(level, columns));
            (exact.chain(unnamed).collect(), "pandas and pyarrow cannot read the output")
        }
        ".csv" => {
            // Spark takes the directories' columns out of the schema, so only those after them move.
            let last_other = (0..columns.len()).rfind(|index| repeated.iter().all(|(other, _)| other != index));
            let shifting = repeated.iter().filter(|(index, _)| Some(*index) < last_other).map(|(_, level)| *level);
            (shifting.collect(), "Spark, given a schema, reads the later columns shifted")
        }
        _ => return,
    };
    if !names.is_empty() {
        let names: Vec<_> = names.iter().map(|level| format!("{:?}", level.name)).collect();
        eprintln!(
            "warning: both the directories and the files hold {}, so {harm}; add -D partition.keep=false, or rename \
             the level, as in NAME=FIELD",
            names.join(", ")
        );
    }
}

/// Whether the level has the name that formats give its field for want of another, such as `field5`.
fn is_unnamed_column(level: &Level, columns: &[String]) -> bool {
    let Some(Field::Index(number @ 1..)) = level.field else { return false };
    level.is_whole
        && columns.get(number as usize - 1).is_none_or(String::is_empty)
        && level.name == format!("field{number}")
}

fn warn_of_replacement(column: &str, advice: &str) {
    eprintln!(
        "warning: a level of directories has the name of the column {column:?}, so DuckDB and other readers replace that \
         column's values with the directories'; {advice}"
    );
}
