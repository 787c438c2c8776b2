//! Tests of the manifests, journals and staging that other versions of the host stored. The samples were written by the
//! release of their format, and must never be regenerated.

use std::fs::File;

use super::{lines, manifest, snapshot, stagings};
use crate::support::{Folder, project_path, run};

/// Returns a working directory with a copy of `tests/data/{sample}` at `place`, and with an input file `new`.
pub fn with_sample(sample: &str, place: &str) -> Folder {
    let folder = Folder::new();
    for (path, bytes) in snapshot(&project_path(&format!("tests/data/{sample}"))) {
        folder.write(&format!("{place}/{path}"), bytes);
    }
    folder.write("new", "new\n");
    folder
}

/// Makes the stored document at `path` speak of files in `folder`, and returns it.
fn relocate(folder: &Folder, path: &str) -> serde_json::Value {
    let here = folder.path("").canonicalize().unwrap();
    folder.write(path, folder.text(path).replace("/srv/scores", here.to_str().unwrap()));
    serde_json::from_str(&folder.text(path)).unwrap()
}

/// Gives the file at `path` the modification time that is recorded in `input`, an input of a stored fingerprint.
pub fn set_modified(folder: &Folder, path: &str, input: &serde_json::Value) {
    let modified: jiff::Timestamp = input["modified"].as_str().unwrap().parse().unwrap();
    File::open(folder.path(path)).unwrap().set_modified(modified.into()).unwrap();
}

#[test]
fn an_output_of_the_first_release_can_be_verified_appended_to_and_replaced() {
    let folder = with_sample("manifest-v1", "out");
    let before = manifest(&folder, "out");
    folder.host("verify out").succeeds().prints("3 records");
    folder.host("run new -o out --if-exists append").succeeds();
    assert_eq!(lines(&folder.tree("out")).len(), 4);
    let after = manifest(&folder, "out");
    assert_eq!(after["runs"].as_array().unwrap()[..2], before["runs"].as_array().unwrap()[..]);
    assert_eq!(after["runs"][2]["id"], "run0003");
    folder.host("run new -o out --if-exists replace").succeeds();
    assert_eq!(lines(&folder.tree("out")), ["new"]);
}

#[test]
fn keys_that_a_later_release_added_are_kept_at_every_level() {
    let folder = with_sample("manifest-v1", "out");
    let mut later = manifest(&folder, "out");
    let run = ["", "/recipe", "/recipe/inputs/0", "/recipe/plugins/0", "/recipe/settings", "/counts"];
    let places = [["", "/files/1"].map(String::from).to_vec(), run.map(|place| format!("/runs/0{place}")).to_vec()];
    let value = serde_json::json!({"list": [u64::MAX, -1, 0.5, null], "text": "é"});
    for place in places.concat() {
        later.pointer_mut(&place).unwrap()["later"] = value.clone();
    }
    folder.write("out/_SUCCESS", later.to_string());
    let partitions = "replace-partitions --plugin partition -D partition.by=1 --separator ,";
    for mode in ["append", "append --run-id run0003", partitions] {
        folder.host(&format!("run new -o out --if-exists {mode}")).succeeds();
        let after = manifest(&folder, "out");
        assert_eq!(after["later"], value, "{mode}");
        assert!(after["files"].as_array().unwrap().contains(&later["files"][1]), "{mode}");
        assert_eq!(after["runs"][0], later["runs"][0], "{mode}");
    }
    folder.host("run new -o out --if-exists replace").succeeds();
    assert!(!folder.text("out/_SUCCESS").contains("later"));
}

#[test]
fn live_state_and_its_version_are_kept_until_the_output_is_replaced() {
    let folder = with_sample("manifest-v1", "out");
    let mut live = manifest(&folder, "out");
    (live["version"], live["live"]) = (2.into(), serde_json::json!({"logs": []}));
    folder.write("out/_SUCCESS", live.to_string());
    for mode in ["append", "replace-partitions --plugin partition -D partition.by=1 --separator ,"] {
        folder.host(&format!("run new -o out --if-exists {mode}")).succeeds();
        let after = manifest(&folder, "out");
        assert_eq!((&after["version"], &after["live"]), (&live["version"], &live["live"]), "{mode}");
    }
    folder.host("run new -o out --if-exists replace").succeeds();
    let after = manifest(&folder, "out");
    assert_eq!((&after["version"], after.get("live")), (&1.into(), None));
}

