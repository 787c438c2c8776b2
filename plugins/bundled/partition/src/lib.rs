//! Makes Hive directories, such as `day=2016-09-30/cell=042`, from the values of fields.

mod clock;
mod hive;
mod level;
mod readers;
#[path = "../../../../host/base/time_forms.rs"]
mod time_forms;
#[path = "../../../../host/base/time_zone.rs"]
mod time_zone;
#[path = "../../../../host/base/timestamp.rs"]
mod timestamp;
#[path = "../../../../host/base/zone.rs"]
mod zone;

use chrono::{Datelike, NaiveDateTime, Timelike};
use clock::Clock;
use level::{Level, Period, parse_levels};
use outform_sdk::{Field, Job, Plugin, Record, Result, Router, Routes, Selection, Setting, Settings, Target};
use outform_values::{JobTypes, Warning, decimal, value};

/// The longest name that common file systems give a directory, in bytes.
const MAX_NAME: usize = 255;
/// Leaves room for a file's name in the 768 bytes that the host allows a path.
const MAX_PATH: usize = 640;
/// The length of a canonical timestamp up to its fraction. The zone that follows is always UTC.
const SECOND_LEN: usize = "2016-09-30T23:59:59".len();

struct Partition {
    levels: Vec<Level>,
    clock: Clock,
    /// Whether a missing field is a null, and not the sign of a short record.
    has_nulls: bool,
    /// Whether the files keep the fields whose whole values are in the path.
    keeps: bool,
    /// For each level, the warning of an empty text, where only the file could have told that from a null.
    empty_texts: Vec<Option<Warning>>,
    /// For each level, the second of its latest timestamp and what that added to the path. Logs have many records to a
    /// second.
    latest_times: Vec<([u8; SECOND_LEN], String)>,
    /// The latest record's, kept for its allocation.
    directory: String,
    /// Whether `directory` is whole, and is that of any record with the seconds in `latest_times`.
    is_reusable: bool,
}

impl Plugin for Partition {
    const SETTINGS: &[Setting] = &[
        Setting::new(
            "by",
            "A list of [NAME=]FIELD, such as cell,time:hour. A time takes :day or :hour; @job is the job's",
        ),
        Setting::new(
            "time-format",
            "How times are written: `auto` for the usual forms, `epoch`, or a strftime pattern",
        )
        .default("auto"),
        Setting::new("offset", "Where days start, such as +08:00 or Europe/Paris, in place of --time-zone"),
        Setting::new("keep", "Whether the files keep each field whose whole value is in the path").default("true"),
    ];

    fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let by: String = settings.get("by")?;
        let types = JobTypes::new(job);
        let levels = parse_levels(&by, &job.columns, &types).map_err(|error| format!("partition.by={by}: {error}"))?;
        let (clock, keeps, has_nulls) = (Clock::new(job, settings)?, settings.get::<bool>("keep")?, types.has_nulls);
        if !keeps {
            readers::check_numbered_names(&levels, job)?;
        }
        readers::warn_of_clashes(&levels, keeps, job);
        // The path of a nested value names no column, and the value stays in the file.
        let is_nested =
            |field: &Field| matches!(field, Field::Column(_)) && JobTypes::index_of(field, &job.columns).is_none();
        let is_lost = |level: &Level| !keeps && level.is_whole && !level.field.as_ref().is_none_or(is_nested);
        let empty_texts = levels.iter().map(|level| (has_nulls && is_lost(level)).then(Warning::new)).collect();
        let latest_times = vec![Default::default(); levels.len()];
        Ok(Self {
            levels,
            clock,
            has_nulls,
            keeps,
            empty_texts,
            latest_times,
            directory: String::new(),
            is_reusable: false,
        })
    }

    fn one_writer(&self) -> bool {
        true
    }
}

impl Router for Partition {
    fn select(&self) -> Selection {
        Selection::Fields(self.levels.iter().filter_map(|level| level.field.clone()).collect())
    }

    fn omit(&self) -> Vec<usize> {
        let selected = self.levels.iter().filter(|level| level.field.is_some()).enumerate();
        selected.filter(|(_, level)| level.is_whole && !self.keeps).map(|(place, _)| place).collect()
    }

