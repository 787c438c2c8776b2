//! Tests of `--resume`.

use std::fs::{self, File};

use super::fail_points::{crash, with_fail_point};
use super::{lines, manifest, stagings};
use crate::support::{Folder, run};

const JOB: &str = "run in -o out --threads 1";

fn with_inputs() -> Folder {
    let folder = Folder::new();
    for number in 1..=4 {
        folder.write(&format!("in/{number}"), format!("k{number}\t{number}\nall\t{number}\n"));
    }
    folder
}

/// Replaces every digit in a file with 9. Its size and modification time stay the same, so only reading the file can
/// reveal the change.
fn tamper(folder: &Folder, path: &str) {
    let modified = folder.path(path).metadata().unwrap().modified().unwrap();
    folder.write(path, folder.text(path).replace(|character: char| character.is_ascii_digit(), "9"));
    File::open(folder.path(path)).unwrap().set_modified(modified).unwrap();
}

#[test]
fn a_finished_tasks_input_is_not_read_again_and_the_bytes_are_those_of_an_unbroken_run() {
    // With a reducer, small files share a task up to the split size, so a small split size keeps them apart.
    let reducers = ["--reduce sum --reducers 2 --split-size 12", "--reduce sort --split-size 12"];
    let omits = "--plugin partition -D partition.by=1 -D partition.keep=false --writers per-task";
    for options in ["", "--compress gzip", "--if-exists append", omits].into_iter().chain(reducers) {
        let folder = with_inputs();
        folder.host(&format!("run in -o unbroken {options}")).succeeds();
        crash(&folder, &format!("{JOB} {options}"), "report:3");
        tamper(&folder, "in/1");
        tamper(&folder, "in/2");
        folder.host(&format!("{JOB} {options} --resume")).succeeds().says("2 finished tasks");
        assert_eq!(folder.tree("out"), folder.tree("unbroken"), "{options}");
        assert_eq!(manifest(&folder, "out")["files"], manifest(&folder, "unbroken")["files"]);
        assert_eq!(stagings(&folder), [""; 0]);
    }
}

#[test]
fn a_job_that_filled_the_disk_is_resumed() {
    let folder = with_inputs();
    run(&mut with_fail_point(&folder, JOB, "full:report:4")).exits(1).says("No space left").says("--resume");
    assert!(!folder.exists("out"));
    folder.host(&format!("{JOB} --resume")).succeeds().says("3 finished tasks");
    assert_eq!(lines(&folder.tree("out")), lines(&folder.tree("in")));
}

#[test]
fn a_job_killed_while_it_synced_redoes_no_task() {
    let folder = with_inputs();
    crash(&folder, JOB, "sync:1");
    folder.host(&format!("{JOB} --resume")).succeeds().says("4 finished tasks");
    assert_eq!(lines(&folder.tree("out")), lines(&folder.tree("in")));
}

#[test]
fn a_task_whose_file_is_damaged_is_redone() {
    let folder = with_inputs();
    crash(&folder, JOB, "report:4");
    let staging = stagings(&folder).remove(0);
    let text = folder.text(&format!("{staging}/reports.jsonl"));
    let first: serde_json::Value = serde_json::from_str(text.trim().lines().next().unwrap()).unwrap();
    tamper(&folder, &format!("{staging}/files/{}", first["files"][0]["staged"]["key"].as_str().unwrap()));
    // The report of the damaged attempt must not be counted as well as that of the task's second attempt.
    crash(&folder, &format!("{JOB} --resume"), "sync:1");
    folder.host(&format!("{JOB} --resume")).succeeds().says("4 finished tasks");
    assert_eq!(lines(&folder.tree("out")), lines(&folder.tree("in")));
}

#[test]
fn a_report_that_is_cut_short_does_not_spoil_the_next() {
    let folder = with_inputs();
    crash(&folder, JOB, "report:3");
    let log = format!("{}/reports.jsonl", stagings(&folder)[0]);
    let text = folder.text(&log);
    crash(folder.write(&log, &text[..text.len() - 9]), &format!("{JOB} --resume"), "report:2");
    folder.host(&format!("{JOB} --resume")).succeeds().says("2 finished tasks");
    assert_eq!(lines(&folder.tree("out")), lines(&folder.tree("in")));
}

#[test]
fn the_first_runs_time_is_kept() {
    let folder = with_inputs();
    crash(&folder, &format!("{JOB} --plugin dated --time 2016-09-30"), "report:3");
    folder.host(&format!("{JOB} --plugin dated --resume")).succeeds();
    let names = folder.names("out");
    assert!(names.len() == 4 && names.iter().all(|name| name.contains("20160930")), "{names:?}");
}

