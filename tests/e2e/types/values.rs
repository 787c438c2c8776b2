//! Tests of how text is read as each type, and of how the values are written.

use super::{assert_converts, convert, job, written};

#[test]
fn ints_are_exact() {
    assert_converts(
        "int",
        "",
        &[
            ("+007", "7"),
            (" -0 ", "0"),
            ("120.0", "120"),
            ("1.2e2", "120"),
            ("1200e-1", "120"),
            ("0e99999999999", "0"),
            ("9223372036854775807", "9223372036854775807"),
            ("-9223372036854775808", "-9223372036854775808"),
            ("", ""),
            ("-", ""),
            ("9223372036854775808", "!64 bits"),
            ("1.5", "!whole number"),
            ("1e-99999999999", "!whole number"),
            ("1.000", "!--decimal-mark"),
            ("1,234", "!--decimal-mark point"),
            ("\"1\"", "!--format csv"),
            ("NA", "!--null 'NA'"),
            ("\\N", "!--null '\\N'"),
        ],
    );
}

#[test]
fn marks_of_thousands_are_read_once_the_decimal_mark_is_stated() {
    assert_converts(
        "decimal(12,1)",
        "--decimal-mark point",
        &[
            ("1,234", "1234.0"),
            ("-1,234,567.5", "-1234567.5"),
            ("12,34,567", "1234567.0"),
            ("1.000", "1.0"),
            ("1,23", "!"),
            ("0,234", "!"),
            ("1234,567", "!"),
            (",123", "!"),
            ("1,234.5,6", "!"),
        ],
    );
    assert_converts(
        "float",
        "--decimal-mark comma",
        &[("1,5", "1.5"), ("1.234,5", "1234.5"), ("1.234.567", "1234567.0"), ("1.234", "!ambiguous")],
    );
    assert_converts("int", "--decimal-mark comma", &[("1.234", "1234"), ("-12.000", "-12000"), ("1.23", "!whole")]);
    let input = "a,\"1,234\"\na,120.0\n";
    assert_eq!(written("--decimal-mark point --reduce sum", input), "a\t1354.0\n");
    let objects = written("--decimal-mark point --plugin jsonl -D jsonl.types=2:int", input);
    assert_eq!(objects, "{\"field1\":\"a\",\"field2\":1234}\n{\"field1\":\"a\",\"field2\":120}\n");
    assert_eq!(job("--decimal-mark point --plugin score", input).0.names("out"), ["student_score_90100"]);
}

#[test]
fn floats_decimals_and_truth_values_have_one_text_each() {
    assert_converts(
        "float",
        "",
        &[
            ("2", "2.0"),
            ("0.10", "0.1"),
            ("-0", "-0.0"),
            ("1e21", "1e21"),
            ("4.9e-324", "5e-324"),
            ("1.7976931348623157e308", "1.7976931348623157e308"),
            ("nan", "NaN"),
            ("-inf", "-Infinity"),
            (&format!("0.{}1", "0".repeat(99)), "1e-100"),
            ("1e309", "!not a number"),
        ],
    );
    assert_converts(
        "decimal(5,2)",
        "",
        &[
            ("1.5", "1.50"),
            ("-.05", "-0.05"),
            ("999.990", "999.99"),
            ("-0", "0.00"),
            ("1000", "!3 digits before"),
            ("1.005", "!2 after"),
        ],
    );
    let most = "9".repeat(38);
    assert_converts("decimal(38,0)", "", &[(&most, &most), ("1e38", "!38 digits")]);
    assert_converts(
        "bool",
        "",
        &[("TRUE", "true"), ("0", "false"), ("", ""), ("t", "true"), ("No", "false"), ("maybe", "!true, false")],
    );
    assert_converts("json", "", &[("{\"a\": [1]}", "{\"a\": [1]}"), ("", ""), ("{a}", "!not JSON")]);
}

#[test]
fn text_must_be_utf8_and_bytes_need_not_be() {
    let (folder, _) = job("--format tsv --types 1:bytes,2:text", b"\xff\ta\nb\t\xff\n");
    assert_eq!(folder.read("out/part-m-00000"), b"\xff\ta\n");
    assert!(folder.rejects("out")[0]["reason"].as_str().unwrap().contains("--encoding"));
}

#[test]
fn a_null_is_not_the_empty_text() {
    let input = "name,note\nNA,\n\"NA \",\\N\n";
    let options = "--header --null NA --null \\N";
    let objects = "{\"name\":null,\"note\":\"\"}\n{\"name\":\"NA \",\"note\":null}\n";
    assert_eq!(written(&format!("{options} --plugin jsonl"), input), objects);
    assert_eq!(written(&format!("{options} --plugin csv"), input), "name,note\n,\nNA ,\n");
    assert_eq!(written(options, input), "name,note\n,\nNA ,\n");
}

