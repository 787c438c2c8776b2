//! Tests that a layout which other engines refuse or misread gets a warning, and that the advice mends it.

use serde_json::json;

use super::duckdb::PYTHON;
use super::values::{assert_one_warning, warned};
use crate::support::{Folder, project_path, run};

const INPUT: &str = "id,country,ts,day,hour\n1,CA,1475276400,mon,a\n2,US,1475376400,tue,b\n";

fn warnings(options: &str) -> Vec<String> {
    warned(&format!("--format csv --header --plugin partition -D partition.by={options}"), INPUT).1
}

#[test]
fn a_level_with_a_columns_name_gets_one_warning_where_it_does_harm() {
    for (options, warning) in [
        (
            "country --plugin parquet",
            "hold \"country\", so pandas and pyarrow cannot read the output; add -D partition.keep=false",
        ),
        ("id,2 --plugin parquet --dry-run", "hold \"id\", \"country\", so pandas"),
        (
            "country --plugin csv",
            "so Spark, given a schema, reads the later columns shifted; add -D partition.keep=false",
        ),
        ("ts:day --plugin jsonl", "column \"day\", so DuckDB and other readers replace"),
        ("Day=ts:day --plugin parquet -D partition.keep=false", "as in Day_dir=ts:day"),
        ("id=country --plugin csv", "column \"id\""),
        ("dt=@job:hour --plugin csv", "column \"hour\""),
    ] {
        assert_one_warning(&warnings(options), warning);
    }
    let unnamed = warned("--format tsv --no-header --plugin parquet --plugin partition -D partition.by=2", "a\tb\n");
    assert_one_warning(&unnamed.1, "hold \"field2\"");
}

#[test]
fn a_harmless_layout_gets_no_warning() {
    for options in [
        "country",
        "ts:day",
        "country --plugin jsonl",
        "hour,day --plugin csv",
        "c=country --plugin parquet",
        "c=2 --plugin csv",
        "country --plugin parquet -D partition.keep=false",
        "dt=ts:day --plugin parquet",
        "dt=ts:hour --plugin parquet --columns id,country,ts,day,shift",
        "ts:day,weekday=day --plugin parquet -D partition.keep=false",
    ] {
        assert_eq!(warnings(options), [""; 0], "{options}");
    }
}

/// Reads one column of an output with each engine, by the calls that docs/reading-outputs.md gives.
const READERS: &str = r#"
import duckdb, json, pandas, polars, pyarrow, pyarrow.dataset as ds, pyarrow.parquet

def attempt(read):
    try:
        return sorted((None if value != value else value for value in read()), key=str)
    except Exception as error:
        return " ".join(str(error).split()[:3]).rstrip(":")

def sql(column, source):
    return [row[0] for row in duckdb.sql(f"select {column}::text from {source}").fetchall()]

def each(output, column):
    return [
        attempt(lambda: sql(column, f"'{output}/**/*.parquet'")),
        attempt(lambda: polars.read_parquet(f"{output}/**/*.parquet", hive_partitioning=True)[column]),
        attempt(lambda: pandas.read_parquet(output)[column]),
        attempt(lambda: pyarrow.parquet.read_table(output)[column].to_pylist()),
    ]

