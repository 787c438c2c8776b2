//! `--map enrich`, with knowledge from files and from a real MariaDB.

mod database;
mod file;
pub mod mariadb;
mod outages;
mod verdict;

use crate::support::Folder;

const HITS: &str = "out/enhancelog/enhanced.log";
const MISSES: &str = "out/tocrawl/tocrawl.log";

/// Looks up the second field of `in`, writing to `out`.
fn job(knowledge: &str) -> String {
    format!("run --plugin tocrawl --map enrich --knowledge {knowledge} --lookup 2 in -o out")
}

/// A folder whose `in` has a numbered line for each key.
fn log_of(keys: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("in", keys.iter().zip(1..).map(|(key, number)| format!("{number}\t{key}\n")).collect::<String>());
    folder
}

/// The counter of that name, wherever the manifest of `out` keeps it.
fn counter(folder: &Folder, name: &str) -> u64 {
    let manifest = folder.text("out/_SUCCESS");
    let found = regex::Regex::new(&format!(r#""{name}":\s*(\d+)"#)).unwrap().captures(&manifest);
    found.unwrap_or_else(|| panic!("no {name} in {manifest}"))[1].parse().unwrap()
}