#[test]
fn a_null_may_be_padded_where_its_value_could_be() {
    assert_converts("int", "--null NA", &[(" NA ", "")]);
    assert_converts("text", "--null NA", &[(" NA ", " NA ")]);
    assert_converts("date", "", &[("0000-00-00", "!--null \"0000-00-00\"")]);
}

#[test]
fn what_the_default_writer_writes_again_reads_back_the_same() {
    for (options, input, expected) in [
        ("--null NA", "a  NA 1\nb 2   NA\n", "a NA 1\nb 2 NA\n"),
        ("--types 2:int", "a - 1\nb 02 3\n", "a - 1\nb 2 3\n"),
        ("--null NA", "\"a b\" \"\" 1\n\"c\" NA 2\n", "\"a b\" \"\" 1\nc NA 2\n"),
        ("--types n:int", "id,n,,\na,1,,\n", "id,n\na,1\n"),
        ("--null NA --separator , --squeeze", "a,,NA,1\n", "a,NA,1\n"),
        ("--types 2:int", "\" a \", 1\nb, 2\n", "\" a \",1\nb,2\n"),
    ] {
        assert_eq!(written(options, input), expected);
        let as_json = format!("{options} --plugin jsonl");
        assert_eq!(written(&as_json, expected), written(&as_json, input));
    }
}

#[test]
fn formats_write_each_type_in_their_own_way() {
    let input = "b,i,f,d,day,at,j,t\n1,-07,-inf,1.5,20160930,0,\"[1,\n2]\",-x\n";
    let options = "--header --types b:bool,i:int,f:float,d:decimal(4,2),day:date,at:timestamp,j:json,t:text";
    assert_eq!(
        written(&format!("{options} --plugin jsonl"), input),
        "{\"b\":true,\"i\":-7,\"f\":\"-Infinity\",\"d\":1.50,\"day\":\"2016-09-30\",\"at\":\"1970-01-01T00:00:00Z\",\
         \"j\":[1, 2],\"t\":\"-x\"}\n"
    );
    assert_eq!(
        written(&format!("{options} --plugin csv -D csv.header=false"), input),
        "true,-7,-Infinity,1.50,2016-09-30,1970-01-01T00:00:00Z,\"[1,\n2]\",'-x\n"
    );
}

#[test]
fn a_line_that_a_pattern_has_read_is_written_as_it_came() {
    assert_eq!(
        written("--pattern took~(?<ms>\\S+) --types ms:int", "it took 007 ms\nit took long\n"),
        "it took 007 ms\n"
    );
}

#[test]
fn a_wrong_list_of_types_is_refused_before_any_work() {
    for (types, message) in [
        ("a:integer", "the types are text, bytes"),
        ("a:decimal(39,2)", "up to 38 digits"),
        ("a:decimal(5", "up to 38 digits"),
        ("a", "FIELD:TYPE"),
        ("c:int", "there is no column \"c\""),
        ("3:int", "there is no field 3"),
    ] {
        let (folder, ran) = job(&format!("--header --types {types}"), "a\tb\n1\t2\n");
        ran.exits(2).says(message);
        assert!(!folder.exists("out"));
    }
    job("--no-header --types -1:int", "a\t1\nb\t2\t3\n").1.exits(2).says("count from 1");
    job("--time-zone Mars/Olympus", "a\n").1.exits(2).says("America/Montreal");
}

#[test]
fn the_reason_to_reject_a_missing_number_names_the_flag() {
    for options in ["--reduce sum", "--plugin jsonl -D jsonl.types=2:int"] {
        let (folder, _) = job(&format!("--format tsv --no-header {options}"), "a\t1\na\tNA\n");
        assert!(folder.rejects("out")[0]["reason"].as_str().unwrap().ends_with("give --null 'NA'"), "{options}");
    }
    let (folder, _) = job("--format tsv --no-header --reduce sum", "a\t1\na\t\n");
    assert!(folder.rejects("out")[0]["reason"].as_str().unwrap().ends_with("give --null ''"));
}

#[test]
fn a_reason_names_a_remedy_that_has_not_been_tried() {
    let comma = "--decimal-mark comma";
    assert_converts("decimal(12,2)", comma, &[("1.200", "!use replace(COLUMN, '.', '')::decimal(12,2) in --select")]);
    let remedy = format!("{comma} --format tsv --no-header --select replace(#2,'.','')::decimal(12,2)");
    assert_eq!(written(&remedy, "a\t1.200\nb\t5.468,53\n"), "1200.00\n5468.53\n");
    assert!(!convert("int", comma, &["5.468,53"])[0].contains("--decimal-mark"));
}

#[test]
fn a_day_that_does_not_exist_is_not_blamed_on_its_form() {
    let no_day = "!its month has no such day";
    let cases =
        [("31.02.2026", no_day), ("2026-04-31", no_day), ("Feb 29, 2026 8:00", no_day), ("03/31/2026", "!first")];
    assert_converts("date", "", &cases);
    assert_converts("timestamp", "", &[("2026-02-30T08:00:00Z", no_day), ("2026-02-28 at 8", "!lists the forms")]);
}
