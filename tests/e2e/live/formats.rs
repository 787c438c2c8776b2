//! Tests that the later lines of a log are read as its first ones were.

use super::{Logs, numbered};

/// Asserts that the job adds `expected`, and warns only that it has a new column.
#[track_caller]
fn takes_new_column(logs: &Logs, flags: &str, expected: &str) {
    let (taken, ran) = logs.take(flags);
    assert_eq!((taken.as_str(), ran.json()["warnings"].as_array().unwrap().len()), (expected, 1), "{}", ran.stderr);
    ran.says("this job adds 1 column");
}

#[test]
fn a_header_names_the_columns_of_later_lines() {
    let (logs, flags) = (Logs::new(), "--select n,who --plugin jsonl --types n:int");
    logs.add("a.csv", "Report\n\nwho,n\nann,1\n").takes_with(flags, "{\"n\":1,\"who\":\"ann\"}\n");
    logs.add("a.csv", "bob,2\n").takes_with(flags, "{\"n\":2,\"who\":\"bob\"}\n");
    logs.add("a.csv", "\"c,y\",3\n").sh("mv a.csv a.csv.1; gzip a.csv.1").tick().add("a.csv", "who,n\n");
    logs.takes_with(flags, "{\"n\":3,\"who\":\"c,y\"}\n");
    logs.add("a.csv", "di,4\n").takes_with(flags, "{\"n\":4,\"who\":\"di\"}\n");
}

#[test]
fn a_truncated_log_keeps_the_header_that_it_had_until_it_has_another() {
    for flags in ["--header --plugin jsonl", "--plugin jsonl"] {
        let (logs, row) = (Logs::new(), |name: &str| format!("{{\"name\":\"{name}\",\"score\":\"1\"}}\n"));
        logs.add("a.csv", "name,score\nann,1\n").takes_with(flags, &row("ann"));
        logs.sh("cp a.csv a.csv.1; : > a.csv").takes_with(flags, "").tick();
        logs.add("a.csv", "bob,1\n")
            .takes_with(flags, &row("bob"))
            .add("a.csv", "cy,1\n")
            .takes_with(flags, &row("cy"));
        logs.sh("cp a.csv a.csv.2; : > a.csv").tick().add("a.csv", "di,1\n").takes_with(flags, &row("di"));
        logs.sh("mv a.csv a.csv.3").tick().add("a.csv", "score,name,city\n1,ed,Rome\n");
        takes_new_column(&logs, flags, "{\"score\":\"1\",\"name\":\"ed\",\"city\":\"Rome\"}\n");
    }
}

#[test]
fn the_names_of_a_truncated_log_are_not_given_to_a_file_with_another_header() {
    let (logs, flags) = (Logs::new(), "--header --plugin jsonl");
    logs.add("a.csv", "from,to\nann,bob\n").take(flags).1.succeeds();
    logs.sh("cp a.csv a.csv.1; : > a.csv").tick().add("a.csv", "cy,di\n").add("b.csv", "to,from\ned,flo\n");
    logs.run(flags).exits(1).says("the columns of logs/a.csv and logs/b.csv differ");
    logs.sh("rm b.csv").takes_with(flags, "{\"from\":\"cy\",\"to\":\"di\"}\n");
}

#[test]
fn a_truncated_log_loses_no_record_to_its_missing_header() {
    let rows = |names: [&str; 2], rows: &[[&str; 2]]| {
        String::from_iter(rows.iter().map(|[a, b]| format!("{{\"{}\":\"{a}\",\"{}\":\"{b}\"}}\n", names[0], names[1])))
    };
    let (logs, flags) = (Logs::new(), "--header --columns x,y --plugin jsonl");
    logs.add("a.csv", "from,to\nann,bob\n").take(flags).1.succeeds();
    logs.add("a.csv", "cy,di\n").sh("cp a.csv a.csv.1; : > a.csv").tick().add("a.csv", "ed,flo\n");
    logs.takes_with(flags, &rows(["x", "y"], &[["cy", "di"], ["ed", "flo"]]));

    // The first run finds the log already truncated.
    let (logs, flags) = (Logs::new(), "--header --plugin jsonl");
    logs.add("a.csv.1", "from,to\nann,bob\n").tick().add("a.csv", "cy,di\n");
    logs.takes_with(flags, &rows(["from", "to"], &[["ann", "bob"], ["cy", "di"]]));

    // A value is the name of its column.
    for flags in ["--header --plugin jsonl", "--plugin jsonl"] {
        let (logs, names) = (Logs::new(), ["name", "timeout"]);
        logs.add("a.csv", "name,timeout\nann,1\n").take(flags).1.succeeds();
        logs.sh("cp a.csv a.csv.1; : > a.csv").tick().add("a.csv", "bob,timeout\ncy,2\n");
        let (taken, ran) = logs.take(flags);
        assert_eq!(taken, rows(names, &[["bob", "timeout"], ["cy", "2"]]));
        ran.says("may be a new header, but is read as a record");
        logs.add("a.csv", "di,3\n").takes_with(flags, &rows(names, &[["di", "3"]]));
    }
}

