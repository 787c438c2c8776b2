//! Tests of what all jobs share: dry runs, JSON output, the exit status and messages.

use crate::support::{Folder, run};

#[test]
fn a_dry_run_shows_the_plan_and_writes_nothing() {
    let folder = Folder::new();
    folder.write("in", "ann\t70\nbob\t80\n");
    let ran = folder.host("run in -o new/out --plugin score --reduce avg --split-size 7 --dry-run");
    ran.succeeds().prints("map → runs: 1 task").prints("reduce → files: 1 task").prints("Plugin score");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
    folder.host("run in --plugin score -D score.field=grade --dry-run").exits(2).says("grade");
}

#[test]
fn json_describes_a_commit_or_a_failure() {
    let folder = Folder::new();
    folder.write("in", "a\nb\n");
    let summary = folder.host("run in --json --time 2016-09-30T08:00:00+08:00").succeeds().json();
    assert_eq!(summary["outcome"], "committed");
    assert_eq!(summary["time"], "2016-09-30T08:00:00+08:00");
    assert_eq!(summary["files"], serde_json::json!([{"path": "part-m-00000", "records": 2, "bytes": 4}]));
    let failure = folder.host("run in --json").exits(1).json();
    assert_eq!([&failure["outcome"], &failure["error"]["kind"]], ["failed", "output"]);
}

#[test]
fn every_command_that_fails_without_a_result_prints_its_error_as_json() {
    let folder = Folder::new();
    folder.write("empty/other", "").write("no.wasm", "text");
    for command in ["run --job gone", "batch gone", "verify empty", "plugin inspect no.wasm", "plugin test no.wasm"] {
        let ran = folder.host(&format!("{command} --json"));
        let failure = ran.json();
        assert_eq!(failure["outcome"], "failed", "{ran:?}");
        ran.says(failure["error"]["message"].as_str().unwrap());
        assert_eq!(folder.host(command).stdout, "");
    }
}

#[test]
fn quiet_says_nothing_of_a_good_run() {
    assert_eq!(Folder::new().host_with_stdin("run --quiet --reduce sum", "a,1\n").succeeds().stderr, "");
}

#[test]
fn messages_carry_no_escape_and_no_password() {
    let folder = Folder::new();
    for line in
        ["run \x1b[2Jgone", "run --threads \x1b[2J", "run mysql://me:secret@db/x", "run --time mysql://me:secret@db/x"]
    {
        let ran = folder.host(line);
        assert!(
            ran.stderr.starts_with("error: ") && !ran.stderr.contains(['\x1b']) && !ran.stderr.contains("secret"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_dry_run_opens_every_input() {
    let folder = Folder::new();
    folder.write("in/a", "text\n").write("in/b.xlsx", b"PK\x03\x04");
    folder.host("run in --dry-run").exits(1).says("in/b.xlsx").says("save it as CSV");
}

#[test]
fn the_output_may_hold_the_time_and_is_never_standard_output() {
    let folder = Folder::new();
    folder.write("in", "a\n").host("run in -o out/{time:%Y} --time 2016-09-30").succeeds();
    assert_eq!(folder.names("out"), ["2016/part-m-00000"]);
}

#[test]
fn empty_standard_input_gets_a_warning() {
    Folder::new().host("run").succeeds().says("warning: standard input is empty");
    Folder::new().host_with_stdin("run --reduce sum", "").succeeds().says("warning: standard input is empty");
}

#[test]
fn no_threads_is_refused_in_plain_words() {
    Folder::new().host("run --threads 0").exits(2).says("expected a number from 1");
}

#[test]
fn the_last_of_two_values_wins_with_a_warning() {
    let folder = Folder::new();
    folder.write("in", "a\t5\na\t9\n");
    let ran = folder.host("run in --reduce min --reduce=max -o first --output second --json --quiet");
    let warnings =
        ["--output", "--reduce"].map(|flag| format!("{flag} is given 2 different values; only the last is used"));
    assert_eq!(ran.succeeds().says(&warnings[1]).json()["warnings"], serde_json::json!(warnings));
    assert_eq!(folder.text("second/part-r-00000"), "a\t9\n");

    let settings = "-D score.prefix=x -D score.prefix=y";
    for command in ["run in --plugin score", "plugin inspect score"] {
        folder.host(&format!("{command} {settings}")).succeeds().says("warning: -D score.prefix is given 2 different");
    }
    assert_eq!(folder.names("output"), ["y059"]);
    let ran = folder.host("run in -o new --dry-run --engine spark --spark-conf spark.a=1 --spark-conf spark.a=2");
    ran.succeeds().says("warning: --spark-conf spark.a is given 2 different");
}

#[test]
fn an_equal_value_a_list_and_an_override_of_a_job_file_are_no_repeats() {
    let folder = Folder::new();
    folder
        .write("in", "a\t5\t9\n")
        .write("job.toml", "reduce = 'min'\nplugin = ['score']\nsettings.score.prefix = 'x'");
    let flags = "--reduce max --reduce max --value 2 --value 3 -D score.prefix=y -D score.prefix=y --quiet --quiet";
    assert_eq!(folder.host(&format!("run in --job job.toml {flags}")).succeeds().stderr, "");
    assert_eq!(folder.text("output/y059"), "a\t9\n");
}

#[test]
fn a_full_standard_output_does_not_hide_a_commands_own_error() {
    let folder = Folder::new();
    let to_full = |line| run(folder.command(line).stdout(std::fs::File::create("/dev/full").unwrap()));
    to_full("task --bundle absent 0-00000").exits(1).says("absent/plan.json").says("cannot write to standard output");
    to_full("plugin list").exits(1).says("cannot write to standard output");
}
