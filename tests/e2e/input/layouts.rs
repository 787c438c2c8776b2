//! Tests that a job's files get one layout, and that a guess which could change a number is never silent.

use serde_json::json;

use super::Job;

/// Runs a job with `flags` on a directory that has one file for each of `contents`.
fn over_files(contents: impl IntoIterator<Item = String>, flags: &str) -> Job {
    let files: Vec<_> = contents.into_iter().enumerate().map(|(at, text)| (format!("in/{at:04}"), text)).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text)).collect();
    Job::over(&files, &format!("{flags} in"))
}

/// Returns the sum of the counts or sums that an aggregating job wrote.
fn total(job: &Job) -> u64 {
    job.text().lines().map(|line| line.rsplit('\t').next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn a_column_that_is_empty_in_the_first_lines_keeps_its_number() {
    let content = "alice\t\t700\n".repeat(200) + &"alice\t1\t700\n".repeat(1000);
    let job = Job::on("log", content, "--reduce sum --value 2 --max-rejects 200");
    assert_eq!((job.text().as_str(), job.rejected()), ("alice\t1000\n", 200));
    job.ran.says("field 2, which is empty in the first lines").says("--squeeze");

    let files = [("a.tsv", "alice\t10\t500\n"), ("b.tsv", "alice\t\t700\n")];
    let job = Job::over(&files, "--reduce sum --value 2 --max-rejects 1 a.tsv b.tsv");
    assert_eq!((job.text().as_str(), job.rejected()), ("alice\t10\n", 1));
}

#[test]
fn squeezing_that_may_renumber_a_field_gets_a_warning() {
    let content = "al\t\t1\tx\nbartholomew\t2\ty\n";
    let job = Job::on("table", content, "--reduce sum --value 2");
    assert_eq!(total(&job), 3);
    job.ran.says("warning").says("--squeeze or --format tsv");
    Job::on("table", content, "--reduce sum --value 2 --squeeze").gives("al\t1\nbartholomew\t2\n");
}

#[test]
fn a_later_value_where_empty_fields_were_ignored_fails_the_job() {
    let aligned = "a\t\t700\na\t\t\t700\n".repeat(100) + "a\t1\t700\n";
    Job::on("log", aligned, "--reduce sum --value 2").fails(1).says("log, line 201").says("--format tsv");
    let trailing = "a,1,\n".repeat(200) + "a,1,700\n";
    Job::on("log", trailing, "--reduce sum").fails(1).says("log, line 201").says("--format csv");
}

#[test]
fn files_with_too_little_evidence_follow_the_others() {
    let line = |at| if at % 9 == 0 { format!("u1,a;{at};b;c\n") } else { "u1,page\n".to_owned() };
    over_files((0..250).map(line), "--reduce count").gives("u1\t250\n");

    let job = over_files(["a\t1\nb\t2\n", "retry 3\n"].map(str::to_owned), "--reduce count");
    assert_eq!(job.text(), "a\t1\nb\t1\nretry 3\t1\n");
    job.ran.says("warning: in/0001").says("may be separated by runs of spaces");
    let job = over_files(["a 1\nb 2\n", "Ann Lee|3\n"].map(str::to_owned), "--reduce count");
    job.ran.succeeds().says("warning: in/0001").says("may be separated by pipes");
}

#[test]
fn a_record_without_its_number_at_the_top_of_a_file_is_no_header() {
    let first = |at| if at % 3 == 0 { format!("x{at},timeout\n") } else { "u4,200\n".to_owned() };
    let job = over_files((1..10).map(|at| first(at) + &"u4,200\n".repeat(19)), "--reduce count");
    assert_eq!(total(&job), 180);
    job.ran.says("in/0002 and 2 other files").says("is read as a record");
}

#[test]
fn a_separator_within_text_gets_a_warning() {
    for line in [
        "2024-03-03 10:00:00,123 INFO started\n",
        "[2024-03-03 10:00:00,123] INFO started\n",
        "Mar  3 10:00:00 web cron: started; all well\n",
        "alice 1,250\n",
    ] {
        let job = Job::on("log", line.repeat(3), "--reduce count --key 1");
        job.ran.succeeds().says("warning").says("--separator or --pattern");
    }
    Job::on("log", "2024-03-03 10:00:00,123,up\n", "--reduce count").gives("2024-03-03 10:00:00\t1\n");
}

#[test]
fn nuls_before_a_line_are_skipped_and_others_get_a_warning() {
    let hole = "\0".repeat(50);
    for content in [
        format!("{hole}a\t1\na\t3\n"),
        format!("a\t1\n{hole}a\t3\n{hole}"),
        format!("{hole}\"name\",\"score\"\na,1\n{hole}a,\"3\"\n"),
    ] {
        Job::on("log", &content, "--reduce avg").gives("a\t2\n");
    }
    let torn = format!("a\t1\nb{hole}a\t3\n");
    Job::on("log", &torn, "--reduce avg").ran.succeeds().says("warning: log, line 2").says("NULs");
    Job::on("log", format!("{hole}{torn}"), "").gives(&format!("{hole}{torn}"));
}

#[test]
fn an_unnamed_column_that_is_filled_late_costs_no_row() {
    let content = format!("year,temp,\n{}{}", "1900,2,\n".repeat(346), "2000,3,est\n".repeat(93));
    for flags in ["--reduce sum --header", "--reduce sum --key year --value temp"] {
        Job::on("t.csv", &content, flags).gives("1900\t692\n2000\t279\n");
    }
    Job::on("t.csv", &content, "--reduce count --key 3 --header").gives("\t346\nest\t93\n");
    let objects = Job::on("t.csv", &content, "--plugin jsonl").objects();
    assert_eq!(objects[438], json!({"year": "2000", "temp": "3", "field3": "est"}));
    let job = Job::on("t.csv", &content, "--plugin parquet");
    assert_eq!((job.bytes().is_empty(), job.rejected()), (false, 0));
}

#[test]
fn decimal_commas_are_found_in_columns_that_a_flag_names() {
    let content = "name\tscore\na\t90,5\na\t1\n";
    Job::on("t", content, "--reduce sum --columns k,v --key k --value v").gives("a\t91.5\n");
    let job = Job::on("t", content, "--plugin jsonl --columns k,v -D jsonl.types=v:float");
    assert_eq!(job.objects()[0], json!({"k": "a", "v": 90.5}));
}

#[test]
fn a_record_with_too_many_fields_is_refused() {
    for (name, separator, start) in [("t", "\t", "a"), ("t", "|", ""), ("t", ",", "a"), ("t.csv", ";", "\"a\"")] {
        let wide = format!("{start}{}\n", separator.repeat(1_000_000));
        Job::on(name, wide.repeat(2), "--plugin jsonl").fails(1).says("line 1").says("more than 1,000,000 fields");
        let late = format!("a{separator}1\n").repeat(300) + &wide;
        Job::on(name, late, "--reduce count").fails(1).says("line 301").says("more than 1,000,000 fields");
    }
}

#[test]
fn a_column_that_quotes_hide_is_an_error_that_names_them() {
    let content = "\"name\"\t\"score\"\n\"a\"\t\"1\"\n";
    for flags in [
        "--plugin partition -D partition.by=name",
        "--plugin jsonl -D jsonl.types=score:int",
        "--reduce sum --key name",
    ] {
        Job::on("t.tsv", content, flags).fails(2).says("fields are in quotes").says("Give --format csv");
        Job::on("t.tsv", content, &format!("{flags} --format csv")).ran.succeeds();
    }
}

#[test]
fn a_file_that_plainly_differs_keeps_its_own_layout() {
    let first = format!("name,score\n{}", "a,1\n".repeat(300));
    for other in ["b art 2\n".repeat(3), "b|art|6\n".to_owned(), "b,art,1\n".repeat(6) + &"b,art,0\n".repeat(6)] {
        assert_eq!(over_files([first.clone(), other], "--reduce sum").text(), "a\t300\nb\t6\n");
    }
}

#[test]
fn one_files_decimal_mark_does_not_change_anothers_numbers_in_silence() {
    let thousands = "b\t1,250\nb\t900\n".repeat(150);
    over_files([thousands.clone(), "a\t1,5\n".to_owned()], "--reduce sum").fails(1).says("too many records");
    for files in [["a\t1,5\n".to_owned(), thousands], ["a;0.5\n".repeat(5), "b;1.234\nb;900\n".repeat(50)]] {
        over_files(files, "--reduce sum").ran.succeeds().says("warning: in/0001").says("may separate thousands");
    }
}

#[test]
fn a_title_or_an_odd_row_does_not_hide_that_a_file_plainly_differs() {
    let usual = "x,1\n".repeat(200);
    let tabs = "Ng, A\t5\n".repeat(50) + "Li, B\tlate\t7\n";
    over_files([usual.clone(), tabs], "--reduce count").gives("Li, B\t1\nNg, A\t50\nx\t200\n");
    let semicolons = "ann;90,5\n".repeat(50) + "bob;80\ncy\n";
    assert_eq!(over_files([usual, semicolons], "--reduce sum").text(), "ann\t4525.0\nbob\t80\nx\t200\n");

    let quoted = ["x 1\n".repeat(200), "\"New York\" 1\n\"New Delhi\" 2\n".to_owned()];
    over_files(quoted, "--reduce count").ran.succeeds().says("warning: in/0001").says("split as in the other files");
}

#[test]
fn a_file_with_empty_fields_is_not_squeezed_like_the_others() {
    let files = |rows| ["al\t\t1\nbarbara_x\t2\n".repeat(100), "bob\t7\t\n\t8\t9\n".repeat(rows)];
    let job = over_files(files(15), "--reduce sum --max-rejects 15");
    assert_eq!((job.text().as_str(), job.rejected()), ("\t135\nal\t100\nbarbara_x\t200\n", 15));
    over_files(files(2), "--reduce sum").ran.succeeds().says("warning: in/0001").says("split as in the other files");
}

#[test]
fn a_mark_that_cannot_separate_thousands_is_decimal() {
    Job::on("in", "a;0.234\na;90,5\n", "--reduce sum").gives("a\t90.734\n");
    Job::on("in", "a\t0,250\na\t1234,500\n", "--reduce sum").gives("a\t1234.750\n");
}
