//! Tests of the diagnosis that a job gives when its lookups find no hits, or too few.

use super::{HITS, MISSES, job, log_of};
use crate::support::Folder;

/// Returns a working directory with `log` in `in`, and with a knowledge file `known` whose only key is `url`.
fn folder_with(log: &str) -> Folder {
    let folder = Folder::new();
    folder.write("in", log).write("known", "url\tcontent\n");
    folder
}

#[test]
fn a_job_without_hits_warns_and_shows_the_first_keys() {
    let folder = log_of(&["a", "a", "b\x1b[2J", "c", "d"]);
    let ran = folder.write("known", "url\tcontent\n").host(&job("known"));
    ran.succeeds().says("warning: field 2 matched nothing").says(r#"were "a", "b\u{1b}[2J", "c"."#);
    assert_eq!(folder.text(MISSES).lines().count(), 5);
}

#[test]
fn empty_knowledge_is_named_as_the_cause() {
    log_of(&["a"]).write("known", "").host(&job("known")).succeeds().says("The lookup table is empty.");
}

#[test]
fn the_field_that_would_have_matched_is_named_unless_no_hits_are_accepted() {
    let folder = folder_with("1\t192.0.2.1\tx\turl\n2\t192.0.2.2\tx\tother\n");
    folder.host(&job("known")).exits(1).says("Field 4 would have matched in 1 record: give --lookup 4");
    folder
        .host(&job("known").replace("--lookup 2", "--lookup 9"))
        .exits(1)
        .says("no record has field 9")
        .says("give --lookup 4");
    assert!(!folder.exists("out"));

    let ran = folder.host(&format!("{} --min-hits 0%", job("known")));
    assert!(!ran.succeeds().stderr.contains("warning"), "{}", ran.stderr);
}

#[test]
fn squeezing_is_suggested_or_advised_against_where_it_explains_the_misses() {
    folder_with("1\t\turl\tx\n").host(&job("known")).exits(1).says("With --squeeze, field 2 would have matched");
    let line = format!("{} --squeeze", job("known"));
    folder_with("\turl\tx\n").host(&line).exits(1).says("Without --squeeze, field 2 would have matched");
}

#[test]
fn the_diagnosis_is_the_same_at_any_thread_count() {
    let log: String = (0..50_000).map(|n| format!("{n}\tkey{n}\t{}\n", if n % 7 == 6 { "url" } else { "-" })).collect();
    let folder = folder_with(&log);
    let with_threads = |threads| folder.host(&format!("{} --split-size 64KiB --threads {threads}", job("known")));
    let (one, many) = (with_threads(1), with_threads(5));
    one.exits(1).says(r#""key0", "key1", "key2""#).says("in 7,142 records");
    assert_eq!(one.stderr, many.stderr);

    folder.write("in", log + "last\turl\t-\n");
    with_threads(5).succeeds();
    assert_eq!(folder.text(HITS), "last\turl\t-\tcontent\n");
}

#[test]
fn too_few_hits_fail_the_job() {
    let folder = folder_with("1\turl\n2\ta\n3\tb\n4\tc\n");
    folder.host(&format!("{} --min-hits 25.1%", job("known"))).exits(1).says("matched in 1 of 4 records (25%)");
    assert!(!folder.exists("out"));
    folder.host(&format!("{} --min-hits 25%", job("known"))).succeeds();
}

#[test]
fn a_short_row_below_a_header_has_no_last_column_to_look_up() {
    let folder = folder_with("id\tnote\tlink\n1\ta\turl\n2\tb\n3\tc\tnew\n");
    folder.host(&job("known").replace("--lookup 2", "--header --lookup -1")).succeeds().says("rejected 1 record");
    assert_eq!(folder.text(MISSES), "new\ttocrawl\n");
}
