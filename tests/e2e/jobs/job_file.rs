//! `--job`.

use crate::support::Folder;

const JOB: &str = r#"
input = ["scores"]
output = "out/{time:%Y-%m-%d}"
time = 2016-09-30
plugin = ["score", "dated"]
reduce = "avg"
value = [2, 3]
no-sync = true

[settings.score]
prefix = "band_"
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("jobs/job.toml", JOB).write("jobs/scores/a.tsv", "ann\t90\t100\n");
    folder
}

#[test]
fn paths_start_at_the_file_and_may_hold_the_time() {
    let folder = folder();
    folder.host("run --job jobs/job.toml").succeeds();
    assert_eq!(folder.text("jobs/out/2016-09-30/band_90100_20160930_0.txt"), "ann\t95\n");
}

#[test]
fn flags_override_the_file() {
    let folder = folder();
    folder.write("other.tsv", "bob\t10\t30\n");
    folder.host("run other.tsv --job jobs/job.toml --reduce max -D score.prefix=x --time 2020-01-02").succeeds();
    assert_eq!(folder.text("jobs/out/2020-01-02/x059_20200102_0.txt"), "bob\t30\n");
}

#[test]
fn a_file_as_windows_saves_it_is_read() {
    let folder = folder();
    folder.write("jobs/job.toml", format!("\u{feff}{}", JOB.replace('\n', "\r\n")));
    folder.host("run --job jobs/job.toml -o out").succeeds();
    assert_eq!(folder.names("out"), ["band_90100_20160930_0.txt"]);
}

#[test]
fn a_mistake_names_the_file_and_the_cause() {
    for (job, cause) in [
        ("reducer = 3", "unknown key \"reducer\""),
        ("reduce = 'mean'", "invalid value 'mean'"),
        ("squeeze = 'yes'", "squeeze must be true or false"),
        ("settings.size = 1", "a table for each plugin"),
        ("output = '{time:%Y'", "the } is missing"),
        ("\nreduce = avg", "line 2"),
    ] {
        Folder::new().write("job.toml", job).host("run --job job.toml").exits(2).says("job.toml").says(cause);
    }
}

#[test]
fn a_flag_overrides_its_opposite() {
    let folder = Folder::new();
    folder.write("job.toml", "header = true\nreduce = 'count'").write("in", "a\t1\nb\t2\n");
    folder.host("run in --job job.toml --no-header").succeeds();
    assert_eq!(folder.text("output/part-r-00000"), "a\t1\nb\t1\n");
}