#[test]
fn live_logs_go_on_from_the_stored_sample_wherever_they_now_are() {
    let folder = with_sample("manifest-v2", ".");
    folder.host("verify out").succeeds().prints("4 records");
    folder.write("logs/a.csv", folder.text("logs/a.csv") + "ed,5\n");
    folder.host("run logs -o out --if-exists append --live --header --plugin jsonl").succeeds();
    assert_eq!(folder.text("out/part-m-00000-run0004.jsonl"), "{\"name\":\"ed\",\"score\":\"5\"}\n");
    folder.host("verify out").succeeds().prints("5 records");
}

#[test]
fn an_input_that_the_first_release_took_is_not_taken_again() {
    let folder = with_sample("manifest-v1", "out");
    let taken = &relocate(&folder, "out/_SUCCESS")["runs"][1]["recipe"]["inputs"][0];
    set_modified(folder.write("logs/tuesday.tsv", "same len\n"), "logs/tuesday.tsv", taken);
    folder.host("run logs -o out --if-exists append").succeeds().says("othing new");
}

#[test]
fn a_commit_that_the_first_release_left_unfinished_is_finished() {
    let folder = with_sample("journal-v1/local", "out");
    folder.host("verify out").exits(1).says("unfinished commit").says("deletes any old files that it replaces");
    folder.host("verify --repair out").succeeds();
    assert_eq!(folder.names("out"), ["cell=a/part-m-00000", "cell=b/part-m-00000", "cell=c/part-m-00000"]);
    assert_eq!(lines(&folder.tree("out")), ["a\told", "b\tnew", "c\tnew"]);
    assert!(!folder.exists("out/_pending"));
}

