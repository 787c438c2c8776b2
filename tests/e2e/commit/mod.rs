//! Tests that no record is lost, duplicated or half published, as docs/commit.md guarantees.
//!
//! `tests/run --test e2e commit::` runs them. They need `strace`, `setfacl`, FUSE, and root or user namespaces for
//! their private mounts. The fail points that they use are not in an ordinary build. `tests/run-full cluster::recovery`
//! runs the crash suite on HDFS and S3 too.
//!
//! Each guarantee has these tests. Those of `crashes` are defined in `crash_suite.rs`.
//!
//! - A crash at any step of any mode leaves the old data or the new:
//!   `crashes::a_crash_at_any_step_leaves_the_old_data_or_the_new`
//! - SIGKILL at any moment leaves the old data or the new:
//!   `crashes::sigkill_at_random_moments_leaves_the_old_data_or_the_new`
//! - A crash during recovery is recovered from:
//!   `crashes::a_crash_at_any_step_of_a_recovery_is_recovered_from`
//! - A failed write, sync or rename loses nothing:
//!   `crashes::an_error_at_any_step_names_the_path_and_leaves_the_data_whole`
//! - What is published is on the disk:
//!   `durability::data_and_directories_are_synced_before_the_publishing_rename_and_the_parent_after`
//!   `durability::a_journal_is_synced_before_it_is_followed_and_the_files_before_the_manifest`
//! - No write error goes unseen on overlayfs or FUSE:
//!   `file_systems::a_write_error_that_only_the_file_reports_spares_the_old_output`
//!   `file_systems::on_overlayfs_each_of_many_files_is_synced`
//! - An existing output directory keeps its attributes:
//!   `prepared::the_directory_keeps_its_acl_group_and_attributes_and_its_files_inherit_them`
//!   `prepared::a_directory_with_flags_of_its_own_stays_and_its_files_inherit_them`
//! - Simultaneous appends all commit:
//!   `concurrent::simultaneous_appends_all_commit_and_each_names_its_own_run`
//! - No input is appended twice:
//!   `append::each_run_takes_only_new_files_and_names_its_own`
//!   `concurrent::two_appends_of_one_input_do_not_double_it`
//! - Formats and types are not mixed in silence:
//!   `schema_guard::an_append_of_another_format_type_or_columns_is_refused_with_the_difference`
//!   `schema_guard::a_commit_is_checked_against_a_run_that_overtook_it`
//! - A redone run replaces only its own files:
//!   `append::naming_an_earlier_run_replaces_its_files_alone`
//!   `append::a_run_whose_partitions_were_replaced_is_not_redone_beside_them`
//! - Replacing spares inputs, other partitions and others' files:
//!   `replace::a_directory_that_holds_the_input_is_never_replaced`
//!   `replace::replace_partitions_replaces_only_the_directories_that_the_job_writes`
//!   `replace::removing_a_file_that_no_job_wrote_needs_force`
//! - Removing spares others' files, and its data stays away:
//!   `remove::nothing_is_touched_that_the_manifest_does_not_list`
//!   `remove::removed_data_comes_back_only_by_force`
//! - Two jobs do not harm each other:
//!   `concurrent::of_two_fresh_jobs_the_slower_fails_cleanly`
//!   `concurrent::a_live_jobs_staging_is_never_touched`
//!   `concurrent::a_dead_jobs_staging_is_cleared_by_the_next`
//! - Resuming redoes only unfinished tasks:
//!   `resume::a_finished_tasks_input_is_not_read_again_and_the_bytes_are_those_of_an_unbroken_run`
//! - Of two attempts at a task, the first wins:
//!   `joined::of_two_attempts_at_a_task_the_first_wins`
//! - A signal publishes nothing:
//!   `signals::a_job_that_is_blocked_on_a_pipe_stops_and_publishes_nothing`
//!   `concurrent::a_signal_before_the_commit_publishes_nothing`
//! - A full or read-only disk loses nothing:
//!   `places::a_full_disk_is_named_and_leaves_the_old_output_whole`
//!   `places::a_read_only_disk_is_named_and_can_still_be_verified`
//! - A changing input is noticed:
//!   `concurrent::an_input_that_shrinks_or_vanishes_fails_the_job_and_leaves_the_old_output`
//!   `concurrent::an_input_that_grows_is_read_to_its_planned_length`
//! - Links and mount points work:
//!   `places::an_output_that_is_a_symbolic_link_is_resolved_first`
//!   `places::an_output_that_is_a_mount_point_works_in_every_mode`
//! - A journal cannot lead out of its output:
//!   `verify::a_repair_never_follows_a_journal_out_of_the_output`
//! - Old outputs, journals and staging stay readable:
//!   `versions::an_output_of_the_first_release_can_be_verified_appended_to_and_replaced`
//!   `versions::a_commit_that_the_first_release_left_unfinished_is_finished`
//!   `versions::a_job_that_the_first_release_began_is_resumed`
//! - A later version's keys in a manifest are kept:
//!   `versions::keys_that_a_later_release_added_are_kept_at_every_level`
//! - What another version stored is never misread:
//!   `versions::a_newer_manifest_or_journal_is_refused_and_left_alone`
//!   `versions::a_newer_hosts_staging_is_named_and_kept_until_the_job_starts_again`
//!
//! No test cuts the power. That guarantee rests on the order of syncs and renames that `durability` traces.
//!
//! The random test sends 48 kills, or more until each phase has had one. It slows each step by a millisecond, so that
//! kills land between steps. This sends 1,000:
//!
//! ```sh
//! OUTFORM_KILLS=1000 tests/run --test e2e commit::crashes::sigkill -- --nocapture
//! ```
//!
//! With the default seed, on ext4 and 2 cores, all 1,000 left the old data or the new. 339 landed while tasks ran, 308
//! while the commit was prepared, 77 between the journal and the manifest, 196 after the manifest, and 80 during the
//! cleanup.

