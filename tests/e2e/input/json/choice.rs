//! Tests of when input is read as JSON.

use std::io::Write;

use super::{Job, job};

const LINE: &str = "{\"a\":1,\"b\":\"x y\"}\n";

#[test]
fn a_name_or_the_flag_makes_a_job_that_uses_fields_read_json() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(LINE.as_bytes()).unwrap();
    let files = [("in/a.jsonl", LINE.into()), ("in/b.NDJSON.gz", gzip.finish().unwrap()), ("in/c.log", Vec::new())];
    Job::over(&files, "in --plugin jsonl").gives(&LINE.repeat(2));
    Job::piped(LINE, "--format jsonl --plugin csv").gives("a,b\n1,x y\n");
    Job::on("a.csv", LINE, "--format jsonl --reduce count --key b").gives("x y\t1\n");
}

#[test]
fn content_never_implies_json_and_a_flag_for_cutting_outranks_the_name() {
    Job::on("a.json", LINE, "--reduce count --key b")
        .fails(2)
        .says("there is no column")
        .says("a.json: this looks like JSON Lines");
    job(LINE, "--separator space --reduce count --key 2").gives("y\"}\t1\n");
    job(LINE, "--pattern (?<word>y) --reduce count").gives("y\t1\n");
}

#[test]
fn a_job_that_uses_no_field_passes_every_line() {
    let lines = "{ \"a\" : 1 }\n\nnot JSON\n{\"a\":\n";
    for flags in ["", "--format jsonl", "--format jsonl --plugin rotate"] {
        job(lines, flags).gives(lines);
    }
    job(lines, "--format jsonl --skip 2").gives("not JSON\n{\"a\":\n");
}

#[test]
fn files_of_two_formats_and_flags_for_text_are_refused() {
    let files = [("in/a.jsonl", LINE), ("in/a.jsonl.1", LINE)];
    Job::over(&files, "in --reduce count").fails(2).says("in/a.jsonl.1 is not").says("--format jsonl");
    Job::over(&files, "in --reduce count --format jsonl").gives("1\t2\n");
    for flag in ["--separator ,", "--squeeze", "--header", "--no-header", "--pattern (?<a>.)", "--decimal-mark comma"] {
        let name = flag.split(' ').next().unwrap();
        job(LINE, &format!("--format jsonl {flag}")).fails(2).says(&format!("cannot be used with {name}"));
    }
}

#[test]
fn a_file_that_is_one_document_is_refused_with_the_cause() {
    let long_array = format!("[\n{}{{\"a\":1}}\n]\n", "{\"a\":1},\n".repeat(20_000));
    for (content, cause) in [
        ("{\n  \"a\": 1\n}\n", "line 1: a JSON object spans several lines"),
        ("\n[\n{\"a\":1},\n{\"a\":2}\n]\n", "line 2: a JSON array spans several lines"),
        (&long_array, "jq -c '.[]'"),
        ("[{\"a\":1},{\"a\":2}]", "the line is a JSON array"),
        ("a,b\n1,2\n", "give --format or --separator"),
    ] {
        job(content, "--reduce count").fails(1).says("in.jsonl").says(cause);
    }
}

#[test]
fn empty_input_has_no_records_whatever_the_job_names() {
    for content in ["", "\n \n"] {
        for flags in ["--plugin jsonl", "--reduce sum --key req.path --value n", "--types n:int --plugin jsonl"] {
            job(content, flags).gives("");
        }
    }
}
