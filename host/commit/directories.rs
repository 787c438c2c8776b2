//! Counts the directories that a job makes, for a tenant's quota. On S3, a key's prefixes count as directories.

use std::collections::HashSet;

use super::{paths, store};
use crate::base::units::show_directories;
use crate::base::{Context, Error, Result};
use crate::storage::{Location, Storage};

/// Returns how many directories inside the output lead to `files`.
pub(super) fn count<'a>(files: impl IntoIterator<Item = &'a str>) -> u64 {
    count_up_to(files, u64::MAX)
}

/// Checks that at most `limit` directories lead to `files`.
pub(super) fn check<'a>(files: impl IntoIterator<Item = &'a str>, limit: u64) -> Result<()> {
    if count_up_to(files, limit) <= limit {
        return Ok(());
    }
    Err(Error::limit("directories", format!("the job's files need more than {}", show_directories(limit))))
}

/// Stops soon after the count has passed `enough`, since each path may name two thousand directories.
fn count_up_to<'a>(files: impl IntoIterator<Item = &'a str>, enough: u64) -> u64 {
    let mut seen = HashSet::new();
    for file in files {
        // The directories above one that has been seen have been seen too.
        _ = paths::ancestors(file).rev().all(|directory| seen.insert(directory));
        if seen.len() as u64 > enough {
            break;
        }
    }
    seen.len() as u64
}

/// Returns how many directories a job would have to create for `output` to exist, that one included. A store's root and
/// a granted prefix are not the job's.
pub fn missing_directories(output: &Location, storage: &Storage, context: &Context) -> Result<u64> {
    if let Location::Local(_) = output {
        // A job creates nothing at a path that cannot be resolved, and reports that itself.
        let Ok(store) = store::open(output, true, storage, context) else { return Ok(0) };
        return Ok(store.location().ancestors().take_while(|it| matches!(storage.stat(it), Ok(None))).count() as u64);
    }
    let (mut place, mut missing) = (storage.remote(output)?, 0);
    while let Some((parent, _)) = place.split()
        && place.stat()?.is_none()
    {
        (place, missing) = (parent, missing + 1);
    }
    Ok(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_directory_counts_once() {
        let files = ["top", "a/b/1", "a/b/2", "a/c/1", "b/1"];
        assert_eq!(count(files), 4);
        assert!(check(files, 4).is_ok() && check(files, 3).is_err());
    }
}