    fn route(&mut self, record: Record, routes: &mut Routes) -> Result<()> {
        if !(self.is_reusable && self.has_latest_times(record)) {
            self.make_directory(record)?;
        }
        routes.send(Target::directory(&self.directory));
        Ok(())
    }
}

impl Partition {
    #[inline(always)]
    fn has_latest_times(&self, record: Record) -> bool {
        let latest = self.levels.iter().zip(&self.latest_times).filter(|(level, _)| level.field.is_some());
        latest
            .zip(record.iter())
            .all(|((_, (latest, _)), value)| value.first_chunk().is_some_and(|it| is_same(it, latest)))
    }

    /// Sets `directory` to the record's. The error rejects the record.
    fn make_directory(&mut self, record: Record) -> Result<()> {
        let directory = &mut self.directory;
        directory.clear();
        self.is_reusable = false;
        let (mut selected, mut times) = (0, 0);
        for ((level, empty_text), latest) in self.levels.iter().zip(&self.empty_texts).zip(&mut self.latest_times) {
            let start = directory.len();
            directory.push_str(&level.label);
            let name = &level.label[..level.label.len() - 1];
            if level.field.is_none() {
                push_time(Some(self.clock.job_time), level.period, directory);
            } else {
                let value = record.get(selected);
                if let (Some(b""), Some(warning)) = (value, empty_text) {
                    warning.give(format_args!(
                        "some values of {:?} are empty text, which shares a directory with null and so will be read as \
                         null; give --null '' if that is meant, or else partition.keep=true and a level of another name",
                        level.name
                    ));
                }
                let value = value.or(self.has_nulls.then_some(b""));
                let value = value.ok_or_else(|| format!("the record has no field for {name}"))?;
                selected += 1;
                if let Some(second) = value.first_chunk().filter(|_| level.period.is_some() && level.is_typed_time) {
                    if !is_same(second, &latest.0) {
                        let time = self.clock.read(value, true)?;
                        latest.0 = *second;
                        latest.1.clear();
                        push_time(Some(time), level.period, &mut latest.1);
                    }
                    directory.push_str(&latest.1);
                    times += 1;
                } else if level.period.is_some() {
                    let time = Some(value.trim_ascii()).filter(|text| !text.is_empty());
                    push_time(
                        time.map(|text| self.clock.read(text, level.is_typed_time)).transpose()?,
                        level.period,
                        directory,
                    );
                } else {
                    hive::push_value(value, directory);
                }
            }
            if directory.len() - start > MAX_NAME {
                return Err(format!("the value of {name} makes a directory's name of over {MAX_NAME} bytes").into());
            }
            directory.push('/');
        }
        directory.pop();
        if directory.len() > MAX_PATH {
            return Err(format!("the values make a directory's path of over {MAX_PATH} bytes").into());
        }
        self.is_reusable = times == selected;
        Ok(())
    }
}

/// Compares whole words, where `==` calls a `memcmp` that takes a byte at a time.
#[inline(always)]
fn is_same(one: &[u8; SECOND_LEN], other: &[u8; SECOND_LEN]) -> bool {
    let word = |bytes: &[u8; SECOND_LEN], at: usize| bytes[at..].first_chunk().copied().map(u64::from_le_bytes);
    [0, 8, SECOND_LEN - 8].into_iter().all(|at| word(one, at) == word(other, at))
}

fn push_time(time: Option<NaiveDateTime>, period: Option<Period>, directory: &mut String) {
    let Some(time) = time else {
        directory.push_str(hive::DEFAULT_PARTITION);
        return directory
            .extend(["/hour=", hive::DEFAULT_PARTITION].into_iter().filter(|_| period == Some(Period::Hour)));
    };
    let mut text = *b"0000-00-00/hour=00";
    let year = time.year().unsigned_abs();
    for (at, number) in [(0, year / 100), (2, year), (5, time.month()), (8, time.day()), (16, time.hour())] {
        text[at] += (number / 10 % 10) as u8;
        text[at + 1] += (number % 10) as u8;
    }
    let text = if period == Some(Period::Hour) { &text[..] } else { &text[.."0000-00-00".len()] };
    directory.push_str(str::from_utf8(text).unwrap_or_default());
}

outform_sdk::export!(Partition: Router);
