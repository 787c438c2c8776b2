//! Reads the dates and times that people and spreadsheets write, where the order of day and month is beyond doubt.

use chrono::format::{self, Parsed, StrftimeItems};
use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime};

/// Wherever a date is written with points and its year last, its day comes first.
const DATES: [&str; 8] =
    ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// Parses a date such as `2016/9/3`, `30.09.2016` or `Sep 30, 2016`, and any time of day after it.
#[cold]
pub fn parse(text: &[u8]) -> Option<NaiveDateTime> {
    let text = str::from_utf8(text).ok()?;
    // chrono lets `%Y` match fewer than four digits, and such a year may be a day.
    let is_full = |(date, _): &(NaiveDate, &str)| date.year() >= 1000;
    let (date, rest) = DATES.iter().find_map(|form| NaiveDate::parse_and_remainder(text, form).ok().filter(is_full))?;
    if rest.is_empty() {
        return Some(date.into());
    }
    let time = rest.strip_prefix(',').unwrap_or(rest).strip_prefix(' ')?.trim_start();
    // chrono would drop the places past the ninth.
    let places = time.split_once('.').map_or(0, |(_, after)| after.bytes().take_while(u8::is_ascii_digit).count());
    let time = TIMES.iter().find_map(|form| NaiveTime::parse_from_str(time, form).ok()).filter(|_| places <= 9)?;
    Some(date.and_time(time))
}

/// Returns what to add to the reason to reject `text` as a date or a time.
#[cold]
pub fn advice(text: &[u8]) -> &'static str {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match (digits(text), &text[digits(text)..]) {
        _ if str::from_utf8(text).is_ok_and(is_past_end_of_month) => "; its month has no such day",
        (1 | 2, [b'/' | b'-', rest @ ..]) if digits(rest) > 0 => {
            "; its day or its month may come first, so save it with the year first"
        }
        (5, [] | [b'.', ..]) => "; if it is a spreadsheet's number of a day, save it as a date",
        _ => "; the manual's page on types lists the forms that are read",
    }
}

/// Whether `text` starts with a date in a known form, but with a day that its month lacks, such as `31.02.2026`.
fn is_past_end_of_month(text: &str) -> bool {
    DATES.iter().any(|form| {
        let mut parsed = Parsed::new();
        format::parse_and_remainder(&mut parsed, text, StrftimeItems::new(form)).is_ok()
            && parsed.year().is_some_and(|year| (1000..=9999).contains(&year))
            && parsed.to_naive_date().is_err()
    })
}
