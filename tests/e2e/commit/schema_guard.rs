//! Tests that files of another format or schema are not added to an output in silence.

use serde_json::{Value, json};

use super::manifest;
use crate::support::{Folder, Ran, fixture};

const KX: &str = "k,x\na,1\n";
const BY_K: &str = "--plugin partition -D partition.by=k";

/// Runs a job that adds `content` to `out`, as a file that no earlier run has taken.
fn add(folder: &Folder, extension: &str, content: &str, flags: &str) -> Ran {
    let name = format!("in/{}.{extension}", if folder.exists("in") { folder.names("in").len() } else { 0 });
    folder.write(&name, content).host(&format!("run {name} -o out --no-sync --if-exists {flags}"))
}

fn append(folder: &Folder, content: &str, flags: &str) -> Ran {
    add(folder, "csv", content, &format!("append --header {flags}"))
}

fn recorded(folder: &Folder, run: usize) -> Value {
    let entry = &manifest(folder, "out")["runs"][run];
    if entry["same_schema"] != true {
        return entry["schema"].clone();
    }
    (0..run).rev().map(|earlier| recorded(folder, earlier)).find(|schema| !schema.is_null()).unwrap()
}

#[track_caller]
fn assert_quiet(ran: Ran) {
    assert!(!ran.succeeds().stderr.contains("files of run"), "{ran:?}");
}

#[test]
fn each_format_records_the_names_and_types_that_its_files_store() {
    let typed = |format, columns| json!({"format": format, "columns": columns, "extra_columns": "field:text"});
    let csv = json!({
        "format": "csv", "options": "header=true;quote=true;separator=%3B", "columns": "a%3B%25:;j:;d:;t:;A%3B%25:", "by_position": true,
    });
    for (flags, expected) in [
        ("", json!({"format": "text"})),
        ("--plugin csv -D csv.separator=;", csv),
        ("--plugin jsonl", typed("jsonl", "a%3B%25:text;j:json;d:float;t:text;A%3B%25:text")),
        ("--plugin parquet", typed("parquet", "a%3B%25:text;j:text;d:decimal(5,1);t:date;A%3B%25_5:text")),
        ("--plugin avro -D avro.types=1:bytes", typed("avro", "a__:bytes;j:text;d:decimal(5,1);t:date;A___5:text")),
        ("--plugin sequencefile", json!({"format": "sequencefile", "columns": "key:text;value:text"})),
    ] {
        let folder = Folder::new();
        let flags = format!("--separator , --types j:json,d:decimal(5,1),t:date {flags}");
        append(&folder, "a;%,j,d,t,A;%\nx,[],1.5,2016-09-30,y\n", &flags).succeeds();
        assert_eq!(recorded(&folder, 0), expected);
    }
}

#[test]
fn an_append_of_another_format_type_or_columns_is_refused_with_the_difference() {
    let folder = Folder::new();
    append(&folder, KX, "--plugin parquet --types x:float").succeeds();
    let before = folder.tree("out");
    let of_type = |kind| {
        format!("the column \"x\" is {kind} in this job, and float in the files of run0001; give --types x:float")
    };
    let missing = |name| format!("the column \"{name}\" is missing in this job, and present in the files of run0001");
    for (content, flags, difference) in [
        (KX, "", "the format is text in this job, and parquet in the files of run0001".to_owned()),
        (KX, "--plugin avro --types x:float", "the format is avro".to_owned()),
        (KX, "--plugin parquet --types x:int --dry-run", of_type("int")),
        (KX, "--plugin parquet", of_type("text")),
        (KX, "--plugin parquet --types x:float -D parquet.types=x:int", of_type("int")),
        ("k,y\na,1\n", "--plugin parquet", missing("x")),
        ("a,1\n", "--plugin parquet -D parquet.columns=p,q", missing("k")),
        (KX, &format!("--plugin parquet --types x:float {BY_K} -D partition.keep=false"), missing("k")),
    ] {
        append(&folder, content, flags).exits(1).says(&difference).says("--force once, which removes nothing");
    }
    add(&folder, "csv", "a,1\n", "append --no-header --plugin parquet").exits(1).says(&missing("k"));
    assert_eq!(folder.tree("out"), before);

    let same = "--plugin parquet -D parquet.types=x:float";
    assert_quiet(append(&folder, "x,new,k\n1,2,a\n", &format!("{same} -D parquet.compression=zstd --types k:text")));
    append(&folder, "k,x,renamed\na,1,2\n", same).exits(1).says("\"new\" is missing");
}

