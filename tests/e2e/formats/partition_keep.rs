//! Tests of `partition.keep=false`, and of the property `omit` by which any router leaves fields out of the files.

use serde_json::json;

use super::duckdb::query;
use super::values::{assert_one_warning, warned};
use super::{assert_output, job, reasons, refused};
use crate::support::{Folder, fixture, project_path};

const BY: &str = "--max-rejects 100% --plugin partition -D partition.keep=false -D partition.by";

fn rejected_records(folder: &Folder) -> Vec<String> {
    folder.rejects("out").iter().map(|reject| reject["record"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_default_writer_and_its_header_lose_the_field() {
    for (options, input, expected) in [
        ("=k --format tsv", "k\ta\tb\nx\t1\t\n", "a\tb\n1\t\n"),
        ("=k --separator ;", "a;k;b\n1\t2;x;3\n", "a;b\n1\t2;3\n"),
        ("=-1 --format csv", "a,b,k\r\n1,2,x\r\n", "a,b\n1,2\n"),
        (
            "=k,k2=k --format csv",
            "\"a,\"\"1\",\"k\",\"b\"\n\"1,\"\"\n2\",\"x\",3\n",
            "\"a,\"\"1\",\"b\"\n\"1,\"\"\n2\",3\n",
        ),
        ("=k", "a,   k,   b\n1,   x,   2\n", "a,   b\n1,   2\n"),
        ("=k --separator space --squeeze", " a  b   k \n 1  2   x \n", " a  b\n 1  2\n"),
        ("=k --format csv", "k,a\nx,\nx,\"\"\nx\nx,1\n", "a\n\"\"\n\"\"\n\"\"\n1\n"),
        ("=k --format csv --types a:int --null NA", "a,k,b\n007,x,NA\n", "a,b\n7,\n"),
        ("=k --format csv --columns a,k,b", "A,B,C\n1,x,2\n", "A,C\n1,2\n"),
        ("=k --format csv --columns p,k,q", "a,k,b,\n1,x,2,9\n", "a,b,\n1,2,9\n"),
        ("=k --format tsv --escape backslash", "a\\\tb\tk\tc\n1\\\\\\t\tx\t\\N\n", "a\\\tb\tc\n1\\\\\\t\t\\N\n"),
        ("=k", "a,k,b,,\n1,x,2,,\n3,x,4,,\n", "a,b\n1,2\n3,4\n"),
    ] {
        let folder = job(&format!("--header {BY}{options}"), input);
        let files: Vec<_> = folder.tree("out").into_values().map(|bytes| String::from_utf8(bytes).unwrap()).collect();
        assert_eq!(files, [expected], "{input:?}");
    }
}

#[test]
fn json_loses_a_column_and_keeps_the_object_that_a_path_leads_into() {
    let (options, line) = (format!("--format jsonl {BY}=req.path,level"), "{\"level\":1,\"req\":{\"path\":\"a\"}}\n");
    let folder = job(&format!("{options} --plugin jsonl"), line);
    assert_output(&folder, &[("req.path=a/level=1/part.jsonl", "{\"req\":{\"path\":\"a\"}}\n")]);
    folder.host(&format!("run in.txt -o lines {options}")).exits(2).says("--plugin");
    folder.host("plugin test partition in.txt --format jsonl -D partition.by=req.path").succeeds();
}

#[test]
fn a_level_may_not_have_the_name_that_a_format_gives_to_a_remaining_field() {
    for format in ["parquet", "jsonl", "avro"] {
        refused(&format!("{BY}=1 --plugin {format}"), "name the level, as in NAME=1");
    }
    assert_output(&job(&format!("{BY}=k=1 --plugin jsonl"), "a\t1\n"), &[("k=a/part.jsonl", "{\"field1\":\"1\"}\n")]);
}

/// Every choice of fields from five, in plain and in quoted records, and through each kind of format.
#[test]
fn exactly_the_fields_in_the_path_are_left_out() {
    let formats =
        ["", "--plugin csv", &format!("--plugin {}", project_path("tests/data/frozen/writing-1.0.wasm").display())];
    let folder = Folder::new();
    folder.write("in.csv", "a,b,c,d,e\n\"a\",b,c,d,\"e\"\n");
    for (choice, format) in (1..31).zip(formats.iter().cycle()) {
        let (omitted, kept): (Vec<i32>, Vec<i32>) = (0..5).partition(|index| choice >> index & 1 == 1);
        let by = omitted
            .iter()
            .rev()
            .map(|index| format!("k{index}={}", if choice % 2 == 0 { index + 1 } else { index - 5 }));
        let by = Vec::from_iter(by).join(",");
        folder
            .host(&format!("run in.csv --format csv --no-header --no-sync -o {choice} {BY}={by} {format}"))
            .succeeds();
        let line = Vec::from_iter(kept.iter().map(|&index| ["a", "b", "c", "d", "e"][index as usize])).join(",");
        let files: Vec<_> = folder.tree(&choice.to_string()).into_values().collect();
        assert_eq!(
            String::from_utf8_lossy(&files.concat()).replace('\t', ","),
            format!("{line}\n{line}\n"),
            "{by} {format}"
        );
    }
}

#[test]
fn every_role_but_routing_is_told_of_the_remaining_columns_alone() {
    let options = format!("--header --format tsv --types 1:int,3:bool,4:float --plugin {}", fixture("omitting"));
    let input = "a\tb\tc\td\n1\tx\ttrue\t2\n";
    let own = job(&format!("{options} -D omitting.omit=0,2,0"), input);
    assert_output(&own, &[("a-b-c-d/b-d.b-d-m-00000", ";float\n2.0 in x\t2.0\n")]);
    let both = job(&format!("{BY}=b {options} -D omitting.omit=3"), input);
    assert_output(&both, &[("b=x/a-b-c-d/a-c.a-c", "int;bool\ntrue in 1\ttrue\n")]);
}

#[test]
fn a_first_release_encoder_sees_the_remaining_fields() {
    let encoder = project_path("tests/data/frozen/encoding-1.0.wasm");
    let folder = job(&format!("--format tsv {BY}=2 --plugin {}", encoder.display()), "a\tx\t1\nb\tx\t2\n");
    assert_output(&folder, &[("field2=x/part", "a\t1\nb\t2")]);
}

#[test]
fn a_formats_settings_count_the_remaining_columns_and_its_rejects_are_whole() {
    let input = "k,name,n\nx,a,1\nx,\"b\",many\n";
    let lines = job(&format!("--header --format csv {BY}=k --plugin jsonl -D jsonl.types=2:int"), input);
    assert_output(&lines, &[("k=x/part.jsonl", "{\"name\":\"a\",\"n\":1}\n")]);
    let table = job(&format!("--header --format csv {BY}=k --plugin parquet -D parquet.types=2:int"), input);
    assert_eq!(query(&table, "from read_parquet('out/*/*.parquet', hive_partitioning = false)"), json!([["a", 1]]));
    for folder in [lines, table] {
        assert_eq!(rejected_records(&folder), ["x,\"b\",many"]);
    }
    refused(&format!("--columns k,n {BY}=k --plugin jsonl -D jsonl.types=k:int"), "plugin partition leaves out \"k\"");
}

#[test]
fn other_routers_see_the_whole_record_and_each_copy_loses_the_field() {
    let options = format!("--format tsv --no-header {BY}=1 --plugin {}", fixture("fan-out"));
    let folder = job(&options, "copy\t1\nreject\t2\ndrop\t3\ncopy\n");
    assert_output(&folder, &[("field1=copy/first/part", "1\n"), ("field1=copy/second/part", "1\n")]);
    assert_eq!(rejected_records(&folder), ["reject\t2", "copy", "copy"]);
}

#[test]
fn ragged_records_each_lose_their_own_last_field() {
    let input = "a\tb\tx\nc\tx\nx\n";
    for (format, name, text) in [("", "k=x/part", "a\tb\nc\n"), ("--plugin csv", "k=x/part.csv", "a,b\nc\n")] {
        let folder = job(&format!("--format tsv --no-header {BY}=k=-1 {format}"), input);
        assert_output(&folder, &[(name, text)]);
        assert!(reasons(&folder)[0].contains("the record has no other field"));
    }
    let table = job(&format!("--format tsv --no-header {BY}=k=-1 --plugin parquet"), input);
    assert_eq!(rejected_records(&table), ["x"]);
}

#[test]
fn a_record_whose_values_would_get_the_types_of_others_is_rejected() {
    let folder = job(&format!("--format tsv --no-header --types 2:int {BY}=k=-2 --plugin jsonl"), "a\t1\tx\tb\nx\t2\n");
    assert_output(&folder, &[("k=x/part.jsonl", "{\"field1\":\"a\",\"field2\":1,\"field3\":\"b\"}\n")]);
    assert!(reasons(&folder)[0].contains("counting from the end finds another column"));
}

#[test]
fn a_miss_loses_only_a_column_that_it_shares_with_the_hits() {
    let (named, miss) = ("--columns cell,url", "u2\ttocrawl\n");
    for (options, expected) in [
        (format!("{named} {BY}=url"), [("hit/url=u1/a", "7\tred\tcar\n"), ("miss/url=u2/a", "tocrawl\n")]),
        (format!("{named} {BY}=-1"), [("hit/content=red%09car/a", "7\tu1\n"), ("miss/content=tocrawl/a", "u2\n")]),
        (format!("{named} {BY}=1"), [("hit/cell=7/a", "u1\tred\tcar\n"), ("miss/cell=u2/a", miss)]),
        (format!("{named} {BY}=2"), [("hit/url=u1/a", "7\tred\tcar\n"), ("miss/url=tocrawl/a", miss)]),
        (format!("{BY}=a=1,b=2"), [("hit/a=7/b=u1/a", "red\tcar\n"), ("miss/a=u2/b=tocrawl/a", miss)]),
        (
            format!("{BY}=a=3 --null NA"),
            [("hit/a=red%09car/a", "7\tu1\n"), ("miss/a=__HIVE_DEFAULT_PARTITION__/a", miss)],
        ),
    ] {
        let folder = Folder::new();
        folder.write("in.tsv", "7\tu1\n8\tu2\n").write("known.tsv", "u1\tred\tcar\n");
        let enrich = "--map enrich --knowledge known.tsv --lookup 2 --plugin tocrawl";
        let paths = "-D tocrawl.hits=hit/a -D tocrawl.misses=miss/a";
        folder
            .host(&format!("run in.tsv --format tsv --no-header --no-sync -o out {enrich} {paths} {options}"))
            .succeeds();
        assert_output(&folder, &expected);
    }
}

#[test]
fn aggregates_and_sorted_records_lose_the_field() {
    let input = "k,j,n\nx,b,1\nx,a,2\nx,b,3\n";
    let sums = job(&format!("--header --format csv --reduce sum --key k,j {BY}=k --plugin csv"), input);
    assert_output(&sums, &[("k=x/part.csv", "j,n\na,2\nb,4\n")]);
    let sorted = job(&format!("--header --format csv --reduce sort --key j {BY}=k"), input);
    assert_output(&sorted, &[("k=x/part", "j,n\na,2\nb,1\nb,3\n")]);
}

#[test]
fn a_day_stays_in_the_files_unless_it_is_the_whole_value() {
    let options = format!("--format tsv --columns d,t,n --types d:date,t:timestamp {BY}=a=@job:day,b=t:day,c=d:day");
    let folder = job(&format!("{options} --time 2024-06-01"), "2016-09-30\t2016-10-01 08:00:00\t1\n");
    assert_output(&folder, &[("a=2024-06-01/b=2016-10-01/c=2016-09-30/part", "2016-10-01T08:00:00Z\t1\n")]);
}

#[test]
fn a_line_with_its_own_syntax_needs_a_format() {
    let pattern = r"--pattern (?<k>\w)=(?<n>\d)";
    refused(&format!("{pattern} {BY}=k"), "Add a format, such as --plugin jsonl");
    refused(&format!("{pattern} {BY}=k --plugin {}", fixture("omitting")), "in place of omitting");
    assert_output(&job(&format!("{pattern} {BY}=k --plugin csv"), "x=1\n"), &[("k=x/part.csv", "n\n1\n")]);
    assert_output(&job(&format!("{pattern} {BY}=n:day"), "x=0\n"), &[("day=1970-01-01/part", "x=0\n")]);
}

#[test]
fn leaving_out_every_column_is_refused() {
    refused(&format!("--columns k,n {BY}=n,k"), "the files would have no column");
    refused("--format tsv --plugin partition -D partition.keep=false -D partition.by=1-2", "has no other field");
    refused(&format!("--plugin {} -D omitting.omit=4000000000", fixture("omitting")), "not the place of a field");
}

#[test]
fn empty_text_that_will_be_read_as_null_gets_a_warning() {
    let warnings = |options: &str, input| warned(&format!("--format tsv --columns k,n {options}"), input).1;
    let by = "--plugin partition -D partition.by=k";
    let omit = format!("{by} -D partition.keep=false");
    assert_one_warning(&warnings(&format!("{omit} --null NA"), "\t1\n\t2\n"), "\"k\" are empty text");
    assert!(warnings(&format!("{omit} --null NA"), "NA\t1\n").is_empty());
    for options in [format!("{omit} --null="), format!("{by} --null NA"), omit] {
        assert!(warnings(&options, "\t1\n").is_empty(), "{options}");
    }
}

#[test]
fn the_bytes_do_not_depend_on_threads_or_memory() {
    let folder = Folder::new();
    let line =
        |n: usize| format!("{n},{},\"{}\"\n", n % 7, if n % 1000 == 999 { "many".into() } else { n.to_string() });
    folder.write("in.csv", (0..60_000).map(line).collect::<String>());
    for (name, format) in [("lines", "--compress zstd"), ("table", "--plugin parquet -D parquet.types=2:int")] {
        let outputs = ["--threads 1", "--threads 4 --memory 4MiB"].map(|limits| {
            let input = "in.csv --format csv --columns a,k,b --no-sync --if-exists replace";
            folder.host(&format!("run {input} -o {name} {BY}=k {format} {limits}")).succeeds();
            (folder.tree(name), folder.exists(&format!("{name}/_rejected")).then(|| folder.rejects(name)))
        });
        assert!(outputs[0] == outputs[1] && outputs[0].0.len() == 7, "{name}");
    }
    let sql = "select count(*), count(*) filter (a::int = b and b % 7 = k) from 'table/**/*.parquet'";
    assert_eq!(query(&folder, sql), json!([[59_940, 59_940]]));
}

#[test]
fn only_a_refusal_that_the_omission_causes_is_blamed_on_it() {
    let folder = crate::support::Folder::new();
    folder.write("in.csv", "k,x\na,1\n");
    let job = "run in.csv --header -o out --plugin partition -D partition.by=k -D partition.keep=false --plugin jsonl";
    for (setting, is_blamed) in [("types=k:int", true), ("typos=x:int", false), ("types=x:nope", false)] {
        let ran = folder.host(&format!("{job} -D jsonl.{setting}"));
        assert_eq!(ran.exits(2).stderr.contains("It sees only the columns"), is_blamed, "{ran:?}");
    }
}
