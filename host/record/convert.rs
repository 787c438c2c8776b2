//! Reads text, as people and programs write it, as a value of a type.

use std::sync::Once;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use serde::de::IgnoredAny;

use super::written_time;
use crate::base::decimal::{self, Decimal, Ungrouped};
use crate::base::timestamp::{self, Doubt, Fault, Format, Moment, Surroundings};
use crate::base::value::{self, Type, Value};
use crate::base::{Context, Error, Result, TimeZone, quote};

/// How a text's numbers are written.
#[derive(Clone, Copy, Default)]
pub struct Notation {
    /// Whether a comma in a number is its decimal mark.
    pub decimal_comma: bool,
    /// Whether the user has stated the decimal mark, so that the other mark can only separate thousands.
    pub is_stated: bool,
    /// Whether a program wrote the value in a typed format, such as JSON. A number then has no marks of thousands, and
    /// an instant may stand for a date.
    pub is_plain: bool,
}

impl Notation {
    /// Returns the number that an untyped `text` counts as when it is put in order. `buffer` may hold its digits.
    #[inline]
    pub fn number_in<'a>(self, text: &'a [u8], buffer: &'a mut Ungrouped) -> Option<Decimal<'a>> {
        match Decimal::parse(text, self.decimal_comma) {
            None if self.is_stated => decimal::parse_grouped(text, self.decimal_comma, buffer),
            number => number,
        }
    }

    /// Returns what to add to the reason to reject `text` as a number. It does not ask for a mark that has been stated.
    #[cold]
    pub fn advice(self, text: &[u8]) -> String {
        if self.is_stated && !decimal::looks_null(text) { String::new() } else { decimal::advice(text) }
    }

    /// Returns the reason to reject a number that [may be grouped](Decimal::may_be_grouped), with a remedy for either
    /// meaning of its point. `declared` is the type that `--types` gives it.
    #[cold]
    pub fn ambiguity(text: &[u8], declared: Option<Type>) -> String {
        let remedy = match declared {
            Some(Type::Int) => "give --decimal-mark comma".to_owned(),
            Some(kind) => format!("drop its type from --types, and use replace(COLUMN, '.', '')::{kind} in --select"),
            None => "remove it first, as in replace(COLUMN, '.', '')::decimal(18,2)".to_owned(),
        };
        format!("{}; if it marks thousands, {remedy}", decimal::ambiguity(&quote(text)))
    }
}

/// Converts text to values, with a job's zone and time. All threads share one, which gives each warning once.
pub struct Converter {
    format: Format,
    surroundings: Surroundings,
    context: Context,
    /// One for each `Doubt`, and the last for a change of the clocks of `--time-zone`.
    warnings: [Once; 5],
}

impl Converter {
    /// `zone` is the value of `--time-zone`, and `time` is the job's time in RFC 3339.
    pub fn new(zone: Option<&str>, time: &str, context: &Context) -> Result<Self> {
        let zone = zone
            .map(str::parse::<TimeZone>)
            .transpose()
            .map_err(|cause| Error::usage(format!("--time-zone: {cause}")))?;
        let now =
            DateTime::parse_from_rfc3339(time).map_err(|cause| Error::usage(format!("the job's time: {cause}")))?;
        Ok(Self {
            format: Format::auto(),
            surroundings: Surroundings { zone, now: now.naive_local() },
            context: context.clone(),
            warnings: [const { Once::new() }; _],
        })
    }

    /// Returns the value of `field`. The error is the reason to reject its record, and follows the column's name.
    #[inline]
    pub fn convert(&self, field: &[u8], kind: Type, notation: Notation) -> Result<Value, String> {
        let value = match (kind, decimal::trim(field)) {
            (Type::Bytes, _) => Some(Value::Verbatim),
            (Type::Text, _) => str::from_utf8(field).ok().map(|_| Value::Verbatim),
            (Type::Json, []) => Some(Value::Null),
            (Type::Json, _) => is_json(field).then_some(Value::Verbatim),
            (_, text) if kind.is_absent(text) => Some(Value::Null),
            (Type::Bool, text) => value::parse_bool(text).or_else(|| bool_in_words(text)),
            (Type::Date, text) => self.date(text, notation.is_plain)?,
            (Type::Timestamp | Type::TimestampNanos, text) => self.timestamp(text)?,
            (_, text) => number(text, kind, notation)?,
        };
        value.ok_or_else(|| mismatch(field, kind, notation))
    }

    /// Returns the instant at which clocks in the job's zone show `local`, if that is in the years 0 to 9999.
    #[inline]
    pub fn instant_of_local(&self, local: NaiveDateTime) -> Option<Value> {
        let Some(zone) = &self.surroundings.zone else { return instant(local) };
        let (offset, is_doubtful) = zone.offset_of_local(local);
        if is_doubtful {
            self.warnings[4].call_once(|| {
                self.context.warn(
                    "some times name no zone, and are in an hour that the clocks of --time-zone skip or repeat; \
                     they are read at the offset before the change",
                );
            });
        }
        instant(local.checked_sub_offset(offset)?)
    }

