//! Tests of the `csv` plugin.

use super::values::{assert_one_warning, warned};
use super::{assert_output, job, reasons, refused};

const CSV: &str = "--plugin csv --writers one --format tsv";

#[test]
fn only_fields_that_need_quotes_get_them() {
    let folder = job(CSV, "plain\ta,b\tsay \"hi\"\t\t张三\n");
    assert_output(&folder, &[("part.csv", "plain,\"a,b\",\"say \"\"hi\"\"\",,张三\n")]);
}

#[test]
fn bytes_that_are_not_utf8_pass_unchanged() {
    assert_eq!(job(CSV, b"a\t\xd5\xc5\xc8\xfd\n").read("out/part.csv"), b"a,\xd5\xc5\xc8\xfd\n");
}

#[test]
fn another_separator_changes_what_is_quoted() {
    assert_output(&job(&format!("{CSV} -D csv.separator=;"), "a,b\tc;d\n"), &[("part.csv", "a,b;\"c;d\"\n")]);
    assert_output(&job(&format!("{CSV} -D csv.separator=tab"), "a,b\tc\n"), &[("part.csv", "a,b\tc\n")]);
    refused("--plugin csv -D csv.separator=ab", "one ASCII character");
}

#[test]
fn every_file_has_the_header_and_short_records_are_padded_to_it() {
    let folder = job(&format!("{CSV} --header --plugin rotate -D rotate.records=1"), "name\tscore\na\t1\nb\n");
    assert_output(&folder, &[("part-00000.csv", "name,score\na,1\n"), ("part-00001.csv", "name,score\nb,\n")]);
}

#[test]
fn the_header_can_be_set_or_left_out() {
    assert_output(&job(&format!("{CSV} -D csv.columns=x,=y"), "a\t1\n"), &[("part.csv", "x,'=y\na,1\n")]);
    assert_output(&job(&format!("{CSV} --columns x,y -D csv.header=false"), "a\t1\n"), &[("part.csv", "a,1\n")]);
}

#[test]
fn formulas_are_made_inert_and_numbers_stay_numbers() {
    let input = "=1+1\t@SUM(A1)\t+cmd\t-2+3\t =A1\t=F(1,2)\t-5\t+1.5e-3\t-\ta=b\n";
    let guarded = "'=1+1,'@SUM(A1),'+cmd,'-2+3,' =A1,\"'=F(1,2)\",-5,+1.5e-3,-,a=b\n";
    assert_output(&job(CSV, input), &[("part.csv", guarded)]);
    let unguarded = job(&format!("{CSV} -D csv.guard-formulas=false"), input);
    assert_output(&unguarded, &[("part.csv", &guarded.replace('\'', ""))]);
}

#[test]
fn a_lone_empty_field_is_not_a_blank_line() {
    let folder = job("--plugin csv --writers one --format csv", "a\n\"\"\nb\n");
    assert_output(&folder, &[("part.csv", "a\n\"\"\nb\n")]);
}

#[test]
fn a_job_warns_once_if_the_guard_changes_a_value() {
    let phones = "ann\t+49 30 1234\n".repeat(50_000);
    assert_one_warning(&warned(&format!("{CSV} --threads 4"), &phones).1, "-D csv.guard-formulas=false");
    assert_eq!(warned(&format!("{CSV} -D csv.guard-formulas=false"), &phones).1, [""; 0]);
    assert_eq!(warned(CSV, "a,b\t-5\t-\n").1, [""; 0]);
}

#[test]
fn lines_can_end_in_crlf_and_values_keep_their_own_line_breaks() {
    let options = "--plugin csv --writers one --format csv --header -D csv.line-ending=crlf";
    assert_output(&job(options, "x\n\"a\nb\"\n\"\"\nc\n"), &[("part.csv", "x\r\n\"a\nb\"\r\n\"\"\r\nc\r\n")]);
    refused("--plugin csv -D csv.line-ending=cr", "expected `lf` or `crlf`");
}

#[test]
fn without_quotes_a_value_stays_as_it_is_or_is_rejected() {
    let options = "--plugin csv --writers one --format csv --header -D csv.quote=false -D csv.line-ending=crlf";
    let folder = job(options, "x\n5\" nail\n\"a,b\"\n\"\"\n\"c\nd\"\n=\"e\"\nf\n");
    assert_eq!(folder.read("out/part.csv"), b"x\r\n5\" nail\r\n\r\n'=\"e\"\r\nf\r\n");
    assert_eq!(reasons(&folder), ["csv: a value holds the separator or a line break, and csv.quote is false"; 2]);
    folder
        .write("named.csv", "\"a,b\"\n1\n")
        .host(&format!("run named.csv -o named {options}"))
        .exits(1)
        .says("a column's name");
    let append = "run quoted.csv -o out --if-exists append --plugin csv --header";
    folder.write("quoted.csv", "x\n1\n").host(append).exits(1).says("quote");
}