/// Each sample job was killed after its first two tasks, the first of which read `in/1`.
#[test]
fn a_job_that_the_first_release_began_is_resumed() {
    let jobs = [
        ("copy", "--split-size 40"),
        ("average", "--split-size 8 --reduce avg --decimals 1 --reducers 2 --plugin dated --time 2016-09-30"),
        ("sort", "--split-size 40 --reduce sort --key 2 --map enrich --lookup 1 --knowledge knowledge.tsv"),
    ];
    for (name, options) in jobs {
        let staging = ".out.staging-0123456789abcdef";
        let folder = with_sample(&format!("staging-v1/{name}"), staging);
        let record = format!("{staging}/job.json");
        // The plugin's recorded hash is changed, as if the bundled plugin had been rebuilt since the job began.
        folder.write(&record, folder.text(&record).replace(r#""sha256":""#, r#""sha256":"0"#));
        let record = relocate(&folder, &record);
        for (path, bytes) in snapshot(&project_path("tests/data/staging-v1/job")) {
            folder.write(&path, bytes);
        }
        folder.host(&format!("run in -o unbroken {options}")).succeeds();

        // This change keeps the file's size and time, so it reaches the output only if the finished task runs again.
        folder.write("in/1", folder.text("in/1").replace('1', "7"));
        for (number, input) in (1..).zip(record["recipe"]["inputs"].as_array().unwrap()) {
            set_modified(&folder, &format!("in/{number}"), input);
        }
        folder.host(&format!("run in -o out {options} --resume")).succeeds().says("2 finished tasks");
        assert_eq!(folder.tree("out"), folder.tree("unbroken"), "{name}");
    }
}

/// Each sample job was killed after its first two tasks. Between them, their sorted runs hold every kind of entry.
#[test]
fn a_stored_job_with_types_and_expressions_is_resumed() {
    let aggregates = "count(*),sum(fee),sum(ms),avg(score),min(at),max(student.name),count(distinct student.name)";
    let join = "--map join --lookup student.name --knowledge towns.csv --plugin jsonl";
    let order = ["--where=ms is not null", "--select=student.name, score, fee", "--order-by=score desc nulls first"];
    let jobs: [(&str, &str, &[&str]); 4] = [
        ("aggregates", "--key student.class --reduce", &[aggregates]),
        ("nulls", "--key student.class --reduce avg --value score", &[]),
        ("within", &format!("--key student.name --reduce sort {join}"), &["--within=at desc"]),
        ("order", "--limit 5", &order),
    ];
    for (name, options, with_spaces) in jobs {
        let (sample, staging) = (project_path("tests/data/staging-v1-queries"), ".out.staging-0123456789abcdef");
        let folder = with_sample(&format!("staging-v1-queries/{name}"), staging);
        for (path, bytes) in snapshot(&sample.join("job")) {
            folder.write(&path, bytes);
        }
        let record = relocate(&folder, &format!("{staging}/job.json"));
        for (number, input) in (1..).zip(record["recipe"]["inputs"].as_array().unwrap()) {
            set_modified(&folder, &format!("in/{number}.jsonl"), input);
        }
        let line = format!("run in -o out --resume --types at:timestamp,fee:decimal(30,2) --split-size 400 {options}");
        run(folder.command(&line).args(with_spaces)).succeeds().says("2 finished tasks").says("rejected 1 record");
        let written = &folder.tree("out")[&folder.names("out").pop().unwrap()];
        assert_eq!(*written, std::fs::read(sample.join(format!("{name}.expected"))).unwrap(), "{name}");
    }
}

/// Three runs appended JSON as Parquet, and `host remove` then removed the first day.
#[test]
fn a_stored_output_keeps_its_schema_its_json_columns_and_its_removals() {
    let folder = with_sample("manifest-v1-schemas", "out");
    folder.host("verify out").succeeds().prints("6 records");
    folder.write("new.jsonl", r#"{"ms": 1, "at": "2016-10-02T00:00:00Z"}"#);
    let append = "run new.jsonl -o out --if-exists append --plugin partition -D partition.by=at:day --plugin parquet";
    folder.host(&format!("{append} --types score:text")).exits(1).says("\"score\"").says("run0003");
    folder.host(&format!("{append} --run-id run0002")).exits(1).says("`host remove` removed 1 file of run run0002");
    // Only the earlier runs say that `at` is a time, that `ms` is a float, and which other columns there are.
    folder.host(append).succeeds();
    assert_eq!(manifest(&folder, "out")["runs"][3]["same_schema"], true);
    folder.host("verify out").succeeds().prints("7 records");
}

#[test]
fn a_stored_removal_that_was_left_unfinished_is_finished() {
    let folder = with_sample("journal-v1-removal", "out");
    folder.host("verify out").exits(1).says("unfinished commit");
    folder.host("verify --repair out").succeeds().prints("2 records");
    assert_eq!(folder.names("out"), ["day=2016-10-01/part-run0003.parquet"]);
}

#[test]
fn a_newer_manifest_or_journal_is_refused_and_left_alone() {
    for document in ["_SUCCESS", "_pending/plan.json"] {
        let folder = with_sample("manifest-v1", "out");
        let before = snapshot(&folder.write(&format!("out/{document}"), r#"{"version": 3}"#).path("out"));
        for line in ["verify --repair out", "run new -o out --if-exists append", "run new -o out --if-exists replace"] {
            folder.host(line).exits(1).says(document).says("of version 3").says("Use a newer host");
        }
        assert_eq!(snapshot(&folder.path("out")), before);
    }
}

#[test]
fn a_newer_hosts_staging_is_named_and_kept_until_the_job_starts_again() {
    let folder = with_sample("manifest-v1", "out");
    folder.write(".out.staging-0123456789abcdef/job.json", r#"{"version": 2}"#);
    folder.host("run new -o out --if-exists append --resume").exits(1).says("the staging of out").says("of version 2");
    folder.host("verify --repair out").succeeds();
    assert_eq!(stagings(&folder).len(), 1);
    folder.host("run new -o out --if-exists append").succeeds();
    assert_eq!(stagings(&folder), [""; 0]);
}
