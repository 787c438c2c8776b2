//! Tests that the bill equals the manifests, wherever a worker is killed.
#![cfg(feature = "fail-points")]

use std::fs;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use super::billing::{MODES, assert_billed, job_keys, manifest_of};
use super::operator::{COPY, Operator, SCORES};
use super::running::Running;
use crate::support::run;

const BY_NAME: &str = "--plugin partition -D partition.by=1";

fn manifest(operator: &Operator, output: &str) -> Value {
    manifest_of(fs::read(operator.path(output).join("_SUCCESS")).ok())
}

/// Has a tenant for each mode, all but one with an earlier output, meet `action` at one step after another.
fn at_each_step(action: &str) {
    let mut modes = MODES.to_vec();
    // How many faults left a job committed, and how many left it with nothing.
    let (mut late, mut early) = (0, 0);
    for step in 1.. {
        let operator = Operator::new();
        for mode in &modes {
            operator.tenant(mode, "").job(mode, "j", &job_keys("../in.tsv", mode));
            if *mode != "fail" {
                operator.write(&format!("{mode}/old.tsv"), "ann\t1\ndee\t2\n");
                operator.host(&format!("run {mode}/old.tsv -o {mode}/out/j {BY_NAME} --no-sync")).succeeds();
            }
        }
        let before = Vec::from_iter(modes.iter().map(|mode| manifest(&operator, &format!("{mode}/out/j"))));
        let report = operator.run_with_fault(&format!("{action}:*:{step}"));
        let again = operator.run("", 0);
        let mut before = before.iter();
        modes.retain(|mode| {
            let (job, after) = (report.job(mode, "j"), manifest(&operator, &format!("{mode}/out/j")));
            let has_committed = job.figure("files") > 0.0;
            let charged = if has_committed { &report } else { &again };
            assert_billed(charged.job(mode, "j").0, before.next().unwrap(), &after);
            let second = again.job(mode, "j").is(if has_committed { "skipped" } else { "committed" });
            assert_eq!(second.figure("bytes") * job.figure("bytes"), 0.0, "charged twice: {:#}", job.0);
            if action == "crash" {
                job.is(if has_committed { "committed" } else { "failed" });
            }
            // The last step is the one after the job's end.
            let is_last = match action {
                "crash" => job.0["error"].is_null() && !job.0["log"].as_str().unwrap().contains("crashed"),
                _ => job.0["error"]["message"].as_str().is_some_and(|message| message.contains("cannot end the job")),
            };
            *if has_committed { &mut late } else { &mut early } += usize::from(!is_last);
            !is_last
        });
        if modes.is_empty() {
            break;
        }
        assert!(step < 200, "{modes:?} never end");
    }
    assert!(late > 20 && early > 20, "{late} faults were after a commit, and {early} before");
}

#[test]
fn the_bill_equals_the_manifests_wherever_a_worker_is_killed() {
    at_each_step("crash");
}

#[test]
fn the_bill_equals_the_manifests_wherever_the_disk_fails() {
    at_each_step("error");
}

#[test]
fn what_a_killed_job_committed_is_gone_from_the_quota() {
    let operator = Operator::new();
    operator.tenant("a", "limits = { files = 1 }").job("a", "1", COPY).job("a", "2", COPY);
    let report = operator.run_with_fault("crash:job-ended:1");
    let killed = report.job("a", "1").is("committed");
    assert_eq!([killed.figure("records_written"), killed.figure("bytes")], [3.0, SCORES.len() as f64]);
    assert!(killed.0["log"].as_str().unwrap().contains("its process crashed"));
    report.job("a", "2").hit("files").failed_with("not started");
}

#[test]
fn a_job_that_would_repeat_an_earlier_run_is_not_taken_for_committed() {
    let operator = Operator::new();
    operator.tenant("a", "").job("a", "j", &format!("{COPY}\nif-exists = 'replace'"));
    let batch = |fault: &str| {
        run(operator.command("batch batch.toml --json --time 2026-03-01").env("OUTFORM_FAIL_POINT", fault)).json()
    };
    batch("");
    fs::remove_file(operator.path("a/out/j/part-m-00000")).unwrap();
    for (fault, outcome, files) in [("crash:swap:1", "failed", 0), ("crash:job-ended:1", "committed", 1)] {
        let job = &batch(fault)["jobs"][0];
        assert!(job["outcome"] == outcome && job["files"] == files, "{job:#}");
    }
}

#[test]
fn an_earlier_batchs_commit_is_charged_to_whoever_brings_it_into_the_manifest() {
    // An append installs its manifest with its second link, and then removes its journal.
    for (step, is_listed) in [("link:2", false), ("remove:4", true)] {
        let operator = Operator::new();
        operator.tenant("a", "").job("a", "j", &job_keys("../in.tsv", "append")).write("a/old.tsv", "dee\t2\n");
        let append = |input| format!("run a/{input} -o a/out/j {BY_NAME} --if-exists append");
        operator.host(&append("old.tsv")).succeeds();
        let before = manifest(&operator, "a/out/j");
        let killed = run(operator.command(&append("in.tsv")).env("OUTFORM_FAIL_POINT", format!("crash:{step}")));
        assert!(killed.code.is_none() && operator.exists("a/out/j/_pending/plan.json"), "{step}");
        assert_eq!(manifest(&operator, "a/out/j") != before, is_listed, "{step}");

        let report = operator.run("", 0);
        let (job, after) = (report.job("a", "j").is("skipped"), manifest(&operator, "a/out/j"));
        assert_eq!(after["runs"].as_array().unwrap().len(), 2);
        if is_listed {
            assert_eq!(job.figure("files"), 0.0);
        } else {
            assert_billed(job.0, &before, &after);
        }
        assert_eq!(operator.run("", 0).job("a", "j").figure("files"), 0.0);
    }
}

