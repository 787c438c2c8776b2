//! Tests of the `parquet` plugin, whose files other engines read back. The scripts beside this file make the inputs
//! and judge the outputs that need Python's types.

use serde_json::json;

use super::duckdb::{PYTHON, query};
use super::values::{assert_one_warning, warned};
use super::{job, reasons, refused};
use crate::support::{Folder, HOST, Ran, project_path, run};

const PARQUET: &str = "--plugin parquet --writers one --format tsv";

/// Runs one of the scripts beside this file in `folder`.
fn script(folder: &Folder, name: &str, argument: &str) -> Ran {
    run(folder.program(&*PYTHON).arg(project_path(&format!("tests/e2e/formats/parquet/{name}"))).arg(argument))
}

#[test]
fn every_engine_reads_every_type_and_encoding_and_the_statistics_are_right() {
    script(&Folder::new(), "engines.py", HOST).succeeds();
}

#[test]
fn values_of_every_length_survive_snappy_and_dictionaries() {
    script(&Folder::new(), "lengths.py", HOST).succeeds();
}

#[test]
fn files_are_at_most_a_tenth_larger_than_those_of_polars() {
    let folder = Folder::new();
    let shapes = script(&folder, "shapes.py", "10000").succeeds().json();
    assert_eq!(shapes.as_object().unwrap().len(), 8);
    for (shape, types) in shapes.as_object().unwrap() {
        for codec in ["snappy", "zstd"] {
            let (types, out) = (types.as_str().unwrap(), format!("{shape}-{codec}"));
            let options = format!("--plugin parquet -D parquet.compression={codec} --writers one --no-sync");
            folder.host(&format!("run {shape}.csv -o {out} --header --null= --types {types} {options}")).succeeds();
            let [ours, theirs] =
                [format!("{out}/part.parquet"), format!("{shape}.{codec}")].map(|path| folder.read(&path).len());
            assert!(ours * 10 <= theirs * 11, "{out}: {ours} bytes, where Polars has {theirs}");
        }
    }
}

#[test]
fn a_timestamp_is_rounded_down_with_a_warning_and_one_of_nanoseconds_has_a_range() {
    let input = "1969-12-31T23:59:59.9999999Z\n2262-04-11T23:47:16.854775808Z\n1677-09-21T00:12:43.145224191Z\n";
    let (folder, warnings) = warned(&format!("{PARQUET} --no-header --types 1:timestamp"), input);
    assert_one_warning(&warnings, "timestamp(9)");
    let micros = json!([[-1], [9_223_372_036_854_775_i64], [-9_223_372_036_854_776_i64]]);
    assert_eq!(query(&folder, "select epoch_us(field1) from 'out/part.parquet'"), micros);

    let (folder, warnings) = warned(&format!("{PARQUET} --no-header --types 1:timestamp(9)"), input);
    assert_eq!(warnings, [""; 0]);
    let reasons = reasons(&folder);
    assert!(reasons.len() == 2 && reasons.iter().all(|it| it.contains("1677-09-21 to 2262-04-11")), "{reasons:?}");
}

#[test]
fn names_that_differ_only_in_case_are_told_apart_in_a_typed_job() {
    let (input, names) = ("id\tID\tId_2\n1\t2\t3\n", "select name from parquet_schema('out/part.parquet') offset 1");
    let (folder, warnings) = warned(&format!("{PARQUET} --header --types 1:int"), input);
    assert_one_warning(&warnings, "as in ID_2");
    assert_eq!(query(&folder, names), json!([["id"], ["ID_2_2"], ["Id_2"]]));

    let (folder, warnings) = warned(&format!("{PARQUET} --header"), input);
    assert_one_warning(&warnings, "spark.sql.caseSensitive");
    assert_eq!(query(&folder, names), json!([["id"], ["ID"], ["Id_2"]]));
    assert_eq!(query(&folder, "from 'out/part.parquet'"), json!([["1", "2", "3"]]));
}