#[test]
fn columns_without_names_are_text_until_they_are_given_a_type() {
    let folder = Folder::new();
    let append = |flags| add(&folder, "tsv", "a\t1\t2\n", &format!("append --no-header --plugin parquet {flags}"));
    append("").succeeds();
    append("--types 2:int").exits(1).says("\"field2\" is int in this job, and text").says("--types 2:text");
    assert_quiet(append("--types 3:text"));
    append("-D parquet.types=3:int --force").succeeds();
    append("--types 3:float").exits(1).says("--types 3:int");
    append("").succeeds().says("\"field3\" is text in this job, and int in the files of run0003");
}

#[test]
fn csv_keeps_its_separator_header_and_order_and_has_no_types() {
    let folder = Folder::new();
    append(&folder, KX, "--plugin csv").succeeds();
    for (content, flags, difference) in [
        (KX, "-D csv.separator=tab", r#"the option separator is "\t" in this job, and "," in"#),
        (KX, "-D csv.header=false", r#"the option header is "false" in this job, and "true" in"#),
        ("x,k\n1,a\n", "", r#"the column "k" is field 2 in this job, and field 1 in"#),
        ("k,new,x\na,b,1\n", "", r#"the column "x" is field 3 in this job, and field 2 in"#),
    ] {
        append(&folder, content, &format!("--plugin csv {flags}")).exits(1).says(difference);
    }
    assert_quiet(append(&folder, "k,x,new\na,1,b\n", "--plugin csv --types x:int --compress gzip"));
}

#[test]
fn fields_without_names_keep_their_number_and_their_places() {
    const OMIT: &str = "--plugin partition -D partition.keep=false -D partition.by=p=";
    let width = |now, before| format!("the number of fields is {now} in this job, and {before} in the files of run");
    for format in ["csv", "parquet", "jsonl"] {
        let folder = Folder::new();
        let append =
            |line, flags: &str| add(&folder, "tsv", line, &format!("append --no-header --plugin {format} {flags}"));
        append("a\t1\t2\n", "").succeeds();
        append("a\t1\n", "").exits(1).says(&width(2, 3));
        append("a\t1\t2\n", "--select #3,#2").exits(1).says(&width(2, 3));
        append("a\t1\t2\t3\n", &format!("{OMIT}1")).exits(1).says("record is field 1 in this job, and nothing in");
        assert_quiet(append("a\t1\t2\t3\n", "--select #1,#2,#3"));
        append("a\t1\t2\t3\n", "").exits(1).says(&width(4, 3));

        // Records of several widths are not compared, and do not hide the runs before them.
        assert_quiet(append("a\t1\t2\nb\n", ""));
        append("a\t1\n", "").exits(1).says(&width(2, 3));
        assert_quiet(append("a\t1\t2\n", ""));
        assert_quiet(append("a\t1\t2\t3\n", ""));

        append("a\t1\t2\n", &format!("{OMIT}1 --force")).succeeds();
        assert_quiet(append("a\t1\t2\n", &format!("{OMIT}1")));
        append("a\t1\t2\n", &format!("{OMIT}2")).exits(1).says("is field 2 in this job, and field 1 in");
    }
}

#[test]
fn a_run_without_names_does_not_hide_the_columns_before_it() {
    let folder = Folder::new();
    let flags = "--plugin csv -D csv.header=false";
    append(&folder, KX, flags).succeeds();
    add(&folder, "csv", "a\n", &format!("append --no-header {flags}")).exits(1).says("fields is 1 in this job, and 2");
    assert_quiet(add(&folder, "csv", "a,1\n", &format!("append --no-header {flags}")));
    append(&folder, "x,k\n1,a\n", flags).exits(1).says("field 2 in this job, and field 1 in the files of run0001");
}

#[test]
fn a_run_is_redone_as_it_was_after_a_later_one_has_added_a_column() {
    let folder = Folder::new();
    append(&folder, KX, "--plugin parquet").succeeds();
    append(&folder, "k,x,new\na,1,b\n", "--plugin parquet").succeeds();
    let redo = "run in/0.csv -o out --header --if-exists append --run-id run0001 --plugin parquet";
    assert_quiet(folder.write("in/0.csv", "k,x\ncorrected,1\n").host(redo));
    folder.host(&format!("{redo} --types x:int")).exits(1).says("is int in this job");
}

#[test]
fn an_empty_file_with_other_columns_is_not_added_in_silence() {
    for (format, header) in [("parquet", "--header"), ("avro", "--header"), ("parquet", "--no-header")] {
        let folder = Folder::new();
        let append = |content| add(&folder, "csv", content, &format!("append --keep-empty {header} --plugin {format}"));
        append("").succeeds().says("readers may fail on it");
        assert_quiet(append(KX));
        let before = folder.tree("out");
        append("").exits(1).says("files of run0002").says("Without --keep-empty");
        assert_eq!(folder.tree("out"), before);
    }
    for flags in ["--plugin jsonl --compress gzip", "--plugin parquet --columns k,x"] {
        let folder = Folder::new();
        append(&folder, KX, flags).succeeds();
        assert_quiet(append(&folder, "", &format!("{flags} --keep-empty")));
    }
}

#[test]
fn text_takes_any_lines_and_no_other_format() {
    let folder = Folder::new();
    append(&folder, KX, "--types x:int").succeeds();
    assert_quiet(append(&folder, "other\nline\n", "--compress zstd"));
    append(&folder, KX, "--plugin parquet").exits(1).says("is parquet in this job, and text in the files of run0002");
}

#[test]
fn a_forced_change_holds_from_then_on_and_only_files_that_stay_count() {
    let folder = Folder::new();
    let typed = |flags| append(&folder, KX, &format!("--plugin jsonl --types x:{flags}"));
    typed("float").succeeds();
    let redo = "run in/0.csv -o out --header --if-exists append --run-id run0001 --plugin jsonl --types x:text";
    assert_quiet(folder.host(redo));
    typed("int --force").succeeds().says("readers may fail").says("and text in the files of run0001");
    assert_quiet(typed("int"));
    typed("float").exits(1).says("and int in the files of run0003");
    typed("text").succeeds().says("and int in the files of run0003");

    // A column keeps its type through runs that lack it.
    append(&folder, "k\na\n", "--plugin jsonl --force").succeeds();
    typed("bool").exits(1).says("and text in the files of run0004");
    assert_quiet(add(&folder, "csv", KX, "replace"));
    assert_quiet(append(&folder, KX, ""));
}

#[test]
fn a_run_without_data_is_neither_refused_for_its_columns_nor_recorded() {
    for format in ["csv", "parquet"] {
        let folder = Folder::new();
        append(&folder, "other\nrow\n", "--plugin jsonl --where false").succeeds();
        let flags = format!("--plugin {format}");
        assert_quiet(append(&folder, KX, &flags));
        assert_quiet(append(&folder, "", &flags));
        // An empty file of CSV has no columns to differ in.
        assert_quiet(append(&folder, "", &format!("{flags} {}", if format == "csv" { "--keep-empty" } else { "" })));
        assert_eq!([0, 2, 3].map(|run| recorded(&folder, run)), [const { Value::Null }; 3]);
        append(&folder, "x\n1\n", &flags).exits(1).says("present in the files of run0002");
    }
}

#[test]
fn replacing_partitions_changes_a_type_only_if_no_file_of_the_old_one_stays() {
    let folder = Folder::new();
    let job = |content, kind| {
        add(&folder, "csv", content, &format!("replace-partitions --header {BY_K} --plugin parquet --types x:{kind}"))
    };
    job("k,x\na,1\nb,2\n", "float").succeeds();
    let before = folder.tree("out");
    job(KX, "int").exits(1).says("unless it replaces all").says("also removes any files that no job wrote");
    assert_eq!(folder.tree("out"), before);
    job("k,x\na,1\nb,2\n", "int").succeeds();
    assert_quiet(job(KX, "int"));
    job(KX, "float").exits(1).says("and int in the files of run0002");
}

#[test]
fn hours_of_json_that_would_each_infer_other_types_are_all_appended() {
    let hours = [
        r#"{"n":0.5,"late":null,"r":{}}"#,
        r#"{"r":{"id":7},"late":3,"n":2,"new":true}"#,
        r#"{"n":null}"#,
        "",
        r#"{"r":{"id":"x"},"n":1}"#,
    ];
    for flags in ["--plugin parquet", "--plugin csv", "--plugin jsonl --select n,late,r.id"] {
        let folder = Folder::new();
        hours.iter().for_each(|hour| assert_quiet(add(&folder, "jsonl", hour, &format!("append {flags}"))));
    }
}

#[test]
fn an_enriching_job_records_its_hits_whether_or_not_it_has_any() {
    let folder = Folder::new();
    folder.write("known.tsv", "a\tcontent\n");
    let flags = "--map enrich --knowledge known.tsv --lookup k --plugin tocrawl --plugin parquet --types x:int";
    append(&folder, "k,x\nunknown,1\n", flags).succeeds();
    assert_quiet(append(&folder, KX, flags));
    assert_eq!(recorded(&folder, 0)["columns"], "k:text;x:int;content:text");
}

#[cfg(feature = "fail-points")]
#[test]
fn a_commit_is_checked_against_a_run_that_overtook_it() {
    let folder = Folder::new();
    folder.write("slow.csv", KX);
    let slower = super::fail_points::pause(&folder, "run slow.csv -o out --if-exists append", "report:1");
    append(&folder, KX, "--plugin jsonl").succeeds();
    let before = folder.tree("out");
    super::fail_points::carry_on(slower).exits(1).says("the format is text in this job, and jsonl");
    assert_eq!(folder.tree("out"), before);
}

#[test]
fn any_plugin_may_declare_its_files_and_a_faulty_declaration_is_refused() {
    let folder = Folder::new();
    let plugin = format!("--plugin {} -D misbehaving-encoder.mode=declare", fixture("misbehaving-encoder"));
    let declare = |properties: &str| append(&folder, KX, &format!("{plugin}/{properties}"));
    declare("").succeeds();
    assert_eq!(recorded(&folder, 0), Value::Null);
    assert_quiet(declare("file-format=own/file-column=a:b:list<int32>"));
    declare("file-format=own/file-column=a:b:int8").exits(1).says("\"a:b\" is int8 in this job, and list<int32>");
    declare("").succeeds().says("declares no format, so they are not compared with the own files of run0002");

    assert_quiet(declare(&format!("file-format=own/file-column={}:int", "n".repeat(64 << 10))));
    assert_eq!(recorded(&folder, 3), json!({"format": "own"}));

    let many_options = String::from_iter((0..17).map(|number| format!("/file-option=o{number}=1")));
    for (properties, fault) in [
        ("file-format=", "its file-format \"\" is not 1 to 64"),
        ("file-format=a/file-format=b", "file-format more than once"),
        ("file-column=a:int", "without a file-format"),
        ("file-format=own/file-column=a", "is not NAME:TYPE"),
        ("file-format=own/file-column=a:b;c", "its column type \"b;c\""),
        ("file-format=own/file-option=a", "is not NAME=VALUE"),
        ("file-format=own/file-column-order=any", "is not `fixed`"),
        (&format!("file-format=own{many_options}"), "more than 16 file options"),
    ] {
        declare(properties).exits(1).says("misbehaving-encoder").says(fault);
    }
}

#[test]
fn inspect_shows_the_declared_format() {
    let folder = Folder::new();
    folder
        .host("plugin inspect csv -D csv.separator=tab")
        .prints(r#"csv, header "false", quote "true", separator "\t""#);
    let declared = &folder.host("plugin inspect sequencefile --json").json()["needs"]["file_schema"];
    assert_eq!(declared["columns"][1], json!({"name": "value", "type": "text"}));
}

#[test]
fn the_append_that_adds_a_column_warns_of_what_readers_need() {
    for format in ["parquet", "csv", "jsonl"] {
        let folder = Folder::new();
        let warnings = |content| {
            append(&folder, content, &format!("--plugin {format} --json")).succeeds().json()["warnings"].to_string()
        };
        assert_eq!(warnings(KX), "[]");
        let added = warnings("k,x,new\nb,2,3\n");
        assert!(added.contains(r#"adds 1 column that run0001 did not write: \"new\""#), "{added}");
        assert!(added.contains("union_by_name"));
        assert_eq!(warnings("k,x,new\nc,4,5\n"), "[]");
    }
}
