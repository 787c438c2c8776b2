//! Sizes, durations and counts, as users type and read them.

use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};

use super::error::Result;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;

/// Parses a size as GNU `split` does: `1G` and `1GiB` are powers of 1024, and `1GB` is a power of 1000.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let config = parse_size::Config::new();
    let config = if text.ends_with(['B', 'b']) { config } else { config.with_binary() };
    match config.parse_size(text) {
        Ok(size) if size > 0 && !text.contains(',') => Ok(size),
        _ => Err("expected a size above zero, such as 64MiB, 1G or 4096".to_owned()),
    }
}

/// Parses a duration above zero, such as `500ms` or `10m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "expected a duration above zero, such as 500ms, 60s or 10m".to_owned())
}

/// Parses a percentage from 0% to 100%. For `12.5%` it returns 12.5.
pub fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
    percent
        .filter(|percent| (0.0..=100.0).contains(percent))
        .ok_or_else(|| "expected a percentage from 0% to 100%".to_owned())
}

/// Formats a size in binary units, as in "64 MiB" and "1.50 GiB".
pub fn show_size(bytes: u64) -> String {
    HumanBytes(bytes).to_string().replace(".00 ", " ")
}

/// Formats a count with its noun, as in "1 file" and "1,024 files".
pub fn show_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Acts like `show_count` for the noun "directory", whose plural is irregular.
pub fn show_directories(count: u64) -> String {
    format!("{} {}", HumanCount(count), if count == 1 { "directory" } else { "directories" })
}