#[test]
fn a_dictionary_is_given_up_when_values_stop_repeating_or_one_is_huge() {
    // The number's dictionary is chosen while it repeats, and the text's is in use when a huge value comes.
    let number = |row: u64| if row < 140_000 { row % 3 } else { row };
    let text = |row: u64| if row == 1000 { "x".repeat(5 << 20) } else { "y".to_owned() };
    let input: String = (0..300_000).map(|row| format!("{}\t{}\n", number(row), text(row))).collect();
    let folder = job(&format!("{PARQUET} -D parquet.types=1:int"), input);
    let wrong = "field1 != if(row < 140000, row % 3, row) or field2 != if(row = 1000, repeat('x', 5242880), 'y')";
    let rows = "select *, file_row_number as row from read_parquet('out/part.parquet', file_row_number = true)";
    let sizes = "select list(data_page_offset - dictionary_page_offset between 1 and total_compressed_size * 0.8),
        list(stats_max_value[:6]) from parquet_metadata('out/part.parquet')";
    assert_eq!(
        query(&folder, &format!("from (select count(*), count_if({wrong}) from ({rows})), ({sizes})")),
        json!([[300_000, 0, [true, true], ["299999", "y"]]])
    );
}

#[test]
fn values_that_repeat_only_after_thousands_of_new_ones_still_get_a_dictionary() {
    script(&Folder::new(), "repeats.py", HOST).succeeds();
}

#[test]
fn typed_numbers_keep_their_rows_beside_records_that_are_too_large_to_gather() {
    let text = |row: usize| "x".repeat([1, 200 << 10, 2, 25 << 20][if row < 4 { row } else { 0 }]);
    let number = |row: usize| if row % 5 == 1 { String::new() } else { row.to_string() };
    let input = String::from_iter((0..3000).map(|row| format!("{0}\t{1}\t{0}\t{row}.5\n", number(row), text(row))));
    let folder = job(&format!("{PARQUET} --no-header --types 1:int,4:float -D parquet.types=3:int"), input);
    let wrong =
        "field1 is distinct from if(row % 5 = 1, null, row) or field3 is distinct from field1 or field4 != row + 0.5";
    let rows = "select *, file_row_number as row from read_parquet('out/part.parquet', file_row_number = true)";
    assert_eq!(query(&folder, &format!("select count(*), count_if({wrong}) from ({rows})")), json!([[3000, 0]]));
}

#[test]
fn a_huge_record_gets_a_row_group_of_its_own_and_is_held_only_twice() {
    let mut random = fastrand::Rng::with_seed(3);
    // Snappy looks back no further than 64 KiB, so it cannot compress this.
    let huge = (0..1 << 16).map(|_| random.alphanumeric()).collect::<String>().repeat(400);
    let input = format!("1\ta\tb\ttrue\n-2\t{huge}\t\ttrue\n3\tc\n");
    for codec in ["snappy", "zstd"] {
        let options =
            format!("-D parquet.types=1:int,4:bool,5:float -D parquet.compression={codec} --plugin-memory 64MiB");
        let folder = job(&format!("{PARQUET} --no-header {options}"), &input);
        assert_eq!(
            query(&folder, "select * replace (strlen(field2) || field2[-4:] as field2) from 'out/part.parquet'"),
            json!([
                [1, "1a", "b", true, null],
                [-2, format!("{}{}", huge.len(), &huge[huge.len() - 4..]), "", true, null],
                [3, "1c", null, null, null]
            ])
        );
    }
}

#[test]
fn ten_thousand_columns_fit_in_the_sandbox() {
    let line = |row: usize| (0..10_000).map(|column| (row * column).to_string()).collect::<Vec<_>>().join("\t") + "\n";
    let folder = job(&format!("{PARQUET} --plugin-memory 64MiB"), (0..20).map(line).collect::<String>());
    assert_eq!(query(&folder, "select sum(field10000::int) from 'out/part.parquet'"), json!([[190 * 9999]]));
}

