//! Tests of rewriting a live job's output, to compact it or to change a column's type.

use super::Logs;

const LAKE: &str = "--plugin partition -D partition.by=k -D partition.keep=false --plugin parquet";

fn rewrite(logs: &Logs, flags: &str) {
    logs.0.host(&format!("run out -o scratch --plugin parquet {flags}")).succeeds();
    let ran = logs.0.host(&format!("run scratch -o out --if-exists replace-partitions {LAKE}"));
    assert!(!ran.succeeds().stderr.contains("--types"), "{ran:?}");
}

#[test]
fn the_messages_about_a_drifting_type_lead_to_a_rewrite_that_keeps_the_positions() {
    let (logs, recipe) = (Logs::new(), "recipe \"Change a column's type\"");
    logs.add("a.jsonl", "{\"k\":\"a\",\"ms\":12}\n").run(LAKE).succeeds();
    logs.add("a.jsonl", "{\"k\":\"b\",\"ms\":897.5}\n");
    logs.run(LAKE).exits(1).says("rewrite that with --types ms:float").says(recipe);
    let as_float = format!("{LAKE} --types ms:float");
    assert!(!logs.run(&as_float).exits(1).says(recipe).stderr.contains("name another output"));
    rewrite(&logs, "--types ms:float");
    logs.run(&as_float).succeeds();
    assert_eq!(logs.0.host("run out --reduce count(*),sum(ms) -o -").succeeds().stdout, "2\t909.5\n");
}

#[test]
fn the_columns_of_json_outlive_the_runs_whose_files_are_compacted() {
    let logs = Logs::new();
    logs.add("a.jsonl", "{\"k\":\"a\",\"ms\":1.5,\"rare\":true}\n").run(LAKE).succeeds();
    rewrite(&logs, "");
    logs.add("a.jsonl", "{\"k\":\"a\",\"ms\":2}\n").run(LAKE).succeeds();
    assert_eq!(logs.0.host("run out --reduce count(rare),sum(ms) -o -").succeeds().stdout, "1\t3.5\n");
}

#[test]
fn the_first_live_run_on_a_copy_warns_that_it_has_no_positions() {
    let logs = Logs::new();
    logs.add("a.log", "one\n").0.host("run logs -o original --if-exists append --live --select upper(#1)").succeeds();
    logs.0.host("run original -o out").succeeds();
    logs.takes_and_warns("one\n", "out has data but no position in these logs");
    logs.add("a.log", "two\n").takes("two\n");
}
