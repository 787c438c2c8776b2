//! Tests that the mistakes of a new user get a message which says what to do.

use crate::support::Folder;

const DEFAULT_OUTPUT: &str = "The output is the directory ./output; -o DIR names another.";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("in.csv", "name,score\nann,70\n");
    folder
}

#[test]
fn a_job_without_an_output_says_where_it_writes() {
    let folder = folder();
    folder.host("run in.csv results").exits(1).says("results does not exist").says(DEFAULT_OUTPUT);
    folder.host("run in.csv").succeeds().says(DEFAULT_OUTPUT);
    folder.host("run in.csv").exits(1).says("--if-exists replace").says(DEFAULT_OUTPUT);
    for line in ["run in.csv -o out", "run in.csv -o out", "run in.csv --if-exists replace --quiet"] {
        assert!(!folder.host(line).stderr.contains(DEFAULT_OUTPUT), "{line}");
    }
}

#[test]
fn an_output_that_is_taken_for_a_file_is_explained() {
    let folder = folder();
    folder.write("old.csv", "kept\n").host("run in.csv -o old.csv").exits(1).says("use -o - and redirect it");
    assert_eq!(folder.text("old.csv"), "kept\n");
    folder.host("run in.csv -o a.parquet").succeeds().says("add --plugin parquet");
    assert!(!folder.host("run in.csv -o b.parquet --plugin parquet").succeeds().stderr.contains("add --plugin"));
    folder.host("run in.csv -o out --format parquet").exits(1).says("the format of the output, use --plugin");
}

#[test]
fn a_flag_of_another_tool_is_answered_with_ours() {
    for (flag, ours) in [
        ("--overwrite", "--if-exists replace"),
        ("--delimiter=;", "--separator"),
        ("--filter x", "--where"),
        ("--group-by name", "--key"),
        ("--partition-by name", "-D partition.by=FIELD"),
        ("-i in.csv", "without a flag"),
    ] {
        let ran = folder().host(&format!("run in.csv {flag}"));
        assert!(!ran.exits(2).says(ours).stderr.contains("similar"), "{ran:?}");
    }
    folder().host("run in.csv --plugn csv").exits(2).says("a similar argument exists: '--plugin'").says("try '--help'");
    assert!(!folder().host("verify out --overwrite").exits(2).stderr.contains("--if-exists"));
}

#[test]
fn a_missing_command_is_answered_with_the_commands() {
    let ran = folder().host("in.csv");
    ran.exits(2).says("the commands are run, verify, remove, plugin, batch, completions; a job starts with 'host run'");
    folder().host("plugin csv").exits(2).says("the commands are list, inspect, new, test");
    folder().host("verfy out").exits(2).says("a similar subcommand exists: 'verify'");
}

#[test]
fn plugins_with_commas_between_them_are_answered_with_a_list() {
    let folder = folder();
    folder.write("job.toml", "plugin = 'csv, rotate'");
    for line in ["run in.csv --plugin csv,rotate", "run in.csv --job job.toml"] {
        folder.host(line).exits(2).says("repeat the flag").says(r#"give a list: ["csv", "rotate"]"#);
    }
}