#[test]
fn other_settings_plugins_or_time_are_refused_and_the_work_is_kept() {
    let folder = with_inputs();
    crash(&folder, JOB, "report:3");
    let changes = [
        ("--compress gzip", "compress"),
        ("--plugin dated", "plugins"),
        ("--time 2001-01-01", "time"),
        ("--if-exists append", "--if-exists"),
    ];
    for (options, named) in changes {
        folder
            .host(&format!("{JOB} --resume {options}"))
            .exits(1)
            .says("cannot resume")
            .says(named)
            .says("discards the work");
    }
    folder.host("run in -o out --threads 2 --resume").succeeds().says("2 finished tasks");
}

#[test]
fn a_job_that_was_cut_into_other_tasks_is_refused() {
    let folder = with_inputs();
    crash(&folder, JOB, "report:3");
    let record = format!("{}/job.json", stagings(&folder)[0]);
    folder.write(&record, folder.text(&record).replace(r#""plan":""#, r#""plan":"0"#));
    folder.host(&format!("{JOB} --resume")).exits(1).says("divided or read its input differently");
}

#[test]
fn other_inputs_are_refused() {
    let folder = with_inputs();
    crash(&folder, JOB, "report:3");
    let resume = || folder.host(&format!("{JOB} --resume"));
    folder.write("in/5", "k\t5\n");
    resume().exits(1).says("in/5 is new");
    ["in/5", "in/4"].iter().for_each(|path| fs::remove_file(folder.path(path)).unwrap());
    resume().exits(1).says("in/4 is gone");
    folder.write("in/1", "k\t1\n");
    resume().exits(1).says("in/1 has changed");
}

#[test]
fn other_knowledge_is_refused() {
    let folder = with_inputs();
    let job = format!("{JOB} --map enrich --knowledge knowledge.tsv --lookup 1");
    crash(folder.write("knowledge.tsv", "all\tone\n"), &job, "report:3");
    folder
        .write("knowledge.tsv", "all\ttwo\n")
        .host(&format!("{job} --resume"))
        .exits(1)
        .says("lookup table has changed");
}

#[test]
fn a_job_with_one_writer_starts_again_and_says_so() {
    let folder = with_inputs();
    crash(&folder, &format!("{JOB} --writers one"), "report:1");
    folder.host(&format!("{JOB} --writers one --resume")).succeeds().says("starts again").says("one task");
    assert_eq!(lines(&folder.tree("out")), lines(&folder.tree("in")));
}

#[test]
fn a_job_that_read_standard_input_is_never_resumed() {
    let folder = with_inputs();
    let mut command = folder.program("sh");
    command
        .args(["-c", "echo first | \"$0\" run -o out", crate::support::HOST])
        .env("OUTFORM_FAIL_POINT", "crash:sync:1");
    assert_ne!(run(&mut command).code, Some(0));
    assert_eq!(stagings(&folder).len(), 1);
    folder.host_with_stdin("run -o out --resume", "second\n").succeeds();
    assert_eq!(lines(&folder.tree("out")), ["second"]);
}

#[test]
fn a_repair_keeps_what_can_be_resumed() {
    let folder = with_inputs();
    folder.host("run in/1 -o out").succeeds();
    crash(&folder, &format!("{JOB} --if-exists replace"), "report:3");
    folder.host("verify --repair out").succeeds();
    folder.host(&format!("{JOB} --if-exists replace --resume")).succeeds().says("2 finished tasks");
}

#[test]
fn a_job_whose_input_is_now_guessed_otherwise_is_not_resumed() {
    // Each pair has one length, dialect and first record. They differ in their unused columns, their header's names, or
    // the words before their numbers.
    for (before, after) in [
        ("ann,1,\nbob,2,\n", "an,1,3\nbo,2,4\n"),
        ("name,score\nann,1\n", "city,score\nann,1\n"),
        ("ann-lee 1\nbob-ray 2\n", "ann lee 1\nbob ray 2\n"),
    ] {
        let (folder, job) = (Folder::new(), format!("{JOB} --reduce sum"));
        let modified = folder.write("in", before).path("in").metadata().unwrap().modified().unwrap();
        crash(&folder, &job, "report:2");
        File::open(folder.write("in", after).path("in")).unwrap().set_modified(modified).unwrap();
        folder.host(&format!("{job} --resume")).exits(1).says("read its input differently");
    }
}
