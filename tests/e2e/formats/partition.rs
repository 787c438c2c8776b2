//! Tests of the `partition` plugin, whose directories DuckDB reads back in every format.

use serde_json::{Value, json};

use super::duckdb::query;
use super::{assert_output, job, reasons, refused};
use crate::support::Folder;

const BY: &str = "--format tsv --plugin partition -D partition.by";

#[test]
fn levels_nest_and_are_named_after_their_columns() {
    assert_eq!(job(&format!("{BY}=2,kind=-1"), "a\t042\tx\n").names("out"), ["field2=042/kind=x/part"]);
    let named = job(&format!("{BY}=cell,1,-1 --columns _id,Cell,kind"), "a\t042\tx\n");
    assert_eq!(named.names("out"), ["Cell=042/%5Fid=a/kind=x/part"]);
}

#[test]
fn values_are_escaped_as_hive_does() {
    let folder = job(&format!("{BY}=k=2"), b"1\t../a b\n2\t\n3\t50%=\"x\"\n4\t\xff\x01\n");
    let expected = ["k=%FF%01/part", "k=..%2Fa b/part", "k=50%25%3D%22x%22/part", "k=__HIVE_DEFAULT_PARTITION__/part"];
    assert_eq!(folder.names("out"), expected);
}

#[test]
fn a_record_without_a_usable_value_is_rejected() {
    let folder = job(&format!("{BY}=2"), format!("a\tx\nshort\nb\t{}\nc\tx\nd\tx\n", "/".repeat(90)));
    assert_output(&folder, &[("field2=x/part", "a\tx\nc\tx\nd\tx\n")]);
    let reasons = reasons(&folder);
    assert!(reasons[0].contains("no field for field2") && reasons[1].contains("over 255 bytes"), "{reasons:?}");
}

#[test]
fn epoch_seconds_are_cut_to_a_day_or_hour_at_an_offset() {
    let input = "1475276399.9\ta\n1475276400\tb\n\tc\n14752764000000\thundredths\n";
    let utc = job(&format!("{BY}=1:day"), input);
    assert_eq!(utc.names("out"), ["day=2016-09-30/part", "day=__HIVE_DEFAULT_PARTITION__/part"]);
    assert!(reasons(&utc)[0].contains("set partition.time-format"));
    let east = job(&format!("{BY}=dt=1:hour -D partition.offset=+08:00"), input);
    assert_eq!(east.names("out")[..2], ["dt=2016-10-01/hour=06/part", "dt=2016-10-01/hour=07/part"]);
}

#[test]
fn patterns_are_read_with_or_without_a_zone_or_a_time_of_day() {
    for (pattern, time, directory) in [
        ("%d/%b/%Y:%H:%M:%S%z", "30/Sep/2016:20:00:00-0500", "day=2016-10-01/hour=09"),
        ("%+", "2016-09-30T20:00:00.5Z", "day=2016-10-01/hour=04"),
        ("%Y%m%d%H", "2016093020", "day=2016-09-30/hour=20"),
        ("%F", "2016-09-30", "day=2016-09-30/hour=00"),
        ("%s", "0", "day=1970-01-01/hour=08"),
    ] {
        let options = format!("{BY}=1:hour -D partition.offset=+08:00 -D partition.time-format={pattern}");
        assert_eq!(job(&options, format!("{time}\n")).names("out"), [format!("{directory}/part")]);
    }
}

#[test]
fn the_jobs_own_time_is_a_level() {
    let options = format!("{BY}=@job:hour,1 --time 2016-09-30T01:00:00+08:00");
    assert_eq!(job(&options, "a\n").names("out"), ["day=2016-09-30/hour=01/field1=a/part"]);
    let utc = job(&format!("{options} -D partition.offset=UTC"), "a\n");
    assert_eq!(utc.names("out"), ["day=2016-09-29/hour=17/field1=a/part"]);
}

#[test]
fn malformed_settings_are_refused_by_name() {
    refused("--plugin partition", "add -D partition.by=");
    refused(&format!("{BY}=1:week"), "truncated to :day or :hour");
    refused(&format!("{BY}=1:day,2:day"), "two levels would be day=");
    refused(&format!("{BY}=-1"), "give it one");
    refused(&format!("{BY}=1:day -D partition.offset=Shanghai"), "an offset such as +08:00");
    refused(&format!("{BY}=1:day -D partition.time-format=yyyy-MM-dd"), "a strftime pattern");
}

#[test]
fn duckdb_reads_back_exactly_the_rows_that_went_in() {
    let values = [
        "a/b",
        "100%",
        "%41",
        "k=v",
        "..",
        "say \"hi\"",
        "tab\there",
        "two\nlines",
        "cr\r\nlf",
        "张三",
        "",
        " pad ",
        "a,b",
        "back\\slash",
        "NULL",
        "042",
        "a+b",
        "*?[x]",
    ];
    let pairs = values.iter().flat_map(|key| values.iter().map(move |value| (*key, *value)));
    let rows: Vec<_> = pairs.enumerate().map(|(id, (key, value))| (id, key, value)).collect();
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    let lines = rows.iter().map(|(id, key, value)| format!("{id},{},{}\n", quoted(key), quoted(value)));
    let folder = Folder::new();
    folder.write("in.csv", format!("id,key,value\n{}", lines.collect::<String>()));
    // The directory's copy of the key is null where the key is empty, as in Hive.
    let expected: Value =
        rows.iter().map(|&(id, key, value)| json!([id, key, value, Some(key).filter(|key| !key.is_empty())])).collect();

    for (format, options, reader) in [
        ("csv", "--compress zstd", "read_csv('csv/*/*', header = true, all_varchar = true, nullstr = '\\N'"),
        ("jsonl", "--compress gzip", "read_json('jsonl/*/*'"),
        ("parquet", "", "read_parquet('parquet/*/*'"),
    ] {
        let chain = "--plugin partition -D partition.by=directory=key --plugin rotate -D rotate.records=10";
        folder
            .host(&format!("run in.csv --header --no-sync -o {format} {chain} --plugin {format} {options}"))
            .succeeds();
        assert_eq!(folder.names(format).len(), 2 * values.len());
        let hive = "hive_partitioning = true, hive_types = {'directory': varchar}";
        let sql = format!("select id::int, key, value, directory from {reader}, {hive}) order by 1");
        assert_eq!(query(&folder, &sql), expected, "{format}");
    }
}
