//! Declaring settings, and reading them as typed values.

use std::fmt::Display;
use std::str::FromStr;

use crate::{Field, Result};

/// The widest range that a list of fields may hold, so that `1-2000000000` is refused rather than built.
const MAX_RANGE: i32 = 10_000;

/// Something that a user sets with `-D plugin.name=value`.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub(crate) name: &'static str,
    pub(crate) default: Option<&'static str>,
    pub(crate) help: &'static str,
}

impl Setting {
    /// A setting without a default.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, default: None, help }
    }

    /// Gives the setting a default, written as a user would write it.
    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }
}

/// The user's values, and the defaults of the other settings.
#[derive(Debug)]
pub struct Settings {
    pub(crate) plugin: &'static str,
    pub(crate) values: Vec<(String, String)>,
}

impl Settings {
    /// Reads a value as any `FromStr` type, such as `String`, `bool`, [`Size`], [`Field`] or [`Fields`].
    /// The error names the setting, whether it is malformed or has no value.
    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| format!("{name} is not set; add -D {}.{name}=VALUE", self.plugin).into())
    }

    /// Like [`get`](Self::get), for a setting that may be left out.
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let Some((_, value)) = self.values.iter().find(|(key, _)| key == name) else { return Ok(None) };
        value.parse().map(Some).map_err(|error| format!("{}.{name}={value}: {error}", self.plugin).into())
    }
}

/// A number of bytes, read as the host reads one: `1G` and `1GiB` are powers of 1024, and `1GB` a power of 1000.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let config = parse_size::Config::new();
        let config = if text.ends_with(['B', 'b']) { config } else { config.with_binary() };
        match config.parse_size(text) {
            Ok(size) if size > 0 && !text.contains(',') => Ok(Self(size)),
            _ => Err("expected a size above zero, such as 64MiB, 1G or 4096"),
        }
    }
}

/// Reads a field's number, from 1 or from the end as -1, or a column's name.
impl FromStr for Field {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match (text.trim(), text.trim().parse()) {
            (_, Ok(0)) => Err("fields count from 1, or from the end as -1"),
            (_, Ok(number)) => Ok(Self::Index(number)),
            ("", _) => Err("expected a field's number or a column's name"),
            (name, _) => Ok(Self::Column(name.to_owned())),
        }
    }
}

/// A list of fields, such as `1,3-7,name`.
#[derive(Clone, Debug)]
pub struct Fields(pub Vec<Field>);

impl FromStr for Fields {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let mut fields = Vec::new();
        for item in text.split(',').map(str::trim) {
            let range = item.split_once('-').and_then(|(first, last)| Some((first.parse::<i32>().ok()?, last)));
            match range.map(|(first, last)| (first, last.is_empty(), last.parse::<i32>())) {
                Some((first, _, Ok(last))) if (1..=last).contains(&first) && last - first < MAX_RANGE => {
                    fields.extend((first..=last).map(Field::Index));
                }
                Some((_, true, _) | (_, _, Ok(_))) => {
                    return Err(format!("{item} is no range; write one such as 3-7, of up to {MAX_RANGE} fields"));
                }
                _ => fields.push(item.parse()?),
            }
        }
        Ok(Self(fields))
    }
}
