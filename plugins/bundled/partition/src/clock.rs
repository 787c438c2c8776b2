//! Reading timestamps, as the wall-clock time at one offset from UTC.

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Offset, Utc};
use outform_sdk::{Job, Result, Settings};

pub struct Clock {
    /// `None` for seconds since 1970.
    pattern: Option<Vec<Item<'static>>>,
    format: String,
    offset: FixedOffset,
    pub job_time: NaiveDateTime,
}

impl Clock {
    pub fn new(job: &Job, settings: &Settings) -> Result<Self> {
        let format: String = settings.get("time-format")?;
        let pattern = match StrftimeItems::new(&format).parse_to_owned() {
            _ if format == "epoch" => None,
            Ok(items) if format.contains('%') => Some(items),
            _ => {
                let expected = "expected epoch, or a strftime pattern such as %Y-%m-%d %H:%M:%S";
                return Err(format!("partition.time-format={format}: {expected}").into());
            }
        };
        let offset = settings.optional::<String>("offset")?.map(|text| parse_offset(&text)).transpose()?;
        // Left at its own offset, the job's day is the one that the user gave to --time.
        let job_time = DateTime::parse_from_rfc3339(&job.time)?;
        let job_time = job_time.with_timezone(&offset.unwrap_or(*job_time.offset())).naive_local();
        Ok(Self { pattern, format, offset: offset.unwrap_or(Utc.fix()), job_time })
    }

    /// The error is fit to reject the record with.
    pub fn read(&self, field: &[u8]) -> Result<NaiveDateTime> {
        let time = str::from_utf8(field).ok().and_then(|text| match &self.pattern {
            Some(pattern) => self.read_pattern(text, pattern),
            None => self.read_epoch(text),
        });
        // Milliseconds, or a date in digits, read as seconds would be a time long after these years.
        time.filter(|time| (0..=9999).contains(&time.year())).ok_or_else(|| {
            let shown = String::from_utf8_lossy(&field[..field.len().min(40)]);
            let expected = if self.pattern.is_some() { &self.format } else { "seconds since 1970" };
            format!("the time {shown:?} is not written as {expected}; set partition.time-format").into()
        })
    }

    fn read_epoch(&self, text: &str) -> Option<NaiveDateTime> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let rounds_down = whole.starts_with('-') && fraction.bytes().any(|digit| digit != b'0');
        let seconds = whole.parse::<i64>().ok().filter(|_| fraction.bytes().all(|digit| digit.is_ascii_digit()))?;
        let utc = DateTime::from_timestamp(seconds.checked_sub(rounds_down.into())?, 0)?;
        utc.naive_utc().checked_add_offset(self.offset)
    }

    /// A time that names no offset is taken to be at the partitions' own.
    fn read_pattern(&self, text: &str, pattern: &[Item]) -> Option<NaiveDateTime> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, pattern.iter()).ok()?;
        if parsed.timestamp().is_none() {
            if parsed.hour_mod_12().is_none() {
                parsed.set_hour(0).ok()?;
            }
            if parsed.minute().is_none() {
                parsed.set_minute(0).ok()?;
            }
            if parsed.offset().is_none() {
                return parsed.to_naive_datetime_with_offset(0).ok();
            }
        }
        parsed.to_datetime().ok()?.naive_utc().checked_add_offset(self.offset)
    }
}

fn parse_offset(text: &str) -> Result<FixedOffset> {
    if ["utc", "z"].contains(&text.to_ascii_lowercase().as_str()) {
        return Ok(Utc.fix());
    }
    let offset = text.parse().ok().filter(|_| text.len() <= "+08:00".len());
    offset.ok_or_else(|| format!("partition.offset={text}: expected UTC, or an offset such as +08:00").into())
}