#[test]
fn lines_below_an_old_header_are_taken_before_those_below_a_new_one() {
    for rotation in ["mv a.csv a.csv.1", "mv a.csv a.csv.1; gzip a.csv.1"] {
        let (logs, flags) = (Logs::new(), "--header --plugin jsonl");
        logs.add("a.csv", "a,b\n1,2\n").take(flags).1.succeeds();
        logs.add("a.csv", "3,4\n").sh(rotation).tick().add("a.csv", "a,b,c\n5,6,7\n");
        let (taken, ran) = logs.take(flags);
        assert_eq!(taken, "{\"a\":\"3\",\"b\":\"4\"}\n");
        ran.says("logs/a.csv is left for the next run");
        takes_new_column(&logs, flags, "{\"a\":\"5\",\"b\":\"6\",\"c\":\"7\"}\n");
        logs.takes_with(flags, "");
    }
}

#[test]
fn a_record_waits_while_its_line_breaks_are_quoted_or_escaped() {
    let (logs, flags) = (Logs::new(), "--header --plugin jsonl");
    logs.add("a.csv", "a,b\r\n1,x\r\n2,\"y\r\n").takes_with(flags, "{\"a\":\"1\",\"b\":\"x\"}\n");
    let (taken, ran) = logs.add("a.csv", "\r\nz").take(&format!("{flags} --quiet"));
    assert_eq!(taken, "");
    ran.says("a.csv, line 3: a record has not ended after 2 lines");
    logs.add("a.csv", "\"\r\n").takes_with(flags, "{\"a\":\"2\",\"b\":\"y\\r\\n\\r\\nz\"}\n");

    let (logs, flags) = (Logs::new(), "--escape backslash --columns a,b --plugin jsonl");
    logs.add("a.tsv", "1\tx\n2\ty\\\n").takes_with(flags, "{\"a\":\"1\",\"b\":\"x\"}\n");
    logs.add("a.tsv", "z\n").takes_with(flags, "{\"a\":\"2\",\"b\":\"y\\nz\"}\n");
}

#[test]
fn a_log_in_another_encoding_is_decoded_from_its_start() {
    // U+0A0D holds the bytes of both line breaks.
    let lines = ["\u{feff}é\t1\r\n", "\u{a0d}\t2\r\n", "😀\t3\r\n"];
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = Vec::from_iter(lines.concat().encode_utf16().flat_map(to_bytes));
        let (logs, mut taken) = (Logs::new(), String::new());
        for piece in bytes.chunks(5) {
            taken += &logs.add("a.log", piece).take("").0;
        }
        assert_eq!(taken, "é\t1\n\u{a0d}\t2\n😀\t3\n");
        logs.sh("gzip a.log").takes("");
    }
    let (logs, flags) = (Logs::new(), "--encoding latin1");
    logs.add("a.log", b"\xe9\xe9\n").takes_with(flags, "éé\n").add("a.log", b"\xfc\n").takes_with(flags, "ü\n");
    let logs = Logs::new();
    logs.add("a.log", "\u{feff}a\n").takes("a\n").add("a.log", "b\n").takes("b\n");
}

#[test]
fn json_is_known_by_its_name_before_rotation_and_gains_the_keys_of_new_lines() {
    let (logs, flags) = (Logs::new(), "--where a>0 --plugin jsonl");
    logs.add("a.jsonl", "{\"a\":0}\n".repeat(10_050) + "{\"a\":1}\n{\"a\"").takes_with(flags, "{\"a\":1}\n");
    logs.add("a.jsonl", ":2,\"b\":true}\n").sh("mv a.jsonl a.jsonl.1");
    takes_new_column(&logs, flags, "{\"a\":2,\"b\":true}\n");
}

#[test]
fn comments_and_skipped_lines_are_counted_once_and_a_reject_has_its_line() {
    let (logs, flags) = (Logs::new(), "--skip 1 --comment # --columns a,n --types n:int --max-rejects 1");
    let (taken, ran) = logs.add("a.log", "title\n#one\na\t1\n").take(flags);
    assert_eq!((taken.as_str(), &ran.json()["counts"]["comments"]), ("a\t1\n", &1.into()));
    let (taken, ran) = logs.add("a.log", "b\t2\nc\tx\n").take(flags);
    assert_eq!((taken.as_str(), ran.json()["counts"]["comments"].as_u64().unwrap_or(0)), ("b\t2\n", 0));
    ran.says("a.log, line 5");
}

#[test]
fn many_new_lines_are_divided_into_splits() {
    let logs = Logs::new();
    logs.add("a.log", numbered(0..777)).takes(&numbered(0..777)).add("a.log", numbered(777..2_000) + "unfinished");
    let (taken, ran) = logs.take("--split-size 4000");
    assert_eq!((taken, &ran.json()["stages"][0]["tasks"]), (numbered(777..2_000), &13.into()));
}