#[test]
fn columns_are_typed_with_nulls_and_misfits_are_rejected() {
    let types = "-D parquet.types=n:int,x:float,ok:bool,raw:bytes";
    let input = b"a\t-7\t1.5\ttrue\t\xff\n\t\t\t\tA\nshort\nb\tseven\t1\t1\t\n\xff\t1\t1\t1\t\nc\t8\t2\t0\tz\n";
    let folder = job(&format!("{PARQUET} --columns name,n,x,ok,raw {types}"), input);
    assert_eq!(
        query(&folder, "select name, n, x, ok, hex(raw) from 'out/part.parquet'"),
        json!([
            ["a", -7, 1.5, true, "FF"],
            ["", null, null, null, "41"],
            ["short", null, null, null, null],
            ["c", 8, 2.0, false, "7A"]
        ])
    );
    assert_eq!(
        query(&folder, "select column_type from (describe from 'out/part.parquet')"),
        json!([["VARCHAR"], ["BIGINT"], ["DOUBLE"], ["BOOLEAN"], ["BLOB"]])
    );
    let reasons = reasons(&folder);
    assert_eq!(reasons.len(), 2);
    assert!(reasons[0].contains("n is \"seven\"") && reasons[1].contains("name is not UTF-8"), "{reasons:?}");
}

#[test]
fn a_longer_record_adds_columns_until_a_row_group_is_written() {
    let folder = job(PARQUET, "a\nb\tc\nd\te\tf\ng\n");
    let expected = json!([["a", null, null], ["b", "c", null], ["d", "e", "f"], ["g", null, null]]);
    assert_eq!(query(&folder, "select field1, field2, field3 from 'out/part.parquet'"), expected);

    let mut random = fastrand::Rng::with_seed(1);
    let input: String = (0..20_000).map(|_| format!("{}\n", random.u64(..))).collect();
    let folder = job(&format!("{PARQUET} -D parquet.row-group-size=64KiB"), input + "too\twide\n");
    assert!(reasons(&folder)[0].contains("name them all in parquet.columns"));
}

#[test]
fn row_groups_are_bounded_and_batches_do_not_change_the_bytes() {
    let mut random = fastrand::Rng::with_seed(2);
    let rows: Vec<_> =
        (0..60_000).map(|id| (id, (id / 200 % 3 != 0 && random.u8(..9) > 0).then(|| random.bool()))).collect();
    let line =
        |(id, flag): &(i32, Option<bool>)| format!("{id}\t{}\n", flag.map_or(String::new(), |flag| flag.to_string()));
    let input: String = rows.iter().map(line).collect();
    let options = format!("{PARQUET} -D parquet.types=1:int,2:bool -D parquet.row-group-size=64KiB");
    let folder = job(&options, &input);
    assert!(query(&folder, "from 'out/part.parquet'") == json!(rows));

    let groups = "select sum(total_compressed_size) as size, min(compression) as codec
        from parquet_metadata('out/part.parquet') group by row_group_id";
    let summary = query(&folder, &format!("select count(*) > 2, max(size) < 131072, max(codec) from ({groups})"));
    assert_eq!(summary, json!([[true, true, "SNAPPY"]]));
    assert!(job(&format!("{options} --split-size 10KiB --threads 3"), &input).tree("out") == folder.tree("out"));

    let zstd = |resources| job(&format!("{PARQUET} -D parquet.compression=zstd {resources}"), &input).tree("out");
    assert!(zstd("--threads 1") == zstd("--split-size 10KiB --threads 3"));
}

#[test]
fn a_file_without_records_can_be_read() {
    let folder = job(&format!("{PARQUET} --keep-empty"), "");
    assert_eq!(query(&folder, "select count(*) from 'out/*.parquet'"), json!([[0]]));
}

#[test]
fn named_hits_and_misses_need_files_of_their_own() {
    let folder = Folder::new();
    folder.write("knowledge.tsv", "known\tnews\n").write("in.txt", "1\tknown\n2\tunknown\n3\tknown\n");
    let enrich = "--map enrich --knowledge knowledge.tsv --lookup url --columns id,url";
    folder.host(&format!("run in.txt -o mixed {PARQUET} {enrich}")).exits(2).says("both hits and misses");
    folder.host(&format!("run in.txt -o apart --plugin tocrawl {PARQUET} {enrich}")).succeeds();
    assert_eq!(query(&folder, "select url from read_parquet('apart/tocrawl/*')"), json!([["unknown"]]));
}

#[test]
fn an_unknown_codec_and_a_row_group_that_the_sandbox_cannot_hold_are_refused() {
    refused("--plugin parquet -D parquet.compression=gzip", "expected snappy or zstd");
    refused("--plugin parquet -D parquet.row-group-size=1GiB", "from 64KiB to 32MiB");
}