    fn date(&self, text: &[u8], takes_instants: bool) -> Result<Option<Value>, String> {
        let day_of = |local: NaiveDateTime| (local.time() == NaiveTime::MIN).then_some(local.date());
        let date = if text.len() == "20160930".len() && text.iter().all(u8::is_ascii_digit) {
            value::small_number(text).and_then(timestamp::date_in_digits)
        } else {
            match timestamp::parse(text, &self.format, &self.surroundings) {
                Ok((Moment::Local(local), None)) => day_of(local),
                Ok((Moment::Utc(utc), None)) if takes_instants => Some(self.day_starting_at(utc).ok_or_else(|| {
                    let cause = "is not midnight in --time-zone, so it is no date";
                    format!("{} {cause}; to drop its time of day, cast it in --select", quote(text))
                })?),
                _ => written_time::parse(text).and_then(day_of),
            }
        };
        Ok(date.and_then(|date| Value::date(date.to_epoch_days().into())))
    }

    /// Returns the day whose midnight in the job's zone is the instant `utc`, even if the clocks skip that midnight.
    fn day_starting_at(&self, utc: NaiveDateTime) -> Option<NaiveDate> {
        let Some(zone) = &self.surroundings.zone else { return (utc.time() == NaiveTime::MIN).then_some(utc.date()) };
        [utc.date().succ_opt()?, utc.date()].into_iter().find(|day| {
            let midnight = day.and_time(NaiveTime::MIN);
            midnight.checked_sub_offset(zone.offset_of_local(midnight).0) == Some(utc)
        })
    }

    fn timestamp(&self, text: &[u8]) -> Result<Option<Value>, String> {
        let cause = match timestamp::parse(text, &self.format, &self.surroundings) {
            Ok((moment, doubt)) => {
                doubt.inspect(|&doubt| self.warn(doubt));
                return Ok(match moment {
                    Moment::Local(local) => self.instant_of_local(local),
                    Moment::Utc(utc) => instant(utc),
                });
            }
            Err(Fault::Mismatch) => return Ok(written_time::parse(text).and_then(|local| self.instant_of_local(local))),
            Err(Fault::DateInDigits) => "looks like a date in digits, and not like seconds since 1970",
            Err(Fault::UnknownZone) => "names a zone that is unknown or has several meanings; name it with --time-zone",
        };
        Err(format!("{} {cause}", quote(text)))
    }

    #[cold]
    fn warn(&self, doubt: Doubt) {
        let warning = match doubt {
            Doubt::Distant => "some times are after the year 2199; if they should not be, check --types",
            Doubt::PerhapsNotSeconds => {
                "some times are read as seconds since 1970, but look like small counts or like dates in digits; \
                 check --types"
            }
            Doubt::AssumedZone => {
                "some times name a zone that is unknown or has several meanings, and are taken to be in --time-zone"
            }
            Doubt::ClocksChanged => {
                "some times are in an hour that the clocks of their zone skip or repeat; they are read at the offset \
                 before the change"
            }
        };
        self.warnings[doubt as usize].call_once(|| self.context.warn(warning));
    }
}

#[inline]
fn instant(utc: NaiveDateTime) -> Option<Value> {
    // chrono counts a leap second among the nanoseconds of the second before it.
    Value::timestamp(utc.and_utc().timestamp(), utc.and_utc().timestamp_subsec_nanos() % 1_000_000_000)
}

#[inline]
fn number(
    text: &[u8],
    kind: Type,
    Notation { decimal_comma, is_stated, is_plain }: Notation,
) -> Result<Option<Value>, String> {
    match Decimal::parse(text, decimal_comma) {
        // The point of a whole number cannot mark decimals.
        Some(number) if decimal_comma && number.may_be_grouped && is_stated && kind == Type::Int => {
            Ok(kind.convert(Decimal { exponent: 3, ..number }))
        }
        Some(number) if decimal_comma && number.may_be_grouped => Err(Notation::ambiguity(text, Some(kind))),
        Some(number) if kind == Type::Int && number.may_be_thousands() && !(is_stated || is_plain) => {
            Err(decimal::ambiguity_of_thousands(&quote(text)))
        }
        Some(number) => Ok(kind.convert(number)),
        None => {
            let grouped = || kind.convert(decimal::parse_grouped(text, decimal_comma, &mut [0; _])?);
            let non_finite = || value::parse_non_finite(text).filter(|_| kind == Type::Float);
            Ok(is_stated.then(grouped).flatten().or_else(non_finite))
        }
    }
}

/// Parses the `t` and `f` that PostgreSQL and Zeek write, and the `yes` and `no` of people.
fn bool_in_words(text: &[u8]) -> Option<Value> {
    const WORDS: [(&str, bool); 6] =
        [("t", true), ("f", false), ("yes", true), ("no", false), ("y", true), ("n", false)];
    WORDS.iter().find(|(word, _)| text.eq_ignore_ascii_case(word.as_bytes())).map(|&(_, truth)| Value::Bool(truth))
}

fn is_json(field: &[u8]) -> bool {
    str::from_utf8(field).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

#[cold]
fn mismatch(field: &[u8], kind: Type, notation: Notation) -> String {
    let advice = match kind {
        Type::Text => "; name the input's encoding with --encoding, or give the column the type bytes".to_owned(),
        _ if kind != Type::Json && matches!(field, [b'"', .., b'"']) => "; --format csv removes the quotes".to_owned(),
        _ if kind.is_time() && field.starts_with(b"0000-00-00") => {
            format!("; if it stands for no value, as in MySQL, give --null {}", quote(field))
        }
        _ if kind.is_number() || decimal::looks_null(field) => notation.advice(field),
        _ if kind.is_time() => written_time::advice(decimal::trim(field)).to_owned(),
        _ => String::new(),
    };
    format!("{} is not {}{advice}", quote(field), kind.expected())
}