hive = ds.partitioning(pyarrow.schema([("zip", pyarrow.string())]), flavor="hive")
print(json.dumps({
    "kept": each("kept", "country"),
    "omitted": each("omitted", "country"),
    "renamed": each("renamed", "country"),
    "replaced": each("replaced", "day"),
    "day_dir": each("day_dir", "day"),
    "directory": attempt(lambda: polars.read_parquet("omitted")["id"]),
    "every jsonl": attempt(lambda: sql("id", "'lines/**/*.jsonl'")),
    "jsonl": [
        attempt(lambda: sql("id", "'lines/**/part*.jsonl'")),
        attempt(lambda: sql("id", "'lines/*=*/**/*.jsonl'")),
        attempt(lambda: polars.read_ndjson("lines/**/part*.jsonl")["id"]),
        attempt(lambda: ds.dataset("lines", format="json", partitioning="hive").to_table()["id"].to_pylist()),
    ],
    "csv": [
        attempt(lambda: sql("country", "'text/**/*.csv'")),
        attempt(lambda: ds.dataset("text", format="csv", partitioning="hive").to_table()["country"].to_pylist()),
    ],
    "zip": [
        attempt(lambda: sql("zip", "read_parquet('zips/**/*.parquet', hive_types = {'zip': text})")),
        attempt(lambda: polars.read_parquet(
            "zips/**/*.parquet", hive_partitioning=True, hive_schema={"zip": polars.String})["zip"]),
        attempt(lambda: pandas.read_parquet("zips", partitioning=hive)["zip"]),
        attempt(lambda: pyarrow.parquet.read_table("zips", partitioning=hive)["zip"].to_pylist()),
    ],
}))
"#;

#[test]
fn the_advice_mends_what_each_engine_reads() {
    let folder = Folder::new();
    folder.write("in.csv", INPUT).write("late.csv", format!("{INPUT}3,CA,soon,wed,c\n"));
    folder.write("zips.csv", "id,zip\n1,007\n2,\n");
    for (input, output, options) in [
        ("in", "kept", "country --plugin parquet"),
        ("in", "omitted", "country --plugin parquet -D partition.keep=false"),
        ("in", "renamed", "c=country --plugin parquet"),
        ("in", "replaced", "ts:day --plugin parquet"),
        ("in", "day_dir", "day_dir=ts:day --plugin parquet"),
        ("in", "text", "country --plugin csv -D partition.keep=false"),
        ("late", "lines", "dt=ts:day --plugin jsonl"),
        ("zips", "zips", "zip --plugin parquet -D partition.keep=false"),
    ] {
        let partition = format!("--plugin partition -D partition.by={options}");
        folder.host(&format!("run {input}.csv --header --no-sync -o {output} {partition}")).succeeds();
    }
    let (countries, days, dates) = (["CA", "US"], ["mon", "tue"], ["2016-09-30", "2016-10-02"]);
    let expected = json!({
        "kept": [countries, countries, "Unable to merge", "Unable to merge"],
        "omitted": vec![countries; 4],
        "renamed": vec![countries; 4],
        "replaced": [dates, dates, "Unable to merge", "Unable to merge"],
        "day_dir": vec![days; 4],
        "directory": "directory contained paths",
        "every jsonl": ["1", "2", null],
        "jsonl": vec![["1", "2"]; 4],
        "csv": vec![countries; 2],
        "zip": vec![[Some("007"), None]; 4],
    });
    assert_eq!(run(folder.program(&*PYTHON).args(["-c", READERS])).succeeds().json(), expected);
}

#[test]
fn the_manuals_calls_read_a_column_that_an_append_has_added() {
    let folder = Folder::new();
    folder.write("1.csv", "id,k\n1,a\n").write("2.csv", "id,k,new\n2,b,x\n");
    let flags =
        "--header --if-exists append --plugin partition -D partition.by=k -D partition.keep=false --plugin parquet";
    for input in ["1.csv", "2.csv"] {
        folder.host(&format!("run {input} -o out --no-sync {flags}")).succeeds();
    }
    let page = std::fs::read_to_string(project_path("docs/reading-outputs.md")).unwrap();
    let calls = page.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let check = "import json\nprint(json.dumps([sorted(pa.table(it)['new'].to_pylist(), key=str) \
        for it in (with_duckdb, with_polars, with_pandas, with_pyarrow)]))";
    let ran = run(folder.program(&*PYTHON).args(["-c", &format!("{calls}{check}")]));
    assert_eq!(ran.succeeds().json(), json!(vec![json!([null, "x"]); 4]));
}