#[test]
fn a_job_that_is_publishing_is_not_stopped_for_its_time() {
    let operator = Operator::new();
    operator.tenant("a", "limits = { wall = '5s' }").job("a", "1", COPY).job("a", "2", COPY);
    let report = operator.run_with_fault("slow:swap:5200");
    assert_eq!(report.job("a", "1").is("committed").0["log"], "");
    report.job("a", "2").hit("wall").failed_with("not started");
}

#[test]
fn a_job_that_is_finishing_an_earlier_commit_is_not_stopped_for_its_time() {
    let operator = Operator::new();
    operator.tenant("a", "limits = { wall = '5s' }").job("a", "j", &job_keys("../in.tsv", "append"));
    let append = |input| format!("run a/{input} -o a/out/j {BY_NAME} --if-exists append --no-sync");
    operator.write("a/old.tsv", "dee\t2\n").host(&append("old.tsv")).succeeds();
    let before = manifest(&operator, "a/out/j");
    assert_eq!(run(operator.command(&append("in.tsv")).env("OUTFORM_FAIL_POINT", "crash:link:2")).code, None);

    let mut command = operator.command("batch batch.toml --json");
    let running = Running::of(&operator, command.env("OUTFORM_FAIL_POINT", "stop:link:1"));
    let worker = running.wait_for_stopped_worker();
    std::thread::sleep(Duration::from_millis(5200));
    kill_process(worker, Signal::CONT).expect("the worker was killed in the middle of the commit");

    // The job is over its time once that commit is finished, and may end by itself before it is stopped.
    let report = running.report();
    let job = report.job("a", "j");
    assert!(job.0["log"].as_str().unwrap().contains("this job is charged for it"), "{:#}", job.0);
    assert_billed(job.0, &before, &manifest(&operator, "a/out/j"));
}

#[test]
fn a_commit_whose_fate_cannot_be_seen_is_reported_as_in_doubt() {
    let operator = Operator::new();
    operator.tenant("a", "").job("a", "1", COPY).job("a", "2", COPY);
    let mut command = operator.command("batch batch.toml --json");
    let running = Running::of(&operator, command.env("OUTFORM_FAIL_POINT", "stop:job-ended:1"));
    let worker = running.wait_for_stopped_worker();
    fs::rename(operator.path("a/out"), operator.path("a/moved")).unwrap();
    operator.write("a/out", "");
    kill_process(worker, Signal::KILL).unwrap();

    let report = running.finish();
    let log = report.job("a", "1").failed_with("crashed").0["log"].as_str().unwrap();
    assert!(log.contains(&format!("cannot tell whether 1 file of {} B", SCORES.len())), "{log}");
    report.job("a", "2").failed_with("not started");
}

#[test]
fn an_earlier_batchs_commit_is_charged_once_wherever_the_job_that_finishes_it_is_killed() {
    for step in 1.. {
        let operator = Operator::new();
        operator.tenant("a", "").job("a", "j", &job_keys("../in.tsv", "replace-partitions"));
        let job = |input| format!("run a/{input} -o a/out/j {BY_NAME} --if-exists replace-partitions --no-sync");
        operator.write("a/old.tsv", "ann\t1\ndee\t2\n").host(&job("old.tsv")).succeeds();
        let before = manifest(&operator, "a/out/j");
        assert_eq!(run(operator.command(&job("in.tsv")).env("OUTFORM_FAIL_POINT", "crash:link:2")).code, None);
        assert_eq!(manifest(&operator, "a/out/j"), before);

        let report = operator.run_with_fault(&format!("crash:*:{step}"));
        let job = report.job("a", "j");
        assert_billed(job.0, &before, &manifest(&operator, "a/out/j"));
        if job.0["outcome"] == "skipped" {
            return assert!(step > 10);
        }
        job.failed_with("crashed");
    }
}

#[test]
fn a_killed_job_is_charged_where_its_run_shares_its_columns_with_earlier_ones() {
    let operator = Operator::new();
    let keys = "input = ['../log.jsonl']\nif-exists = 'append'\nlive = true\nplugin = ['csv']";
    operator.tenant("a", "").job("a", "j", keys);
    for lines in 1..=3 {
        operator.write("a/log.jsonl", "{\"n\":1}\n".repeat(lines));
        let before = manifest(&operator, "a/out/j");
        let report = operator.run_with_fault("crash:job-ended:1");
        assert_billed(report.job("a", "j").is("committed").0, &before, &manifest(&operator, "a/out/j"));
    }
    assert!(operator.text("a/out/j/_SUCCESS").contains("same_schema"));
}