mod append;
mod durability;
mod file_systems;
mod joined;
mod large_manifests;
mod places;
mod prepared;
mod rebuilt_plugins;
mod remove;
mod repeated_keys;
mod repeats;
mod replace;
pub mod running;
mod schema_guard;
mod signals;
mod verify;
mod versions;

#[cfg(feature = "fail-points")]
mod changing_inputs;
#[cfg(feature = "fail-points")]
mod concurrent;
#[cfg(feature = "fail-points")]
mod crash_suite;
#[cfg(feature = "fail-points")]
mod crashes;
#[cfg(feature = "fail-points")]
pub mod fail_points;
#[cfg(feature = "fail-points")]
mod resume;

use std::fs;
use std::path::Path;

use self::running::{Running, wait_until};
use crate::support::{Folder, Tree};

const PARTITION: &str = "--plugin partition -D partition.by=1 --columns cell,value";

/// Reads every file below `directory`, including hidden ones. A missing directory counts as empty.
fn snapshot(directory: &Path) -> Tree {
    let mut tree = Tree::new();
    for entry in fs::read_dir(directory).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            tree.extend(snapshot(&entry.path()).into_iter().map(|(below, bytes)| (format!("{name}/{below}"), bytes)));
        } else {
            tree.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    tree
}

/// Returns the lines of all the files in `tree`, sorted.
fn lines(tree: &Tree) -> Vec<String> {
    let mut lines: Vec<String> =
        tree.values().flat_map(|bytes| str::from_utf8(bytes).unwrap().lines().map(str::to_owned)).collect();
    lines.sort();
    lines
}

fn manifest(folder: &Folder, output: &str) -> serde_json::Value {
    serde_json::from_slice(&folder.read(&format!("{output}/_SUCCESS"))).unwrap()
}

/// Returns the paths of the staging directories beside and inside `out`.
fn stagings(folder: &Folder) -> Vec<String> {
    let names = |home: &'static str| {
        let entries = fs::read_dir(folder.path(home)).into_iter().flatten().flatten();
        entries.map(move |entry| format!("{home}/{}", entry.file_name().display()))
    };
    names(".").chain(names("out")).filter(|name| name.contains(".staging-")).collect()
}
